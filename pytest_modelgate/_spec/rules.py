"""The rules, and all that sets one apart from another."""

from __future__ import annotations

from dataclasses import dataclass
from functools import partial
from typing import Literal


@dataclass(frozen=True)
class Rule:
    name: str
    help: str
    against: Literal["baseline", "train", "slices"] | None = None  # what the metric is compared with
    is_floor: bool = False  # its value must reach the limit, and not stay under it
    is_strict: bool = False  # a value that equals the limit is beyond it
    verdicts: tuple[str, str] = ("", "")  # of a metric that is beyond its limit, and of one that is not
    reference: str = ""  # what it compares with, in a sentence
    versus: str = ""  # the same after "worse" or "the same", with a place for "than" or "as"

    @property
    def on_baseline(self) -> bool:
        return self.against == "baseline"

    @property
    def is_gain(self) -> bool:
        """Its value is how much better the model is. That of another comparison is how much worse."""
        return self.is_floor and self.against is not None


MIN = Rule(
    "min",
    "The metric must be at least this.",
    is_floor=True,
    verdicts=("is below the minimum", "meets the minimum"),
)
MAX = Rule(
    "max", "The metric must be at most this.", verdicts=("is above the maximum", "is within the maximum")
)
BELOW = Rule("below", "", is_strict=True, verdicts=("is not below the limit", "is below the limit"))
_on_baseline = partial(Rule, against="baseline", reference="the baseline", versus="{} the baseline")
MAX_REGRESSION = _on_baseline("max_regression", "The metric may be worse than the baseline by at most this.")
MIN_IMPROVEMENT = _on_baseline(
    "min_improvement", "The metric must be better than the baseline by at least this.", is_floor=True
)
MAX_OVERFIT = Rule(
    "max_overfit",
    "Test may be worse than train by at most this.",
    "train",
    reference="train",
    versus="on test {} on train",
)
MAX_DISPARITY = Rule(
    "max_disparity", "The best and worst slices of `by` may differ by at most this.", "slices"
)

IN_YAML = (MIN, MAX, MAX_REGRESSION, MIN_IMPROVEMENT, MAX_OVERFIT, MAX_DISPARITY)
RULES = {rule.name: rule for rule in (*IN_YAML, BELOW)}
