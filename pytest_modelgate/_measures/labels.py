"""Label metrics: Wilson's interval for a share, and resampled counts for the rest."""

from __future__ import annotations

from collections.abc import Sequence
from functools import cached_property
from typing import Any

import numpy as np

from .._formulas import labels as formulas
from .._spec.labels import Label
from .._spec.model import Options
from .._spec.registry import BUILT_IN, Metric
from .._summaries.confusion import Confusion, Margins
from .._summaries.tally import SQUARE, WEIGHT
from .._text import listed
from .classes import Classes
from .intervals import Interval, of_share
from .measure import CANDIDATE, REFERENCE, Measure
from .resampling import resampled_interval


class LabelMeasure(Measure):
    """``target`` is a class's position, the name of an average, or None for a metric of the whole table."""

    def __init__(
        self,
        metric: Metric,
        options: Options,
        table: Confusion,
        classes: Classes,
        strays: Sequence[Label],
        target: int | str | None,
        support: int,
    ) -> None:
        super().__init__(metric, support, len(table.decided))
        self._options, self._classes, self._strays, self._whole = options, classes, strays, table
        self._formula = metric
        if metric.name == "balanced_accuracy":
            self._formula, target = BUILT_IN["recall"], "macro"
        elif isinstance(target, str):
            self.average = target
        if isinstance(target, int) and table.size > 2:
            table, target = table.against_rest(target), 1
        self._table, self._target = table, target

    @cached_property
    def _present(self) -> Any:
        return np.flatnonzero(self._table.class_totals(WEIGHT))

    @cached_property
    def _margins(self) -> list[Margins]:
        return [self._table.margins(side) for side in range(self.sides)]

    def _compute(self, margins: Margins) -> Any:
        if self._target is None:
            return formulas.OF_WHOLE_TABLE[self.metric.name](margins, self._options)
        if isinstance(self._target, int):
            return formulas.of_each_class(self.metric.name, margins, self._options)[..., self._target]
        return formulas.averaged(self._formula, margins, self._options, self._target, self._present)

    @property
    def _is_ordinal(self) -> bool:
        return self.metric.name == "kappa" and self._options.weights is not None

    def _value(self, side: int) -> float:
        if not self._table.mass[WEIGHT].any():
            raise self.no_weight()
        if self._strays and (self._is_ordinal or (isinstance(self._target, int) and len(self._classes) == 2)):
            predicted = np.unique(self._whole.decided[side][self._whole.mass[WEIGHT] > 0]) - len(
                self._classes
            )
            if strays := [self._strays[at] for at in predicted.tolist() if at >= 0]:
                raise self.undefined(
                    f"y_pred holds {listed(strays)}, and the classes are {listed(self._classes.labels)}. "
                    "Mend the predictions, or name every class in labels"
                )
        value = float(self._compute(self._margins[side]))
        if not np.isfinite(value):
            raise self.undefined(formulas.UNDEFINED[self.metric.name])
        return value

    def _share(self, margins: Margins) -> tuple[float, float] | None:
        """What counts towards the metric and what against it, if it is a share of rows."""
        if self.metric.name == "accuracy":
            return float(margins.tp.sum()), float(margins.fn.sum())
        if not isinstance(self._target, int):
            return None
        if self.metric.name == "f1":  # which is 2J / (1 + J) for this share J
            return margins.tp[self._target], margins.fp[self._target] + margins.fn[self._target]
        cells = formulas.SHARES.get(self.metric.name)
        return cells and (getattr(margins, cells[0])[self._target], getattr(margins, cells[1])[self._target])

    def _interval(self, confidence: float, side: int) -> Interval:
        weights = self._share(self._margins[side])
        if weights is None:
            table = self._table.of_side(side)
            return resampled_interval(
                table, lambda both: self._compute(both[0]), self.value(side), confidence
            )
        rows = self._effective_rows(side, weights) if self._table.is_weighted else sum(weights)
        interval = of_share(float(weights[0] / sum(weights)), float(rows), confidence)
        if interval and self.metric.name == "f1":
            return 2 * interval[0] / (1 + interval[0]), 2 * interval[1] / (1 + interval[1])
        return interval

    def _effective_rows(self, side: int, weights: tuple[float, float]) -> float:
        """How many unweighted rows would give a share as much variance."""
        squares, total = self._share(self._table.margins(side, SQUARE)), sum(weights)
        assert squares is not None
        # Each kind of row has its own typical weight. One imagined row steadies it where such rows are few.
        hit, miss = (
            (square + imagined**2) / (weight + imagined)
            for weight, square, imagined in zip(
                weights, squares, self._typical_weights(sum(squares) / total), strict=True
            )
        )
        return total / (weights[1] / total * hit + weights[0] / total * miss)

    def _typical_weights(self, usual: float) -> list[float]:
        """Of a hit and of a miss.

        Where each is of one true class, that class shows it better than they do.
        """
        if self.metric.name not in formulas.SHARES or not isinstance(self._target, int):
            return [usual, usual]
        weight, square = self._table.class_totals(WEIGHT), self._table.class_totals(SQUARE)
        cells = formulas.SHARES[self.metric.name]
        classes = (self._target if cell in ("tp", "fn") else 1 - self._target for cell in cells)
        return [square[at] / weight[at] if weight[at] else usual for at in classes]

    def _change(self, confidence: float) -> Interval:
        change = self.value() - self.value(REFERENCE)
        return resampled_interval(
            self._table, lambda both: self._compute(both[0]) - self._compute(both[1]), change, confidence
        )

    def tally(self) -> str:
        share = self._share(self._margins[CANDIDATE])
        if share is None or self.metric.name == "f1" or self._table.is_weighted:
            return ""
        return f"{share[0]:,.0f} of {sum(share):,.0f}"

    def note(self, side: int = CANDIDATE) -> str:
        labels = self._classes.labels
        if (
            self._is_ordinal
            and len(labels) > 2
            and isinstance(labels[0], str)
            and not self._classes.is_ordered
        ):
            return f"the classes are taken in sorted order, {listed(labels)}; set labels for another"
        if self._target not in ("macro", "weighted"):
            return ""
        with np.errstate(invalid="ignore"):
            values = formulas.of_each_class(self._formula.name, self._margins[side], self._options)
        undefined = [labels[at] for at in self._present[np.isnan(values[self._present])].tolist()]
        worst = 0 if self.metric.greater_is_better else 1
        return f"undefined for {listed(undefined)}, which counts as {worst}" if undefined else ""
