"""What tagging, segmentation and detection share: a row is its TP, FP and FN for each class in it.

A predicted label that is none of the classes is *invented*.
"""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from ..._common.errors import InputError, MissingSettingError
from ..._common.text import listed
from ..._data.batch import Batch
from ..._data.coded import Array, Coded, rank_keys
from ..._data.column import Column
from ..._data.nested import NO_LISTS, Nested, cells_of
from ..._data.row_array import RowArray
from ..._estimates.classes import Classes
from ..._estimates.estimates import CANDIDATE
from ..._estimates.estimator import Recipe
from ..._estimates.evaluation import Evaluation
from ..._estimates.request import RECIPE_MAKERS, Request
from ..._estimates.segments import SegmentIndex
from ..._estimates.setup import Setup
from ..._metrics.base import Term, TermInputs
from ..._metrics.class_counts import ClassCountMetric
from ..._records.charts import Chart
from ..._spec.labels import Label, label_order
from ..._spec.model import ALL_ROWS, MetricQuery, Scope
from ..._stats.changes import RowLoss
from ..._stats.rows import RowView
from ..charts.class_table import class_table
from ..counted import CountedTask
from ..storage import in_label_order
from .estimator import ClassCountEstimator
from .totals import FN, FP, IN_TRUTH, TP, ClassTotals, SumClassCounts


def class_arrays(
    row_count: int, rows: Array, classes: Coded, kinds: Array, counts: Array | None
) -> dict[str, RowArray]:
    """Return each row's "classes", and their "counts" as [TP, FP, FN].

    ``rows``, ``classes``, ``kinds`` and ``counts`` are all [entry]. An entry adds its count, or 1 if
    ``counts`` is None, to one class in the row at that position. Its kind is ``TP``, ``FP`` or ``FN``.
    """
    labels, codes = in_label_order(classes)
    width = max(len(labels), 1)
    # A key is a row and a class as one number. Entries of one key add up to one line of the table.
    line_of_entry, keys = rank_keys(rows * width + codes, row_count * width)
    table = np.bincount(3 * line_of_entry + kinds, weights=counts, minlength=3 * len(keys)).reshape(-1, 3)
    lengths = np.bincount(keys // width, minlength=row_count).astype(np.uint32)
    return {
        "classes": RowArray((keys % width).astype(codes.dtype), lengths, tuple(labels)),
        "counts": RowArray(table.astype(np.uint32), lengths),
    }


def row_errors(rows: TermInputs, kinds: tuple[int, ...]) -> Any:
    """Return [row]: the sum of these kinds of count over all classes."""
    counts = rows.array("counts")
    errors_of_entry = counts.numbers[:, kinds].sum(axis=1)
    return np.bincount(counts.row_of_entry, weights=errors_of_entry, minlength=len(counts))


class ClassCountTask(CountedTask, ABC):
    """A task whose metrics come from each class's TP, FP and FN, summed over the rows."""

    unit: tuple[str, str]  # what is counted, as one and as several
    row_form: str  # what the user must give for a row, as messages say it
    error_name: str  # what reports call a row's errors
    error_kinds: tuple[int, ...] = (FP, FN)  # the counts that add up to a row's errors
    # Whether some items have no class in the truth, as a tagger's tokens that are O. An invented label on
    # such an item lowers no real class's score, so `per_class` has to judge invented labels too.
    has_unlabelled_items = False

    @abstractmethod
    def classes(self, truth: list[Label], predicted: list[Label], setup: Setup) -> Classes:
        """Return the classes that gates can name, from those that occur and the model's ``labels``."""

    def stored_classes(self, found: Coded, classes: Classes) -> Coded:
        """Return the classes that occur in the rows, under the names that a baseline may hold.

        A task whose model can write any text overrides this, to keep invented labels out of the file.
        """
        return found

    @abstractmethod
    def default_target(self, classes: Classes) -> int | str:
        """Return what a metric is of by default: the position of one class, or the name of an average."""

    def classes_in(self, evaluation: Evaluation) -> Classes:
        """Return the classes of an evaluation's rows."""
        return _classes(evaluation, _statistic(ALL_ROWS, evaluation.setup))

    def rows_of(self, column: Column) -> list[Any]:
        """Return each row's container, and refuse a column of single values."""
        if isinstance(column, Nested):
            return cells_of(column)
        if not column.was_column_vector:  # lists of one item each arrive as a plain column with this flag
            raise InputError(
                f"{column.name} has one value in each row, but the task {self.name} takes {self.row_form}."
                + ("" if column.is_numeric else f" {NO_LISTS}")
            )
        return [[cell] for cell in cells_of(column)]

    def dump(self, batch: Batch, evaluation: Evaluation) -> Mapping[str, RowArray]:
        arrays = batch.outputs[CANDIDATE].arrays
        if (classes := arrays.get("classes")) is None:  # the model gives only values
            return arrays
        found = Coded(classes.numbers, classes.labels or ()).without_unused()
        # Joined batches have their labels in the order of arrival, which must not reach the file.
        labels, codes = in_label_order(self.stored_classes(found, self.classes_in(evaluation)))
        return {**arrays, "classes": RowArray(codes, classes.lengths, tuple(labels))}

    def row_loss(self, setup: Setup, *, is_reported: bool) -> RowLoss | None:
        if not all("counts" in schema.arrays for schema in setup.source.schemas):
            return None
        return RowLoss(RowView(), Term(row_errors, (self.error_kinds,)), sign=1, name=self.error_name)

    def request_charts(self, request: Request, gated: Sequence[MetricQuery]) -> None:
        if "counts" in request.source.schemas[CANDIDATE].arrays:
            request.want([_statistic(ALL_ROWS, request.setup)])

    def make_charts(self, evaluation: Evaluation, gated: Sequence[MetricQuery]) -> list[Chart]:
        if "counts" not in evaluation.source.schemas[CANDIDATE].arrays:
            return []
        statistic = _statistic(ALL_ROWS, evaluation.setup)
        totals, classes = _totals(evaluation, statistic), _classes(evaluation, statistic)
        # Each model's counts, added up over the runs. Each run is a slice, even of ALL_ROWS.
        new, *old = (totals.counts(sums.sum(axis=1)) for sums in totals.weighted)
        support = totals.unweighted[CANDIDATE, [TP, FN]].sum(axis=(0, 1)) / len(evaluation.runs)  # [class]
        is_only_predicted = (new.fp > 0) & (support == 0)
        never_true = [totals.labels[at] for at in np.flatnonzero(is_only_predicted).tolist()]
        return class_table(
            new,
            old[0] if old else None,
            support,
            names=list(map(str, totals.labels)),
            class_count=len(classes),
            remark=f"Predicted, but never true: {listed(dict.fromkeys(never_true))}." if never_true else "",
            score=self.main_metric,
            unit=self.unit,
        )


def _statistic(scope: Scope, setup: Setup) -> SumClassCounts:
    """Return the statistic for the models that have counts. One that gives only values has none."""
    return SumClassCounts(scope, sides=sum("counts" in schema.arrays for schema in setup.source.schemas))


def _of_all_rows(statistic: SumClassCounts) -> SumClassCounts:
    return replace(statistic, scope=ALL_ROWS)


def _classes(evaluation: Evaluation, statistic: SumClassCounts) -> Classes:
    """Return the classes, which the truth of all rows decides."""
    setup, statistic = evaluation.setup, _of_all_rows(statistic)

    def compute() -> Classes:
        assert isinstance(setup.task, ClassCountTask)
        # Gates and charts ask for it before the pass. Otherwise it takes a second pass, over rows in memory.
        if not evaluation.source.is_streamed:
            _collect(evaluation, statistic)
        truth, predicted = SumClassCounts.labels(evaluation.state(statistic))
        return setup.task.classes(truth, predicted, setup)

    return evaluation.cached((statistic, "classes"), compute)


def _collect(evaluation: Evaluation, statistic: SumClassCounts) -> None:
    """Collect a statistic that no gate may have asked for, as where only values are gated."""
    request = Request(evaluation.setup)
    request.want([statistic])
    evaluation.extend(request)


def _totals(evaluation: Evaluation, statistic: SumClassCounts, *, pools_others: bool = False) -> ClassTotals:
    """Return a statistic's totals, first for each class and then for each predicted label that is no class.

    Such a label is named "(other)" if it is text, since a model may write anything. Each still has its own
    counts, so that name can repeat. With ``pools_others``, all count as one of that name.
    """
    classes = _classes(evaluation, statistic)

    def pooled(label: Label) -> Label:
        is_invented = label is not None and classes.index.find(label) is None  # None counts the rows
        return classes.other if is_invented else label

    def compute() -> ClassTotals:
        table = evaluation.state(statistic)
        _, predicted = SumClassCounts.labels(evaluation.state(_of_all_rows(statistic)))
        others = sorted((label for label in predicted if classes.index.find(label) is None), key=label_order)
        if pools_others:
            table = SumClassCounts.relabelled(table, pooled)
            others = [classes.other] if others else []
        labels = [*classes.labels, *others]
        names = list(map(classes.of_prediction, labels))
        return ClassTotals(table, evaluation.index(statistic.scope), labels, statistic.sides, names)

    return evaluation.cached((statistic, pools_others), compute)


def _estimator(query: MetricQuery, statistic: SumClassCounts, evaluation: Evaluation) -> ClassCountEstimator:
    task, classes = evaluation.setup.task, _classes(evaluation, statistic)
    assert isinstance(task, ClassCountTask)
    if query.per_class and not len(classes):
        raise InputError(f"y_true has no {task.unit[0]}, so per_class has nothing to check.")
    # A target says what a segment is about: a class, by its position, or an average, by its name.
    index, targets = evaluation.class_segments(query, classes, partial(task.default_target, classes))
    # A class that the model invented has no true items, and so no recall.
    if query.per_class and task.has_unlabelled_items and query.metric.name != "recall":
        return _with_invented_classes(query, statistic, evaluation, index)
    is_of_one_class = not query.per_class and isinstance(targets[0], int)
    # A mask of two classes has a background, for which a third label would pass. Tags and boxes have none.
    if is_of_one_class and not task.has_unlabelled_items:
        _check_binary_predictions(_totals(evaluation, _of_all_rows(statistic)), classes)
    return ClassCountEstimator(query, index, _totals(evaluation, statistic), targets)


def _with_invented_classes(
    query: MetricQuery, statistic: SumClassCounts, evaluation: Evaluation, index: SegmentIndex
) -> ClassCountEstimator:
    """Return the estimator for each class, and for "(other)" if the candidate predicts what is no class."""
    class_count = len(_classes(evaluation, statistic))
    overall = _totals(evaluation, _of_all_rows(statistic), pools_others=True)
    predicts_other = overall.unweighted[CANDIDATE, FP, :, class_count:].any()  # "(other)" follows the classes
    if predicts_other:
        class_count += 1
    totals = _totals(evaluation, statistic, pools_others=True)
    index = replace(index, labels=totals.labels[:class_count])
    estimator = ClassCountEstimator(query, index, totals, range(class_count))
    # min_rows would always skip a class that no row has, so its support is its false positives.
    is_never_true = ~overall.unweighted[CANDIDATE, IN_TRUTH, :, :class_count].any(axis=0)
    invented = totals.unweighted[CANDIDATE, FP, :, :class_count] * is_never_true
    estimator.support = estimator.support + invented.ravel()
    return estimator


def _check_binary_predictions(totals: ClassTotals, classes: Classes) -> None:
    """Refuse a third predicted class beside a truth of two, as it would be right on every negative pixel."""
    has_false_positives = totals.unweighted[CANDIDATE, FP].any(axis=0)
    wrongly_predicted = [
        label for label, occurs in zip(totals.labels, has_false_positives, strict=True) if occurs
    ]
    others = [label for label in wrongly_predicted if classes.index.find(label) is None]
    if len(classes) == 2 and others:
        raise MissingSettingError(
            f"y_pred holds {listed(others)}, but the classes are {listed(classes.labels)}, so the metrics of "
            "one class would not see it. Mend the predictions, or set average: macro."
        )


def _recipe(query: MetricQuery, setup: Setup) -> Recipe:
    setup.sides_with(query.metric, query.options)  # refuses a model with no y_pred
    return counts_recipe(query, _statistic(query.scope, setup))


def counts_recipe(query: MetricQuery, statistic: SumClassCounts) -> Recipe:
    """Return the recipe for a metric of the counts that this statistic sums in the query's scope."""
    statistics = (statistic, _of_all_rows(statistic))  # all rows decide the classes, whatever the scope
    return Recipe(statistics, partial(_estimator, query, statistic), clusters_rows=True)


# `_estimates` may not import `_tasks`, so the recipe is registered from here.
RECIPE_MAKERS[ClassCountMetric] = _recipe
