"""Every key of the YAML file: what it means, its JSON Schema, and how its value is read.

Helpers read their arguments with the same definitions.
"""

from __future__ import annotations

import codecs
import math
import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from decimal import Decimal
from typing import Any, NamedTuple

from .._errors import InputError
from .._text import quoted, suggestion
from .labels import Label, Typed, plain_label

NAME_PATTERN = r"^[^\W_][\w.-]*$"
_NUMBER = re.compile(r"[+-]?(\d+(_\d+)*\.?\d*|\.\d+)([eE][+-]?\d{1,3})?", re.ASCII)


class Null(Typed):
    """YAML's ``null`` or ``~``: the missing slice in ``where``, and elsewhere the text that was typed."""


class Amount(NamedTuple):
    number: float
    percent: bool = False

    @property
    def plain(self) -> float:
        return float(Decimal(repr(self.number)) / 100) if self.percent else self.number


@dataclass(frozen=True)
class Kind:
    """A type of value. ``read`` returns None for a value that is not of this type."""

    expected: str
    schema: Mapping[str, Any]
    read: Callable[[Any], Any]
    choices: tuple[str, ...] = ()

    def parse(self, key: str, value: Any) -> Any:
        parsed = self.read(value)
        if parsed is not None:
            return parsed
        if isinstance(value, Typed) and not value:
            raise InputError(f"{key} has no value. It must be {self.expected}.")
        hint = f" {suggestion(value, self.choices)}"
        hint = hint if hint.endswith("?") else ""  # `expected` lists the choices already
        if (key, str(value)) == ("average", "binary"):
            hint = " For one class, leave it out and set pos_label."
        if isinstance(value, str) and re.fullmatch(r"\d+,\d+%?", value):
            hint = " Write a decimal point, and no commas."
        raise InputError(f"{key} must be {self.expected}, not {quoted(value)}.{hint}")


class Setting(NamedTuple):
    kind: Kind
    help: str


def _amount(value: Any) -> Amount | None:
    percent = False
    if isinstance(value, str):
        percent = value.rstrip().endswith("%")
        value = value.strip().removesuffix("%").rstrip()
        if not _NUMBER.fullmatch(value):
            return None
    elif isinstance(plain_label(value), bool) or getattr(value, "ndim", 0) > 0:
        return None
    try:
        number = float(value)
    except (TypeError, ValueError, OverflowError):
        return None
    return Amount(number, percent) if math.isfinite(number) else None


def _numbers(expected: str, allowed: Callable[[float], bool], **bounds: float) -> Kind:
    def read(value: Any) -> float | None:
        amount = _amount(value)
        return amount.plain if amount and allowed(amount.plain) else None

    spelled = {"type": "string", "pattern": r"^\s*[+-]?[0-9._]+([eE][+-]?[0-9]+)?\s*%?\s*$"}
    return Kind(expected, {"anyOf": [{"type": "number", **bounds}, spelled]}, read)


def whole_numbers(least: int) -> Kind:
    def read(value: Any) -> int | None:
        amount = _amount(value)
        whole = amount and not amount.percent and amount.number.is_integer() and amount.number >= least
        return int(amount.number) if amount and whole else None

    return Kind(f"a whole number, at least {least}", {"type": "integer", "minimum": least}, read)


def _choice(*choices: str) -> Kind:
    expected = f"{', '.join(map(quoted, choices[:-1]))} or {quoted(choices[-1])}"
    return Kind(
        expected,
        {"enum": list(choices)},
        lambda value: str(value) if isinstance(value, str) and value in choices else None,
        choices,
    )


def _text(value: Any) -> str | None:
    return str(value) if isinstance(value, str) and value else None


def _label(value: Any) -> Label | None:
    if isinstance(value, Typed):
        return Typed(value) if value else None
    value = plain_label(value)
    return value if isinstance(value, (str, int)) else None


def _each(read: Callable[[Any], Any], values: Any) -> tuple[Any, ...] | None:
    """Distinct values of one kind, at least one."""
    if isinstance(values, (str, Mapping, set, frozenset)) or not hasattr(values, "__iter__"):
        return None
    items = tuple(map(read, values.to_pylist() if hasattr(values, "to_pylist") else values))
    return items if items and None not in items and len(set(items)) == len(items) else None


def _names(value: Any) -> tuple[str, ...] | None:
    return _each(_text, [value] if isinstance(value, str) else value)


def _where(value: Any) -> tuple[tuple[str, Label], ...] | None:
    if not isinstance(value, Mapping) or not value or any(_label(item) is None for item in value.values()):
        return None
    return tuple(
        (str(name), None if isinstance(item, Null) else _label(item)) for name, item in value.items()
    )


def _score_columns(value: Any) -> Any:
    if isinstance(value, Mapping):
        columns = _each(_text, list(value.values()))
        return columns and dict(zip(map(Typed, value), columns, strict=True))
    return _text(value)


def _flag(value: Any) -> bool | None:
    return {"true": True, "yes": True, "false": False, "no": False}.get(str(value).lower())


def _encoding(value: Any) -> str | None:
    try:
        return codecs.lookup(value).name if "".encode(value) is not None else None
    except (LookupError, TypeError, ValueError):
        return None


def _separator(value: Any) -> str | None:
    text = "\t" if value in ("tab", r"\t") else _text(value)
    return text if text and len(text) == 1 and text.isascii() and text not in '"\r\n' else None


def _name(value: Any) -> str | None:
    return str(value) if isinstance(value, str) and re.fullmatch(NAME_PATTERN, value) else None


_STRING = {"type": "string", "minLength": 1}
_SCALAR = {"type": ["string", "number", "boolean"]}
NUMBER = _numbers("a finite number", lambda _: True)
LIMIT = Kind("a finite number or a percentage", NUMBER.schema, _amount)
NAME = Kind("a letter or digit followed by letters, digits, '_', '-' and '.'", _STRING, _name)
TEXT = Kind("text", _STRING, _text)
FLAG = Kind("true or false", {"type": "boolean"}, _flag)
_COLUMN = Kind("a column's name", _SCALAR, _text)

RULES = {
    "min": Setting(LIMIT, "The metric must be at least this."),
    "max": Setting(LIMIT, "The metric must be at most this."),
    "max_regression": Setting(LIMIT, "The metric may be worse than the baseline by at most this."),
    "min_improvement": Setting(LIMIT, "The metric must be better than the baseline by at least this."),
    "max_overfit": Setting(LIMIT, "Test may be worse than train by at most this."),
    "max_disparity": Setting(LIMIT, "The best and worst slices of `by` may differ by at most this."),
}
OPTIONS = {
    "pos_label": Setting(Kind("one class label", _SCALAR, _label), "The positive class."),
    "average": Setting(_choice("macro", "weighted", "micro"), "How the classes' values are averaged."),
    "cutoff": Setting(NUMBER, "A row is positive when its score is at least this."),
    "confidence": Setting(
        _numbers("a number between 0 and 1, such as 0.95", lambda level: 0 < level < 1, maximum=1),
        "The level of the intervals. The default is 0.95.",
    ),
    "beta": Setting(
        _numbers("a number above 0", lambda beta: 0 < beta < 1e100, exclusiveMinimum=0),
        "For fbeta: how many times more recall counts than precision.",
    ),
    "weights": Setting(_choice("linear", "quadratic"), "For kappa: the penalty by distance between classes."),
    "n_features": Setting(whole_numbers(0), "For adjusted_r2: the number of features."),
    "if_unsure": Setting(
        _choice("estimate", "pass", "fail"), "What a gate does when its limit lies inside its interval."
    ),
}
GATE = {
    **RULES,
    "metric": Setting(TEXT, "The metric, where the gate's key is a name of your own."),
    "by": Setting(
        Kind("a slice name or a list of them", {"type": ["string", "array"], "items": _SCALAR}, _names),
        "The rule must hold in every slice of this column, or of these columns crossed.",
    ),
    "where": Setting(
        Kind("a mapping such as {region: north}", {"type": "object", "minProperties": 1}, _where),
        "Only the rows with these values.",
    ),
    "per_class": Setting(FLAG, "The rule must hold for every class."),
    "min_rows": Setting(whole_numbers(1), "Smaller slices or classes are listed as skipped."),
    "severity": Setting(
        _choice("error", "warn"), "With `warn`, a broken gate is reported but fails nothing."
    ),
    **OPTIONS,
}
MODEL = {
    "description": Setting(TEXT, "Shown under the model's name in the report."),
    "task": Setting(_choice("classification", "regression"), "Needed where the gates' metrics do not tell."),
    "labels": Setting(
        Kind("a list of distinct labels", {"type": "array", "items": _SCALAR}, lambda v: _each(_label, v)),
        "Every class, in order.",
    ),
    **OPTIONS,
}
DATA = {
    "path": Setting(
        TEXT, "A CSV, TSV, JSON, Parquet or Excel file, a glob or a folder, relative to this file."
    ),
    "y_true": Setting(_COLUMN, "The column of true values."),
    "y_pred": Setting(_COLUMN, "The column of predictions."),
    "y_score": Setting(
        Kind(
            "a column's name, or a mapping from each class to its own column",
            {"type": ["string", "number", "object"]},
            _score_columns,
        ),
        "The column of scores for `pos_label`, or a mapping from class to column.",
    ),
    "sample_weight": Setting(_COLUMN, "The column of row weights."),
    "ids": Setting(_COLUMN, "The column that names the rows."),
    "encoding": Setting(Kind("an encoding such as cp1252", _STRING, _encoding), "The default is UTF-8."),
    "sep": Setting(Kind("one character, or 'tab'", _STRING, _separator), "The separator between cells."),
    "decimal": Setting(_choice(".", ","), "The decimal mark. The other mark then groups thousands."),
    "format": Setting(_choice("csv", "jsonl", "json", "parquet", "xlsx"), "Overrides the files' ending."),
    "sheet": Setting(Kind("a sheet's name", _SCALAR, _text), "The sheet of a workbook, if not the first."),
}


def parse_arguments(settings: Mapping[str, Setting], **arguments: Any) -> dict[str, Any]:
    """Python arguments, read as the YAML keys of the same names. None means not given."""
    return {
        key: settings[key].kind.parse(key, value) for key, value in arguments.items() if value is not None
    }
