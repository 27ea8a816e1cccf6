"""What ``--modelgate-suggest`` proposes for a check, as plain JSON."""

from __future__ import annotations

from typing import Any, Literal, TypeAlias, TypedDict


class SuggestedLimits(TypedDict):
    """The ``min`` and ``max`` that are proposed for one metric."""

    value: float  # the metric's value today
    rules: dict[str, float]  # "min", "max", both, or neither where no limit could be broken
    min_rows: int  # today's count of rows, or of positives, less a margin for chance
    has_noise: bool  # False if the noise is unknown, so that the limits lie at a fixed share of the value
    # A limit's distance from the value is min(all noise, max(the rows' noise, a large loss)).
    # So groups, time and runs loosen it only up to a large loss. This names the term that won,
    # so that the suggested YAML can say why a limit lies where it does.
    # `large_loss` in _gates/excuses.py says which losses are large.
    bound_by: Literal["noise", "large loss", "rows"]
    has_direction: bool  # it is known whether higher or lower is better. If not, it gets both limits
    note: str  # the note of the metric's estimate


# The YAML keys that aim a gate at slices, classes or outputs, as in {"by": "region"}. Empty for all rows.
Aim: TypeAlias = dict[str, Any]


class SuggestedRegression(TypedDict):
    """One ``max_regression`` gate that is proposed."""

    metric: str
    aim: Aim
    confidence: float
    is_worse: bool  # it would fail today, against the baseline that the check was given


class Suggestion(TypedDict):
    """The gates that are proposed for one check."""

    # Which of its model's YAML gates that check applies: "none" for a helper that was given its own limit.
    # The report merges a model's suggestions, and a gate need only suit the checks that will apply it.
    applies: Literal["all", "one metric", "none"]
    settings: dict[str, Any]  # the model's YAML settings that the gates need
    guesses: dict[str, str]  # by key, the reason for each of `settings` that is a guess, as pos_label may be
    limits: dict[str, SuggestedLimits]  # by metric
    regression_gates: list[SuggestedRegression]
    why_no_regression: str  # if there is no such gate
    needs_stored_baseline: bool  # the check was given no baseline in its call
