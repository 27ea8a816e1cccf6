"""What makes one row worse than it was."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from .._exhibits.worse_rows import SHOWN_ROWS
from .._measures.evaluation import ALL_ROWS, Evaluation
from .._measures.setup import Setup
from .._metrics.kinds import Rows, Term
from .._metrics.options import Options
from .._metrics.ranking import ndcg
from .._metrics.regression import absolute
from .._stats.changes import ChangedRows, Changes
from .._stats.piece import View

_MOST_OTHER_VALUES = 3


def wrong_labels(rows: Rows) -> Any:
    return rows.wrong_labels


def true_score(rows: Rows) -> Any:
    return rows.true_score


def changed_rows(setup: Setup, listed: Sequence[str] | None) -> ChangedRows | None:
    """By the predicted labels, numbers or rankings; or else by the scores; or else by a value."""
    sides, columns = setup.source.sides, None if listed is None else tuple(listed)
    if len(sides) < 2:
        return None
    if setup.can_decide(Options()) and len(decisions := setup.decisions(Options())) == 2:
        return ChangedRows(ALL_ROWS, View(decisions=decisions), Term(wrong_labels), 1, None, columns)
    if setup.task == "regression" and all(side.has_pred for side in sides):
        return ChangedRows(ALL_ROWS, View(), Term(absolute), 1, None, columns)
    if setup.task == "ranking" and all(side.has_pred for side in sides):
        name = "ndcg" if (k := setup.options.k) is None else f"ndcg at k={k}"
        return ChangedRows(ALL_ROWS, View(), Term(ndcg, (k,)), -1, name, columns)
    if columns is not None and setup.task == "classification" and all(side.score_width for side in sides):
        return ChangedRows(ALL_ROWS, View(setup.score_labels), Term(true_score), -1, None, columns)
    return next(iter(_of_values(setup, columns)), None)


def _of_values(setup: Setup, columns: tuple[str, ...] | None) -> list[ChangedRows]:
    """Those that a gate holds to the baseline come first."""
    held = {gate.question.metric.name for gate in setup.model.gates if gate.rule.on_baseline}
    return [
        ChangedRows(
            ALL_ROWS, View(), metric.terms[0], -1 if metric.greater_is_better else 1, name, columns, True
        )
        for name, metric in sorted(setup.model.values.items(), key=lambda each: each[0] not in held)
        if all(name in side.values and name not in side.bare for side in setup.source.sides)
    ]


def other_values(setup: Setup) -> list[ChangedRows]:
    """The values that the changed rows do not go by. The report names a few rows of each."""
    main = changed_rows(setup, ())
    others = [each for each in _of_values(setup, ()) if main and each != main]
    return [replace(each, most=SHOWN_ROWS) for each in others[:_MOST_OTHER_VALUES]]


def changes_of(both: Evaluation | None, listed: Sequence[str] | None) -> Changes | None:
    """Of the first run, where there are several."""
    statistic = both and changed_rows(both.setup, listed)
    return both.summary(statistic)[both.runs[0]] if both and statistic else None
