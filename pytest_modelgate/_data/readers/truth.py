"""Predictions whose truth stands in another file. The truth is held in memory, and rows match by id."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from ..._common.errors import InputError
from ..._spec.formats import format_of
from ..._spec.roles import CellType
from ..coded import Coded, concatenate
from ..column import Column, RowLocator
from ..instants import with_instants_alike
from ..layout import ColumnName, Layout, Table, columns_of, id_texts
from ..reading import ReadOptions
from .data_file import FileTable
from .location import IN_TRUTH, Location
from .read import read_files


@dataclass
class JoinedTable(Table):
    """The same rows of two files. Each column is converted by the table that it came from."""

    predictions: FileTable
    truth: FileTable

    def _source(self, name: str) -> tuple[FileTable, str]:
        """Return the table that holds a column, and the column's name there."""
        if name in self.predictions.columns:
            return self.predictions, name
        return self.truth, name.removeprefix(IN_TRUTH)

    def column(self, name: ColumnName, cell_type: CellType, title: str) -> Column:
        table, name_there = self._source(name)
        return table.column(name_there, cell_type, title)

    def nested(self, name: ColumnName) -> Any:
        table, name_there = self._source(name)
        return table.nested(name_there)

    def outcome(self, name: ColumnName, cell_type: CellType, title: str) -> Column:
        table, name_there = self._source(name)
        return table.outcome(name_there, cell_type, title)

    def head(self, rows: int) -> Table:
        first = np.arange(min(rows, self.rows))
        predictions, truth = self.predictions.take(first), self.truth.take(first)
        return replace(self, rows=len(first), predictions=predictions, truth=truth)


def read_with_truth(
    location: Location, layout: Layout, reading: ReadOptions, slices: Sequence[str], absent: dict[str, str]
) -> Iterator[Table]:
    """Yield the predictions beside their truth. Other columns come from the truth's file if it has them.

    A slice that neither file has is entered in ``absent``, with a message. In ``layout``, the columns of
    ``y_true`` start with ``IN_TRUTH``, which their names in the file do not. That keeps them apart from a
    column of the same name in the predictions.
    """
    assert location.truth is not None
    required, ids = layout.required(reading), tuple(columns_of(layout.roles["ids"]))

    # Ids and the model's outputs come from the predictions. Any other column may be in either file.
    only_outputs = replace(layout, y_true=None, roles={}, slices=None, shown={})
    of_predictions = {*ids, *only_outputs.required(reading)}
    others = [name for name in (*required, *slices) if name not in of_predictions]
    truth_required = {
        name.removeprefix(IN_TRUTH): required[name] for name in (*ids, *columns_of(layout.y_true))
    }
    truth_optional = [name.removeprefix(IN_TRUTH) for name in others]
    # `absent` is thrown away here, as a column that the truth lacks may still be in the predictions.
    truth_tables = list(read_files(location.truth, truth_required, truth_optional, absent={}))
    truth = _one_table(truth_tables, location.truth)
    truth_ids = _id_index(truth, ids)
    if not truth_ids.is_unique:
        _ids(truth, ids).refuse_repeated(truth_ids.duplicated())

    # What the truth's file has is no longer asked of the predictions.
    from_truth = [name for name in others if name.removeprefix(IN_TRUTH) in truth.columns]
    still_required = {name: cell_type for name, cell_type in required.items() if name not in from_truth}
    still_optional = [name for name in slices if name not in (*from_truth, *ids)]
    truth_format = format_of(location.truth.path, location.truth.format)
    # TREC's format leaves out and counts the queries that its truth lacks. Other formats refuse such a row.
    skips_unmatched = truth_format is not None and truth_format.skips_unjudged
    remedy = "Give both files the same rows, or choose them with a 'where' for each."
    is_predicted = np.zeros(truth.rows, bool)
    left_out = 0  # the unmatched predictions since the last table that was yielded
    lacking: dict[str, str] = {}  # the slices that the predictions lack too, each with its message
    for table in read_files(location, still_required, still_optional, lacking):
        predicted_ids = _id_index(table, ids)
        if predicted_ids.dtype != truth_ids.dtype:  # 7 in one file is "7" in another
            predicted_ids, truth_ids = _as_text(predicted_ids), _as_text(truth_ids)
        positions = truth_ids.get_indexer(predicted_ids)  # [row], in the truth; -1 where that lacks the id
        is_unmatched = positions < 0
        if is_unmatched.any():
            if not skips_unmatched:
                _ids(table, ids).refuse(
                    is_unmatched, "unmatched id", f"{location.truth} has no such row. {remedy}"
                )
            left_out += int(np.count_nonzero(is_unmatched))
            matched = np.flatnonzero(~is_unmatched)
            table, positions = table.take(matched), positions[matched]
        if table.rows:
            is_predicted[positions] = True
            columns = dict.fromkeys([*table.columns, *from_truth])  # only names; the cells stay put
            yield JoinedTable(
                columns,
                table.rows,
                table.locator,
                predictions=table,
                truth=truth.take(positions),
                left_out=left_out,
            )
            left_out = 0
    if not is_predicted.all():
        _ids(truth, ids).refuse(~is_predicted, "unmatched id", f"{location} has no such row. {remedy}")
    absent |= {name: f"{message} {truth.file.no_column(name)}" for name, message in lacking.items()}
    # Decimal marks are noted as numbers are converted, which the caller has done only now. So `read_files`
    # checked the truth's marks too early, and they are checked again.
    truth.file.numbers.finish()


def _id_index(table: FileTable, ids: Sequence[str]) -> Any:
    """Return the ids as a pandas index: of text or, which is many times quicker, of whole numbers.

    Timestamps in the text get one spelling, so that the two files may write the same instant differently.
    """
    columns = [table.column(name, "key", table.title(name, "ids")) for name in ids]
    first = columns[0].data
    if len(columns) == 1 and isinstance(first, np.ndarray) and first.dtype.kind == "i":
        return pd.Index(first, np.int64)
    return pd.Index(list(map(with_instants_alike, id_texts(columns))), object)


def _as_text(id_index: Any) -> Any:
    return id_index if id_index.dtype == object else id_index.astype(str).astype(object)


def _ids(table: FileTable, ids: Sequence[str]) -> Column:
    """Return the ids as a column, whose errors can say where a row is."""
    title = "the truth" if table.file.location.is_truth else "data"
    return Column.of(_id_index(table, ids).to_numpy(), title, table.locator)


def _one_table(tables: list[FileTable], location: Location) -> FileTable:
    """Return the rows of all tables, one after another."""
    if not tables:
        raise InputError(f"{location} has no rows with a truth. Check the job that wrote it.")
    if len(set(map(type, tables))) > 1:
        raise InputError(f"{location} has files of several formats. Write the truth in one.")
    starts = np.cumsum([0, *(table.rows for table in tables)])
    locators = [table.locator for table in tables]

    def describe(row: int) -> str:
        part = int(np.searchsorted(starts, row, "right")) - 1
        return locators[part].describe(row - int(starts[part]))

    names = dict.fromkeys(name for table in tables for name in table.columns)
    columns = {name: _concatenated(tables, name) for name in names}
    return replace(tables[0], columns=columns, rows=int(starts[-1]), locator=RowLocator(describe))


def _concatenated(tables: list[FileTable], name: str) -> Any:
    """Return one column of all tables, joined end to end."""
    parts: list[Any] = [table.columns.get(name) for table in tables]
    if all(isinstance(part, Coded) for part in parts):
        return concatenate(parts)
    if all(isinstance(part, pa.Array) and part.type == parts[0].type for part in parts):
        return pa.concat_arrays(parts)
    cells: list[Any] = []
    for table, part in zip(tables, parts, strict=True):
        if part is None and table.file.has_header:
            raise InputError(table.file.no_column(name))
        if isinstance(part, Coded):  # such a column comes from the names of folders, as in region=north/
            raise InputError(f"only some files of the truth have a folder for {name!r}. Give each one.")
        if isinstance(part, pa.Array):
            cells += part.to_pylist()
        else:
            cells += part or [None] * table.rows  # no part: these rows of JSON all lack the key
    return cells
