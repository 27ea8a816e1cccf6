"""``evaluate``, which measures every metric, and ``modelgate.check``, which applies a model's gates."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal

from .._data.files import FileSource
from .._data.predictions import (
    Predictions,
    PredictionsKeywords,
    check_keywords,
    is_predictions,
    one_predictions,
)
from .._data.readers.location import Location
from .._gates.check import Check, run_check
from .._gates.plan import make_plan
from .._gates.results import Result
from .._metrics.custom import CUSTOM
from .._session import Session
from .._session.entry import public_function
from .._spec.model import Model
from .._spec.settings import FILE, MODEL, parse_arguments
from .arguments import checked_name, configured_model, model_with_settings, other_predictions

if TYPE_CHECKING:
    from typing_extensions import Unpack


class CheckKeywords(PredictionsKeywords, total=False):
    """The keywords of ``check``."""

    train: Any
    baseline: Any
    case: str | None


@public_function
def evaluate(
    y_true: Any = None,
    y_pred: Any = None,
    *,
    baseline: Any = None,
    task: str | None = None,
    pos_label: Any = None,
    confidence: float = 0.95,
    average: Literal["macro", "weighted", "micro"] | None = None,
    k: int | None = None,
    quantile: float | None = None,
    tokenize: str | None = None,
    iou: float | None = None,
    area: str | None = None,
    **columns: Unpack[PredictionsKeywords],
) -> Result:
    """Return every metric that applies with its interval and, with ``baseline``, how each has changed.

    Takes the arguments of ``Predictions``, one of them, or a list of them for several runs.
    """
    check_keywords(columns, PredictionsKeywords)
    settings = parse_arguments(
        MODEL,
        task=task,
        pos_label=pos_label,
        confidence=confidence,
        average=average,
        k=k,
        quantile=quantile,
        tokenize=tokenize,
        iou=iou,
        area=area,
    )
    # Predictions takes a cutoff only with a y_score. Boxes hold their own scores, so theirs is the model's.
    if task == "detection":
        settings |= parse_arguments(MODEL, cutoff=columns.pop("cutoff", None))
    test = one_predictions(y_true, y_pred, columns)
    old = other_predictions(baseline, "baseline", test, gates=())
    model = model_with_settings(name=None, settings=settings)
    custom_metrics = list(CUSTOM.values())  # all that the user has registered
    plan = make_plan(model, gates=(), test=test, baseline=old, also=custom_metrics)
    return run_check(plan).reportable_result()


@public_function
def check(model: str, y_true: Any = None, y_pred: Any = None, **arguments: Unpack[CheckKeywords]) -> Result:
    """Apply all of a model's gates from the YAML file, and raise once with every failure.

    Takes the arguments of ``Predictions``, one of them, or a list of them for several runs. ``train`` and
    ``baseline`` are each a ``Predictions``, a list of them, or a ``(y_true, y_pred)`` tuple. ``case`` names
    one of several data sets for the same model, each with its own stored baseline.
    """
    return check_model(configured_model(model), y_true, y_pred, arguments).conclude()


def check_model(
    model: Model, y_true: Any, y_pred: Any, arguments: Mapping[str, Any], session: Session | None = None
) -> Check:
    """Apply a model's gates to the arguments of ``check``. A failure is raised only by ``conclude``.

    ``session`` stands in for pytest's, for a check that can run without pytest.
    """
    check_keywords(arguments, CheckKeywords)
    columns = {
        name: value for name, value in arguments.items() if name in PredictionsKeywords.__annotations__
    }
    given_values = columns.get("values")
    reads_from_table = columns.get("data") is not None and not is_predictions(y_true)
    can_add_values = given_values is None or isinstance(given_values, Mapping)  # Predictions judges the rest
    # Each value that the model declares is read from the column of its name, unless the call names another.
    if reads_from_table and model.values and can_add_values:
        columns["values"] = {name: name for name in model.values} | dict(given_values or {})
    test = one_predictions(y_true, y_pred, columns)
    train = other_predictions(arguments.get("train"), "train", test, model.gates)
    baseline = other_predictions(arguments.get("baseline"), "baseline", test, model.gates)
    case = checked_name("case", arguments.get("case"))
    return run_check(
        make_plan(model, model.gates, test, train=train, baseline=baseline, case=case, session=session)
    )


def check_files(model: Model, folder: Path, session: Session | None = None) -> Check:
    """Apply a model's gates to the files that it names under ``data``. ``folder`` holds its YAML file."""
    test = file_predictions(model, folder, "test")
    train = file_predictions(model, folder, "train") if "train" in model.data else None
    baseline = file_predictions(model, folder, "baseline") if "baseline" in model.data else None
    return run_check(make_plan(model, model.gates, test, train=train, baseline=baseline, session=session))


def file_predictions(model: Model, folder: Path, role: str, slices: Sequence[str] = ()) -> Predictions:
    """Return the predictions in one of a model's tables. ``role`` is "test", "baseline" or "train".

    A relative path starts at ``folder``. ``slices``, if there are any, are the columns to slice by, in place
    of those that the gates name.
    """
    table = model.data[role]
    location_keys = (*FILE, "truth")  # those that Location.of reads. The rest are arguments of Predictions
    columns = {key: value for key, value in table.items() if key not in location_keys}
    has_only_values = not columns.keys() & {"y_pred", "y_score"}
    if has_only_values:  # it may have inherited a y_true, which Predictions refuses without predictions
        columns.pop("y_true", None)
    if slices:
        columns["slices"] = list(slices)
    location = Location.of(folder, table)
    runs = model.data["test"].get("runs")
    # A baseline inherits the name of the test table's column of runs, though its file may lack that column.
    if role == "baseline" and runs is not None and columns["runs"] == runs:
        single_run = Predictions(**columns | {"runs": None}, data=location)
        if isinstance(single_run._input, FileSource) and not single_run._input.has_column(runs):
            return single_run  # an old model that was trained once
    return Predictions(**columns, data=location)
