"""A TREC run and its qrels, as trec_eval takes them. Each gives a row for each query."""

from __future__ import annotations

import math
from collections.abc import Iterator

import numpy as np

from ..._common.errors import InputError
from .data_file import DataFile
from .json_records import Record, records_table
from .typed_table import TypedTable


def read_run(file: DataFile) -> Iterator[TypedTable]:
    """Yield the queries, each with a mapping from its ranked items to their scores."""
    fields = ["query", "Q0", "item", "rank", "score", "tag"]
    # As in trec_eval, the scores give the order, and whatever follows the tag is passed over.
    rows_by_line = _queries(file, fields, number_field="score", column="ranked", allows_extra_fields=True)
    for row in rows_by_line.values():
        row["ranked"] = _in_single_precision(row["ranked"])
    if rows_by_line:
        yield _table(file, rows_by_line)


def read_qrels(file: DataFile) -> Iterator[TypedTable]:
    """Yield the queries, each with a mapping from its judged items to their grades."""
    fields = ["query", "iteration", "item", "grade"]
    rows_by_line = _queries(file, fields, number_field="grade", column="relevant", allows_extra_fields=False)
    if rows_by_line:
        yield _table(file, rows_by_line)


def _table(file: DataFile, rows_by_line: dict[int, Record]) -> TypedTable:
    lines, rows = list(rows_by_line), list(rows_by_line.values())
    return records_table(rows, file.locator_by_line(lines), file)


def _in_single_precision(scores: dict[str, float]) -> dict[str, float]:
    """Return the scores as trec_eval holds them, so that the same items tie."""
    largest = float(np.finfo(np.float32).max)  # a larger score would overflow to infinity
    rounded = np.clip(list(scores.values()), -largest, largest).astype(np.float32)
    return dict(zip(scores, rounded.tolist(), strict=True))


def _queries(
    file: DataFile, fields: list[str], *, number_field: str, column: str, allows_extra_fields: bool
) -> dict[int, Record]:
    """Return a row for each query, keyed by the number of the query's first line.

    A line has these ``fields``. A row's ``column`` maps each item to its ``number_field``.
    """
    number_at = fields.index(number_field)
    rows: dict[int, Record] = {}
    queries: dict[str, dict[str, float]] = {}
    with file.open() as stream:
        for line, cells in enumerate(map(str.split, stream), 1):
            if not cells or cells[0].startswith("#"):
                continue
            is_right_length = len(cells) == len(fields) or (allows_extra_fields and len(cells) > len(fields))
            number = _number(cells[number_at]) if is_right_length else math.nan
            if not math.isfinite(number):
                raise InputError(
                    f"{file.name}:{line}: this is not a line of TREC. Write "
                    f"'{' '.join(fields)}' with a number as the {number_field}, and no header."
                )
            query, item = cells[0], cells[2]  # in both a run and its qrels
            if query not in queries:  # a query's lines need not stand together
                queries[query] = {}
                rows[line] = {"query": query, column: queries[query]}
            if item in queries[query]:
                raise InputError(
                    f"{file.name}:{line}: this query has had this item before. List each item once."
                )
            queries[query][item] = number
    return rows


def _number(text: str) -> float:
    """Return the number that text spells, or NaN."""
    try:
        return float(text)
    except ValueError:
        return math.nan
