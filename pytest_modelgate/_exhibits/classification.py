"""A classifier's confusions and classes."""

from __future__ import annotations

from contextlib import suppress
from typing import Any

import numpy as np

from .._data.coded import Array
from .._errors import InputError
from .._measures.evaluation import ALL_ROWS, Evaluation
from .._metrics.catalogue import BUILT_IN
from .._metrics.kinds import OfCounts
from .._metrics.options import Options
from .._records import Detail
from .._spec.labels import Label, Not
from .._stats.confusion import Confusion, Margins, one_table
from .._stats.tally import ROWS, WEIGHT, add_mass
from .curves import score_exhibits

_LARGEST_MATRIX = 12
_MOST_CONFUSIONS = 15
_MOST_CLASSES = 20


def want(evaluation: Evaluation) -> None:
    """The metrics that are shown have asked for all that is drawn."""


def draw(own: Evaluation, both: Evaluation | None) -> Detail:
    classes, tally = own.classes, own.whole
    totals = add_mass(tally.keys[2].lookup(classes.index.find, np.intp), tally.mass, len(classes)) / len(
        own.runs
    )
    largest = int(totals[WEIGHT].argmax())
    exhibits: Detail = {
        "truth": np.sort(totals[ROWS])[-_MOST_CLASSES:].tolist(),
        "class_count": len(classes),
        "positive": None if classes.positive is None else _name(classes.labels[classes.positive]),
        "is_weighted": bool((totals[ROWS] != totals[WEIGHT]).any()),
        "majority": {
            "label": _name(classes.labels[largest]),
            "share": totals[WEIGHT, largest] / totals[WEIGHT].sum(),
        },
    }
    with suppress(InputError):
        exhibits |= _decision_exhibits(own, both)
    with suppress(InputError):
        exhibits |= score_exhibits(own, both)
    return exhibits


def of_each_class(name: str, margins: Margins) -> Array:
    metric = BUILT_IN[name]
    assert isinstance(metric, OfCounts)
    return np.asarray(metric.formula(margins, Options()))


def _name(label: Label) -> str:
    return f"not {label.label}" if isinstance(label, Not) else str(label)


def _table(evaluation: Evaluation, side: int) -> tuple[Confusion, list[str], int | None]:
    """With its labels, and the class that a cutoff sets against the rest, if one does."""
    tables = evaluation.tables(ALL_ROWS, evaluation.setup.decisions(Options()))
    table, names = tables.cells.each_slice[0], list(map(_name, (*evaluation.classes.labels, *tables.strays)))
    assert isinstance(table, Confusion)
    if (focus := tables.focus) is None:
        return table.of_side(side), names, None
    mass = table.of_side(side).patterns([focus]).reshape(3, 4)
    filled = np.flatnonzero(mass[ROWS])
    return (
        one_table(filled // 2, (filled % 2,), mass[:, filled], 2),
        [_name(Not(names[focus])), names[focus]],
        focus,
    )


def _old_table(both: Evaluation | None, names: list[str]) -> Confusion | None:
    """The baseline's, where its classes are those of the table that it is set beside."""
    if not (both and len(both.setup.decisions(Options())) == 2):
        return None
    table, own_names, _ = _table(both, 1)
    return table if own_names == names else None


def _count(table: Confusion, truth: int, decided: int) -> int:
    return int(table.mass[ROWS, (table.truth == truth) & (table.decided[0] == decided)].sum())


def _decision_exhibits(own: Evaluation, both: Evaluation | None) -> Detail:
    table, names, focus = _table(own, 0)
    positive, class_count = (own.classes.positive, len(own.classes)) if focus is None else (1, 2)
    old, cutoffs = _old_table(both, names), own.setup.decisions(Options())[0].cutoffs
    exhibits: Detail = {"cutoff": cutoffs[0] if cutoffs else None, "classes": _class_table(table, old, names)}
    if positive is not None:
        margins = table.margins()
        point = {
            name: float(of_each_class(name, margins)[positive]) for name in ("fpr", "recall", "precision")
        }
        exhibits["operating_point"] = {name: value for name, value in point.items() if np.isfinite(value)}
    columns = sorted({*range(class_count), *table.decided[0].tolist()})
    if len(columns) > _LARGEST_MATRIX:
        return exhibits | {"confusions": _worst_confusions(table, old, names)}
    cells = add_mass(
        table.truth * len(columns) + np.searchsorted(columns, table.decided[0]),
        table.mass,
        class_count * len(columns),
    )
    counts, weights = cells[:2].reshape(2, class_count, len(columns))
    exhibits["matrix"] = {
        "labels": [names[column] for column in columns],
        "counts": counts.astype(int).tolist(),
        "shares": np.nan_to_num(weights / weights.sum(axis=1, keepdims=True)).tolist(),
        "positive": positive if len(columns) == 2 else None,
        "old_counts": old
        and [[_count(old, row, column) for column in columns] for row in range(class_count)],
    }
    return exhibits


def _class_scores(table: Confusion) -> dict[str, Any]:
    margins = table.margins()
    return {name: of_each_class(name, margins) for name in ("precision", "recall", "f1")}


def _scores_at(values: dict[str, Any], at: int) -> dict[str, float | None]:
    return {name: float(each[at]) if np.isfinite(each[at]) else None for name, each in values.items()}


def _class_table(table: Confusion, old: Confusion | None, names: list[str]) -> list[dict[str, Any]]:
    """In their own order, or the worst first where there are too many to list."""
    present = np.flatnonzero(table.class_totals(ROWS))
    values, before = _class_scores(table), _class_scores(old) if old else {}
    if old or len(present) > _LARGEST_MATRIX:
        rank = values["f1"] - before.get("f1", 0)
        present = present[np.argsort(rank[present], kind="stable")[:_MOST_CLASSES]]
    return [
        {
            "label": names[at],
            "rows": int(table.class_totals(ROWS)[at]),
            **_scores_at(values, at),
            **({"old": _scores_at(before, at)} if old else {}),
        }
        for at in present.tolist()
    ]


def _worst_confusions(table: Confusion, old: Confusion | None, names: list[str]) -> list[dict[str, Any]]:
    wrong = np.flatnonzero((table.truth != table.decided[0]) & (table.mass[WEIGHT] > 0))
    worst = wrong[np.argsort(-table.mass[WEIGHT, wrong], kind="stable")[:_MOST_CONFUSIONS]]
    totals = table.class_totals(WEIGHT)
    return [
        {
            "truth": names[table.truth[cell]],
            "predicted": names[table.decided[0][cell]],
            "count": int(table.mass[ROWS, cell]),
            "old_count": old and _count(old, table.truth[cell], table.decided[0][cell]),
            "share": float(table.mass[WEIGHT, cell] / totals[table.truth[cell]]),
        }
        for cell in worst.tolist()
    ]
