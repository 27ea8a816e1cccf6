"""A tagger's output as conlleval reads it: a token a line, with the true and the predicted tag last."""

from __future__ import annotations

import re
from collections.abc import Iterator
from itertools import count, islice

from ..._common.errors import InputError
from ..._common.text import counted
from .data_file import DataFile
from .typed_table import TypedTable

_BATCH_SENTENCES = 20_000
_COLUMNS = ["sentence", "tokens", "true_tags", "predicted_tags"]
# In place of a token, these end a sentence: conlleval's own mark, and CoNLL-2003's start of a document.
_BOUNDARIES = ("-X-", "-DOCSTART-")
_FIELD = re.compile(r"[^ \t\n]+")  # str.split would also split at a no-break space, which may be a token


def read_conll(file: DataFile) -> Iterator[TypedTable]:
    """Yield the sentences in batches. A row has the sentence's number, its tokens and both lists of tags."""
    positions = file.find_columns(_COLUMNS)
    sentences, numbers = _sentences(file), count(1)
    while batch := list(islice(sentences, _BATCH_SENTENCES)):
        first_lines = [line for line, _ in batch]
        cells = [  # in the order of _COLUMNS
            [next(numbers) for _ in batch],
            [[fields[0] for fields in tokens] for _, tokens in batch],
            [[fields[-2] for fields in tokens] for _, tokens in batch],
            [[fields[-1] for fields in tokens] for _, tokens in batch],
        ]
        columns = {name: cells[position] for name, position in positions.items()}
        yield TypedTable(columns, len(batch), file.locator_by_line(first_lines), file)


def _sentences(file: DataFile) -> Iterator[tuple[int, list[list[str]]]]:
    """Yield each sentence's first line, and the fields of each of its tokens."""
    sep = file.location.sep
    tokens: list[list[str]] = []
    first_line = 0
    width = 0  # how many fields the file's first token has, and so every token must have
    with file.open() as stream:
        for line, text in enumerate(stream, 1):
            if "\0" in text:  # as in UTF-16 that is read as UTF-8
                raise file.encoding_error()
            fields = _FIELD.findall(text)
            if fields and sep not in (None, " "):  # split again, as a token may then hold spaces
                fields = [field.strip(" \t\n") for field in text.split(sep)]
            # Under another `sep`, a boundary written with spaces is one field, so its first word decides.
            if not fields or fields[0].partition(" ")[0] in _BOUNDARIES:
                if tokens:
                    yield first_line, tokens
                tokens = []
                continue
            width = width or len(fields)
            if len(fields) != width or width < 2:  # a line needs at least the two tags
                raise _wrong_width(f"{file.name}:{line}", len(fields), width, sep)
            if not tokens:
                first_line = line
            tokens.append(fields)
    if tokens:
        yield first_line, tokens


def _wrong_width(where: str, fields: int, width: int, sep: str | None) -> InputError:
    """Return the error for a line whose last two fields may not be its tags."""
    others = f", but the first token's has {width}" if fields != width else ""
    hint = " If a token may hold spaces, set 'sep: tab'." if fields > width and sep != "\t" else ""
    return InputError(
        f"{where}: this line has {counted(fields, 'field')}{others}. Give each token a line that ends in its "
        f"true and its predicted tag, with no header or comment.{hint}"
    )
