"""The gate that would catch a broken model which the check's own gates let through."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np

from ..._common.errors import InputError
from ..._estimates.estimates import Estimates, Noise
from ..._estimates.evaluation import Evaluation
from ..._estimates.request import Request
from ..._metrics.base import Metric
from ..._records.suggestions import Aim
from ..._reports.suggested import flow_yaml
from ..._spec.model import MetricQuery
from ..._spec.proposed import gate_from, regression_settings
from ..findings import plain_findings
from ..slicing import FEWEST_ROWS
from ..suggest.choice import candidate_queries
from ..suggest.limits import suggested_limits
from ..table import optional_estimates
from .damage import BrokenModel, Damage, DamagedEvidence

_MOST_METRICS = 3  # to try. More might find another remedy, but each is judged anew for every missed fault
_TOO_SMALL = "The test set is too small for any gate to tell it from noise."
_NO_BETTER = "Today's model is no better than that, so no gate could tell them apart."


class Remedies:
    """Tries the gates that ``--modelgate-suggest`` would propose, which an equally good model passes."""

    def __init__(self, damage: Damage) -> None:
        self._damage, self._plan = damage, damage.evidence.plan
        # A helper's plan is held to the helper's metric, but a remedy may be a gate on another.
        self._plan_of_any_metric = replace(self._plan, only=None)
        # A remedy takes the highest confidence in use. A lower one would catch more, but with false alarms.
        levels = [self._plan.query(gate).options.level for gate in self._plan.gates if gate.rule.on_baseline]
        self._confidence = max([self._plan.model.options.level, *levels])

    @cached_property
    def _today(self) -> list[Estimates]:
        """Today's estimates of the few metrics that a remedy may use.

        The metrics that would be suggested come first, from the best. Gated ones fill any places left.
        Each is of all rows, and so has only segment 0.
        """
        plan = self._plan_of_any_metric
        evaluation = Evaluation(Request(plan.setup(self._damage.memory)))
        suggested = candidate_queries(plan, evaluation.setup, len(evaluation.classes)).values()
        # A remedy is written without options, so a gated metric serves only if it needs none.
        gated = [MetricQuery(gate.query.metric).with_defaults(plan.model.options) for gate in plan.gates]
        usable = []
        for query in dict.fromkeys([*suggested, *gated]):
            metric = query.metric
            has_needed_options = set(metric.needs) <= query.options.given().keys()
            if not (self._reads_damage(metric) and has_needed_options):
                continue
            evaluation.ask([query], is_needed=False)
            estimates = optional_estimates(evaluation, query)
            if not np.isnan(estimates.values()[0]):
                usable.append(estimates)
            if len(usable) == _MOST_METRICS:
                break
        return usable

    def _reads_damage(self, metric: Metric) -> bool:
        """Return whether a metric reads the part of the output that the faults damage."""
        damaged_values = self._damage.answers.values_to_damage
        if damaged_values:  # the check's gates judge only the user's values, so a remedy does too
            return metric.name in damaged_values
        return metric.uses != "values"  # the user's values stay as they are today, and so could catch nothing

    def is_worse(self, damaged: DamagedEvidence) -> bool:
        """Return whether a fault makes any metric worse, or True if there is no metric to tell by.

        A fault can be harmless: it may blank only rows for which today's model gives no answer either.
        """
        return not self._today or any(
            self._catches(damaged, estimates.query.metric, self._by_value(0)) for estimates in self._today
        )

    def _by_value(self, limit: float) -> dict[str, Any]:
        """Return the keys of a regression gate that excuses no noise, whatever the model's ``if_unsure``."""
        # None means "estimate", which goes by the value.
        inherits_another = self._plan.model.options.if_unsure not in (None, "estimate")
        return {"max_regression": limit} | ({"if_unsure": "estimate"} if inherits_another else {})

    def sentence(self, fault: BrokenModel, damaged: DamagedEvidence) -> str:
        """Return a sentence that names a gate which would catch the fault, or says why there is none."""
        for metric, settings in self._candidates(fault):
            if self._catches(damaged, metric, settings):
                return self._would_catch(metric, settings)
        # The noise of groups, time or runs may have excused a loss that the rows alone prove. A gate that
        # goes by the value would catch it.
        for estimates in self._today:
            # Half of the loss, so that the fault breaks the limit with room to spare.
            limit = self._loss_that_rows_prove(damaged, estimates.query.metric) / 2
            # A limit within the rows' own noise would often fail an equally good model.
            is_beyond_row_noise = limit > self._half_width(estimates, Noise.ROWS)
            if is_beyond_row_noise:
                # The audit has no second model, so it cannot tell how much of the noise of groups, time or
                # runs would cancel out between two.
                is_within_noise = limit <= self._half_width(estimates, Noise.ALL)
                caveat = ", though it may fail an equally good model too" if is_within_noise else ""
                settings = self._by_value(float(f"{limit:.2g}"))
                return self._would_catch(estimates.query.metric, settings, caveat)
        return _TOO_SMALL if self.is_worse(damaged) else _NO_BETTER

    def _half_width(self, estimates: Estimates, noise: Noise) -> float:
        """Return half of the width of today's own interval."""
        low, high = estimates.interval(self._confidence, noise=noise)[:, 0]
        return float(high - low) / 2

    @cached_property
    def _limits(self) -> list[tuple[Metric, dict[str, Any]]]:
        """The suggested ``min`` or ``max`` of each metric that can have one."""
        by_name = {estimates.query.metric.name: estimates for estimates in self._today}
        limits = suggested_limits(by_name)
        return [
            (by_name[name].query.metric, limit["rules"]) for name, limit in limits.items() if limit["rules"]
        ]

    def _candidates(self, fault: BrokenModel) -> Iterator[tuple[Metric, dict[str, Any]]]:
        """Yield the gates to try, from the simplest: a ``min`` or ``max`` needs no baseline."""
        yield from self._limits
        if self._plan.folds:  # no regression gate is suggested for cross-validation
            return
        metrics = [estimates.query.metric for estimates in self._today]
        if fault.column and metrics:  # a slice fails, so gates on slices come next, with the best metric
            yield metrics[0], self._no_loss({"search": fault.column})
            # `min_rows` skips the slices that are too small to prove a loss.
            yield metrics[0], self._no_loss({"by": fault.column, "min_rows": FEWEST_ROWS})
        for metric in metrics:
            yield metric, self._no_loss({})
        if fault.kind in ("class", "constant"):  # such a model never predicts some class
            for metric in self._by_class():
                yield metric, self._no_loss({"per_class": True})

    def _no_loss(self, aim: Aim) -> dict[str, Any]:
        """Return the keys of a regression gate, as it would be suggested for these slices or classes."""
        return regression_settings(aim, self._confidence)

    def _by_class(self) -> list[Metric]:
        """Return the task's first metric that has a value for each class, as a list of one or none.

        It is not taken from ``_today``, which lacks a metric that has no value without a positive class.
        """
        candidate = self._damage.evidence.candidate
        queries = candidate_queries(self._plan_of_any_metric, candidate.setup, len(candidate.classes))
        return [query.metric for query in queries.values() if query.metric.by_class][:1]

    def _catches(self, damaged: DamagedEvidence, metric: Metric, settings: dict[str, Any]) -> bool:
        """Return whether this gate would fail the broken model, and pass today's."""
        try:
            gate = gate_from(metric, settings, self._plan.model)
        except InputError:  # such a gate does not suit this metric
            return False
        return damaged.is_broken(gate) and not self._damage.undamaged.is_broken(gate)

    def _loss_that_rows_prove(self, damaged: DamagedEvidence, metric: Metric) -> float:
        """Return a metric's loss if the rows alone prove that there is one, and else 0."""
        if self._plan.folds:  # cross-validation takes no regression gate
            return 0.0
        gate = gate_from(metric, self._no_loss({}), self._plan.model)
        findings = plain_findings(gate, damaged.estimates(gate), self._confidence, Noise.ROWS)
        loss, least_loss = findings.values[0], findings.best_cases[0]
        return float(loss) if least_loss > 0 else 0.0

    def _would_catch(self, metric: Metric, settings: dict[str, Any], caveat: str = "") -> str:
        """Return the sentence that names a gate, and says what it takes to apply it."""
        # Only a gate from the YAML file has a line. That file takes each name once, with a list of its gates.
        is_name_taken = any(gate.line and gate.name == metric.name for gate in self._plan.gates)
        how = ", in one list with those of its name" if is_name_taken else ""
        # A helper applies only the gates on its own metric, and only with model= and no limit.
        has_limit_in_test = any(gate.line is None for gate in self._plan.gates)
        is_of_other_metric = self._plan.only is not None and self._plan.only.metric.name != metric.name
        if has_limit_in_test or is_of_other_metric:
            how += ", once a test applies it from the YAML file"
        return f"This gate would catch it{how}{caveat}: {flow_yaml(metric.name)}: {flow_yaml(settings)}"
