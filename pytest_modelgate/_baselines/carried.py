"""What a baseline carries: the losses of the updates that were recorded without proof. It needs no NumPy.

Under ``min_shared`` the test set's rows change, and an update must keep up with them, so it may record a
slightly worse model. Each such loss passes for noise, so they are summed to catch a slow decline.
"""

from __future__ import annotations

import hashlib
import json
import math
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from .._spec.labels import Label
from .._spec.model import MetricQuery
from .folder import DamagedBaselineError


class CarriedLoss(NamedTuple):
    """The sum of some updates' losses in one segment, which is negative for a gain."""

    loss: float = 0.0
    standard_error: float = 0.0
    # The standard error without the noise of groups, time and runs, which may not excuse a large loss.
    error_of_rows: float = 0.0

    @classmethod
    def from_json(cls, numbers: Sequence[Any]) -> CarriedLoss:
        """Return a stored loss. The last number is left out where the rows' noise is all there is."""
        if len(numbers) == 2:
            loss, standard_error = map(float, numbers)
            return cls(loss, standard_error, error_of_rows=standard_error)
        loss, standard_error, error_of_rows = map(float, numbers)
        return cls(loss, standard_error, error_of_rows)

    def as_json(self) -> list[float]:
        """Return it to six digits, which ``_ROUNDING_OF_STORED_LOSS`` in ``_gates/ratchet.py`` allows for."""
        loss, standard_error, error_of_rows = (float(f"{number:.6g}") for number in self)
        if error_of_rows == standard_error:
            return [loss, standard_error]
        return [loss, standard_error, error_of_rows]

    def plus(self, other: CarriedLoss) -> CarriedLoss:
        """Return the sum of two losses, with their variances added."""
        return CarriedLoss(
            self.loss + other.loss,
            math.hypot(self.standard_error, other.standard_error),
            math.hypot(self.error_of_rows, other.error_of_rows),
        )


@dataclass(frozen=True)
class Carried:
    """The number of updates, and their summed losses under the names that ``segment_name`` gives."""

    updates: int = 0
    losses: Mapping[str, CarriedLoss] = field(default_factory=dict)

    @classmethod
    def of(cls, summary: Mapping[str, Any]) -> Carried:
        """Return what a baseline's JSON file carries, or raise ``DamagedBaselineError``."""
        if "carried" not in summary:
            return cls()
        try:
            stored = summary["carried"]
            losses = {name: CarriedLoss.from_json(numbers) for name, numbers in stored["losses"].items()}
            if all(math.isfinite(number) for carried in losses.values() for number in carried):
                return cls(int(stored["updates"]), losses)
        except (AttributeError, KeyError, OverflowError, TypeError, ValueError):
            pass
        raise DamagedBaselineError("the losses that it carries cannot be read")

    @property
    def has_loss(self) -> bool:
        """Whether the updates gave something away in any segment."""
        return any(carried.loss > 0 for carried in self.losses.values())

    def after_update(self, losses: Mapping[str, CarriedLoss]) -> Carried:
        """Return the sums with one more update's losses. A segment that ``losses`` lacks keeps its sum."""
        sums = {name: self.losses.get(name, CarriedLoss()).plus(loss) for name, loss in losses.items()}
        return Carried(self.updates + 1, {**self.losses, **sums})

    def without(self, names: Collection[str]) -> Carried:
        """Return it without the sums of these segments, as a proven gain in a segment clears its sum.

        If no sum is left, it counts no updates either.
        """
        kept = {name: carried for name, carried in self.losses.items() if name not in names}
        return Carried(self.updates if kept else 0, kept)

    def as_json(self) -> dict[str, Any]:
        """Return it as the baseline's JSON file has it, or an empty mapping if there is nothing to carry."""
        losses = {
            name: carried.as_json()
            for name, carried in sorted(self.losses.items())
            if carried.loss or carried.standard_error
        }
        return {"updates": self.updates, "losses": losses} if losses else {}


def segment_name(query: MetricQuery, slice_key: Mapping[str, Any] | None, label: Label | None) -> str:
    """Return the name under which a segment's loss is stored.

    It is the metric's name, with a digest of any options, slice and class. So a renamed gate still finds its
    loss, and no slice's value is committed. Baselines store the name, so this recipe can never change.
    Pass the gate's query without the model's default options, so that the name stays if a default changes.
    """
    options = query.options.without_gate_options().given()
    if not options and slice_key is None and label is None:
        return query.metric.name
    text = json.dumps([options, slice_key, label], sort_keys=True, default=str)
    return f"{query.metric.name} {hashlib.sha256(text.encode()).hexdigest()[:12]}"
