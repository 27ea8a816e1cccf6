"""A model's predictions as a baseline stores them: named arrays for each run, in a ZIP file."""

from __future__ import annotations

import io
import json
import zipfile
import zlib
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, TypeAlias

import numpy as np

from .._common.errors import InputError
from .._common.text import one_line
from .._data.batch import Batch, Output, OutputSchema
from .._data.coded import Array
from .._data.column import Column
from .._data.nested import IndicatorMatrix
from .._data.reading import ReadOptions
from .._data.row_array import RowArray
from .._data.source import MemorySource
from .._estimates.evaluation import Evaluation
from .._metrics.custom import CUSTOM, PerRowMetric
from .._spec.labels import NotClass
from .._tasks.base import Task
from .._tasks.storage import LEVELS, array_digest, as_levels, narrowest
from .folder import DamagedBaselineError
from .migration import migrated, stored_labels

_VALUE = "values/"  # what the names of the user's own values start with

StoredRun: TypeAlias = Mapping[str, RowArray]  # one run's arrays by name, such as "y_pred"


@dataclass(frozen=True, eq=False)
class Snapshot:
    """One model's predictions in their stored form. Where rows have ids, they are sorted by ``keys``."""

    task: str | None  # None if the rows have no truth, or if a file of format 1 or 2 has no y_pred
    # The digests of the "truth", "weights" and "ids", which show whether today's test set is the same one.
    # The last two are None where rows have none. It is stored in the baseline's JSON file, not in the ZIP.
    fingerprint: Mapping[str, str | None]
    rows: int
    keys: Array | None  # [row]: a digest of each id. With None, rows pair by position
    runs: Sequence[StoredRun]
    # For each array that a user's per_row gave, the digest of that function. Formats before 4 have none.
    made_by: Mapping[str, str] = field(default_factory=dict)
    # Formats before 4 digested a multilabel cell that ignore_label leaves out as if it were a 0.
    digests_ignored_cells: bool = True

    @classmethod
    def of(cls, task: Task, batches: Sequence[Batch], evaluation: Evaluation) -> Snapshot:
        """Return the snapshot of the candidate's predictions. ``batches`` has the rows of each run."""
        keys = [task.row_keys(batch) for batch in batches]
        orders = [stored_order(batch, run_keys) for batch, run_keys in zip(batches, keys, strict=True)]
        runs = [
            {name: array[order] for name, array in _arrays(task, batch, evaluation).items()}
            for batch, order in zip(batches, orders, strict=True)
        ]
        # `Evaluation` has made sure that all runs are on the same rows, so the first speaks for them.
        sorted_keys = None if keys[0] is None else keys[0][orders[0]]
        fingerprint = _fingerprint(task, batches[0], keys[0])
        made_by = _per_row_digests(runs[0].keys())
        return cls(task.name, fingerprint, rows=len(batches[0]), keys=sorted_keys, runs=runs, made_by=made_by)

    def with_migrated_keys(self, memory: MemorySource, task: Task) -> Snapshot:
        """Return the snapshot with any keys of formats 1 to 3 migrated to those that its rows have today.

        Those formats digested a timestamp among the ids as it was spelt, and format 4 spells it in UTC first.
        A digest cannot be undone, so the ids in ``memory`` are digested both ways, which maps old keys to
        new. A snapshot with nothing to migrate is returned as it is.
        """
        batch = memory.batches_by_run()[0]
        keys = task.row_keys(batch)
        if self.keys is None or keys is None or np.array_equal(np.sort(keys), self.keys):
            return self
        assert batch.ids is not None
        old_keys = task.row_keys(replace(batch, ids=_IdsAsSpelt.of_column(batch.ids)))
        assert old_keys is not None
        if np.array_equal(keys, old_keys):  # no id is respelt, so the rows themselves differ
            return self
        _, stored_rows, todays_rows = np.intersect1d(self.keys, old_keys, return_indices=True)
        new_keys = self.keys.copy()
        new_keys[stored_rows] = keys[todays_rows]
        order = np.argsort(new_keys)
        runs = [{name: array[order] for name, array in run.items()} for run in self.runs]
        # The fingerprint depends on the keys, so it must be migrated too. One that did not fit these rows
        # is kept, or the change to the test set would be hidden.
        shared, fingerprint = batch[todays_rows], self.fingerprint
        if self._fits(task, shared, old_keys[todays_rows]):
            fingerprint = _fingerprint(task, self._as_digested(shared), keys[todays_rows])
        return replace(self, fingerprint=fingerprint, keys=new_keys[order], runs=runs)

    def has_truth_of(self, task: Task, batch: Batch, order: Array) -> bool:
        """Return whether the fingerprint's truth is the batch's, with its rows arranged as ``order`` says."""
        # A task may accept several digests of one truth, as regression does for the two float types.
        digests = task.truth_digests(self._as_digested(batch).truth, order)
        return any(digest == self.fingerprint["truth"] for digest in digests)

    def _as_digested(self, batch: Batch) -> Batch:
        """Return the batch with only as much of its truth as this snapshot's format digests."""
        if self.digests_ignored_cells or not isinstance(batch.truth, IndicatorMatrix):
            return batch
        return replace(batch, truth=replace(batch.truth, ignored=None))

    def _fits(self, task: Task, batch: Batch, keys: Array) -> bool:
        """Return whether the fingerprint is that of exactly these rows."""
        if len(batch) != self.rows:
            return False
        order = stored_order(batch, keys)
        return self.has_truth_of(task, batch, order) and all(
            digest == self.fingerprint[part] for part, digest in row_digests(batch, keys, order).items()
        )

    @property
    def schema(self) -> OutputSchema:
        """Which predictions, scores, values and arrays are stored."""
        run = self.runs[0]
        values = {name.removeprefix(_VALUE): array for name, array in run.items() if name.startswith(_VALUE)}
        task_arrays = {name for name in run if name != "y_score" and not name.startswith(_VALUE)}
        classes = (run["y_score"].columns or ()) if "y_score" in run else ()
        has_named_columns = bool(classes) and None not in classes  # None marks an unknown class
        return OutputSchema(
            has_pred=bool(task_arrays),  # y_pred itself, or what a task such as text stores in its place
            score_width=len(classes),
            score_names=classes if has_named_columns else None,
            names_are_classes=has_named_columns,
            values=tuple(values),
            scalars=frozenset(name for name, array in values.items() if not array.numbers.ndim),
            is_stored=True,
            arrays=frozenset(task_arrays),
        )

    def output(self, run: StoredRun, rows: Array, batch: Batch, task: Task, reading: ReadOptions) -> Output:
        """Return a stored run's predictions for today's batch.

        ``rows`` gives, for each row of ``batch``, its position in the run.
        """
        both_name_a_task = bool(task.name) and self.task is not None
        if both_name_a_task and self.task != task.name:
            raise InputError(f"its task is {self.task}, not {task.name}.")
        values = {
            name.removeprefix(_VALUE): np.broadcast_to(array[rows].numbers, len(batch))
            for name, array in run.items()
            if name.startswith(_VALUE)
        }
        stale = self._stale_arrays(reading)
        arrays = {
            name: array[rows] for name, array in run.items() if not (name.startswith(_VALUE) or name in stale)
        }
        output = replace(task.load(arrays, batch, reading), values=values)
        return reading.with_arrays(output, batch.truth)

    def _stale_arrays(self, reading: ReadOptions) -> set[str]:
        """Return the arrays whose ``per_row`` has been edited or removed. Refuse any that a gate reads."""
        todays_digests = _per_row_digests(self.made_by.keys())
        stale = {name for name, digest in self.made_by.items() if todays_digests.get(name) != digest}
        if gated := sorted(stale & reading.needed):
            metric = reading.arrays[gated[0]].metric
            raise InputError(
                f"per_row of the metric {metric.name} has been edited since it was recorded, so its numbers "
                "cannot be compared with today's. Record it again before you change the model."
            )
        return stale

    def to_bytes(self) -> bytes:
        """Return the ZIP file's bytes. It is not compressed, as that would depend on the version of zlib."""
        index = {
            "task": self.task,
            "runs": [{name: _metadata(array) for name, array in run.items()} for run in self.runs],
            **({"made_by": self.made_by} if self.made_by else {}),
        }
        # Members are numbered in the order of their names in arrays.json, from which `_read` names them.
        members = {"ids": self.keys}
        for number, run in enumerate(self.runs):
            for position, array in enumerate(run.values()):
                members[f"run{number}/{position}"] = array.numbers
                members[f"run{number}/{position}.lengths"] = array.lengths
        archive = io.BytesIO()
        with zipfile.ZipFile(archive, "w") as writer:
            writer.writestr(_entry("arrays.json"), json.dumps(index))
            for name, numbers in members.items():
                if numbers is None:
                    continue
                little_endian = np.asarray(numbers, numbers.dtype.newbyteorder("<"), order="C")
                # zipfile must be told before it writes a member that may pass 2 GiB.
                with writer.open(_entry(f"{name}.npy"), "w", force_zip64=numbers.nbytes > 2**30) as member:
                    np.save(member, little_endian, allow_pickle=False)
        return archive.getvalue()

    @classmethod
    def from_bytes(cls, content: bytes, summary: Mapping[str, Any]) -> Snapshot:
        """Return the snapshot in a file of any format. ``summary`` is the baseline's JSON file."""
        try:
            with np.load(io.BytesIO(content), allow_pickle=False) as archive:
                version = summary["format"]
                made_by: dict[str, str] = {}
                if version < 3:  # formats 3 and 4 share a layout. `with_migrated_keys` sees to their ids
                    task, runs = migrated(archive, version)
                else:
                    task, runs, made_by = _read(archive)
                fingerprint = {part: summary["fingerprint"][part] for part in ("truth", "weights", "ids")}
                snapshot = cls(
                    task,
                    fingerprint,
                    rows=summary["rows"],
                    keys=archive.get("ids"),
                    runs=runs,
                    made_by=made_by,
                    digests_ignored_cells=version >= 4,
                )
            snapshot._check()
        except (LookupError, TypeError, AttributeError):
            raise DamagedBaselineError("it lacks the fields of a baseline") from None
        except (ValueError, OSError, EOFError, RecursionError, zipfile.BadZipFile, zlib.error) as error:
            raise DamagedBaselineError(one_line(error)) from None
        return snapshot

    def _check(self) -> None:
        """Raise a ``ValueError`` if the arrays do not fit each other or the summary."""
        if not self.runs:
            raise ValueError("it has no run")
        if type(self.rows) is not int or (self.keys is not None and self.keys.shape != (self.rows,)):
            raise ValueError("its count of rows is wrong")
        if not all(isinstance(digest, (str, type(None))) for digest in self.fingerprint.values()):
            raise ValueError("its fingerprint is no digest")
        for run in self.runs:
            if not run or run.keys() != self.runs[0].keys():
                raise ValueError("its columns are absent, or not finite")
            for array in run.values():
                _check_array(array, self.rows)
            lacks_labels = "y_pred" in run and run["y_pred"].labels is None
            if self.task in ("classification", "multilabel") and lacks_labels:
                raise ValueError("a prediction has no label")


def _check_array(array: RowArray, rows: int) -> None:
    """Raise a ``ValueError`` unless a stored array has finite numbers for this many rows."""
    numbers = array.numbers
    if not np.isfinite(numbers).all():
        raise ValueError("its columns are absent, or not finite")
    if numbers.ndim and len(array) != rows:
        raise ValueError("its count of rows is wrong")
    if array.lengths is not None and array.lengths.sum() != len(numbers):
        raise ValueError("its columns are uneven")
    if array.labels is not None and numbers.size:
        are_codes = numbers.dtype.kind in "iu" and 0 <= numbers.min() <= numbers.max() < len(array.labels)
        if not are_codes:
            raise ValueError("a prediction has no label")
    if array.columns is not None and numbers.shape[1:] != (len(array.columns),):
        raise ValueError("a column has no name")


class _IdsAsSpelt(Column):
    """Ids whose digests are those that formats 1 to 3 store. Its data are the digests themselves."""

    @classmethod
    def of_column(cls, ids: Column) -> _IdsAsSpelt:
        return cls(ids.digests_of(respell=str), ids.name)  # str leaves each text as it is

    def digests_of(self, respell: Callable[[str], str]) -> Array:
        return self.numbers


def _fingerprint(task: Task, batch: Batch, keys: Array | None) -> dict[str, str | None]:
    """Return the digests of the rows' truth, weights and ids, in the order in which they are stored."""
    order = stored_order(batch, keys)
    return {"truth": next(task.truth_digests(batch.truth, order)), **row_digests(batch, keys, order)}


def _per_row_digests(arrays: Collection[str]) -> dict[str, str]:
    """Return the digest of today's ``per_row`` function behind each of these arrays that has one."""
    metrics = (metric for metric in CUSTOM.values() if isinstance(metric, PerRowMetric))
    return {name: metric.digest for metric in metrics for name in metric.inputs if name in arrays}


def stored_order(batch: Batch, keys: Array | None) -> Array:
    """Return the order in which rows are stored: by key if they have ids, and else as they came."""
    return np.arange(len(batch)) if keys is None else np.argsort(keys)


def row_digests(batch: Batch, keys: Array | None, order: Array) -> dict[str, str | None]:
    """Return the digests of the rows' weights and ids, with the rows arranged as ``order`` says.

    Baselines store these digests, so the way in which they are computed can never change.
    """
    weights = None if batch.weights is None else as_levels(batch.weights[order])
    if weights is not None and (weights == LEVELS).all():
        weights = None  # each equals the largest, and equal weights give the same metrics as no weights
    return {
        "weights": None if weights is None else array_digest("", weights),
        "ids": None if keys is None else array_digest("", keys[order]),
    }


def _arrays(task: Task, batch: Batch, evaluation: Evaluation) -> dict[str, RowArray]:
    """Return the task's arrays, and those of the values that the model declares."""
    arrays = dict(sorted(task.dump(batch, evaluation).items()))
    scalars = evaluation.source.schemas[0].scalars
    for name, numbers in sorted(batch.outputs[0].values.items()):
        if name in evaluation.setup.model.values:
            # Every row repeats a scalar, so it is stored once, and `Snapshot.output` broadcasts it again.
            arrays[_VALUE + name] = RowArray(narrowest(numbers[0] if name in scalars else numbers))
    return arrays


def _metadata(array: RowArray) -> dict[str, Any]:
    """Return an array's entry in arrays.json: the labels of its codes, and the names of its columns."""
    labels = None
    if array.labels is not None:
        labels = [{"not": label.label} if isinstance(label, NotClass) else label for label in array.labels]
    return {"labels": labels, "columns": array.columns}


def _read(archive: Any) -> tuple[str | None, list[StoredRun], dict[str, str]]:
    """Return the task, each run's arrays and the digests of ``per_row``, from a file of format 3 or 4."""
    index = json.loads(archive["arrays.json"])
    runs: list[StoredRun] = []
    for number, metadata_by_name in enumerate(index["runs"]):
        run = {}
        for position, (name, metadata) in enumerate(metadata_by_name.items()):
            member = f"run{number}/{position}"
            labels, columns = stored_labels(metadata["labels"]), stored_labels(metadata["columns"])
            run[name] = RowArray(archive[member], archive.get(f"{member}.lengths"), labels, columns)
        runs.append(run)
    return index["task"], runs, dict(index.get("made_by", {}))


def _entry(name: str) -> zipfile.ZipInfo:
    """Return a ZIP entry with nothing in it that depends on the time or the machine."""
    entry = zipfile.ZipInfo(name)
    entry.create_system = 0  # by default it is 0 on Windows and 3 elsewhere
    return entry
