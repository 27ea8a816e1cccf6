"""Which slices there are, and how many rows, groups and runs."""

from __future__ import annotations

import zlib
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import reduce
from typing import NamedTuple

import numpy as np

from .._data.batch import Batch
from .._data.coded import Array, rows_by_code
from .._data.column import Column
from .._data.hashing import hash_numbers
from .._spec.labels import Label
from .clusters import TimeBin, shared_clusters, sorted_distinct
from .statistic import Key, RowIndex, Statistic, check_slices

_DIGESTED_ROWS = 50_000
_BASE, _MODULUS = 0x9E3779B97F4A7C15, 2**64  # of RunDigest's polynomial


@dataclass(frozen=True)
class SliceKeys(Statistic[frozenset[Key]]):
    """The set of slices that occur in a scope. With several training runs, each key ends in its run."""

    def of_batch(self, batch: Batch, index: RowIndex | None) -> frozenset[Key] | None:
        # Unlike the default, this keeps the slices of a batch whose rows all have weight 0. A gate on such
        # a slice then says that it has no weight, and does not pass over it.
        return None if index is None else self.collect(index)

    def collect(self, index: RowIndex) -> frozenset[Key]:
        return frozenset(index.slices.values)

    def merge(self, parts: Sequence[frozenset[Key]]) -> frozenset[Key]:
        keys = frozenset().union(*parts)
        without_runs = {key[: len(self.scope.by)] for key in keys}
        check_slices(len(without_runs), self.scope)  # runs do not count towards the limit
        return keys


@dataclass(frozen=True)
class PredictionDigests(Statistic[dict[str, int]]):
    """A checksum of each kind of prediction, to tell models apart.

    Checks share a card, or are audited together, only if their checksums agree.
    Of each batch it reads at most ``_DIGESTED_ROWS`` rows, evenly spaced.
    """

    def collect(self, index: RowIndex) -> dict[str, int]:
        stride = len(index.batch) // _DIGESTED_ROWS + 1
        output = index.batch.outputs[0][np.arange(0, len(index.batch), stride)]  # the candidate's
        arrays = {f"value {name}": values for name, values in output.values.items()}
        arrays |= {f"array {name}": array.numbers for name, array in output.arrays.items()}
        if output.y_score is not None:
            # One column, whichever it is, is enough to tell two models apart.
            arrays[f"{output.y_score.shape[1]} scores"] = output.y_score[:, -1]
        if output.y_pred is not None and not output.arrays:  # arrays are made from y_pred, and stand for it
            arrays["y_pred"] = output.y_pred.hashes()
        return {name: zlib.crc32(array.astype(np.float64).tobytes()) for name, array in arrays.items()}

    def merge(self, parts: Sequence[dict[str, int]]) -> dict[str, int]:
        return {name: sum(part[name] for part in parts) % 2**32 for name in parts[0]}


class RunDigest(NamedTuple):
    """A checksum of one run's rows and truth, to check that all runs are on the same rows.

    Without ids, the order of the rows counts. It is a polynomial hash, so that batches can be merged.
    """

    rows: int
    digest: int
    shift: int = 1  # what a later part's digest is multiplied by

    def then(self, later: RunDigest) -> RunDigest:
        """Return the checksum of these rows followed by the later ones."""
        digest = (self.digest + self.shift * later.digest) % _MODULUS
        return RunDigest(self.rows + later.rows, digest, self.shift * later.shift % _MODULUS)


@dataclass(frozen=True)
class DatasetSummary:
    """The facts about all rows that every check needs."""

    runs: dict[Label, RunDigest]  # by run. Without a column of runs, the only key is None
    ignored: int  # the rows that ignore_label left out
    has_weight: bool  # whether any row has a weight above 0
    groups: Array  # the hashes of the distinct ones, so that a group in two batches counts once
    rows_by_time: Mapping[TimeBin, int]  # of the bins that have rows. It shows whether they are too uneven
    order: tuple[Label, ...]  # of the classes, where a column of categories states one


@dataclass(frozen=True)
class SummariseDataset(Statistic[DatasetSummary]):
    """The statistic whose state is a ``DatasetSummary``."""

    def of_batch(self, batch: Batch, index: RowIndex | None) -> DatasetSummary:
        # Unlike the default, this also counts the rows that are ignored or have weight 0.
        has_weight = False
        groups: Array = np.empty(0, np.uint64)
        rows_by_time: dict[TimeBin, int] = {}
        if index is not None and len(index.batch) > 0:  # `index.batch` has no row of weight 0
            has_weight, groups = True, index.groups
            if batch.time is not None:
                rows_by_time = _rows_by_time(index)
        columns = (batch.truth, *(output.y_pred for output in batch.outputs))
        stated_orders = (column.order for column in columns if column is not None and column.order)
        return DatasetSummary(
            runs=_run_digests(batch) if len(batch) else {},
            ignored=batch.ignored,
            has_weight=has_weight,
            groups=groups,
            rows_by_time=rows_by_time,
            order=next(stated_orders, ()),
        )

    def collect(self, index: RowIndex) -> DatasetSummary:
        return self.of_batch(index.batch, index)

    def merge(self, parts: Sequence[DatasetSummary]) -> DatasetSummary:
        names = dict.fromkeys(name for part in parts for name in part.runs)
        return DatasetSummary(
            runs={
                name: reduce(RunDigest.then, (part.runs[name] for part in parts if name in part.runs))
                for name in names
            },
            ignored=sum(part.ignored for part in parts),
            has_weight=any(part.has_weight for part in parts),
            groups=sorted_distinct(np.concatenate([part.groups for part in parts])),
            rows_by_time=_merged_bins([part.rows_by_time for part in parts]),
            order=max((part.order for part in parts), key=len),  # the one that names the most classes
        )

    def size(self, state: DatasetSummary) -> int:
        return len(state.groups)


def _rows_by_time(index: RowIndex) -> dict[TimeBin, int]:
    bins = index.time_bins
    return dict(zip(bins.values, np.bincount(bins.codes).tolist(), strict=True))


def _merged_bins(parts: Sequence[Mapping[TimeBin, int]]) -> Counter[TimeBin]:
    """Return the rows of all parts, by the bins that they would have had in one batch."""
    merged: Counter[TimeBin] = Counter()
    for part, shared_bins in zip(parts, shared_clusters([list(part) for part in parts]), strict=True):
        for shared_bin, rows in zip(shared_bins, part.values(), strict=True):
            merged[shared_bin] += rows
    return merged


def _run_digests(batch: Batch) -> dict[Label, RunDigest]:
    """Return each run's checksum of its rows' truth, ids, groups and weights."""
    if batch.runs is None:
        return {None: RunDigest(len(batch), digest=0)}  # one run has no other to be compared with
    hashes = batch.truth.hashes()
    weights = None if batch.weights is None else Column(batch.weights, "sample_weight")
    for column in (batch.ids, batch.groups, weights):
        if column is not None:
            # Without the inner hashing, a column that equals the truth would cancel it out.
            hashes = hash_numbers(hash_numbers(hashes) ^ column.hashes())
    # Rows with ids may come in any order. A base of 1 makes the polynomial a plain sum, which ignores it.
    base = _BASE if batch.ids is None else 1
    digests = {}
    for code, rows in rows_by_code(batch.runs.codes, len(batch.runs.values)):
        powers = np.cumprod(np.full(len(rows), base, np.uint64))  # [row]: these wrap around at _MODULUS
        digest = int(hashes[rows] @ powers)
        run = batch.runs.values[code]
        digests[run] = RunDigest(len(rows), digest, shift=int(powers[-1]))
    return digests
