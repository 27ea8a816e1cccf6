"""The end of ``--modelgate-audit``: joins the trials of checks with the same predictions, and words them."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import NamedTuple, get_args

from .._common.text import one_line
from .._records import AuditRecord, CheckRecord, was_meant_to_break
from .._records.trials import FaultKind, Trial, Trials
from .._reports.report import Report

_NO_TRIALS = "it has no rows of predictions, or its shard ran without --modelgate-audit"


class _Audited(NamedTuple):
    """A check on which faults were tried."""

    check: CheckRecord
    trials: Trials


def conclude_audit(report: Report) -> None:
    """Give each check its ``audit``. The run fails for any gates that pass a constant prediction."""
    checks = [check for check in report.checks if check["gates"] and not was_meant_to_break(check)]
    audited = []
    for check in checks:
        trials = check.get("trials")
        if trials and not trials["why_not"]:
            audited.append(_Audited(check, trials))
        else:
            check["audit"] = [_not_audited(check, why=trials["why_not"] if trials else _NO_TRIALS)]
    # One test's gates may catch what another's let pass, so checks of the same predictions share one audit.
    for together in _by_predictions(audited):
        audit = list(_audit([member.trials for member in together]))
        for member in together:
            member.check["audit"] = audit
        passes_a_constant = any(record["fault"] == "constant" and not record["caught"] for record in audit)
        if passes_a_constant:
            report.problems.append(_constant_problem(together[0].check))


def _not_audited(check: CheckRecord, why: str) -> AuditRecord:
    """Return the record that says why no fault was tried on a check's gates."""
    names = ", ".join(dict.fromkeys(one_line(gate["name"]) for gate in check["gates"]))
    message = f"The check of {names} was not audited, as {why}."
    return {"fault": "all", "caught": None, "has_miss": False, "message": message}


def _constant_problem(check: CheckRecord) -> str:
    """Return the problem of gates that pass a constant prediction. It names their model, or else the test."""
    name = "@".join(filter(None, [check["model"], check["case"]])) or check["test"]
    return f"--modelgate-audit: the gates of {one_line(name)} pass a model that ignores its input."


def _by_predictions(audited: Sequence[_Audited]) -> list[list[_Audited]]:
    """Return the checks in lists, with one list for each model's predictions."""
    lists: list[list[_Audited]] = []
    for new in audited:
        joined = [new]
        # A check may merge several lists: one that has both labels and scores links a list of checks that
        # have only those labels to a list of checks that have only those scores.
        for known in list(lists):
            members = [*known, *joined]
            if _agree(members) and any(_are_related(new, member) for member in known):
                lists = [other for other in lists if other is not known]
                joined = members
        lists.append(joined)
    return lists


def _agree(members: Sequence[_Audited]) -> bool:
    """Return whether the model, the truth and each kind of prediction are the same in all that have them."""
    # A check without a model must not link two models, or one's gates would vouch for the other.
    named = [member.check for member in members if member.check["model"]]
    if len({(check["model"], check["case"]) for check in named}) > 1:
        return False
    digests = [member.trials["digests"] for member in members]
    merged = {kind: digest for by_kind in digests for kind, digest in by_kind.items()}
    return all(by_kind.items() <= merged.items() for by_kind in digests)


def _are_related(first: _Audited, second: _Audited) -> bool:
    """Return whether two checks that ``_agree`` are of one model.

    Unless both name it, they must share a kind of prediction, or be in the same test.
    """
    check, other = first.check, second.check
    if check["model"] and other["model"]:
        return True
    shared_predictions = (first.trials["digests"].keys() & second.trials["digests"].keys()) - {"truth"}
    return bool(shared_predictions) or check["test"] == other["test"]


def _audit(of_checks: Sequence[Trials]) -> Iterator[AuditRecord]:
    """Yield a record for each kind of fault that was tried. One check that catches a fault is enough."""
    by_words: dict[str, Trial] = {}
    for trials in of_checks:
        for trial in trials["tried"]:
            # The words name a fault across checks, but one may have True and False where another has 1 and 0.
            words = trial["words"].replace("True", "1").replace("False", "0")
            if trial["caught"] or words not in by_words:
                by_words[words] = trial
    for kind in get_args(FaultKind):
        tried = [trial for trial in by_words.values() if trial["kind"] == kind]
        if tried:
            yield _of_rows(tried) if kind == "rows" else _of_kind(kind, tried)


def _miss_message(trial: Trial) -> str:
    return f"A model that {trial['words']} passes. {trial['remedy']}"


def _of_rows(tried: Sequence[Trial]) -> AuditRecord:
    """Return the record of the faults that fail on a share of the rows.

    It names the largest share that was missed, and the smallest share from which on all were caught.
    """
    by_size = sorted(tried, key=lambda trial: trial["size"])
    missed = [trial for trial in by_size if not trial["caught"]]
    above_all_misses = by_size[by_size.index(missed[-1]) + 1 :] if missed else by_size
    if not above_all_misses:
        return {"fault": "rows", "caught": False, "has_miss": True, "message": _miss_message(missed[-1])}
    message = f"A model that {above_all_misses[0]['words']} is caught."
    if missed:
        message += f" One that {missed[-1]['words']} passes. {missed[-1]['remedy']}"
    return {"fault": "rows", "caught": True, "has_miss": bool(missed), "message": message}


def _of_kind(kind: FaultKind, tried: Sequence[Trial]) -> AuditRecord:
    """Return the record of one kind of fault: the largest that was missed, or else the smallest caught."""
    if missed := [trial for trial in tried if not trial["caught"]]:
        largest = max(missed, key=lambda trial: trial["size"])
        return {"fault": kind, "caught": False, "has_miss": True, "message": _miss_message(largest)}
    # A size counts the rows that a fault touches, so all constant models tie. Then the last tried is named.
    smallest = min(reversed(tried), key=lambda trial: trial["size"])
    message = f"A model that {smallest['words']} is caught"
    # The trials of "time" overlap, as each fails from some moment to the end. So they are not "other" times.
    if len(tried) > 1 and kind != "time":
        message += f". So is every other {kind} that was tried, of {len(tried):,} in all"
    return {"fault": kind, "caught": True, "has_miss": False, "message": f"{message}."}
