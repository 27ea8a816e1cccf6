"""``suggested.yaml``, from the suggestions in the checks' records."""

from __future__ import annotations

import re
import sys
import textwrap
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import yaml

from .._common.text import number, one_line
from .._records import CheckRecord, was_meant_to_break
from .._records.suggestions import SuggestedLimits, SuggestedRegression, Suggestion
from .._spec.labels import UntypedText
from .._spec.parsers import YamlNull
from .._spec.proposed import proposed_settings

_HEAD = (
    "An equally good model passes all of a model's gates in about 95% of runs, unless noise alone can make "
    "a large loss. The regression gates share that chance, which is what their confidence is for. "
    "The limits hold a model to what it does today, which may be less than you need. "
    "To see what they miss, run pytest --modelgate-audit."
)
_TOO_SMALL = (
    "The test set is too small for a tighter limit on {}: the noise of its rows alone is more than a large "
    "loss. Add rows."
)
_STOPS_AT_LARGE_LOSS = (
    "The noise of the groups, times or runs is more than a large loss in {}, so the limit stops at such a "
    "loss. An equally good model may break it."
)
_WIDTH = 100  # of a comment's lines
# Options that only certain metrics read. Each is written even if only one check gives it.
_METRIC_OPTIONS = ("beta", "n_features", "k", "quantile", "iou", "area")


class SuggestedFile:
    """The text of ``suggested.yaml``. ``user_yaml`` has the user's models, as they were typed."""

    def __init__(self, checks: Sequence[CheckRecord], user_yaml: Mapping[str, Any]) -> None:
        self._user_yaml = user_yaml
        # The first spelling of each name that is taken. Letter case does not tell two models apart.
        names = {name.casefold(): name for name in user_yaml}
        by_model: dict[str, list[CheckRecord]] = {}
        # Checks with a model go first, so that no name which is made up for the others can take theirs.
        for check in sorted(checks, key=lambda check: check["model"] is None):
            # A check that was meant to break, as under pytest.raises, says nothing about the model.
            if check["suggestion"] and not was_meant_to_break(check):
                name = check["model"] or _free_name(check["test"], names)
                first_spelling = names.setdefault(name.casefold(), name)
                by_model.setdefault(first_spelling, []).append(check)
        self._models = [
            _SuggestedModel(name, model_checks, user_yaml.get(name) or {})
            for name, model_checks in by_model.items()
        ]
        self.names = [model.name for model in self._models if model.gated]  # those that get a gate
        # Whether to tell the user to run --modelgate-update next.
        self.needs_baselines = any(model.needs_baseline for model in self._models)

    def text(self) -> str:
        lines = [
            *_comment(_HEAD, depth=0),
            "models:",
            *(line for model in self._models for line in model.lines()),
        ]
        for name, model in self._user_yaml.items():
            if name not in self.names and model and model.get("gates"):
                lines += _comment("Nothing is suggested for this model, so it is as it was.", depth=1)
                lines += _block_yaml(name, model, depth=1)
        return "\n".join(lines) + "\n"


def _free_name(test: str, taken: Mapping[str, str]) -> str:
    """Return an unused name for a check that has no model, made from its test's pytest node id."""
    without_file = test.partition("::")[2]
    without_class = without_file.rpartition("::")[2]
    words = re.findall(r"[^\W_]+", without_class.removeprefix("test"))
    stem = "_".join(words)[:60] or "model"
    # There is one name more to try than there are taken ones, so one must be free.
    names = (f"{stem}_{count}" if count > 1 else stem for count in range(1, len(taken) + 2))
    return next(name for name in names if name.casefold() not in taken)


class _SuggestedModel:
    """One model of the file. Its gates must suit every check that will apply them."""

    def __init__(self, name: str, checks: Sequence[CheckRecord], as_typed: Mapping[str, Any]) -> None:
        self.name, self._as_typed = name, as_typed  # its keys in the user's YAML file, if it has any
        pairs = [(check, check["suggestion"]) for check in checks if check["suggestion"]]
        # "applies" says which of the model's YAML gates a check applies: "all", "one metric" or "none".
        # A helper with a limit of its own applies none, so it counts only if no other check applies any.
        applying = [(check, suggestion) for check, suggestion in pairs if suggestion["applies"] != "none"]
        self._pairs = applying or pairs
        self._suggestions = [suggestion for _, suggestion in self._pairs]
        self._limits = _shared_limits(self._suggestions)
        self._regressions: dict[str, list[SuggestedRegression]] = {}
        reasons = []
        for metric in self._limits:
            if why := self._why_no_regression_on(metric):
                reasons.append(why)
            else:
                self._regressions[metric] = self._shared_regressions(metric)
        self._why_no_regression = reasons[0] if reasons and not self._regressions else ""
        # The metrics that get a gate.
        self.gated = [
            metric
            for metric, limits in self._limits.items()
            if limits["rules"] or metric in self._regressions
        ]
        lacks_own_baseline = any(suggestion["needs_stored_baseline"] for suggestion in self._suggestions)
        self.needs_baseline = lacks_own_baseline and bool(self._regressions)

    def _applying(self, metric: str) -> list[tuple[CheckRecord, Suggestion]]:
        """Return the checks that will apply a metric's gates, each with its suggestion."""
        return [
            (check, suggestion)
            for check, suggestion in self._pairs
            if suggestion["applies"] == "all" or metric in suggestion["limits"]
        ]

    def _why_no_regression_on(self, metric: str) -> str:
        """Return why no regression gate on a metric would suit all of its checks, or "" if one would."""
        value_by_case: dict[str | None, float] = {}  # a case has one stored baseline, and so one value
        for check, suggestion in self._applying(metric):
            if suggestion["why_no_regression"]:
                return suggestion["why_no_regression"]
            if not any(gate["metric"] == metric for gate in suggestion["regression_gates"]):
                return "its checks do not give the same metrics"
            value = suggestion["limits"][metric]["value"]
            if suggestion["needs_stored_baseline"]:
                first_value_of_case = value_by_case.setdefault(check["case"], value)
                if value != first_value_of_case:
                    return "its checks are of different predictions. Give each a case= of its own"
        return ""

    def _shared_regressions(self, metric: str) -> list[SuggestedRegression]:
        """Return the regression gates on a metric that every one of its checks proposes."""
        # An aim is a dict such as {"by": "region"}, which cannot be hashed, so its text is the key.
        by_aim: dict[str, list[SuggestedRegression]] = {}
        applying = self._applying(metric)
        for _, suggestion in applying:
            for gate in suggestion["regression_gates"]:
                if gate["metric"] == metric:
                    by_aim.setdefault(str(gate["aim"]), []).append(gate)
        return [
            {**alike[0], "is_worse": any(gate["is_worse"] for gate in alike)}
            for alike in by_aim.values()
            if len(alike) == len(applying)
        ]

    def lines(self) -> Iterator[str]:
        if not self.gated:
            lack = "too few rows for any gate" if self._limits else "no built-in metric with a value"
            yield from _comment(f"{self.name} has {lack}.", depth=1)
            return
        yield f"  {flow_yaml(self.name)}:"
        first_check, first_suggestion = self._pairs[0]
        if first_suggestion["applies"] == "none":
            yield from _comment(
                f"{first_check['test']} passes its own limit to a helper. "
                f'To apply these gates, call modelgate.check("{self.name}", ...).',
                depth=2,
            )
        yield from self._settings()
        if self._as_typed.get("gates"):
            yield from _comment(
                "The gates that you have are not repeated here. Keep those that you need.", depth=2
            )
        yield "    gates:"
        for bound_by, comment in [("rows", _TOO_SMALL), ("large loss", _STOPS_AT_LARGE_LOSS)]:
            if metrics := [name for name, limits in self._limits.items() if limits["bound_by"] == bound_by]:
                yield from _comment(comment.format(", ".join(metrics)), depth=3)
        for name in self._limits:
            yield from self._gate(name)
        if self._why_no_regression:
            yield from _comment(f"There is no regression gate, as {self._why_no_regression}.", depth=3)

    def _settings(self) -> Iterator[str]:
        """Yield the lines of the model's settings: the user's, and then those that its checks need."""
        settings = {key: value for key, value in self._as_typed.items() if key != "gates"}
        # The first value of a key stays, so checks that apply all gates go before helpers of one metric.
        # A helper's own arguments overrule the file anyway.
        for suggestion in sorted(self._suggestions, key=lambda suggestion: suggestion["applies"] != "all"):
            for key, value in suggestion["settings"].items():
                # A setting in the file applies to every check, so they must all agree on it. The exceptions
                # are what the gates need even so: a metric's option, and a guessed pos_label.
                is_shared = all(other["settings"].get(key) == value for other in self._suggestions)
                if is_shared or key in _METRIC_OPTIONS or key in suggestion["guesses"]:
                    settings.setdefault(key, value)
        # `values` says whether higher or lower is better for each of the user's own values.
        if undirected := [name for name in self.gated if not self._limits[name]["has_direction"]]:
            settings["values"] = settings.get("values", {}) | dict.fromkeys(undirected, "higher")
        guesses = {key: why for suggestion in self._suggestions for key, why in suggestion["guesses"].items()}
        for key, value in settings.items():
            if key == "values" and undirected:
                yield from _comment(
                    f"'higher' is only a guess for {', '.join(undirected)}, so the limits stand on both "
                    "sides, and a better model can break them. Write 'lower' where less is better, as for "
                    "a cost. Then suggest again, with this setting in your YAML file.",
                    depth=2,
                )
            for line in _block_yaml(key, value, depth=2):
                yield line + (f"  # a guess: {guesses[key]}" if key in guesses else "")

    def _gate(self, metric: str) -> Iterator[str]:
        """Yield the lines of one metric's gates: its limit, its regression gates, and their comments."""
        limits, regressions = self._limits[metric], self._regressions.get(metric, [])
        if limits["note"]:
            yield from _comment(f"{metric}: {limits['note']}", depth=3)
        if not limits["rules"]:
            yield from _comment(
                f"{metric} is {number(limits['value'])}, and too noisy here for a limit.", depth=3
            )
        # `min_rows` keeps the test set from shrinking. Once is enough, so only the first metric gets it.
        min_rows = {"min_rows": limits["min_rows"]} if metric == self.gated[0] else {}
        if not regressions:
            if limits["rules"]:
                yield f"      {flow_yaml(metric)}: {self._limit_gate(limits, min_rows)}"
            return
        yield f"      {flow_yaml(metric)}:"
        if limits["rules"]:
            yield f"        - {self._limit_gate(limits, min_rows)}"
        for regression in regressions:
            settings = proposed_settings(regression)
            is_on_all_rows = not regression["aim"]
            if is_on_all_rows and not limits["rules"]:  # no gate with a limit has taken `min_rows`
                settings |= min_rows
            if regression["is_worse"]:
                yield from _comment(
                    "Today's model is proven worse than its baseline, so this only warns.", depth=4
                )
                settings["severity"] = "warn"
            yield f"        - {flow_yaml(settings)}"

    def _limit_gate(self, limits: SuggestedLimits, min_rows: Mapping[str, int]) -> str:
        """Return a gate with ``min`` or ``max`` as YAML, and a comment with today's value."""
        today = f"{number(limits['value'])} today" + ("" if len(self._suggestions) == 1 else ", at its worst")
        if not limits["has_noise"]:
            today += ". With no noise to go by, this leaves 10% of room"
        gate: dict[str, Any] = {**limits["rules"], **min_rows}
        # Under a model's "pass" or "fail", the gate would go by an end of the interval. But the limit allows
        # for noise already, so the gate says "estimate", and goes by the value.
        modes = {suggestion["settings"].get("if_unsure") for suggestion in self._suggestions}
        if modes & {"pass", "fail"}:
            gate["if_unsure"] = "estimate"
        return f"{flow_yaml(gate)}  # {today}"


def _shared_limits(suggestions: Sequence[Suggestion]) -> dict[str, SuggestedLimits]:
    """Return the limits of each metric that a helper asks for, or that every check of the whole model has.

    If no check applies any YAML gate, that is every metric.
    """
    by_metric: dict[str, list[SuggestedLimits]] = {}
    for suggestion in suggestions:
        for name, limits in suggestion["limits"].items():
            by_metric.setdefault(name, []).append(limits)
    of_whole_model = [suggestion["limits"] for suggestion in suggestions if suggestion["applies"] == "all"]
    of_helpers = [suggestion["limits"] for suggestion in suggestions if suggestion["applies"] == "one metric"]
    return {
        name: _loosest(limits_by_check)
        for name, limits_by_check in by_metric.items()
        if any(name in limits for limits in of_helpers) or all(name in limits for limits in of_whole_model)
    }


def _loosest(limits_by_check: Sequence[SuggestedLimits]) -> SuggestedLimits:
    """Return the limits that all of a metric's checks meet, with the value and note of the worst check."""
    rules = {
        rule: (min if rule == "min" else max)(limits["rules"][rule] for limits in limits_by_check)
        for rule in limits_by_check[0]["rules"]
        if all(rule in limits["rules"] for limits in limits_by_check)
    }
    is_lower_better = list(rules) == ["max"]
    worst = (max if is_lower_better else min)(limits_by_check, key=lambda limits: limits["value"])
    return {**worst, "rules": rules, "min_rows": min(limits["min_rows"] for limits in limits_by_check)}


def _comment(text: str, depth: int) -> list[str]:
    """Return the lines of a YAML comment, indented by ``depth`` levels."""
    start = "  " * depth + "# "
    return textwrap.wrap(one_line(text), _WIDTH, initial_indent=start, subsequent_indent=start)


def _block_yaml(key: str, value: Any, depth: int) -> Iterator[str]:
    """Yield a key and its value as YAML. A model, its data and its gates get a line for each key."""
    start = f"{'  ' * depth}{flow_yaml(key)}:"
    is_model = depth == 1  # it stands directly under "models:"
    if isinstance(value, dict) and (is_model or key in ("data", "gates")):
        yield start
        yield from (line for inner, part in value.items() for line in _block_yaml(inner, part, depth + 1))
    else:
        yield f"{start} {flow_yaml(value)}"


def flow_yaml(value: Any) -> str:
    """Return a value as YAML on one line, with quotes only where they are needed."""
    if isinstance(value, dict):
        return "{" + ", ".join(f"{flow_yaml(key)}: {flow_yaml(part)}" for key, part in value.items()) + "}"
    if isinstance(value, list):
        return f"[{', '.join(map(flow_yaml, value))}]"
    if not isinstance(value, str):
        return format(value, ".15g") if isinstance(value, float) else str(value).lower()
    # A null, a boolean or a number from the user's file is kept as text, and goes back as it was typed.
    if isinstance(value, YamlNull) or (
        isinstance(value, UntypedText) and re.fullmatch(r"true|false|-?(0|[1-9][0-9]*)(\.[0-9]+)?%?", value)
    ):
        return value
    # A plain word needs no quotes, unless YAML would read it as something else, as it does "no".
    if re.fullmatch(r"[A-Za-z][\w./-]*", value) and yaml.safe_load(value) == value:
        return value
    # With allow_unicode, PyYAML leaves some invisible characters unescaped, such as a right-to-left override.
    text = yaml.safe_dump(str(value), default_style='"', allow_unicode=value.isprintable(), width=sys.maxsize)
    return text.strip().replace("##[", r"##\x5B")  # CI runners take ##[ in a log for a command
