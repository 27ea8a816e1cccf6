"""A Dask frame as a source of rows."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from itertools import accumulate
from typing import Any

from .._common.errors import InputError
from .._common.text import counted, one_line, quoted
from .batch import OutputSchema
from .column import RowLocator
from .layout import ColumnName, Layout, Table, columns_of, no_column
from .reading import ReadOptions
from .source import Job, MemorySource, T
from .stream import HEAD_ROWS, StreamSource, read_batch, streamed_batch

_FAN_IN = 8  # how many summaries one task merges
_PARTITION_ROWS = 2**40  # more rows than any partition has, so that no two rows get the same number


class DaskSource(StreamSource):
    """Rows of a Dask frame. Workers summarise the partitions, and only summaries reach the client."""

    can_load = False

    def __init__(self, frame: Any, layout: Layout, schema: OutputSchema) -> None:
        super().__init__(layout, schema)
        self._frame = frame
        for name in layout.required(self.reading):
            if name not in frame.columns:
                raise InputError(no_column(name, frame.columns))

    def __str__(self) -> str:
        return f"a Dask frame of {counted(self._frame.npartitions, 'partition')}"

    def is_same_table(self, other: StreamSource) -> bool:
        return isinstance(other, DaskSource) and other._frame.__dask_keys__() == self._frame.__dask_keys__()

    def no_rows(self) -> InputError:
        return InputError("the Dask frame has no rows. Check the filter that made it.")

    def may_nest(self, name: str) -> bool:
        """Return whether a column's type allows several values in a row."""
        dtype = str(self._selected().dtypes[name])
        return dtype == "object" or dtype.startswith(
            ("list", "large_list", "fixed_size_list", "struct", "map")
        )

    def load(self, purpose: str) -> MemorySource:
        raise InputError(
            f"{purpose} cannot run on a Dask frame, as it needs all rows in one place. "
            "Pass data=frame.compute(), or keep a baseline in columns of the same frame."
        )

    def _selected(self) -> Any:
        """Return the frame with only the columns that are needed.

        A slice's column that it lacks is no error here. It is noted in ``absent``, for ``why_no_slice``.
        """
        columns = list(self.layout.required(self.reading))
        for column in self.layout.slice_columns(self.reading).values():
            if column not in self._frame.columns:
                self.absent[column] = no_column(column, self._frame.columns)
            elif column not in columns:
                columns.append(column)
        for name in columns:
            if (count := list(self._frame.columns).count(name)) > 1:
                raise InputError(f"data has {count} columns named {quoted(name)}. Rename all but one.")
        return self._frame[columns]

    def tables(self) -> Iterator[Table]:
        """Yield only the first rows of each partition, which are all that ``first`` and ``peek`` read."""
        for index, part in enumerate(self._selected().to_delayed()):
            if len(head := _compute(part.head(HEAD_ROWS))):
                yield _table(head, index)

    def fold(self, job: Job[T]) -> T:
        """Return the job's summary of all rows: one for each partition, merged in a tree."""
        import dask

        # Bound with partial, so that Dask passes these objects along and does not take them apart.
        summarise = dask.delayed(partial(_summarise, self.layout, self.schemas, self.reading, job))
        merge = dask.delayed(partial(_merge, job))
        parts = zip(self._selected().to_delayed(), self._partition_starts(), strict=True)
        level = [summarise(part, index, start) for index, (part, start) in enumerate(parts)]
        while len(level) > 1:
            level = [merge(*level[start : start + _FAN_IN]) for start in range(0, len(level), _FAN_IN)]
        summary: T | None = _compute(level[0])
        if summary is None:
            raise self.no_rows()
        if "ids" in self.layout.roles:
            self._check_ids(self.layout.roles["ids"], runs=self.layout.roles.get("runs"))
        return summary

    def _partition_starts(self) -> list[int]:
        """Return a number for each partition's first row, such that no two rows share one.

        Distinct numbers give each partition its own seed for the rows that the charts sample.
        Exact numbers cost a pass over the rows, so they are counted only where the truth is ``Nested``.
        Such a task may put rows into clusters even without groups, as detection does, and
        ``spread_rows`` picks each row's cluster by its number.
        """
        has_nested_truth = self.has_truth and self.nested_truth() is not None
        if not has_nested_truth:
            return [index * _PARTITION_ROWS for index in range(self._frame.npartitions)]
        lengths = _compute(self._selected().map_partitions(len)).tolist()
        return list(accumulate(lengths[:-1], initial=0))

    def _check_ids(self, column: ColumnName, *, runs: ColumnName | None) -> None:
        """Refuse an id that is repeated within a run. Copies may lie in two partitions, hence this pass."""
        keys = list(dict.fromkeys([*columns_of(column), *columns_of(runs)]))
        rows = self._frame[keys].groupby(keys, observed=True, sort=False)
        # `split_out` keeps the counts, one for each id, spread over partitions and not gathered in one.
        counts = rows.size(split_out=self._frame.npartitions)
        if repeated := int(_compute((counts > 1).sum())):
            raise InputError(
                f"column {quoted(column)} (ids) has {counted(repeated, 'repeated id')}. "
                "Ids must be unique: find the copies with value_counts() and remove them, "
                "or use another column."
            )


def _compute(task: Any) -> Any:
    """Return a Dask task's result, or raise an ``InputError`` if the cluster lost the work."""
    try:
        return task.compute()
    except Exception as error:
        # Matched by name, which needs no import of `distributed`.
        if type(error).__name__ not in ("KilledWorker", "FutureCancelledError", "CancelledError"):
            raise
        raise InputError(
            f"the Dask cluster lost this work, so there is no result. Use smaller partitions, or give the "
            f"workers more memory. Dask says: {one_line(error)}"
        ) from None


def _table(partition: Any, index: int) -> Table:
    # `is_partial`, since other partitions may hold bad values too: a message then says "at least".
    locator = RowLocator(f"row {{:,}} of partition {index} (counting from 0)".format, is_partial=True)
    return Table(dict(partition.items()), len(partition), locator)


def _summarise(
    layout: Layout,
    schemas: tuple[OutputSchema, ...],
    reading: ReadOptions,
    job: Job[T],
    partition: Any,
    index: int,
    start: int,
) -> T | None:
    """Return the job's summary of one partition, or None if it is empty. This runs on a worker."""
    if not len(partition):
        return None
    batch = replace(streamed_batch(layout, _table(partition, index), reading), start=start)
    # Even a single summary goes through `merge`, which also applies limits such as the number of classes.
    return job.merge([job.summarise(read_batch(batch, schemas, reading))])


def _merge(job: Job[T], *parts: T | None) -> T | None:
    present = [part for part in parts if part is not None]
    return job.merge(present) if present else None
