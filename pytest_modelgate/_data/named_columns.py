"""Turns arguments that name columns into a ``Layout`` and an ``OutputSchema``.

Arguments that hold the data itself are first given names by ``as_named_columns``. No row is read here.
Throughout, ``given`` has the arguments of ``Predictions`` by name, such as "y_true" and "groups".
"""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from .._common.errors import InputError
from .._common.text import quoted
from .._spec.formats import default_columns
from .._spec.labels import Label, LabelIndex
from .._spec.roles import ROLES, Role
from .batch import OutputSchema
from .layout import ColumnsByClass, Layout, OutputColumns, columns_of
from .memory_input import named_columns, scalar_value
from .nested import label_from_header
from .readers.location import IN_TRUTH, Location


def value_columns(values: Any, data: Any) -> list[tuple[Any, Any]]:
    """Return the argument ``values`` as pairs of a value's name and its column.

    ``data`` is the table or file given as ``data=``, or None. With it, a column is given by its name there.
    """
    if data is not None and isinstance(values, (str, list, tuple)):
        return list(_column_names(values, "values").items())
    columns = named_columns(values, "values")
    if values is not None and not columns:
        raise InputError("values is empty. Give it a column, as in {'correct': passed}.")
    return columns


def _check_name(name: Any, argument: str) -> None:
    if not isinstance(name, (str, int)):
        raise InputError(f"with data=, {argument} must name a column, but it is a {type(name).__name__}.")


def _column_names(value: Any, argument: str) -> dict[Any, Any]:
    """Return an argument as a mapping whose values name columns.

    It may be such a mapping already, or one name or a list of names, each of which is then its own key.
    """
    if value is None:
        return {}
    if isinstance(value, Mapping):
        for name in value.values():
            _check_name(name, argument)
        return dict(value)
    names = value if isinstance(value, (list, tuple)) else [value]
    for name in names:
        _check_name(name, argument)
    return {name: name for name in names}


def _outcome_columns(given: Mapping[str, Any], argument: str) -> ColumnsByClass:
    """Return the column that ``y_true`` or ``y_pred`` names, or its column for each class."""
    named = given.get(argument)
    if isinstance(named, Mapping):
        return _column_names(named, argument)
    if isinstance(named, (list, tuple)):
        raise InputError(
            f"with data=, {argument} must name a column, but it is a {type(named).__name__}. "
            "For several columns, map each class, output or reference to its own."
        )
    if named is not None:
        _check_name(named, argument)
    return named


def _role_columns(named: Any, role: Role) -> Any:
    """Return the name of a role's column, or a tuple where it has several."""
    # Any other list is taken for one name, which `_check_name` refuses.
    is_list_of_names = role.may_be_list and isinstance(named, (list, tuple)) and len(named) > 0
    names = tuple(named) if is_list_of_names else (named,)
    for name in names:
        _check_name(name, role.argument)
    return names if len(names) > 1 else names[0]


def with_file_defaults(given: Mapping[str, Any], location: Location) -> dict[str, Any]:
    """Return the arguments, with the format's default columns for any that are not given.

    If the truth has a file of its own, the names in ``y_true`` are marked as columns of that file.
    """
    named = default_columns(location.path, location.format) | dict(given)
    if not location.truth:
        return named
    y_true = named.get("y_true")
    if isinstance(y_true, Mapping):
        named["y_true"] = {label: IN_TRUTH + name for label, name in y_true.items()}
    elif y_true:
        named["y_true"] = IN_TRUTH + y_true
    return named


def layout_of(given: Mapping[str, Any]) -> Layout:
    """Return the layout of arguments that name columns.

    ``given`` has no argument that is None. It always has "values", as a mapping that may be empty.
    """
    # A value either names a column or is a scalar: one number for all rows, such as a model's size.
    values, scalars = {}, {}
    for name, value in given["values"].items():
        if (number := scalar_value(value, name)) is None:
            _check_name(value, f"the value {name}")
            values[name] = value
        else:
            scalars[name] = number
    roles = {
        role.argument: _role_columns(given[role.argument], role) for role in ROLES if role.argument in given
    }
    scores = tuple(_column_names(given.get("y_score"), "y_score").values())
    y_true, y_pred = _outcome_columns(given, "y_true"), _outcome_columns(given, "y_pred")
    if shared := [name for name in columns_of(y_true) if name in (*columns_of(y_pred), *scores)]:
        raise InputError(
            f"the truth and the predictions are the same column, {quoted(shared[0])}. Name another."
        )
    slices = _column_names(given["slices"], "slices") if "slices" in given else None
    shown = {str(heading): name for heading, name in _column_names(given.get("show"), "show").items()}
    candidate = OutputColumns(y_pred, scores, values, scalars)
    return Layout(y_true, (candidate,), roles, slices, shown)


def schema_of(layout: Layout, given: Mapping[str, Any], names_are_classes: bool) -> OutputSchema:
    """Return what is known of the model's outputs from the arguments alone.

    ``names_are_classes`` says that the user gave ``y_score`` as a mapping, whose keys are classes.
    """
    (columns,) = layout.outputs
    score_names = tuple(map(label_from_header, _column_names(given.get("y_score"), "y_score")))
    # A frame that was made from a bare array has the headers 0, 1, 2, which name no class.
    is_numbered = score_names == tuple(range(len(score_names))) and not names_are_classes
    has_truth_columns = isinstance(layout.y_true, Mapping)
    return OutputSchema(
        has_pred=columns.y_pred is not None,
        score_width=len(score_names),
        score_names=None if is_numbered else score_names,
        names_are_classes=names_are_classes,
        truth_names=tuple(map(label_from_header, layout.y_true)) if has_truth_columns else None,
        values=tuple(given["values"]),
        scalars=frozenset(columns.scalars),
    )


def with_score_labels(labels: tuple[Label, ...], schema: OutputSchema) -> OutputSchema:
    """Return the schema with the model's ``labels`` as the classes of its score columns, in order.

    It stays as it is if its columns already name classes, or if there is not one column for each label.
    """
    index = LabelIndex(labels)
    is_named = schema.names_are_classes or any(
        index.find(name) is not None for name in schema.score_names or ()
    )
    has_column_per_label = len(labels) > 1 and schema.score_width == len(labels)
    if is_named or not has_column_per_label:
        return schema
    return replace(schema, score_names=tuple(map(label_from_header, labels)), names_are_classes=True)
