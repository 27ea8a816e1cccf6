"""holdout, kfold and assert_no_leakage."""

import numpy as np
import pandas as pd
import polars as pl
import pytest
from scipy import sparse

from pytest_modelgate import GateFailure, InputError, assert_no_leakage, holdout, kfold


def classes(seed):
    """Return shuffled labels of a few classes of random sizes, and those sizes."""
    random = np.random.default_rng(seed)
    sizes = random.integers(7, 60, random.integers(2, 8))
    return random.permutation(np.repeat(np.arange(len(sizes)), sizes)), sizes


@pytest.mark.parametrize("seed", range(20))
@pytest.mark.parametrize("stratify", [False, True])
def test_holdout_partitions_the_rows_by_their_shares_and_is_reproducible(seed, stratify):
    y, sizes = classes(seed)
    parts = holdout(y, validation=0.15, test=0.25, stratify=stratify, seed=seed)
    assert sorted(np.concatenate(parts)) == list(range(len(y)))
    for rows, share in zip([parts.train, parts.validation, parts.test], [0.6, 0.15, 0.25], strict=True):
        assert abs(len(rows) - share * len(y)) <= 1
        assert not stratify or (abs(np.bincount(y[rows]) - share * sizes) < 1).all()
    np.testing.assert_equal(parts, holdout(list(y), validation=0.15, test=0.25, stratify=stratify, seed=seed))
    assert not np.array_equal(
        parts.test, holdout(y, validation=0.15, test=0.25, stratify=stratify, seed=99).test
    )


@pytest.mark.parametrize("seed", range(20))
@pytest.mark.parametrize("stratify", [False, True])
def test_kfold_partitions_the_rows_evenly_and_is_reproducible(seed, stratify):
    (y, sizes), folds = classes(seed), 2 + seed % 6
    pairs = kfold(y, folds=folds, repeats=2, stratify=stratify, seed=seed)
    for repeat in (pairs[:folds], pairs[folds:]):
        assert sorted(np.concatenate([test for _, test in repeat])) == list(range(len(y)))
    for train, test in pairs:
        assert sorted([*train, *test]) == list(range(len(y)))
        assert abs(len(test) - len(y) / folds) < 1
        assert not stratify or (abs(np.bincount(y[test]) - sizes / folds) < 1).all()
    assert not np.array_equal(pairs[0][1], pairs[folds][1])
    np.testing.assert_equal(pairs, kfold(y, folds=folds, repeats=2, stratify=stratify, seed=seed))


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: kfold(list("aaaaaabb"), stratify=True), "class 'b' has 2 rows, too few for 5 folds"),
        (lambda: kfold([1, 2, 3]), "3 rows, too few"),
        (lambda: kfold(range(9), folds=1), "at least 2"),
        (lambda: kfold([0.5, 1.5] * 9, stratify=True), "needs classes"),
        (lambda: holdout(range(9), validation=0.5, test=0.5), "leave a part empty"),
        (lambda: holdout(range(9), test=0.01), "test would be empty"),
        (lambda: holdout([0, 1] * 9, stratify=[0, 1] * 9), "True or False"),
    ],
)
def test_impossible_splits_are_refused(call, message):
    with pytest.raises(InputError, match=message):
        call()


TRAIN, TEST = np.array([[1, 0], [2, np.nan], [0, 3]]), np.array([[1, 3], [0, 3], [2, np.nan], [2, 0]])


@pytest.mark.parametrize(
    "wrap",
    [
        np.array,
        np.ndarray.tolist,
        pd.DataFrame,
        sparse.csr_matrix,
        lambda rows: pl.DataFrame(rows, orient="row"),
    ],
)
def test_feature_rows_that_are_in_train_and_test_fail_the_leakage_check(wrap):
    with pytest.raises(GateFailure, match=r"2 of 4 test rows .*at test rows 1, 2"):
        assert_no_leakage(wrap(TRAIN), wrap(TEST))
    assert assert_no_leakage(wrap(TRAIN), wrap(TEST), max_shared=2).passed
    assert assert_no_leakage(wrap(TRAIN), wrap(TEST[[0, 3]])).gates[0].value == 0


@pytest.mark.parametrize(
    ("train", "test", "message"),
    [
        (["a", "b"], pd.Series(["c", "b"]), r"1 of 2 test rows is also .*at test row 1,"),
        (range(100), np.arange(90.0, 200), "10 of 110 .*first at test rows 0, 1"),
        (np.float32([[0.1, 0.2]]), [[0.1, 0.2]], "1 of 1"),
        (np.float32([0.1]).astype(float), [0.1], "1 of 1"),
        ([20_000_001.0, 5], [20_000_000.0, 5.0, None], "1 of 3"),
        (np.array([1_700_000_001]), np.float32([1_700_000_001]), "1 of 1"),
        (pd.Series([0.1, None], dtype="Float32"), [0.1, 0.2], "1 of 2"),
        (np.array([[float(np.float32(0.1)), "a"]], object), [[0.1, "a"]], "1 of 1"),
        (pd.to_datetime(["2024-01-01 12:00+01:00"]), pd.to_datetime(["2024-01-01 11:00+00:00"]), "1 of 1"),
        (pd.Series([b"a", b"b"]), ["a"], "1 of 1"),
        (pd.DataFrame({"a": [1], "b": ["x"]}), pd.DataFrame({"b": ["x"], "a": [1]}), "1 of 1"),
    ],
)
def test_leaks_are_found_in_ids_text_and_converted_types(train, test, message):
    with pytest.raises(GateFailure, match=message):
        assert_no_leakage(train, test)


@pytest.mark.parametrize(
    ("train", "test"),
    [
        ([1, 2], ["1"]),
        ([], [1]),
        ([[1, 2]], [[1, 2, 3]]),
        (sparse.eye(2), np.eye(2)),
        (([1, 2], [0, 1]),) * 2,
        (np.int64(1), [1]),
    ],
)
def test_train_and_test_that_could_never_match_are_refused(train, test):
    with pytest.raises(InputError):
        assert_no_leakage(train, test)


def test_leakage_is_found_in_floats_of_which_one_was_typed_as_an_int():
    with pytest.raises(AssertionError, match="1 of 1 test row"):
        assert_no_leakage([["a", 0], ["b", 0.1]], pd.DataFrame({"name": ["b"], "x": np.float32([0.1])}))


def test_large_ids_of_two_types_are_compared_exactly():
    train = np.array([2**60 + 1, 2**60 + 2], np.int64)
    with pytest.raises(AssertionError, match="1 of 2 test rows"):
        assert_no_leakage(train, np.array([2**60 + 2, 2**60 + 3], np.uint64))


def test_a_timestamp_with_no_zone_leaks_into_the_same_instant_in_any_zone():
    times = pd.Series(pd.date_range("2024-01-01", periods=4, freq="D"))
    in_tokyo = times.dt.tz_localize("UTC").dt.tz_convert("Asia/Tokyo")
    with pytest.raises(GateFailure, match="1 of 2 test rows"):
        assert_no_leakage(in_tokyo[:3], times[2:])
