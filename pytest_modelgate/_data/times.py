"""The column ``time``: numbers, dates or timestamps, as an array that can be ordered and cut."""

from __future__ import annotations

import math
import re
import warnings
from collections.abc import Sequence
from contextlib import suppress
from datetime import date
from typing import Any

import numpy as np

from .coded import Array, Coded
from .column import Column

# A day and a month in either order, and then a year, as in 03/04/2024. Colons rule out a time of day.
_DAY_AND_MONTH = re.compile(r"(?<![\d:])(\d\d?)[^\w:]+(\d\d?)[^\w:]+\d{4}")
_ISO_WEEK = re.compile(r"(\d{4})-W(\d\d)(?:-(\d))?")
_ISO_INTERVAL = re.compile(r"(\d{4}-\d\d-\d\d)/\d{4}-\d\d-\d\d")  # as pandas writes a week
_ISO_BASIC_DATE = re.compile(r"(19|20)\d\d(0[1-9]|1[0-2])(0[1-9]|[12]\d|3[01])")  # as 20240131
_NUMBER = re.compile(r"[+-]?(\d+\.?\d*|\.\d+)([eE][+-]?\d+)?", re.ASCII)
_REMEDY = "Give numbers, dates, or text in ISO form such as 2024-01-31."


def datetime_array(raw: Any) -> Array | None:
    """Return a column as datetime64 if its type says that it holds dates or timestamps, and else None."""
    dtype = getattr(raw, "dtype", None)
    if getattr(dtype, "kind", "") == "M" and not isinstance(dtype, np.dtype):  # pandas, with a time zone
        return np.asarray(raw.to_numpy("datetime64[us]"))  # in UTC
    column_type = getattr(raw, "type", None) if dtype is None else dtype  # PyArrow calls it `type`
    type_name = str(column_type).lower()
    if not type_name.startswith(("date", "timestamp")):
        return None
    values = np.asarray(raw)
    if values.dtype.kind != "M":
        return None
    return values.astype("datetime64[us]").ravel()


def as_times(column: Column) -> Array:
    """Return each row's time, as float64 or as datetime64 in microseconds."""
    data = column.data
    if isinstance(data, np.ndarray) and data.dtype.kind == "M":
        if (is_missing := np.isnat(data)).any():
            column.refuse(is_missing, "missing value", "Give every row its time.", show=False)
        return data
    if column.require_complete().is_numeric:
        return column.numbers.astype(np.float64, copy=False)
    coded = column.coded.without_unused()
    is_number = coded.lookup(_is_written_number, bool)
    # Text such as 20240131 is both a number and a date. It is a date only if every value has that form.
    if is_number.all() and not all(_ISO_BASIC_DATE.fullmatch(str(value).strip()) for value in coded.values):
        return coded.lookup(float, np.float64)
    instants = _instants(column, coded)
    if (is_unread := np.isnat(instants)).any():
        is_bad = is_unread[coded.codes]
        # Among numbers, the stray text is to blame.
        is_stray = is_bad & ~is_number
        column.refuse(is_stray if is_stray.any() else is_bad, "unreadable time", _REMEDY)
    return instants[coded.codes]


def _is_written_number(value: Any) -> bool:
    text = str(value).strip()
    return bool(_NUMBER.fullmatch(text)) and math.isfinite(float(text))


def _instants(column: Column, coded: Coded) -> Array:
    """Return each distinct value as datetime64 in UTC. It is NaT if unreadable, or if it lacks its year."""
    import pandas as pd

    texts = [_as_text(value) for value in coded.values]
    instants = pd.to_datetime(texts, format="ISO8601", utc=True, errors="coerce")
    if instants.hasnans:  # some text is not in ISO form, so pandas must guess each value's format
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")  # pandas warns of text that it reads one value at a time
            is_day_first = _is_day_first(column, coded, texts)
            instants = pd.to_datetime(texts, format="mixed", dayfirst=is_day_first, utc=True, errors="coerce")
        # A year that the text does not spell was guessed by pandas, so that value becomes NaT.
        instants = instants.where(list(map(_spells_year, texts, instants.year)))
    return np.asarray(instants.tz_convert(None).to_numpy("datetime64[us]"))


def _as_text(value: Any) -> str:
    """Return a value as pandas can parse it, or empty text if it lacks the four digits of a year."""
    value = getattr(value, "start_time", value)  # of a pandas Period
    text = str(value).strip()
    if week := _ISO_WEEK.fullmatch(text):
        with suppress(ValueError):
            # A week with no day stands for day 1, its Monday.
            return str(date.fromisocalendar(*map(int, week.groups(default="1"))))
    if interval := _ISO_INTERVAL.fullmatch(text):
        return interval[1]
    return text if re.search(r"\d{4}", text) else ""


def _spells_year(text: str, year: float) -> bool:
    """Return whether the year that was read stands in the text in full. In UTC it may be off by one."""
    # The lookahead finds overlapping runs of four digits, so a year is found within a longer number too.
    return any(abs(int(digits) - year) <= 1 for digits in re.findall(r"(?=(\d{4}))", text))


def _is_day_first(column: Column, coded: Coded, texts: Sequence[str]) -> bool:
    """Return whether dates such as 03/04/2024 have the day first. Only a day above 12 can tell."""
    matches = list(map(_DAY_AND_MONTH.search, texts))
    pairs = [(int(match[1]), int(match[2])) for match in matches if match]
    is_day_first = any(first > 12 for first, _ in pairs)
    is_month_first = any(second > 12 for _, second in pairs)
    shows_one_order = is_day_first != is_month_first
    # Beside another spelling, such as ISO's, one order cannot be assumed for all.
    has_other_spelling = any(text and not match for match, text in zip(matches, texts, strict=True))
    if pairs and (has_other_spelling or not shows_one_order):
        is_doubtful = np.array([match is not None for match in matches])[coded.codes]
        column.refuse(is_doubtful, "ambiguous date", f"It could have the day or the month first. {_REMEDY}")
    return is_day_first
