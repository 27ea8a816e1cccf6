"""An iterable of batches as a source of rows, such as a data loader gives."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace
from functools import cached_property
from itertools import chain, islice
from typing import Any

import numpy as np

from .._common.errors import InputError
from .._common.text import counted, described, quoted
from .batch import Batch, OutputSchema
from .column import RowLocator
from .containers import count_rows, frame_columns, is_tensor, library, to_array
from .layout import Layout, Table, no_column
from .reading import ReadOptions
from .stream import StreamSource

_GATHERED_CELLS = 2_000_000  # batches are joined up to this size, as small ones are mostly overhead
_CELLS_PER_ROW = 30  # for a row besides its scores and truth, which keeps a joined batch near 65,000 rows


class BatchSource(StreamSource):
    """Rows from an iterable of data frames or mappings of columns. It can be read only once."""

    is_repeatable = False

    def __init__(self, batches: Iterable[Any], layout: Layout, schema: OutputSchema) -> None:
        super().__init__(layout, schema)
        self._batches = batches
        # Empty, or the one pass that a peek has begun and that the next reader must continue. It is a list
        # so that the copies which `opened` makes of this object share it.
        self._begun_pass: list[Iterator[tuple[int, dict[Any, Any]]]] = []

    def __str__(self) -> str:
        return "batches"

    def is_same_table(self, other: StreamSource) -> bool:
        return isinstance(other, BatchSource) and other._batches is self._batches

    def no_rows(self) -> InputError:
        return InputError(
            "data gave no rows. If it is a generator, it was used up: make a new one for each check."
        )

    def _start_pass(self) -> Iterator[tuple[int, dict[Any, Any]]]:
        """Return an iterator over each batch's number and columns, from the first batch."""
        return self._begun_pass.pop() if self._begun_pass else enumerate(map(_columns, self._batches))

    @cached_property
    def first(self) -> Table:
        """The first batch that has rows. Reading it does not use it up."""
        return self._look_ahead(1)[0]

    def peek(self, rows: int) -> list[Batch]:
        # The inherited peek takes its rows from `tables`, which would use them up.
        return [self.layout.batch(table, ReadOptions()) for table in self._look_ahead(rows)]

    def _look_ahead(self, rows: int) -> list[Table]:
        """Return tables with at least this many of the first rows, which the next pass yields again."""
        rest, seen, tables = self._start_pass(), [], []
        rows_lacking = rows
        for index, given in rest:
            table = self._table(index, given)
            if table.rows:
                tables.append(table)
            rows_lacking -= table.rows
            if rows_lacking <= 0:
                # Not copied: the loader cannot refill its buffer until this batch has been read again.
                seen.append((index, given))
                break
            seen.append((index, {name: _copied(column, quoted(name)) for name, column in given.items()}))
        if not tables:
            raise self.no_rows()
        # The batches that were seen go back in front of the rest, as the iterable can be read only once.
        self._begun_pass.append(chain(seen, rest))
        return tables

    def tables(self) -> Iterator[Table]:
        task = self.reading.task
        # A text task allows lists in the truth, but its prediction is one text.
        predicts_lists = task is not None and task.has_lists and task.cell_type != "text"
        _ = self.first  # caches it now, as it may be asked for once the pass has used the batches up
        for index, columns in self._start_pass():
            table = self._table(index, columns)
            if not table.rows:
                continue
            if predicts_lists:
                for output in self.layout.outputs:
                    _check_lists(table, output.y_pred)
            yield table

    def _table(self, index: int, given: dict[Any, Any]) -> Table:
        """Return a copy of the needed columns of one of the user's batches, and note the slices it lacks."""
        required, columns = self.layout.required(self.reading), {}
        for name in dict.fromkeys([*required, *self.layout.slice_columns(self.reading).values()]):
            if name in given:
                title = f"column {quoted(name)} of batch {index:,}"
                _check_per_row(given[name], title)
                columns[name] = _copied(given[name], title)
            elif name in required:
                raise InputError(f"in batch {index:,}, {no_column(name, given)}")
            else:
                self.absent[name] = no_column(name, given)
        # Where only scalar values are read, any column tells the number of rows.
        counted_columns = columns or dict(islice(given.items(), 1))
        lengths = {
            name: count_rows(column, f"column {quoted(name)} of batch {index:,}")
            for name, column in counted_columns.items()
        }
        first_name, rows = next(iter(lengths.items()), ("", 0))
        for name, length in lengths.items():
            if length != rows:
                raise InputError(
                    f"in batch {index:,}, {quoted(first_name)} has {counted(rows, 'row')} but "
                    f"{quoted(name)} has {length:,}. Give each column the same rows."
                )
        locator = RowLocator(lambda row: f"row {row:,} of batch {index:,} (counting from 0)", is_partial=True)
        return Table(columns, rows, locator)

    def batches(self) -> Iterator[Batch]:
        """Yield the user's batches, with small ones joined into larger ones."""
        cells_per_row = _CELLS_PER_ROW + sum(schema.score_width for schema in self.schemas)
        gathered: list[Batch] = []
        cells = 0  # about how many the gathered batches hold
        start = 0  # how many rows came before them
        for batch in super().batches():
            if gathered and _join_key(batch) != _join_key(gathered[0]):
                yield _joined(gathered, start)
                gathered, start, cells = [], start + sum(map(len, gathered)), 0
            gathered.append(batch)
            cells += len(batch) * cells_per_row + _cell_count(batch.truth.data)
            if cells >= _GATHERED_CELLS:
                yield _joined(gathered, start)
                gathered, start, cells = [], start + sum(map(len, gathered)), 0
        if gathered:
            yield _joined(gathered, start)


def _cell_count(rows: Any) -> int:
    """Return about how many values there are in nested lists or arrays, going by the first of each."""
    if isinstance(rows, np.ndarray) and rows.dtype != object:
        return rows.size
    if isinstance(rows, (list, tuple, np.ndarray)) and len(rows):
        return len(rows) * _cell_count(rows[0])
    return 1


def _check_lists(table: Table, name: Any) -> None:
    """Refuse a column of predictions that has a single value in each row, where the task needs a list.

    That happens when ``data`` is a list of records: each record is taken for a batch, and its list for rows.
    """
    if isinstance(name, str) and np.isscalar(first := next(iter(table.columns[name]))):
        raise InputError(
            f"column {quoted(name)} is {described(first)} at {table.locator.describe(0)}, "
            "but this task has a list in each row. A batch holds several rows. "
            "For a list of records, pass data=pandas.DataFrame(records)."
        )


def _join_key(batch: Batch) -> list[Any]:
    """Return the types and widths that two batches must share to be joined."""
    widths = [output.y_score.shape[1] for output in batch.outputs if output.y_score is not None]
    truth_width = getattr(batch.truth.data, "shape", ())[1:]
    return [type(batch.truth), truth_width, *(type(output.y_pred) for output in batch.outputs), *widths]


def _joined(batches: list[Batch], start: int) -> Batch:
    """Return the batches as one. ``start`` is how many rows came before them.

    A joined row no longer knows its batch, so errors in the truth and y_pred count rows over all batches.
    """
    locator = RowLocator(lambda row: f"row {start + row:,} of all batches (counting from 0)", is_partial=True)
    batch = Batch.joined(batches)
    outputs = (
        output if output.y_pred is None else replace(output, y_pred=replace(output.y_pred, locator=locator))
        for output in batch.outputs
    )
    return replace(batch, truth=replace(batch.truth, locator=locator), outputs=tuple(outputs))


def _columns(batch: Any) -> dict[Any, Any]:
    """Return the columns of one of the user's batches, by name."""
    columns = batch.items() if isinstance(batch, Mapping) else frame_columns(batch)
    if columns is None:
        raise InputError(
            f"a batch of data is a {type(batch).__name__}. Each must be a data frame, "
            "or a mapping of columns such as {'label': labels, 'logits': model(images)}."
        )
    return dict(columns)


def _check_per_row(column: Any, title: str) -> None:
    """Refuse a column that is a single number. ``title`` is what the error calls it."""
    if isinstance(column, (int, float)) or getattr(column, "ndim", None) == 0:
        raise InputError(
            f"{title} is one number for the whole batch. Give one for each row, as a loss does with "
            "reduction='none'. A squeeze() also does this to a batch of one row."
        )


def _copied(column: Any, title: str) -> Any:
    """Return a copy of a column, since a loader may fill the same buffer again for its next batch."""
    if (isinstance(column, np.ndarray) or is_tensor(column)) and getattr(column, "ndim", None) != 0:
        return to_array(column, title).copy()
    if isinstance(column, (list, tuple)) and column and hasattr(column[0], "shape"):  # an array for each row
        return [_copied(row, title) for row in column]
    if isinstance(column, list) or library(column) == "pandas":
        return column.copy()
    # Polars and Arrow wrap a NumPy array without a copy, and only picking out each row makes one.
    if library(column) == "polars" and hasattr(column, "gather"):
        return column.gather(np.arange(len(column)))
    if library(column) == "pyarrow" and hasattr(column, "take"):
        return column.take(np.arange(len(column)))
    return column
