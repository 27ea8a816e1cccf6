"""A model's stored baseline, and its comparison with today's predictions."""

from __future__ import annotations

import base64
import json
import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from .._common.errors import InputError
from .._data.batch import Batch
from .._data.coded import Array
from .._data.reading import ReadOptions
from .._data.row_array import score_rounding_limit
from .._data.source import MemorySource
from .._metrics.catalogue import for_task
from .._records import BaselineProposal
from .._session import Session, shown_path
from .._spec.model import Gate, MetricQuery, Store
from .._tasks.base import Task
from . import folder
from .pairing import (
    MIN_SHARED_ADVICE,
    OtherRowsError,
    Pairing,
    SharingError,
    pair_runs,
    shared_rows,
    side_by_side,
)
from .snapshot import Snapshot, StoredRun, row_digests, stored_order
from .store import StoreError

# A message's words for each part of a baseline's fingerprint, where that part differs.
_MISMATCHES = {"truth": "another truth", "weights": "other weights", "ids": "other ids"}


@dataclass(frozen=True)
class StoredBaseline:
    """Where a baseline is stored, and whether this run may replace it."""

    read_from: Path  # `checkout` or, with --modelgate-against, a copy of that folder from the other commit
    checkout: Path  # the baselines' folder in the working tree, which messages name
    model: str
    case: str | None  # which of the model's test sets, if it has several
    may_change: bool = False  # --modelgate-update or --modelgate-accept applies to it
    is_accepted: bool = False  # --modelgate-accept names its model. Comparison.is_accepted builds on this
    store: Store | None = field(default=None, repr=False)

    @classmethod
    def of(cls, session: Session, model: str, case: str | None) -> StoredBaseline:
        is_accepted = model in session.accept
        return cls(
            session.folder_to_read(folder.baseline_name(model, case)),
            checkout=session.checkout_folder_of(model),
            model=model,
            case=case,
            may_change=session.update or is_accepted,
            is_accepted=is_accepted,
            store=session.all_models[model].store if model in session.all_models else None,
        )

    @property
    def name(self) -> str:
        return folder.baseline_name(self.model, self.case)

    @property
    def accept_command(self) -> str:
        return f"pytest --modelgate-accept {self.model}"

    def read(self) -> tuple[dict[str, Any], bytes]:
        """Return the baseline's summary and the bytes of its predictions, checked against their digest."""
        return folder.read_baseline(self.read_from, self.name, self.store)

    def in_checkout(self) -> StoredBaseline | None:
        """Return the checkout's baseline, if ``self`` is read from another commit and the two differ.

        That is how --modelgate-against notices that a pull request has replaced a baseline.
        """
        checkout_file = self.checkout / f"{self.name}.json"
        # Another commit is read from only if it has this file.
        compared_file = self.read_from / f"{self.name}.json"
        if self.checkout == self.read_from or not checkout_file.is_file():
            return None
        # Splitting at whitespace ignores a difference in line endings.
        if checkout_file.read_bytes().split() == compared_file.read_bytes().split():
            return None
        return StoredBaseline(
            read_from=self.checkout,
            checkout=self.checkout,
            model=self.model,
            case=self.case,
            store=self.store,
        )

    def explain(self, error: InputError) -> str:
        """Return why the baseline cannot be compared with, and what to do about it."""
        file, accept = shown_path(self.checkout / f"{self.name}.json"), self.accept_command
        if isinstance(error, folder.MissingBaselineError):
            return f"there is no baseline at {file}. Run pytest --modelgate-update, and commit its files."
        if isinstance(error, folder.NewerBaselineError):
            return f"{file} has {error}, from a newer release. Upgrade pytest-modelgate to read it."
        if isinstance(error, StoreError):
            return f"{file} has its predictions outside git, and {error}"
        if isinstance(error, folder.UnfinishedBaselineError):
            return f"{file} {error}"
        if isinstance(error, folder.DamagedBaselineError):
            return f"{file} is damaged ({error}). Restore it from git, or run {accept}."
        if not isinstance(error, OtherRowsError):
            return f"{file} does not fit these predictions: {error} If that change is meant, run {accept}."
        problem = f"{file} was recorded on other rows: it {error}. If that change is meant, run {accept}."
        if isinstance(error, SharingError):  # min_shared is set already, so there is no point in advising it
            return problem
        return f"{problem} {MIN_SHARED_ADVICE}{'' if error.has_ids else ', and pass ids'}."


def pair_snapshot(
    old: Snapshot, memory: MemorySource, task: Task, reading: ReadOptions, min_shared: float | None
) -> Pairing:
    """Return today's rows with the stored predictions beside them."""
    if (old.keys is None) != (memory.batch.ids is None):
        raise OtherRowsError(
            "has no ids and the test set has" if old.keys is None else "has ids and the test set has none"
        )
    runs = memory.batches_by_run()
    # For each run: today's rows that the baseline has too, and their positions in it.
    shared_by_run = [shared_rows(batch, task, old.rows, old.keys, min_shared) for batch in runs]
    shared, _ = shared_by_run[0]  # all runs have the same rows and truth
    mismatch = _mismatch(shared, old, task)
    # With min_shared, rows may come and go, so the rest need not match the fingerprint of all stored rows.
    if mismatch and not min_shared:
        order = ", or another order of rows" if old.keys is None else ""
        raise OtherRowsError(f"has {mismatch}{order}", has_ids=old.keys is not None)

    pairs = []
    for (batch, positions), old_run in pair_runs(shared_by_run, old.runs):
        pairs.append((batch, old.output(old_run, positions, batch, task, reading)))
    # Loading may have worked out further arrays from the stored predictions.
    _, old_output = pairs[0]
    schema = replace(old.schema, arrays=frozenset(old_output.arrays))
    source = side_by_side(memory, pairs, schema, reading, runs=len(runs), old_runs=len(old.runs))
    return Pairing(
        source,
        shared=len(shared),
        gone=old.rows - len(shared),
        new=len(runs[0]) - len(shared),
        rows_may_differ=bool(min_shared),
        has_same_fingerprint=not mismatch,
    )


def _mismatch(batch: Batch, old: Snapshot, task: Task) -> str:
    """Return what differs between these rows and those that a snapshot was taken of, if anything does."""
    keys = task.row_keys(batch)
    order = stored_order(batch, keys)
    if not old.has_truth_of(task, batch, order):
        return _MISMATCHES["truth"]
    digests = row_digests(batch, keys, order)
    return next((_MISMATCHES[part] for part in digests if digests[part] != old.fingerprint[part]), "")


def as_candidate(
    old: Snapshot, memory: MemorySource, task: Task, reading: ReadOptions, min_shared: float | None
) -> MemorySource:
    """Return stored predictions as if they were the candidate's, on those of today's rows that they have.

    The gates can then judge a baseline that a pull request has recorded against the one that it replaces.
    """
    batch = memory.batches_by_run()[0]
    # Paired with rows that have no outputs, the stored predictions become the batch's only output: side 0.
    unpredicted = memory.with_batch(replace(batch, outputs=()))
    pairing = pair_snapshot(old, unpredicted, task, reading, min_shared)
    paired = pairing.source.load(purpose="a stored baseline")
    # The pairing still lists a schema for each model, so today's is dropped to match the outputs.
    _todays_schema, stored_schema = paired.schemas
    return memory.with_batch(paired.batch, schemas=(replace(stored_schema, runs=None),))


@dataclass(frozen=True)
class Comparison:
    """Today's predictions, in the form in which they would be stored, and the stored ones."""

    stored: StoredBaseline
    new: Snapshot
    old: Snapshot | None  # None where the stored ones are missing or cannot be compared with
    summary: Mapping[str, Any]  # the stored JSON file, if it could be read
    error: InputError | None  # why ``old`` is None
    rounding_limit: float  # how far y_pred may lie from the stored one and still count as the same

    @property
    def is_accepted(self) -> bool:
        """Whether today's predictions are to be recorded whatever the baseline gates say.

        That is so under --modelgate-accept, and also under --modelgate-update if there is no baseline yet.
        """
        is_first = isinstance(self.error, folder.MissingBaselineError)
        return self.stored.may_change if is_first else self.stored.is_accepted

    @property
    def runs(self) -> int:
        return len(self.new.runs)

    @property
    def old_runs(self) -> int:
        return len(self.old.runs) if self.old else 0

    @property
    def has_same_rows(self) -> bool:
        """Whether both have as many rows, and the same ids or none. The truth is not compared."""
        new, old = self.new, self.old
        return old is not None and new.rows == old.rows and new.fingerprint["ids"] == old.fingerprint["ids"]

    @cached_property
    def is_unchanged(self) -> bool:
        """Whether each of today's runs equals a stored one, on the rows that both have."""
        if self.old is None:
            return False
        new, old = list(self.new.runs), list(self.old.runs)
        if self.new.keys is not None and self.old.keys is not None and not self.has_same_rows:
            _, new_rows, old_rows = np.intersect1d(
                self.new.keys, self.old.keys, assume_unique=True, return_indices=True
            )
            new = [_select_rows(run, new_rows) for run in new]
            old = [_select_rows(run, old_rows) for run in old]
        # Each stored run may match only one new run. Otherwise several copies of the worst stored run would
        # count as unchanged.
        for run in new:
            matches = (position for position, stored in enumerate(old) if self._is_same_run(run, stored))
            if (match := next(matches, None)) is None:
                return False
            del old[match]
        return True

    @property
    def runs_became_identical(self) -> bool:
        """Whether today's runs are all copies of one, and the stored ones are not.

        The runs may then share a seed by mistake, so an update does not record them.
        """
        return (
            self.old is not None and self._are_copies(self.new.runs) and not self._are_copies(self.old.runs)
        )

    def _are_copies(self, runs: Sequence[StoredRun]) -> bool:
        return all(self._is_same_run(run, runs[0]) for run in runs[1:])

    def _is_same_run(self, run: StoredRun, old: StoredRun) -> bool:
        """Return whether every array of a run equals that of another, up to rounding."""
        # Every array may differ by a tiny share of each number. These two have an absolute limit as well.
        limits = {"y_pred": self.rounding_limit}
        if "y_score" in old:
            limits["y_score"] = score_rounding_limit(old["y_score"].numbers)
        return all(
            name in old and array.matches(old[name], limits.get(name, math.inf))
            for name, array in run.items()
        )

    def lacks(self, query: MetricQuery) -> str:
        """Return what a query reads that today's predictions would not store, as "y_score", or else "".

        An update does not record such predictions, as the query's gate could not be checked against them.
        """
        schema, metric = self.new.schema, query.metric
        if metric.uses == "values":
            return "" if metric.name in schema.values else f"the value {metric.name}"
        if for_task(metric, self.new.task).reads_scores(query.options.cutoff):
            return "" if schema.score_width else "y_score"
        return "" if schema.has_pred else "y_pred"

    def proposal(self, gates: Sequence[Gate]) -> BaselineProposal:
        """Return the proposal to keep the baseline as it is, which ``with_files`` turns into one to write.

        A check only proposes, as the controller does the writing. ``compared_with`` lets it tell whether the
        baseline on disk is still the one that this check was judged against.
        """
        # Directions let the controller rank two updates by their JSON files alone. With several runs an
        # update needs a proven gain, which those files cannot show.
        directions = _directions(gates) if self.runs == 1 else None
        return {
            "name": self.stored.name,
            "action": "keep",
            "summary": "",
            "predictions": "",
            "note": "",
            "compared_with": self.summary.get("predictions", {}).get("sha256", ""),
            "directions": directions,
        }

    def with_files(
        self,
        proposal: BaselineProposal,
        metrics: Mapping[str, float],
        carried: Mapping[str, Any] | None = None,
        *,
        is_accepted_loss: bool = False,
    ) -> BaselineProposal:
        """Return the proposal to write today's predictions as the baseline.

        ``carried`` is the carried loss, as ``Carried.as_json`` gives it. ``is_accepted_loss`` says that these
        predictions broke a baseline gate, and --modelgate-accept let them through.
        """
        content = self.new.to_bytes()
        summary = {
            "format": folder.FORMAT,
            "model": self.stored.model,
            "case": self.stored.case,
            "rows": self.new.rows,
            "runs": self.runs,
            "metrics": {name: float(f"{value:.6g}") for name, value in metrics.items()},
            "fingerprint": self.new.fingerprint,
            "predictions": folder.file_entry(self.stored.name, content),
        }
        if carried:
            summary["carried"] = dict(carried)
        if is_accepted_loss:
            summary["accepted"] = True
        text = json.dumps(summary, indent=2) + "\n"
        return proposal | {
            "action": "write",
            "summary": text,
            "predictions": base64.b64encode(content).decode(),
        }


def recorded_value(summary: Mapping[str, Any], name: str) -> float | None:
    """Return the value that a baseline's JSON file has for a metric, if it has one."""
    metrics = summary.get("metrics")
    value = metrics.get(name) if isinstance(metrics, dict) else None
    return value if isinstance(value, float) and math.isfinite(value) else None


def _select_rows(run: StoredRun, rows: Array) -> StoredRun:
    return {name: array[rows] for name, array in run.items()}


def _directions(gates: Sequence[Gate]) -> dict[str, int] | None:
    """Return which way each gated metric is better: 1 if higher, -1 if lower, and 0 if nearer to zero.

    It is None if a gate has options or slices, as the JSON file then lacks the value that it judges.
    """
    directions = {}
    for query in (gate.query for gate in gates):
        metric = query.metric
        own_options = query.options.without_gate_options().given()
        if own_options or query.per_class or query.scope.columns:
            return None
        sign = 1 if metric.greater_is_better else -1
        directions[metric.name] = 0 if metric.gates_absolute_value else sign
    return directions
