"""Sorted scores of one class against the rest, from which ROC and precision-recall curves are made."""

from __future__ import annotations

from collections.abc import Iterator
from functools import cached_property
from typing import TypeAlias

import numpy as np

from .._data.coded import Array
from .._metrics.base import Influence, ScoreSteps
from .counts import WEIGHT

_MIN_ROWS_TO_PACK = 2000  # under this, `rows` uses a plain argsort. It affects only speed, and not the order


class SortedScores:
    """The scores of the positives, or of the negatives, in rising order.

    ``is_included`` picks them from all rows. ``weight_sums`` is [kind, row], or None without weights. A
    ``kind`` is ROWS, WEIGHT or SQUARE of ``counts.py``. The scores must be finite: ``rows`` packs row numbers
    into their last bits, which would turn an infinity into NaN.
    """

    def __init__(self, scores: Array, weight_sums: Array | None, is_included: Array) -> None:
        self._all_scores, self._is_included = scores, is_included
        self.weight_sums: Array | None = None  # [kind, score], in the order of `self.scores`
        if weight_sums is None:  # nothing must move with the scores, so a plain sort will do
            self.scores = scores.compress(is_included).astype(np.float64, copy=False)
            self.scores.sort()
        else:
            rows = self.rows()
            self.scores = scores[rows].astype(np.float64, copy=False)
            self.weight_sums = weight_sums.take(rows, axis=1)

    def rows(self) -> Array:
        """Return the row of each sorted score, as a position among all rows, included or not."""
        rows = _narrow(np.flatnonzero(self._is_included))
        to_sort: Array | slice = slice(None)
        if len(rows) >= _MIN_ROWS_TO_PACK:
            # Sorting is many times quicker than argsort, so each score carries its row in its last bits.
            row_bits = (1 << len(self._is_included).bit_length()) - 1
            packed = self._all_scores[rows].astype(np.float64, copy=False).view(np.int64)
            packed &= ~row_bits
            packed |= rows
            packed.view(np.float64).sort()
            np.bitwise_and(packed, row_bits, out=rows, casting="unsafe")
            packed &= ~row_bits
            is_near_tie = packed[1:] == packed[:-1]
            del packed
            # Scores that differ only in those bits may be out of order, so they are sorted again below.
            to_sort = np.append(is_near_tie, False) | np.append(False, is_near_tie)
        unsorted_rows = rows[to_sort]
        rows[to_sort] = unsorted_rows[np.argsort(self._all_scores[unsorted_rows], kind="stable")]
        return rows

    @cached_property
    def _cumulative(self) -> Array:
        """The cumulative weight sums, as [kind, score + 1]. They start with 0."""
        assert self.weight_sums is not None
        return np.concatenate([np.zeros((3, 1)), np.cumsum(self.weight_sums, axis=1)], axis=1)

    def before(self, positions: Array, kind: int = WEIGHT) -> Array:
        """Return one kind of weight sum of the scores before each of these positions."""
        if self.weight_sums is None:
            return positions.astype(np.float64)
        return np.asarray(self._cumulative[kind].take(positions))

    def total(self, kind: int = WEIGHT) -> float:
        """Return one kind of weight sum of all scores."""
        return float(len(self.scores) if self.weight_sums is None else self._cumulative[kind, -1])

    def at_least(self, cutoffs: Array, kind: int = WEIGHT) -> Array:
        """Return one kind of weight sum of the scores that reach each cutoff."""
        return self.total(kind) - self.before(np.searchsorted(self.scores, cutoffs), kind)


# Sorted scores, each with an array of how far its rows move a metric's value.
RowInfluences: TypeAlias = Iterator[tuple[SortedScores, Array]]


class ScoreOrder:
    """How the positive and the negative rows of one class interleave when sorted by score.

    A *step* is a distinct score of a positive row. Steps are in rising order.
    """

    def __init__(
        self, scores: Array, is_positive: Array, is_negative: Array, weight_sums: Array | None
    ) -> None:
        self.positive = SortedScores(scores, weight_sums, is_positive)
        self.negative = SortedScores(scores, weight_sums, is_negative)
        positive, negative = self.positive.scores, self.negative.scores
        is_edge = np.ones(len(positive) + 1, bool)
        np.not_equal(positive[1:], positive[:-1], out=is_edge[1:-1])
        # [step + 1]: where each distinct positive score starts, and then where the last one ends.
        self._edges = _narrow(np.flatnonzero(is_edge))
        are_all_distinct = len(self._edges) > len(positive)
        thresholds = positive if are_all_distinct else positive[self._edges[:-1]]
        # Both are [step]: how many negatives lie below each distinct positive score, and at or below it.
        # Without ties they stay the same array, which the methods test with `is`.
        self._below = self._at_or_below = _narrow(np.searchsorted(negative, thresholds))
        # A score above all negatives points past their end. Clipped, it meets a lower score, and so no tie.
        is_tied = negative.take(self._below, mode="clip") == thresholds if len(negative) else False
        if len(tied := np.flatnonzero(is_tied)):
            self._at_or_below = self._below.copy()
            self._at_or_below[tied] = np.searchsorted(negative, thresholds[tied], "right")

    def row_influences(self, influence: Influence, factor: float, positive_offset: float) -> RowInfluences:
        """Yield each row's influence times ``factor``: the positives', then the negatives'.

        ``factor`` is this class's share of an average, negated for the model that a change subtracts.
        ``positive_offset`` is added to each positive's: in a weighted average, such a row also adds to its
        class's share. Rows with one influence are consecutive in sorted order, so each influence is repeated
        up to the end of its run of rows.
        """
        below, at_or_below, negatives = self._below, self._at_or_below, len(self.negative.scores)
        negative_influences = influence.between
        negative_ends = np.append(below, below.dtype.type(negatives))  # the cast keeps narrow integers narrow
        # between is [step + 1] and tied is [step]. With ties, the negatives' runs alternate: below the
        # first step, tied with it, below the second, and so on.
        has_ties = at_or_below is not below
        if has_ties:
            negative_influences = np.insert(
                negative_influences, np.arange(1, len(negative_influences)), influence.tied
            )
            negative_ends = np.insert(negative_ends, np.arange(1, len(negative_ends)), at_or_below)
        for sorted_scores, run_influences, run_ends, offset in [
            (self.positive, influence.positive, self._edges[1:], positive_offset),
            (self.negative, negative_influences, negative_ends, 0.0),
        ]:
            run_lengths = np.diff(run_ends, prepend=run_ends.dtype.type(0))
            yield sorted_scores, np.repeat(run_influences * factor + offset, run_lengths)

    def steps(self, kind: int = WEIGHT) -> ScoreSteps:
        """Return the curve's steps, with one for each distinct score of a positive row."""
        below = self.negative.before(self._below, kind)
        has_ties = self._at_or_below is not self._below
        return ScoreSteps(
            positive=np.diff(self.positive.before(self._edges, kind)),
            below=below,
            at_or_below=self.negative.before(self._at_or_below, kind) if has_ties else below,
            positives=self.positive.total(kind),
            negatives=self.negative.total(kind),
        )


def _narrow(rising: Array) -> Array:
    """Return rising positions as 32-bit integers if they fit, to save memory."""
    return rising.astype(np.int32) if not len(rising) or rising[-1] <= np.iinfo(np.int32).max else rising
