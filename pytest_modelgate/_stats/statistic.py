"""Statistics: what one pass over the rows collects, by slice and cluster, and how batches are merged."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Generic, TypeAlias, TypeVar

import numpy as np

from .._data.batch import Batch
from .._data.coded import Array, Coded, constant, cross_codes
from .._data.column import MAX_SLICES, PEEK_ROWS, Column, too_many_slices
from .._data.ranges import search_slices
from .._spec.labels import Label, LabelIndex
from .._spec.model import Scope, allowed_values
from .clusters import group_clusters, spread_rows, time_bins

Key: TypeAlias = tuple[Label, ...]  # a slice's value in each column of `by`, and then its run, if any


@dataclass(frozen=True)
class RowIndex:
    """The rows of a batch that a scope selects, with each row's slice and cluster.

    ``batch`` has no row of weight 0. ``slices`` still names a slice whose rows all have that weight.
    """

    batch: Batch
    slices: Coded  # its values are `Key`s
    # "time" or "rows" where a check has several kinds of noise and this is for one of them: see
    # `Scope.clusters`. None takes the batch's groups, or else its time.
    clustering: str | None = None
    time_edges: tuple[float, ...] = ()  # the scope's `time_edges`

    @cached_property
    def _grouped(self) -> tuple[Coded, Array]:
        """Each row's cluster of groups, and the hashes of the distinct groups."""
        if self.batch.groups is None:
            return constant(0, len(self.batch)), np.empty(0, np.uint64)
        return group_clusters(self.batch.groups)

    @property
    def groups(self) -> Array:
        """The hashes of the distinct groups, by which a group that spans batches is counted once."""
        _, hashes = self._grouped
        return hashes

    @cached_property
    def time_bins(self) -> Coded:
        assert self.batch.time is not None
        return time_bins(self.batch.time, self.time_edges)

    @property
    def is_by_time(self) -> bool:
        """Whether the clusters are bins of time. Groups come first, unless the scope asks for time."""
        is_default = self.clustering is None and self.batch.groups is None
        return self.batch.time is not None and (is_default or self.clustering == "time")

    @property
    def clusters(self) -> Coded:
        """Each row's cluster. Independent rows are all in one."""
        if self.clustering == "rows":
            return self.row_clusters
        if self.is_by_time:
            return self.time_bins
        clusters, _ = self._grouped
        return clusters

    @cached_property
    def row_clusters(self) -> Coded:
        """Like ``clusters``, but independent rows are spread over many clusters.

        It is for metrics such as mAP, whose only interval is the jackknife's, even without groups.
        """
        batch = self.batch
        rows_share_noise = batch.groups is not None or batch.time is not None
        if rows_share_noise and self.clustering != "rows":
            return self.clusters
        # By its id, a row gets the same cluster in whatever order the rows come.
        if batch.ids is not None:
            clusters, _ = group_clusters(Column(batch.ids.hashes(), "ids"))
            return clusters
        return spread_rows(batch.start, len(batch))


def selected(batch: Batch, scope: Scope) -> Array:
    """Return whether each row meets the scope's ``where``."""
    matches = np.ones(len(batch), bool)
    for name, wanted in scope.where:
        column = batch.slices[name].slices(name)
        index = LabelIndex(column.values)
        wanted_codes = [code for code in map(index.find, allowed_values(wanted)) if code is not None]
        is_wanted = np.zeros(len(column.values), bool)  # [code]
        is_wanted[wanted_codes] = True
        matches &= is_wanted.take(column.codes)
    return matches


def index_rows(batch: Batch, scope: Scope) -> RowIndex | None:
    """Return the rows of a batch that are in a scope, by slice, or None if there are none."""
    if not len(batch) or any(name not in batch.slices for name in scope.columns):
        return None  # a missing column is reported after the pass, by `Evaluation.index`
    # A search cuts numbers into ranges. It does so before `where`, which thus cannot change a slice's name.
    columns = [
        search_slices(batch.slices[name]) if scope.is_search else batch.slices[name].slices(name)
        for name in scope.by
    ]
    if scope.where:
        if not len(rows := np.flatnonzero(selected(batch, scope))):
            return None
        batch, columns = batch[rows], [column[rows] for column in columns]
    if batch.runs is not None:
        columns.append(batch.runs)
    slices = _crossed(columns, len(batch), scope)
    if batch.weights is not None and not batch.weights.all():
        rows = np.flatnonzero(batch.weights)
        batch, slices = batch[rows], slices[rows]
    return RowIndex(batch, slices, scope.clusters, scope.time_edges)


def _crossed(columns: Sequence[Coded], rows: int, scope: Scope) -> Coded:
    """Return each row's combination of the columns' values, which is its slice's key."""
    if not columns:
        return constant((), rows)
    if len(columns) == 1:
        only = columns[0].without_unused()
        return Coded(only.codes, [(value,) for value in only.values])
    sizes = [len(column.values) for column in columns]
    possible = int(np.prod(sizes, dtype=float))
    if possible <= MAX_SLICES:
        # The columns' codes become the digits of one number, which takes no sorting. MAX_SLICES fits int16.
        numbers = columns[0].codes.astype(np.int16)
        for column in columns[1:]:
            numbers *= len(column.values)
            np.add(numbers, column.codes, out=numbers, casting="unsafe")
        occurring = Coded(numbers, range(possible)).without_unused()
        codes = occurring.codes
        codes_by_column = np.unravel_index(np.array(occurring.values), sizes)
    else:
        by_columns = columns[: len(scope.by)]  # without the runs, which do not count towards the limit
        if rows > PEEK_ROWS:  # too many slices often show in the first rows, which are quick to check
            _check_combinations([column[:PEEK_ROWS] for column in by_columns], scope)
        _check_combinations(by_columns, scope)
        codes, example_rows = cross_codes(columns)
        codes_by_column = tuple(column.codes[example_rows] for column in columns)
    # `codes` is [row], and `codes_by_column` is [column][slice].
    values_by_column = (
        [column.values[code] for code in of_column.tolist()]
        for column, of_column in zip(columns, codes_by_column, strict=True)
    )
    return Coded(codes, list(zip(*values_by_column, strict=True)))


def _check_combinations(columns: Sequence[Coded], scope: Scope) -> None:
    _, example_rows = cross_codes(columns)  # one for each combination
    check_slices(len(example_rows), scope)


def check_slices(count: int, scope: Scope) -> None:
    """Refuse more slices than a gate can have. A search checks its own, higher limit: ``MAX_SEARCHED``."""
    if count > MAX_SLICES and not scope.is_search:
        raise too_many_slices(scope.by)


S = TypeVar("S")


@dataclass(frozen=True)
class Statistic(ABC, Generic[S]):
    """Something that is collected from each batch and then merged, such as counts or sums.

    ``S`` is the type of its state. Equal statistics are collected once, so that metrics share them.
    """

    scope: Scope

    @abstractmethod
    def collect(self, index: RowIndex) -> S:
        """Return the state of one batch's rows."""

    @abstractmethod
    def merge(self, parts: Sequence[S]) -> S:
        """Return the state of several batches, which come in the order of their rows."""

    def size(self, state: S) -> int:
        """Return roughly how many numbers a state holds, which decides how often states are merged."""
        return 1

    def of_batch(self, batch: Batch, index: RowIndex | None) -> S | None:
        """Return a batch's state, or None if it has no row in scope. Override it to see all rows."""
        return self.collect(index) if index is not None and len(index.batch) else None

    @property
    def family(self) -> Hashable:
        """A key that is equal for statistics which can be collected as one.

        ``Sums`` that differ only in their terms are of one family, and ``joined`` has the terms of both.
        """
        return self

    def joined(self, other: Any) -> Statistic[S]:
        """Return a statistic that serves both this one and another of its family."""
        return self


@dataclass(frozen=True)
class Pass:
    """One pass over the rows.

    Its *summary* is a list of each statistic's state, with None where no row with weight is in scope.
    """

    statistics: tuple[Statistic[Any], ...]

    def summarise(self, batch: Batch) -> list[Any]:
        states: list[Any] = [None] * len(self.statistics)
        for scope in dict.fromkeys(statistic.scope for statistic in self.statistics):
            index = index_rows(batch, scope)
            for at, statistic in enumerate(self.statistics):
                if statistic.scope == scope:
                    states[at] = statistic.of_batch(batch, index)
        return states

    def merge(self, parts: Sequence[list[Any]]) -> list[Any]:
        merged = []
        for statistic, *state_by_part in zip(self.statistics, *parts, strict=True):
            states = [state for state in state_by_part if state is not None]
            merged.append(statistic.merge(states) if states else None)
        return merged

    def size(self, summary: list[Any]) -> int:
        return sum(
            statistic.size(state)
            for statistic, state in zip(self.statistics, summary, strict=True)
            if state is not None
        )
