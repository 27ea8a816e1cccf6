"""Each row's counts for the text metrics: edits as jiwer finds them, and n-grams as sacrebleu does.

So that BLEU and chrF equal sacrebleu's, their texts are not ``normalised``.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from itertools import chain, count
from typing import NamedTuple, TypeAlias

import numpy as np

from ..._common.errors import import_extra
from ..._data.coded import Array
from ..._data.hashing import hash_numbers
from ..._metrics.text import BLEU_ORDERS, CHRF_ORDERS, chrf
from .spelling import normalised

ReferenceTexts: TypeAlias = Sequence[Sequence[str]]  # at least one for each row

# An n-gram's key has its row in the top bits and its hash in the other 54, so rows are counted in chunks.
# More bits for the row would make fewer chunks, but two n-grams of a row would more often share a hash.
_ROW_BITS = 10
_HASH_BITS = np.uint64(64 - _ROW_BITS)


def edit_counts(references: ReferenceTexts, outputs: Sequence[str], *, by_word: bool) -> Array:
    """Return [row, column] of Levenshtein's (1966) edits, with the columns of ``_metrics.text``.

    Only a row's first reference is aligned. The column REFERENCE_TEXTS lets WER and CER be undefined if there
    are more.
    """
    edit_operations = import_extra("rapidfuzz.distance.Levenshtein", "text").editops
    # A string is already a sequence of characters.
    split: Callable[[str], Sequence[str]] = str.split if by_word else str.strip
    counts = []
    for texts, output in zip(references, outputs, strict=True):
        true = split(normalised(texts[0]))
        is_equal = output == texts[0]  # which saves the alignment
        operations = [] if is_equal else edit_operations(true, split(normalised(output))).as_list()
        kinds = [kind for kind, _, _ in operations]
        # EDITS, LENGTH, SUBSTITUTIONS, INSERTIONS and REFERENCE_TEXTS
        counts.append((len(kinds), len(true), kinds.count("replace"), kinds.count("insert"), len(texts)))
    return np.array(counts, np.uint32).reshape(-1, 5)


def exact_matches(references: ReferenceTexts, outputs: Sequence[str]) -> Array:
    """Return [row, 1]: 1 where the output is one of the row's references, and else 0."""
    matches = (
        output in texts or normalised(output) in map(normalised, texts)
        for texts, output in zip(references, outputs, strict=True)
    )
    return np.fromiter(matches, np.uint8, len(outputs))[:, None]


class _Tokens(NamedTuple):
    """The words or characters of some rows, as numbers."""

    numbers: Array  # [token], row after row
    lengths: Array  # [row]: its number of tokens


def bleu_counts(references: ReferenceTexts, outputs: Sequence[str], tokenize: str) -> Array:
    """Return BLEU's counts as [row, column]. ``tokenize`` names one of sacrebleu's tokenizers.

    The columns are the output's length, the reference length that is nearest to it, the output's matched
    n-grams of each order, and then all its n-grams of each order.
    """
    tokenizer = import_extra("sacrebleu.metrics", "text").BLEU(tokenize=tokenize).tokenizer
    vocabulary: dict[str, int] = defaultdict(count().__next__)  # a new word gets the next number

    def words(texts: Sequence[str]) -> _Tokens:
        rows = [tokenizer(text.rstrip()).split() for text in texts]
        numbers = np.fromiter(map(vocabulary.__getitem__, chain.from_iterable(rows)), np.uint64)
        return _Tokens(numbers, np.array(list(map(len, rows))))

    parts = []
    for output, reference_tokens in _chunks(references, outputs, words):
        # Sorted, so that the shorter of two equally near references counts.
        lengths = np.sort([tokens.lengths for tokens in reference_tokens], axis=0)  # [reference, row]
        nearest_reference = np.abs(lengths - output.lengths).argmin(axis=0)
        nearest_length = np.take_along_axis(lengths, nearest_reference[None], axis=0)
        matched, totals = _matches(output, reference_tokens, BLEU_ORDERS), _ngram_totals(output, BLEU_ORDERS)
        parts.append(np.vstack([output.lengths, nearest_length, matched, totals]).T)
    return np.concatenate(parts).astype(np.uint32)


def chrf_counts(references: ReferenceTexts, outputs: Sequence[str]) -> Array:
    """Return chrF's counts as [row, column], against the reference that gives each row its highest chrF.

    Each order in turn has three columns: its predicted, true and matched n-grams.
    """

    def characters(texts: Sequence[str]) -> _Tokens:
        rows = ["".join(text.split()) for text in texts]  # chrF ignores whitespace
        # UTF-32 gives each character's code point. "surrogatepass" lets half an emoji through.
        numbers = np.frombuffer("".join(rows).encode("utf-32-le", "surrogatepass"), "<u4")
        return _Tokens(numbers.astype(np.uint64), np.array(list(map(len, rows))))

    parts = []
    for output, reference_tokens in _chunks(references, outputs, characters):
        by_reference = []  # [reference, column, row]
        for tokens in reference_tokens:
            in_reference = _ngram_totals(tokens, CHRF_ORDERS)
            # As in sacrebleu, an order that the reference is too short for counts on neither side.
            predicted = _ngram_totals(output, CHRF_ORDERS) * (in_reference > 0)
            counts = np.stack([predicted, in_reference, _matches(output, [tokens], CHRF_ORDERS)], axis=1)
            by_reference.append(counts.reshape(3 * CHRF_ORDERS, -1))
        with np.errstate(all="ignore"):  # `chrf` divides by 0 for a short text, and drops those results
            best = np.argmax([chrf(*counts) for counts in by_reference], axis=0)  # [row]
        parts.append(np.array(by_reference)[best, :, np.arange(len(best))])
    return np.concatenate(parts).astype(np.uint32)


def _chunks(
    references: ReferenceTexts, outputs: Sequence[str], split: Callable[[Sequence[str]], _Tokens]
) -> Iterator[tuple[_Tokens, list[_Tokens]]]:
    """Yield each chunk of rows as tokens: its outputs, and a list of its first references, second, etc."""
    for start in range(0, len(outputs), 2**_ROW_BITS):
        rows = slice(start, start + 2**_ROW_BITS)
        most = max(map(len, references[rows]))
        # A row with fewer repeats its references, which changes no count.
        columns = ([texts[at % len(texts)] for texts in references[rows]] for at in range(most))
        yield split(outputs[rows]), list(map(split, columns))


def _ngram_totals(tokens: _Tokens, orders: int) -> Array:
    """Return [order, row]: how many n-grams each row has."""
    return np.asarray(np.maximum(tokens.lengths - np.arange(orders)[:, None], 0))


def _ngrams(tokens: _Tokens, orders: int) -> Iterator[Array]:
    """Yield the sorted keys of all n-grams of each order, for the tokens of one chunk."""
    row_bits = np.repeat(np.arange(len(tokens.lengths), dtype=np.uint64), tokens.lengths) << _HASH_BITS
    hashes = np.zeros(len(row_bits), np.uint64)
    for order in range(orders):  # 0 is that of single tokens
        # Each n-gram's hash is that of the shorter one at the same start, mixed with its next token.
        ngram_count = max(len(row_bits) - order, 0)  # with those that run from one row into the next
        hashes = hash_numbers(hashes[:ngram_count] ^ tokens.numbers[order:])
        keys = row_bits[:ngram_count] | (hashes >> np.uint64(_ROW_BITS))
        is_within_row = row_bits[:ngram_count] == row_bits[order:]
        yield np.sort(keys[is_within_row])


def _matches(output: _Tokens, references: Sequence[_Tokens], orders: int) -> Array:
    """Return [order, row]: the output's n-grams that match, each at most as often as any reference has it."""
    matched = []
    ngrams_of_references = [_ngrams(tokens, orders) for tokens in references]
    for keys, *keys_of_references in zip(_ngrams(output, orders), *ngrams_of_references, strict=True):
        # Keys are sorted, so the copies of an n-gram in a row are adjacent, and are numbered from 0.
        # Copy c matches if a reference has more than c copies: it then has the key c places after its first.
        is_first = np.ones(len(keys), bool)
        is_first[1:] = keys[1:] != keys[:-1]
        positions = np.arange(len(keys))
        copy = positions - np.maximum.accumulate(positions * is_first)
        is_matched = np.zeros(len(keys), bool)
        for reference_keys in keys_of_references:
            expected_at = np.searchsorted(reference_keys, keys) + copy
            # The extra 0 lets `take` work on a reference that has no n-gram.
            key_there = np.append(reference_keys, np.uint64(0)).take(expected_at, mode="clip")
            is_matched |= (expected_at < len(reference_keys)) & (key_there == keys)
        rows = (keys[is_matched] >> _HASH_BITS).astype(np.intp)
        matched.append(np.bincount(rows, minlength=len(output.lengths)))
    return np.array(matched)
