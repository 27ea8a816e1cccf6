"""The suggested regression gates: on all rows, and on each slice, class and output."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from dataclasses import replace

import numpy as np

from ..._common.errors import InputError
from ..._data.ranges import search_slices
from ..._estimates.estimates import REFERENCE, Estimates
from ..._estimates.evaluation import Evaluation
from ..._records.suggestions import Aim, SuggestedRegression
from ..._spec.model import OUTPUT, MetricQuery, Scope
from ..._spec.proposed import gate_from, proposed_settings
from ..evidence import Evidence
from ..plan import Plan
from ..slicing import FEWEST_ROWS, are_worth_gating, may_be_integer_labels
from ..table import optional_estimates
from .choice import OF_EVERY_ROW

# How often all regression gates together may fail an equally good model. With the share that `limits.py`
# takes, this must stay within the 5% that the manual promises for all of a model's gates.
_FALSE_ALARMS = 0.03
_MOST_CONFIDENCE = 0.9999  # with hundreds of gates, rounding would give 1, which is no confidence level
_SHARE_OF_SEGMENTS = 1 / 3  # of those false alarms, for the gates on slices, classes and outputs


def suggested_regressions(evidence: Evidence, chosen: Mapping[str, Estimates]) -> list[SuggestedRegression]:
    """Return a gate for each metric that can be compared with a baseline, and then those on segments.

    ``chosen`` holds each metric's estimates on all rows, by name, and in order of preference. A gate's
    *aim* is the YAML keys that point it at slices, classes or outputs, and is empty for a gate on all rows.
    """
    plan = evidence.plan
    if plan.folds or not _can_have_baseline(plan):
        return []
    comparable = {
        name: estimates for name, estimates in chosen.items() if _is_comparable(evidence, estimates)
    }
    on_all_rows: list[tuple[str, Aim]] = [(name, {}) for name in comparable]
    on_segments = list(_aims(plan, evidence.candidate, comparable))
    false_alarms_of_segments = _FALSE_ALARMS * _SHARE_OF_SEGMENTS if on_segments else 0.0
    gates: list[SuggestedRegression] = []
    for aims, false_alarms in [
        (on_all_rows, _FALSE_ALARMS - false_alarms_of_segments),
        (on_segments, false_alarms_of_segments),
    ]:
        for name, aim in aims:
            # Bonferroni's correction. The 2 is there as a gate fails on only one side of its interval.
            # The judge corrects again, for the slices or classes within one gate.
            corrected = min(round(1 - 2 * false_alarms / len(aims), 4), _MOST_CONFIDENCE)
            confidence = max(plan.model.options.level, corrected)  # never below the model's own
            gate: SuggestedRegression = {
                "metric": name,
                "aim": aim,
                "confidence": confidence,
                "is_worse": False,
            }
            # Only --modelgate-suggest reports it. The other caller, `suggested_baseline_model`, has no use
            # for it.
            if plan.is_suggesting:
                gate["is_worse"] = _fails_today(evidence, comparable[name], gate)
            gates.append(gate)
    return gates


def why_no_regression(plan: Plan, chosen: Mapping[str, Estimates]) -> str:
    """Return why no regression gate is suggested, as it continues "There is none, as"."""
    if plan.folds:
        return "cross-validation takes none"
    if not _can_have_baseline(plan):
        return "a Dask frame takes no stored baseline"
    if any(estimates.query.metric.has_direction for estimates in chosen.values()):
        return "the baseline gives none of these metrics"
    return "no metric has a direction"


def _can_have_baseline(plan: Plan) -> bool:
    """Return whether a baseline was given or could be stored, which takes all rows in memory."""
    return plan.has_given_baseline or plan.source.can_load


def _is_comparable(evidence: Evidence, estimates: Estimates) -> bool:
    """Return whether a metric has a direction and, if a baseline was given, a value on that baseline."""
    if not estimates.query.metric.has_direction:
        return False
    if not evidence.plan.has_given_baseline:
        return True
    if evidence.paired is None:
        return False
    baselines_value = optional_estimates(evidence.paired, estimates.query).values(REFERENCE)[0]
    return not np.isnan(baselines_value)


def _fails_today(evidence: Evidence, estimates: Estimates, proposed: SuggestedRegression) -> bool:
    """Return whether today's model is proven worse than the baseline that was given."""
    plan, paired = evidence.plan, evidence.paired
    if not (plan.has_given_baseline and paired):
        return False
    # In the suggested file, the options that a helper was called with, such as beta, become the model's.
    model = replace(plan.model, options=estimates.query.options)
    # Only the outcome is read, so a failure needs no hints about slices, which `slice_columns` would bring.
    plan = replace(plan, model=model, slice_columns=())
    gate = gate_from(estimates.query.metric, proposed_settings(proposed), model)
    paired.ask([plan.query(gate)])
    results = replace(evidence, plan=plan).verdicts(gate)
    return any(result.outcome == "failed" for result in results)


def _aims(plan: Plan, evaluation: Evaluation, metrics: Mapping[str, Estimates]) -> Iterator[tuple[str, Aim]]:
    """Yield each metric with the keys that aim a gate at its slices, classes or outputs."""
    if not evaluation.source.is_repeatable:  # trying an aim takes one more pass over the rows
        return
    # One metric of the predictions is enough to notice a slice that fails. But each of the user's `values`,
    # such as a latency, measures something else, and so gets gates of its own.
    of_values = [name for name, estimates in metrics.items() if estimates.query.metric.uses == "values"]
    of_predictions = [name for name in metrics if name not in of_values]
    # These are added to that one metric, as F1 cannot see a slice that has no positive row.
    of_every_row = [name for name in of_predictions if name in OF_EVERY_ROW]
    for name in dict.fromkeys([*of_predictions[:1], *of_every_row, *of_values]):
        # One number for all rows is the same in every slice, and no loss is proven without an interval.
        if metrics[name].is_scalar or not metrics[name].query.metric.has_interval:
            continue
        for column in plan.slice_columns:
            for aim in _on_slices(evaluation, metrics[name].query, column):
                yield name, aim
    if of_predictions and len(evaluation.setup.output_names) > 1:
        yield of_predictions[0], {"by": OUTPUT}
    first_by_class = next((name for name in of_predictions if metrics[name].query.metric.by_class), None)
    if first_by_class is not None and (of_classes := _on_classes(evaluation, metrics[first_by_class].query)):
        yield first_by_class, of_classes


def _asked(evaluation: Evaluation, query: MetricQuery) -> Estimates | None:
    """Return a query's estimates from one more pass, or None if the input does not allow it."""
    try:
        evaluation.ask([query])
        estimates = evaluation.estimates(query)
    except InputError:
        return None
    return None if estimates.missing else estimates


def _on_slices(evaluation: Evaluation, query: MetricQuery, column: str) -> Iterator[Aim]:
    """Yield the keys of the gates on a column's slices. A single slice, or tiny ones, get none."""
    source = evaluation.source
    if source.why_no_slice(column):
        return
    # A search cuts numbers into ranges and passes over undefined slices, but needs all rows in memory.
    if source.can_load:
        cells = source.load("search").batch.slices[column]
        if are_worth_gating(np.bincount(search_slices(cells).codes)):
            searched = _asked(evaluation, replace(query, scope=Scope((column,), is_search=True)))
            if searched is not None and not np.isnan(searched.values()).all():
                yield {"search": column}
        if not may_be_integer_labels(cells):
            return
    # A gate with `by` is for rows that cannot be searched. It is also added for whole numbers that may be
    # labels, such as shop numbers, since a search would join those into ranges.
    estimates = _asked(evaluation, replace(query, scope=Scope((column,))))
    if estimates is not None and are_worth_gating(estimates.rows) and _can_judge_each(estimates):
        yield {"by": column, "min_rows": FEWEST_ROWS}


def _can_judge_each(estimates: Estimates) -> bool:
    """Return whether some segments are large enough to judge, and each of those has a value."""
    is_large_enough = estimates.support >= FEWEST_ROWS
    return bool(is_large_enough.any() and not np.isnan(estimates.values()[is_large_enough]).any())


def _on_classes(evaluation: Evaluation, query: MetricQuery) -> Aim | None:
    """Return the keys of a gate on each class, or None if the gates on all rows are of one class anyway."""
    classes = evaluation.classes
    if len(classes) == 2 and classes.are_exclusive:
        return None
    # A gate on each class has no use for the options that pick one class or an average.
    options = replace(query.options, pos_label=None, average=None)
    estimates = _asked(evaluation, replace(query, options=options, per_class=True))
    if estimates is None or len(estimates.index) < 2 or not _can_judge_each(estimates):
        return None
    return {"per_class": True, "min_rows": FEWEST_ROWS}
