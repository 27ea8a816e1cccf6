"""Class labels: how they are read from text, compared and sorted."""

from __future__ import annotations

import re
import unicodedata
from collections.abc import Collection, Iterable
from dataclasses import dataclass
from functools import cached_property
from typing import Any, TypeAlias

Label: TypeAlias = Any

# A number that may be whole: 12, 12.0, 12. or 1.2e+01, but not 012.
# An exponent needs its sign, as programs write it, so that a code such as 3E5 stays text.
# More than 31 digits stay text too: they are an identifier, and `int` refuses a very long run of them.
_WHOLE_NUMBER = re.compile(r"-?(0|[1-9]\d{0,30})(\.0+|\.|(\.\d+)?[eE]\+\d\d?)?", re.ASCII)
# Predicted text that is no class, such as a chat model's sentence, may be private. Reports and baselines
# hold this in its place.
OTHER = "(other)"
MOST_NAMED_CLASSES = 20  # more different texts than this could be sentences, which must not reach a log
_BOOLEANS = {"true": True, "false": False}
# In lower case. "\\n" is the \N of SQL dumps, and not a line break.
_MISSING = {"na", "n/a", "#n/a", "<na>", "nan", "null", "none", "\\n", ".", "?"}


class UntypedText(str):
    """Text from a YAML file or a header, which may stand for a number or a boolean in the data."""


@dataclass(frozen=True)
class NotClass:
    """The prediction "any class but this one", of a row that scores below the class's cutoff."""

    label: Label


def normalize_unicode(text: str) -> str:
    """Return text in Unicode's NFC form, as macOS tends to write an accent as a separate character."""
    return unicodedata.normalize("NFC", str(text))


def label_from_text(text: str) -> Label:
    """Return the label that text spells: ``1.0`` is 1 and ``TRUE`` is True, but ``01`` stays text."""
    match = _WHOLE_NUMBER.fullmatch(text)
    if match is None:
        return _BOOLEANS.get(text.lower(), normalize_unicode(text))
    if "e" not in text.lower():
        return int(text.partition(".")[0])
    return int(float(text)) if float(text).is_integer() else str(text)


def marks_missing(label: Label) -> bool:
    """Return whether a label is how R, SQL or a spreadsheet writes a missing value, such as ``NA``."""
    return str(label).strip().casefold() in _MISSING


def plain_label(value: Any) -> Label:
    """Return a NumPy or tensor scalar, bytes or a whole float as a plain Python value."""
    # Dates and durations (kinds M and m) are kept, as `item` can turn them into whole numbers.
    # A tensor's dtype may have no kind, and then counts as a float's.
    is_array_scalar = hasattr(value, "dtype") and getattr(value, "ndim", None) == 0
    if is_array_scalar and getattr(value.dtype, "kind", "f") not in "mM":
        value = value.item()
    if isinstance(value, float) and value.is_integer():
        return int(value)
    if isinstance(value, bytes):
        return value.decode(errors="backslashreplace")
    if isinstance(value, str) and type(value) not in (str, UntypedText):
        return str.__str__(value)  # the text itself, whatever a subclass such as an enum prints
    return value


def label_order(label: Label) -> tuple[int, Any]:
    """Return a sort key that puts numbers first, then text, then the missing value."""
    if label is None:
        return 2, 0
    return (0, label) if isinstance(label, (int, float)) else (1, str(label))


class LabelIndex:
    """Finds a label's position in a list. ``UntypedText`` also matches the value that it spells."""

    def __init__(self, labels: Iterable[Label]) -> None:
        self._labels = list(labels)
        self._exact = {label: position for position, label in enumerate(self._labels)}

    @cached_property
    def _by_parsed_text(self) -> dict[Label, int]:
        return {
            label_from_text(str(label)): position
            for position, label in enumerate(self._labels)
            if label is not None
        }

    def find(self, label: Label) -> int | None:
        """Return the label's position, or None if it is not in the list."""
        position = self._exact.get(label)
        if position is not None or label is None:
            return position
        position = self._by_parsed_text.get(label_from_text(str(label)))
        if position is None:
            return None
        # The labels differ but spell the same value. The data's "1" and 1 are two labels, whereas the YAML
        # file's "1" may stand for either.
        is_either_untyped = isinstance(label, UntypedText) or isinstance(self._labels[position], UntypedText)
        return position if is_either_untyped else None


def nameable(true_labels: Collection[Label]) -> Collection[Label]:
    """Return the truth's labels if they are few enough for an error to spell out, and else none.

    An error can come before the task is checked, when a truth of sentences still passes for classes.
    """
    return true_labels if len(true_labels) <= MOST_NAMED_CLASSES else ()


def label_name(label: Label) -> str:
    """Return a label as text for a chart."""
    return f"not {label.label}" if isinstance(label, NotClass) else str(label)


def id_part(key: object) -> str:
    """Return one cell of an id that has several columns, escaped so that "|" can join the cells."""
    return str(key).replace("\\", "\\\\").replace("|", "\\|")
