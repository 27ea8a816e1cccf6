"""Hold-out and k-fold splits."""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np

from .._common.errors import InputError
from .._common.text import counted, quoted
from .._data.coded import Array, Coded, constant, rows_by_code
from .._data.column import Column
from .._data.containers import count_rows
from .._session.entry import public_function
from .._spec.labels import label_order
from .._spec.parsers import FLAG, NUMBER, whole_numbers
from .grouped import assign_groups, read_groups


class Holdout(NamedTuple):
    """The row positions of each part, in rising order."""

    train: Array
    validation: Array
    test: Array


@public_function
def holdout(
    y: Any,
    *,
    validation: float = 0.2,
    test: float = 0.2,
    stratify: bool = False,
    seed: int = 0,
    groups: Any = None,
) -> Holdout:
    """Split the rows at random. ``validation`` and ``test`` are shares, and ``validation`` may be 0.

    ``y`` has the rows' truth. ``stratify`` shares out each of its classes in the same proportions.
    ``groups`` keeps the rows of each group in one part.
    """
    validation_share, test_share = NUMBER.parse("validation", validation), NUMBER.parse("test", test)
    held_out_share = validation_share + test_share
    if validation_share < 0 or test_share <= 0 or held_out_share >= 1:
        raise InputError(
            f"validation={quoted(validation)} and test={quoted(test)} leave a part empty. "
            "They are shares of the rows: test must be above 0, and the two must add up to less than 1."
        )
    part_shares = np.array([1 - held_out_share, validation_share, test_share])
    strata = _strata(y, stratify)
    if groups is None:
        part_of = _assign_rows(strata, part_shares, _random(seed))
    else:
        part_of = assign_groups(read_groups(groups, y), strata, part_shares, _random(seed))
    parts = Holdout(*(np.flatnonzero(part_of == part) for part in range(len(part_shares))))
    for name, part, share in zip(parts._fields, parts, part_shares, strict=True):
        if share and not len(part):
            raise InputError(
                f"{name} would be empty: {share:g} of {counted(len(strata), 'row')} is under one. "
                "Give it a larger share."
            )
    return parts


@public_function
def kfold(
    y: Any, *, folds: int = 5, repeats: int = 1, stratify: bool = False, seed: int = 0, groups: Any = None
) -> list[tuple[Array, Array]]:
    """Return the ``(train, test)`` row positions of each fold. Each repeat shuffles the rows anew.

    ``y`` has the rows' truth. ``stratify`` spreads each of its classes evenly over the folds.
    ``groups`` keeps the rows of each group in one fold.
    """
    folds = whole_numbers(2).parse("folds", folds)
    repeats = whole_numbers(1).parse("repeats", repeats)
    strata, random = _strata(y, stratify), _random(seed)
    sizes = np.bincount(strata.codes)
    if sizes.min() < folds:
        rarest = strata.values[int(sizes.argmin())]
        whose = "y" if rarest is None else f"class {quoted(rarest)}"  # None is all rows, without stratify
        raise InputError(
            f"{whose} has {counted(int(sizes.min()), 'row')}, too few for {folds:,} folds. "
            "Use fewer folds, or add rows."
        )
    row_groups = None if groups is None else read_groups(groups, y)
    pairs = []
    for _ in range(repeats):
        if row_groups is None:
            fold_of_row = _deal_rows(strata, folds, random)
        else:
            fold_of_row = assign_groups(row_groups, strata, np.full(folds, 1 / folds), random)
        for fold in range(folds):
            is_test = fold_of_row == fold
            pairs.append((np.flatnonzero(~is_test), np.flatnonzero(is_test)))
    return pairs


def _deal_rows(strata: Coded, folds: int, random: np.random.RandomState) -> Array:
    """Return each row's fold. Rows are dealt out in turn, class by class, so each class is spread evenly."""
    order = np.concatenate(_shuffled_strata(strata, random))
    fold_of_row = np.empty(len(strata), np.intp)
    fold_of_row[order] = np.arange(len(strata)) % folds
    return fold_of_row


def _assign_rows(strata: Coded, shares: Array, random: np.random.RandomState) -> Array:
    """Return the number of each row's part. Each class is shared out by the largest remainder method."""
    part_of = np.empty(len(strata), np.intp)
    owed = np.zeros(len(shares))  # [part]: the fractions of a row that rounding down has cost it
    for rows in _shuffled_strata(strata, random):
        quotas = np.round(len(rows) * shares, 9)  # or 100 * 0.29, just under 29, would floor to 28
        sizes = np.floor(quotas).astype(int)
        owed += quotas - sizes
        # The rows left over go to the parts that rounding has cost the most so far. A part whose quota of
        # this class is a whole number gets none, as it would then be a full row above its quota.
        claims = np.where(quotas > sizes, owed, -np.inf)
        left_over = len(rows) - sizes.sum()
        favoured = np.argsort(-claims, kind="stable")[:left_over]
        sizes[favoured] += 1
        owed[favoured] -= 1
        part_of[rows] = np.repeat(np.arange(len(shares)), sizes)
    return part_of


def _random(seed: int) -> np.random.RandomState:
    """Return NumPy's legacy generator, whose stream is frozen, so that no upgrade changes a split."""
    return np.random.RandomState(whole_numbers(0).parse("seed", seed) % 2**32)  # it takes only 32 bits


def _strata(y: Any, stratify: bool) -> Coded:
    """Return each row's class or, without ``stratify``, one stratum for all rows."""
    if not (rows := count_rows(y, "y")):
        raise InputError("y has no rows. Check the filter that made it.")
    if hasattr(stratify, "__len__"):  # such as stratify=y, the way scikit-learn takes it
        raise InputError("stratify must be True or False. It uses the classes of y.")
    if not FLAG.parse("stratify", stratify):
        return constant(None, rows)
    try:
        return Column.of(y, "y").require_complete().labels.without_unused()
    except InputError as error:
        raise InputError(f"stratify needs classes, so leave it off for quantities: {error}") from None


def _shuffled_strata(strata: Coded, random: np.random.RandomState) -> list[Array]:
    """Return the positions of each class's rows in a random order, with the classes sorted."""
    order = random.permutation(len(strata))
    rows_of_code = dict(rows_by_code(strata.codes[order], len(strata.values)))
    # Sorted by label and not by code, so that a split does not depend on how y's labels were encoded.
    codes = sorted(rows_of_code, key=lambda code: label_order(strata.values[code]))
    return [order[rows_of_code[code]] for code in codes]
