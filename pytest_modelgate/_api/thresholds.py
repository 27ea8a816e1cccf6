"""``assert_metric``, and the helpers such as ``assert_rmse_below`` that hold one metric to a limit."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import replace
from typing import TYPE_CHECKING, Any, Protocol

from .._common.errors import InputError
from .._common.text import quoted
from .._data.predictions import is_predictions
from .._gates.check import run_check
from .._gates.plan import make_plan
from .._gates.results import Result
from .._metrics.base import Metric
from .._metrics.catalogue import find_metric
from .._metrics.values import value_metric
from .._session import current_session
from .._session.entry import public_function
from .._spec.gates import build_gates, check_query, definition_for, options_from
from .._spec.model import BELOW, MAX, MIN, Gate, MetricQuery, Model, Rule
from .._spec.parsers import LIMIT
from .arguments import (
    GateKeywords,
    checked_name,
    configured_model,
    model_with_settings,
    other_predictions,
    predictions_for,
    read_keywords,
)
from .configured import with_call_options

if TYPE_CHECKING:
    from typing_extensions import Unpack


class Helper(Protocol):
    """The signature of each ``assert_..._below`` and ``assert_..._at_least``."""

    def __call__(
        self,
        y_true: Any,
        y_pred: Any = None,
        threshold: float | str | None = None,
        **options: Unpack[GateKeywords],
    ) -> Result: ...


def _check_metric(
    name: str, y_true: Any, y_pred: Any, limits: Mapping[Rule, Any], keywords: Mapping[str, Any]
) -> Result:
    """Hold the named metric to the limits or, if all are None, to its gates in the YAML file."""
    settings = read_keywords(keywords, GateKeywords)
    model = model_with_settings(keywords.get("model"), settings)
    model = _with_value_declared(model, name, limits, keywords.get("values"))
    # A name such as map has a definition for each of several tasks, and the rows have not been read yet.
    metric = definition_for(find_metric(name, model.values), model.task, options_from(settings))
    amounts = {
        rule.name: LIMIT.parse("the limit", limit) for rule, limit in limits.items() if limit is not None
    }
    only = None  # if the call has no limit, the one metric that --modelgate-suggest proposes gates for
    if amounts:
        gates = build_gates(name, metric, settings | amounts, model.options, model.task)
    else:
        gates = _configured_gates(metric, model, settings)
        if keywords.get("train") is None:
            gates = _without_train_gates(gates)
        only = MetricQuery(metric, options_from(_needed_options(metric, gates) | settings))
    test = predictions_for(metric, y_true, y_pred, keywords)
    train, baseline = (
        other_predictions(keywords.get(role), role, test, gates) for role in ("train", "baseline")
    )
    case = checked_name("case", keywords.get("case"))
    plan = make_plan(model, gates, test, train=train, baseline=baseline, case=case, only=only)
    return run_check(plan).conclude()


def _without_train_gates(gates: list[Gate]) -> list[Gate]:
    """Leave the gates that need training rows to ``assert_no_overfit``.

    If there are no others, they are all kept. The check then fails and asks for ``train=``.
    """
    others = [gate for gate in gates if gate.rule.against != "train"]
    return others or gates


def _needed_options(metric: Metric, gates: list[Gate]) -> dict[str, Any]:
    """Return the first gate's value of each option that the metric cannot do without, such as a quantile."""
    if not gates:  # under --modelgate-suggest there may be none yet
        return {}
    return {key: getattr(gates[0].query.options, key) for key in metric.needs}


def _with_value_declared(model: Model, name: str, limits: Mapping[Rule, Any], values: Any) -> Model:
    """Declare ``name`` as a value of the model, if the call passes it in ``values`` and it is undeclared.

    A *value* is a number that the user computes for each row. Higher is taken to be better if the call sets
    a minimum, and else lower.
    """
    is_passed = isinstance(values, Mapping) and name in values
    if not is_passed or name in model.values:
        return model
    direction = "higher" if limits.get(MIN) is not None else "lower"
    return replace(model, values={**model.values, name: value_metric(name, direction)})


def _configured_gates(metric: Metric, model: Model, settings: Mapping[str, Any]) -> list[Gate]:
    """Return the YAML file's gates on this metric. Refuse options of the call that contradict them."""
    if model.name is None:
        raise InputError(f"there is no limit for {metric.name}. Pass one, or model= to use the YAML file's.")
    # `model` is blank if the YAML file lacks it. Looking it up again raises the error that says so.
    gates = [gate for gate in configured_model(model.name).gates if gate.query.metric.name == metric.name]
    if not gates and (session := current_session()) and session.is_suggesting:
        check_query(MetricQuery(metric, options_from(settings)), model.options)
        return []
    if not gates:
        raise InputError(
            f"model {quoted(model.name)} has no gate on {metric.name} in {model.file}. "
            "Add one, or pass a limit."
        )
    return with_call_options(gates, model, settings)


@public_function
def assert_metric(
    name: str,
    y_true: Any = None,
    y_pred: Any = None,
    *,
    min: float | str | None = None,
    max: float | str | None = None,
    **options: Unpack[GateKeywords],
) -> Result:
    """Fail unless the metric is at least ``min`` and at most ``max``.

    With neither, this applies the metric's gates under ``model`` in the YAML file.
    """
    return _check_metric(name, y_true, y_pred, {MIN: min, MAX: max}, options)


def _helper(name: str, rule: Rule) -> Helper:
    """Return the public function that holds the named metric to this rule."""

    def helper(
        y_true: Any, y_pred: Any = None, threshold: float | str | None = None, **options: Unpack[GateKeywords]
    ) -> Result:
        # In a call such as helper(predictions, 0.9), the second argument is the threshold.
        if is_predictions(y_true) and threshold is None and LIMIT.read(y_pred) is not None:
            y_pred, threshold = None, y_pred
        return _check_metric(name, y_true, y_pred, {rule: threshold}, options)

    relation = "at least" if rule.is_floor else "below"
    helper.__name__ = helper.__qualname__ = f"assert_{name}_{relation.replace(' ', '_')}"
    helper.__doc__ = (
        f"Fail unless {name} is {relation} ``threshold``. {find_metric(name).meaning}.\n\n"
        "With no threshold, this applies the metric's gates under ``model`` in the YAML file."
    )
    return public_function(helper)


# BELOW is strict, as the names say: a value at the limit fails. MIN and MAX let it pass.
assert_mse_below = _helper("mse", BELOW)
assert_rmse_below = _helper("rmse", BELOW)
assert_rmsle_below = _helper("rmsle", BELOW)
assert_mae_below = _helper("mae", BELOW)
assert_mape_below = _helper("mape", BELOW)
assert_fpr_below = _helper("fpr", BELOW)
assert_fnr_below = _helper("fnr", BELOW)
assert_log_loss_below = _helper("log_loss", BELOW)
assert_brier_below = _helper("brier", BELOW)
assert_r2_at_least = _helper("r2", MIN)
assert_accuracy_at_least = _helper("accuracy", MIN)
assert_precision_at_least = _helper("precision", MIN)
assert_recall_at_least = _helper("recall", MIN)
assert_sensitivity_at_least = _helper("sensitivity", MIN)
assert_specificity_at_least = _helper("specificity", MIN)
assert_f1_at_least = _helper("f1", MIN)
assert_kappa_at_least = _helper("kappa", MIN)
assert_auc_at_least = _helper("auc", MIN)
