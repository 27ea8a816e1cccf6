"""Metrics of ranked items, as trec_eval defines them. A row is a query."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, NamedTuple

from .arrays import Array, np
from .base import MeanMetric, Term, TermInputs, zero


class Hits(NamedTuple):
    """The relevant items of some rankings, as arrays [item] sorted by query and rank. Ranks start at 1."""

    query: Array  # the position of the item's query among the rows
    rank: Array
    grade: Array  # how relevant the truth says that the item is, which is always above 0
    queries: int  # how many there are, including those with no hit


def _hits(rows: TermInputs, name: str = "hits") -> Hits:
    """Return the relevant items that the model found, or those of the "ideal" ranking.

    ``Ranking.row_arrays`` in ``_tasks/ranking`` makes both arrays.
    """
    array = rows.array(name)
    return Hits(
        query=array.row_of_entry, rank=array.numbers[:, 0], grade=array.numbers[:, 1], queries=len(array)
    )


def _sum_in_top_k(hits: Hits, k: int | None, gains: Any = 1.0) -> Array:
    """Return for each query the sum of ``gains`` over its hits in the first k ranks, or in all."""
    return np.bincount(hits.query, weights=gains * (hits.rank <= (k or np.inf)), minlength=hits.queries)


def _hit_number(hits: Hits) -> Any:
    """Return each hit's number among those of its query, from 1."""
    first_of_query = np.searchsorted(hits.query, hits.query)
    return np.arange(1, len(hits.query) + 1) - first_of_query


def _dcg(hits: Hits, k: int | None) -> Array:
    """Return each query's discounted cumulative gain, where an item's gain is its grade."""
    return _sum_in_top_k(hits, k, hits.grade / np.log2(hits.rank + 1))


def _share(found: Array, possible: Array) -> Any:
    """Return ``found / possible`` for each query, which is 0 for one that has no relevant item."""
    return found / np.where(possible > 0, possible, 1)


def _relevant_items(rows: TermInputs) -> Array:
    """Return how many relevant items each query has."""
    return _sum_in_top_k(_hits(rows, "ideal"), k=None)


def ndcg(rows: TermInputs, k: int | None) -> Any:
    return _share(_dcg(_hits(rows), k), _dcg(_hits(rows, "ideal"), k))


def reciprocal_rank(rows: TermInputs, k: int | None) -> Any:
    hits = _hits(rows)
    return _sum_in_top_k(hits, k, (_hit_number(hits) == 1) / hits.rank)


def average_precision(rows: TermInputs, k: int | None) -> Any:
    hits = _hits(rows)
    precisions = _hit_number(hits) / hits.rank
    # As in trec_eval, the divisor is the number of all relevant items, even if that is more than k.
    return _share(_sum_in_top_k(hits, k, precisions), _relevant_items(rows))


def precision(rows: TermInputs, k: int) -> Any:
    return _sum_in_top_k(_hits(rows), k) / k


def recall(rows: TermInputs, k: int) -> Any:
    return _share(_sum_in_top_k(_hits(rows), k), _relevant_items(rows))


def has_hit(rows: TermInputs, k: int) -> Any:
    return _sum_in_top_k(_hits(rows), k) > 0


def _metric(name: str, meaning: str, per_query: Callable[..., Any], **properties: Any) -> MeanMetric:
    """Return a ranking metric that is the mean over queries of ``per_query(rows, k)``."""
    properties = {"noise": "fraction", "takes": ("k",), "without_options": "whole ranking", **properties}
    return MeanMetric(
        name,
        meaning,
        greater_is_better=True,
        tasks=("ranking",),
        terms=(Term(per_query, option="k"),),
        **properties,
    )


METRICS = (
    _metric(
        "ndcg",
        "Relevance found, counting more near the top, as a share of the best possible",
        ndcg,
        when_shuffled=zero,  # one metric is enough to reveal misaligned rows, so the others set none
    ),
    _metric("mrr", "One over the place of the first relevant item", reciprocal_rank),
    _metric("map", "Precision at each relevant item's place, averaged", average_precision),
    _metric(
        "precision_at_k", "Share of the first k places that hold a relevant item", precision, needs=("k",)
    ),
    _metric("recall_at_k", "Share of the relevant items that are among the first k", recall, needs=("k",)),
    _metric(
        "hit_rate",
        "Share of queries with a relevant item among the first k",
        has_hit,
        needs=("k",),
        noise="share",
    ),
)
