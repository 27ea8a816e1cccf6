"""The broken models that an audit tries. Checks of the same rows get the same broken models."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple, TypeVar

import numpy as np

from ..._common.errors import InputError
from ..._common.text import counted, percent, quoted, slice_name
from ..._data.batch import Output
from ..._data.coded import Array, Coded
from ..._data.ranges import search_slices
from ..._estimates.evaluation import Evaluation
from ..._estimates.request import Request
from ..._records.trials import FaultKind
from ..._spec.labels import Label, label_order
from ..._spec.model import Gate
from ..._stats.clusters import time_as_numbers
from ..._tasks.faults import CannotDamageError, faults_of
from ..evidence import Evidence
from ..results import GateResult
from ..slicing import are_worth_gating, may_be_integer_labels

_SEED = 0
_FAILING_SHARES = (0.01, 0.02, 0.05, 0.1, 0.2, 0.5)
_SHARES_OF_TIME = {"eighth": 1 / 8, "quarter": 1 / 4}
# Each trial costs about as much as the check's gates did, so only so many are tried, from large to small.
_MOST_TRIED = {"slice": 10, "group": 4, "class": 10}

T = TypeVar("T")


@dataclass(frozen=True)
class BrokenModel:
    """One broken model."""

    kind: FaultKind
    words: str  # what follows "a model that"
    size: int  # how many rows it touches
    output: Output
    column: str | None = None  # where it fails on a slice, the column of that slice


class _Subset(NamedTuple):
    """Some rows that fail together: those that have this code in a column."""

    rows: int  # how many
    column: str
    values: Coded  # that column, for all rows
    code: int


class Damage:
    """Makes a check's broken models, and the evidence to judge each by. It raises ``CannotDamageError``."""

    def __init__(self, evidence: Evidence) -> None:
        plan, source = evidence.plan, evidence.candidate.source
        if not source.is_repeatable:
            raise CannotDamageError("its batches can be read only once")
        if not source.can_load:
            raise CannotDamageError("a Dask frame is not loaded into memory")
        loaded = source.load("the audit")
        today = replace(loaded.batch, outputs=loaded.batch.outputs[:1])  # without a baseline's output
        self.evidence, self.memory = evidence, loaded.with_batch(today, loaded.schemas[:1])
        # Makes the task's damaged outputs. A row that *fails* gets the task's empty answer.
        faults_class = faults_of(plan.task)
        self.answers = faults_class(
            self.memory,
            evidence.candidate,
            plan.reading,
            plan.given,
            values_to_damage=self._values_to_damage(),
            gated=list(map(plan.query, plan.gates)),
        )

    def _values_to_damage(self) -> list[str]:
        """Return the names of the user's values that are set to their worst on a row that fails.

        There are none if a gate judges the predictions themselves. Otherwise they are the *grades*, where
        higher is better. A broken model need not be slow or costly, so values where lower is better are
        damaged only if there are neither grades nor predictions. The names in ``schema.scalars`` are single
        numbers for the whole check, which have no rows to damage.
        """
        plan, schema = self.evidence.plan, self.memory.schemas[0]
        if any(gate.query.metric.uses != "values" for gate in plan.gates):
            return []
        declared = plan.model.values
        row_values = [name for name in schema.values if name in declared and name not in schema.scalars]
        if not any(gate.query.metric.name in row_values for gate in plan.gates):
            raise CannotDamageError("its gates judge single numbers, and no rows")
        grades = [name for name in row_values if declared[name].greater_is_better]
        has_predictions = schema.has_pred or schema.score_width > 0
        return grades if grades or has_predictions else row_values

    def evidence_with(self, output: Output) -> DamagedEvidence:
        """Return the evidence of these predictions, with today's as their baseline."""
        batch, (schema,) = self.memory.batch, self.memory.schemas
        both = self.memory.with_batch(replace(batch, outputs=(output, *batch.outputs)), (schema, schema))
        # Today's predictions take the stored baseline's place. With no slice columns, a failed gate spends no
        # time on a hint about the worst slices.
        plan = replace(self.evidence.plan, source=both, stored=None, slice_columns=())
        request = Request(plan.setup())
        # An Evaluation starts with a pass, which may as well serve one gate. The others ask in `failures`.
        request.ask(plan.query(plan.gates[0]))
        evaluation = Evaluation(request)
        return DamagedEvidence(plan, candidate=evaluation, paired=evaluation, train=self.evidence.train)

    @cached_property
    def undamaged(self) -> DamagedEvidence:
        """The evidence of today's predictions against themselves. A gate that fails here catches nothing."""
        return self.evidence_with(self.answers.today)

    def faults(self) -> Iterator[BrokenModel]:
        """Yield every broken model. Only one is held at a time."""
        row_count = len(self.memory.batch)
        for words, output in self.answers.constants():
            yield BrokenModel("constant", words, row_count, output)
        yield from self._failing_rows()
        yield from self._failing_slices()
        yield from self._failing_groups()
        yield from self._missing_classes()
        yield from self._failing_times()

    def _failing(self, kind: FaultKind, words: str, fails: Array, column: str | None = None) -> BrokenModel:
        """Return the model that gives the empty answer on the rows where the mask ``fails`` is true."""
        size = self._rows_of_one_run(fails.sum())
        return BrokenModel(kind, words, size, self.answers.failing_on(fails), column)

    def _rows_of_one_run(self, rows: int) -> int:
        """Return a count of rows without the copies that further runs, or rounds of folds, add."""
        folds = self.evidence.plan.folds
        copies_of_a_row = folds.rounds if folds else len(self.evidence.candidate.runs)
        return round(int(rows) / copies_of_a_row)

    def _in_words(self, rows: int) -> str:
        return counted(self._rows_of_one_run(rows), *self.evidence.plan.task.row_noun)

    def _failing_rows(self) -> Iterator[BrokenModel]:
        row_count = len(self.memory.batch)
        # One order for all shares, so that a larger one fails on the rows of a smaller one too.
        ranks = np.random.default_rng(_SEED).permutation(row_count)
        for share in _FAILING_SHARES:
            if failing := round(share * row_count):
                yield self._failing("rows", f"fails on {percent(share)} of the rows", ranks < failing)

    def _failing_slices(self) -> Iterator[BrokenModel]:
        plan, slices = self.evidence.plan, self.memory.batch.slices
        gated = [column for gate in plan.gates for column in gate.query.scope.columns]
        subsets = []
        for column in sorted({*plan.slice_columns, *gated}.intersection(slices)):
            cells = slices[column]
            is_sliced_by_value = column in gated or may_be_integer_labels(cells)  # and never cut into ranges
            values = cells.keys if is_sliced_by_value else search_slices(cells)
            # Reports name each slice. So a column of addresses or ids is used only if a gate slices by it.
            if column in gated or are_worth_gating(_rows_by_slice(values)):
                subsets += _subsets(column, values)
        largest_first = sorted(subsets, key=lambda subset: -subset.rows)
        for subset in _spread(largest_first, _MOST_TRIED["slice"]):
            name = slice_name({subset.column: subset.values.values[subset.code]})
            words = f"fails on {name} ({self._in_words(subset.rows)})"
            yield self._failing("slice", words, subset.values.codes == subset.code, subset.column)

    def _failing_groups(self) -> Iterator[BrokenModel]:
        if (groups := self.memory.batch.groups) is None:
            return
        subsets = sorted(_subsets("groups", groups.coded), key=lambda subset: -subset.rows)
        # A group may be a person, so it is named by its rank.
        for rank, subset in _spread(list(enumerate(subsets, 1)), _MOST_TRIED["group"]):
            which = f"one of {len(subsets):,} groups, number {rank:,} by size"
            words = f"fails on {which} ({self._in_words(subset.rows)})"
            yield self._failing("group", words, subset.values.codes == subset.code)

    def _missing_classes(self) -> Iterator[BrokenModel]:
        if self.answers.values_to_damage:  # then the gates judge only values, and no predicted class
            return
        rows_by_class = self.answers.rows_by_class()
        labels: list[Label] = sorted(
            rows_by_class, key=lambda label: (-rows_by_class[label], label_order(label))
        )
        for label in _spread(labels, _MOST_TRIED["class"]):
            rows = rows_by_class[label]
            words = f"never predicts {quoted(label)} (in {self._in_words(rows)})"
            yield BrokenModel("class", words, self._rows_of_one_run(rows), self.answers.without_class(label))

    def _failing_times(self) -> Iterator[BrokenModel]:
        if (time := self.memory.batch.time) is None:
            return
        times = time_as_numbers(time)
        ordered = np.sort(times)
        for name, share in _SHARES_OF_TIME.items():
            # The share is of the rows in order of time, and not of the span from the first to the last.
            first_failing = min(round((1 - share) * len(ordered)), len(ordered) - 1)
            fails = times >= ordered[first_failing]
            if not fails.all():
                yield self._failing("time", f"fails for the last {name} of the time", fails)


def _spread(by_size: Sequence[T], most: int) -> list[T]:
    """Return all of them or, of too many, a few at even steps from the largest to the smallest."""
    if len(by_size) <= most:
        return list(by_size)
    return [by_size[position] for position in np.linspace(0, len(by_size) - 1, most).round().astype(int)]


def _rows_by_slice(values: Coded) -> Array:
    """Return how many rows have each of the values that occur."""
    return np.bincount(values.without_unused().codes)


def _subsets(column: str, values: Coded) -> list[_Subset]:
    """Return a subset for each value that some rows have, but not all of them."""
    rows_by_code = np.bincount(values.codes).tolist()
    return [
        _Subset(rows, column, values, code)
        for code, rows in enumerate(rows_by_code)
        if 0 < rows < len(values)
    ]


@dataclass(frozen=True)
class DamagedEvidence(Evidence):
    """Evidence whose metrics are worked out only when a gate asks, since one broken gate is a catch."""

    def failures(self, gate: Gate) -> list[GateResult]:
        """Return those of a gate's verdicts that would fail the run. It raises what the check would."""
        self.candidate.ask([self.plan.query(gate)])
        return [result for result in self.verdicts(gate) if result.outcome == "failed"]

    def is_broken(self, gate: Gate) -> bool:
        """Return whether a gate would fail the run, by a verdict or by an error on these predictions."""
        try:
            return bool(self.failures(gate))
        except Exception as error:
            # A user's function may raise anything on broken predictions. Any other error is the plugin's bug.
            if isinstance(error, InputError) or gate.query.metric.is_users_function:
                return True
            raise
