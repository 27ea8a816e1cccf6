"""``Predictions``, which checks the arguments that every public function takes, and opens their source.

Input goes one way. Arguments become named columns (``named_columns.py``), those become a checked ``Batch``
(``layout.py``), and the task says what they mean (``Task.read`` and ``_tasks/scores/``).
"""

from __future__ import annotations

import copy
import os
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple, TypedDict

from .._common.errors import InputError
from .._common.text import quoted, suggestion
from .._session.entry import public_function
from .._spec.parsers import value_name
from .._spec.settings import MODEL, parse_arguments
from .batch import OutputSchema
from .column import MAX_CLASSES, too_many_classes
from .containers import frame_columns, library, pandas_index
from .layout import Layout, Table
from .memory_input import (
    ArgumentTable,
    as_named_columns,
    check_query_order,
    frame_table,
    read_table,
    repeated_names,
)
from .named_columns import layout_of, schema_of, value_columns, with_file_defaults, with_score_labels
from .readers.location import Location
from .source import Input, MemorySource, MultiRunInput

if TYPE_CHECKING:
    from typing_extensions import Unpack

_SETTINGS = ("labels", "cutoff", "logits", "ignore_label")  # the arguments that are no columns


class Columns(TypedDict, total=False):
    """The keyword arguments that name or hold columns."""

    y_score: Any
    values: Any
    sample_weight: Any
    slices: Any
    ids: Any
    groups: Any
    time: Any
    runs: Any
    show: Any
    data: Any


class PredictionsKeywords(Columns, total=False):
    """The keyword arguments of ``Predictions``."""

    cutoff: float | Mapping[str, Any] | None
    labels: Iterable[Any] | None
    logits: bool | None
    ignore_label: Any


def check_keywords(keywords: Mapping[str, Any], allowed: Any) -> None:
    """Refuse a keyword argument that the TypedDict ``allowed`` does not list."""
    for name in keywords:
        if name not in allowed.__annotations__:
            raise InputError(f"unknown argument {quoted(name)}. {suggestion(name, allowed.__annotations__)}")


class Predictions:
    """The truth and one model's predictions for the same rows, which pair by position.

    Args:
        y_true: The true labels or values.
        y_pred: The predicted labels or values.
        y_score: One column of scores for the positive class, or a column for each class.
        values: A mapping from a name to your own number for each row, or to one number. It needs no truth.
        cutoff: Without ``y_pred``, a row is positive when its score is at least this.
        labels: Every class, in order.
        logits: Whether the scores are logits, which are then made into probabilities.
        ignore_label: Rows or multilabel cells with this truth are left out. In a ranking, it is the padding.
        sample_weight: Each row's importance.
        slices: A mapping from name to column, or a data frame, for ``by`` and ``where``.
        ids: A unique name for each row, or a list of columns that together give one.
        groups: Which rows belong together, as those of one patient do. It may be a list of columns too.
        time: Each row's number, date or timestamp, where rows that are close in time share their errors.
        runs: Which training each row is from, where the same rows stand once for each.
        show: A mapping from name to column. Reports show its cells beside each row that they list.
        data: A data frame, a path or an iterable of batches. The other columns are then given by name.
    """

    __module__ = "pytest_modelgate"

    @public_function
    def __init__(
        self, y_true: Any = None, y_pred: Any = None, **keywords: Unpack[PredictionsKeywords]
    ) -> None:
        check_keywords(keywords, PredictionsKeywords)
        arguments: dict[str, Any] = {"y_true": y_true, "y_pred": y_pred, **keywords}
        arguments = {name: value for name, value in arguments.items() if value is not None}

        data = arguments.pop("data", None)
        if isinstance(data, (str, os.PathLike)):
            data = Location(Path.cwd(), os.fspath(data))
        if isinstance(data, Location):
            arguments = with_file_defaults(arguments, data)
        _check_outputs(arguments)

        settings = parse_arguments(MODEL, **{name: arguments.pop(name, None) for name in _SETTINGS})
        if len(settings.get("labels", ())) > MAX_CLASSES:
            raise too_many_classes("labels")
        values = value_columns(arguments.get("values"), data)
        arguments["values"] = {value_name(name): column for name, column in values}

        opened = _open_arrays(arguments) if data is None else _open_table(arguments, data)
        # These attributes are private to users, but other packages of the plugin read them.
        self._settings, self._data = settings, data
        self._named = arguments  # only those that hold or name columns are left
        self._input = opened.input
        self._weight_unit = opened.weight_unit
        self._truth_index = opened.truth_index
        (schema,) = self._input.schemas
        schema = replace(schema, cutoff=settings.get("cutoff"), logits=settings.get("logits"))
        self._input.schemas = (with_score_labels(settings.get("labels", ()), schema),)

    def __repr__(self) -> str:
        return f"<Predictions: {self._input}>"


def _check_outputs(given: Mapping[str, Any]) -> None:
    """Refuse arguments that lack the predictions, the truth, or the scores that a setting needs."""
    has_outputs = "y_pred" in given or "y_score" in given
    has_only_values = "values" in given and "y_true" not in given
    if not has_outputs and not has_only_values:
        raise InputError("there are no predictions. Pass y_pred, y_score or both; values need no y_true.")
    if has_outputs and "y_true" not in given:
        raise InputError("there is no y_true to judge the predictions by. Pass it.")
    if "y_score" not in given and ("cutoff" in given or given.get("logits")):
        name = "cutoff" if "cutoff" in given else "logits"
        raise InputError(f"{name} applies to scores, and there are none. Pass them as y_score.")


def is_runs(value: Any) -> bool:
    """Return whether it is a list of ``Predictions``, one for each training run."""
    return isinstance(value, (list, tuple)) and bool(value) and isinstance(value[0], Predictions)


def is_predictions(value: Any) -> bool:
    """Return whether it is a ``Predictions``, or a list of them."""
    return isinstance(value, Predictions) or is_runs(value)


def _joined_runs(runs: Sequence[Any]) -> Predictions:
    """Return a list of ``Predictions`` as one that has a run for each.

    Only its rows come from all of them. Its settings and other attributes are those of the first.
    """
    for number, run in enumerate(runs):
        if not isinstance(run, Predictions):
            raise InputError(f"run {number} is a {type(run).__name__}. Each run must be a Predictions.")
        for name in ("labels", "logits", "ignore_label"):  # MultiRunInput compares the cutoffs
            if run._settings.get(name) != runs[0]._settings.get(name):
                raise InputError(f"runs 0 and {number} differ in their {name}. Give every run the same.")
    together: Predictions = copy.copy(runs[0])
    if len(runs) > 1:
        together._input = MultiRunInput([run._input for run in runs])
    return together


def as_predictions(
    value: Any, argument: str, *, as_scores: bool, like: Predictions | None = None
) -> Predictions:
    """Return a ``Predictions``, a list of them or a ``(y_true, y_pred)`` tuple as one ``Predictions``.

    With ``as_scores``, the tuple's second item is ``y_score``. If ``like`` was made with ``data=``, the tuple
    may hold names of columns in that data. ``argument`` is what an error calls the value, such as "baseline".
    """
    if isinstance(value, Predictions):
        return value
    if is_runs(value):
        return _joined_runs(value)
    if not isinstance(value, tuple) or len(value) != 2:
        given = f"a tuple of {len(value)}" if isinstance(value, tuple) else type(value).__name__
        raise InputError(f"{argument} must be a Predictions or a (y_true, y_pred) tuple, not {given}.")
    y_true, output = value
    inherited = {}
    if like is not None and like._data is not None:
        # A column's name may be no text, as 0 is. It is then recognised only if `like` gave it as y_true too.
        names_columns = isinstance(y_true, str) or y_true is like._named.get("y_true")
        if names_columns:
            # Weights, ids, groups and time are not taken over: a baseline gets the candidate's when the two
            # are paired. But the runs say which rows of the table belong together. Settings such as `labels`
            # are no concern here, as the check reads both models by the same ones.
            inherited = {"data": like._data, "runs": like._named.get("runs")}
    try:
        if as_scores:
            return Predictions(y_true, y_score=output, **inherited)
        return Predictions(y_true, output, **inherited)
    except InputError as error:
        raise InputError(f"{argument}: {error}") from None


def one_predictions(y_true: Any, y_pred: Any, arguments: Mapping[str, Any]) -> Predictions:
    """Return the ``Predictions`` of these arguments. ``y_true`` may itself be one, or a list of them."""
    if not is_predictions(y_true):
        return Predictions(y_true, y_pred, **arguments)
    for name, value in {"y_pred": y_pred, **arguments}.items():
        if value is not None:
            raise InputError(f"{name} was given beside a Predictions. Pass it to Predictions(...) instead.")
    return as_predictions(y_true, "y_true", as_scores=False)


class _Opened(NamedTuple):
    """The rows as an ``Input``. Rows in memory are checked by now, and other rows when they are read."""

    input: Input
    weight_unit: float = 1.0  # what huge or tiny weights were divided by, to be safe to square
    truth_index: Any = None  # the pandas index of y_true, to check that a baseline's rows line up


def _open_arrays(arguments: Mapping[str, Any]) -> _Opened:
    """Return the rows of arguments that hold their own columns."""
    columns, named = as_named_columns(arguments)
    layout = layout_of(named)
    if isinstance(arguments.get("y_true"), Mapping):
        check_query_order(arguments["y_true"], columns)
    schema = schema_of(layout, named, names_are_classes=isinstance(arguments.get("y_score"), Mapping))
    return _in_memory(ArgumentTable, columns, layout, schema)


def _open_table(arguments: Mapping[str, Any], data: Any) -> _Opened:
    """Return the rows of ``data``, whose columns the arguments name."""
    layout = layout_of(arguments)
    schema = schema_of(layout, arguments, names_are_classes=isinstance(arguments.get("y_score"), Mapping))
    all_columns = list(data.items()) if isinstance(data, Mapping) else frame_columns(data)
    if all_columns is None:  # a path, batches or a Dask frame
        return _Opened(_stream(data, layout, schema))
    columns, layout = frame_table(all_columns, layout)
    # A repeated name is no slice, and does no harm unless a gate asks for it.
    absent = {str(name): message for name, message in repeated_names(all_columns).items()}
    return _in_memory(Table, columns, layout, schema, absent)


def _in_memory(
    table_type: type[Table],
    columns: dict[Any, Any],
    layout: Layout,
    schema: OutputSchema,
    absent: Mapping[str, str] | None = None,
) -> _Opened:
    """Return the columns as one checked batch.

    The schema gains what the arguments could not tell: the truth's column names, and the scores' width.
    ``absent`` says why each of these names is no slice.
    """
    batch, weight_unit = read_table(table_type, columns, layout)
    schema = replace(schema, truth_names=batch.truth.names)
    scores = batch.outputs[0].y_score
    if scores is not None and scores.shape[1] != schema.score_width:  # one column held a whole matrix
        schema = replace(schema, score_width=scores.shape[1], score_names=None)
    source = MemorySource(batch, (schema,), has_truth=layout.y_true is not None, absent=absent)
    first_column = next(iter(columns.values()), None)  # which is y_true, if there is one
    return _Opened(source, weight_unit, pandas_index(first_column))


def _stream(data: Any, layout: Layout, schema: OutputSchema) -> Input:
    """Return the source of rows that are not in memory. Each kind is imported only when it is used."""
    if library(data) == "dask" and getattr(data, "ndim", None) == 2 and hasattr(data, "columns"):
        from .dask_frame import DaskSource

        return DaskSource(data, layout, schema)
    # Text, a mapping and an array can be iterated too, but their items are no batches.
    is_single_object = isinstance(data, (str, bytes, Mapping)) or hasattr(data, "shape")
    if isinstance(data, Iterable) and not is_single_object:
        from .batch_source import BatchSource

        return BatchSource(data, layout, schema)
    from .files import FileSource

    if isinstance(data, Location):
        return FileSource(data, layout, schema)
    raise InputError(
        "data must be a pandas, Polars or Dask frame, a path or an iterable of batches, "
        f"not {type(data).__name__}."
    )
