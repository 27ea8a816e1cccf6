"""One check's dealings with its stored baseline: the comparison, and the ratchet."""

from __future__ import annotations

import base64
import json
import zipfile
import zlib
from collections.abc import Sequence
from contextlib import suppress
from typing import TYPE_CHECKING, Any

import numpy as np

from .._data.batch import Batch, Memory
from .._data.coded import Array
from .._errors import InputError
from .._measures.study import Study
from .._records import Recording
from .._run import Run, shown_path
from .._spec.labels import label_order
from .._spec.model import Gate, Options
from .._spec.registry import Task
from .._text import counted, number_format, one_line
from . import folder
from .fingerprint import fingerprint, in_label_order
from .pairing import OtherRowsError, shared_rows, side_by_side
from .snapshot import Snapshot

if TYPE_CHECKING:
    from .._gates.results import GateResult, Result

_MISMATCHES = {
    "truth": "another truth",
    "weights": "other weights",
    "ids": "other ids",
}


class StoredBaseline:
    def __init__(self, run: Run, model: str, case: str | None) -> None:
        self._run, self._model, self._case = run, model, case
        self._name = folder.baseline_name(model, case)
        self._old: Snapshot | None = None
        self._new: Snapshot | None = None
        self._old_metrics: Any = None
        self._old_digest = ""
        self.problem = ""
        self.accept_command = f"pytest --modelgate-accept {model}"
        self.is_unchanged = False
        self.is_accepted = model in run.accept
        self.may_change = run.update or self.is_accepted

    def paired_with(self, memory: Memory, task: Task) -> Memory:
        old = self._read()
        if (old.ids is None) != (memory.batch.ids is None):
            raise OtherRowsError(
                "has no ids and the test set has" if old.ids is None else "has ids and the test set has none"
            )
        shared, places = shared_rows(memory.batch, len(old), old.ids)
        found = fingerprint(shared, task, _stored_order(shared))
        for part, mismatch in _MISMATCHES.items():
            if found[part] != old.fingerprint[part]:
                order = ", or another order of rows" if old.ids is None else ""
                raise OtherRowsError(f"has {mismatch}{order}")
        self._old = old
        return side_by_side(memory, shared, old.output(places), old.side)

    def _read(self) -> Snapshot:
        summary, content = folder.read_baseline(self._run.folder_of(self._name), self._name)
        self._old_metrics, self._old_digest = summary.get("metrics"), summary["predictions"]["sha256"]
        try:
            old = Snapshot.from_bytes(content, {part: summary["fingerprint"][part] for part in _MISMATCHES})
            if len(old) != summary["rows"]:
                raise ValueError("its count of rows is wrong")
        except (KeyError, TypeError, AttributeError, StopIteration):
            raise folder.DamagedBaselineError("it lacks the fields of a baseline") from None
        except (ValueError, OSError, EOFError, zipfile.BadZipFile, zlib.error) as error:
            raise folder.DamagedBaselineError(one_line(error)) from None
        return old

    def reject(self, error: InputError) -> None:
        self._old = None
        file, accept = shown_path(self._run.baselines / f"{self._name}.json"), self.accept_command
        if isinstance(error, folder.MissingBaselineError):
            self.is_accepted = self.may_change
            self.problem = (
                f"there is no baseline at {file}. Run pytest --modelgate-update, and commit its files."
            )
        elif isinstance(error, folder.NewerBaselineError):
            self.problem = f"{file} has {error}, from a newer release. Upgrade pytest-modelgate to read it."
        elif isinstance(error, folder.UnfinishedBaselineError):
            self.problem = f"{file} {error}"
        elif isinstance(error, folder.DamagedBaselineError):
            self.problem = f"{file} is damaged ({error}). Restore it from git, or run {accept}."
        elif isinstance(error, OtherRowsError):
            self.problem = (
                f"{file} was recorded on other rows: it {error}. If that change is meant, run {accept}."
            )
        else:
            self.problem = (
                f"{file} does not fit these predictions: {error} If that change is meant, run {accept}."
            )

    def take(self, study: Study) -> None:
        """Note the candidate's predictions, in the form in which they would be stored."""
        assert isinstance(study.source, Memory)
        batch, old = study.source.batch, self._old
        order, output = _stored_order(batch), batch.outputs[0]
        y_pred = labels = y_score = None
        score_labels: list[Any] = []
        if study.task == "regression":
            y_pred = None if output.y_pred is None else _narrowest(output.y_pred.numbers[order])
        else:
            with suppress(InputError):
                labels, y_pred = in_label_order(study.decided(0, Options(), output)[order])
            if output.y_score is not None:
                y_score, score_labels = _scores(study, output.y_score[order])
        if y_pred is None and y_score is None:
            return
        ids = None if batch.ids is None else batch.ids.digests[order]
        self._new = Snapshot(
            fingerprint(batch, study.task, order), y_pred, labels, y_score, score_labels, ids
        )
        if old is not None:
            rows = slice(None) if ids is None or old.ids is None else np.searchsorted(ids, old.ids)
            self.is_unchanged = self._new.repeats(old, rows)

    def recording(self, result: Result, gates: Sequence[Gate], compared: Sequence[GateResult]) -> Recording:
        """``gates`` are all of the model's baseline gates, and ``compared`` their verdicts."""
        recording: Recording = {
            "name": self._name,
            "action": "keep",
            "summary": "",
            "predictions": "",
            "note": "",
            "compared_with": self._old_digest,
            "directions": _directions(gates),
        }
        new, old = self._new, self._old
        if not result.passed or new is None:
            return recording | {"note": "a gate failed"}
        for question in (gate.question for gate in gates):
            needed = "y_score" if question.reads_scores else "y_pred"
            if getattr(new, needed) is None:
                note = f"its {question.metric.name} gate needs {needed} too. Pass both to one call"
                return recording | {"action": "abstain", "note": note}
        if self.is_unchanged and old is not None and len(old) == len(new):
            return recording | {"action": "unchanged"}
        for gate in () if self.is_accepted else compared:
            if gate.outcome != "skipped" and not _is_no_worse(gate):
                return recording | {"note": gate.message}
        content = new.to_bytes()
        metrics = {
            name: float(f"{each.value:.6g}")
            for name, each in result.metrics.items()
            if each.value is not None
        }
        summary = {
            "format": folder.FORMAT,
            "model": self._model,
            "case": self._case,
            "rows": len(new),
            "metrics": metrics,
            "fingerprint": new.fingerprint,
            "predictions": folder.file_entry(self._name, content),
        }
        return recording | {
            "action": "write",
            "summary": json.dumps(summary, indent=2) + "\n",
            "predictions": base64.b64encode(content).decode(),
            "note": ", ".join([counted(len(new), "row"), *self._changes(metrics, compared)]),
        }

    def _changes(self, metrics: dict[str, float], compared: Sequence[GateResult]) -> list[str]:
        old = self._old_metrics if isinstance(self._old_metrics, dict) else {}
        changes = []
        for name in dict.fromkeys(gate.name if gate.name in metrics else gate.metric for gate in compared):
            if name in metrics:
                before = old[name] if isinstance(old.get(name), float) and np.isfinite(old[name]) else None
                show = number_format(metrics[name], before, exact_limit=False)
                changes.append(
                    f"{one_line(name)} {'' if before is None else show(before) + ' -> '}{show(metrics[name])}"
                )
        return changes


def _directions(gates: Sequence[Gate]) -> dict[str, int] | None:
    directions = {}
    for question in (gate.question for gate in gates):
        own, metric = question.options.given().keys() - {"confidence", "if_unsure"}, question.metric
        if own or question.per_class or question.scope.columns:
            return None
        directions[metric.name] = 0 if metric.signed else 1 if metric.greater_is_better else -1
    return directions


def _is_no_worse(gate: GateResult) -> bool:
    if gate.value is None:
        return False
    return gate.value >= 0 if gate.rule == "min_improvement" else gate.value <= 0


def _stored_order(batch: Batch) -> Array:
    return np.arange(len(batch)) if batch.ids is None else np.argsort(batch.ids.digests)


def _narrowest(numbers: Array) -> Array:
    exact = numbers.astype(np.float64) + 0.0
    with np.errstate(over="ignore"):
        narrow = exact.astype(np.float32)
    return narrow if np.array_equal(narrow, exact) else exact


def _scores(study: Study, scores: Array) -> tuple[Array, list[Any]]:
    """The columns in the order of their classes. Floats keep their precision, which cutoffs depend on."""
    scores = scores if scores.dtype.kind == "f" and scores.itemsize <= 8 else scores.astype(np.float64)
    labels: list[Any] = list(study.setup.score_labels[0])
    with suppress(InputError):
        for position, column in study.setup.score_columns(0, study.classes).items():
            labels[column] = study.classes.labels[position]
    labels = [int(label) if isinstance(label, bool) else label for label in labels]
    columns = sorted(range(len(labels)), key=lambda column: label_order(labels[column]))
    return scores[:, columns], [labels[column] for column in columns]
