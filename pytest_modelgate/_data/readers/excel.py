"""A sheet of a workbook, which is read as the CSV file that it would be saved as."""

from __future__ import annotations

import csv
import io
from collections.abc import Iterator
from typing import Any

from ..._errors import InputError
from ..._text import one_line, quoted, suggestion
from .delimited import read_text
from .part import Part
from .piece import Piece


def read_excel(part: Part) -> Iterator[Piece]:
    try:
        from python_calamine import CalamineError, CalamineWorkbook, SheetVisibleEnum
    except ImportError:
        raise InputError(
            f"{part.shown} is a workbook, which needs the extra pytest-modelgate[excel]. "
            "Install it, or run: pip install python-calamine"
        ) from None

    def spelled(cell: Any) -> str:
        if isinstance(cell, float):
            return repr(cell).removesuffix(".0").replace(".", part.location.decimal or ".")
        return " ".join(str(cell).splitlines())  # so that a line's number is its row's

    try:
        with part.path.open("rb") as file:
            book = CalamineWorkbook.from_filelike(file)
        visible = [sheet.name for sheet in book.sheets_metadata if sheet.visible == SheetVisibleEnum.Visible]
        if (name := part.location.sheet or (visible or book.sheet_names)[0]) not in book.sheet_names:
            raise InputError(
                f"{part.shown} has no sheet {quoted(name)}. {suggestion(name, book.sheet_names)}"
            )
        rows = book.get_sheet_by_name(name).to_python(skip_empty_area=False)
    except CalamineError as error:
        raise InputError(f"{part.shown} cannot be read as a workbook: {one_line(error)}.") from None
    part.shown += f"[{name}]"
    if others := [other for other in visible if other != name]:
        part.elsewhere = f" Or name another sheet in the YAML file, as in sheet: {quoted(others[0])}."
    text = io.StringIO()
    csv.writer(text, lineterminator="\n").writerows(map(spelled, row) for row in rows)
    text.seek(0)
    return read_text(text, ",", part)
