"""Applies a model's task and settings to a batch: ignored labels, logits, and per-row arrays."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from typing import Any, Protocol

import numpy as np

from .._common.errors import InputError
from .._common.text import described, quoted
from .._metrics.custom import PerRowMetric
from .._metrics.probability import SUM_TOLERANCE
from .._spec.labels import Label
from .._spec.model import MetricQuery
from .._spec.roles import CellType
from .batch import Batch, Output, OutputSchema
from .coded import Array
from .column import Column
from .logits import to_probabilities
from .nested import cells_of
from .row_array import RowArray, are_same, score_rounding_limit

_FIRST_ROWS = 100  # how many are compared first, to rule out equal scores cheaply


class TaskInput(Protocol):
    """The part of a task that reading needs. ``Task``, in ``_tasks/base.py``, explains each member."""

    name: str | None
    cell_type: CellType
    has_classes: bool
    is_multilabel: bool
    has_lists: bool

    def read(self, batch: Batch, schemas: Sequence[OutputSchema], reading: ReadOptions) -> Batch: ...

    def row_arrays(self, truth: Column, predicted: Column) -> Mapping[str, RowArray]: ...

    def rounding_limit(self, batch: Batch) -> float: ...


@dataclass(frozen=True)
class ReadOptions:
    """The task and the settings by which a source's rows are read."""

    task: TaskInput | None = None  # None gives the rows as they came
    slices: tuple[str, ...] = ()  # the names of the slices to read
    labels: tuple[Label, ...] | None = None
    logits: bool | None = None
    ignore_label: Label | None = None
    # By the name of each array to compute for `Output.arrays`, the metric and options that define it.
    arrays: Mapping[str, MetricQuery] = field(default_factory=dict)
    # The names of the arrays that a gate reads. Input that does not suit an array is refused only for these.
    needed: frozenset[str] = frozenset()

    @property
    def cell_type(self) -> CellType:
        return self.task.cell_type if self.task else "label"

    @property
    def is_multilabel(self) -> bool:
        return bool(self.task and self.task.is_multilabel)

    def schemas_after_reading(self, schemas: Sequence[OutputSchema]) -> tuple[OutputSchema, ...]:
        """Return the schemas with the names of the arrays that reading adds."""
        return tuple(
            replace(schema, arrays=frozenset(self.arrays if schema.has_pred else ())) for schema in schemas
        )

    def apply(self, batch: Batch, schemas: Sequence[OutputSchema]) -> Batch:
        """Return the batch as the task reads it, with logits made into probabilities."""
        if self.task is None:
            return batch
        batch = self.task.read(batch, schemas, self)
        batch = replace(
            batch, outputs=tuple(self.with_arrays(output, batch.truth) for output in batch.outputs)
        )
        outputs = []
        for schema, output in zip(schemas, batch.outputs, strict=True):
            has_logits = self.logits if schema.logits is None else schema.logits
            outputs.append(self.as_probabilities(output) if has_logits else output)
        return self.without_rounding(replace(batch, outputs=tuple(outputs)))

    def with_arrays(self, output: Output, truth: Column) -> Output:
        """Return an output with the named arrays that its ``y_pred`` gives against this truth.

        A ``CountedTask`` has made its arrays in ``read`` and dropped ``y_pred``, so its output is left alone.
        """
        if output.y_pred is None or self.task is None:
            return output
        arrays = {**self.task.row_arrays(truth, output.y_pred), **self.per_row_arrays(truth, output.y_pred)}
        return replace(output, arrays=arrays)

    def per_row_arrays(self, truth: Column, predicted: Column) -> dict[str, RowArray]:
        """Return the numbers of each custom metric with ``per_row``."""
        return {
            name: RowArray(per_row_numbers(query.metric, truth, predicted))
            for name, query in self.arrays.items()
            if isinstance(query.metric, PerRowMetric)
        }

    def without_rounding(self, batch: Batch) -> Batch:
        """Return the batch with the baseline's numbers set to the candidate's where only rounding differs."""
        if len(batch.outputs) < 2 or not len(batch) or self.task is None:
            return batch
        new, old = batch.outputs
        shared = old.values.keys() & new.values.keys()
        snapped_values = {name: _snap_to_new(old.values[name], new.values[name]) for name in shared}
        old = replace(old, values={**old.values, **snapped_values})
        # The limit is 0 unless y_pred is a number, so labels are left alone.
        if new.y_pred is not None and old.y_pred is not None and (limit := self.task.rounding_limit(batch)):
            numbers = _snap_to_new(old.y_pred.numbers, new.y_pred.numbers, limit)
            old = replace(old, y_pred=replace(old.y_pred, data=numbers))
        old = replace(old, arrays={**old.arrays, **self._same_per_row_arrays(new, old)})
        # Rows are ranked by score, and snapping only some could reorder them. So it is all scores or none.
        if _have_same_scores(new, old):
            old = replace(old, y_score=new.y_score, logits=new.logits, is_softmax=new.is_softmax)
        return replace(batch, outputs=(new, old))

    def _same_per_row_arrays(self, new: Output, old: Output) -> dict[str, RowArray]:
        """Return those of the candidate's ``per_row`` arrays that equal the baseline's but for rounding.

        A row's number may be an error near 0, beside which any gap looks large. So the sum of all rows' gaps
        is compared with the sum of their sizes.
        """
        same = {}
        for name, query in self.arrays.items():
            if isinstance(query.metric, PerRowMetric) and name in new.arrays and name in old.arrays:
                new_numbers, old_numbers = new.arrays[name].numbers, old.arrays[name].numbers
                if new_numbers.shape != old_numbers.shape:
                    continue
                total_size = np.abs(old_numbers).sum(axis=0, dtype=np.float64)
                total_gap = np.abs(new_numbers - old_numbers).sum(axis=0)
                if are_same(total_size + total_gap, total_size).all():
                    same[name] = new.arrays[name]
        return same

    def as_probabilities(self, output: Output) -> Output:
        """Return the output with probabilities as its ``y_score``, which must hold logits."""
        if (scores := output.y_score) is None or not len(scores):
            return output
        is_softmax = scores.shape[1] > 1 and not self.is_multilabel
        if is_softmax and scores.dtype.kind == "f":
            masked = np.finfo(scores.dtype).min  # a batch's checks have put this in place of minus infinity
            suspects = scores[scores[:, 0] == masked]  # the first class rules out most rows cheaply
            if (suspects == masked).all(axis=1).any():
                raise InputError(
                    "y_score has a row whose logits are all minus infinity, so it has no probabilities. "
                    "Leave at least one class of each row unmasked."
                )
        probabilities = to_probabilities(scores, is_softmax=is_softmax)
        return replace(output, y_score=probabilities, logits=scores, is_softmax=is_softmax)


def per_row_numbers(metric: PerRowMetric, truth: Column, predicted: Column) -> Array:
    """Return what the user's ``per_row`` gives for each row, as [row, number]."""
    returned = list(map(metric.per_row, cells_of(truth), cells_of(predicted)))
    if not returned:
        return np.empty((0, 1))
    with suppress(TypeError, ValueError):
        numbers = np.array(returned, np.float64).reshape(len(returned), -1)
        if numbers.shape[1] > 0 and np.isfinite(numbers).all():
            return numbers
    # Some row is wrong. Only now is each row looked at, to name the first.
    shapes = list(map(_shape_if_finite, returned))
    row = next(row for row, shape in enumerate(shapes) if shape is None or shape != shapes[0])
    raise InputError(
        f"per_row of metric {quoted(metric.name)} returned {described(returned[row])} at "
        f"{truth.locator.describe(row)}. It must give every row the same count of finite numbers."
    )


def _shape_if_finite(returned: Any) -> tuple[int, ...] | None:
    """Return the shape of what ``per_row`` gave for a row, or None unless it is finite numbers."""
    try:
        numbers = np.array(returned, np.float64)
    except (TypeError, ValueError):
        return None
    return numbers.shape if numbers.size and np.isfinite(numbers).all() else None


def _snap_to_new(old: Array, new: Array, limit: float = math.inf) -> Array:
    """Return ``old``, with the number of ``new`` wherever the two differ only by rounding."""
    is_rounding = are_same(new, old, limit) & (new != old)
    return np.where(is_rounding, new, old) if is_rounding.any() else old


def _have_same_scores(new: Output, old: Output) -> bool:
    """Return whether all scores of two models are equal but for rounding."""
    if new.y_score is None or old.y_score is None or new.y_score.shape != old.y_score.shape:
        return False
    # A few rows rule out most pairs cheaply.
    if not are_same(new.y_score[:_FIRST_ROWS], old.y_score[:_FIRST_ROWS]).all():
        return False
    # Confident logits that differ can give equal probabilities, which `order_scores` tells apart.
    assert new.order_scores is not None
    assert old.order_scores is not None
    return bool(are_same(new.order_scores, old.order_scores, score_rounding_limit(old.order_scores)).all())


def are_probabilities(scores: Array, *, is_multilabel: bool) -> bool:
    """Return whether scores [row, class] lie between 0 and 1 and, for exclusive classes, add up to 1."""
    sums_to_one = (
        is_multilabel
        or scores.shape[1] == 1
        or np.abs(np.einsum("ij->i", scores, dtype=np.float64) - 1).max() <= SUM_TOLERANCE
    )
    return bool(sums_to_one and 0 <= scores.min() <= scores.max() <= 1)
