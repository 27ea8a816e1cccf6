"""One pass over a source, and the measures that its summaries give."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import cache, cached_property
from typing import Any, TypeVar

import numpy as np

from .._data.batch import Memory, Output, Reading, Source, all_weights_zero
from .._data.coded import Coded
from .._errors import InputError, MissingInputError
from .._formulas.regression import FORMULAS
from .._formulas.scores import OF_ORDER
from .._spec.labels import Not, label_order
from .._spec.model import Model, Options, Question, Scope
from .._spec.registry import Task
from .._summaries.decisions import Decision
from .._summaries.plan import (
    MAX_UNGATED_SCORES,
    ErrorSums,
    Key,
    LabelCounts,
    Plan,
    Request,
    ScoreCounts,
    in_scope,
    rows_by_key,
)
from .._summaries.tally import ROWS, WEIGHT
from .._text import quoted, slice_name
from .classes import Classes
from .custom import CustomMeasure
from .custom_inputs import custom_inputs
from .labels import LabelMeasure
from .means import RegressionMeasure
from .measure import Measure, Subject, support_of
from .scores import OrderMeasure, ProbabilityMeasure, ScoredRows
from .setup import Setup
from .tables import Tables, as_classes, confusion_tables

S = TypeVar("S")
_Found = Iterator[tuple[Key, int | None, Measure]]


class Study:
    """Answers the questions that it was made with.

    ``extras`` are asked only to be shown, so they may go unanswered where they would cost too much memory.
    """

    def __init__(
        self,
        setup: Setup,
        task: Task,
        questions: Sequence[Question],
        extras: Sequence[Question] = (),
        *,
        requests: Sequence[Request[Any]] = (),
        intervals: bool = True,
    ) -> None:
        self.setup, self.task, self.source = setup, task, setup.source
        self._intervals = intervals
        self._scored_scopes = {question.scope for question in questions if question.metric.family == "scores"}
        self._terms: dict[Scope, dict[str, None]] = {Scope(): {}}
        asked = [*questions, *extras]
        for question in asked:
            if question.metric.family == "regression":
                terms = FORMULAS[question.metric.name].terms
                self._terms.setdefault(question.scope, {}).update(dict.fromkeys(terms))
        self.tables, self.scored_rows = cache(self._tables), cache(self._scored_rows)

        planned = [self._whole, *requests]
        for question in asked:
            # What cannot be planned raises again when it is asked, where the gate can answer for it.
            with suppress(InputError):
                planned += self._requests(question)
        reading = reading_for(task, asked)
        self._summaries = self.source.fold(reading, Plan(tuple(dict.fromkeys(planned))))
        self.rows = self._count_rows()
        if task == "classification":
            self.classes = self._checked_classes()

    @classmethod
    def of(cls, source: Source, model: Model, question: Question) -> Study:
        """For one value, with nothing beside it."""
        assert question.metric.task is not None
        return cls(Setup(source, model), question.metric.task, [question], intervals=False)

    @cached_property
    def _whole(self) -> Request[Any]:
        """The summary of all rows, which every study has."""
        if self.task == "regression":
            return self._error_sums(Scope(), self.source.sides[0].has_pred)
        try:
            return LabelCounts(Scope(), self.setup.decisions(Options()))
        except InputError:
            return LabelCounts(Scope(), ())

    def _error_sums(self, scope: Scope, has_pred: bool = True) -> ErrorSums:
        if not has_pred:
            return ErrorSums(scope, 0, (), self._intervals)
        return ErrorSums(scope, self.setup.sides_with("y_pred"), tuple(self._terms[scope]), self._intervals)

    def _score_counts(self, scope: Scope) -> ScoreCounts:
        return ScoreCounts(scope, self.setup.sides_with("y_score"), scope in self._scored_scopes)

    def _requests(self, question: Question) -> list[Request[Any]]:
        family, scope = question.metric.family, question.scope
        if family == "regression":
            return [self._error_sums(scope)]
        if family == "scores":
            return [self._score_counts(scope)]
        if family == "custom":
            return []
        options = self.setup.typed_options(question.options)
        labels = self.setup.score_labels[0] if self._cuts_each_class(question) else [options.pos_label]
        return [
            LabelCounts(scope, self.setup.decisions(replace(options, pos_label=label))) for label in labels
        ]

    def _cuts_each_class(self, question: Question) -> bool:
        return (
            question.per_class
            and question.options.cutoff is not None
            and self.source.sides[0].score_width > 1
        )

    def _count_rows(self) -> int:
        whole = self.whole
        if self.task == "regression":
            rows, weight = whole[()].rows, whole[()].totals[0]
        else:
            rows, weight = int(whole.mass[ROWS].sum()), whole.mass[WEIGHT].sum()
        if not weight:
            raise all_weights_zero(rows)
        return int(rows)

    def _checked_classes(self) -> Classes:
        """Faults in these are the input's and not one gate's, so they raise here."""
        _, truth, *decided = self.whole.keys
        named = [
            [label for label in key.values if not isinstance(label, Not)] if side.has_pred else []
            for key, side in zip(decided, self.source.sides, strict=False)
        ]
        for predicted in named[1:]:
            Classes(truth.values, predicted, self.setup.labels)
        classes = Classes(
            truth.values, named[0] if named else (), self.setup.labels, self.setup.options.pos_label
        )
        for side, labels in enumerate(self.setup.score_labels):
            if len(labels) > 1:
                self.setup.score_columns(side, classes)
        return classes

    @property
    def whole(self) -> Any:
        return self._summaries[self._whole]

    def summary(self, request: Request[S]) -> S:
        self._check_scope(request.scope, request in self._summaries)
        summary: S = self._summaries[request]
        return summary

    def _check_scope(self, scope: Scope, has_rows: bool) -> None:
        for name in scope.columns:
            if name in self.source.absent:
                raise MissingInputError(self.source.absent[name])
        if not has_rows:
            raise MissingInputError(f"no row has {slice_name(dict(scope.where))}. Check the values in where.")

    def subjects(self, question: Question) -> list[Subject]:
        """A measure for each slice and class, in their order."""
        question = replace(question, options=self.setup.typed_options(question.options))
        measures = {
            "regression": self._regression_measures,
            "labels": self._label_measures,
            "scores": self._score_measures,
            "custom": self._custom_measures,
        }[question.metric.family](question)
        scope = question.scope
        return [
            Subject(
                {**dict(scope.where), **dict(zip(scope.by, key, strict=True))} or None,
                None if position is None else self.classes.labels[position],
                measure,
            )
            for key, position, measure in sorted(
                measures, key=lambda found: tuple(map(label_order, found[0]))
            )
        ]

    def measure(self, question: Question) -> Measure:
        (subject,) = self.subjects(question)
        return subject.measure

    def _targets(self, question: Question) -> list[tuple[int | None, int | str | None]]:
        """The class that each entry is listed under, and what its measure is about."""
        if question.per_class:
            return [(position, position) for position in range(len(self.classes))]
        if question.options.pos_label is not None:
            self.classes.position(question.options.pos_label)
        return [(None, self.classes.target(question.options) if question.metric.by_class else None)]

    def _regression_measures(self, question: Question) -> _Found:
        for key, moments in self.summary(self._error_sums(question.scope)).items():
            yield key, None, RegressionMeasure(question.metric, question.options, moments)

    def _label_measures(self, question: Question) -> _Found:
        for position, target in self._targets(question):
            options = question.options
            if position is not None and self._cuts_each_class(question):
                options = replace(options, pos_label=self.classes.labels[position])
            tables = self.tables(question.scope, self.setup.decisions(options))
            if tables.focus is not None and target != tables.focus:
                raise MissingInputError(
                    f"a cutoff only tells class {quoted(self.classes.labels[tables.focus])} from the rest. "
                    "Pass y_pred for the other classes, or set the cutoff only on that class's gates."
                )
            unused_cutoff = self.setup.unused_cutoff(options)
            for key, table in tables.by_slice.items():
                support = support_of(question, target, table.class_rows)
                measure = LabelMeasure(
                    question.metric, options, table, self.classes, tables.strays, target, support
                )
                measure.unused_cutoff = unused_cutoff
                yield key, position, measure

    def _tables(self, scope: Scope, decisions: tuple[Decision, ...]) -> Tables:
        for side, decision in enumerate(decisions):
            self._check_columns(side, decision)
        return confusion_tables(self.summary(LabelCounts(scope, decisions)), self.classes, decisions)

    def _check_columns(self, side: int, decision: Decision) -> None:
        if decision.labels:
            self.setup.score_columns(side, self.classes)

    def decided(self, side: int, options: Options, output: Output) -> Coded:
        """Each row's predicted label."""
        if self.task == "regression":
            raise MissingInputError(
                "there are no classes, as the task is regression. Pass y_pred, and no cutoff."
            )
        decision = self.setup.decision(side, options)
        self._check_columns(side, decision)
        return as_classes(decision.apply(output), self.classes)

    def _score_measures(self, question: Question) -> _Found:
        metric, options = question.metric, question.options
        by_slice = self.scored_rows(question.scope)
        if (
            metric.name == "roc_auc"
            and self.source.sides[0].score_width > 1
            and self.classes.positive is None
        ):
            # With a column for each class, two classes mirror each other and neither need be named.
            options = options.over(Options(average="macro"))
        for position, target in self._targets(replace(question, options=options)):
            for key, rows in by_slice.items():
                if metric.name in OF_ORDER and target is not None:
                    support = support_of(question, target, rows.class_mass[ROWS])
                    yield key, position, OrderMeasure(metric, rows, target, support)
                else:
                    yield key, position, ProbabilityMeasure(metric, rows)

    def _scored_rows(self, scope: Scope) -> dict[Key, ScoredRows]:
        tally = self.summary(self._score_counts(scope))
        if tally is None:
            raise MissingInputError(
                "it is left out to save memory: "
                f"no gate needs the scores, and they are over {MAX_UNGATED_SCORES:,}."
            )
        groups, truth = tally.keys
        positions = [self.classes.index.find(label) or 0 for label in truth.values]
        true = (
            truth.codes if positions == list(range(len(positions))) else np.array(positions).take(truth.codes)
        )
        columns = [self.setup.score_columns(side, self.classes) for side in range(len(tally.scores))]
        return {
            key: ScoredRows(
                true[rows],
                [scores[rows] for scores in tally.scores],
                None if tally.mass is None else tally.mass[:, rows],
                columns,
                self.classes,
            )
            for key, rows in rows_by_key(groups).items()
        }

    def _custom_measures(self, question: Question) -> _Found:
        assert isinstance(self.source, Memory)
        found = in_scope(self.source.batch, question.scope)
        self._check_scope(question.scope, found is not None)
        assert found is not None
        batch, groups = found
        outputs = custom_inputs(self, question, batch.outputs)
        truth, weights = batch.truth.original, batch.weights
        for key, rows in rows_by_key(groups).items():
            chosen = [output[rows] for output in outputs]
            yield (
                key,
                None,
                CustomMeasure(
                    question.metric, truth[rows], chosen, None if weights is None else weights[rows]
                ),
            )


def reading_for(task: Task, questions: Iterable[Question]) -> Reading:
    slices = dict.fromkeys(name for question in questions for name in question.scope.columns)
    return Reading(task == "regression", tuple(slices))
