"""Which spellings count as the same text, and which scripts have no spaces between their words."""

from __future__ import annotations

import re
from collections.abc import Sequence

import numpy as np

from ..._data.coded import Array
from ..._spec.labels import normalize_unicode

_WHITE_SPACE = re.compile(r"\r\n|\s")  # a Windows line break is one space, as "\n" is. Two spaces stay two

# Each script's characters, and the longest that its average word can be. If the stretches between spaces are
# longer than that, nobody has split the text into words. A lower limit would refuse split text that has long
# words, and a higher one would take short sentences for words.
_UNSPACED_SCRIPTS = (
    (re.compile("[\u3040-\u30ff\u3400-\u9fff\uf900-\ufaff\U00020000-\U0003ffff]"), 3),  # kana and Han
    (re.compile("[\u0e00-\u109f\u1780-\u17ff]"), 10),  # Thai, Lao, Tibetan, Myanmar and Khmer
)
# A script with a smaller share of a row's characters is only a name or a quotation in another language.
_LEAST_SHARE_OF_CHARACTERS = 1 / 3
_LEAST_SHARE_OF_ROWS = 0.01  # fewer such rows are strays, which hardly move a corpus's score


def normalised(text: str) -> str:
    """Return text with its accents composed (NFC), and a plain space for each white space character."""
    if text.isascii() and text.isprintable():  # a shortcut: no accent, and no white space but the plain one
        return text
    return normalize_unicode(_WHITE_SPACE.sub(" ", text))


def unspaced_rows(texts: Sequence[str]) -> Array:
    """Return [row]: whether a text is in a script without spaces, and was not split into words.

    A metric of words would count each such sentence as one word.
    Whether words were split is decided once for each script, from all of the rows that are written in it.
    """
    is_unspaced = np.zeros(len(texts), bool)
    not_ascii = [row for row, text in enumerate(texts) if not text.isascii()]
    for script, longest_mean in _UNSPACED_SCRIPTS:
        rows = [row for row in not_ascii if _is_written_in(script, texts[row])]
        words = [word for row in rows for word in texts[row].split() if script.search(word)]
        characters = sum(len(script.findall(word)) for word in words)
        has_enough_rows = len(rows) >= _LEAST_SHARE_OF_ROWS * len(texts)
        are_words_too_long = characters > longest_mean * len(words)
        if has_enough_rows and are_words_too_long:
            is_unspaced[rows] = True
    return is_unspaced


def _is_written_in(script: re.Pattern[str], text: str) -> bool:
    return len(script.findall(text)) > _LEAST_SHARE_OF_CHARACTERS * len(text)
