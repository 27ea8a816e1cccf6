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
        exhibits |= _decision_exhibits(study)
    with suppress(InputError), np.errstate(all="ignore"):
        exhibits |= score_exhibits(study, paired)
    return exhibits


def _name(label: Label) -> str:
    return f"not {label.label}" if isinstance(label, Not) else str(label)


def _decision_exhibits(study: Study) -> Detail:
    decisions, classes = study.setup.decisions(Options()), study.classes
    tables = study.tables(Scope(), decisions)
    table, positive = tables.by_slice[()].of_side(0), classes.positive
    names, class_count = [_name(label) for label in (*classes.labels, *tables.strays)], len(classes)
    if tables.focus is not None:
        table, positive, class_count = table.against_rest(tables.focus), 1, 2
        names = [_name(Not(names[tables.focus])), names[tables.focus]]
    exhibits: Detail = {"cutoff": decisions[0].cutoff, "classes": _class_table(table, names)}
    if positive is not None:
        margins = table.margins()
        point = {
            name: float(of_each_class(name, margins, Options())[positive])
            for name in ("fpr", "recall", "precision")
        }
        exhibits["operating_point"] = {name: value for name, value in point.items() if np.isfinite(value)}
    columns = sorted({*range(class_count), *table.decided[0].tolist()})
    if len(columns) > _LARGEST_MATRIX:
        return exhibits | {"confusions": _worst_confusions(table, names)}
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
    }
    return exhibits


def _class_table(table: Confusion, names: list[str]) -> list[dict[str, Any]]:
    """In their own order, or the worst first where there are too many to list."""
    margins, present = table.margins(), np.flatnonzero(table.class_rows)
    values = {name: of_each_class(name, margins, Options()) for name in ("precision", "recall", "f1")}
    if len(present) > _LARGEST_MATRIX:
        present = present[np.argsort(values["f1"][present], kind="stable")[:_MOST_CLASSES]]
    return [
        {
            "label": names[at],
            "rows": int(table.class_rows[at]),
            **{name: float(each[at]) if np.isfinite(each[at]) else None for name, each in values.items()},
        }
        for at in present.tolist()
    ]


def _worst_confusions(table: Confusion, names: list[str]) -> list[dict[str, Any]]:
    wrong = np.flatnonzero((table.truth != table.decided[0]) & (table.mass[WEIGHT] > 0))
    worst = wrong[np.argsort(-table.mass[WEIGHT, wrong], kind="stable")[:_MOST_CONFUSIONS]]
    totals = table.class_totals(WEIGHT)
    return [
        {
            "truth": names[table.truth[cell]],
            "predicted": names[table.decided[0][cell]],
            "count": int(table.mass[ROWS, cell]),
            "share": float(table.mass[WEIGHT, cell] / totals[table.truth[cell]]),
        }
        for cell in worst.tolist()
    ]
