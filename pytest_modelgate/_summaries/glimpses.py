"""Small summaries that no metric reads: what kind of data this is, which rows changed, and points to plot."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from .._data.batch import Batch
from .._data.coded import Array, Coded
from .._data.column import Column, as_key
from .._spec.labels import Label, plain_label
from .decisions import Decision, is_right
from .plan import Request

FIRST_ROWS = 20
SAMPLE_ROWS = 4000
FEW_VALUES = 20


@dataclass(frozen=True)
class Glance:
    """Up to one more than ``FEW_VALUES`` of a column's distinct values, and what kinds it holds."""

    values: frozenset[Label]
    has_text: bool
    has_fractions: bool


@dataclass(frozen=True)
class Glances(Request[list[Glance]]):
    """Of the truth and the predictions."""

    def summarise(self, batch: Batch, groups: Coded) -> list[Glance]:
        return [_glance(column) for column in (batch.truth, batch.outputs[0].y_pred) if column is not None]

    def merge(self, parts: Sequence[list[Glance]]) -> list[Glance]:
        return [
            Glance(
                frozenset(list(frozenset().union(*(one.values for one in same)))[: FEW_VALUES + 1]),
                any(one.has_text for one in same),
                any(one.has_fractions for one in same),
            )
            for same in zip(*parts, strict=True)
        ]


def _glance(column: Column) -> Glance:
    data = column.data
    if isinstance(data, Coded):
        values = list(map(as_key, data.values))
        kinds = set(map(type, values))
        return Glance(frozenset(values[: FEW_VALUES + 1]), str in kinds, float in kinds)
    head = data[:SAMPLE_ROWS]
    has_fractions = data.dtype.kind == "f" and any((part != np.floor(part)).any() for part in (head, data))
    found = np.unique(head).tolist()
    if len(found) <= FEW_VALUES and len(data) > len(head):
        # The values of the codes include some that no row holds, unless the first rows showed them all.
        coded = column.coded
        found = found if len(coded.values) == len(found) else list(coded.used().values)
    return Glance(frozenset(map(plain_label, found[: FEW_VALUES + 1])), False, has_fractions)


@dataclass(frozen=True)
class Rows:
    """How many rows, and the ids of the first few. Rows without ids go by their position, from 0."""

    count: int
    ids: list[Label]


@dataclass(frozen=True)
class Changes:
    broken: Rows
    fixed: Rows
    rows: int
    by_position: bool


@dataclass(frozen=True)
class ChangedRows(Request[Changes]):
    """Rows that only one of two models gets right. Without decisions: those whose error grew or shrank."""

    decisions: tuple[Decision, ...]

    def summarise(self, batch: Batch, groups: Coded) -> Changes:
        if self.decisions:
            pairs = zip(self.decisions, batch.outputs, strict=True)
            new, old = (~is_right(batch.truth.labels, decision.apply(output)) for decision, output in pairs)
        else:
            truth = batch.truth.numbers.astype(np.float64, copy=False)
            with np.errstate(over="ignore"):
                new, old = (
                    np.abs(output.y_pred.numbers - truth) for output in batch.outputs if output.y_pred
                )

        def rows(changed: Array) -> Rows:
            positions = np.flatnonzero(changed)
            first = positions[:FIRST_ROWS].tolist()
            return Rows(len(positions), [as_key(batch.ids.at(row)) for row in first] if batch.ids else first)

        return Changes(rows(new > old), rows(new < old), len(batch), batch.ids is None)

    def merge(self, parts: Sequence[Changes]) -> Changes:
        starts = np.cumsum([0, *(part.rows for part in parts)]).tolist()
        by_position = parts[0].by_position

        def joined(lists: list[Rows]) -> Rows:
            ids = [
                start + row if by_position else row
                for start, rows in zip(starts, lists, strict=False)
                for row in rows.ids
            ]
            return Rows(sum(rows.count for rows in lists), ids[:FIRST_ROWS])

        broken, fixed = joined([part.broken for part in parts]), joined([part.fixed for part in parts])
        return Changes(broken, fixed, starts[-1], by_position)


@dataclass(frozen=True)
class Points(Request[Array]):
    """A uniform sample of rows: a random priority, the truth and the prediction.

    The lowest priorities stay.
    """

    def summarise(self, batch: Batch, groups: Coded) -> Array:
        predicted = batch.outputs[0].y_pred
        assert predicted is not None
        random = np.random.default_rng([len(batch), abs(hash(predicted.numbers[0].item()))])
        rows = random.choice(len(batch), min(len(batch), SAMPLE_ROWS), replace=False)
        # The lowest of len(batch) uniform priorities, drawn without making the others.
        lowest = np.cumsum(random.exponential(size=len(rows)) / (len(batch) - np.arange(len(rows))))
        return np.stack([lowest, batch.truth.numbers[rows], predicted.numbers[rows]], axis=1)

    def merge(self, parts: Sequence[Array]) -> Array:
        points = np.concatenate(parts)
        return points[np.argsort(points[:, 0])[:SAMPLE_ROWS]]
