"""The history of the stored baselines, read from git, as each check's ``history`` and as line charts."""

from __future__ import annotations

import json
import sys
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from itertools import pairwise
from pathlib import Path
from typing import Any, NamedTuple

from .._baselines.carried import Carried
from .._baselines.folder import DamagedBaselineError, read_summary
from .._common.errors import ConfigError, InputError
from .._common.text import counted, number
from .._records import CheckRecord, MetricFacts, charts
from .._session import Session
from .git import file_versions

_MOST_COMMITS = 50
_MOST_LARGE_DOTS = 12  # a chart with more points draws them smaller
# What a commit did to the baseline, in the words of the legend, and the ring that marks it.
_LOWERED = "lowered"
_ACCEPTED = "a loss was accepted"
_LOWER_ON_OTHER_ROWS = "worse, on other rows"
_CARRIED = "carries an unproven loss"
_RINGS = {
    _ACCEPTED: charts.ALARM,
    _LOWERED: charts.ALARM,
    _CARRIED: charts.CAUTION,
    _LOWER_ON_OTHER_ROWS: charts.RING,
}


class _Version(NamedTuple):
    """A baseline at one commit, or today's run."""

    commit: str  # "" for today's run
    time: str  # in ISO 8601, so its first ten characters are the date
    metrics: Mapping[str, float]
    test_set: object  # equal where the test rows are the same, and None where that is not known
    is_accepted: bool = False  # --modelgate-accept recorded it over a broken gate
    carries_loss: bool = False  # updates without proof have given something away


def add_history(session: Session, checks: Sequence[CheckRecord]) -> None:
    """Give each check the history of its gated metrics.

    Call this before any baseline is written, as it reads the stored one that the check was paired with.
    """
    # Each baseline's gated metrics, as an ordered set. They are gathered over all checks, since a model's
    # YAML tests have one gate each.
    gated: dict[str, dict[str, None]] = {}
    for check in checks:
        check["history"] = []
        if name := check["stored_baseline"]:
            gated.setdefault(name, {}).update(dict.fromkeys(_gated_metrics(check)))
    versions = _committed_versions(session, gated) if gated else {}
    for check in checks:
        name = check["stored_baseline"]
        if not name or name not in versions:
            continue
        past = versions[name]
        for version in past:
            values = {metric: version.metrics[metric] for metric in gated[name] if metric in version.metrics}
            check["history"].append({"commit": version.commit, "time": version.time, "metrics": values})
        today = _Version(
            commit="", time="", metrics=_values_today(check), test_set=_test_set_today(session, name, check)
        )
        detail = check["detail"]
        plots = [
            _plot(metric, [*past, today], detail["metrics"][metric])
            for metric in _gated_metrics(check)
            if metric in detail.get("metrics", ()) and any(metric in version.metrics for version in past)
        ]
        if plots:  # in a copy, as several checks may share one detail
            check["detail"] = detail | {"charts": [*detail.get("charts", ()), *plots]}


def _gated_metrics(check: CheckRecord) -> list[str]:
    """Return the keys of ``check["metrics"]`` that gates judge: a gate's own name, or else its metric's."""
    names = (gate["name"] if gate["name"] in check["metrics"] else gate["metric"] for gate in check["gates"])
    return list(dict.fromkeys(names))


def _committed_versions(session: Session, names: Iterable[str]) -> dict[str, list[_Version]]:
    """Return each baseline's versions, oldest first. One that git cannot give or parse is left out."""
    files_by_folder: dict[Path, set[str]] = {}
    for name in names:
        files_by_folder.setdefault(session.checkout_folder_of(name), set()).add(f"{name}.json")
    files = []
    for folder, file_names in files_by_folder.items():
        with suppress(ConfigError):
            files += file_versions(folder, file_names, _MOST_COMMITS)
    versions: dict[str, list[_Version]] = {}
    for file, commit, time, content in reversed(files):
        # A version may be damaged, as by conflict markers.
        with suppress(ValueError, KeyError, TypeError, AttributeError, RecursionError, DamagedBaselineError):
            summary = json.loads(content, parse_constant=lambda _: None)  # NaN and Infinity become None
            metrics = {metric: value for metric, value in summary["metrics"].items() if _is_number(value)}
            is_accepted, carries_loss = bool(summary.get("accepted")), Carried.of(summary).has_loss
            version = _Version(commit, time, metrics, _test_set(summary), is_accepted, carries_loss)
            versions.setdefault(file.removesuffix(".json"), []).append(version)
    return versions


def _is_number(value: object) -> bool:
    """Return whether a value from JSON is a number that a float can hold. JSON can also spell 1e999."""
    return (
        isinstance(value, (int, float)) and not isinstance(value, bool) and abs(value) <= sys.float_info.max
    )


def _values_today(check: CheckRecord) -> dict[str, float]:
    """Return the check's values at a baseline's six digits, or an unchanged model would seem to move."""
    values = {metric: estimate["value"] for metric, estimate in check["metrics"].items()}
    return {metric: float(f"{value:.6g}") for metric, value in values.items() if value is not None}


def _test_set(summary: Mapping[str, Any]) -> object:
    """Return what identifies the rows that a baseline was recorded on. ``summary`` is its JSON file."""
    return summary.get("rows"), summary.get("fingerprint")


def _test_set_today(session: Session, name: str, check: CheckRecord) -> object:
    """Return what identifies today's rows, as ``_test_set`` does, or None if that is not known.

    A check's record has no fingerprint. So it is taken from the new baseline that the check proposes, or else
    from the stored one, if that was paired with today's rows and neither has a row that the other lacks.
    """
    if check["recording"] and check["recording"]["summary"]:
        return _test_set(json.loads(check["recording"]["summary"]))
    with suppress(InputError):
        summary = read_summary(session.folder_to_read(name), name)
        paired_rows = check["detail"].get("baseline_rows")
        if check["rows"] == paired_rows == summary.get("rows"):
            return _test_set(summary)
    return None


def _plot(metric: str, versions: Sequence[_Version], facts: MetricFacts) -> charts.Chart:
    """Return the metric's line over the versions, of which the last is today's run."""
    values = [version.metrics.get(metric) for version in versions]
    points: list[charts.Point] = list(enumerate(values))
    line = [points[0]]
    marks = [_mark(metric, old=None, new=versions[0], facts=facts)]
    for position, (old, new) in enumerate(pairwise(versions), 1):
        if old.test_set != new.test_set:  # also where today's rows are not known
            line.append((position, None))  # which breaks the line
        line.append(points[position])
        marks.append(_mark(metric, old, new, facts))
    names = [
        _point_name(version, value, mark, facts["unit"])
        for version, value, mark in zip(versions, values, marks, strict=True)
    ]

    series, legend = [charts.line(line)], [(charts.CANDIDATE, "baseline"), (charts.DOT, "this run")]
    for mark, style in _RINGS.items():
        if marked := [point for point, own in zip(points, marks, strict=True) if own == mark]:
            series.append(charts.scatter(marked, style, radius=5.5))
            legend.append((style, mark))
    radius = 2.5 if len(points) <= _MOST_LARGE_DOTS else 1.8
    series.append(charts.scatter(points[:-1], radius=radius, names=names[:-1]))
    series.append(charts.scatter(points[-1:], radius=4.5, names=names[-1:]))

    caption = f"Over {counted(len(versions) - 1, 'commit')}."
    has_breaks = len(line) > len(points)
    if has_breaks:
        caption += " It breaks where the test rows changed."
    ticks = [(0, versions[0].time[:10]), (len(versions) - 1, "now")]
    x = charts.axis("Commits", covers=(0, len(versions) - 1), ticks=ticks)
    y = charts.axis(metric)
    title = f"History of {metric}"
    return charts.plot(title, caption, x, y, series, legend, band="history", points_title="Each commit")


def _mark(metric: str, old: _Version | None, new: _Version, facts: MetricFacts) -> str:
    """Return what the commit ``new`` gave away, as a key of ``_RINGS``, or else "".

    ``old`` is the version before it, which the oldest lacks.
    """
    if not new.commit:  # today's run has the gates to speak for it
        return ""
    has_fallen = old is not None and _is_worse(new.metrics.get(metric), old.metrics.get(metric), facts)
    has_same_rows = old is not None and old.test_set == new.test_set
    if has_fallen and has_same_rows:
        return _LOWERED
    # Values on different rows cannot show a loss: a worse model may even score higher. Only
    # --modelgate-accept tells of one.
    if new.is_accepted and not has_same_rows:
        return _ACCEPTED
    if new.carries_loss:
        return _CARRIED
    return _LOWER_ON_OTHER_ROWS if has_fallen else ""


def _point_name(version: _Version, value: float | None, mark: str, unit: str) -> str:
    """Return a point in words, as "2025-03-01, 1a2b3c4: 0.912, lowered"."""
    when = f"{version.time[:10]}, {version.commit[:7]}" if version.commit else "This run"
    words = ["no value" if value is None else number(value, unit), mark]
    return f"{when}: {', '.join(filter(None, words))}"


def _is_worse(new: float | None, old: float | None, facts: MetricFacts) -> bool:
    if new is None or old is None:
        return False
    if facts["is_absolute"]:
        return abs(new) > abs(old)
    if facts["greater_is_better"] is None:
        return False
    return new < old if facts["greater_is_better"] else new > old
