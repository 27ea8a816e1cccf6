"""Refuses a row of totals. It would pass for a row of data, and is large enough to make any R² good.

In each column of numbers, the suspect is the value that is largest in size. It is compared with the sums that
a spreadsheet might hold. A file is refused if the same row matches the same kind of sum in enough columns.
"""

from __future__ import annotations

import math
from collections import defaultdict
from collections.abc import Mapping

import numpy as np

from ..._common.errors import InputError
from ..coded import Array
from ..column import Column, RowLocator

_MIN_EVIDENCE = 4  # points, as `matching_sums` counts them. With fewer, small numbers often add up by chance
# The most that rounding may excuse, as a share of the total. What the terms' decimals allow grows with their
# number, so without this cap a long column could match a sum that is far off.
_MAX_ROUNDING = 0.005
_SUMMARY_ROWS = 6  # at either end of a file: totals, averages, counts and the like
_SAMPLE_ROWS = 100  # the first rows show a column's decimals, and whether it copies another


class _ColumnSums:
    """The running sums of a column of numbers: of all rows, and of those above its largest value."""

    def __init__(self) -> None:
        self.first_values: tuple[float, ...] = ()
        self.rows, self.nonzero, self.total = 0, 0, 0.0
        self.largest, self.largest_at = 0.0, ""  # the value that is largest in size, and its file and line
        self.rows_above, self.nonzero_above, self.sum_above = 0, 0, 0.0
        self.top_sizes = np.zeros(3)  # the three largest absolute values, the least first

    def add(self, values: Array, locator: RowLocator) -> None:
        """Take in the column's next block of rows."""
        sizes = np.abs(values)
        row = int(sizes.argmax())
        if sizes[row] > abs(self.largest):  # a new suspect, so what stands above it is summed afresh
            self.largest, self.largest_at = float(values[row]), locator.describe(row)
            self.rows_above = self.rows + row
            self.sum_above = self.total + float(values[:row].sum())
            self.nonzero_above = self.nonzero + int(np.count_nonzero(values[:row]))
        self.first_values += tuple(values[: _SAMPLE_ROWS - len(self.first_values)].tolist())
        # Only values beyond the third largest so far can be among the three largest.
        contenders = np.append(self.top_sizes, sizes[sizes > self.top_sizes[0]])
        self.top_sizes = np.partition(contenders, -3)[-3:]
        self.total += float(values.sum())
        self.nonzero += int(np.count_nonzero(values))
        self.rows += len(values)

    def matching_sums(self) -> dict[str, int]:
        """Return the sums that equal the largest value, as {which rows are summed: points of evidence}.

        More points make chance less likely. Each addition gives one, as does a second significant digit.
        """
        if not self._largest_stands_out():
            return {}
        has_second_digit = float(f"{self.largest:.1g}") != self.largest
        return {
            which_rows: terms - 1 + has_second_digit
            for which_rows, (value, terms) in self._possible_sums().items()
            if terms > 1 and math.isclose(self.largest, value, abs_tol=self._rounding_error(terms))
        }

    def _largest_stands_out(self) -> bool:
        """Return whether the largest value is over twice the third largest, as a total is.

        The second largest is not compared, since one row or subtotal may make up most of a total.
        """
        third, second, first = np.sort(self.top_sizes)
        is_third_close = third >= first / 2
        # If the second largest value is all of the rest, two equal outliers would pass for row and total.
        is_rest_one_outlier = abs(abs(self.total - self.largest) - second) < _MAX_ROUNDING * first
        return not (is_third_close or is_rest_one_outlier)

    def _possible_sums(self) -> dict[str, tuple[float, int]]:
        """Return what the largest value may be the total of, as {which rows: (their sum, nonzero terms)}."""
        rest, terms = self.total - self.largest, self.nonzero - 1
        # If one of the other rows is the average of the data, it is also the average of them all.
        average = rest / max(self.rows - 1, 1)
        sums = {
            "the other rows": (rest, terms),
            "the rows that are not averages": (rest - average, terms - 1),
            # With subtotals, the other rows hold everything twice. Their number is unknown: say one in four.
            "the subtotals": (rest / 2, terms // 4),
        }
        is_near_end = self.rows - self.rows_above <= _SUMMARY_ROWS
        is_near_start = self.rows_above < _SUMMARY_ROWS
        # More rows of summary may stand beyond the total, so it is also compared with one side of it alone.
        if is_near_end:
            sums["the rows above"] = self.sum_above, self.nonzero_above
        if is_near_start:
            sums["the rows below"] = rest - self.sum_above, terms - self.nonzero_above
        return sums

    def _rounding_error(self, terms: int) -> float:
        """Return how far a total may be from the sum of so many terms, as the file shows them.

        A spreadsheet sums more digits than it shows, so each term is off by up to half of its last digit.
        """
        # The fewest decimals that spell all of the first values.
        decimals = next((n for n in range(9) if all(round(x, n) == x for x in self.first_values)), 9)
        return float(min(terms * 10**-decimals / 2, _MAX_ROUNDING * self.top_sizes.max()))


class TotalsCheck:
    """Looks for a row that is the largest, and the sum of the others, in two columns or in the only one."""

    def __init__(self) -> None:
        self._columns: dict[str, _ColumnSums] = defaultdict(_ColumnSums)

    def add(self, columns: Mapping[str, Column]) -> None:
        """Take in the file's next block of rows. ``columns`` has only those that were read as input."""
        for name, column in columns.items():
            sums = self._columns[name]  # a column of text gets an entry too, as `finish` counts the columns
            if column.is_numeric:
                with np.errstate(over="ignore", invalid="ignore"):
                    sums.add(column.numbers.astype(float, copy=False), column.locator)

    def finish(self) -> None:
        """Refuse the row of totals, if the file has one."""
        # By the suspect's place and the rows that it sums: each such column's first values and evidence.
        matches: dict[tuple[str, str], list[tuple[tuple[float, ...], int]]] = defaultdict(list)
        for sums in self._columns.values():
            for which_rows, evidence in sums.matching_sums().items():
                matches[sums.largest_at, which_rows].append((sums.first_values, evidence))
        for (where, which_rows), columns in matches.items():
            # Keyed by its first values, a column that copies another counts once.
            total_evidence = sum(dict(columns).values())
            is_in_enough_columns = len(columns) >= min(2, len(self._columns))
            if is_in_enough_columns and total_evidence >= _MIN_EVIDENCE:
                raise InputError(
                    f"{where}: this looks like a row of totals, as it holds the sums of {which_rows}. "
                    "Remove it or, if it is a real row, pass the rows as a data frame."
                )
