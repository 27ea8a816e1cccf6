"""Text: a row is an utterance or a segment, with one or more references and the model's output."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from functools import partial
from typing import Any, cast

import numpy as np

from ..._common.errors import InputError
from ..._data.batch import Batch, Output, OutputSchema
from ..._data.coded import Array
from ..._data.column import Column, is_missing
from ..._data.hashing import stable_digests
from ..._data.nested import cells_of, is_container
from ..._data.reading import ReadOptions
from ..._data.row_array import RowArray
from ..._estimates.evaluation import Evaluation
from ..._estimates.request import Request
from ..._estimates.setup import Setup
from ..._metrics.base import Term, TermInputs, array_column
from ..._metrics.text import (
    DEFAULT_TOKENIZER,
    EDITS,
    FOR_BLEU,
    FOR_WER,
    METRICS,
    UNSPACED,
    UNSPACED_REMEDIES,
    bleu,
    bleu_array,
    chrf,
)
from ..._records.charts import Chart
from ..._spec.model import MetricQuery
from ..._stats.changes import RowLoss
from ..._stats.rows import RowView
from ..charts.listed_rows import Explanation, ListedRows, with_compared_columns
from ..classes import check_no_printed_lists
from ..counted import CountedTask
from . import charts
from .counts import bleu_counts, chrf_counts, edit_counts, exact_matches
from .row_charts import explain_texts
from .spelling import unspaced_rows


def sentence_score(rows: TermInputs, name: str) -> Any:
    """Return [row]: each row's own chrF or BLEU, from the array of counts of this name."""
    counts = rows.array(name).numbers.T.astype(np.float64)
    return chrf(*counts) if name == "chrf" else bleu(*counts)


class Text(CountedTask):
    """The task of transcription, translation and other text that is compared with references."""

    name = "text"
    cell_type = "text"
    main_metric = "chrf"

    def read(self, batch: Batch, schemas: Sequence[OutputSchema], reading: ReadOptions) -> Batch:
        return super().read(with_compared_columns(batch), schemas, reading)

    def count(self, truth: Column, predicted: Column, reading: ReadOptions) -> Mapping[str, RowArray]:
        if reading.ignore_label is not None or reading.labels:
            raise InputError("text has no classes, so labels and ignore_label have no effect. Remove them.")
        references, outputs = _references(truth), _outputs(predicted)
        # A truth such as "['a', 'b']" is likely a list of references that was made into text by mistake,
        # unless the model writes such text too, as in JSON.
        writes_lists = any(output.startswith(("[", "(", "{")) for output in outputs)
        if not writes_lists:
            check_no_printed_lists(truth, "If each is one reference, put it in a list of one.")
        arrays = {UNSPACED: _unspaced(truth, references, reading)}
        for name, query in reading.arrays.items():  # any other name is that of a per_row, which `read` adds
            if name in ("words", "characters"):
                if name in reading.needed:  # with no gate, several references only leave the metric undefined
                    _check_one_reference(truth, references, query.metric.name)
                arrays[name] = edit_counts(references, outputs, by_word=name == "words")
            elif name == "chrf":
                arrays[name] = chrf_counts(references, outputs)
            elif name == bleu_array(query.options.tokenize):
                arrays[name] = bleu_counts(references, outputs, query.options.tokenize or DEFAULT_TOKENIZER)
        arrays["exact"] = exact_matches(references, outputs)
        return {name: RowArray(counts) for name, counts in arrays.items()}

    def digest_rows(self, truth: Column, reading: ReadOptions) -> Array:
        return stable_digests(_references(truth), "\0".join)

    def dump(self, batch: Batch, evaluation: Evaluation) -> Mapping[str, RowArray]:
        return {name: array for name, array in super().dump(batch, evaluation).items() if name != UNSPACED}

    def load(self, arrays: Mapping[str, RowArray], batch: Batch, reading: ReadOptions) -> Output:
        # UNSPACED, which marks references with no spaces between words, is not stored. The baseline gets
        # zeros: both models have today's references, and a mark on the candidate refuses the gate already.
        unmarked = RowArray(_no_marks(len(batch)))
        return super().load({**arrays, UNSPACED: unmarked}, batch, reading)

    def suggested_metrics(self, class_count: int | None) -> Sequence[str]:
        return ("wer", "cer", "chrf", "bleu")

    def row_loss(self, setup: Setup, *, is_reported: bool) -> RowLoss | None:
        # Rows are compared between the models, so only an array that all of them have will do.
        arrays = frozenset.intersection(*(schema.arrays for schema in setup.source.schemas))
        for name in ("words", "characters"):
            if name in arrays:
                return RowLoss(RowView(), Term(array_column, (name, EDITS)), sign=1, name=f"errors in {name}")
        for name in sorted(arrays, reverse=True):  # in reverse, "chrf" comes before "bleu/..."
            if name.startswith(("chrf", "bleu")):
                metric, _, _ = name.partition("/")  # `bleu_array` puts the tokeniser after the slash
                return RowLoss(RowView(), Term(sentence_score, (name,)), sign=-1, name=metric)
        if "exact" in arrays:
            return RowLoss(RowView(), Term(array_column, ("exact", 0)), sign=-1, name="exact match")
        return None

    def explain_rows(self, rows: ListedRows, evaluation: Evaluation) -> Explanation:
        setup, term = evaluation.setup, rows.changes.loss.term
        if term.function not in (array_column, sentence_score):  # the loss is one of the user's values
            return explain_texts(rows, None)
        # Shown columns are counted too, to recognise the one that holds the baseline's output.
        # Only the array that the loss reads is counted again, with the tokeniser that a gate may name.
        array_name = term.arguments[0]  # as in each term that `row_loss` makes
        of_gates = [gate.query for gate in setup.model.gates]
        queries = [query.with_defaults(setup.options) for query in [*map(MetricQuery, METRICS), *of_gates]]
        readers = [query for query in queries if array_name in query.metric.arrays(query.options)]
        arrays = {array_name: readers[-1]} if readers else {}  # the last, so that a gate's query wins
        return explain_texts(rows, partial(self.count, reading=ReadOptions(arrays=arrays)))

    def request_charts(self, request: Request, gated: Sequence[MetricQuery]) -> None:
        charts.request_statistics(request)

    def make_charts(self, evaluation: Evaluation, gated: Sequence[MetricQuery]) -> list[Chart]:
        return charts.make_charts(evaluation)


def _outputs(column: Column) -> list[str]:
    """Return each row's predicted text, and refuse a row that is not one string."""
    cells = cells_of(column)
    if set(map(type, cells)) <= {str}:
        return cells
    # A recorded row, or a row of an array with the shape [row, 1], holds its text in a list of one.
    outputs = [texts[0] if len(texts) == 1 else None for texts in map(_texts, cells)]
    if None in outputs:
        remedy = "Give one string for each row, which is empty where the model gave nothing."
        column.refuse(np.array([text is None for text in outputs]), "row that is not text", remedy)
    return cast(list[str], outputs)


def _references(column: Column) -> list[list[str]]:
    """Return each row's references, and refuse a row that has none."""
    references = [[cell] if type(cell) is str else _texts(cell) for cell in cells_of(column)]
    if not all(references):
        remedy = "Give each row a string, which may be empty, or a list of at least one."
        column.refuse(np.array([not texts for texts in references]), "row that is not text", remedy)
    return references


def _texts(cell: Any) -> list[str]:
    """Return a cell's strings and skip its missing items. Return [] if it holds anything else."""
    items = cell if isinstance(cell, (list, tuple, np.ndarray)) else [cell]
    if any(map(is_container, items)):
        return []
    texts = [item for item in items if not is_missing(item)]
    return list(map(str, texts)) if all(isinstance(text, str) for text in texts) else []


def _no_marks(row_count: int) -> Array:
    """Return the array UNSPACED with no row marked. Its columns are FOR_WER and FOR_BLEU."""
    return np.zeros((row_count, 2), np.uint8)


def _unspaced(truth: Column, references: Sequence[Sequence[str]], reading: ReadOptions) -> Array:
    """Return [row, column]: 1 where wer, or BLEU's default tokeniser, would take a sentence for a word.

    Such rows are refused if a gate reads that metric. Otherwise a mark makes the metric undefined.
    """
    array_names = {}  # for each column of the marks to fill, the array of counts that it is about
    if "words" in reading.arrays:
        array_names[FOR_WER] = "words"
    default_bleu = reading.arrays.get(bleu_array(None))
    # A tokeniser that the user has named is trusted, even if it is the default one.
    if default_bleu is not None and default_bleu.options.tokenize is None:
        array_names[FOR_BLEU] = bleu_array(None)
    marks = _no_marks(len(references))
    if not array_names:
        return marks
    is_unspaced = unspaced_rows([texts[0] for texts in references])
    for mark_column, name in array_names.items():
        if name in reading.needed and is_unspaced.any():
            remedy = f"Each sentence would count as one word. {UNSPACED_REMEDIES[mark_column]}."
            truth.refuse(is_unspaced, "row with no spaces between its words", remedy)
        marks[:, mark_column] = is_unspaced
    return marks


def _check_one_reference(truth: Column, references: Sequence[Sequence[str]], metric: str) -> None:
    has_several = np.fromiter(map(len, references), np.intp, len(references)) > 1
    if has_several.any():
        remedy = f"{metric} takes one reference a row. Choose one, or gate bleu or chrf."
        truth.refuse(has_several, "list of references", remedy)


TASK = Text()
