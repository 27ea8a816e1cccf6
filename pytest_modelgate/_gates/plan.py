"""What a check is to do, settled before its rows are summarised."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from functools import partial

from .._baselines.pairing import Pairing, SharingError, pair_sources
from .._baselines.stored import StoredBaseline
from .._common.errors import InputError
from .._data.predictions import Predictions
from .._data.reading import ReadOptions, per_row_numbers
from .._data.source import Input, Source
from .._estimates.repeats import FoldScheme
from .._estimates.setup import Setup
from .._metrics.base import Metric, OperatingPoint
from .._metrics.catalogue import for_task, task_metrics
from .._metrics.custom import PerRowMetric
from .._session import Session, current_session, is_reported
from .._spec.model import Gate, MetricQuery, Model
from .._tasks.base import Task, find_task
from .._tasks.infer import resolve_task
from .._tasks.scores import make_setup
from .._tasks.scores.checks import check_logits, check_reference_logits
from .alignment import check_alignment


@dataclass(frozen=True)
class Plan:
    """A check that is ready to run: its gates, its task, and the rows of each model."""

    model: Model
    gates: Sequence[Gate]  # those to judge: all or some of the model's, or gates that a call brings
    task: Task
    reading: ReadOptions
    source: Source  # all of the candidate's rows
    given: Input  # the same rows, as the user gave them
    case: str | None = None  # tells apart several checks of one model, each with its own stored baseline
    pairing: Pairing | None = None  # with a baseline that was passed
    why_unpaired: str = ""  # why a baseline that was passed cannot be compared with
    stored: StoredBaseline | None = None  # None if a baseline was passed, or no gate compares with one
    train: Setup | None = None  # the training rows, which max_overfit compares with
    folds: FoldScheme | None = None  # set only in a cross-validation
    slice_columns: Sequence[str] = ()  # those that hints and `to_frame` may slice by
    also: Sequence[Metric] = ()  # to show, though no gate reads them
    only: MetricQuery | None = None  # what a helper asks about, where it takes its gates from the YAML file
    is_drawn: bool = False  # a report will draw its card
    is_suggesting: bool = False
    # Makes a plan for the same input with another model and its gates, to apply those of the other commit.
    with_gates: Callable[[Model, Sequence[Gate]], Plan] | None = field(default=None, compare=False)
    metrics_to_suggest: Sequence[Metric] = ()  # in place of the task's own choice

    @property
    def has_given_baseline(self) -> bool:
        """Whether a baseline was passed, even one that cannot be compared with."""
        return bool(self.pairing or self.why_unpaired)

    @property
    def baseline_gates(self) -> list[Gate]:
        """All of the model's gates that must agree before its stored baseline is replaced."""
        if self.stored is None:
            return []
        return _baseline_gates(dict.fromkeys([*self.gates, *self.model.gates]))

    def query(self, gate: Gate) -> MetricQuery:
        """Return what a gate measures, with the model's options as its defaults."""
        return gate.query.with_defaults(self.model.options)

    def setup(self, source: Source | None = None) -> Setup:
        """Return the setup for estimates on ``source``, which by default is all of the candidate's rows."""
        return make_setup(source or self.source, self.model, self.task, folds=self.folds)


def make_plan(
    model: Model,
    gates: Sequence[Gate],
    test: Predictions,
    *,
    train: Predictions | None = None,
    baseline: Predictions | None = None,
    case: str | None = None,
    also: Sequence[Metric] = (),
    only: MetricQuery | None = None,
    session: Session | None = None,
) -> Plan:
    """Return the plan to apply these gates, with the rows opened for their task.

    ``test`` is the candidate's predictions on the test rows. ``also`` and ``only`` are as in ``Plan``.
    ``session`` stands in for pytest's. The public function ``check`` makes one, as it can run without pytest.
    """
    has_report = is_reported() or bool(session and session.is_reported)
    session = session or current_session()
    model = model.with_settings(test._settings)  # the call's task, labels and the like override the model's
    stored = _stored_baseline(model, gates, case, session) if baseline is None else None
    # All of the model's baseline gates have a say in replacing a stored baseline, so their input is read too.
    gates_to_read = [*gates, *_baseline_gates(model.gates)] if stored else gates
    queries = [gate.query.with_defaults(model.options) for gate in gates_to_read]
    if only and not queries:  # under --modelgate-suggest, a helper's metric may have no gate yet
        queries = [only]
    # Both models' predictions as one input, or None unless they are in the same table.
    one_table = None if baseline is None else test._input.with_baseline(baseline._input)
    task, reading, source = open_rows(model, one_table or test._input, queries, gates_to_read, also)
    is_suggesting = _is_suggesting(session, model, gates)
    # Both need the rows in memory: a stored baseline to pair them, and suggestions for further passes.
    if stored:
        source = source.load(purpose="a stored baseline")
    elif is_suggesting and source.can_load:
        source = source.load(purpose="--modelgate-suggest")
    # Only slices that the user passed as slices= are taken from the source. Otherwise a loaded source lists
    # every column that was read, even one that a metric needs and that is not meant for slicing.
    has_named_slices = "slices" in test._named
    plan = Plan(
        model=model,
        gates=gates,
        task=task,
        reading=reading,
        source=source,
        given=test._input,
        case=case,
        stored=stored,
        slice_columns=_slice_columns(source.named_slices() if has_named_slices else (), gates),
        also=also,
        only=only,
        is_drawn=has_report and bool(gates or is_suggesting),
        is_suggesting=is_suggesting,
        with_gates=partial(make_plan, test=test, train=train, baseline=baseline, case=case, session=session),
    )
    if train is not None:
        plan = replace(plan, train=_open_train(plan, train))
    if baseline is None:
        return plan
    _check_clusterings(test._input, baseline._input)
    check_reference_logits(source, one_table or baseline._input, reading, whose="the baseline's")
    if one_table:  # the source has both models' outputs, so its rows are paired already
        return replace(plan, pairing=Pairing(source))
    return _with_baseline(plan, test, baseline)


def _baseline_gates(gates: Iterable[Gate]) -> list[Gate]:
    return [gate for gate in gates if gate.rule.on_baseline]


def _is_suggesting(session: Session | None, model: Model, gates: Sequence[Gate]) -> bool:
    """Return whether gates are to be suggested. A call of ``evaluate`` has no model to suggest them for."""
    return bool(session and session.is_suggesting and (gates or model.name))


def _stored_baseline(
    model: Model, gates: Sequence[Gate], case: str | None, session: Session | None
) -> StoredBaseline | None:
    """Return the stored baseline, if a gate compares with one."""
    if session and model.name and _baseline_gates(gates):
        return StoredBaseline.of(session, model.name, case)
    return None


def open_rows(
    model: Model,
    given: Input,
    queries: Sequence[MetricQuery],
    gates: Sequence[Gate] = (),
    also: Sequence[Metric] = (),
) -> tuple[Task, ReadOptions, Source]:
    """Return the task, how the rows are read for it and for these queries, and the rows.

    ``gates`` are those that the queries come from, if any. ``also`` is as in ``Plan``.
    """
    task = resolve_task(given, model, queries)
    columns = [name for query in queries for name in (*query.scope.columns, *query.metric.columns)]
    slices = tuple(dict.fromkeys([*columns, *(name for gate in gates for name in gate.search)]))
    also_per_row = [metric for metric in also if _is_per_row_and_fits(metric, given)]
    reading = replace(read_options(model, task, queries, also_per_row), slices=slices)
    check_logits(given, reading)
    source = _opened(model, given, reading, queries, gates)
    # Only gates are checked, as they must be able to fail. A call of top_k_accuracy may return a trivial 1.
    if gates:
        check_top_k(queries, source)
    return task, reading, source


def read_options(
    model: Model, task: Task, queries: Sequence[MetricQuery], also: Sequence[Metric] = ()
) -> ReadOptions:
    """Return how to read rows for these queries, and for the metrics that a result shows beside them.

    Rows that do not suit a metric are refused only if a query needs it, and not if it is merely shown.
    """
    shown = [
        metric
        for metric in task_metrics(task.name, model.options)
        if not (queries and metric.is_costly)  # a slow one is left out if others were asked for
        # A user's metric under a built-in name is left out too, as it may be meant for another model's rows.
        and not isinstance(metric, PerRowMetric)
    ]
    shown_queries = [MetricQuery(metric).with_defaults(model.options) for metric in [*shown, *also]]
    optional = _arrays_to_count(shown_queries, task)
    needed = _arrays_to_count(queries, task)
    return ReadOptions(
        task,
        labels=model.labels,
        logits=model.logits,
        ignore_label=model.ignore_label,
        arrays=optional | needed,
        needed=frozenset(needed),
    )


def _arrays_to_count(queries: Iterable[MetricQuery], task: Task) -> dict[str, MetricQuery]:
    """Return the names of the per-row arrays that these queries read, each with a query that reads it."""
    arrays = {}
    for query in queries:
        metric = for_task(query.metric, task.name)
        for name in metric.arrays(query.options):
            arrays[name] = replace(query, metric=metric)
    return arrays


def _is_per_row_and_fits(metric: Metric, given: Input) -> bool:
    """Return whether a metric has a ``per_row`` that takes the first row. It may be meant for other data."""
    if not (isinstance(metric, PerRowMetric) and given.schemas[0].has_pred):
        return False
    try:
        # Inside the try: with no task yet, head() may refuse a valid cell, such as an empty text.
        row = given.head()[:1]
        assert row.outputs[0].y_pred is not None
        per_row_numbers(metric, row.truth, row.outputs[0].y_pred)
    except Exception:
        return False
    return True


def _opened(
    model: Model,
    given: Input,
    reading: ReadOptions,
    queries: Sequence[MetricQuery],
    gates: Sequence[Gate] = (),
) -> Source:
    """Return the rows as a source, which is in memory if anything needs them all at once."""
    cutoffs = [query.options.cutoff for query in queries]
    # A model that gives only scores gets its labels from a cutoff, even if no query names one.
    cutoffs += [schema.cutoff or model.options.cutoff for schema in given.schemas if not schema.has_pred]
    reasons_to_load = [
        *(f"the custom metric {query.metric.name}" for query in queries if query.metric.is_users_function),
        *(f"the cutoff for {cutoff}" for cutoff in cutoffs if isinstance(cutoff, OperatingPoint)),
        *("search" for gate in gates if gate.search),
    ]
    source = given.opened(reading)
    return source.load(purpose=reasons_to_load[0]) if reasons_to_load else source


def _slice_columns(named: Iterable[str], gates: Sequence[Gate]) -> list[str]:
    gated = (name for gate in gates for name in gate.slice_columns)
    return list(dict.fromkeys([*named, *gated]))


def _with_baseline(plan: Plan, test: Predictions, baseline: Predictions) -> Plan:
    """Return the plan with a baseline from another table, paired with the candidate row by row."""
    memory = plan.source.load("a baseline from another table")
    try:
        paired = pair_sources(memory, test, baseline, plan.task, plan.reading, plan.model.min_shared)
        check_alignment(paired, plan.setup)
    except SharingError as error:
        return replace(plan, source=memory, why_unpaired=f"the baseline {error}.")
    return replace(plan, source=memory, pairing=paired)


@contextmanager
def blamed_on_train() -> Iterator[None]:
    """Mark an ``InputError`` from this block as being about the training rows."""
    try:
        yield
    except InputError as error:
        raise InputError(f"train: {error}") from None


def _open_train(plan: Plan, train: Predictions) -> Setup:
    """Return the training rows, opened for the gates that compare with them."""
    model = plan.model.with_settings(train._settings)  # they may have their own, such as `logits`
    queries = [gate.query.with_defaults(model.options) for gate in plan.gates if gate.rule.against == "train"]
    values_only = find_task(None)  # the task of rows that have values but no y_true
    with blamed_on_train():
        if train._input.has_truth and plan.task is values_only:
            raise InputError("it has a y_true, and test has only values. Give both the same.")
        check_reference_logits(plan.source, train._input, plan.reading, whose="its")
        # Training rows may bring values alone, such as a loss, even where the test rows have a truth.
        task = plan.task if train._input.has_truth else values_only
        reading = replace(
            plan.reading, task=task, labels=model.labels, logits=model.logits, ignore_label=model.ignore_label
        )
        return make_setup(_opened(model, train._input, reading, queries), model, task)


def check_top_k(queries: Sequence[MetricQuery], source: Source) -> None:
    """Refuse a gate on top_k_accuracy that no model could break."""
    classes = source.schemas[0].score_width  # at 0 or 1, the scores do not tell the number of classes
    for query in queries:
        k = query.options.k or 0
        if query.metric.name == "top_k_accuracy" and k >= classes > 1:
            raise InputError(
                f"top_k_accuracy is 1 for any model, as k={k} holds all {classes:,} classes. Lower k."
            )


def _check_clusterings(test: Input, baseline: Input) -> None:
    """Refuse groups or time that only the baseline has, as intervals take the candidate's."""
    for name in baseline.clusterings:
        if name not in test.clusterings:
            raise InputError(
                f"only the baseline has {name}, which would be ignored. Pass the candidate's {name}."
            )
