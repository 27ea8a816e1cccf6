"""The relevant items of queries, and their rankings."""

from __future__ import annotations

import math
import re
from bisect import bisect_right
from collections.abc import Callable, Iterable, Mapping, Set
from contextlib import suppress
from dataclasses import dataclass
from functools import cache, cached_property
from itertools import chain
from numbers import Real
from typing import Any, NoReturn
from uuid import UUID

import numpy as np

from ..._common.errors import InputError
from ..._common.text import described
from ..._data.coded import Array
from ..._data.column import Column, is_missing
from ..._data.containers import to_array
from ..._data.hashing import hash_keys, stable_digests
from ..._data.nested import NO_LISTS, Nested, is_sparse, object_array
from ..._data.row_array import RowArray
from ..._spec.labels import Label, plain_label

_SHOWN_ITEMS = 10
_MAPPINGS = (dict, Mapping)  # isinstance finds a dict many times sooner than an abstract class
_PADDING = ("-1", "-100", "")  # as FAISS, PyTorch and TensorFlow fill up short rows


def _rows(column: Column) -> list[Any]:
    """Return each row as a plain list, tuple, set or mapping."""
    if not isinstance(column, Nested):
        rows: list[Any] = [_as_list(column, row, item) for row, item in enumerate(column.original.tolist())]
    elif column.names is not None or is_sparse(column.data):
        raise InputError(
            f"{column.name} has a column for each class. For a ranking, give each query's items."
        )
    else:
        rows = column.data.tolist()
    # A nested column's rows may still be arrays, tensors or bare items.
    for row, items in enumerate(rows):
        if isinstance(items, (list, tuple, dict, Mapping, Set)):
            continue
        rows[row] = to_array(items, column.name).tolist() if np.ndim(items) else _as_list(column, row, items)
    return rows


def _distinct_items(column: Column, rows: list[Any], ignore_label: Label | None) -> list[Any]:
    """Return the rows without their padding, as distinct items that are all text or all integers.

    ``rows`` are the column's, as ``_rows`` gives them. Here and below, ``column`` and ``row`` serve only to
    say in an error where the fault is.
    """
    ignored = None if ignore_label is None else _text(ignore_label)
    padding_texts = {*_PADDING} if ignored is None else {*_PADDING, ignored}
    padding = padding_texts | set(map(_integer_or_text, padding_texts))  # both "-1" and -1
    is_all_text_or_all_int = set(map(type, chain.from_iterable(rows))) in ({str}, {int})
    # Such rows, as most are, skip the slow steps that go item by item, unless they hold padding.
    if not is_all_text_or_all_int or any(_holds_any(items, padding) for items in rows):
        rows = [_without_padding(column, row, items, ignored) for row, items in enumerate(rows)]
    if not is_all_text_or_all_int:
        rows = [_as_text(column, row, items) for row, items in enumerate(rows)]
    return [_checked(column, row, items) for row, items in enumerate(rows)]


def _holds_any(items: Any, wanted: set[Any]) -> bool:
    # A dict can look the wanted items up, where a list must be searched.
    if type(items) is dict:
        return not items.keys().isdisjoint(wanted)
    return not wanted.isdisjoint(items)


def _is_pair(item: Any) -> bool:
    """Return whether this is an item with its grade or score, as Arrow gives each entry of a mapping."""
    return isinstance(item, tuple) and len(item) == 2


def _without_padding(column: Column, row: int, items: Any, ignored: str | None) -> Any:
    """Return a row without its ``ignored`` items, and refuse usual padding that was not declared."""
    kept = []
    for item in items:
        text = _text(item[0] if _is_pair(item) else item)
        if text == ignored:
            continue
        if not text:
            _refuse(
                column, row, "holds empty text", 'Remove that padding or, in Python, pass ignore_label="".'
            )
        if text in _PADDING:
            remedy = f"That marks padding, which would count as an item. Set ignore_label to {text}."
            _refuse(column, row, f"holds {text}", remedy)
        kept.append(item)
    if isinstance(items, Mapping):
        return {item: items[item] for item in kept}
    return set(kept) if isinstance(items, Set) else kept


def _as_list(column: Column, row: int, item: Any) -> list[Any]:
    """Return a row that holds one bare item as a list of it."""
    if is_missing(item):
        _refuse(column, row, "is missing", "Give each query a list, which is empty where nothing was found.")
    if isinstance(item, str) and item[:1] + item[-1:] in ("[]", "{}", "()"):
        _refuse(column, row, "is a list written as text", NO_LISTS)
    return [item]


def _as_text(column: Column, row: int, items: Any) -> Any:
    """Return a row with each of its items as text. A row of (item, number) pairs becomes a mapping."""

    def text(item: Any) -> str:
        if not isinstance(plain := plain_label(item), (str, int, UUID)):
            _refuse(column, row, f"holds {described(item)}", "An item is text or a whole number.")
        return str(plain)

    def distinct_texts(names: Iterable[Any]) -> Any:
        # Repeats are refused here, since a mapping or a set would silently merge 7 and "7".
        return _checked(column, row, list(map(text, names)))

    if isinstance(items, Mapping):
        return dict(zip(distinct_texts(items), items.values(), strict=True))
    if items and all(map(_is_pair, items)):
        names, numbers = zip(*items, strict=True)
        return dict(zip(distinct_texts(names), numbers, strict=True))
    texts = distinct_texts(items)
    return set(texts) if isinstance(items, Set) else texts


def _refuse(column: Column, row: int, problem: str, remedy: str) -> NoReturn:
    raise InputError(f"{column.name} {problem} at {column.locator.describe(row)}. {remedy}")


def _checked(column: Column, row: int, items: Any) -> Any:
    """Return a row's items, and refuse repeats and scores that are not finite numbers."""
    if not isinstance(items, _MAPPINGS):
        if len(set(items)) < len(items):
            _refuse(column, row, "repeats an item", "List each item once.")
        return items
    with suppress(TypeError):
        # One sum shows at once that all are finite numbers, as they mostly are.
        if math.isfinite(sum(items.values())):
            return items
    # An Arrow struct column gives each row the keys of all rows, with None where the row lacks the key.
    items = {item: number for item, number in items.items() if number is not None}
    for number in items.values():
        if not (isinstance(number, Real) and math.isfinite(number)):
            _refuse(column, row, f"gives an item {described(number)}", "It must be a finite number.")
    return items


def _check_no_matrix(truth: Column) -> None:
    """Refuse a truth that is a matrix of numbers, as it could be items or grades."""
    table = truth.data
    if (
        isinstance(table, np.ndarray)
        and table.ndim > 1
        and truth.names is None
        and not truth.from_text  # a file holds lists, even where they are equally long
        and table.dtype.kind in "biuf"
    ):
        raise InputError(
            f"{truth.name} is a matrix of numbers, which could be each query's items or their grades. "
            "Give items as lists, with y_true.tolist() and ignore_label for any padding. Give grades and "
            "scores as mappings from item to number, with [dict(enumerate(row)) for row in matrix]."
        )


class Qrels(Nested):
    """Relevance judgements: for each query, a mapping from its relevant items to their grades."""

    @classmethod
    def read(cls, column: Column, ignore_label: Label | None) -> Qrels:
        """Return the judgements in a column.

        A query with nothing but ``ignore_label`` is None. The caller must drop it, as no method expects None.
        As in trec_eval, a query whose items were all judged irrelevant stays, and every ranking gets 0 there.
        """
        _check_no_matrix(column)
        given = _rows(column)
        rows = _distinct_items(column, given, ignore_label)
        for row, items in enumerate(rows):
            was_only_padding = not items and len(given[row]) > 0 and ignore_label is not None
            if was_only_padding:
                rows[row] = None
            elif not items:
                remedy = "No ranking can be right there: leave the query out."
                _refuse(column, row, "has no relevant item", remedy)
            elif isinstance(items, _MAPPINGS):
                rows[row] = {item: grade for item, grade in items.items() if grade > 0}
            else:
                rows[row] = dict.fromkeys(items, 1)
        return cls(object_array(rows, len(rows)), column.name, column.locator, column.from_text)

    def at(self, row: int) -> list[Any]:
        """Return a query's first few relevant items, to show."""
        return sorted(self.data[row], key=_text)[:_SHOWN_ITEMS]

    def texts(self) -> list[str]:
        """Return each query's truth as one text. Baselines store their digests, so the format is fixed."""
        return [
            "\0".join(sorted(f"{_text(item)}\0{float(grade):.6g}" for item, grade in grades.items()))
            for grades in self.data
        ]

    def hashes(self) -> Array:
        return hash_keys(self.texts(), str)

    @cached_property
    def ideal(self) -> RowArray:
        """What ``Rankings.hits`` would give for the best possible ranking, as nDCG and recall need."""
        lengths = np.fromiter(map(len, self.data), np.intp, len(self))
        query = np.repeat(np.arange(len(self)), lengths)
        grades = np.fromiter(chain.from_iterable(grades.values() for grades in self.data), float, len(query))
        start_of_query = np.searchsorted(query, query)  # [item], as are `query` and `grades`
        ranks = np.arange(1, len(query) + 1) - start_of_query
        best_first_in_each_query = np.lexsort([-grades, query])
        return RowArray(np.column_stack([ranks, grades[best_first_in_each_query]]), lengths)


@dataclass(frozen=True, eq=False)
class Rankings(Nested):
    """For each query, its items from the best down, or a mapping from item to score."""

    data: Any
    is_digested: bool = False  # each item is a digest of its text, as in a stored baseline

    @classmethod
    def read(cls, column: Column, ignore_label: Label | None) -> Rankings:
        """Return the rankings in a column, without the items that are ``ignore_label``."""
        if column.from_text and not isinstance(column, Nested):
            raise InputError(f"{column.name} has one value in each row, and a ranking is a list. {NO_LISTS}")
        rows = _distinct_items(column, _rows(column), ignore_label)
        for row, items in enumerate(rows):
            if isinstance(items, Set) and len(items) > 1:
                _refuse(column, row, "is a set, which has no order", "Give a list, with the best item first.")
        return cls(object_array(rows, len(rows)), column.name, column.locator, column.from_text)

    def at(self, row: int) -> list[Any]:
        """Return a query's best few items, to show."""
        return _best_first(self.data[row])[:_SHOWN_ITEMS]

    def digested(self) -> RowArray:
        """Return the digests of each query's items, from the best down."""
        digest = _digester()
        items = np.fromiter((digest(item) for row in self.data for item in _best_first(row)), "<u8")
        return RowArray(items, lengths=np.fromiter(map(len, self.data), "<u4", len(self)))

    def hits(self, truth: Qrels) -> RowArray:
        """Return the rank and grade of each relevant item that a query's ranking has, from the best down."""
        relevant: Iterable[Mapping[Any, float]] = truth.data
        if self.is_digested:
            digest = _digester()
            relevant = ({digest(item): grade for item, grade in grades.items()} for grades in relevant)
        hits_by_query = list(map(_hits, relevant, self.data))
        all_hits = chain.from_iterable(hits_by_query)
        ranks_and_grades = np.fromiter(chain.from_iterable(all_hits), float).reshape(-1, 2)
        return RowArray(
            ranks_and_grades, lengths=np.fromiter(map(len, hits_by_query), np.intp, len(hits_by_query))
        )


def _text(item: Any) -> str:
    """Return the text by which items are compared, so that 7, np.int64(7) and "7" are one item."""
    return str(plain_label(item))


def _integer_or_text(text: str) -> int | str:
    """Return the integer that has this very text, or else the text."""
    return int(text) if re.fullmatch("0|-?[1-9][0-9]*", text) else text


def _digester() -> Callable[[Any], int]:
    """Return a function from an item to its digest, with a cache of its own."""
    return cache(lambda item: int(stable_digests([item], _text)[0]))


def _best_first(ranking: Any) -> list[Any]:
    """Return a ranking's items in order. As in trec_eval, a tie goes to the text that sorts later."""
    if not isinstance(ranking, Mapping):
        return ranking.tolist() if isinstance(ranking, np.ndarray) else list(ranking)
    return sorted(ranking, key=lambda item: (ranking[item], _text(item)), reverse=True)


def _hits(grades: Mapping[Any, float], ranking: Any) -> list[tuple[int, float]]:
    """Return the rank and grade of each relevant item in one query's ranking, from the best down."""
    if not len(ranking) or not grades:
        return []
    is_text = isinstance(next(iter(ranking)), str)  # a row's items are all text or all integers
    if is_text != isinstance(next(iter(grades)), str):  # JSON has only text for keys, so 7 is "7"
        convert = _text if is_text else _integer_or_text
        grades = {convert(item): grade for item, grade in grades.items()}
    if isinstance(ranking, _MAPPINGS) and (hits := _untied_hits(grades, ranking)) is not None:
        return hits
    return [(rank, grades[item]) for rank, item in enumerate(_best_first(ranking), 1) if item in grades]


def _untied_hits(grades: Mapping[Any, float], ranking: Mapping[Any, float]) -> list[tuple[int, float]] | None:
    """Return the same as ``_hits``, or None if a relevant item's score ties with another item's.

    It sorts only the scores, which is quicker than sorting the items but cannot break a tie.
    """
    scores, hits = sorted(ranking.values()), []
    for item, grade in grades.items():
        if (score := ranking.get(item)) is not None:
            at_or_below = bisect_right(scores, score)
            # The last copy of this score is at `at_or_below - 1`, so another would be just before it.
            if at_or_below > 1 and scores[at_or_below - 2] == score:
                return None
            hits.append((len(scores) - at_or_below + 1, grade))
    return sorted(hits)
