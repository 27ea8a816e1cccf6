"""The charts of cross-validation: each metric by fold, and a table of the same values."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import TypeAlias

from .._common.text import brief, counted, number
from .._records import charts

_MOST_LISTED = 200  # folds in the table

# One metric's value in each fold, under the keys "train" and "test". None is where it is undefined.
FoldValues: TypeAlias = Mapping[str, Sequence[float | None]]


def fold_charts(by_metric: Mapping[str, FoldValues]) -> list[charts.Chart]:
    """Return a plot for each metric that some fold defines, and then the table."""
    if not by_metric:
        return []
    defined = [name for name, values in by_metric.items() if set(values["test"]) != {None}]
    return [*(_fold_plot(name, by_metric[name]) for name in defined), _fold_table(by_metric)]


def _fold_plot(name: str, values: FoldValues) -> charts.Chart:
    count = len(values["test"])
    defined = [value for value in values["test"] if value is not None]
    series = [
        charts.guide(y=sum(defined) / len(defined)),
        charts.scatter(enumerate(values["train"], 1), charts.RING),
        charts.scatter(enumerate(values["test"], 1), charts.DOT),
    ]
    return charts.plot(
        f"{name} by fold",
        f"From {number(min(defined))} to {number(max(defined))} on test, over {counted(count, 'fold')}.",
        x=charts.axis("Fold", covers=(1, max(count, 2)), min_step=1),  # a single fold would span no range
        y=charts.axis(name),
        series=series,
        legend=[(charts.DOT, "test"), (charts.RING, "train"), (charts.GUIDE, "mean on test")],
    )


def _fold_table(by_metric: Mapping[str, FoldValues]) -> charts.Chart:
    """Return the table of every fold's values, which stands folded in the last section of the card."""
    header, columns = [charts.cell("Fold")], []
    for name, values in by_metric.items():
        # A metric has two columns, and its name stands only over the first.
        header += [charts.cell(name, note="train"), charts.cell("", note="test")]
        columns += [values["train"][:_MOST_LISTED], values["test"][:_MOST_LISTED]]
    rows = [
        [str(fold), *("undefined" if value is None else brief(value) for value in row)]
        for fold, row in enumerate(zip(*columns, strict=True), 1)
    ]
    fold_count = max((len(values["test"]) for values in by_metric.values()), default=0)
    caption = f"The first {_MOST_LISTED:,} of {fold_count:,} folds." if fold_count > _MOST_LISTED else ""
    return charts.table(
        "Each fold's values", caption=caption, header=header, rows=rows, band="totals", layout="folded"
    )
