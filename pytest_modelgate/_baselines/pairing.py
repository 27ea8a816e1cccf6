"""Two models' predictions, side by side on the rows that they share."""

from __future__ import annotations

from dataclasses import replace
from typing import Any

import numpy as np

from .._data.batch import Batch, Memory, Output, Reading, Side, Source
from .._data.coded import Array
from .._data.containers import check_indexes
from .._data.layout import Stream
from .._data.predictions import Predictions
from .._errors import InputError
from .._summaries.decisions import is_right
from .._text import counted, quoted


class OtherRowsError(InputError):
    """The message goes on from "the baseline ..."."""


def shared_rows(batch: Batch, rows: int, digests: Array | None) -> tuple[Batch, Array]:
    """The part of the batch that a baseline has too, and where each of those rows stands in the baseline."""
    if digests is None or batch.ids is None:
        if rows != len(batch):
            raise OtherRowsError(f"has {counted(rows, 'row')} and the test set has {len(batch):,}")
        return batch, np.arange(rows)
    order = np.argsort(digests)
    places = order[np.minimum(np.searchsorted(digests[order], batch.ids.digests), rows - 1)]
    is_shared = digests[places] == batch.ids.digests
    if lost := rows - int(is_shared.sum()):
        raise OtherRowsError(f"has {counted(lost, 'row')} whose ids the test set lacks")
    return (batch, places) if is_shared.all() else (batch[np.flatnonzero(is_shared)], places[is_shared])


def side_by_side(memory: Memory, shared: Batch, output: Output, side: Side) -> Memory:
    if output.y_pred is not None:
        output = replace(output, y_pred=replace(output.y_pred, name=f"the baseline's {output.y_pred.name}"))
    return memory.holding(replace(shared, outputs=(*shared.outputs, output)), (*memory.sides, side))


def pair_sources(
    source: Source, baseline: Predictions, index: Any, reading: Reading
) -> tuple[Source, Source]:
    """One source of both models, and the candidate's own, which need not be read again."""
    if isinstance(source, Stream) and (both := source.with_baseline(baseline._source)):
        return both, source
    purpose = "a baseline from another table"
    memory = source.load(reading, purpose)
    old = baseline._source.load(Reading(reading.as_numbers), purpose)
    try:
        shared, places = shared_rows(
            memory.batch, len(old.batch), old.batch.ids.digests if old.batch.ids else None
        )
        if memory.batch.ids is None or old.batch.ids is None:
            check_indexes({"y_true": index, "the baseline's y_true": baseline._index})
            theirs = old.batch
        else:
            theirs = old.batch[places]
        _check_same_rows(shared, theirs, as_numbers=reading.as_numbers)
    except OtherRowsError as error:
        raise InputError(
            f"the baseline {error}. Give both models' predictions for the same rows, in the same "
            "order or with ids."
        ) from None
    return side_by_side(memory, shared, theirs.outputs[0], old.sides[0]), memory


def _check_same_rows(ours: Batch, theirs: Batch, *, as_numbers: bool) -> None:
    if as_numbers:
        same = ours.truth.numbers == theirs.truth.numbers
    else:
        same = is_right(ours.truth.labels, theirs.truth.labels)
    if not same.all():
        row = int(np.argmin(same))
        raise OtherRowsError(
            f"has another truth in {counted(int((~same).sum()), 'row')}, first at "
            f"{ours.truth.place.of(row)}: "
            f"{quoted(theirs.truth.at(row))} against {quoted(ours.truth.at(row))}"
        )
    if theirs.weights is not None:
        weights = np.ones(len(ours)) if ours.weights is None else ours.weights
        if not np.allclose(weights * theirs.weights.max(), theirs.weights * weights.max(), rtol=1e-6, atol=0):
            raise OtherRowsError("has other weights")
