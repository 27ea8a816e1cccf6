"""What the tasks with classes share: a check of the truth, the rows' loss, and stored scores."""

from __future__ import annotations

import re
from contextlib import suppress
from typing import Any

import numpy as np

from .._common.errors import InputError
from .._data.batch import Batch, Output
from .._data.coded import Array, Coded
from .._data.column import Column
from .._data.nested import NO_LISTS
from .._data.reading import ReadOptions, are_probabilities
from .._data.row_array import RowArray
from .._estimates.estimates import CANDIDATE
from .._estimates.evaluation import Evaluation
from .._estimates.setup import Setup
from .._metrics.base import Options, Term, TermInputs
from .._spec.labels import label_order
from .._stats.changes import RowLoss
from .._stats.decisions import Decision
from .._stats.rows import RowView

# A list, tuple or set as Python or NumPy prints it, such as "[1, 2]" or "['a' 'b']".
_ITEM = r"""(-?[\d.]+|True|False|'(\\.|[^'\\])*'|"(\\.|[^"\\])*"|np\.\w+\([^)]*\))"""
_ITEMS = rf"\s*({_ITEM}([\s,]+{_ITEM})*[\s,]*)?"
_PRINTED_LIST = re.compile(rf"\[{_ITEMS}\]|\({_ITEMS}\)|\{{{_ITEMS}\}}|set\(\)")
# With no gate's own cutoff among the options, labels follow the predictions and the model's settings.
_NO_GATE_OPTIONS = Options()


def check_no_printed_lists(
    truth: Column, advice_if_intended: str = "If each is one class, name them in labels."
) -> None:
    """Refuse lists that were made into text, such as "['a', 'b']", as each would pass for one class."""
    texts = truth.data.values if isinstance(truth.data, Coded) else ()  # each distinct label once
    if not all(isinstance(text, str) and _PRINTED_LIST.fullmatch(text) for text in texts):
        return
    # Labels such as "(1)" and "[2]" fit the pattern too. So it takes a separator or a quote to be sure.
    if any(re.search("[ ,'\"]", text) for text in texts):
        raise InputError(f"{truth.name} holds lists as text. {NO_LISTS} {advice_if_intended}")


def wrong_labels(rows: TermInputs) -> Any:
    """Return [row]: how many labels are wrong. That is 0 or 1, unless the task is multilabel."""
    return rows.wrong_labels


def label_loss(setup: Setup, meanings: tuple[str, str]) -> RowLoss | None:
    """Return the number of wrong labels as a row's loss, if every model decides on labels.

    The report finds the rows that got worse by this loss. ``meanings`` is its words for such a row, and for
    one that got better.
    """
    if not setup.can_decide(_NO_GATE_OPTIONS):
        return None
    decisions = setup.decisions(_NO_GATE_OPTIONS)
    baseline_gives_no_labels = len(decisions) < len(setup.source.schemas)
    if baseline_gives_no_labels:
        return None
    return RowLoss(
        RowView(decisions=decisions), Term(wrong_labels), sign=1, meanings=meanings, lists_predictions=True
    )


def candidate_decision(evaluation: Evaluation) -> Decision | None:
    """Return how the candidate picks its labels, or None if its scores and settings do not tell."""
    try:
        decision = evaluation.setup.decisions(_NO_GATE_OPTIONS)[CANDIDATE]
        evaluation.check_decisions([decision])
    except InputError:
        return None
    return decision


def dump_scores(batch: Batch, evaluation: Evaluation) -> dict[str, RowArray]:
    """Return the scores to store in a baseline, with their columns in the order of their classes.

    They keep their float type, as rounding could move a score across a cutoff.
    """
    output = batch.outputs[CANDIDATE]
    if output.y_score is None:
        return {}
    # Probabilities that are nearly 0 or 1 have lost their order, so the logits are stored in their place.
    # `batch` is one run, but all runs decide this together, so that they store the same kind of number.
    all_runs = evaluation.source.load(purpose="a stored baseline").batch.outputs[CANDIDATE]
    # `order_scores` is the very array `y_score` unless some probability is that close to 0 or 1.
    is_saturated = all_runs.order_scores is not all_runs.y_score
    scores = output.logits if is_saturated and output.logits is not None else output.y_score
    is_float64_or_less = scores.dtype.kind == "f" and scores.itemsize <= 8
    scores = scores if is_float64_or_less else scores.astype(np.float64)
    labels: list[Any] = list(evaluation.setup.score_labels[CANDIDATE])
    # Name each column as its class is spelt. A single column whose class is unknown keeps the label it has.
    with suppress(InputError):
        for position, column in evaluation.score_columns(CANDIDATE).items():
            labels[column] = evaluation.classes.labels[position]
    # True is stored as 1, as `in_label_order` does for the predicted labels.
    labels = [int(label) if isinstance(label, bool) else label for label in labels]
    columns = sorted(range(len(labels)), key=lambda column: label_order(labels[column]))
    in_class_order = scores if len(columns) == 1 else scores[:, columns]
    return {"y_score": RowArray(in_class_order, columns=tuple(labels[column] for column in columns))}


def loaded_output(y_pred: Column | None, scores: Array | None, reading: ReadOptions) -> Output:
    """Return a stored output, with probabilities in place of any logits if the model sets ``logits``.

    A baseline holds logits if its probabilities were nearly 0 or 1, or if ``logits`` was not yet set.
    """
    output = Output(y_pred, scores)
    if scores is None or not reading.logits or are_probabilities(scores, is_multilabel=reading.is_multilabel):
        return output
    return reading.as_probabilities(output)
