"""Weighted sums of per-row terms, and of their products, which give means and their covariances."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import combinations_with_replacement, pairwise
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from .._data.coded import Array
from .._metrics.base import CENTRED, Term
from .clusters import shared_clusters
from .rows import RowChunk, RowView
from .statistic import Key, RowIndex, Statistic

SideTerm: TypeAlias = tuple[Term, int]  # a term, and its side: 0 for the candidate and 1 for the baseline

_CENTRE_SAMPLE_ROWS = 1024  # the most rows whose median is taken for the centre
# A chunk makes a sum for every cluster of every slice, so it should have several times as many rows.
_CHUNK_ROWS_PER_SUM = 4


def side_term(term: Term, side: int) -> SideTerm:
    """Return a term with its side. A term of the truth alone is the same for both models."""
    return term, 0 if term.of_truth else side


@dataclass(frozen=True)
class TermSums:
    """The state of ``Sums``. Each term has a position along the first axis, or one for each of its bins.

    Position 0 is that of the constant 1, so its sums are the weights. A term with bins adds each row to one
    of them, as the calibration error does by the row's probability.
    """

    positions: dict[SideTerm, range]
    slices: Sequence[Key]
    clusters: Sequence[int]  # their names, by which parts are merged. They are not positions
    sums: Array  # [position, slice, cluster] of weight * term, or the largest value if `is_max`
    # [position, position, slice] of weight² * term * term, for the variance of a weighted mean. It is 0 for
    # two terms that no metric reads together, and empty without intervals.
    products: Array
    rows: Array  # [slice]
    centre: Array  # one of each slice's truths, which its CENTRED terms are measured from

    def at(self, terms: Sequence[Term], side: int) -> list[int]:
        """Return the positions of one model's terms."""
        return [position for term in terms for position in self.positions[side_term(term, side)]]

    @property
    def has_centred_terms(self) -> bool:
        """Whether some metric, such as R², reads the variance of the truth."""
        return side_term(CENTRED[0], side=0) in self.positions

    @cached_property
    def is_max(self) -> Array:
        """Whether each position keeps the largest value, and not the sum."""
        return np.array([False, *(term.is_max for (term, _), bins in self.positions.items() for _ in bins)])

    @classmethod
    def empty(
        cls,
        positions: dict[SideTerm, range],
        slices: Sequence[Key],
        clusters: Sequence[int],
        *,
        has_products: bool,
    ) -> TermSums:
        count = 1 + sum(map(len, positions.values()))
        sums = np.zeros((count, len(slices), len(clusters)))
        factor_count = count if has_products else 0
        products = np.zeros((factor_count, factor_count, len(slices)))
        rows, centre = np.zeros(len(slices)), np.zeros(len(slices))
        totals = cls(positions, slices, clusters, sums, products, rows, centre)
        sums[totals.is_max] = -np.inf
        return totals

    def like(self, slices: Sequence[Key], clusters: Sequence[int]) -> TermSums:
        """Return empty sums of the same terms, for these slices and clusters."""
        return self.empty(self.positions, slices, clusters, has_products=bool(len(self.products)))

    def absorb(self, part: TermSums, clusters: Sequence[int]) -> None:
        """Add a part in place. It must have the same terms, and only slices that are here.

        ``clusters`` are the names that the part's clusters have here. Several share a name where the whole
        has too many to keep apart, and their sums are then pooled.
        """
        slices = _positions_in(part.slices, self.slices)
        has_rows = self.sums[0, slices].sum(axis=1) > 0  # such a slice keeps the centre that it has
        self.centre[slices] = np.where(has_rows, self.centre[slices], part.centre)
        part = part._recentred(self.centre[slices])
        buckets = slices[:, None], _positions_in(clusters, self.clusters)
        for total, sums, is_max in zip(self.sums, part.sums, self.is_max, strict=True):
            combine = np.maximum if is_max else np.add
            combine.at(total, buckets, sums)
        self.products[..., slices] += part.products
        self.rows[slices] += part.rows

    def _recentred(self, centre: Array) -> TermSums:
        """Return the sums as if the truth and its square had been measured from another centre."""
        if not self.has_centred_terms:
            return self
        linear, squared = self.at(CENTRED, side=0)  # the positions of the centred truth and of its square
        shift = self.centre - centre
        sums, products = self.sums.copy(), self.products.copy()
        # With y the centred truth, (y + shift)² = y² + 2 shift y + shift². That holds along each axis of
        # positions, and these views put such an axis first and the slices last.
        views = [sums.swapaxes(1, 2)]
        if products.size:
            views += [products, products.swapaxes(0, 1)]
        for view in views:
            view[squared] += 2 * shift * view[linear] + shift * shift * view[0]
            view[linear] += shift * view[0]
        return replace(self, sums=sums, products=products)


def _positions_in(names: Sequence[Any], among: Sequence[Any]) -> Array:
    """Return the position of each name in ``among``."""
    index = {name: at for at, name in enumerate(among)}
    return np.array([index[name] for name in names], np.intp)


class _Column(NamedTuple):
    """A term's weighted values on one chunk, with each row's bin. Values of None are 1 in every row."""

    values: Array | None  # [row]
    bins: Array | None = None  # [row], unless the term has only one bin
    width: int = 1  # the number of bins


@dataclass(frozen=True)
class Sums(Statistic[TermSums]):
    """The weighted sums of some terms, by slice and cluster."""

    sides: int  # the number of models
    view: RowView
    has_products: bool  # only intervals need them
    # Each metric's terms. Products are summed only within one such tuple.
    terms_by_metric: tuple[tuple[Term, ...], ...]

    @property
    def family(self) -> Sums:
        return replace(self, terms_by_metric=())

    def joined(self, other: Sums) -> Sums:
        return replace(
            self, terms_by_metric=tuple(dict.fromkeys(self.terms_by_metric + other.terms_by_metric))
        )

    def _side_terms(self, terms: Sequence[Term]) -> list[SideTerm]:
        return list(dict.fromkeys(side_term(term, side) for term in terms for side in range(self.sides)))

    def collect(self, index: RowIndex) -> TermSums:
        batch, slices, clusters = index.batch, index.slices, index.clusters
        terms = self._side_terms([term for of_metric in self.terms_by_metric for term in of_metric])
        # The terms' positions start at 1, after that of the constant.
        ends = np.cumsum([1, *(term.bins for term, _ in terms)]).tolist()
        positions = {term: range(*span) for term, span in zip(terms, pairwise(ends), strict=True)}
        pairs = self._pairs(terms) if self.has_products else []
        totals = TermSums.empty(positions, slices.values, clusters.values, has_products=bool(pairs))
        centre = self._fill_centres(index, totals.centre) if totals.has_centred_terms else 0.0
        min_rows = _CHUNK_ROWS_PER_SUM * totals.sums[0].size
        with np.errstate(all="ignore"):  # a term such as MAPE's may divide by 0, and is then undefined
            for chunks in self.view.chunks(batch, self.sides, centre, min_rows=min_rows):
                _add_chunk(totals, pairs, index, chunks)
        # Only the upper triangle of the products was summed.
        lower = np.tril_indices(len(totals.products), -1)
        totals.products[lower] = totals.products.swapaxes(0, 1)[lower]
        return totals

    def _pairs(self, terms: list[SideTerm]) -> list[tuple[int, int]]:
        """Return the pairs of terms whose products are needed, each with its lower number first.

        Number 0 is the constant, and ``terms`` are numbered from 1. A term with bins has several positions,
        but only one number. A maximum is in no pair, as it is no mean and has no variance.
        """
        pairs: list[tuple[int, int]] = []
        for of_metric in self.terms_by_metric:
            summed = self._side_terms([term for term in of_metric if not term.is_max])
            numbers = [0, *sorted(1 + terms.index(term) for term in summed)]
            pairs += combinations_with_replacement(numbers, 2)
        return list(dict.fromkeys(pairs))

    def _fill_centres(self, index: RowIndex, centres: Array) -> Any:
        """Fill ``centres`` [slice] with one truth of each slice, and return the centre of each row.

        Sums of squares around a centre do not lose their digits when the truth is far from 0. The centre
        need only be near the other truths. With a single slice, the result is one number.
        """
        truth = self.view.of_output(index.batch.truth).numbers
        weights = index.batch.weights
        if len(centres) > 1:
            # Each slice keeps the truth of one of its heaviest rows. A light one may be a far outlier.
            codes = index.slices.codes
            heaviest: Array | slice = slice(None)
            if weights is not None:
                top_weights = np.zeros(len(centres))
                np.maximum.at(top_weights, codes, weights)
                heaviest = weights == top_weights[codes]
            centres[codes[heaviest]] = truth[heaviest]
            return centres[codes]
        # For a single slice, it is the weighted median of a sample, which an outlier cannot pull away.
        stride = len(truth) // _CENTRE_SAMPLE_ROWS + 1
        sample = truth[::stride]
        sample_weights = np.ones(len(sample)) if weights is None else weights[::stride]
        order = np.argsort(sample)
        cumulative = np.cumsum(sample_weights[order])
        median_at = order[np.searchsorted(cumulative, cumulative[-1] / 2)]
        centres[0] = sample[median_at]
        return centres[0]

    def merge(self, parts: Sequence[TermSums]) -> TermSums:
        clusters_by_part = shared_clusters([part.clusters for part in parts])
        slices = list(dict.fromkeys(key for part in parts for key in part.slices))
        totals = parts[0].like(slices, sorted({name for names in clusters_by_part for name in names}))
        with np.errstate(all="ignore"):
            # The heaviest part comes first and sets the centre, which is then near most of the weight.
            weights = [part.sums[0].sum() for part in parts]
            for at in sorted(range(len(parts)), key=lambda at: -weights[at]):
                totals.absorb(parts[at], clusters_by_part[at])
        return totals

    def size(self, state: TermSums) -> int:
        return int(state.sums[0].size)


def _add_chunk(
    totals: TermSums, pairs: Sequence[tuple[int, int]], index: RowIndex, chunks: list[RowChunk]
) -> None:
    """Add one chunk of rows to ``totals``, with the products of these pairs of terms.

    ``chunks`` has those same rows once for each side.
    """
    rows = chunks[0].rows
    weights = None if index.batch.weights is None else index.batch.weights[rows]
    by_bucket = _Adder(index, rows, by_cluster=True)
    sums = totals.sums.reshape(len(totals.sums), -1)  # a view as [position, bucket], which writes to `totals`

    # Terms are numbered as in `pairs`. Number 0 is the constant, whose weighted values are the weights.
    columns, positions = {0: _Column(weights)}, {0: slice(0, 1)}
    for number, ((term, side), bins) in enumerate(totals.positions.items(), 1):
        if term.is_max:
            by_bucket.peak(sums[bins.start], term.function(chunks[side], *term.arguments))
        else:
            columns[number] = _weighted(term, chunks[side], weights)
            positions[number] = slice(bins.start, bins.stop)
    column_sums = {number: by_bucket.sum(column) for number, column in columns.items()}
    for number, total in column_sums.items():
        sums[positions[number]] += total

    # Products are kept only by slice: the jackknife over clusters needs nothing but the sums.
    by_slice = _Adder(index, rows, by_cluster=False) if len(totals.clusters) > 1 else by_bucket
    for first, second in pairs:
        if weights is None and first == 0:  # a product with 1 is the term's own sum
            total = by_bucket.over_clusters(column_sums[second])
        else:
            total = by_slice.product(columns[first], columns[second])
        totals.products[positions[first], positions[second]] += total

    row_counts = column_sums[0] if weights is None else by_bucket.sum(_Column(None))
    totals.rows[None] += by_bucket.over_clusters(row_counts)  # both as [1, slice]


def _weighted(term: Term, chunk: RowChunk, weights: Array | None) -> _Column:
    returned = term.function(chunk, *term.arguments)
    values, bins = returned if term.bins > 1 else (returned, None)
    if not isinstance(values, np.ndarray):  # a term may give one number that stands for every row
        values = np.full(chunk.rows.stop - chunk.rows.start, values)
    weighted = values.astype(np.float64, copy=False) if weights is None else values * weights
    return _Column(weighted, bins, width=term.bins)


def _paired_codes(outer: Array | None, inner: Array | None, inner_count: int) -> Array | None:
    """Return one code for each row's pair of codes. None stands for a single code, which every row has."""
    if outer is None:
        return inner
    if inner is None:
        return outer
    paired: Array = outer * inner_count + inner
    return paired


class _Adder:
    """Adds up a chunk's rows by *bucket*, a cluster within a slice. A single bucket takes a plain sum."""

    def __init__(self, index: RowIndex, rows: slice, *, by_cluster: bool) -> None:
        self._slice_count = len(index.slices.values)
        self._cluster_count = len(index.clusters.values) if by_cluster else 1
        self._bucket_count = self._slice_count * self._cluster_count
        self._row_count = rows.stop - rows.start
        self._buckets = None  # [row], unless all rows share one
        if self._bucket_count > 1:
            self._buckets = index.slices.codes[rows].astype(np.intp, copy=False)
            if self._cluster_count > 1:
                self._buckets = self._buckets * self._cluster_count + index.clusters.codes[rows]

    def over_clusters(self, sums: Any) -> Any:
        """Turn a result of ``sum`` into [bin, slice], by adding up each slice's clusters."""
        if self._cluster_count == 1:
            return sums
        return sums.reshape(-1, self._slice_count, self._cluster_count).sum(axis=2)

    def sum(self, column: _Column) -> Any:
        """Return the column's sums as [bin, bucket], or as one number if there is one of each."""
        values, bins, width = column
        # [row]: where its value goes in the flattened result.
        places = _paired_codes(bins, self._buckets, self._bucket_count)
        if places is None:  # on a long chunk, einsum is quicker than `values.sum()`
            return self._row_count if values is None else np.einsum("i->", values)
        return np.bincount(places, values, width * self._bucket_count).reshape(width, self._bucket_count)

    def product(self, first: _Column, second: _Column) -> Any:
        """Return the sums of two columns' products, as [bin of first, bin of second, bucket].

        Like ``sum``, it gives one number if there is one of each. Both columns must have values.
        """
        assert first.values is not None
        assert second.values is not None
        if self._buckets is None and first.bins is None and second.bins is None:
            return np.einsum("i,i", first.values, second.values)  # not BLAS, whose threads fight with xdist
        bins = _paired_codes(first.bins, second.bins, second.width)
        total = self.sum(_Column(first.values * second.values, bins, first.width * second.width))
        return total.reshape(first.width, second.width, self._bucket_count)

    def peak(self, peaks: Array, values: Any) -> None:
        """Raise each bucket's entry of ``peaks`` to the largest of its values.

        Weights play no part, as a ``RowIndex`` has no row of weight 0.
        """
        if self._buckets is None or np.ndim(values) == 0:  # one bucket, or one value for all rows
            np.maximum(peaks, np.max(values), out=peaks)
        else:
            np.maximum.at(peaks, self._buckets, values.astype(np.float64, copy=False))
