"""Writes the baselines that the checks have proposed, once every test's outcome is known."""

from __future__ import annotations

import base64
import json
import re
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from .._baselines.folder import (
    MissingBaselineError,
    baseline_name,
    model_of,
    move_to_store,
    names_in,
    read_summary,
    write_baseline,
)
from .._baselines.store import StoreError, shown_store
from .._common.errors import InputError
from .._common.text import listed, one_line
from .._records import BaselineProposal, CheckRecord
from .._reports.report import Report
from .._session import Session, shown_path

# The file names that Windows reserves, whatever their extension.
_WINDOWS_DEVICE = re.compile(r"(con|prn|aux|nul|(com|lpt)[1-9¹²³])(\.|$)", re.IGNORECASE)


def update_baselines(gate_session: Session, report: Report, failed_tests: Mapping[str, str]) -> set[str]:
    """Write the baselines that may be written, and return their names. The report gets a line for each.

    A check's "recording" is its ``BaselineProposal``, which only a run that may update that baseline makes.
    ``failed_tests`` has, by model, a test that failed and left no check to show it.
    """
    checks_by_baseline: dict[str, list[CheckRecord]] = {}
    for check in report.checks:
        if check["model"]:
            checks_by_baseline.setdefault(baseline_name(check["model"], check["case"]), []).append(check)
    report.problems += _letter_case_problems(list(checks_by_baseline))
    agreed = []
    for name, checks in checks_by_baseline.items():
        if proposal := _agreed_proposal(name, checks, failed_tests, report):
            agreed.append(proposal)
    report.baselines += _idle_flag_notes(gate_session, report.checks)
    if report.problems:  # any problem of the run, even with another model, leaves all baselines as they are
        return set()
    # An update also moves the predictions of baselines that it does not replace, as when `store` is new.
    updated_models = [check["model"] for check in report.checks if check["model"] and check["recording"]]
    for model in dict.fromkeys(updated_models):
        _move_local_predictions(gate_session, model, report)
    written = set()
    for proposal in agreed:
        folder = gate_session.checkout_folder_of(proposal["name"])
        file = shown_path(folder / f"{proposal['name']}.json")
        with _as_problem(f"{file} could not be written", report), _lock(folder):
            if _write_unless_overtaken(gate_session, proposal, file, report):
                written.add(proposal["name"])
    return written


def _move_local_predictions(gate_session: Session, model: str, report: Report) -> None:
    """Move the predictions of a model's baselines into its store, if it has one."""
    store, folder = gate_session.all_models[model].store, gate_session.checkout_folder_of(model)
    if store is None:
        return
    for name in names_in(folder):
        if model_of(name) != model:
            continue
        with _as_problem(f"the predictions of {name} could not be moved", report), _lock(folder):
            if move_to_store(folder, name, store):
                report.baselines.append(f"the predictions of {name} were moved to {shown_store(store)}")


@contextmanager
def _as_problem(what_failed: str, report: Report) -> Iterator[None]:
    """Turn a failure of the disk or the store into a problem, which fails the run."""
    try:
        yield
    except (OSError, StoreError) as error:
        cause = f"{one_line(error.strerror)}." if isinstance(error, OSError) else error
        report.problems.append(f"{what_failed}: {cause} Mend that, and run this again.")


def _agreed_proposal(
    name: str, checks: Sequence[CheckRecord], failed_tests: Mapping[str, str], report: Report
) -> BaselineProposal | None:
    """Return the new baseline that all of its checks agree on, or tell the report why there is none."""
    if not any(check["recording"] for check in checks):
        return None
    # A check that broke in a passing test was expected to, as under pytest.raises, and has no say.
    passed = [(check, check["recording"]) for check in checks if check["recording"] and check["passed"]]
    proposals = [(check, proposal) for check, proposal in passed if proposal["action"] != "abstain"]
    if passed and not proposals:  # all of them abstain
        # Each lacks some input that a baseline gate needs, so none has a whole baseline to offer.
        _, abstention = passed[0]
        message = f"{name} was not recorded: {abstention['note']}"
        if any(gate["outcome"] == "accepted" for check, _ in passed for gate in check["gates"]):
            # That gate was excused a loss or a missing baseline only because a new one was to be written.
            report.problems.append(message)
        else:
            report.baselines.append(message)
    elif problem := _disagreement(name, proposals):
        report.problems.append(problem)
    elif reason := _reason_to_keep(checks, proposals, failed_tests):
        report.baselines.append(f"{name} was not recorded: {reason}")
    else:
        _, agreed = proposals[0]  # they are all alike by now
        if agreed["action"] != "unchanged":
            return agreed
        report.baselines.append(f"{name} is unchanged")
    return None


def _disagreement(name: str, proposals: Sequence[tuple[CheckRecord, BaselineProposal]]) -> str:
    """Return a message if the checks of one baseline have different predictions, or else ""."""
    test_by_distinct_proposal = {
        (proposal["action"], proposal["summary"]): check["test"]
        for check, proposal in proposals
        if proposal["action"] != "keep"  # it carries no summary to compare. `_reason_to_keep` heeds its veto
    }
    if len(test_by_distinct_proposal) < 2:
        return ""
    tests = dict.fromkeys(test_by_distinct_proposal.values())
    return (
        f"{name} has different predictions in {listed(tests)}, and "
        "only one set can be its baseline. Give each a case= of its own, or fix the training's seed. "
        "No baseline was written."
    )


def _reason_to_keep(
    checks: Sequence[CheckRecord],
    proposals: Sequence[tuple[CheckRecord, BaselineProposal]],
    failed_tests: Mapping[str, str],
) -> str:
    """Return why the old baseline must stay, or "" if it may be replaced."""
    # Any failed test is a veto. So is a skipped or xfailed test, if it is one that proposes the baseline.
    not_passed = [check["test"] for check in checks if check["test_outcome"] == "failed"]
    not_passed += [check["test"] for check, _ in proposals if check["test_outcome"] != "passed"]
    if other_test := failed_tests.get(checks[0]["model"] or ""):
        not_passed.append(other_test)
    if not_passed:
        return f"{one_line(not_passed[0])} did not pass"
    if not proposals:  # every check that could record it broke, though its test did not fail
        return "a gate failed"
    # One check that proposes to "keep" the old baseline outvotes all others.
    return next((proposal["note"] for _, proposal in proposals if proposal["action"] == "keep"), "")


def _idle_flag_notes(gate_session: Session, checks: Sequence[CheckRecord]) -> list[str]:
    """Return a note for each --modelgate-accept, and for a --modelgate-update, that had nothing to act on."""
    compared = {check["model"] for check in checks if check["recording"]}
    notes = [
        f"{name} was not recorded: no test compared it with a stored baseline"
        for name in sorted(gate_session.accept - compared)
    ]
    if gate_session.update and not compared:
        notes.append("there was nothing to record: no test compared a model with a stored baseline")
    return notes


def unrecorded_gains(checks: Sequence[CheckRecord], recorded: Collection[str]) -> list[str]:
    """Return a message for each baseline that its model has proven to beat, and that was not recorded.

    ``recorded`` names the baselines that this run has written. A baseline with a failed test gets no
    message, as an update would not record it.
    """
    failed = {check["stored_baseline"] for check in checks if check["test_outcome"] == "failed"}
    gains = {
        check["stored_baseline"]: check["unrecorded_gain"]
        for check in checks
        if check["unrecorded_gain"] and check["passed"] and check["test_outcome"] == "passed"
    }
    return [
        f"{name} is proven better than its baseline ({gain}). Run pytest --modelgate-update and commit "
        "its files, or a later change could give the gain back unseen."
        for name, gain in gains.items()
        if name not in recorded and name not in failed
    ]


@contextmanager
def _lock(folder: Path) -> Iterator[None]:
    """Keep other runs from writing to the folder. The lock is in it, as runs may share nothing else."""
    from filelock import FileLock

    folder.mkdir(parents=True, exist_ok=True)
    file = folder / ".modelgate.lock"
    with FileLock(file):
        try:
            yield
        finally:
            with suppress(OSError):  # Windows refuses, and there FileLock removes it
                file.unlink()  # or it would be committed


def _write_unless_overtaken(
    gate_session: Session, proposal: BaselineProposal, file: str, report: Report
) -> bool:
    """Write a baseline unless another run has recorded a better one meanwhile, and return whether it did.

    ``file`` is the path of its summary as messages show it. The caller must hold the folder's lock.
    """
    name, new = proposal["name"], json.loads(proposal["summary"])
    folder = gate_session.checkout_folder_of(name)
    is_accepted = new["model"] in gate_session.accept
    may_replace = True if is_accepted else _may_replace(folder, new, proposal)
    if may_replace is None:  # the folder holds another baseline now, and nothing tells which is better
        # With --modelgate-against, gates read the other commit's baseline, so a plain rerun would not help.
        is_against = gate_session.baselines_to_meet is not None
        again = "Run this again without --modelgate-against." if is_against else "Run this again."
        report.problems.append(f"{name} was not recorded: {file} is not what it was compared with. {again}")
        return False
    if not may_replace:
        report.baselines.append(f"{name} was not recorded: {file} now holds one that is as good or better")
        return False
    content = base64.b64decode(proposal["predictions"])
    store = gate_session.all_models[new["model"]].store
    write_baseline(folder, name, proposal["summary"], content, store)
    report.baselines.append(f"{name} was recorded in {file} ({proposal['note']})")
    if _WINDOWS_DEVICE.match(name):
        report.warnings.append(f"Windows cannot check out {file}, as that names a device. Rename the model.")
    return True


def _may_replace(folder: Path, new: dict[str, Any], proposal: BaselineProposal) -> bool | None:
    """Return whether the summary ``new`` may replace what the folder holds now, or None if unclear."""
    try:
        old = read_summary(folder, proposal["name"])
    except MissingBaselineError:
        return True
    except InputError:  # the file is there, but cannot be read as a baseline
        return None
    is_as_compared = old["predictions"].get("sha256") == proposal["compared_with"]
    is_already_written = old == new
    if is_as_compared or is_already_written:
        return True
    return _is_better(new, old, proposal["directions"])


def _is_better(new: dict[str, Any], old: dict[str, Any], directions: dict[str, int] | None) -> bool | None:
    """Return whether one baseline's summary beats another's, or None where the summaries cannot tell.

    No metric may be worse, and one must be better. Summaries round to six digits, so a tie in all metrics
    could hide a loss. ``directions`` is as in ``BaselineProposal``.
    """
    # With these fields blanked, what is left of a summary describes its rows.
    blanks = dict.fromkeys(["format", "metrics", "predictions", "carried", "accepted"])
    has_same_rows = (new | blanks) == (old | blanks)
    if not (directions and has_same_rows and isinstance(old.get("metrics"), dict)):
        return None
    gains = []
    for metric, direction in directions.items():
        after, before = new["metrics"].get(metric), old["metrics"].get(metric)
        if not (isinstance(after, float) and isinstance(before, float)):
            return None
        is_best_at_zero = direction == 0
        gains.append(abs(before) - abs(after) if is_best_at_zero else direction * (after - before))
    return all(gain >= 0 for gain in gains) and any(gain > 0 for gain in gains)


def _letter_case_problems(names: Sequence[str]) -> list[str]:
    """Return a message for each two baselines whose files would be one on Windows and macOS."""
    by_folded_name: dict[str, str] = {}
    problems = []
    for name in names:
        twin = by_folded_name.setdefault(name.casefold(), name)
        if twin != name:
            problems.append(
                f"{twin} and {name} differ only in letter case, so they could share a file. Rename one."
            )
    return problems
