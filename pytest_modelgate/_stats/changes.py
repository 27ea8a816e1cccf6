"""The rows on which two models differ."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from .._data.batch import Batch
from .._data.coded import Array
from .._data.column import Column, as_key
from .._data.nested import Marks
from .._metrics.kinds import Term
from .._spec.labels import Label
from .glimpses import each_row
from .index import RowIndex
from .piece import View
from .plan import Statistic

FIRST_ROWS = 20
WORST_ROWS = 10_000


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
    losses: Array  # by how much each of the worst got worse, falling
    terms: Array  # [row, 2]: their old term and their new
    worst: dict[str, list[Any]]  # the columns of those rows
    is_counted: bool  # a row whose score fell a little is listed, but not called broken
    name: str | None  # of the term, where it is a number that users know


@dataclass(frozen=True)
class ChangedRows(Statistic[dict[Label, Changes]]):
    """For each run, by a term of each row. ``sign`` makes a loss of it."""

    view: View
    term: Term
    sign: int
    name: str | None
    columns: tuple[str, ...] | None  # the slices to list beside the worst rows. None lists no row
    is_value: bool = False  # the term is one of the user's own, and has nothing to do with a truth
    most: int = WORST_ROWS

    def of_batch(self, batch: Batch, index: RowIndex | None) -> dict[Label, Changes]:
        if (runs := batch.runs) is None:
            return {None: self._changes(batch)}
        used = runs.used()
        return {
            run: self._changes(batch[np.flatnonzero(used.codes == at)]) for at, run in enumerate(used.values)
        }

    def collect(self, index: RowIndex) -> dict[Label, Changes]:
        return self.of_batch(index.batch, index)

    def _changes(self, batch: Batch) -> Changes:
        new, old = each_row(batch, self.view, [(self.term, 0), (self.term, 1)])
        with np.errstate(invalid="ignore"):
            losses = self.sign * (new - old) * (True if batch.weights is None else batch.weights > 0)

        def ids(rows: Array) -> list[Label]:
            if batch.ids is None:
                return list(batch.position_of(rows).tolist())
            return [as_key(batch.ids.at(row)) for row in rows.tolist()]

        broken, fixed = np.flatnonzero(losses > 0), np.flatnonzero(losses < 0)
        worst = broken[:0] if self.columns is None else broken[_largest(losses[broken], self.most)]
        terms = np.column_stack([old[worst], new[worst]])
        listed = {"id": ids(worst), **self._listed(batch[worst], terms)} if len(worst) else {}
        named = (Rows(len(rows), ids(rows[:FIRST_ROWS])) for rows in (broken, fixed))
        return Changes(
            next(named),
            next(named),
            len(batch) + batch.ignored,
            batch.ids is None,
            losses[worst],
            terms,
            listed,
            not self.view.score_labels,
            self.name,
        )

    def _listed(self, batch: Batch, terms: Array) -> dict[str, list[Any]]:
        listed = {}
        if not self.is_value:
            old, new = (self._predicted(batch, side) for side in (1, 0))
            listed = {"truth": _cells(batch.truth), "old": old, "new": new}
        if self.name:
            listed[f"old {self.name}"], listed[f"new {self.name}"] = terms.T.tolist()
        slices = {name: _cells(batch.slices[name]) for name in self.columns or () if name in batch.slices}
        return listed | {
            f"slice {name}" if name in ("id", "position", *listed) else name: each
            for name, each in slices.items()
        }

    def _predicted(self, batch: Batch, side: int) -> list[Any]:
        output, names = batch.outputs[side], batch.truth.names
        decision = self.view.decisions[side] if self.view.decisions else None
        if decision and names:
            return _label_lists(decision.marked(batch, side), names)
        if decision and not names:
            return list(decision.labelled(batch, side).lookup(lambda label: label, object).tolist())
        if self.view.score_labels:
            assert output.y_score is not None
            scores = output.y_score
            return _numbers(
                scores[:, 0] if scores.shape[1] == 1 else each_row(batch, self.view, [(self.term, side)])[0]
            )
        assert output.y_pred is not None
        return _cells(output.y_pred)

    def merge(self, parts: Sequence[dict[Label, Changes]]) -> dict[Label, Changes]:
        runs = dict.fromkeys(run for part in parts for run in part)
        return {run: _joined([part[run] for part in parts if run in part], self.most) for run in runs}

    def size(self, state: dict[Label, Changes]) -> int:
        return sum(len(changes.losses) for changes in state.values())


def _numbers(numbers: Array) -> list[Any]:
    """A float32 is given as its owner would write it: 0.3, and not 0.30000001192."""
    return list((numbers.astype(str).astype(float) if numbers.dtype == np.float32 else numbers).tolist())


def _cells(column: Column) -> list[Any]:
    if isinstance(column, Marks) and column.names:
        return _label_lists(column.data, column.names)
    is_plain = isinstance(data := column.data, np.ndarray) and data.ndim == 1 and data.dtype.kind in "iuf"
    return _numbers(np.asarray(data)) if is_plain else column.tolist()


def _label_lists(marks: Any, names: Sequence[Label]) -> list[list[Label]]:
    """A sparse matrix stays sparse."""
    lists: list[list[Label]] = [[] for _ in range(marks.shape[0])]
    for row, at in zip(*(each.tolist() for each in marks.nonzero()), strict=True):
        lists[row].append(names[at])
    return lists


def _largest(losses: Array, most: int) -> Array:
    """Of equal ones, the earlier first."""
    least = np.partition(losses, -most)[-most] if len(losses) > most else -np.inf
    kept = np.flatnonzero(losses >= least)
    return kept[np.argsort(-losses[kept], kind="stable")[:most]]


def _joined(parts: Sequence[Changes], most: int) -> Changes:
    starts, by_position = np.cumsum([0, *(part.rows for part in parts)]).tolist(), parts[0].by_position

    def ids(lists: Sequence[list[Label]]) -> list[Label]:
        return [
            start + row if by_position else row
            for start, rows in zip(starts, lists, strict=False)
            for row in rows
        ]

    def rows(lists: list[Rows]) -> Rows:
        return Rows(sum(each.count for each in lists), ids([each.ids for each in lists])[:FIRST_ROWS])

    losses = np.concatenate([part.losses for part in parts])
    order, worst = _largest(losses, most), {}
    for name in dict.fromkeys(name for part in parts for name in part.worst):
        lists = [part.worst.get(name, []) for part in parts]
        column = ids(lists) if name == "id" else [cell for each in lists for cell in each]
        worst[name] = [column[at] for at in order.tolist()]
    broken, fixed = rows([part.broken for part in parts]), rows([part.fixed for part in parts])
    terms = np.concatenate([part.terms for part in parts])[order]
    return replace(
        parts[0], broken=broken, fixed=fixed, rows=starts[-1], losses=losses[order], terms=terms, worst=worst
    )
