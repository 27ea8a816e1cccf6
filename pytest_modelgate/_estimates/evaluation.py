"""One pass over a source, and the estimates that its statistics give."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from typing import Any, TypeVar

import numpy as np

from .._common.errors import InputError, MissingInputError
from .._common.text import counted, described, slice_name
from .._data.batch import all_weights_zero
from .._metrics.base import Options
from .._spec.labels import Label, NotClass, label_order
from .._spec.model import ALL_ROWS, MetricQuery, Scope
from .._stats.clusters import stretch_count
from .._stats.counts import CountTable
from .._stats.decisions import Decision
from .._stats.jackknife import Jackknife, StretchJackknife
from .._stats.statistic import Pass, Statistic
from .._stats.summary import DatasetSummary, SliceKeys, SummariseDataset
from .._stats.sums import Sums, TermSums
from .._stats.time_edges import SampleTimes, equal_row_edges, is_crowded
from .classes import Classes, check_classes_left, check_predicted, check_truth
from .estimates import Estimates, Unavailable
from .repeats import FoldMeans, RunMeans
from .request import Request, recipe_of, variants_of
from .sample import Clustering, SampleEstimates
from .segments import SegmentIndex

S = TypeVar("S")
_MOST_SEGMENTS = 250_000


class Evaluation:
    """The answers to a request. Creating it makes the pass over the rows.

    Faults of the input as a whole raise here. What only one gate lacks is in its estimates' ``missing``.
    """

    def __init__(self, request: Request) -> None:
        self.setup, self.source = request.setup, request.source
        # What the passes collected for each statistic, or None if its scope has no row that counts.
        self._states: dict[Statistic[Any], Any] = {}
        self._cache: dict[Hashable, Any] = {}
        request.want([SummariseDataset(ALL_ROWS), SliceKeys(ALL_ROWS)])
        request.want([self._label_counts] if self.setup.has_classes else [])
        self.extend(request)
        self.summary: DatasetSummary = self._states[SummariseDataset(ALL_ROWS)]
        if not self.summary.runs:  # any row would make a run, so none is left
            raise InputError(f"ignore_label leaves out all {self.summary.ignored:,} rows. Check its value.")
        # The names of the runs or folds. Rows that have neither count as one run, named None.
        self.runs: list[Label] = sorted(self.summary.runs, key=label_order)
        self.rows = self.summary.runs[self.runs[0]].rows  # of one run, or of the first fold
        # How many groups and how many stretches of time there are, or None without that column.
        self.groups = len(self.summary.groups) or None
        time_bins = len(self.summary.rows_by_time)
        self.stretches = int(stretch_count(time_bins)) if time_bins else None
        self._time_edges = self._find_time_edges()
        self._ask_in_equal_bins(request)
        self.is_clustered = bool(self.source.clusterings)
        if self.setup.folds is None:  # folds, unlike runs, are on different rows
            self._check_same_rows()
        if not self.summary.has_weight:
            raise all_weights_zero(self.rows)
        # To a user's own function, a prediction that equals no true label may be just another number.
        # Such a metric names no `tasks`, as it applies to any.
        gates_only_own_metrics = bool(request.needed) and not any(metric.tasks for metric in request.needed)
        self.classes = (
            self._read_classes(must_predict_a_class=not gates_only_own_metrics)
            if self.setup.has_classes
            else Classes(())
        )

    def extend(self, request: Request) -> None:
        """Collect, in one more pass, those of a request's statistics that are not yet known."""
        wanted = [statistic for statistic in request.statistics if statistic not in self._states]
        # The statistics of one family are collected as one, and share its state.
        families: dict[Hashable, Statistic[Any]] = {}
        for statistic in wanted:
            known = families.get(statistic.family)
            families[statistic.family] = statistic if known is None else known.joined(statistic)
        if families:
            states = dict(zip(families, self.source.fold(Pass(tuple(families.values()))), strict=True))
            self._states |= {statistic: states[statistic.family] for statistic in wanted}

    def ask(self, queries: Iterable[MetricQuery], *, is_needed: bool = True) -> None:
        """Answer further queries, in one more pass. ``is_needed`` is False if no gate rests on them."""
        request = Request(self.setup)
        for query in queries:
            request.ask(query, is_needed=is_needed)
        self.extend(request)
        self._ask_in_equal_bins(request)

    def _find_time_edges(self) -> tuple[float, ...]:
        """Return where bins of time must start if those of equal width are too uneven, and else nothing.

        This takes a further pass, so rows that can be read only once keep their bins of equal width.
        """
        if not (is_crowded(self.summary.rows_by_time) and self.source.is_repeatable):
            return ()
        (sample,) = self.source.fold(Pass((SampleTimes(ALL_ROWS),)))
        return equal_row_edges(sample)

    def _in_equal_bins(self, query: MetricQuery) -> MetricQuery:
        """Return the query with its rows clustered by bins of time that have about equal rows."""
        return replace(query, scope=replace(query.scope, clusters="time", time_edges=self._time_edges))

    def _ask_in_equal_bins(self, request: Request) -> None:
        """Answer a request's queries once more, by bins of time with equal rows, if those are needed."""
        if not self._time_edges:
            return
        again = Request(self.setup)
        for query, is_needed in request.queries:
            again.ask(self._in_equal_bins(query), is_needed=is_needed)
        self.extend(again)

    def _check_same_rows(self) -> None:
        """Refuse runs that are not all on the same rows."""
        first = self.summary.runs[self.runs[0]]
        for name, run in self.summary.runs.items():
            if run == first:
                continue
            how = "the ids, truth, weights, groups or order differ"
            if run.rows != first.rows:
                how = f"{counted(run.rows, 'row')} against {first.rows:,}"
            raise InputError(
                f"{self._run_words(name)} is not on the rows of {self._run_words(self.runs[0])}: {how}. "
                "Runs are trainings that are judged on the same rows, in the same order or with ids."
            )

    def _run_words(self, name: Label) -> str:
        """Return how a message names a run. A name in text is the user's data, so its position stands in."""
        if isinstance(name, str):
            return f"run {self.runs.index(name)} (counting from 0, in the order of the names)"
        return f"run {described(name)}"

    @cached_property
    def _label_counts(self) -> Statistic[CountTable]:
        """The statistic behind ``label_counts``. Empty options give the model's own cutoff, not a gate's."""
        setup = self.setup
        # Without y_pred, `_read_classes` has no predicted labels to check, so only the truth is counted.
        has_labels = any(schema.has_pred for schema in setup.source.schemas) and setup.can_decide(Options())
        return setup.counts(ALL_ROWS, setup.decisions(Options()) if has_labels else ())

    @property
    def label_counts(self) -> CountTable:
        """The counts of the true and the predicted labels in all rows."""
        return self.state(self._label_counts)

    def _read_classes(self, *, must_predict_a_class: bool) -> Classes:
        """Return the classes. ``must_predict_a_class`` refuses a model that predicts none of them."""
        setup, pos_label = self.setup, self.setup.options.pos_label
        if setup.is_multilabel:
            return Classes((), (), setup.label_columns, pos_label, are_exclusive=False)
        _slices, _clusters, truth, *decided = self.label_counts.keys
        predicted = []  # for each side, the labels in its y_pred
        for column, schema in zip(decided, self.source.schemas, strict=False):  # `decided` may be empty
            given = column.values if schema.has_pred else ()
            predicted.append([label for label in given if not isinstance(label, NotClass)])
        predicted = predicted or [[]]  # the candidate always has a list
        for labels in predicted[1:]:
            Classes(truth.values, labels, setup.labels)  # refuses a baseline's labels of another type
        if not setup.labels:  # the user did not name the classes
            check_truth(truth.values, predicted[0])
        if self.summary.ignored:
            check_classes_left(truth.values, setup.model.ignore_label)
        order, scored = self.summary.order, setup.score_labels[0]
        classes = Classes(truth.values, predicted[0], setup.labels, pos_label, order=order, scored=scored)
        if must_predict_a_class:
            for name, labels in zip(["y_pred", "the baseline's y_pred"], predicted, strict=False):
                check_predicted(classes, labels, name, columns=self.source.schemas[0].truth_names)
        for side, score_labels in enumerate(setup.score_labels):
            if len(score_labels) > 1:
                setup.score_columns(side, classes)  # refuses columns that do not fit the classes
        return classes

    def estimates(self, query: MetricQuery) -> Estimates:
        """Return a query's estimates, as means over the runs or folds if there are any."""
        return self.cached(("mean", query), lambda: self.mean(self.estimates_by_run(query)))

    def mean(self, by_run: Estimates) -> Estimates:
        """Return the estimates' mean over the runs or folds."""
        if by_run.missing:
            return by_run
        if self.setup.folds:
            return FoldMeans(by_run, self.runs, self.setup.folds)
        if self.source.has_runs:
            return RunMeans(by_run, self.runs, [schema.runs for schema in self.source.schemas])
        return by_run

    def estimates_by_run(self, query: MetricQuery) -> Estimates:
        """Return a query's estimates, with a slice of its own for each run or fold."""
        try:
            variants = variants_of(query, self.setup)
            if self._time_edges:
                variants = variants | {"time": self._in_equal_bins(variants["time"])}
            # This key lacks the options that only a gate reads, so gates that differ in those share it.
            return self.cached(variants["rows"], lambda: self._estimate(variants))
        except MissingInputError as error:
            return Unavailable(query, str(error))

    def _estimate(self, variants: Mapping[str, MetricQuery]) -> Estimates:
        """Return the estimates, from the query for each kind of noise: "rows", "groups" and "time"."""
        recipes = {query: recipe_of(query, self.setup) for query in variants.values()}
        estimators = {query: recipe.build(self) for query, recipe in recipes.items()}
        clusterings = []
        for kind in self.source.clusterings:
            estimator = estimators[variants[kind]]
            weights, rows = estimator.cluster_weights(), estimator.rows
            if kind == "time":
                jackknife: Jackknife = StretchJackknife.of_bins(weights, rows)
            else:
                # Only the groups of all rows are counted. A segment is given its share of them.
                share_of_rows = np.minimum(rows / self.rows, 1)  # several folds have more rows than the first
                jackknife = Jackknife(weights, estimated_groups=share_of_rows * (self.groups or 0))
            clusterings.append(Clustering(kind, estimator, jackknife))
        by_rows = variants["rows"]
        return SampleEstimates(estimators[by_rows], clusterings, recipes[by_rows].remarks)

    def state(self, statistic: Statistic[S]) -> S:
        """Return what the pass collected for a statistic."""
        # Scores that no gate needs were asked for as their `family`, which is the same statistic with
        # needed=False: see `Request.want`.
        asked: Any = statistic if statistic in self._states else statistic.family
        if asked not in self._states:
            raise MissingInputError("it was not asked for.")
        state: S | None = self._states[asked]
        if state is None:
            raise MissingInputError("every row there has weight 0. Give some a weight above 0.")
        return state

    def cached(self, key: Hashable, compute: Callable[[], S]) -> S:
        """Return ``compute()``, which is called only once for each key."""
        if key not in self._cache:
            self._cache[key] = compute()
        value: S = self._cache[key]
        return value

    def index(self, scope: Scope) -> SegmentIndex:
        """Return a scope's slices, in sorted order."""
        return self.cached(scope, lambda: self._make_index(scope))

    def _make_index(self, scope: Scope) -> SegmentIndex:
        for column in scope.columns:
            if why := self.source.why_no_slice(column):
                raise MissingInputError(why)
        if SliceKeys(scope) not in self._states:
            raise MissingInputError("it was not asked for.")
        if (keys := self._states[SliceKeys(scope)]) is None:
            raise MissingInputError(f"no row has {slice_name(dict(scope.where))}. Check the values in where.")
        if not scope.is_search:  # a search may have more slices than a gate
            SliceKeys(scope).merge([keys])  # refuses too many
        return SegmentIndex(sorted(keys, key=lambda key: tuple(map(label_order, key))))

    def class_segments(
        self,
        query: MetricQuery,
        classes: Classes | None = None,
        default: Callable[[], int | str] | None = None,
    ) -> tuple[SegmentIndex, list[int | str | None]]:
        """Return the segments, and a list that says what each segment within a slice is about.

        An item of that list is a class's position, the name of an average, or None for a metric that has no
        value by class. A task that finds its own ``classes`` passes them. Its ``default`` gives the item for
        a query that names neither a class nor an average.
        """
        index, options = self.index(query.scope), query.options
        classes = self.classes if classes is None else classes
        if query.per_class:
            # The index has each slice once for every run, and the limit is for one run.
            if len(index) * len(classes) > _MOST_SEGMENTS * len(self.runs):
                raise InputError(
                    f"per_class with by makes {len(index) // len(self.runs):,} slices of {len(classes):,} "
                    f"classes, and the limit of their product is {_MOST_SEGMENTS:,}. "
                    "Gate an average in each slice, or use fewer slices."
                )
            return replace(index, labels=classes.labels), list(range(len(classes)))
        if options.pos_label is not None:
            classes.position(options.pos_label)  # refuses one that is no class
        return index, [classes.target(options, default) if query.metric.by_class else None]

    def score_columns(self, side: int) -> dict[int, int]:
        """Return the column of scores of each class that has one, by the class's position."""
        return self.cached(("columns", side), lambda: self.setup.score_columns(side, self.classes))

    def check_decisions(self, decisions: Sequence[Decision]) -> None:
        """Refuse decisions by scores whose columns do not fit the classes."""
        for side, decision in enumerate(decisions):
            if decision.labels:  # it goes by scores, and not by y_pred
                self.score_columns(side)

    def sums(self, statistic: Sums) -> TermSums:
        """Return the sums of a statistic's terms, in the order of its scope's index."""
        keys, totals = self.index(statistic.scope).keys, self.state(statistic)
        if list(totals.slices) == keys:
            return totals

        def in_order() -> TermSums:
            ordered = totals.like(keys, totals.clusters)
            ordered.absorb(totals, totals.clusters)
            return ordered

        return self.cached(id(totals), in_order)  # `_states` keeps `totals` alive, so its id is not reused
