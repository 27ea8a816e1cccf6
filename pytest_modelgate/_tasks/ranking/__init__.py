"""Ranking: a row is a query, with its relevant items and the items that a model put first."""

from __future__ import annotations

import json
from collections.abc import Iterator, Mapping, Sequence

import numpy as np

from ..._common.errors import InputError
from ..._data.batch import Batch, Output, OutputSchema
from ..._data.coded import Array
from ..._data.column import Column
from ..._data.nested import object_array
from ..._data.reading import ReadOptions
from ..._data.row_array import RowArray
from ..._estimates.evaluation import Evaluation
from ..._estimates.request import Request
from ..._estimates.setup import Setup
from ..._metrics.base import Term
from ..._metrics.ranking import ndcg
from ..._records.charts import Chart
from ..._spec.model import MetricQuery
from ..._stats.changes import RowLoss
from ..._stats.rows import RowView
from ..base import Task
from ..storage import array_digest
from . import charts
from .columns import Qrels, Rankings


class Ranking(Task):
    """The task of search and recommendation, which is judged by the ranks of the relevant items."""

    name = "ranking"
    row_noun = ("query", "queries")
    has_lists = True
    main_metric = "ndcg"

    def read(self, batch: Batch, schemas: Sequence[OutputSchema], reading: ReadOptions) -> Batch:
        if any(schema.score_width for schema in schemas):
            raise InputError(
                "a ranking takes no y_score. Give y_pred a mapping from item to score for each query."
            )
        if len(batch) and _holds_boxes(batch.truth.at(0)):
            raise InputError("y_true holds boxes, and not the items of a ranking. Set task: detection.")
        truth = Qrels.read(batch.truth, reading.ignore_label)
        batch = batch.converted(truth, lambda column: Rankings.read(column, reading.ignore_label))
        if reading.ignore_label is not None:
            # `Qrels.read` gives None for a query that has nothing but ignore_label.
            batch = batch.keep_rows(np.flatnonzero([grades is not None for grades in truth.data]))
        return batch

    def row_arrays(self, truth: Column, predicted: Column) -> Mapping[str, RowArray]:
        """Return the rank and grade of each relevant item, in this ranking and in the best possible one."""
        assert isinstance(truth, Qrels)
        assert isinstance(predicted, Rankings)
        return {"hits": predicted.hits(truth), "ideal": truth.ideal}

    def suggested_metrics(self, class_count: int | None) -> Sequence[str]:
        return ("ndcg", "mrr", "recall_at_k", "map")

    def row_loss(self, setup: Setup, *, is_reported: bool) -> RowLoss | None:
        # A model that gave only values has no ranking. A stored baseline has one, as digests.
        if not all(schema.has_pred for schema in setup.source.schemas):
            return None
        k = setup.options.k
        return RowLoss(RowView(), Term(ndcg, (k,)), sign=-1, name="ndcg" if k is None else f"ndcg at k={k}")

    def truth_digests(self, truth: Column, order: Array) -> Iterator[str]:
        assert isinstance(truth, Qrels)
        texts = np.array(truth.texts(), object)[order].tolist()
        yield array_digest(json.dumps(texts), values=np.empty(0))  # the text is all there is to digest

    def dump(self, batch: Batch, evaluation: Evaluation) -> Mapping[str, RowArray]:
        rankings = batch.outputs[0].y_pred
        return {"y_pred": rankings.digested()} if isinstance(rankings, Rankings) else {}

    def load(self, arrays: Mapping[str, RowArray], batch: Batch, reading: ReadOptions) -> Output:
        # A baseline stores a digest of each ranked item, as the item itself may be private.
        if (digests := arrays.get("y_pred")) is None:
            return Output(None, None)
        rows = object_array(np.split(digests.numbers, digests.starts[1:]), len(digests))
        rankings = Rankings(rows, "y_pred", is_digested=True)
        # The digests cannot stand in for `y_pred`, but they are enough to make the arrays that metrics read.
        return Output(None, None, arrays=self.row_arrays(batch.truth, rankings))

    def request_charts(self, request: Request, gated: Sequence[MetricQuery]) -> None:
        charts.request_statistics(request, gated)

    def make_charts(self, evaluation: Evaluation, gated: Sequence[MetricQuery]) -> list[Chart]:
        return charts.make_charts(evaluation, gated)


def _holds_boxes(truth: object) -> bool:
    """Return whether one row's truth is that of an image in a detection task."""
    # An item may be called "boxes" too, but then it maps to a grade, and not to a list or an array.
    return isinstance(truth, Mapping) and hasattr(truth.get("boxes"), "__len__")


TASK = Ranking()
