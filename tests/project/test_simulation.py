"""A quick part of the simulation. With fewer runs than its table has, the bounds are wider."""

import numpy as np
import pytest

from benchmarks.kinds import rates
from benchmarks.simulation import coverage, failure_rate
from benchmarks.teams import rate


@pytest.mark.parametrize(
    "scenario", ["10% positives", "10 classes", "Class-balancing weights", "Sorted errors"]
)
def test_intervals_cover_the_truth(scenario):
    shares = coverage(scenario, rows=200, runs=300, population_rows=200_000)
    assert 0.92 <= np.mean(list(shares.values())) <= 0.98
    assert min(shares.values()) >= 0.9, shares


def test_noise_rarely_fails_a_gate_and_a_true_drop_mostly_does():
    assert failure_rate("Equal models", runs=600) <= 0.04
    assert failure_rate("A true drop of two points", runs=300) >= 0.7
    assert failure_rate("Equal models, 20 slices of 50 rows", runs=100) <= 0.05


@pytest.mark.parametrize(
    ("table", "title", "size"),
    [
        ("Grouped regression", "Errors in groups", 50),
        ("Values", "Rows", 50),
        ("Multilabel", "Ten labels", 200),
    ],
)
def test_so_do_those_of_groups_and_of_other_kinds_of_model(table, title, size):
    covered, alarms = np.array(list(rates(table, title, size, runs=150, shrink=10).values())).T
    assert 0.91 <= covered.mean() <= 0.985
    assert alarms.mean() <= 0.05


def test_heavy_tails_and_small_classes_are_allowed_for():
    assert (
        coverage("Heavy tails (t, 3 degrees)", rows=200, runs=300, population_rows=1_000_000)["rmse"] >= 0.9
    )
    assert coverage("30 classes", rows=200, runs=60, population_rows=30_000)["recall"] >= 0.9


def test_stored_runs_tell_a_seed_from_a_drop():
    assert rate("Retrained, against five stored runs: runs that fail", runs=60) <= 0.07
    assert rate("The same, with a true drop of two points: runs that fail", runs=30) >= 0.9
