"""One model's predictions as a baseline stores them, in format 1."""

from __future__ import annotations

import io
import json
import zipfile
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from .._data.batch import Output, Side
from .._data.coded import Array, Coded
from .._data.column import Column
from .._spec.labels import Label, Not

_ARRAYS = ("y_pred", "y_score", "ids")


@dataclass(frozen=True, eq=False)
class Snapshot:
    """With ids, the rows are sorted by the ids' digests."""

    fingerprint: dict[str, str | None]
    y_pred: Array | None  # numbers, or positions in `labels`
    labels: list[Label] | None
    y_score: Array | None
    score_labels: list[Label]
    ids: Array | None

    def __len__(self) -> int:
        return len(next(array for array in (self.y_pred, self.y_score) if array is not None))

    @property
    def side(self) -> Side:
        width = 0 if self.y_score is None else self.y_score.shape[1]
        names = None if None in self.score_labels else tuple(self.score_labels) or None
        return Side(
            self.y_pred is not None, width, names, names_are_classes=names is not None, is_stored=True
        )

    def output(self, rows: Array) -> Output:
        y_pred = None
        if self.y_pred is not None:
            data = self.y_pred[rows] if self.labels is None else Coded(self.y_pred[rows], self.labels)
            y_pred = Column(data, "y_pred", from_text=True)
        return Output(y_pred, None if self.y_score is None else self.y_score[rows])

    def repeats(self, old: Snapshot, rows: Array | slice) -> bool:
        """Whether, in these rows, it predicts nothing but what the old one did."""
        if self.y_score is not None and not (
            old.y_score is not None
            and (self.score_labels, self.y_score.dtype) == (old.score_labels, old.y_score.dtype)
            and np.array_equal(self.y_score[rows], old.y_score)
        ):
            return False
        if self.y_pred is None or old.y_pred is None:
            return self.y_pred is None
        if self.labels is None or old.labels is None:
            return self.labels == old.labels and np.array_equal(self.y_pred[rows], old.y_pred)
        positions = {label: position for position, label in enumerate(old.labels)}
        as_old = Coded(self.y_pred[rows], self.labels).lookup(
            lambda label: positions.get(label, -1), np.int32
        )
        return np.array_equal(as_old, old.y_pred)

    def to_bytes(self) -> bytes:
        """A ZIP file of NumPy arrays, with nothing in it that depends on the time or the machine."""
        labels = self.labels and [
            {"not": each.label} if isinstance(each, Not) else each for each in self.labels
        ]
        members = {"labels.json": json.dumps({"y_pred": labels, "y_score": self.score_labels}).encode()}
        for name in _ARRAYS:
            if (array := getattr(self, name)) is not None:
                buffer = io.BytesIO()
                np.save(
                    buffer, np.ascontiguousarray(array, array.dtype.newbyteorder("<")), allow_pickle=False
                )
                members[f"{name}.npy"] = buffer.getvalue()
        archive = io.BytesIO()
        with zipfile.ZipFile(archive, "w") as writer:
            for name, content in members.items():
                entry = zipfile.ZipInfo(name)
                entry.create_system = 0
                writer.writestr(entry, content, zipfile.ZIP_DEFLATED)
        return archive.getvalue()

    @classmethod
    def from_bytes(cls, content: bytes, fingerprint: dict[str, str | None]) -> Snapshot:
        with np.load(io.BytesIO(content), allow_pickle=False) as archive:
            named: dict[str, Any] = json.loads(archive["labels.json"])
            y_pred, y_score, ids = (archive.get(name) for name in _ARRAYS)
        snapshot = cls(fingerprint, y_pred, named["y_pred"], y_score, named["y_score"], ids)
        arrays = [array for array in (y_pred, y_score, ids) if array is not None]
        if len({len(array) for array in arrays}) != 1 or not all(
            np.isfinite(array).all() for array in arrays
        ):
            raise ValueError("its columns are uneven, or not finite")
        if snapshot.labels is None:
            return snapshot
        if y_pred.max() >= len(snapshot.labels):
            raise ValueError("a prediction has no label")
        return replace(
            snapshot,
            labels=[Not(each["not"]) if isinstance(each, dict) else each for each in snapshot.labels],
        )
