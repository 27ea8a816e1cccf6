"""From parsed settings to gates, refusing any that could not mean what its author wants."""

from __future__ import annotations

import math
from collections.abc import Mapping
from typing import Any

from .._errors import InputError
from .._text import number
from .model import LEVEL_RULES, Gate, Limit, Options, Question, Scope
from .registry import Metric, Task
from .settings import OPTIONS, RULES, Amount


class SettingError(InputError):
    """An error that one key is to blame for, so that the YAML file can give that key's line."""

    def __init__(self, message: str, key: str = "") -> None:
        super().__init__(message)
        self.key = key


def natural_rule(metric: Metric) -> str:
    return "min" if metric.greater_is_better else "max"


def options_from(settings: Mapping[str, Any]) -> Options:
    return Options(**{key: value for key, value in settings.items() if key in OPTIONS})


def build_gates(
    name: str,
    metric: Metric,
    settings: Mapping[str, Any],
    model: Options,
    task: Task | None = None,
    lines: Mapping[str, int] | None = None,
) -> list[Gate]:
    """One gate for each rule in ``settings``."""
    limits = {
        rule: _limit(metric, rule, amount) for rule, amount in settings.items() if rule in (*RULES, "below")
    }
    if not limits:
        raise SettingError(f"{name} has no rule. Give it one, as in {{{natural_rule(metric)}: ...}}.")
    _check_direction(metric, limits)
    question = Question(
        metric,
        options_from(settings),
        Scope(settings.get("by", ()), settings.get("where", ())),
        settings.get("per_class", False),
    )
    check_question(question, model, task)
    if "max_disparity" in limits and not question.scope.by:
        raise SettingError("max_disparity compares slices. Name their column with by.", "max_disparity")
    warns = settings.get("severity") == "warn"
    return [
        Gate(name, question, rule, limit, settings.get("min_rows"), warns, lines[rule] if lines else None)
        for rule, limit in limits.items()
    ]


def check_question(question: Question, model: Options, task: Task | None = None) -> None:
    metric, own = question.metric, question.options.given()
    takes = {"confidence", "if_unsure", metric.option}
    if metric.family in ("labels", "scores") or (metric.family == "custom" and "cutoff" in own):
        takes.add("pos_label")
    if metric.family in ("labels", "custom") and metric.uses == "y_pred":
        takes.add("cutoff")
    if metric.by_class:
        takes.add("average")
    for key in own.keys() - takes:
        raise SettingError(f"{key} has no effect on {metric.name}. Remove it.", key)
    if metric.needs_option and metric.option not in {**model.given(), **own}:
        raise SettingError(f"{metric.name} needs {metric.option}. Set it on the gate or on its model.")
    if question.per_class and not metric.by_class:
        raise SettingError(
            f"{metric.name} has no value for a single class. Use per_class with recall, precision or f1.",
            "per_class",
        )
    for key in own.keys() & {"pos_label", "average"} if question.per_class else ():
        raise SettingError(f"per_class checks every class, so {key} has no effect. Remove one of them.", key)
    if task and metric.task not in (None, task):
        raise SettingError(f"{metric.name} is a {metric.task} metric, but the task is {task}. Change one.")


def _limit(metric: Metric, rule: str, amount: Amount) -> Limit:
    low, high = metric.gated_range
    if rule in LEVEL_RULES:
        limit = Limit(amount.number if metric.unit == "%" else amount.plain)
    else:
        limit = Limit(amount.plain, amount.percent)
        # What cannot fall below 0 cannot lose more than all of itself.
        is_capped = metric.greater_is_better and low == 0 and rule != "min_improvement"
        low, high = 0.0, (1.0 if is_capped else math.inf) if limit.is_share else high - low
    if low <= limit.amount <= high:
        return limit
    if math.isinf(low) or math.isinf(high):
        allowed = f"at most {high:g}" if math.isinf(low) else f"at least {low:g}"
    else:
        allowed = f"from {low:g} to {'100%' if limit.is_share else format(high, 'g')}"
    hint = ""
    if not amount.percent and high < amount.number <= 100:
        hint = f' Did you mean {amount.number / 100:g}, or "{amount.number:g}%"?'
    elif metric.signed:
        hint = " Gates judge its absolute value, so one max covers both sides."
    typed = f"{amount.number:g}{'%' if amount.percent else ''}"
    what = "a limit" if rule in LEVEL_RULES else rule
    raise SettingError(f"{typed} is out of range: {what} on {metric.name} must be {allowed}.{hint}", rule)


def _check_direction(metric: Metric, limits: Mapping[str, Limit]) -> None:
    right = natural_rule(metric)
    given = {"max" if rule == "below" else rule: rule for rule in limits if rule in LEVEL_RULES}
    if given and right not in given:
        (wrong,) = given.values()
        better = "higher" if metric.greater_is_better else "lower"
        raise SettingError(
            f"{better} {metric.name} is better, so {wrong} alone would pass a worse model. "
            f"Did you mean {right}?",
            wrong,
        )
    if "min" in limits and "max" in limits and limits["min"].amount > limits["max"].amount:
        raise SettingError(
            f"min {number(limits['min'].amount)} is above max {number(limits['max'].amount)}, "
            "so nothing can pass. Swap them.",
            "min",
        )
