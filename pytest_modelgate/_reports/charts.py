"""The charts of one model."""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from markupsafe import Markup

from .._records import Detail
from .._text import brief, counted, number, one_line
from .svg import Axis, MarkedAxis, Plot

_UNIT = Axis(0.0, 1.0, 0.2)
_DIAGONAL = [(0, 0), (1, 1)]
_FAINT = ("s0 faint", "faint: the baseline")
_OLD = ("old", "baseline")


class Chart(NamedTuple):
    title: str
    caption: str
    svg: Markup
    legend: Sequence[tuple[str, str]] = ()  # a CSS class or a mark's number, and what it stands for


def charts_of(detail: Detail) -> Iterator[Chart]:
    for name, sides in detail.get("each_run", {}).items():
        if all(None not in side for side in sides):
            yield _runs(name, sides)
    for name, curve in detail.get("depths", {}).items():
        yield _depths(name, curve)
    for name, bins in detail.get("distributions", {}).items():
        yield _distribution(name, bins)
    if detail.get("curves"):
        yield _roc(detail)
        yield _precision_recall(detail)
    if detail.get("sweep"):
        yield _sweep(detail["sweep"], detail.get("cutoff"))
    if detail.get("calibration"):
        yield _calibration(detail["calibration"], detail.get("curve_class"))
    if detail.get("points"):
        yield from _regression(detail["points"], detail["residuals"])
    for name, values in detail.get("folds", {}).items():
        if any(value is not None for value in values["test"]):
            yield _folds(name, values)


def _curves(detail: Detail) -> list[tuple[str, Detail]]:
    kinds = ["s0", "old"] if "curve_class" in detail else ["s0", "s1", "s2", "s3"]
    return list(zip(kinds, detail["curves"], strict=False))


def _faint(curves: Sequence[tuple[str, Detail]]) -> list[tuple[str, Detail]]:
    return [(f"{kind} faint", curve["old"]) for kind, curve in curves if curve.get("old")]


def _auc(curve: Detail) -> str:
    was = f", was {curve['old']['auc']:.3f}" if curve.get("old") else ""
    return f"{one_line(curve['name'])}, AUC {curve['auc']:.3f}{was}"


def _mark_cutoffs(plot: Plot, detail: Detail, x: str, y: str) -> list[tuple[str, str]]:
    """Numbered where there are several, alike in each chart."""
    points, legend = detail.get("operating_points", {}), []
    for place, (name, point) in enumerate(points.items(), 1):
        if point[x] is None or point[y] is None:
            continue
        if len(points) == 1:
            plot.marks([(point[x], point[y])], "ring", 4.5)
        else:
            plot.numbered((point[x], point[y]), place)
        legend.append(("ring" if len(points) == 1 else str(place), name))
    return legend


def _whose(detail: Detail) -> str:
    if "curve_class" in detail:
        return f"For class {one_line(detail['curve_class'])}."
    hardest = len(detail["curves"]) < detail["class_count"]
    return f"{'The hardest classes, each' if hardest else 'Each class'} against the rest."


def _roc(detail: Detail) -> Chart:
    plot = Plot("False positive rate", _UNIT, "Recall", _UNIT)
    plot.line(_DIAGONAL, "guide")
    curves = _curves(detail)
    for kind, curve in reversed(curves + _faint(curves)):
        plot.line([(0, 0), *zip(curve["fpr"], curve["recall"], strict=True)], kind)
    legend = [(kind, _auc(curve)) for kind, curve in curves]
    legend += [_FAINT] if _faint(curves) else []
    legend += _mark_cutoffs(plot, detail, "fpr", "recall")
    return Chart("ROC curve", f"{_whose(detail)} Diagonal: chance.", plot.svg(), legend)


def _precision_recall(detail: Detail) -> Chart:
    plot, caption = Plot("Recall", _UNIT, "Precision", _UNIT), _whose(detail)
    curves = _curves(detail)
    if "curve_class" in detail:
        plot.line([(x, detail["curves"][0]["prevalence"]) for x in (0, 1)], "guide")
        caption += " Flat line: chance."
    for kind, curve in reversed(curves + _faint(curves)):
        plot.line([(0, curve["precision"][0]), *zip(curve["recall"], curve["precision"], strict=True)], kind)
    legend = [(kind, one_line(curve["name"])) for kind, curve in curves]
    legend += [_FAINT] if _faint(curves) else []
    legend += _mark_cutoffs(plot, detail, "recall", "precision")
    return Chart("Precision and recall", caption, plot.svg(), legend)


def _sweep(sweep: Detail, cutoff: float | None) -> Chart:
    old = sweep.get("old")
    plot = Plot("Cutoff", Axis.over(sweep["cutoffs"] + (old["cutoffs"] if old else [])), "Value", _UNIT)
    legend = [("s0", "precision"), ("s1", "recall"), ("s2", "f1")]
    for kind, name in legend:
        if old:
            plot.line(zip(old["cutoffs"], old[name], strict=True), f"{kind} faint")
        plot.line(zip(sweep["cutoffs"], sweep[name], strict=True), kind)
    legend += [_FAINT] if old else []
    if cutoff is not None and plot.x.low <= cutoff <= plot.x.high:
        plot.line([(cutoff, 0), (cutoff, 1)], "guide")
        legend.append(("guide", f"cutoff in use, {cutoff:g}"))
    return Chart("Across cutoffs", "What another cutoff would gain and lose.", plot.svg(), legend)


def _calibration(bins: Detail, label: str | None) -> Chart:
    plot = Plot("Predicted probability", _UNIT, "Observed share", _UNIT)
    points = list(zip(bins["claimed"], bins["observed"], strict=True))
    plot.line(_DIAGONAL, "guide")
    legend = [("dot", "larger dots hold more rows")]
    if old := bins.get("old"):
        plot.line(zip(old["claimed"], old["observed"], strict=True), "old")
        legend.append(_OLD)
    plot.line(points, "s0 thin")
    for point, rows in zip(points, bins["rows"], strict=True):
        plot.marks([point], "dot", 2.5 + 4.5 * (rows / max(bins["rows"])) ** 0.5)
    whose = "For the predicted class." if label is None else f"For class {one_line(label)}."
    return Chart("Calibration", f"{whose} In 15 bins. The diagonal is ideal.", plot.svg(), legend)


def _regression(points: Sequence[Sequence[float]], residuals: Detail) -> Iterator[Chart]:
    sample = f" A sample of {len(points):,} rows." if len(points) < residuals["rows"] else ""
    both = Axis.over(value for point in points for value in point)
    plot = Plot("Actual", both, "Predicted", both)
    plot.line([(both.low, both.low), (both.high, both.high)], "guide")
    plot.cloud(points)
    yield Chart("Predicted against actual", f"The diagonal is perfect.{sample}", plot.svg())

    start, width = residuals["start"], residuals["width"]
    shares, old = ([100 * share for share in residuals.get(key) or ()] for key in ("shares", "old_shares"))
    errors = Axis.over([start, start + width * len(shares)])
    plot = Plot("Predicted minus actual", errors, "% of rows", Axis.over([0, *shares, *old]))
    plot.columns(start, width, shares)
    if old:
        plot.steps(start, width, old, "old")
    plot.line([(0, 0), (0, plot.y.high)], "guide")
    caption = f"Too high in {residuals['high']:.0%} of rows, and too low in {residuals['low']:.0%}."
    yield Chart("Residuals", caption, plot.svg(), [_OLD] if old else [])

    against = [(predicted, predicted - actual) for actual, predicted in points]
    x, y = Axis.over(at for at, _ in against), Axis.over([0, *(error for _, error in against)])
    plot = Plot("Predicted", x, "Predicted minus actual", y)
    plot.line([(x.low, 0), (x.high, 0)], "guide")
    plot.cloud(against)
    yield Chart("Residuals against the prediction", "A slope or a funnel is a pattern missed.", plot.svg())


def _runs(name: str, sides: Sequence[Sequence[float]]) -> Chart:
    columns = list(zip(["This model", "Baseline"], ["dot", "ring"], sides, strict=False))[::-1]
    x = MarkedAxis(-0.5, len(columns) - 0.5, 1, [(at, whose) for at, (whose, _, _) in enumerate(columns)])
    plot = Plot("Each run", x, _axis_name(name), Axis.over(value for side in sides for value in side))
    for at, (_, kind, values) in enumerate(columns):
        plot.line([(at + end, sum(values) / len(values)) for end in (-0.35, 0.35)], "guide")
        gap = min(0.1, 0.6 / len(values))
        plot.marks([(at + gap * (run - (len(values) - 1) / 2), v) for run, v in enumerate(values)], kind)
    caption = " against the baseline's ".join([counted(len(sides[0]), "run"), *map(str, map(len, sides[1:]))])
    return Chart(f"{one_line(name)} by run", f"{caption}.", plot.svg(), [("guide", "mean")])


def _depths(name: str, curve: Detail) -> Chart:
    places, (new, *old) = [math.log(k) for k in curve["k"]], curve["values"]
    x = MarkedAxis(0, places[-1], 1, list(zip(places, map(str, curve["k"]), strict=True)))
    plot = Plot("k", x, name, Axis.over(value for side in curve["values"] for value in side))
    for k in curve["gated"]:
        plot.line([(math.log(k), end) for end in (plot.y.low, plot.y.high)], "guide")
    for values in old:
        plot.line(zip(places, values, strict=True), "old")
    plot.line(zip(places, new, strict=True), "s0")
    plot.marks(zip(places, new, strict=True), "dot", 2.5)
    legend = [("s0", "this model"), _OLD] if old else []
    if curve["gated"]:
        legend.append(("guide", "a gate's k"))
    return Chart(f"{name} against k", "Counting only the first k items of each ranking.", plot.svg(), legend)


def _distribution(name: str, bins: Detail) -> Chart:
    start, width = bins["start"], bins["width"]
    new, *old = ([100 * share for share in side] for side in bins["shares"])
    end, label = start + width * len(new), _axis_name(name)
    x = Axis.over([start, end])
    if bins["is_log"]:
        x, label = MarkedAxis.of_logarithms(start, end), f"{label}, log scale"
    elif bins["is_grade"]:
        x = MarkedAxis(
            start, end, 1, [(at, f"{at:.0f}") for at in (start + 0.5 + i for i in range(len(new)))]
        )
    plot = Plot(label, x, "% of rows", Axis.over([0, *new, *map(max, old)]))
    plot.columns(start, width, new)
    for shares in old:
        plot.steps(start, width, shares, "old")
    show = "{:,.0f}".format if bins["is_grade"] else brief
    median, high = (", was ".join(map(show, each)) for each in zip(*bins["quantiles"], strict=True))
    caption = f"Median {median}. 95% quantile {high}."
    caption += f" A sample of {bins['sample']:,} rows." if bins["sample"] else ""
    caption += " The outer bars take in the tails." if bins["is_clipped"] else ""
    return Chart(f"Distribution of {one_line(name)}", caption, plot.svg(), [_OLD] if old else [])


def _axis_name(name: str) -> str:
    """The title has it in full."""
    return line if len(line := one_line(name)) <= 24 else f"{line[:23]}…"


def _folds(name: str, values: Detail) -> Chart:
    train, test = (
        [(at, v) for at, v in enumerate(values[side], 1) if v is not None] for side in ("train", "test")
    )
    count, scores = len(values["test"]), [value for _, value in test]
    x = Axis.over([1, max(count, 2)], least_step=1)
    plot = Plot("Fold", x, one_line(name), Axis.over(value for _, value in train + test))
    plot.line([(end, sum(scores) / len(scores)) for end in (x.low, x.high)], "guide")
    plot.marks(train, "ring")
    plot.marks(test, "dot")
    caption = f"From {number(min(scores))} to {number(max(scores))} on test, over {counted(count, 'fold')}."
    legend = [("dot", "test"), ("ring", "train"), ("guide", "mean on test")]
    return Chart(f"{one_line(name)} by fold", caption, plot.svg(), legend)
