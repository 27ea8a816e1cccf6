"""Which columns of a table play which part, for tables that are read a piece at a time."""

from __future__ import annotations

import copy
from abc import abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass, replace

from .batch import (
    SAFE_TO_SQUARE,
    Batch,
    Output,
    Reading,
    Side,
    Source,
    checked_scores,
    checked_weights,
    no_slice,
)
from .coded import constant
from .column import Column
from .table import Role, Table


@dataclass(frozen=True)
class Layout:
    y_true: str
    outputs: tuple[tuple[str | None, tuple[str, ...]], ...]  # for each model, y_pred and the score columns
    sample_weight: str | None
    ids: str | None
    slices: Mapping[str, str] | None  # None lets gates name any column

    @property
    def required(self) -> list[str]:
        predictions = [name for y_pred, scores in self.outputs for name in (y_pred, *scores)]
        names = [self.y_true, *predictions, self.sample_weight, self.ids, *(self.slices or {}).values()]
        return list(dict.fromkeys(name for name in names if name is not None))

    def slice_columns(self, reading: Reading) -> dict[str, str]:
        known = {name: name for name in reading.slices} if self.slices is None else self.slices
        return {name: known[name] for name in reading.slices if name in known}

    def batch(self, table: Table, reading: Reading) -> Batch:
        def column(name: str, role: Role, part: str) -> Column:
            return table.column(name, role, f"column {name!r} ({part})")

        values: Role = "number" if reading.as_numbers else "label"
        truth = column(self.y_true, values, "y_true").complete()
        outputs = tuple(
            Output(
                None if y_pred is None else column(y_pred, values, "y_pred").complete(),
                checked_scores([column(name, "number", "y_score") for name in scores]) if scores else None,
            )
            for y_pred, scores in self.outputs
        )
        weights = None
        if self.sample_weight is not None:
            weights = checked_weights(found := column(self.sample_weight, "number", "sample_weight"))
            # Rows in memory are rescaled, but a batch cannot know the scale of the others.
            if (largest := weights.max()) and not 1 / SAFE_TO_SQUARE < largest < SAFE_TO_SQUARE:
                found.refuse(weights == largest, "extreme weight", "Rescale the weights to lie nearer 1.")
        return Batch(
            truth,
            outputs,
            weights,
            None if self.ids is None else column(self.ids, "key", "ids").complete(),
            {
                name: column(source, "key", "slice").slices(name)
                if source in table.columns
                else constant(None, table.rows)
                for name, source in self.slice_columns(reading).items()
            },
        )


class Stream(Source):
    """A source that never holds all of its rows."""

    def __init__(self, layout: Layout, sides: tuple[Side, ...], *, from_text: bool = False) -> None:
        super().__init__(sides, from_text=from_text)
        self.layout = layout

    @abstractmethod
    def is_same_table(self, other: Stream) -> bool: ...

    def with_baseline(self, baseline: Source) -> Stream | None:
        """One stream of both models' predictions, if they are columns of the same table."""
        if not (isinstance(baseline, Stream) and self.is_same_table(baseline)):
            return None
        mine, theirs = self.layout, baseline.layout
        if (
            mine.y_true != theirs.y_true
            or theirs.sample_weight not in (None, mine.sample_weight)
            or theirs.ids not in (None, mine.ids or theirs.ids)
        ):
            return None
        both = copy.copy(self)
        both.layout = replace(mine, outputs=mine.outputs + theirs.outputs)
        both.sides = self.sides + baseline.sides
        return both

    def wanted_slices(self, reading: Reading) -> dict[str, str]:
        """The column of each slice, noting those that ``slices=`` does not name."""
        columns = self.layout.slice_columns(reading)
        for name in set(reading.slices) - set(columns):
            self.absent[name] = no_slice(name, list(self.layout.slices or ()))
        return columns
