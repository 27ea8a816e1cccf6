"""Tagging: a row is a sentence, with an IOB, IOBES or BILOU tag for each token. Whole entities count."""

from __future__ import annotations

import re
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial
from itertools import chain, count, pairwise

import numpy as np

from ..._common.errors import InputError
from ..._common.text import counted, described, quoted
from ..._data.batch import Batch, OutputSchema
from ..._data.coded import Array, Coded, concatenate, encode
from ..._data.column import Column
from ..._data.hashing import stable_digests
from ..._data.nested import object_array
from ..._data.reading import ReadOptions
from ..._data.row_array import RowArray
from ..._estimates.classes import Classes
from ..._estimates.evaluation import Evaluation
from ..._estimates.setup import Setup
from ..._spec.labels import OTHER, Label, LabelIndex, plain_label
from ..._stats.changes import RowLoss
from ..charts.listed_rows import Explanation, ListedRows, with_compared_columns
from ..class_counts import ClassCountTask, class_arrays
from ..class_counts.totals import FN, FP, TP
from .row_charts import KEPT_ARRAYS, Entity, Reader, Sentence, explain_sentences

_TAG = re.compile(r"O|[BIESLU](-.+)?")
_STAND_IN = re.compile(r"\(other( \d+)?\)")  # the stored name of a type that the truth lacks


class Tagging(ClassCountTask):
    """The task of sequence taggers, such as those for named entities."""

    name = "tagging"
    main_metric = "f1"
    row_noun = ("sentence", "sentences")
    unit = ("entity", "entities")
    row_form = "a list of tags for each sentence, as in [['B-PER', 'O'], ['O']]"
    error_name = "entity errors"
    has_unlabelled_items = True  # the tokens that are O

    def _tokens(self, column: Column) -> tuple[Coded, Array]:
        """Return all tags, sentence after sentence, and the sentences' lengths."""
        rows = [row.tolist() if hasattr(row, "tolist") else row for row in self.rows_of(column)]
        if not set(map(type, rows)) <= {list, tuple}:
            is_other = np.array([type(row) not in (list, tuple) for row in rows])
            column.refuse(is_other, "row that is no list", f"Give {self.row_form}.")
        lengths = np.fromiter(map(len, rows), np.intp, len(rows))
        try:
            tags = encode(object_array(chain.from_iterable(rows), lengths.sum()))
            return tags.relabel(plain_label), lengths
        except TypeError:
            raise InputError(
                f"{column.name} has a list in place of a tag. Give {self.row_form}. "
                "Take the argmax of scores."
            ) from None

    def _sentences(self, columns: Sequence[Column], reading: ReadOptions) -> tuple[list[Coded], Array]:
        """Return each column's tags as text, without the padding, and each token's row.

        ``columns`` is the truth, and then the predictions if there are any.
        """
        tags, lengths = zip(*map(self._tokens, columns), strict=True)
        # A truth that comes alone is compared with itself.
        if (is_unequal := lengths[0] != lengths[-1]).any():
            row = int(is_unequal.argmax())
            raise InputError(
                f"{columns[0].name} has {counted(lengths[0][row], 'tag')} but {columns[-1].name} has "
                f"{lengths[-1][row]:,} at {columns[0].locator.describe(row)}. Give both a tag for each token."
            )
        rows = np.repeat(np.arange(len(lengths[0])), lengths[0])
        if reading.ignore_label is not None:
            ignored = _spellings_of_ignored(reading.ignore_label, reading.labels or ())
            # The truth alone says which tokens are padding.
            is_kept = tags[0].lookup(lambda tag: ignored.find(tag) is None, bool)
            tags, rows = tuple(side[is_kept].without_unused() for side in tags), rows[is_kept]
        return [_named(side, rows, column, reading) for side, column in zip(tags, columns, strict=True)], rows

    def count(self, truth: Column, predicted: Column, reading: ReadOptions) -> Mapping[str, RowArray]:
        (true_tags, tags), rows = self._sentences([truth, predicted], reading)  # `rows` is [token]
        true_starts, true_ends, true_types = _entities(true_tags, rows)
        starts, ends, types = _entities(tags, rows)
        all_types = concatenate([true_types, types])
        true_codes, codes = np.split(all_types.codes, [len(true_types)])

        # No two entities of one side start at the same token, so their starts pair them.
        _, true_at, at = np.intersect1d(true_starts, starts, assume_unique=True, return_indices=True)
        is_right = (true_ends[true_at] == ends[at]) & (true_codes[true_at] == codes[at])

        # There is an entry for each true entity, and then for each predicted one.
        kinds = np.repeat([FN, FP], [len(true_starts), len(starts)])
        kinds[true_at[is_right]] = TP
        # An entity that is right stands on both sides, and counts once.
        is_counted = np.ones(len(kinds), bool)
        is_counted[len(true_starts) + at[is_right]] = False
        entity_rows = rows[np.append(true_starts, starts)]
        return class_arrays(
            len(truth), entity_rows[is_counted], all_types[is_counted], kinds[is_counted], counts=None
        )

    def read(self, batch: Batch, schemas: Sequence[OutputSchema], reading: ReadOptions) -> Batch:
        return super().read(with_compared_columns(batch), schemas, reading)

    def row_loss(self, setup: Setup, *, is_reported: bool) -> RowLoss | None:
        loss = super().row_loss(setup, is_reported=is_reported)
        return replace(loss, kept_arrays=KEPT_ARRAYS) if loss else None

    def explain_rows(self, rows: ListedRows, evaluation: Evaluation) -> Explanation:
        # A card also lists rows by each of the user's values. Those losses do not come from `row_loss`.
        if not rows.changes.loss.kept_arrays:
            return Explanation()
        model = evaluation.setup.model
        reading = ReadOptions(labels=model.labels, ignore_label=model.ignore_label)
        reader = Reader(
            arrays=partial(self.count, reading=reading),
            sentences=partial(self._parsed, reading=reading),
            reported_type=self.classes_in(evaluation).of_prediction,
        )
        return explain_sentences(rows, reader)

    def _parsed(self, truth: Column, tags: Column, reading: ReadOptions) -> list[Sentence]:
        """Return the entities that these tags give each sentence. Padding is where the truth is ignored."""
        (_, named), rows = self._sentences([truth, tags], reading)
        sentences = [Sentence(length, []) for length in np.bincount(rows, minlength=len(truth)).tolist()]
        starts, ends, types = _entities(named, rows)
        entity_rows = rows[starts]
        sentence_starts = np.searchsorted(rows, entity_rows)  # the first token of each entity's sentence
        firsts, lasts = (starts - sentence_starts).tolist(), (ends - sentence_starts).tolist()
        entities = map(Entity, firsts, lasts, types.lookup(str, object).tolist())
        for row, entity in zip(entity_rows.tolist(), entities, strict=True):
            sentences[row].entities.append(entity)
        return sentences

    def digest_rows(self, truth: Column, reading: ReadOptions) -> Array:
        (tags,), rows = self._sentences([truth], reading)
        texts = tags.lookup(str, object).tolist()
        sentence_bounds = np.searchsorted(rows, np.arange(len(truth) + 1)).tolist()
        return stable_digests([texts[start:end] for start, end in pairwise(sentence_bounds)], "\0".join)

    def stored_classes(self, found: Coded, classes: Classes) -> Coded:
        # A type that the truth lacks is *invented*, and is stored under a stand-in name such as (other 2).
        # The stand-ins are numbered, since each invented type counts once in a macro average.
        invented = sorted(name for name in found.values if classes.index.find(name) is None)
        if all(map(_STAND_IN.fullmatch, invented)):  # as where the predictions come from a baseline
            return found
        numbered = (f"(other {number})" for number in count(2))
        stand_ins = (name for name in chain([OTHER], numbered) if classes.index.find(name) is None)
        stored_names = dict(zip(invented, stand_ins, strict=False))
        return found.relabel(lambda name: stored_names.get(name, name))

    def classes(self, truth: list[Label], predicted: list[Label], setup: Setup) -> Classes:
        """Return the types of entity. The user's ``labels`` name tags, so B-PER and I-PER give one class.

        A type that is only in ``predicted`` is no class. The estimator finds such types in the counts.
        """
        named_tags = map(str, setup.labels or ())
        types = [_entity_type(tag) for tag in named_tags if _TAG.fullmatch(tag) and tag != "O"]
        # Not exclusive, as a sentence may hold entities of several types.
        return Classes(truth, labels=list(dict.fromkeys(types)) or None, are_exclusive=False)

    def default_target(self, classes: Classes) -> int | str:
        return "micro"

    def suggested_metrics(self, class_count: int | None) -> Sequence[str]:
        return ("f1", "precision", "recall")


def _spellings_of_ignored(ignore_label: Label, labels: Sequence[Label]) -> LabelIndex:
    """Return the ignored tag by its name and by its position in ``labels``. Refuse it if it is O."""
    spellings = [ignore_label]
    for position, name in enumerate(labels):
        if LabelIndex([position, name]).find(ignore_label) is not None:
            spellings = [position, name]
    if "O" in spellings:
        raise InputError(
            f"ignore_label {quoted(ignore_label)} is the tag O, so invented entities would not count. "
            "O is no class in any case. Remove ignore_label, or pad the truth with -100."
        )
    return LabelIndex(spellings)


def _named(tags: Coded, rows: Array, column: Column, reading: ReadOptions) -> Coded:
    """Return the tags as text, where a number is a position in ``labels``. Refuse what is no tag.

    ``rows`` has each token's row in ``column``, for the error.
    """
    names = dict(enumerate(map(str, reading.labels or ())))
    tags = tags.relabel(lambda tag: names.get(tag, tag))
    for code, tag in enumerate(tags.values):
        if isinstance(tag, str) and _TAG.fullmatch(tag):
            continue
        remedy = (
            "A tag is O, or B-, I-, E-, S-, L- or U- and a type. To judge single tokens, flatten the lists."
        )
        if isinstance(tag, int):
            remedy = "Name every number's tag in labels, in order, and set ignore_label to that of padding."
        token = int(np.argmax(tags.codes == code))
        where = column.locator.describe(int(rows[token]))
        if reading.ignore_label is None:  # with padding removed, the token's number would be wrong
            where = f"token {token - np.searchsorted(rows, rows[token]):,} of {where}"
        raise InputError(
            f"{column.name} has {described(tag, names.values())} at {where}, which is no tag. {remedy}"
        )
    return tags


def _entity_type(tag: str) -> str:
    return tag[2:] or "_"  # seqeval's name for the type of a bare B or I


def _entities(tags: Coded, rows: Array) -> tuple[Array, Array, Coded]:
    """Return each entity's first token, last token and type. ``rows`` has each token's sentence.

    As in conlleval (Tjong Kim Sang and Buchholz 2000), an I or E that continues no entity starts one.
    BILOU's L and U are other names for E and S.
    """
    is_inside, types = tags.lookup(lambda tag: tag != "O", bool), tags.relabel(_entity_type)
    # Whether a token belongs to the entity of the one before it. An extra False ends the last entity.
    continues = np.zeros(len(tags) + 1, bool)
    continues[1:-1] = (
        tags.lookup(lambda tag: tag[0] in "BI", bool)[:-1]
        & tags.lookup(lambda tag: tag[0] in "IEL", bool)[1:]
        & (types.codes[:-1] == types.codes[1:])
        & (rows[:-1] == rows[1:])
    )
    starts = np.flatnonzero(is_inside & ~continues[:-1])
    ends = np.flatnonzero(is_inside & ~continues[1:])
    return starts, ends, types[starts]


TASK = Tagging()
