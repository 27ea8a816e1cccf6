"""How a model's output becomes predicted labels."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np

from .._common.errors import InputError, MissingInputError
from .._data.batch import Batch
from .._data.coded import Array, Coded
from .._data.nested import IndicatorMatrix, dense
from .._data.reading import are_probabilities
from .._metrics.base import OperatingPoint
from .._spec.labels import Label, LabelIndex, NotClass

NO_PROBABILITIES = (
    "the columns of scores are no probabilities, so one column alone does not order the rows. "
    "Set logits: true if they are logits, or logits: false if each column stands alone"
)


@dataclass(frozen=True)
class Decision:
    """The rule that gives one model's predicted labels.

    With no ``labels``, they are ``y_pred``. Otherwise ``labels`` names the columns of scores, and the highest
    score wins. With ``cutoffs`` too, a row is of the class of ``column`` if that score reaches the cutoff.
    """

    labels: tuple[Label, ...] = ()
    column: int = 0  # a position in `labels`. It matters only with `cutoffs`, and not for multilabel
    cutoffs: tuple[float, ...] = ()  # one or, if they were found from the data, one for each run's code
    target: OperatingPoint | None = None  # the operating point that they were found for
    # Whether the cutoff may be applied only to probabilities. That is so where there are several columns and
    # no setting says if they are logits, since a softmax would change how one column orders the rows.
    needs_probabilities: bool = False

    @property
    def label(self) -> Label:
        """The class of the rows that reach the cutoff."""
        return self.labels[self.column]

    def labels_of(self, batch: Batch, side: int) -> Coded:
        """Return each row's predicted label."""
        output = batch.outputs[side]
        if not self.labels:
            assert output.y_pred is not None
            return output.y_pred.labels
        assert output.y_score is not None
        if not self.cutoffs:
            return Coded(output.y_score.argmax(axis=1), self.labels)
        if (
            self.needs_probabilities
            and len(batch)
            and not are_probabilities(output.y_score, is_multilabel=False)
        ):
            raise InputError(f"a cutoff cannot be applied: {NO_PROBABILITIES}.")
        # A cutoff that was found from the data is on the scale of `order_scores`.
        scores = output.order_scores if self.target else output.y_score
        assert scores is not None
        flagged = self._reaches_cutoff(scores[:, self.column], batch)
        # The other class cannot be named here, as the classes are known only after the pass.
        return Coded(flagged.view(np.uint8), [NotClass(self.label), self.label])

    def indicators_of(self, batch: Batch, side: int, rows: slice = slice(None)) -> Any:
        """Return multilabel predictions as booleans [row, label], False where the truth is ignored.

        They may be a sparse matrix, if ``y_pred`` is one.
        """
        output, truth = batch.outputs[side], batch.truth
        if self.cutoffs:
            assert output.y_score is not None
            indicators: Any = self._reaches_cutoff(output.y_score[rows], batch)
        else:
            assert output.y_pred is not None
            indicators = output.y_pred.data[rows]
        if isinstance(truth, IndicatorMatrix) and truth.ignored is not None:
            return dense(indicators) & ~truth.ignored[rows]
        return indicators

    def _reaches_cutoff(self, scores: Array, batch: Batch) -> Array:
        """Return whether each score reaches its run's cutoff.

        With several cutoffs, ``scores`` must be [row] for the whole batch. A multilabel task has only one.
        """
        with np.errstate(over="ignore"):  # a cutoff too large for the scores' type becomes infinite
            # Compared in the scores' own precision, or a float32 score of 0.7 would miss a cutoff of 0.7.
            cutoffs = np.array(self.cutoffs, _float_type(scores))
        cutoff = cutoffs[0] if batch.runs is None or len(cutoffs) == 1 else cutoffs[batch.runs.codes]
        reached: Array = scores >= cutoff
        return reached


def _float_type(scores: Array) -> Any:
    """Return the scores' type if they are floats, and else float64."""
    return scores.dtype if scores.dtype.kind == "f" else float


def is_class(truth: Coded, label: Label) -> Array:
    """Return whether each row has this label."""
    code = LabelIndex(truth.values).find(label)
    matches: Array = np.zeros(len(truth), bool) if code is None else truth.codes == code
    return matches


def counting_rows(target: OperatingPoint, is_positive: Array, weights: Array | None) -> Array:
    """Return each row's weight in what an operating point counts.

    A recall counts the positives, a false positive rate the negatives, and "top" every row as 1.
    """
    if target.of == "top":
        return np.ones(len(is_positive))
    counts_positives = target.of == "recall"
    is_counted = is_positive == counts_positives
    counts: Array = is_counted * (1.0 if weights is None else weights)
    return counts


def flagged_count(target: OperatingPoint, cumulative: Array, total: Any) -> Array:
    """Return how many of the highest distinct scores to flag, to meet an operating point.

    ``cumulative`` is [..., distinct score], from the highest: the counted weight at or above that score.
    ``total`` is the counted weight of all rows. ``counting_rows`` says which rows count.
    """
    allowed = target.amount if target.of == "top" else target.amount * total  # a count, or a share
    # A recall takes the fewest scores that reach it, and the others the most that stay within the amount.
    # The 1e-12 allows for rounding in the sums.
    if target.of == "recall":
        return np.asarray((cumulative < allowed * (1 - 1e-12)).sum(axis=-1) + 1)
    return np.asarray((cumulative <= allowed * (1 + 1e-12)).sum(axis=-1))


def find_cutoff(target: OperatingPoint, scores: Array, is_positive: Array, weights: Array | None) -> float:
    """Return the cutoff that meets an operating point, such as a false positive rate of 1%."""
    counts = counting_rows(target, is_positive, weights)
    if not counts.any():
        kind = "positive" if target.of == "recall" else "negative"
        raise MissingInputError(f"no cutoff can be found for {target}, as the truth has no {kind} row.")
    order = np.argsort(scores)[::-1]
    ordered = scores[order]
    is_last = np.append(ordered[1:] != ordered[:-1], True)  # of each run of equal scores
    cumulative = np.cumsum(counts[order])[is_last]
    if flagged := int(flagged_count(target, cumulative, cumulative[-1])):
        return float(ordered[is_last][flagged - 1])
    # Even the highest score would flag too many rows, so the cutoff lies just above it.
    return float(np.nextafter(ordered[0], np.array(np.inf, _float_type(scores))))


def is_right(truth: Coded, decided: Coded) -> Array:
    """Return whether each row's predicted label is its true one."""
    index = LabelIndex(truth.values)

    def code_in_truth(value: Label) -> int:
        code = index.find(value.label if isinstance(value, NotClass) else value)
        return -1 if code is None else code  # -1 matches no row

    right: Array = decided.lookup(code_in_truth, np.int32) == truth.codes
    # "Not this class" is right exactly where that class would be wrong.
    if any(isinstance(value, NotClass) for value in decided.values):
        right ^= decided.lookup(lambda value: isinstance(value, NotClass), bool)
    return right
