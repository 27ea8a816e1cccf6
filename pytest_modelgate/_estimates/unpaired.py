"""Comparisons of two sets of rows, such as test against train, in which no row has a partner."""

from __future__ import annotations

import numpy as np

from .._data.coded import Array
from .._stats.intervals import newcombe_interval
from .estimates import CANDIDATE, CHANGE, REFERENCE, Estimates, Noise, NoValue, Unavailable


def unpaired_interval(estimates: Estimates, confidence: float, noise: Noise) -> Array:
    """Return the interval of the change as if the two sides were of other rows (Newcombe 1998)."""
    return newcombe_interval(
        estimates.gated_values(CANDIDATE),
        estimates.gated_interval(confidence, CANDIDATE, noise),
        estimates.gated_values(REFERENCE),
        estimates.gated_interval(confidence, REFERENCE, noise),
    )


def against_train(test: Estimates, train: Estimates) -> Estimates:
    """Return the test estimates, with those of the training rows as their reference.

    Both are estimates of the same query.
    """
    if test.missing:
        return test
    # The default average depends on the classes: two give the positive class's value, and more a macro one.
    if not train.missing and train.average != test.average:
        train = Unavailable(test.query, "the classes are not those of test. Name every class in labels.")
    return _AgainstTrain(test, train)


class _AgainstTrain(Estimates):
    """The test rows are the candidate, and the training rows the reference.

    The segments are those of the test rows. A segment that the training rows lack has NaN as its reference.
    In ``train`` itself, the training rows are the side ``CANDIDATE``.
    """

    def __init__(self, test: Estimates, train: Estimates) -> None:
        self._test, self._train = test, train
        segments_of_train = () if train.missing else range(len(train.index))
        segment_in_train = {train.index.at(segment): segment for segment in segments_of_train}
        # [segment]: where it stands among the training rows' segments, or -1 if they lack it.
        self._train_segments = np.array(
            [segment_in_train.get(test.index.at(segment), -1) for segment in range(len(test.index))]
        )
        by_side = np.array([test.values(), self._aligned(train.values())])
        super().__init__(test.query, test.index, by_side, test.rows)
        self.adopt_facts(test)
        self.remarks, self.units, self.has_runs = test.remarks, test.units, test.has_runs
        self.is_paired = False

    def _aligned(self, of_train: Array) -> Array:
        """Return the training rows' numbers [..., segment] in the order of the test rows' segments."""
        return np.where(self._train_segments >= 0, of_train[..., self._train_segments], np.nan)

    def raw_interval(self, contrast: int, confidence: float, noise: Noise) -> Array:
        if contrast == CHANGE:
            return unpaired_interval(self, confidence, noise)
        if contrast == CANDIDATE:
            return self._test.interval(confidence, noise=noise)
        return self._aligned(self._train.interval(confidence, noise=noise))

    def why_undefined(self, segment: int, side: int) -> NoValue:
        if side == CANDIDATE:
            return self._test.reason(segment)
        if self._train_segments[segment] < 0 and not self._train.missing:
            return NoValue("there are no such rows. Leave small slices out with min_rows.")
        # If `train` is missing altogether, the position is -1, and its reason is the same for any segment.
        return self._train.reason(self._train_segments[segment])

    def note(self, segment: int, side: int) -> str:
        # Where train lacks the segment, its note is that of test, which a message does not repeat.
        if side == CANDIDATE or self._train_segments[segment] < 0:
            return self._test.note(segment, CANDIDATE)
        return self._train.note(self._train_segments[segment], CANDIDATE)

    def counts_text(self, segment: int) -> str:
        return self._test.counts_text(segment)

    def is_slow(self) -> bool:
        return self._test.is_slow()
