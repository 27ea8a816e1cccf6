"""Splits that keep each group whole."""

from __future__ import annotations

import numpy as np

from .._common.errors import InputError
from .._common.text import counted
from .._data.coded import Array, Coded
from .._data.containers import check_indexes, count_rows, pandas_index
from .._data.memory_input import group_column
from .._spec.labels import label_order


def read_groups(groups: object, y: object) -> Coded:
    """Return each row's group, or refuse groups that do not match the rows of ``y``."""
    column, rows = group_column(groups), count_rows(y, "y")
    if len(column) != rows:
        raise InputError(f"y has {counted(rows, 'row')} but groups has {len(column):,}. Pass the same rows.")
    check_indexes({"y": pandas_index(y), "groups": pandas_index(groups)})
    return column.keys.without_unused()


def assign_groups(groups: Coded, strata: Coded, shares: Array, random: np.random.RandomState) -> Array:
    """Return the number of each row's part, where the parts should get these ``shares`` of the rows.

    This is greedy: in a random order, each group goes to the part that most lacks rows of its classes.
    A part is a fold, or one side of a holdout. ``strata`` has each row's class, or one class for all rows if
    the split is not stratified. Every value of ``groups`` and ``strata`` must occur in some row.
    """
    parts = np.flatnonzero(shares)  # a part with no share gets no group
    group_count, class_count = len(groups.values), len(strata.values)
    if group_count < len(parts):
        raise InputError(
            f"there {'is' if group_count == 1 else 'are'} only {counted(group_count, 'group')}, "
            f"too few for {len(parts):,} parts. Use fewer, or add groups."
        )
    sizes = np.zeros((group_count, class_count))
    np.add.at(sizes, (groups.codes, strata.codes), 1)
    sizes /= sizes.sum(axis=0)  # [group, class]: the share of each class's rows that a group has

    # Sort before shuffling, so that the order of the rows does not change the split.
    by_name = np.array(sorted(range(group_count), key=lambda code: label_order(groups.values[code])))
    shuffled_groups = by_name[random.permutation(group_count)].tolist()

    filled = np.zeros((len(parts), class_count))  # [part, class]: the share of each class that it has so far
    part_of_group = np.empty(group_count, np.intp)
    for assigned, group in enumerate(shuffled_groups):
        # [part]: how full of this group's classes the part is, against its share. With half of the group
        # counted in, the least crowded part is the one where sum(filled**2 / share) would grow least.
        crowding = (filled + sizes[group] / 2) @ sizes[group] / shares[parts]
        is_empty = ~filled.any(axis=1)
        if group_count - assigned <= is_empty.sum():  # the last groups must leave no part empty
            crowding[~is_empty] = np.inf
        # Rounding makes every machine break a tie in the same way. Dividing first keeps 9 significant digits.
        best = int(np.round(crowding / crowding.min(), 9).argmin())
        filled[best] += sizes[group]
        part_of_group[group] = parts[best]
    part_of_row: Array = part_of_group[groups.codes]
    return part_of_row
