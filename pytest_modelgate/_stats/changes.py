"""The rows on which two models differ."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from .._data.batch import Batch
from .._data.coded import Array
from .._data.column import as_key
from .._metrics.kinds import Term
from .._spec.labels import Label, Not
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
    worst: dict[str, list[Any]]  # the columns of those rows
    is_counted: bool  # a row whose score fell a little is listed, but not called broken


@dataclass(frozen=True)
class ChangedRows(Statistic[dict[Label, Changes]]):
    """For each run, by a term of each row. ``sign`` makes a loss of it."""

    view: View
    term: Term
    sign: int
    value: str | None  # the name of the value that the term is, if it is one
    columns: tuple[str, ...] | None  # the slices to list beside the worst rows. None lists no row

    def of_batch(self, batch: Batch, index: RowIndex | None) -> dict[Label, Changes]:
        if (runs := batch.runs) is None:
            return {None: self._changes(batch)} if len(batch) else {}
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
            return [row if batch.ids is None else as_key(batch.ids.at(row)) for row in rows.tolist()]

        broken, fixed = np.flatnonzero(losses > 0), np.flatnonzero(losses < 0)
        worst = broken[:0] if self.columns is None else broken[_largest(losses[broken])]
        listed = {"id": ids(worst), **self._listed(batch[worst])} if len(worst) else {}
        named = (Rows(len(rows), ids(rows[:FIRST_ROWS])) for rows in (broken, fixed))
        return Changes(
            next(named),
            next(named),
            len(batch),
            batch.ids is None,
            losses[worst],
            listed,
            not self.view.score_labels,
        )

    def _listed(self, batch: Batch) -> dict[str, list[Any]]:
        listed = {} if self.value else {"truth": batch.truth.tolist()}
        for word, side in [("old", 1), ("new", 0)]:
            output = batch.outputs[side]
            if self.value:
                listed[f"{word} {self.value}"] = output.values[self.value].tolist()
            else:
                listed[word] = self._predicted(batch, side)
        slices = {name: batch.slices[name].tolist() for name in self.columns or () if name in batch.slices}
        return listed | {
            f"slice {name}" if name in ("id", *listed) else name: each for name, each in slices.items()
        }

    def _predicted(self, batch: Batch, side: int) -> list[Any]:
        output, names = batch.outputs[side], batch.truth.names
        decision = self.view.decisions[side] if self.view.decisions else None
        if decision and names and decision.cutoffs:
            return [
                [names[at] for at in np.flatnonzero(row).tolist()] for row in decision.marked(batch, side)
            ]
        if decision and not names:
            labels = decision.labelled(batch, side)
            shown = labels.lookup(
                lambda label: f"not {label.label}" if isinstance(label, Not) else label, object
            )
            return list(shown.tolist())
        if self.view.score_labels:
            assert output.y_score is not None
            scores = output.y_score
            return list(
                (
                    scores[:, 0]
                    if scores.shape[1] == 1
                    else each_row(batch, self.view, [(self.term, side)])[0]
                ).tolist()
            )
        assert output.y_pred is not None
        return output.y_pred.tolist()

    def merge(self, parts: Sequence[dict[Label, Changes]]) -> dict[Label, Changes]:
        runs = dict.fromkeys(run for part in parts for run in part)
        return {run: _joined([part[run] for part in parts if run in part]) for run in runs}

    def size(self, state: dict[Label, Changes]) -> int:
        return sum(len(changes.losses) for changes in state.values())


def _largest(losses: Array) -> Array:
    """Of equal ones, the earlier first."""
    least = np.partition(losses, -WORST_ROWS)[-WORST_ROWS] if len(losses) > WORST_ROWS else -np.inf
    kept = np.flatnonzero(losses >= least)
    return kept[np.argsort(-losses[kept], kind="stable")[:WORST_ROWS]]


def _joined(parts: Sequence[Changes]) -> Changes:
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
    order, worst = _largest(losses), {}
    for name in dict.fromkeys(name for part in parts for name in part.worst):
        lists = [part.worst.get(name, []) for part in parts]
        column = ids(lists) if name == "id" else [cell for each in lists for cell in each]
        worst[name] = [column[at] for at in order.tolist()]
    broken, fixed = rows([part.broken for part in parts]), rows([part.fixed for part in parts])
    return Changes(broken, fixed, starts[-1], by_position, losses[order], worst, parts[0].is_counted)
