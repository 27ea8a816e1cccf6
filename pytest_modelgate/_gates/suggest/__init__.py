"""``--modelgate-suggest``: gates that an equally good model passes, and a broken one does not."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from typing import Any, Literal

from ..._estimates.estimates import REFERENCE
from ..._estimates.setup import Setup
from ..._metrics.base import Metric, OperatingPoint
from ..._records.suggestions import Suggestion
from ..._spec.model import MetricQuery, Model
from ..._spec.proposed import gate_from, proposed_settings
from ..evidence import Evidence, gather_evidence
from ..plan import Plan
from .choice import ask_suggestions, chosen_metrics, with_guessed_positive
from .limits import suggested_limits
from .regressions import suggested_regressions, why_no_regression

__all__ = ["ask_suggestions", "suggested_baseline_model", "suggestion_of"]


def suggestion_of(evidence: Evidence) -> Suggestion:
    """Return the limits and regression gates that suit a check's predictions."""
    evidence, why_positive = with_guessed_positive(evidence)
    plan = evidence.plan
    chosen = chosen_metrics(plan, evidence.candidate)
    regressions = suggested_regressions(evidence, chosen)
    # A gate with no line is not from the YAML file, as with a helper that was given its limit.
    has_own_limit = any(gate.line is None for gate in plan.gates)
    # The report merges the suggestions of a model's checks, so it must know which YAML gates each applies.
    applies: Literal["all", "one metric", "none"]
    if has_own_limit:
        applies = "none"
    elif plan.only:  # a helper that takes the YAML file's gates on its own metric
        applies = "one metric"
    else:
        applies = "all"
    return {
        "applies": applies,
        "settings": _settings(evidence.candidate.setup, plan.only),
        "guesses": {"pos_label": why_positive} if why_positive else {},
        "limits": suggested_limits(chosen),
        "regression_gates": regressions,
        "why_no_regression": "" if regressions else why_no_regression(plan, chosen),
        "needs_stored_baseline": not plan.has_given_baseline,
    }


def suggested_baseline_model(plan: Plan, metrics: Sequence[Metric] = ()) -> Model:
    """Return the plan's model with the regression gates that would be suggested, on these metrics if any.

    ``modelgate compare`` judges by these. The model's options have the positive class, if that had to be
    guessed. The plan must have a baseline.
    """
    plan = replace(plan, metrics_to_suggest=metrics)
    evidence, _ = with_guessed_positive(gather_evidence(plan, ask_suggestions))
    model = evidence.plan.model
    assert evidence.paired is not None
    # Metrics are chosen by the baseline's values. Otherwise a candidate could escape a gate by leaving its
    # metric undefined.
    chosen = chosen_metrics(evidence.plan, evidence.paired, side=REFERENCE)
    gates = [
        gate_from(chosen[proposed["metric"]].query.metric, proposed_settings(proposed), model)
        for proposed in suggested_regressions(evidence, chosen)
    ]
    return replace(model, gates=tuple(gates))


def _settings(setup: Setup, only: MetricQuery | None) -> dict[str, Any]:
    """Return the model's settings that the suggested YAML must repeat.

    ``only`` is what a helper asks about, if it takes its gates from the YAML file.
    """
    model = setup.model
    settings = {"task": setup.task.name, "logits": model.logits, "ignore_label": model.ignore_label}
    settings |= model.options.given()
    if only:  # a helper's own options, such as beta, that its metric cannot do without
        options = only.with_defaults(model.options).options
        settings |= {key: getattr(options, key) for key in only.metric.needs}
    # A cutoff that is found from the data is written as YAML has it, as in {"recall": 0.9}.
    return {
        key: {value.of: value.amount} if isinstance(value, OperatingPoint) else value
        for key, value in settings.items()
        if value is not None
    }
