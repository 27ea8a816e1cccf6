"""Metrics of each row's own scores: log loss, Brier score, calibration error and top-k accuracy."""

from __future__ import annotations

import math
import sys
from functools import partial
from typing import Any

from .._common.text import number
from .arrays import Array, np
from .base import SINGLE_LABEL_TASKS, Guard, MeanMetric, Term, TermInputs

BINS = 15  # of equal width, for the expected calibration error, as in Guo et al. (2017)
_EPSILON = sys.float_info.epsilon  # log loss keeps probabilities this far from 0 and 1, so it is finite
# How far from 1 a row of rounded probabilities may sum. The 1e-6 lets 0.99 pass despite binary rounding.
SUM_TOLERANCE = 0.01 + 1e-6


def extreme_score(rows: TermInputs, sign: int) -> Any:
    """Return each row's highest score or, with a ``sign`` of -1, its lowest one negated."""
    # A shortcut: if the extreme over all rows is within [0, 1], no row breaks this end of PROBABILITIES, and
    # that one number serves for every row. Otherwise each row gets its own, so other slices keep a value.
    reduce = rows.scores.max if sign > 0 else rows.scores.min
    overall = reduce()
    return sign * (overall if 0 <= overall <= 1 else reduce(axis=1))


def row_sum(rows: TermInputs, sign: int) -> Any:
    """Return the sum of each row's scores, times ``sign``. One column implies the other, and sums to 1."""
    return sign * rows.score_sums


def _are_probabilities(negated_lowest: Any, highest: Any, negated_least_sum: Any, most_sum: Any) -> Any:
    sums_to_one = (negated_least_sum <= SUM_TOLERANCE - 1) & (most_sum <= 1 + SUM_TOLERANCE)
    return (negated_lowest <= 0) & (highest <= 1) & sums_to_one


def _why_not_probabilities(
    negated_lowest: float, highest: float, negated_least_sum: float, most_sum: float
) -> str:
    problem = f"the scores run from {number(-negated_lowest)} to {number(highest)}"
    if negated_lowest <= 0 and highest <= 1:
        worst = max(-negated_least_sum, most_sum, key=lambda total: abs(total - 1))
        problem = f"a row of scores sums to {number(worst)}"
    return f"{problem}. Pass probabilities, not logits, or set logits: true"


# A guard sees only maxima, so each minimum is taken as the maximum of the negated term.
# The terms are in the order of the arguments of `_are_probabilities`.
PROBABILITIES = Guard(
    terms=(
        Term(extreme_score, (-1,), is_max=True),
        Term(extreme_score, (1,), is_max=True),
        Term(row_sum, (-1,), is_max=True),
        Term(row_sum, (1,), is_max=True),
    ),
    holds=_are_probabilities,
    why=_why_not_probabilities,
)


def log_loss(rows: TermInputs) -> Any:
    return -np.log(np.clip(rows.true_score, _EPSILON, 1 - _EPSILON))


def brier(rows: TermInputs) -> Any:
    """Return each row's squared error: of one probability with two classes, and summed over more."""
    loss, width = (1 - rows.true_score) ** 2, rows.scores.shape[1]
    if width > 1:  # add the squared scores of the other classes
        loss += np.einsum("ij,ij->i", rows.scores, rows.scores, dtype=np.float64) - rows.true_score**2
    return loss / 2 if width == 2 else loss  # two columns have counted the same error twice


def is_in_top_k(rows: TermInputs, k: int) -> Any:
    """Return whether each row's true class has one of the k highest scores. A tie counts against it."""
    if rows.scores.shape[1] == 1:
        return math.nan  # one column has no ranking of classes, so the metric is undefined
    return rows.true_class_rank <= k


def bin_of(probabilities: Array) -> Any:
    """Return each probability's calibration bin. A bin includes its upper edge, and the first also 0."""
    return np.clip(np.ceil(probabilities * BINS), 1, BINS).astype(np.intp) - 1


def calibration_gap(rows: TermInputs) -> Any:
    """Return each row's probability less its outcome of 0 or 1, and the row's bin."""
    return rows.probability - rows.came_true, bin_of(rows.probability)


def _gaps_from_noise(gaps: Array, errors: Array) -> Array:
    """Return how much of the calibration error may be noise, given each bin's gap and standard error.

    Both are [bin, ...]. The gap of a calibrated bin is all noise, so on average all of it counts. A gap of
    many standard errors is real, so none of it counts. The interval's lower end is moved down by the result.
    """
    # A calibrated bin's gap is normal, with a mean absolute value of sqrt(2 / pi) standard errors. Its
    # closeness is 1 / sqrt(2) on average, which the factor 2 / sqrt(pi) makes up for.
    closeness = np.exp(-0.5 * (gaps / errors) ** 2)  # 1 at a gap of 0, and 0 at a wide one
    sizes = 2 / math.sqrt(math.pi) * errors * closeness
    summed: Array = np.nansum(sizes, axis=0)  # an empty bin has 0 / 0
    return summed


_metric = partial(MeanMetric, tasks=SINGLE_LABEL_TASKS, uses="y_score", takes=("pos_label",))
_loss = partial(_metric, greater_is_better=False, guard=PROBABILITIES)

METRICS = (
    _loss(
        "log_loss",
        "Penalty for confident wrong probabilities",
        high=math.inf,
        terms=(Term(log_loss),),
        mistake_cost=lambda classes: -math.log(_EPSILON),  # the true class has the probability 0
    ),
    _loss(
        "brier",
        "Mean squared error of the probabilities",
        high=2.0,
        terms=(Term(brier),),
        mistake_cost=lambda classes: 2 if classes > 2 else 1,  # all probability is on a wrong class
    ),
    _loss(
        "calibration_error",
        "How far the probabilities are from how often they come true",
        terms=(Term(calibration_gap, bins=BINS),),
        # The sum of the bins' absolute gaps. A formula's gradient is found by calling it with complex
        # numbers, and abs would drop their imaginary part.
        formula=lambda *gaps: sum(gap * np.sign(gap.real) for gap in gaps),
        noise="even",
        noise_bias=_gaps_from_noise,
    ),
    _metric(
        "top_k_accuracy",
        "Share of rows whose class is among the k highest scores",
        greater_is_better=True,
        needs=("k",),
        terms=(Term(is_in_top_k, option="k"),),
        undefined="there is one column of scores. Pass a column for each class",
        noise="share",
    ),
)
