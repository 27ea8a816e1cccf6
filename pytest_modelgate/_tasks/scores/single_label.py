"""Scores where a row has one class: one column for the positive class, or a column for each class."""

from __future__ import annotations

from functools import cached_property

import numpy as np

from ..._common.errors import InputError, MissingSettingError
from ..._common.text import counted, listed, quoted
from ..._data.batch import OutputSchema
from ..._data.coded import constant
from ..._data.nested import Nested
from ..._estimates.classes import Classes, check_sorted, check_truth
from ..._metrics.base import OperatingPoint
from ..._spec.labels import Label, LabelIndex, label_order
from ..._spec.model import MetricQuery, Scope
from ..._stats.counts import CountStatistic, LabelCounts
from ..._stats.decisions import Decision, find_cutoff, is_class
from ..._stats.samples import TrueLabels
from ..._stats.statistic import Pass
from .cutoffs import NEEDS_CUTOFF, Cutoff, CutoffSetup

_USUAL_POSITIVE = 1  # the class that a cutoff applies to where no pos_label is set


class SingleLabelSetup(CutoffSetup):
    """The setup of classification. Tasks without classes have it too, and never ask it for a decision."""

    # Which class each column is of

    @cached_property
    def score_labels(self) -> tuple[tuple[Label, ...], ...]:
        return tuple(self._score_labels(schema) for schema in self.source.schemas)

    def _score_labels(self, schema: OutputSchema) -> tuple[Label, ...]:
        """Return the class of each of one model's columns of scores.

        A single column is of ``pos_label``, so its class is None where that is not set.
        """
        names = schema.score_names
        if names and schema.names_are_classes:  # other headers may be anything, such as "p0" and "p1"
            return names
        if schema.score_width <= 1:
            return (self.options.pos_label,) if schema.score_width else ()
        # Batches are read once, so their classes are not known yet. If the true labels are text, the headers
        # are trusted to be the classes.
        cannot_know_classes = not (self.source.is_repeatable or self.labels)
        if names and cannot_know_classes and not self.source.head().truth.is_numeric:
            return names
        classes = self._classes_of_columns(schema)
        if names and any(classes.index.find(name) is not None for name in names):
            return names  # `score_columns` refuses them if some class has no column

        # The headers name no class, so the columns follow the classes' order.
        spelled = {str(label).casefold() for label in classes.labels}
        if names and any(str(name).casefold() in spelled for name in names):
            raise InputError(
                f"y_score's columns {listed(names)} differ in letter case from the classes "
                f"{listed(classes.labels)}. Name each column exactly as its class."
            )
        if schema.score_width != len(classes):
            raise InputError(
                f"y_score has {schema.score_width} columns, but there are "
                f"{counted(len(classes), 'class', 'classes')}"
                f" ({listed(classes.labels)}). "
                "Pass labels= with the class of each column, as in model.classes_."
            )
        if not self.labels and schema.truth_names:
            check_sorted(schema.truth_names)
        return tuple(classes.labels)

    def _classes_of_columns(self, schema: OutputSchema) -> Classes:
        """Return the classes that unnamed columns of scores stand for. It may take a pass over the rows."""
        # `self.labels` is the user's setting, and `truth_names` are the headers of a one-hot truth.
        if labels := self.labels or schema.truth_names:
            return Classes(truth=(), labels=labels)
        if not self.source.is_repeatable:
            first_truth = self.source.head().truth
            is_one_hot = isinstance(first_truth, Nested)  # and without headers, or it would have truth_names
            if first_truth.is_numeric or is_one_hot:
                # The classes are 0, 1, 2 and so on, as a network's are. Any other label is refused later.
                return Classes(range(schema.score_width))
            raise InputError(
                "batches are read once, so the class of each column of y_score must be given. Pass labels."
            )
        truth = sorted(self._true_labels, key=label_order)
        if len(truth) != schema.score_width:
            # Padding or a missing value may be why the counts differ. Its error says more than the caller's.
            check_truth(truth, predicted=())
        return Classes(truth)

    @cached_property
    def _true_labels(self) -> frozenset[Label]:
        (labels,) = self.source.fold(Pass(statistics=(TrueLabels(Scope()),)))
        return frozenset(labels)

    def score_columns(self, side: int, classes: Classes) -> dict[int, int]:
        labels = self.score_labels[side]
        if labels == (None,):  # one column of scores, and no pos_label to say whose
            if classes.default_positive is None:
                raise classes.needs_pos_label("on the call or the model, to say which class y_score is of")
            return {classes.default_positive: 0}
        if len(labels) == 1:
            position = classes.position(labels[0])
            for name in self.source.schemas[side].score_names or ():
                # Only text counts, as pandas gives the header 0 to a column that has no name.
                spells_a_class = isinstance(name, str) and name in classes.labels
                if spells_a_class and name != classes.labels[position]:
                    raise InputError(
                        f"y_score is named after class {quoted(name)}, but pos_label is {quoted(labels[0])}. "
                        f"Give the scores of {quoted(labels[0])}, or a mapping from class to column."
                    )
            return {position: 0}
        positions = ((classes.index.find(label), column) for column, label in enumerate(labels))
        columns = {position: column for position, column in positions if position is not None}
        if lacking := [label for position, label in enumerate(classes.labels) if position not in columns]:
            raise InputError(
                f"y_score has columns for {listed(labels)}, but none for {listed(lacking)}. "
                "Name a column after each class, or pass labels."
            )
        return columns

    # How a cutoff makes labels

    def needs_probabilities(self, side: int) -> bool:
        schema = self.source.schemas[side]
        # An estimator's two columns come from one score, so a softmax would not reorder the rows.
        is_mirrored = schema.is_fitted and schema.score_width == 2
        has_logits_setting = schema.logits is not None or self.model.logits is not None
        return schema.score_width > 1 and not (is_mirrored or has_logits_setting)

    def cuts_each_class(self, query: MetricQuery) -> bool:
        has_column_for_each = self.source.schemas[0].score_width > 1
        return query.per_class and query.options.cutoff is not None and has_column_for_each

    def counts(self, scope: Scope, decisions: tuple[Decision, ...]) -> CountStatistic:
        return LabelCounts(scope, decisions)

    def _why_scores_do_not_decide(self, side: int, cutoff: Cutoff | None) -> str:
        # Of several columns, the highest wins.
        return NEEDS_CUTOFF if cutoff is None and self.source.schemas[side].score_width == 1 else ""

    def _cut(self, side: int, cutoff: Cutoff, pos_label: Label) -> Decision:
        labels = self.score_labels[side]
        # One column of scores, and no pos_label to say whose. The classes are not known before the pass.
        if labels == (None,):
            labels = (_USUAL_POSITIVE,)
        column = _cut_column(labels, pos_label)
        # With this flag, the decision refuses scores that are no probabilities. A stored baseline is exempt,
        # as that error would stop the run that is to replace it.
        needs_probabilities = self.needs_probabilities(side) and not self.source.schemas[side].is_stored
        if not isinstance(cutoff, OperatingPoint):
            return Decision(labels, column, cutoffs=(cutoff,), needs_probabilities=needs_probabilities)
        cutoffs = self._found_cutoffs(side, cutoff, column, labels[column])
        return Decision(labels, column, cutoffs, target=cutoff, needs_probabilities=needs_probabilities)

    def _found_cutoffs(
        self, side: int, target: OperatingPoint, column: int, positive: Label
    ) -> tuple[float, ...]:
        """Return, for each run, the cutoff on one column of scores that meets the target."""
        batch = self.source.load(f"the cutoff for {target}").batch
        scores = batch.outputs[side].order_scores  # in y_score, confident logits would tie at 0 or 1
        assert scores is not None
        is_positive = is_class(batch.truth.labels, positive)
        weights = np.ones(len(batch)) if batch.weights is None else batch.weights
        runs = batch.runs or constant(None, len(batch))  # without runs, all rows are one run
        cutoffs = []
        for code in range(len(runs.values)):
            rows = (runs.codes == code) & (weights > 0)
            if rows.any():
                cutoffs.append(find_cutoff(target, scores[rows, column], is_positive[rows], weights[rows]))
            else:
                cutoffs.append(np.inf)  # a run with no weight keeps its place, and flags no row
        return tuple(cutoffs)


def _cut_column(labels: tuple[Label, ...], pos_label: Label) -> int:
    """Return the column of scores that a cutoff applies to. ``labels`` is each column's class."""
    if len(labels) == 1:
        return 0
    positive = _USUAL_POSITIVE if pos_label is None and len(labels) == 2 else pos_label
    column = LabelIndex(labels).find(positive)
    if column is None:
        problem = "is needed" if pos_label is None else f"{quoted(pos_label)} must name a class"
        raise MissingSettingError(f"pos_label {problem} for the cutoff. Set it to one of {listed(labels)}.")
    return column
