"""The gates' verdicts in a run: their status, how bad they are, and the order in which reports list them."""

from __future__ import annotations

import math
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from .._common.text import one_line
from .._records import CheckRecord, GateName, GateRecord
from .._spec.model import RULES, Rule

# From the most pressing. "expected" is a broken gate whose test did not fail, as under pytest.raises.
# "accepted" is a broken baseline gate that --modelgate-accept has let through.
STATUSES = ("failed", "warned", "expected", "waived", "accepted", "skipped", "passed")
_ROUNDING = 1e-12  # a shortfall within this of 0 counts as a value that equals its limit
# A close call misses or meets its limit by at most this share of the limit or, for a difference, of the
# reference's value.
_NEAR = 0.05


def source_of(gate: GateRecord | GateName) -> str:
    """Return where a gate stands, as "modelgate.yaml:4"."""
    return f"{gate['file']}:{gate['line']}"


def name_of_test(check: CheckRecord) -> str:
    """Return the name of a check's test, without its file."""
    return one_line(check["test"].partition("::")[2] or check["test"])


def title_of(check: CheckRecord) -> str:
    """Return the name of a check's model, or else of its test, with its case."""
    name = check["model"] or name_of_test(check)
    return f"{name} ({check['case']})" if check["case"] else name


class GateVerdict(NamedTuple):
    """One rule's verdict on one slice and class, with the check that it came from."""

    gate: GateRecord
    check: CheckRecord

    @property
    def status(self) -> str:
        """Return one of ``STATUSES``. A dip within noise counts as passed."""
        if self.is_within_noise:
            return "passed"
        outcome = self.gate["outcome"]
        return "expected" if outcome == "failed" and self.check["test_outcome"] != "failed" else outcome

    @property
    def is_within_noise(self) -> bool:
        """Return whether it misses its limit by no more than ``if_unsure: pass`` excuses."""
        return self.gate["outcome"] == "warned" and bool(self.gate["detail"].get("is_within_noise"))

    @property
    def is_weak(self) -> bool:
        """Return whether it passed, though its data do not rule out a large loss."""
        return self.gate["weak"] and self.status == "passed"

    @property
    def is_close_call(self) -> bool:
        """Return whether its value is so near the limit that noise could have decided the verdict."""
        gate, detail = self.gate, self.gate["detail"]
        if not gate["unsure"] or gate["value"] is None or gate["limit"] is None:
            return False
        if self.is_within_noise or detail.get("left_open"):
            # Only a gate under `if_unsure: pass` has these, and it passes on either side of the limit.
            return False
        # The limit of a difference is often 0, so there the value that it is a difference from is the scale.
        compared = detail.get("compared")
        scale = compared[0] if compared else gate["limit"]  # the first is the reference's value
        return abs(gate["value"] - gate["limit"]) <= _NEAR * abs(scale or 0.0)

    @property
    def tags(self) -> list[str]:
        """Return the words that qualify its status."""
        applies = {
            "weak": self.is_weak,
            "within noise": self.is_within_noise,
            "close call": self.is_close_call,
        }
        return [words for words, is_so in applies.items() if is_so]

    @property
    def rule(self) -> Rule:
        return RULES[self.gate["rule"]]

    @property
    def is_finding(self) -> bool:
        """Return whether it is about a slice that a search found."""
        return "rank" in self.gate["detail"]

    @property
    def shortfall(self) -> float:
        """Return how far the value is beyond its limit, as a share, so that unlike metrics can be ranked.

        It is negative for a value on the good side of its limit.
        """
        gate = self.gate
        value, limit = gate["value"], gate["limit"]
        if value is None or limit is None:
            return math.inf  # a gate that could not be measured ranks as the worst
        miss = limit - value if self.rule.is_floor else value - limit
        # The limit of a difference is often 0, so there the scale is the metric's value on all rows. Unlike
        # a slice's own value, that is the same for all slices, which then rank by the size of their miss.
        scale = limit if self.rule.is_fixed else (self._metric_value or limit)
        share = miss / abs(scale or 1.0)
        # Above a ceiling, the excess is taken as a share of the value and not of the limit. It then stays
        # below 1, like the shortfall of a positive metric from a floor.
        is_ceiling = self.rule.is_fixed and not self.rule.is_floor
        return share / (1 + share) if is_ceiling and share > 0 else share

    @property
    def _metric_value(self) -> float | None:
        """Return the value of the gate's metric, if the check's table of metrics has it."""
        metrics = self.check["metrics"]
        # A gate's name is its key in the YAML file, which differs from its metric's if it sets `metric`.
        estimate = metrics.get(self.gate["name"]) or metrics.get(self.gate["metric"])
        return estimate["value"] if estimate else None

    @property
    def meets_limit(self) -> bool:
        """Return whether the value meets its limit. A gate that asks for proof may be broken even so."""
        if self.gate["outcome"] == "passed":
            return True
        # A value that equals its limit meets it, unless the rule is strict.
        return self.shortfall < (-_ROUNDING if self.rule.is_strict else _ROUNDING)

    @property
    def source(self) -> str:
        """Return where the limit was set: a line of the YAML file, or a test."""
        return source_of(self.gate) if self.gate["line"] else one_line(self.check["test"])


def status_counts(verdicts: Iterable[GateVerdict]) -> dict[str, int]:
    """Return the count of each status that occurs, the most pressing first."""
    counts = Counter(verdict.status for verdict in verdicts)
    return {status: counts[status] for status in STATUSES if counts[status]}


def merge_same_cause(verdicts: Iterable[GateVerdict]) -> list[GateVerdict]:
    """Return the verdicts, merging those of a model that could not be judged for the same reason."""
    by_cause: dict[object, list[GateVerdict]] = defaultdict(list)
    for number, verdict in enumerate(verdicts):
        cause = verdict.gate["detail"].get("cause")
        # A verdict with no cause gets a key of its own, and so stays alone.
        key = (title_of(verdict.check), verdict.status, cause) if cause else number
        by_cause[key].append(verdict)
    merged = []
    for (gate, check), *others in by_cause.values():
        if others:
            gates = [gate, *(other.gate for other in others)]
            titles = ", ".join(dict.fromkeys(stopped["detail"]["title"] for stopped in gates))
            message = f"{len(gates):,} gates ({titles}) {gate['detail']['cause']}"
            # The first gate stands for all, so what is only its own goes: its cutoff, slice and class.
            detail = gate["detail"] | {"title": titles, "cutoff": None}
            gate = {**gate, "message": message, "slice": None, "label": None, "detail": detail}
        merged.append(GateVerdict(gate, check))
    return merged


def worst_first(verdicts: Iterable[GateVerdict]) -> list[GateVerdict]:
    """Return the verdicts by falling shortfall. A search's findings keep its order among themselves."""
    ranked = sorted(verdicts, key=lambda verdict: -verdict.shortfall)
    positions_by_search = defaultdict(list)
    for position, verdict in enumerate(ranked):
        if verdict.is_finding:
            gate = verdict.gate
            search = id(verdict.check), gate["name"], gate["rule"], gate["line"]
            positions_by_search[search].append(position)
    # The findings of each search swap among the positions that they hold.
    for positions in positions_by_search.values():
        findings = sorted((ranked[position] for position in positions), key=_search_rank)
        for position, finding in zip(positions, findings, strict=True):
            ranked[position] = finding
    return ranked


def _search_rank(verdict: GateVerdict) -> int:
    """Return a finding's position in its search. All other verdicts tie at 0."""
    return verdict.gate["detail"].get("rank", 0)


@dataclass
class GateGroup:
    """The verdicts of one gate: mostly one on the whole, or else one on each slice or class.

    A disparity has both. So has a gate that fails as a whole because no slice reaches ``min_rows``.
    The parts of either are its skipped slices.
    """

    whole: GateVerdict | None = None  # on the gate as a whole, if there is one
    parts: list[GateVerdict] = field(default_factory=list)  # on its slices or classes

    @property
    def verdicts(self) -> list[GateVerdict]:
        return [self.whole, *self.parts] if self.whole else self.parts

    @property
    def worst(self) -> GateVerdict:
        """The most urgent verdict. It need not be the first, as a search keeps its findings' order."""
        return min(self.verdicts, key=_urgency)


def _is_part(verdict: GateVerdict) -> bool:
    """Return whether it is about one slice or class of its gate."""
    gate = verdict.gate
    if verdict.rule.against == "slices":
        # A disparity is one verdict on all of its slices. Only a skipped slice has one of its own.
        return verdict.status == "skipped"
    is_one_of_slices = bool(gate["slice"] and gate["detail"].get("by"))  # `where` alone gives a slice too
    return is_one_of_slices or verdict.is_finding or gate["label"] is not None


def _gate_key(verdict: GateVerdict) -> object:
    """Return a key that the verdicts of one gate share."""
    gate = verdict.gate
    scope = [gate["detail"].get("by"), gate["detail"].get("where"), verdict.is_finding]
    is_disparity = verdict.rule.against == "slices"
    label = gate["label"] if is_disparity else None  # each class's disparity counts as a gate of its own
    return id(verdict.check), gate["name"], gate["rule"], gate["line"], str(scope), label


def _urgency(verdict: GateVerdict) -> tuple[bool, int, bool, float]:
    """Return a key that sorts by status, in the order of ``STATUSES`` but with skipped ones last.

    Within a status, weak verdicts come first, and then the largest shortfall.
    """
    status = verdict.status
    return status == "skipped", STATUSES.index(status), not verdict.is_weak, -verdict.shortfall


def gate_groups(verdicts: Iterable[GateVerdict]) -> list[GateGroup]:
    """Return a group for each gate. Broken gates come first, from the worst. The others keep their order."""
    groups: list[GateGroup] = []
    latest: dict[object, GateGroup] = {}
    for verdict in verdicts:
        key, is_part = _gate_key(verdict), _is_part(verdict)
        # Two gates may share a key, as two limits on one line of YAML do. So a second verdict on the whole
        # starts another group.
        if key not in latest or (latest[key].whole and not is_part):
            groups.append(GateGroup())
            latest[key] = groups[-1]
        if is_part:
            latest[key].parts.append(verdict)
        else:
            latest[key].whole = verdict
    for group in groups:
        group.parts.sort(key=lambda verdict: (_search_rank(verdict), _urgency(verdict)))

    broken: list[GateGroup] = []
    others: list[GateGroup] = []
    for group in groups:
        if group.worst.status in ("failed", "warned"):
            broken.append(group)
        else:
            others.append(group)
    broken.sort(key=lambda group: _urgency(group.worst))
    return broken + others


def split_worst(verdicts: Sequence[GateVerdict], most: int) -> tuple[list[GateVerdict], list[GateVerdict]]:
    """Return up to ``most`` of the worst verdicts, and then the rest.

    If not all fit, each gate gets an equal share, so that one gate's slices cannot crowd out another gate.
    """
    ranked = worst_first(verdicts)
    groups = gate_groups(ranked)
    per_gate = most if len(verdicts) <= most else max(1, most // len(groups))
    shortlist = [verdict for group in groups for verdict in group.verdicts[:per_gate]]
    worst = worst_first(shortlist)[:most]
    taken = set(map(id, worst))
    return worst, [verdict for verdict in ranked if id(verdict) not in taken]
