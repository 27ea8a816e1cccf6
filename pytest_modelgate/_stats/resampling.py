"""The Bayesian bootstrap (Rubin 1981) of a multiclass confusion matrix. It redraws entries, and not rows.

An *entry* holds the rows that have the same true class and, from each model, the same predicted class.
"""

from __future__ import annotations

from collections.abc import Callable
from functools import lru_cache
from itertools import product

import numpy as np

from .._data.coded import Array
from .confusion import ConfusionCounts, MulticlassMatrices, one_table
from .counts import ROWS, SQUARE, WEIGHT
from .intervals import around, percentile_interval

_DRAWS = 2000
# With more entries than this, or this many rows in every entry, the delta method takes the place of draws.
_MOST_DRAWN_ENTRIES = 600
_WELL_FILLED_ROWS = 99.5  # 100 effective rows, with room for rounding
_DIRECTIONS, _STEP = 400, 1e-6  # the delta method's finite differences: how many at most, and how small
# Pseudo-counts for one model, and for two that never differ. With them, the 95% intervals in
# `make simulate` cover at least 92%.
_PRIOR_ROWS, _PRIOR_ROWS_ALIKE = 2.0, 6.5


def bootstrap_interval(
    table: MulticlassMatrices,
    statistic: Callable[[list[ConfusionCounts]], Array],
    value: float,
    critical_value: float,
) -> Array:
    """Return the Bayesian bootstrap's interval (Rubin 1981) of ``statistic``, a function of class counts.

    ``table`` is one slice's, with one model or two. ``value`` is the statistic on it, without pseudo-counts.
    """
    class_counts, is_drawn = _resample(table)
    values = statistic(class_counts)  # [resample], of which the first is the matrix with its pseudo-counts
    if is_drawn:
        # With many small classes the sample's value is biased, and the draws are off from it by as much
        # again. So the bias is taken off twice. It is measured from the table that they are drawn from.
        bias = np.mean(values[1:]) - values[0]
        return percentile_interval(values[1:] - 2 * np.nan_to_num(bias), critical_value)
    # The delta method: each other resample is a small step, and the squared slopes add up to the variance.
    standard_error = float(np.linalg.norm(values[1:] - values[0])) / _STEP
    return around(value, critical_value * standard_error)


def _with_prior(table: MulticlassMatrices) -> MulticlassMatrices:
    """Return the matrix with a few pseudo-counts added, so that even a perfect sample varies."""
    weight = table.class_totals(WEIGHT)
    classes = np.flatnonzero(weight)
    if len(classes) == 1:  # a wrong prediction needs a second class
        classes = np.append(classes, (classes + 1) % table.size)
    wrong = np.roll(classes, 1)  # a pseudo-count that is wrong predicts the class before its own
    # A pseudo-count weighs as much as a typical row of its class does, or else of all rows.
    of_all_rows = table.weight_sums[SQUARE].sum() / weight.sum()
    typical = np.where(weight > 0, table.class_totals(SQUARE) / weight, of_all_rows)[classes]
    # There are `prior` pseudo-counts in all, and each model is right in the share `chance` of them.
    if len(table.decided) == 1:
        prior, chance = _PRIOR_ROWS, 1 / len(classes)  # as often as a random guess
    else:
        # Where two models hardly ever differ, it takes more pseudo-counts to be as wide as a score interval.
        differing_rows = table.weight_sums[ROWS] @ (table.decided[0] != table.decided[1])
        prior, chance = max(_PRIOR_ROWS, _PRIOR_ROWS_ALIKE - differing_rows), 0.5
    # Pieces to concatenate: the table's own entries first, and then the pseudo-counts.
    truth, decided, weight_sums = [table.truth], [[side] for side in table.decided], [table.weight_sums]
    # Each class gets an entry for each way in which the models can be right or wrong.
    for rights in product([True, False], repeat=len(table.decided)):
        rows = prior / len(classes) * np.prod([chance if right else 1 - chance for right in rights])
        truth.append(classes)
        # ROWS, WEIGHT and SQUARE are 0, 1 and 2, so they also serve as the powers of the weight.
        weight_sums.append(rows * typical ** np.array([[ROWS], [WEIGHT], [SQUARE]]))
        for side, right in zip(decided, rights, strict=True):
            side.append(classes if right else wrong)
    joined = np.concatenate(weight_sums, axis=1)
    kept = joined[WEIGHT] > 0
    sides = tuple(np.concatenate(side)[kept] for side in decided)
    return one_table(np.concatenate(truth)[kept], sides, joined[:, kept], table.size)


def _is_well_filled(table: MulticlassMatrices) -> bool:
    """Return whether every entry has enough rows for a normal approximation."""
    _, weight, square = table.weight_sums
    has_every_entry = len(weight) == table.size ** (1 + len(table.decided))
    # weight² / square is an entry's effective number of rows (Kish).
    return has_every_entry and bool((weight * weight > _WELL_FILLED_ROWS * square).all())


# The metrics of a slice share the resamples of its three tables: the candidate's, the reference's and both.
# A table is hashed by its identity. Slices are too many to keep.
@lru_cache(maxsize=3)
def _resample(observed: MulticlassMatrices) -> tuple[list[ConfusionCounts], bool]:
    """Return each model's class counts as [resample, class], and whether the resamples are random draws.

    The first resample is the matrix with its pseudo-counts. The others are draws, or small steps from it.
    """
    table = _with_prior(observed)
    _, weight, square = table.weight_sums
    random, entries = np.random.default_rng(0), len(weight)  # seeded, so that a verdict repeats

    # `observed` is asked, since the pseudo-counts are entries of their own, which are never well filled.
    is_drawn = max(entries, table.size) <= _MOST_DRAWN_ENTRIES and not _is_well_filled(observed)
    if is_drawn:
        # Gamma draws with each entry's own mean and variance: a Dirichlet, where there are no weights.
        # The shapes are rounded to float32, so that rounding error from scaled weights cannot change a draw.
        shapes = (weight / square * weight).astype(np.float32)
        draws = random.standard_gamma(shapes[:, None], (entries, _DRAWS)) * (weight / shapes)[:, None]
        draws[:, 0] = weight

        # Both forms of `by_class` sum the entries into [resample, class]: see `ByClass` in confusion.py.
        def by_class(classes: Array, factor: Array) -> Array:
            spread = np.zeros((table.size, entries))
            spread[classes, np.arange(entries)] = factor
            summed: Array = (spread @ draws).T
            return summed

    else:
        # So many entries, or such full ones, add up to a normal distribution. Its variance is the sum of the
        # squared slopes along directions that each nudge a random share of the entries, with random signs.
        directions = min(entries, _DIRECTIONS)
        direction = 1 + random.permutation(entries) % directions  # resample 0 gets no nudge
        nudge = _STEP * np.sqrt(square) * random.choice([-1.0, 1.0], entries)

        def by_class(classes: Array, factor: Array) -> Array:
            nudged = np.bincount(
                direction * table.size + classes, nudge * factor, (directions + 1) * table.size
            )
            return nudged.reshape(-1, table.size) + np.bincount(classes, weight * factor, table.size)

    return [table.class_counts_by(side, by_class) for side in range(len(table.decided))], is_drawn
