"""Plain text with a row on each line, as speech and translation tools write it."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np
import pyarrow as pa

from ..._common.errors import InputError
from ..._common.text import counted
from .data_file import DataFile
from .text_table import TextTable


def read_predictions(file: DataFile) -> Iterator[TextTable]:
    """Yield a model's lines as a single table, or refuse them if the truth has more or fewer.

    This format always has its truth in a second file, though that may be of another format. Where the
    YAML file names none, its loader has set the truth's to "lines".
    """
    lines = file.parsed_once(_lines)
    truth = file.truth_file()
    if truth.location.format == "lines":
        references = truth.parsed_once(_lines)
        if len(lines) != len(references):
            longer = max(lines, references, key=len)
            ends_in_empty_line = not longer[-1].strip()
            hint = " The longer file ends in an empty line, which is a row." if ends_in_empty_line else ""
            raise InputError(
                f"{file.name} has {counted(len(lines), 'line')}, but its truth {truth.name} has "
                f"{len(references):,}. Rows match by position, so write one line for each, which is empty "
                f"where the model gave nothing.{hint}"
            )
    yield from _table(file, "prediction", lines)


def read_references(file: DataFile) -> Iterator[TextTable]:
    """Yield the truth's lines as a single table."""
    yield from _table(file, "reference", file.parsed_once(_lines))


def _lines(file: DataFile) -> list[str]:
    """Return every line of the file, also the empty ones, without its ending or any spaces before that."""
    file.location.only_file()  # refuses several
    with file.open(newline="") as stream:
        text = stream.read()
    if "\0" in text:  # as in UTF-16 that is read as UTF-8
        raise file.encoding_error()
    # Only one kind of ending splits the text, unlike in str.splitlines.
    # As in sacrebleu, a stray carriage return or U+2028 inside a sentence does not shift the rows.
    ending = "\n" if "\n" in text else "\r"
    lines = text.removesuffix(ending).split(ending) if text else []
    return [line.rstrip() for line in lines]


def _table(file: DataFile, column: str, lines: list[str]) -> Iterator[TextTable]:
    """Yield one table, with each line's text in ``column`` and its number in the column "line".

    That number is the row's id, which pairs it with its truth. ``FORMATS["lines"]`` has the same names.
    """
    if not lines:
        return
    numbers = np.arange(1, len(lines) + 1)
    header = ["line", column]
    arrays = [pa.array(numbers).cast(pa.string()), pa.array(lines, pa.string())]
    columns = {name: arrays[position] for name, position in file.find_columns(header).items()}
    # The file has no separator. But `sep` also picks the default decimal mark, and "," makes that a point.
    yield TextTable(columns, len(lines), file.locator_by_line(numbers.tolist()), file, sep=",")
