"""What could be wrong with a model though its gates pass: weak gates, and the faults that an audit put in."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from .._common.text import counted, quoted, slice_name
from .._records import AuditRecord, CheckRecord, GateRecord
from .verdicts import GateVerdict, gate_groups, name_of_test, title_of

_MOST_DESCRIBED_GATES = 3  # a model's further weak gates are only named
_MOST_TITLES = 2  # the names in an audit's title, before "and 3 more"
# The word for each value of a record's "caught", in the order in which reports list them.
_AUDIT_OUTCOMES = {False: "missed", None: "not audited", True: "caught"}


class WeakModel(NamedTuple):
    """A model with *weak* gates: baseline gates that passed without proof, and leave a large loss open."""

    title: str
    verdicts: list[GateVerdict]  # the weak ones

    @property
    def claim(self) -> str:
        """Return its weak gates in words, as in "f1 could be up to 0.31 worse (40%)"."""
        by_gate = [group.verdicts for group in gate_groups(self.verdicts)]
        clauses = [_left_open(verdicts) for verdicts in by_gate[:_MOST_DESCRIBED_GATES]]
        if others := by_gate[_MOST_DESCRIBED_GATES:]:
            titles = dict.fromkeys(verdicts[0].gate["detail"]["title"] for verdicts in others)
            clauses.append(f"also weak: {', '.join(titles)}")
        return "; ".join(clauses)

    @property
    def remedy(self) -> str:
        return "Test on more rows, or set a firm limit near the value, such as a min or a max."

    @property
    def message(self) -> str:
        return f"{self.claim}. {self.remedy}"


def weak_models_of(verdicts: Iterable[GateVerdict]) -> list[WeakModel]:
    """Return each model that has a weak gate, in the order of the tests."""
    by_title = defaultdict(list)
    for verdict in verdicts:
        if verdict.is_weak:
            by_title[title_of(verdict.check)].append(verdict)
    return [WeakModel(title, weak) for title, weak in by_title.items()]


def _left_open(verdicts: Sequence[GateVerdict]) -> str:
    """Return, in words, the largest loss that one gate cannot rule out in its weak slices or classes."""
    gates = [verdict.gate for verdict in verdicts]
    # A weak gate's value is a loss, so the upper end of its interval is the largest possible loss.
    weakest = max(gates, key=lambda gate: gate["high"] or 0.0)
    loss = weakest["detail"].get("left_open") or "could be much worse"
    if len(gates) == 1:
        return f"{_subject(weakest)} {loss}"
    nouns = ("slice", "slices") if weakest["label"] is None else ("class", "classes")
    return f"{_subject(weakest)} {loss}, the weakest of {counted(len(gates), *nouns)}"


def _subject(gate: GateRecord) -> str:
    """Return what a verdict is about, as in "recall of class 'cat' in region=north"."""
    of_class = "" if gate["label"] is None else f" of class {quoted(gate['label'])}"
    in_slice = f" in {slice_name(gate['slice'])}" if gate["slice"] else ""
    return f"{gate['detail']['title']}{of_class}{in_slice}"


def audit_outcome(record: AuditRecord) -> str:
    """Return "missed", "not audited" or "caught"."""
    return _AUDIT_OUTCOMES[record["caught"]]


class Audit(NamedTuple):
    """What the audit found for one model's predictions."""

    checks: list[CheckRecord]  # those that were audited together
    shares_title: bool = False  # another audit is of the same model, with other predictions

    @property
    def title(self) -> str:
        """Return the model's name or, if it has none, its tests' names.

        Where another audit has the same title, the tests tell them apart, as in "spam in test_f1".
        """
        title = _first_names(map(title_of, self.checks))
        tests = _first_names(map(name_of_test, self.checks))
        return f"{title} in {tests}" if self.shares_title and tests != title else title

    @property
    def records(self) -> list[AuditRecord]:
        """Return a record for each kind of fault, the misses first."""
        order = list(_AUDIT_OUTCOMES)
        records = self.checks[0]["audit"]  # every check has the same
        return sorted(records, key=lambda record: order.index(record["caught"]))

    @property
    def misses(self) -> list[AuditRecord]:
        return [record for record in self.records if record["caught"] is False]

    @property
    def blind_spots(self) -> list[AuditRecord]:
        """Return the faults that were missed, were not audited, or were caught only when large enough."""
        return [record for record in self.records if record["caught"] is not True or record["has_miss"]]

    @property
    def passes_constant(self) -> bool:
        """Return whether the gates pass a model that ignores its input, which fails the run."""
        return any(miss["fault"] == "constant" for miss in self.misses)

    @property
    def summary(self) -> str:
        """Return the result in a few words, as in "the gates miss 2 of 5 kinds of fault"."""
        tried = sum(record["caught"] is not None for record in self.records)
        kinds = counted(tried, "kind of fault", "kinds of fault")
        if not tried:
            return "not audited"
        if self.misses:
            return f"the gates miss {len(self.misses)} of {kinds}"
        return f"the gates catch {tried} of {kinds}"


def _first_names(names: Iterable[str]) -> str:
    """Return the first few distinct names, as in "spam, ham and 3 more"."""
    distinct = list(dict.fromkeys(names))
    more = f" and {len(distinct) - _MOST_TITLES:,} more" if len(distinct) > _MOST_TITLES else ""
    return ", ".join(distinct[:_MOST_TITLES]) + more


def audits_of(checks: Iterable[CheckRecord]) -> list[Audit]:
    """Return each audit once, though all checks of the same predictions carry it. The gravest come first."""
    together = defaultdict(list)
    for check in checks:
        if check["audit"]:
            # The same model, case, row count and findings are taken to mean the same predictions.
            findings = str(check["audit"])  # as text, since a list cannot be a key
            together[check["model"], check["case"], check["rows"], findings].append(check)
    audits = [Audit(checks) for checks in together.values()]
    title_counts = Counter(audit.title for audit in audits)
    audits = [audit._replace(shares_title=title_counts[audit.title] > 1) for audit in audits]
    return sorted(audits, key=_gravity, reverse=True)


def _gravity(audit: Audit) -> tuple[bool, int, int]:
    return audit.passes_constant, len(audit.misses), len(audit.blind_spots)
