"""Listed sentences of a tagger: which entities were lost or invented."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from itertools import groupby
from typing import Any, NamedTuple

import numpy as np

from ..._data.column import Column
from ..._spec.labels import Label
from ..charts.listed_rows import BASELINE, THIS_MODEL, TRUE_TEXT, Count, Explanation, ListedRows, as_column
from ..class_counts.totals import FN, FP

# What a listing keeps of each sentence for both models: its entity types, and the TP, FP and FN of each.
KEPT_ARRAYS = ("classes", "counts")


class Entity(NamedTuple):
    """The tokens from ``first`` to ``last``, both included. They count from 0, without the padding."""

    first: int
    last: int
    type: Label


class Sentence(NamedTuple):
    length: int  # in tokens, without the padding
    entities: list[Entity]


class Reader(NamedTuple):
    """How the task reads tags.

    ``arrays`` and ``sentences`` take the true tags, which tell where the padding is, and the tags to read.
    """

    arrays: Count  # counts the tags against the truth, which gives the KEPT_ARRAYS
    sentences: Callable[[Column, Column], list[Sentence]]
    reported_type: Callable[[Label], Label]  # gives "(other)" for a predicted type that is no class


def explain_sentences(rows: ListedRows, reader: Reader) -> Explanation:
    """Return the types that each sentence lost or invented and, if its words are shown, the entities."""
    explanation = Explanation(roles=_roles(rows, reader))
    has_tags = bool(rows.truths)  # they are kept only if the check has columns of `show`
    true_tags = as_column(rows.truths)
    true = reader.sentences(true_tags, true_tags) if has_tags else []
    predicted = reader.sentences(true_tags, as_column(rows.outputs)) if has_tags else []
    words_heading, words = _words(rows, true, explanation.roles)
    row_count = len(rows.lengths)  # unlike the truths, these are there with or without `show`

    # The counts say how many errors of each type are new. The tags, if they were kept, say which.
    for row in range(row_count):
        missed, invented = _errors(true[row], predicted[row]) if has_tags else ([], [])
        outcomes, to_highlight = [], []
        for verb, kind, entities in [
            # Only against a baseline can an entity be lost.
            ("lost" if rows.is_paired else "missed", FN, missed),
            ("invented", FP, invented),
        ]:
            for entity_type, count in _new_errors(rows, row, kind, reader).items():
                of_type = [entity for entity in entities if reader.reported_type(entity.type) == entity_type]
                outcomes.append((verb, _described(entity_type, count, of_type, words[row])))
                to_highlight += of_type
        explanation.outcomes[row] = outcomes
        if words_heading is not None:
            explanation.cells[row, words_heading] = _marked_words(words[row], to_highlight)

    # Shown tags are hard to read, so each column of them is given as its entities.
    for heading, role in explanation.roles.items():
        for row, sentence in enumerate(reader.sentences(true_tags, as_column(rows.shown[heading]))):
            # The truth (TRUE_TEXT here) is marked against the candidate, and each model against the truth.
            other = predicted[row] if role == TRUE_TEXT else true[row]
            explanation.cells[row, heading] = _marked_entities(sentence, other, words[row])
    return explanation


def _items(cell: Any) -> list[Any]:
    """Return a cell's tags or tokens. A text is split at its spaces, and a single number has none."""
    if isinstance(cell, str):
        return cell.split()
    return list(cell) if isinstance(cell, (list, tuple, np.ndarray)) else []


def _roles(rows: ListedRows, reader: Reader) -> dict[str, str]:
    """Return by heading the role of each shown column that holds the true, candidate's or baseline's tags.

    The user does not say which columns those are, so they are recognised by their cells.
    """
    if not rows.truths:
        return {}
    items_by_heading = {
        heading: list(map(_items, cells))
        for heading, cells in rows.shown.items()
        if not isinstance(cells[0], str)  # the task takes tags only as lists
    }
    roles: dict[str, str] = {}
    for role, tags in [(TRUE_TEXT, rows.truths), (THIS_MODEL, rows.outputs)]:
        wanted = list(map(_items, tags))
        for heading, items in items_by_heading.items():
            if heading not in roles and items == wanted:
                roles[heading] = role
                break
    # A baseline stores no tags, so its column is the one whose tags give the baseline's losses.
    without_role = [heading for heading in items_by_heading if heading not in roles]
    baseline = rows.baseline_heading(without_role, reader.arrays)
    return roles if baseline is None else roles | {baseline: BASELINE}


def _words(
    rows: ListedRows, sentences: Sequence[Sentence], roles: Mapping[str, str]
) -> tuple[str | None, list[list[str]]]:
    """Return the heading of the first shown column with a word for each token, and each row's words.

    If there is no such column, the heading is None and every row has no words.
    """
    lengths = [sentence.length for sentence in sentences]
    for heading, cells in rows.shown.items():
        words = [list(map(str, _items(cell))) for cell in cells]
        if heading not in roles and list(map(len, words)) == lengths and not _are_tags(words):
            return heading, words
    return None, [[] for _ in rows.lengths]


def _are_tags(sentences: Sequence[Sequence[str]]) -> bool:
    """Return whether every token looks like a tag, as in a shown column of some third model's tags."""
    # A tag is "O", or has a prefix of one letter, as in "B-PER".
    return all(token == "O" or token[1:2] == "-" for tokens in sentences for token in tokens)


def _errors(true: Sentence, predicted: Sentence) -> tuple[list[Entity], list[Entity]]:
    """Return the entities that only the truth has, and those that only the prediction has."""
    missed = [entity for entity in true.entities if entity not in predicted.entities]
    invented = [entity for entity in predicted.entities if entity not in true.entities]
    return missed, invented


def _new_errors(rows: ListedRows, row: int, kind: int, reader: Reader) -> Counter[Label]:
    """Return by type how many more errors of a kind, FN or FP, the candidate makes than its baseline.

    With no baseline, all of its errors count.
    """

    def errors_of(side: int) -> Counter[Label]:
        types, counts = (rows.changes.worst.kept_array(name, side)[row] for name in KEPT_ARRAYS)
        errors = Counter[Label]()
        for entity_type, counts_of_type in zip(types, counts, strict=True):
            errors[reader.reported_type(entity_type)] += counts_of_type[kind]
        return errors

    of_candidate = errors_of(side=0)
    of_baseline = errors_of(side=1) if rows.is_paired else Counter[Label]()
    return of_candidate - of_baseline  # which drops the types that did not get worse


def _quoted(entity: Entity, words: Sequence[str]) -> str:
    """Return an entity's words in quotes, or else where it stands."""
    if words:
        return f"“{' '.join(words[entity.first : entity.last + 1])}”"
    if entity.first == entity.last:
        return f"at token {entity.first}"
    return f"at tokens {entity.first} to {entity.last}"


def _described(entity_type: Label, count: int, entities: Sequence[Entity], words: Sequence[str]) -> str:
    """Return ``count`` new errors of one type in words.

    ``entities`` are the candidate's errors of that type, new or not. It is empty if the tags were not kept.
    """
    if not entities:
        return f"{count} {entity_type}"
    names = [_quoted(entity, words) for entity in entities]
    which = names[0] if len(names) == 1 else f"{', '.join(names[:-1])} and {names[-1]}"
    if len(entities) == count:
        return f"{entity_type} {which}"
    # The baseline made some of these errors too, and its counts do not say which.
    return f"{count} {entity_type} of those {which}"


def _marked_words(words: Sequence[str], entities: Sequence[Entity]) -> list[str]:
    """Return a sentence in parts, as ``_append`` builds them, with the entities' words highlighted."""
    marked = {token for entity in entities for token in range(entity.first, entity.last + 1)}
    parts = [""]
    for is_marked, tokens in groupby(range(len(words)), marked.__contains__):
        text = " ".join(words[token] for token in tokens)
        _append(parts, text, is_marked, separator=" ")
    return parts


def _marked_entities(sentence: Sentence, other: Sentence, words: Sequence[str]) -> list[str]:
    """Return a sentence's entities in parts, with those highlighted that the other lacks."""
    parts = [""]
    for entity in sentence.entities:
        is_marked = entity not in other.entities
        _append(parts, f"{entity.type} {_quoted(entity, words)}", is_marked, separator=", ")
    return parts if sentence.entities else ["no entity"]


def _append(parts: list[str], text: str, is_marked: bool, separator: str) -> None:
    """Add text to the parts. They alternate between plain and highlighted, and start and end plain."""
    if any(parts):
        parts[-1] += separator
    if is_marked:
        parts += [text, ""]
    else:
        parts[-1] += text
