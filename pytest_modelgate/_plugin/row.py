"""``modelgate.record``: one row, checked in its own test and made into plain JSON. It needs no NumPy.

The JSON travels on the test's report to pytest's controller, which judges all of a model's rows together.
In the functions that check a cell, ``name`` is what an error calls that cell, such as "y_true".
"""

from __future__ import annotations

import math
import os
from collections.abc import Callable, Iterator, Mapping, Sequence, Set
from contextlib import contextmanager
from numbers import Number
from typing import Any

from .._common.errors import InputError
from .._common.text import described, listed, one_line, quoted
from .._records import RecordedRow
from .._session import Recorder, current_recorder, current_session
from .._session.entry import public_function
from .._spec.labels import id_part, plain_label
from .._spec.model import OUTPUT, Model
from .._spec.parsers import NAME, value_name


@public_function
def record(
    model: str,
    y_true: Any = None,
    y_pred: Any = None,
    *,
    y_score: Any = None,
    values: Mapping[str, Any] | None = None,
    slices: Mapping[str, Any] | None = None,
    group: Any = None,
    time: Any = None,
    id: Any = None,
    case: str | None = None,
    show: Mapping[str, Any] | None = None,
) -> None:
    """Add one row to a model. Its gates apply once, to all rows, when the tests have run.

    ``id`` names the row, and is the test's node id by default. ``group`` says which rows belong together,
    and ``time`` when the row is from.
    ``case`` names one of several data sets for the same model, each with its own stored baseline.
    ``show`` has the cells that a report may write beside the row.
    """
    recorder = _recorder()
    with _noting_refusal(recorder, model, case):
        gated_model = model_named(model)
        recorder.models.append(model)  # so that a failure of this test is put down to the model
        case_name = None if case is None else str(NAME.parse("case", case))
        row_id = recorder.test if id is None else _joined_key(id, "id")
        named_values = _items(values, "values")
        cells = _output_cells(y_true, y_pred, y_score, has_values=bool(named_values))
        if group is not None:
            cells["group"] = _joined_key(group, "group")
        if time is not None:
            cells["time"] = _key(time, "time")
        row: RecordedRow = {
            "model": model,
            "case": case_name,
            "id": row_id,
            "cells": cells,
            "values": {
                value_name(name): _number(cell, f"the value {quoted(name)}") for name, cell in named_values
            },
            "slices": {str(name): _slice_value(cell, name) for name, cell in _items(slices, "slices")},
            "shown": {str(name): _shown(cell) for name, cell in _items(show, "show")},
        }
        _check_needs(gated_model, row)

        # setdefault is one step, so two threads of a test cannot both take an id.
        first_with_id = recorder.rows.setdefault((model, case_name, row_id), row)
        if first_with_id is not row:
            which = "a row" if id is None else "that id"
            raise InputError(
                f"this test has already recorded {which} for {model}. Give each row its own id=."
            )


@contextmanager
def _noting_refusal(recorder: Recorder, model: object, case: object) -> Iterator[None]:
    """Note any error, so that the model's gates fail even if the test swallows it."""
    try:
        yield
    except Exception as error:
        recorder.refused.append((str(model), None if case is None else str(case), one_line(error)))
        raise


def _output_cells(y_true: Any, y_pred: Any, y_score: Any, *, has_values: bool) -> dict[str, Any]:
    """Return whichever of y_true, y_pred and y_score were given, as JSON. A row of values needs none."""
    has_outputs = y_pred is not None or y_score is not None
    has_values_only = has_values and y_true is None
    if not (has_outputs or has_values_only):
        raise InputError("the row has no prediction. Pass y_pred, y_score or both; values need no y_true.")
    if has_outputs and y_true is None:
        raise InputError("the row has no y_true to judge the prediction by. Pass it.")
    given = [("y_true", y_true, _label), ("y_pred", y_pred, _label), ("y_score", y_score, _score)]
    return {name: _cell(cell, name, read) for name, cell, read in given if cell is not None}


def model_named(name: str) -> Model:
    """Return a model of the YAML file, without importing NumPy unless its name is unknown."""
    gate_session = current_session()
    if gate_session and isinstance(name, str) and name in gate_session.models:
        return gate_session.models[name]
    from .._api.arguments import configured_model

    return configured_model(name)


def _recorder() -> Recorder:
    """Return the running test's recorder, or refuse a row that would belong to no test."""
    recorder = current_recorder()
    if recorder is None or recorder.process != os.getpid():
        raise InputError("record was called outside a test's process, where its row would be lost.")
    if recorder.test is None:
        raise InputError(
            "record was called in a fixture that several tests share, so its row belongs to none of them. "
            "Call it in the test, or in a fixture of function scope."
        )
    return recorder


def _check_needs(model: Model, row: RecordedRow) -> None:
    """Refuse a row that lacks a value or a slice which one of the gates reads."""
    for gate in model.gates:
        metric = gate.query.metric
        columns = (*gate.query.scope.columns, *gate.search, *metric.columns)
        # OUTPUT is no recorded slice: it stands for the outputs of a regression that has several.
        needs = {
            "values": [metric.name] if metric.uses == "values" else [],
            "slices": [name for name in columns if name != OUTPUT],
        }
        for kind, given in [("values", row["values"]), ("slices", row["slices"])]:
            if missing := [name for name in needs[kind] if name not in given]:
                raise InputError(
                    f"the gate {quoted(gate.name)} of {model.name} "
                    f"needs {kind}={{{quoted(missing[0])}: ...}}, "
                    f"but the row has {listed(given) or 'none'}. Record it with every row."
                )


def _items(given: Any, name: str) -> list[tuple[Any, Any]]:
    """Return the pairs of an optional mapping."""
    if given is not None and not hasattr(given, "items"):
        raise InputError(f"{name} must be a mapping from name to cell, not {type(given).__name__}.")
    return [] if given is None else list(given.items())


def _plain(cell: Any) -> Any:
    """Return an array or a tensor as Python values. ``tolist`` works with gradients and on any device."""
    is_date_or_duration = getattr(getattr(cell, "dtype", None), "kind", "") in ("m", "M")
    if is_date_or_duration:
        return cell  # tolist may turn it into a count of nanoseconds
    return cell.tolist() if hasattr(cell, "tolist") else cell


def _is_missing(cell: Any) -> bool:
    """Return whether a cell is None, NaN, NaT or pandas' NA, without importing pandas or NumPy."""
    cell = _plain(cell)
    is_nan = isinstance(cell, float) and math.isnan(cell)
    is_numpy_nat = type(cell).__name__ in ("datetime64", "timedelta64") and str(cell) == "NaT"
    return cell is None or is_nan or is_numpy_nat or type(cell).__name__ in ("NAType", "NaTType")


def _single(cell: Any, name: str) -> Any:
    """Return a cell as one Python value, and refuse a collection or a missing or infinite number.

    A tuple is let through, as it may be an id, a group or a slice's value.
    """
    while isinstance(cell := _plain(cell), list) and len(cell) == 1:  # from a batch of one
        cell = cell[0]
    if _is_missing(cell) or (isinstance(cell, float) and math.isinf(cell)):
        raise InputError(f"{name} is {cell}. No row is dropped for you: record what such an answer is worth.")
    if isinstance(cell, (list, Set, Mapping)):
        raise InputError(
            f"{name} is {described(cell)}, but record takes one row. For whole columns, use modelgate.check."
        )
    return cell


def _number(cell: Any, name: str) -> float:
    cell = _single(cell, name)
    is_real = isinstance(cell, Number) and not isinstance(cell, complex)
    if not (is_real and math.isfinite(number := float(cell))):
        raise InputError(f"{name} is {described(cell)}. Give a finite number, or True or False.")
    return number


def _score(cell: Any, name: str) -> float:
    """Return a finite number, or minus infinity for a masked logit."""
    is_masked = _plain(cell) in (-math.inf, [-math.inf])  # alone, or in a batch of one
    return -math.inf if is_masked else _number(cell, name)


def _label(cell: Any, name: str) -> Any:
    """Return one value of y_true or y_pred, in any task, as text, a boolean or a finite number."""
    cell = _single(cell, name)
    if isinstance(cell, (str, bytes, int)):  # `_number` would turn True or a long integer into a float
        return plain_label(cell)
    if not isinstance(cell, Number):
        raise InputError(f"{name} is a {type(cell).__name__}. Give text, a number, or True or False.")
    return _number(cell, name)


def _key(cell: Any, name: str) -> Any:
    """Return an id, a group or a slice's value as text or a number. Dates, paths and tuples become text."""
    cell = plain_label(_single(cell, name))
    if isinstance(cell, (str, int, float)):
        return cell
    if " at 0x" in (text := str(cell)):  # Python's default repr, with the object's address
        raise InputError(f"{name} is a {type(cell).__name__}, whose text changes with each run. Give a name.")
    return text.removesuffix(" 00:00:00")  # a time at midnight is the same key as its date


def _slice_value(cell: Any, slice_name: object) -> Any:
    """Return a slice's value, which is None where it is missing."""
    return None if _is_missing(cell) else _key(cell, f"the slice {quoted(slice_name)}")


def _joined_key(cell: Any, name: str) -> Any:
    """Return an id or a group. A list's cells are joined, as ``check`` joins several id columns."""
    if isinstance(cell, list) and len(cell) > 1:
        return "|".join(id_part(_key(part, name)) for part in cell)
    return _key(cell, name)


def _shown(cell: Any) -> Any:
    """Return a cell of ``show`` as a number, as text or as None."""
    if _is_missing(cell := _plain(cell)):
        return None
    fits_json = isinstance(cell, (str, int)) or (isinstance(cell, float) and math.isfinite(cell))
    return cell if fits_json else str(cell)


def _cell(cell: Any, name: str, read: Callable[[Any, str], Any]) -> Any:
    """Return a value or a collection as JSON. ``read`` checks each single value: ``_label`` or ``_score``.

    JSON would alter a set, a mapping or a list of (item, score) pairs. So each is wrapped in a dict whose
    one key says what it was, and ``untagged`` restores it.
    """
    if hasattr(cell, "items"):
        keys = [_label(key, name) for key, _ in cell.items()]
        is_series = not isinstance(cell, Mapping)  # such as pandas', which has `items` too
        if is_series and read is _label and not all(isinstance(key, str) for key in keys):
            raise InputError(
                f"{name} is a {type(cell).__name__} whose index has numbers, which may be items or only "
                "positions. Pass its .tolist() if its values are the answer, and else its .to_dict()."
            )
        # In y_true and y_pred the keys are the labels, so a single value is a number, such as a relevance.
        # A mapping may also hold lists, as an image's boxes and labels do.
        read_part = _score if read is _score else _number
        parts = _parts([part for _, part in cell.items()], name, read_part)
        return {"mapping": list(map(list, zip(keys, parts, strict=True)))}
    if isinstance(cell, Set):
        return {"set": [read(part, name) for part in cell]}
    if not isinstance(cell := _plain(cell), (list, tuple)):
        return read(cell, name)
    are_scored_items = len(cell) > 0 and all(isinstance(part, tuple) and len(part) == 2 for part in cell)
    if are_scored_items:
        return {"pairs": [[_label(item, name), _number(score, name)] for item, score in cell]}
    if len(cell) == 1 and isinstance(cell[0], list):  # from a batch of one
        cell = cell[0]
    return _parts(cell, name, read)


def _parts(parts: Sequence[Any], name: str, read: Callable[[Any, str], Any]) -> list[Any]:
    """Return a collection's parts as single values, by ``read``.

    If any part is a list that holds no value or several, all are returned as nested lists of labels instead.
    """
    if read is _score or all(map(_is_single, parts)):  # scores may not be nested, and _score refuses that
        return [read(part, name) for part in parts]
    return [_nested(part, name) for part in parts]


def _is_single(cell: Any) -> bool:
    """Return whether a cell is one value, perhaps inside lists of one."""
    cell = _plain(cell)
    return not isinstance(cell, (list, tuple)) or (len(cell) == 1 and _is_single(cell[0]))


def _nested(cell: Any, name: str) -> Any:
    """Return lists of any depth, such as a mask or boxes, as JSON."""
    if not isinstance(cell := _plain(cell), (list, tuple)):
        return _label(cell, name)
    is_json_already = set(map(type, cell)) <= {int, bool}  # so a mask needs no call for each pixel
    return list(cell) if is_json_already else [_nested(part, name) for part in cell]


def untagged(cell: Any) -> Any:
    """Return a recorded cell with its set, mapping or pairs restored."""
    if not isinstance(cell, dict):
        return cell
    if "pairs" in cell:
        return list(map(tuple, cell["pairs"]))
    if "set" in cell:
        return set(cell["set"])
    return dict(cell["mapping"])
