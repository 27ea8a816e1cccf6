"""CSV and TSV files, as people and spreadsheets save them.

Arrow parses a block of whole rows at a time. It lets a stray quote swallow rows and gives no line numbers,
so both are looked after here.
"""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping, Sequence
from itertools import accumulate, islice
from typing import IO, Any

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from ..._common.errors import InputError
from ..._common.text import counted, quoted
from ..column import RowLocator
from .data_file import LONGEST_ROW, DataFile
from .sheet_layout import HEADER_LINES, EmptyRowCheck, Header, find_header
from .text_table import TextTable

BLOCK_CHARACTERS = 4_000_000
_USUAL_SEPARATORS = ",;\t|"
_ESCAPE_HINT = " If the file has \\\" for a quote, as Spark writes it, say so in the YAML file: escape: '\\'."
_QUOTE_HINT = " If quotes are only text in this file, say so in the YAML file: quote: none."


class _Dialect:
    """Patterns for the rows of a file with one separator and one way to write a quote inside a cell.

    ``escape`` is a backslash or None. Text that the patterns see must end with a newline.
    """

    quote: str | None = '"'

    def __init__(self, sep: str, escape: str | None) -> None:
        self.sep, self.escape = sep, escape
        # The parts of the patterns. The separator is written as a hex code, so that "|" is no operator.
        separator = rf"\x{ord(sep):02x}"
        leading_spaces = "" if sep == " " else " *"
        rest_of_cell = rf"[^{separator}\n]*"
        # What stands between a cell's quotes, where a quote is "" or, with an escape, also \".
        in_quotes = r'[^"\\]*(?:(?:""|\\[\s\S])[^"\\]*)*' if escape else r'[^"]*(?:""[^"]*)*'
        closing_quote_or_end = r'(?:"|(?=\n\Z))'

        # The kinds of cell. `any_cell` also matches one that is malformed, and `valid_cell` does not.
        any_cell = rf'(?:{leading_spaces}"{in_quotes}{closing_quote_or_end})?{rest_of_cell}'
        quoted_cell = rf'"{in_quotes}"[ \t]*'
        # Text may follow a closing quote on the line that it opened on, as in: "Hello" she said
        # Not after \", though. That is likely an escaped quote, which must be refused and not misread.
        text_after_quote = rf'"(?:(?:[^"\n]|"")*[^"\\\n])?"[^"{separator}\n]{rest_of_cell}'
        unquoted_cell = rf'(?:[^ "{separator}\n]{rest_of_cell})?'
        valid_cell = f"{leading_spaces}(?:{quoted_cell}|{text_after_quote}|{unquoted_cell})"
        # Quoted on one line and with no backslash, which may be an escape. Or with no quote at all.
        # The + allows "" inside it.
        plain_cell = rf'(?:"[^"\\\n]*")+|[^"{separator}\n]*'

        def row_of(cell: str) -> str:
            return rf"(?:{cell})(?:{separator}(?:{cell}))*\n"

        # Finds where any row ends. A quote that does not close takes the rest of the text.
        self.row = re.compile(row_of(any_cell))
        # Only blanks, separators and empty quoted cells.
        self.empty_row = re.compile(rf'(?:[ \t{separator}]|""(?!"))*\n')
        # The spaces that start a cell. Group 1 takes a quoted cell after them, to keep the spaces inside it.
        self.spaces_before_cell = re.compile(rf'(?<![^{separator}\n]) *("{in_quotes}")?')

        # Any cell with the separator after it, and the start of a cell whose quotes do not enclose it.
        self._cell_and_separator = f"{any_cell}{separator}"
        self._unenclosed_start = rf'{leading_spaces}(?!{quoted_cell}[{separator}\n])"'

        # These patterns are not compiled, as Arrow's engine runs them.
        self.valid_row = f"^{row_of(valid_cell)}$"
        self._only_plain_rows = f"^(?:{row_of(plain_cell)})*$"
        # A cell that starts with spaces and an opening quote, as in: 1, "a"
        # Its last group rules out a doubled quote inside a cell, as in: "so, ""a"" it is"
        self._space_before_quote = rf'(?m)(^|{separator}) +"([^"]|"["{separator}\s])'
        self._any_empty_row = rf'(?m)^[ \t"{separator}]*\n'

    def is_plain(self, text: str) -> bool:
        """Return whether each line is a row that is not empty, and each quote simply encloses a cell.

        Arrow can take such text as it is. Text that spaces separate always needs ``skip_initial_spaces``.
        """
        if self.sep == " ":
            return False
        if '"' in text and not _has_match(text, self._only_plain_rows):
            return False
        return not _has_match(text, self._any_empty_row)

    def doubtful_quote(self, position: int, *, may_enclose: bool) -> re.Pattern[str]:
        """Return a pattern for a row whose cell at this position starts with a quote that may be its text.

        With ``may_enclose``, quotes around the whole cell are known to be no part of it.
        """
        # A lookahead never backtracks, so a separator inside quotes cannot be taken for a cell's end.
        # (?=(X))\1 matches X in that way, and is repeated once for each cell before the position.
        cells_before = rf"(?:(?=({self._cell_and_separator}))\1){{{position}}}"
        doubtful_start = self._unenclosed_start if may_enclose else ' *"'
        return re.compile(cells_before + doubtful_start)

    def parse(self, text: str, names: Sequence[str] = (), wanted: Sequence[str] = (), **options: Any) -> Any:
        """Return the ``wanted`` columns, or else all, as an Arrow table with a single chunk.

        ``names`` names every column. Without it, the first row is taken for the header. The ``wanted``
        columns stay text, and ``options`` go to Arrow's ``ParseOptions``.
        """
        data = text.encode()
        return pa.csv.read_csv(
            pa.BufferReader(data),
            pa.csv.ReadOptions(column_names=names, block_size=len(data) + 1, use_threads=False),
            pa.csv.ParseOptions(
                delimiter=self.sep,
                quote_char=self.quote or False,
                escape_char=self.escape or False,
                newlines_in_values=True,
                **options,
            ),
            pa.csv.ConvertOptions(include_columns=wanted, column_types=dict.fromkeys(wanted, pa.string())),
        )

    def skip_initial_spaces(self, text: str) -> str:
        """Do what the csv module's ``skipinitialspace`` does. Arrow takes a quote after a space for text."""
        is_needed = self.sep == " " or _has_match(text, self._space_before_quote)
        return self.spaces_before_cell.sub(r"\1", text) if is_needed else text


class _UnquotedDialect(_Dialect):
    """A file under ``quote: none``. Each line is a row, and a quote is a character like any other."""

    quote = None

    def __init__(self, sep: str, escape: str | None) -> None:
        super().__init__(sep, escape)
        self.row = re.compile(r".*\n")
        self.empty_row = re.compile(rf"[ \t{re.escape(sep)}]*\n")
        self.valid_row = self._only_plain_rows = ""  # which matches any text

    def skip_initial_spaces(self, text: str) -> str:
        if self.sep != " ":  # quotes are text here, so a space before one does no harm
            return text
        return re.sub(r"(?<![^ \n]) +", "", text)  # the spaces that start a line or follow a separator


def _has_match(text: str, pattern: str) -> bool:
    """Search with Arrow's engine, RE2, which is many times quicker than ``re`` on a whole block."""
    return bool(pc.match_substring_regex(pa.scalar(text.encode()), pattern).as_py())


def read_delimited(file: DataFile) -> Iterator[TextTable]:
    """Yield a file's rows in blocks. Unless ``sep`` is set, the header shows which separator it has."""
    dialect_type = _UnquotedDialect if file.location.quote == "none" else _Dialect
    separators = file.location.sep or _USUAL_SEPARATORS  # each character is one to try
    dialects = {sep: dialect_type(sep, file.location.escape) for sep in separators}
    with file.open() as stream:
        lines = [line.removesuffix("\n") + "\n" for line in islice(stream, HEADER_LINES)]
        if any("\0" in line for line in lines):  # as in UTF-16 that is read as UTF-8
            raise file.encoding_error()

        def row_at(index: int, sep: str) -> str:
            """Return the row that starts at ``lines[index]``, which a quoted cell may carry over lines."""
            match = dialects[sep].row.match("".join(lines[index:]))
            return match[0] if match else lines[index]

        def cells_at(index: int, sep: str) -> list[str]:
            dialect = dialects[sep]
            try:  # Arrow takes the one row for a header, so its cells come back as the columns' names
                return list(dialect.parse(dialect.skip_initial_spaces(row_at(index, sep))).schema.names)
            except pa.ArrowInvalid:  # a blank line, or a quote that does not close
                return []

        header = find_header(cells_at, len(lines), "".join(dialects), file)
        dialect, header_text = dialects[header.sep], row_at(header.line - 1, header.sep)
        first_row_line = header.line + header_text.count("\n")  # counted from 1, as header.line is
        read_ahead = "".join(lines[first_row_line - 1 :])
        doubtful_quotes = _doubtful_quotes(header, header_text, dialect, file)
        yield from _read_rows(read_ahead, stream, first_row_line, header, dialect, doubtful_quotes, file)


def _doubtful_quotes(
    header: Header, header_text: str, dialect: _Dialect, file: DataFile
) -> dict[str, re.Pattern[str]]:
    """Return a pattern for each column of text, which finds a row whose cell starts with a doubtful quote.

    Such a quote may enclose the cell or be part of its text, and only the setting ``quote`` can say which.
    """
    if file.location.quote:
        return {}
    # Programs write TSV with and without quoting. Only a quoted header shows which.
    may_enclose = header.sep != "\t" or bool(re.search(r'(^|\t) *"', header_text))
    return {
        name: dialect.doubtful_quote(header.positions[name], may_enclose=may_enclose)
        for name, cell_type in file.required.items()
        if cell_type == "text"
    }


def _read_rows(
    rest: str,
    stream: IO[str],
    line: int,
    header: Header,
    dialect: _Dialect,
    doubtful_quotes: Mapping[str, re.Pattern[str]],
    file: DataFile,
) -> Iterator[TextTable]:
    """Yield the rows of ``rest``, which starts on ``line``, and then those of the stream."""
    empty_rows = EmptyRowCheck(header, file)
    while True:
        more = stream.read(BLOCK_CHARACTERS) + stream.readline()  # whole lines, or "" at the file's end
        text = rest + more
        if not text:
            break
        if "\0" in text:
            raise file.encoding_error()
        text, rest = text.removesuffix("\n") + "\n", ""
        lines: Sequence[int]  # the line on which each row starts, without the empty rows
        # A plain block skips the check of each row, as its quotes only stand around whole cells. But in TSV
        # even those quotes may be part of the text.
        is_in_doubt = bool(doubtful_quotes) and header.sep == "\t" and '"' in text
        if dialect.is_plain(text) and not is_in_doubt:
            lines = range(line, line + text.count("\n"))
            line = lines.stop
        else:
            rows = dialect.row.findall(text)
            if more and len(rows[-1]) < LONGEST_ROW:
                # The last row may go on in the next block, so it waits for that. The cap keeps a quote that
                # never closes from drawing the whole file into memory.
                rest = rows.pop()
            # Each row's first line, and the line after the last row. A quoted cell may span lines.
            *starts, line = accumulate((row.count("\n") for row in rows), initial=line)
            _check_quotes(rows, file.locator_by_line(starts), header, dialect, doubtful_quotes)
            filled_rows = {}  # by their first lines
            for start, row in zip(starts, rows, strict=True):
                if dialect.empty_row.fullmatch(row):
                    empty_rows.add_empty(start, is_blank_line=not row.strip(" \n"))
                else:
                    filled_rows[start] = row
            text = dialect.skip_initial_spaces("".join(filled_rows.values()))
            lines = list(filled_rows)
        if lines:
            empty_rows.add_filled(lines)
            locator = file.locator_by_line(lines)
            columns = _columns(text, header, dialect, locator, file)
            yield TextTable(columns, len(lines), locator, file, header.sep)
    empty_rows.finish()


def _check_quotes(
    rows: list[str],
    locator: RowLocator,
    header: Header,
    dialect: _Dialect,
    doubtful_quotes: Mapping[str, re.Pattern[str]],
) -> None:
    """Refuse a row with a quote that may be part of its text, or does not close at the end of its cell."""
    are_valid = pc.match_substring_regex(pa.array(rows, pa.string()), dialect.valid_row).to_pylist()
    tabs_per_row = len(header.cells) - 1 if header.sep == "\t" else 0
    for position, (row, is_valid) in enumerate(zip(rows, are_valid, strict=True)):
        if '"' not in row:
            continue
        for name, pattern in doubtful_quotes.items():
            if pattern.match(row):
                raise InputError(
                    f"{locator.describe(position)}: the text in column {quoted(name)} starts with a quote, "
                    "which could be part of it. If it is, write quote: none in the YAML file. If quotes "
                    f"enclose cells, as pandas writes them, write quote: '\"'.{_escape_hint(row, dialect)}"
                )
        if not is_valid or (tabs_per_row > 0 and _is_several_tsv_rows(row, tabs_per_row)):
            raise InputError(
                f"{locator.describe(position)}: a quote opens in this row and does not close at the end of "
                f'its cell. Write a quote inside a cell as "".{_escape_hint(row, dialect) or _QUOTE_HINT}'
            )


def _is_several_tsv_rows(row: str, tabs_per_row: int) -> bool:
    """Return whether a row spans lines that each have all the tabs of a whole row.

    TSV is often written unquoted, so such lines are taken for rows that a stray quote has joined.
    """
    lines = [line for line in row.split("\n")[:-1] if line]  # a blank line is no row
    return len(lines) > 1 and all(line.count("\t") == tabs_per_row for line in lines)


def _escape_hint(row: str, dialect: _Dialect) -> str:
    return _ESCAPE_HINT if '\\"' in row and dialect.quote and not dialect.escape else ""


def _columns(
    text: str, header: Header, dialect: _Dialect, locator: RowLocator, file: DataFile
) -> dict[str, Any]:
    """Return the wanted columns of whole rows, and refuse a row with more or fewer cells than the header."""
    ragged_rows = []

    def note_ragged(row: Any) -> str:
        ragged_rows.append(row)
        return "skip"

    # The columns are named by position, as a header may repeat a name.
    names = [str(position) for position in range(len(header.cells))]
    wanted_positions = set(header.positions.values()) or {0}  # if none were asked for, Arrow would read all
    wanted = [names[position] for position in wanted_positions]
    table = dialect.parse(text, names, wanted, invalid_row_handler=note_ragged)
    if ragged_rows:
        first = ragged_rows[0]
        problem = _ragged_problem(first.text, first.actual_columns, header, dialect, file)
        raise InputError(f"{locator.describe(first.number - 1)}: {problem}")  # Arrow counts rows from 1
    return {name: table[names[position]].chunk(0) for name, position in header.positions.items()}


def _ragged_problem(row: str, cells: int, header: Header, dialect: _Dialect, file: DataFile) -> str:
    """Return the message for a row that has more or fewer cells than the header."""
    width, hint = len(header.cells), _escape_hint(row, dialect)

    def column_at(position: int) -> str:
        """Name a column, by its number if the header's cell might be a row's private text."""
        name = header.cells[position].strip()
        return f"column {quoted(name) if name in file.known_names else position + 1}"

    if cells < width:
        remedy = f"It ends before {column_at(cells)}. Complete the row or remove it."
        if not hint and dialect.quote and '"' in row:  # a stray quote may have swallowed a separator
            hint = _QUOTE_HINT
    else:
        step = f"{'Quote' if dialect.quote else 'Mend'} any cell that holds {quoted(header.sep)}"
        remedy = f"It goes on past {column_at(width - 1)}. {step}, and name every column."
    return f"this row has {counted(cells, 'cell')}, but the header has {width}. {remedy}{hint}"
