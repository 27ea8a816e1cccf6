"""A sheet of a workbook, whose cells are read as the text that they would have in a CSV file."""

from __future__ import annotations

import re
import zipfile
from collections import defaultdict
from collections.abc import Iterator
from io import BytesIO
from typing import Any, NamedTuple
from xml.etree import ElementTree

import pyarrow as pa

from ..._common.errors import InputError
from ..._common.text import quoted, suggestion
from .data_file import DataFile
from .sheet_layout import HEADER_LINES, EmptyRowCheck, Header, find_header
from .text_table import TextTable


class _Formula(NamedTuple):
    """A cell that holds a formula."""

    line: int
    is_unsaved: bool  # it has no value
    is_placeholder: bool  # its value is 0, in a workbook that asks to be calculated when it is opened


def read_excel(file: DataFile) -> Iterator[TextTable]:
    """Yield the rows of one sheet, as a single table."""
    sheet = _open_sheet(file)
    # Empty rows and columns at the start are kept, so that `rows` lines up with the cells' addresses.
    rows = [
        [_as_text(cell, file.location.decimal) for cell in row]
        for row in sheet.to_python(skip_empty_area=False)
    ]
    formulas = _restore_errors_and_find_formulas(rows, sheet.name, file)
    # The cells are split already. But TextTable allows for decimal commas wherever the separator is not a
    # comma, so a comma is named here. The setting `decimal` can still ask for them.
    header = find_header(
        lambda index, _sep: rows[index], lines=min(len(rows), HEADER_LINES), separators=",", file=file
    )
    _check_formulas(formulas, header, file)
    # Find the empty rows first. Once a merged cell is copied into one, it would look like a row of data.
    empty_rows, filled_lines = EmptyRowCheck(header, file), []
    for line in range(header.line + 1, len(rows) + 1):
        if "".join(rows[line - 1]).strip():
            filled_lines.append(line)
        else:
            empty_rows.add_empty(line)
    _fill_merged_cells(rows, sheet.merged_cell_ranges or (), header, file)
    if filled_lines:
        empty_rows.add_filled(filled_lines)
        columns = {
            name: pa.array([rows[line - 1][position] for line in filled_lines])
            for name, position in header.positions.items()
        }
        yield TextTable(columns, len(filled_lines), file.locator_by_line(filled_lines), file, header.sep)
    empty_rows.finish()


def _open_sheet(file: DataFile) -> Any:
    """Return the sheet that the location names, or else the first visible one that is no chart or macro.

    For later messages, this adds the sheet's name to ``file.name``, and may set ``file.hint``.
    """
    try:
        from python_calamine import CalamineError, CalamineWorkbook, SheetTypeEnum, SheetVisibleEnum
    except ImportError:
        raise InputError(
            f"{file.name} is a workbook, which needs the library python-calamine. "
            "Install it: pip install python-calamine"
        ) from None
    try:
        with file.path.open("rb") as stream:
            book = CalamineWorkbook.from_filelike(stream)
        sheets = [sheet for sheet in book.sheets_metadata if sheet.typ == SheetTypeEnum.WorkSheet]
        names = [sheet.name for sheet in sheets]
        visible = [sheet.name for sheet in sheets if sheet.visible == SheetVisibleEnum.Visible]
        name = file.location.sheet or (visible or book.sheet_names)[0]
        if name not in names:
            raise InputError(f"{file.name} has no sheet {quoted(name)}. {suggestion(name, names)}")
        try:
            sheet = book.get_sheet_by_name(name, load_merged_cells=True)
        except TypeError:  # the releases for Python 3.10 lack the argument, and always load merged cells
            sheet = book.get_sheet_by_name(name)
    except CalamineError:  # whose message may quote a cell
        raise _damaged(file) from None
    file.name += f"[{name}]"
    if others := [other for other in visible if other != name]:
        file.hint = f" Or name another sheet in the YAML file, as in sheet: {quoted(others[0])}."
    return sheet


def _damaged(file: DataFile) -> InputError:
    return InputError(
        f"{file.name} cannot be read as a workbook. It is damaged, has a password or is of another kind. "
        "Save it again as .xlsx."
    )


def _as_text(cell: Any, decimal: str | None) -> str:
    """Return a cell as a CSV file would have it: 3.0 as "3", and a fraction with the ``decimal`` mark."""
    if isinstance(cell, float):
        return repr(cell).removesuffix(".0").replace(".", decimal or ".")
    return str(cell)


def _restore_errors_and_find_formulas(
    rows: list[list[str]], sheet: str, file: DataFile
) -> dict[int, list[_Formula]]:
    """Write errors such as #N/A into the rows, and return the formulas by the position of their column.

    calamine gives an error as an empty cell and does not say which cells are formulas, so the XML is asked.
    """
    xml, wants_calculation = _sheet_xml(sheet, file)
    formulas = defaultdict(list)
    # In the XML, t="e" marks an error, <f> holds a formula and <v> the value that was saved.
    has_either = re.search(rb"""t=["']e["']|[<:]f[ />]""", xml)
    # A sheet with neither is spared the parsing of its XML.
    for line, position, cell in _cell_elements(xml) if has_either else ():
        value = cell.findtext("{*}v") or ""
        if cell.get("t") == "e" and value:
            rows[line - 1][position] = value
        if cell.find("{*}f") is not None:
            # A formula whose result is text may rightly give an empty one.
            is_unsaved = not value and cell.get("t") not in ("str", "inlineStr")
            is_placeholder = wants_calculation and value == "0"
            formulas[position].append(_Formula(line, is_unsaved, is_placeholder))
    return formulas


def _sheet_xml(sheet: str, file: DataFile) -> tuple[bytes, bool]:
    """Return a sheet's XML, and whether the workbook says that its formulas were not calculated."""
    try:
        with zipfile.ZipFile(file.path) as archive:
            book = ElementTree.fromstring(archive.read("xl/workbook.xml"))
            links = ElementTree.fromstring(archive.read("xl/_rels/workbook.xml.rels"))
            # The workbook gives the sheet a link's id, and that link names the sheet's file in the archive.
            entry = next(entry for entry in book.iterfind(".//{*}sheet") if entry.get("name") == sheet)
            link_id = next(value for key, value in entry.items() if key.endswith("}id"))
            target = next(link.attrib["Target"] for link in links if link.get("Id") == link_id)
            xml = archive.read("xl/" + target.removeprefix("/").removeprefix("xl/"))
    except (zipfile.BadZipFile, KeyError, StopIteration, ElementTree.ParseError):
        raise _damaged(file) from None
    settings = {key: value for element in book.iterfind("{*}calcPr") for key, value in element.items()}
    calculates_on_load = settings.get("fullCalcOnLoad") in ("1", "true")
    skips_on_save = settings.get("calcOnSave") in ("0", "false")
    return xml, calculates_on_load or skips_on_save


def _cell_elements(xml: bytes) -> Iterator[tuple[int, int, ElementTree.Element]]:
    """Yield the line, the column's position and the element of each cell.

    The attribute "r" is an address, such as 7 for a row or B7 for a cell. A row or a cell that lacks it comes
    right after the one before.
    """
    line = 0
    for _, row in ElementTree.iterparse(BytesIO(xml)):
        if row.tag.endswith("}row"):
            line, column = int(row.get("r", line + 1)), 0
            for cell in row:
                letters = cell.get("r", "").rstrip("0123456789")
                column = _column_number(letters) if letters else column + 1
                yield line, column - 1, cell
            row.clear()


def _column_number(letters: str) -> int:
    """Return the number of a column in a cell's address: 1 for A, and 27 for AA."""
    number = 0
    for letter in letters:
        number = 26 * number + ord(letter) - ord("A") + 1
    return number


def _check_formulas(formulas: dict[int, list[_Formula]], header: Header, file: DataFile) -> None:
    """Refuse formulas that were never calculated. openpyxl saves no value for them, and XlsxWriter 0."""
    for name, position in header.positions.items():
        below = [formula for formula in formulas.get(position, ()) if formula.line > header.line]
        # A formula may truly give 0, so zeros count as not calculated only if the column's formulas all do.
        are_placeholders = all(formula.is_placeholder for formula in below)
        if stale := [formula for formula in below if formula.is_unsaved or are_placeholders]:
            raise InputError(
                f"{file.name}:{stale[0].line}: column {quoted(name)} has a formula that was never "
                "calculated. Write values instead, or recalculate the workbook in a spreadsheet and save it."
            )


def _fill_merged_cells(rows: list[list[str]], merges: Any, header: Header, file: DataFile) -> None:
    """Copy a merged cell's value down its rows, and sideways into any column of ids, groups or slices.

    A workbook keeps that value only in the top left cell. A label or a number is not filled sideways: a note
    across a row would become both its y_true and its y_pred, and so count as a right prediction.
    """
    # A "key" is an id, a group or a slice, as every optional column is. A "shown" cell is only displayed.
    keys = {
        position
        for name, position in header.positions.items()
        if file.required.get(name, "key") in ("key", "shown")
    }
    for (top, left), (bottom, right) in merges:
        is_below_header = top >= header.line  # the corners count from 0, and lines from 1
        for row in rows[top : bottom + 1] if is_below_header else ():
            for position in header.positions.values():
                if position == left or (position in keys and left < position <= right):
                    row[position] = rows[top][left]
