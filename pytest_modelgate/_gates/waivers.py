"""Known breaks that fail nothing for a time."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import replace
from datetime import date, datetime, timezone

from .._spec.model import Gate, Model, Waiver
from .._text import one_line, slice_name
from .messages import with_words
from .results import GateResult

Judged = Sequence[tuple[Gate, Sequence[GateResult]]]


def today() -> date:
    return datetime.now(timezone.utc).date()


def _covering(gate: Gate, result: GateResult) -> Waiver | None:
    """The one that lasts longest. None covers a gate with no value, as that is a fault of the input."""
    waivers = [waiver for waiver in gate.waivers if result.value is not None and waiver.covers(result.slice)]
    return max(waivers, key=lambda waiver: waiver.until, default=None)


def waived(gate: Gate, result: GateResult) -> GateResult:
    if result.outcome not in ("failed", "warned") or not (waiver := _covering(gate, result)):
        return result
    if waiver.until < today():
        return with_words(result, f"Its waiver ran out on {waiver.until}: {one_line(waiver.reason)}")
    return replace(
        with_words(result, f"Waived until {waiver.until}: {one_line(waiver.reason)}"), outcome="waived"
    )


def needless(judged: Judged, model: Model) -> Iterator[str]:
    """The rules of one gate share its waivers, so one is needed if any of them needs it."""
    for name, waiver in dict.fromkeys((gate.name, waiver) for gate, _ in judged for waiver in gate.waivers):
        own = [(gate, results) for gate, results in judged if gate.name == name and waiver in gate.waivers]
        open_ = (each for _, results in own for each in results if each.outcome not in ("passed", "skipped"))
        if not any(each.value is None or waiver.covers(each.slice) for each in open_):
            of = f" for {slice_name(dict(waiver.where))}" if waiver.where else ""
            # A search lists only its findings, so it cannot tell which slices there are.
            fits = any(gate.search or waiver.covers(each.slice) for gate, results in own for each in results)
            advice = "is no longer needed. Remove it" if fits else "matches no slice. Correct or remove it"
            yield f"{model.file}:{own[0][0].line}: the waiver of {name}{of} {advice}."
