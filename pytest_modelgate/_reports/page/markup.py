"""Builds the elements of drawings and tables. All that is not ``Markup`` is escaped, so text stays text."""

from __future__ import annotations

import re
from collections.abc import Iterable

from markupsafe import Markup, escape

from ..._common.text import one_line

_SELF_CLOSING = {"circle", "line", "path", "use"}
# A line break after these changes nothing on the page, and makes the file readable.
_BLOCKS = {"details", "div", "figure", "p", "summary", "tr"}
# Where a long name may wrap: after a "_", "/" or "=" between letters or digits, and after a "::" before one.
_WORD_JOINT = re.compile(r"(?:(?<=[^\W_][_/=])|(?<=::))(?=[^\W_])")


def _escaped(value: object) -> str:
    return value if isinstance(value, Markup) else escape(one_line(value))


def joined(parts: Iterable[object], separator: str = "") -> Markup:
    """Return the parts in a row, escaped, without the None or empty ones. ``separator`` is raw HTML."""
    return Markup(separator.join([_escaped(part) for part in parts if part is not None and part != ""]))


def tag(name: str, /, *children: object, css: str = "", **attributes: object) -> Markup:
    """Return an element of the class ``css``.

    An underscore in an attribute's name becomes a hyphen. An attribute that is True has no value, and one
    that is False is left out. A float is rounded to four significant digits.
    """
    start = f'<{name} class="{_escaped(css)}"' if css else f"<{name}"
    for key, value in attributes.items():
        attribute = key.replace("_", "-")
        if value is True:
            start += f" {attribute}"
        elif value is not False:
            text = f"{value:.4g}" if isinstance(value, float) else _escaped(value)
            start += f' {attribute}="{text}"'
    if name in _SELF_CLOSING:
        return Markup(f"{start}/>")
    return Markup(f"{start}>{joined(children)}</{name}>" + ("\n" if name in _BLOCKS else ""))


def breakable(text: object, fits: int = 24) -> Markup:
    """Return text whose names of over ``fits`` characters may wrap after ``_``, ``/``, ``=`` or ``::``."""
    words = one_line(text).split(" ")
    return Markup(
        " ".join(
            joined(_WORD_JOINT.split(word), "<wbr>") if len(word) > fits else escape(word) for word in words
        )
    )


def with_line_breaks(text: str) -> Markup:
    """Return text that keeps its line breaks, for an element whose style shows them."""
    # Each line is escaped alone, as `joined` would turn a line break into an escape too.
    return Markup("\n").join(joined([line]) for line in re.split(r"\r?\n", text))


def status_word(status: str) -> str:
    """Return the page's words for a verdict's status, or for "unchecked": a gate that no test applied."""
    return "not checked" if status == "unchecked" else status


def icon(status: str) -> Markup:
    """Return the symbol of this status from ``icons.svg``."""
    symbol = tag("use", href=f"#{status}")
    return tag("svg", symbol, css=f"icon {status}", role="img", aria_label=status_word(status))


def badges(words: Iterable[str]) -> Markup:
    """Return a small coloured label for each of a verdict's tags."""
    return joined((tag("b", each, css=f"tag {each.replace(' ', '-')}") for each in words), " ")
