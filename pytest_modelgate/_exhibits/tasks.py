"""What is drawn for each task. With several runs, it is of the first."""

from __future__ import annotations

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from .._measures.evaluation import Evaluation
from .._metrics.kinds import Task
from .._records import Detail
from . import classification, regression


class Exhibit(NamedTuple):
    want: Callable[[Evaluation], None]  # before the rows are read
    draw: Callable[[Evaluation, Evaluation | None], Detail]  # from all rows, and from those of both models


_OF_TASK: dict[Task | None, Exhibit] = {
    "classification": Exhibit(classification.want, classification.draw),
    "regression": Exhibit(regression.want, regression.draw),
}


def want_exhibits(evaluation: Evaluation) -> None:
    if exhibit := _OF_TASK.get(evaluation.setup.task):
        exhibit.want(evaluation)


def exhibits(own: Evaluation, both: Evaluation | None) -> Detail:
    exhibit = _OF_TASK.get(own.setup.task)
    with np.errstate(all="ignore"):
        return exhibit.draw(own, both) if exhibit else {}
