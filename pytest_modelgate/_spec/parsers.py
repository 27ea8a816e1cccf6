"""The types of the settings' values: how each is read, and its JSON Schema.

Each private reader takes a value from YAML or a Python argument, and returns None if it is not of its type.
YAML's numbers and booleans arrive unconverted, as ``UntypedText``.
The reader of a mapping may instead raise an InputError about one of its entries.
"""

from __future__ import annotations

import codecs
import math
import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from datetime import date
from decimal import Decimal
from typing import Any, NamedTuple

from .._common.errors import InputError
from .._common.text import quoted, suggestion
from .._metrics.base import OperatingPoint
from .._metrics.catalogue import known_metric
from .._metrics.custom import WORD
from .labels import Label, UntypedText, plain_label
from .model import Waiver, Where

NAME_PATTERN = r"^[^\W_][\w.-]*$"
# Stricter than `float`, which also takes "nan", "inf" and the digits of other scripts.
_NUMBER = re.compile(r"[+-]?(\d+(_\d+)*\.?\d*|\.\d+)([eE][+-]?\d{1,3})?", re.ASCII)


class YamlNull(UntypedText):
    """YAML's ``null`` or ``~``: the missing slice in ``where``, and elsewhere the text that was typed."""


class Amount(NamedTuple):
    """A number as it was typed, with or without a percent sign."""

    number: float
    percent: bool = False

    @property
    def plain(self) -> float:
        """The number with a percentage made into a share, so that 5% is 0.05."""
        # With floats, 0.7 / 100 is not 0.007.
        return float(Decimal(repr(self.number)) / 100) if self.percent else self.number

    def __str__(self) -> str:
        return f"{self.number:g}{'%' if self.percent else ''}"


@dataclass(frozen=True)
class ValueType:
    """A type of value. ``read`` returns None for a value that is not of this type."""

    expected: str  # ends the error "x must be ..."
    schema: Mapping[str, Any]  # its JSON Schema
    read: Callable[[Any], Any]
    choices: tuple[str, ...] = ()  # the words that a typo is compared with

    def parse(self, key: str, value: Any) -> Any:
        """Return the value as this type, or raise an error that names ``key``."""
        parsed = self.read(value)
        if parsed is not None:
            return parsed
        if isinstance(value, UntypedText) and not value:
            raise InputError(f"{key} has no value. It must be {self.expected}.")
        advice = suggestion(value, self.choices)
        # Keep only "Did you mean ...?". Other advice lists the choices, which `expected` does already.
        hint = f" {advice}" if advice.endswith("?") else ""
        if (key, str(value)) == ("average", "binary"):  # scikit-learn's default
            hint = " For one class, leave it out and set pos_label."
        if isinstance(value, str) and re.fullmatch(r"\d+,\d+%?", value):
            hint = " Write a decimal point, and no commas."
        raise InputError(f"{key} must be {self.expected}, not {quoted(value)}.{hint}")


def _amount(value: Any) -> Amount | None:
    percent = False
    if isinstance(value, str):
        percent = value.rstrip().endswith("%")
        value = value.strip().removesuffix("%").rstrip()
        if not _NUMBER.fullmatch(value):
            return None
    elif isinstance(plain_label(value), bool) or getattr(value, "ndim", 0) > 0:
        return None  # `float` would take True, and may take an array of one number
    try:
        number = float(value)
    except (TypeError, ValueError, OverflowError):
        return None
    return Amount(number, percent) if math.isfinite(number) else None


def numbers(expected: str, allowed: Callable[[float], bool], **bounds: float) -> ValueType:
    """Return the type of a number or percentage that passes ``allowed``.

    ``bounds`` are keywords of JSON Schema, such as ``maximum``. They go only into the schema.
    """

    def read(value: Any) -> float | None:
        amount = _amount(value)
        return amount.plain if amount is not None and allowed(amount.plain) else None

    as_text = {"type": "string", "pattern": r"^\s*[+-]?[0-9._]+([eE][+-]?[0-9]+)?\s*%?\s*$"}
    return ValueType(expected, {"anyOf": [{"type": "number", **bounds}, as_text]}, read)


def whole_numbers(least: int) -> ValueType:
    def read(value: Any) -> int | None:
        amount = _amount(value)
        if amount is None or amount.percent or not amount.number.is_integer() or amount.number < least:
            return None
        return int(amount.number)

    return ValueType(f"a whole number, at least {least}", {"type": "integer", "minimum": least}, read)


def choice(choices: list[str]) -> ValueType:
    """Return the type of a setting that is one of these words."""
    expected = f"{', '.join(map(quoted, choices[:-1]))} or {quoted(choices[-1])}"
    return ValueType(
        expected,
        {"enum": choices},
        lambda value: str(value) if isinstance(value, str) and value in choices else None,
        tuple(choices),
    )


def _text(value: Any) -> str | None:
    return str(value) if isinstance(value, str) and value else None


def _label(value: Any) -> Label | None:
    if isinstance(value, UntypedText):
        return UntypedText(value) if value else None  # the copy turns a YamlNull into the text as typed
    value = plain_label(value)  # 1.0 becomes 1. 0.5 stays a float, which is refused as a class
    return value if isinstance(value, (str, int)) else None


def _distinct_items(read: Callable[[Any], Any], values: Any) -> tuple[Any, ...] | None:
    """Return a list's items as ``read`` gives them, or None if it is empty or has a bad or repeated one."""
    # A set is refused, as it has no order, and the order of `labels` matters.
    is_list_like = hasattr(values, "__iter__") and not isinstance(values, (str, Mapping, set, frozenset))
    if not is_list_like:
        return None
    is_arrow_array = hasattr(values, "to_pylist")  # whose own items are Arrow's scalars, and not Python's
    items = tuple(map(read, values.to_pylist() if is_arrow_array else values))
    return items if items and None not in items and len(set(items)) == len(items) else None


def _names(value: Any) -> tuple[str, ...] | None:
    return _distinct_items(_text, [value] if isinstance(value, str) else value)


def _one_or_more_names(value: Any) -> str | tuple[str, ...] | None:
    """Read names as ``_names`` does, but give a single name as text, and not as a tuple of one."""
    names = _names(value)
    return names[0] if names and len(names) == 1 else names


def _where(value: Any) -> Where | None:
    """Read a mapping from each column to one label or a list of distinct ones.

    YAML's null becomes None, which selects the rows that have no value in that column.
    """

    def wanted(item: Any) -> Any:
        if isinstance(item, list):
            return tuple(map(wanted, item))
        return None if isinstance(item, YamlNull) else _label(item)

    if not isinstance(value, Mapping) or not value:
        return None
    for item in value.values():
        labels = item if isinstance(item, list) else [item]
        if _distinct_items(_label, labels) is None:
            return None
    return tuple((str(name), wanted(item)) for name, item in value.items())


def _class_columns(value: Any) -> str | dict[UntypedText, str] | None:
    """Read one column's name, or a mapping from each class to its column."""
    if isinstance(value, Mapping):
        columns = _distinct_items(_text, list(value.values()))
        # A key is text, but the class that it names may be a number or a boolean in the data.
        return dict(zip(map(UntypedText, value), columns, strict=True)) if columns else None
    return _text(value)


def _value_columns(value: Any) -> dict[str, str] | None:
    """Read a mapping from the name of each of the user's values, such as a latency, to its column."""
    if not isinstance(value, Mapping) or not value or not all(map(_text, value.values())):
        return None
    return {value_name(name): str(column) for name, column in value.items()}


def value_name(name: object) -> str:
    """Return the name of a user's value, or refuse one that is not a word or is a metric's."""
    if not isinstance(name, str) or not WORD.fullmatch(name):
        raise InputError(f"a value's name must be a word such as 'latency_ms', not {quoted(name)}.")
    if known_metric(name):
        raise InputError(
            f"a value may not be named {quoted(name)}, as that is a metric. Give it another name."
        )
    return str(name)


def _directions(value: Any) -> dict[str, str] | None:
    """Read a mapping that says of each of the user's values whether "higher" or "lower" is better."""
    if not isinstance(value, Mapping) or not value:
        return None
    return {
        value_name(name): _DIRECTION.parse(f"the value {name}", direction)
        for name, direction in value.items()
    }


def _cutoff(value: Any) -> Any:
    if isinstance(value, OperatingPoint):
        return value
    if not isinstance(value, Mapping):
        return NUMBER.read(value)
    if len(value) != 1 or not value.keys() <= _OPERATING_POINTS.keys():
        return None
    ((of, amount),) = value.items()
    return OperatingPoint(of, _OPERATING_POINTS[of].parse(f"a cutoff's {of}", amount))


def _day(value: Any) -> date | None:
    try:
        # From Python 3.11 on, `fromisoformat` alone would also take 20270301 and 2027-W09-1.
        return date.fromisoformat(value) if re.fullmatch(r"\d{4}-\d\d-\d\d", value) else None
    except (TypeError, ValueError):
        return None


def _waivers(value: Any) -> tuple[Waiver, ...] | None:
    waivers = []
    for entry in value if isinstance(value, list) else [value]:
        if not isinstance(entry, Mapping):
            return None
        if unknown := entry.keys() - _WAIVER.keys():
            key = min(unknown, key=str)
            # In {reason: slow, for now}, YAML reads the text after the comma as a key with no value.
            has_value = bool(entry[key])
            hint = suggestion(key, _WAIVER) if has_value else "Put quotes around a reason that has a comma."
            raise InputError(f"unknown key {quoted(key)} in a waiver. {hint}")
        if missing := {"until", "reason"} - entry.keys():
            raise InputError(
                f"a waiver needs {min(missing)}, so that it explains itself and does not last for ever."
            )
        parsed = {key: _WAIVER[key].parse(key, item) for key, item in entry.items()}
        parsed.setdefault("where", ())
        waivers.append(Waiver(**parsed))
    return tuple(waivers) or None


def _object_schema(kinds: Mapping[str, ValueType], required: list[str]) -> dict[str, Any]:
    """Return the JSON Schema of a mapping that has only these keys."""
    properties = {key: kind.schema for key, kind in kinds.items()}
    return {"type": "object", "properties": properties, "required": required, "additionalProperties": False}


def _flag(value: Any) -> bool | None:
    return {"true": True, "yes": True, "false": False, "no": False}.get(str(value).lower())


def _encoding(value: Any) -> str | None:
    try:
        "".encode(value)  # refuses a codec such as "hex", which is not for text
        return codecs.lookup(value).name
    except (LookupError, TypeError, ValueError):
        return None


def _separator(value: Any) -> str | None:
    text = "\t" if value in ("tab", r"\t") else _text(value)
    # Arrow's parser takes only one ASCII character.
    return text if text and len(text) == 1 and text.isascii() and text not in '"\r\n' else None


def _name(value: Any) -> str | None:
    return str(value) if isinstance(value, str) and re.fullmatch(NAME_PATTERN, value) else None


_STRING = {"type": "string", "minLength": 1}
# To a schema, an unquoted 2024 or true is not a string, though the readers get it as text.
_SCALAR = {"type": ["string", "number", "boolean"]}
NUMBER = numbers("a finite number", lambda _: True)
# Unlike NUMBER it gives an Amount, as the percent sign matters: `max_regression: 5%` is relative.
LIMIT = ValueType("a finite number or a percentage", NUMBER.schema, _amount)
NAME = ValueType("a letter or digit followed by letters, digits, '_', '-' and '.'", _STRING, _name)
TEXT = ValueType("text", _STRING, _text)
FLAG = ValueType("true or false", {"type": "boolean"}, _flag)
COLUMN = ValueType("a column's name", _SCALAR, _text)

LABEL = ValueType("one class label", _SCALAR, _label)
LABELS = ValueType(
    "a list of distinct labels", {"type": "array", "items": _SCALAR}, lambda v: _distinct_items(_label, v)
)
SLICES = ValueType("a slice name or a list of them", {"type": ["string", "array"], "items": _SCALAR}, _names)
# For `ids` and `groups`, where several columns may make up one key.
ID_COLUMNS = ValueType(
    "a column's name, or a list of distinct ones", {"anyOf": [_SCALAR, SLICES.schema]}, _one_or_more_names
)
# For `show`: the columns that a report prints beside a row.
COLUMN_LIST = ValueType(
    "a list of columns, or a mapping from a heading to its column",
    {"type": ["string", "array", "object"]},
    lambda value: _class_columns(value) if isinstance(value, Mapping) else _names(value),
)
WHERE = ValueType("a mapping such as {region: north}", {"type": "object", "minProperties": 1}, _where)
# For `y_true`, `y_pred` and `y_score`.
COLUMNS = ValueType(
    "a column's name, or a mapping from each class or output to its own column",
    {"type": ["string", "number", "object"]},
    _class_columns,
)
VALUE_COLUMNS = ValueType(
    "a mapping from each value's name to its column", {"type": "object"}, _value_columns
)
ENCODING = ValueType("an encoding such as cp1252", _STRING, _encoding)
SEPARATOR = ValueType("one character, or 'tab'", _STRING, _separator)
SHARE = numbers("a share above 0 and up to 1, such as 60%", lambda share: 0 < share <= 1, maximum=1)
_OPERATING_POINTS = {
    "fpr": numbers("a share from 0 to under 1, such as 1%", lambda share: 0 <= share < 1, maximum=1),
    "recall": SHARE,
    "top": whole_numbers(1),
}
CUTOFF = ValueType(
    "a finite number, or one of {fpr: 1%}, {recall: 90%} and {top: 300}",
    {
        "anyOf": [
            NUMBER.schema,
            _object_schema(_OPERATING_POINTS, required=[]) | {"minProperties": 1, "maxProperties": 1},
        ]
    },
    _cutoff,
)
_DIRECTION = choice(["higher", "lower"])
DIRECTIONS = ValueType(
    "a mapping such as {correct: higher, latency_ms: lower}",
    {"type": "object", "minProperties": 1, "additionalProperties": _DIRECTION.schema},
    _directions,
)
_WAIVER = {"where": WHERE, "until": ValueType("a day such as 2027-03-01", _STRING, _day), "reason": TEXT}
_WAIVER_SCHEMA = _object_schema(_WAIVER, required=["until", "reason"])
WAIVERS = ValueType(
    "a list such as [{until: 2027-03-01, reason: ...}]",
    {"anyOf": [_WAIVER_SCHEMA, {"type": "array", "items": _WAIVER_SCHEMA}]},
    _waivers,
)
