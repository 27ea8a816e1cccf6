"""Score metrics: DeLong-style intervals for those of order, and means for those of probabilities."""

from __future__ import annotations

import math
from collections.abc import Sequence
from functools import cached_property

import numpy as np

from .._data.coded import CHUNK, Array
from .._errors import MissingInputError, UndefinedMetricError
from .._formulas import regression
from .._formulas import scores as formulas
from .._spec.registry import Metric
from .._summaries.moments import ONE, Moments
from .._summaries.ranking import Ranking
from .._summaries.tally import ROWS, SQUARE, WEIGHT, add_mass
from .._text import listed, number, quoted
from .classes import Classes
from .intervals import Interval, around, on_logit_scale, wilson, z_score
from .means import MeanMeasure
from .measure import CANDIDATE, REFERENCE, Measure

_SUM_TOLERANCE = 0.01 + 1e-6


class ScoredRows:
    """The counts by score of one slice.

    ``columns`` maps each class's position to its column, for each model.
    """

    def __init__(
        self,
        truth: Array,
        scores: Sequence[Array],
        mass: Array | None,
        columns: Sequence[dict[int, int]],
        classes: Classes,
    ) -> None:
        self._all_rows = truth, mass
        if mass is not None and not mass[WEIGHT].all():
            kept = np.flatnonzero(mass[WEIGHT])
            truth, scores, mass = truth[kept], [side[kept] for side in scores], mass[:, kept]
        self.truth, self.scores, self.mass, self.columns, self.classes = truth, scores, mass, columns, classes
        self._rankings: dict[tuple[int, int | None], Ranking] = {}

    @cached_property
    def class_mass(self) -> Array:
        truth, mass = self._all_rows
        if mass is None and len(self.classes) == 2:
            second = np.count_nonzero(truth)
            return np.array([[len(truth) - second, second]] * 3, float)
        return add_mass(truth, mass, len(self.classes))

    @cached_property
    def present(self) -> list[int]:
        return list(np.flatnonzero(self.class_mass[WEIGHT]).tolist())

    def of_class(self, side: int, position: int | None) -> tuple[Array, Array]:
        """Scores where higher means this class, and which rows are of it. None pools all the classes."""
        if position is None:
            scores, is_positive = zip(*(self.of_class(side, each) for each in self.present), strict=True)
            return np.concatenate(scores), np.concatenate(is_positive)
        table, columns = self.scores[side], self.columns[side]
        if position in columns:
            return table[:, columns[position]], self.truth == position
        if table.shape[1] == 1 and len(self.classes) == 2:
            return -table[:, 0].astype(np.float64), self.truth == position
        raise MissingInputError(
            f"y_score has no column for class {quoted(self.classes.labels[position])}. "
            "Pass a column for each class, or set pos_label."
        )

    def ranking(self, side: int, position: int | None) -> Ranking:
        if (side, position) not in self._rankings:
            mass = self.mass
            if mass is not None and position is None:
                mass = np.tile(mass, len(self.present))
            self._rankings[side, position] = Ranking(*self.of_class(side, position), mass)
        return self._rankings[side, position]

    def probabilities(self, side: int, name: str) -> Array:
        table = self.scores[side].astype(np.float64, copy=False)
        problem = ""
        if not 0 <= table.min() <= table.max() <= 1:
            problem = f"the scores run from {number(table.min())} to {number(table.max())}"
        elif table.shape[1] > 1:
            sums = table @ np.ones(table.shape[1])
            if abs((worst := sums[np.argmax(np.abs(sums - 1))]) - 1) > _SUM_TOLERANCE:
                problem = f"a row of scores sums to {number(worst)}"
        if problem:
            raise UndefinedMetricError(f"{name} is undefined: {problem}. Pass probabilities, not logits.")
        return table


class OrderMeasure(Measure):
    """``target`` is a class's position, or the name of an average."""

    def __init__(self, metric: Metric, rows: ScoredRows, target: int | str, support: int) -> None:
        super().__init__(metric, support, len(rows.scores))
        self._rows, self._target = rows, target
        self._formula, self._influence = formulas.OF_ORDER[metric.name]
        self.average = target if isinstance(target, str) else None

    @cached_property
    def _shares(self) -> dict[int | None, float]:
        """The rankings that make up the value, each with its share of it."""
        if isinstance(self._target, int) or self._target == "micro":
            return {self._target if isinstance(self._target, int) else None: 1.0}
        present = self._rows.present
        weights = (
            self._rows.class_mass[WEIGHT][present] if self._target == "weighted" else np.ones(len(present))
        )
        return dict(zip(present, (weights / weights.sum()).tolist(), strict=True))

    def _value(self, side: int) -> float:
        rows = self._rows
        if not rows.present:
            raise self.no_weight()
        if len(rows.present) == 1:
            only = listed([rows.classes.labels[rows.present[0]]])
            raise self.undefined(f"the truth has one class only, {only}, so there is nothing to rank")
        if isinstance(self._target, int) and self._target not in rows.present:
            raise self.undefined("the truth has no positive row")
        if self._target == "micro" and rows.scores[side].shape[1] == 1:
            raise self.undefined("a micro average needs a column of scores for each class")
        return sum(
            share * self._formula(rows.ranking(side, at).steps()) for at, share in self._shares.items()
        )

    def _interval(self, confidence: float, side: int) -> Interval:
        value = self.value(side)
        if isinstance(self._target, int):
            ranking = self._rows.ranking(side, self._target)
            variance = self._variance_by_score(ranking, value)
            rarest = min(
                pile.total() ** 2 / pile.total(SQUARE) for pile in (ranking.positive, ranking.negative)
            )
        else:
            variance = self._variance_by_row(self._row_influence(side))
            _, weight, square = self._rows.class_mass[:, self._rows.present]
            rarest = float((weight * weight / square).min())
        if variance > 1e-24 and 1e-12 < value < 1 - 1e-12 and (rarest > 1.5 or self.average):
            return on_logit_scale(value, math.sqrt(variance), confidence)
        # A perfect ranking shows no variance, yet proves no more than a perfect share of its rarer class.
        return wilson(value, rarest, confidence)

    def _change(self, confidence: float) -> Interval:
        new, old = self.value(), self.value(REFERENCE)
        variance = self._variance_by_row(self._row_influence(CANDIDATE) - self._row_influence(REFERENCE))
        if variance <= 1e-24 and (new != old or not 1e-12 < new < 1 - 1e-12):
            return super()._change(confidence)
        return around(new - old, z_score(confidence) * math.sqrt(variance))

    def note(self, side: int = CANDIDATE) -> str:
        scores = self._rows.scores[side]
        are_labels = all(((part == 0) | (part == 1)).all() for part in (scores[:100], scores))
        return "the scores are only 0 and 1, as predicted labels would be" if are_labels else ""

    def _variance_by_score(self, ranking: Ranking, value: float) -> float:
        steps = ranking.steps()
        influence = self._influence(steps, value)
        squares = steps if self._rows.mass is None else ranking.steps(SQUARE)
        between = np.append(squares.below, squares.negatives)
        between[1:] -= squares.through
        positive = _sum_of_squares(influence.positive, squares.positive)
        negative = _sum_of_squares(influence.between, between)
        if squares.through is not squares.below:
            negative += _sum_of_squares(influence.tied, squares.through - squares.below)
        return float(
            positive * _unbiased(steps.positives, squares.positives)
            + negative * _unbiased(steps.negatives, squares.negatives)
        )

    def _row_influence(self, side: int) -> Array:
        """Rows tie the classes' rankings together, and two models' too, so averages and changes go by row."""
        rows = self._rows
        total = np.zeros(len(rows.truth))
        for position, share in self._shares.items():
            ranking = rows.ranking(side, position)
            steps = ranking.steps()
            value = self._formula(steps)
            influence = self._influence(steps, value)
            scores, is_positive = rows.of_class(side, position)
            at = ranking.step_of(scores)
            on_step = np.minimum(at, len(ranking.thresholds) - 1)
            negative = np.where(
                ranking.thresholds[on_step] == scores, influence.tied[on_step], influence.between[at]
            )
            moved = np.where(is_positive, influence.positive[on_step], negative)
            total += share * moved.reshape(-1, len(total)).sum(axis=0)
            if self._target == "weighted":
                total += is_positive * ((value - self.value(side)) / rows.class_mass[WEIGHT].sum())
        return total

    def _variance_by_row(self, influence: Array) -> float:
        rows = self._rows
        squared = influence**2 if rows.mass is None else influence**2 * rows.mass[SQUARE]
        by_class = np.bincount(rows.truth, squared, len(rows.classes))
        return float(sum(by_class[at] * _unbiased(*rows.class_mass[1:, at]) for at in rows.present))


def _sum_of_squares(values: Array, weights: Array) -> float:
    return float(np.einsum("i,i,i", values, values, weights))


def _unbiased(weight: float, square: float) -> float:
    """The factor n / (n - 1), for the effective number of rows."""
    return 1 / max(1 - square / weight / weight, 0.5)


class ProbabilityMeasure(MeanMeasure):
    def __init__(self, metric: Metric, rows: ScoredRows) -> None:
        super().__init__(metric, int(rows.class_mass[ROWS].sum()), len(rows.scores))
        self._rows = rows

    def formula(self) -> regression.Formula:
        return regression.Formula(("loss",), regression.mean)

    def moments(self) -> Moments:
        return self._summed[0]

    def _value(self, side: int) -> float:
        if not self._rows.present:
            raise self.no_weight()
        if error := self._summed[1].get(side):
            raise error
        return super()._value(side)

    def _interval(self, confidence: float, side: int) -> Interval:
        interval = super()._interval(confidence, side)
        if interval is None or interval[0] < interval[1]:
            return interval
        # Equal losses prove no more than a perfect share does: a few unseen rows may be as wrong as can be.
        _, weight, square = self._rows.class_mass.sum(axis=1)
        _, unseen = wilson(0.0, weight * weight / square, confidence) or (0.0, 1.0)
        wrong = np.eye(1, self._rows.scores[side].shape[1])
        worst = float(formulas.OF_PROBABILITIES[self.metric.name](np.zeros(1), wrong)[0])
        return (1 - unseen) * interval[0], (1 - unseen) * interval[0] + unseen * worst

    @cached_property
    def _summed(self) -> tuple[Moments, dict[int, UndefinedMetricError]]:
        rows, tables, errors = self._rows, {}, {}
        for side in range(self.sides):
            try:
                tables[side] = rows.probabilities(side, self.metric.name)
            except UndefinedMetricError as error:
                errors[side] = error
        terms = (ONE, *(("loss", side) for side in range(self.sides)))
        totals, products = np.zeros(len(terms)), np.zeros((len(terms), len(terms)))
        for start in range(0, len(rows.truth), CHUNK):
            part = slice(start, start + CHUNK)
            values = np.ones((len(terms), len(truth := rows.truth[part])))
            for side, table in tables.items():
                values[1 + side] = self._losses(side, truth, table[part])
            totals += values.sum(axis=1) if rows.mass is None else values @ rows.mass[WEIGHT, part]
            products += (values if rows.mass is None else values * rows.mass[SQUARE, part]) @ values.T
        return Moments(terms, totals, products, self.support, self.support), errors

    def _losses(self, side: int, truth: Array, table: Array) -> Array:
        columns = self._rows.columns[side]
        if table.shape[1] == 1:
            (owner,) = columns
            true_class = np.abs((truth != owner) - table[:, 0])
        else:
            column_of = np.array([columns.get(position, 0) for position in range(len(self._rows.classes))])
            true_class = table[np.arange(len(table)), column_of[truth]]
        return formulas.OF_PROBABILITIES[self.metric.name](true_class, table)
