"""One slice's rows with their scores, from which its curves and their variances are worked out."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np

from .._common.errors import MissingInputError
from .._data.coded import Array, Coded
from .._data.reading import are_probabilities
from .._metrics.base import ScoreSteps
from .._spec.model import Scope
from .._stats.confusion import remainder
from .._stats.counts import MAX_UNGATED_SCORES, ROWS, SQUARE, WEIGHT, ScoreCounts, add_weight_sums
from .._stats.sorted_scores import RowInfluences, ScoreOrder, SortedScores
from .classes import Classes

if TYPE_CHECKING:
    from .evaluation import Evaluation


def bessel_factor(weight: Any, square: Any) -> Any:
    """Return n / (n - 1) for the effective number of rows, from the sums of weights and of their squares."""
    return 1 / np.maximum(1 - square / weight / weight, 0.5)  # at most 2, so one row stays finite


def scored_rows(evaluation: Evaluation, scope: Scope) -> list[ScoredRows]:
    """Return the scores of each slice."""
    statistic = evaluation.setup.score_counts(scope)
    return evaluation.cached(statistic, lambda: _by_slice(evaluation, statistic))


def _by_slice(evaluation: Evaluation, statistic: ScoreCounts) -> list[ScoredRows]:
    setup, classes, index = evaluation.setup, evaluation.classes, evaluation.index(statistic.scope)
    counts = evaluation.state(statistic)
    was_emptied = not counts.scores  # by `ScoreCounts.merge`
    if was_emptied:
        raise MissingInputError(
            "it is left out to save memory: no gate needs the scores, "
            f"and they are over {MAX_UNGATED_SCORES:,}."
        )
    slices, clusters, truth = counts.keys
    # A row's stratum is the position of its true class. `find` never gives None here, as every true label is
    # a class. Where the truth's codes already equal those positions, they are used without a copy.
    positions = [0 if setup.is_multilabel else classes.index.find(label) or 0 for label in truth.values]
    is_in_order = positions == list(range(len(positions)))
    strata = truth.codes if is_in_order else np.array(positions).take(truth.codes)

    # A multilabel truth is the last array of `counts.scores`. It is boolean, unless -1 marks ignored labels.
    indicators = counts.scores[-1] if setup.is_multilabel else None
    ignored = None
    if indicators is not None and indicators.dtype != bool:
        indicators, ignored = indicators > 0, indicators < 0

    sides = range(statistic.sides)
    return [
        ScoredRows(
            strata=strata[rows],
            indicators=None if indicators is None else indicators[rows],
            order_scores=[counts.scores[side][rows] for side in sides],
            weight_sums=None if counts.weight_sums is None else counts.weight_sums[:, rows],
            clusters=clusters[rows],
            columns=list(map(evaluation.score_columns, sides)),
            classes=classes,
            has_logits=list(map(setup.has_logits, sides)),
            ignored=None if ignored is None else ignored[rows],
        )
        for rows in index.rows_of_slices(slices)
    ]


@dataclass
class ScoredRows:
    """One slice's rows with each model's scores. A ``position`` is a class's, or None for all pooled.

    Whatever is given for each model is indexed by side: the candidate, and then the reference.
    The *weight sums* [3] of some rows are their number, their weight and the sum of their squared weights.
    One row of the arrays below may stand for several equal rows of the data, as its weight sums tell.
    """

    strata: Array  # the position of each row's true class, or 0 for multilabel
    indicators: Array | None  # a multilabel truth, as [row, label]
    order_scores: Sequence[Array]  # each model's [row, column], as ``Output.order_scores`` has them
    weight_sums: Array | None  # [3, row], as in `_stats/counts.py`. None if each is one row of weight 1
    clusters: Coded  # each row's cluster. Its `values` list those of all slices, so some may have no row here
    columns: Sequence[dict[int, int]]  # for each model, from a class's position to its column
    classes: Classes
    has_logits: Sequence[bool]  # for each model: whether its probabilities were made from logits
    ignored: Array | None = None  # the entries of `indicators` that ignore_label leaves out
    _score_orders: dict[tuple[int, int | None], ScoreOrder] = field(default_factory=dict)
    _steps: dict[tuple[int, int | None], ScoreSteps] = field(default_factory=dict)
    _are_probabilities: dict[int, bool] = field(default_factory=dict)
    _bins_of: dict[SortedScores, Array] = field(default_factory=dict)  # `_bins`, in those scores' order

    @cached_property
    def scores(self) -> list[Array]:
        """Each model's scores, with 0 or 1 where ``order_scores`` has log odds for extreme probabilities."""
        pairs = zip(self.order_scores, self.has_logits, strict=True)
        return [np.clip(table, 0, 1) if has_logits else table for table, has_logits in pairs]

    @cached_property
    def _stratum_weight_sums(self) -> Array:
        """The weight sums [3, class] of the rows of each stratum."""
        if self.weight_sums is None and len(self.classes) == 2:  # a shortcut to the same result
            second = np.count_nonzero(self.strata)
            return np.array([[len(self.strata) - second, second]] * 3, float)
        return add_weight_sums(self.strata, self.weight_sums, len(self.classes))

    @cached_property
    def total(self) -> Array:
        """The weight sums [3] of all rows."""
        total: Array = self._stratum_weight_sums.sum(axis=1)
        return total

    @cached_property
    def class_weight_sums(self) -> Array:
        """The weight sums [3, class] of each class's positive rows."""
        if self.indicators is None:
            return self._stratum_weight_sums
        return (
            np.tile(self.indicators.sum(axis=0), (3, 1)).astype(float)
            if self.weight_sums is None
            else np.einsum("mi,ic->mc", self.weight_sums, self.indicators)
        )

    @cached_property
    def known_rows(self) -> Array:
        """For each class, the number of rows in which it is not ignored."""
        rows = np.full(len(self.classes), self.total[ROWS])
        if self.ignored is not None:
            rows -= (
                self.ignored.sum(axis=0)
                if self.weight_sums is None
                else self.weight_sums[ROWS] @ self.ignored
            )
        return rows

    @cached_property
    def present(self) -> list[int]:
        """The positions of the classes that have a positive row."""
        return list(np.flatnonzero(self.class_weight_sums[ROWS]).tolist())

    @cached_property
    def without_negatives(self) -> list[int]:
        """The positions of the classes that have positive rows, but no negative one."""
        return [at for at in self.present if self.class_weight_sums[ROWS, at] == self.known_rows[at]]

    def rarest(self) -> float:
        """Return the fewest positive or negative rows that a ``present`` class has.

        This is what ``min_rows`` counts for an average, if the metric's ``support`` is "rarer class".
        """
        positives = self.class_weight_sums[ROWS, self.present]
        negatives = self.known_rows[self.present] - positives
        return float(np.minimum(positives, negatives).min(initial=self.total[ROWS]))

    def has_scores(self, side: int, position: int) -> bool:
        """Return whether a model scores a class. Of two classes, one column serves both."""
        return position in self.columns[side] or (
            self.order_scores[side].shape[1] == 1 and len(self.classes) == 2
        )

    def is_positive(self, position: int) -> Array:
        return np.asarray(
            self.strata == position if self.indicators is None else self.indicators[:, position]
        )

    @property
    def _pooled(self) -> Sequence[int]:
        """The positions of the classes that a micro average pools.

        A class with no row counts too, as a high score for it is a mistake. It is left out only if a model
        has no column for it.
        """
        scored = set(range(len(self.classes))).intersection(*self.columns)
        return sorted(scored.union(self.present))

    def of_class(self, side: int, position: int | None) -> tuple[Array, Array, Array]:
        """Return one class's scores, and which rows are its positives and its negatives.

        The caller has checked ``has_scores``. An ignored row is neither positive nor negative.
        """
        if position is None:
            scores, positives, negatives = zip(*(self.of_class(side, at) for at in self._pooled), strict=True)
            return np.concatenate(scores), np.concatenate(positives), np.concatenate(negatives)
        table, columns = self.order_scores[side], self.columns[side]
        # Of two classes, the one with no column of its own is ranked the other way round.
        class_scores = table[:, columns[position]] if position in columns else -table[:, 0].astype(np.float64)
        is_positive = self.is_positive(position)
        is_negative = ~is_positive if self.ignored is None else ~(is_positive | self.ignored[:, position])
        return class_scores, is_positive, is_negative

    def score_order(self, side: int, position: int | None) -> ScoreOrder:
        if (side, position) not in self._score_orders:
            weight_sums = self.weight_sums
            if weight_sums is not None and position is None:
                weight_sums = np.tile(weight_sums, len(self._pooled))
            self._score_orders[side, position] = ScoreOrder(*self.of_class(side, position), weight_sums)
        return self._score_orders[side, position]

    def steps(self, side: int, position: int | None) -> ScoreSteps:
        """Return the steps of one class's curve. They are large, so only the latest call's are cached."""
        if (side, position) not in self._steps:
            self._steps.clear()
            self._steps[side, position] = self.score_order(side, position).steps()
        return self._steps[side, position]

    def are_labels(self, side: int) -> bool:
        """Return whether a model's scores are all 0 or 1, a sign that predicted labels were passed."""
        table = self.order_scores[side]
        # The first rows mostly settle it, which saves a pass over all of them.
        return all(((part == 0) | (part == 1)).all() for part in (table[:100], table))

    def are_probabilities(self, side: int) -> bool:
        if side not in self._are_probabilities:
            self._are_probabilities[side] = are_probabilities(
                self.scores[side], is_multilabel=self.indicators is not None
            )
        return self._are_probabilities[side]

    def _rows_of(self, sorted_scores: SortedScores) -> Array:
        """Return the row that each of the sorted scores is from."""
        rows = sorted_scores.rows()
        # Where classes are pooled, `of_class` repeats all rows for each class, so the numbers run on.
        row_count = len(self.strata)
        runs_past_rows = rows.max(initial=0) >= row_count
        return rows % row_count if runs_past_rows else rows

    def variance(self, row_influences: RowInfluences) -> float:
        """Return a metric's variance, from how far each row moves its value."""
        influence = np.zeros(len(self.strata))
        for sorted_scores, influences in row_influences:
            np.add.at(influence, self._rows_of(sorted_scores), influences)
            del influences  # freed early, as this is the peak of memory in a check against a stored baseline
        squared = np.square(influence, out=influence)
        if self.weight_sums is not None:
            squared *= self.weight_sums[SQUARE]
        # Each class is a sample of its own (DeLong et al. 1988), so each gets its own n / (n - 1).
        by_stratum = np.bincount(self.strata, squared, len(self.classes))
        factors = bessel_factor(self._stratum_weight_sums[WEIGHT], self._stratum_weight_sums[SQUARE])
        # A class with no row has a factor of NaN, and adds nothing.
        return float(np.nansum(by_stratum * factors))

    @cached_property
    def _bins(self) -> Array:
        """Each row's bin: its combination of cluster and class, as one number."""
        bin_count = len(self.clusters.values) * len(self.classes)
        bins = self.clusters.codes.astype(np.min_scalar_type(bin_count))
        bins *= len(self.classes)
        np.add(bins, self.strata, out=bins, casting="unsafe")  # each sum is under `bin_count`, and so fits
        return bins

    def _by_bin(self, bins: Array, weight_sums: Array | None, values: Array | None = None) -> Array:
        """Return the weighted sums of the values, or of 1, as [cluster, class].

        The arguments must have the same rows in the same order, which need not be that of ``strata``.
        """
        shape = len(self.clusters.values), len(self.classes)
        weights = values if weight_sums is None else weight_sums[WEIGHT] * (1 if values is None else values)
        return np.bincount(bins, weights, shape[0] * shape[1]).reshape(shape)

    @cached_property
    def _bin_weights(self) -> Array:
        return self._by_bin(self._bins, self.weight_sums)

    def by_cluster(self, row_influences: RowInfluences) -> Array:
        """Return [cluster]: by how much leaving out each cluster would lower the value, to first order."""
        class_weights = self._stratum_weight_sums[WEIGHT]
        influence_by_bin = np.zeros(self._bin_weights.shape)
        for sorted_scores, influences in row_influences:
            if sorted_scores not in self._bins_of:
                self._bins_of[sorted_scores] = self._bins[self._rows_of(sorted_scores)]
            bins = self._bins_of[sorted_scores]
            influence_by_bin += self._by_bin(bins, sorted_scores.weight_sums, influences)
        # Without the cluster, its influence is spread over fewer rows of the class.
        weights_left = remainder(class_weights, self._bin_weights)
        scale = np.where(weights_left > 0, class_weights / weights_left, 1.0)
        return np.asarray((influence_by_bin * scale).sum(axis=1))

    def cluster_weights(self, target: int | str | None) -> Array:
        """Return each cluster's weight of positives, or of negatives if those are rarer.

        The jackknife counts independent clusters from these. If a few clusters hold most of the rarer kind,
        it counts only a few, however many rows the others have.
        """
        all_weights: Array = self._bin_weights.sum(axis=1)
        # The target is a class's position, or else an average such as "macro", for which all rows count.
        if not isinstance(target, int):
            return all_weights
        positives = (
            self._bin_weights[:, target]
            if self.indicators is None
            else self._by_bin(self._bins, self.weight_sums, self.indicators[:, target]).sum(axis=1)
        )
        rarer = min(positives, all_weights - positives, key=np.sum)
        # To a jackknife, a weight of 0 means no rows. So a cluster with only the commoner kind gets a trace.
        return np.asarray(rarer + 1e-9 * all_weights)
