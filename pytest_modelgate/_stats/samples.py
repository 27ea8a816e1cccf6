"""Small statistics that no metric reads: the kind of data, the true labels, and a sample of rows to plot."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from .._data.batch import Batch
from .._data.coded import Array, Coded
from .._data.column import MAX_CLASSES, Column, as_key, too_many_classes
from .._spec.labels import Label, plain_label
from .rows import RowView
from .statistic import RowIndex, Statistic
from .sums import SideTerm

SAMPLE_ROWS = 4000
FEW_VALUES = 20  # whole numbers with no more distinct values than this may be classes


@dataclass(frozen=True)
class ColumnProfile:
    """What a column holds: some of its distinct values, and whether any is text or a fraction."""

    values: frozenset[Label]  # at most FEW_VALUES + 1, which is enough to tell that there are more
    has_text: bool
    has_fractions: bool


@dataclass(frozen=True)
class ColumnProfiles(Statistic[list[ColumnProfile]]):
    """The profiles of the truth and of the predictions, from which the task is inferred.

    It reads whole batches and ignores its scope, so rows of weight 0 count too.
    """

    def of_batch(self, batch: Batch, index: RowIndex | None) -> list[ColumnProfile]:
        return [_profile(column) for column in (batch.truth, batch.outputs[0].y_pred) if column is not None]

    def collect(self, index: RowIndex) -> list[ColumnProfile]:
        return self.of_batch(index.batch, index)

    def merge(self, parts: Sequence[list[ColumnProfile]]) -> list[ColumnProfile]:
        return [_merged_profile(of_column) for of_column in zip(*parts, strict=True)]


def _merged_profile(profiles: Sequence[ColumnProfile]) -> ColumnProfile:
    """Return one column's profile, from those of its batches."""
    values = list(frozenset().union(*(profile.values for profile in profiles)))
    return ColumnProfile(
        frozenset(values[: FEW_VALUES + 1]),
        has_text=any(profile.has_text for profile in profiles),
        has_fractions=any(profile.has_fractions for profile in profiles),
    )


def _profile(column: Column) -> ColumnProfile:
    data = column.data
    if isinstance(data, Coded):
        values = list(map(as_key, data.values))  # which makes 2.0 the integer 2, so any float is a fraction
        kinds = set(map(type, values))
        return ColumnProfile(
            frozenset(values[: FEW_VALUES + 1]), has_text=str in kinds, has_fractions=float in kinds
        )
    head = data[:SAMPLE_ROWS]
    # The head is tried first, as a fraction there spares a look at all rows.
    has_fractions = data.dtype.kind == "f" and any((rows != np.floor(rows)).any() for rows in (head, data))
    distinct = np.unique(head).tolist()
    if len(distinct) <= FEW_VALUES and len(data) > len(head):
        # Later rows may hold more values. `coded.values` has them all, but may list some that no row holds.
        coded = column.coded
        if len(coded.values) != len(distinct):
            distinct = list(coded.without_unused().values)
    first_values = frozenset(map(plain_label, distinct[: FEW_VALUES + 1]))
    return ColumnProfile(first_values, has_text=False, has_fractions=has_fractions)


@dataclass(frozen=True)
class TrueLabels(Statistic[frozenset[Label]]):
    """The set of labels in the truth. It ignores its scope, so rows of weight 0 count too."""

    def of_batch(self, batch: Batch, index: RowIndex | None) -> frozenset[Label]:
        return frozenset(batch.truth.labels.without_unused().values) if len(batch) else frozenset()

    def collect(self, index: RowIndex) -> frozenset[Label]:
        return self.of_batch(index.batch, index)

    def merge(self, parts: Sequence[frozenset[Label]]) -> frozenset[Label]:
        if len(labels := frozenset().union(*parts)) > MAX_CLASSES:
            raise too_many_classes("y_true")
        return labels


def term_values(batch: Batch, view: RowView, terms: Sequence[SideTerm]) -> Array:
    """Return [term, row]: each term's value in every row of the batch."""
    values = np.empty((len(terms), len(batch)))
    with np.errstate(all="ignore"):
        for chunk_by_side in view.chunks(batch, sides=1 + max(side for _, side in terms)):
            rows = chunk_by_side[0].rows  # the same for every side
            for at, (term, side) in enumerate(terms):
                values[at, rows] = term.function(chunk_by_side[side], *term.arguments)
    return values


@dataclass(frozen=True)
class Sample(Statistic[Array]):
    """A uniform sample of rows, as [row, 1 + term]: a random priority, and then each term.

    Merging keeps the lowest priorities, so that it stays uniform over all batches.
    """

    terms: tuple[SideTerm, ...]

    def collect(self, index: RowIndex) -> Array:
        batch = index.batch
        # Seeded from the batch, so that the same batches always give the same sample.
        random = np.random.default_rng([len(batch), batch.start])
        rows = random.choice(len(batch), min(len(batch), SAMPLE_ROWS), replace=False)
        # The lowest of len(batch) exponential priorities, drawn without making the others. The gap to the
        # next lowest is itself exponential, divided by the number of rows that are left (Rényi 1953).
        rows_left = len(batch) - np.arange(len(rows))
        gaps = random.exponential(size=len(rows)) / rows_left
        priorities = np.cumsum(gaps)  # [row of the sample], rising
        terms = term_values(batch[rows], RowView(), self.terms)  # [term, row of the sample]
        return np.column_stack([priorities, *terms])

    def merge(self, parts: Sequence[Array]) -> Array:
        points = np.concatenate(parts)
        priorities = points[:, 0]
        return points[np.argsort(priorities)[:SAMPLE_ROWS]]
