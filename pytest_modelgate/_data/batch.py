"""``Batch``: checked rows, with the truth and each model's predictions. Every source yields these."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from typing import Any, TypeAlias

import numpy as np

from .._common.errors import InputError
from .._common.text import quoted
from .._metrics.base import OperatingPoint
from .._spec.labels import Label, LabelIndex
from .._spec.roles import ROLES
from .coded import Array, Coded, concatenate, constant, is_finite
from .column import JOINED_LOCATOR, Column, RowLocator
from .logits import unsaturated
from .nested import Nested, cells_of
from .row_array import RowArray

# The largest weight must lie between this and its inverse, so that sums of squares stay far within float64.
SAFE_TO_SQUARE = 1e60
# A leading \0 keeps these names apart from those of the user's columns.
TEST_NAMES = "\0test"  # the column of `shown` that names each recorded row's test
# The columns of `shown` with the truth and the output as given, so that the report can mark differences.
COMPARED_TEXTS = ("\0references", "\0output")
RowSelection: TypeAlias = Array | slice


@dataclass(frozen=True)
class OutputSchema:
    """Which outputs one model has and their settings, as far as is known before the rows are read."""

    has_pred: bool
    score_width: int = 0  # how many columns y_score has
    score_names: tuple[Label, ...] | None = None  # the header or class of each of those columns
    names_are_classes: bool = False  # score_names are known to be classes, and not just headers
    truth_names: tuple[Label, ...] | None = None  # the headers of a truth with a column for each class
    cutoff: float | OperatingPoint | None = None  # given with these predictions. None leaves it to the model
    logits: bool | None = None  # whether y_score holds logits. None leaves it to the model's setting
    values: tuple[str, ...] = ()  # the names of the numbers that the user computed, such as a latency
    scalars: frozenset[str] = frozenset()  # the values that are one number, which every row repeats
    # How many training runs this model has, if known. Where the other model has more, this model's runs are
    # repeated to pair with them.
    runs: int | None = None
    is_stored: bool = False  # read from a baseline's file, which may hold True as 1, for example
    arrays: frozenset[str] = frozenset()  # the named arrays that were made of its rows, or stored
    is_fitted: bool = False  # the scores are a fitted estimator's, so two columns stand for one binary score


@dataclass(frozen=True)
class Output:
    """One model's predictions for a batch. ``y_score`` is [row, column], and each value is [row]."""

    y_pred: Column | None
    y_score: Array | None
    values: Mapping[str, Array] = field(default_factory=dict)
    logits: Array | None = None  # what y_score was made from, if it was
    is_softmax: bool = False  # y_score is the softmax of those logits, and not their sigmoid
    arrays: Mapping[str, RowArray] = field(default_factory=dict)  # per-row numbers that the task computed

    @cached_property
    def order_scores(self) -> Array | None:
        """``y_score`` for ranking rows, in which confident logits do not tie at 0 or 1."""
        if self.y_score is None or self.logits is None:
            return self.y_score
        return unsaturated(self.y_score, self.logits, is_softmax=self.is_softmax)

    def __getitem__(self, rows: RowSelection) -> Output:
        values = {name: column[rows] for name, column in self.values.items()}
        y_pred, y_score, logits = (_take(part, rows) for part in (self.y_pred, self.y_score, self.logits))
        arrays = {name: array[rows] for name, array in self.arrays.items()}
        return Output(y_pred, y_score, values, logits=logits, is_softmax=self.is_softmax, arrays=arrays)

    @classmethod
    def joined(cls, parts: Sequence[Output]) -> Output:
        """Return the parts' rows one after another."""
        all_have_logits = all(part.logits is not None for part in parts)
        return cls(
            y_pred=_join([part.y_pred for part in parts]),
            y_score=_join([part.y_score for part in parts]),
            values={name: _join([part.values[name] for part in parts]) for name in parts[0].values},
            logits=_join([part.logits for part in parts]) if all_have_logits else None,
            is_softmax=parts[0].is_softmax,
            arrays={name: RowArray.joined([part.arrays[name] for part in parts]) for name in parts[0].arrays},
        )


class LazyColumns(Mapping[str, Column]):
    """Named columns that are converted when they are first read, as a frame may have hundreds."""

    def __init__(self, readers: Mapping[str, Callable[[], Column]] | None = None) -> None:
        self._readers = readers or {}
        self._read: dict[str, Column] = {}

    @classmethod
    def of(cls, columns: Mapping[str, Column]) -> LazyColumns:
        return cls({name: partial(columns.__getitem__, name) for name in columns})

    def __getitem__(self, name: str) -> Column:
        if name not in self._read:
            self._read[name] = self._readers[name]()
        return self._read[name]

    def __contains__(self, name: object) -> bool:
        return name in self._readers

    def __iter__(self) -> Iterator[str]:
        return iter(self._readers)

    def __len__(self) -> int:
        return len(self._readers)

    def take(self, rows: RowSelection) -> LazyColumns:
        """Return the same columns with only these rows."""

        def read(name: str) -> Column:
            return self[name][rows]

        return LazyColumns({name: partial(read, name) for name in self})

    def with_column(self, name: str, column: Column) -> LazyColumns:
        readers = {existing: partial(self.__getitem__, existing) for existing in self}
        return LazyColumns({**readers, name: lambda: column})

    @classmethod
    def joined(cls, parts: Sequence[LazyColumns]) -> LazyColumns:
        """Return the columns that all parts have, with the parts' rows one after another."""

        def read(name: str) -> Any:
            return _join([part[name] for part in parts])

        names = (name for name in parts[0] if all(name in part for part in parts))
        return cls({name: partial(read, name) for name in names})


@dataclass(frozen=True)
class Batch:
    """Checked rows. ``outputs`` has the candidate's predictions, and then the baseline's if there are any."""

    truth: Column
    outputs: tuple[Output, ...]
    weights: Array | None = None
    ids: Column | None = None
    groups: Column | None = None
    time: Array | None = None  # float64, or datetime64 in microseconds
    runs: Coded | None = None
    slices: LazyColumns = field(default_factory=LazyColumns)
    shown: LazyColumns = field(default_factory=LazyColumns)  # the columns of `show`, which only reports read
    start: int = 0  # how many rows the user gave before it, with any that were left out
    ignored: int = 0  # how many of its rows were left out, by ignore_label or for having no relevant item
    # [row]: where it stood in this batch before any rows were left out. None if all are in their places.
    positions: Array | None = None

    def __len__(self) -> int:
        return len(self.truth)

    def __getitem__(self, rows: RowSelection) -> Batch:
        """Return these rows, with ``start`` and ``ignored`` unchanged.

        Use ``take`` if a report must still say where each row stood, and ``keep_rows`` to also count the
        other rows as ignored.
        """
        columns = {name: _take(getattr(self, name), rows) for name in (*_COLUMN_FIELDS, "positions")}
        outputs = tuple(output[rows] for output in self.outputs)
        slices, shown = self.slices.take(rows), self.shown.take(rows)
        return replace(self, **columns, outputs=outputs, slices=slices, shown=shown)

    @classmethod
    def joined(cls, parts: Sequence[Batch]) -> Batch:
        """Return the parts' rows one after another."""
        has_gaps = any(part.positions is not None for part in parts)
        outputs_by_side = zip(*(part.outputs for part in parts), strict=True)
        return cls(
            **{name: _join([getattr(part, name) for part in parts]) for name in _COLUMN_FIELDS},
            outputs=tuple(map(Output.joined, outputs_by_side)),
            slices=LazyColumns.joined([part.slices for part in parts]),
            shown=LazyColumns.joined([part.shown for part in parts]),
            start=parts[0].start,
            ignored=sum(part.ignored for part in parts),
            positions=_joined_positions(parts) if has_gaps else None,
        )

    def position_of(self, rows: Array) -> Array:
        """Return where these rows stood in this batch before any were left out. ``start`` is not added."""
        return rows if self.positions is None else self.positions[rows]

    def take(self, rows: Array) -> Batch:
        """Return only these rows, which remember where they stood."""
        return replace(self[rows], positions=self.position_of(rows))

    def keep_rows(self, rows: Array) -> Batch:
        """Return only these rows, and add the count of the others to ``ignored``."""
        ignored = len(self) - len(rows)
        return replace(self.take(rows), ignored=self.ignored + ignored) if ignored else self

    def without_label(self, ignore_label: Label | None) -> Batch:
        """Return the rows whose truth is not this label."""
        code = None if ignore_label is None else LabelIndex(self.truth.keys.values).find(ignore_label)
        return self if code is None else self.keep_rows(np.flatnonzero(self.truth.keys.codes != code))

    def converted(self, truth: Column, convert: Callable[[Column], Column]) -> Batch:
        """Return the batch with this truth, and with ``convert`` applied to each model's ``y_pred``."""
        outputs = (
            output if output.y_pred is None else replace(output, y_pred=convert(output.y_pred))
            for output in self.outputs
        )
        return replace(self, truth=truth, outputs=tuple(outputs))


def _joined_positions(parts: Sequence[Batch]) -> Array:
    """Return each row's position among all the rows that were given, counting those left out."""
    starts = np.cumsum([0, *(len(part) + part.ignored for part in parts[:-1])])
    within_parts = (part.position_of(np.arange(len(part))) for part in parts)
    return np.concatenate([start + within for start, within in zip(starts, within_parts, strict=True)])


# The fields of a Batch that are one column each: the truth, weights, ids and so on.
_COLUMN_FIELDS = ("truth", *(role.field for role in ROLES))


def _take(column: Any, rows: RowSelection) -> Any:
    return None if column is None else column[rows]


def _join(columns: list[Any]) -> Any:
    """Return the parts of one column end to end. They are all arrays, all Coded, all Columns or all None."""
    if columns[0] is None or len(columns) == 1:
        return columns[0]
    if len({isinstance(column, Nested) for column in columns}) > 1:  # only some parts hold containers
        cells = [cell for column in columns for cell in cells_of(column)]
        return Nested.of_rows(cells, columns[0].name, JOINED_LOCATOR)
    if isinstance(columns[0], Column):
        return type(columns[0]).joined(columns)
    return concatenate(columns) if isinstance(columns[0], Coded) else np.concatenate(columns)


def no_truth(rows: int) -> Column:
    """Return a placeholder for the truth of rows that have only values."""
    return Column(constant(0, rows), "y_true")


def all_weights_zero(rows: int) -> InputError:
    return InputError(
        f"sample_weight is 0 in all {rows:,} rows, so no row counts. Give some a weight above 0."
    )


def checked_scores(columns: Sequence[Column]) -> Array:
    """Return the scores as an array [row, column].

    Minus infinity, which masks a logit, becomes the lowest finite number, so that arithmetic gives no NaN.
    """
    numbers = [column.require_complete(allow_minus_infinity=True).numbers for column in columns]
    table = numbers[0][:, None] if len(numbers) == 1 else np.stack(numbers).T
    if is_finite(table):
        return table
    copy = table.astype(np.promote_types(table.dtype, np.float32))
    lowest_finite = np.finfo(copy.dtype).min
    return np.asarray(np.maximum(copy, lowest_finite, out=copy))


def checked_matrix(table: Array, name: str, locator: RowLocator) -> Array:
    """Return a matrix of scores as [row, column], with no copy if all of them are finite numbers."""
    if table.ndim != 2 or not table.shape[1]:
        remedy = "Give one column, or a column for each class, and flatten a batch of sequences."
        raise InputError(f"{name} has shape {table.shape}. {remedy}")
    if table.dtype.kind in "biuf" and is_finite(table):
        return table
    # Read it a column at a time, so that an error can say which column has the bad cell.
    width = table.shape[1]
    names = [name] if width == 1 else [f"{name}[{quoted(position)}]" for position in range(width)]
    return checked_scores(
        [Column.of(column, title, locator) for title, column in zip(names, table.T, strict=True)]
    )


def checked_values(column: Column) -> Array:
    """Return a column of the user's values as numbers, or refuse a cell that is not one."""
    if not column.require_complete().is_numeric:
        is_no_number = column.coded.lookup(lambda value: not isinstance(value, (int, float)), bool)
        column.refuse(is_no_number, "non-numeric value", "A value is a number, or True or False.")
    return column.numbers
