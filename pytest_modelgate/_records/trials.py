"""What ``--modelgate-audit`` tried on one check, as plain JSON. The controller joins several checks.

The *empty answer* is what a broken model gives where it fails, such as a ranking with no item. Each task
says in its ``faults.py`` what that is.
"""

from __future__ import annotations

from typing import Literal, TypeAlias, TypedDict

FaultKind: TypeAlias = Literal[
    "constant",  # the model ignores its input
    "rows",  # it gives the empty answer on a share of the rows, picked at random
    "slice",  # it does so on one slice
    "group",  # or on one group
    "class",  # it never predicts one class
    "time",  # it gives the empty answer on the latest rows
]


class Trial(TypedDict):
    """One broken model, and whether a check's gates caught it."""

    kind: FaultKind
    words: str  # what the model does, as in "fails on 5% of the rows". It names the fault across checks
    size: int  # how many rows the fault touches. The audit reports the largest miss or the smallest catch
    caught: bool
    remedy: str  # for a miss: a sentence on the gate that would catch it


class Trials(TypedDict):
    """The audit of one check."""

    # A digest of the "truth", and of each kind of prediction that the check was given, such as "y_pred".
    # Checks are audited together only if the digests that both have are equal. Then it is enough that one
    # of them catches a fault.
    digests: dict[str, int]
    tried: list[Trial]
    why_not: str  # why nothing was tried, as words that follow "was not audited, as". Otherwise ""
