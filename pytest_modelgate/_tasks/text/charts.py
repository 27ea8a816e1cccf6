"""The charts of text: the kinds of edit behind an error rate, and the parts of BLEU."""

from __future__ import annotations

import math
from collections.abc import Mapping
from typing import Literal

import numpy as np

from ..._data.coded import Array
from ..._estimates.evaluation import Evaluation
from ..._estimates.request import Request
from ..._estimates.setup import Setup
from ..._metrics.base import array_terms
from ..._metrics.text import (
    ALL_NGRAMS,
    EDITS,
    INSERTIONS,
    LENGTH,
    MATCHED_NGRAMS,
    REFERENCE_TEXTS,
    SUBSTITUTIONS,
)
from ..._records import charts
from ..._spec.model import ALL_ROWS
from ..._stats.rows import RowView
from ..._stats.sums import Sums

# The first two columns of `bleu_counts`. MATCHED_NGRAMS and ALL_NGRAMS follow them.
_OUTPUT_LENGTH, _REFERENCE_LENGTH = 0, 1


def _statistics(setup: Setup) -> dict[str, Sums]:
    """Return the sums behind each table, by the name of the candidate's array of counts."""
    statistics = {}
    for name in sorted(setup.source.schemas[0].arrays, reverse=True):  # words, characters, and then BLEU
        if name in ("words", "characters") or name.startswith("bleu/"):
            # 1 for the candidate alone, and 2 if the baseline has these counts too.
            sides = sum(name in schema.arrays for schema in setup.source.schemas)
            # How many columns to sum: all of bleu_counts, or those of edit_counts before REFERENCE_TEXTS.
            # ALL_NGRAMS is a slice of columns, and REFERENCE_TEXTS the position of one.
            columns = ALL_NGRAMS.stop if name.startswith("bleu/") else REFERENCE_TEXTS
            terms = array_terms(name, columns)
            statistics[name] = Sums(ALL_ROWS, sides, RowView(), has_products=False, terms_by_metric=(terms,))
    return statistics


def request_statistics(request: Request) -> None:
    """Ask for the sums of the counts behind each table."""
    request.want(_statistics(request.setup).values())


def make_charts(evaluation: Evaluation) -> list[charts.Chart]:
    """Return a table for each error rate and each BLEU whose counts were made when the rows were read."""
    drawn = []
    for name, statistic in _statistics(evaluation.setup).items():
        totals = evaluation.sums(statistic)
        terms = statistic.terms_by_metric[0]
        # Each is [column, slice, cluster].
        by_side = [totals.sums[totals.at(terms, side)] for side in range(statistic.sides)]
        # [column, side]: the sum over the clusters, and then the mean over the slices. With ALL_ROWS, each
        # training run is one slice.
        sums = np.column_stack([of_side.sum(axis=2).mean(axis=1) for of_side in by_side])
        drawn.append(_bleu_table(sums) if name.startswith("bleu/") else _edit_table(name, sums))
    return drawn


def _cells(shares: Array, *, is_higher_better: bool | None) -> list[charts.Cell]:
    """Return the cell of the baseline, if there is one, and then the candidate's.

    ``shares`` is [side], so the candidate's comes first. A share of nothing is NaN or infinite, as charts are
    made with NumPy's warnings off. ``is_higher_better`` is None where neither way is better.
    """
    texts = [f"{share:.2%}" if math.isfinite(share) else "undefined" for share in shares]
    if len(texts) == 1:
        return [charts.cell(texts[0])]
    new, old = texts
    trend: Literal["", "better", "worse"] = ""
    if old != new and is_higher_better is not None:  # a change too small to show gets no colour
        trend = "better" if (shares[0] > shares[1]) == is_higher_better else "worse"
    return [charts.cell(old), charts.cell(new, trend=trend)]


def _table(title: str, caption: str, rows: Mapping[str, list[charts.Cell]]) -> charts.Chart:
    has_baseline = len(next(iter(rows.values()))) > 1
    header = ["", "Baseline", "Now"] if has_baseline else ["", "Share"]
    return charts.table(
        title, caption, header, [[charts.cell(name, style="label"), *cells] for name, cells in rows.items()]
    )


def _edit_table(name: str, sums: Array) -> charts.Chart:
    """Return the table of the kinds of edit, from summed counts [column, side]."""
    edits = {
        "Substitutions": sums[SUBSTITUTIONS],
        "Insertions": sums[INSERTIONS],
        "Deletions": sums[EDITS] - sums[SUBSTITUTIONS] - sums[INSERTIONS],
    }
    rows = {kind: _cells(counts / sums[LENGTH], is_higher_better=False) for kind, counts in edits.items()}
    return _table(f"Errors in {name}", f"As shares of the references' {sums[LENGTH, 0]:,.0f} {name}.", rows)


def _bleu_table(sums: Array) -> charts.Chart:
    """Return the table of BLEU's n-gram precisions and length, from summed counts [column, side]."""
    precisions = sums[MATCHED_NGRAMS] / sums[ALL_NGRAMS]
    rows = {
        f"{order}-gram precision": _cells(shares, is_higher_better=True)
        for order, shares in enumerate(precisions, 1)
    }
    length_ratios = sums[_OUTPUT_LENGTH] / sums[_REFERENCE_LENGTH]
    rows["Length against the references"] = _cells(length_ratios, is_higher_better=None)
    return _table("Behind BLEU", "Output that is shorter than the references is penalised.", rows)
