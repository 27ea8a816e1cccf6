"""Reads columns that a user holds in memory into one checked batch."""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from .._common.errors import InputError
from .._common.text import counted, described, quoted
from .._spec.labels import plain_label
from .._spec.roles import ROLES
from .batch import SAFE_TO_SQUARE, Batch, all_weights_zero
from .coded import encode
from .column import Column, RowLocator
from .containers import check_indexes, count_rows, frame_columns, is_tensor, library, pandas_index, to_array
from .layout import ColumnName, Layout, Table, id_texts, no_column
from .nested import Nested, is_sparse, object_array
from .reading import ReadOptions


class ArgumentTable(Table):
    """Columns that were passed as separate arguments. Each is keyed by its title in errors."""

    def title(self, name: ColumnName, argument: str) -> str:
        return str(name)


def named_columns(value: Any, argument: str) -> list[tuple[Any, Any]]:
    """Return the names and columns of a mapping or a data frame."""
    if value is None:
        return []
    columns = list(value.items()) if isinstance(value, Mapping) else frame_columns(value)
    if columns is None:
        raise InputError(f"{argument} must be a data frame or a mapping such as {{'region': column}}.")
    if len(dict(columns)) < len(columns):
        raise InputError(f"{argument} has two columns of the same name. Rename one.")
    return columns


def scalar_value(value: Any, name: str) -> float | None:
    """Return a value that is one number for all rows, or None for what may be a column."""
    number = plain_label(value)
    if isinstance(number, str) or hasattr(number, "__len__") or hasattr(number, "__iter__"):
        return None
    if not isinstance(number, (int, float)) or not math.isfinite(number):
        raise InputError(
            f"the value {name} is {described(value)}. Give a finite number, or one for each row."
        )
    return float(number)


def as_named_columns(arguments: Mapping[str, Any]) -> tuple[dict[str, Any], dict[str, Any]]:
    """Return the arguments as if they came with ``data=``: a table, and arguments that name its columns.

    ``arguments`` are those of ``Predictions``, without the ones that are None. ``values`` is always among
    them, as a dict.
    """
    if isinstance(arguments.get("y_true"), Mapping):  # a ranking's truth, as {query: relevant items}
        arguments = _keyed_by_row(arguments)
    columns: dict[str, Any] = {}

    def add(title: str, column: Any) -> str:
        columns[title] = column
        return title

    # Each column goes into the table under the title that errors give it, such as "slice 'region'".
    titles_by_argument: dict[str, Any] = {
        name: add(name, arguments[name]) for name in ("y_true", "y_pred") if name in arguments
    }
    for role in ROLES:
        if (name := role.argument) not in arguments:
            continue
        # Several columns may name a row or a group together, as in ids=[series, day].
        if role.may_be_list and (parts := _listed_columns(arguments[name], name)):
            titles = [add(f"{name}[{position}]", part) for position, part in enumerate(parts)]
            titles_by_argument[name] = titles
        else:
            titles_by_argument[name] = add(name, arguments[name])
    # A value that is one number for all rows needs no column.
    titles_by_argument["values"] = {
        name: add(f"value {quoted(name)}", value) if scalar_value(value, name) is None else value
        for name, value in arguments["values"].items()
    }
    if "y_score" in arguments:
        titles_by_argument["y_score"] = {
            name: add(title, column) for name, title, column in _score_columns(arguments["y_score"])
        }
    for argument, word in [("slices", "slice"), ("show", "show")]:
        pairs = named_columns(arguments.get(argument), argument)
        titles_by_argument[argument] = {
            str(name): add(f"{word} {quoted(str(name))}", column) for name, column in pairs
        }
    return columns, titles_by_argument


def group_column(groups: Any) -> Column:
    """Return each row's group, from one column or from several that name it together."""
    parts = {f"groups[{position}]": part for position, part in enumerate(_listed_columns(groups, "groups"))}
    if not parts:
        return Column.of(groups, "groups").as_groups()
    _common_length(parts)  # called only to refuse empty or unequal columns
    check_indexes({title: pandas_index(part) for title, part in parts.items()})
    columns = [Column.of(part, title).as_groups() for title, part in parts.items()]
    return columns[0] if len(columns) == 1 else Column(encode(id_texts(columns)), "groups")


def _listed_columns(value: Any, argument: str) -> list[Any]:
    """Return the columns of a data frame or of a list of columns. A single column gives an empty list."""
    if (pairs := frame_columns(value)) is not None:
        return [column for _, column in pairs]
    if not isinstance(value, (list, tuple)) or not value:
        return []
    if isinstance(first := value[0], tuple) and len(first) > 1:
        raise InputError(
            f"{argument} holds tuples, which could be rows or columns. Pass a list of columns, each a list "
            f"or an array, as in {argument}=[series, day]."
        )
    is_nested = isinstance(first, list) or (hasattr(first, "__array__") and np.ndim(first) > 0)
    if not is_nested:
        return []
    is_column_vector = len(first) == 1  # as [[1], [2]], which is one column
    return [] if is_column_vector else list(value)


def _score_columns(y_score: Any) -> list[tuple[Any, str, Any]]:
    """Return the name, title and data of each column of scores.

    A bare array gets the name 0, which ``schema_of`` takes for a column's number and not for a class.
    """
    if not isinstance(y_score, Mapping) and frame_columns(y_score) is None:
        # A Dask collection is left to `to_array`, which refuses it.
        needs_no_conversion = library(y_score) in ("pandas", "polars", "pyarrow") or is_sparse(y_score)
        return [(0, "y_score", y_score if needs_no_conversion else to_array(y_score, "y_score"))]
    if not (pairs := named_columns(y_score, "y_score")):
        raise InputError("y_score has no columns. Give one, or one for each class.")
    return [
        (name, "y_score" if len(pairs) == 1 else f"y_score[{quoted(name)}]", column) for name, column in pairs
    ]


def _keyed_by_row(arguments: Mapping[str, Any]) -> dict[str, Any]:
    """Return the arguments with a row for each query, from a y_true and a y_pred that map queries to items.

    That is the form which pytrec_eval takes.
    """
    y_true, y_pred = arguments["y_true"], arguments.get("y_pred")
    if "ids" in arguments:
        raise InputError("the queries that key y_true are its ids. Leave ids out.")
    if not isinstance(y_pred, Mapping):
        raise InputError(
            "y_true is a mapping, which is read as the relevant items by query, so y_pred must be one too. "
            "For a column for each class, pass a data frame."
        )
    if unknown := [position for position, query in enumerate(y_pred) if query not in y_true]:
        raise InputError(
            f"y_pred ranks {counted(len(unknown), 'query', 'queries')} that y_true lacks, the first at "
            f"its key {unknown[0]:,} (counting from 0). Add their relevant items, or leave them out."
        )
    queries = list(y_true)
    locator = RowLocator("query {:,} of y_true (counting from 0)".format)
    truth = Nested(object_array(y_true.values(), len(queries)), "y_true", locator)
    predicted = Nested(
        object_array((y_pred.get(query, ()) for query in queries), len(queries)), "y_pred", locator
    )
    return {**arguments, "y_true": truth, "y_pred": predicted, "ids": queries}


def check_query_order(queries: Iterable[Any], columns: Mapping[str, Any]) -> None:
    """Refuse a pandas column whose index has the keys of ``y_true`` in another order.

    ``queries`` are those keys, where ``y_true`` maps queries to items. The rows follow their order.
    """
    keys = list(map(str, queries))
    for name, column in columns.items():
        if (index := pandas_index(column)) is None:
            continue
        labels = list(map(str, index))
        if index.dtype.kind in "iu":
            # Whole numbers may be row numbers that equal a few queries by chance, so all must match.
            is_by_query = set(keys) == set(labels)
        else:
            is_by_query = not set(keys).isdisjoint(labels)
        if is_by_query and keys != labels:
            raise InputError(
                f"the pandas index of {name} does not follow the keys of y_true, and rows pair by position. "
                "Align it with .loc[list(y_true)], or pass .to_numpy() if the order is right."
            )


def repeated_names(pairs: Sequence[tuple[Any, Any]]) -> dict[Any, str]:
    """Return the message for each name that several of a data frame's columns have."""
    counts = Counter(name for name, _ in pairs)
    return {
        name: f"data has {count} columns named {quoted(name)}. Rename all but one."
        for name, count in counts.items()
        if count > 1
    }


def frame_table(pairs: Sequence[tuple[Any, Any]], layout: Layout) -> tuple[dict[Any, Any], Layout]:
    """Return the columns of a data frame that the layout uses, and the layout with its slices filled in.

    ``pairs`` has the name and the data of each column. Without ``slices``, every column can be a slice.
    """
    columns, repeated = dict(pairs), repeated_names(pairs)
    required = layout.required(ReadOptions()).keys()  # the options decide only the types, and not the names
    for name in required:
        if name not in columns:
            raise InputError(no_column(name, columns))
        if name in repeated:
            raise InputError(repeated[name])
    used = {name: columns[name] for name in required}
    if layout.slices is not None:
        return used, layout
    used_first = used | columns  # y_true must stay first, as the caller keeps that column's pandas index
    return used_first, replace(layout, slices={str(name): name for name in columns if name not in repeated})


def read_table(table_type: type[Table], columns: dict[Any, Any], layout: Layout) -> tuple[Batch, float]:
    """Return all rows as one batch, and what its weights were divided by to be safe to square.

    The rows are as they came: no task has read them yet. ``table_type`` decides how errors name a column:
    it is ``ArgumentTable`` for separate arguments, and ``Table`` for ``data=``.
    """
    tensors = {name: to_array(column, name) for name, column in columns.items() if is_tensor(column)}
    columns = columns | tensors
    rows = _common_length(columns)
    check_indexes({name: pandas_index(column) for name, column in columns.items()})
    batch = layout.batch(table_type(columns, rows, RowLocator()), ReadOptions())
    if batch.ids is not None:
        batch.ids.unique(batch.runs)  # called only to refuse a repeated id
    if batch.weights is None:
        return batch, 1.0
    largest = batch.weights.max()
    if 1 / SAFE_TO_SQUARE < largest < SAFE_TO_SQUARE:
        return batch, 1.0
    if largest == 0:
        raise all_weights_zero(rows)
    return replace(batch, weights=batch.weights / largest), float(largest)


def _common_length(columns: Mapping[Any, Any]) -> int:
    """Return the number of rows, or refuse columns that are empty or differ in length."""
    lengths = {name: count_rows(column, name) for name, column in columns.items()}
    if not lengths:
        return 1  # scalar values alone are one row
    (first, rows), *others = lengths.items()
    if rows == 0:
        raise InputError(f"{first} has no rows. Check the filter or the split that made it.")
    for name, length in others:
        if length != rows:
            raise InputError(
                f"{first} has {counted(rows, 'row')} but {name} has {length:,}. "
                "Rows pair by position, so pass columns of the same rows, "
                "and several runs as a list of Predictions."
            )
    return rows
