"""What a task is given of the rows that a card lists, and what it may say of them."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, TypeAlias

import numpy as np

from ..._common.errors import InputError
from ..._data.batch import COMPARED_TEXTS, Batch
from ..._data.column import Column, RowLocator
from ..._data.nested import Nested
from ..._data.row_array import RowArray
from ..._stats.changes import Changes

# What a shown column holds, in the report's words.
TRUE_TEXT, THIS_MODEL, BASELINE = "reference", "this model", "baseline"
# A task's way to turn a truth and an output into its named arrays.
Count: TypeAlias = Callable[[Column, Column], Mapping[str, RowArray]]
_TRUTH_COLUMN, _OUTPUT_COLUMN = COMPARED_TEXTS


def with_compared_columns(batch: Batch) -> Batch:
    """Return the batch with its truth and output kept for ``ListedRows``, if it has columns of ``show``.

    ``show`` is the user's list of columns that a report may print. The two added here are never printed:
    they tell which of the shown columns are the truth and the output, and where those differ.
    """
    if not batch.shown:
        return batch
    shown = batch.shown
    for name, column in [(_TRUTH_COLUMN, batch.truth), (_OUTPUT_COLUMN, batch.outputs[0].y_pred)]:
        if column is not None:
            shown = shown.with_column(name, column)
    return replace(batch, shown=shown)


@dataclass(frozen=True)
class ListedRows:
    """The rows of one table of worst rows on a model's card in the report."""

    changes: Changes  # the rows are `changes.worst`
    is_paired: bool  # they got worse than in a baseline. Otherwise they are a broken gate's worst
    shown: Mapping[str, Sequence[Any]]  # the columns of `show`, by heading
    lengths: Sequence[int]  # [row]: how many characters of a cell are shown. Folded rows get fewer

    @property
    def truths(self) -> Sequence[Any]:
        """Return each row's truth as it was given, or nothing if the user set no ``show``."""
        return self.changes.worst.private.get(_TRUTH_COLUMN, ())

    @property
    def outputs(self) -> Sequence[Any]:
        """Return the candidate's output for each row, or nothing if the user set no ``show``."""
        return self.changes.worst.private.get(_OUTPUT_COLUMN, ())

    def baseline_heading(self, headings: Sequence[str], count: Count) -> str | None:
        """Return the first of these shown columns that seems to hold the baseline's output, if one does.

        A baseline stores counts and not its output. So a column is taken for that output if counting it
        against the truth gives the baseline's losses. The rows must have passed ``with_compared_columns``.
        """
        if not self.is_paired:
            return None
        term = self.changes.loss.term  # a row loss takes no `option`, so `arguments` is complete
        old_losses, _new_losses = self.changes.terms.T

        def has_old_losses(heading: str, rows: slice) -> bool:
            try:
                arrays = count(as_column(self.truths[rows]), as_column(self.shown[heading][rows]))
            except InputError:  # the column's cells are not of a kind that this task can count
                return False
            with np.errstate(all="ignore"):
                losses = term.function(_Arrays(arrays), *term.arguments)
            return bool(np.allclose(losses, old_losses[rows]))

        # The first row alone rules out most columns, such as long prompts, cheaply.
        first, every = slice(1), slice(None)
        fitting = (name for name in headings if has_old_losses(name, first) and has_old_losses(name, every))
        return next(fitting, None)


@dataclass(frozen=True)
class _Arrays:
    """Stands in for ``TermInputs``, for a term that reads nothing but a task's named arrays."""

    arrays: Mapping[str, RowArray]

    def array(self, name: str) -> RowArray:
        return self.arrays[name]


def as_column(cells: Sequence[Any]) -> Column:
    """Return some rows' cells in the form that a task counts."""
    return Nested.of_rows(list(cells), "show", RowLocator())


@dataclass
class Explanation:
    """What a task adds to a listing. A *row* here is an index into the listing, not into the test set."""

    roles: dict[str, str] = field(default_factory=dict)  # by heading: TRUE_TEXT, THIS_MODEL or BASELINE
    # By row, pairs of a word and its value that the card adds to the row, such as ("lost", "person").
    outcomes: dict[int, list[tuple[str, str]]] = field(default_factory=dict)
    # By row and heading, a cell's text in parts. The second, the fourth and so on are highlighted.
    cells: dict[tuple[int, str], list[str]] = field(default_factory=dict)
