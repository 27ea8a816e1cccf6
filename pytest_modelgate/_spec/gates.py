"""Builds gates from parsed settings, and refuses those that cannot mean what their author wants."""

from __future__ import annotations

import math
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from .._common.errors import InputError
from .._common.text import number, quoted
from .._metrics.base import Metric, Options
from .._metrics.catalogue import definitions, for_task
from .model import MAX, MAX_REGRESSION, MIN, RULES, Gate, Limit, MetricQuery, Rule, Scope
from .parsers import Amount
from .settings import GATE_OPTIONS

_SEARCHABLE_RULES = (MIN, MAX, MAX_REGRESSION)


class SettingError(InputError):
    """An error that one key is to blame for, so that the YAML file can give that key's line."""

    def __init__(self, message: str, key: str = "") -> None:
        super().__init__(message)
        self.key = key


def default_rule(metric: Metric) -> Rule:
    """Return the rule that a plain limit stands for: ``min`` if higher is better, and else ``max``."""
    return MIN if metric.greater_is_better else MAX


def options_from(settings: Mapping[str, Any]) -> Options:
    """Return the metric options among the settings."""
    return Options(**{key: value for key, value in settings.items() if key in GATE_OPTIONS})


def definition_for(metric: Metric, task: str | None, options: Options, *, per_class: bool = False) -> Metric:
    """Return the task's definition of a metric or, with no task, the first that takes these options.

    If none does, the metric is returned as it is, for ``check_query`` to refuse.
    """
    if task:
        return for_task(metric, task)
    for other in definitions(metric):
        takes_options = options.given().keys() <= other.effective_options(options)
        lacks_classes = per_class and not other.by_class
        if takes_options and not lacks_classes:
            return other
    return metric


def build_gates(
    name: str,
    metric: Metric,
    settings: Mapping[str, Any],
    model_options: Options,
    task: str | None = None,
    lines: Mapping[str, int] | None = None,
) -> list[Gate]:
    """Return a gate called ``name`` for each rule in ``settings``, whose values are already parsed.

    ``task`` is the one that the model states, if any. ``lines`` gives each key's line in the YAML file.
    ``model_options`` are not copied into the gates. They only count as given where the metric needs one.
    """
    # pass@k is a chance, whatever the range of the value that it is worked out from.
    if settings.keys() & {"pass_at", "pass_all"} and metric.uses == "values":
        metric = replace(metric, low=0.0, high=1.0)
    options, per_class = options_from(settings), settings.get("per_class", False)
    metric = definition_for(metric, task, options, per_class=per_class)
    rules = [RULES[key] for key in settings if key in RULES]
    limits = {rule: _limit(metric, rule, settings[rule.name]) for rule in rules}
    if not limits:
        raise SettingError(f"{name} has no rule. Give it one, as in {{{default_rule(metric).name}: ...}}.")
    _check_direction(metric, limits)
    scope = Scope(settings.get("by", ()), settings.get("where", ()))
    query = MetricQuery(metric, options, scope, per_class)
    check_query(query, model_options, task)
    gates = [
        Gate(
            name,
            query,
            rule,
            limit,
            min_rows=settings.get("min_rows"),
            warns=settings.get("severity") == "warn",
            line=lines[rule.name] if lines else None,
            search=settings.get("search", ()),
            waivers=settings.get("waive", ()),
            warning=_warning(metric, rule, limit, settings[rule.name]),
            settings=settings,
        )
        for rule, limit in limits.items()
    ]
    for gate in gates:
        _check_slicing(gate)
    return gates


def check_query(query: MetricQuery, model_options: Options, task: str | None = None) -> None:
    """Refuse options that have no effect, are missing or conflict, and a metric of another task."""
    metric, given = query.metric, query.options.given().keys()
    if useless := given - metric.effective_options(query.options):
        key = min(useless)  # any would do, but a set's order would vary the message from run to run
        has_ranking_form = key == "k" and metric.name in ("precision", "recall")
        remedy = f"For a ranking, use {metric.name}_at_k" if has_ranking_form else "Remove it"
        raise SettingError(f"{key} has no effect on {metric.name}. {remedy}.", key)
    if missing := set(metric.needs) - {*model_options.given(), *given}:
        raise SettingError(f"{metric.name} needs {min(missing)}. Set it on the gate or on its model.")
    summaries = sorted(given & {"quantile", "pass_at", "pass_all"})
    if len(summaries) > 1:
        raise SettingError(
            f"{' and '.join(summaries)} are different numbers. Make them gates of their own.", summaries[1]
        )
    if query.per_class and not metric.by_class:
        raise SettingError(
            f"{metric.name} has no value for a single class. Use per_class with recall, precision or f1.",
            "per_class",
        )
    if query.per_class and (conflicting := given & {"pos_label", "average"}):
        key = min(conflicting)
        raise SettingError(f"per_class checks every class, so {key} has no effect. Remove one of them.", key)
    if task and metric.tasks and task not in metric.tasks:
        raise SettingError(
            f"{metric.name} is a {metric.tasks[0]} metric, but the task is {task}. Change one."
        )


def _check_slicing(gate: Gate) -> None:
    """Refuse a ``by``, a waiver or a ``search`` that does not fit the gate's rule."""
    query, rule = gate.query, gate.rule
    if rule.against == "slices" and not query.scope.by:
        raise SettingError(f"{rule.name} compares slices. Name their column with by.", rule.name)
    waivable = {*query.scope.columns, *gate.search}
    if rule.against == "slices":  # its verdict is on the gap between the slices, and not on any one of them
        waivable -= set(query.scope.by)
    if unknown := {name for waiver in gate.waivers for name, _ in waiver.where} - waivable:
        raise SettingError(
            f"{rule.name} gives no verdict for a slice of {quoted(min(unknown))}, "
            "so this waiver could cover nothing. "
            "Name a column of the gate's by, where or search, or leave the waiver's where out.",
            "waive",
        )
    if not gate.search:
        return
    if rule not in _SEARCHABLE_RULES:
        raise SettingError(f"search serves min, max and max_regression, and not {rule.name}.", rule.name)
    if query.options.if_unsure:
        raise SettingError("search fails only what is proven bad, so it takes no if_unsure.", "if_unsure")
    if query.scope.by or query.per_class:
        key = "by" if query.scope.by else "per_class"
        raise SettingError(f"search makes its own slices, so it takes no {key}. Make them two gates.", key)
    if not query.metric.has_interval:
        raise SettingError(f"{query.metric.name} has no interval, so search could prove nothing.", "search")


def _limit_range(metric: Metric, rule: Rule, limit: Limit) -> tuple[float, float]:
    """Return the lowest and the highest amount that this rule's limit may have."""
    low, high = metric.gated_range
    if rule.is_fixed:
        return low, high
    if not limit.is_share:
        return 0.0, high - low  # the largest difference between two values
    # A metric that cannot fall below 0 cannot lose more than 100% of its value.
    is_capped = metric.greater_is_better and low == 0 and not rule.is_gain
    return 0.0, 1.0 if is_capped else math.inf


def _limit(metric: Metric, rule: Rule, amount: Amount) -> Limit:
    """Return the limit that a typed amount stands for, or refuse one that is out of range."""
    if rule.is_fixed:
        # A fixed limit is a plain number: 5% is 0.05, or 5 for a metric that is itself in percent.
        limit = Limit(amount.number if metric.unit == "%" else amount.plain)
    else:
        limit = Limit(amount.plain, is_share=amount.percent)
    low, high = _limit_range(metric, rule, limit)
    if low <= limit.amount <= high:
        _check_scale(metric, rule, amount)
        return limit
    raise SettingError(_why_out_of_range(metric, rule, limit, amount), rule.name)


def _why_out_of_range(metric: Metric, rule: Rule, limit: Limit, amount: Amount) -> str:
    low, high = _limit_range(metric, rule, limit)
    if math.isinf(low) or math.isinf(high):
        allowed = f"at most {high:g}" if math.isinf(low) else f"at least {low:g}"
    else:
        allowed = f"from {low:g} to {'100%' if limit.is_share else format(high, 'g')}"
    hint = ""
    may_lack_percent_sign = not amount.percent and high < amount.number <= 100
    if may_lack_percent_sign:
        hint = f' Did you mean {amount.number / 100:g}, or "{amount.number:g}%"?'
    elif metric.gates_absolute_value:
        hint = " Gates judge its absolute value, so one max covers both sides."
    what = "a limit" if rule.is_fixed else rule.name
    return f"{amount} is out of range: {what} on {metric.name} must be {allowed}.{hint}"


def _check_scale(metric: Metric, rule: Rule, amount: Amount) -> None:
    """Refuse a limit that is in range but mixes up scales, such as min 0.3 on BLEU or 0.9% on recall."""
    is_fraction = amount.plain > 0 and (amount.plain < 1 or amount.percent)  # "100%" is the fraction 1
    if metric.high == 100 and rule is MIN and is_fraction:
        meant = amount.number if amount.percent else 100 * amount.number
        raise SettingError(
            f"{metric.name} runs from 0 to 100, so min {amount} would pass any model. "
            f"Did you mean {meant:g}?",
            rule.name,
        )
    is_divided_by_100 = rule.is_fixed and amount.percent and metric.unit != "%"
    if not is_divided_by_100:
        return
    read_as = f"{rule.name} {amount} on {metric.name} would be read as {amount.plain:g}"
    if metric.in_unit_of_truth:
        raise SettingError(
            f"{read_as} in the truth's unit, not as a share of the truth. "
            "Give a plain number or, for a share, gate wape or mape.",
            rule.name,
        )
    if rule.is_floor and 0 < amount.number < 1:  # a minimum under 1% would pass almost any model
        raise SettingError(
            f"{read_as}. Did you mean {amount.number:g}, with no percent sign? "
            f"If not, write {amount.plain:g}.",
            rule.name,
        )


def _warning(metric: Metric, rule: Rule, limit: Limit, amount: Amount) -> str:
    """Return a warning for a limit that nothing can break, or an empty string."""
    low, high = _limit_range(metric, rule, limit)
    if metric.highest_limit:  # limits stop there, but the metric's values do not
        high = metric.high
    loosest = low if rule.is_floor else high
    # A gain of 0 still forbids a loss, and a strict limit still forbids its own value.
    if limit.amount == loosest and not (rule.is_gain or rule.is_strict):
        return f"no model can break {rule.name} {amount} on {metric.name}. Tighten it, or remove it."
    return ""


def _check_direction(metric: Metric, limits: Mapping[Rule, Limit]) -> None:
    """Refuse a lone min or max that bounds only the good end of the metric, and a min above the max.

    The metric's direction is known, since a user's value can be gated only once it is declared with one.
    """
    fixed_rules = [rule for rule in limits if rule.is_fixed]
    floor = next((rule for rule in fixed_rules if rule.is_floor), None)
    ceiling = next((rule for rule in fixed_rules if not rule.is_floor), None)
    on_bad_end, on_good_end = (floor, ceiling) if metric.greater_is_better else (ceiling, floor)
    if on_good_end and not on_bad_end:
        better = "higher" if metric.greater_is_better else "lower"
        raise SettingError(
            f"{better} {metric.name} is better, so {on_good_end.name} alone would pass a worse model. "
            f"Did you mean {default_rule(metric).name}?",
            on_good_end.name,
        )
    if floor and ceiling and limits[floor].amount > limits[ceiling].amount:
        least, most = number(limits[floor].amount), number(limits[ceiling].amount)
        raise SettingError(f"min {least} is above max {most}, so nothing can pass. Swap them.", "min")
