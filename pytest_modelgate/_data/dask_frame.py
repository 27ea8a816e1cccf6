"""A Dask frame, summarised where its partitions are."""

from __future__ import annotations

import warnings
from functools import partial
from typing import Any

from .._errors import InputError
from .._text import counted, one_line, quoted, suggestion
from .batch import Job, Memory, Reading, Side, T
from .column import Place
from .layout import Layout, Stream
from .table import Table

_FAN_IN = 8


class DaskFrame(Stream):
    def __init__(self, frame: Any, layout: Layout, sides: tuple[Side, ...]) -> None:
        super().__init__(layout, sides)
        self._frame = frame
        for name in layout.required:
            if name not in frame.columns:
                raise InputError(self._lacks(name))

    def __str__(self) -> str:
        return f"a Dask frame of {counted(self._frame.npartitions, 'partition')}"

    def _lacks(self, name: str) -> str:
        return f"data has no column {quoted(name)}. {suggestion(name, self._frame.columns)}"

    def is_same_table(self, other: Stream) -> bool:
        return isinstance(other, DaskFrame) and other._frame.__dask_keys__() == self._frame.__dask_keys__()

    def load(self, reading: Reading, purpose: str) -> Memory:
        raise InputError(
            f"{purpose} cannot run on a Dask frame, as it needs all rows in one place. "
            "Pass data=frame.compute(), or keep a baseline in columns of the same frame."
        )

    def fold(self, reading: Reading, job: Job[T]) -> T:
        import dask

        columns = self.layout.required
        for name, column in self.wanted_slices(reading).items():
            if column not in self._frame.columns:
                self.absent[name] = self._lacks(column)
            elif column not in columns:
                columns.append(column)
        for name in columns:
            if (count := list(self._frame.columns).count(name)) > 1:
                raise InputError(f"data has {count} columns named {quoted(name)}. Rename all but one.")
        # Bound with partial, so that Dask passes these objects along and does not take them apart.
        summarise = dask.delayed(partial(_summarise, self.layout, reading, job))
        merge = dask.delayed(partial(_merge, job))
        level = [summarise(part, index) for index, part in enumerate(self._frame[columns].to_delayed())]
        while len(level) > 1:
            level = [merge(*level[start : start + _FAN_IN]) for start in range(0, len(level), _FAN_IN)]
        summary: T | None = _compute(level[0])
        if summary is None:
            raise InputError("the Dask frame has no rows. Check the filter that made it.")
        if self.layout.ids is not None:
            self._check_ids(self._frame[self.layout.ids])
        return summary

    def _check_ids(self, ids: Any) -> None:
        counts = ids.value_counts(sort=False, split_out=ids.npartitions)
        for first in _compute(counts[counts > 1].head(1, npartitions=-1, compute=False).index):
            raise InputError(
                f"column {quoted(self.layout.ids)} (ids) repeats {quoted(first)}. "
                "Ids must be unique: remove the copies, or use another column."
            )


def _compute(task: Any) -> Any:
    try:
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "Insufficient elements for `head`")
            return task.compute()
    except Exception as error:
        if type(error).__name__ not in ("KilledWorker", "FutureCancelledError", "CancelledError"):
            raise
        raise InputError(
            f"the Dask cluster lost this work, so there is no result. Use smaller partitions, or give the "
            f"workers more memory. Dask says: {one_line(error)}"
        ) from None


def _summarise(layout: Layout, reading: Reading, job: Job[T], partition: Any, index: int) -> T | None:
    if not len(partition):
        return None
    place = Place(f"row {{:,}} of partition {index} (counting from 0)".format, is_part=True)
    batch = layout.batch(Table(dict(partition.items()), len(partition), place), reading)
    return job.merge([job.summarise(batch)])


def _merge(job: Job[T], *parts: T | None) -> T | None:
    present = [part for part in parts if part is not None]
    return job.merge(present) if present else None
