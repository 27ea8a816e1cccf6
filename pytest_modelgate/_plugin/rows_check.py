"""A model's gates, applied to the rows that its tests recorded."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

from .._api.evaluation import check_model
from .._common.errors import InputError
from .._common.text import listed, one_line, quoted
from .._data.batch import TEST_NAMES
from .._data.column import Column, RowLocator
from .._data.nested import Nested, any_column
from .._gates.check import Check
from .._gates.result_writer import ResultWriter
from .._gates.results import Result
from .._records import RecordedRow
from .._spec.model import Model
from .._spec.roles import ROLES
from .._spec.size import size_advice
from .._tasks.base import find_task
from .._tasks.infer import possible_tasks, task_advice
from .completeness import EvalRows
from .row import untagged

_MOST_LOSSES_NAMED = 5


def check_rows(model: Model, case: str | None, recorded: EvalRows) -> Check:
    """Return the check of a model's rows. If any row may be missing, every gate fails.

    ``recorded`` must have at least one row, recorded or lost.
    """
    if why := _why_incomplete(recorded):
        return _failed_check(model, case, recorded, why)
    # Checked even if the model declares no size, as --modelgate-suggest takes its suggestion from the check.
    check = _check_columns(model, case, recorded)
    if advice := size_advice(model, len(recorded.rows)):
        why = f"nothing says how many rows the tests should record, so some could go missing unseen. {advice}"
        return replace(_failed_check(model, case, recorded, why), suggestion=check.suggestion)
    return check


def _check_columns(model: Model, case: str | None, recorded: EvalRows) -> Check:
    """Return the check of the rows, joined into columns."""
    tests, rows = [one_line(test) for test, _ in recorded.rows], [row for _, row in recorded.rows]
    _check_ids(tests, rows)
    # JSON has no sets or tuples, so `record` sent each such cell, and each mapping, under a tag of its type.
    cells = _columns([{name: untagged(cell) for name, cell in row["cells"].items()} for row in rows], tests)
    roles = {role.argument: cells.get(role.record_argument) for role in ROLES if role.record_argument}
    roles["ids"] = [row["id"] for row in rows]  # a row's id is not among its cells
    cells |= _truth_and_predictions(model, cells, tests)
    arguments = {
        "y_score": _table(cells["y_score"], "y_score", tests) if "y_score" in cells else None,
        "values": _columns([row["values"] for row in rows], tests, prefix="the value ") or None,
        "slices": _optional_columns([row["slices"] for row in rows]) or None,
        **roles,
        "show": {TEST_NAMES: tests} | _optional_columns([row["shown"] for row in rows]),
        "case": case,
    }
    return check_model(model, cells.get("y_true"), cells.get("y_pred"), arguments)


def _truth_and_predictions(
    model: Model, cells: Mapping[str, list[Any]], tests: Sequence[str]
) -> dict[str, Any]:
    """Return y_true and y_pred, where recorded, as columns whose errors name a bad row by its test."""
    tasks = possible_tasks(model, [gate.query for gate in model.gates])
    is_task_known = len(tasks) == 1  # from the model and its gates alone, as the rows are not read yet
    has_lists = is_task_known and find_task(tasks[0]).has_lists
    locator = RowLocator(tests.__getitem__)  # from a row's position to its test
    # Where the gates leave the task open, a truth of sets shows that each row has several labels or items.
    has_sets = any(isinstance(cell, set) for cell in cells.get("y_true", ()))
    columns: dict[str, Column] = {}
    for name in (name for name in ("y_true", "y_pred") if name in cells):
        if has_lists or has_sets:  # rows may differ in length, and a single value is a list of one
            column = [cell if isinstance(cell, (list, set, dict)) else [cell] for cell in cells[name]]
        else:
            column = _table(cells[name], name, tests)
        if isinstance(column, dict):  # each row was a mapping, and `_table` made a column for each key
            by_class = {
                label: Column.of(of_class, f"{name}[{quoted(label)}]", locator)
                for label, of_class in column.items()
            }
            columns[name] = Nested.of_columns(by_class, name)
        else:
            columns[name] = any_column(column, name, locator)
    return columns


def _columns(rows: Sequence[Mapping[Any, Any]], tests: Sequence[str], prefix: str = "") -> dict[Any, Any]:
    """Return a list of cells for each key, which all rows must have. ``prefix`` precedes a key in errors."""
    for position, row in enumerate(rows):
        if row.keys() != rows[0].keys():
            name = min(row.keys() ^ rows[0].keys(), key=str)
            has, lacks = (position, 0) if name in row else (0, position)
            raise InputError(
                f"{tests[has]} recorded {prefix}{quoted(name)}, but {tests[lacks]} did not. "
                "Record the same with every row, or keep them apart with case=."
            )
    return {name: [row[name] for row in rows] for name in rows[0]}


def _optional_columns(rows: Sequence[Mapping[str, Any]]) -> dict[str, list[Any]]:
    """Return a list of cells for each key that any row has, with None where a row lacks it."""
    names = dict.fromkeys(name for row in rows for name in row)
    return {name: [row.get(name) for row in rows] for name in names}


def _table(cells: list[Any], name: str, tests: Sequence[str]) -> Any:
    """Return cells of one form as a column, a matrix, or a mapping with a column for each class."""

    def form(cell: Any) -> str:
        if isinstance(cell, list):
            return f"a list of {len(cell):,}"
        if isinstance(cell, dict):
            return "a mapping"
        return "a set" if isinstance(cell, set) else "one value"

    # A list of one, as from a batch of one, counts as its only value.
    cells = [cell[0] if isinstance(cell, list) and len(cell) == 1 else cell for cell in cells]
    for test, cell in zip(tests, cells, strict=True):
        if form(cell) != form(cells[0]):
            raise InputError(
                f"{name} is {form(cell)} in {test}, but {form(cells[0])} in {tests[0]}. "
                f"Give every row the same form. {task_advice(cell)}"
            )
    if not isinstance(cells[0], dict):
        return cells
    for test, cell in zip(tests, cells, strict=True):
        # _columns would refuse this too, but would quote the key. That may be text that a model wrote,
        # which must not reach a CI log.
        if cell.keys() != cells[0].keys():
            raise InputError(
                f"{name} has other classes in {test} than in {tests[0]}. Give every row the same ones."
            )
    return _columns(cells, tests)


def _check_ids(tests: Sequence[str], rows: Sequence[RecordedRow]) -> None:
    """Refuse two rows with the same id."""
    first: dict[object, int] = {}
    for position, row in enumerate(rows):
        if (other := first.setdefault(row["id"], position)) == position:
            continue
        if tests[other] == tests[position]:  # within one run of a test, record itself refuses a repeated id
            raise InputError(
                f"{tests[position]} ran on several workers. Recording tests cannot take --dist=each."
            )
        raise InputError(
            f"{tests[other]} and {tests[position]} both recorded the same id. Give each row its own."
        )


def _why_incomplete(recorded: EvalRows) -> str:
    """Return which rows are missing and what to do about it, or "" if pytest knows of none."""
    if recorded.mixed_up:
        return (
            f"shards or workers gave the same ids to different parameters of {listed(recorded.mixed_up)}, "
            "so some examples may have run twice and others never. Sort the examples, seed any sampling, "
            "and pass what differs between processes as a fixture."
        )
    if not recorded.lost:
        return ""
    named = [one_line(loss) for loss in recorded.lost[:_MOST_LOSSES_NAMED]]
    if len(recorded.lost) > _MOST_LOSSES_NAMED:
        named.append(f"and {len(recorded.lost) - _MOST_LOSSES_NAMED:,} more")
    return (
        f"{'; '.join(named)}. "
        "Record a failed example with its score. To leave a test out, deselect it and do not skip it."
    )


def _failed_check(model: Model, case: str | None, recorded: EvalRows, why: str) -> Check:
    """Return a check in which every gate fails, since the rows that are left may be the easy ones."""
    gates = [ResultWriter(gate, model).unanswered(why) for gate in model.gates]
    return Check(Result(gates=gates, rows=len(recorded.rows), model=model.name, case=case))
