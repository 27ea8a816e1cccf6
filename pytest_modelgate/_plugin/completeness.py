"""Sorts the recorded rows by eval, and finds the tests that should have recorded a row and did not.

An *eval* is the rows that tests gave to ``modelgate.record`` for one model and case. Dropping its hard rows
would raise its score, so there are two kinds of gap to find. A row is *lost* if its test was skipped, broke
or passed without it, which fails the check. A function is *left out* if this run did not run all of its
tests, as with ``-k``, and the eval is then not judged.

This goes by what pytest knows. Any other gap shows in the size that the model declares: see _spec/size.py.
"""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from .._records import RecordedRow
from .._session import Session
from .collection import CollectedFunction, function_of
from .session_log import Attempt, has_records


class EvalName(NamedTuple):
    """The model and case of an eval. Each eval has a check and a baseline of its own."""

    model: str
    case: str | None


@dataclass
class EvalRows:
    """The rows of one model and case, and what is missing from them."""

    rows: list[tuple[str, RecordedRow]] = field(default_factory=list)  # each with its test's node id
    lost: list[str] = field(default_factory=list)  # as in "test_it[3] was skipped before it recorded"
    # The functions for which one test id stood for different parameters in different workers or shards.
    mixed_up: list[str] = field(default_factory=list)
    left_out: list[str] = field(default_factory=list)  # the functions that this run did not run in full
    # The node ids of all tests of its functions, even those with no row. --lf reruns them if the check fails.
    tests: list[str] = field(default_factory=list)


class PartialEval(NamedTuple):
    """An eval that was not judged, because the run left out some of its tests."""

    model: str
    has_rows: bool  # some of its tests did record in this run
    message: str


def rows_by_eval(
    attempts: Sequence[Attempt],
    functions: Mapping[str, CollectedFunction],
    gate_session: Session,
    *,
    is_cut_short: bool,
) -> dict[EvalName, EvalRows]:
    """Return the rows of each model and case, sorted by name.

    ``functions`` is keyed by node id without parameters, as ``function_of`` gives it.
    ``is_cut_short`` says that the run stopped before it had run all of the selected tests.
    """
    evals: dict[EvalName, EvalRows] = defaultdict(EvalRows)
    attempts_by_function: dict[str, list[Attempt]] = {name: [] for name in functions}
    for attempt in attempts:
        attempts_by_function.setdefault(function_of(attempt["test"]), []).append(attempt)
        for row in attempt["recorded"]["rows"]:
            evals[EvalName(row["model"], row["case"])].rows.append((attempt["test"], row))

    evals_by_file = defaultdict(list)
    for eval_name in evals:
        config = gate_session.config_of(eval_name.model)
        evals_by_file[config.shown if config else None].append(eval_name)

    models = gate_session.all_models
    for name, function_attempts in attempts_by_function.items():
        collected = functions.get(name)
        function = _TestFunction(name, collected, function_attempts, models)
        owed = function.named_evals()  # the evals that its tests may owe a row
        if collected and function.has_unknown_purpose(is_cut_short=is_cut_short):
            # Nothing shows what it would have recorded for, so that may be any eval of its YAML file.
            owed.update(evals_by_file[collected["gate_file"]])
        for eval_name in owed:
            function.add_gaps_to(evals[eval_name], eval_name)
    return {name: evals[name] for name in sorted(evals, key=lambda name: (name.model, name.case or ""))}


class _TestFunction:
    """One test function, and what its tests recorded.

    ``collected`` is None for a function that ran, but that collection did not list.
    ``models`` are the names of all models in the YAML files. A row for any other name is taken as misspelt.
    """

    def __init__(
        self,
        name: str,
        collected: CollectedFunction | None,
        attempts: Sequence[Attempt],
        models: Collection[str],
    ) -> None:
        self._name, self._collected, self._attempts, self._models = name, collected, attempts, models
        self._refused = [
            EvalName(model, case) for attempt in attempts for model, case, _ in attempt["recorded"]["refused"]
        ]
        self._row_counts = [  # for each attempt, which is one run of one test
            Counter(EvalName(row["model"], row["case"]) for row in attempt["recorded"]["rows"])
            for attempt in attempts
        ]
        # Each set of evals that a single test recorded for, and then their union.
        self._eval_sets_of_tests = {frozenset(counts) for counts in self._row_counts}
        self._recorded_evals = {name for names in self._eval_sets_of_tests for name in names}

    def named_evals(self) -> set[EvalName]:
        """Return the evals that its tests recorded for, or tried to."""
        return self._recorded_evals | {name for name in self._refused if name.model in self._models}

    def has_unknown_purpose(self, *, is_cut_short: bool) -> bool:
        """Return whether it misspelt a model's name, or has the fixture and stopped before it used a gate."""
        if any(name.model not in self._models for name in self._refused):
            return True
        if not (self._collected and self._collected["uses_fixture"]):
            return False
        if any(map(has_records, self._attempts)):
            return False
        if not self._attempts:
            return is_cut_short  # otherwise it was left out on purpose, as with -k
        recorded = [attempt["recorded"] for attempt in self._attempts]
        # An ending says how a test stopped short, as in "was skipped". It is empty if the test did not.
        return any(each["ending"] or each["subtest_ending"] for each in recorded)

    def add_gaps_to(self, eval_rows: EvalRows, name: EvalName) -> None:
        """Add to an eval this function's tests, the rows that they lost, and whether any were left out."""
        tests = [attempt["test"] for attempt in self._attempts]
        eval_rows.tests += tests
        tests_run = len(set(tests))  # a test that was rerun has several attempts
        if self._collected and tests_run < self._collected["tests"]:
            eval_rows.left_out.append(self._name)
        # "parameters" lists the distinct digests that the processes made of its parameters.
        processes_disagree = self._collected and len(self._collected["parameters"]) > 1
        if processes_disagree:
            eval_rows.mixed_up.append(self._name)
        may_record_several = self._may_record_several_rows(name)
        for attempt, counts in zip(self._attempts, self._row_counts, strict=True):
            reason = ""
            if self._should_have_row(name, counts):
                reason = _why_stopped_early(
                    attempt, has_row=name in counts, may_record_several=may_record_several
                )
            if not reason:
                reason = self._why_refused_or_absent(attempt, name)
            if reason:
                eval_rows.lost.append(reason)

    def _may_record_several_rows(self, name: EvalName) -> bool:
        """Return whether one of its tests may record more than one row for an eval."""
        if any(counts[name] > 1 for counts in self._row_counts):
            return True
        # A row's id is its test's node id, unless the test gave one. A row with a given id may be the first
        # of a loop, unless a test that ran to its end shows that there is only one.
        recorded = [attempt["recorded"] for attempt in self._attempts]
        has_finished_test = any(each["rows"] and not each["ending"] for each in recorded)
        ids = [str(row["id"]) for each in recorded for row in each["rows"]]
        has_given_ids = any(function_of(row_id) != self._name for row_id in ids)
        return has_given_ids and not has_finished_test

    def _should_have_row(self, name: EvalName, evals_of_test: Collection[EvalName]) -> bool:
        """Return whether a test that recorded for ``evals_of_test`` should have a row for ``name``.

        A function may record for one model in some of its tests, and for another in the rest. So the row is
        due only if some test recorded for both ``name`` and all of ``evals_of_test``, or if no test of the
        function recorded for ``name``.
        """
        if name not in self._recorded_evals:
            return True
        with_this_eval = {name, *evals_of_test}
        return any(with_this_eval <= eval_set for eval_set in self._eval_sets_of_tests)

    def _why_refused_or_absent(self, attempt: Attempt, name: EvalName) -> str:
        """Return a message if ``record`` refused a test's row, or the test has no row at all."""
        recorded = attempt["recorded"]
        for model, case, cause in recorded["refused"]:
            is_misspelt = model not in self._models  # so the row may have been meant for any eval
            if (model, case) == name or is_misspelt:
                return f"{attempt['test']} had a row refused ({cause.rstrip('.')})"
        if not (recorded["rows"] or recorded["refused"]):
            return f"{attempt['test']} passed without a row"
        return ""


def _why_stopped_early(attempt: Attempt, *, has_row: bool, may_record_several: bool) -> str:
    """Return a message if a test or a subtest ended early, as by a skip, and so lost a row."""
    test, recorded = attempt["test"], attempt["recorded"]
    if recorded["subtest_ending"]:
        return f"a subtest of {test} {recorded['subtest_ending']} before it recorded"
    if recorded["ending"] and not has_row:
        return f"{test} {recorded['ending']} before it recorded"
    if recorded["ending"] and may_record_several:
        return f"{test} {recorded['ending']} and may have had more rows to record"
    return ""
