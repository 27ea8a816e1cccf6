"""Metrics of transcripts and translations. Each is a function of counts that are summed over the corpus.

``_tasks/text/counts.py`` counts each row. A formula here may divide by 0: its caller silences NumPy.
"""

from __future__ import annotations

import math
from dataclasses import dataclass
from typing import Any

from .arrays import Array, np
from .base import Guard, MeanMetric, Options, Term, TermInputs, array_column, array_terms

# The longest n-grams, the tokeniser and beta are sacrebleu's defaults.
BLEU_ORDERS = 4
CHRF_ORDERS = 6
DEFAULT_TOKENIZER = "13a"
_CHRF_BETA = 2

BLEU_COLUMNS = 2 + 2 * BLEU_ORDERS  # the arguments of `bleu`: two lengths, and two counts for each order
MATCHED_NGRAMS = slice(2, 2 + BLEU_ORDERS)
ALL_NGRAMS = slice(2 + BLEU_ORDERS, BLEU_COLUMNS)
FOR_SENTENCES = "For sentences, set task: text."  # advice in errors, if sentences were read as classes

# The columns of the arrays "words" and "characters". EDITS is substitutions + insertions + deletions.
# LENGTH is that of the reference, and REFERENCE_TEXTS is how many references the row has.
EDITS, LENGTH, SUBSTITUTIONS, INSERTIONS, REFERENCE_TEXTS = range(5)

# The array that marks each row whose reference is in a script without spaces, such as Chinese. The task
# always makes it. BLEU has a column of its own, which the task leaves at 0 where `tokenize` is set.
UNSPACED = "unspaced"
FOR_WER, FOR_BLEU = range(2)
UNSPACED_REMEDIES = {
    FOR_WER: "Gate cer instead of wer, or put spaces between the words on both sides",
    FOR_BLEU: "Set tokenize for bleu, to zh for Chinese and else to char",
}


def error_rate(edits: Any, length: Any) -> Any:
    """Return the rate over the corpus, from the means of both counts. It is no mean of the rows' rates."""
    return edits / length


def bleu(length: Array, reference_length: Array, *counts: Array) -> Any:
    """Return BLEU (Papineni et al. 2002) from the sums of its counts.

    ``counts`` has the matched n-grams of each order, and then the predicted n-grams of each order.
    As in sacrebleu, an order with no match gets the smoothing of NIST's mteval.
    """
    matched, totals = np.array(counts[:BLEU_ORDERS]), np.array(counts[BLEU_ORDERS:])  # each [order, ...]
    # The first order with no match is given half a match, the next such order a quarter, and so on.
    unmatched_orders = np.cumsum(matched <= 0, axis=0)
    smoothed = np.where(matched > 0, matched, 0.5**unmatched_orders)
    log_precisions = np.log(smoothed / totals)
    geometric_mean = np.exp(log_precisions.mean(axis=0))
    # Precision alone would reward a text that is shorter than its reference.
    brevity_penalty = np.exp(np.minimum(0, 1 - reference_length / length))
    is_zero = (matched[0] <= 0) | (totals[-1] <= 0)  # no word matches, or there is no longest n-gram
    return np.where(is_zero, 0.0, 100 * brevity_penalty * geometric_mean)


def chrf(*counts: Array) -> Any:
    """Return chrF (Popović 2015) from three counts for each order in turn: predicted, true, matched."""
    predicted, true, matched = (np.array(counts[kind::3]) for kind in range(3))  # each [order, ...]
    # Precision and recall are means over the orders of which both texts have n-grams.
    has_both = (predicted > 0) & (true > 0)
    orders = has_both.sum(axis=0)
    precision = np.where(has_both, matched / predicted, 0).sum(axis=0) / orders
    recall = np.where(has_both, matched / true, 0).sum(axis=0) / orders
    recall_weight = _CHRF_BETA**2
    f_beta = 100 * (1 + recall_weight) * precision * recall / (recall_weight * precision + recall)
    return np.where(precision > 0, f_beta, 0.0)


def bleu_array(tokenize: str | None) -> str:
    """Return the name of BLEU's counts, which depend on the tokeniser."""
    return f"bleu/{tokenize or DEFAULT_TOKENIZER}"


def bleu_count(rows: TermInputs, column: int, tokenize: str | None) -> Any:
    """Return one column of BLEU's counts, in the order of the arguments of ``bleu``."""
    return array_column(rows, bleu_array(tokenize), column)


@dataclass(frozen=True)
class Bleu(MeanMetric):
    """BLEU, which reads another array of counts for each tokeniser."""

    def arrays(self, options: Options) -> tuple[str, ...]:
        return (bleu_array(options.tokenize),)


def _can_align(most_references: Any, has_unspaced: Any = 0) -> Any:
    """Return whether edits can be counted: no row has several references or, for WER, unspaced words."""
    return (most_references <= 1) & (has_unspaced <= 0)


def _why_not_aligned(most_references: float, has_unspaced: float = 0) -> str:
    return "some rows have several references" if most_references > 1 else _why_no_words(FOR_WER)


def _why_no_words(column: int) -> str:
    """Return why a metric of words is undefined. ``column`` is FOR_WER or FOR_BLEU."""
    return f"the script of some rows has no spaces between words. {UNSPACED_REMEDIES[column]}"


def _has_words(has_unspaced: Any) -> Any:
    return has_unspaced <= 0


def _why_no_bleu(has_unspaced: float) -> str:
    return _why_no_words(FOR_BLEU)


def _any_unspaced(column: int) -> Term:
    """Return a term whose maximum is above 0 if this column of UNSPACED marks any row."""
    return Term(array_column, (UNSPACED, column), is_max=True)


def _error_rate_metric(name: str, array: str, *, needs_spaces: bool) -> MeanMetric:
    """Return the word or the character error rate, by the name of its array of counts."""
    most_references = Term(array_column, (array, REFERENCE_TEXTS), is_max=True)
    guarded = (most_references, _any_unspaced(FOR_WER)) if needs_spaces else (most_references,)
    return MeanMetric(
        name,
        f"{array.capitalize()} substituted, inserted or deleted, as a share of those in the references",
        greater_is_better=False,
        high=math.inf,
        highest_limit=1.0,  # insertions can take it above 1, but a limit of 12 most likely means 12%
        tasks=("text",),
        inputs=(array,),
        is_costly=True,
        terms=array_terms(array, 2),  # EDITS and LENGTH
        formula=error_rate,
        undefined="every reference is empty",
        guard=Guard(guarded, _can_align, _why_not_aligned),
    )


_OUT_OF_100: dict[str, Any] = {
    "greater_is_better": True,
    "high": 100.0,
    "tasks": ("text",),
    "is_costly": True,
    "of_sums": True,  # both formulas have branches, and BLEU's smoothing needs counts and not means
    "noise": "even",
}

METRICS = (
    _error_rate_metric("wer", "words", needs_spaces=True),
    _error_rate_metric("cer", "characters", needs_spaces=False),
    Bleu(
        "bleu",
        "Word n-grams that the references share, from 0 to 100",
        takes=("tokenize",),
        terms=tuple(Term(bleu_count, (column,), option="tokenize") for column in range(BLEU_COLUMNS)),
        formula=bleu,
        guard=Guard((_any_unspaced(FOR_BLEU),), _has_words, _why_no_bleu),
        **_OUT_OF_100,
    ),
    MeanMetric(
        "chrf",
        "F-score of the character n-grams that the references share, from 0 to 100",
        inputs=("chrf",),
        terms=array_terms("chrf", 3 * CHRF_ORDERS),
        formula=chrf,
        **_OUT_OF_100,
    ),
    MeanMetric(
        "accuracy",
        "Share of rows that match a reference exactly",
        greater_is_better=True,
        tasks=("text",),
        inputs=("exact",),  # one column, which is 1 for a row that matches
        terms=array_terms("exact", 1),
        noise="share",
    ),
)
