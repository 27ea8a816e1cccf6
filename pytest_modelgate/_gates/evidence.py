"""The evaluations behind a check, and each gate's verdicts on them."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from .._baselines.carried import Carried
from .._baselines.pairing import Pairing
from .._baselines.snapshot import Snapshot
from .._baselines.stored import Comparison, StoredBaseline, pair_snapshot
from .._common.errors import InputError
from .._common.text import counted
from .._data.coded import Coded
from .._data.source import MemorySource, Source
from .._estimates.estimates import Estimates, Unavailable
from .._estimates.evaluation import Evaluation
from .._estimates.request import Request
from .._estimates.unpaired import against_train
from .._spec.model import OUTPUT, Gate
from .alignment import check_alignment, check_own_columns
from .judge import GateContext, verdicts
from .plan import Plan
from .result_writer import ResultWriter
from .results import GateResult
from .search import search, with_hints
from .waivers import waived

_NO_BASELINE = "there is no baseline. Pass baseline=."
_NO_TRAIN = "there are no training predictions. Pass train=, or name them under data."


@dataclass(frozen=True)
class Evidence:
    """The evaluations of a check: of the candidate, of it beside its baseline, and of its training rows."""

    plan: Plan
    # Of all of the candidate's rows. Where the baseline has all of them too, this is the object in `paired`.
    candidate: Evaluation
    paired: Evaluation | None = None  # of both models, on the rows that they share
    pairing: Pairing | None = None  # those rows, and how many only one of the models has
    comparison: Comparison | None = None  # with a stored baseline, even one that is missing or does not fit
    train: Evaluation | None = None  # `gather_evidence` leaves it None, for its caller to fill in
    carried: Carried = field(default_factory=Carried)  # the earlier losses of the stored baseline

    def evaluation_of(self, gate: Gate) -> Evaluation:
        """Return the evaluation that a gate is judged on. Without a baseline, it is the candidate's."""
        return self.paired if gate.rule.on_baseline and self.paired else self.candidate

    def estimates(self, gate: Gate) -> Estimates:
        """Return the estimates of a gate's metric, with the reference that its rule compares with."""
        query, evaluation = self.plan.query(gate), self.evaluation_of(gate)
        if gate.rule.against != "train":
            return evaluation.estimates(query)
        if self.train is None:
            return against_train(evaluation.estimates(query), Unavailable(query, _NO_TRAIN))
        if self.plan.folds:  # each fold has training rows of its own
            return evaluation.mean(
                against_train(evaluation.estimates_by_run(query), self.train.estimates_by_run(query))
            )
        return against_train(evaluation.estimates(query), self.train.estimates(query))

    def rows_in_words(self, evaluation: Evaluation) -> str:
        """Return how many rows there are, as in '1,200 rows in 40 groups'."""
        groups = evaluation.groups
        ignored = evaluation.summary.ignored // len(evaluation.runs)  # the summary counts a row in each run
        words = counted(evaluation.rows, *self.plan.task.row_noun)
        clusters = [counted(groups, "group")] if groups else []
        if evaluation.stretches:
            clusters.append(counted(evaluation.stretches, "stretch of time", "stretches of time"))
        words += f" in {' and '.join(clusters)}" if clusters else ""
        # Besides ignore_label, only the ranking task leaves rows out.
        cause = "with no relevant item" if self.plan.model.ignore_label is None else "by ignore_label"
        return words + (f", and {ignored:,} left out {cause}" if ignored else "")

    def context(self, gate: Gate) -> GateContext:
        """Return what a gate's verdicts depend on, or must mention, besides their estimates."""
        evaluation = self.evaluation_of(gate)
        remarks = []
        if (evaluation.is_clustered or evaluation.summary.ignored) and not self.plan.folds:
            # The words count all rows, so a verdict on a slice says "of 1,200 rows in 40 groups".
            is_about_some_rows = gate.query.scope.columns or gate.search
            remarks.append(("of " if is_about_some_rows else "") + self.rows_in_words(evaluation))
        if not gate.rule.on_baseline:
            # Of these rules, only one against train can lack its reference. The others never show _NO_TRAIN.
            return GateContext(no_reference="" if self.train else _NO_TRAIN, remarks=tuple(remarks))
        if self.pairing and self.pairing.has_unshared_rows:
            remarks.append(self.pairing.words)
        if (comparison := self.comparison) is None:  # the baseline was passed in, or there is none
            no_reference = "" if self.paired else (self.plan.why_unpaired or _NO_BASELINE)
            return GateContext(no_reference=no_reference, remarks=tuple(remarks))
        return GateContext(
            no_reference=comparison.stored.explain(comparison.error) if comparison.error else "",
            remedy=f"To record it anew, run {comparison.stored.accept_command}.",
            is_unchanged=comparison.is_unchanged,
            is_accepted=comparison.is_accepted,
            remarks=tuple(remarks),
            carried=self.carried,
        )

    def verdicts(self, gate: Gate) -> list[GateResult]:
        """Return a gate's verdict on each of its slices and classes."""
        model, columns = self.plan.model, self.plan.slice_columns
        context, evaluation = self.context(gate), self.evaluation_of(gate)
        if why := self._why_unanswerable(gate):
            return [ResultWriter(gate, model).unanswered(why)]
        if gate.search:
            return [waived(gate, result) for result in search(gate, model, evaluation, context)]
        results = verdicts(gate, model, self.estimates(gate), context)
        # A hint names the slices that are worse than all rows, so it suits a gate with one verdict on all.
        # It is judged on `evaluation` alone, which has no training rows.
        may_hint = columns and not gate.query.scope.by and gate.rule.against != "train"
        if may_hint and results[0].outcome in ("failed", "warned"):
            results[0] = with_hints(gate, results[0], model, evaluation, columns)
        return [waived(gate, result) for result in results]

    def _why_unanswerable(self, gate: Gate) -> str:
        """Return why this kind of check cannot judge the gate, or "" if it can."""
        if self.plan.folds and (gate.search or gate.rule.against not in (None, "train")):
            what = "search" if gate.search else gate.rule.name
            return f"{what} is not supported in cross-validation. Gate it on a test set, with check."
        if OUTPUT in gate.search and self.evaluation_of(gate).setup.output_names:
            return f"search does not take {OUTPUT}. Use 'by: {OUTPUT}', or choose one with where."
        return ""


def ask_gates(plan: Plan, request: Request) -> None:
    """Ask for the metric of every gate to judge, and of those that decide if the baseline is replaced."""
    for gate in (*plan.gates, *plan.baseline_gates):
        request.ask(plan.query(gate))


def gather_evidence(plan: Plan, ask: Callable[[Plan, Request], None]) -> Evidence:
    """Return the evaluations of the candidate and its baseline, with all that ``ask`` requests."""

    def evaluate(source: Source) -> Evaluation:
        request = Request(plan.setup(source))
        ask(plan, request)
        return Evaluation(request)

    if plan.stored:
        return _against_stored(plan, plan.stored, evaluate)
    paired = evaluate(plan.pairing.source) if plan.pairing else None
    are_all_rows_paired = plan.pairing and not plan.pairing.new
    candidate = paired if paired and are_all_rows_paired else evaluate(plan.source)
    return Evidence(plan, candidate, paired, plan.pairing)


def _against_stored(plan: Plan, stored: StoredBaseline, evaluate: Callable[[Source], Evaluation]) -> Evidence:
    """Return the evidence against a stored baseline. If that does not fit, the comparison says why."""
    memory = plan.source.load(purpose="a stored baseline")
    min_shared = plan.model.min_shared
    if min_shared and memory.batch.ids is None:
        raise InputError("min_shared finds the rows that both have by their ids. Pass ids.")
    summary: Mapping[str, Any] = {}  # the baseline's JSON file. It stays empty if the read fails
    try:
        summary, content = stored.read()
        old = Snapshot.from_bytes(content, summary).with_migrated_keys(memory, plan.task)
        del content  # frees the file's bytes before the evaluation
        carried = Carried.of(summary)
        pairing = pair_snapshot(old, memory, plan.task, plan.reading, min_shared)
        check_alignment(pairing, plan.setup, summary)
        paired = evaluate(pairing.source)
        # A custom metric may read inputs that a baseline does not store. It must still give its old value.
        check_own_columns(paired, summary, pairing.has_same_fingerprint)
    except InputError as error:
        candidate = evaluate(memory)  # if the candidate is to blame, this raises
        new = _snapshot(plan, memory, candidate)  # so that the baseline can still be recorded anew
        # With no old predictions nothing is compared, so the rounding limit is never read.
        comparison = Comparison(stored, new, old=None, summary=summary, error=error, rounding_limit=0.0)
        return Evidence(plan, candidate, comparison=comparison)
    candidate = evaluate(memory) if pairing.new else paired
    rounding_limit = plan.task.rounding_limit(memory.batch)
    new = _snapshot(plan, memory, candidate)
    comparison = Comparison(stored, new, old, summary, error=None, rounding_limit=rounding_limit)
    return Evidence(plan, candidate, paired, pairing, comparison, carried=carried)


def _snapshot(plan: Plan, memory: MemorySource, evaluation: Evaluation) -> Snapshot:
    """Return the candidate's predictions in the form that a baseline stores."""
    batches = memory.batches_by_run()
    # A cutoff that is found from the data differs by run, and is looked up by the run's code. So each batch
    # gets back a column of runs, with the code that its run has in the evaluation. Pairing may rename the
    # runs, so those codes come from the evaluation's source, and not from `memory`.
    runs = evaluation.source.load(purpose="a stored baseline").batch.runs
    if runs is not None:
        batches = [
            replace(batch, runs=Coded(np.full(len(batch), runs.values.index(name)), runs.values))
            # Against a baseline with more runs, `pair_runs` repeats the candidate's after its own.
            for batch, name in zip(batches, evaluation.runs, strict=False)
        ]
    return Snapshot.of(plan.task, batches, evaluation)
