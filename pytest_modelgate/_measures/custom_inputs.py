"""The second argument of a user's metric, for each model."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np

from .._data.batch import Output
from .._data.coded import Array
from .._data.column import Column
from .._errors import MissingInputError
from .._spec.model import Question

if TYPE_CHECKING:
    from .study import Study


def custom_inputs(study: Study, question: Question, outputs: Sequence[Output]) -> list[Array]:
    """The candidate's, and the baseline's if it has what the metric reads."""
    read = _scores if question.metric.uses == "y_score" else _predicted
    candidate = read(study, question, 0, outputs[0])
    if len(outputs) == 1:
        return [candidate]
    try:
        baseline = read(study, question, 1, outputs[1])
    except MissingInputError:
        return [candidate]
    return [candidate, _typed_like(candidate, baseline) if study.source.sides[1].is_stored else baseline]


def _scores(study: Study, question: Question, side: int, output: Output) -> Array:
    if output.y_score is None:
        raise MissingInputError("there is no y_score. Pass it, or name its column under data.")
    if output.y_score.shape[1] == 1:
        return output.y_score[:, 0]
    columns, positive = study.setup.score_columns(side, study.classes), study.classes.positive
    if len(columns) == 2 and study.source.sides[side].is_fitted:
        return output.y_score[:, columns[1 if positive is None else positive]]
    return output.y_score[:, [columns[position] for position in sorted(columns)]]


def _predicted(study: Study, question: Question, side: int, output: Output) -> Array:
    if output.y_pred is not None and question.options.cutoff is None:
        return output.y_pred.original
    return Column(study.decided(side, question.options, output), "y_pred").original


def _typed_like(given: Array, stored: Array) -> Array:
    """Baselines keep values in the smallest form, and a user's function may tell True from 1."""
    if not {given.dtype.kind, stored.dtype.kind} <= set("biuf"):
        return stored
    with np.errstate(all="ignore"):
        typed = stored.astype(given.dtype)
    return typed if np.array_equal(typed, stored) else stored.astype(np.float64)
