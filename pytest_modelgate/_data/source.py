"""The interface of a source of rows, and the source that holds them all in memory."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import replace
from typing import Protocol, TypeVar

import numpy as np

from .._common.errors import InputError
from .._common.text import counted, quoted, suggestion
from .._spec.labels import label_order
from .._spec.roles import ROLES
from .batch import Batch, LazyColumns, OutputSchema
from .coded import Coded, rows_by_code
from .nested import Nested
from .reading import ReadOptions

T = TypeVar("T")


class Job(Protocol[T]):
    """A map-reduce over rows: it summarises each batch, and merges the summaries in the order of the rows."""

    def summarise(self, batch: Batch) -> T: ...

    def merge(self, parts: Sequence[T]) -> T: ...

    def size(self, summary: T) -> int:
        """Return about how many numbers a summary holds, which decides when to merge."""


class Input(ABC):
    """Rows as a user gave them, before the task is known. ``opened`` makes them a ``Source``.

    ``schemas`` describes the candidate's outputs, and then the baseline's if it has those too. ``roles``
    names the special columns that it has, such as "groups". ``from_text`` says that the rows come from
    files, where a label such as "1" in the settings also matches the number that it spells.
    """

    usual_task: str | None = None  # the task that its file format is made for

    def __init__(
        self, schemas: tuple[OutputSchema, ...], roles: Collection[str], *, has_truth: bool, from_text: bool
    ) -> None:
        self.schemas, self.roles, self.has_truth, self.from_text = schemas, roles, has_truth, from_text
        self.has_runs = "runs" in roles
        # The roles by which its rows form clusters that share noise.
        self.clusterings = tuple(name for name in ("groups", "time") if name in roles)

    @abstractmethod
    def peek(self, rows: int) -> list[Batch]:
        """Return at least so many of the first rows, if there are that many, before a task has read them."""

    def head(self) -> Batch:
        """Return the first batch, before a task has read it."""
        return self.peek(1)[0]

    def nested_truth(self) -> Nested | None:
        """Return the first rows of the truth if it has several values in a row, and else None."""
        truth = self.head().truth
        return truth if isinstance(truth, Nested) else None

    def has_written_text(self) -> bool:
        """Return whether it is a file without types, whose truth or predictions are not all numbers.

        A metric with ``per_row`` then gets every cell as it was written, and not as a number.
        """
        return False

    def why_partial(self) -> str:
        """Return how the rows that were read show that they are only part of a test set, or else "".

        An Inspect log that was written under ``--limit`` says so, for example.
        """
        return ""

    @abstractmethod
    def opened(self, reading: ReadOptions) -> Source:
        """Return a source that reads these rows by a task and its settings."""

    def with_baseline(self, baseline: Input) -> Input | None:
        """Return one input with both models' predictions if they are in the same table, or else None."""
        return None


class Source(Input):
    """Rows in memory, in files, in batches or in a Dask frame.

    It is an ``Input`` too, as one object serves before and after ``opened``.
    """

    is_repeatable = True  # whether its rows can be read twice
    is_streamed = False  # whether it holds only some of its rows at a time
    can_load = True  # whether `load` works

    @abstractmethod
    def fold(self, job: Job[T]) -> T:
        """Return a job's merged summary of all rows."""

    @abstractmethod
    def load(self, purpose: str) -> MemorySource:
        """Return all rows in memory. ``purpose`` names what needs them, for the error if that cannot be."""

    def read_head(self) -> Batch:
        """Return the first rows as the task has read them."""
        return self.head()

    @abstractmethod
    def named_slices(self) -> Iterable[str]:
        """Return the names of the slices that are known before a pass."""

    @abstractmethod
    def why_no_slice(self, name: str) -> str | None:
        """Return why there is no slice of this name, or None if there is. Call it after a pass."""


class MemorySource(Source):
    """All rows as one batch. ``absent`` has the message for each slice that was asked for but not found."""

    def __init__(
        self,
        batch: Batch,
        schemas: tuple[OutputSchema, ...],
        *,
        has_truth: bool,
        absent: Mapping[str, str] | None = None,
    ) -> None:
        roles = [role.argument for role in ROLES if getattr(batch, role.field) is not None]
        super().__init__(schemas, roles, has_truth=has_truth, from_text=batch.truth.from_text)
        self.batch, self._absent = batch, absent or {}

    def __str__(self) -> str:
        return counted(len(self.batch), "row")

    def with_batch(self, batch: Batch, schemas: tuple[OutputSchema, ...] | None = None) -> MemorySource:
        """Return a source like this one, with other rows. Without ``schemas``, it keeps this one's."""
        memory = MemorySource(batch, schemas or self.schemas, has_truth=self.has_truth, absent=self._absent)
        memory.from_text = self.from_text
        return memory

    def peek(self, rows: int) -> list[Batch]:
        return [self.batch]

    def opened(self, reading: ReadOptions) -> MemorySource:
        return self.with_batch(
            reading.apply(self.batch, self.schemas), reading.schemas_after_reading(self.schemas)
        )

    def fold(self, job: Job[T]) -> T:
        return job.summarise(self.batch)

    def load(self, purpose: str) -> MemorySource:
        return self

    def named_slices(self) -> Iterable[str]:
        return self.batch.slices

    def why_no_slice(self, name: str) -> str | None:
        if name in self._absent:
            return self._absent[name]
        return None if name in self.batch.slices else no_slice(name, self.batch.slices)

    def run_names(self) -> list[object] | None:
        """Return the names of the training runs in sorted order, or None if the rows have no runs."""
        if self.batch.runs is None:
            return None
        return sorted(self.batch.runs.without_unused().values, key=label_order)

    def batches_by_run(self) -> list[Batch]:
        """Return a batch for each run, in the order of ``run_names``, without the column of runs."""
        if (runs := self.batch.runs) is None:
            return [self.batch]
        rows_of_code = dict(rows_by_code(runs.codes, len(runs.values)))
        codes = sorted(rows_of_code, key=lambda code: label_order(runs.values[code]))
        return [replace(self.batch.take(rows_of_code[code]), runs=None) for code in codes]


def join_runs(batches: Sequence[Batch], names: Sequence[object] | None = None) -> Batch:
    """Return the batches as one, whose ``runs`` column says which of them each row came from.

    ``names`` has a name for each batch, in sorted order. Without it, the runs are numbered from 0.
    """
    code_of_batch = np.arange(len(batches), dtype=np.min_scalar_type(len(batches)))
    codes = np.repeat(code_of_batch, [len(batch) for batch in batches])
    runs = Coded(codes, range(len(batches)) if names is None else names)
    # Joining shifts the row positions of every run but the first. That does no harm, as reports list only
    # the first run's rows.
    return replace(Batch.joined(batches), runs=runs)


class MultiRunInput(Input):
    """Several training runs, each with an input of its own. Opening it loads them all into memory."""

    def __init__(self, sources: Sequence[Input], names: Sequence[object] | None = None) -> None:
        first = sources[0]
        super().__init__(
            first.schemas, [*first.roles, "runs"], has_truth=first.has_truth, from_text=first.from_text
        )
        self._sources, self._names = sources, names
        self.usual_task = first.usual_task

    def __str__(self) -> str:
        return counted(len(self._sources), "run")

    def peek(self, rows: int) -> list[Batch]:
        return self._sources[0].peek(rows)

    def has_written_text(self) -> bool:
        return any(source.has_written_text() for source in self._sources)

    def why_partial(self) -> str:
        return next(filter(None, (source.why_partial() for source in self._sources)), "")

    def opened(self, reading: ReadOptions) -> MemorySource:
        runs = [source.opened(reading).load("a list of runs") for source in self._sources]
        for number, run in enumerate(runs):
            if run.has_runs:
                raise InputError(f"run {number} has runs of its own. Pass a list, or runs=, but not both.")
            for argument, expected in _run_signature(runs[0]).items():
                if _run_signature(run)[argument] != expected:
                    raise InputError(
                        f"runs 0 and {number} differ in their {argument}. Give every run the same arguments, "
                        "and y_pred where each has a cutoff of its own."
                    )
        return runs[0].with_batch(join_runs([run.batch for run in runs], self._names))


def _run_signature(run: MemorySource) -> dict[str, object]:
    """Return what must be the same in all runs, under the argument that an error blames."""
    (schema,) = run.schemas  # a run is of one model
    # The truth's headers give the classes of unnamed columns of scores.
    truth_headers = schema.truth_names if schema.score_width > 1 else None
    return {
        "y_true": (run.has_truth, run.batch.truth.names),
        "y_pred": schema.has_pred,
        "y_score": (schema.score_width, schema.score_names, truth_headers),
        "cutoff": schema.cutoff,
        "values": (set(schema.values), schema.scalars),
        **{role.argument: getattr(run.batch, role.field) is None for role in ROLES},
    }


def no_slice(name: str, known: Sequence[str] | LazyColumns) -> str:
    """Return the message for a slice that is not among the ``known`` ones."""
    remedy = suggestion(name, known) if known else f"Pass it as slices={{{quoted(name)}: ...}}."
    return f"there is no slice named {quoted(name)}. {remedy}"
