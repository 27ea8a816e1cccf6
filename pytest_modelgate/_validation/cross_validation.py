"""A model's gates, applied to the mean over folds."""

from __future__ import annotations

from functools import partial
from typing import Any

from .._api.arguments import checked_name, configured_model
from .._api.entry import entry
from .._errors import InputError, MissingInputError
from .._gates.check import Check
from .._gates.judge import Judge
from .._gates.results import Result
from .._gates.shown import Shown, shown_questions
from .._measures.measure import Subject
from .._measures.study import Study
from .._progress import progress
from .._records import Detail
from .._run import is_reported
from .._spec.model import Gate, Model, Question
from .fitting import Dataset, check_estimator
from .folds import Folds, Protocol

_MOST_DRAWN_METRICS = 6


@entry
def cross_validate(
    model: str,
    estimator: Any,
    X: Any,
    y: Any,
    *,
    folds: int = 5,
    repeats: int = 1,
    seed: int = 0,
    cv: Any = None,
    case: str | None = None,
) -> Result:
    """Fit a fresh copy of the estimator on each fold, and apply the model's gates to the mean over folds.

    ``cv`` takes a scikit-learn splitter or ``(train, test)`` pairs, for groups and time series.
    """
    found, case = configured_model(model), checked_name("case", case)
    check_estimator(estimator, "estimator")
    questions = [gate.question.under(found.options) for gate in found.gates]
    splitting = {"folds": folds, "repeats": repeats, "seed": seed, "cv": cv}
    protocol = Protocol(found, questions, Dataset(X, y), estimator, splitting)
    asked = shown_questions(found, protocol.task, found.gates, has_rows=True)
    with progress() as show:
        fitted = Folds(
            protocol, estimator, [*questions, *asked.values()], with_train=True, name=model, show=show
        )

    gates = [
        result
        for gate in found.gates
        for result in Judge(gate, found).verdicts(partial(_subjects, fitted, found, gate))
    ]
    shown = Shown(asked, fitted.measure)
    each = [Shown(asked, study.measure).result(found, study.rows) for study in fitted.test]
    result = shown.result(found, protocol.data.rows, gates=gates, case=case, folds=each)
    return Check(result, _detail(protocol, fitted, shown) if is_reported() else {}).conclude()


def _subjects(fitted: Folds, model: Model, gate: Gate) -> list[Subject]:
    if gate.rule not in ("min", "max", "max_overfit"):
        raise MissingInputError(
            f"{gate.rule} is not supported in cross-validation. Gate it on a test set, with check."
        )
    return fitted.subjects(gate.question.under(model.options), versus_train=gate.rule == "max_overfit")


def _value(study: Study, question: Question) -> float | None:
    try:
        return study.measure(question).value()
    except InputError:
        return None


def _detail(protocol: Protocol, fitted: Folds, shown: Shown) -> Detail:
    model = protocol.model
    gated = dict.fromkeys(
        gate.name if gate.name in shown.metrics else gate.question.metric.name for gate in model.gates
    )
    return {
        "description": model.description,
        "task": protocol.task,
        "confidence": model.options.level,
        "metrics": shown.facts(None, fitted.train_measure),
        "fold_count": len(protocol.pairs),
        "folds": {
            name: {
                "train": [_value(study, shown.questions[name]) for study in fitted.train],
                "test": [_value(study, shown.questions[name]) for study in fitted.test],
            }
            for name in [name for name in gated if name in shown.metrics][:_MOST_DRAWN_METRICS]
        },
    }
