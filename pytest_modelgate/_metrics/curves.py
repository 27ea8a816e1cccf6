"""Metrics of how scores order the rows: ROC AUC and average precision."""

from __future__ import annotations

from functools import partial

from .arrays import Array, np
from .base import LABEL_TASKS, CurveMetric, Influence, ScoreSteps, half


def roc_auc(steps: ScoreSteps) -> float:
    """Return the share of positive-negative pairs that are in the right order. A tie counts as half."""
    # A pair in the right order is in both sums, and a tie only in the second.
    twice_ordered_pairs = steps.positive @ steps.below + steps.positive @ steps.at_or_below
    return float(twice_ordered_pairs / 2 / steps.positives / steps.negatives)


def roc_auc_influence(steps: ScoreSteps, value: float) -> Influence:
    """Return the influence function of an AUC of ``value``, from placement values (DeLong et al. 1988)."""
    # In place, as each new array of millions of steps costs more than its arithmetic.
    pairs = steps.positives * steps.negatives
    # A positive's placement is the share of negatives that it outscores, with a tie as half.
    # Its influence is that less the AUC, over the weight of all positives.
    positive = steps.below + steps.at_or_below
    positive -= 2 * value * steps.negatives
    positive /= 2 * pairs
    # Likewise, a negative's placement is the share of positives that outscore it.
    between = np.zeros(len(positive) + 1)
    np.cumsum(steps.positive[::-1], out=between[-2::-1])  # the positives at or above each step, and then 0
    between -= value * steps.positives
    between /= pairs
    tied = between[:-1] + between[1:]  # a tie counts as half, so it is midway between below and above
    tied /= 2
    return Influence(positive, tied, between)


def _precisions(steps: ScoreSteps) -> tuple[Array, Array]:
    """Return the precision and the flagged weight with each step as the cutoff, both as [step].

    A row is *flagged* if its score is at or above the cutoff.
    """
    true_positives = np.cumsum(steps.positive[::-1])[::-1]
    flagged = steps.negatives - steps.below
    flagged += true_positives
    np.maximum(flagged, np.finfo(np.float64).tiny, out=flagged)  # never divide by 0
    return np.divide(true_positives, flagged, out=true_positives), flagged


def average_precision(steps: ScoreSteps) -> float:
    """Return the mean over positives of the precision at their score, with no interpolation."""
    precision, _ = _precisions(steps)
    return float(steps.positive @ precision / steps.positives)


def average_precision_influence(steps: ScoreSteps, value: float) -> Influence:
    """Return the influence function of average precision, whose value is ``value``."""
    precision, flagged = _precisions(steps)
    # An added row is flagged at every step up to its own. With w = positive / flagged at each such step,
    # a negative changes the sum of the positives' precisions by -sum(w * precision). A positive changes it
    # by sum(w) - sum(w * precision), and brings a precision of its own. The arrays are reused in place.
    per_flagged = np.divide(steps.positive, flagged, out=flagged)
    of_negative = np.zeros(len(per_flagged) + 1)
    at_steps = of_negative[1:]  # a view. The first entry stays 0, as a row below all steps is never flagged
    np.multiply(per_flagged, precision, out=at_steps)
    np.cumsum(at_steps, out=at_steps)
    of_positive = np.cumsum(per_flagged, out=per_flagged)
    of_positive -= at_steps
    of_positive += precision
    of_positive -= value
    of_positive /= steps.positives
    of_negative /= -steps.positives
    # A negative that ties with a step is flagged at the same steps as one just above it.
    return Influence(positive=of_positive, tied=of_negative[1:], between=of_negative)


_metric = partial(
    CurveMetric,
    greater_is_better=True,
    tasks=LABEL_TASKS,
    uses="y_score",
    takes=("pos_label",),
    by_class=True,
)

METRICS = (
    _metric(
        "roc_auc",
        "Chance that a positive outscores a negative",
        aliases=("auc",),
        support="rarer class",
        formula=roc_auc,
        influence=roc_auc_influence,
        is_symmetric=True,
        when_shuffled=half,
    ),
    _metric(
        "average_precision",
        "Precision averaged over every cutoff",
        formula=average_precision,
        influence=average_precision_influence,
    ),
)
