"""``Column``: one column of the user's data, which can be read as numbers, class labels, slices or ids."""

from __future__ import annotations

import math
import re
import sys
from collections.abc import Callable, Container, Sequence
from dataclasses import dataclass, replace
from decimal import Decimal
from functools import cached_property
from numbers import Real
from typing import Any, NoReturn

import numpy as np

from .._common.errors import InputError
from .._common.text import counted, described, quoted
from .._metrics.text import FOR_SENTENCES
from .._spec.labels import Label, NotClass, plain_label
from .coded import Array, Coded, as_integers, concatenate, encode, is_finite
from .containers import EXACT_IN_FLOAT, category_order, exact_array, to_column
from .hashing import hash_keys, hash_numbers, stable_digests
from .instants import with_instants_alike

MAX_CLASSES = 10_000
MAX_SLICES = 10_000
PEEK_ROWS = 50_000  # how many of the first rows a quick check reads


@dataclass(frozen=True)
class RowLocator:
    """Says where a row is in the user's input, such as a file and a line, for error messages."""

    describe: Callable[[int], str] = "row {:,} (counting from 0)".format
    is_partial: bool = False  # more rows may follow, so a count is a lower bound


# For batches that were joined, whose files and lines are lost. A header is not counted.
JOINED_LOCATOR = RowLocator("data row {:,} (counting from 0)".format)


def is_missing(value: Any) -> bool:
    """Return whether a value is None, NaN, NaT, ``pandas.NA`` or masked."""
    return value is None or type(value).__name__ in ("NAType", "MaskedConstant") or bool(value != value)


def too_many_classes(name: str) -> InputError:
    return InputError(
        f"{name} has more than {MAX_CLASSES:,} distinct labels, which is the limit. "
        f"Is it a column of ids, or the target of a regression? {FOR_SENTENCES}"
    )


def too_many_slices(names: Sequence[str]) -> InputError:
    return InputError(
        f"{' by '.join(map(quoted, names))} makes more than {MAX_SLICES:,} slices, which is the limit. "
        "Group its values into fewer."
    )


@dataclass(frozen=True, eq=False)
class Column:
    """One value for each row, as an array of numbers or as codes. The subclass ``Nested`` has several.

    Each way of reading it, such as ``numbers`` or ``labels``, refuses the cells that do not fit.
    """

    data: Array | Coded
    name: str  # what errors call it
    locator: RowLocator = RowLocator()
    from_text: bool = False  # it was read from a file, whose labels may mix numbers and text
    order: tuple[Label, ...] = ()  # the order of its categories, if the user's column states one
    names: tuple[Label, ...] | None = None  # the classes or outputs, where `data` has a column for each
    was_column_vector: bool = False  # it came as [row, 1], so a task that takes lists reads lists of one

    @classmethod
    def of(cls, raw: Any, name: str, locator: RowLocator | None = None) -> Column:
        """Return a list, an array, a Series or a tensor as a column that errors call ``name``."""
        return cls(to_column(raw, name), name, locator or RowLocator(), order=category_order(raw))

    @classmethod
    def joined(cls, parts: Sequence[Column]) -> Column:
        """Return the parts' rows one after another."""
        arrays = [part.data for part in parts if not isinstance(part.data, Coded)]
        # NumPy joins whole numbers of differing types as floats, which lose their last digits.
        have_one_type = len({array.dtype for array in arrays}) == 1
        are_all_arrays = len(arrays) == len(parts)
        can_join_exactly = are_all_arrays and (have_one_type or not any(map(_has_huge_integers, arrays)))
        data = np.concatenate(arrays) if can_join_exactly else concatenate([part.coded for part in parts])
        return replace(parts[0], data=data, locator=JOINED_LOCATOR)

    def __len__(self) -> int:
        return len(self.data)

    def __getitem__(self, rows: Array | slice) -> Column:
        data, describe = self.data[rows], self.locator.describe
        positions: Any = range(len(self))[rows] if isinstance(rows, slice) else rows
        locator = RowLocator(lambda row: describe(int(positions[row])), is_partial=True)
        return replace(self, data=data.without_unused() if isinstance(data, Coded) else data, locator=locator)

    def refuse(
        self, bad: Array, noun: str, remedy: str, *, show: bool = False, classes: Container[Label] = ()
    ) -> NoReturn:
        """Raise an error that counts the rows in the mask ``bad``, and says where the first one is.

        With ``show``, it gives the first one's cell too, if that is a number or one of ``classes``.
        Never show an id.
        """
        row, count = int(np.argmax(bad)), int(np.count_nonzero(bad))
        amount = ("at least " if self.locator.is_partial else "") + counted(count, noun, _plural(noun))
        first = "the first " if count > 1 else ""
        # `described` gives the bare word "text" for a cell that no message may spell out.
        if show and (cell := described(self.at(row), classes)) != "text":
            first += f"{cell} "
        raise InputError(f"{self.name} has {amount}, {first}at {self.locator.describe(row)}. {remedy}")

    def _refuse_values(
        self, coded: Coded, is_bad: Callable[[Any], bool], noun: str, remedy: str, *, show: bool = False
    ) -> None:
        if any(map(is_bad, coded.values)):
            self.refuse(coded.lookup(is_bad, bool), noun, remedy, show=show)

    def at(self, row: int) -> Any:
        """Return one row's value as a plain Python value."""
        data = self.data
        return plain_label(data.values[data.codes[row]] if isinstance(data, Coded) else data[row])

    def tolist(self) -> list[Any]:
        data = self.data
        if isinstance(data, Coded):
            return list(data.lookup(as_key, object).tolist())
        if data.ndim == 1 and data.dtype != object:
            return list(map(as_key, data.tolist()))
        return list(map(self.at, range(len(self))))

    def require_complete(self, *, allow_minus_infinity: bool = False) -> Column:
        """Return this column, or refuse it if a value is missing or infinite.

        ``allow_minus_infinity`` is for scores, where that value masks a logit.
        """
        data = self.data
        refused = (math.inf,) if allow_minus_infinity else (math.inf, -math.inf)
        if isinstance(data, Coded):
            if set(map(type, data.values)) <= {str, int, bool}:  # these cannot be missing or infinite
                return self
            missing = data.lookup(is_missing, bool)
            infinite = data.lookup(lambda value: _is_number(value) and value in refused, bool)
        elif is_finite(data):
            return self
        else:
            missing, infinite = np.isnan(data), np.isin(data, refused)
        remedy = "No row is dropped for you: mend such rows, or leave them out yourself."
        if missing.any():
            self.refuse(missing, "empty cell" if self.from_text else "missing value", remedy)
        if infinite.any():
            self.refuse(infinite, "infinite value", remedy)
        return self

    def as_weights(self) -> Array:
        """Return the column as float64 weights, or refuse a missing or negative one."""
        weights = self.require_complete().numbers.astype(np.float64, copy=False)
        if weights.min() < 0:
            self.refuse(weights < 0, "negative weight", "Weights must be 0 or more.", show=True)
        return weights

    def as_groups(self) -> Column:
        """Return this column, if every row has a group. Empty text is a missing one, as it is in a file."""
        data = self.require_complete().data
        if isinstance(data, Coded) and "" in data.values:
            is_empty = data.lookup(lambda name: name == "", bool)
            if is_empty.any():
                self.refuse(is_empty, "empty name", "Give such rows their group, or each one of its own.")
        return self

    @cached_property
    def coded(self) -> Coded:
        return self.data if isinstance(self.data, Coded) else encode(self.data)

    @property
    def is_numeric(self) -> bool:
        return not isinstance(self.data, Coded) or all(map(_is_number, self.data.values))

    @cached_property
    def numbers(self) -> Array:
        """The values as numbers [row], in their own precision. Arithmetic widens them a chunk at a time."""
        if not isinstance(self.data, Coded):
            return self.data
        remedy = "Convert it to numbers, or use a classification metric for labels."
        self._refuse_values(self.data, lambda value: not _is_number(value), "non-numeric value", remedy)
        return self.data.lookup(float, np.float64)

    @cached_property
    def labels(self) -> Coded:
        """The values as class labels, which are text, whole numbers or booleans."""
        remedy = "Pass scores as y_score, with a cutoff for label metrics; or use a regression metric."
        is_truth = "y_true" in self.name  # a name includes its argument, as in "column 'price' (y_true)"
        if is_truth:
            remedy = "Check that the truth comes first, or use a regression metric."
        # Look for fractions first, or a column of scores would be refused for having too many classes. To
        # save time this needs a fraction in the first rows. One that comes later is refused further down.
        data = self.data
        if (
            not isinstance(data, Coded)
            and data.dtype.kind == "f"
            and as_integers(data[:PEEK_ROWS]) is None
            and (fractional := data % 1 != 0).any()
        ):
            self.refuse(fractional, "fractional label", remedy, show=True)
        if self.has_more_values_than(MAX_CLASSES):
            raise too_many_classes(self.name)
        if isinstance(self.coded.values, range):  # whole numbers, which need no further check
            return self.coded
        labels = self.coded.relabel(_as_label)
        self._refuse_values(
            labels, lambda value: isinstance(value, float), "fractional label", remedy, show=True
        )
        self._refuse_values(
            labels,
            lambda value: not isinstance(value, (str, int, NotClass)),
            "unusable label",
            "Labels are text, whole numbers or booleans.",
        )
        if not self.from_text:
            starts_as_text = isinstance(self.at(0), str)
            self._refuse_values(
                labels,
                lambda value: isinstance(value, str) != starts_as_text,
                "number" if starts_as_text else "text label",
                "It mixes text and numbers: convert the whole column to one of them.",
                show=True,
            )
        return labels

    def slices(self, name: str) -> Coded:
        """Return the values as the keys of slices, or refuse too many. ``name`` is the bare column name."""
        if self.has_more_values_than(MAX_SLICES):
            raise too_many_slices([name])
        return self.keys

    @cached_property
    def keys(self) -> Coded:
        """The values as codes, in a form that JSON can hold. Unlike ``labels``, this refuses no value."""
        are_whole_numbers = isinstance(self.coded.values, range)
        return self.coded if are_whole_numbers else self.coded.relabel(as_key)

    def has_more_values_than(self, limit: int) -> bool:
        """Return whether it has more than ``limit`` distinct values."""
        # The first rows often settle it, without encoding the rest.
        data, is_long = self.data, len(self.data) > PEEK_ROWS
        if is_long and not isinstance(data, Coded) and _has_more_values_than(limit, encode(data[:PEEK_ROWS])):
            return True
        return _has_more_values_than(limit, self.coded)

    @cached_property
    def digests(self) -> Array:
        """A 64-bit digest of each row's id. It is the same in every release, so baselines store it."""
        return self.digests_of(with_instants_alike)

    def digests_of(self, respell: Callable[[str], str]) -> Array:
        """Return [row]: the digest of each id's text, after ``respell``.

        Older baseline formats stored the digests of timestamps as they were spelt, and need no respelling.
        """

        def id_text(value: Any) -> object:
            if type(value) is int:  # it holds no timestamp, and `stable_digests` makes text of it
                return value
            return respell(value if type(value) is str else str(as_key(value)))

        if isinstance(self.data, Coded):
            return stable_digests(self.data.values, id_text)[self.data.codes]
        return stable_digests(self.data, id_text)

    def as_ids(self) -> Column:
        """Return the column with its timestamp texts in UTC, so that two spellings of one are the same id."""
        values = self.data.values if isinstance(self.data, Coded) else ()
        may_hold_timestamps = any(type(value) is str and ":" in value for value in values)
        if not may_hold_timestamps:
            return self
        return replace(
            self, data=self.keys.relabel(lambda key: with_instants_alike(key) if type(key) is str else key)
        )

    def hashes(self) -> Array:
        """Return a 64-bit hash of each row, which is the same in every process but must not be stored."""
        data = self.data
        return hash_keys(data.values, as_key)[data.codes] if isinstance(data, Coded) else hash_numbers(data)

    def unique(self, runs: Coded | None) -> Column:
        """Return this column of ids, or refuse an id that is repeated within a training run.

        ``runs`` has each row's run, or is None if there is only one.
        """
        ids = self.as_ids().data
        keys = ids.codes if isinstance(ids, Coded) else ids
        repeated = repeated_rows(keys if runs is None else within_runs(self, runs))
        if repeated is not None:
            self.refuse_repeated(repeated)
        return self

    def refuse_repeated(self, repeated: Array) -> NoReturn:
        self.refuse(repeated, "repeated id", "Ids must be unique: remove the copies, or use another column.")

    @cached_property
    def original(self) -> Array:
        """The values [row] as the user gave them, with no check and no codes, as for a custom metric."""
        if not isinstance(self.data, Coded):
            return self.data
        values = np.array(self.data.values, object)
        return (exact_array(values.tolist()) if self.is_numeric else values)[self.data.codes]


class PackedText(Column):
    """Ids in UTF-8, as millions of Python strings would take four times the memory."""

    @classmethod
    def packing(cls, ids: Column) -> Column:
        """Return a column of ids in little memory: text as UTF-8, and integers as int32 if they fit."""
        if not isinstance(ids.data, Coded):
            has_integers = ids.data.dtype.kind == "i" and len(ids) > 0
            fits = has_integers and ids.data.min() > -(2**31) and ids.data.max() < 2**31
            return Column(ids.data.astype(np.int32) if fits else ids.data, ids.name, from_text=ids.from_text)
        texts = np.array([str(as_key(value)).encode(errors="surrogatepass") for value in ids.data.values])
        return cls(texts[ids.data.codes], ids.name, from_text=ids.from_text)

    @classmethod
    def joined(cls, parts: Sequence[Column]) -> Column:
        """Return the parts' rows one after another, with ids that are numbers turned into text too."""
        texts = np.concatenate([np.asarray(part.data, "S") for part in parts])
        return cls(texts, parts[0].name, JOINED_LOCATOR, parts[0].from_text)

    def at(self, row: int) -> Any:
        """Return one row's id as text, or as an int if it is digits with no leading zero."""
        text = super().at(row)
        return int(text) if text.isascii() and text.isdecimal() and text == str(int(text)) else text

    def digests_of(self, respell: Callable[[str], str]) -> Array:
        return stable_digests(self.data, lambda text: respell(text.decode(errors="surrogatepass")))

    def hashes(self) -> Array:
        return self.digests


def within_runs(ids: Column, runs: Coded | None) -> Array:
    """Return a hash for each row, which repeats only where an id does within one run."""
    hashes = ids.as_ids().hashes()
    # The run is hashed a second time, or id 1 of run 2 would collide with id 2 of run 1.
    return hashes if runs is None else hashes ^ hash_numbers(Column(runs, "runs").hashes())


def repeated_rows(keys: Array) -> Array | None:
    """Return a mask of the rows whose key is in an earlier row, or None if there are none."""
    ordered = np.sort(keys)
    if not (ordered[1:] == ordered[:-1]).any():
        return None
    repeated = np.ones(len(keys), bool)
    repeated[np.unique(keys, return_index=True)[1]] = False
    return repeated


def as_key(value: Any) -> Label | None:
    """Return a slice's or an id's value in a form that JSON can hold."""
    if is_missing(value):
        return None
    value = _as_label(value)
    if isinstance(value, (str, int)) or (isinstance(value, float) and math.isfinite(value)):
        return value
    return str(value).removesuffix(" 00:00:00")  # a timestamp at midnight is spelt as its date


def _plural(noun: str) -> str:
    """Return the plural of a phrase, as "rows that are not text" for "row that is not text"."""
    # The "s" goes before the first " that ", " with " or " of ", or else at the end.
    return re.sub(r"(?= (that|with|of) )|$", "s", noun, count=1).replace(" that is ", " that are ")


def _has_more_values_than(limit: int, coded: Coded) -> bool:
    """Return whether the rows hold over ``limit`` distinct values. All missing values count as one."""
    if len(coded.values) <= limit:
        return False
    if isinstance(coded.values, range):  # it has every whole number between those that the rows hold
        coded = coded.without_unused()
    seen = set()
    for value in coded.values:
        seen.add(None if is_missing(value) else value)
        if len(seen) > limit:
            return True
    return False


def _has_huge_integers(numbers: Array) -> bool:
    if numbers.dtype.kind not in "iu":
        return False
    return max(int(numbers.max(initial=0)), -int(numbers.min(initial=0))) > EXACT_IN_FLOAT


def _as_label(value: Any) -> Label:
    if isinstance(value, Decimal):
        return int(value) if value == value.to_integral_value() and value.is_finite() else float(value)
    return plain_label(value)


def _is_number(value: Any) -> bool:
    """Return whether a value is a number that can become a float, which a huge Python int cannot."""
    if isinstance(value, int):
        return abs(value) <= sys.float_info.max
    return isinstance(value, (float, Real, Decimal, np.bool_))
