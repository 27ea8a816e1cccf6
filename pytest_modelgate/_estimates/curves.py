"""AUC and average precision, with intervals from each row's influence (DeLong et al. 1988)."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import replace
from itertools import product
from typing import TYPE_CHECKING, Any

import numpy as np

from .._common.errors import MissingSettingError
from .._common.text import listed, quoted
from .._data.coded import Array
from .._metrics.base import CurveMetric, Options
from .._spec.model import MetricQuery
from .._stats.counts import ROWS, SQUARE, WEIGHT
from .._stats.decisions import NO_PROBABILITIES
from .._stats.intervals import around, generalised_wilson, logit_interval, newcombe_interval, z_critical
from .._stats.sorted_scores import RowInfluences
from .estimates import CANDIDATE, CHANGE, REFERENCE, NoValue
from .estimator import Estimator, Recipe, counted_support
from .scored_rows import ScoredRows, bessel_factor, scored_rows
from .segments import SegmentIndex
from .setup import Setup

if TYPE_CHECKING:
    from .evaluation import Evaluation

# In `_value_interval`, the variance grows as the value falls, to allow for mistakes that the sample lacks.
# At 1 it would grow as that of a plain share does. This factor has no derivation: `make simulate` set it.
_UNSEEN_MISTAKE = 0.4
# A value this close to 0 or 1, or a variance up to this one, differs only by rounding error.
_ROUNDING, _ROUNDING_VARIANCE = 1e-12, 1e-24


def curves_recipe(query: MetricQuery, setup: Setup) -> Recipe:
    metric, counts = query.metric, setup.score_counts(query.scope)
    assert isinstance(metric, CurveMetric)

    def build(evaluation: Evaluation) -> Estimator:
        slices, query_of_segments = scored_rows(evaluation, query.scope), query
        has_column_per_class = setup.source.schemas[CANDIDATE].score_width > 1
        if metric.is_symmetric and has_column_per_class and evaluation.classes.positive is None:
            # With a column for each class, two classes have mirrored curves and so the same value. Their
            # macro average is that value, and needs no pos_label. More classes are averaged so anyway.
            query_of_segments = replace(query, options=query.options.with_defaults(Options(average="macro")))
        needs_probabilities = list(map(setup.needs_probabilities, range(counts.sides)))
        index, targets = evaluation.class_segments(query_of_segments)
        curves = CurveEstimator(query, index, targets, slices, needs_probabilities)
        if any(curves.lacks_probabilities(rows, CANDIDATE) for rows in slices):
            raise MissingSettingError(f"{metric.name} cannot be worked out: {NO_PROBABILITIES}.")
        return curves

    return Recipe((counts,), build)


class CurveEstimator(Estimator):
    """Estimates a metric of sorted scores.

    ``targets`` says what each segment of a slice is about: a class's position, or the name of an average.
    ``needs_probabilities`` says for each side whether its scores are usable only if they are probabilities.
    """

    def __init__(
        self,
        query: MetricQuery,
        index: SegmentIndex,
        targets: list[Any],
        slices: list[ScoredRows],
        needs_probabilities: Sequence[bool],
    ) -> None:
        assert isinstance(query.metric, CurveMetric)
        self._metric, self._needs_probabilities = query.metric, needs_probabilities
        self._segments = [(rows, target) for rows in slices for target in targets]
        average = targets[0] if isinstance(targets[0], str) else None
        counts = [rows.total[ROWS] if average else rows.known_rows[target] for rows, target in self._segments]
        super().__init__(query, index, sides=len(needs_probabilities), rows=np.array(counts))
        self.average = average
        # `support` is what `min_rows` counts. It is all rows, unless it is narrowed here.
        if not average:
            positives = np.array([rows.class_weight_sums[ROWS, target] for rows, target in self._segments])
            self.support = counted_support(query, self.rows, positives)
        elif query.metric.support == "rarer class":
            self.support = np.array([rows.rarest() for rows in slices])

    def lacks_probabilities(self, rows: ScoredRows, side: int) -> bool:
        """Return whether a model's scores would have to be probabilities, and are not."""
        has_rows = len(rows.strata) > 0
        return self._needs_probabilities[side] and has_rows and not rows.are_probabilities(side)

    def _shares(self, segment: int) -> dict[int | None, float]:
        """Return the classes whose curves make up the value, each with its share. None pools all classes."""
        rows, target = self._segments[segment]
        if isinstance(target, int):
            return {target: 1.0}
        if target == "micro":
            return {None: 1.0}
        weights = (
            rows.class_weight_sums[WEIGHT, rows.present]
            if target == "weighted"
            else np.ones(len(rows.present))
        )
        shares = zip(rows.present, (weights / weights.sum()).tolist(), strict=True)
        # A class without negatives has no curve. It counts as 0, as any undefined class does in an average,
        # and `note` says so. A class without positives is not in the truth, and so is not averaged at all.
        return {position: share for position, share in shares if position not in rows.without_negatives}

    def why_undefined(self, segment: int, side: int) -> NoValue | None:
        rows, target = self._segments[segment]
        labels, one_sided = rows.classes.labels, rows.without_negatives
        # `rows.present` and `one_sided` hold positions of classes, so the name of an average is in neither.
        if self.lacks_probabilities(rows, side):
            return NoValue(f"{NO_PROBABILITIES}.")
        no_class_has_negatives = bool(one_sided) and rows.present == one_sided
        if target in one_sided or no_class_has_negatives:
            only = quoted(labels[target if target in one_sided else one_sided[0]])
            return NoValue(
                f"the truth has one class only, {only}, so there is nothing to rank", is_undefined=True
            )
        if not rows.present or (isinstance(target, int) and target not in rows.present):
            return NoValue("the truth has no positive row", is_undefined=True)
        if target == "micro" and rows.order_scores[side].shape[1] == 1:
            return NoValue("a micro average needs a column of scores for each class", is_undefined=True)
        for position in [target] if isinstance(target, int) else rows.present:
            if not rows.has_scores(side, position):
                return NoValue(
                    f"y_score has no column for class {quoted(labels[position])}. "
                    "Pass a column for each class, or set pos_label."
                )
        return None

    def compute(self, side: int) -> Array:
        values = np.full(len(self._segments), np.nan)
        for segment, (rows, _) in enumerate(self._segments):
            if self.rows[segment] and not self.why_undefined(segment, side):
                shares = self._shares(segment).items()
                values[segment] = sum(
                    share * self._metric.formula(rows.steps(side, at)) for at, share in shares
                )
        return values

    def note(self, segment: int, side: int) -> str:
        rows, target = self._segments[segment]
        if rows.are_labels(side):
            return "the scores are only 0 and 1, as predicted labels would be"
        if rows.without_negatives and target in ("macro", "weighted"):
            labels = (rows.classes.labels[position] for position in rows.without_negatives)
            return f"undefined for {listed(labels)}, which counts as 0"
        return ""

    def row_interval(self, contrast: int, confidence: float) -> Array:
        if contrast == CHANGE:
            return self.for_each_segment(contrast, lambda segment: self._change_interval(segment, confidence))
        return self.for_each_segment(
            contrast, lambda segment: self._value_interval(segment, contrast, confidence)
        )

    def _value_interval(self, segment: int, side: int, confidence: float) -> Array:
        """Return one segment's interval in Wilson's form, around DeLong's variance."""
        rows, target = self._segments[segment]
        value = float(self.values(side)[segment])
        # `inverse_rows` stands where Wilson's interval has 1 / rows. For one class it is 1 / positives +
        # 1 / negatives, in effective rows. An average sums that over its classes, times their squared
        # shares, as if each class had as many negatives as positives. `micro` is treated as `weighted`.
        if isinstance(target, int):
            order = rows.score_order(side, target)
            variance = self._variance_by_score(rows, side, target, value)
            inverse_rows = sum(
                kind.total(SQUARE) / kind.total() ** 2 for kind in (order.positive, order.negative)
            )
        else:
            variance = rows.variance(self._influences(segment, signs={side: 1}))
            _, weight, square = rows.class_weight_sums[:, rows.present]
            shares = 1 / len(weight) if target == "macro" else weight / weight.sum()
            inverse_rows = float(np.sum(np.square(shares) * square / weight**2) * 2)
        # The variance grows as the value falls, whatever the sample shows. So a perfect ranking proves no
        # more than one with a mistake does, and a mistake never raises the lower end.
        interval = generalised_wilson(value, variance, _UNSEEN_MISTAKE * inverse_rows, z_critical(confidence))
        # That form shifts both ends towards a half, which can leave the upper end barely above a high value.
        # So it reaches at least that of the logit interval, which needs a variance beyond rounding error and
        # a value that is neither 0 nor 1.
        if variance > _ROUNDING_VARIANCE and not _is_at_bound(value):
            interval[1] = max(interval[1], logit_interval(value, math.sqrt(variance), confidence)[1])
        return interval

    def _change_interval(self, segment: int, confidence: float) -> Array:
        """Return DeLong's paired interval of one segment's change."""
        new, old = (self.values(side)[segment] for side in (CANDIDATE, REFERENCE))
        rows, _ = self._segments[segment]
        variance = rows.variance(self._influences(segment, signs={CANDIDATE: 1, REFERENCE: -1}))
        # With no paired variance, as where a model ranks perfectly, any change would count as proven.
        # Each side's own interval still has a width, so Newcombe's method combines those. Only models that
        # have the same value, short of 0 or 1, keep an interval of no width.
        if variance <= _ROUNDING_VARIANCE and (new != old or _is_at_bound(new)):
            intervals = [self._value_interval(segment, side, confidence) for side in (CANDIDATE, REFERENCE)]
            return newcombe_interval(new, intervals[0], old, intervals[1])
        return around(new - old, z_critical(confidence) * math.sqrt(variance))

    def cluster_weights(self) -> Array:
        return np.array([rows.cluster_weights(target) for rows, target in self._segments]).T

    def leave_one_out(self, side: int) -> Array:
        def without_each(segment: int) -> Array:
            # [cluster]: a first-order estimate from the rows' influences, so no curve is built again.
            rows, _ = self._segments[segment]
            added = rows.by_cluster(self._influences(segment, signs={side: 1}))
            return np.asarray(self.values(side)[segment] - added)

        any_slice, _ = self._segments[0]  # every slice lists all of the clusters
        return self.for_each_segment(side, without_each, length=len(any_slice.clusters.values))

    def _variance_by_score(self, rows: ScoredRows, side: int, position: int, value: float) -> float:
        """Return one curve's variance from its steps, with no need to find each row among them."""
        steps = rows.steps(side, position)
        influence = self._metric.influence(steps, value)
        # The same steps in squared weights, which are the weights themselves where all are 1.
        squares = steps if rows.weight_sums is None else rows.score_order(side, position).steps(SQUARE)
        # The squared weights of the negatives just below each step, and of those above the last.
        between = np.append(squares.below, squares.negatives)
        between[1:] -= squares.at_or_below
        positive = _sum_of_squares(influence.positive, squares.positive)
        negative = _sum_of_squares(influence.between, between)
        if squares.at_or_below is not squares.below:  # some negatives tie with positives
            negative += _sum_of_squares(influence.tied, squares.at_or_below - squares.below)
        return float(
            positive * bessel_factor(steps.positives, squares.positives)
            + negative * bessel_factor(steps.negatives, squares.negatives)
        )

    def _influences(self, segment: int, signs: dict[int, int]) -> RowInfluences:
        """Yield each row's influence on a sum of values. ``signs`` maps each side in the sum to 1 or -1.

        The curves of all classes and of both models come from the same rows, so they are correlated. The
        variance of an average or a change therefore needs each row's influences added up before squaring.
        """
        rows, target = self._segments[segment]
        for (side, sign), (position, share) in product(signs.items(), self._shares(segment).items()):
            value = self._metric.formula(rows.steps(side, position))
            influence = self._metric.influence(rows.steps(side, position), value)
            # A positive row also adds to its class's share of a weighted average.
            share_effect = (value - self.values(side)[segment]) / rows.class_weight_sums[WEIGHT].sum()
            yield from rows.score_order(side, position).row_influences(
                influence,
                factor=sign * share,
                positive_offset=sign * share_effect if target == "weighted" else 0.0,
            )


def _is_at_bound(value: float) -> bool:
    """Return whether a value is 0 or 1, but for rounding error."""
    return not _ROUNDING < value < 1 - _ROUNDING


def _sum_of_squares(values: Array, weights: Array) -> float:
    return float(np.einsum("i,i,i", values, values, weights))
