"""Tables of counts by slice and cluster, and the statistics that are such tables."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from .._data.coded import Array, Coded, concatenate, constant, cross_codes
from .._data.column import MAX_CLASSES, too_many_classes
from .._data.nested import IndicatorMatrix, dense, is_sparse
from .clusters import shared_clusters
from .decisions import Decision
from .statistic import RowIndex, Statistic

# `weight_sums` is an array [3, ...]: the number of rows, their weight, and their squared weights.
# Where it is None, each entry is one row of weight 1.
ROWS, WEIGHT, SQUARE = range(3)
_CHUNK = 65_536  # entries that are counted at a time, and the most that `_has_repeats` samples
_FEW_BINS = 8  # up to so many, a pass for each is quicker than np.bincount
_FEW_COMBINATIONS = 4096  # up to so many combinations of keys are counted without sorting, in any table
_INDICATORS_AT_ONCE = 2**22  # rows times classes, in one chunk of a dense multilabel matrix
MAX_UNGATED_SCORES = 1_000_000  # the most scores that `ScoreCounts` keeps if no gate needs them


def row_weight_sums(weights: Array | None) -> Array | None:
    """Return [3, row]: 1, the weight and its square for each row, or None without weights."""
    if weights is None:
        return None
    with np.errstate(over="ignore"):
        return np.stack([np.ones(len(weights)), weights, weights * weights])


def add_weight_sums(bins: Array, weight_sums: Array | None, size: int) -> Array:
    """Return [3, size]: the weight sums, added up by each entry's bin.

    ``bins`` is [entry], with numbers below ``size``. ``weight_sums`` is [3, entry]. If it holds only some of
    the three sums, so does the result.
    """
    if weight_sums is None:
        return np.broadcast_to(np.bincount(bins, minlength=size).astype(float), (3, size))
    return np.stack([np.bincount(bins, row, size) for row in weight_sums])


@dataclass(frozen=True)
class CountTable:
    """Counts of rows, with an entry for each combination of keys and scores, as from a GROUP BY."""

    # Each is [entry]. Counts of labels have the slice, the cluster, the truth, and each model's prediction.
    keys: tuple[Coded, ...]
    scores: tuple[Array, ...]  # for each model, [entry, column]
    weight_sums: Array | None  # [3, entry]. None if each entry is one row of weight 1

    def __len__(self) -> int:
        return len(self.keys[0])

    def compact(self) -> CountTable:
        """Return the table with equal entries added up into ``weight_sums``, and no unused values."""
        sizes = [len(key.values) for key in self.keys]
        # Where the keys have few combinations, counting each of them is quicker than sorting.
        combinations = math.prod(sizes)
        if not self.scores and combinations <= max(_FEW_COMBINATIONS, len(self) // 2):
            totals = self._dense_totals(combinations)
            filled = np.flatnonzero(totals[ROWS])
            codes_by_key = np.unravel_index(filled, sizes)
            keys = (Coded(codes, key.values) for codes, key in zip(codes_by_key, self.keys, strict=True))
            return CountTable(tuple(key.without_unused() for key in keys), (), totals[:, filled])

        score_keys = [_as_ranks(column) for scores in self.scores for column in scores.T]
        bins, example = cross_codes([*self.keys, *score_keys])  # each entry's bin, and one entry of each bin
        return CountTable(
            tuple(key[example].without_unused() for key in self.keys),
            tuple(scores[example] for scores in self.scores),
            add_weight_sums(bins, self.weight_sums, len(example)),
        )

    def _dense_totals(self, size: int) -> Array:
        """Return [3, size]: the weight sums of every possible combination of the keys.

        It counts in chunks that fit the processor's cache, with the narrowest integers that will do.
        """
        # A key with a single value changes no entry's bin, so it is skipped unless no other key is left.
        first, *others = [key for key in self.keys if len(key.values) > 1] or self.keys[:1]
        # Each chunk also costs a pass over all `size` totals, so it must have several times as many entries.
        dtype, step = np.min_scalar_type(size), max(_CHUNK, 4 * size)
        totals = np.zeros((3, size))
        for start in range(0, len(self), step):
            rows = slice(start, start + step)
            # An entry's codes become the digits of one number, as in np.ravel_multi_index.
            bins = first.codes[rows].astype(dtype)
            for key in others:
                bins *= len(key.values)
                bins += key.codes[rows].astype(dtype, copy=False)
            if self.weight_sums is None and size <= _FEW_BINS:
                totals += [np.count_nonzero(bins == number) for number in range(size)]
            else:
                chunk_sums = None if self.weight_sums is None else self.weight_sums[:, rows]
                totals += add_weight_sums(bins, chunk_sums, size)
        return totals

    @classmethod
    def merged(cls, parts: Sequence[CountTable]) -> CountTable:
        """Return one table with the entries of all the parts."""
        weight_sums = None
        if any(part.weight_sums is not None for part in parts):
            by_part = [
                np.ones((3, len(part))) if part.weight_sums is None else part.weight_sums for part in parts
            ]
            weight_sums = np.concatenate(by_part, axis=1)
        keys = tuple(map(concatenate, zip(*(part.keys for part in parts), strict=True)))
        scores = tuple(map(np.concatenate, zip(*(part.scores for part in parts), strict=True)))
        whole = cls(keys, scores, weight_sums)
        return whole.compact() if whole._has_repeats() else whole

    def _has_repeats(self) -> bool:
        """Return whether compacting would pay. Scores at full precision are nearly all distinct."""
        if not self.scores:
            return True
        stride = len(self) // _CHUNK + 1
        sample = self.scores[0][::stride, 0]  # of the candidate's first column
        return len(np.unique(sample)) < 0.99 * len(sample)  # with fewer repeats, its sort saves little


def _as_ranks(scores: Array) -> Coded:
    """Return each score's rank among the distinct ones."""
    distinct, ranks = np.unique(scores, return_inverse=True)
    return Coded(ranks, range(len(distinct)))


@dataclass(frozen=True)
class CountStatistic(Statistic[CountTable]):
    """A table of counts whose first three keys are the slice, the cluster and the truth."""

    def merge(self, parts: Sequence[CountTable]) -> CountTable:
        cluster_names = shared_clusters([part.keys[1].values for part in parts])
        renamed = []
        for part, names in zip(parts, cluster_names, strict=True):
            slices, clusters, *labels = part.keys
            renamed.append(replace(part, keys=(slices, Coded(clusters.codes, names), *labels)))
        table = CountTable.merged(renamed)
        slices, clusters, *labels = table.keys
        for number, key in enumerate(labels):
            class_count = len(key.values) - (None in key.values)  # None stands for all rows, not a class
            if class_count > MAX_CLASSES:
                raise too_many_classes("y_true" if number == 0 else "y_pred")
        # Stretches of time are cut in the order of the clusters, so those must be sorted.
        return replace(table, keys=(slices, clusters.sorted(), *labels))

    def size(self, state: CountTable) -> int:
        return state.scores[0].size if state.scores else len(state)


@dataclass(frozen=True)
class LabelCounts(CountStatistic):
    """Counts of rows by slice, cluster, true label and each model's predicted label."""

    decisions: tuple[Decision, ...]

    def collect(self, index: RowIndex) -> CountTable:
        batch = index.batch
        truth = batch.truth.labels
        decided = [decision.labels_of(batch, side) for side, decision in enumerate(self.decisions)]
        return CountTable(
            (index.slices, index.clusters, truth, *decided), (), row_weight_sums(batch.weights)
        ).compact()


@dataclass(frozen=True)
class IndicatorCounts(CountStatistic):
    """Multilabel counts by slice, cluster, class, and a pattern of bits.

    The highest bit says whether the row truly has the class. Each further bit says whether one model
    predicts it, the candidate first. A row is not counted for a class of which no bit is set, unless
    ``ignore_label`` leaves that label out: the pattern 0 counts those. The class None counts all rows.
    """

    decisions: tuple[Decision, ...]

    def collect(self, index: RowIndex) -> CountTable:
        batch, truth = index.batch, index.batch.truth
        assert isinstance(truth, IndicatorMatrix)
        assert truth.names is not None
        decided = [decision.indicators_of(batch, side) for side, decision in enumerate(self.decisions)]
        tables: list[Any] = [truth.data, *decided]
        # A row's labels share their noise, so even independent rows are put into clusters for a jackknife.
        clusters = index.row_clusters
        slices, weight_sums = index.slices, row_weight_sums(batch.weights)

        no_class, no_bits = constant(None, len(batch)), constant(0, len(batch))
        parts = [CountTable((slices, clusters, no_class, no_bits), (), weight_sums).compact()]

        # Dense matrices go a chunk of rows at a time, to bound the memory.
        step = len(batch) if all(map(is_sparse, tables)) else max(1, _INDICATORS_AT_ONCE // len(truth.names))
        for start in range(0, len(batch), step):
            chunk = slice(start, start + step)
            rows, classes, bits = _set_indicators([table[chunk] for table in tables])
            if truth.ignored is not None:
                ignored_rows, ignored_classes = np.nonzero(truth.ignored[chunk])
                rows, classes = np.append(rows, ignored_rows), np.append(classes, ignored_classes)
                bits = np.append(bits, np.zeros(len(ignored_rows), np.uint8))
            rows += start
            if len(rows):
                patterns = Coded(bits, range(2 ** len(tables)))
                keys = slices[rows], clusters[rows], Coded(classes, truth.names), patterns
                entry_sums = None if weight_sums is None else weight_sums[:, rows]
                parts.append(CountTable(keys, (), entry_sums).compact())
        return CountTable.merged(parts)


def _set_indicators(tables: Sequence[Any]) -> tuple[Array, Array, Array]:
    """Return the row, the class and the bits of each entry that is set in any indicator matrix.

    The matrices are [row, class], dense or sparse. Each gives one bit, and the first gives the highest.
    """
    if all(map(is_sparse, tables)):
        shifted = (table.astype(np.uint8) * np.uint8(1 << bit) for bit, table in enumerate(reversed(tables)))
        summed: Any = sum(shifted)
        entries = summed.tocoo()
        is_set = entries.data > 0
        return entries.row[is_set], entries.col[is_set], entries.data[is_set]
    bits = np.zeros(tables[0].shape, np.uint8)
    for table in tables:
        bits += bits  # makes room for one more bit
        bits += table.toarray() if is_sparse(table) else table
    positions = np.flatnonzero(bits != 0).astype(np.int32)
    rows = positions // bits.shape[1]
    classes = positions - rows * bits.shape[1]
    return rows, classes, bits.ravel().take(positions)


@dataclass(frozen=True)
class ScoreCounts(CountStatistic):
    """Counts of rows by slice, cluster, true label and each model's scores.

    ``needed`` says that a gate reads the table. If none does, it is emptied once it holds too many scores.
    ``sides`` counts the models that have scores: the candidate, and perhaps the baseline.
    A multilabel truth does not fit in a key, so that key is a constant. The truth is then the last array of
    the table's ``scores``, with -1 for ignored labels.
    """

    sides: int
    needed: bool

    def collect(self, index: RowIndex) -> CountTable:
        batch, truth = index.batch, index.batch.truth
        outputs = batch.outputs[: self.sides]
        tables = [output.order_scores for output in outputs if output.order_scores is not None]
        if isinstance(truth, IndicatorMatrix):
            tables.append(dense(truth.data) if truth.ignored is None else truth.original)
            labels = constant(0, len(batch))
        else:
            labels = truth.labels
        # Compacting scores takes a sort, so it is left to `merge`, which first asks whether that pays.
        return CountTable(
            (index.slices, index.clusters, labels), tuple(tables), row_weight_sums(batch.weights)
        )

    def merge(self, parts: Sequence[CountTable]) -> CountTable:
        was_emptied = not all(part.scores for part in parts)
        if not was_emptied:
            table = super().merge(parts)
            if self.needed or self.size(table) <= MAX_UNGATED_SCORES:
                return table
        return CountTable(keys=(constant(None, 0),), scores=(), weight_sums=None)  # the emptied table

    @property
    def family(self) -> ScoreCounts:
        """The key under which a gate and a chart share one table. ``joined`` keeps the needed one."""
        return replace(self, needed=False)

    def joined(self, other: ScoreCounts) -> ScoreCounts:
        return self if self.needed else other


@dataclass(frozen=True)
class ValueCounts(CountStatistic):
    """Counts of rows by slice, cluster and each model's value of this name, for quantiles.

    ``sides`` counts the models that have the value: the candidate, and perhaps the baseline.
    """

    name: str
    sides: int

    def collect(self, index: RowIndex) -> CountTable:
        batch = index.batch
        columns = tuple(output.values[self.name][:, None] for output in batch.outputs[: self.sides])
        no_truth = constant(0, len(batch))
        return CountTable((index.slices, index.clusters, no_truth), columns, row_weight_sums(batch.weights))
