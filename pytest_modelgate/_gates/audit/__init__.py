"""``--modelgate-audit``: damages a check's predictions on purpose, and applies its gates to each result.

A fault is one such broken model, and a trial records whether the gates caught it. Each task defines its own
"empty answer", from which faults are made: see ``_tasks/faults.py``.
"""

from __future__ import annotations

import traceback
import zlib
from dataclasses import replace

from ..._common.text import one_line
from ..._data.reading import per_row_numbers
from ..._data.source import MemorySource
from ..._records.trials import Trial, Trials
from ..._spec.model import ALL_ROWS
from ..._stats.statistic import Pass
from ..._stats.summary import PredictionDigests
from ..._tasks.faults import CannotDamageError
from ..evidence import Evidence
from .damage import BrokenModel, Damage
from .remedies import Remedies


def trials_of(evidence: Evidence) -> Trials:
    """Return which broken models a check's gates catch, with today's predictions as their baseline."""
    try:
        damage = Damage(evidence)
        _check_passes_today(damage)
        remedies = Remedies(damage)
        tried = [trial for fault in damage.faults() if (trial := _trial(fault, damage, remedies))]
    except Exception as error:  # a user's function may raise anything. `_why_not_audited` sorts them
        return {"digests": {}, "tried": [], "why_not": _why_not_audited(error)}
    return {"digests": _digests(damage.memory), "tried": tried, "why_not": ""}


def _check_passes_today(damage: Damage) -> None:
    """Refuse a gate that fails the undamaged model too, as it would seem to catch everything."""
    for gate in damage.evidence.plan.gates:
        # A gate that demands a gain fails here too, but rightly: no broken model would pass it either.
        if not gate.rule.is_gain and damage.undamaged.is_broken(gate):
            raise CannotDamageError(f"its gate {one_line(gate.name)} fails even a model as good as today's")


def _why_not_audited(error: Exception) -> str:
    """Return why an audit stopped, or raise the error again if it is a bug of the plugin."""
    if isinstance(error, CannotDamageError):
        return str(error)
    frames = [frame for frame, _ in traceback.walk_tb(error.__traceback__)]
    # A per_row function is the user's code, and is called again on the damaged predictions.
    if not any(frame.f_code is per_row_numbers.__code__ for frame in frames):
        raise error
    return f"a per_row function raised {type(error).__name__} on the empty answer"


def _trial(fault: BrokenModel, damage: Damage, remedies: Remedies) -> Trial | None:
    """Return whether the gates catch a fault, or None for a miss that says nothing against the gates."""
    gates = damage.evidence.plan.gates
    if fault.kind == "constant":  # such a model is as bad on its training rows, and so does not overfit
        gates = [gate for gate in gates if gate.rule.against != "train"]
    damaged = damage.evidence_with(fault.output)
    trial: Trial = {
        "kind": fault.kind,
        "words": fault.words,
        "size": fault.size,
        "caught": True,
        "remedy": "",
    }
    # A gate that raises an input error on the fault catches it too, as the run would be red.
    if any(damaged.is_broken(gate) for gate in gates):
        return trial
    if fault.kind == "constant":
        # A constant model that passes is a miss, even if today's model is no better than it.
        if not damage.answers.knows_the_worst:
            return None  # a real constant model might get worse values than this one was given, and be caught
    elif not remedies.is_worse(damaged):
        return None  # a fault that does no harm is no miss
    return trial | {"caught": False, "remedy": remedies.sentence(fault, damaged)}


def _digests(memory: MemorySource) -> dict[str, int]:
    """Return a checksum of the truth, and one of each kind of prediction.

    They tell the controller which checks are of the same predictions, and so are audited together.
    """
    batch = replace(memory.batch, weights=None)  # so that a weighted check joins one without weights
    (digests,) = memory.with_batch(batch).fold(Pass((PredictionDigests(ALL_ROWS),)))
    return {"truth": zlib.crc32(batch.truth.hashes().tobytes()), **digests}
