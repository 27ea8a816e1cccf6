"""Scores where a row may have several classes: a column for each class, and each is cut on its own."""

from __future__ import annotations

from functools import cached_property

from ..._estimates.classes import Classes
from ..._metrics.base import OperatingPoint
from ..._spec.labels import Label
from ..._spec.model import MetricQuery, Scope
from ..._stats.counts import CountStatistic, IndicatorCounts
from ..._stats.decisions import Decision
from .cutoffs import NEEDS_CUTOFF, Cutoff, CutoffSetup


class MultilabelSetup(CutoffSetup):
    """The setup of a multilabel task, whose ``read`` has ordered the scores as the truth's columns."""

    @cached_property
    def score_labels(self) -> tuple[tuple[Label, ...], ...]:
        return tuple(self.label_columns if schema.score_width else () for schema in self.source.schemas)

    def score_columns(self, side: int, classes: Classes) -> dict[int, int]:
        return {position: position for position in range(len(self.score_labels[side]))}

    def needs_probabilities(self, side: int) -> bool:
        return False  # a sigmoid keeps the order of each column

    def cuts_each_class(self, query: MetricQuery) -> bool:
        return False  # one decision already cuts every column

    def counts(self, scope: Scope, decisions: tuple[Decision, ...]) -> CountStatistic:
        return IndicatorCounts(scope, decisions)

    def _why_scores_do_not_decide(self, side: int, cutoff: Cutoff | None) -> str:
        if isinstance(cutoff, OperatingPoint):
            return (
                "a cutoff that is found from the data is of one class, and the task is multilabel. "
                "Give a number."
            )
        return NEEDS_CUTOFF if cutoff is None else ""

    def _cut(self, side: int, cutoff: Cutoff, pos_label: Label) -> Decision:
        assert not isinstance(cutoff, OperatingPoint)  # `_why_scores_do_not_decide` has ruled it out
        # The one cutoff applies to every column, so `pos_label` plays no part.
        return Decision(self.score_labels[side], cutoffs=(cutoff,))
