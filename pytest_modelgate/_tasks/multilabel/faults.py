"""A multilabel classifier that is broken on purpose. A row that fails gets no label."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from dataclasses import replace
from functools import cached_property

import numpy as np

from ..._common.text import quoted
from ..._data.batch import Output
from ..._data.coded import Array
from ..._data.nested import IndicatorMatrix, dense, is_sparse
from ..._spec.labels import Label
from ..faults import Faults


class MultilabelFaults(Faults):
    """Predicts some labels in no row, or in every row.

    Such a label's score becomes the lowest or highest of all today's scores, to stay on the model's scale.
    """

    @cached_property
    def _labels(self) -> tuple[Label, ...]:
        return self.evaluation.setup.label_columns

    @property
    def empty_words(self) -> str:
        return "predicts no label"

    def empty_predictions(self) -> Output:
        return self._with_columns(is_fixed=np.ones(len(self._labels), bool))

    def constant_predictions(self) -> Iterator[tuple[str, Output]]:
        yield self.empty_words, self.empty_predictions()
        every_label = np.ones(len(self._labels), bool)
        if rows_by_class := self.rows_by_class():
            commonest = max(rows_by_class, key=rows_by_class.__getitem__)
            yield (
                f"always predicts only {quoted(commonest)}",
                self._with_columns(is_fixed=every_label, is_always_on=self._only(commonest)),
            )
        yield (
            "always predicts every label",
            self._with_columns(is_fixed=every_label, is_always_on=every_label),
        )

    def rows_by_class(self) -> Mapping[Label, int]:
        truth = self.memory.batch.truth
        assert isinstance(truth, IndicatorMatrix)
        counts = np.ravel(truth.data.sum(axis=0)).tolist()  # an ignored cell is False, and adds nothing
        return {label: rows for label, rows in zip(self._labels, counts, strict=True) if rows}

    def without_class(self, label: Label) -> Output:
        return self._with_columns(is_fixed=self._only(label))

    def _only(self, label: Label) -> Array:
        """Return [label]: True only for this label."""
        return np.asarray(np.arange(len(self._labels)) == self._labels.index(label))

    def _with_columns(self, is_fixed: Array, is_always_on: Array | None = None) -> Output:
        """Return the output in which the labels of ``is_fixed`` never vary. Both masks are [label].

        Those that are also in ``is_always_on`` are predicted in every row, and the rest of them in none.
        """
        is_always_on = np.zeros_like(is_fixed) if is_always_on is None else is_always_on

        def with_fixed_labels(scores: Array | None) -> Array | None:
            if scores is None:
                return None
            constant_scores = np.where(is_always_on, scores.max(), scores.min())  # [label]
            return np.where(is_fixed, constant_scores, scores)

        y_score, logits = with_fixed_labels(self.today.y_score), with_fixed_labels(self.today.logits)
        output = replace(self.today, y_score=y_score, logits=logits)
        if (predicted := self.today.y_pred) is None:
            return output
        if (
            is_sparse(predicted.data) and not is_always_on.any()
        ):  # labels are only removed, so it stays sparse
            table = predicted.data.multiply(~is_fixed).tocsr()  # type: ignore[union-attr]
            table.eliminate_zeros()
        else:
            table = np.where(is_fixed, is_always_on, dense(predicted.data))
        return self.with_labels(output, replace(predicted, data=table))


FAULTS = MultilabelFaults
