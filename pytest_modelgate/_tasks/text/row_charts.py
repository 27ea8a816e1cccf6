"""Listed rows of text: which shown column is which, and where each output differs from the reference."""

from __future__ import annotations

import re
from collections.abc import Sequence
from difflib import SequenceMatcher
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from ..charts.listed_rows import BASELINE, THIS_MODEL, TRUE_TEXT, Count, Explanation, ListedRows

# A text in pieces that are unmarked and marked by turns. The first and the last are unmarked.
_MarkedText: TypeAlias = list[str]


class _Differences(NamedTuple):
    """A reference text and an output, each marked where it differs from the other."""

    reference: _MarkedText
    output: _MarkedText

    @property
    def marked_characters(self) -> int:
        return sum(len(marked) for marked in (*self.reference[1::2], *self.output[1::2]))


def explain_texts(rows: ListedRows, count: Count | None) -> Explanation:
    """Return the roles of the shown columns, and each output's differences from its nearest shown reference.

    Differences are *marked*, which the report shows as a highlight. No output is compared with a reference
    that is not in ``show``: it may be private, and the marks would give its words away. ``count`` turns a
    truth and an output into the task's counts, by which ``baseline_heading`` finds the baseline's column.
    """
    if not rows.truths:  # the user set no `show`
        return Explanation()
    explanation = Explanation(roles=_roles(rows, count))
    headings = {role: heading for heading, role in explanation.roles.items()}
    reference_headings = [heading for heading, role in explanation.roles.items() if role == TRUE_TEXT]
    for row, shown_length in enumerate(rows.lengths):
        references = {heading: _texts(rows.shown[heading][row]) for heading in reference_headings}
        shown_references = [text for texts in references.values() for text in texts if text]
        if not shown_references:
            continue
        marked_references = {}
        for role in (THIS_MODEL, BASELINE):
            if role not in headings:
                continue
            output = "".join(_texts(rows.shown[headings[role]][row]))
            compared = {
                reference: _differences(reference, output, shown_length) for reference in shown_references
            }
            nearest = min(compared, key=lambda reference: compared[reference].marked_characters)
            explanation.cells[row, headings[role]] = compared[nearest].output
            # A reference is marked only where the candidate differs from it, so as not to mix two models.
            if role == THIS_MODEL:
                marked_references[nearest] = compared[nearest].reference
        for heading, texts in references.items():
            explanation.cells[row, heading] = _on_lines(
                [marked_references.get(text, [text]) for text in texts]
            )
    return explanation


def _texts(cell: Any) -> list[str]:
    """Return the strings of a cell, which may hold several references or none."""
    items = cell if isinstance(cell, (list, tuple, np.ndarray)) else [cell]
    return [item for item in items if isinstance(item, str)]


def _roles(rows: ListedRows, count: Count | None) -> dict[str, str]:
    """Return the role of each shown column that has one.

    A column gets a role only if it matches in every listed row, since a few rows may match by chance.
    """
    truths = [_texts(cell) for cell in rows.truths]
    outputs = [_texts(cell) for cell in rows.outputs]
    columns = {heading: list(map(_texts, cells)) for heading, cells in rows.shown.items()}
    roles = {}
    for heading, cells in columns.items():
        # Joining makes a missing cell, [], equal to an empty output, [""].
        if list(map("".join, cells)) == list(map("".join, outputs)):
            roles[heading] = THIS_MODEL
            break
    others = [heading for heading in columns if heading not in roles]
    with_all_references = [heading for heading in others if columns[heading] == truths]
    if with_all_references:
        reference_headings = with_all_references[:1]
    else:  # several references may stand in a column each
        reference_headings = [heading for heading in others if _are_among(columns[heading], truths)]
    roles |= dict.fromkeys(reference_headings, TRUE_TEXT)
    if count is None:
        return roles
    baseline = rows.baseline_heading([heading for heading in others if heading not in roles], count)
    return roles if baseline is None else roles | {baseline: BASELINE}


def _are_among(cells: Sequence[list[str]], truths: Sequence[list[str]]) -> bool:
    """Return whether the cells hold some text, and only references of their own rows."""
    has_text = any(text for texts in cells for text in texts)
    pairs = zip(cells, truths, strict=True)
    return has_text and all(set(texts) <= {"", *references} for texts, references in pairs)


def _on_lines(texts: Sequence[_MarkedText]) -> _MarkedText:
    """Join marked texts into one, with a line for each.

    The unmarked pieces on both sides of a line break become one, so that the pieces still alternate.
    """
    joined = list(texts[0]) if texts else [""]
    for first, *rest in texts[1:]:
        joined[-1] += f"\n{first}"
        joined += rest
    return joined


def _differences(reference: str, output: str, shown_length: int) -> _Differences:
    """Return both texts, each marked where it differs from the other.

    They are compared by word or, if neither has a space, by character. Comparing is slow, and only
    ``shown_length`` characters will show, so what follows twice that length is left unmarked.
    """
    # A word keeps its spaces, so that the pieces add up to the whole text. They are stripped for comparing.
    pattern = r"\s*\S+\s*|\s+" if " " in reference + output else r"(?s)."
    end = 2 * shown_length  # the margin lets shown words match those that stand later in the other text
    # As in a diff, "old" is the reference and "new" is the output.
    old, new = re.findall(pattern, reference[:end]), re.findall(pattern, output[:end])
    matcher = SequenceMatcher(None, [word.strip() for word in old], [word.strip() for word in new])
    old_pieces, new_pieces = [""], [""]
    old_end = new_end = 0
    # Each block adds what differs before it, and then what matches. difflib ends with an empty block.
    for old_start, new_start, size in matcher.get_matching_blocks():
        old_pieces += ["".join(old[old_end:old_start]), "".join(old[old_start : old_start + size])]
        new_pieces += ["".join(new[new_end:new_start]), "".join(new[new_start : new_start + size])]
        old_end, new_end = old_start + size, new_start + size
    old_pieces[-1] += reference[end:]
    new_pieces[-1] += output[end:]
    return _Differences(reference=old_pieces, output=new_pieces)
