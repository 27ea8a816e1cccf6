"""Waivers, which let a known broken gate pass until a date."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import replace
from datetime import date, datetime, timezone

from .._common.text import one_line, slice_name
from .._spec.model import Gate, Model, Waiver
from .messages import with_sentence
from .results import GateResult

Judged = Sequence[tuple[Gate, Sequence[GateResult]]]  # each gate with its results


def today() -> date:
    """Return the date in UTC, which is the zone of a waiver's ``until``."""
    return datetime.now(timezone.utc).date()


def _covering(gate: Gate, result: GateResult) -> Waiver | None:
    """Return the waiver that ends last, of those that cover the result. It may have run out."""
    if result.value is None:  # no waiver covers bad input, an undefined metric or a missing baseline
        return None
    waivers = [waiver for waiver in gate.waivers if waiver.covers(result.slice)]
    return max(waivers, key=lambda waiver: waiver.until, default=None)


def waived(gate: Gate, result: GateResult) -> GateResult:
    """Return a broken result as waived if a waiver covers it, or with a sentence if that ran out."""
    if result.outcome not in ("failed", "warned") or not (waiver := _covering(gate, result)):
        return result
    if waiver.until < today():
        return with_sentence(result, f"Its waiver ran out on {waiver.until}: {one_line(waiver.reason)}")
    explained = with_sentence(result, f"Waived until {waiver.until}: {one_line(waiver.reason)}")
    return replace(explained, outcome="waived")


def needless_waivers(judged: Judged, model: Model) -> Iterator[str]:
    """Yield a warning for each waiver that excuses nothing. All rules under one name share their waivers."""
    distinct_waivers = dict.fromkeys((gate.name, waiver) for gate, _ in judged for waiver in gate.waivers)
    for name, waiver in distinct_waivers:
        sharing = [
            (gate, of_gate) for gate, of_gate in judged if gate.name == name and waiver in gate.waivers
        ]
        gates = [gate for gate, _ in sharing]
        results = [result for _, of_gate in sharing for result in of_gate]
        # The waivers have been applied, so "waived" is among these outcomes.
        broken = [result for result in results if result.outcome not in ("passed", "skipped")]
        # A result with no value was not judged, so the waiver may yet be needed.
        if any(result.value is None or waiver.covers(result.slice) for result in broken):
            continue
        # A search lists only its findings, so it cannot tell which slices there are.
        is_search = any(gate.search for gate in gates)
        has_slice = is_search or any(waiver.covers(result.slice) for result in results)
        advice = "is no longer needed. Remove it" if has_slice else "matches no slice. Correct or remove it"
        of_slice = f" for {slice_name(dict(waiver.where))}" if waiver.where else ""
        yield f"{model.file}:{gates[0].line}: the waiver of {name}{of_slice} {advice}."
