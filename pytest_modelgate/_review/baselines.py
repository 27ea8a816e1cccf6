"""What changed between two folders of stored baselines: that of ``--modelgate-against``, and today's.

A change is *easier* if it may let a worse model pass. A baseline's *summary* is its JSON file.
"""

from __future__ import annotations

from collections.abc import Collection, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

from .._baselines import folder
from .._baselines.store import StoreError
from .._common.errors import InputError
from .._records import ChangeRecord, CheckRecord, Gravity, change_record
from .._spec.model import Model, Store

_TEST_SET_FIELDS = ("rows", "fingerprint")  # of a baseline's JSON file
_MOST_UNGATED = 3  # the metrics to list, where none is known to be gated


def changes_to_baselines(
    old: Path,
    new: Path,
    models: Mapping[str, Model] | None,
    checks: Sequence[CheckRecord],
    accepted: Collection[str],
    unused: Collection[str] = (),
    store: Store | None = None,
) -> Iterator[ChangeRecord]:
    """Yield a change for each baseline that was added, deleted, replaced, set aside or left unused.

    ``old`` and ``new`` are the two folders. ``models`` are the old commit's, or None if its YAML file could
    not be read. ``accepted`` names the models of --modelgate-accept, and ``unused`` the old baselines that no
    check read although all of their model's tests ran. ``store`` is where today's predictions are kept, if
    that is outside git.

    Whether a replacement is easier is decided by those of today's ``checks`` that have compared the two
    baselines on their rows. With no such check, it is easier.
    """
    old_names, new_names = folder.names_in(old), folder.names_in(new)
    for name in dict.fromkeys([*old_names, *new_names]):
        model, _, case = name.partition("@")  # a name is "model" or "model@case"
        title = f"the baseline of case {case}" if case else "the baseline"
        # If the old commit had no such model, no gate read this baseline, so none gets easier.
        was_in_use = models is None or model in models
        old_model = models.get(model) if models else None
        # The gravity of each branch below that sets no other.
        gravity = Gravity.BASELINE_EASIER if was_in_use else Gravity.NOT_EASIER
        judgements = [
            check["replacement"]
            for check in checks
            if check["replacement"] and (check["model"], check["case"] or "") == (model, case)
        ]
        if name not in old_names:
            words, gravity = "was added", Gravity.NOT_EASIER
        elif name not in new_names:
            # This is less grave than a replacement, as the gates that lack their baseline fail anyway.
            gravity = Gravity.EASIER if was_in_use else Gravity.NOT_EASIER
            words = "was deleted"
        elif model in accepted:
            words = "is set aside by --modelgate-accept"
        elif was_in_use and name in unused:
            words = "was used by no check. Restore its test or case, or delete its files"
        elif _has_other_losses(old, new, name):
            words = "has the same predictions, but no longer carries the same losses"
        else:
            words = _replacement(old, new, name, old_model, store)
            if not words:  # the baseline has not changed
                continue
            if judgements:  # of several checks, any that finds it easier wins
                yield max(judgements, key=lambda record: record["easier"])
                continue
        yield change_record(model, "baseline", f"{title} {words}", gravity)


def _replacement(old: Path, new: Path, name: str, model: Model | None, store: Store | None) -> str:
    """Return in words how a baseline was replaced or damaged, or "" if it is the same."""
    before, after = _summary(old, name), _summary(new, name)
    if not (before and after):
        is_same = (old / f"{name}.json").read_bytes() == (new / f"{name}.json").read_bytes()
        return "" if is_same else "was replaced, and the old or the new one cannot be read"
    if _identity(before) != _identity(after):
        return f"was replaced ({', '.join(_metric_changes(before, after, model))})"
    # The summaries agree, but the file of predictions may have been edited or deleted.
    try:
        folder.read_baseline(new, name, store)
    except StoreError as error:
        return f"cannot be read: {error}".removesuffix(".")
    except folder.UnfinishedBaselineError:
        return ""  # a checkout without Git LFS has pointers for its predictions, and that is no change
    except InputError as error:
        return f"is damaged: {error}"
    return ""


def _has_other_losses(old: Path, new: Path, name: str) -> bool:
    """Return whether the losses that a baseline carries have changed, though its predictions have not.

    Those are the summed losses of updates that were recorded without proof: see ``_baselines/carried.py``.
    """
    before, after = _summary(old, name), _summary(new, name)
    if not (before and after):
        return False
    return _identity(before) == _identity(after) and before.get("carried") != after.get("carried")


def _summary(baselines: Path, name: str) -> dict[str, Any] | None:
    """Return a baseline's summary, or None if it cannot be read."""
    try:
        return folder.read_summary(baselines, name)
    except InputError:
        return None


def _identity(summary: dict[str, Any]) -> list[object]:
    """Return the fields that are equal if and only if two baselines have the same predictions and rows."""
    return [summary["predictions"].get("sha256"), *map(summary.get, _TEST_SET_FIELDS)]


def _metrics(summary: dict[str, Any]) -> dict[str, Any]:
    """Return a summary's values by name, or nothing if that field is missing or damaged."""
    metrics = summary.get("metrics")
    return metrics if isinstance(metrics, dict) else {}


def _metric_changes(old: dict[str, Any], new: dict[str, Any], model: Model | None) -> list[str]:
    """Return how two summaries differ, in words.

    That is "metric old -> new" for each metric with a baseline gate, or else for a few that moved, and a
    remark if the rows differ.
    """
    before, after = _metrics(old), _metrics(new)
    gates = [gate for gate in (model.gates if model else ()) if gate.rule.on_baseline]
    # A summary lists a value under its gate's name, or else under its metric's.
    gated = [gate.name if gate.name in before else gate.query.metric.name for gate in gates]
    changed = [name for name in before if before[name] != after.get(name)]
    shown = dict.fromkeys(gated or changed[:_MOST_UNGATED])
    changes = [
        f"{name} {before[name]} -> {after[name]}" for name in shown if name in before and name in after
    ]
    if any(old.get(field) != new.get(field) for field in _TEST_SET_FIELDS):
        changes.append(f"rows {old.get('rows')} -> {new.get('rows')}, not comparable as the rows differ")
    return changes or ["other predictions"]
