"""Metrics of the confusion matrix: of one class against the rest, and of many classes at once.

An empty class divides by zero here, which gives NaN. The callers silence NumPy's warnings.
"""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property, partial
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from .._common.errors import InputError, MissingInputError
from .._common.text import listed, quoted
from .._data.coded import Array
from .._metrics.base import ConfusionMetric, unchanged
from .._spec.labels import Label, LabelIndex
from .._spec.model import MetricQuery
from .._stats.confusion import (
    ConfusionCounts,
    MulticlassMatrices,
    MultilabelMatrices,
    SparseConfusion,
    remainder,
)
from .._stats.counts import ROWS, SQUARE, WEIGHT
from .._stats.decisions import Decision
from .._stats.intervals import score_interval, wilson_interval, z_critical
from .._stats.jackknife import Jackknife
from .._stats.resampling import bootstrap_interval
from .classes import Classes
from .confusion_tables import (
    ConfusionTables,
    average_note,
    confusion_tables,
    of_all_classes,
    predicted_unknown_labels,
    why_labels_are_unknown,
    with_other_as_wrong_class,
)
from .estimates import CANDIDATE, CHANGE, REFERENCE, NoValue
from .estimator import Estimator, Recipe, counted_support
from .found_cutoff import FoundCutoff
from .segments import SegmentIndex
from .setup import Setup

if TYPE_CHECKING:
    from .evaluation import Evaluation

_POSITIVE = 1  # in a 2 by 2 matrix, the position of the class that is set against the rest


def confusion_recipe(query: MetricQuery, setup: Setup) -> Recipe:
    """Return the recipe of a metric of the confusion matrix."""
    # `cuts` is [matrix][side]: how each model's labels are decided. Mostly there is one matrix.
    # With per_class and a cutoff, each class is cut on its own column, and so has a matrix of its own.
    if setup.cuts_each_class(query):
        labels = setup.score_labels[CANDIDATE]
        cuts = [setup.decisions(replace(query.options, pos_label=label)) for label in labels]
    else:
        labels = (query.options.pos_label,)
        cuts = [setup.decisions(query.options)]
    if query.per_class and len(cuts) > 1 and _has_found_cutoff(cuts):
        raise MissingInputError("a cutoff that is found from the data is of one class. Remove per_class.")
    statistics = tuple(setup.counts(query.scope, decisions) for decisions in cuts)
    build = partial(_build, query, LabelIndex(labels), cuts)
    return Recipe(statistics, build, setup.remarks(query.options, cuts[0]), clusters_rows=setup.is_multilabel)


def _has_found_cutoff(cuts: Sequence[Sequence[Decision]]) -> bool:
    """Return whether the candidate's cutoff was found from the data, for an operating point."""
    return bool(cuts[0][CANDIDATE].target)


def _build(
    query: MetricQuery, cut_labels: LabelIndex, cuts: list[tuple[Decision, ...]], evaluation: Evaluation
) -> Estimator:
    """Return the estimator. ``cuts`` has the models' decisions: once, or for each of ``cut_labels``."""
    classes = evaluation.classes
    index, targets = evaluation.class_segments(query)  # a target is a class's position, an average or None
    if len(cuts) > 1:
        # Into the order of the classes. `or 0` only settles the type: a class without a column is refused.
        cuts = [cuts[cut_labels.find(label) or 0] for label in index.labels]
    tables = [confusion_tables(evaluation, query.scope, decisions) for decisions in cuts]
    if len(tables) == 1 and (cut_class := tables[0].cut_class) is not None and targets != [cut_class]:
        raise MissingInputError(
            f"a cutoff only tells class {quoted(classes.labels[cut_class])} from the rest. "
            "Pass y_pred for the other classes, or set the cutoff only on that class's gates."
        )
    # The classes that are each set against the rest. There are none for an average or a whole matrix.
    positions = [target for target in targets if isinstance(target, int)]
    if positions:
        tables = [with_other_as_wrong_class(table, classes) for table in tables]
    average = next((target for target in targets if isinstance(target, str)), None)
    matrices, metric = tables[0].matrices, query.metric
    assert isinstance(metric, ConfusionMetric)
    # Whatever comes down to a 2 by 2 matrix gets score intervals: one class, two classes, or accuracy.
    is_single_label = isinstance(matrices, MulticlassMatrices)
    # `size` also counts predicted labels that are no class, and one of those makes the matrix too large.
    if is_single_label and matrices.size == 2 and not positions:
        positions = [_POSITIVE]
    is_accuracy = is_single_label and metric.needs_only_correctness
    if not (positions or is_accuracy):
        return MulticlassConfusion(query, index, tables[0], classes, average)
    # Most metrics of a check read the same counts.
    counts = evaluation.cached(
        (query.scope, tuple(cuts), tuple(positions)),
        lambda: _PatternCounts(_binary_patterns([table.matrices for table in tables], positions)),
    )
    binary = BinaryConfusion(query, index, tables, positions, counts, classes, average)
    if _has_found_cutoff(cuts):
        batch = evaluation.source.load("a cutoff").batch
        return FoundCutoff(binary, batch, decisions=cuts[0], positions=positions or [_POSITIVE])
    return binary


def _binary_patterns(tables: Sequence[SparseConfusion], positions: Sequence[int]) -> Array:
    """Return each of these classes against the rest, as [kind of weight sum, pattern, slice, class].

    There is one table, or one for each class. With no ``positions``, as for accuracy, the result counts
    right predictions as TP and wrong ones as FN. ``_stats/confusion.py`` says what a pattern is.
    """
    if not positions:
        assert isinstance(tables[0], MulticlassMatrices)
        return tables[0].patterns_of_accuracy()
    if len(tables) == 1:
        return tables[0].patterns(positions)
    pairs = zip(tables, positions, strict=True)
    return np.concatenate([table.patterns([position]) for table, position in pairs], axis=-1)


class _PatternCounts:
    """The result of ``_binary_patterns`` by segment, with what several metrics derive from it.

    A *kind* of weight sum is ROWS, WEIGHT or SQUARE: the count of rows, their weight or its squares.
    """

    def __init__(self, patterns: Array) -> None:
        self.weight_sums = patterns.reshape(*patterns.shape[:2], -1)  # [kind, pattern, segment]
        segment_count = self.weight_sums.shape[-1]
        # [kind, is positive, segment]. The truth's bit is a pattern's highest.
        self.by_truth = self.weight_sums.reshape(3, 2, -1, segment_count).sum(axis=2)
        self.rows = self.by_truth[ROWS].sum(axis=0)
        self._of_model: dict[tuple[int, int], ConfusionCounts] = {}

    def of_model(self, kind: int, side: int) -> ConfusionCounts:
        """Return one model's counts as [segment, class], in one kind of weight sum."""
        if (kind, side) not in self._of_model:
            self._of_model[kind, side] = ConfusionCounts.of_patterns(self.weight_sums[kind], side)
        return self._of_model[kind, side]

    @cached_property
    def has_weights(self) -> bool:
        return not (self.weight_sums == self.weight_sums[ROWS]).all()

    @cached_property
    def typical_weights(self) -> Array:
        """[is positive, segment]: a typical row's weight, Σw² / Σw. An empty class takes that of all rows."""
        _, weight, square = self.by_truth
        return np.asarray(np.where(weight > 0, square / weight, square.sum(axis=0) / weight.sum(axis=0)))


class _ClusterEntries(NamedTuple):
    """An entry only where a cluster has rows in a segment, which saves memory with many slices."""

    weights: Array  # [pattern, entry]
    clusters: Array  # [entry]
    segments: Array  # [entry]


class BinaryConfusion(Estimator):
    """One class against the rest in every segment at once, with score intervals.

    ``counts`` are those of the classes at ``positions``. ``tables`` has one table, or one for each of those
    classes. It also serves any metric or ``average`` of just two classes. For the accuracy of more classes,
    ``positions`` is empty, and the counts are of right predictions against wrong ones.
    """

    def __init__(
        self,
        query: MetricQuery,
        index: SegmentIndex,
        tables: Sequence[ConfusionTables],
        positions: Sequence[int],
        counts: _PatternCounts,
        classes: Classes,
        average: str | None,
    ) -> None:
        assert isinstance(query.metric, ConfusionMetric)
        self._metric, self._first_table, self.classes = query.metric, tables[0], classes
        self._matrices, self._positions = [table.matrices for table in tables], positions
        self._counts, self._weight_sums, self._by_truth = counts, counts.weight_sums, counts.by_truth
        self._is_of_one_class = query.metric.by_class and average is None
        super().__init__(query, index, sides=len(tables[0].matrices.decided), rows=counts.rows)
        self.average = average
        if self._is_of_one_class:
            self.support = counted_support(query, self.rows, self._by_truth[ROWS, _POSITIVE])
            self.counts_positives = query.metric.support == "positives"

    def formula(self, weights: Array, contrast: int, present: Array | None = None) -> Any:
        """Return a contrast of the metric, from weights as [pattern, ..., segment].

        ``present`` is as in ``_of_counts``. Only ``leave_one_out`` passes it, and never for a change.
        """
        if contrast == CHANGE:
            return self.formula(weights, CANDIDATE) - self.formula(weights, REFERENCE)
        return self._of_counts(ConfusionCounts.of_patterns(weights, contrast), present)

    def _of_counts(self, counts: ConfusionCounts, present: Array | None = None) -> Any:
        """Return the metric of one model's counts. ``present`` marks the classes that the truth has."""
        if self._is_of_one_class:
            return self._metric.formula(counts, self.query.options)[..., _POSITIVE]
        present = self._by_truth[WEIGHT].T > 0 if present is None else present
        return of_all_classes(self.query, counts, self.average, present)

    def _unknown_labels(self, segment: int, side: int) -> list[Label]:
        """Return the predicted labels that are neither the positive class nor the negative one.

        Such a label, as a 2 beside a truth of 0 and 1, would be right on every negative row. So it leaves a
        metric of one of two classes undefined. Elsewhere it just counts as wrong, as free text always does.
        """
        if not (self._is_of_one_class and len(self.classes) == 2):
            return []
        slice_position = segment // len(self.index.labels)
        return predicted_unknown_labels(self._first_table, slice_position, side, self.classes)

    def compute(self, side: int) -> Array:
        values = np.array(self._of_counts(self._counts.of_model(WEIGHT, side)))
        if self._first_table.unknown_labels:
            is_undefined = [bool(self._unknown_labels(segment, side)) for segment in range(len(values))]
            values[is_undefined] = np.nan
        return values

    def why_undefined(self, segment: int, side: int) -> NoValue:
        if unknown_labels := self._unknown_labels(segment, side):
            return why_labels_are_unknown(unknown_labels, self.classes)
        return NoValue(self._metric.undefined, is_undefined=True)

    def _hits_and_misses(self, kind: int, side: int) -> Array:
        """Return [2, segment]: what counts for a metric that is a share of rows, and what against it."""
        assert self._metric.share is not None
        counts = self._counts.of_model(kind, side)
        return np.array(
            [sum(getattr(counts, name)[..., _POSITIVE] for name in names) for names in self._metric.share]
        )

    @property
    def typical_weights(self) -> Array:
        """[is positive, segment]: the weight of a typical row."""
        return self._counts.typical_weights

    def row_interval(self, contrast: int, confidence: float) -> Array:
        if contrast == CHANGE:
            return self._score_interval(self._weight_sums, CHANGE, confidence)
        if self._metric.share is not None and not self.average:  # an average over classes is no one share
            return self._wilson_interval(contrast, confidence)
        # [kind of weight sum, the truth's bit, the candidate's, the baseline's, segment]
        by_bits = self._weight_sums.reshape(3, 2, 2, -1, len(self.index))
        other_model_axis = 2 if contrast == REFERENCE else 3
        of_model = by_bits.sum(axis=other_model_axis).reshape(3, 4, -1)
        # The patterns now have one model's bit alone, so it is read as the candidate's, whichever it is.
        return self._score_interval(of_model, CANDIDATE, confidence)

    def _score_interval(self, weight_sums: Array, contrast: int, confidence: float) -> Array:
        """Return the score interval of a contrast, from weight sums [kind, pattern, segment]."""
        _, weight, square = weight_sums
        # An empty pattern has no typical weight, so it takes that of the rows with the same truth.
        patterns_per_class = len(weight) // 2
        of_true_class = self.typical_weights.repeat(patterns_per_class, axis=0)
        typical = np.where(weight > 0, square / weight, of_true_class)
        return score_interval(weight, typical, lambda table: self.formula(table, contrast), confidence)

    def _wilson_interval(self, side: int, confidence: float) -> Array:
        """Return Wilson's interval, for a metric that is a share of rows or a function of one."""
        weights = self._hits_and_misses(WEIGHT, side)
        total = weights.sum(axis=0)
        rows = self._effective_rows(weights, side) if self._counts.has_weights else total
        return np.asarray(self._metric.from_share(wilson_interval(weights[0] / total, rows, confidence)))

    def _effective_rows(self, weights: Array, side: int) -> Array:
        """Return [segment]: the number of unweighted rows at which the share of hits has the same variance.

        ``weights`` is [2, segment]: the weight of the hits, and that of the misses.
        """
        assert self._metric.share is not None
        squares, total = self._hits_and_misses(SQUARE, side), weights.sum(axis=0)
        # Hits and misses each have their own typical weight, sum(w²) / sum(w). One more row, of the weight
        # `pseudo_weight`, steadies it where they are few.
        pseudo_weight = squares.sum(axis=0) / total
        is_each_one_count = max(map(len, self._metric.share)) == 1  # as tp and fn are for recall
        if is_each_one_count:
            # Hits and misses are then each of one true class, whose typical weight is the better guess.
            are_positive = [int(name in ("tp", "fn")) for (name,) in self._metric.share]
            pseudo_weight = self.typical_weights[are_positive]
        hit_weight, miss_weight = (squares + pseudo_weight**2) / (weights + pseudo_weight)
        hit_share, miss_share = weights / total
        # The delta method gives the variance (miss_share² hit_squares + hit_share² miss_squares) / total².
        # A plain share of n rows has hit_share * miss_share / n. This is the n that makes the two equal.
        return np.asarray(total / (miss_share * hit_weight + hit_share * miss_weight))

    @cached_property
    def _in_clusters(self) -> _ClusterEntries:
        tables, clusters, slices = zip(*(table.split_by_cluster() for table in self._matrices), strict=True)
        weights = _binary_patterns(tables, self._positions)[WEIGHT]
        width = len(self.index.labels)  # the number of segments in a slice, which are consecutive
        # All tables count the same rows, so the first one's slices and clusters serve for all.
        segments = (slices[0][:, None] * width + np.arange(width)).ravel()
        # The copy lets go of the two other kinds of weight sum, which a view would keep in memory.
        by_entry = weights.reshape(len(weights), -1).copy()
        return _ClusterEntries(weights=by_entry, clusters=clusters[0].repeat(width), segments=segments)

    def _by_cluster(self, by_entry: Array) -> Array:
        """Return one number for each entry of ``_in_clusters`` as [cluster, segment], with 0 elsewhere."""
        _, clusters, segments = self._in_clusters
        numbers = np.zeros((self._first_table.matrices.clusters, len(self.index)))
        numbers[clusters, segments] = by_entry
        return numbers

    def cluster_weights(self) -> Array:
        weights = self._in_clusters.weights
        negatives, positives = weights.reshape(2, -1, weights.shape[1]).sum(axis=1)
        rows = negatives + positives
        if not self._is_of_one_class:
            return self._by_cluster(rows)
        # A cluster with no row in the support can still move the value, by its false positives. The
        # jackknife would skip it at weight 0, so 1e-9 keeps it.
        return self._by_cluster(counted_support(self.query, rows, positives) + 1e-9 * rows)

    def leave_one_out(self, side: int) -> Array:
        weights, _, segments = self._in_clusters
        rest = remainder(self._weight_sums[WEIGHT][:, segments], weights)
        # [entry, class]: whether the truth still has the class without the entry's cluster. If it does not,
        # an average must drop the class, or it would count its undefined value as the worst.
        present = (rest.reshape(2, -1, len(segments)).sum(axis=1) > 0).T
        return self._by_cluster(self.formula(rest, side, present))

    @cached_property
    def _plain_counts(self) -> list[list[float]] | None:
        """Each segment's hits and misses, if the metric is just their share and the rows have no weights."""
        is_share = self._metric.share is not None and self._metric.from_share is unchanged
        if not is_share or self.average or self._counts.has_weights:
            return None
        counts: list[list[float]] = self._hits_and_misses(WEIGHT, CANDIDATE).T.tolist()
        return counts

    def counts_text(self, segment: int) -> str:
        if self._plain_counts is None:
            return ""
        hits, misses = self._plain_counts[segment]
        return f"{int(hits):,} of {int(hits + misses):,}"

    def note(self, segment: int, side: int) -> str:
        if not (self.average or self._metric.average):
            return ""
        counts = ConfusionCounts.of_patterns(self._weight_sums[WEIGHT, :, segment], side)
        return average_note(self.query, counts, self.average, self.classes.labels)


class MulticlassConfusion(Estimator):
    """Averages over many classes, and metrics of their whole matrix, with bootstrap intervals."""

    def __init__(
        self,
        query: MetricQuery,
        index: SegmentIndex,
        tables: ConfusionTables,
        classes: Classes,
        average: str | None,
    ) -> None:
        assert isinstance(query.metric, ConfusionMetric)
        self._metric, self._tables, self._classes = query.metric, tables, classes
        self._is_ordinal = query.metric.ordered_by in query.options.given()  # as for weighted kappa
        self._slices: list[SparseConfusion] = self._in_stated_order(tables.matrices).by_slice
        rows = np.array([table.cluster_totals(ROWS).sum() for table in self._slices])
        super().__init__(query, index, sides=len(tables.matrices.decided), rows=rows)
        self.average = average
        # For each slice, [class]: whether its truth has the class. Here a segment is a slice.
        self._present = [table.class_totals(WEIGHT) > 0 for table in self._slices]

    def _in_stated_order(self, matrices: SparseConfusion) -> SparseConfusion:
        """Return the matrices with their classes in order, if the metric depends on that."""
        order, labels = self._classes.order, self._classes.labels
        if not self._is_ordinal:
            return matrices
        if not order:
            if len(labels) > 2 and any(isinstance(label, str) for label in labels):
                raise InputError(
                    f"{self._metric.name} with {self._metric.ordered_by} needs the order of the classes "
                    f"{listed(labels)}, and text has none. Give them from lowest to highest in labels."
                )
            return matrices
        index = LabelIndex(order)
        # A label that the order lacks gets rank 0. That is never reported, as `compute` then gives no value.
        ranks = np.array([index.find(label) or 0 for label in (*labels, *self._tables.unknown_labels)])
        decided = tuple(ranks[predicted] for predicted in matrices.decided)
        return replace(matrices, truth=ranks[matrices.truth], decided=decided, size=len(order))

    def _formula(self, segment: int, counts: ConfusionCounts) -> Any:
        return of_all_classes(self.query, counts, self.average, self._present[segment])

    def _unordered_labels(self, segment: int, side: int) -> list[Label]:
        """Return the predicted labels that are missing from the order of the classes."""
        if not self._is_ordinal:
            return []
        unknown_labels = predicted_unknown_labels(self._tables, segment, side, self._classes)
        return [label for label in unknown_labels if label not in self._classes.order]

    def compute(self, side: int) -> Array:
        values = np.full(len(self._slices), np.nan)
        for segment, table in enumerate(self._slices):
            if self.rows[segment] and not self._unordered_labels(segment, side):
                values[segment] = self._formula(segment, table.class_counts(side))
        return values

    def why_undefined(self, segment: int, side: int) -> NoValue:
        if unknown_labels := self._unordered_labels(segment, side):
            return why_labels_are_unknown(unknown_labels, self._classes)
        reason = self._metric.undefined if self._present[segment].any() else "the truth has no positive row"
        return NoValue(reason, is_undefined=True)

    def note(self, segment: int, side: int) -> str:
        return average_note(
            self.query, self._slices[segment].class_counts(side), self.average, self._classes.labels
        )

    def row_interval(self, contrast: int, confidence: float) -> Array:
        if isinstance(self._slices[0], MultilabelMatrices):
            # A row's labels share their noise, so whole rows were put into clusters.
            return self.cluster_interval(Jackknife(self.cluster_weights(), self.rows), contrast, confidence)
        return self.for_each_segment(contrast, lambda segment: self._bootstrap(segment, contrast, confidence))

    def _bootstrap(self, segment: int, contrast: int, confidence: float) -> Array:
        def statistic(sides: list[ConfusionCounts]) -> Any:
            first = self._formula(segment, sides[0])  # the only side, or the candidate in a change
            return first - self._formula(segment, sides[REFERENCE]) if contrast == CHANGE else first

        table, critical_value = self._slices[segment], z_critical(confidence)
        assert isinstance(table, MulticlassMatrices)
        # A metric may have an average of its own, as balanced_accuracy is always a macro average.
        if (self.average or self._metric.average) == "macro":
            # Dirichlet draws of a class of n rows vary only (n - 1) / (n + 1) as much as samples of it do.
            # That matters where a tiny class counts as much as a large one, as it does only here.
            # So the interval is widened, with n as the harmonic mean of the classes' effective rows.
            weight, square = (table.class_totals(kind)[self._present[segment]] for kind in (WEIGHT, SQUARE))
            rows = max(1 / np.mean(square / weight / weight), 2.0)  # the factor is infinite at 1
            critical_value *= math.sqrt((rows + 1) / (rows - 1))
        table = table if contrast == CHANGE else table.of_side(contrast)
        return bootstrap_interval(table, statistic, self.values(contrast)[segment], critical_value)

    def cluster_weights(self) -> Array:
        return np.array([table.cluster_totals(WEIGHT) for table in self._slices]).T

    def leave_one_out(self, side: int) -> Array:
        def without_each(segment: int) -> Array:
            counts = self._slices[segment].without_each_cluster(side)
            present = counts.tp + counts.fn > 0  # a class that only this cluster has drops out with it
            return np.asarray(of_all_classes(self.query, counts, self.average, present))

        return self.for_each_segment(side, without_each, length=self._slices[0].clusters)
