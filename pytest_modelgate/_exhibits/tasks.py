"""What is drawn for each task. ``gated`` are the gates' questions, under the model's options."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Protocol

import numpy as np

from .._measures.evaluation import Evaluation
from .._metrics.kinds import Task
from .._records import Detail
from .._spec.model import Question
from . import classification, multilabel, ranking, regression, values


class Exhibit(Protocol):
    def want(self, evaluation: Evaluation, gated: Sequence[Question]) -> None:
        """Before the rows are read."""

    def draw(self, evaluation: Evaluation, gated: Sequence[Question]) -> Detail: ...


_OF_TASK: dict[Task | None, list[Exhibit]] = {
    "classification": [classification, values],
    "regression": [regression, values],
    "multilabel": [multilabel, values],
    "ranking": [ranking, values],
    None: [values],
}


def want_exhibits(evaluation: Evaluation, gated: Sequence[Question]) -> None:
    for exhibit in _OF_TASK[evaluation.setup.task]:
        exhibit.want(evaluation, gated)


def exhibits(evaluation: Evaluation, gated: Sequence[Question]) -> Detail:
    drawn: Detail = {}
    with np.errstate(all="ignore"):
        for exhibit in _OF_TASK[evaluation.setup.task]:
            drawn |= exhibit.draw(evaluation, gated)
    return drawn
