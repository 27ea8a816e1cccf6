"""Rules, gates and models as plain values, whether they came from YAML or from a helper's arguments."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from datetime import date
from functools import partial
from pathlib import Path
from typing import Any, Literal, TypeAlias

from .._common.errors import InputError
from .._common.text import quoted, suggestion
from .._metrics.base import NO_OPTIONS, Metric, Options
from .._metrics.values import ValueMetric
from .labels import Label, LabelIndex


@dataclass(frozen=True)
class Rule:
    """A kind of limit, such as ``min`` or ``max_regression``, with the words that messages use for it."""

    name: str
    help: str
    against: Literal["baseline", "train", "slices"] | None = None  # what the metric is compared with
    is_floor: bool = False  # the limit is a minimum, and not a maximum
    is_strict: bool = False  # a value that equals the limit fails
    verdicts: tuple[str, str] = ("", "")  # a fixed rule's words for a broken limit, and for a met one
    reference: str = ""  # what messages call the thing that it compares with
    versus: str = ""  # what follows "worse" or "the same". The {} becomes "than" or "as"

    @property
    def is_fixed(self) -> bool:
        """Whether it limits the metric's own value, and compares it with nothing."""
        return self.against is None

    @property
    def on_baseline(self) -> bool:
        return self.against == "baseline"

    @property
    def is_gain(self) -> bool:
        """Whether it limits how much better the model is. Other comparisons limit how much worse."""
        return self.is_floor and not self.is_fixed


MIN = Rule(
    "min",
    "The metric must be at least this.",
    is_floor=True,
    verdicts=("is below the minimum", "meets the minimum"),
)
MAX = Rule(
    "max", "The metric must be at most this.", verdicts=("is above the maximum", "is within the maximum")
)
# The rule of helpers such as assert_mae_below. The YAML file has no key for it.
BELOW = Rule("below", "", is_strict=True, verdicts=("is not below the limit", "is below the limit"))
_on_baseline = partial(Rule, against="baseline", reference="the baseline", versus="{} the baseline")
MAX_REGRESSION = _on_baseline("max_regression", "The metric may be worse than the baseline by at most this.")
MIN_IMPROVEMENT = _on_baseline(
    "min_improvement", "The metric must be better than the baseline by at least this.", is_floor=True
)
MAX_OVERFIT = Rule(
    "max_overfit",
    "Test may be worse than train by at most this.",
    against="train",
    reference="train",
    versus="on test {} on train",
)
MAX_DISPARITY = Rule(
    "max_disparity", "The best and worst slices of `by` may differ by at most this.", against="slices"
)

IN_YAML = (MIN, MAX, MAX_REGRESSION, MIN_IMPROVEMENT, MAX_OVERFIT, MAX_DISPARITY)
RULES = {rule.name: rule for rule in (*IN_YAML, BELOW)}


Where: TypeAlias = tuple[tuple[str, Any], ...]  # each column with its value, or a tuple of those it may have


def allowed_values(wanted: Any) -> tuple[Label, ...]:
    """Return the value or values of one column of a ``where`` as a tuple."""
    return wanted if isinstance(wanted, tuple) else (wanted,)


@dataclass(frozen=True)
class Scope:
    """Which rows a gate looks at, and how it slices them."""

    by: tuple[str, ...] = ()
    where: Where = ()
    is_search: bool = False  # numbers are cut into ranges, and there may be more slices
    # Which clusters the statistics are kept by, for intervals:
    # - None: the groups if there are any, or else the bins of time if there are any
    # - "time": the bins of time, even where there are groups
    # - "rows": single rows are dealt into clusters, whatever their group or time
    clusters: str | None = None
    time_edges: tuple[float, ...] = ()  # where bins of time start, if bins of equal width would be too uneven

    @property
    def columns(self) -> tuple[str, ...]:
        return (*self.by, *(name for name, _ in self.where))

    def slice(self, key: tuple[Label, ...]) -> dict[str, Any] | None:
        """Return a slice as ``{column: value}``: the ``where``, and ``key`` as the values of ``by``.

        An empty ``key`` gives the ``where`` alone. None stands for all rows.
        """
        where = {name: list(wanted) if isinstance(wanted, tuple) else wanted for name, wanted in self.where}
        by = dict(zip(self.by, key, strict=False))
        return (where | by) or None


ALL_ROWS = Scope()
OUTPUT = "output"  # in `by` or `where`, it stands for the targets of a regression that has several


@dataclass(frozen=True)
class MetricQuery:
    """What to measure: a metric with its options, on some rows or slices."""

    metric: Metric
    options: Options = NO_OPTIONS
    scope: Scope = Scope()
    per_class: bool = False

    def __hash__(self) -> int:
        # Queries are looked up often, and these few fields tell nearly all of them apart.
        return hash((self.metric.name, self.scope.by, self.scope.where))

    @property
    def reads_scores(self) -> bool:
        return self.metric.reads_scores(self.options.cutoff)

    def with_defaults(self, of_model: Options) -> MetricQuery:
        """Return this query with the model's options filling the gaps in its own."""
        if self.metric.uses == "values":  # a user's value takes these options only from its own gate
            of_model = replace(of_model, quantile=None, pass_at=None, pass_all=None)
        return self.with_options(self.options.with_defaults(of_model))

    def with_options(self, options: Options) -> MetricQuery:
        if options is self.options:  # saves a copy
            return self
        return MetricQuery(self.metric, options, self.scope, self.per_class)


@dataclass(frozen=True)
class Limit:
    """The threshold of a gate."""

    amount: float
    is_share: bool = False  # the amount is a share of the absolute value that the rule compares with


@dataclass(frozen=True)
class Waiver:
    """Lets a gate fail on the slices of ``where``, or on any if that is empty, until a given day."""

    where: Where
    until: date
    reason: str

    def covers(self, slice_key: Mapping[str, Any] | None) -> bool:
        """Return whether a slice, as ``Scope.slice`` gives it, lies wholly within the waived rows."""
        for name, wanted in self.where:
            if slice_key is None or name not in slice_key:
                return False
            waived = LabelIndex(allowed_values(wanted))
            values = slice_key[name] if isinstance(slice_key[name], list) else [slice_key[name]]
            if any(waived.find(value) is None for value in values):
                return False
        return True


@dataclass(frozen=True)
class Gate:
    """One rule on one metric."""

    name: str
    query: MetricQuery
    rule: Rule
    limit: Limit
    min_rows: int | None = None  # smaller slices or classes are skipped
    warns: bool = False  # severity: warn
    line: int | None = None  # in the YAML file
    search: tuple[str, ...] = ()  # columns whose slices, alone or in pairs, are searched for a proven failure
    waivers: tuple[Waiver, ...] = ()
    warning: str = ""  # set where no model can break its limit, as with `min: 0` on recall
    # Its parsed values by YAML key, which --modelgate-against compares with those of the merge base.
    settings: Mapping[str, Any] = field(default_factory=dict, compare=False)

    @property
    def has_own_name(self) -> bool:
        """Whether the user gave it a name other than its metric's."""
        return self.name not in (self.query.metric.name, *self.query.metric.aliases)

    @property
    def slice_columns(self) -> tuple[str, ...]:
        """The columns that it slices by or searches."""
        return (*self.query.scope.by, *self.search)

    @property
    def metric_key(self) -> str:
        """The key of its value in a result's metrics."""
        return self.name if self.has_own_name else self.query.metric.name


Store: TypeAlias = Path | str  # where baselines' predictions are kept outside git: a folder or a URL


@dataclass(frozen=True)
class Model:
    """One model's gates and settings. ``_spec/settings.py`` explains each setting."""

    name: str | None = None  # None for a call without model=
    gates: tuple[Gate, ...] = ()
    options: Options = field(default_factory=Options)
    task: str | None = None
    labels: tuple[Label, ...] | None = None
    logits: bool | None = None
    ignore_label: Label | None = None
    min_shared: float | None = None
    values: Mapping[str, ValueMetric] = field(default_factory=dict)
    description: str | None = None
    # The settings of its files, such as path and y_true, under "test", "baseline" and "train".
    data: Mapping[str, Mapping[str, Any]] = field(default_factory=dict)
    file: str | None = None  # the YAML file that describes it, as messages name it
    store: Store | None = field(default=None, repr=False)  # not in repr, as a URL may hold a password
    settings: Mapping[str, Any] = field(default_factory=dict, compare=False)  # like `Gate.settings`

    def with_settings(self, settings: Mapping[str, Any]) -> Model:
        """Return a copy that takes from a call's ``settings`` those that say how rows are read and paired.

        It leaves ``options`` and the field ``settings`` as they are.
        """
        return replace(self, **{key: settings[key] for key in settings.keys() & _INPUT_SETTINGS})


_INPUT_SETTINGS = ("task", "labels", "logits", "ignore_label", "min_shared")


@dataclass(frozen=True)
class Config:
    """The YAML file, once it is read."""

    path: Path
    shown: str  # the path as messages give it
    models: Mapping[str, Model]

    def model(self, name: object) -> Model:
        """Return the named model, or raise with a suggestion."""
        if not isinstance(name, str) or name not in self.models:
            raise InputError(f"{self.shown} has no model {quoted(name)}. {suggestion(name, self.models)}")
        return self.models[name]
