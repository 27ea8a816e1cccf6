"""Granting the checks' wishes for their stored baselines, once every test's outcome is known."""

from __future__ import annotations

import base64
from collections.abc import Mapping, Sequence

from .._baselines.folder import baseline_name, write_baseline
from .._records import CheckRecord, Recording
from .._run import Run, shown_path
from .._text import listed, one_line


def grant_recordings(
    run: Run, checks: Sequence[CheckRecord], spoiled: Mapping[str, str]
) -> tuple[list[str], list[str]]:
    """Write what may be written. ``spoiled`` gives a model's failed test that left no check of it.

    Returns what happened to each baseline, and the problems that fail the run.
    """
    by_name: dict[str, list[CheckRecord]] = {}
    for check in checks:
        if check["model"]:
            by_name.setdefault(baseline_name(check["model"], check["case"]), []).append(check)
    notes: list[str] = []
    problems = _letter_case_problems(list(by_name))
    granted: list[Recording] = []
    for name, group in by_name.items():
        if not any(check["recording"] for check in group):
            continue
        # A broken check in a passing test was expected, as in pytest.raises, and is not the model's.
        wishes = [(check["recording"], check) for check in group if check["recording"] and check["passed"]]
        if wishes and all(wish["action"] == "abstain" for wish, _ in wishes):
            is_owed = any(gate["outcome"] == "accepted" for _, check in wishes for gate in check["gates"])
            (problems if is_owed else notes).append(f"{name} was not recorded: {wishes[0][0]['note']}")
            continue
        wishes = [(wish, check) for wish, check in wishes if wish["action"] != "abstain"]
        tests = {
            (wish["action"], wish["summary"]): check["test"]
            for wish, check in wishes
            if wish["action"] != "keep"
        }
        failed = [check["test"] for check in group if check["test_outcome"] == "failed"]
        failed += [check["test"] for _, check in wishes if check["test_outcome"] != "passed"]
        failed += filter(None, [spoiled.get(group[0]["model"] or "")])
        reasons = [f"{one_line(test)} did not pass" for test in failed]
        reasons += (
            [wish["note"] for wish, _ in wishes if wish["action"] == "keep"] if wishes else ["a gate failed"]
        )
        if len(tests) > 1:
            problems.append(
                f"{name} has different predictions in {listed(dict.fromkeys(tests.values()))}, and "
                "only one set can "
                "be its baseline. Give each a case= of its own, or fix the training's seed. "
                "No baseline was written."
            )
        elif reasons:
            notes.append(f"{name} was not recorded: {reasons[0]}")
        elif wishes[0][0]["action"] == "unchanged":
            notes.append(f"{name} is unchanged")
        else:
            granted.append(wishes[0][0])
    wished = {check["model"] for check in checks if check["recording"]}
    notes += [
        f"{name} was not recorded: no test compared it with a stored baseline"
        for name in sorted(run.accept - wished)
    ]
    if run.update and not wished:
        notes.append("there was nothing to record: no test compared a model with a stored baseline")
    for wish in () if problems else granted:
        file = shown_path(run.baselines / f"{wish['name']}.json")
        try:
            write_baseline(
                run.baselines, wish["name"], wish["summary"], base64.b64decode(wish["predictions"])
            )
            notes.append(f"{wish['name']} was recorded in {file} ({wish['note']})")
        except OSError as error:
            problems.append(
                f"{file} could not be written: {one_line(error.strerror)}. Mend that, and run this again."
            )
    return notes, problems


def _letter_case_problems(names: Sequence[str]) -> list[str]:
    first: dict[str, str] = {}
    return [
        f"{first[name.casefold()]} and {name} differ only in letter case, so they could share a file. "
        "Rename one."
        for name in names
        if first.setdefault(name.casefold(), name) != name
    ]
