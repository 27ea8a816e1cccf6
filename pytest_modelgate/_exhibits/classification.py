"""A classifier's confusions and classes."""

from __future__ import annotations

from collections.abc import Sequence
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
from .._spec.model import Question
from .._stats.confusion import Cells, Confusion, Margins, one_table
from .._stats.decisions import Decision
from .._stats.tally import ROWS, WEIGHT, add_mass
from .._text import number
from .curves import score_exhibits

_LARGEST_MATRIX = 12
_MOST_CONFUSIONS = 15
_MOST_CLASSES = 20
_MOST_CUTOFFS = 5


def want(evaluation: Evaluation, gated: Sequence[Question]) -> None:
    """The metrics that are shown have asked for the rest. A gate may count only some rows at its cutoff."""
    evaluation.want(evaluation.setup.counts(ALL_ROWS, each) for each in _cuts(evaluation, gated))


def _cuts(evaluation: Evaluation, gated: Sequence[Question]) -> list[tuple[Decision, ...]]:
    """The model's own way to decide, and then those of the gates with a cutoff."""
    setup, cuts = evaluation.setup, {}
    for options in [Options(), *(each.options for each in gated if each.options.cutoff is not None)]:
        with suppress(InputError):
            cuts[setup.decisions(setup.typed_options(options))] = options
    return list(cuts)[:_MOST_CUTOFFS]


def draw(own: Evaluation, gated: Sequence[Question]) -> Detail:
    classes, tally = own.classes, own.whole
    totals = add_mass(tally.keys[2].lookup(classes.index.find, np.intp), tally.mass, len(classes)) / len(
        own.runs
    )
    largest = int(totals[WEIGHT].argmax())
    exhibits: Detail = {
        "truth": np.sort(totals[ROWS])[-_MOST_CLASSES:].tolist(),
        "class_count": len(classes),
        "positive": None if classes.positive is None else label_name(classes.labels[classes.positive]),
        "is_weighted": bool((totals[ROWS] != totals[WEIGHT]).any()),
        "majority": {
            "label": label_name(classes.labels[largest]),
            "share": totals[WEIGHT, largest] / totals[WEIGHT].sum(),
        },
    }
    with suppress(InputError):
        exhibits |= _decision_exhibits(own)
    with suppress(InputError):
        exhibits |= score_exhibits(own)
        exhibits["operating_points"] = _operating_points(own, gated, exhibits.get("curve_class"))
    return exhibits


def _operating_points(own: Evaluation, gated: Sequence[Question], drawn: str | None) -> Detail:
    """Where each way to decide lies on the curves of the class that is drawn, by its name."""
    labels, points = list(map(str, own.classes.labels)), {}
    for decisions in _cuts(own, gated) if drawn in labels else ():
        position, cut = labels.index(drawn or ""), decisions[0]
        if cut.cutoffs and own.classes.index.find(cut.label) != position:
            continue
        margins = own.tables(ALL_ROWS, decisions).cells.each_slice[0].margins()
        point = {name: of_each_class(name, margins) for name in ("fpr", "recall", "precision")}
        points[_cut_name(cut)] = _scores_at(point, position)
    return points


def _cut_name(cut: Decision) -> str:
    if cut.target:
        return f"{cut.target}" + (f", at {number(cut.cutoffs[0])}" if len(cut.cutoffs) == 1 else "")
    return f"cutoff {cut.cutoffs[0]:g}" if cut.cutoffs else "the predicted labels"


def of_each_class(name: str, margins: Margins) -> Array:
    metric = BUILT_IN[name]
    assert isinstance(metric, OfCounts)
    return np.asarray(metric.formula(margins, Options()))


def label_name(label: Label) -> str:
    return f"not {label.label}" if isinstance(label, Not) else str(label)


def _table(evaluation: Evaluation, side: int) -> tuple[Confusion, list[str], int | None]:
    """With its labels, and the class that a cutoff sets against the rest, if one does."""
    tables = evaluation.tables(ALL_ROWS, evaluation.setup.decisions(Options()))
    table, names = (
        tables.cells.each_slice[0],
        list(map(label_name, (*evaluation.classes.labels, *tables.strays))),
    )
    assert isinstance(table, Confusion)
    if (focus := tables.focus) is None:
        return table.of_side(side), names, None
    mass = table.of_side(side).patterns([focus]).reshape(3, 4)
    filled = np.flatnonzero(mass[ROWS])
    return (
        one_table(filled // 2, (filled % 2,), mass[:, filled], 2),
        [label_name(Not(names[focus])), names[focus]],
        focus,
    )


def _old_table(both: Evaluation, names: list[str]) -> Confusion | None:
    """The baseline's, where its classes are those of the table that it is set beside."""
    if len(both.setup.decisions(Options())) < 2:
        return None
    table, own_names, _ = _table(both, 1)
    return table if own_names == names else None


def _count(table: Confusion, truth: int, decided: int) -> int:
    return int(table.mass[ROWS, (table.truth == truth) & (table.decided[0] == decided)].sum())


def _decision_exhibits(own: Evaluation) -> Detail:
    table, names, focus = _table(own, 0)
    positive, class_count = (own.classes.positive, len(own.classes)) if focus is None else (1, 2)
    old, cutoffs = _old_table(own, names), own.setup.decisions(Options())[0].cutoffs
    classes = class_table(table, old.margins() if old else None, names)
    exhibits: Detail = {"cutoff": cutoffs[0] if cutoffs else None, "classes": classes}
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


def _class_scores(margins: Margins) -> dict[str, Any]:
    return {name: of_each_class(name, margins) for name in ("precision", "recall", "f1")}


def _scores_at(values: dict[str, Any], at: int) -> dict[str, float | None]:
    return {name: float(each[at]) if np.isfinite(each[at]) else None for name, each in values.items()}


def class_table(
    table: Cells, old: Margins | None, names: list[str], *, is_ranked: bool = False
) -> list[dict[str, Any]]:
    """In their own order, or the worst first: by the fall in F1, and then by F1."""
    present = np.flatnonzero(rows := table.class_totals(ROWS))
    values, before = _class_scores(table.margins()), _class_scores(old) if old else {}
    if is_ranked or old or len(present) > _LARGEST_MATRIX:
        ranks = np.array([values["f1"], values["f1"] - before.get("f1", 0)])
        present = present[np.lexsort(ranks[:, present])[:_MOST_CLASSES]]
    return [
        {
            "label": names[at],
            "rows": int(rows[at]),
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
