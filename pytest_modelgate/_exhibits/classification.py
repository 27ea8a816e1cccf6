"""A classifier's confusions and classes."""

from __future__ import annotations

from contextlib import suppress
from typing import Any

import numpy as np

from .._errors import InputError
from .._formulas.labels import of_each_class
from .._measures.study import Study
from .._records import Detail
from .._spec.labels import Label, Not
from .._spec.model import Options, Scope
from .._summaries.confusion import Confusion
from .._summaries.tally import ROWS, WEIGHT, add_mass
from .curves import score_exhibits

_LARGEST_MATRIX = 12
_MOST_CONFUSIONS = 15
_MOST_CLASSES = 20


def classification_exhibits(study: Study, paired: Study | None) -> Detail:
    classes, tally = study.classes, study.whole
    positions = tally.keys[1].lookup(classes.index.find, np.intp)
    totals = add_mass(positions, tally.mass, len(classes))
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
    with suppress(InputError), np.errstate(all="ignore"):
        exhibits |= _decision_exhibits(study, paired)
    with suppress(InputError), np.errstate(all="ignore"):
        exhibits |= score_exhibits(study, paired)
    return exhibits


def _name(label: Label) -> str:
    return f"not {label.label}" if isinstance(label, Not) else str(label)


def _old_table(paired: Study | None, names: list[str]) -> Confusion | None:
    """The baseline's, where its classes are those of the table that it is set beside."""
    with suppress(InputError):
        if paired and len(decisions := paired.setup.decisions(Options())) == 2:
            tables = paired.tables(Scope(), decisions)
            if tables.focus is None and names == list(map(_name, (*paired.classes.labels, *tables.strays))):
                return tables.by_slice[()].of_side(1)
    return None


def _count(table: Confusion, truth: int, decided: int) -> int:
    return int(table.mass[ROWS, (table.truth == truth) & (table.decided[0] == decided)].sum())


def _decision_exhibits(study: Study, paired: Study | None) -> Detail:
    decisions, classes = study.setup.decisions(Options()), study.classes
    tables = study.tables(Scope(), decisions)
    table, positive = tables.by_slice[()].of_side(0), classes.positive
    names, class_count = [_name(label) for label in (*classes.labels, *tables.strays)], len(classes)
    if tables.focus is not None:
        table, positive, class_count = table.against_rest(tables.focus), 1, 2
        names = [_name(Not(names[tables.focus])), names[tables.focus]]
    old = _old_table(paired, names)
    exhibits: Detail = {"cutoff": decisions[0].cutoff, "classes": _class_table(table, old, names)}
    if positive is not None:
        margins = table.margins()
        point = {
            name: float(of_each_class(name, margins, Options())[positive])
            for name in ("fpr", "recall", "precision")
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
    return {name: of_each_class(name, margins, Options()) for name in ("precision", "recall", "f1")}


def _scores_at(values: dict[str, Any], at: int) -> dict[str, float | None]:
    return {name: float(each[at]) if np.isfinite(each[at]) else None for name, each in values.items()}


def _class_table(table: Confusion, old: Confusion | None, names: list[str]) -> list[dict[str, Any]]:
    """In their own order, or the worst first where there are too many to list."""
    present = np.flatnonzero(table.class_rows)
    values, before = _class_scores(table), _class_scores(old) if old else {}
    if old or len(present) > _LARGEST_MATRIX:
        rank = values["f1"] - before.get("f1", 0)
        present = present[np.argsort(rank[present], kind="stable")[:_MOST_CLASSES]]
    return [
        {
            "label": names[at],
            "rows": int(table.class_rows[at]),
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
