"""The types that define a metric: its properties, and a formula over one kind of statistic.

A ``MeanMetric`` reads the means of per-row terms, a ``ConfusionMetric`` reads confusion counts, and a
``CurveMetric`` reads counts by score. The statistics and the intervals are computed elsewhere.

A formula may divide by zero. Its estimator silences NumPy, and reads NaN or infinity as "undefined".
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any, Literal, NamedTuple, Protocol

from .._common.text import percent
from .arrays import Array

MetricInput = Literal["y_pred", "y_score", "values"]
SINGLE_LABEL_TASKS: tuple[str, ...] = ("classification",)
LABEL_TASKS: tuple[str, ...] = ("classification", "multilabel")


DEFAULT_CONFIDENCE = 0.95


class OperatingPoint(NamedTuple):
    """A cutoff that is found from the data: at a false positive rate, a recall, or the top n rows."""

    of: Literal["fpr", "recall", "top"]
    amount: float  # the rate or recall to reach, or the number of rows

    def __str__(self) -> str:
        return f"top {self.amount:,.0f}" if self.of == "top" else f"{self.of} {percent(self.amount)}"


@dataclass(frozen=True)
class Options:
    """The options of a metric or a gate, with None for those not set. ``_spec/settings.py`` explains each."""

    pos_label: Any = None
    average: str | None = None
    cutoff: float | OperatingPoint | None = None
    confidence: float | None = None
    beta: float | None = None
    weights: str | None = None  # kappa's "linear" or "quadratic", and not the weights of rows
    n_features: int | None = None
    k: int | None = None
    quantile: float | None = None
    tokenize: str | None = None
    iou: float | None = None
    area: str | None = None
    pass_at: int | None = None
    pass_all: int | None = None
    if_unsure: str | None = None

    def given(self) -> dict[str, Any]:
        """Return the options that are set, by name."""
        return {name: value for name, value in vars(self).items() if value is not None}

    def with_defaults(self, model: Options) -> Options:
        """Return these options, with the model's in place of those that are not set.

        A model's cutoff is not inherited: it only stands in for a missing ``y_pred``.
        """
        inherited = model.given()
        inherited.pop("cutoff", None)
        if self.pos_label is not None:  # a gate on one class takes no average
            inherited.pop("average", None)
        return Options(**(inherited | self.given())) if inherited else self

    def without_gate_options(self) -> Options:
        """Return the options without ``confidence`` and ``if_unsure``, which do not change a metric's value.

        Gates that differ only in those then compare equal, and share one estimate.
        """
        if self.confidence is None and self.if_unsure is None:
            return self  # only saves a copy
        return replace(self, confidence=None, if_unsure=None)

    @property
    def level(self) -> float:
        """The confidence level of intervals."""
        return self.confidence or DEFAULT_CONFIDENCE


NO_OPTIONS = Options()


@dataclass(frozen=True)
class Metric:
    """The properties that every metric has. Its subclasses add the formula."""

    name: str
    meaning: str  # one line, for reports and docstrings
    greater_is_better: bool
    low: float = 0.0  # `low` and `high` bound its values
    high: float = 1.0
    unit: str = ""
    tasks: tuple[str, ...] = ()  # empty if it applies to any task
    uses: MetricInput = "y_pred"
    aliases: tuple[str, ...] = ()
    takes: tuple[str, ...] = ()  # the options that it may be given
    needs: tuple[str, ...] = ()  # the options that it must be given
    without_options: str = ""  # shown in place of its options if none is set, as in "whole ranking"
    by_class: bool = False  # has a value for each class, so it takes `average` and `per_class`
    support: Literal["rows", "positives", "negatives", "rarer class"] = "rows"  # what `min_rows` counts
    highest_limit: float | None = None  # the most that a gate may set, if below `high`, as 1 is for WER
    gates_absolute_value: bool = False  # it has a sign, as a bias does, and gates judge its absolute value
    has_interval: bool = True  # False for max_error, which is one row's value
    has_direction: bool = True  # False for a user's value whose better direction was not declared
    in_unit_of_truth: bool = False  # so a limit with a percent sign is a mistake
    # It is a user's function of whole columns, which needs all rows in memory and may raise anything.
    is_users_function: bool = False
    columns: tuple[str, ...] = ()  # the further columns that a user's function takes as keyword arguments
    inputs: tuple[str, ...] = ()  # the names of the task's per-row arrays that it reads
    is_costly: bool = False  # slow, so a check that gates only other metrics does not report it
    # Maps its value to the one expected if the predictions were shuffled, as R² to -R². That reveals a
    # baseline whose ids now name other rows. One metric of a task is enough for that, so most set none.
    when_shuffled: Callable[[float], float] | None = None

    def arrays(self, options: Options) -> tuple[str, ...]:
        """Return the names of the per-row arrays that the task must compute for it.

        ``options`` is for subclasses whose arrays depend on one, as BLEU's do on ``tokenize``.
        """
        return self.inputs

    def reads_scores(self, cutoff: object) -> bool:
        """Return whether it reads ``y_score``. With a cutoff, even a metric of labels does."""
        return self.uses == "y_score" or cutoff is not None

    @property
    def gated_range(self) -> tuple[float, float]:
        """The lowest and the highest limit that a gate may set."""
        lowest = 0.0 if self.gates_absolute_value else self.low
        highest = self.highest_limit or self.high
        return lowest, highest

    def effective_options(self, given: Options) -> set[str]:
        """Return the names of the options that have an effect, on a gate with these options.

        ``given`` is for subclasses: a custom metric takes ``pos_label`` only together with a cutoff.
        """
        names = {"confidence", "if_unsure", *self.takes, *self.needs}
        if self.by_class:
            names.add("average")
        return names


class TermInputs(Protocol):
    """One model's data on a chunk of rows, as a term reads it. Arrays are [row] unless stated.

    Regression: ``truth``, ``predicted``, ``error`` (predicted less truth), ``absolute_error``,
    ``absolute_truth``, and ``centred`` (the truth less a typical truth of its slice).

    Scores: ``scores`` [row, class], ``score_sums``, and the true class's ``true_score`` and
    ``true_class_rank``. ``probability`` is that of the positive class or, among more than two, of the
    top class, and ``came_true`` says whether the row has that class.

    Multilabel: the numbers of ``wrong_labels`` and of ``known_labels``, out of ``class_count``.

    Any task: the user's ``values(name)``, and the task's named ``array(name)``.
    """

    def __getattr__(self, name: str) -> Any: ...


@dataclass(frozen=True)
class Term:
    """One number for each row, such as the squared error: ``function(rows, *arguments)``.

    ``function`` must be defined at the top of a module, so that a Dask worker can import it.
    """

    function: Callable[..., Any]
    arguments: tuple[Any, ...] = ()
    option: str | None = None  # the name of an option, whose value is one more argument
    of_truth: bool = False  # it reads only the truth, so it is the same for every model
    is_max: bool = False  # the statistic is its maximum, and not its mean
    bins: int = 1  # with more, the function gives each row's bin too, and the term has a mean in each

    def with_option(self, options: Options) -> Term:
        """Return the term with the value of its ``option`` appended to its arguments."""
        if self.option is None:
            return self
        return replace(self, arguments=(*self.arguments, getattr(options, self.option)), option=None)


def array_column(rows: TermInputs, name: str, column: int) -> Any:
    """Return one column of a task's named array."""
    return rows.array(name).numbers[:, column]


def array_terms(name: str, count: int) -> tuple[Term, ...]:
    """Return a term for each of the first ``count`` columns of a task's named array."""
    return tuple(Term(array_column, (name, column)) for column in range(count))


def centred(rows: TermInputs, power: int) -> Any:
    """Return the centred truth to the power of 1 or 2."""
    return rows.centred if power == 1 else rows.centred * rows.centred


# The terms of the truth's variance. Without centring, large values would lose it to rounding.
CENTRED = (Term(centred, (1,), of_truth=True), Term(centred, (2,), of_truth=True))


class Guard(NamedTuple):
    """A condition on every row, such as that scores are probabilities, without which a metric is undefined.

    Both functions take one argument for each term: its maximum over the rows.
    """

    terms: tuple[Term, ...]
    holds: Callable[..., Any]
    why: Callable[..., str]  # the reason to give where it does not hold


def zero(_: float) -> float:
    """Return 0, as the ``when_shuffled`` of a metric whose chance level is 0."""
    return 0.0


def half(_: float) -> float:
    """Return 0.5, as the ``when_shuffled`` of a metric whose chance level is a half."""
    return 0.5


def unchanged(value: Any, *_: Any) -> Any:
    """Return the first argument. It is the default of a formula or a correction."""
    return value


@dataclass(frozen=True)
class MeanMetric(Metric):
    """A metric that is a function of the weighted means of per-row terms.

    Unless it is ``of_sums``, the formula must accept complex arrays, as its gradient is taken by complex-step
    differentiation. A formula of sums may have branches or be a user's, so it gets central differences.
    """

    terms: tuple[Term, ...] = ()
    formula: Callable[..., Any] = unchanged
    of_sums: bool = False  # the formula takes the terms' weighted sums, and not their means
    # Corrects the formula's value, as for adjusted R². It takes that value, the row count and the options.
    adjusted: Callable[[Any, Any, Options], Any] = unchanged
    # Why the formula may give NaN. A function takes the terms' means, the row count and the options.
    undefined: str | Callable[[Sequence[float], int, Options], str] = ""
    guard: Guard | None = None
    # How its first term is distributed, which decides the kind of interval. "even" is symmetric, a "loss" is
    # skewed and at least 0, a "squared loss" is a loss whose interval also allows for heavy tails, a "share"
    # is 0 or 1, and a "fraction" lies between 0 and 1.
    noise: Literal["even", "loss", "squared loss", "share", "fraction"] = "loss"
    # The loss of one mistake, given the number of classes. Where all rows have the same loss, the interval
    # allows for a few such mistakes among unseen rows.
    mistake_cost: Callable[[int], float] | None = None
    # How much noise alone raises the value, as it does calibration error, given the terms' means and their
    # standard errors. The interval's low end drops by that much.
    noise_bias: Callable[[Array, Array], Array] | None = None


class ClassCounts(Protocol):
    """Weighted confusion counts, each as [..., class]. The leading axes are slices or resamples."""

    tp: Array
    fp: Array
    fn: Array

    @property
    def tn(self) -> Array: ...

    @property
    def total(self) -> Array:
        """The weight of all rows. ``total[..., 0]`` is that weight without the axis of classes."""

    def distance(self, power: int) -> Array:
        """Return the sum over rows of ``abs(true - predicted) ** power``, with classes numbered in order."""


@dataclass(frozen=True)
class ConfusionMetric(Metric):
    """A metric of confusion counts. With ``by_class`` or ``average``, its formula gives [..., class]."""

    formula: Callable[[ClassCounts, Options], Any] = unchanged
    undefined: str = ""  # why the formula may give NaN
    average: str | None = None  # set if it always averages over the classes in this way
    # For a proportion, which has a Wilson interval: the names of the counts of successes and of failures.
    # They are read for the positive class of two, so accuracy's successes are "tp" and "tn".
    share: tuple[tuple[str, ...], tuple[str, ...]] | None = None
    from_share: Callable[[Any], Any] = unchanged  # maps that proportion to the metric, as for F1
    # It reads only whether each row is right, so it has a Wilson interval with any number of classes.
    needs_only_correctness: bool = False
    ordered_by: str | None = None  # an option that, if set, makes the classes ordinal, as in kappa


class ScoreSteps(NamedTuple):
    """The weights at each step of an ROC curve. A step is a distinct score of a positive row.

    The arrays are [step], by rising score. Negatives between two steps need not be told apart.
    """

    positive: Array  # the positives with this score
    below: Array  # the negatives with a lower score
    at_or_below: Array  # the negatives with a lower or equal score
    positives: float  # the total weight of the positives
    negatives: float


class Influence(NamedTuple):
    """The influence function of a curve metric: its derivative by the weight of one more row.

    The metric's variance, and so its interval, is computed from these.
    """

    positive: Array  # [step]: of a positive at each step
    tied: Array  # [step]: of a negative at each step
    between: Array  # [step + 1]: of a negative just below each step, and of one above them all


@dataclass(frozen=True, kw_only=True)
class CurveMetric(Metric):
    """A metric that depends only on how the scores order positives and negatives."""

    formula: Callable[[ScoreSteps], float]
    influence: Callable[[ScoreSteps, float], Influence]  # takes the steps, and the formula's value on them
    is_symmetric: bool = False  # with two classes, it does not matter which is positive
