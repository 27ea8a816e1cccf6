"""--modelgate-against, where a request brings a baseline or a setting of its own."""

import numpy as np
import pandas as pd
import pytest

from tests.review.repository import AGAINST, APPROVED

MODEL = """
models:
  m:
    values: {correct: higher}
    data: {path: p.csv, ids: id, runs: seed}
    gates:
      correct: {max_regression: 0, if_unsure: pass}
"""


def score(repository, *rights, rows=range(200)):
    """Write predictions with a run for each number in ``rights``, which is right on the ids below it."""
    ids = np.array(rows)
    runs = (pd.DataFrame({"id": ids, "correct": ids < right, "seed": at}) for at, right in enumerate(rights))
    pd.concat(runs).assign(user=0).to_csv(repository.path / "p.csv")


def record(repository, *rights, flag="--modelgate-accept=m", **keywords):
    """Write such predictions, store them as the baseline, and commit."""
    score(repository, *rights, **keywords)
    repository.run(flag, status=0)
    repository.commit()


@pytest.fixture
def trained(repo):
    """``main`` has a baseline of three runs."""
    repo.git("checkout -q main")
    (repo.path / "modelgate.yaml").write_text(MODEL)
    record(repo, 100, 102, 104)
    repo.git("checkout -qB request")
    return repo


def test_a_proven_gain_fails_until_it_is_recorded(trained):
    score(trained, 150, 152, 154)
    said = "m is proven better than its baseline (correct 0.510 -> 0.760). Run pytest --modelgate-update"
    assert said in trained.run(status=0)
    for flags in ([], [APPROVED], ["-n", "1"]):
        assert said in trained.run(AGAINST, *flags, status=1)
    assert "proven better" not in trained.run(AGAINST, "--modelgate-update", status=0)
    trained.commit()
    assert "proven better" not in trained.run(AGAINST, status=0)


def test_a_gain_within_the_noise_need_not_be_recorded(trained):
    score(trained, 101, 103, 105)
    assert "proven better" not in trained.run(AGAINST, status=0)


def test_a_raised_baseline_needs_no_approval(repo):
    repo.record(9)
    repo.run(AGAINST, status=0)
    assert repo.changes == [("the baseline m was raised (accuracy 0.800 -> 0.900)", False)]


@pytest.mark.parametrize(
    ("rights", "easier", "words"),
    [
        ((150, 152, 154), False, "was raised (correct 0.510 -> 0.760)"),
        ((150,), True, "it has 1 run, and the baseline has 3"),
        ((101, 103, 105), True, "not proven better than the baseline"),
        ((100, 100, 100, 100), True, "worse than the baseline"),
    ],
)
def test_runs_are_replaced_only_as_an_update_would(rights, easier, words, trained):
    record(trained, *rights)
    score(trained, 160)  # the request's own run trains once
    trained.run(AGAINST, status=int(easier))
    ((message, ruling),) = trained.changes
    assert (words in message, ruling) == (True, easier), message


def test_a_baseline_that_took_in_new_rows_is_not_easier(trained):
    record(trained, 100, 102, 104, rows=range(250), flag="--modelgate-update")
    trained.run(AGAINST, status=0)
    assert [easier for _, easier in trained.changes] == [False]


def test_a_baseline_that_only_keeps_up_with_its_rows_is_not_called_raised(trained):
    trained.git("checkout -q main")
    (trained.path / "modelgate.yaml").write_text(
        MODEL.replace("    values", "    min_shared: 60%\n    values")
    )
    trained.commit()
    trained.git("checkout -qB request")
    record(trained, 99, 102, 104, rows=range(50, 250), flag="--modelgate-update")
    trained.run(AGAINST, status=0)
    ((message, is_easier),) = trained.changes
    assert ("renewed for a test set that has moved" in message, is_easier) == (True, False)


def test_a_baseline_that_left_out_rows_is_easier(trained):
    record(trained, 100, 102, 104, rows=range(150))
    score(trained, 160)
    trained.run(AGAINST, status=1)
    assert [easier for _, easier in trained.changes] == [True]


@pytest.mark.parametrize(
    ("old", "new", "easier"),
    [
        ("ids: id", "ids: id, groups: user", True),
        ("    values", "    min_shared: 50%\n    values", True),
        ("higher", "lower", True),
        ("pass}", "pass, quantile: 0.9}", True),
        ("pass}", "pass, waive: [{until: 2099-01-01, reason: Known.}]}", True),
        ("higher", "higher, user: lower", False),
        ("pass}", "pass}\n      found: {metric: correct, min: 0.1, search: user}", False),
    ],
)
def test_a_changed_setting_fails_the_run_only_if_it_is_easier(old, new, easier, trained):
    (trained.path / "modelgate.yaml").write_text(MODEL.replace(old, new))
    trained.run(AGAINST, status=int(easier))
    assert {ruling for _, ruling in trained.changes} == {easier}


def test_a_baseline_is_not_called_unused_where_bad_input_stopped_its_check(trained):
    (trained.path / "p.csv").unlink()
    output = trained.run(AGAINST, status=1)
    assert "p.csv does not exist" in output
    assert "used by no check" not in output
