"""What changed between two YAML files, by their parsed settings."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, fields, is_dataclass
from datetime import date
from typing import Any

from .._common.text import percent
from .._records import ChangeRecord, CheckRecord, Gravity, OldGateRecord, change_record
from .._spec.model import RULES, Limit, Model, Waiver
from .rulings import Settings, differences

_INHERITED = ("if_unsure", "confidence")  # they mean the same on a model as on each of its gates


def renamed_models(old: Mapping[str, Model], new: Mapping[str, Model]) -> dict[str, str]:
    """Return {old name: new name} for each model that is gone, if a new one differs only in its name."""
    renamed: dict[str, str] = {}
    for old_name in [name for name in old if name not in new]:
        for new_name in [name for name in new if name not in old and name not in renamed.values()]:
            if not any(_model_changes(new_name, old[old_name], new[new_name])):
                renamed[old_name] = new_name
                break
    return renamed


def changes_to_models(
    old: Mapping[str, Model], new: Mapping[str, Model], checks: Sequence[CheckRecord] = ()
) -> Iterator[ChangeRecord]:
    """Yield every change. A renamed model must already have its new name in ``old``.

    The run's ``checks`` tell whether the old gates, under their old settings, would have held.
    """
    for name in {**old, **new}:
        if name not in new:
            yield change_record(name, name, "the model was removed", Gravity.MODEL_REMOVED)
        elif name not in old:
            yield change_record(name, name, "the model was added", Gravity.NOT_EASIER)
        else:
            verdicts = [
                gate for check in checks if check["model"] == name for gate in check.get("old_gates", ())
            ]
            yield from _model_changes(name, old[name], new[name], verdicts)


def _model_changes(
    name: str, old: Model, new: Model, verdicts: Sequence[OldGateRecord] = ()
) -> Iterator[ChangeRecord]:
    """Yield the changes to one model's settings, data and gates.

    ``verdicts`` are those of the old gates on today's rows.
    """
    for key, easier in differences(old.settings, new.settings).items():
        if key not in _INHERITED:  # those are told below, for each gate that inherits them
            words = _old_and_new(key, old.settings, new.settings)
            if easier:  # a model's setting may bear on any of its gates
                yield _easier_change(name, key, words, _gate_settings(old), verdicts)
            else:
                yield change_record(name, key, words, Gravity.NOT_EASIER)
    yield from _data_changes(name, old, new)
    yield from _gate_changes(name, _gate_settings(old), _gate_settings(new), verdicts)


def _data_changes(name: str, old: Model, new: Model) -> Iterator[ChangeRecord]:
    """Yield the changes to a model's tables under ``data``: those of the test, the baseline and train."""
    # The test's table goes first. The others inherit from it, and its changes need not be told again.
    reported = set()
    for role in sorted({**old.data, **new.data}, key=lambda role: (role != "test", role)):
        table = "data" if role == "test" else f"data.{role}"
        if role not in new.data:
            yield change_record(name, table, f"{table} was removed", Gravity.GATE_REMOVED)
            continue
        if role not in old.data:
            # Even an added table can be easier: a `data.baseline` takes the stored baseline's place.
            yield change_record(name, table, f"{table} was added", Gravity.EASIER)
            continue
        for key, easier in differences(old.data[role], new.data[role], prefix="data.").items():
            if (words := _old_and_new(key, old.data[role], new.data[role])) not in reported:
                reported.add(words)
                gravity = Gravity.EASIER if easier else Gravity.NOT_EASIER
                yield change_record(name, f"{table}.{key}", f"{table}.{words}", gravity)


@dataclass(frozen=True, eq=False)
class _GateSettings:
    """One rule of one gate, with every setting that bears on it.

    It is a key by identity, as its settings cannot be hashed.
    """

    name: str
    rule: str
    settings: Settings
    line: int | None  # in its YAML file. With the name and the rule, it finds an old gate's verdicts

    def __str__(self) -> str:
        """Return the gate as YAML, with its rule first, and with its metric only if its name is another."""
        shown = {self.rule: self.settings[self.rule], **self.settings}
        if shown["metric"] == self.name:
            del shown["metric"]
        return f"{self.name} {_shown(shown)}"


def _gate_settings(model: Model) -> list[_GateSettings]:
    """Return each of a model's gates with its settings, including those that it inherits."""
    inherited = {key: value for key, value in model.settings.items() if key in _INHERITED}
    gates = []
    for gate in model.gates:
        rule = gate.rule.name
        without_rules = {key: value for key, value in gate.settings.items() if key not in RULES}
        settings = inherited | without_rules | {rule: gate.limit, "metric": gate.query.metric.name}
        gates.append(_GateSettings(gate.name, rule, settings, gate.line))
    return gates


def _gate_changes(
    model: str, old: list[_GateSettings], new: list[_GateSettings], verdicts: Sequence[OldGateRecord]
) -> Iterator[ChangeRecord]:
    """Yield the gates that were removed or changed, and then those that were added."""
    successors = _successors(old, new)
    for gate in old:
        successor = successors.get(gate)
        if successor is None:
            words = f"{gate} was removed"
            yield _easier_change(model, gate.name, words, [gate], verdicts, at_least=Gravity.GATE_REMOVED)
        elif is_easier_by_key := differences(gate.settings, successor.settings):
            changed = list(is_easier_by_key)
            # An unchanged `by` or `where` goes in the title, to tell apart gates of the same name.
            unchanged = successor.settings.keys() - changed
            scope = {key: successor.settings[key] for key in ("by", "where") if key in unchanged}
            title = f"{successor.name} {_shown(scope)}" if scope else successor.name
            steps = ", ".join(_old_and_new(key, gate.settings, successor.settings) for key in changed)
            words = f"{title}: {steps}"
            if any(is_easier_by_key.values()):
                only_limit_changed = changed == [gate.rule]  # the limit's key is the rule's name
                noun = "limit" if only_limit_changed else "gate"
                yield _easier_change(model, successor.name, words, [gate], verdicts, noun=noun)
            else:
                yield change_record(model, successor.name, words, Gravity.NOT_EASIER)
    for gate in new:
        if gate not in successors.values():
            yield change_record(model, gate.name, f"{gate} was added", Gravity.NOT_EASIER)


def _easier_change(
    model: str,
    name: str,
    words: str,
    old_gates: Sequence[_GateSettings],
    verdicts: Sequence[OldGateRecord],
    *,
    noun: str = "gate",
    at_least: Gravity = Gravity.EASIER,
) -> ChangeRecord:
    """Return a change that makes ``old_gates`` easier, with whether today's model would have failed them.

    Nothing is said of that unless the run has judged them. ``noun`` is the message's word for one of them.
    ``name`` is the gate or setting that changed, and ``at_least`` is the gravity if no old gate is broken.
    """
    keys = {(gate.name, gate.rule, gate.line) for gate in old_gates}
    judged, broken = set(), []
    for verdict in verdicts:  # a model with several cases has a verdict for each
        key = verdict["name"], verdict["rule"], verdict["line"]
        judged.add(key)
        if key in keys and verdict["fails"] and verdict["name"] not in broken:
            broken.append(verdict["name"])
    if broken:
        if len(keys) > 1:  # of several gates, the sentence must say which
            noun = f"{'gates' if len(broken) > 1 else 'gate'} {', '.join(broken)}"
        words += f". Today's model breaks the old {noun}"
        return change_record(model, name, words, Gravity.OLD_GATE_BROKEN)
    all_were_judged = keys <= judged
    if keys and all_were_judged:
        words += f". Today's model meets the old {'gates' if len(keys) > 1 else noun} too"
    return change_record(model, name, words, at_least)


def _successors(old: list[_GateSettings], new: list[_GateSettings]) -> dict[_GateSettings, _GateSettings]:
    """Return the new gate that succeeds each old one, where there is one.

    The candidates have the same rule, and the same name or metric. Of those that are at least as strict, the
    one with the fewest changed keys wins, even if it succeeds another gate too. If none is as strict, it is
    one that succeeds no other gate: with the same name if possible, and then with the fewest changed keys.
    """
    # For each old gate and each new one like it: the keys that differ, and whether each is easier.
    changed = {
        gate: {other: differences(gate.settings, other.settings) for other in new if _are_alike(gate, other)}
        for gate in old
    }
    successors = {}
    for gate, candidates in changed.items():
        if as_strict := [other for other, keys in candidates.items() if not any(keys.values())]:
            successors[gate] = min(as_strict, key=lambda other: len(candidates[other]))
    for gate, candidates in changed.items():
        free = [other for other in candidates if other not in successors.values()]
        if free and gate not in successors:
            successors[gate] = min(free, key=lambda other: (other.name != gate.name, len(candidates[other])))
    return successors


def _are_alike(old: _GateSettings, new: _GateSettings) -> bool:
    return old.rule == new.rule and (old.name == new.name or old.settings["metric"] == new.settings["metric"])


def _waiver_changes(old: Sequence[Waiver], new: Sequence[Waiver]) -> Iterator[str]:
    """Yield words on each waiver that was added, removed or given another date."""
    before, after = _last_days(old), _last_days(new)
    for where in before | after:
        covers_all_rows = where == _shown(())  # the words for an empty `where`
        name = "the waiver" if covers_all_rows else f"the waiver of {where}"
        if where not in before:
            yield f"{name} until {after[where]} was added"
        elif where not in after:
            yield f"{name} until {before[where]} was removed"
        elif before[where] != after[where]:
            yield f"{name} moved from {before[where]} to {after[where]}"


def _last_days(waivers: Sequence[Waiver]) -> dict[str, date]:
    """Return the last day on which each set of rows is waived, by its ``where`` in words."""
    by_date = sorted(waivers, key=lambda waiver: waiver.until)  # so that the latest overwrites the others
    return {_shown(tuple(sorted(waiver.where))): waiver.until for waiver in by_date}


def _old_and_new(key: str, old: Settings, new: Settings) -> str:
    """Return a key's change in words, as "min 0.9 -> 0.8"."""
    # `_waiver_changes` sees only rows and last days. For any other change, waivers are shown in full below.
    if key == "waive" and (words := ", ".join(_waiver_changes(old.get(key, ()), new.get(key, ())))):
        return words
    before = _shown(old[key]) if key in old else "(not set)"
    after = _shown(new[key]) if key in new else "(not set)"
    return f"{key} {before} -> {after}"


def _shown(value: Any) -> str:
    """Return a parsed value about as it stands in the YAML file."""
    if isinstance(value, Limit):
        return percent(value.amount) if value.is_share else _shown(value.amount)
    # A waiver, and a `where` with its pairs of column and value, are written as mappings.
    if is_dataclass(value):
        value = {field.name: part for field in fields(value) if (part := getattr(value, field.name))}
    if isinstance(value, tuple) and value and all(type(pair) is tuple and len(pair) == 2 for pair in value):
        value = dict(value)
    if isinstance(value, Mapping):
        return "{" + ", ".join(f"{key}: {_shown(part)}" for key, part in value.items()) + "}"
    if isinstance(value, tuple):
        return _shown(value[0]) if len(value) == 1 else f"[{', '.join(map(_shown, value))}]"
    if isinstance(value, bool) or value is None:
        return "null" if value is None else str(value).lower()
    return str(value).removesuffix(".0") if isinstance(value, float) else str(value)
