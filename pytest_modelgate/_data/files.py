"""Prediction files as a source of rows, with checks for labels that editing by hand has damaged."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import islice

from .._common.text import described
from .._spec.formats import format_of
from .._spec.labels import nameable
from .batch import Batch, OutputSchema
from .coded import Coded
from .column import Column
from .layout import Layout, Table
from .readers.data_file import folded
from .readers.location import Location, read_tables
from .source import MemorySource
from .stream import StreamSource

# As Excel, LibreOffice and Google Sheets write them in English, and #N/A in some other languages.
_SPREADSHEET_ERRORS = {
    *("#N/A", "#DIV/0!", "#VALUE!", "#REF!", "#NAME?", "#NUM!", "#NULL!", "#SPILL!", "#CALC!", "#FIELD!"),
    *("#BLOCKED!", "#CONNECT!", "#BUSY!", "#UNKNOWN!", "#GETTING_DATA", "#ERROR!", "Err:502", "Err:522"),
    *("#NV", "#N/D", "#N/B"),
}


class FileSource(StreamSource):
    """Rows of one or more files, read a table at a time."""

    def __init__(self, location: Location, layout: Layout, schema: OutputSchema) -> None:
        super().__init__(layout, schema, from_text=True)
        self._location = location
        file_format = format_of(location.path, location.format)
        self.usual_task = file_format.task if file_format else None

    def __str__(self) -> str:
        return str(self._location)

    def is_same_table(self, other: StreamSource) -> bool:
        return isinstance(other, FileSource) and other._location == self._location

    def may_nest(self, name: str) -> bool:
        return not self._location.is_flat

    def tables(self) -> Iterator[Table]:
        slices = list(self.layout.slice_columns(self.reading).values())
        return read_tables(self._location, self.layout, self.reading, slices, self.absent)

    def has_column(self, name: str) -> bool:
        """Return whether the first table has this column."""
        # It is asked for as a slice, which a file may lack. That lack must not be noted in `self.absent`.
        tables = read_tables(self._location, self.layout, self.reading, slices=[name], absent={})
        return any(name in table.columns for table in islice(tables, 1))

    def has_written_text(self) -> bool:
        if not self._location.is_flat:  # such a format, as JSON or Parquet, gives each cell its type
            return False
        outcomes = [self.layout.y_true, *(output.y_pred for output in self.layout.outputs)]
        names = [name for name in outcomes if isinstance(name, str)]  # a mapping names columns of numbers
        return any(
            not table.column(name, cell_type="label", title=name).is_numeric
            for table in self.tables()
            for name in names
        )

    def why_partial(self) -> str:
        reasons = self._location.why_cut.values()  # one for each file that says it is incomplete
        return next(iter(reasons), "")

    def load(self, purpose: str) -> MemorySource:
        import pyarrow

        memory = super().load(purpose)
        pyarrow.default_memory_pool().release_unused()  # Arrow would otherwise keep the batches' memory
        return memory

    def batches(self) -> Iterator[Batch]:
        spellings = _Spellings()
        for batch in super().batches():
            may_have_classes = self.reading.task is None or self.reading.task.has_classes
            if may_have_classes:
                if not self.reading.labels:  # with `labels`, "" is either a named class or refused as unknown
                    _check_not_empty(batch.truth)
                spellings.check(batch)
            are_outcomes_free_text = self.reading.cell_type == "text"
            if not are_outcomes_free_text:
                _check_no_spreadsheet_error(
                    batch,
                    allowed=self.reading.labels or (),
                    other_remedy="if this is a class, name every class in labels",
                )
            elif self._location.is_flat and self._location.is_sheet:
                # "#N/A" can be real text, so it is refused only if a spreadsheet may have saved the file.
                # Where a side is JSON or Parquet, the user has already chosen a format that keeps text.
                _check_no_spreadsheet_error(
                    batch, allowed=(), other_remedy="if this is the text, use JSON Lines or Parquet"
                )
            yield batch
        self._location.release()


def _check_not_empty(truth: Column) -> None:
    """Refuse a true label that is empty or only spaces. Such a prediction is merely a wrong answer."""
    labels = truth.data
    if not isinstance(labels, Coded):
        return
    for code, label in enumerate(labels.values):
        if isinstance(label, str) and not label.strip():
            remedy = "Give each row a class or, if it is one, name every class in labels."
            truth.refuse(labels.codes == code, "empty label", remedy)


def _check_no_spreadsheet_error(batch: Batch, *, allowed: Sequence[object], other_remedy: str) -> None:
    """Refuse an error such as #N/A, which would count as right if the truth and the prediction had it.

    As an id, a group or a run it would join rows that are unrelated. As a slice it is only an odd name.
    Those in ``allowed`` are real classes. ``other_remedy`` says what to do if the cell is meant as it is.
    """
    errors = _SPREADSHEET_ERRORS.difference(allowed)
    outcomes = [batch.truth, *(output.y_pred for output in batch.outputs)]
    runs = None if batch.runs is None else Column(batch.runs, "runs", batch.truth.locator)
    for column in (*outcomes, batch.ids, batch.groups, runs):
        if (
            column is not None
            and isinstance(column.data, Coded)
            and not errors.isdisjoint(column.data.values)
        ):
            is_error = column.data.lookup(errors.__contains__, bool)
            remedy = f"Mend the formula or, {other_remedy}."
            # A message quotes only the texts in `classes`, as other cells may be private.
            column.refuse(is_error, "spreadsheet error", remedy, show=True, classes=errors)


class _Spellings:
    """Refuses a label that differs from a class of the truth only in case, spaces or Unicode form."""

    def __init__(self) -> None:
        # Both are of all batches so far, and are keyed by a label's form after ``folded``.
        self._true: dict[str, str] = {}  # the first spelling in the truth
        self._predicted: dict[str, set[str]] = defaultdict(set)  # every spelling in the predictions

    def check(self, batch: Batch) -> None:
        """Note a batch's labels, and refuse one that clashes with another of this or an earlier batch."""
        for label in _text_labels(batch.truth):
            first_spelling = self._true.setdefault(folded(label), label)
            for earlier in (first_spelling, *self._predicted.get(folded(label), ())):
                self._require_same(batch.truth, label, earlier)
        for output in batch.outputs:
            if output.y_pred is None:
                continue
            for label in _text_labels(output.y_pred):
                self._predicted[folded(label)].add(label)
                if (true_spelling := self._true.get(folded(label))) is not None:
                    self._require_same(output.y_pred, label, true_spelling)

    def _require_same(self, column: Column, label: str, earlier: str) -> None:
        if label == earlier:
            return
        # Both are spellings of a true class, so the error may quote them if it may quote the classes.
        quotable = (label, earlier) if nameable(self._true) else ()
        other = described(earlier, quotable) if quotable else "another label"
        how = "letter case" if earlier.casefold() == label.casefold() else "spaces or Unicode form"
        remedy = f"It differs from {other} only in {how}. Spell each class one way."
        has_label = column.coded.lookup(lambda cell: cell == label, bool)
        column.refuse(has_label, "doubtful label", remedy, show=True, classes=quotable)


def _text_labels(column: Column) -> list[str]:
    """Return the column's distinct labels that are text, and not blank."""
    labels = column.data.values if isinstance(column.data, Coded) else ()
    return [label for label in labels if isinstance(label, str) and label.strip()]
