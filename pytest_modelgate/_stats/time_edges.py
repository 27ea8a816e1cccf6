"""Bins of time with equal numbers of rows, for times that bins of equal width would crowd into a few."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from .._data.coded import Array
from .._data.hashing import hash_numbers
from .clusters import MAX_CLUSTERS, TimeBin, time_as_numbers
from .statistic import RowIndex, Statistic

_MOST_SAMPLED_TIMES = 16_384  # 64 for each of MAX_CLUSTERS bins. More would cost memory, for evener bins
# Bins are joined into at most 8 stretches of time. A bin is crowded if it holds over half a stretch's rows.
_CROWDED_SHARE = 1 / 16


class TimeCounts(NamedTuple):
    """Some distinct times in order, and how many rows each has. Both are [time]."""

    times: Array
    rows: Array


@dataclass(frozen=True)
class SampleTimes(Statistic[TimeCounts]):
    """Keeps the distinct times with the lowest hashes, so the sample is the same in any order of batches.

    A time that is kept in the end was kept by every batch that has it, so its count of rows is exact.
    """

    def collect(self, index: RowIndex) -> TimeCounts:
        assert index.batch.time is not None
        times = time_as_numbers(index.batch.time).astype(np.float64)
        return self.merge([TimeCounts(times, np.ones(len(times)))])

    def merge(self, parts: Sequence[TimeCounts]) -> TimeCounts:
        times, codes = np.unique(np.concatenate([part.times for part in parts]), return_inverse=True)
        rows = np.bincount(codes, np.concatenate([part.rows for part in parts]))
        kept = np.sort(np.argsort(hash_numbers(times))[:_MOST_SAMPLED_TIMES])
        return TimeCounts(times[kept], rows[kept])

    def size(self, state: TimeCounts) -> int:
        return len(state.times)


def is_crowded(rows_by_bin: Mapping[TimeBin, int]) -> bool:
    """Return whether some bin has too many rows for equal stretches of time, and narrower bins may help."""
    # Bins double in width only until there are at most MAX_CLUSTERS, which leaves over half that many.
    # So if there are fewer, none was widened, and each holds a single time.
    may_be_widened = len(rows_by_bin) > MAX_CLUSTERS // 2
    return may_be_widened and max(rows_by_bin.values()) > _CROWDED_SHARE * sum(rows_by_bin.values())


def equal_row_edges(sample: TimeCounts) -> tuple[float, ...]:
    """Return the times at which bins must start to hold about equal numbers of rows.

    The first bin needs no such edge.
    """
    rows_before = np.cumsum(sample.rows) - sample.rows
    bin_of_time = np.floor(MAX_CLUSTERS * rows_before / sample.rows.sum())
    starts_a_bin = np.diff(bin_of_time, prepend=0) > 0
    return tuple(sample.times[starts_a_bin].tolist())
