"""Clusters of rows that share their noise: groups, bins of time, or independent rows spread evenly.

There are at most 256. A cluster's name is the same in every batch, or is made so when batches are merged.
"""

from __future__ import annotations

import math
from bisect import bisect_left
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from .._data.coded import CHUNK, Array, Coded
from .._data.column import Column
from .._data.hashing import hash_numbers

# More groups than this share clusters, by their hashes. Clusters stay independent, and memory stays flat.
# The code below relies on a cluster's code being one byte.
MAX_CLUSTERS = 256
# A cluster of one group is named by its hash with this bit set, and so never by a number under MAX_CLUSTERS.
_OWN_CLUSTER = np.uint64(1 << 63)
# `time_bins` first counts times into a grid of equal steps, and then joins the steps into bins.
_GRID_BITS = 16
_GRID_STEPS = 2**_GRID_BITS  # over the whole range of time
_FINEST_POWER = -1000  # a bin of the width 2 ** this holds one time
_NEARLY_ZERO = 1e-200  # stands in for 0, which has no exponent

# Fewer groups or stretches tell too little of their own noise: Student's t is 12.7 for two, and 2.8 for five.
FEWEST_UNITS = 5
# Fewer stretches would miss more losses, and more would raise false alarms where errors persist.
_MOST_STRETCHES = 8
_BINS_IN_A_STRETCH = 4  # the aim, within the two limits above: 20 bins make five stretches, and 32 eight


class TimeBin(NamedTuple):
    """The times from ``start`` to before ``start + 2 ** power``. Two merge into one twice as wide."""

    start: float
    power: int


def group_clusters(groups: Column) -> tuple[Coded, Array]:
    """Return each row's cluster, and the groups' sorted hashes, by which they are counted over batches."""
    data = groups.data
    # Each branch gives `codes` as [row], `hashes` as [code], and in `present` the codes that some row holds.
    # Whole numbers up to a few times the row count serve as their own codes, which takes no sorting.
    # Seen as unsigned, a negative number is huge, and so fails that test.
    if (
        not isinstance(data, Coded)
        and data.dtype == np.intp
        and (top := data.view(np.uintp).max()) < 4 * len(data)
    ):
        seen = np.zeros(int(top) + 1, bool)
        seen[data] = True
        codes, present = data, np.flatnonzero(seen)
        hashes = hash_numbers(np.arange(len(seen)))
    else:
        coded = groups.coded.without_unused()
        codes, present = coded.codes, np.arange(len(coded.values))
        hashes = Column(Coded(present, coded.values), groups.name).hashes()
    distinct = sorted_distinct(hashes[present])
    if len(distinct) > MAX_CLUSTERS:
        last_bytes = hashes.astype(np.uint8)
        return Coded(last_bytes.take(codes), range(MAX_CLUSTERS)), distinct

    cluster_of_code = np.searchsorted(distinct, hashes).astype(np.uint8)
    return Coded(cluster_of_code.take(codes), (distinct | _OWN_CLUSTER).tolist()), distinct


def spread_rows(start: int, count: int) -> Coded:
    """Return a cluster for each of ``count`` independent rows, which follow ``start`` earlier rows."""
    # The first rows get a cluster each, and later rows go by the last byte of their position's hash. Dealing
    # them out in turn would give every cluster the same mix of a sorted test set, and so hide its noise.
    positions = np.arange(start, start + count)
    clusters = np.where(
        positions < MAX_CLUSTERS, positions.astype(np.uint8), hash_numbers(positions).astype(np.uint8)
    )
    return Coded(clusters, range(MAX_CLUSTERS))


def time_bins(time: Array, edges: Sequence[float] = ()) -> Coded:
    """Return each row's bin of time. The bins are in order, and as narrow as their number allows.

    Bins are equally wide, unless ``edges`` says where they start. That is for times which equal widths would
    crowd into a few bins (see ``time_edges.py``). A time then stands for the number of edges at or before it.
    """
    times = time_as_numbers(time)
    if len(edges):
        times = np.searchsorted(edges, times, "right")
    ends = np.array([times.min(), times.max()], np.float64)
    # Counting many rows into a grid is quicker than sorting. That is exact if no bin is finer than a step.
    power = _grid_power(ends)
    first_step = np.floor(np.ldexp(ends[0], -power))
    steps = np.empty(len(times), np.uint16)
    time_of_step = np.full(_GRID_STEPS, np.nan)  # for each step, any one of the times that fall in it
    for rows in _chunks(len(times)):
        chunk_steps = (np.floor(times[rows] * 2.0**-power) - first_step).astype(np.intp)
        steps[rows] = chunk_steps
        time_of_step[chunk_steps] = times[rows]
    filled = np.flatnonzero(~np.isnan(time_of_step))
    if len(filled) > MAX_CLUSTERS:  # bins must be wider than steps, so a step's start can stand for its times
        step_starts = np.ldexp(first_step + filled, power)
        bins = _widened(step_starts, power)
    elif all(np.array_equal(time_of_step.take(steps[rows]), times[rows]) for rows in _chunks(len(times))):
        bins = _widened(time_of_step[filled], _FINEST_POWER)  # each step holds one time
    else:  # distinct times share a few steps, as when one far-off time has stretched the grid
        distinct, codes = np.unique(times.astype(np.float64), return_inverse=True)
        bins = _widened(distinct, _FINEST_POWER)
        return Coded(bins.codes.astype(np.uint8).take(codes), bins.values)
    bin_of_step = np.zeros(_GRID_STEPS, np.uint8)
    bin_of_step[filled] = bins.codes
    return Coded(bin_of_step.take(steps), bins.values)


def _chunks(row_count: int) -> list[slice]:
    return [slice(start, start + CHUNK) for start in range(0, row_count, CHUNK)]


def time_as_numbers(time: Array) -> Array:
    """Return times as numbers, which for dates are microseconds since 1970."""
    return time.view(np.int64) if time.dtype.kind == "M" else time


def _grid_power(ends: Array) -> int:
    """Return the least power of two such that ``_GRID_STEPS`` steps of that width cover both ends."""
    low, high = ends.tolist()
    _, size_exponent = math.frexp(max(abs(low), abs(high), _NEARLY_ZERO))
    least_exact_power = size_exponent - 52  # step numbers must fit a float's 52 bits
    half_range = high / 2 - low / 2  # the whole range could overflow
    _, range_exponent = math.frexp(half_range or _NEARLY_ZERO)
    first_guess = range_exponent - _GRID_BITS - 1  # a little too fine, so the loop widens it
    power = max(least_exact_power, first_guess)
    while math.floor(math.ldexp(high, -power)) - math.floor(math.ldexp(low, -power)) >= _GRID_STEPS:
        power += 1
    return power


def _widened(starts: Array, least_power: int) -> Coded:
    """Return each start's bin, among the narrowest bins that are few enough, from ``2 ** least_power`` up.

    Only the times decide their width, so batches merge into the bins that all rows would have had at once.
    """

    def rounded_down(power: int) -> Array:
        with np.errstate(over="ignore"):
            rounded = np.ldexp(np.floor(np.ldexp(starts, -power)), power)
        return np.where(np.isfinite(rounded), rounded, starts)  # a bin finer than a float is that float

    def are_few_enough(power: int) -> bool:
        return len(sorted_distinct(rounded_down(power))) <= MAX_CLUSTERS

    power = least_power
    if not are_few_enough(power):
        widest_power = -_FINEST_POWER
        power += bisect_left(range(least_power, widest_power), True, key=are_few_enough)
    bin_starts, codes = np.unique(rounded_down(power), return_inverse=True)
    return Coded(codes, [TimeBin(start, power) for start in bin_starts.tolist()])


def are_too_few(units: Array) -> Array:
    """Return whether each number of independent units is under ``FEWEST_UNITS``. NaN is not.

    Five groups of slightly unequal size amount to a little under five, so the number is rounded.
    """
    return np.asarray(units < FEWEST_UNITS - 0.5)


def stretch_count(bins: Any) -> Any:
    """Return the number of stretches that this many non-empty bins of time are pooled into.

    A *stretch* is a run of consecutive bins, which an interval takes as one independent unit. ``bins`` is
    one count or an array of them. Up to ``_MOST_STRETCHES`` bins are not pooled at all.
    """
    pooled = np.clip(bins // _BINS_IN_A_STRETCH, FEWEST_UNITS, _MOST_STRETCHES)
    return np.where(bins <= _MOST_STRETCHES, bins, pooled)


def stretches_of_bins(bin_weights: Array) -> Array:
    """Return each bin's stretch, from the bins' weights. Both are [bin, ...], in the order of time.

    The stretches have about equal weights, and none is empty.
    """
    is_filled = bin_weights > 0
    filled_bins = is_filled.sum(axis=0)
    count = stretch_count(filled_bins)
    rank = np.maximum(np.cumsum(is_filled, axis=0) - 1, 0)  # among the filled bins
    # A bin belongs to the stretch that its middle row falls in.
    weight_before_middle = np.cumsum(bin_weights, axis=0) - bin_weights / 2
    total = np.maximum(bin_weights.sum(axis=0), np.finfo(float).tiny)
    in_stretches = count * weight_before_middle / total + 1e-9  # rounding must not lower a whole number
    ideal = np.minimum(np.floor(in_stretches), count - 1).astype(np.intp)
    # A heavy bin may span several stretches, which would leave some empty. The lag behind `rank` may
    # never shrink, so that each bin is at most one stretch past the bin before it.
    lag = np.where(is_filled, np.minimum(ideal - rank, 0), 0)
    without_jumps = rank + np.minimum.accumulate(lag, axis=0)
    # Nor may the last stretches stay empty: a bin lies late enough for the bins after it to reach the end.
    earliest = count - filled_bins + rank
    return np.asarray(np.maximum(without_jumps, earliest))


def sorted_distinct(numbers: Array) -> Array:
    """Return the distinct numbers in order. On hashes, this is ten times as quick as ``np.unique``."""
    ordered = np.sort(numbers)
    return ordered[np.append(True, ordered[1:] != ordered[:-1])] if len(ordered) else ordered


def shared_clusters(parts: Sequence[Sequence[Any]]) -> list[Sequence[Any]]:
    """Return the parts' clusters under the names that they would have had in one batch.

    Each part lists the names of its clusters. Several clusters of one part may come back with the same name.
    Whoever merges by these names must keep the clusters sorted, as stretches of time are cut in that order.
    """
    names = list({name for part in parts for name in part})
    if names and isinstance(names[0], TimeBin):
        starts = np.array([name.start for name in names])
        bins = _widened(starts, max(name.power for name in names))
        renamed = {name: bins.values[code] for name, code in zip(names, bins.codes.tolist(), strict=True)}
        return [[renamed[name] for name in part] for part in parts]
    each_is_one_group = min(names, default=0) >= MAX_CLUSTERS  # see `_OWN_CLUSTER`
    if each_is_one_group and len(names) <= MAX_CLUSTERS:
        return list(parts)
    # Groups share clusters by the last byte of their hashes, as in `group_clusters`.
    return [[name % MAX_CLUSTERS for name in part] for part in parts]
