"""Draws each kind of chart that ``_records/charts.py`` can describe."""

from __future__ import annotations

from collections.abc import Collection, Mapping, Sequence
from string import ascii_uppercase

from markupsafe import Markup, escape

from ..._common.text import brief
from ..._records.charts import (
    UNFOLDED_ROWS,
    Bars,
    Cell,
    Chart,
    Figure,
    Figures,
    ListedRow,
    Listing,
    Matrix,
    MatrixCell,
    Plot,
    TableChart,
)
from .markup import breakable, joined, tag, with_line_breaks
from .plots import draw_plot

# A band is a section of a card. These are the bands from top to bottom, each with its CSS classes.
_BAND_CLASSES = {
    "rows": "figures listings",
    "tables": "figures",
    "plots": "figures charts",
    "history": "figures charts",
    "totals": "figures",
}
_MOST_ROOMY_COLUMNS = 4  # a matrix with more is drawn dense, at double width
# A listing's cell is folded if it has more characters or more lines than these.
_LONG_CELL = 240
_LONG_CELL_LINES = 4
_MATRIX_CHARACTERS = 24  # how many fit above a matrix, in all of its labels together


def render_charts(charts: Collection[Chart]) -> Markup:
    """Return the charts of a card, band by band."""
    bands = []
    for band, css in _BAND_CLASSES.items():
        if figures := [_chart(chart) for chart in charts if chart["band"] == band]:
            bands.append(tag("div", *figures, css=css))
    return joined(bands)


def _chart(chart: Chart) -> Markup:
    if chart["kind"] == "plot":
        return _plot(chart)
    if chart["kind"] == "table":
        return _table(chart)
    if chart["kind"] == "matrix":
        return _matrix(chart)
    if chart["kind"] == "figures":
        return _figures(chart)
    if chart["kind"] == "bars":
        return _bars(chart)
    return _listing(chart)


def _captioned(chart: Chart, *content: Markup, is_wide: bool = False) -> Markup:
    caption = tag("figcaption", tag("h4", breakable(chart["title"])), chart["caption"])
    return tag("figure", caption, *content, css="double" if is_wide else "")


def _label(text: str) -> Markup:
    """Return a name, as of a class, that may wrap in a narrow column."""
    return tag("span", breakable(text, fits=12), css="label")


def _plot(chart: Plot) -> Markup:
    content = list(draw_plot(chart))
    if chart["points_title"]:  # the title of a folded list of the points' names
        names = [
            name for series in chart["series"] if series["kind"] == "scatter" for name in series["names"]
        ]
        points = tag("ul", *(tag("li", name) for name in names))
        content.append(tag("details", tag("summary", chart["points_title"]), points, css="points"))
    return _captioned(chart, *content)


def _table_cell(cell: Cell, is_header: bool, *, is_first_column: bool) -> Markup:
    is_label = cell["style"] == "label"
    content: list[str] = [_label(cell["text"]) if is_label and not is_header else cell["text"]]
    if cell["note"]:
        content += [" ", tag("small", cell["note"], css=cell["trend"])]
    if is_label and not is_first_column:
        css = "text"  # aligned to the left, unlike numbers
    elif cell["note"]:
        css = ""  # the trend colours the note, and not the whole cell
    else:
        css = cell["trend"]
    return tag("th" if is_header or is_first_column else "td", *content, css=css)


def _table_row(cells: Sequence[Cell], is_header: bool = False) -> Markup:
    drawn = (_table_cell(cell, is_header, is_first_column=column == 0) for column, cell in enumerate(cells))
    return tag("tr", *drawn)


def _table(chart: TableChart) -> Markup:
    rows = [_table_row(chart["header"], is_header=True), *map(_table_row, chart["rows"])]
    table = tag("div", tag("table", *rows, css=f"list {chart['layout']}-table"), css="scroll")
    if chart["layout"] == "folded":
        return tag("details", tag("summary", chart["title"], css="more"), table, css="full")
    content = [table] if chart["rows"] else []
    if chart["footnote"]:
        sentence, *values = chart["footnote"]  # the sentence has a {} for each value
        bold = (tag("b", breakable(value)) for value in values)
        content.append(tag("p", escape(sentence).format(*bold), css="aside"))
    return _captioned(chart, *content, is_wide=chart["is_wide"])


def _matrix_cell(cell: MatrixCell | None) -> Markup:
    if cell is None:
        return tag("td", "0", css="none")
    content = joined([tag("b", cell["text"]), *(tag("small", note) for note in cell["notes"])], " ")
    return tag(
        "td", content, css="right" if cell["is_good"] else "wrong", style=f"--share:{cell['shade']:.2f}"
    )


def _matrix(chart: Matrix) -> Markup:
    labels, (row_axis, column_axis) = chart["labels"], chart["axes"]
    above = beside = [_label(name) for name in labels]
    column_characters = max(3, _MATRIX_CHARACTERS // len(labels))
    is_crowded = max(map(len, labels)) > column_characters
    each_label_has_a_row = len(labels) == len(chart["cells"])  # its row is where a letter is explained
    if is_crowded and each_label_has_a_row and len(labels) <= len(ascii_uppercase):
        # The names then head the rows alone, and letters stand for them above.
        lettered = list(zip(labels, ascii_uppercase, strict=False))
        above = [tag("abbr", letter, title=name) for name, letter in lettered]
        beside = [_label(name) + " " + tag("abbr", letter) for name, letter in lettered]
    rows = [
        tag("tr", tag("td"), tag("th", column_axis, css="axis", colspan=len(labels))),
        tag("tr", tag("th", row_axis, css="axis"), *(tag("th", name, scope="col") for name in above)),
    ]
    # A label that is predicted but never true has a column and no row.
    for name, cells in zip(beside, chart["cells"], strict=False):
        rows.append(tag("tr", tag("th", tag("div", name), scope="row"), *map(_matrix_cell, cells)))
    is_dense = len(labels) > _MOST_ROOMY_COLUMNS
    table = tag(
        "table", *rows, css="matrix dense" if is_dense else "matrix", style=f"--columns:{len(labels)}"
    )
    return _captioned(chart, tag("div", table, css="scroll"), is_wide=is_dense)


def _figure(figure: Figure) -> Markup:
    """Return one large number with its label. A ``Figure`` is such a number, and not an HTML figure."""
    note = tag("small", f"({figure['note']})") if figure["note"] else None
    lines = [tag("p", joined([tag("b", figure["value"]), figure["label"], note], " "))]
    if figure["text"]:
        lines.append(tag("p", figure["text"]))
    return tag("div", *lines, css="stat")


def _figures(chart: Figures) -> Markup:
    return _captioned(chart, *map(_figure, chart["figures"]))


def _bars(chart: Bars) -> Markup:
    largest, bars = max(chart["sizes"].values()), []
    for name, size in chart["sizes"].items():
        words = tag("p", name, " ", tag("b", brief(size)))
        bars.append(tag("div", words, tag("i", style=f"width:{size / largest:.1%}"), css="sum"))
    return _captioned(chart, *bars)


def _listed_cell(parts: Sequence[str], cut: str | None) -> Markup:
    """Return a cell of a listed row. Every second part is highlighted, and a long cell is folded.

    ``cut`` is the sentence to show below a cell that was cut short.
    """
    text = "".join(parts)
    content = joined(
        tag("mark", with_line_breaks(part)) if number % 2 else with_line_breaks(part)
        for number, part in enumerate(parts)
        if part
    )
    is_long = len(text) > _LONG_CELL or text.count("\n") >= _LONG_CELL_LINES
    if is_long:
        content = tag("details", tag("summary", tag("span", content)), css="long")
    # With dir="auto", the browser lays out Arabic or Hebrew from right to left. False leaves `dir` out.
    direction = False if text.isascii() else "auto"
    return tag("dd", content, tag("small", cut, css="cut") if cut else None, dir=direction)


def _listed_row(row: ListedRow, roles: Mapping[str, str]) -> Markup:
    """Return one row of a listing. ``roles`` has a word to print beside some headings, as "reference"."""
    outcome = (joined([word, tag("b", breakable(value))], " ") for word, value in row["outcome"])
    head = joined([tag("code", breakable(row["name"])), joined(outcome, ", ")], " ")
    cells = []
    for heading, parts in row["cells"].items():
        role = tag("small", roles[heading]) if heading in roles else None
        cells += [tag("dt", joined([heading, role], " ")), _listed_cell(parts, row["cuts"].get(heading))]
    return tag("li", head, tag("dl", *cells) if cells else None)


def _listing(chart: Listing) -> Markup:
    rows = [_listed_row(row, chart["roles"]) for row in chart["rows"]]
    css = "examples" if any(row["cells"] for row in chart["rows"]) else "examples brief"
    content = [tag("ul", *rows[:UNFOLDED_ROWS], css=css)]
    if rest := rows[UNFOLDED_ROWS:]:
        summary = tag("summary", f"{len(rest)} more")
        content.append(tag("details", summary, tag("ul", *rest, css=css), css="others"))
    return _captioned(chart, *content)
