"""What must be settled before the rows are summarised: the task, and which class each score column is of."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import replace
from functools import cached_property
from typing import Any, TypeVar

from .._data.batch import Reading, Side, Source
from .._errors import InputError, MissingInputError, PosLabelError
from .._spec.labels import Label, LabelIndex, Typed
from .._spec.model import Model, Options, Question, Scope
from .._spec.registry import Task
from .._summaries.decisions import Decision
from .._summaries.glimpses import FEW_VALUES, Glance, Glances
from .._summaries.plan import LabelCounts, Plan, Request
from .._text import counted, listed, quoted
from .classes import Classes

S = TypeVar("S")


def stated_task(model: Model, questions: Iterable[Question]) -> Task | None:
    """With metrics of both kinds, as for ordinal classes, the labels are classes that are also numbers."""
    tasks = {question.metric.task for question in questions} - {None}
    return model.task or ("classification" if "classification" in tasks else next(iter(tasks), None))


def task_from(truth: Glance, predicted: Glance) -> Task | None:
    if any(glance.has_text and glance.has_fractions for glance in (truth, predicted)):
        return "regression"  # which will name the first value that is no number
    if all(
        glance.has_text or (not glance.has_fractions and len(glance.values) <= FEW_VALUES)
        for glance in (truth, predicted)
    ):
        return "classification"
    if predicted.has_fractions and len(truth.values) > 2 and not (truth.has_text or predicted.has_text):
        return "regression"
    return None


def resolve_task(source: Source, model: Model, questions: Iterable[Question]) -> Task:
    questions = list(questions)
    if task := stated_task(model, questions):
        return task
    if source.sides[0].score_width or model.labels:
        return "classification"
    glances = _collect(source, Glances(Scope()))
    if task := task_from(*glances):
        return task
    if questions:  # only the user's own metrics are gated, and they take the values as they are
        return "classification" if any(glance.has_text for glance in glances) else "regression"
    raise InputError(
        "these values could be classes or quantities. Pass task='classification' or task='regression', or, "
        "in assert_no_overfit, metric=. Probabilities go in y_score."
    )


def _collect(source: Source, request: Request[S]) -> S:
    summary: S = source.fold(Reading(as_numbers=False), Plan((request,)))[request]
    return summary


class Setup:
    def __init__(self, source: Source, model: Model) -> None:
        self.source = source
        self.labels = model.labels and tuple(map(self.typed, model.labels))
        self.options = self.typed_options(model.options)

    def typed(self, label: Label) -> Label:
        """A file's labels were typed too, so text matches what it spells there."""
        return Typed(label) if self.source.from_text and isinstance(label, str) else label

    def typed_options(self, options: Options) -> Options:
        return replace(options, pos_label=self.typed(options.pos_label))

    @cached_property
    def _classes(self) -> Classes:
        """This takes a pass of its own, which only columns of scores that do not state their classes need."""
        if self.labels:
            return Classes((), labels=self.labels)
        return Classes(_collect(self.source, LabelCounts(Scope(), ())).keys[1].values)

    @cached_property
    def score_labels(self) -> list[tuple[Label, ...]]:
        """For each model, the class of each column of scores. None stands for the default positive class."""
        return [self._score_labels(side) for side in self.source.sides]

    def _score_labels(self, side: Side) -> tuple[Label, ...]:
        names = side.score_names
        if names and side.names_are_classes:
            return names
        if side.score_width <= 1:
            return (self.options.pos_label,) * side.score_width
        classes = self._classes
        if names and any(classes.index.find(name) is not None for name in names):
            return names
        spelled = {str(label).casefold() for label in classes.labels}
        if names and any(str(name).casefold() in spelled for name in names):
            raise InputError(
                f"y_score's columns {listed(names)} differ in letter case from the classes "
                f"{listed(classes.labels)}. Name each column exactly as its class."
            )
        if side.score_width != len(classes):
            raise InputError(
                f"y_score has {side.score_width} columns, but there are "
                f"{counted(len(classes), 'class', 'classes')}"
                f" ({listed(classes.labels)}). "
                "Pass labels= with the class of each column, as in model.classes_."
            )
        return tuple(classes.labels)

    def unused_cutoff(self, options: Options) -> float | None:
        """The call's or the model's, where it yields to y_pred."""
        given = self.source.sides[0]
        return (
            _first(given.cutoff, self.options.cutoff) if given.has_pred and options.cutoff is None else None
        )

    def decision(self, side: int, options: Options) -> Decision:
        """``options`` may hold a gate's own cutoff, and the class whose column it applies to."""
        given, labels = self.source.sides[side], self.score_labels[side]
        cutoff, pos_label = options.cutoff, options.pos_label
        if cutoff is None:
            if given.has_pred:
                return Decision()
            cutoff, pos_label = _first(given.cutoff, self.options.cutoff), self.options.pos_label
        if not labels:
            raise MissingInputError("a cutoff needs scores, and there are none. Pass y_score.")
        if cutoff is None:
            if len(labels) == 1:
                raise MissingInputError("there are scores but no predicted labels. Pass y_pred, or a cutoff.")
            return Decision(labels)
        if len(labels) == 1:
            return Decision((_first(labels[0], 1),), 0, cutoff)
        column = LabelIndex(labels).find(_first(pos_label, 1) if len(labels) == 2 else pos_label)
        if column is None:
            problem = "is needed" if pos_label is None else f"{quoted(pos_label)} must name a class"
            raise PosLabelError(f"pos_label {problem} for the cutoff. Set it to one of {listed(labels)}.")
        return Decision(labels, column, cutoff)

    def decisions(self, options: Options) -> tuple[Decision, ...]:
        """The candidate's, and the baseline's if it can decide."""
        candidate = self.decision(0, options)
        try:
            return (candidate, self.decision(1, options)) if len(self.source.sides) > 1 else (candidate,)
        except MissingInputError:
            return (candidate,)

    def sides_with(self, uses: str) -> int:
        """How many models have this input, counting from the candidate."""
        have = [side.has_pred if uses == "y_pred" else side.score_width > 0 for side in self.source.sides]
        if not have[0]:
            raise MissingInputError(f"there is no {uses}. Pass it, or name its column under data.")
        return sum(have)

    def score_columns(self, side: int, classes: Classes) -> dict[int, int]:
        """From each class's position to its column."""
        labels = self.score_labels[side]
        if labels == (None,):
            if classes.default_positive is None:
                raise classes.needs_pos_label("on the call or the model, to say which class y_score is of")
            return {classes.default_positive: 0}
        if len(labels) == 1:
            position = classes.position(labels[0])
            for name in self.source.sides[side].score_names or ():
                if name in classes.labels and isinstance(name, str) and name != classes.labels[position]:
                    raise InputError(
                        f"y_score is named after class {quoted(name)}, but pos_label is {quoted(labels[0])}. "
                        f"Give the scores of {quoted(labels[0])}, or a mapping from class to column."
                    )
            return {position: 0}
        found = ((classes.index.find(label), column) for column, label in enumerate(labels))
        columns = {position: column for position, column in found if position is not None}
        if lacking := [label for position, label in enumerate(classes.labels) if position not in columns]:
            raise InputError(
                f"y_score has columns for {listed(labels)}, but none for {listed(lacking)}. "
                "Name a column after each class."
            )
        return columns


def _first(value: Any, default: Any) -> Any:
    return default if value is None else value
