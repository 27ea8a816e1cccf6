"""A classifier that is broken on purpose. In a row that the audit damages, it gives the commonest class."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from dataclasses import replace
from functools import cached_property

import numpy as np

from ..._common.text import quoted
from ..._data.batch import Output
from ..._data.coded import Array, Coded, constant
from ..._data.reading import are_probabilities
from ..._estimates.estimates import CANDIDATE
from ..._metrics.base import Options
from ..._spec.labels import Label, label_order
from ..._stats.decisions import is_class
from ..faults import CannotDamageError, Faults

_MOST_CONSTANTS = 3  # how many of the commonest classes are each tried as a constant answer


class ClassifierFaults(Faults):
    """The broken classifiers of an audit. A failed row takes one of today's scores, to keep their scale."""

    @cached_property
    def _rows_of_classes(self) -> dict[Label, int]:
        """How many rows each class of the truth has, from the commonest down."""
        truth = self.memory.batch.truth.labels
        row_counts = np.bincount(truth.codes, minlength=len(truth.values)).tolist()
        counts = zip(truth.values, row_counts, strict=True)
        ordered = sorted(counts, key=lambda pair: (-pair[1], label_order(pair[0])))  # ties go by label
        return {label: rows for label, rows in ordered if rows}

    @property
    def _commonest(self) -> Label:
        return next(iter(self._rows_of_classes))

    @property
    def empty_words(self) -> str:
        return f"predicts {quoted(self._commonest)}"

    def empty_predictions(self) -> Output:
        return self._always(self._commonest)

    def constant_predictions(self) -> Iterator[tuple[str, Output]]:
        if len(self._rows_of_classes) == 1:
            raise CannotDamageError("its truth has one class only, so that a constant is the right answer")
        for label in self._constant_classes():
            yield f"always predicts {quoted(label)}", self._always(label)
        scores = self.today.y_score
        # No constant has a better log loss or calibration than the classes' shares of the rows.
        if scores is not None and are_probabilities(scores, is_multilabel=False):
            # Today's type of scores is kept, but widened if it cannot hold a share well, as integers cannot.
            shares = self._class_shares().astype(np.promote_types(scores.dtype, np.float32))
            output = replace(self.empty_predictions(), y_score=np.tile(shares, (len(scores), 1)), logits=None)
            yield "always gives each class its share of the rows as its probability", output

    def _constant_classes(self) -> list[Label]:
        """Return the classes that a constant model would do best with: the commonest, and the gated ones."""
        batch, classes = self.memory.batch, self.evaluation.classes
        labels = list(self._rows_of_classes)[:_MOST_CONSTANTS]
        if batch.weights is not None:
            truth = batch.truth.labels
            heaviest_code = int(np.bincount(truth.codes, weights=batch.weights).argmax())
            labels.append(truth.values[heaviest_code])
        for query in self.gated:  # a model that always predicts a gate's positive class has a perfect recall
            pos_label = self.evaluation.setup.typed_options(query.options).pos_label
            if pos_label is not None and (position := classes.index.find(pos_label)) is not None:
                labels.append(classes.labels[position])
        return list(dict.fromkeys(labels))

    def rows_by_class(self) -> Mapping[Label, int]:
        predicts_labels = self.evaluation.setup.can_decide(Options())  # with no gate's own cutoff
        return self._rows_of_classes if predicts_labels else {}

    def without_class(self, label: Label) -> Output:
        # The rows that are predicted as `label` go to the commonest of the other classes. There is one, as
        # `constant_predictions` runs first and refuses a truth with one class.
        other = next(other for other in self._rows_of_classes if other != label)
        decision = self.evaluation.setup.decisions(Options())[CANDIDATE]
        is_predicted = is_class(self._predicted(decision.labels_of(self.memory.batch, CANDIDATE)), label)
        both = Output.joined([self.today, self._always(other)])
        rows_of_today = np.arange(len(is_predicted))
        rows_of_other = rows_of_today + len(is_predicted)
        return both[np.where(is_predicted, rows_of_other, rows_of_today)]

    def _predicted(self, decided: Coded) -> Coded:
        """Return decided labels as classes. Of two classes, a cutoff's "not this one" becomes the other."""
        return decided.relabel(self.evaluation.classes.of_prediction)

    def _always(self, label: Label) -> Output:
        """Return the output that has this class in every row, with today's surest scores for it."""
        row_count = len(self.memory.batch)
        repeated = self.today[np.full(row_count, self._surest_row(label))]
        if self.today.y_pred is None:
            return repeated
        return self.with_labels(repeated, replace(self.today.y_pred, data=constant(label, row_count)))

    def _surest_row(self, label: Label) -> int:
        """Return the row whose scores speak most for this class."""
        scores = self.today.order_scores
        if scores is None:
            return 0  # without scores, any row will do
        columns = self.evaluation.score_columns(CANDIDATE)
        position = self.evaluation.classes.position(label)
        if position not in columns:  # the one column of scores is another class's
            return int(scores[:, 0].argmin())
        of_class = scores[:, columns[position]].astype(np.float64)
        if scores.shape[1] == 1:
            return int(of_class.argmax())
        # The highest column wins, so the lead over the others counts, and not the score itself.
        best_other = np.delete(scores, columns[position], axis=1).max(axis=1)
        with np.errstate(over="ignore"):  # a masked class may score the lowest float
            return int((of_class - best_other).argmax())

    def _class_shares(self) -> Array:
        """Return [column of scores]: the share of the rows' weight that its class has."""
        shares = np.zeros(self.memory.schemas[CANDIDATE].score_width)
        classes, columns = self.evaluation.classes, self.evaluation.score_columns(CANDIDATE)
        batch = self.memory.batch
        for label in self._rows_of_classes:
            if (position := classes.position(label)) in columns:
                shares[columns[position]] = np.average(
                    is_class(batch.truth.labels, label), weights=batch.weights
                )
        return shares


FAULTS = ClassifierFaults
