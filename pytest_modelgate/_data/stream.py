"""The base of the sources that are read one table at a time: files, batches and Dask frames."""

from __future__ import annotations

import copy
from abc import abstractmethod
from collections.abc import Iterable, Iterator
from dataclasses import replace
from functools import cached_property
from itertools import islice

import numpy as np

from .._common.errors import InputError
from .._session.progress import progress
from .batch import SAFE_TO_SQUARE, Batch, LazyColumns, OutputSchema
from .coded import Array, Coded
from .column import Column, PackedText, repeated_rows, within_runs
from .layout import Layout, Table, score_matrix
from .nested import Nested
from .reading import ReadOptions
from .source import Input, Job, MemorySource, Source, T, no_slice

HEAD_ROWS = 2000  # the most rows of one table that a peek keeps


class StreamSource(Source):
    """A source that does not hold all of its rows. A subclass yields them as ``tables``."""

    is_streamed = True

    def __init__(self, layout: Layout, schema: OutputSchema, *, from_text: bool = False) -> None:
        super().__init__((schema,), layout.roles, has_truth=layout.y_true is not None, from_text=from_text)
        self.layout = layout
        self.reading = ReadOptions()  # the defaults, until `opened` sets the task's
        # The columns of slices that are missing, each with its message. Subclasses fill it as they read.
        self.absent: dict[str, str] = {}

    @abstractmethod
    def is_same_table(self, other: StreamSource) -> bool:
        """Return whether another source reads the same rows, though perhaps other columns."""

    @abstractmethod
    def tables(self) -> Iterator[Table]:
        """Yield the rows, in tables that have the columns which the layout needs."""

    def may_nest(self, name: str) -> bool:
        """Return False if a column is known to hold single values, which spares reading any rows."""
        return True

    @cached_property
    def first(self) -> Table:
        """The first rows of the first table, kept so that each look at them need not open the source."""
        for table in self.tables():
            return table.head(HEAD_ROWS)
        raise self.no_rows()

    def no_rows(self) -> InputError:
        """Return the error for a source that is empty."""
        return InputError(f"{self} has no rows. Check the job that wrote it.")

    def peek(self, rows: int) -> list[Batch]:
        tables = [self.first]
        # A peek is only a sample, so a full head is not worth opening the source again for more.
        if self.first.rows < min(rows, HEAD_ROWS):
            for table in islice(self.tables(), 1, None):
                tables.append(table.head(HEAD_ROWS))
                if sum(table.rows for table in tables) >= rows:
                    break
        # Unlike `read_head`, a peek shows the rows as they came, without the task's settings.
        return [self.layout.batch(table, ReadOptions()) for table in tables]

    def nested_truth(self) -> Nested | None:
        # The base method converts the first rows to a batch. A plain column of truth is spared that.
        name = self.layout.y_true
        has_column_per_class = isinstance(name, dict)
        if has_column_per_class or (self.may_nest(name) and self.first.nested(name) is not None):
            return super().nested_truth()
        return None

    def _with_score_width(self, schema: OutputSchema, columns: tuple[str, ...]) -> OutputSchema:
        """Return the schema with the number of scores in the first row, if one column holds them as lists.

        That column's header names none of those scores, so it is dropped from ``score_names``.
        """
        if len(columns) != 1 or not self.may_nest(columns[0]):
            return schema
        scores = score_matrix(self.first, columns)
        return schema if scores is None else replace(schema, score_width=scores.shape[1], score_names=None)

    def opened(self, reading: ReadOptions) -> StreamSource:
        schemas = [
            self._with_score_width(schema, output.scores)
            for schema, output in zip(self.schemas, self.layout.outputs, strict=True)
        ]
        opened = copy.copy(self)
        opened.schemas, opened.reading, opened.absent = reading.schemas_after_reading(schemas), reading, {}
        return opened

    def with_baseline(self, baseline: Input) -> StreamSource | None:
        if not (isinstance(baseline, StreamSource) and self.is_same_table(baseline)):
            return None
        layout, baseline_layout = self.layout, baseline.layout
        # The pair is read by the candidate's truth and roles, so the baseline's must not conflict with them.
        differing = (
            name for name, column in baseline_layout.roles.items() if layout.roles.get(name, column) != column
        )
        # Weights or runs that only the baseline names would be lost. Ids are not needed within one table,
        # and a comparison takes its groups and time from the candidate.
        baseline_only = (baseline_layout.roles.keys() - layout.roles.keys()) & {"sample_weight", "runs"}
        if baseline_layout.y_true not in (None, layout.y_true) or any(differing) or baseline_only:
            return None  # no error: the two are then read apart, and their rows paired
        paired = copy.copy(self)
        vars(paired).pop("first", None)  # forget the cached rows, which lack the baseline's columns
        paired.layout = replace(layout, outputs=layout.outputs + baseline_layout.outputs)
        paired.schemas = self.schemas + baseline.schemas
        return paired

    def read_head(self) -> Batch:
        return self.reading.apply(self.layout.batch(self.first, self.reading), self.schemas)

    def named_slices(self) -> Iterable[str]:
        return self.layout.slices or ()

    def why_no_slice(self, name: str) -> str | None:
        column = self.layout.slice_columns(self.reading).get(name)
        return no_slice(name, list(self.layout.slices or ())) if column is None else self.absent.get(column)

    def fold(self, job: Job[T]) -> T:
        parts: list[T] = []
        merged_size = pending_size = 0
        for batch in self._checked_batches():
            parts.append(job.summarise(batch))
            pending_size += job.size(parts[-1])
            # Merge only once the new parts are as large as the merged one. Merging after every batch would
            # take quadratic time for a statistic that grows with the rows.
            if pending_size >= merged_size:
                parts = [job.merge(parts)]
                merged_size, pending_size = job.size(parts[0]), 0
        return job.merge(parts)

    def load(self, purpose: str) -> MemorySource:
        batches = list(map(_packed, self._checked_batches()))
        if any(isinstance(batch.ids, PackedText) for batch in batches):
            # Some batches may have had only whole numbers as ids. Make those text too, so that they join.
            batches = list(map(_with_ids_as_text, batches))
        batch = Batch.joined(batches)
        absent = {
            name: why for name in (*self.reading.slices, *batch.slices) if (why := self.why_no_slice(name))
        }
        present = LazyColumns.of({name: batch.slices[name] for name in batch.slices if name not in absent})
        memory = MemorySource(
            replace(batch, slices=present), self.schemas, has_truth=self.has_truth, absent=absent
        )
        memory.from_text = self.from_text
        return memory

    def batches(self) -> Iterator[Batch]:
        """Yield each table as a batch that the task has not yet read."""
        return (streamed_batch(self.layout, table, self.reading) for table in self.tables())

    def _checked_batches(self) -> Iterator[Batch]:
        """Yield each batch as the task reads it. At the end, refuse repeated ids or no rows."""
        rows = 0
        keys: list[Array] = []  # for each batch, a hash of each row's id and run
        with progress() as show:
            for batch in self.batches():
                if batch.ids is not None:
                    keys.append(within_runs(batch.ids, batch.runs))
                yield read_batch(replace(batch, start=rows), self.schemas, self.reading)
                rows += len(batch)
                show(f"modelgate: read {rows:,} rows of {self}")
        if not rows:
            raise self.no_rows()
        if keys and (repeated := repeated_rows(np.concatenate(keys))) is not None:
            self._refuse_ids(repeated)

    def _refuse_ids(self, repeated: Array) -> None:
        """Raise an error at the first repeated id. ``repeated`` is a mask [row] over all batches.

        Only hashes were kept, so this reads the rows again. If it cannot, it gives only the row's number.
        """
        first = int(repeated.argmax())
        for batch in self.batches() if self.is_repeatable else ():
            if batch.ids is not None and repeated[: len(batch)].any():
                batch.ids.refuse_repeated(repeated[: len(batch)])
            repeated = repeated[len(batch) :]
        raise InputError(
            f"the id of row {first:,} (counting from 0) stood in an earlier row. "
            "Ids must be unique: remove the copies, or use another column."
        )


def _packed(batch: Batch) -> Batch:
    """Return a batch in less memory: its ids packed, and a truth or y_pred of 0 to 255 in one byte a row."""

    def narrowed(column: Column) -> Column:
        data = column.data
        if not (isinstance(data, np.ndarray) and data.ndim == 1 and data.dtype == np.int64 and len(data)):
            return column
        if not 0 <= data.min() <= data.max() < 256:
            return column
        return replace(column, data=Coded(data.astype(np.uint8), range(256)).without_unused())

    outputs = tuple(
        output if output.y_pred is None else replace(output, y_pred=narrowed(output.y_pred))
        for output in batch.outputs
    )
    ids = None if batch.ids is None else PackedText.packing(batch.ids)
    return replace(batch, truth=narrowed(batch.truth), outputs=outputs, ids=ids)


def _with_ids_as_text(batch: Batch) -> Batch:
    return batch if batch.ids is None else replace(batch, ids=PackedText.joined([batch.ids]))


def streamed_batch(layout: Layout, table: Table, reading: ReadOptions) -> Batch:
    """Return a table's rows as a batch that no longer needs the table."""
    batch = layout.batch(table, reading)
    # Extreme weights in memory are rescaled, but one batch cannot know the scale of the others.
    largest = 0 if batch.weights is None else batch.weights.max()
    if largest and not 1 / SAFE_TO_SQUARE < largest < SAFE_TO_SQUARE:
        assert batch.weights is not None
        weights = Column(
            batch.weights, table.title(layout.roles["sample_weight"], "sample_weight"), table.locator
        )
        weights.refuse(
            batch.weights == largest, "extreme weight", "Rescale the weights to lie nearer 1.", show=True
        )
    # `dict` converts every lazy column now, so that none keeps the table alive.
    return replace(batch, slices=LazyColumns.of(dict(batch.slices)), shown=LazyColumns.of(dict(batch.shown)))


def read_batch(batch: Batch, schemas: tuple[OutputSchema, ...], reading: ReadOptions) -> Batch:
    """Return a batch as the task reads it, or refuse one whose number of scores has changed."""
    for schema, output in zip(schemas, batch.outputs, strict=True):
        if output.y_score is not None and output.y_score.shape[1] != schema.score_width:
            raise InputError(
                f"y_score has {output.y_score.shape[1]:,} scores at {batch.truth.locator.describe(0)}, and "
                f"{schema.score_width:,} in the first row. Give every row a score for each class."
            )
    return reading.apply(batch, schemas)
