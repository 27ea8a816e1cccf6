"""From a tally of labels as they came to a confusion table for each slice."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from .._data.coded import Coded
from .._spec.labels import Label, Not, label_order
from .._summaries.confusion import Confusion
from .._summaries.decisions import Decision
from .._summaries.plan import Key, rows_by_key
from .._summaries.tally import Tally
from .classes import Classes


class Tables(NamedTuple):
    by_slice: dict[Key, Confusion]
    strays: list[Label]  # the predicted labels that are no class
    focus: int | None  # where a cutoff set one of many classes against the rest, that class


def as_classes(decided: Coded, classes: Classes) -> Coded:
    """With the classes' own labels, and with "not this class" as the other one where there are two."""

    def label(value: Label) -> Label:
        if isinstance(value, Not):
            at = classes.position(value.label)
            return classes.labels[1 - at] if len(classes) == 2 else Not(classes.labels[at])
        found = classes.index.find(value)
        return value if found is None else classes.labels[found]

    return decided.relabel(label)


def confusion_tables(tally: Tally, classes: Classes, decisions: Sequence[Decision]) -> Tables:
    groups, truth, *decided = tally.keys
    sides = [as_classes(key, classes) for key in decided]
    predicted_labels = {label for side in sides for label in side.values}
    strays = sorted(
        (label for label in predicted_labels if classes.index.find(label) is None), key=label_order
    )
    beyond = {label: position for position, label in enumerate(strays, len(classes))}
    columns = [
        key.lookup(lambda label: beyond.get(label, classes.index.find(label)), np.intp)
        for key in (truth, *sides)
    ]
    cuts = [each.labels[each.column] for each in decisions if each.cutoff is not None]
    cuts += [label.label for label in strays if isinstance(label, Not)]
    focus = classes.position(cuts[0]) if cuts and len(classes) > 2 else None
    # In one order whatever the order of rows and batches, so that resampling gives the same interval.
    order = np.lexsort(columns[::-1])
    assert tally.mass is not None
    mass, size = tally.mass[:, order], max(2, len(classes) + len(strays))
    true, *predicted = (column[order] for column in columns)
    by_slice = {
        key: Confusion(true[cells], tuple(side[cells] for side in predicted), mass[:, cells], size)
        for key, cells in rows_by_key(groups[order]).items()
    }
    return Tables(by_slice, strays, focus)
