"""The settings that change what a metric measures, or how its gate treats noise."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any, Literal, NamedTuple

from .._text import percent

DEFAULT_CONFIDENCE = 0.95


class Target(NamedTuple):
    """A cutoff that is found from the data."""

    of: Literal["fpr", "recall", "top"]
    amount: float

    def __str__(self) -> str:
        return f"top {self.amount:,.0f}" if self.of == "top" else f"{self.of} {percent(self.amount)}"


@dataclass(frozen=True)
class Options:
    pos_label: Any = None
    average: str | None = None
    cutoff: float | Target | None = None
    confidence: float | None = None
    beta: float | None = None
    weights: str | None = None
    n_features: int | None = None
    k: int | None = None
    quantile: float | None = None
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
