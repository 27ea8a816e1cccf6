"""For every key of the YAML file, which changes are plainly stricter. Every other change counts as easier."""

from __future__ import annotations

import math
import posixpath
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from datetime import date
from typing import Any, TypeAlias

from .._metrics.base import DEFAULT_CONFIDENCE
from .._spec.model import IN_YAML, Limit, allowed_values
from .._spec.roles import ROLES

Settings: TypeAlias = Mapping[str, Any]
# Takes a key's old value, its new value, and all of the new settings around it. The two values are
# normalised, and always differ.
IsStricter: TypeAlias = Callable[[Any, Any, Settings], bool]
Where: TypeAlias = frozenset[tuple[str, frozenset[Any]]]


@dataclass(frozen=True)
class Ruling:
    """How to compare two values of one key. By default, any difference counts as easier."""

    is_stricter: IsStricter = lambda old, new, settings: False
    normalise: Callable[[Any], Any] = lambda value: value  # makes two spellings of a value equal
    default: Any = None  # what a missing key stands for, in its normalised form

    def normalised_in(self, settings: Settings, key: str) -> Any:
        """Return a key's normalised value, or its default if the settings lack it."""
        return self.normalise(settings[key]) if key in settings else self.default


def _limit(*, is_floor: bool) -> Ruling:
    """Return the ruling for a rule's limit. A floor, such as ``min``, is stricter when it rises.

    A share such as 5% and an amount such as 0.05 are comparable only where one is 0.
    """

    def is_stricter(old: Limit, new: Limit, _: Settings) -> bool:
        is_comparable = old.is_share == new.is_share or 0 in (old.amount, new.amount)
        has_risen = new.amount > old.amount
        return is_comparable and (has_risen if is_floor else not has_risen)

    # 0% and 0 are the same limit.
    return Ruling(is_stricter, normalise=lambda limit: limit if limit.amount else Limit(0.0))


def _ordered_choice(*steps: str, default: str) -> Ruling:
    """Return the ruling for a choice whose ``steps`` go from the easiest to the strictest."""
    return Ruling(lambda old, new, _: steps.index(new) > steps.index(old), default=default)


def _confidence(old: float, new: float, gate: Settings) -> bool:
    """Return whether a new confidence level is stricter.

    A higher level widens the interval. That is stricter where a pass needs proof (``if_unsure: fail``), and
    easier where a failure does (``if_unsure: pass``). Elsewhere neither direction is taken as stricter.
    """
    if "search" in gate:  # it ignores any if_unsure that it inherits from its model
        return False
    is_wider = new > old
    return gate.get("if_unsure") == "fail" if is_wider else gate.get("if_unsure") == "pass"


def _min_rows(old: int, new: int, gate: Settings) -> bool:
    """Return whether a new ``min_rows`` is stricter.

    Too few rows fail a gate on all rows, but exempt a slice.
    """
    is_sliced = gate.get("by") or gate.get("per_class") or gate.get("search")
    if not is_sliced:
        return new > old
    # A lower min_rows has more slices judged, which is stricter. But where only a proven loss fails, the
    # slices share one false-alarm rate, so more of them make each loss harder to prove.
    fails_only_on_proof = "search" in gate or gate.get("if_unsure") == "pass"
    return new < old and not fails_only_on_proof


def _row_filter(where: Any) -> Where:
    """Return a ``where`` as pairs of a column and its allowed values, in no order."""
    return frozenset((name, frozenset(allowed_values(values))) for name, values in where)


def _waives_less(old: frozenset[tuple[Where, date]], new: frozenset[tuple[Where, date]], _: Settings) -> bool:
    """Return whether each new waiver lies within an old one. A waiver is its rows and its ``until``."""

    def is_within(rows: Where, wider: Where) -> bool:
        """Return whether ``rows`` restricts each column that ``wider`` does, and at least as tightly."""
        return all(
            any(name == column and allowed <= values for column, allowed in rows) for name, values in wider
        )

    return all(any(until <= last and is_within(rows, wider) for wider, last in old) for rows, until in new)


_MUST_STAY = Ruling()  # any change counts as easier
_COLUMNS = Ruling(normalise=frozenset)  # their order does not matter, but any other change is easier
# For the mappings under `values` and `data.values`, where a further entry changes no gate. Each declared
# value has an entry, if only by default, so reading one from another column is a change and no addition.
_ADDING_IS_STRICTER = Ruling(lambda old, new, _: old.items() <= new.items(), normalise=dict, default={})
_IGNORED = Ruling(normalise=lambda _: None)  # no verdict depends on it, so all of its values are equal
_FLAG = Ruling(default=False)

RULINGS: dict[str, Ruling] = {
    **{rule.name: _limit(is_floor=rule.is_floor) for rule in IN_YAML},
    "severity": _ordered_choice("warn", "error", default="error"),
    "if_unsure": _ordered_choice("pass", "estimate", "fail", default="estimate"),
    "confidence": Ruling(_confidence, default=DEFAULT_CONFIDENCE),
    "min_rows": Ruling(_min_rows, default=0),
    # Without min_shared the test set may not move at all, which is stricter than any share.
    "min_shared": Ruling(lambda old, new, _: new > old, default=math.inf),
    "waive": Ruling(
        _waives_less,
        normalise=lambda waivers: frozenset((_row_filter(w.where), w.until) for w in waivers),
        default=frozenset(),
    ),
    "description": _IGNORED,
    # What is measured, and on which rows. Even adding `by` counts as easier, as a rule can hold in each
    # slice and fail on the whole.
    **dict.fromkeys(
        ["metric", "task", "labels", "pos_label", "ignore_label", "average", "cutoff"], _MUST_STAY
    ),
    **dict.fromkeys(["beta", "weights", "n_features", "k", "quantile", "pass_at", "pass_all"], _MUST_STAY),
    **dict.fromkeys(["tokenize", "iou", "area"], _MUST_STAY),
    **dict.fromkeys(["per_class", "logits"], _FLAG),
    **dict.fromkeys(["by", "search"], _COLUMNS),
    "where": Ruling(normalise=_row_filter),
    "values": _ADDING_IS_STRICTER,
    # Where the rows come from.
    "data.path": Ruling(normalise=posixpath.normpath),
    "data.where": Ruling(normalise=_row_filter),
    "data.truth": Ruling(  # a second file, whose keys are normalised as the same keys of `data` are
        normalise=lambda file: {
            key: RULINGS.get(f"data.{key}", _MUST_STAY).normalise(file[key]) for key in file
        }
    ),
    "data.values": _ADDING_IS_STRICTER,
    "data.show": _IGNORED,
    **{f"data.{key}": _MUST_STAY for key in ("y_true", "y_pred", "y_score")},
    **{f"data.{role.argument}": _MUST_STAY for role in ROLES},
    **{
        f"data.{key}": _MUST_STAY
        for key in ("format", "rows", "sheet", "encoding", "sep", "decimal", "escape", "quote")
    },
}


def differences(old: Settings, new: Settings, prefix: str = "") -> dict[str, bool]:
    """Return each key whose meaning has changed, with whether that counts as easier.

    ``prefix`` goes before a key to find it in ``RULINGS``, as "data." does for the keys under ``data``.
    """
    is_easier = {}
    for key in {**old, **new}:
        ruling = RULINGS.get(prefix + key, _MUST_STAY)
        before, after = ruling.normalised_in(old, key), ruling.normalised_in(new, key)
        if before != after:
            is_easier[key] = not ruling.is_stricter(before, after, new)
    return is_easier
