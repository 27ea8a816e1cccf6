"""Metrics of scores: those that read their order, and those that read them as probabilities."""

from __future__ import annotations

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from .._data.coded import Array
from .._summaries.ranking import Steps

_EPSILON = float(np.finfo(np.float64).eps)


class Influence(NamedTuple):
    """How far one more unit of weight would move the metric, by where it stands among the steps."""

    positive: Array
    tied: Array  # a negative at a step
    between: Array  # a negative just below a step; the last entry is above them all


def positives_from(steps: Steps) -> Array:
    """The positives at or above each step."""
    return np.cumsum(steps.positive[::-1])[::-1]


def roc_auc(steps: Steps) -> float:
    beaten = steps.positive @ steps.below + steps.positive @ steps.through
    return float(beaten / 2 / steps.positives / steps.negatives)


def roc_auc_influence(steps: Steps, value: float) -> Influence:
    """DeLong's placement values."""
    # In place, as each new array of millions of steps costs more than its arithmetic.
    pairs = steps.positives * steps.negatives
    positive = steps.below + steps.through
    positive -= 2 * value * steps.negatives
    positive /= 2 * pairs
    between = np.zeros(len(positive) + 1)
    np.cumsum(steps.positive[::-1], out=between[-2::-1])
    between -= value * steps.positives
    between /= pairs
    tied = between[:-1] + between[1:]
    tied /= 2
    return Influence(positive, tied, between)


def _precisions(steps: Steps) -> tuple[Array, Array]:
    found = positives_from(steps)
    flagged = steps.negatives - steps.below
    flagged += found
    np.maximum(flagged, np.finfo(np.float64).tiny, out=flagged)
    return np.divide(found, flagged, out=found), flagged


def average_precision(steps: Steps) -> float:
    return float(steps.positive @ _precisions(steps)[0] / steps.positives)


def average_precision_influence(steps: Steps, value: float) -> Influence:
    precision, flagged = _precisions(steps)
    reach = np.divide(steps.positive, flagged, out=flagged)
    harm = np.zeros(len(reach) + 1)
    np.cumsum(np.multiply(reach, precision, out=harm[1:]), out=harm[1:])
    gain = np.cumsum(reach, out=reach)
    gain -= harm[1:]
    gain += precision
    gain -= value
    gain /= steps.positives
    harm /= -steps.positives
    return Influence(gain, harm[1:], harm)


OF_ORDER: dict[str, tuple[Callable[[Steps], float], Callable[[Steps, float], Influence]]] = {
    "roc_auc": (roc_auc, roc_auc_influence),
    "average_precision": (average_precision, average_precision_influence),
}


def log_loss(true_class: Array, probabilities: Array) -> Array:
    """Each row's loss, from the probability of its true class."""
    loss: Array = -np.log(np.clip(true_class, _EPSILON, 1 - _EPSILON))
    return loss


def brier(true_class: Array, probabilities: Array) -> Array:
    """With two classes the error of one probability, and with more the errors of all, summed."""
    loss: Array = (1 - true_class) ** 2
    if probabilities.shape[1] == 1:
        return loss
    loss += np.einsum("ij,ij->i", probabilities, probabilities) - true_class**2
    return loss / 2 if probabilities.shape[1] == 2 else loss


OF_PROBABILITIES = {"log_loss": log_loss, "brier": brier}
