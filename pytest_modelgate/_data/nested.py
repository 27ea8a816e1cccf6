"""Columns with several values in each row: multilabel matrices, rankings, tags, masks or boxes."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence, Set
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from .._common.errors import InputError
from .._common.text import counted, described, listed, quoted
from .._spec.labels import Label, LabelIndex, UntypedText, label_from_text, label_order, plain_label
from .coded import CHUNK, Array, Coded
from .column import JOINED_LOCATOR, Column, RowLocator, is_missing
from .containers import frame_columns, library, not_one_column, to_array
from .hashing import hash_numbers

_QUICK_CHECK_ROWS = 1000
# Advice for a column that should hold lists, but holds text.
NO_LISTS = (
    "CSV has no lists, so use JSON Lines or Parquet. "
    "Dask makes lists into text unless dataframe.convert-string is off."
)


def label_from_header(name: Any) -> Label:
    """Return a column's header as a class label, whose text may stand for a number."""
    return UntypedText(name) if isinstance(name, str) else plain_label(name)


def is_sparse(table: Any) -> bool:
    return hasattr(table, "tocsr")  # as SciPy's sparse matrices have


def object_array(rows: Iterable[Any], count: int) -> Array:
    """Return an array [row] with one object for each row, which NumPy does not unpack."""
    return np.fromiter(rows, object, count)


def nested_rows(raw: Any) -> Any:
    """Return a matrix, or a list with a container for each row.

    A column of single values gives None, and so does a column vector [row, 1], which is read as one.
    """
    if is_sparse(raw):
        return raw.tocsr()
    if not _has_containers(raw) or _is_column_vector(raw):
        return None
    if len(getattr(raw, "shape", ())) > 1:
        return to_array(raw, "a column")
    if _is_polars_matrix(raw):
        return raw.to_numpy()
    if hasattr(raw, "to_pylist"):  # Arrow
        return raw.to_pylist()
    return raw.to_list() if hasattr(raw, "to_list") else list(raw)


def _is_polars_matrix(raw: Any) -> bool:
    """Return whether it is what Polars makes of a 2-D array of numbers, with no cell missing."""
    if library(raw) != "polars" or type(raw.dtype).__name__ != "Array" or raw.dtype.size < 2:
        return False
    inner = raw.dtype.inner
    fits_numpy = (inner.is_integer() or inner.is_float()) and "128" not in str(inner)  # NumPy has no Int128
    return fits_numpy and not raw.explode().null_count()


def _has_containers(raw: Any) -> bool:
    """Return whether it is an array of several dimensions, or a column whose first row is a container."""
    if isinstance(raw, (str, Coded, Mapping, Set)) or library(raw) == "dask" or frame_columns(raw):
        return False
    if (shape := getattr(raw, "shape", None)) is not None and len(shape) != 1:
        return len(shape) > 1
    if not (hasattr(raw, "__len__") and hasattr(raw, "__iter__") and len(raw)):
        return False
    first = next(iter(raw))
    is_arrow_cell = hasattr(first, "as_py")
    return is_container(first.as_py() if is_arrow_cell else first)


def is_container(cell: Any) -> bool:
    """Return whether a cell holds several values, as a list does and text does not."""
    return hasattr(cell, "__len__") and not isinstance(cell, (str, bytes)) and getattr(cell, "ndim", 1) != 0


def _is_column_vector(raw: Any) -> bool:
    """Return whether it is an array [row, 1], or a list of rows that are lists of one value."""
    if not isinstance(raw, (list, tuple)):
        return tuple(getattr(raw, "shape", ()))[1:] == (1,)
    return all(map(_is_list_of_one_value, raw))


def _is_list_of_one_value(row: Any) -> bool:
    if not is_container(row) or len(row) != 1 or isinstance(row, (Mapping, Set)):
        return False
    return not is_container(next(iter(row)))


def any_column(raw: Any, name: str, locator: RowLocator | None = None) -> Column:
    """Return the truth or the predictions as a ``Nested`` if rows hold containers, or else a ``Column``."""
    if (named := frame_columns(raw)) is not None and len(named) > 1:
        if len(dict(named)) < len(named):
            raise InputError(f"{name} has two columns of the same name. Rename one.")
        column = Nested.of_columns(
            {key: Column.of(values, f"{name}[{quoted(key)}]") for key, values in named}, name
        )
        # A frame that was made from a bare array has the headers 0, 1, 2, which name no class.
        has_default_headers = column.names == tuple(range(len(named)))
        return replace(column, names=None) if has_default_headers else column
    if (rows := nested_rows(raw)) is not None:
        return Nested.of_rows(rows, name, locator or RowLocator())
    try:
        # Rows that are containers get this far only if each holds one value.
        return replace(Column.of(raw, name, locator), was_column_vector=_has_containers(raw))
    except InputError:
        # Only the first row was looked at so far, and a later one may be a container.
        if isinstance(raw, (list, tuple)) or library(raw) == "pandas":
            cells = list(raw)
            if any(map(is_container, cells)):  # as where only some rows have several references
                return Nested.of_rows(cells, name, locator or RowLocator())
        raise


def cells_of(column: Column) -> list[Any]:
    """Return each row's value or container, as the user gave it."""
    if isinstance(column, Nested):
        return list(dense(column.original))
    return list(column.original.tolist())


class Nested(Column):
    """A column with several values in each row, whose meaning depends on the task.

    ``data`` is a dense or sparse array [row, ...], or an array [row] of containers.
    """

    data: Any

    @classmethod
    def of_rows(cls, rows: Any, name: str, locator: RowLocator) -> Nested:
        """Return the column of a dense or sparse matrix, or of a list with a container for each row."""
        data = object_array(rows, len(rows)) if isinstance(rows, list) else rows
        return cls(data, name, locator)

    @classmethod
    def of_columns(cls, columns: Mapping[Any, Column], name: str) -> Nested:
        """Return a matrix [row, class] of the columns, which are given by class."""
        first = next(iter(columns.values()))
        # Columns of text may have gaps: they are reference texts, of which some rows have fewer than others.
        if all(_holds_no_text(column) for column in columns.values()):
            for column in columns.values():
                column.require_complete()
        table = np.stack([column.original for column in columns.values()]).T
        return cls(table, name, first.locator, first.from_text, names=tuple(map(label_from_header, columns)))

    @classmethod
    def joined(cls, parts: Sequence[Column]) -> Column:
        tables: list[Any] = [part.data for part in parts]
        row_shapes = {table.shape[1:] for table in tables}
        if len(row_shapes) > 1:  # no one matrix fits, so each row becomes an object
            tables = [object_array(dense(table), table.shape[0]) for table in tables]
        elif any(map(is_sparse, tables)):
            from scipy.sparse import csr_matrix, vstack

            return replace(
                parts[0], data=vstack(list(map(csr_matrix, tables)), "csr"), locator=JOINED_LOCATOR
            )
        return replace(parts[0], data=np.concatenate(tables), locator=JOINED_LOCATOR)

    def __len__(self) -> int:
        return int(self.data.shape[0])

    def require_complete(self, *, allow_minus_infinity: bool = False) -> Column:
        """Return this column unchecked, since only the task knows what a missing value is."""
        return self

    def at(self, row: int) -> Any:
        value = self.data[row]
        return dense(value).ravel().tolist() if hasattr(value, "shape") else value

    @property
    def is_numeric(self) -> bool:
        """False even for a matrix of numbers, as callers take it to mean one number in each row."""
        return False

    def head(self) -> Nested:
        """Return the first rows, for a cheap check before one of all rows."""
        return replace(self, data=self.data[:_QUICK_CHECK_ROWS])

    def not_flat(self) -> InputError:
        """Return the error for a task that needs one value in each row."""
        problem = f"has shape {self.data.shape}" if self.data.ndim > 1 else "holds lists or other containers"
        return not_one_column(self.name, problem)

    @cached_property
    def original(self) -> Any:
        return self.data

    @property
    def holds_sets(self) -> bool:
        """Whether the rows are sets or mappings, going by the first."""
        return bool(self.data.ndim == 1) and isinstance(self.data[0], (Mapping, Set))

    @cached_property
    def is_rectangular(self) -> bool:
        """Whether all rows have the same number of values, and are not sets or mappings."""
        if self.data.ndim > 1:
            return True
        try:
            return not self.holds_sets and len({np.size(row) for row in self.data}) <= 1
        except ValueError:  # a row is itself ragged
            return False

    @cached_property
    def matrix(self) -> Any:
        """The rows as one dense or sparse array [row, ...]. Rows that are not rectangular are refused."""
        if not self.is_rectangular:
            raise InputError(
                f"{self.name} holds sets, mappings or lists of different lengths. Give a matrix of 0 and 1 "
                "with a column for each class, as MultiLabelBinarizer makes it, or set task: ranking."
            )
        return self.data if self.data.ndim > 1 else to_array(list(self.data), self.name)

    def indicators(
        self, labels: Sequence[Label] | None, ignore_label: Label | None = None
    ) -> IndicatorMatrix:
        """Return a matrix of 0 and 1 as booleans, with its columns in the order of ``labels`` or sorted.

        A cell that holds ``ignore_label`` becomes False, and is marked in the result's ``ignored``.
        """
        table = self.matrix
        if table.ndim != 2:
            raise self.not_flat()
        if not table.shape[1]:
            raise InputError(
                f"{self.name} has only empty rows, and so no class. Give a matrix of 0 and 1 with a column "
                "for each class, as MultiLabelBinarizer makes it."
            )
        ignored = None if ignore_label is None else _ignored_cells(table, ignore_label)
        if ignored is not None:
            table = np.where(ignored, 0, dense(table))
        table = self._as_booleans(table)

        # Columns with no names of their own follow `labels`, or else are numbered.
        names = self.names or tuple(labels or range(table.shape[1]))
        if len(names) != table.shape[1]:
            raise InputError(
                f"{self.name} has {counted(table.shape[1], 'column')}, but there are {len(names):,} classes. "
                "Give a column for each class."
            )
        classes = tuple(labels or sorted(names, key=label_order))
        table = reorder_columns(table, names, classes, self.name)
        if ignored is not None:
            ignored = reorder_columns(ignored, names, classes, self.name)
        return IndicatorMatrix(table, self.name, self.locator, self.from_text, names=classes, ignored=ignored)

    def _as_booleans(self, table: Any) -> Any:
        """Return a dense or sparse matrix of 0 and 1 as booleans, and refuse any other cell."""
        if not _is_binary(_stored_cells(table)):
            self._refuse_cells(table)
        if not is_sparse(table):
            # Cells of one byte are booleans as they stand, which saves a copy.
            return table.view(bool) if table.dtype.itemsize == 1 else table.astype(bool)
        booleans = table.astype(bool)
        booleans.sum_duplicates()  # a sparse matrix may list a cell twice, and it must count once
        return booleans

    def _refuse_cells(self, table: Any) -> None:
        """Raise an error that names the first cell that is neither 0 nor 1."""
        row = next(row for row in range(len(self)) if not _is_binary(dense(table[row])))
        cell = next(
            cell for cell in dense(table[row]).ravel().tolist() if is_missing(cell) or cell not in (0, 1)
        )
        raise InputError(
            f"{self.name} has {described(cell)} at {self.locator.describe(row)}, "
            "but a column for each class holds only 0 and 1. "
            "Pass scores as y_score, with a cutoff, and flatten a batch of sequences. "
            "To leave such cells of the truth out, set ignore_label."
        )

    @property
    def is_binary(self) -> bool:
        return self.is_rectangular and _is_binary(_stored_cells(self.matrix))


@dataclass(frozen=True, eq=False)
class IndicatorMatrix(Nested):
    """Multilabel rows as a dense or sparse matrix of booleans [row, class]. ``names`` are the classes."""

    data: Any
    ignored: Array | None = None  # the cells that ignore_label leaves out, which are False in ``data``

    @classmethod
    def joined(cls, parts: Sequence[Column]) -> Column:
        indicators = super().joined(parts)
        masks = [part.ignored if isinstance(part, IndicatorMatrix) else None for part in parts]
        if all(mask is None for mask in masks):
            return indicators
        assert isinstance(indicators, IndicatorMatrix)
        filled = [
            np.zeros((len(part), indicators.data.shape[1]), bool) if mask is None else mask
            for part, mask in zip(parts, masks, strict=True)
        ]
        return replace(indicators, data=dense(indicators.data), ignored=np.concatenate(filled))

    def __getitem__(self, rows: Array | slice) -> Column:
        indicators = super().__getitem__(rows)
        assert isinstance(indicators, IndicatorMatrix)
        return indicators if self.ignored is None else replace(indicators, ignored=self.ignored[rows])

    @cached_property
    def known_per_row(self) -> Array:
        """How many cells of each row are not ignored."""
        width = np.full(len(self), self.data.shape[1])
        return width if self.ignored is None else width - self.ignored.sum(axis=1)

    @property
    def per_row(self) -> Array:
        """How many labels each row has."""
        return np.asarray(self.data.sum(axis=1)).ravel()

    def column(self, position: int) -> Array:
        """Return whether each row has the class at this position."""
        return dense(self._by_column[:, position]).ravel()

    @cached_property
    def _by_column(self) -> Any:
        return self.data.tocsc() if is_sparse(self.data) else self.data

    def at(self, row: int) -> Any:
        """Return the classes that the row has."""
        assert self.names is not None
        return [self.names[at] for at in np.flatnonzero(dense(self.data[row])).tolist()]

    def hashes(self) -> Array:
        # A row's hash is made from the sum of its classes' hashes.
        class_hashes = hash_numbers(np.arange(self.data.shape[1]))
        ignored_hashes = hash_numbers(class_hashes)  # so that an ignored cell does not pass for a 0
        sums = []
        for start in range(0, len(self), CHUNK):  # in chunks, as a product widens each cell to 8 bytes
            rows = slice(start, start + CHUNK)
            of_chunk = self.data[rows] @ class_hashes
            if self.ignored is not None:
                of_chunk += self.ignored[rows] @ ignored_hashes
            sums.append(of_chunk)
        return hash_numbers(np.concatenate(sums))

    @cached_property
    def original(self) -> Any:
        """The matrix as 0 and 1, with -1 in an ignored cell."""
        cells = self.data.astype(np.int8)
        return cells if self.ignored is None else cells - self.ignored

    def as_labels(self) -> Column:
        """Return one-hot rows as a column of labels, or refuse a row that is not one-hot."""
        if (wrong := self.per_row != 1).any():
            remedy = "A one-hot row has exactly one 1. For several labels a row, set task: multilabel."
            self.refuse(wrong, "row that is not one-hot", remedy)
        assert self.names is not None
        labels = Coded(np.asarray(self.data.argmax(axis=1)).ravel(), self.names)
        return Column(labels.without_unused(), self.name, self.locator, self.from_text)


def _holds_no_text(column: Column) -> bool:
    values = column.data.values if isinstance(column.data, Coded) else ()
    return not any(isinstance(value, str) for value in values)


def _ignored_cells(table: Any, ignore_label: Label) -> Array | None:
    """Return a mask [row, class] of the cells that hold this label, or None if no cell does."""
    number = label_from_text(ignore_label) if isinstance(ignore_label, str) else ignore_label
    if isinstance(number, str) or number in (0, 1):
        raise InputError(
            f"ignore_label is {quoted(ignore_label)}, but a multilabel truth holds 0 and 1. "
            "Mark the cells to leave out with another number, such as -100."
        )
    return dense(table) == number if np.any(_stored_cells(table) == number) else None


def reorder_columns(table: Any, names: Sequence[Label], wanted: Sequence[Label], title: str) -> Any:
    """Return the matrix with its columns in the order of ``wanted``.

    ``names`` are the classes of its columns as they stand. ``title`` is what an error calls the matrix.
    """
    if tuple(names) == tuple(wanted):
        return table
    index = LabelIndex(names)
    columns = [index.find(name) for name in wanted]
    if None in columns or len(names) != len(wanted):
        raise InputError(
            f"{title} has the columns {listed(names)}, but the classes are {listed(wanted)}. "
            "Name a column after each class, alike in the truth and the predictions."
        )
    return table[:, columns]


def dense(table: Any) -> Array:
    return np.asarray(table.toarray() if is_sparse(table) else table)


def _stored_cells(table: Any) -> Any:
    """Return a dense matrix as it is, and of a sparse one the cells that it stores. The rest are 0."""
    return table.data if is_sparse(table) else table


def _is_binary(cells: Array) -> bool:
    """Return whether every cell is 0 or 1."""
    if cells.dtype.kind == "b":
        return True
    if cells.dtype.kind in "iu" and cells.size and cells.dtype.isnative:
        # Seen as unsigned, a negative number is huge.
        return bool(cells.view(f"u{cells.itemsize}").max() <= 1)
    try:  # before NumPy 1.25, `==` hides the error that `np.equal` raises
        return cells.dtype.kind in "iufO" and bool((np.equal(cells, 0) | np.equal(cells, 1)).all())
    except TypeError:  # pandas' NA is neither equal nor unequal to anything
        return False
