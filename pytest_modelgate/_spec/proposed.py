"""A proposed regression gate, as the keys of the YAML file and as a gate that can be judged."""

from __future__ import annotations

from typing import Any

from .._metrics.base import DEFAULT_CONFIDENCE, Metric
from .._records.suggestions import Aim, SuggestedRegression
from .gates import build_gates
from .model import Gate, Model
from .settings import GATE, parse_arguments


def regression_settings(aim: Aim, confidence: float) -> dict[str, Any]:
    """Return the YAML keys of a gate that fails any loss that is proven at this confidence."""
    settings: dict[str, Any] = {"max_regression": 0}
    if "search" not in aim:  # a search takes no if_unsure: it fails only what is proven bad
        settings["if_unsure"] = "pass"
    settings |= aim
    if confidence != DEFAULT_CONFIDENCE:
        settings["confidence"] = confidence
    return settings


def proposed_settings(gate: SuggestedRegression) -> dict[str, Any]:
    """Return the YAML keys of a proposed regression gate."""
    return regression_settings(gate["aim"], gate["confidence"])


def gate_from(metric: Metric, settings: dict[str, Any], model: Model) -> Gate:
    """Return the gate on a metric that these YAML keys describe. They must hold exactly one rule."""
    (gate,) = build_gates(metric.name, metric, parse_arguments(GATE, **settings), model.options)
    return gate
