"""``assert_no_overfit`` and ``assert_no_regression``, which compare two sets of predictions or two scores.

As in their messages, a *score* here is mostly a metric's value that the user has computed, such as an
accuracy of 0.9. Only in ``reads_scores`` and ``as_scores`` does it mean a model's ``y_score``.
"""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Any

import numpy as np

from .._common.errors import InputError
from .._common.text import listed, quoted
from .._data.coded import Array
from .._data.column import Column
from .._data.predictions import Predictions, as_predictions, is_predictions, is_runs
from .._estimates.estimates import GivenNumbers
from .._gates.check import Check, run_check
from .._gates.judge import GateContext, verdicts
from .._gates.plan import make_plan
from .._gates.results import Result
from .._gates.waivers import waived
from .._metrics.base import Metric
from .._metrics.catalogue import UNNAMED_SCORE, find_metric
from .._session.entry import public_function
from .._spec.gates import build_gates, definition_for, options_from
from .._spec.model import Gate, Model
from .._spec.parsers import LIMIT, NUMBER
from .._tasks.infer import resolve_task
from .arguments import (
    GateOptions,
    checked_name,
    configured_model,
    model_with_settings,
    predictions_for,
    read_keywords,
)
from .configured import with_call_options

if TYPE_CHECKING:
    from typing_extensions import Unpack

_NO_METRIC = "tol is a limit on one metric. Name it with metric=."
_MOST_FOLDS = 100  # a longer list is taken for predictions that were passed by mistake


class RegressionKeywords(GateOptions, total=False):
    """The keywords of ``assert_no_regression``."""

    sample_weight: Any
    groups: Any
    time: Any
    show: Any
    data: Any


@public_function
def assert_no_overfit(
    train: Any,
    test: Any,
    tol: float | str | None = None,
    *,
    metric: str | None = None,
    **options: Unpack[GateOptions],
) -> Result:
    """Fail when test is worse than train by more than ``tol``, which may be a share such as ``"5%"``.

    Each side is a ``Predictions``, a ``(y_true, y_pred)`` tuple, a score, or a list of fold scores. The
    metric of predictions is accuracy or R² unless named. Scores of no metric may not differ either way.
    With no ``tol``, this applies the ``max_overfit`` gates under ``model`` in the YAML file.
    """
    settings = read_keywords(options, GateOptions)
    model = model_with_settings(options.get("model"), settings)
    case = checked_name("case", options.get("case"))
    gates: list[Gate] = []
    if tol is not None:
        settings["max_overfit"] = LIMIT.parse("tol", tol)
    else:
        gates = _gates_in_file(model, "train", metric, settings)
        if not gates:
            raise _no_limit(model, "max_overfit gate", metric, to_pass="tol")
    arguments = {"train": train, "test": test}
    if not _are_predictions(arguments):
        return _compare_scores(model, case, metric, settings, arguments, gates)
    as_scores = _reads_scores(model, metric, gates, settings)
    train = as_predictions(train, "train", as_scores=as_scores)
    test = as_predictions(test, "test", as_scores=as_scores)
    if not gates:
        metric = metric or resolve_task(test._input, model.with_settings(test._settings), []).main_metric
        gates = build_gates(metric, find_metric(metric, model.values), settings, model.options, model.task)
    return run_check(make_plan(model, gates, test, train=train, case=case)).conclude()


@public_function
def assert_no_regression(
    baseline: Any,
    candidate: Any,
    tol: float | str | None = None,
    *,
    metric: str | None = None,
    **options: Unpack[RegressionKeywords],
) -> Result:
    """Fail when the candidate is worse than the baseline by more than ``tol``, which may be a share.

    Each side is a ``Predictions`` or a ``(y_true, y_pred)`` tuple for the same rows, a score, or a list of
    fold scores. With no ``tol``, this applies the baseline gates under ``model`` in the YAML file. Where
    there are none, ``metric`` may not be worse at all.
    """
    settings = read_keywords(options, RegressionKeywords)
    model = model_with_settings(options.get("model"), settings)
    case = checked_name("case", options.get("case"))
    gates = _gates_in_file(model, "baseline", metric, settings) if tol is None else []
    if not gates:
        if metric is None:
            if tol is not None:
                raise InputError(_NO_METRIC)
            raise _no_limit(model, "baseline gate", metric=None, to_pass="metric=")
        settings["max_regression"] = LIMIT.parse("tol", 0 if tol is None else tol)
    arguments = {"baseline": baseline, "candidate": candidate}
    if not _are_predictions(arguments):
        return _compare_scores(model, case, metric, settings, arguments, gates)
    if not gates:
        assert metric is not None
        gates = build_gates(metric, find_metric(metric, model.values), settings, model.options, model.task)
    # One query decides whether a tuple's second item is y_pred or y_score. A gate that needs y_pred wins.
    queries = [gate.query for gate in gates]
    query = next((each for each in queries if not each.reads_scores), queries[0])
    keywords = {**options, "cutoff": query.options.cutoff}  # the cutoff may come from the YAML file
    old = _predictions_of(query.metric, "baseline", baseline, keywords)
    new = _predictions_of(query.metric, "candidate", candidate, keywords)
    return run_check(make_plan(model, gates, new, baseline=old, case=case)).conclude()


def _gates_in_file(model: Model, against: str, metric: str | None, settings: Mapping[str, Any]) -> list[Gate]:
    """Return the model's gates that compare with "train" or with the "baseline", on this metric if any."""
    gates = [gate for gate in model.gates if gate.rule.against == against]
    if metric is not None:
        named = find_metric(metric, model.values)
        gates = [gate for gate in gates if gate.query.metric.name == named.name]
    return with_call_options(gates, model, settings)


def _no_limit(model: Model, what: str, metric: str | None, *, to_pass: str) -> InputError:
    """Return the error for a call with no ``tol``, whose model has no gate of the kind ``what`` either.

    ``to_pass`` is the argument that would give the call a limit of its own.
    """
    if model.name is None:
        return InputError(f"there is no limit. Pass {to_pass}, or model= to use the YAML file's {what}s.")
    file = configured_model(model.name).file
    on_metric = f" on {metric}" if metric else ""
    return InputError(
        f"model {quoted(model.name)} has no {what}{on_metric} in {file}. Add one, or pass {to_pass}."
    )


def _reads_scores(
    model: Model, metric: str | None, gates: Sequence[Gate], settings: Mapping[str, Any]
) -> bool:
    """Return whether the second item of a tuple is ``y_score``, and not ``y_pred``."""
    if settings.get("logits"):
        return True
    if gates:
        return all(gate.query.reads_scores for gate in gates)
    if metric is None:  # it will be the task's main metric, but the task is inferred from this very tuple
        return "cutoff" in settings
    options = options_from(settings)
    return definition_for(find_metric(metric, model.values), model.task, options).reads_scores(options.cutoff)


def _predictions_of(metric: Metric, argument: str, value: Any, keywords: Mapping[str, Any]) -> Predictions:
    """Return the baseline or the candidate as predictions. Errors start with the argument's name."""
    if is_runs(value):  # first, or a tuple of two runs would be taken for (y_true, y_pred)
        value = as_predictions(value, argument, as_scores=False)
    if isinstance(value, tuple) and len(value) != 2:
        return as_predictions(value, argument, as_scores=False)  # raises its error for such a tuple
    # `predictions_for` also takes a whole Predictions in the place of y_true.
    y_true, second = value if isinstance(value, tuple) else (value, None)
    try:
        return predictions_for(metric, y_true, second, keywords)
    except InputError as error:
        raise InputError(f"{argument}: {error}") from None


def _are_predictions(arguments: Mapping[str, Any]) -> bool:
    """Return whether both arguments are predictions and not scores, or refuse one of each."""
    first, second = (isinstance(value, tuple) or is_predictions(value) for value in arguments.values())
    if first != second:
        raise InputError(
            f"{' and '.join(arguments)} must both be predictions, as (y_true, y_pred), or both be scores."
        )
    return first


def _scores(value: Any, argument: str, metric: Metric) -> Array:
    """Return one score or a list of fold scores as an array [fold], or refuse an impossible one."""
    is_single = isinstance(value, str) or not hasattr(value, "__len__") or getattr(value, "ndim", 1) == 0
    if is_single:
        scores = np.array([NUMBER.parse(argument, value)])
    elif len(value) and np.ndim(next(iter(value))):
        raise InputError(f"{argument} is a list of columns. Give predictions as a tuple: (y_true, y_pred).")
    else:
        scores = Column.of(value, argument).require_complete().numbers
    if not len(scores):
        raise InputError(f"{argument} has no scores. Give one, or one for each fold.")
    if impossible := scores[(scores < metric.low) | (scores > metric.high)].tolist():
        raise InputError(
            f"{argument} is {quoted(impossible[0])}, which {metric.name} cannot be: it runs from "
            f"{metric.low:g} to {metric.high:g}. Check its sign and its unit."
        )
    return scores


def _check_not_predictions(scores: Mapping[str, Array]) -> None:
    """Refuse lists that look like a model's outputs, whose means could pass the gate by accident."""
    all_scores = np.concatenate(list(scores.values()))
    are_floats = all_scores.dtype.kind == "f"  # 0.0 and 1.0 count as fold scores, unlike 0 and 1
    are_labels = not are_floats and np.unique(all_scores).tolist() == [0, 1]
    for argument, values in scores.items():
        if (are_labels and len(values) > 1) or len(values) > _MOST_FOLDS:
            raise InputError(
                f"{argument} has {len(values):,} values that look like predictions, not fold scores. "
                "Give predictions as a tuple: (y_true, y_pred). "
                "If there is a score for each row, give Predictions(values=...)."
            )


def _compare_scores(
    model: Model,
    case: str | None,
    name: str | None,
    settings: Mapping[str, Any],
    arguments: Mapping[str, Any],
    gates: Sequence[Gate],
) -> Result:
    """Judge two scores, or the means of two lists of fold scores.

    ``arguments`` has the two by name, with the reference first. ``name`` is the metric's, if the call gave
    one. ``gates`` are those of the YAML file. With none, the limit is among the settings.
    """
    if gates:
        name = _only_metric(gates)
    # The scores are computed already, so the metric needs none of its options, such as a quantile.
    metric = UNNAMED_SCORE if name is None else replace(find_metric(name, model.values), needs=())
    scores = {argument: _scores(value, argument, metric) for argument, value in arguments.items()}
    _check_not_predictions(scores)
    folds = max(map(len, scores.values()))
    if metric.uses == "values" and folds > 1:  # such a list has rows, not folds
        raise InputError(
            f"{name} has a number for each row. "
            f"Give each side as Predictions(values={{{quoted(name)}: ...}})."
        )
    reference, candidate = (float(values.mean(dtype=np.float64)) for values in scores.values())
    gates = gates or build_gates(name or metric.name, metric, settings, model.options)
    if name is None:
        (gate,) = gates  # the one made from tol, as a gate of the YAML file would have given a name
        are_shares = 0 <= reference <= 1 and 0 <= candidate <= 1
        if are_shares and gate.limit.amount >= 1 and not gate.limit.is_share:
            raise InputError(
                f"tol {gate.limit.amount:g} could never fail for scores between 0 and 1. "
                f'Did you mean {gate.limit.amount / 100:g}, or "{gate.limit.amount:g}%"?'
            )
        # No direction is known, so whichever way the scores differ counts as worse.
        metric = replace(metric, greater_is_better=reference >= candidate)
    note = f"the mean of {folds} fold scores" if folds > 1 else ""
    results = []
    for gate in gates:
        by_side = [candidate, reference]  # the candidate is side 0, though it is the second argument
        estimates = GivenNumbers(replace(gate.query, metric=metric), by_side, note)
        results += [waived(gate, result) for result in verdicts(gate, model, estimates, GateContext())]
    warnings = [gate.warning for gate in gates if gate.warning]
    return Check(Result(gates=results, model=model.name, case=case), warnings=warnings).conclude()


def _only_metric(gates: Sequence[Gate]) -> str:
    """Return the name of the one metric that two bare scores can be of, or refuse gates that need rows."""
    for gate in gates:
        if gate.query.scope.columns or gate.query.per_class or gate.search or gate.min_rows:
            raise InputError(
                f"the gate {gate.name} at line {gate.line} needs rows, and these are scores. "
                "Give predictions, as (y_true, y_pred), or pass tol."
            )
    names = list(dict.fromkeys(gate.query.metric.name for gate in gates))
    if len(names) > 1:
        raise InputError(
            f"the model has such gates on {listed(names)}. Say with metric= which these scores are."
        )
    return names[0]
