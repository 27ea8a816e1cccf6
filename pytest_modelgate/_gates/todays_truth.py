"""Compares with a stored baseline whose test set has changed, so that --modelgate-accept can show a loss."""

from __future__ import annotations

import sys
from dataclasses import replace

from .._baselines.pairing import OtherRowsError
from .._common.text import counted
from .evidence import Evidence, ask_gates, gather_evidence

_ANY_SHARE = sys.float_info.min  # as min_shared, any one shared row meets it, while 0 would turn it off


def on_todays_truth(evidence: Evidence) -> Evidence | None:
    """Return the evidence of the baseline gates on the rows that ids can still pair.

    It serves to describe a change of baseline, and no gate passes or fails by it. It is None unless the
    stored baseline was refused for its rows, as after a label was corrected, and some rows can be paired.
    """
    plan, comparison = evidence.plan, evidence.comparison
    if not (comparison and isinstance(comparison.error, OtherRowsError)):
        return None
    if comparison.new.keys is None:  # today's rows have no ids
        return None
    # Under min_shared, rows pair by id and both models are judged by today's truth.
    model = replace(plan.model, min_shared=_ANY_SHARE)
    # With no slice_columns, a broken gate's message gets no hint about the worst slices.
    plan = replace(plan, model=model, gates=plan.baseline_gates, slice_columns=())
    on_shared_rows = gather_evidence(plan, ask_gates)
    return on_shared_rows if on_shared_rows.paired else None


def basis_words(evidence: Evidence) -> str:
    """Return what the evidence from ``on_todays_truth`` rests on, in words for a message."""
    assert evidence.pairing is not None
    return f"on today's truth of the {counted(evidence.pairing.shared, 'shared row')}"
