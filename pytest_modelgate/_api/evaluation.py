"""Every metric of one set of predictions, with a model's gates or with none."""

from __future__ import annotations

from collections.abc import Iterable
from pathlib import Path
from typing import Any, Literal

from .._data.predictions import Predictions, one_predictions
from .._data.readers.location import Location
from .._gates.check import Check
from .._gates.engine import Examination
from .._gates.results import Result
from .._spec.model import Model
from .._spec.registry import CUSTOM, Task
from .._spec.settings import MODEL, parse_arguments
from .arguments import checked_name, configured_model, model_under, other_predictions
from .entry import entry


@entry
def evaluate(
    y_true: Any,
    y_pred: Any = None,
    *,
    y_score: Any = None,
    cutoff: float | None = None,
    labels: Iterable[Any] | None = None,
    sample_weight: Any = None,
    slices: Any = None,
    ids: Any = None,
    data: Any = None,
    task: Task | None = None,
    pos_label: Any = None,
    confidence: float = 0.95,
    average: Literal["macro", "weighted", "micro"] | None = None,
) -> Result:
    """Every metric that applies, with its interval.

    Takes the arguments of ``Predictions``, or one of them.
    """
    settings = parse_arguments(MODEL, task=task, pos_label=pos_label, confidence=confidence, average=average)
    columns = {"y_score": y_score, "sample_weight": sample_weight, "slices": slices, "ids": ids, "data": data}
    test = one_predictions(y_true, y_pred, {**columns, "cutoff": cutoff, "labels": labels})
    return Examination(model_under(None, settings), (), test, also=CUSTOM.values()).check().result


@entry
def check(
    model: str,
    y_true: Any,
    y_pred: Any = None,
    *,
    y_score: Any = None,
    cutoff: float | None = None,
    labels: Iterable[Any] | None = None,
    sample_weight: Any = None,
    slices: Any = None,
    ids: Any = None,
    data: Any = None,
    train: Any = None,
    baseline: Any = None,
    case: str | None = None,
) -> Result:
    """Apply all of a model's gates from the YAML file, and raise once with every failure.

    ``train`` and ``baseline`` are each a ``Predictions`` or a ``(y_true, y_pred)`` tuple. ``case`` names one
    of several data sets for the same model, each with its own stored baseline.
    """
    found = configured_model(model)
    test = one_predictions(
        y_true,
        y_pred,
        {"y_score": y_score, "cutoff": cutoff, "labels": labels}
        | {"sample_weight": sample_weight, "slices": slices, "ids": ids, "data": data},
    )
    examination = Examination(
        found,
        found.gates,
        test,
        train=other_predictions(train, "train", test, found.gates),
        baseline=other_predictions(baseline, "baseline", test, found.gates),
        case=checked_name("case", case),
    )
    return examination.check().conclude()


def check_files(model: Model, folder: Path) -> Check:
    """Apply a model's gates to the files that it names under ``data``."""

    def predictions(role: str) -> Predictions | None:
        if role not in model.data:
            return None
        columns, above = dict(model.data[role]), model.data["test"]
        if Path(columns["path"]).suffix not in ("", Path(above["path"]).suffix):
            # A file with another ending does not inherit what says how to open the first.
            columns |= {key: None for key in ("format", "sheet") if columns.get(key) == above.get(key)}
        place = (columns.pop(key, None) for key in ("encoding", "sep", "decimal", "format", "sheet"))
        location = Location(folder, columns.pop("path"), *place)
        return Predictions(**columns, data=location)

    test = predictions("test")
    assert test is not None
    return Examination(
        model, model.gates, test, train=predictions("train"), baseline=predictions("baseline")
    ).check()
