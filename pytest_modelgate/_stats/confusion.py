"""Sparse confusion matrices, of one model or of two on the same rows.

For one class against the rest, a row has a *pattern*: a bit that says whether its truth is that class, and
then a bit for each model's prediction. With one model, 0b11 is a true positive and 0b10 a false negative.
Counts by pattern are a 2 by 2 matrix, or 2 by 2 by 2 for two models.
"""

from __future__ import annotations

import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import pairwise
from typing import Any, TypeAlias, TypeVar

import numpy as np

from .._data.coded import Array, rank_keys
from .counts import WEIGHT, add_weight_sums

# Takes two arrays [entry]: the class to count each entry under, and a factor for its weight, such as a mask.
# Returns [..., class]: the sums of weight times factor. A leading axis can hold resamples or clusters.
ByClass: TypeAlias = Callable[[Array, Array], Array]
T = TypeVar("T", bound="SparseConfusion")


def remainder(total: Array, part: Array) -> Array:
    """Return ``total - part``, as exactly 0 where only rounding error is left."""
    rest = total - part
    return np.where(rest > 1e-13 * total, rest, 0.0)


@dataclass(eq=False)
class ConfusionCounts:
    """One model's true and false positives and negatives, with the classes along the last axis."""

    tp: Array
    fn: Array
    fp: Array
    # The weight of all rows. None means that each row has exactly one class, so that tp + fn add up to it.
    rows: Array | None = None
    # From a power to the sum of |true - predicted| ** power. None means that every miss is at distance 1.
    # It serves weighted kappa, for which the positions of the classes are in their stated order.
    distances: Callable[[int], Array] | None = None

    @classmethod
    def of_patterns(cls, weights: Array, side: int) -> ConfusionCounts:
        """Return one model's counts of the classes 0 and 1, from weights as [pattern, ...]."""
        # The axes are the truth's bit, the candidate's and the baseline's. The other model's is summed out.
        by_bits = weights.reshape(2, 2, -1, *weights.shape[1:])
        other_models_axis = 2 if side == 0 else 1  # with one model, axis 2 has a length of 1
        of_model = by_bits.sum(axis=other_models_axis).reshape(4, *weights.shape[1:])
        # The last axis of `matrix` is TN, FP, FN, TP of class 1, and so TP, FN, FP, TN of class 0.
        # Each index below picks class 0's count and then class 1's.
        matrix = of_model.transpose(*range(1, of_model.ndim), 0)
        return cls(tp=matrix[..., ::3], fn=matrix[..., 1:3], fp=matrix[..., 2:0:-1])

    @cached_property
    def total(self) -> Array:
        total: Array = (self.tp + self.fn).sum(axis=-1, keepdims=True) if self.rows is None else self.rows
        return total

    @cached_property
    def tn(self) -> Array:
        if self.rows is None and self.tp.shape[-1] == 2:
            return self.tp[..., ::-1]  # of two classes, one's true negatives are the other's true positives
        return remainder(self.total, self.tp + self.fn + self.fp)

    def distance(self, power: int) -> Array:
        """Return the sum over rows of the distance from the true class, to this power."""
        summed: Array = self.fn.sum(axis=-1) if self.distances is None else self.distances(power)
        return summed

    def pooled(self, present: Array) -> ConfusionCounts:
        """Return the counts of all classes added up as one, for a micro average."""
        is_single_label = self.rows is None
        # `present` marks the classes that occur in the truth. With multilabel rows, absent classes count too.
        counted = present if is_single_label else True
        tp, fn, tn = ((count * counted).sum(axis=-1, keepdims=True) for count in (self.tp, self.fn, self.tn))
        # With one label a row, each miss is also one false positive, even of a class that is not present.
        fp = fn if is_single_label else self.fp.sum(axis=-1, keepdims=True)
        return ConfusionCounts(tp, fn, fp, rows=tp + fn + fp + tn)


@dataclass(frozen=True, eq=False)
class SparseConfusion(ABC):
    """Confusion matrices by slice and cluster: an entry for each combination that occurs, sorted by slice."""

    slice_position: Array  # [entry], like the next three: the position of its slice
    cluster: Array
    truth: Array
    decided: tuple[Array, ...]  # each model's prediction
    weight_sums: Array  # [3, entry], as in counts.py
    size: int  # the number of classes, and of predicted labels that are no class
    slices: int  # how many there are
    clusters: int

    def take(self: T, entries: Array | slice) -> T:
        """Return the table of only these entries."""
        return replace(
            self,
            slice_position=self.slice_position[entries],
            cluster=self.cluster[entries],
            truth=self.truth[entries],
            decided=tuple(side[entries] for side in self.decided),
            weight_sums=self.weight_sums[:, entries],
        )

    @cached_property
    def by_slice(self: T) -> list[T]:
        """A table of its own for each slice."""
        ends = np.searchsorted(self.slice_position, np.arange(self.slices + 1)).tolist()
        parts = (self.take(slice(start, end)) for start, end in pairwise(ends))
        return [replace(part, slice_position=part.slice_position * 0, slices=1) for part in parts]

    def split_by_cluster(self: T) -> tuple[T, Array, Array]:
        """Return the table with each slice split by cluster, and each part's cluster and former slice.

        Its entries keep their order, and so are not sorted by the new slices. Do not use its ``by_slice``.
        """
        keys = self.slice_position * self.clusters + self.cluster
        part_of_entry, part_keys = rank_keys(keys, self.slices * self.clusters)
        table = replace(self, slice_position=part_of_entry.astype(np.intp), slices=len(part_keys))
        return table, part_keys % self.clusters, part_keys // self.clusters

    @abstractmethod
    def class_counts_by(self, side: int, by_class: ByClass) -> ConfusionCounts:
        """Return one model's counts by class, added up by this function."""

    @abstractmethod
    def class_totals(self, kind: int) -> Array:
        """Return one kind of weight sum (ROWS, WEIGHT or SQUARE) for each true class."""

    @abstractmethod
    def cluster_totals(self, kind: int) -> Array:
        """Return one kind of weight sum for each cluster."""

    @abstractmethod
    def patterns(self, positions: Sequence[int]) -> Array:
        """Return these classes' counts, as [kind of weight sum, pattern, slice, class]."""

    def class_counts(self, side: int = 0) -> ConfusionCounts:
        """Return one model's true and false positives and negatives for each class, over all slices."""
        weight = self.weight_sums[WEIGHT]
        return self.class_counts_by(
            side, lambda classes, factor: np.bincount(classes, weight * factor, self.size)
        )

    def without_each_cluster(self, side: int) -> ConfusionCounts:
        """Return one model's counts as [cluster, class], with that cluster left out."""

        def by_class(classes: Array, factor: Array) -> Array:
            bins = self.cluster * self.size + classes
            sums = np.bincount(bins, self.weight_sums[WEIGHT] * factor, self.clusters * self.size)
            in_cluster = sums.reshape(self.clusters, self.size)
            return remainder(in_cluster.sum(axis=0), in_cluster)

        return self.class_counts_by(side, by_class)

    def _by_pattern(
        self,
        entry_patterns: Array,
        columns: Array | int = 0,
        column_count: int = 1,
        kept: Array | slice = slice(None),
    ) -> Array:
        """Return the ``kept`` entries' sums as [kind of weight sum, pattern, slice, column].

        ``entry_patterns`` and ``columns`` place each entry. A column is one class against the rest.
        """
        shape = 2 ** (1 + len(self.decided)), self.slices, column_count
        bins = (entry_patterns * self.slices + self.slice_position) * column_count + columns
        sums = add_weight_sums(bins[kept], self.weight_sums[:, kept], math.prod(shape))
        return sums.reshape(3, *shape)

    def _fill_empty_pattern(self, sums: Array, of_all_rows: Array | slice = slice(None)) -> None:
        """Set pattern 0, the true negatives of every model, to the rows that the other patterns leave.

        ``sums`` is a result of ``_by_pattern``. Any ignored rows are in its pattern 0, and are no
        true negatives. ``of_all_rows`` picks the entries that together count each row once.
        """
        all_rows = self._by_pattern(np.zeros_like(self.slice_position), kept=of_all_rows)[:, 0]
        sums[:, 0] = remainder(all_rows, sums.sum(axis=1))

    def _pattern(self, bits: Sequence[Array]) -> Array:
        """Return each entry's bits as one number, with the first as the highest."""
        pattern = np.zeros(len(self.slice_position), np.intp)
        for bit in bits:
            pattern = 2 * pattern + bit
        return pattern


class MulticlassMatrices(SparseConfusion):
    """The matrices of one label a row. ``truth`` and ``decided`` are positions of classes."""

    def class_counts_by(self, side: int, by_class: ByClass) -> ConfusionCounts:
        truth, decided = self.truth, self.decided[side]
        right = truth == decided
        return ConfusionCounts(
            tp=by_class(truth, right),
            fn=by_class(truth, ~right),
            fp=by_class(decided, ~right),
            distances=lambda power: by_class(truth, np.abs(truth - decided) ** power).sum(axis=-1),
        )

    def class_totals(self, kind: int) -> Array:
        return np.bincount(self.truth, self.weight_sums[kind], self.size)

    def cluster_totals(self, kind: int) -> Array:
        return np.bincount(self.cluster, self.weight_sums[kind], self.clusters)

    def of_side(self, side: int) -> MulticlassMatrices:
        """Return one model's matrix alone, with the clusters added up. It is for a single slice."""
        is_one_matrix = len(self.decided) == 1 and self.clusters == 1
        return self if is_one_matrix else self._sides[side]

    @cached_property
    def _sides(self) -> list[MulticlassMatrices]:
        """The matrices that ``of_side`` returns."""
        tables = []
        for decided in self.decided:
            # A pair is a true and a predicted class, as one number.
            pair_of_entry, pairs = rank_keys(self.truth * self.size + decided, self.size**2)
            weight_sums = add_weight_sums(pair_of_entry, self.weight_sums, len(pairs))
            tables.append(one_table(pairs // self.size, (pairs % self.size,), weight_sums, self.size))
        return tables

    def patterns_of_accuracy(self) -> Array:
        """Return counts by pattern in which each model's bit says whether it is right."""
        # The truth's bit is always set, so a right prediction is a true positive and a wrong one a miss.
        are_right = [labels == self.truth for labels in (self.truth, *self.decided)]
        return self._by_pattern(self._pattern(are_right))

    def patterns(self, positions: Sequence[int]) -> Array:
        labellings = [self.truth, *self.decided]
        if len(positions) == 1:
            return self._by_pattern(self._pattern([labels == positions[0] for labels in labellings]))
        # An entry has bits set only for the two or three classes that its truth and its predictions name.
        # Each round adds the entries under the class that one labelling names, unless an earlier round did.
        sums: Any = 0.0
        for number, labels in enumerate(labellings):
            pattern = self._pattern([other == labels for other in labellings])
            is_first_to_name_it = pattern < 2 ** (len(labellings) - number)  # no earlier bit is set
            sums += self._by_pattern(pattern, labels, self.size, kept=is_first_to_name_it)
        self._fill_empty_pattern(sums)
        return np.asarray(sums[..., list(positions)])


def one_table(truth: Array, decided: tuple[Array, ...], weight_sums: Array, size: int) -> MulticlassMatrices:
    """Return the matrix of a single slice with no clusters."""
    return MulticlassMatrices(
        slice_position=truth * 0,
        cluster=truth * 0,
        truth=truth,
        decided=decided,
        weight_sums=weight_sums,
        size=size,
        slices=1,
        clusters=1,
    )


@dataclass(frozen=True, eq=False)
class MultilabelMatrices(SparseConfusion):
    """The matrices of several labels a row. ``truth`` and ``decided`` are bits about ``label``.

    The label -1 counts all rows. An entry with no bit set counts the rows in which its label is ignored.
    """

    label: Array  # [entry]: the position of its class, or -1

    def take(self, entries: Array | slice) -> MultilabelMatrices:
        return replace(super().take(entries), label=self.label[entries])

    def class_counts_by(self, side: int, by_class: ByClass) -> ConfusionCounts:
        # The label -1 can go under the first class: its entries have no bit set, so add no TP, FN or FP.
        label, truth, decided = np.maximum(self.label, 0), self.truth, self.decided[side]
        tp = by_class(label, truth & decided)
        fn = by_class(label, truth & ~decided)
        fp = by_class(label, decided & ~truth)
        rows = by_class(label, self.label < 0)[..., :1]  # the label -1 was counted under the first class
        is_ignored = (self.label >= 0) & ~np.logical_or.reduce([truth, *self.decided])
        if is_ignored.any():
            rows = remainder(rows, by_class(label, is_ignored))
        return ConfusionCounts(tp, fn, fp, rows)

    def class_totals(self, kind: int) -> Array:
        return np.bincount(np.maximum(self.label, 0), self.weight_sums[kind] * self.truth, self.size)

    def cluster_totals(self, kind: int) -> Array:
        return np.bincount(self.cluster, self.weight_sums[kind] * (self.label < 0), self.clusters)

    def patterns(self, positions: Sequence[int]) -> Array:
        # A label that was not asked for gets the column -1. So does the label -1, which reads the extra item.
        column_of_label = np.full(self.size + 1, -1)
        column_of_label[list(positions)] = np.arange(len(positions))
        columns = column_of_label[self.label]
        pattern = self._pattern([self.truth, *self.decided])
        sums = self._by_pattern(pattern, columns, len(positions), kept=columns >= 0)
        self._fill_empty_pattern(sums, of_all_rows=self.label < 0)
        return sums
