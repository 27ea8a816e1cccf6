"""The rows on which a model is worse or better than its baseline or, without one, at its worst."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import pairwise
from typing import Any

import numpy as np

from .._data.batch import COMPARED_TEXTS, TEST_NAMES, Batch
from .._data.coded import Array
from .._data.column import Column, as_key
from .._data.nested import IndicatorMatrix
from .._data.row_array import RowArray
from .._metrics.base import Term
from .._spec.labels import Label
from .rows import RowView
from .samples import term_values
from .statistic import RowIndex, Statistic, selected

FIRST_ROWS = 20  # how many broken rows, and how many fixed ones, keep their ids
WORST_ROWS = 10_000  # the most rows that keep their cells, for the report's CSV file of worse rows


@dataclass(frozen=True)
class RowIds:
    """How many rows, and the ids of the first few. Rows without ids go by their position, from 0."""

    count: int
    ids: list[Label]


@dataclass(frozen=True)
class RowLoss:
    """What makes a row worse: its ``term`` times ``sign`` has grown."""

    view: RowView
    term: Term
    sign: int  # 1 if a larger term is worse, and -1 if it is better
    name: str | None = None  # what users call the term. With a name, listings show the old and the new term
    # A report's words for a row that got worse, and for one that got better.
    meanings: tuple[str, str] = ("worse than before", "better than before")
    # Whether listings show the truth and the predictions. Set it only where those are labels or numbers,
    # as text and items may never reach a report.
    lists_predictions: bool = False
    kept_arrays: tuple[str, ...] = ()  # the ragged arrays from which the task explains a listed row


@dataclass(frozen=True)
class RowListing:
    """Some rows, and columns of cells for them."""

    positions: Array  # among the rows as the user gave them. They count from the batch's start until `joined`
    tests: list[str] | None  # each row's test, or None unless the rows came from `modelgate.record`
    columns: dict[str, list[Any]]  # all that a report may write
    # What no report may write: ids for the test's `Result`, slices to choose among tied rows, and the texts
    # and kept arrays from which a task explains a row.
    private: dict[str, list[Any]]

    def __len__(self) -> int:
        return len(self.positions)

    @property
    def slices(self) -> list[list[Any]]:
        """Return the private columns that are slices. The names of texts and arrays start with a NUL.

        Use it only on ``Changes.worst``. In ``first_broken`` and ``first_fixed``, it would take the column
        "id" for a slice.
        """
        return [cells for name, cells in self.private.items() if not name.startswith("\0")]

    def kept_array(self, name: str, side: int) -> list[list[Any]]:
        """Return each row's entries in one of the loss's ``kept_arrays``, for one of the two models."""
        return self.private[_array_column(name, side)]

    @property
    def names(self) -> list[Any]:
        """Return what a report calls each row: its test's node id, or else its position."""
        return list(self.positions.tolist() if self.tests is None else self.tests)

    def take(self, rows: Sequence[int]) -> RowListing:
        """Return the listing of these rows, in this order."""
        return RowListing(
            self.positions[list(rows)],
            None if self.tests is None else [self.tests[row] for row in rows],
            {name: [cells[row] for row in rows] for name, cells in self.columns.items()},
            {name: [cells[row] for row in rows] for name, cells in self.private.items()},
        )

    @classmethod
    def joined(cls, parts: Sequence[RowListing], starts: Sequence[int]) -> RowListing:
        """Return the parts as one. ``starts`` has the position of the first row of each part's batch."""
        return cls(
            np.concatenate([part.positions + start for part, start in zip(parts, starts, strict=True)]),
            None if parts[0].tests is None else [test for part in parts for test in part.tests or ()],
            _joined_columns([part.columns for part in parts]),
            _joined_columns([part.private for part in parts]),
        )


def _array_column(name: str, side: int) -> str:
    """Return the name of a kept array's private column. The NUL tells it from those of slices."""
    return f"\0{name} of side {side}"


def _joined_columns(parts: Sequence[dict[str, list[Any]]]) -> dict[str, list[Any]]:
    names = dict.fromkeys(name for part in parts for name in part)
    return {name: [cell for part in parts for cell in part.get(name, ())] for name in names}


@dataclass(frozen=True)
class Changes:
    """The changed rows of one run. A *broken* row's loss grew, and a *fixed* row's shrank."""

    loss: RowLoss
    broken_count: int
    fixed_count: int
    first_broken: RowListing
    first_fixed: RowListing
    worst: RowListing  # the rows that got worse by most
    terms: Array  # [row of worst, 2]: the old term, which is 0 without a baseline, and the new

    @property
    def growth(self) -> Array:
        """Return by how much each of the worst rows got worse."""
        return np.asarray(self.loss.sign * (self.terms[:, 1] - self.terms[:, 0]))

    def take(self, rows: Sequence[int]) -> Changes:
        """Return the changes with only these of the worst rows, in this order."""
        return replace(self, worst=self.worst.take(rows), terms=self.terms[list(rows)])

    @property
    def broken(self) -> RowIds:
        return RowIds(self.broken_count, _ids(self.first_broken))

    @property
    def fixed(self) -> RowIds:
        return RowIds(self.fixed_count, _ids(self.first_fixed))

    @property
    def is_counted(self) -> bool:
        """Return whether the counts of broken and fixed rows are reported.

        They are not if the loss reads ``y_score``, since a row whose score fell a little is hardly broken.
        """
        return not self.loss.view.score_labels


@dataclass(frozen=True)
class ChangesByRun:
    """The state of ``ChangedRows``: the changes of each training run, or of the run None without runs."""

    rows: int  # in all runs, with those that ignore_label left out
    runs: dict[Label, Changes]


@dataclass(frozen=True)
class ChangedRows(Statistic[ChangesByRun]):
    """Counts the rows whose loss grew or shrank, and lists the ``most`` whose loss grew most.

    ``is_paired`` says that there is a baseline. Without one, it lists the rows of highest loss, and the
    counts only say how many losses are defined and how many are negative.
    """

    loss: RowLoss
    most: int  # 0 where no report will list the worst rows
    slices: tuple[str, ...] = ()  # columns whose values are kept, so that a report can cover their slices
    is_paired: bool = True

    def of_batch(self, batch: Batch, index: RowIndex | None) -> ChangesByRun:
        """Return a state even with no row in scope, as ``merge`` places rows by each batch's length."""
        old, new = self._old_and_new_terms(batch)
        with np.errstate(invalid="ignore"):
            growth = self.loss.sign * (new - old)  # [row]: positive where the row got worse

        # Without a baseline, any row that has a loss may be among the worst.
        is_worse = growth > 0 if self.is_paired else ~np.isnan(growth)
        is_in_scope = self._is_in_scope(batch, index)
        is_broken = is_in_scope & is_worse
        is_fixed = is_in_scope & (growth < 0)

        runs = {}
        for run, is_in_run in _masks_of_runs(batch).items():
            broken = np.flatnonzero(is_broken & is_in_run)
            fixed = np.flatnonzero(is_fixed & is_in_run)
            worst = broken[_largest(growth[broken], self.most)]
            terms = np.column_stack([old[worst], new[worst]])  # [row of worst, 2]
            if len(worst):
                listing = self._with_cells(batch, worst, terms)
            else:  # no row needs cells, so the lazy columns of slices and `show` stay unread
                listing = _listing(batch, worst, columns={}, private={})
            runs[run] = Changes(
                self.loss,
                broken_count=len(broken),
                fixed_count=len(fixed),
                first_broken=_with_ids(batch, broken[:FIRST_ROWS]),
                first_fixed=_with_ids(batch, fixed[:FIRST_ROWS]),
                worst=listing,
                terms=terms,
            )
        return ChangesByRun(len(batch) + batch.ignored, runs)

    @property
    def _sides(self) -> tuple[int, ...]:
        """The candidate's side, and then the baseline's if there is one."""
        return (0, 1) if self.is_paired else (0,)

    def collect(self, index: RowIndex) -> ChangesByRun:
        """Only there because ``Statistic`` requires it: a pass calls ``of_batch``."""
        return self.of_batch(index.batch, index)

    def _old_and_new_terms(self, batch: Batch) -> tuple[Array, Array]:
        """Return the baseline's term [row], which is 0 without a baseline, and the candidate's."""
        terms = [(self.loss.term, side) for side in self._sides]
        by_side = term_values(batch, self.loss.view, terms)
        new = by_side[0]
        old = by_side[1] if self.is_paired else np.zeros(len(new))
        return old, new

    def _is_in_scope(self, batch: Batch, index: RowIndex | None) -> Any:
        """Return which rows are in the scope and have weight: a mask [row], or one bool for all."""
        is_in_scope: Any = index is not None  # None: no row is in scope, or a column of it is missing
        if is_in_scope and self.scope.where:
            is_in_scope = selected(batch, self.scope)
        if batch.weights is not None:
            is_in_scope = is_in_scope & (batch.weights > 0)
        return is_in_scope

    def _with_cells(self, batch: Batch, rows: Array, terms: Array) -> RowListing:
        """Return the listing of these rows with their cells. ``terms`` is [row, 2], the old and the new."""
        listed = batch[rows]
        private = {name: listed.shown[name].tolist() for name in COMPARED_TEXTS if name in listed.shown}
        private |= {name: listed.slices[name].tolist() for name in self.slices if name in listed.slices}
        for side, output in enumerate(listed.outputs[: len(self._sides)]):
            for name in self.loss.kept_arrays:
                private[_array_column(name, side)] = _entries_by_row(output.arrays[name])
        return _listing(batch, rows, self._reported_cells(listed, terms), private)

    def _reported_cells(self, batch: Batch, terms: Array) -> dict[str, list[Any]]:
        """Return all that a report may write of these rows: labels, numbers, and the columns of ``show``."""
        columns = {}
        if self.loss.lists_predictions:
            old_side = 1 if self.is_paired else 0  # without a baseline, "old" only repeats "new"
            old, new = self._predicted(batch, old_side), self._predicted(batch, side=0)
            columns = {"truth": _cells(batch.truth), "old": old, "new": new}
        if name := self.loss.name:
            columns[f"old {name}"], columns[f"new {name}"] = terms.T.tolist()
        for shown_name in batch.shown:
            if shown_name in (TEST_NAMES, *COMPARED_TEXTS):  # these are not from the user's `show`
                continue
            heading = shown_name
            while heading in ("position", "test", *columns):  # a report has these headings already
                heading = f"shown {heading}"
            columns[heading] = _cells(batch.shown[shown_name])
        return columns

    def _predicted(self, batch: Batch, side: int) -> list[Any]:
        """Return one model's label, labels, score or number for each row."""
        view, output = self.loss.view, batch.outputs[side]
        if view.decisions and batch.truth.names:  # multilabel: the truth has a named column for each label
            return _label_lists(view.decisions[side].indicators_of(batch, side), batch.truth.names)
        if view.decisions:
            labels = view.decisions[side].labels_of(batch, side)
            return list(labels.lookup(lambda label: label, object).tolist())
        if view.score_labels:  # the loss reads y_score
            assert output.y_score is not None
            if output.y_score.shape[1] == 1:
                return _numbers(output.y_score[:, 0])
            # Of a score for each class, show the true class's, which is the loss's term.
            return _numbers(term_values(batch, view, [(self.loss.term, side)])[0])
        assert output.y_pred is not None
        return _cells(output.y_pred)

    def merge(self, parts: Sequence[ChangesByRun]) -> ChangesByRun:
        *starts, rows = np.cumsum([0, *(part.rows for part in parts)]).tolist()
        runs = {}
        for run in dict.fromkeys(run for part in parts for run in part.runs):
            having = [number for number, part in enumerate(parts) if run in part.runs]
            runs[run] = self._joined([parts[at].runs[run] for at in having], [starts[at] for at in having])
        return ChangesByRun(rows, runs)

    def _joined(self, parts: Sequence[Changes], starts: Sequence[int]) -> Changes:
        def first(listings: Sequence[RowListing]) -> RowListing:
            joined = RowListing.joined(listings, starts)
            return joined.take(range(min(len(joined), FIRST_ROWS)))

        terms = np.concatenate([part.terms for part in parts])
        order = _largest(np.concatenate([part.growth for part in parts]), self.most)
        return replace(
            parts[0],
            broken_count=sum(part.broken_count for part in parts),
            fixed_count=sum(part.fixed_count for part in parts),
            first_broken=first([part.first_broken for part in parts]),
            first_fixed=first([part.first_fixed for part in parts]),
            worst=RowListing.joined([part.worst for part in parts], starts).take(order.tolist()),
            terms=terms[order],
        )

    def size(self, state: ChangesByRun) -> int:
        return sum(len(changes.worst) for changes in state.runs.values())


def _masks_of_runs(batch: Batch) -> dict[Label, Any]:
    """Return a mask [row] for each run that has rows. Without runs, all rows are in the run None."""
    if batch.runs is None:
        return {None: True}
    used = batch.runs.without_unused()
    return {run: used.codes == code for code, run in enumerate(used.values)}


def _listing(
    batch: Batch, rows: Array, columns: dict[str, list[Any]], private: dict[str, list[Any]]
) -> RowListing:
    row_names = batch.shown.get(TEST_NAMES)
    tests = None if row_names is None else [row_names.at(row) for row in rows.tolist()]
    return RowListing(batch.position_of(rows), tests, columns, private)


def _with_ids(batch: Batch, rows: Array) -> RowListing:
    private = {} if batch.ids is None else {"id": [as_key(batch.ids.at(row)) for row in rows.tolist()]}
    return _listing(batch, rows, columns={}, private=private)


def _entries_by_row(array: RowArray) -> list[list[Any]]:
    """Return a ragged array as a list for each row, with labels in place of their codes."""
    entries = array.numbers.tolist()
    if array.labels is not None:
        entries = [array.labels[code] for code in entries]
    bounds = [*array.starts.tolist(), len(entries)]
    return [entries[start:end] for start, end in pairwise(bounds)]


def _ids(listing: RowListing) -> list[Label]:
    """Return the ids that ``_with_ids`` kept or, for rows without ids, their positions."""
    return listing.private.get("id", listing.positions.tolist())


def _largest(values: Array, most: int) -> Array:
    """Return the indices of the ``most`` largest values, largest first. Of equals, the earlier is first."""
    if not most:
        return np.arange(0)
    # A partition finds the least value that can be listed, so that only those from it upwards are sorted.
    least = np.partition(values, -most)[-most] if len(values) > most else -np.inf
    kept = np.flatnonzero(values >= least)
    falling = np.argsort(-values[kept], kind="stable")
    return kept[falling[:most]]


def _numbers(numbers: Array) -> list[Any]:
    """Return Python numbers. A float32 is given as its owner would write it: 0.3, not 0.30000001192."""
    return list((numbers.astype(str).astype(float) if numbers.dtype == np.float32 else numbers).tolist())


def _cells(column: Column) -> list[Any]:
    """Return a column as Python values, with a list of labels for each row of a multilabel one."""
    if isinstance(column, IndicatorMatrix) and column.names:
        return _label_lists(column.data, column.names)
    data = column.data
    if isinstance(data, np.ndarray) and data.ndim == 1 and data.dtype.kind in "iuf":
        return _numbers(data)
    return column.tolist()


def _label_lists(indicators: Any, names: Sequence[Label]) -> list[list[Label]]:
    """Return the labels of each row of an indicator matrix, without making a sparse one dense."""
    lists: list[list[Label]] = [[] for _ in range(indicators.shape[0])]
    rows, columns = indicators.nonzero()
    for row, column in zip(rows.tolist(), columns.tolist(), strict=True):
        lists[row].append(names[column])
    return lists
