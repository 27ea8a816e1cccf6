"""Prediction files, globs and partitioned folders, read a batch at a time."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from .._errors import InputError
from .._progress import progress
from .._text import quoted
from .batch import Batch, Job, Memory, Reading, Side, T
from .coded import Array, Coded
from .column import Column, repeated_rows
from .layout import Layout, Stream
from .readers.location import Location, read_tables
from .readers.part import folded
from .table import Role, Table


class Files(Stream):
    def __init__(self, location: Location, layout: Layout, sides: tuple[Side, ...]) -> None:
        super().__init__(layout, sides, from_text=True)
        self._location = location

    def __str__(self) -> str:
        return str(self._location)

    def is_same_table(self, other: Stream) -> bool:
        return isinstance(other, Files) and other._location == self._location

    def fold(self, reading: Reading, job: Job[T]) -> T:
        parts: list[T] = []
        merged_size = pending_size = 0
        for batch in self._batches(reading):
            parts.append(job.summarise(batch))
            pending_size += job.size(parts[-1])
            # Merging only when the backlog has caught up keeps growing summaries linear in time.
            if pending_size >= merged_size:
                parts = [job.merge(parts)]
                merged_size, pending_size = job.size(parts[0]), 0
        return job.merge(parts)

    def load(self, reading: Reading, purpose: str) -> Memory:
        batch = Batch.joined(list(self._batches(reading)))
        present = {name: column for name, column in batch.slices.items() if name not in self.absent}
        memory = Memory(replace(batch, slices=present), self.sides)
        memory.absent, memory.from_text = self.absent, True
        return memory

    def _batches(self, reading: Reading) -> Iterator[Batch]:
        rows = 0
        spellings: dict[str, str] = {}
        digests: list[Array] = []
        with progress() as show:
            for table in self._tables(reading):
                batch = self.layout.batch(table, reading)
                if not reading.as_numbers:
                    _check_spelling([batch.truth, *(output.y_pred for output in batch.outputs)], spellings)
                if batch.ids is not None:
                    digests.append(batch.ids.digests)
                yield batch
                rows += len(batch)
                show(f"modelgate: read {rows:,} rows of {self}")
        if not rows:
            raise InputError(f"{self} has no rows. Check the job that wrote it.")
        if digests and (repeated := repeated_rows(np.concatenate(digests))) is not None:
            self._refuse_ids(reading, repeated)

    def _refuse_ids(self, reading: Reading, repeated: Array) -> None:
        """Go back for the line of the first repeated id, as only digests were kept."""
        for table in self._tables(reading):
            ids = self.layout.batch(table, reading).ids
            if ids is not None and repeated[: table.rows].any():
                ids.refuse_repeated(repeated[: table.rows])
            repeated = repeated[table.rows :]

    def _tables(self, reading: Reading) -> Iterator[Table]:
        roles: dict[str, Role] = dict.fromkeys(self.layout.required, "key")
        values: Role = "number" if reading.as_numbers else "label"
        for y_pred, scores in self.layout.outputs:
            roles |= {name: values for name in (self.layout.y_true, y_pred) if name is not None}
            roles.update(dict.fromkeys(scores, "number"))
        if self.layout.sample_weight is not None:
            roles[self.layout.sample_weight] = "number"
        return read_tables(self._location, roles, list(self.wanted_slices(reading).values()), self.absent)


def _check_spelling(columns: Sequence[Column | None], spellings: dict[str, str]) -> None:
    for column in columns:
        if column is None or not isinstance(column.data, Coded):
            continue
        for code, label in enumerate(column.data.values):
            if not isinstance(label, str):
                continue
            if not label.strip():
                column.refuse(column.data.codes == code, "empty label", "Give each row a class.", show=False)
            if (first := spellings.setdefault(folded(label), label)) != label:
                how = "letter case" if first.casefold() == label.casefold() else "spaces or Unicode form"
                remedy = f"It differs from {quoted(first)} only in {how}. Spell each class one way."
                column.refuse(column.data.codes == code, "doubtful label", remedy)
