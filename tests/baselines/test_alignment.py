"""Under min_shared, ids that have moved to other rows must not make the old model easy to beat."""

import numpy as np
import pytest

from pytest_modelgate import Predictions

MOVING = "min_shared: 60%"
ROWS = np.arange(1_100)
TRUTH = np.random.default_rng(0).integers(2, size=len(ROWS))
NOISE = np.random.default_rng(1).normal(size=len(ROWS))


def labels(rows, noise):
    """Return the arguments of a classifier's labels on these rows. More noise makes it worse."""
    return {"y_true": TRUTH[rows], "y_pred": (TRUTH + noise * NOISE > 0.5)[rows].astype(int)}


def scores(rows, noise):
    """Return the arguments of a classifier's scores on these rows."""
    return {"y_true": TRUTH[rows], "y_score": (TRUTH + noise * NOISE)[rows]}


def numbers(rows, noise):
    """Return the arguments of a regression on these rows."""
    truth = np.sin(rows * 12.9898)
    return {"y_true": truth, "y_pred": truth + noise * NOISE[rows]}


def ranking(rows, noise):
    """Return the arguments of a ranking in which each query has one relevant item."""
    ranked = [[row, -2] if noise * NOISE[row] < 0.5 else [-2, row] for row in rows.tolist()]
    return {"y_true": [{row} for row in rows.tolist()], "y_pred": ranked}


KINDS = [
    (labels, "accuracy", "kappa"),
    (scores, "roc_auc", "roc_auc"),
    (numbers, "rmse", "r2"),
    (ranking, "mrr", "ndcg"),
]


@pytest.fixture(params=["stored", "given"])
def compare(request, record, judge):
    """Return a function that gives a regression gate's verdict, with the baseline stored or passed in."""

    def gate(metric, old, new):
        gates = f"{metric}: {{max_regression: 0}}"
        if request.param == "stored":
            record(gates, old)
        return judge(gates, new, model=MOVING, baseline=old if request.param == "given" else None).gates[0]

    return gate


@pytest.mark.parametrize(("kind", "metric", "witness"), KINDS)
def test_ids_that_are_row_numbers_of_a_moved_window_fail_the_gate(kind, metric, witness, compare):
    old = Predictions(**kind(ROWS[:1_000], 0.2), ids=range(1_000))
    gate = compare(metric, old, Predictions(**kind(ROWS[100:], 0.6), ids=range(1_000)))
    assert (gate.outcome, gate.value) == ("failed", None)
    assert f"had {witness} " in gate.message
    assert "as if its ids now named other rows" in gate.message


@pytest.mark.parametrize(("kind", "metric", "witness"), KINDS)
def test_ids_that_stay_with_their_rows_are_compared(kind, metric, witness, compare):
    old = Predictions(**kind(ROWS[:1_000], 0.6), ids=ROWS[:1_000])
    assert compare(metric, old, Predictions(**kind(ROWS[100:], 0.2), ids=ROWS[100:])).outcome == "passed"


@pytest.mark.parametrize("corrected", [100, 250])
def test_corrected_labels_are_not_taken_for_misaligned_ids(corrected, compare):
    truth = TRUTH ^ (corrected > ROWS)
    gate = compare("accuracy", Predictions(TRUTH, TRUTH, ids=ROWS), Predictions(truth, truth, ids=ROWS))
    assert (gate.outcome, gate.value) == ("passed", pytest.approx(-corrected / len(ROWS)))


def test_reversed_rows_that_were_sorted_by_their_truth_are_refused(compare):
    truth = np.sort(TRUTH)
    worse = truth[::-1] ^ (NOISE > 0.3)
    gate = compare("accuracy", Predictions(truth, truth, ids=ROWS), Predictions(truth[::-1], worse, ids=ROWS))
    assert gate.outcome == "failed"
    assert "as if its ids now named other rows" in gate.message


def test_a_baseline_that_always_guessed_is_compared(compare):
    old = Predictions(TRUTH[:1_000], (NOISE > 0)[:1_000].astype(int), ids=ROWS[:1_000])
    assert (
        compare("accuracy", old, Predictions(**labels(ROWS[100:], 0.2), ids=ROWS[100:])).outcome == "passed"
    )
