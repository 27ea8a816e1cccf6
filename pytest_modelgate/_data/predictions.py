"""``Predictions``: the arguments that every function takes, checked once."""

from __future__ import annotations

import os
from collections.abc import Iterable, Mapping
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

from .._errors import InputError
from .._spec.labels import Label, LabelIndex, Typed, plain_label
from .._spec.settings import MODEL, parse_arguments
from .._text import counted, quoted, suggestion
from .batch import (
    SAFE_TO_SQUARE,
    Batch,
    Memory,
    Output,
    Side,
    Source,
    all_weights_zero,
    checked_scores,
    checked_weights,
)
from .coded import Coded
from .column import MAX_CLASSES, Column, too_many_classes
from .containers import check_indexes, count_rows, frame_columns, library, pandas_index, to_array
from .layout import Layout


class Predictions:
    """The truth and one model's predictions for the same rows, which pair by position.

    Args:
        y_true: The true labels or values.
        y_pred: The predicted labels or values.
        y_score: One column of scores for the positive class, or a column for each class.
        cutoff: Without ``y_pred``, a row is positive when its score is at least this.
        labels: Every class, in order.
        sample_weight: Each row's importance.
        slices: A mapping from name to column, or a data frame, for ``by`` and ``where``.
        ids: A unique name for each row.
        data: A pandas, Polars or Dask frame, or a path. The other columns are then given by name.
    """

    __module__ = "pytest_modelgate"

    def __init__(
        self,
        y_true: Any,
        y_pred: Any = None,
        *,
        y_score: Any = None,
        cutoff: float | None = None,
        labels: Iterable[Any] | None = None,
        sample_weight: Any = None,
        slices: Any = None,
        ids: Any = None,
        data: Any = None,
    ) -> None:
        if y_pred is None and y_score is None:
            raise InputError("there are no predictions. Pass y_pred, y_score or both.")
        if cutoff is not None and y_score is None:
            raise InputError("cutoff applies to scores, and there are none. Pass them as y_score.")
        parsed = parse_arguments(MODEL, labels=labels, cutoff=cutoff)
        self._labels: tuple[Label, ...] | None = parsed.get("labels")
        if len(self._labels or ()) > MAX_CLASSES:
            raise too_many_classes("labels")
        self._index = None
        self._weight_unit = 1.0
        self._data = data
        columns = {"y_true": y_true, "y_pred": y_pred, "sample_weight": sample_weight, "ids": ids}
        columns = {name: column for name, column in columns.items() if column is not None or name == "y_true"}
        self._source: Source
        if data is None:
            self._source = self._from_columns(columns, y_score, slices, parsed.get("cutoff"))
        else:
            self._source = self._from_table(data, columns, y_score, slices, parsed.get("cutoff"))
        self._source.sides = (_in_order_of(self._labels or (), *self._source.sides),)

    def __repr__(self) -> str:
        source = self._source
        return f"<Predictions: {counted(len(source.batch), 'row') if isinstance(source, Memory) else source}>"

    def _from_columns(
        self, raw: Mapping[str, Any], y_score: Any, slices: Any, cutoff: float | None
    ) -> Memory:
        columns = {name: Column.of(values, name) for name, values in raw.items()}
        names, raw_scores = _score_columns(y_score)
        scores = [Column.of(values, name) for name, values in raw_scores.items()]
        raw_slices = {str(name): values for name, values in _named_columns(slices, "slices")}
        shown_slices = {f"slice {quoted(name)}": values for name, values in raw_slices.items()}

        rows = len(columns["y_true"])
        if not rows:
            raise InputError("y_true has no rows. Check the filter or the split that made it.")
        lengths = {column.name: len(column) for column in (*columns.values(), *scores)}
        lengths |= {name: count_rows(values, name) for name, values in shown_slices.items()}
        for name, length in lengths.items():
            if length != rows:
                raise InputError(
                    f"y_true has {counted(rows, 'row')} but {name} has {length:,}. "
                    "Rows pair by position, so pass columns of the same rows."
                )
        check_indexes({name: pandas_index(v) for name, v in {**raw, **raw_scores, **shown_slices}.items()})
        self._index = pandas_index(raw["y_true"])

        truth = columns["y_true"].complete()
        y_pred = columns["y_pred"].complete() if "y_pred" in columns else None
        output = Output(y_pred, checked_scores(scores) if scores else None)
        weights = checked_weights(columns["sample_weight"]) if "sample_weight" in columns else None
        if weights is not None and not 1 / SAFE_TO_SQUARE < (largest := weights.max()) < SAFE_TO_SQUARE:
            if not largest:
                raise all_weights_zero(rows)
            weights, self._weight_unit = weights / largest, float(largest)
        ids = columns["ids"].complete().unique() if "ids" in columns else None
        return Memory(
            Batch(truth, (output,), weights, ids),
            (Side(y_pred is not None, len(scores), names, isinstance(y_score, Mapping), cutoff),),
            {name: partial(_read_slice, name, values) for name, values in raw_slices.items()},
        )

    def _from_table(
        self, data: Any, names: Mapping[str, Any], y_score: Any, slices: Any, cutoff: float | None
    ) -> Source:
        from .files import Files
        from .readers.location import Location

        scores, slices = _column_names(y_score, "y_score"), _column_names(slices, "slices")
        for argument, name in names.items():
            _check_name(name, argument)
        if (in_memory := frame_columns(data)) is not None:
            pick = partial(_pick, in_memory)
            picked = {label: pick(name) for label, name in (scores or {}).items()}
            return self._from_columns(
                {argument: pick(name) for argument, name in names.items()},
                picked if isinstance(y_score, Mapping) else _ByName(picked) if picked else None,
                dict(in_memory) if slices is None else {key: pick(name) for key, name in slices.items()},
                cutoff,
            )
        layout = Layout(
            names["y_true"],
            ((names.get("y_pred"), tuple((scores or {}).values())),),
            names.get("sample_weight"),
            names.get("ids"),
            slices,
        )
        score_names = tuple(map(_class_name, scores)) if scores else None
        side = Side("y_pred" in names, len(scores or ()), score_names, isinstance(y_score, Mapping), cutoff)
        if isinstance(data, (str, os.PathLike)):
            data = Location(Path.cwd(), os.fspath(data))
        if isinstance(data, Location):
            return Files(data, layout, (side,))
        if library(data) == "dask" and getattr(data, "ndim", None) == 2 and hasattr(data, "columns"):
            from .dask_frame import DaskFrame

            return DaskFrame(data, layout, (side,))
        raise InputError(f"data must be a pandas, Polars or Dask frame or a path, not {type(data).__name__}.")


class _ByName:
    """Score columns whose names may or may not be the classes."""

    def __init__(self, columns: Mapping[Any, Any]) -> None:
        self.columns = list(columns.items())


def as_predictions(
    value: Any, argument: str, *, as_scores: bool, like: Predictions | None = None
) -> Predictions:
    """A ``Predictions``, or one made of a ``(y_true, y_pred)`` tuple, which may name columns of ``like``."""
    if isinstance(value, Predictions):
        return value
    if not isinstance(value, tuple) or len(value) != 2:
        raise InputError(
            f"{argument} must be a Predictions or a (y_true, y_pred) tuple, not {type(value).__name__}."
        )
    data = like._data if like is not None and isinstance(value[0], str) else None
    try:
        if as_scores:
            return Predictions(value[0], y_score=value[1], data=data)
        return Predictions(*value, data=data)
    except InputError as error:
        raise InputError(f"{argument}: {error}") from None


def one_predictions(y_true: Any, y_pred: Any, arguments: Mapping[str, Any]) -> Predictions:
    """For functions that take either the arguments of ``Predictions`` or one of them."""
    if not isinstance(y_true, Predictions):
        return Predictions(y_true, y_pred, **arguments)
    for name, value in {"y_pred": y_pred, **arguments}.items():
        if value is not None:
            raise InputError(f"{name} was given beside a Predictions. Pass it to Predictions(...) instead.")
    return y_true


def _in_order_of(labels: tuple[Label, ...], side: Side) -> Side:
    """Columns of scores that are not named after classes follow their own ``labels``, whatever others say."""
    index = LabelIndex(labels)
    is_named = side.names_are_classes or any(index.find(name) is not None for name in side.score_names or ())
    if is_named or not side.score_width == len(labels) > 1:
        return side
    return replace(side, score_names=tuple(map(_class_name, labels)), names_are_classes=True)


def _read_slice(name: str, values: Any) -> Coded:
    return Column.of(values, f"slice {quoted(name)}").slices(name)


def _class_name(name: Any) -> Label:
    return Typed(name) if isinstance(name, str) else plain_label(name)


def _named_columns(value: Any, argument: str) -> list[tuple[Any, Any]]:
    if value is None:
        return []
    columns = list(value.items()) if isinstance(value, Mapping) else frame_columns(value)
    if columns is None:
        raise InputError(f"{argument} must be a data frame or a mapping such as {{'region': column}}.")
    if len(dict(columns)) < len(columns):
        raise InputError(f"{argument} has two columns of the same name. Rename one.")
    return columns


def _score_columns(y_score: Any) -> tuple[tuple[Label, ...] | None, dict[str, Any]]:
    """The columns' names, if they have any, and the columns under the names that errors give them."""
    if y_score is None:
        return None, {}
    if isinstance(y_score, _ByName):
        named = y_score.columns
    elif isinstance(y_score, Mapping) or frame_columns(y_score) is not None:
        named = _named_columns(y_score, "y_score")
    elif library(y_score) not in ("", "dask") or (table := to_array(y_score, "y_score")).ndim == 1:
        return None, {"y_score": y_score if library(y_score) else table}
    elif table.ndim > 2:
        raise InputError(f"y_score has shape {table.shape}. Give one column, or a column for each class.")
    else:
        named = list(enumerate(table.T))
    if not named:
        raise InputError("y_score has no columns. Give one, or one for each class.")
    names = tuple(_class_name(name) for name, _ in named)
    numbered = names == tuple(range(len(names))) and not isinstance(y_score, Mapping)
    shown = {"y_score" if len(named) == 1 else f"y_score[{quoted(name)}]": values for name, values in named}
    return None if numbered else names, shown


def _check_name(name: Any, argument: str) -> None:
    if not isinstance(name, (str, int)):
        raise InputError(f"with data=, {argument} must name a column, but it is a {type(name).__name__}.")


def _column_names(value: Any, argument: str) -> dict[Any, Any] | None:
    if value is None:
        return None
    names = value if isinstance(value, (list, tuple)) else [value]
    for name in value.values() if isinstance(value, Mapping) else names:
        _check_name(name, argument)
    return dict(value) if isinstance(value, Mapping) else {name: name for name in names}


def _pick(columns: list[tuple[Any, Any]], wanted: Any) -> Any:
    found = [values for name, values in columns if name == wanted]
    if len(found) > 1:
        raise InputError(f"data has {len(found)} columns named {quoted(wanted)}. Rename all but one.")
    if not found:
        raise InputError(f"data has no column {quoted(wanted)}. {suggestion(wanted, dict(columns))}")
    return found[0]
