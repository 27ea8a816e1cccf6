"""The sums of TP, FP and FN by slice, cluster and class."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import numpy as np

from ..._data.coded import Array, Coded, concatenate, constant
from ..._estimates.segments import SegmentIndex
from ..._spec.labels import Label, LabelIndex
from ..._stats.confusion import ConfusionCounts
from ..._stats.counts import CountStatistic, CountTable, add_weight_sums
from ..._stats.statistic import RowIndex

# The kinds of count. IN_TRUTH is 1 for a row whose truth has the class, so its sum counts rows, where
# TP + FN counts entities, pixels or boxes.
TP, FP, FN, IN_TRUTH = range(4)
_KINDS = 4


@dataclass(frozen=True)
class SumClassCounts(CountStatistic):
    """Sums the counts by slice, cluster, class, side and kind of count. The class None counts the rows.

    The table's ``weight_sums`` [3, entry] serve as three columns that it adds up. The first is unused, the
    second has the counts times their rows' weights, and the third the plain counts. The rows are counted
    under side 0 and the kind ``IN_TRUTH``.
    """

    sides: int  # how many models are counted: 1 for the candidate alone, and 2 with its reference

    def collect(self, index: RowIndex) -> CountTable:
        batch, size = index.batch, len(index.batch)
        # Each part has its entries' rows, sides, kinds and counts. The first counts the rows themselves.
        parts = [(np.arange(size), np.zeros(size, int), np.full(size, IN_TRUTH), np.ones(size))]
        labels = [constant(None, size)]
        for side, output in enumerate(batch.outputs[: self.sides]):
            # Each row has an entry for each class that occurs in it. `classes` is [entry] of class codes,
            # and `table` is [entry, 3] of TP, FP and FN.
            classes, table = output.arrays["classes"], output.arrays["counts"].numbers
            is_in_truth = table[:, [TP, FN]].any(axis=1)
            table = np.column_stack([table, is_in_truth])  # [entry, kind]
            entries, kinds = np.nonzero(table)
            parts.append(
                (classes.row_of_entry[entries], np.full(len(kinds), side), kinds, table[entries, kinds])
            )
            labels.append(Coded(classes.numbers[entries], classes.labels or ()))
        rows, sides, kinds, counts = map(np.concatenate, zip(*parts, strict=True))
        weighted = counts if batch.weights is None else counts * batch.weights[rows]
        keys = (
            index.slices[rows],
            index.row_clusters[rows],
            concatenate(labels),
            Coded(sides, range(self.sides)),
            Coded(kinds, range(_KINDS)),
        )
        sums = np.stack([np.ones(len(rows)), weighted, counts])
        return CountTable(keys, scores=(), weight_sums=sums).compact()

    @staticmethod
    def labels(table: CountTable) -> tuple[list[Label], list[Label]]:
        """Return the classes that the truth has, and those that either model predicts."""
        _slices, _clusters, classes, _sides, coded_kinds = table.keys
        kinds = coded_kinds.lookup(int, np.intp)
        # The truth is not read from IN_TRUTH, which also has the class None that counts the rows.
        truth = classes[np.isin(kinds, [TP, FN])].without_unused()
        predicted = classes[np.isin(kinds, [TP, FP])].without_unused()
        return list(truth.values), list(predicted.values)

    @staticmethod
    def relabelled(table: CountTable, rename: Callable[[Label], Label]) -> CountTable:
        """Return the table with its classes renamed. Those that get the same name then add up."""
        slices, clusters, classes, sides, kinds = table.keys
        return replace(table, keys=(slices, clusters, classes.relabel(rename), sides, kinds))


class ClassTotals:
    """The sparse table of ``SumClassCounts`` as dense arrays, in the order of these slices and labels.

    ``weighted`` and ``unweighted`` are the counts as [side, kind, slice, class], where a kind is TP, FP, FN
    or IN_TRUTH. ``rows`` is [slice]. Counts by cluster are large, so they are made for one slice at a time.
    ``names``, if given, says what reports call each of ``labels``, and takes their place in ``self.labels``.
    """

    def __init__(
        self,
        table: CountTable,
        index: SegmentIndex,
        labels: Sequence[Label],
        sides: int,
        names: Sequence[Label] = (),
    ) -> None:
        slices, clusters, classes, side, kind = table.keys
        assert table.weight_sums is not None
        self.labels, self.sides = names or labels, sides
        self._cluster_count = len(clusters.values)
        slice_of_entry = index.slice_of_rows(slices)
        class_index = LabelIndex([*labels, None])
        # The table's entries are kept sorted by slice, so that those of one slice are consecutive.
        order = np.argsort(slice_of_entry, kind="stable")
        self._slice_starts = np.searchsorted(slice_of_entry[order], np.arange(len(index.keys) + 1))
        self._side_and_kind = (_KINDS * side.lookup(int, np.intp) + kind.lookup(int, np.intp))[order]
        self._class = classes.lookup(class_index.find, np.intp)[order]
        self._cluster = clusters.codes[order]
        self._sums = table.weight_sums[1:, order]  # [weighted or plain count, entry]
        weighted, unweighted = self._sum_by_key(slice(None), slice_of_entry[order], len(index.keys))
        # The last class is None, under which `SumClassCounts` counts the rows.
        self.weighted, self.unweighted = weighted[..., :-1], unweighted[..., :-1]
        self.rows = unweighted[0, IN_TRUTH, :, -1]

    def _sum_by_key(self, entries: slice, keys: Array, key_count: int) -> Array:
        """Return these entries' sums as [weighted or unweighted, side, kind, key, class + 1].

        ``keys`` is each entry's slice, or its cluster. The extra class is None, which counts the rows.
        """
        shape = self.sides * _KINDS, key_count, len(self.labels) + 1
        positions = np.ravel_multi_index((self._side_and_kind[entries], keys, self._class[entries]), shape)
        sums = add_weight_sums(positions, self._sums[:, entries], int(np.prod(shape)))
        return sums.reshape(2, self.sides, _KINDS, *shape[1:])

    def by_cluster(self, slice_number: int) -> tuple[Array, Array]:
        """Return one slice's weighted counts as [side, kind, cluster, class], and each cluster's weight."""
        entries = slice(*self._slice_starts[slice_number : slice_number + 2])
        weighted, _unweighted = self._sum_by_key(entries, self._cluster[entries], self._cluster_count)
        return weighted[..., :-1], weighted[0, IN_TRUTH, :, -1]

    @staticmethod
    def counts(sums: Array) -> ConfusionCounts:
        """Return the counts of an array [kind, ..., class]. There are no true negatives to count."""
        # `rows` is the total that true negatives are worked out from, so 0 is only a placeholder.
        return ConfusionCounts(tp=sums[TP], fn=sums[FN], fp=sums[FP], rows=np.zeros(1))
