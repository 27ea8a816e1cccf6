"""A quick part of the simulation. With fewer runs than its table has, the bounds are wider."""

import numpy as np
import pytest

from benchmarks.simulation import coverage, failure_rate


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
