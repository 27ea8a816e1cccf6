"""The YAML file's gates, as a helper applies them when it is given no limit of its own."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

from .._common.errors import InputError
from .._common.text import quoted
from .._metrics.base import Options
from .._spec.gates import check_query, options_from
from .._spec.model import Gate, MetricQuery, Model


def with_call_options(gates: Sequence[Gate], model: Model, settings: Mapping[str, Any]) -> list[Gate]:
    """Return the gates with the options of the call, or refuse an option that contradicts them."""
    call_options = options_from(settings)
    # A helper that names no metric, as `assert_no_overfit` may, applies gates on several.
    are_on_one_metric = len({gate.query.metric.name for gate in gates}) == 1
    if are_on_one_metric:  # so every option of the call must suit that metric
        query = gates[0].query
        file_options = query.options.with_defaults(model.options)
        check_query(MetricQuery(query.metric, call_options), model_options=file_options)
    for gate in gates:
        if not gate.has_own_name:  # one that the user named may differ from the call, and keeps its options
            _check_agrees(gate, model, call_options.given())
    return [_with_options(gate, call_options) for gate in gates]


def _check_agrees(gate: Gate, model: Model, in_call: Mapping[str, Any]) -> None:
    """Refuse an option of the call that the gate sets to another value."""
    # pos_label and cutoff may differ: in a call they also say how to read the predictions that it passes.
    for key, in_file in replace(gate.query.options, pos_label=None, cutoff=None).given().items():
        if in_call.get(key, in_file) != in_file:
            raise InputError(
                f"{key} is {quoted(in_call[key])} here, but {quoted(in_file)} at "
                f"{model.file}:{gate.line}. Remove one."
            )


def _with_options(gate: Gate, call_options: Options) -> Gate:
    """Return the gate with the call's cutoff and quantile, where it sets none itself.

    The call's other options reach the gate as its model's defaults: see ``model_with_settings``. These two
    cannot. No gate inherits a model's cutoff, and a gate on one of the user's ``values``, such as a latency,
    does not inherit the model's quantile.
    """
    query = gate.query
    takes = query.metric.effective_options(call_options) & {"cutoff", "quantile"}
    passed = {key: value for key, value in call_options.given().items() if key in takes}
    return replace(gate, query=replace(query, options=Options(**passed | query.options.given())))
