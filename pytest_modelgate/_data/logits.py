"""Turns logits into probabilities, and keeps the order of those that round to 0 or 1."""

from __future__ import annotations

import numpy as np

from .coded import Array

_MANY_CLASSES = 100  # with more classes, float32 logits give float32 probabilities, to save memory


def to_probabilities(logits: Array, *, is_softmax: bool) -> Array:
    """Return the softmax of each row, or the sigmoid of each cell, as an array [row, class]."""
    keeps_float32 = logits.dtype == np.float32 and logits.shape[1] > _MANY_CLASSES
    dtype = np.float32 if keeps_float32 else np.float64
    with np.errstate(over="ignore", under="ignore"):
        if not is_softmax:
            return np.asarray(1 / (1 + np.exp(np.negative(logits, dtype=dtype))))
        softmax: Array = np.subtract(logits, logits.max(axis=1, keepdims=True), dtype=dtype)
        np.exp(softmax, out=softmax)
        softmax /= softmax.sum(axis=1, keepdims=True)
    return softmax


def unsaturated(probabilities: Array, logits: Array, *, is_softmax: bool) -> Array:
    """Return the probabilities [row, class], with log odds in place of those that are nearly 0 or 1.

    This is for metrics that rank rows, such as AUC, where confident rows would otherwise tie at 0 or 1.
    Those log odds lie below 0 or above 1, so the result orders rows as exact probabilities would. If no
    probability is that extreme, ``probabilities`` itself is returned, and not a copy.
    """
    limits = np.finfo(probabilities.dtype)
    # Floats are dense near 0. Near 1 they are not: above `high`, 1 - p has lost half of its digits.
    low, high = limits.tiny, 1 - np.sqrt(limits.eps)
    # The initial 0.5, which is in range, lets an array of no rows pass.
    if low <= probabilities.min(initial=0.5) and probabilities.max(initial=0.5) <= high:
        return probabilities
    is_saturated = (probabilities < low) | (probabilities > high)
    rows = np.flatnonzero(is_saturated.any(axis=1))
    log_odds = logits[rows].astype(probabilities.dtype)  # a sigmoid's logit is its log odds already
    if is_softmax:
        log_odds = _softmax_log_odds(log_odds)
    scores = probabilities.copy()
    scores[rows] = np.where(is_saturated[rows], log_odds, probabilities[rows])
    return scores


def _softmax_log_odds(logits: Array) -> Array:
    """Return log(p / (1 - p)) of each row's top class, and log(p) of the others.

    Only the top class can have a p of nearly 1. The result for another class is used only where its p is
    nearly 0, and there log(p) equals the log odds.
    """
    from scipy.special import logsumexp

    top = np.arange(len(logits)), logits.argmax(axis=1)  # indexes one cell in each row
    rivals = logits.copy()
    rivals[top] = -np.inf
    with np.errstate(over="ignore", under="ignore"):
        log_odds = logits - logsumexp(logits, axis=1, keepdims=True)
        log_odds[top] = logits[top] - logsumexp(rivals, axis=1)
    return np.asarray(np.nan_to_num(log_odds))  # infinite log odds, as from a logit of -inf, become finite
