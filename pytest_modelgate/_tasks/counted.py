"""Tasks whose rows are made into counts as they are read, so that no text, tags or pixels are kept."""

from __future__ import annotations

import json
from collections.abc import Iterator, Mapping, Sequence, Set
from dataclasses import replace
from typing import Any

from .._common.errors import InputError
from .._data.batch import Batch, Output, OutputSchema
from .._data.coded import Array
from .._data.column import Column
from .._data.hashing import stable_digests
from .._data.nested import cells_of
from .._data.readers.written_text import WrittenText
from .._data.reading import ReadOptions
from .._data.row_array import RowArray
from .._estimates.evaluation import Evaluation
from .base import Task
from .classes import check_no_printed_lists
from .storage import array_digest


class CountedTask(Task):
    """A task that keeps only named arrays of counts for each row, and a digest of its truth.

    This base class is itself the task of a check whose metrics were all registered with ``per_row``.
    """

    has_lists = True
    keys_in_words = "ids and truth"  # what `row_keys` are made of, for messages

    def count(self, truth: Column, predicted: Column, reading: ReadOptions) -> Mapping[str, RowArray]:
        """Return the named arrays of one model's rows.

        Those of ``reading.arrays`` must be among them, except the arrays of per_row, which ``read`` adds.
        This base class has no others, so it only checks the truth.
        """
        check_no_printed_lists(truth, "If they are meant as text, set task: text.")
        return {}

    def digest_rows(self, truth: Column, reading: ReadOptions) -> Array:
        """Return 64 bits for each row's truth. Baselines depend on them, so a recipe can never change."""
        return stable_digests(cells_of(truth), _as_json)

    def read(self, batch: Batch, schemas: Sequence[OutputSchema], reading: ReadOptions) -> Batch:
        if any(schema.score_width > 0 for schema in schemas):
            # This base class has no name, as no user chooses it as a task.
            what = f"the task {self.name}" if self.name else "a metric with per_row"
            raise InputError(f"{what} takes no y_score. Give the predictions as y_pred.")
        truth, outputs = batch.truth, []
        for output in batch.outputs:
            arrays: Mapping[str, RowArray] = {}
            if output.y_pred is not None:
                arrays = {
                    **self.count(truth, output.y_pred, reading),
                    **reading.per_row_arrays(truth, output.y_pred),
                }
            outputs.append(replace(output, y_pred=None, arrays=arrays))
        return replace(
            batch,
            truth=Column(self.digest_rows(truth, reading), truth.name, truth.locator),
            outputs=tuple(outputs),
        )

    def row_keys(self, batch: Batch) -> Array | None:
        # Counts against another truth say nothing of today's, so a row whose truth has changed is a new row.
        if batch.ids is None:
            return None
        truth_digests = batch.truth.numbers  # `read` put the result of `digest_rows` in place of the truth
        return batch.ids.digests ^ truth_digests

    def truth_digests(self, truth: Column, order: Array) -> Iterator[str]:
        # `truth` holds the rows' digests. A fixed byte order gives the same result on every machine.
        yield array_digest("", truth.numbers[order].astype("<u8"))

    def dump(self, batch: Batch, evaluation: Evaluation) -> Mapping[str, RowArray]:
        return batch.outputs[0].arrays

    def load(self, arrays: Mapping[str, RowArray], batch: Batch, reading: ReadOptions) -> Output:
        # The batch has no outputs where a stored baseline plays the candidate: see `as_candidate`.
        todays_arrays = batch.outputs[0].arrays if batch.outputs else {}
        for name, today in todays_arrays.items():
            if name in arrays and arrays[name].numbers.shape[1:] != today.numbers.shape[1:]:
                # "its" is the baseline's. An array's name is as "per_row/<metric>" or "bleu/<tokenizer>".
                raise InputError(f"its rows have another count of numbers for {name.replace('/', ' of ')}.")
        return Output(None, None, arrays=arrays)


class PerRowOfText(CountedTask):
    """Metrics with ``per_row`` on a file of text. They get each cell as it was written."""

    cell_type = "text"

    def digest_rows(self, truth: Column, reading: ReadOptions) -> Array:
        # One cell that is no number makes the whole column text. That must not change the digests of the
        # other rows, so each cell is digested as the number or text that it spells.
        return super().digest_rows(truth.typed() if isinstance(truth, WrittenText) else truth, reading)


def _as_json(cell: Any) -> str:
    """Return a row's truth as JSON that is the same on every machine."""

    def plain(value: Any) -> Any:
        """Return a stand-in for what JSON has no type for, such as a set or an array."""
        if isinstance(value, Set):
            return sorted(value, key=str)
        return value.tolist() if hasattr(value, "tolist") else str(value)

    if isinstance(cell, float):
        cell = f"{cell:.6g}"  # rounded, since its last digits may differ from one machine to another
    try:
        return json.dumps(cell, default=plain, sort_keys=True)
    except TypeError:  # only then, since text keys sort otherwise than numbers, and stored digests must stay
        return json.dumps(_with_text_keys(cell), default=plain, sort_keys=True)


def _with_text_keys(cell: Any) -> Any:
    """Return a cell with every key of its mappings as text. JSON takes no tuple or NumPy number for one."""
    if isinstance(cell, dict):
        return {str(key): _with_text_keys(value) for key, value in cell.items()}
    return list(map(_with_text_keys, cell)) if isinstance(cell, (list, tuple)) else cell


PER_ROW = CountedTask()
PER_ROW_OF_TEXT = PerRowOfText()
