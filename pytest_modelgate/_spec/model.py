"""Gates and models as plain values, whether they came from YAML or from a helper's arguments."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from .._errors import InputError
from .._text import quoted, suggestion
from .labels import Label
from .registry import Metric, Task

DEFAULT_CONFIDENCE = 0.95
BASELINE_RULES = ("max_regression", "min_improvement")
LEVEL_RULES = ("min", "max", "below")
FLOOR_RULES = ("min", "min_improvement")


@dataclass(frozen=True)
class Options:
    pos_label: Label | None = None
    average: str | None = None
    cutoff: float | None = None
    confidence: float | None = None
    beta: float | None = None
    weights: str | None = None
    n_features: int | None = None
    if_unsure: str | None = None

    def given(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if value is not None}

    def over(self, model: Options) -> Options:
        """These options, with the model's filling the gaps.

        A model's cutoff is not inherited: it only stands in for a missing ``y_pred``.
        """
        average = None if self.pos_label is not None else model.average
        return Options(**{**vars(model), "cutoff": None, "average": average, **self.given()})

    @property
    def level(self) -> float:
        return self.confidence or DEFAULT_CONFIDENCE


@dataclass(frozen=True)
class Scope:
    """Which rows a gate looks at, and how it slices them."""

    by: tuple[str, ...] = ()
    where: tuple[tuple[str, Label], ...] = ()

    @property
    def columns(self) -> tuple[str, ...]:
        return (*self.by, *(name for name, _ in self.where))


@dataclass(frozen=True)
class Question:
    """What to measure."""

    metric: Metric
    options: Options = Options()
    scope: Scope = Scope()
    per_class: bool = False

    @property
    def reads_scores(self) -> bool:
        return self.metric.uses == "y_score" or self.options.cutoff is not None

    def under(self, model: Options) -> Question:
        return replace(self, options=self.options.over(model))


@dataclass(frozen=True)
class Limit:
    amount: float
    is_share: bool = False  # of the absolute reference value


@dataclass(frozen=True)
class Gate:
    """One rule on one metric."""

    name: str
    question: Question
    rule: str
    limit: Limit
    min_rows: int | None = None
    warns: bool = False
    line: int | None = None
    settings: Mapping[str, Any] = field(default_factory=dict, compare=False)  # parsed, by YAML key


@dataclass(frozen=True)
class Model:
    name: str | None = None
    gates: tuple[Gate, ...] = ()
    options: Options = Options()
    task: Task | None = None
    labels: tuple[Label, ...] | None = None
    description: str | None = None
    data: Mapping[str, Mapping[str, Any]] = field(default_factory=dict)  # "test", "baseline" and "train"
    file: str | None = None
    settings: Mapping[str, Any] = field(default_factory=dict, compare=False)  # parsed, by YAML key


@dataclass(frozen=True)
class Config:
    path: Path
    shown: str
    models: Mapping[str, Model]
    warnings: tuple[str, ...] = ()

    def model(self, name: object) -> Model:
        if not isinstance(name, str) or name not in self.models:
            raise InputError(f"{self.shown} has no model {quoted(name)}. {suggestion(name, self.models)}")
        return self.models[name]
