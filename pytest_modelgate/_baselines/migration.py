"""Reads the predictions of formats 1 and 2 as the named arrays that later formats store.

Format 1 has one run, at the top of its ZIP file. Format 2 has a folder for each run.
docs/reference/baseline-format.md lists their members, under "Earlier formats".
"""

from __future__ import annotations

import json
from collections.abc import Mapping
from typing import Any

from .._data.row_array import RowArray
from .._spec.labels import Label, NotClass
from .._tasks.infer import task_of_stored


def migrated(archive: Any, version: int) -> tuple[str | None, list[Mapping[str, RowArray]]]:
    """Return the task, which is None if there are only scores or values, and each run's arrays.

    ``archive`` maps the names of the ZIP file's members to their contents. ``version`` is 1 or 2.
    """
    index = json.loads(archive["labels.json"])
    if version == 1:
        runs = [_run(archive, folder="", names=index)]
    else:
        runs = [_run(archive, f"run{number}/", names) for number, names in enumerate(index["runs"])]
    if not runs or (y_pred := runs[0].get("y_pred")) is None:
        return None, runs
    return task_of_stored(y_pred), runs


def _run(archive: Any, folder: str, names: Mapping[str, Any]) -> Mapping[str, RowArray]:
    """Return one run's named arrays. ``names`` is that run's entry in labels.json.

    It has the labels of y_pred, the class of each column of y_score, and in format 2 the names of the values.
    """
    arrays = {}
    # Only rankings and multilabel predictions have lengths, as their rows have several entries.
    y_pred, lengths, y_score = (archive.get(folder + name) for name in ("y_pred", "lengths", "y_score"))
    # Lengths or labels without y_pred mean a damaged file, and the look-up below then raises a KeyError.
    if y_pred is not None or lengths is not None or names["y_pred"] is not None:
        arrays["y_pred"] = RowArray(archive[f"{folder}y_pred"], lengths, stored_labels(names["y_pred"]))
    if y_score is not None:
        arrays["y_score"] = RowArray(y_score, columns=stored_labels(names["y_score"]) or ())
    for position, name in enumerate(names.get("values", ())):
        arrays[f"values/{name}"] = RowArray(archive[f"{folder}value{position}"])
    return arrays


def stored_labels(labels: list[Any] | None) -> tuple[Label, ...] | None:
    """Return labels from their JSON. In every format, ``{"not": x}`` is a decision against class x."""
    if labels is None:
        return None
    if not isinstance(labels, list):
        raise ValueError("its labels are no list")
    return tuple(
        NotClass(_checked_label(label["not"])) if isinstance(label, dict) else _checked_label(label)
        for label in labels
    )


def _checked_label(label: Any) -> Label:
    """Return a label from JSON as it is, or raise a ``ValueError`` if it is a container."""
    if isinstance(label, (list, dict)):
        raise ValueError("a label is neither text nor a number")
    return label
