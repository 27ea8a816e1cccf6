"""Whether a model's gates would notice missing rows. This matters for recorded rows and partial files."""

from __future__ import annotations

from .._common.text import counted
from .model import Gate, Model


def size_advice(model: Model, rows: int) -> str:
    """Return the sentences that say how to declare the test set's size, or "" if the gates declare it.

    A model with no gates needs no advice. ``rows`` is how many rows this run has, which may be too few.
    """
    # A gate that only warns would let missing rows pass, so it counts only if every gate warns.
    deciding = [gate for gate in model.gates if not gate.warns] or model.gates
    if not deciding or any(map(_declares_size, deciding)):
        return ""
    whole_gates = [gate for gate in deciding if _is_whole(gate)]
    # Prefer a gate whose min_rows counts all rows, and not, say, only the positives.
    choices = whole_gates or deciding
    gate = next((choice for choice in choices if choice.query.metric.support == "rows"), choices[0])
    support = gate.query.metric.support
    where = f"the gate {gate.name} at {model.file}:{gate.line}"
    if not whole_gates:
        where = f"a new gate without by, where, search or per_class, beside {where}"
    if support == "rows":
        step = f"If that is all of them, add 'min_rows: {rows}' to {where}"
    else:
        step = f"Add 'min_rows: N' to {where}, where N counts the test set's {support}"
    return f"This run has {counted(rows, 'row')}. {step}. Or give {model.name} a gate with max_regression."


def _declares_size(gate: Gate) -> bool:
    """Return whether a gate would notice missing rows, by its baseline or by its ``min_rows``."""
    return gate.rule.on_baseline or (gate.min_rows is not None and _is_whole(gate))


def _is_whole(gate: Gate) -> bool:
    """Return whether a gate has one verdict, on all rows.

    The ``min_rows`` of any other gate counts only some of the rows, or just skips small slices and classes.
    """
    return not (gate.query.scope.columns or gate.query.per_class or gate.search)
