"""Gathers the checks of the same predictions into one card, so that a report shows those predictions once."""

from __future__ import annotations

import base64
import hashlib
import math
import re
import zlib
from collections import Counter, defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple, cast
from urllib.parse import quote

from .._common.text import one_line
from .._records import CheckDetail, CheckRecord, GateName
from .._records.charts import Chart
from .blind_spots import Audit
from .metric_rows import MetricRow, TableMetric, metric_row
from .report import Report
from .verdicts import GateVerdict, status_counts, title_of

_LOOK_BACK = 50  # a check is compared with only so many cards, or a thousand checks would be slow
_MOST_CHARTS = 24  # on one card
_MOST_MARKERS = 6  # on one plot
_LONGEST_FILE_NAME = 60  # characters, of the part that comes from the title
# Checks share a card only if they agree on these fields of their detail.
_IDENTITY = ("task", "confidence", "truth", "fold_count", "groups", "stretches", "runs")


class RowFile(NamedTuple):
    """A CSV file of the rows that got worse."""

    name: str
    rows: int
    worse_rows: int  # how many got worse, listed or not
    loss_name: str | None  # the number that got worse, if it has a name
    packed: str  # the content, compressed and in Base64

    @property
    def content(self) -> bytes:
        return zlib.decompress(base64.b64decode(self.packed))


@dataclass
class Card:
    """One model's predictions, with the verdicts, metrics and charts of every check of them."""

    first: CheckRecord  # the first check that was added
    anchor: str  # its id on the page, for links
    verdicts: list[GateVerdict] = field(default_factory=list)
    tests: dict[str, None] = field(default_factory=dict)  # a set that keeps its order
    metrics: dict[str, TableMetric] = field(default_factory=dict)
    detail: CheckDetail = field(default_factory=lambda: CheckDetail())
    charts: dict[str, Chart] = field(default_factory=dict)  # by title
    digests: dict[str, int] = field(default_factory=dict)  # a checksum of each kind of prediction
    unchecked: list[GateName] = field(default_factory=list)  # its model's gates that no test applied
    files: dict[str, RowFile] = field(default_factory=dict)  # by content, so that equal files count once
    undrawn: set[str] = field(default_factory=set)  # the titles of the charts that it has no room for
    audits: list[Audit] = field(default_factory=list)

    def add(self, check: CheckRecord) -> None:
        """Add a check. What the card already has stays, unless this is its first check with a baseline.

        That check's detail and charts win, as they can show both models.
        """
        self.verdicts += [GateVerdict(gate, check) for gate in check["gates"]]
        self.tests[check["test"]] = None
        for name, new in _metrics(check).items():
            old = self.metrics.get(name)
            self.metrics[name] = new if old is None else old.completed_by(new)
        detail = check["detail"]
        self.digests |= detail.get("digests", {})
        brings_baseline = bool(detail.get("baseline_rows") and not self.detail.get("baseline_rows"))
        self.detail = _merged(detail, self.detail) if brings_baseline else _merged(self.detail, detail)
        for chart in detail.get("charts", ()):
            self._add_chart(chart, brings_baseline)
        file = detail.get("worse_rows")
        if file and file["packed"] not in self.files:
            name = _file_name(title_of(check), identity=f"{self.anchor} {len(self.files)}")
            self.files[file["packed"]] = RowFile(name, **file)

    def _add_chart(self, chart: Chart, brings_baseline: bool) -> None:
        """Keep one chart of each title, with the markers of all plots that also share its caption."""
        title = chart["title"]
        known = self.charts.get(title)
        if known is None:
            if len(self.charts) < _MOST_CHARTS:
                self.charts[title] = chart
            else:
                self.undrawn.add(title)
            return
        replaces_known = brings_baseline or chart["priority"] > known["priority"]
        kept = chart if replaces_known else known
        are_alike = chart["caption"] == known["caption"]
        # `kept` is one of the other two, and is tested for the type checker.
        if are_alike and kept["kind"] == "plot" and known["kind"] == "plot" and chart["kind"] == "plot":
            # Markers stay in the order in which they came. Of two with one name, the kept chart's wins.
            markers = known["markers"] | chart["markers"] | kept["markers"]
            first_markers = list(markers.items())[:_MOST_MARKERS]
            kept = kept.copy()  # the check's own record must stay as it is
            kept["markers"] = dict(first_markers)
        self.charts[title] = kept

    def has_same_predictions(self, check: CheckRecord) -> bool:
        """Return whether a check is of this card's predictions.

        Every digest and value that both have must agree, and they must share a value, a model or a test.
        Digests alone are not enough, as they agree too where the two checks have none in common.
        The caller has already made sure that both name the same model, or that neither names one.
        """
        digests = check["detail"].get("digests", {})
        if any(self.digests.get(name, digest) != digest for name, digest in digests.items()):
            return False
        pairs = [
            (ours, theirs)
            for name, metric in _metrics(check).items()
            if name in self.metrics
            for ours, theirs in zip(self.metrics[name].values, metric.values, strict=True)
            if ours is not None and theirs is not None
        ]
        is_related = bool(pairs or check["model"]) or check["test"] in self.tests
        return is_related and all(math.isclose(*pair, rel_tol=1e-9) for pair in pairs)

    @property
    def failures(self) -> list[GateVerdict]:
        return [verdict for verdict in self.verdicts if verdict.status == "failed"]

    @property
    def title(self) -> str:
        """Return the model's name. Without one, a test names the card: the first that failed, if any did."""
        failures = self.failures
        return title_of(failures[0].check if failures else self.first)

    @cached_property
    def counts(self) -> dict[str, int]:
        """Return the count of each status, the most pressing first, and then that of unchecked gates."""
        counts = status_counts(self.verdicts)
        if self.unchecked:
            counts["unchecked"] = len(self.unchecked)
        return counts

    @property
    def status(self) -> str:
        """Return its most pressing status. Skipped slices do not count, as the gate asked to skip them."""
        pressing = (status for status in self.counts if status not in ("skipped", "passed"))
        return next(pressing, "passed" if "passed" in self.counts else "skipped")

    @cached_property
    def metric_rows(self) -> list[MetricRow]:
        """Return the table of metrics: those with a broken gate, other gated ones, and then the rest."""
        gated: dict[str, None] = {}
        for verdict in [*self.failures, *self.verdicts]:
            gate = verdict.gate
            # A gate's row is under the most specific of its names that the table has.
            names = gate["detail"].get("title"), gate["name"], gate["metric"]
            if name := next((name for name in names if name in self.metrics), None):
                gated[name] = None
        others = [name for name in self.metrics if name not in gated]
        return [metric_row(name, self.metrics[name], is_gated=name in gated) for name in [*gated, *others]]


def _merged(preferred: CheckDetail, other: CheckDetail) -> CheckDetail:
    """Return the preferred detail, with the other's values where its own are absent or empty."""
    filled = {key: value for key, value in preferred.items() if value or key not in other}
    return cast(CheckDetail, {**other, **filled})


def _metrics(check: CheckRecord) -> dict[str, TableMetric]:
    """Return the metrics that have a row in the check's table, by name."""
    facts = check["detail"].get("metrics", {})
    variants = check["detail"].get("variants", {})  # the metrics that a gate gives options of its own
    return {
        name: TableMetric(estimate, facts[name], is_variant=name in variants)
        for name, estimate in (check["metrics"] | variants).items()
        if name in facts
    }


def _file_name(title: str, identity: str) -> str:
    """Return a name that any file system takes. A digest of ``identity`` keeps like titles apart."""
    words = "-".join(re.findall(r"[a-z0-9_]+", title.lower()))[:_LONGEST_FILE_NAME].rstrip("-") or "model"
    return f"worse-{words}-{hashlib.sha256(identity.encode()).hexdigest()[:10]}.csv"


def _owner(check: CheckRecord) -> tuple[str, str | None]:
    """Return the check's model, or else its test, and its case."""
    return check["model"] or check["test"], check["case"]


def _new_anchor(check: CheckRecord, taken: Counter[str]) -> str:
    """Return an id for a card. It is made of names, so that a link still holds in the next run.

    ``taken`` counts how often each id was asked for, and this adds to it.
    """
    anchor = "model-" + "@".join(quote(one_line(name), safe="/:") for name in _owner(check) if name)
    if check["model"] and taken[anchor]:  # a model's further cards are told apart by their tests
        anchor += "+" + quote(one_line(check["test"]), safe="/:")
    taken[anchor] += 1
    return anchor if taken[anchor] == 1 else f"{anchor}+{taken[anchor]}"


def cards_of(report: Report) -> list[Card]:
    """Return the failed cards, from the worst, and then the others in the order of their tests.

    This also writes into each check's record the ``anchor`` of its card, by which the page links to it.
    """
    cards: list[Card] = []
    by_identity: dict[str, list[Card]] = defaultdict(list)
    by_owner: dict[object, Card] = {}
    anchors: Counter[str] = Counter()
    # A check with no detail, as of bare scores or of leakage, has no predictions to match. Such checks come
    # last, and join the latest card of their model or test.
    for check in sorted(report.checks, key=lambda check: not check["detail"]):
        identity = [check["model"], check["case"], check["rows"], *map(check["detail"].get, _IDENTITY)]
        alike = by_identity[str(identity)]  # the cards that it may belong to
        if check["detail"]:
            recent = reversed(alike[-_LOOK_BACK:])
            card = next((card for card in recent if card.has_same_predictions(check)), None)
        else:
            card = by_owner.get(_owner(check))
        if card is None:
            card = Card(check, _new_anchor(check, anchors))
            card.unchecked = report.unchecked_by_model.get(check["model"] or "", [])
            cards.append(card)
            alike.append(card)
        by_owner[_owner(check)] = card
        card.add(check)
        check["anchor"] = card.anchor
    by_anchor = {card.anchor: card for card in cards}
    for audit in report.audits:
        for anchor in {check["anchor"] for check in audit.checks}:
            by_anchor[anchor].audits.append(audit)
    return sorted(cards, key=lambda card: -_worst_shortfall(card))


def _worst_shortfall(card: Card) -> float:
    """Return how far the card's worst gate is beyond its limit, or minus infinity if none failed."""
    return max((verdict.shortfall for verdict in card.failures), default=-math.inf)


def model_count(cards: Iterable[Card]) -> int:
    """Return how many models the cards are of. Each case counts, as does each test with no model."""
    return len({_owner(card.first) for card in cards})


def failed_models(cards: Iterable[Card]) -> list[Card]:
    """Return the first failed card of each model."""
    first: dict[object, Card] = {}
    for card in cards:
        if card.status == "failed":
            first.setdefault(_owner(card.first), card)
    return list(first.values())
