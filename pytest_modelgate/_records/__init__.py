"""The records that tests send to the controller and the reports, as plain JSON.

The controller is pytest's main process, where xdist's workers report. A "detail" field holds what only the
reports display: no verdict depends on it.
"""

from __future__ import annotations

from collections.abc import Sequence
from enum import IntEnum, auto
from typing import Any, Literal, TypeAlias, TypedDict

from .._common.text import one_line
from .charts import Chart
from .suggestions import Suggestion
from .trials import Trials

# "skipped" is a slice or class that is too small to judge. An "accepted" gate is let through as today's
# predictions become the baseline, by --modelgate-accept or as the first. A waiver covers a "waived" one.
Outcome: TypeAlias = Literal["passed", "failed", "warned", "skipped", "accepted", "waived"]

SourceLine: TypeAlias = tuple[str, int]  # a file and a line


class ComparedSlice(TypedDict):
    """One of the slices between which ``max_disparity`` measures the gap."""

    slice: dict[str, Any] | None
    support: str  # how many rows it has, in words
    value: float
    interval: Sequence[float] | None


class GateDetail(TypedDict, total=False):
    """What reports show of a verdict besides its public fields. A key is absent where it does not apply."""

    title: str  # the gate's name in messages, as in "macro f1 (at cutoff 0.5)"
    unit: str
    greater_is_better: bool | None
    by: Sequence[str]  # the columns that slice it
    where: str  # its filter, in words
    cutoff: float | None  # on the scores. None if it has none, or one that is found from the data
    claim: str  # a message reads "claim (evidence)", and this is its first part
    grounds: str  # the part of its message within the parentheses
    remarks: list[str]  # sentences that were added to its message
    cause: str  # why it could not be judged. Reports join the gates that share a cause
    support: str  # how many rows it has, in words
    needs: str  # how many rows `min_rows` asks for, in words
    baseline: float  # the baseline's value, which reports show beside a `min` or a `max`
    compared: Sequence[float]  # the two values whose difference it judges, the reference's first
    slices: list[ComparedSlice]
    rank: int  # of a slice that `search` found: its position among them, from 0
    # The loss that a baseline gate that passed cannot rule out, as in "could be up to 0.031 worse (13%)".
    left_open: str
    is_within_noise: bool  # it is "warned" only because `if_unsure: pass` excused its dip
    is_count: bool  # its value is a number of rows, as in a check for leakage


class EstimateRecord(TypedDict):
    """A metric's value and interval."""

    value: float | None  # None where the metric is undefined, and `note` then says why
    low: float | None
    high: float | None
    note: str


class BaselineChange(TypedDict):
    """How a metric differs from the baseline's, on the rows that both models have."""

    baseline: float
    paired_value: float  # the candidate's value on those rows
    change: float  # the candidate's value less the baseline's, both absolute if the metric `is_absolute`
    interval: Sequence[float] | None  # of the change


class MetricFacts(TypedDict):
    """What the table of metrics says of one, besides its estimate."""

    metric: str  # its name in the catalogue
    meaning: str
    unit: str
    greater_is_better: bool | None
    is_absolute: bool  # gates judge its absolute value, as that of bias
    average: str | None  # how its classes are averaged, as "macro", or else the one class that it is about
    options: str  # the options that change what it measures, such as k, in words
    where: str  # the filter on its rows, in words
    cutoff: float | None  # on the scores. None if it has none, or one that is found for `target`
    target: str | None  # what a cutoff was found for, as in "fpr 5%"
    train: float | None  # its value on the training rows
    against_baseline: BaselineChange | None


class PackedFile(TypedDict):
    """The CSV file of the rows that got worse."""

    rows: int  # how many it lists
    worse_rows: int  # how many got worse, listed or not
    loss_name: str | None  # the number that got worse, if it has a name
    packed: str  # the content, compressed and in Base64


class CheckDetail(TypedDict, total=False):
    """What a check's card shows besides its gates. It is empty if a test's check has nothing to draw."""

    description: str | None
    task: str | None
    confidence: float
    row_noun: Sequence[str]  # what a row is called, in the singular and the plural
    groups: int | None  # how many groups the intervals treat as clusters
    stretches: int | None  # how many stretches of time they treat as clusters
    runs: int  # how many training runs the candidate has
    old_runs: int | None  # how many training runs its baseline has
    fold_count: int  # of a cross-validation
    truth: list[float] | None  # `Task.truth_summary`. Checks share a card only if theirs are equal
    digests: dict[str, int]  # a checksum of each kind of prediction, to tell checks apart
    metrics: dict[str, MetricFacts]
    variants: dict[str, EstimateRecord]  # by title, the metrics that a gate gives options of its own
    baseline_rows: int | None  # how many of the baseline's rows the candidate has too
    gone_rows: int | None  # how many of the baseline's rows the candidate lacks
    broken_rows: list[int | str]  # the first rows that got worse, each by its position or its test's name
    fixed_rows: list[int | str]  # the same for the rows that got better
    worse_rows: PackedFile | None
    charts: list[Chart]
    left_out: list[str]  # sentences on the lists of rows that the card has no room for


class RankedCandidate(EstimateRecord):
    """One candidate of a selection."""

    name: str


class SelectionDetail(TypedDict):
    """What the page shows of a selection."""

    candidates: list[RankedCandidate]  # the best first
    unit: str
    average: str | None
    folds: int
    rows: int


class HistoryEntry(TypedDict):
    """A stored baseline at one commit."""

    commit: str
    time: str  # in ISO 8601
    metrics: dict[str, float]


class OldGateRecord(TypedDict):
    """Whether today's predictions fail a gate as the commit of ``--modelgate-against`` has it."""

    name: str
    rule: str
    line: int | None  # in that commit's YAML file
    fails: bool


class FromTest(TypedDict, total=False):
    """Which test a record came from. The controller and the reports add these fields."""

    test: str
    test_outcome: Literal["passed", "failed", "xfailed", "skipped"]
    source_line: SourceLine
    history: list[HistoryEntry]  # of a check's stored baseline, oldest first
    anchor: str  # of its section in the HTML report
    old_gates: list[OldGateRecord]  # only if the model's gates differ from those of --modelgate-against
    trials: Trials | None  # what the audit tried. The controller sums it up as CheckRecord's "audit"


class GateRecord(TypedDict):
    """One gate's verdict, on one slice or class."""

    name: str
    metric: str
    rule: str
    limit: float | None
    slice: dict[str, Any] | None
    label: Any  # its class, or None if it is not about one
    rows: int | None  # how many its slice has
    positives: int | None  # how many of those are positive, if `min_rows` counts positives
    value: float | None  # what the rule limits: the metric's value, or else a loss, a gain or a gap
    low: float | None
    high: float | None
    unsure: bool  # the limit lies inside the interval
    weak: bool  # it is a baseline gate that let a loss pass as noise, and cannot rule out a large one
    outcome: Outcome
    message: str
    file: str | None  # with `line`, where the YAML file sets it. None for a limit in a test's code
    line: int | None
    detail: GateDetail


class BaselineProposal(TypedDict):
    """What a check proposes to do with its stored baseline. Only the controller writes files."""

    name: str
    # "keep" vetoes a new baseline. "abstain" leaves it to other checks, as this one lacks some input.
    action: Literal["write", "unchanged", "keep", "abstain"]
    summary: str  # the content of the baseline's JSON file
    predictions: str  # the content of its .npz file, in Base64
    note: str  # a remark on the action, such as why the old baseline is kept
    # Another pytest session may replace the stored baseline meanwhile. `compared_with` lets the controller
    # notice that, and `directions` lets it keep the better of the two.
    compared_with: str  # the SHA-256 of the predictions that it was compared with, or ""
    # For each metric that a baseline gate holds: 1 where higher is better, -1 lower, 0 nearer to zero.
    # None where the summary's metrics cannot tell which of two baselines is better, as with slices.
    directions: dict[str, int] | None


class Gravity(IntEnum):
    """How grave a change is. The reports list changes in this order."""

    MODEL_REMOVED = auto()
    OLD_GATE_BROKEN = auto()  # today's model fails the gate as it was before the change
    BASELINE_EASIER = auto()
    GATE_REMOVED = auto()  # a gate is gone, or a table under the model's `data`
    EASIER = auto()  # in any other way
    NOT_EASIER = auto()


class ChangeRecord(TypedDict):
    """How a gate, a setting or a baseline differs from the commit of ``--modelgate-against``."""

    model: str
    name: str
    easier: bool  # the change lets a worse model pass
    message: str
    gravity: int  # a Gravity, as a plain number for xdist to send


def change_record(model: str, name: str, message: str, gravity: Gravity) -> ChangeRecord:
    """Return the record of one change, as the reports list it."""
    return {
        "model": model,
        "name": name,
        "easier": gravity is not Gravity.NOT_EASIER,
        "message": one_line(message),
        "gravity": int(gravity),
    }


class AuditRecord(TypedDict):
    """Whether a model's gates catch one kind of fault, which ``--modelgate-audit`` put in on purpose."""

    fault: Literal["constant", "rows", "slice", "group", "class", "time", "all"]  # "all" if none was tried
    caught: bool | None  # None where the input could not be damaged, and so was not audited
    message: str  # one or two whole sentences. A miss names the gate that would catch it
    has_miss: bool  # some size of this fault passes, even if larger ones are caught


class ChangedRowsRecord(TypedDict):
    """The rows that are worse than in the baseline, or those that are better."""

    count: int
    ids: list[int | str]  # the first of these rows, each by its position or its test's name


class CheckRecord(FromTest):
    """One check of a model: its gates, its metrics and what the reports draw."""

    model: str | None
    case: str | None
    rows: int | None
    passed: bool
    metrics: dict[str, EstimateRecord]
    gates: list[GateRecord]
    broken: ChangedRowsRecord | None  # the rows that are worse than in the baseline
    fixed: ChangedRowsRecord | None  # the rows that are better
    detail: CheckDetail
    recording: BaselineProposal | None  # what an update is to do with its stored baseline
    warnings: list[str]  # about input that looks wrong, but may be intended
    replacement: ChangeRecord | None  # how the checkout's baseline differs from that of --modelgate-against
    suggestion: Suggestion | None
    stored_baseline: str | None  # the name of the stored baseline that its gates asked for
    unrecorded_gain: str  # what is proven better than the checkout's baseline, if an update would record it
    audit: list[AuditRecord]  # empty without --modelgate-audit


class SelectionRecord(FromTest):
    """One call of ``modelgate.select``."""

    metric: str
    winner: str
    ranking: list[RankedCandidate]  # for report.json. The page reads the same list in `detail`
    detail: SelectionDetail


class ErrorRecord(FromTest):
    """A test that ended in an ``InputError``."""

    message: str


class RecordedRow(TypedDict):
    """One call of ``modelgate.record``."""

    model: str
    case: str | None
    id: Any
    cells: dict[str, Any]  # those of y_true, y_pred, y_score, group and time that were given
    values: dict[str, float]
    slices: dict[str, Any]
    shown: dict[str, Any]  # the cells of `show`


class GateName(TypedDict):
    """A gate of the YAML file that was not checked."""

    model: str
    name: str
    file: str | None
    line: int | None


def was_meant_to_break(check: CheckRecord) -> bool:
    """Return whether a check broke and failed no test, as under ``pytest.raises`` or xfail.

    The record must have its ``test_outcome``, which is added only once the test has ended.
    """
    return not check["passed"] and check["test_outcome"] != "failed"
