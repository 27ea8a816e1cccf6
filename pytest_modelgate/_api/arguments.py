"""The keyword arguments that the public functions share, and how they become models and predictions."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from dataclasses import replace
from typing import Any, Literal, TypedDict

import numpy as np

from .._common.errors import InputError
from .._common.text import nearest, quoted
from .._data.batch import Batch
from .._data.predictions import (
    Columns,
    Predictions,
    as_predictions,
    check_keywords,
    is_predictions,
    is_runs,
    one_predictions,
)
from .._data.source import MemorySource
from .._metrics.base import Metric
from .._session import current_recorder, current_session
from .._spec.gates import options_from
from .._spec.model import Gate, Model
from .._spec.parsers import NAME
from .._spec.settings import GATE_OPTIONS, MODEL, parse_arguments


class MetricOptions(TypedDict, total=False):
    """The keywords that say how a metric is computed."""

    pos_label: Any
    labels: Iterable[Any] | None
    average: Literal["macro", "weighted", "micro"] | None
    logits: bool | None
    ignore_label: Any
    task: str | None
    cutoff: float | Mapping[str, Any] | None
    beta: float | None
    weights: Literal["linear", "quadratic"] | None
    n_features: int | None
    k: int | None
    quantile: float | None
    tokenize: Literal["13a", "intl", "zh", "char", "none"] | None
    iou: float | None
    area: Literal["small", "medium", "large"] | None


class MetricKeywords(MetricOptions, total=False):
    """The keywords of the functions in ``pytest_modelgate.metrics``."""

    y_score: Any
    sample_weight: Any
    data: Any


class GateOptions(MetricOptions, total=False):
    """The keywords that say how a metric is computed and judged."""

    model: str | None
    case: str | None
    confidence: float | None
    if_unsure: Literal["estimate", "pass", "fail"] | None
    pass_at: int | None
    pass_all: int | None


class GateKeywords(GateOptions, Columns, total=False):
    """The keywords of the helpers that hold a metric to a limit, such as ``assert_rmse_below``."""

    train: Any
    baseline: Any


_COLUMNS = tuple(Columns.__annotations__)


def read_keywords(keywords: Mapping[str, Any], allowed: Any) -> dict[str, Any]:
    """Return the parsed settings among the keywords. Refuse one that the TypedDict ``allowed`` lacks."""
    check_keywords(keywords, allowed)
    settings = MODEL | GATE_OPTIONS
    # `values` is both a setting and a column. As a keyword it is the column.
    given = {name: value for name, value in keywords.items() if name in settings and name not in _COLUMNS}
    return parse_arguments(settings, **given)


def predictions_for(metric: Metric, y_true: Any, second: Any, keywords: Mapping[str, Any]) -> Predictions:
    """Return the predictions of a call whose second positional argument may be labels or scores.

    It is scores if ``y_score`` was not passed, and the metric reads scores or the call has a ``cutoff`` or
    ``logits``. Those two settings do not count here if only the YAML file has them.
    """
    columns = {name: keywords.get(name) for name in _COLUMNS}
    is_column = not is_predictions(y_true)  # a Predictions has named its own columns already
    if metric.reads_scores(keywords.get("cutoff")) and columns["y_score"] is None:
        second, columns["y_score"] = None, second
    if metric.uses == "values" and columns["values"] is None and is_column:
        if second is not None:
            raise InputError(
                f"{metric.name} is a value, so it takes one column. Pass it alone, or as values=."
            )
        # A value has no truth, so the first argument is the value's own column. Without that argument, it is
        # the column of data= that is named after the metric.
        column = metric.name if y_true is None else y_true
        y_true, columns["values"] = None, {metric.name: column}
    if keywords.get("logits") and columns["y_score"] is None and is_column:
        second, columns["y_score"] = None, second
    return one_predictions(y_true, second, columns)


def other_predictions(
    value: Any, argument: str, test: Predictions, gates: Iterable[Gate]
) -> Predictions | None:
    """Return the argument ``train=`` or ``baseline=`` as predictions, or None if it was not given.

    The second item of a tuple may be labels or scores:

    - If ``test`` has a ``y_pred``, the item is one too.
    - Otherwise, if all gates read scores, it is scores, unless it is a column of only 0 and 1. As scores,
      that would get a low AUC, beside which ``test`` would look good.
    - Otherwise it is labels, unless it has fractions and the truth has none.
    """
    if value is None:
        return None
    may_be_scores = isinstance(value, tuple) and not is_runs(value) and not test._input.schemas[0].has_pred
    as_scores = may_be_scores and all(gate.query.reads_scores for gate in gates)
    predictions = as_predictions(value, argument, as_scores=as_scores, like=test)
    if (
        may_be_scores
        and isinstance(predictions._input, MemorySource)
        and _is_misread(predictions._input.batch)
    ):
        return as_predictions(value, argument, as_scores=not as_scores, like=test)
    return predictions


def _is_misread(batch: Batch) -> bool:
    """Return whether a batch's scores look like labels, or its labels like scores."""
    labels, scores = batch.outputs[0].y_pred, batch.outputs[0].y_score
    if labels is not None:
        return _has_fractions(labels.data) and not _has_fractions(batch.truth.data)
    return scores is not None and scores.shape[1] == 1 and bool(((scores == 0) | (scores == 1)).all())


def _has_fractions(data: object) -> bool:
    return isinstance(data, np.ndarray) and data.dtype.kind == "f" and bool((data != data.round()).any())


def configured_model(name: object) -> Model:
    """Return the named model of the YAML file, with its gates, or raise if there is none."""
    session = current_session()
    if session is None:
        raise InputError(f"the gates of model {quoted(name)} are read only under pytest. Pass a threshold.")
    if session.is_suggesting and str(name) not in session.models:
        # --modelgate-suggest is run before the model is in the file.
        return model_with_settings(NAME.parse("model", name), settings={})
    if session.config is None:
        raise InputError(
            f"there is no modelgate.yaml in {session.root} to give the gates of model {quoted(name)}. "
            "Create it with the help of pytest --modelgate-suggest, or name it with --modelgate-config."
        )
    model = session.config.model(name)
    _note_use(model.name)
    return model


def _note_use(name: str | None) -> None:
    """Record that the running test has begun to check this model, so that a failure counts against it."""
    if name and (recorder := current_recorder()):
        recorder.models.append(name)


def _model_or_blank(name: str | None) -> Model:
    """Return the YAML file's model of this name, or one with no settings. Refuse what looks like a typo."""
    session = current_session()
    if not name or session is None:
        return Model(name)
    if name in session.models:
        return session.models[name]
    if not session.is_suggesting and (near := nearest(name, session.models)):
        raise InputError(
            f"{quoted(name)} is not a model of the YAML file, so none of its settings would apply. "
            f"Did you mean {quoted(near)}? If not, add it to the file, or give it a less similar name."
        )
    return Model(name)


def model_with_settings(name: str | None, settings: Mapping[str, Any]) -> Model:
    """Return the named model, in which each setting of the call overrides that of the YAML file."""
    name = checked_name("model", name)
    model = _model_or_blank(name)
    _note_use(name)
    options = options_from(settings).with_defaults(model.options)
    # with_defaults is made for gates, which do not inherit a cutoff. This is a model, so it keeps its own.
    options = replace(options, cutoff=settings.get("cutoff", model.options.cutoff))
    return replace(model, options=options).with_settings(settings)


def checked_name(argument: str, name: str | None) -> str | None:
    """Return the name of a model or a case, or refuse one that cannot be part of a file's name."""
    return None if name is None else str(NAME.parse(argument, name))
