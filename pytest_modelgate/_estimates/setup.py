"""``Setup``: what estimators may ask about a source before the pass over its rows."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property
from typing import Any

from .._common.errors import MissingInputError
from .._data.batch import Batch
from .._data.reading import TaskInput
from .._data.source import Source
from .._metrics.base import Metric, Options
from .._spec.labels import Label, UntypedText
from .._spec.model import MetricQuery, Model, Scope
from .._stats.counts import CountStatistic, ScoreCounts
from .._stats.decisions import Decision
from .._stats.rows import RowView
from .classes import Classes
from .repeats import FoldScheme


class Setup(ABC):
    """A source with its model's settings and its task. A ``side`` is 0, or 1 for the baseline.

    What scores and cutoffs mean depends on the task, so ``_tasks/scores`` implements the abstract methods.
    """

    def __init__(
        self,
        source: Source,
        model: Model,
        task: TaskInput,
        *,
        has_intervals: bool = True,
        folds: FoldScheme | None = None,
    ) -> None:
        self.source, self.model, self.task = source, model, task
        self.has_intervals = has_intervals  # if not, the pass skips the sums that only intervals need
        self.folds = folds  # only in a cross-validation, whose folds are the source's runs
        self.recipes: dict[MetricQuery, Any] = {}  # a cache of each query's Recipe
        self.variants: dict[MetricQuery, dict[str, MetricQuery]] = {}  # a cache for `request.variants_of`
        self.has_classes, self.is_multilabel = task.has_classes, task.is_multilabel
        self.labels = None if model.labels is None else tuple(map(self.typed, model.labels))
        self.options = self.typed_options(model.options)

    def typed(self, label: Label) -> Label:
        """Return a label from the settings, so that text also matches the number that it spells in a file."""
        return UntypedText(label) if self.source.from_text and isinstance(label, str) else label

    def typed_options(self, options: Options) -> Options:
        """Return the options with ``typed`` applied to their ``pos_label``."""
        if options.pos_label is None:
            return options
        return replace(options, pos_label=self.typed(options.pos_label))

    @cached_property
    def head(self) -> Batch:
        """The first rows, as the task has read them."""
        return self.source.read_head()

    @cached_property
    def output_names(self) -> tuple[Label, ...]:
        """The names of a regression's targets, if it has several. These are not a batch's ``outputs``."""
        is_regression = self.task.cell_type == "number"
        has_several = is_regression and self.source.nested_truth() is not None
        return (self.head.truth.names or ()) if has_several else ()

    @property
    def label_columns(self) -> tuple[Label, ...]:
        """The labels of a multilabel truth, in the order of its columns."""
        assert self.head.truth.names is not None
        return self.head.truth.names

    # Scores and cutoffs

    @property
    @abstractmethod
    def score_labels(self) -> tuple[tuple[Label, ...], ...]:
        """For each model, the class of each column of scores.

        A lone column that no name or ``pos_label`` ties to a class has None. It is of the class that
        ``Classes.default_positive`` picks once the labels are known.
        """

    @abstractmethod
    def score_columns(self, side: int, classes: Classes) -> dict[int, int]:
        """Return one model's column of scores for each class, by the class's position."""

    @abstractmethod
    def has_logits(self, side: int) -> bool:
        """Return whether a setting says that this model gave logits. A batch has their probabilities."""

    @abstractmethod
    def needs_probabilities(self, side: int) -> bool:
        """Return whether the scores are of exclusive classes, and no setting says if they are logits.

        A softmax changes how one column orders the rows, so any scores but probabilities would be ambiguous.
        """

    @abstractmethod
    def can_decide(self, options: Options) -> bool:
        """Return whether the candidate gives predicted labels under these options."""

    @abstractmethod
    def decisions(self, options: Options) -> tuple[Decision, ...]:
        """Return how the candidate's labels are decided, and the baseline's if it gives any."""

    @abstractmethod
    def cuts_each_class(self, query: MetricQuery) -> bool:
        """Return whether each class needs a decision of its own, which cuts its column against the rest.

        That is so for a query with ``per_class`` and a cutoff, on exclusive classes with a column each.
        """

    @abstractmethod
    def remarks(self, options: Options, decisions: Sequence[Decision]) -> tuple[str, ...]:
        """Return what a message must say of how labels were decided, such as which cutoff was found."""

    # What metrics read

    @abstractmethod
    def counts(self, scope: Scope, decisions: tuple[Decision, ...]) -> CountStatistic:
        """Return the statistic from which confusion matrices are made."""

    def score_counts(self, scope: Scope) -> ScoreCounts:
        """Return the statistic from which curves are made."""
        has_scores = [schema.score_width > 0 for schema in self.source.schemas]
        # `Request.want` turns `needed` off where only an optional query asks for this.
        return ScoreCounts(scope, self._count_sides(has_scores, "y_score"), needed=True)

    def _count_sides(self, has_it_by_side: Sequence[bool], what: str) -> int:
        """Return how many models have ``what``, and refuse a candidate that lacks it."""
        if not has_it_by_side[0]:
            raise MissingInputError(f"there is no {what}. Pass it, or name its column under data.")
        return sum(has_it_by_side)

    def sides_with(self, metric: Metric, options: Options) -> int:
        """Return how many models have what a metric reads, counting from the candidate."""
        schemas = self.source.schemas
        if metric.uses == "values":
            has_value = [metric.name in schema.values for schema in schemas]
            return self._count_sides(has_value, f"value {metric.name}")
        if metric.uses == "y_score":
            return self._count_sides([schema.score_width > 0 for schema in schemas], "y_score")
        # These are per-row counts that a task makes from y_pred. A stored baseline may lack some of them.
        arrays = set(metric.arrays(options))
        has_inputs = [schema.has_pred and arrays <= schema.arrays for schema in schemas]
        return self._count_sides(has_inputs, "y_pred")

    def view(self, metric: Metric, options: Options) -> tuple[int, RowView]:
        """Return how many models a metric of means can read, and how it is to read them."""
        reads_decided_labels = "cutoff" in metric.takes  # as the metrics of multilabel rows do
        if reads_decided_labels:
            decisions = self.decisions(options)  # one for each model that gives labels
            return len(decisions), RowView(decisions=decisions)
        sides = self.sides_with(metric, options)
        if metric.uses != "y_score":
            return sides, RowView()
        # A gate's own `pos_label` is not read. Of two classes, one's probability is 1 less the other's, so
        # log loss, the Brier score and calibration come out alike for either.
        positive = 1 if self.options.pos_label is None else self.options.pos_label
        return sides, RowView(self.score_labels[:sides], positive)
