"""The classes of a model that gives a row several labels."""

from __future__ import annotations

from collections.abc import Sequence
from contextlib import suppress

from .._errors import InputError
from .._measures.evaluation import ALL_ROWS, Evaluation
from .._metrics.options import Options
from .._records import Detail
from .._spec.model import Question
from .classification import class_table
from .curves import hardest_curves


def want(evaluation: Evaluation, gated: Sequence[Question]) -> None:
    with suppress(InputError):
        evaluation.want(
            [evaluation.setup.counts(ALL_ROWS, evaluation.setup.decisions(_cut(evaluation, gated)))]
        )


def _cut(evaluation: Evaluation, gated: Sequence[Question]) -> Options:
    """The model's own labels, or else those at a gate's cutoff."""
    choices = [Options(), *(Options(cutoff=each.options.cutoff) for each in gated)]
    return next(filter(evaluation.setup.can_decide, choices), Options())


def draw(evaluation: Evaluation, gated: Sequence[Question]) -> Detail:
    exhibits: Detail = {"class_count": len(evaluation.classes)}
    with suppress(InputError):
        decisions = evaluation.setup.decisions(_cut(evaluation, gated))
        cells, names = evaluation.tables(ALL_ROWS, decisions).cells.each_slice[0], evaluation.classes.labels
        old = cells.margins(1) if len(decisions) == 2 else None
        exhibits["classes"] = class_table(cells, old, list(map(str, names)), is_ranked=True)
        exhibits["cutoff"] = next(iter(decisions[0].cutoffs), None)
    with suppress(InputError):
        exhibits["curves"] = hardest_curves(evaluation.scored_rows(ALL_ROWS)[0])
    return exhibits
