"""Metrics of ``values``: numbers that users compute for each row themselves, such as a latency."""

from __future__ import annotations

import math
from dataclasses import dataclass
from typing import Any

from .base import MeanMetric, Term, TermInputs


@dataclass(frozen=True)
class ValueMetric(MeanMetric):
    """The mean of a user's value or, with the option ``quantile``, that quantile of it.

    With ``pass_at: k``, it is the chance that at least one of k samples of a group is right. With
    ``pass_all: k``, it is the chance that all k are.
    """

    @property
    def range_terms(self) -> tuple[Term, ...]:
        """Terms that find the range of the rows' values. The pass keeps each one's maximum, and not its sum.

        A value has no declared range, so the range that its rows show decides the kind of interval.
        """
        negated_minimum = Term(value, (self.name, -1), is_max=True)
        maximum = Term(value, (self.name, 1), is_max=True)
        has_non_binary = Term(is_not_binary, (self.name,), is_max=True)
        return negated_minimum, maximum, has_non_binary


def value(rows: TermInputs, name: str, sign: int) -> Any:
    """Return each row's named value, times ``sign``."""
    return sign * rows.values(name)


def is_not_binary(rows: TermInputs, name: str) -> Any:
    """Return whether each row's value is neither 0 nor 1. Where none is, the mean gets a share's interval."""
    return (rows.values(name) != 0) & (rows.values(name) != 1)


def value_metric(name: str, direction: str | None) -> ValueMetric:
    """Return the metric of a value. ``direction`` is "higher", "lower", or None if not declared."""
    return ValueMetric(
        name,
        "Your own number" + (f"; {direction} is better" if direction else ""),
        greater_is_better=direction != "lower",  # only a stand-in where has_direction is False
        low=-math.inf,
        high=math.inf,
        uses="values",
        takes=("quantile", "pass_at", "pass_all"),
        terms=(Term(value, (name, 1)),),  # with the sign 1, which leaves the value as it is
        has_direction=direction is not None,
    )
