"""Finds the slices in which a model is bad: for a gate with ``search``, and as hints for a broken gate."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import replace
from itertools import combinations
from typing import NamedTuple

import numpy as np

from .._common.errors import InputError
from .._common.text import counted, listed, number_format, quoted, slice_name
from .._data.coded import Array
from .._data.column import Column
from .._data.ranges import MOST_VALUES, search_slices
from .._data.source import MemorySource
from .._estimates.estimates import Estimates
from .._estimates.evaluation import Evaluation
from .._estimates.request import Request
from .._spec.model import Gate, Limit, Model, Scope
from .._stats.statistic import Key
from .._tasks.scores import make_setup
from .excuses import Level
from .findings import Finding
from .judge import GateContext, Judge, verdicts
from .messages import with_sentence
from .result_writer import ResultWriter, Subject
from .results import GateResult
from .waivers import today

MAX_SEARCHED = 100_000
_MOST_FINDINGS = 10
_MOST_HINTS = 3
_MOST_HINTED_VALUES = 1000  # a column with more values gives no hint
_RECHECKED = 30  # how many bad slices at a time are judged again, without the rows of those reported
_IS_LEFT = "\0left"  # a column that is true for rows in no reported slice. No user's column has this name


class _BadSlice(NamedTuple):
    """A slice that is proven to break a gate."""

    strength: float  # how far its value is beyond the limit, in half-widths of its interval
    judge: Judge
    segment: int
    finding: Finding

    @property
    def key(self) -> tuple[tuple[str, ...], Key]:
        """The slice's columns, and its values in them."""
        values, _class = self.judge.estimates.index.at(self.segment)
        return self.judge.gate.query.scope.by, values

    @property
    def slice(self) -> dict[str, object] | None:
        _columns, values = self.key
        return self.judge.gate.query.scope.slice(values)


def _sliced(gate: Gate, by: tuple[str, ...], *, is_search: bool = True) -> Gate:
    """Return the gate on each slice of these columns, failing only where that is proven.

    Among many slices, some look bad by chance, so the gate's own ``if_unsure`` is overridden.
    ``is_search`` cuts a column of many numbers into ranges.
    """
    scope = Scope(by, gate.query.scope.where, is_search)
    return replace(
        gate,
        query=replace(gate.query, scope=scope, options=replace(gate.query.options, if_unsure="pass")),
    )


def _judges(gates: Sequence[Gate], model: Model, evaluation: Evaluation, given: GateContext) -> list[Judge]:
    """Return a judge for each gate that the input can answer. It takes one more pass over the rows."""
    queries = [gate.query.with_defaults(model.options) for gate in gates]
    evaluation.ask(queries)
    pairs = zip(gates, map(evaluation.estimates, queries), strict=True)
    return [Judge(gate, model, estimates, given) for gate, estimates in pairs if not estimates.missing]


def _is_tested(judge: Judge) -> Array:
    """Return whether each slice has a value and reaches ``min_rows``."""
    has_value = ~np.isnan(judge.findings(level=None).values)  # no level, as no interval is needed
    has_enough_rows = judge.estimates.support >= (judge.gate.min_rows or 0)
    is_tested: Array = has_value & has_enough_rows
    return is_tested


def _count_tested(judges: Iterable[Judge]) -> int:
    """Return how many slices are tested, which is the number that Bonferroni's correction allows for."""
    return sum(int(_is_tested(judge).sum()) for judge in judges)


def _is_like_ids(judge: Judge) -> bool:
    """Return whether one column gives most rows a slice to themselves, and ``min_rows`` is no remedy."""
    if len(judge.gate.query.scope.by) != 1:
        return False
    rows_by_slice = judge.estimates.rows
    lone_rows = np.sum(rows_by_slice == 1)
    # Up to MOST_VALUES of them may be the values of a small numeric column, which is not cut into ranges.
    if lone_rows <= max(MOST_VALUES, rows_by_slice.sum() / 2):
        return False
    tests_only_common_values = (judge.gate.min_rows or 0) > 1 and _is_tested(judge).any()
    return not tests_only_common_values


def _bad_slices(judges: Iterable[Judge], tested: int) -> list[_BadSlice]:
    """Return the slices that are proven bad, strongest first, with Bonferroni's correction for all tested."""
    bad_slices = []
    for judge in judges:
        findings = judge.findings(judge.level(tested))
        strengths = findings.excess() * _is_tested(judge)
        if segments := np.flatnonzero(strengths > 0).tolist():
            by_segment = list(findings)
            bad_slices += [
                _BadSlice(strengths[segment], judge, segment, by_segment[segment]) for segment in segments
            ]
    return sorted(bad_slices, key=lambda bad: -bad.strength)


def _slice_judges(gate: Gate, model: Model, evaluation: Evaluation, given: GateContext) -> list[Judge]:
    """Return a judge for the slices of each searched column, and of each pair of them."""
    judges: list[Judge] = []
    for by in [*combinations(gate.search, 1), *combinations(gate.search, 2)]:
        # A pass for each, so that too many slices are refused before the rest are collected.
        judges += _judges([_sliced(gate, by)], model, evaluation, given)
        if sum(len(judge.estimates.index) for judge in judges) > MAX_SEARCHED:
            raise InputError(
                f"search over {listed(gate.search)} makes more than {MAX_SEARCHED:,} slices, "
                "which is the limit. "
                "Leave out the columns with the most values, or group their values into fewer."
            )
    return judges


def column_estimates(gate: Gate, model: Model, evaluation: Evaluation) -> list[tuple[Gate, Estimates]]:
    """Return a search's gate on the slices of each single column, with its estimates.

    An update of the baseline takes their carried losses from these. A gate without ``search`` has none.
    """
    columns = [column for column in gate.search if not evaluation.source.why_no_slice(column)]
    judges = _judges([_sliced(gate, (column,)) for column in columns], model, evaluation, GateContext())
    return [(judge.gate, judge.estimates) for judge in judges]


def _why_powerless(judges: Sequence[Judge], tested: int, confidence: float) -> str:
    """Return why a search could prove nothing, if it could not."""
    for judge in judges:
        if _is_like_ids(judge):
            return (
                f"most rows have a value of {quoted(judge.gate.query.scope.by[0])} to themselves, "
                "so its slices could prove nothing. "
                "Make it a number, which is cut into ranges, or group its values, as times "
                "into days. If some values are common, set min_rows to search only those."
            )
    if not tested:
        return "no slice has a value and reaches min_rows. Lower it, or add rows."
    if all(np.isnan(judge.findings(Level(confidence)).intervals).all() for judge in judges):
        return "no slice has an interval, so the search could prove nothing."
    return ""


def search(gate: Gate, model: Model, evaluation: Evaluation, given: GateContext) -> list[GateResult]:
    """Return a result for each slice that is proven to break the gate, or else one that passes."""
    whole = evaluation.estimates(gate.query.with_defaults(model.options))
    # In a search, min_rows says which slices to try, so it does not apply to all rows together.
    (overall,) = verdicts(replace(gate, min_rows=None), model, whole, given)
    for column in gate.search:
        if lacking := evaluation.source.why_no_slice(column):
            return [ResultWriter(gate, model).unanswered(lacking)]
    if overall.value is None or given.is_unchanged:
        return [overall]  # the gate cannot be judged, or no slice differs from the baseline's
    judges = _slice_judges(gate, model, evaluation, given)
    tested = _count_tested(judges)
    if why := _why_powerless(judges, tested, model.options.level):
        return [ResultWriter(gate, model).unanswered(why)]
    words = f"{counted(tested, 'slice')} of {listed(gate.search)}"
    if len(gate.search) > 1:
        words += " and their pairs"
    reported = _without_overlaps(_bad_slices(judges, tested), tested, evaluation)
    if not reported:
        writer = ResultWriter(gate, model, whole)
        message = f"{writer.title} is not proven to break {gate.rule.name} in any of {words}"
        passed = writer.result("passed", message, Subject(overall.slice, rows=overall.rows))
        return [_with_what_is_left_open(passed, gate, model, whole, given)]
    results = [
        with_sentence(bad.judge.verdict(bad.segment, bad.finding, tested), f"Found among {words}.")
        for bad in reported
    ]
    # Reports group verdicts by their "by". It is cleared, so that slices of different columns stay together.
    # "rank" tells reports that a search found the slice, and in which order to list it.
    return [
        replace(result, _detail=result._detail | {"by": (), "rank": rank})
        for rank, result in enumerate(results)
    ]


def _with_what_is_left_open(
    passed: GateResult, gate: Gate, model: Model, whole: Estimates, given: GateContext
) -> GateResult:
    """Return a search's passed result with how much worse the model could be on all of its rows."""
    if not gate.rule.on_baseline:
        return passed
    # Only a gate with if_unsure="pass" says what it leaves open. `_sliced` sets that, here with no columns.
    on_all_rows = replace(_sliced(gate, (), is_search=False), min_rows=None)
    (overall,) = verdicts(on_all_rows, model, whole, given)
    if not (left_open := overall._detail.get("left_open")):
        return passed
    passed = with_sentence(passed, f"On all rows it {left_open}.")
    return replace(passed, _detail=passed._detail | {"left_open": left_open}, _is_weak=overall._is_weak)


def _without_overlaps(bad_slices: list[_BadSlice], tested: int, evaluation: Evaluation) -> list[_BadSlice]:
    """Return the strongest bad slices, each of which is still bad without the rows of those before it.

    ``bad_slices`` must have the strongest first, and is changed in place.
    """

    def is_waived(bad: _BadSlice) -> bool:
        return any(waiver.until >= today() and waiver.covers(bad.slice) for waiver in bad.judge.gate.waivers)

    memory = evaluation.source.load("search")
    reported: list[_BadSlice] = []
    is_left = np.ones(len(memory.batch), bool)  # [row]: whether it is in no reported slice
    # Waived slices go first, so that another slice is not blamed for the waived rows that it contains.
    bad_slices.sort(key=lambda bad: not is_waived(bad))
    while bad_slices and sum(not is_waived(bad) for bad in reported) < _MOST_FINDINGS:
        reported.append(bad_slices.pop(0))
        is_left = is_left & ~_is_in_slice(memory, reported[-1])
        marked = _with_rows_marked(memory, is_left, evaluation)
        # Only the next slice to report must be proven now. The unchecked ones wait for a later round.
        proven: list[_BadSlice] = []
        while bad_slices and not proven:
            proven = _still_proven(bad_slices[:_RECHECKED], tested, marked)
            bad_slices = bad_slices[_RECHECKED:]
        bad_slices = sorted([*proven, *bad_slices], key=lambda bad: not is_waived(bad))
    # Now the waived go last, so that the cut drops none that fails the gate.
    return sorted(reported, key=is_waived)[:_MOST_FINDINGS]


def _is_in_slice(memory: MemorySource, bad: _BadSlice) -> Array:
    """Return [row]: whether it is in the slice."""
    names, values = bad.key
    columns = [search_slices(memory.batch.slices[name]) for name in names]
    has_value = [
        column.codes == column.values.index(value) for column, value in zip(columns, values, strict=True)
    ]
    return np.asarray(np.all(has_value, axis=0))


def _with_rows_marked(memory: MemorySource, is_left: Array, evaluation: Evaluation) -> Evaluation:
    """Return a new evaluation of all rows, which has ``is_left`` as the column ``_IS_LEFT``."""
    slices = memory.batch.slices.with_column(_IS_LEFT, Column(is_left, _IS_LEFT))
    source = memory.with_batch(replace(memory.batch, slices=slices))
    return Evaluation(Request(make_setup(source, evaluation.setup.model, evaluation.setup.task)))


def _still_proven(bad_slices: Sequence[_BadSlice], tested: int, marked: Evaluation) -> list[_BadSlice]:
    """Return the slices that are still proven bad on the rows for which ``marked`` has ``_IS_LEFT`` true."""
    gates = {}  # one for each set of columns, as a gate judges all slices of its columns at once
    for gate in (bad.judge.gate for bad in bad_slices):
        scope = replace(gate.query.scope, where=(*gate.query.scope.where, (_IS_LEFT, True)))
        # Each slice has reached min_rows as a whole. What is left of it need only be proven bad.
        gates[scope.by] = replace(gate, min_rows=None, query=replace(gate.query, scope=scope))
    by_key = {bad.key: bad for bad in bad_slices}
    judges = _judges(list(gates.values()), bad_slices[0].judge.model, marked, GateContext())
    # The original findings are returned, since a slice is reported with its numbers on all of its rows.
    proven = [by_key[bad.key] for bad in _bad_slices(judges, tested) if bad.key in by_key]
    # A carried loss is known only for a whole slice, so the context above has none. A finding that rests on
    # one cannot be cleared here.
    proven_keys = {bad.key for bad in proven}
    carried = [bad for bad in bad_slices if bad.finding.includes_earlier_losses]
    return proven + [bad for bad in carried if bad.key not in proven_keys]


def with_hints(
    gate: Gate, result: GateResult, model: Model, evaluation: Evaluation, columns: Sequence[str]
) -> GateResult:
    """Return a broken result with a sentence on the slices that are proven worse than all rows together.

    ``result`` is the verdict of a gate without ``by``, and the slices are those of each of ``columns``.
    """
    source, query = evaluation.source, gate.query
    if result.value is None or query.per_class or query.metric.is_users_function:
        return result
    if not source.is_repeatable:  # hints take another pass over the rows
        return result
    if gate.rule.is_fixed and gate.rule.is_floor != query.metric.greater_is_better:
        return result  # the limit guards against a value that is too good
    columns = [name for name in columns if name not in query.scope.columns and not source.why_no_slice(name)]
    # With the value on all rows as its limit, the gate breaks in the slices that are worse than that.
    # Against a baseline, that value is the loss or the gain, and not the metric's own.
    as_overall = replace(gate, limit=Limit(result.value))
    bad_slices: list[_BadSlice] = []
    with suppress(InputError):  # a column that cannot be sliced gives no hint, and spoils no verdict
        if not source.is_streamed:
            slices = source.load("hints").batch.slices
            columns = [
                name for name in columns if len(search_slices(slices[name]).values) <= _MOST_HINTED_VALUES
            ]
        # A search cuts numbers into ranges, which takes all rows in memory.
        gates = [_sliced(as_overall, (name,), is_search=not source.is_streamed) for name in columns]
        judges = _judges(gates, model, evaluation, GateContext())
        bad_slices = _bad_slices(judges, tested=max(1, _count_tested(judges)))
    hints = ", ".join(_hint(gate, bad) for bad in bad_slices[:_MOST_HINTS])
    return with_sentence(result, f"It is worst in {hints}.") if hints else result


def _hint(gate: Gate, bad: _BadSlice) -> str:
    """Return a slice with its numbers, as in "region=north (0.712 against 0.850, 120 rows)"."""
    if bad.finding.compared:
        reference, candidate = bad.finding.compared
        numbers = [candidate, reference]
    else:  # a `min` or a `max`
        numbers = [bad.finding.value]
    show = number_format(numbers[0], numbers[-1], gate.query.metric.unit, exact_limit=False)
    rows = counted(int(bad.judge.estimates.rows[bad.segment]), "row")
    columns, values = bad.key
    name = slice_name(dict(zip(columns, values, strict=True)))
    return f"{name} ({' against '.join(map(show, numbers))}, {rows})"
