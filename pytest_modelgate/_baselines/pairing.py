"""Two models' predictions, side by side on the rows that they share."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple, TypeVar

import numpy as np

from .._common.errors import InputError
from .._common.text import counted, described, described_all, listed, percent
from .._data.batch import Batch, Output, OutputSchema
from .._data.coded import Array, Coded
from .._data.column import Column
from .._data.containers import check_indexes
from .._data.predictions import Predictions
from .._data.reading import ReadOptions
from .._data.source import MemorySource, Source, join_runs
from .._metrics.custom import CUSTOM, baseline_column
from .._spec.labels import nameable
from .._tasks.base import Task, find_task

MIN_SHARED_ADVICE = "If the test set is meant to move, set min_shared"
Run = TypeVar("Run")
OldRun = TypeVar("OldRun")


class OtherRowsError(InputError):
    """The baseline is of other rows. The message continues a sentence that starts "the baseline"."""

    def __init__(self, message: str, has_ids: bool = False) -> None:
        super().__init__(message)
        self.has_ids = has_ids  # both sides have ids, without which min_shared cannot help


class SharingError(OtherRowsError):
    """min_shared is set but not met: too few rows are shared, or no sound ids tell which they are."""


class Pairing(NamedTuple):
    """The rows that both models have, with both models' predictions."""

    source: Source
    shared: int = 0  # the count of those rows. It stays 0 where one table holds both models
    gone: int = 0  # the rows that only the baseline has
    new: int = 0  # the rows that only the candidate has
    rows_may_differ: bool = False  # min_shared is set, so rows may come and go, and their truth may change
    # A baseline that was passed in, not stored, with its own truth. `check_alignment` compares its metric
    # on that truth with the one on today's, to notice ids that now name other rows.
    baseline_alone: Source | None = None
    # Whether the shared rows match a stored baseline's whole fingerprint: its truth, but also its weights
    # and ids. Only min_shared lets a pairing through where they do not.
    has_same_fingerprint: bool = True

    @property
    def has_unshared_rows(self) -> bool:
        """Whether only one model has some of the rows. Without ``min_shared``, none can be gone."""
        return bool(self.new or self.gone)

    @property
    def words(self) -> str:
        """What a message says of the rows that only one model has."""
        if self.rows_may_differ and self.has_unshared_rows:
            return f"on {counted(self.shared, 'shared row')}, with {self.gone:,} gone and {self.new:,} new"
        return f"on the baseline's {self.shared:,} rows; {self.new:,} more are new" if self.new else ""


def shared_rows(
    batch: Batch, task: Task, old_rows: int, old_keys: Array | None, min_shared: float | None
) -> tuple[Batch, Array]:
    """Return the part of the batch that a baseline has too, and each such row's position in the baseline.

    ``old_rows`` is the baseline's number of rows. ``old_keys`` are their 64-bit keys, from
    ``Task.row_keys``, or None if the baseline has no ids. ``min_shared`` is the share of the baseline's rows
    that the batch must have. Without it, the batch must have them all.
    """
    keys = task.row_keys(batch)
    if old_keys is None or keys is None:
        if min_shared:
            raise SharingError("and the test set must both have ids, by which min_shared finds their rows")
        if old_rows != len(batch):
            raise OtherRowsError(f"has {counted(old_rows, 'row')} and the test set has {len(batch):,}")
        return batch, np.arange(old_rows)
    positions = _nearest_positions(keys, old_keys)
    is_shared = old_keys[positions] == keys
    shared = int(is_shared.sum())
    # The small margin keeps a share that is exactly min_shared from failing by rounding.
    if min_shared and shared < min_shared * old_rows * (1 - 1e-12):
        raise SharingError(
            f"shares {shared:,} of its {counted(old_rows, 'row')} with the test set, fewer than min_shared "
            f"{percent(min_shared)}: {old_rows - shared:,} are gone and {len(batch) - shared:,} are new"
        )
    if shared < old_rows and not min_shared:
        raise OtherRowsError(
            f"has {counted(old_rows - shared, 'row')} whose {task.keys_in_words} the test set lacks",
            has_ids=True,
        )
    if is_shared.all():
        return batch, positions
    return batch.take(np.flatnonzero(is_shared)), positions[is_shared]


def _nearest_positions(keys: Array, old_keys: Array) -> Array:
    """Return where each key stands among the old ones. A key that they lack gets a neighbour's position."""
    is_sorted = (old_keys[1:] > old_keys[:-1]).all()  # as those of a stored baseline are
    order = None if is_sorted else np.argsort(old_keys)
    ranks = np.minimum(np.searchsorted(old_keys, keys, sorter=order), len(old_keys) - 1)
    positions: Array = ranks if order is None else order[ranks]
    return positions


def side_by_side(
    memory: MemorySource,
    pairs: Sequence[tuple[Batch, Output]],
    schema: OutputSchema,
    reading: ReadOptions,
    runs: int,
    old_runs: int | None,
) -> MemorySource:
    """Return one source of both models. ``pairs`` has an entry for each run of whichever model has more.

    An entry is the candidate's batch and the baseline's output for its rows. ``schema`` is the baseline's.
    ``runs`` and ``old_runs`` count each model's own runs, before any is repeated. ``old_runs`` is None where
    the baseline's may be copies of one.
    """
    batches = []
    for shared, output in pairs:
        if output.y_pred is not None:  # errors name the column, and must say whose it is
            renamed = replace(output.y_pred, name=f"the baseline's {output.y_pred.name}")
            output = replace(output, y_pred=renamed)
        batches.append(reading.without_rounding(replace(shared, outputs=(*shared.outputs, output))))
    sides = replace(memory.schemas[0], runs=runs), replace(schema, runs=old_runs)
    # Where the candidate's runs are repeated, their names would be too, so the pairs are numbered instead.
    names = memory.run_names() if runs == len(pairs) else None
    return memory.with_batch(join_runs(batches, names) if len(batches) > 1 else batches[0], sides)


def pair_runs(new: Sequence[Run], old: Sequence[OldRun]) -> list[tuple[Run, OldRun]]:
    """Return the runs of both models in pairs. Those of the model with fewer are repeated."""
    pair_count = max(len(new), len(old))
    return [(new[pair % len(new)], old[pair % len(old)]) for pair in range(pair_count)]


def pair_sources(
    memory: MemorySource,
    test: Predictions,
    baseline: Predictions,
    task: Task,
    reading: ReadOptions,
    min_shared: float | None,
) -> Pairing:
    """Return the candidate's rows with the predictions of a baseline that was passed in, and not stored.

    ``memory`` holds the rows of ``test``, which is itself needed only for its pandas index.
    """
    # find_task(None) is the task of rows that have values but no truth.
    old_task = task if baseline._input.has_truth else find_task(None)
    ignore_label = baseline._settings.get("ignore_label", reading.ignore_label)
    old_reading = replace(reading, task=old_task, slices=_custom_columns(reading), ignore_label=ignore_label)
    old = baseline._input.opened(old_reading).load(purpose="a baseline from another table")
    shared_task = task if memory.has_truth and old.has_truth else find_task(None)
    ours, theirs = memory.batches_by_run(), old.batches_by_run()
    pairs_by_position = memory.batch.ids is None or old.batch.ids is None
    if pairs_by_position and len(ours[0]) == len(theirs[0]):  # shared_rows refuses unequal lengths
        check_indexes({"y_true": test._truth_index, "the baseline's y_true": baseline._truth_index})
    try:
        pairs = [
            _align_run(our_run, their_run, shared_task, reading, min_shared)
            for our_run, their_run in pair_runs(ours, theirs)
        ]
    except SharingError:  # a kind of OtherRowsError that the advice below does not fit. `plan.py` words it
        raise
    except OtherRowsError as error:
        advice = f" {MIN_SHARED_ADVICE} on the model." if error.has_ids else ""
        raise InputError(
            f"the baseline {error}. Give both models' predictions for the same rows, in the same "
            f"order or with ids.{advice}"
        ) from None
    shared_batch, _ = pairs[0]  # the rows are counted in the first run
    shared = len(shared_batch)
    # Users may repeat one old model's predictions to match the candidate's runs. So an equal count is left
    # as None, and the report says how many distinct runs `RunMeans` has found.
    may_be_copies = len(theirs) > 1 and len(theirs) == len(ours)
    old_runs = None if may_be_copies else len(theirs)
    source = side_by_side(memory, pairs, old.schemas[0], reading, runs=len(ours), old_runs=old_runs)
    gone, new = len(theirs[0]) - shared, len(ours[0]) - shared
    baseline_alone = old if old.has_truth else None
    return Pairing(source, shared, gone, new, rows_may_differ=bool(min_shared), baseline_alone=baseline_alone)


def _align_run(
    batch: Batch, baseline: Batch, task: Task, reading: ReadOptions, min_shared: float | None
) -> tuple[Batch, Output]:
    """Return the rows of one run that the baseline has too, and the baseline's predictions for them."""
    shared, positions = shared_rows(batch, task, len(baseline), task.row_keys(baseline), min_shared)
    if batch.ids is not None and baseline.ids is not None:  # without ids, rows pair by position
        baseline = baseline[positions]
    if task.name is not None:  # both have a truth
        _check_classes(shared, baseline)
        if not min_shared:  # with it, both models are judged by today's truth and weights
            _check_same_rows(shared, baseline, task)
    for name in set(_custom_columns(reading)).intersection(baseline.slices):
        slices = shared.slices.with_column(baseline_column(name), baseline.slices[name])
        shared = replace(shared, slices=slices)
    output = baseline.outputs[0]
    # The truth may have changed, so the baseline's arrays are remade from today's. A task that keeps only
    # counts cannot do that, and need not: its `row_keys` make a row with another truth a new row.
    if min_shared:
        output = reading.with_arrays(output, shared.truth)
    return shared, output


def _custom_columns(reading: ReadOptions) -> tuple[str, ...]:
    """Return the columns that custom metrics read. Each model has its own copy of them."""
    return tuple(name for metric in CUSTOM.values() for name in metric.columns if name in reading.slices)


def _check_classes(ours: Batch, theirs: Batch) -> None:
    """Refuse a baseline whose truth has other columns, where it has one for each class or output."""
    if ours.truth.names != theirs.truth.names:
        raise OtherRowsError(
            f"has the classes {listed(theirs.truth.names or ())}, not {listed(ours.truth.names or ())}"
        )


def _truth_in_words(truth: Column, row: int) -> str:
    """Return one row's class or number, or its list of them, for a message."""
    if truth.names:  # a column for each class or output
        return f"[{described_all(truth.at(row), truth.names)}]"
    classes = nameable(truth.data.values) if isinstance(truth.data, Coded) else ()
    return described(truth.at(row), classes)


def _check_same_rows(ours: Batch, theirs: Batch, task: Task) -> None:
    """Refuse a baseline whose truth differs, or that has weights of its own which differ."""
    same = task.same_truth(ours.truth, theirs.truth)
    has_ids = ours.ids is not None and theirs.ids is not None
    if not same.all():
        row = int(np.argmin(same))
        first = ours.truth.locator.describe(row)
        difference = f"has another truth in {counted(int((~same).sum()), 'row')}, first at {first}"
        if task.has_classes or task.cell_type == "number":  # any other truth is kept only as a digest
            difference += f": {_truth_in_words(theirs.truth, row)} against {_truth_in_words(ours.truth, row)}"
        raise OtherRowsError(difference, has_ids)
    if theirs.weights is not None:
        weights = np.ones(len(ours)) if ours.weights is None else ours.weights
        # Weights may differ by a common factor, so each side is scaled by the other's largest.
        if not np.allclose(weights * theirs.weights.max(), theirs.weights * weights.max(), rtol=1e-6, atol=0):
            raise OtherRowsError("has other weights", has_ids)
