"""A change against the baseline, told in the one way that gates' messages tell it."""

from __future__ import annotations

from collections.abc import Callable, Sequence


def change_words(amount: float, show: Callable[[float], str], *, is_gain: bool) -> str:
    """``amount`` is how much better the model is if ``is_gain``, and otherwise how much worse."""
    if not amount:
        return "the same"
    way = "better" if (amount > 0) == is_gain else "worse"
    size = show(abs(amount))
    return f"{'barely' if size == show(0.0) else size} {way}"


def change_interval(amount: float, ends: Sequence[float], show: Callable[[float], str]) -> str:
    """It runs the way of the words: that of "0.02 worse" is "0.01 to 0.03"."""
    return " to ".join(map(show, [-end for end in reversed(ends)] if amount < 0 else ends))
