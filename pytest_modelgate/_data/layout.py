"""How a batch is made: from a ``Table`` of columns, and a ``Layout`` that says what each column is for."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any, TypeAlias

import numpy as np

from .._common.errors import InputError
from .._common.text import quoted, suggestion
from .._spec.labels import id_part
from .._spec.roles import ROLES, CellType, Role
from .batch import Batch, LazyColumns, Output, checked_matrix, checked_scores, checked_values, no_truth
from .coded import Array, constant, encode
from .column import Column, RowLocator
from .containers import to_array
from .nested import Nested, any_column, dense, is_sparse, nested_rows
from .reading import ReadOptions
from .times import as_times, datetime_array

ColumnName: TypeAlias = Any  # text or, in a data frame, also a number
ColumnsByClass: TypeAlias = Any  # one column's name, or a mapping from each class to its own column


@dataclass
class Table:
    """Some rows of the columns that were asked for, in the containers that the user had them in."""

    columns: dict[ColumnName, Any]
    rows: int
    locator: RowLocator
    # How many further rows were dropped for having no truth, such as TREC queries that nobody judged.
    left_out: int = field(default=0, kw_only=True)

    def title(self, name: ColumnName, argument: str, /) -> str:
        """Return what an error calls this column. ``argument`` is the one that named it, such as y_true."""
        return f"column {name!r} ({argument})"

    def column(self, name: ColumnName, cell_type: CellType, title: str) -> Column:
        """Return a column of single values, which errors call ``title``.

        ``cell_type`` is for the subclasses whose cells are text, and says how to read them.
        """
        return Column.of(self.columns[name], title, self.locator)

    def nested(self, name: ColumnName) -> Any:
        """Return a column that has several values in each row, as a matrix or a list. Else return None."""
        return nested_rows(self.columns[name])

    def outcome(self, name: ColumnName, cell_type: CellType, title: str) -> Column:
        """Return the truth, the predictions or a shown column, any of which may have several values a row."""
        raw = self.columns[name]
        # It is a Column already where y_true and y_pred were mappings from queries to items.
        return raw if isinstance(raw, Column) else any_column(raw, title, self.locator)

    def head(self, rows: int) -> Table:
        columns = {name: column[:rows] for name, column in self.columns.items()}
        return replace(self, columns=columns, rows=min(rows, self.rows))


def columns_of(named: ColumnsByClass) -> Iterable[ColumnName]:
    """Return the names in one column's name, a tuple of names, or a mapping from class to name."""
    if isinstance(named, Mapping):
        return named.values()
    if named is None:
        return ()
    return named if isinstance(named, tuple) else (named,)


def id_texts(columns: Sequence[Column]) -> Array:
    """Return each row's cells as one text, as in "north|2024-01-01|3".

    Baselines store digests of these, so the spelling can never change.
    """
    first, *others = (column.require_complete().keys for column in columns)
    if not others:
        return first.lookup(str, object)  # a lone column needs no escaping of "|"
    texts = first.lookup(id_part, object)
    for keys in others:
        texts = texts + keys.lookup(lambda key: f"|{id_part(key)}", object)
    return texts


def no_column(name: object, known: Any) -> str:
    """Return the message for a column that is not among the ``known`` ones."""
    return f"data has no column {quoted(name)}. {suggestion(name, known)}"


@dataclass(frozen=True)
class OutputColumns:
    """The columns of one model's predictions."""

    y_pred: ColumnsByClass
    scores: tuple[ColumnName, ...]  # one for each class, or a single one: see `score_matrix`
    values: Mapping[str, ColumnName]  # the user's own numbers for each row, such as a latency, by name
    scalars: Mapping[str, float]  # the values that are one number, and need no column


@dataclass(frozen=True)
class Layout:
    """Says which columns hold the truth, each model's predictions, the roles, the slices and ``show``."""

    y_true: ColumnsByClass
    outputs: tuple[OutputColumns, ...]  # the candidate's, and then the baseline's if it is in the same table
    roles: Mapping[str, ColumnName]  # keyed by Role.argument. A role of several columns has a tuple of names
    slices: Mapping[str, ColumnName] | None  # by the name that gates use. None lets gates name any column
    shown: Mapping[str, ColumnName]  # the columns of `show`, which only reports read

    def required(self, reading: ReadOptions) -> dict[ColumnName, CellType]:
        """Return the columns that every table must have, each with the type of its cells."""
        cell_types: dict[ColumnName, CellType] = {}
        for named in (self.y_true, *(output.y_pred for output in self.outputs)):
            cell_type = "number" if isinstance(named, Mapping) else reading.cell_type
            cell_types |= dict.fromkeys(columns_of(named), cell_type)
        others: list[tuple[Iterable[ColumnName], CellType]] = [
            *((output.scores, "number") for output in self.outputs),
            *((output.values.values(), "value") for output in self.outputs),
            *((columns_of(self.roles.get(role.argument)), role.cell_type) for role in ROLES),
            ((self.slices or {}).values(), "key"),
            (self.shown.values(), "shown"),
        ]
        for names, cell_type in others:
            for name in names:
                cell_types.setdefault(name, cell_type)  # a column with two uses keeps the type of its first
        return cell_types

    def slice_columns(self, reading: ReadOptions) -> dict[str, ColumnName]:
        """Return the column of each slice: all that were passed as ``slices``, or else those of the gates."""
        return {name: name for name in reading.slices} if self.slices is None else dict(self.slices)

    def batch(self, table: Table, reading: ReadOptions) -> Batch:
        """Return the table's rows, checked as far as can be done without knowing the task."""
        truth = (
            no_truth(table.rows) if self.y_true is None else _outcome(table, self.y_true, "y_true", reading)
        )
        outputs = tuple(_output(table, columns, reading) for columns in self.outputs)
        roles = {
            role.field: role.check(_role_column(table, self.roles[role.argument], role))
            for role in ROLES
            if role.argument in self.roles
        }
        slices = {
            name: partial(_slice, table, column) for name, column in self.slice_columns(reading).items()
        }
        shown = {
            name: partial(_possibly_nested_column, table, column, cell_type="shown", argument="show")
            for name, column in self.shown.items()
        }
        return Batch(
            truth,
            outputs,
            **roles,
            slices=LazyColumns(slices),
            shown=LazyColumns(shown),
            ignored=table.left_out,
        )


def _role_column(table: Table, named: ColumnName | tuple[ColumnName, ...], role: Role) -> Column:
    """Return the column of a role. Several columns of ids or groups are joined into one."""
    if role.is_time:
        instants = datetime_array(table.columns[named])
        if instants is None:  # its type is not that of dates, as with numbers or text
            column = _column(table, named, role.cell_type, role.argument)
        else:
            column = Column(instants, table.title(named, role.argument), table.locator)
        return replace(column, data=as_times(column))
    columns = [_column(table, name, role.cell_type, role.argument) for name in columns_of(named)]
    if len(columns) == 1:
        return columns[0]
    columns = list(map(role.check, columns))  # once joined, a bad cell would no longer show
    return Column(encode(id_texts(columns)), role.argument, table.locator, from_text=columns[0].from_text)


def _column(table: Table, name: ColumnName, cell_type: CellType, argument: str) -> Column:
    return table.column(name, cell_type, table.title(name, argument))


def _possibly_nested_column(table: Table, name: ColumnName, cell_type: CellType, argument: str) -> Column:
    return table.outcome(name, cell_type, table.title(name, argument))


def _slice(table: Table, name: ColumnName) -> Column:
    if name not in table.columns:  # a JSON record may leave out what it lacks
        return Column(constant(None, table.rows), name)
    return _column(table, name, cell_type="key", argument="slice")


def _outcome(table: Table, named: ColumnsByClass, argument: str, reading: ReadOptions) -> Column:
    """Return ``y_true`` or ``y_pred``, from one column or from a column for each class."""
    if isinstance(named, Mapping):
        return Nested.of_columns(
            {label: _column(table, name, "value", argument) for label, name in named.items()}, argument
        )
    return _possibly_nested_column(table, named, reading.cell_type, argument).require_complete()


def _output(table: Table, columns: OutputColumns, reading: ReadOptions) -> Output:
    """Return one model's predictions in a table."""
    y_pred = None if columns.y_pred is None else _outcome(table, columns.y_pred, "y_pred", reading)
    scores = score_matrix(table, columns.scores)
    if scores is None and columns.scores:  # each column then holds one score a row
        scores = checked_scores([_column(table, name, "number", "y_score") for name in columns.scores])
    values = {
        name: checked_values(_column(table, column, cell_type="value", argument="values"))
        for name, column in columns.values.items()
    }
    scalars = {name: np.broadcast_to(number, table.rows) for name, number in columns.scalars.items()}
    return Output(y_pred, scores, values | scalars)


def score_matrix(table: Table, columns: tuple[ColumnName, ...]) -> Array | None:
    """Return the scores as [row, class] if one column holds those of all classes, and else None."""
    if len(columns) != 1 or (rows := table.nested(columns[0])) is None:
        return None
    title = table.title(columns[0], "y_score")
    if isinstance(rows, list):  # unlike those of a matrix, its rows may differ in length
        lengths = [
            len(cell) if hasattr(cell, "__len__") and not isinstance(cell, Mapping) else 0 for cell in rows
        ]
        for row, length in enumerate(lengths):
            if length == 0 or length != lengths[0]:
                raise InputError(
                    f"{title} has no list of a score for each class at {table.locator.describe(row)}. "
                    "Mend it."
                )
    matrix = dense(rows) if is_sparse(rows) else to_array(rows, title)
    return checked_matrix(matrix, title, table.locator)
