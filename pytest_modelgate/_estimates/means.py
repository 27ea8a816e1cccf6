"""Metrics that are functions of means, with intervals by the delta method.

A *term* is one number for each row, such as the squared error. A *peak* is a term whose maximum is kept in
place of its sum. Each side's terms have *positions* in ``TermSums``, where position 0 is the constant 1:

- ``sums`` is [position, segment, cluster] of weight * term, so ``sums[0]`` holds the weights.
- ``products`` is [position, position, segment] of weight² * term * term.

A segment with too few rows divides by 0, and so gets NaN. The callers, such as ``Estimator.values`` and
``Estimates.interval``, silence NumPy's warnings about that.
"""

from __future__ import annotations

import inspect
import math
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import cached_property, partial
from itertools import product
from typing import TYPE_CHECKING, Any, NamedTuple, TypeAlias

import numpy as np

from .._common.errors import InputError
from .._common.text import counted, quoted
from .._data.coded import Array
from .._metrics.base import MeanMetric, Term, array_terms
from .._metrics.custom import PerRowMetric
from .._metrics.values import ValueMetric
from .._spec.model import MetricQuery
from .._stats.intervals import (
    around,
    constant_standard_error,
    generalised_wilson,
    log_interval,
    score_interval,
    t_critical,
    unseen_share,
    wilson_interval,
    without_nan,
)
from .._stats.jackknife import Jackknife
from .._stats.sums import Sums, TermSums
from .estimates import CANDIDATE, CHANGE, REFERENCE, NoValue
from .estimator import Estimator, Recipe
from .outputs import outputs_recipe
from .segments import SegmentIndex
from .setup import Setup

if TYPE_CHECKING:
    from .evaluation import Evaluation

# A segment with fewer effective rows gets no standard error. Two rows leave t just one degree of freedom.
_FEWEST_ROWS = 3
# These were set by `make simulate`, to give a coverage of 92% to 98%.
# For a metric from 0 to 1, how much a wrong row that the sample lacks is taken to lose. Fitted on simulated
# rankings.
_UNSEEN_MISTAKE = 0.5
# How heavy tails widen the interval of a squared loss. Fitted on errors from t with 3 degrees of freedom.
# *Heaviness* is the losses' variance over their squared mean, as a multiple of that for normal errors.
# The far end grows by heaviness ** _TAIL_POWER. Beyond _TAIL_ROWS rows, that power fades by _TAIL_DECAY.
_TAIL_POWER, _TAIL_ROWS, _TAIL_DECAY = 0.42, 200, 0.17
_MOST_HEAVINESS = 16

# The value's derivative [segment] by each sum of a term, under that sum's position in TermSums.
Gradient: TypeAlias = dict[int, Array]


class Distribution(NamedTuple):
    """How the numbers of a metric's first term are distributed, which decides the kind of interval."""

    noise: str  # "even" (symmetric), "share" (0 or 1), "fraction" (0 to 1), "loss" or "squared loss"
    bounds: tuple[float, float]  # the least and the most that the metric can be
    no_loss: float = 0.0  # the metric's value for a perfect model
    mistake: float = 0.0  # what one wrong row costs, or 0 if the metric sets no such cost
    # For each side, whether the user gave one number for all rows. It may be empty if no side has one.
    scalars: tuple[bool, ...] = ()


def term_sums(query: MetricQuery, setup: Setup, more: tuple[Term, ...] = ()) -> Sums:
    """Return the statistic that a metric of means reads, with ``more`` terms beside its own.

    ``more`` is for what the caller needs from the same pass, such as the range of a value.
    """
    metric = query.metric
    assert isinstance(metric, MeanMetric)
    terms = (
        *(term.with_option(query.options) for term in metric.terms),
        *(metric.guard.terms if metric.guard else ()),
    )
    sides, view = setup.view(metric, query.options)
    return Sums(
        query.scope, sides, view, has_products=setup.has_intervals, terms_by_metric=((*terms, *more),)
    )


def means_recipe(query: MetricQuery, setup: Setup) -> Recipe:
    """Return the recipe of a metric that is a function of means."""
    # `per_row` is given all of a row's outputs at once, so its metric is not split by output.
    if setup.output_names and not isinstance(query.metric, PerRowMetric):
        return outputs_recipe(query, setup, partial(_one_output_recipe, setup))
    return _one_output_recipe(setup, query, output=None)


def _one_output_recipe(setup: Setup, query: MetricQuery, output: int | None) -> Recipe:
    """Return the recipe for the output in this column. With None, the rows are not split by output."""
    metric, sums = query.metric, term_sums(query, setup)
    sums = replace(sums, view=replace(sums.view, output=output))
    assert isinstance(metric, MeanMetric)

    def build(evaluation: Evaluation) -> Estimator:
        for side in range(len(sums.view.score_labels)):
            evaluation.score_columns(side)  # refuses scores that do not fit the classes
        no_loss = metric.high if metric.greater_is_better else 0.0
        mistake = metric.mistake_cost(len(evaluation.classes)) if metric.mistake_cost else 0.0
        distribution = Distribution(metric.noise, (metric.low, metric.high), no_loss, mistake)
        return Means(query, evaluation.index(query.scope), evaluation.sums(sums), sums.sides, distribution)

    return Recipe((sums,), build, setup.remarks(query.options, sums.view.decisions))


def per_row_recipe(query: MetricQuery, setup: Setup) -> Recipe:
    """Return the recipe of a custom metric with ``per_row``, which has a term for each of its numbers."""
    return means_recipe(with_row_terms(query, setup), setup)


def with_row_terms(query: MetricQuery, setup: Setup) -> MetricQuery:
    """Return the query of a metric with ``per_row``, with a term for each number that it gives a row."""
    metric = query.metric
    assert isinstance(metric, PerRowMetric)
    setup.sides_with(metric, query.options)  # refuses rows that were read without it
    array_name = metric.inputs[0]  # of the array [row, number] that holds what `per_row` gave
    count = setup.head.outputs[CANDIDATE].arrays[array_name].numbers.shape[1]
    try:
        with suppress(ValueError):  # a compiled function may not tell its signature
            inspect.signature(metric.formula).bind(*range(count))
    except TypeError:
        raise InputError(
            f"per_row of metric {quoted(metric.name)} gives {counted(count, 'number')}, "
            "so its function must take as many sums. Change one of them."
        ) from None
    with_terms = replace(
        metric,
        terms=array_terms(array_name, count),
        formula=np.vectorize(partial(_call_on_sums, metric.formula), otypes=[float]),
        undefined="its function gives no finite number for these sums",
    )
    return replace(query, metric=with_terms)


def _call_on_sums(function: Callable[..., Any], *sums: float) -> float:
    """Return the user's function of one segment's sums, or NaN if a sum is not finite or it fails."""
    try:
        return float(function(*map(float, sums))) if math.isfinite(sum(sums)) else math.nan
    except (ArithmeticError, ValueError):  # as for a slice with no words
        return math.nan


def value_means_recipe(query: MetricQuery, setup: Setup) -> Recipe:
    """Return the recipe of the mean of one of the user's own values."""
    metric = query.metric
    assert isinstance(metric, ValueMetric)
    sums = term_sums(query, setup, metric.range_terms)
    scalars = tuple(metric.name in schema.scalars for schema in setup.source.schemas[: sums.sides])

    def build(evaluation: Evaluation) -> Estimator:
        totals = evaluation.sums(sums)
        distribution = _value_distribution(metric, totals, scalars)
        return Means(query, evaluation.index(query.scope), totals, sums.sides, distribution)

    return Recipe((sums,), build)


def _value_distribution(metric: ValueMetric, totals: TermSums, scalars: tuple[bool, ...]) -> Distribution:
    """Return the distribution that a value's own range shows. ``scalars`` has an entry for each side."""
    # [side, range term], each the largest over all segments and clusters.
    peaks = [
        totals.sums[totals.at(metric.range_terms, side)].max(axis=(1, 2)) for side in range(len(scalars))
    ]
    negated_least, most, is_not_binary = np.max(peaks, axis=0)
    least = -negated_least
    unbounded = (-math.inf, math.inf)
    if any(scalars):
        # One number, such as a model's size, shows no range: a 1 does not make it a share.
        return Distribution("even", unbounded, scalars=scalars)
    if not is_not_binary:  # every number is 0 or 1
        return Distribution("share", (0.0, 1.0))
    if least < 0:
        return Distribution("even", unbounded)
    if most <= 1 and metric.greater_is_better:  # the interval of a fraction takes 1 to be perfect
        return Distribution("fraction", (0.0, 1.0))
    return Distribution("loss", (0.0, math.inf))


class Means(Estimator):
    """Estimates a function of weighted means, with its variance by the delta method."""

    def __init__(
        self,
        query: MetricQuery,
        index: SegmentIndex,
        totals: TermSums,
        sides: int,
        distribution: Distribution,
    ) -> None:
        super().__init__(query, index, sides, totals.rows)
        assert isinstance(query.metric, MeanMetric)
        self.bounds, self.is_scalar = distribution.bounds, any(distribution.scalars)
        self._metric, self._totals, self._distribution = query.metric, totals, distribution
        self._terms = [term.with_option(query.options) for term in query.metric.terms]
        self._weights = totals.sums[0].sum(axis=1)  # [segment]: the total weight of its rows

    def _means(self, terms: Sequence[Term], side: int) -> Array:
        """Return [term, segment]: each term's weighted mean or, for a peak, its largest value."""
        positions = self._totals.at(terms, side)
        sums, is_max = self._totals.sums[positions], self._totals.is_max[positions][:, None]
        return np.asarray(np.where(is_max, sums.max(axis=2), sums.sum(axis=2) / self._weights))

    def _formula(self, means: Any) -> Any:
        """Return the metric's value [..., segment] from the terms' means [term, ..., segment]."""
        arguments = means * self._weights if self._metric.of_sums else means
        # `adjusted` corrects the value for the number of rows, as in adjusted R².
        return self._metric.adjusted(self._metric.formula(*arguments), self.rows, self.query.options)

    def _has_scalar(self, contrast: int) -> bool:
        """Return whether a side of this contrast is one number for all rows, and so shows no noise."""
        return self.is_scalar and (contrast == CHANGE or self._distribution.scalars[contrast])

    def compute(self, side: int) -> Array:
        if isinstance(self._metric, ValueMetric) and self._has_scalar(side):
            # Its maximum is the number itself, with none of a mean's rounding.
            _, maximum, _ = self._means(self._metric.range_terms, side)
            return np.asarray(maximum)
        # A guard is a condition on some peaks, without which the metric is undefined.
        means, guard = self._means(self._terms, side), self._metric.guard
        is_defined = np.isfinite(means).all(axis=0)
        if guard is not None:
            is_defined &= guard.holds(*self._means(guard.terms, side))
        return np.where(is_defined, self._formula(means), np.nan)

    def why_undefined(self, segment: int, side: int) -> NoValue | None:
        reason = self._reason_for_nan(segment, side)
        return NoValue(reason, is_undefined=True) if reason else None

    def _reason_for_nan(self, segment: int, side: int) -> str:
        """Return the reason that the metric's guard gives, or else the metric's own, which may be empty."""
        guard, undefined = self._metric.guard, self._metric.undefined
        if guard is not None:
            peaks = self._means(guard.terms, side)[:, segment].tolist()
            if not guard.holds(*peaks):
                return guard.why(*peaks)
        if isinstance(undefined, str):
            return undefined
        means = self._means(self._terms, side)[:, segment].tolist()
        return undefined(means, int(self.rows[segment]), self.query.options)

    def counts_text(self, segment: int) -> str:
        value, rows = self.values()[segment], self.rows[segment]
        if self._metric.gates_absolute_value and value:
            return f"predictions run {'high' if value > 0 else 'low'}"
        is_unweighted = self._weights[segment] == rows
        is_count = self._distribution.noise == "share" and is_unweighted
        return f"{value * rows:,.0f} of {rows:,.0f}" if is_count else ""

    def cluster_weights(self) -> Array:
        return np.asarray(self._totals.sums[0].T)

    def _means_left_out(self, side: int) -> Array:
        """Return [term, cluster, segment]: each term's mean without that cluster."""
        sums = self._totals.sums[[0, *self._totals.at(self._terms, side)]]
        rest = (sums.sum(axis=2, keepdims=True) - sums).swapaxes(1, 2)
        weights, of_terms = rest[0], rest[1:]
        return np.asarray(of_terms / weights)

    def leave_one_out(self, side: int) -> Array:
        return np.asarray(self._formula(self._means_left_out(side)))

    def cluster_interval(self, jackknife: Jackknife, contrast: int, confidence: float) -> Array:
        if self._has_scalar(contrast):
            return np.full((2, len(self.index)), np.nan)
        interval = super().cluster_interval(jackknife, contrast, confidence)
        # Noise alone raises some metrics, such as calibration error, so the low end drops by that much.
        if self._metric.noise_bias is not None and contrast != CHANGE:
            means = self._means(self._terms, contrast)
            errors = list(map(jackknife.standard_error, self._means_left_out(contrast), means))
            interval[0] -= self._metric.noise_bias(means, np.nan_to_num(errors))
        return interval

    def row_interval(self, contrast: int, confidence: float) -> Array:
        if self._has_scalar(contrast):
            return np.full((2, len(self.index)), np.nan)
        if contrast == CHANGE:
            return self._change_interval(confidence)
        interval = self._value_interval(contrast, confidence)
        if self._metric.noise_bias is not None:
            positions = self._totals.at(self._terms, contrast)
            errors = [self._standard_error(self._gradient_of_mean(position)) for position in positions]
            interval[0] -= self._metric.noise_bias(self._means(self._terms, contrast), np.nan_to_num(errors))
        return interval

    @cached_property
    def _effective_rows(self) -> Array:
        """Kish's (1965) effective sample size."""
        return np.asarray(self._weights**2 / self._totals.products[0, 0])

    def _slopes(self, means: Array, positions: Sequence[int]) -> Array:
        """Return [term, segment]: the formula's derivative by each mean, whose sums have these positions."""
        sizes = np.where(means == 0, 1e-30, np.abs(means))  # steps are relative to these, and never 0
        along = np.eye(len(means))[..., None]  # [term, term that takes a step, 1]
        if self._metric.of_sums:
            # Such a formula has branches, or is the user's, so it may not take complex numbers.
            # It gets central differences.
            products = self._totals.products
            root_mean_squares = np.sqrt(products[positions, positions] / products[0, 0])
            # Signed numbers may cancel, and their mean then says nothing of how large a step should be.
            have_cancelled = np.abs(means) < 1e-6 * root_mean_squares
            steps = 1e-6 * np.where(have_cancelled, root_mean_squares, sizes)
            above, below = (self._formula(means[:, None] + sign * along * steps) for sign in (1, -1))
            # A term that is 0 in every row adds no noise, and the formula may be undefined around it.
            return np.where(root_mean_squares == 0, 0.0, (above - below) / (2 * steps))
        # A tiny imaginary step gives each derivative exactly (Squire and Trapp 1998).
        steps = 1e-20 * sizes
        return np.asarray(np.imag(self._formula(means[:, None] + 1j * along * steps)) / steps)

    def _gradient(self, side: int) -> Gradient:
        """Return the gradient of one model's value."""
        means = self._means(self._terms, side)
        positions = self._totals.at(self._terms, side)
        slopes = self._slopes(means, positions)
        # Each mean is a term's sum over the sum of the weights, which is at position 0.
        gradient = dict(zip(positions, slopes / self._weights, strict=True))
        gradient[0] = -(slopes * means).sum(axis=0) / self._weights
        return gradient

    def _gradient_of_mean(self, position: int) -> Gradient:
        """Return the gradient of one term's mean."""
        return {position: 1 / self._weights, 0: -self._totals.sums[position].sum(axis=1) / self._weights**2}

    def _gradient_of_both(self, sign: int) -> Gradient:
        """Return the gradient of the candidate's value plus ``sign`` times the baseline's."""
        new, old = self._gradient(CANDIDATE), self._gradient(REFERENCE)
        return {at: np.asarray(new.get(at, 0.0) + sign * old.get(at, 0.0)) for at in new | old}

    def _standard_error(self, gradient: Gradient) -> Array:
        """Return the standard error [segment] of the quantity that has this gradient."""
        slopes, rows = np.array(list(gradient.values())), self._effective_rows
        products = self._totals.products[np.ix_(list(gradient), list(gradient))]
        # The delta method. The products are not centred, as the slope at position 0 subtracts the means.
        variance = np.einsum("is,ijs,js->s", slopes, products, slopes)
        # Where all rows are alike, the summands cancel. A variance that is tiny beside them is only rounding.
        size = np.einsum("is,ijs,js->s", np.abs(slopes), np.abs(products), np.abs(slopes))
        has_enough_rows = rows >= _FEWEST_ROWS - 1e-9  # effective rows carry rounding
        error = np.where(has_enough_rows, np.sqrt(variance * rows / (rows - 1)), np.nan)
        is_rounding = (variance <= 1e-14 * size) & np.isfinite(size)
        # Rows that are all alike prove an error of 0 only if there are many. A few give NaN.
        return np.where(is_rounding, constant_standard_error(rows), error)

    def _t_interval(self, values: Array, gradient: Gradient, confidence: float) -> Array:
        critical_value = t_critical(confidence, self._effective_rows - 1)
        return around(values, critical_value * self._standard_error(gradient))

    def _unseen_loss(self, confidence: float) -> Any:
        """Return [segment]: how much a few wrong rows that the sample lacks could cost a fraction."""
        # Dividing the rows gives about _UNSEEN_MISTAKE times the share of such rows.
        return unseen_share(self._effective_rows / _UNSEEN_MISTAKE, confidence)

    def _value_interval(self, side: int, confidence: float) -> Array:
        """Return the interval of one model's value, by the method that suits its distribution."""
        values, rows, noise = self.values(side), self._effective_rows, self._distribution.noise
        if noise == "even":
            return self._t_interval(values, self._gradient(side), confidence)
        if noise == "share":
            return wilson_interval(values, self._effective_rows_of_share(side), confidence)
        error, critical_value = self._standard_error(self._gradient(side)), t_critical(confidence, rows - 1)
        if noise == "fraction":
            # Wilson's interval of a share that has this error, whose variance would be v(1 - v) / rows.
            # A value of 0 or 1 with no error gives 0 / 0, which becomes 0.
            inverse_rows = np.nan_to_num(error**2 / (values * (1 - values)))
            low, high = generalised_wilson(values, error**2, inverse_rows, critical_value)
            # Even in a perfect sample, a few unseen rows may be mistakes.
            return np.array([np.fmin(low, 1 - self._unseen_loss(confidence)), high])
        return self._loss_interval(side, error, critical_value, confidence)

    def _loss_interval(self, side: int, error: Array, critical_value: Array, confidence: float) -> Array:
        """Return an interval on the log scale, as losses are skewed. ``error`` is the value's standard error.

        The *near* end lies towards a perfect model, and the *far* end away from it. A sample tends to lack
        the rare large losses, so the far end gets fewer degrees of freedom: those of the variance of
        gamma-distributed losses. The near end keeps all, or one huge loss would hide what the rest prove.
        """
        values, rows, mistake = self.values(side), self._effective_rows, self._distribution.mistake
        position = self._totals.at(self._terms, side)[0]  # the first term is each row's loss
        mean_loss = self._totals.sums[position].sum(axis=1) / self._weights
        relative_error = without_nan(self._standard_error(self._gradient_of_mean(position)) / mean_loss)
        # Satterthwaite's degrees of freedom. A gamma's excess kurtosis is 6 * rows * relative_error².
        far_dof = 1 / (1 / (rows - 1) + 3 * relative_error**2)
        far_critical_value = t_critical(confidence, far_dof)
        if self._distribution.noise == "squared loss":
            heaviness = np.clip(relative_error**2 * rows / 2, 1, _MOST_HEAVINESS)  # 1 for normal errors
            power = _TAIL_POWER * (_TAIL_ROWS / np.maximum(rows, _TAIL_ROWS)) ** _TAIL_DECAY
            far_critical_value = far_critical_value * heaviness**power
        interval = log_interval(
            values,
            self._distribution.no_loss,
            nearer=critical_value * error,
            farther=far_critical_value * error,
        )
        # Where all rows have the same loss, the error is 0. Yet a share `missed` of unseen rows may differ,
        # and the interval runs from their all being right to their all being wrong. A metric that sets no
        # cost for a mistake gets an interval of no width.
        missed = unseen_share(rows, confidence) if mistake else 0.0
        if_right, if_wrong = (1 - missed) * values, (1 - missed) * values + mistake * missed
        return np.where(error == 0, [if_right, if_wrong], interval)

    def _effective_rows_of_share(self, side: int) -> Array:
        """Return how many unweighted rows would give a share as much variance."""
        (position,) = self._totals.at(self._terms, side)
        all_squares, hit_squares = self._totals.products[0, [0, position]]  # the sums of squared weights
        share, usual = self.values(side), all_squares / self._weights
        # Hits and misses each have their own typical weight, Σw² / Σw. Adding one row of the `usual` weight,
        # which is that of all rows, steadies it where they are few.
        hit_weight = (hit_squares + usual**2) / (share * self._weights + usual)
        miss_weight = (all_squares - hit_squares + usual**2) / ((1 - share) * self._weights + usual)
        return np.asarray(self._weights / ((1 - share) * hit_weight + share * miss_weight))

    def _change_interval(self, confidence: float) -> Array:
        """Return the paired interval of the change."""
        new, old = self.values(CANDIDATE), self.values(REFERENCE)
        if self._distribution.noise == "share":
            return self._tango_interval(confidence)
        interval = self._t_interval(new - old, self._gradient_of_both(sign=-1), confidence)
        if self._metric.gates_absolute_value:
            # |new| - |old| has kinks, but its extremes lie at the corners of (new - old, new + old).
            interval_of_total = self._t_interval(new + old, self._gradient_of_both(sign=1), confidence)
            # At a corner, `total + change` is twice new, and `total - change` is twice old.
            corners = [
                (abs(total + change) - abs(total - change)) / 2
                for change, total in product(interval, interval_of_total)
            ]
            return np.array([np.min(corners, axis=0), np.max(corners, axis=0)])
        if self._distribution.noise == "fraction":
            # Where every row changed alike, the interval has no width, though a few unseen rows may differ.
            has_width = interval[1] > interval[0]
            return np.where(has_width, interval, around(new - old, self._unseen_loss(confidence)))
        return interval

    def _tango_interval(self, confidence: float) -> Array:
        """Return Tango's (1998) score interval of the change in a share."""
        (new,), (old,) = (self._totals.at(self._terms, side) for side in (CANDIDATE, REFERENCE))  # positions
        products, weights = self._totals.products, self._weights
        usual = products[0, 0] / weights  # the weight of a typical row
        gain = (self.values(CANDIDATE) - self.values(REFERENCE)) * weights  # the net weight gained

        # A share's term is 1 in a row that is right, so its products sum the squared weights of such rows.
        each_right, both_right = products[[new, old], [new, old]], products[new, old]
        squares = np.maximum(each_right - both_right, 0)  # [side, segment], of rows right on that side alone
        # The total weight of those rows was not summed, and is estimated. With no weights, this is exact.
        differing = np.clip(squares.sum(axis=0) / usual, np.abs(gain), weights)

        # The table has the rows that got better, those that got worse, and the rest.
        table = np.array([(differing + gain) / 2, (differing - gain) / 2, weights - differing])
        table[table < 1e-9 * usual] = 0  # what is left of a row by rounding
        # The typical weight of a row that got better, and of one that got worse, if there is such a row.
        typical = np.where(table[:2] * squares > 0, squares / table[:2], usual)
        return score_interval(table, np.array([*typical, usual]), _net_gain, confidence)


def _net_gain(table: Array) -> Array:
    """Return the change in a share, from the weights of the rows that got better, got worse and stayed."""
    return np.asarray((table[0] - table[1]) / table.sum(axis=0))
