"""How a model's settings and its task turn rows as they came into rows to measure."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import numpy as np

from .._errors import InputError
from .._metrics.kinds import Task
from .._metrics.probability import SUM_TOLERANCE
from .._spec.labels import Label, LabelIndex
from .._text import counted
from .batch import Batch, Output, Side
from .coded import Array
from .column import Column
from .nested import Marks, Nested, in_order
from .queries import Rankings, Relevant

_WIDE = 100


@dataclass(frozen=True)
class Reading:
    task: Task | None = None  # none where there are only values, or to see the rows as they are
    slices: tuple[str, ...] = ()
    labels: tuple[Label, ...] | None = None
    logits: bool | None = None
    ignore_label: Label | None = None

    @property
    def as_numbers(self) -> bool:
        """Files have no types, so they must be told how to read the truth."""
        return self.task == "regression"

    def applied(self, batch: Batch, sides: Sequence[Side]) -> Batch:
        if self.task is None:
            return batch
        batch = self._without_ignored(_SHAPES[self.task](batch, sides, self))
        outputs = [
            self.as_probabilities(output) if (self.logits if side.logits is None else side.logits) else output
            for side, output in zip(sides, batch.outputs, strict=True)
        ]
        return replace(batch, outputs=tuple(outputs))

    def _without_ignored(self, batch: Batch) -> Batch:
        truth = batch.truth
        if self.ignore_label is None:
            return batch
        if isinstance(truth, Nested):
            raise InputError(f"ignore_label needs one label a row, and the task is {self.task}. Remove it.")
        code = LabelIndex(truth.keys.values).find(self.ignore_label)
        kept = np.arange(len(truth)) if code is None else np.flatnonzero(truth.keys.codes != code)
        ignored = len(batch) - len(kept)
        return replace(batch[kept], ignored=ignored, positions=kept) if ignored else batch

    def as_probabilities(self, output: Output) -> Output:
        if (scores := output.y_score) is None or not len(scores):
            return output
        # In float32, confident rows would tie at 1. Only among very many classes does the memory matter more.
        dtype = np.float32 if scores.dtype == np.float32 and scores.shape[1] > _WIDE else np.float64
        with np.errstate(over="ignore", under="ignore"):
            if scores.shape[1] == 1 or self.task == "multilabel":
                return replace(output, y_score=1 / (1 + np.exp(np.negative(scores, dtype=dtype))))
            odds: Array = np.subtract(scores, scores.max(axis=1, keepdims=True), dtype=dtype)
            np.exp(odds, out=odds)
            odds /= odds.sum(axis=1, keepdims=True)
        return replace(output, y_score=odds)


def are_probabilities(scores: Array, task: Task | None) -> bool:
    is_whole = (
        task == "multilabel"
        or scores.shape[1] == 1
        or np.abs(scores.sum(axis=1, dtype=np.float64) - 1).max() <= SUM_TOLERANCE
    )
    return bool(is_whole and 0 <= scores.min() <= scores.max() <= 1)


def _with(batch: Batch, truth: Column, read: Callable[[Column], Column]) -> Batch:
    outputs = (
        each if each.y_pred is None else replace(each, y_pred=read(each.y_pred)) for each in batch.outputs
    )
    return replace(batch, truth=truth, outputs=tuple(outputs))


def _quantities(batch: Batch, sides: Sequence[Side], reading: Reading) -> Batch:
    for column in (batch.truth, *(output.y_pred for output in batch.outputs)):
        if isinstance(column, Nested):
            raise column.not_flat()
    return batch


def _classes(batch: Batch, sides: Sequence[Side], reading: Reading) -> Batch:
    def flat(column: Column) -> Column:
        if not isinstance(column, Nested):
            return column
        if not column.could_be_marks:
            raise column.not_flat()
        return column.marks(None if column.names else reading.labels or named).as_labels()

    named = batch.truth.names or (sides[0].score_names if sides[0].names_are_classes else None)
    return _with(batch, flat(batch.truth), flat)


def _label_sets(batch: Batch, sides: Sequence[Side], reading: Reading) -> Batch:
    def marks(column: Column, unnamed: Sequence[Label] | None, wanted: Sequence[Label] | None) -> Marks:
        if not isinstance(column, Nested):
            raise InputError(
                f"{column.name} is one column, but the task is multilabel. Give one for each class."
            )
        return replace(column, names=column.names or (tuple(unnamed) if unnamed else None)).marks(wanted)

    def scores(side: Side, output: Output) -> Output:
        if (table := output.y_score) is None:
            return output
        if table.shape[1] != len(classes):
            raise InputError(
                f"y_score has {counted(table.shape[1], 'column')}, but y_true has {len(classes):,}. "
                "Give a column of scores for each class."
            )
        spelled = {str(label).casefold() for label in classes}
        is_named = side.names_are_classes or any(
            str(name).casefold() in spelled for name in side.score_names or ()
        )
        names = side.score_names if side.score_names and is_named else given
        return replace(output, y_score=in_order(table, names, classes, "y_score"))

    # Columns without names stand as those with names do.
    named = [batch.truth.names, *(each.y_pred.names for each in batch.outputs if each.y_pred is not None)]
    unnamed = batch.truth.names or reading.labels or next(filter(None, named), None)
    truth = marks(batch.truth, unnamed, reading.labels)
    assert truth.names is not None
    classes, given = truth.names, unnamed or truth.names
    batch = replace(batch, outputs=tuple(map(scores, sides, batch.outputs)))
    return _with(batch, truth, lambda column: marks(column, given, classes))


def _queries(batch: Batch, sides: Sequence[Side], reading: Reading) -> Batch:
    if any(side.score_width for side in sides):
        raise InputError(
            "a ranking takes no y_score. Give y_pred a mapping from item to score for each query."
        )
    return _with(batch, Relevant.read(batch.truth), Rankings.read)


_SHAPES: dict[Task, Callable[[Batch, Sequence[Side], Reading], Batch]] = {
    "regression": _quantities,
    "classification": _classes,
    "multilabel": _label_sets,
    "ranking": _queries,
}
