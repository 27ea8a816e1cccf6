"""The table of special columns: weights, ids, groups, time and runs."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, Literal, NamedTuple

# How a file's text is read. A "value" is a number, or true or false. A "label" is a class. A "key" names a
# row, a group, a time, a run or a slice. "text" is taken exactly as written, and so is "shown", which no
# metric reads.
CellType = Literal["number", "value", "label", "key", "text", "shown"]


class Role(NamedTuple):
    """One part that a column can play: its names in each interface, and how its cells are checked."""

    argument: str  # its keyword in the Python functions, and its key under `data` in the YAML file
    field: str  # the attribute of a Batch that holds it
    help: str  # its description in the YAML file's schema
    cell_type: CellType
    check: Callable[[Any], Any]  # from a Column to what the batch holds. It refuses bad cells
    record_argument: str | None = None  # its keyword in modelgate.record, if that takes it
    # The tables under `data` that take the column's name from it. A baseline needs no weights, groups or
    # time of its own, as it is paired with the candidate's rows and judged with theirs. Training rows are not
    # paired, so they take the ids only if they have a `truth` file to be matched with.
    inherited_by: tuple[str, ...] = ("baseline", "train")
    may_be_list: bool = False  # whether several columns may play it together
    is_time: bool = False  # whether its cells are dates, timestamps or numbers


ROLES = (
    Role(
        argument="sample_weight",
        field="weights",
        help="The column of row weights.",
        cell_type="number",
        check=lambda column: column.as_weights(),
        inherited_by=("train",),
    ),
    Role(
        argument="ids",
        field="ids",
        help="The column that names the rows, or a list of columns that together do.",
        cell_type="key",
        check=lambda column: column.require_complete(),
        record_argument="id",
        inherited_by=("baseline",),
        may_be_list=True,
    ),
    Role(
        argument="groups",
        field="groups",
        help=(
            "The column, or list of columns, that says which rows belong together, as those of one patient."
        ),
        cell_type="key",
        check=lambda column: column.as_groups(),
        record_argument="group",
        inherited_by=("train",),
        may_be_list=True,
    ),
    Role(
        argument="time",
        field="time",
        help="The column of numbers, dates or timestamps. Stretches of time are then the independent units.",
        cell_type="key",
        check=lambda column: column.data,  # for `is_time`, the layout has already run `as_times` on it
        record_argument="time",
        inherited_by=("train",),
        is_time=True,
    ),
    Role(
        argument="runs",
        field="runs",
        help="The column that tells several trainings apart.",
        cell_type="key",
        check=lambda column: column.require_complete().slices("runs"),  # a pass treats each run as a slice
    ),
)
