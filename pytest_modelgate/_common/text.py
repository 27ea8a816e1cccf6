"""Wording that errors, messages and reports share, and the rule for what they may say of a cell."""

from __future__ import annotations

import math
import re
from collections.abc import Callable, Container, Iterable, Mapping, Sequence
from numbers import Number

# Control characters could start a line of their own in a log, and CI runners obey "##[" anywhere in one.
_CONTROLS = r"[\x00-\x1f\x7f-\x9f\u2028\u2029\ud800-\udfff\ufffe\uffff]|(?<=##)\["
# These reorder the text around them, or make two different labels look the same.
_INVISIBLE = (
    r"[\xad\u061c\u180e\u200b-\u200f\u202a-\u202e\u2060-\u206f\ufeff\ufff9-\ufffb"
    r"\U0001bca0-\U0001bca3\U0001d173-\U0001d17a\U000e0000-\U000e007f]"
)
# But some are spelling: a joiner after an emoji or a letter of a joining script, and the tags of a flag.
_SPELLING = (
    r"(?<=[\u0620-\u1cff\u2190-\u2bff\ua800-\uabff\ufb50-\ufefc\U00010000-\U0001faff])[\u200c\u200d\u180e]"
    r"|\U0001f3f4[\U000e0030-\U000e007a]{3,6}\U000e007f"
)
# With either decimal mark, and with or without marks between thousands: 1.5, 1,5, 1,234.5 or 1e-3.
_WRITTEN_NUMBER = r"[-+]?([0-9]+|[0-9]{1,3}([.,][0-9]{3})+)([.,][0-9]+)?([eE][-+]?[0-9]+)?"
_MOST_DIGITS = 15  # the significant digits that a float64 holds


def one_line(text: object) -> str:
    """Return users' text with an escape for each character that could start a line or hide text."""
    line = str(text)
    if line.isprintable() and "##[" not in line:
        return line
    return re.sub(f"({_SPELLING})|{_CONTROLS}|{_INVISIBLE}", _escaped, line)


def _escaped(match: re.Match[str]) -> str:
    """Return a match of ``_SPELLING`` as it is, and any other as an escape."""
    if spelling := match[1]:
        return spelling
    character = match[0]
    return r"\[" if character == "[" else ascii(character)[1:-1]  # without the quotes that ascii adds


def quoted(value: object) -> str:
    """Return a name or a setting for a message: at most 80 characters, in quotes if it is text.

    It is for what the user typed. A cell of their data goes through ``described``.
    """
    text = one_line(value)
    text = text if len(text) <= 80 else text[:77] + "..."
    return f"'{text}'" if isinstance(value, str) else text


def described(cell: object, classes: Container[object] = ()) -> str:
    """Return what a message may say of a cell, an id or a key of the user's data.

    Messages reach logs and reports, so only a number or one of ``classes`` is spelt out. Anything else is
    named by its type, as "text". No message mentions a cell in any other way. A short tuple of numbers counts
    as a number. So does a text such as "1,5", where the user needs to see how it was written.
    """
    if cell is None or isinstance(cell, Number):
        return str(cell)
    if isinstance(cell, tuple) and len(cell) <= 8 and all(isinstance(part, Number) for part in cell):
        return f"({', '.join(map(str, cell))})"
    if not isinstance(cell, str):
        return f"a value of type {type(cell).__name__}"
    if cell in classes:
        return quoted(cell)
    return f"the text {quoted(cell)}" if re.fullmatch(_WRITTEN_NUMBER, cell) else "text"


def described_all(cells: Iterable[object], classes: Container[object] = (), limit: int = 8) -> str:
    """Return up to ``limit`` cells as ``described`` does, and a count of the rest and of withheld texts."""
    descriptions = [described(cell, classes) for cell in cells]
    spelt_out = [description for description in descriptions if description != "text"]
    withheld = len(descriptions) - len(spelt_out)
    if withheld and not spelt_out:
        return counted(withheld, "text")
    shown = ", ".join(spelt_out[:limit])
    left_out = len(descriptions) - len(spelt_out[:limit])
    return f"{shown} and {left_out:,} more" if left_out else shown


def listed(values: Iterable[object], limit: int = 8) -> str:
    """Return the first values, quoted, and a count of the rest."""
    items = list(values)
    shown = ", ".join(map(quoted, items[:limit]))
    return shown if len(items) <= limit else f"{shown} and {len(items) - limit:,} more"


def counted(count: int, noun: str, plural: str = "") -> str:
    """Return a count with its noun, as "1 row" or "1,200 rows"."""
    return f"1 {noun}" if count == 1 else f"{count:,} {plural or noun + 's'}"


def nearest(word: object, valid: Iterable[object], min_similarity: float = 0.75) -> object:
    """Return the valid word that this may be a typo of, or None.

    ``min_similarity`` is difflib's ratio: 1 takes only the same word in any case, and 0.75 lets one letter
    in four differ.
    """
    import difflib

    by_spelling = {str(choice).casefold(): choice for choice in valid}
    matches = difflib.get_close_matches(str(word).casefold(), by_spelling, n=1, cutoff=min_similarity)
    return by_spelling[matches[0]] if matches else None


def suggestion(word: object, valid: Iterable[object]) -> str:
    """Return a sentence that offers the nearest valid word, or else all of them."""
    choices = list(valid)
    stem = str(word).rpartition("_")[0]  # "f1" for "f1_score"
    # The exact stem goes before a loose match, which would offer "brier_score" for "f1_score".
    for typed, min_similarity in [(word, 0.8), (stem or word, 1.0), (word, 0.6)]:
        if (near := nearest(typed, choices, min_similarity)) is not None:
            return f"Did you mean {quoted(near)}?"
    return f"Choose from {listed(choices, limit=40)}." if choices else "There are none to choose from."


def class_name(label: object) -> str:
    """Return a label as it is if it is text, and as "class 3" if it is a number."""
    return one_line(label) if isinstance(label, str) else f"class {label}"


def _slice_value(value: object) -> str:
    if isinstance(value, (list, tuple)):
        return " or ".join(map(_slice_value, value))
    return "(missing)" if value is None else one_line(value)


def slice_name(key: Mapping[str, object]) -> str:
    """Return a slice in words, as "region=north, device=phone"."""
    return ", ".join(f"{one_line(name)}={_slice_value(value)}" for name, value in key.items())


def number_format(
    value: float, limit: float | None = None, unit: str = "", *, exact_limit: bool = True
) -> Callable[[float], str]:
    """Return a function that formats numbers on the scale of ``value``, to three or four digits.

    It shows more digits where ``value`` would otherwise look equal to ``limit``. With ``exact_limit``, it
    shows up to two more if those give the limit as it was typed. Turn that off where ``limit`` is a measured
    number, such as the baseline's value.
    """
    size = max(abs(value), abs(limit or 0.0))
    exponent = math.floor(math.log10(size)) if size else 0
    significant_digits = 3 if exponent < 0 else 4  # as in 0.912 and 12.34
    decimals = significant_digits - 1 - exponent
    if limit is not None:
        gap = abs(value - limit)
        if exact_limit:
            exact = [places for places in range(decimals, decimals + 3) if round(limit, places) == limit]
            decimals = min(exact, default=decimals)
        # Add decimals until the last one shows the gap, unless the gap is only the rounding of floats.
        # 0.999 lets a gap such as 0.0099999999 count as the 0.01 that it stands for.
        while 1e-12 * size < gap < 0.999 * 10.0**-decimals and decimals + exponent < _MOST_DIGITS:
            decimals += 1
    is_tiny_or_huge = not -7 < exponent < _MOST_DIGITS
    pattern = f".{decimals + exponent}e" if is_tiny_or_huge else f",.{max(decimals, 0)}f"

    def show(number: float) -> str:
        text = format(number, pattern)
        rounds_to_zero = not text.strip("-0.")
        if rounds_to_zero:
            text = text.lstrip("-")  # no "-0.000"
        return text + unit

    return show


def brief_format(value: float, other: float | None = None, unit: str = "") -> Callable[[float], str]:
    """Return a formatter for tables, with enough digits to tell ``value`` from ``other``.

    From ten million to the trillions, it shortens numbers with a suffix, as in 1.586B.
    """
    if not 1e7 <= abs(value) < 1e15:
        return number_format(value, other, unit, exact_limit=False)
    scale, suffix = next(pair for pair in [(1e12, "T"), (1e9, "B"), (1e6, "M")] if abs(value) >= pair[0])
    scaled_other = None if other is None else other / scale
    show = brief_format(value / scale, scaled_other, suffix + unit)
    return lambda number: show(number / scale)


def brief(value: float) -> str:
    """Return a number for a table."""
    return brief_format(value)(value)


def number(value: float, unit: str = "") -> str:
    """Return a number for a message."""
    return number_format(value, unit=unit)(value)


def percent(share: float) -> str:
    """Return a share that a user typed as a percentage, without rounding it."""
    return f"{100 * share:.10g}%"


def difference_unit(unit: str) -> str:
    """Return the unit of a difference. From 10% to 12% is 2 points, as "2% worse" would mean 10.2%."""
    return " points" if unit == "%" else unit


def change_words(amount: float, show: Callable[[float], str], *, is_gain: bool) -> str:
    """Return a change in words, as "0.02 worse", or "barely worse" if ``show`` rounds it to 0.

    ``is_gain`` says that a positive ``amount`` is better.
    """
    if not amount:
        return "the same"
    direction = "better" if (amount > 0) == is_gain else "worse"
    size = show(abs(amount))
    return f"{'barely' if size == show(0.0) else size} {direction}"


def change_interval(amount: float, interval: Sequence[float], show: Callable[[float], str]) -> str:
    """Return a change's interval, to stand beside ``change_words``.

    Those words drop a negative amount's sign, so its interval is negated too: "0.01 to 0.03" for -0.02.
    """
    ends = [-end for end in reversed(interval)] if amount < 0 else interval
    return " to ".join(map(show, ends))
