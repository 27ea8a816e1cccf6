"""Intervals allow for the rare rows and groups that a small test set tends to lack."""

import numpy as np
import pytest
from scipy import stats

from pytest_modelgate import evaluate


def share_that_hides(rows):
    """The share of rows of which a test set of this size has none one time in twenty."""
    return 1 - 0.05 ** (1 / rows)


@pytest.mark.parametrize("queries", [50, 500])
def test_perfect_rankings_do_not_rule_out_a_few_second_places(queries):
    perfect = ([{"a"}] * queries, [["a", "b"]] * queries)
    result = evaluate(*perfect, baseline=perfect, task="ranking")
    hidden_loss = share_that_hides(queries) / 2  # second place has a reciprocal rank of a half
    assert hidden_loss <= 1 - result.metrics["mrr"].low <= 2 * hidden_loss
    assert hidden_loss <= -result.changes["mrr"].low <= 2 * hidden_loss


@pytest.mark.parametrize("positives", [20, 200])
def test_a_perfect_auc_does_not_rule_out_a_few_positives_ranked_at_random(positives):
    truth = np.repeat([0, 1], [10 * positives, positives])
    auc = evaluate(truth, y_score=np.linspace(0, 1, len(truth))).metrics["auc"]
    hidden_loss = share_that_hides(positives) / 2  # such a positive outscores half of the negatives
    assert hidden_loss <= 1 - auc.low <= 2 * hidden_loss


@pytest.mark.parametrize("quantile", [0.1, 0.9])
def test_a_quantile_of_few_groups_reaches_further_into_its_tail(quantile, judge):
    random, groups = np.random.default_rng(0), np.repeat(np.arange(16), 500)
    # As ranks from 0 to 1, so that a distance between two values is a share of the rows.
    latency = stats.rankdata(random.normal(size=8000) + 0.2 * random.normal(size=16)[groups]) / 8000
    gates = f"latency: {{quantile: {quantile}, max: 1}}"
    (gate,) = judge(gates, values={"latency": latency}, groups=groups, model="values: {latency: lower}").gates

    shares_below = (latency <= gate.value).reshape(16, 500).mean(axis=1)
    woodruff = stats.t.ppf(0.975, 15) * stats.sem(shares_below)  # the half-width of Woodruff (1952)
    down, up = gate.value - gate.low, gate.high - gate.value
    inwards, outwards = (down, up) if quantile > 0.5 else (up, down)
    assert inwards == pytest.approx(woodruff, rel=0.1)
    assert 1.15 * woodruff < outwards < 1.5 * woodruff


def test_a_perfect_slice_of_many_groups_proves_no_more_than_its_own_groups_do():
    groups = np.repeat(np.arange(5000), 10)
    truth, shops = np.arange(len(groups)) % 2, np.where(groups < 500, "small", "large")
    table = evaluate(truth, truth, groups=groups, slices={"shop": shops}).to_frame()
    (low,) = table.query("metric == 'accuracy' and slice == 'shop=small'")["low"]
    assert share_that_hides(500) <= 1 - low <= 2 * share_that_hides(500)
