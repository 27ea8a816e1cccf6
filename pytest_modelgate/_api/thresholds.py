"""Helpers that hold one metric to a limit."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import replace
from typing import TYPE_CHECKING, Any, Protocol

from .._data.predictions import Predictions
from .._errors import InputError
from .._gates.engine import Examination
from .._gates.results import Result
from .._spec.gates import build_gates, check_question, options_from
from .._spec.model import Gate, Model, Question
from .._spec.registry import Metric, find_metric
from .._spec.settings import LIMIT
from .._text import quoted
from .arguments import (
    GateKeywords,
    checked_name,
    configured_model,
    model_under,
    other_predictions,
    predictions_for,
    read_keywords,
)
from .entry import entry

if TYPE_CHECKING:
    from typing_extensions import Unpack


class Helper(Protocol):
    def __call__(
        self,
        y_true: Any,
        y_pred: Any = None,
        threshold: float | str | None = None,
        **options: Unpack[GateKeywords],
    ) -> Result: ...


def _apply(
    name: str, y_true: Any, y_pred: Any, limits: Mapping[str, Any], keywords: Mapping[str, Any]
) -> Result:
    metric, settings = find_metric(name), read_keywords(keywords, GateKeywords)
    model = model_under(keywords.get("model"), settings)
    amounts = {rule: LIMIT.parse("the limit", limit) for rule, limit in limits.items() if limit is not None}
    if amounts:
        gates = build_gates(name, metric, settings | amounts, model.options, model.task)
    else:
        gates = _configured_gates(metric, model, settings)
    test = predictions_for(metric, y_true, y_pred, keywords)
    train, baseline = (
        other_predictions(keywords.get(role), role, test, gates) for role in ("train", "baseline")
    )
    case = checked_name("case", keywords.get("case"))
    return Examination(model, gates, test, train=train, baseline=baseline, case=case).check().conclude()


def _configured_gates(metric: Metric, model: Model, settings: Mapping[str, Any]) -> list[Gate]:
    if model.name is None:
        raise InputError(f"there is no limit for {metric.name}. Pass one, or model= to use the YAML file's.")
    gates = [gate for gate in configured_model(model.name).gates if gate.question.metric == metric]
    if not gates:
        raise InputError(
            f"model {quoted(model.name)} has no gate on {metric.name} in {model.file}. "
            "Add one, or pass a limit."
        )
    own = options_from(settings)
    check_question(Question(metric, own), gates[0].question.options.over(model.options))
    for gate in (gate for gate in gates if gate.name in (metric.name, *metric.aliases)):
        # These two may differ, as the call's describe its own predictions.
        for key, theirs in replace(gate.question.options, pos_label=None, cutoff=None).given().items():
            if own.given().get(key, theirs) != theirs:
                raise InputError(
                    f"{key} is {quoted(own.given()[key])} here, but {quoted(theirs)} at "
                    f"{model.file}:{gate.line}. Remove one."
                )
    if own.cutoff is None:
        return gates
    # The call's other options reach the gates through the model, but a model's cutoff yields to y_pred.
    return [
        replace(gate, question=replace(gate.question, options=replace(options, cutoff=own.cutoff)))
        if (options := gate.question.options).cutoff is None
        else gate
        for gate in gates
    ]


@entry
def assert_metric(
    name: str,
    y_true: Any,
    y_pred: Any = None,
    *,
    min: float | str | None = None,
    max: float | str | None = None,
    **options: Unpack[GateKeywords],
) -> Result:
    """Fail unless the metric is at least ``min`` and at most ``max``.

    With neither, this applies the metric's gates under ``model`` in the YAML file.
    """
    return _apply(name, y_true, y_pred, {"min": min, "max": max}, options)


def _helper(name: str, rule: str) -> Helper:
    def helper(
        y_true: Any, y_pred: Any = None, threshold: float | str | None = None, **options: Unpack[GateKeywords]
    ) -> Result:
        if isinstance(y_true, Predictions) and threshold is None and LIMIT.read(y_pred):
            y_pred, threshold = None, y_pred
        return _apply(name, y_true, y_pred, {rule: threshold}, options)

    relation = "below" if rule == "below" else "at least"
    helper.__name__ = helper.__qualname__ = f"assert_{name}_{relation.replace(' ', '_')}"
    helper.__doc__ = (
        f"Fail unless {name} is {relation} ``threshold``. {find_metric(name).meaning}.\n\n"
        "With no threshold, this applies the metric's gates under ``model`` in the YAML file."
    )
    return entry(helper)


assert_mse_below = _helper("mse", "below")
assert_rmse_below = _helper("rmse", "below")
assert_rmsle_below = _helper("rmsle", "below")
assert_mae_below = _helper("mae", "below")
assert_mape_below = _helper("mape", "below")
assert_fpr_below = _helper("fpr", "below")
assert_fnr_below = _helper("fnr", "below")
assert_log_loss_below = _helper("log_loss", "below")
assert_brier_below = _helper("brier", "below")
assert_r2_at_least = _helper("r2", "min")
assert_accuracy_at_least = _helper("accuracy", "min")
assert_precision_at_least = _helper("precision", "min")
assert_recall_at_least = _helper("recall", "min")
assert_sensitivity_at_least = _helper("sensitivity", "min")
assert_specificity_at_least = _helper("specificity", "min")
assert_f1_at_least = _helper("f1", "min")
assert_kappa_at_least = _helper("kappa", "min")
assert_auc_at_least = _helper("auc", "min")
