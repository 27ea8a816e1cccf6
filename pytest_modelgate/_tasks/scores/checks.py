"""Refuses scores that contradict the setting ``logits``."""

from __future__ import annotations

from functools import partial

from ..._common.errors import InputError
from ..._data.coded import Array
from ..._data.reading import ReadOptions, are_probabilities
from ..._data.source import Input
from ..._data.stream import HEAD_ROWS

_FEWEST_SCORES = 20  # this many logits would hardly all lie between 0 and 1


def check_logits(given: Input, reading: ReadOptions) -> None:
    """Refuse the candidate's probabilities where ``logits`` is set."""
    # Predictions(..., logits=False) overrides the model's setting.
    are_taken_for_logits = reading.logits and given.schemas[0].logits is not False
    if are_taken_for_logits and _look_like_probabilities(given, side=0, reading=reading):
        raise InputError(
            "logits is set, but the scores look like probabilities. If they are, remove the setting. "
            "If they are logits, make probabilities of them yourself, and remove it too."
        )


def check_reference_logits(candidate: Input, reference: Input, reading: ReadOptions, whose: str) -> None:
    """Refuse a reference's probabilities that would be taken for logits, and so make it look worse.

    The reference is a baseline, or the training rows. ``whose`` names it in the error.
    """
    side = len(reference.schemas) - 1  # 1 if it shares a table with the candidate
    schema = reference.schemas[side]
    # The reference's scores are read to compare them with the candidate's, or to get its labels from them.
    candidate_has_scores = bool(candidate.schemas[0].score_width)
    are_scores_read = candidate_has_scores or not schema.has_pred
    # Unlike the candidate, a reference that says logits=True itself is believed, as the error below offers.
    inherits_logits = reading.logits and schema.logits is None
    if are_scores_read and inherits_logits and _look_like_probabilities(reference, side, reading):
        raise InputError(
            f"logits is set, but {whose} scores look like probabilities. "
            "Give its logits too, or say which they are with Predictions(..., logits=False) or True."
        )


def _look_like_probabilities(given: Input, side: int, reading: ReadOptions) -> bool:
    """Return whether one model's first rows of scores are all probabilities."""
    if not given.schemas[side].score_width:
        return False

    def first_scores(rows: int) -> list[Array]:
        """Return an array of scores for each of the first batches. Together they may exceed ``rows``."""
        by_batch = (batch.outputs[side].y_score for batch in given.peek(rows))
        return [scores for scores in by_batch if scores is not None]

    could_be_probabilities = partial(are_probabilities, is_multilabel=reading.is_multilabel)
    # A few rows rule out most logits cheaply, before more rows are read.
    if not all(could_be_probabilities(scores[:_FEWEST_SCORES]) for scores in first_scores(_FEWEST_SCORES)):
        return False
    parts = first_scores(HEAD_ROWS)
    if not all(map(could_be_probabilities, parts)):
        return False
    # Several columns of exclusive classes pass that test only if each row sums to 1, which is proof enough.
    # Other scores only had to lie in 0 to 1, as a few logits could by chance.
    rows_sum_to_one = not reading.is_multilabel and any(scores.shape[1] > 1 for scores in parts)
    return rows_sum_to_one or sum(scores.size for scores in parts) >= _FEWEST_SCORES
