"""A sparse confusion table of one slice, for one model or for two on the same rows."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import TypeAlias

import numpy as np

from .._data.coded import Array, distinct
from .tally import ROWS, WEIGHT, add_mass

# Adds up the cells' weights, each times a factor, by class. Resamples come back along a leading axis.
ByClass: TypeAlias = Callable[[Array, Array], Array]


def remainder(total: Array, part: Array) -> Array:
    """``total - part``, where rounding cannot leave a crumb in place of zero."""
    rest = total - part
    return np.where(rest > 1e-13 * total, rest, 0.0)


@dataclass(frozen=True, eq=False)
class Confusion:
    """Positions beyond the classes, up to ``size``, stand for predicted labels that are no class."""

    truth: Array
    decided: tuple[Array, ...]
    mass: Array
    size: int

    def margins(self, side: int = 0, row: int = WEIGHT) -> Margins:
        weight = self.mass[row]
        return Margins(self, side, lambda classes, factor: np.bincount(classes, weight * factor, self.size))

    def class_totals(self, row: int) -> Array:
        return np.bincount(self.truth, self.mass[row], self.size)

    @cached_property
    def is_weighted(self) -> bool:
        return bool((self.mass != self.mass[ROWS]).any())

    @cached_property
    def class_rows(self) -> Array:
        return self.class_totals(ROWS)

    def of_side(self, side: int) -> Confusion:
        return self if len(self.decided) == 1 else self._sides[side]

    @cached_property
    def _sides(self) -> list[Confusion]:
        tables = []
        for decided in self.decided:
            cells, kept = distinct(self.truth * self.size + decided, self.size**2)
            mass = add_mass(cells, self.mass, len(kept))
            tables.append(Confusion(kept // self.size, (kept % self.size,), mass, self.size))
        return tables

    def against_rest(self, position: int) -> Confusion:
        """The table of two classes in which 1 is this class and 0 is any other."""
        mass = self._patterns[:, position]
        filled = np.flatnonzero(mass[ROWS])
        truth, *decided = np.unravel_index(filled, (2,) * (1 + len(self.decided)))
        return Confusion(truth, tuple(decided), mass[:, filled], 2)

    @cached_property
    def _patterns(self) -> Array:
        """For all classes in one pass: the mass by whether the truth, and each decision, is that class."""
        columns = [self.truth, *self.decided]
        count = 2 ** len(columns)
        totals = np.zeros((3, self.size * count))
        for index, column in enumerate(columns):
            pattern = np.zeros(len(column), np.intp)
            for other in columns:
                pattern = 2 * pattern + (other == column)
            is_first = pattern < count >> index
            totals += add_mass(
                (column * count + pattern)[is_first], self.mass[:, is_first], self.size * count
            )
        patterns = totals.reshape(3, self.size, count)
        patterns[:, :, 0] = remainder(self.mass.sum(axis=1, keepdims=True), patterns.sum(axis=2))
        return patterns


class Margins:
    """One model's true and false positives and negatives, with the classes along the last axis."""

    def __init__(self, table: Confusion, side: int, by_class: ByClass) -> None:
        self._truth, self._decided, self._by_class = table.truth, table.decided[side], by_class
        right = self._truth == self._decided
        self.tp = by_class(self._truth, right)
        self.fn = by_class(self._truth, ~right)
        self.fp = by_class(self._decided, ~right)

    @cached_property
    def total(self) -> Array:
        total: Array = (self.tp + self.fn).sum(axis=-1, keepdims=True)
        return total

    @cached_property
    def tn(self) -> Array:
        if self.tp.shape[-1] == 2:
            return self.tp[..., ::-1]
        return remainder(self.total, self.tp + self.fn + self.fp)

    def distance(self, power: int) -> Array:
        """The summed distance between the positions of the true and the predicted class."""
        summed: Array = self._by_class(self._truth, np.abs(self._truth - self._decided) ** power).sum(axis=-1)
        return summed
