"""Estimates that are means of other estimates: over training runs, or over the folds of a cross-validation.

A *repeat* is one run or fold. In the estimates of single repeats, the last item of a slice's key names it.
"""

from __future__ import annotations

import math
from abc import ABC
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from .._common.errors import InputError
from .._common.text import quoted, slice_name
from .._data.coded import Array
from .._spec.labels import Label
from .._stats.intervals import around, t_critical, union_interval, unseen_share, z_critical
from .estimates import CANDIDATE, CHANGE, REFERENCE, Estimates, Noise, NoValue
from .segments import SegmentIndex
from .unpaired import unpaired_interval


@dataclass(frozen=True)
class FoldScheme:
    """How cross-validation split the rows."""

    folds: int | None  # None under the user's own `cv`, where it is unknown how the training sets overlap
    rounds: int = 1  # how often all the folds are run, which is scikit-learn's n_repeats


def _index_of_means(single: Estimates, names: Sequence[Label], word: str) -> SegmentIndex:
    """Return the segments of the means, or refuse a slice that some repeat lacks.

    ``names`` are those of the repeats, and ``word`` is "run" or "fold".
    """
    keys = list(dict.fromkeys(key[:-1] for key in single.index.keys))
    for key in keys:
        if any((*key, name) not in single.index.number_of_slice for name in names):
            shown = slice_name(single.query.scope.slice(key) or {})
            raise InputError(f"the slice {shown} is not in every {word}. Give each the same slices.")
    return replace(single.index, keys=keys)


class _MeansOfRepeats(Estimates, ABC):
    """The means of ``values``, which has each side's [repeat, segment]. ``word`` is "run" or "fold".

    ``single`` has the estimates of single repeats, ``names`` their names, and ``index`` the means' segments.
    """

    def __init__(
        self,
        single: Estimates,
        index: SegmentIndex,
        values: Sequence[Array],
        names: Sequence[Label],
        word: str,
    ) -> None:
        with np.errstate(all="ignore"):
            means = np.array([of_side.mean(axis=0) for of_side in values])
        by_side = np.where(np.isfinite(means), np.clip(means, *single.bounds), np.nan)
        # [repeat, segment]: the number of the same slice and class in `single`, for each repeat.
        self._single_segments = index.by_repeat(np.arange(len(single.index)))
        # Runs all have the same rows, so the first one's counts serve. FoldMeans replaces them with totals.
        of_first_repeat = self._single_segments[0]
        super().__init__(single.query, index, by_side, single.rows[of_first_repeat])
        self.adopt_facts(single)
        self.support = single.support[of_first_repeat]
        self.remarks, self.is_paired = single.remarks, single.is_paired
        self._single, self._names, self._word = single, names, word

    def _repeats_of(self, segment: int) -> Iterator[tuple[str, int]]:
        """Yield each repeat in words, as "in run 3", with its own segment in ``single``."""
        for name, single_segment in zip(self._names, self._single_segments[:, segment].tolist(), strict=True):
            yield f"in {self._word} {quoted(name)}", single_segment

    def why_undefined(self, segment: int, side: int) -> NoValue:
        for in_repeat, single_segment in self._repeats_of(segment):
            if not np.isnan(self._single.values(side)[single_segment]):
                continue
            reason = self._single.reason(single_segment, side)
            if reason.is_undefined:  # otherwise an input is absent, and that is not the fault of one repeat
                return NoValue(f"{in_repeat}, {reason.sentence(self.query.metric)}")
            return reason
        # Every repeat has a value, so their mean has overflowed.
        return NoValue("the numbers are too large for float64. Rescale them", is_undefined=True)

    def note(self, segment: int, side: int) -> str:
        for in_repeat, single_segment in self._repeats_of(segment):
            if note := self._single.note(single_segment, side):
                return f"{in_repeat}, {note}"
        return ""

    def is_slow(self) -> bool:
        return self._single.is_slow()

    def _mean_offsets(self, contrast: int, confidence: float, noise: Noise) -> Array:
        """Return [2, segment]: each end of a repeat's interval less its value, averaged over the repeats.

        So the first row is at most 0, and the second at least 0.
        """
        offsets = self._single.interval(confidence, contrast, noise) - self._single.of_contrast(contrast)
        return np.asarray(self.index.by_repeat(offsets).mean(axis=0))


class RunMeans(_MeansOfRepeats):
    """The means over trainings on the same rows, with intervals that include the noise of retraining.

    ``counts`` has each side's own number of runs, or None for all. A side with fewer runs than the other was
    filled up with copies of its runs, which are dropped here.
    """

    def __init__(self, single: Estimates, names: Sequence[Label], counts: Sequence[int | None]) -> None:
        index = _index_of_means(single, names, "run")
        # Not strict: `single` has no side for a baseline that lacks what the metric reads.
        runs = [index.by_repeat(side)[:count] for side, count in zip(single.by_side, counts, strict=False)]
        # The user may repeat one old model's predictions beside every run. Such copies count as one run.
        has_reference = len(runs) > REFERENCE
        if has_reference and _are_copies(runs[REFERENCE]):
            runs[REFERENCE] = runs[REFERENCE][:1]
        super().__init__(single, index, runs, names, "run")
        self.has_runs, self.by_run, self.run_values = True, single, tuple(runs)
        # Runs share their rows, and so have the same number of groups and of stretches of time.
        self.units = {kind: units[self._single_segments[0]] for kind, units in single.units.items()}

    def raw_interval(self, contrast: int, confidence: float, noise: Noise) -> Array:
        values = self.of_contrast(contrast)
        if noise is Noise.OBSERVED:
            # A mean over runs keeps the allowance for unseen groups. Only `by_run` can do without it, and
            # `_collapse_margin` in _gates/excuses.py asks there when runs are too few to show their spread.
            noise = Noise.ALL
        offsets = self._mean_offsets(contrast, confidence, noise)
        if noise is Noise.ROWS:
            return np.asarray(values + offsets)
        runs = self.run_values if contrast == CHANGE else [self.run_values[contrast]]
        standard_errors = offsets / z_critical(confidence)
        return _welch_interval(values, standard_errors, runs, self.is_scalar, confidence)

    def counts_text(self, segment: int) -> str:
        if (count := len(self.run_values[CANDIDATE])) > 1:
            return f"mean of {count} runs"
        return self._single.counts_text(int(self._single_segments[0, segment]))


def _are_copies(runs: Array) -> bool:
    """Return whether all runs have the same values, but for rounding. ``runs`` is [run, segment]."""
    return np.allclose(runs[1:], runs[:1], rtol=1e-9, atol=0, equal_nan=True)


def _welch_interval(
    values: Array, errors: Array, runs: Sequence[Array], is_scalar: bool, confidence: float
) -> Array:
    """Return the interval with the runs' pooled variance added to the rows' (Welch 1947).

    ``errors`` is [2, segment]: the rows' standard error downwards, which is negative, and upwards.
    ``runs`` has [run, segment] for one side, or for both. ``is_scalar`` says that each run gave one number,
    such as a model's size, and not one for each row.
    """
    dof = sum(len(side) - 1 for side in runs)
    if not dof:  # one run on each side shows no spread
        return np.asarray(values + errors * z_critical(confidence))
    squared_deviations = sum(np.square(side - side.mean(axis=0)).sum(axis=0) for side in runs)
    # The variance of a mean of runs, or of the difference between two such means.
    variance_of_runs = squared_deviations / dof * sum(1 / len(side) for side in runs)
    # A scalar has no noise of rows, but its runs still differ.
    errors = np.where(np.isnan(errors) & is_scalar & (variance_of_runs > 0), 0, errors)
    variance = np.square(errors) + variance_of_runs
    # Satterthwaite's degrees of freedom, with the variance of the rows taken as known.
    joint_dof = np.nan_to_num(dof * np.square(variance / variance_of_runs), nan=np.inf)
    below, above = t_critical(confidence, joint_dof) * np.sqrt(variance)
    return np.array([values - below, values + above])


class FoldMeans(_MeansOfRepeats):
    """The means over the folds of a cross-validation."""

    def __init__(self, single: Estimates, names: Sequence[Label], scheme: FoldScheme) -> None:
        index = _index_of_means(single, names, "fold")
        super().__init__(single, index, list(map(index.by_repeat, single.by_side)), names, "fold")
        # Each row is tested once in each round of the cross-validation.
        self.rows = index.by_repeat(single.rows).sum(axis=0) // scheme.rounds
        self.support = index.by_repeat(single.support).sum(axis=0) // scheme.rounds
        self._folds = scheme.folds

    def raw_interval(self, contrast: int, confidence: float, noise: Noise) -> Array:
        # The paired interval below needs the number of folds. It lies around the mean of the folds' changes,
        # which for a metric gated by its absolute value is not the change between the two means.
        if contrast == CHANGE and (self._folds is None or self.query.metric.gates_absolute_value):
            return unpaired_interval(self, confidence, noise)
        if self._folds is None:  # the correction for shared training rows is unknown, so there is no interval
            return np.full((2, len(self.index)), np.nan)
        corrected = self._corrected_t_interval(contrast, confidence, self._folds)
        low, high = self.bounds
        is_like_a_share = high == 1 and math.isfinite(low)  # as accuracy and MCC are, but not R² or RMSE
        if contrast == CHANGE or not is_like_a_share:
            return corrected
        # Folds that are all nearly perfect have almost no spread. `missed` is the share of mistakes that even
        # perfect folds would not rule out, so the interval must reach that far from each bound.
        # It is the share for one fold's rows, narrowed as the error of a mean of that many folds is.
        missed = unseen_share(self.support / self._folds, confidence) / math.sqrt(self._folds)
        values = self.values(contrast)
        # At a bound, all folds agree, and `missed` alone gives the width, in place of their own intervals.
        corrected = np.where((values == low) | (values == high), values, corrected)
        # This pair is usually in reverse order, so the union moves only an end that is too near a bound.
        highest_lower_end, lowest_upper_end = high - missed, low + missed
        return union_interval(corrected, np.array([highest_lower_end, lowest_upper_end]))

    def _corrected_t_interval(self, contrast: int, confidence: float, folds: int) -> Array:
        """Return the interval of Nadeau and Bengio (2003), which allows for folds' shared training rows."""
        values = self.index.by_repeat(self._single.of_contrast(contrast))  # [fold, segment]
        mean, spread = values.mean(axis=0), values.std(axis=0, ddof=1)
        # The second term is the ratio of test rows to training rows.
        error = spread * math.sqrt(1 / len(values) + 1 / (folds - 1))
        interval = around(mean, t_critical(confidence, len(values) - 1) * error)
        folds_agree = spread <= 1e-12 * np.abs(mean)  # but for rounding
        if not folds_agree.any():
            return interval
        # Folds that agree exactly are still a sample. They get the mean interval of one fold's rows, narrowed
        # to that of all rows, which are `folds` times as many.
        offsets = self._mean_offsets(contrast, confidence, Noise.ALL) / math.sqrt(folds)
        return np.where(folds_agree, mean + offsets, interval)

    def counts_text(self, segment: int) -> str:
        return f"mean of {len(self._names)} folds"
