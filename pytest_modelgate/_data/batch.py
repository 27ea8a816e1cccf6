"""Checked rows, and the sources that they come from."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Protocol, TypeVar

import numpy as np

from .._errors import InputError
from .._spec.labels import Label
from .._text import quoted, suggestion
from .coded import Array, Coded, concatenate
from .column import Column

T = TypeVar("T")
SAFE_TO_SQUARE = 1e60


@dataclass(frozen=True)
class Side:
    """What one model gave, as far as it is known before any row is read."""

    has_pred: bool
    score_width: int = 0
    score_names: tuple[Label, ...] | None = None
    names_are_classes: bool = False
    cutoff: float | None = None
    is_stored: bool = False  # read from a baseline's file, which does not keep the values' types
    is_fitted: bool = False  # the scores were taken from an estimator, so no user chose their shape


@dataclass(frozen=True)
class Output:
    """One model's predictions. ``y_score`` always has two dimensions."""

    y_pred: Column | None
    y_score: Array | None

    def __getitem__(self, rows: Array) -> Output:
        return Output(_take(self.y_pred, rows), _take(self.y_score, rows))


@dataclass(frozen=True)
class Batch:
    """``outputs`` holds the candidate's predictions, and then the baseline's if there are any."""

    truth: Column
    outputs: tuple[Output, ...]
    weights: Array | None = None
    ids: Column | None = None
    slices: Mapping[str, Coded] = field(default_factory=dict)

    def __len__(self) -> int:
        return len(self.truth)

    def __getitem__(self, rows: Array) -> Batch:
        return Batch(
            self.truth[rows],
            tuple(output[rows] for output in self.outputs),
            _take(self.weights, rows),
            _take(self.ids, rows),
            {name: column[rows] for name, column in self.slices.items()},
        )

    @classmethod
    def joined(cls, parts: Sequence[Batch]) -> Batch:
        def join(columns: list[Any]) -> Any:
            if columns[0] is None:
                return None
            return Column.joined(columns) if isinstance(columns[0], Column) else np.concatenate(columns)

        outputs = tuple(
            Output(join([output.y_pred for output in side]), join([output.y_score for output in side]))
            for side in zip(*(part.outputs for part in parts), strict=True)
        )
        return cls(
            join([part.truth for part in parts]),
            outputs,
            join([part.weights for part in parts]),
            join([part.ids for part in parts]),
            {name: concatenate([part.slices[name] for part in parts]) for name in parts[0].slices},
        )


def _take(column: Any, rows: Array) -> Any:
    return None if column is None else column[rows]


def checked_weights(column: Column) -> Array:
    weights = column.complete().numbers.astype(np.float64, copy=False)
    if weights.min() < 0:
        column.refuse(weights < 0, "negative weight", "Weights must be 0 or more.")
    return weights


def all_weights_zero(rows: int) -> InputError:
    return InputError(
        f"sample_weight is 0 in all {rows:,} rows, so no row counts. Give some a weight above 0."
    )


def checked_scores(columns: Sequence[Column]) -> Array:
    numbers = [column.complete().numbers for column in columns]
    return numbers[0][:, None] if len(numbers) == 1 else np.stack(numbers).T


@dataclass(frozen=True)
class Reading:
    """What a pass needs of a source. Files have no types, so they must be told how to read the truth."""

    as_numbers: bool
    slices: tuple[str, ...] = ()


class Job(Protocol[T]):
    """Summarises batches, and merges the summaries in the order of their rows."""

    def summarise(self, batch: Batch) -> T: ...

    def merge(self, parts: Sequence[T]) -> T: ...

    def size(self, summary: T) -> int: ...


class Source(ABC):
    """Rows in memory, in files or in a Dask frame."""

    def __init__(self, sides: tuple[Side, ...], *, from_text: bool = False) -> None:
        self.sides = sides
        self.from_text = from_text
        self.absent: dict[str, str] = {}  # the slices that a pass did not find, each with its message

    @abstractmethod
    def fold(self, reading: Reading, job: Job[T]) -> T:
        """Run a job over all rows."""

    @abstractmethod
    def load(self, reading: Reading, purpose: str) -> Memory:
        """All rows at once, for work that summaries cannot do."""


class Memory(Source):
    def __init__(
        self,
        batch: Batch,
        sides: tuple[Side, ...],
        slices: Mapping[str, Callable[[], Coded]] | None = None,
    ) -> None:
        super().__init__(sides, from_text=batch.truth.from_text)
        self.batch = batch
        self._unread_slices = slices or {}

    def holding(self, batch: Batch, sides: tuple[Side, ...]) -> Memory:
        """Another selection from rows whose slices have been read."""
        memory = Memory(batch, sides)
        memory.absent = self.absent
        return memory

    def fold(self, reading: Reading, job: Job[T]) -> T:
        return job.summarise(self.load(reading, "").batch)

    def load(self, reading: Reading, purpose: str) -> Memory:
        for name in reading.slices:
            if name in self.batch.slices:
                continue
            if name in self._unread_slices:
                self.batch = replace(
                    self.batch, slices={**self.batch.slices, name: self._unread_slices[name]()}
                )
            else:
                self.absent.setdefault(name, no_slice(name, list(self._unread_slices)))
        return self


def no_slice(name: str, known: Sequence[str]) -> str:
    remedy = suggestion(name, known) if known else f"Pass it as slices={{{quoted(name)}: ...}}."
    return f"there is no slice named {quoted(name)}. {remedy}"
