"""Weighted sums of per-row terms, and of their products, which give means and their covariances."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import TypeAlias

import numpy as np

from .._data.coded import CHUNK, Array

Term: TypeAlias = tuple[str, int]  # a name, and which model it is of
ONE: Term = ("one", 0)
_CENTRED: list[Term] = [("centred", 0), ("centred_square", 0)]
_OF_TRUTH = ("centred", "centred_square", "size")


def term(name: str, side: int) -> Term:
    return name, 0 if name in _OF_TRUTH else side


@dataclass(frozen=True)
class Moments:
    terms: tuple[Term, ...]  # starts with ONE
    totals: Array  # the sums of weight * term
    products: Array | None  # the sums of weight² * term * term, where intervals are wanted
    rows: int
    counted_rows: int  # those whose weight is above zero
    centre: float = 0.0  # taken off the truth before it is squared, or large values would cancel
    truth_range: tuple[float, float] = (math.inf, -math.inf)
    largest_errors: tuple[float, ...] = ()

    def recentred(self, centre: float) -> Moments:
        if _CENTRED[0] not in self.terms or centre == self.centre:
            return self
        first, second = map(self.terms.index, _CENTRED)
        shift = np.float64(self.centre - centre)
        totals, products = self.totals.copy(), None if self.products is None else self.products.copy()
        for sums in [totals] if products is None else [totals, products, products.T]:
            sums[second] += 2 * shift * sums[first] + shift * shift * sums[0]
            sums[first] += shift * sums[0]
        return replace(self, totals=totals, products=products, centre=centre)

    @classmethod
    def merged(cls, parts: Sequence[Moments]) -> Moments:
        if len(parts) == 1:
            return parts[0]
        heaviest = max(parts, key=lambda part: float(part.totals[0]))
        with np.errstate(all="ignore"):
            parts = [part.recentred(heaviest.centre) for part in parts]
            totals = np.sum([part.totals for part in parts], axis=0)
            products = [part.products for part in parts if part.products is not None]
            summed = np.sum(products, axis=0) if products else None
        return cls(
            heaviest.terms,
            totals,
            summed,
            sum(part.rows for part in parts),
            sum(part.counted_rows for part in parts),
            heaviest.centre,
            (min(part.truth_range[0] for part in parts), max(part.truth_range[1] for part in parts)),
            tuple(map(max, zip(*(part.largest_errors for part in parts), strict=True))),
        )


class _Piece:
    """Some rows of one model, as float64."""

    def __init__(self, truth: Array, predicted: Array, centre: float) -> None:
        self.truth, self.centre = truth, centre
        self.predicted = predicted.astype(np.float64, copy=False)
        self.error = self.predicted - truth

    @cached_property
    def absolute(self) -> Array:
        return np.abs(self.error)

    @cached_property
    def size(self) -> Array:
        return np.abs(self.truth)

    def log_square(self, out: Array) -> None:
        if min(self.truth.min(), self.predicted.min()) < 0:
            out.fill(np.nan)
        else:
            # The log of the ratio takes one logarithm, and is exact for small errors.
            np.square(np.log1p(self.absolute / (1 + np.minimum(self.truth, self.predicted))), out=out)

    def symmetric(self, out: Array) -> None:
        scale = np.maximum(self.size + np.abs(self.predicted), 5e-324)  # 0 predicted for 0 is no error
        np.divide(self.absolute, scale, out=out)


_TERMS: dict[str, Callable[[_Piece, Array], object]] = {
    "centred": lambda piece, out: np.subtract(piece.truth, piece.centre, out=out),
    "centred_square": lambda piece, out: np.square(piece.truth - piece.centre, out=out),
    "size": lambda piece, out: np.copyto(out, piece.size),
    "error": lambda piece, out: np.copyto(out, piece.error),
    "square": lambda piece, out: np.square(piece.error, out=out),
    "absolute": lambda piece, out: np.copyto(out, piece.absolute),
    "relative": lambda piece, out: np.divide(piece.absolute, piece.size, out=out),
    "symmetric": _Piece.symmetric,
    "log_square": _Piece.log_square,
}


def error_moments(
    truth: Array, predictions: Sequence[Array], weights: Array | None, names: Sequence[str], *, spread: bool
) -> Moments:
    """The sums behind the regression metrics, in pieces that fit the processor's cache."""
    rows = len(truth)
    if weights is not None and not weights.all():
        kept = np.flatnonzero(weights)
        truth, predictions, weights = truth[kept], [column[kept] for column in predictions], weights[kept]
    sides = range(len(predictions))
    terms = (ONE, *dict.fromkeys(term(name, side) for name in names if name in _TERMS for side in sides))
    totals, products = np.zeros(len(terms)), np.zeros((len(terms), len(terms))) if spread else None
    block = np.ones((len(terms), min(len(truth), CHUNK)))
    centre, truth_range, largest = 0.0, (math.inf, -math.inf), [0.0 for _ in sides]
    with np.errstate(all="ignore"):
        if "centred" in names and len(truth):
            sample = slice(None, None, len(truth) // 1024 + 1)
            centre = float(
                np.average(truth[sample].astype(float), weights=None if weights is None else weights[sample])
            )
            truth_range = float(truth.min()), float(truth.max())
        for start in range(0, len(truth), CHUNK):
            part = slice(start, start + CHUNK)
            true = truth[part].astype(np.float64, copy=False)
            pieces = [_Piece(true, column[part], centre) for column in predictions]
            values = block[:, : len(true)]
            for (name, side), out in zip(terms[1:], values[1:], strict=True):
                _TERMS[name](pieces[side], out)
            if "largest" in names:
                largest = [
                    max(old, float(new.absolute.max())) for old, new in zip(largest, pieces, strict=True)
                ]
            if weights is not None:
                values = values * weights[part]
            totals += values.sum(axis=1)
            if products is not None:
                products += values @ values.T
    return Moments(terms, totals, products, rows, len(truth), centre, truth_range, tuple(largest))
