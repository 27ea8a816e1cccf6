"""What makes one row worse than it was."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from .._measures.evaluation import ALL_ROWS, Evaluation
from .._measures.setup import Setup
from .._metrics.kinds import Rows, Term
from .._metrics.options import Options
from .._metrics.ranking import ndcg
from .._metrics.regression import absolute
from .._stats.changes import ChangedRows, Changes
from .._stats.piece import View

_OF_PREDICTIONS = {"regression": (Term(absolute), 1), "ranking": (Term(ndcg, (None,)), -1)}


def wrong_labels(rows: Rows) -> Any:
    return rows.wrong_labels


def true_score(rows: Rows) -> Any:
    return rows.true_score


def changed_rows(setup: Setup, listed: Sequence[str] | None) -> ChangedRows | None:
    """By the predicted labels, values or rankings; or else by the scores; or else by the first
    value that differs.
    """
    sides, columns = setup.source.sides, None if listed is None else tuple(listed)
    if len(sides) < 2:
        return None
    if setup.can_decide(Options()) and len(decisions := setup.decisions(Options())) == 2:
        return ChangedRows(ALL_ROWS, View(decisions=decisions), Term(wrong_labels), 1, None, columns)
    if setup.task in _OF_PREDICTIONS and all(side.has_pred for side in sides):
        return ChangedRows(ALL_ROWS, View(), *_OF_PREDICTIONS[setup.task], None, columns)
    if columns is not None and setup.task == "classification" and all(side.score_width for side in sides):
        return ChangedRows(ALL_ROWS, View(setup.score_labels), Term(true_score), -1, None, columns)
    for name, metric in setup.model.values.items():
        if all(name in side.values and name not in side.bare for side in sides):
            return ChangedRows(
                ALL_ROWS, View(), metric.terms[0], -1 if metric.greater_is_better else 1, name, columns
            )
    return None


def changes_of(both: Evaluation | None, listed: Sequence[str] | None) -> Changes | None:
    """Of the first run, where there are several."""
    statistic = both and changed_rows(both.setup, listed)
    return both.summary(statistic)[both.runs[0]] if both and statistic else None
