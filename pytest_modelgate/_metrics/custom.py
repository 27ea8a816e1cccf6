"""Metrics that users add with ``register_metric``."""

from __future__ import annotations

import math
import re
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from typing import Any, Literal

from .._common.errors import InputError
from .._common.text import quoted
from .base import LABEL_TASKS, MeanMetric, Metric, Options
from .definition import Definition

WORD = re.compile(r"\w[\w.@-]*")  # what a user may name a metric or a value, such as pass@1


@dataclass(frozen=True, kw_only=True)
class CustomMetric(Metric):
    """A user's function of whole columns. Its interval comes from resampling the rows."""

    function: Callable[..., Any]
    is_users_function: bool = True
    aggregate: str | None = None  # "mean" or "sum", as `register_metric` explains

    def effective_options(self, given: Options) -> set[str]:
        # The function is passed no option. But a cutoff makes the y_pred that it gets, and only then does
        # pos_label matter, as the class that a high score stands for.
        cutoff_options = {"cutoff"} if given.cutoff is None else {"cutoff", "pos_label"}
        return super().effective_options(given) | (cutoff_options if self.uses == "y_pred" else set())


@dataclass(frozen=True, kw_only=True)
class PerRowMetric(MeanMetric):
    """A function of the sums of a few numbers that ``per_row`` gives for each row.

    It has no ``terms`` until the rows show how many numbers that is: see ``with_row_terms`` in
    ``_estimates/means.py``.
    """

    per_row: Callable[[Any, Any], Any]
    definition: Definition = field(compare=False)  # of per_row

    @property
    def digest(self) -> str:
        """What a baseline stores beside the numbers of ``per_row``, to notice that it was edited."""
        return self.definition.digest()


CUSTOM: dict[str, Metric] = {}  # the registered metrics, by name


def baseline_column(name: str) -> str:
    """Return the name under which a baseline's own column stands beside the candidate's in a batch's slices.

    A batch's slices hold all of its further columns. ``name`` is one of a custom metric's ``columns``,
    of which a baseline that is passed in may have its own.
    """
    # The NUL keeps it apart from the names of the user's columns.
    return f"\0baseline {name}"


def register_metric(
    name: str,
    function: Callable[..., Any],
    *,
    greater_is_better: bool,
    uses: Literal["y_pred", "y_score"] = "y_pred",
    columns: Iterable[str] = (),
    aggregate: Literal["mean", "sum"] | None = None,
    per_row: Callable[[Any, Any], Any] | None = None,
) -> None:
    """Add a metric of your own. Call this in the root ``conftest.py`` or in a plugin.

    It replaces any built-in or registered metric of the same name.

    ``function(y_true, y_pred)`` gets arrays of the original values (the scores, with ``uses="y_score"``),
    ``sample_weight=`` when there are weights, and each of ``columns`` by its name. The first line of its
    docstring explains it in the report. ``aggregate`` says that it behaves as a mean or as a sum over the
    rows, which makes its interval quicker on many rows.

    With ``per_row(truth, prediction)``, which gives a few numbers for one row, ``function`` gets their sums
    instead. The metric is then as quick as a built-in one, and works on files and Dask frames.
    """
    _check_arguments(name, function, greater_is_better, uses)
    column_names = _checked_columns(columns)
    if aggregate not in ("mean", "sum", None):
        raise InputError(f"aggregate must be 'mean', 'sum' or None, not {quoted(aggregate)}.")

    properties: dict[str, Any] = {
        "name": name,
        "meaning": _meaning_of(function),
        "greater_is_better": greater_is_better,
        "low": -math.inf,  # nothing is known of its range
        "high": math.inf,
    }
    if per_row is None:
        # Only tasks with classes have a y_score. Rankings and boxes hold their scores in y_pred.
        tasks = LABEL_TASKS if uses == "y_score" else ()  # () stands for any task
        CUSTOM[name] = CustomMetric(
            **properties, tasks=tasks, uses=uses, function=function, columns=column_names, aggregate=aggregate
        )
    else:
        has_other_arguments = uses != "y_pred" or bool(column_names) or aggregate is not None
        _check_per_row(per_row, has_other_arguments=has_other_arguments)
        CUSTOM[name] = PerRowMetric(
            **properties,
            inputs=(f"per_row/{name}",),  # the array that will hold what per_row gives
            formula=function,
            noise="even",  # a symmetric interval
            of_sums=True,
            per_row=per_row,
            definition=Definition(per_row),
        )


def _check_arguments(name: Any, function: Any, greater_is_better: Any, uses: Any) -> None:
    if not isinstance(name, str) or not WORD.fullmatch(name):
        raise InputError(f"name must be a word such as 'fraud_cost', not {quoted(name)}.")
    if not callable(function):
        raise InputError(f"function must be callable as function(y_true, y_pred), not {quoted(function)}.")
    if not isinstance(greater_is_better, bool):
        raise InputError(f"greater_is_better must be True or False, not {quoted(greater_is_better)}.")
    if uses not in ("y_pred", "y_score"):
        raise InputError(f"uses must be 'y_pred' or 'y_score', not {quoted(uses)}.")


def _checked_columns(columns: Any) -> tuple[str, ...]:
    """Return the names of the further columns that a function reads. A lone name needs no list."""
    is_collection = isinstance(columns, Iterable) and not isinstance(columns, str)
    names = tuple(columns) if is_collection else (columns,)
    # Each is passed by its name, and sample_weight is taken by the weights.
    if not all(isinstance(column, str) and column != "sample_weight" for column in names):
        raise InputError(f"columns must be a list of names other than sample_weight, not {quoted(columns)}.")
    return names


def _meaning_of(function: Callable[..., Any]) -> str:
    """Return the words that explain a metric in the report: the first line of its docstring."""
    # An object with no name, such as a partial, has only the docstring of its class.
    docstring = function.__doc__ if hasattr(function, "__name__") else None
    first_line = (docstring or "").strip().partition("\n")[0]
    return first_line.rstrip(".") or "Your own metric"


def _check_per_row(per_row: Any, *, has_other_arguments: bool) -> None:
    if not callable(per_row):
        raise InputError(f"per_row must be callable as per_row(truth, prediction), not {quoted(per_row)}.")
    if has_other_arguments:
        raise InputError("per_row reads only the truth and y_pred. Remove uses, columns and aggregate.")
