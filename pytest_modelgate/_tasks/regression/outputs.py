"""A truth and predictions that have a column for each of several outputs."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from ..._common.errors import InputError
from ..._common.text import counted, listed, quoted
from ..._data.coded import Array
from ..._data.column import Column
from ..._data.hashing import hash_numbers
from ..._data.nested import Nested, dense
from ..._spec.labels import Label, label_order


class OutputMatrix(Nested):
    """Finite numbers as [row, output]. Here an *output* is one target of a regression, such as a price.

    The outputs are sorted by their ``names``, so the truth and the predictions may list them in any order.
    """

    @classmethod
    def read(cls, column: Column, default_names: Sequence[Label] | None = None) -> OutputMatrix:
        """Return a checked column. Outputs with no names take ``default_names``, or are numbered.

        ``default_names`` are those of another matrix of the same check, in the user's order of its columns.
        """
        if not isinstance(column, Nested):
            raise InputError(
                f"{column.name} is one column, but y_true has several outputs. Give one for each."
            )
        table = dense(column.matrix) if column.is_rectangular else None
        if table is None or table.ndim != 2:
            raise column.not_flat()
        names = column.names or tuple(default_names or range(table.shape[1]))
        if len(names) != table.shape[1]:
            raise InputError(
                f"{column.name} has {counted(table.shape[1], 'column')}, "
                f"but y_true has {len(names):,} outputs. "
                "Give a column for each."
            )
        if len(set(names)) < len(names):
            raise InputError(f"{column.name} has two outputs of the same name. Give each its own.")
        by_name = {
            name: Column.of(cells, f"{column.name}[{quoted(name)}]", column.locator)
            .require_complete()
            .numbers
            for name, cells in zip(names, table.T, strict=True)
        }
        ordered = tuple(sorted(names, key=label_order))
        # Transposed, so that each output, which metrics read on its own, is contiguous in memory.
        matrix = np.stack([by_name[name] for name in ordered]).T
        return cls(matrix, column.name, column.locator, names=ordered)

    def matching(self, truth: Column) -> OutputMatrix:
        """Return this column, and refuse it if its outputs are not those of the truth."""
        # As text, so that an output numbered 0 matches one that is named "0".
        if list(map(str, self.names or ())) != list(map(str, truth.names or ())):
            raise InputError(
                f"{self.name} has the outputs {listed(self.names or ())}, but y_true has "
                f"{listed(truth.names or ())}. Name them alike."
            )
        return self

    def hashes(self) -> Array:
        # Each output has its own multiplier, so that swapping two outputs changes the hash.
        return hash_numbers(hash_numbers(self.data) @ hash_numbers(np.arange(self.data.shape[1])))
