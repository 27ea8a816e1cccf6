"""The rows that got worse, or are the worst: a listing for the card, and a CSV file."""

from __future__ import annotations

import base64
import csv
import io
import math
import re
import zlib
from collections.abc import Sequence
from dataclasses import replace
from functools import cache
from typing import Any

import numpy as np

from .._common.text import brief_format, counted, one_line, slice_name
from .._data.coded import Array
from .._estimates.evaluation import Evaluation
from .._records import PackedFile, charts
from .._spec.labels import Label, NotClass, label_name
from .._spec.model import Scope
from .._stats.changes import Changes, RowLoss
from .._tasks.base import Task
from .._tasks.charts.listed_rows import ListedRows

ROWS_ON_A_CARD = 200
_LONGEST_NAME = 200
_KEPT_END_OF_NAME = 59  # characters after the ellipsis, where a longer name is cut
_LONGEST_CELL_IN_VIEW = 50_000  # characters, as are the next two
_LONGEST_FOLDED_CELL = 5_000
_ALL_FOLDED_CELLS = 250_000  # of one listing
# What a spreadsheet would run as a formula, some also in full width. A negative number is only itself.
_FORMULA = re.compile(r"(?!-[0-9]+(\.[0-9]+)?$)\s*[-=+@\uff0d\uff1d\uff0b\uff20]")


def changes_listing(changes: Changes, evaluation: Evaluation, rows_in_file: int) -> charts.Chart:
    """Return the listing of the rows that got worse, each with its old and its new outcome.

    ``rows_in_file`` says how many of the worst a CSV file has.
    """
    singular, plural = _task(evaluation).row_noun
    if changes.loss.name:
        title = f"Where {changes.loss.name} got worse"
        worse = better = ""
    else:  # a loss such as a wrong label has no name, so the caption says what worse and better mean
        title = f"{plural.capitalize()} that got worse"
        worse, better = (f" ({meaning})" for meaning in changes.loss.meanings)
    broken = counted(changes.broken_count, singular, plural)
    caption = f"{broken} got worse{worse}, and {changes.fixed_count:,} better{better}."
    order = _covering_order(changes, len(changes.worst))
    if len(order) < changes.broken_count:
        caption += f" The worst {len(order)} are listed. "
        if rows_in_file > len(order):
            caption += f"The CSV file below has {rows_in_file:,}."
        else:
            caption += "The others are only in your data."
    elif len(order) > 1:
        caption += " Worst first."
    is_in_file = [rank < rows_in_file for rank in order]
    return _listing(title, caption, changes.take(order), evaluation, is_in_file, is_paired=True)


def worst_listing(worst: Changes, scope: Scope, evaluation: Evaluation) -> list[charts.Chart]:
    """Return the one listing of the worst rows in a broken gate's scope, or none if it would be empty."""
    singular, plural = _task(evaluation).row_noun
    losses = worst.growth  # with no baseline this is each row's own loss, the largest first
    is_error = worst.loss.sign > 0  # and not a score such as NDCG, for which 0 is the worst
    is_flawless = is_error and not losses.any()
    if not len(losses) or is_flawless:
        return []
    title = f"Worst {plural}" + (f" by {worst.loss.name}" if worst.loss.name else "")
    if scope.where:
        where = scope.slice(key=()) or {}  # an empty key gives the `where` without any slice of `by`
        title += f" in {slice_name(where)}"
    # Rows tied for the smallest loss may be right, so they are left out. If all are tied, all are listed.
    above_smallest = int(np.count_nonzero(losses > losses[-1]))
    order = _covering_order(worst, count=above_smallest or len(losses))
    rows_under_gate = worst.broken_count  # with no baseline, every row that has a loss counts as broken
    caption = f"Of the {counted(rows_under_gate, singular, plural)} under a broken gate"
    if len(order) < rows_under_gate:
        caption += f", the worst {len(order)}. The others are only in your data."
    else:
        caption += ", worst first."
    is_in_file = [False] * len(order)  # only rows that got worse than a baseline have a CSV file
    return [_listing(title, caption, worst.take(order), evaluation, is_in_file, is_paired=False)]


def _task(evaluation: Evaluation) -> Task:
    """Return the task. ``Setup`` types it only as a ``TaskInput``, as it may not import ``Task``."""
    assert isinstance(evaluation.setup.task, Task)
    return evaluation.setup.task


def _listing(
    title: str,
    caption: str,
    changes: Changes,
    evaluation: Evaluation,
    is_in_file: Sequence[bool],
    *,
    is_paired: bool,
) -> charts.Chart:
    """Return the listing of ``changes.worst``. ``is_in_file`` is [row]: whether the CSV file has it too.

    ``is_paired`` says that each row has a baseline's outcome beside its new one.
    """
    worst, task = changes.worst, _task(evaluation)
    singular, _ = task.row_noun
    is_named_by_position = worst.tests is None  # recorded rows are named by their tests
    if not len(worst):
        return charts.listing(title, caption, [])
    outcome_words = _outcome_words(changes.loss, is_paired)
    # Any column that is no outcome is one that the user asked to see, with the setting `show`.
    shown = {heading: cells for heading, cells in worst.columns.items() if heading not in outcome_words}
    listed_words = {column: word for column, word in outcome_words.items() if word}
    kept_lengths = _cell_lengths(row_count=len(worst), column_count=len(shown))
    explanation = task.explain_rows(ListedRows(changes, is_paired, shown, kept_lengths), evaluation)

    rows = []
    for row, name in enumerate(worst.names):
        values = _outcome_texts([worst.columns[column][row] for column in listed_words])
        outcome = [*zip(listed_words.values(), values, strict=True), *explanation.outcomes.get(row, ())]
        cells, cut_notes, kept = {}, {}, kept_lengths[row]
        for heading, column in shown.items():
            parts = explanation.cells.get((row, heading)) or [_text(column[row])]
            cells[heading] = _cut(parts, kept)
            if (length := sum(map(len, parts))) > kept:
                whole = "the CSV file below" if is_in_file[row] else "your data"
                cut_notes[heading] = f"Cut at {kept:,} of {length:,} characters. The rest is in {whole}."
        row_name = f"{singular} {name}" if is_named_by_position else _shortened(name)
        rows.append(charts.listed_row(row_name, outcome, cells, cut_notes))
    if is_named_by_position:
        caption += " Positions count from 0."
    return charts.listing(title, caption, rows, explanation.roles)


def _outcome_words(loss: RowLoss, is_paired: bool) -> dict[str, str]:
    """Return the word that stands before each of a row's outcomes, or "" for one that is not listed.

    The keys are those of ``RowListing.columns``, which _stats/changes.py fills.
    """
    words = {}
    if loss.lists_predictions:
        words["truth"] = "truth"
        words["old"] = "was" if is_paired else ""
        words["new"] = "now" if is_paired else "predicted"
    if loss.name:
        words[f"old {loss.name}"] = f"{loss.name}: was" if is_paired else ""
        words[f"new {loss.name}"] = "now" if is_paired else loss.name
    return words


def _cell_lengths(row_count: int, column_count: int) -> list[int]:
    """Return [row]: how many characters of each cell are kept. The folded rows share a budget."""
    in_view = min(row_count, charts.UNFOLDED_ROWS)
    folded = row_count - in_view
    share = _ALL_FOLDED_CELLS // max(1, folded * column_count)
    return [_LONGEST_CELL_IN_VIEW] * in_view + [min(share, _LONGEST_FOLDED_CELL)] * folded


def _cut(parts: Sequence[str], length: int) -> list[str]:
    """Return the parts of a text up to ``length`` characters in all, and an ellipsis if it is longer."""
    kept: list[str] = []
    for part in parts:
        if len(part) > length:
            return [*kept, f"{part[:length]}…"]
        kept.append(part)
        length -= len(part)
    return kept


def _covering_order(changes: Changes, count: int) -> list[int]:
    """Return a card's rows, as indices into the first ``count`` of ``changes.worst``, worst first.

    Ties are broken so that the rows in view, which the card does not fold, cover the slices that lost most.
    Slices share those rows by their loss, as parties share seats by Sainte-Laguë's method.
    """
    growth = changes.growth[:count]
    # Without a baseline a loss may be 0 or negative, and so no weight. Then every row counts the same.
    weights = np.ones(count) if (growth <= 0).any() else growth
    columns: list[Array] = []  # for each column to slice by, [row]: the code of the row's slice
    for cells in changes.worst.slices:
        codes: dict[str, int] = {}
        columns.append(np.array([codes.setdefault(str(cell), len(codes)) for cell in cells[:count]]))
    in_view: list[int] = []
    unplaced = np.arange(count)
    while columns and len(unplaced) and len(in_view) < charts.UNFOLDED_ROWS:
        largest_growth = growth[unplaced[0]]
        tied = unplaced[growth[unplaced] == largest_growth]
        claims = np.zeros(len(tied))
        for slices in columns:
            losses = np.bincount(slices, weights)
            seats = np.bincount(slices[in_view], minlength=len(losses))
            quotients = losses / (1 + 2 * seats)  # a slice's claim falls with each row that it already has
            claims += quotients[slices[tied]]
        chosen = int(tied[np.argmax(claims)])
        in_view.append(chosen)
        unplaced = unplaced[unplaced != chosen]
    others = unplaced[: ROWS_ON_A_CARD - len(in_view)]
    return [*in_view, *others.tolist()]


def _outcome_texts(cells: Sequence[Any]) -> list[str]:
    """Return a row's truth and outcomes as text.

    Numbers get enough digits to tell the last two cells apart, which with a baseline are the old and the new.
    """
    are_numbers = all(isinstance(cell, (int, float)) for cell in cells)
    if not (are_numbers and any(isinstance(cell, float) for cell in cells)):
        return [_shortened(_text(cell)) or "none" for cell in cells]
    # From 1e7 on, brief_format shortens a number, as to 12M.
    is_whole = all(cell % 1 == 0 and abs(cell) < 1e7 for cell in cells)
    show = "{:,.0f}".format if is_whole else brief_format(*reversed(cells[-2:]))
    return list(map(show, cells))


def _text(cell: Any) -> str:
    if isinstance(cell, (list, tuple, np.ndarray)):
        return ", ".join(map(str, cell))
    return "" if cell is None or (isinstance(cell, float) and math.isnan(cell)) else str(cell)


def _shortened(name: str) -> str:
    """Return a long name without its middle. A node id may hold a prompt, and differ only at its end."""
    if len(name) <= _LONGEST_NAME:
        return name
    end = f"…{name[-_KEPT_END_OF_NAME:]}"
    return name[: _LONGEST_NAME - len(end)] + end


def spelled_as_classes(changes: Changes, evaluation: Evaluation) -> Changes:
    """Return the changes with predicted labels spelled as in the truth.

    That cannot be done as the rows are collected, since the classes are known only after the pass.
    """
    lists_labels = bool(changes.loss.view.decisions)  # and not scores or numbers
    has_one_label_a_row = lists_labels and not evaluation.setup.is_multilabel
    if not (has_one_label_a_row and len(changes.worst)):
        return changes

    @cache
    def spelled(label: Label) -> Label:
        as_in_truth = evaluation.classes.of_prediction(label)
        # A row below a class's cutoff is predicted as "any other class", which has to be put in words.
        return label_name(as_in_truth) if isinstance(as_in_truth, NotClass) else as_in_truth

    columns = changes.worst.columns
    predicted = {name: list(map(spelled, columns[name])) for name in ("old", "new")}
    return replace(changes, worst=replace(changes.worst, columns=columns | predicted))


def _csv_cell(value: Any) -> Any:
    """Return a number as it is, and anything else as one line that a spreadsheet will not run."""
    if value is None or (isinstance(value, float) and math.isnan(value)):
        return ""
    if isinstance(value, (int, float)):
        return value
    text = ", ".join(map(one_line, value)) if isinstance(value, list) else one_line(value)
    return f"'{text}" if _FORMULA.match(text) else text


def packed_file(changes: Changes, most: int) -> PackedFile:
    """Return the CSV file of the ``most`` worst rows, compressed, as it is kept until the run ends."""
    worst = changes.worst
    columns = {"position" if worst.tests is None else "test": worst.names, **worst.columns}
    text = io.StringIO()
    writer = csv.writer(text, quoting=csv.QUOTE_NONNUMERIC)
    writer.writerow(map(_csv_cell, columns))
    csv_columns = [map(_csv_cell, cells[:most]) for cells in columns.values()]
    writer.writerows(zip(*csv_columns, strict=True))
    content = text.getvalue().encode("utf-8-sig")  # Excel needs the byte order mark to read UTF-8
    packed = zlib.compress(content, level=zlib.Z_BEST_SPEED)
    return {
        "rows": min(most, len(worst)),
        "worse_rows": changes.broken_count,
        "loss_name": changes.loss.name,
        "packed": base64.b64encode(packed).decode(),
    }
