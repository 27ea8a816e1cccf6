"""The metrics that a result shows beside its gates."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping
from contextlib import suppress
from dataclasses import replace
from typing import Any

from .._errors import InputError, PosLabelError, UndefinedMetricError
from .._measures.measure import REFERENCE, Estimate, Measure
from .._records import Detail
from .._spec.model import Gate, Model, Options, Question
from .._spec.registry import BUILT_IN, Metric, Task, find_metric
from .._text import slice_name
from .results import Metrics, Result


def shown_questions(
    model: Model, task: Task, gates: Iterable[Gate], *, has_rows: bool, also: Iterable[Metric] = ()
) -> dict[str, Question]:
    """Every metric of the task, whatever else is gated, and the user's own names.

    A custom metric needs the rows, which a source that is read in batches does not keep.
    """
    metrics = [
        find_metric(name)
        for name, metric in BUILT_IN.items()
        if metric.task == task and (not metric.needs_option or metric.option in model.options.given())
    ]
    metrics += [metric for metric in also if metric.task in (None, task)]
    shown = {metric.name: Question(metric) for metric in metrics if has_rows or metric.family != "custom"}
    for gate in gates:
        question = gate.question
        if gate.name in (question.metric.name, *question.metric.aliases):
            # fbeta has no value but under the gate's own beta.
            options = question.options if question.metric.needs_option else Options()
            shown.setdefault(question.metric.name, Question(question.metric, options))
        else:
            shown.setdefault(
                gate.name, replace(question, scope=replace(question.scope, by=()), per_class=False)
            )
    return {name: question.under(model.options) for name, question in shown.items()}


class Shown:
    """The estimates of those questions that the input can answer."""

    def __init__(self, questions: Mapping[str, Question], measure: Callable[[Question], Measure]) -> None:
        self.questions = questions
        self.metrics = Metrics()
        self.averages: dict[str, str] = {}
        for name, question in questions.items():
            try:
                found = measure(question)
                if found.average:
                    self.averages[name] = found.average
                self.metrics[name] = found.estimate(question.options.level)
            except (UndefinedMetricError, PosLabelError) as error:
                self.metrics[name] = Estimate(None, note=str(error).replace(f"{name} is undefined: ", ""))
            except InputError:
                continue
            except Exception:
                # A user's metric that no gate asks for may be meant for other data.
                if question.metric.family != "custom":
                    raise

    def result(self, model: Model, rows: int, **parts: Any) -> Result:
        level = model.options.level
        return Result(
            self.metrics, rows=rows, model=model.name, _confidence=level, _averages=self.averages, **parts
        )

    def facts(
        self, paired: Callable[[Question], Measure] | None, train: Callable[[Question], Measure] | None
    ) -> dict[str, Detail]:
        """What the report's table says of each metric."""
        facts = {}
        for name, estimate in self.metrics.items():
            question = self.questions[name]
            metric = question.metric
            fact = facts[name] = {
                "meaning": metric.meaning,
                "unit": metric.unit,
                "greater_is_better": metric.greater_is_better,
                "average": self.averages.get(name),
                "where": slice_name(dict(question.scope.where)),
                "cutoff": question.options.cutoff,
                "is_absolute": metric.signed,
            }
            if estimate.value is not None and paired:
                with suppress(InputError):
                    measure = paired(question)
                    fact["change"], fact["change_interval"] = measure.change(question.options.level)
                    fact["baseline"], fact["paired_value"] = measure.value(REFERENCE), measure.value()
            if estimate.value is not None and train:
                with suppress(InputError):
                    fact["train"] = train(question).value()
        return facts
