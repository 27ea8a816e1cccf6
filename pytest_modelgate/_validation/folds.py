"""One estimator's studies on every fold, and the means over them."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

from .._data.coded import Array
from .._errors import InputError, MissingInputError
from .._gates.engine import against_train
from .._measures.combined import FoldMean
from .._measures.measure import Measure, Subject
from .._measures.setup import Setup, stated_task
from .._measures.study import Study
from .._spec.model import Model, Question
from .._spec.registry import Task
from .fitting import Dataset, blamed, score_method
from .splits import kfold


class Protocol:
    """The task, the classes and the splits, which every candidate shares."""

    def __init__(
        self,
        model: Model,
        questions: Sequence[Question],
        data: Dataset,
        estimator: Any,
        splitting: dict[str, Any],
    ) -> None:
        self.data = data
        self.task: Task = stated_task(model, questions) or (
            "classification"
            if model.labels or score_method(estimator) or not data.truth.is_numeric
            else "regression"
        )
        self.classes = data.classes() if self.task == "classification" else None
        self.model = replace(model, labels=model.labels or (tuple(self.classes) if self.classes else None))
        cv = splitting.pop("cv")
        self.pairs: list[tuple[Array, Array]]
        self.repeats, self.folds = 1, None
        if cv is None:
            self.pairs = kfold(data.truth.data, stratify=self.classes is not None, **splitting)
            self.repeats, self.folds = int(splitting["repeats"]), int(splitting["folds"])
        elif splitting != {"folds": 5, "repeats": 1, "seed": 0}:
            raise InputError("cv decides the splits, so folds, repeats and seed have no effect. Remove them.")
        else:
            self.pairs = data.splits(cv)


class Folds:
    def __init__(
        self,
        protocol: Protocol,
        estimator: Any,
        questions: Sequence[Question],
        *,
        with_train: bool,
        name: str,
        show: Callable[[str], None],
    ) -> None:
        """``name`` starts the lines of progress and of errors."""
        self._protocol = protocol
        self.test: list[Study] = []
        self.train: list[Study] = []
        data, total = protocol.data, len(protocol.pairs)
        has_cutoff = protocol.model.options.cutoff is not None
        for number, (train, test) in enumerate(protocol.pairs, 1):
            show(f"modelgate: {name}, fold {number} of {total}")
            for studies, rows in [(self.test, test), (self.train, train)][: 1 + with_train]:
                with blamed(f"{name}, fold {number} of {total}"):
                    if rows is test:
                        fitted = data.fit(estimator, train)
                    source = data.predict(
                        fitted, rows, train, protocol.classes, has_cutoff=has_cutoff
                    )._source
                    studies.append(Study(Setup(source, protocol.model), protocol.task, questions))

    def subjects(self, question: Question, *, versus_train: bool = False) -> list[Subject]:
        if question.scope.columns:
            raise MissingInputError(
                "by and where are not supported in cross-validation. Gate slices on a test set."
            )
        if question.metric.uses == "y_score" and not all(s.source.sides[0].score_width for s in self.test):
            raise MissingInputError(
                "the estimator gives no score for each class. It needs predict_proba or decision_function."
            )
        each = [study.subjects(question) for study in self.test]
        if versus_train:
            each = [
                against_train(subjects, train, question)
                for subjects, train in zip(each, self.train, strict=True)
            ]
        return [
            same[0]._replace(measure=self._mean([one.measure for one in same]))
            for same in zip(*each, strict=True)
        ]

    def measure(self, question: Question) -> Measure:
        (subject,) = self.subjects(question)
        return subject.measure

    def train_measure(self, question: Question) -> Measure:
        return self._mean([study.measure(question) for study in self.train])

    def _mean(self, measures: Sequence[Measure]) -> Measure:
        support = sum(measure.support for measure in measures) // self._protocol.repeats
        return FoldMean(measures, self._protocol.folds, support)
