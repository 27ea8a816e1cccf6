"""The charts of a model that gives a row several labels: its classes, and the curves of the hardest."""

from __future__ import annotations

from collections.abc import Sequence
from contextlib import suppress

from ..._common.errors import InputError
from ..._estimates.confusion_tables import confusion_tables
from ..._estimates.estimates import CANDIDATE, REFERENCE
from ..._estimates.evaluation import Evaluation
from ..._estimates.request import Request
from ..._estimates.scored_rows import scored_rows
from ..._estimates.setup import Setup
from ..._metrics.base import Options
from ..._records.charts import Chart
from ..._spec.model import ALL_ROWS, MetricQuery
from ..._stats.counts import ROWS
from ..._stats.decisions import Decision
from ..charts.class_table import class_table
from ..charts.curves import hardest_class_curves


def _decisions(setup: Setup, gated: Sequence[MetricQuery]) -> tuple[Decision, ...]:
    """Return how the candidate picks its labels, and how the baseline does if it gives any.

    The model's own settings decide, or else the cutoff of the first gate that has one. If neither can, this
    raises an ``InputError``. ``gated`` are the queries of the model's gates.
    """
    own_settings = Options()  # empty options leave it to the model's y_pred or cutoff
    at_gates_cutoffs = [Options(cutoff=query.options.cutoff) for query in gated]
    usable = filter(setup.can_decide, [own_settings, *at_gates_cutoffs])
    return setup.decisions(next(usable, own_settings))


def request_statistics(request: Request, gated: Sequence[MetricQuery]) -> None:
    """Ask for the confusion counts of each class, if labels can be picked."""
    with suppress(InputError):
        request.want([request.setup.counts(ALL_ROWS, _decisions(request.setup, gated))])


def make_charts(evaluation: Evaluation, gated: Sequence[MetricQuery]) -> list[Chart]:
    """Return the table of classes if labels can be picked, and curves if there are scores.

    A chart whose input is missing raises an ``InputError``, and is left out.
    """
    drawn = []
    with suppress(InputError):
        decisions = _decisions(evaluation.setup, gated)
        cells = confusion_tables(evaluation, ALL_ROWS, decisions).matrices.by_slice[0]
        baseline_gives_labels = len(decisions) == 2
        old_counts = cells.class_counts(REFERENCE) if baseline_gives_labels else None
        names = list(map(str, evaluation.classes.labels))
        cutoffs = decisions[CANDIDATE].cutoffs  # none if y_pred decides, and else one for all classes
        remark = f"Labels are taken at cutoff {cutoffs[0]:g}." if cutoffs else ""
        drawn += class_table(
            cells.class_counts(),
            old_counts,
            support=cells.class_totals(ROWS),  # the rows that truly have each class, whatever their weights
            names=names,
            class_count=len(names),
            is_multilabel=True,
            remark=remark,
        )
    with suppress(InputError):
        scores = scored_rows(evaluation, ALL_ROWS)[0]  # ALL_ROWS has one slice
        drawn += hardest_class_curves(scores)
    return drawn
