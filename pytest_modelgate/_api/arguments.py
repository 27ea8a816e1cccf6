"""The keyword arguments that the public functions share."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from dataclasses import replace
from typing import Any, Literal, TypedDict

from .._data.batch import Memory
from .._data.predictions import Predictions, as_predictions, one_predictions
from .._errors import InputError
from .._run import current_recorder, current_run
from .._spec.gates import options_from
from .._spec.model import Gate, Model, Options
from .._spec.registry import Metric
from .._spec.settings import MODEL, NAME, parse_arguments
from .._text import quoted, suggestion


class MetricOptions(TypedDict, total=False):
    pos_label: Any
    labels: Iterable[Any] | None
    average: Literal["macro", "weighted", "micro"] | None
    cutoff: float | None
    beta: float | None
    weights: Literal["linear", "quadratic"] | None
    n_features: int | None


class MetricKeywords(MetricOptions, total=False):
    y_score: Any
    sample_weight: Any
    data: Any


class GateOptions(MetricOptions, total=False):
    model: str | None
    case: str | None
    confidence: float | None
    if_unsure: Literal["estimate", "pass", "fail"] | None


class GateKeywords(GateOptions, MetricKeywords, total=False):
    slices: Any
    ids: Any
    train: Any
    baseline: Any


_COLUMNS = ("y_score", "sample_weight", "slices", "ids", "data")


def read_keywords(keywords: Mapping[str, Any], allowed: Any) -> dict[str, Any]:
    """The settings among the keywords, parsed. ``allowed`` is the TypedDict that lists the keywords."""
    for name in keywords:
        if name not in allowed.__annotations__:
            raise InputError(f"unknown argument {quoted(name)}. {suggestion(name, allowed.__annotations__)}")
    return parse_arguments(MODEL, **{name: value for name, value in keywords.items() if name in MODEL})


def predictions_for(metric: Metric, y_true: Any, second: Any, keywords: Mapping[str, Any]) -> Predictions:
    """The second argument holds scores for a metric of scores, and wherever a cutoff has none to apply to."""
    columns = {name: keywords.get(name) for name in _COLUMNS}
    needs_scores = metric.uses == "y_score" or keywords.get("cutoff") is not None
    if needs_scores and columns["y_score"] is None:
        second, columns["y_score"] = None, second
    return one_predictions(y_true, second, columns)


def other_predictions(
    value: Any, argument: str, test: Predictions, gates: Iterable[Gate]
) -> Predictions | None:
    """``train=`` or ``baseline=``. A tuple holds scores only where nothing else is given or gated.

    Nothing but 0 and 1 means labels even then, whose low AUC would flatter the model.
    """
    if value is None:
        return None
    as_scores = not test._source.sides[0].has_pred and all(gate.question.reads_scores for gate in gates)
    other = as_predictions(value, argument, as_scores=as_scores, like=test)
    if as_scores and isinstance(value, tuple) and isinstance(other._source, Memory):
        scores = other._source.batch.outputs[0].y_score
        if scores is not None and scores.shape[1] == 1 and ((scores == 0) | (scores == 1)).all():
            return as_predictions(value, argument, as_scores=False, like=test)
    return other


def configured_model(name: object) -> Model:
    run = current_run()
    if run is None:
        raise InputError(f"the gates of model {quoted(name)} are read only under pytest. Pass a threshold.")
    if run.config is None:
        raise InputError(
            f"there is no modelgate.yaml in {run.root} to give the gates of model {quoted(name)}. "
            "Create it, or name it with --modelgate-config."
        )
    model = run.config.model(name)
    _note_use(model.name)
    return model


def _note_use(name: str | None) -> None:
    if name and (recorder := current_recorder()):
        recorder.models.append(name)


def model_under(name: str | None, settings: Mapping[str, Any]) -> Model:
    """The YAML file's model of that name, if it has one, under a call's own settings."""
    run, name = current_run(), checked_name("model", name)
    model = run.config.models.get(name) if run and run.config and name else None
    model = model or Model(name)
    _note_use(name)
    own = options_from(settings)
    options = Options(
        **{**vars(own.over(model.options)), "cutoff": settings.get("cutoff", model.options.cutoff)}
    )
    return replace(
        model,
        options=options,
        labels=settings.get("labels", model.labels),
        task=settings.get("task", model.task),
    )


def checked_name(argument: str, name: str | None) -> str | None:
    return None if name is None else str(NAME.parse(argument, name))
