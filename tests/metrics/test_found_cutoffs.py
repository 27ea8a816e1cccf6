"""Cutoffs that are found from the data, against trying every cutoff."""

import numpy as np
import pytest

from pytest_modelgate import metrics


@pytest.mark.parametrize("seed", range(12))
def test_a_found_cutoff_is_the_best_of_all_that_meet_its_target(seed):
    random = np.random.default_rng(seed)
    truth = np.arange(40) % 2 == 0
    scores = (random.normal(size=40) + truth).round(seed % 3).astype("f4" if seed % 4 else "f8")
    weights = random.integers(1, 4, 40) if seed % 2 else np.ones(40)
    cuts = [scores >= cut for cut in [*np.unique(scores), np.inf]]  # from the lowest

    def share(flagged, rows):
        return weights[flagged & rows].sum() / weights[rows].sum()

    for tenths in (0, 1, 3, 7):
        chosen = [
            ({"fpr": tenths / 10}, next(cut for cut in cuts if share(cut, ~truth) <= tenths / 10)),
            (
                {"recall": (10 - tenths) / 10},
                [cut for cut in cuts if share(cut, truth) >= (10 - tenths) / 10][-1],
            ),
            ({"top": 1 + 7 * tenths}, next(cut for cut in cuts if cut.sum() <= 1 + 7 * tenths)),
        ]
        for cutoff, flagged in chosen:
            actual = [
                metric(truth, scores, cutoff=cutoff, sample_weight=weights)
                for metric in (metrics.recall, metrics.fpr)
            ]
            assert actual == pytest.approx([share(flagged, truth), share(flagged, ~truth)]), cutoff


def test_a_baseline_of_labels_is_compared_as_it_stands(judge):
    truth, scores = np.arange(200) % 2, np.arange(200) % 2 + np.linspace(0, 0.5, 200)
    old = truth * (np.arange(200) < 150)
    gates, model = "recall: {max_regression: 0}", "cutoff: {fpr: 10%}"
    (gate,) = judge(gates, truth, y_score=scores, baseline=(truth, old), model=model).gates
    assert gate.low < gate.value == pytest.approx(-0.25)
