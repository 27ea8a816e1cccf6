"""A line of progress for long work, on a terminal only."""

from __future__ import annotations

import os
import shutil
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import TextIO

from .._common.text import one_line
from . import current_session

_QUIET_SECONDS = 1.0  # work that ends sooner shows nothing
_REFRESH_SECONDS = 0.2

# Escape codes of the terminal. The cursor ends where it was, so that pytest can go on with its own line.
_MAKE_ROOM_BELOW = "\x1bD\x1b[A"  # down a line, which scrolls at the bottom of the screen, and up again
_SAVE_CURSOR = "\x1b7"
_CLEAR_LINE_BELOW = "\x1b[B\r\x1b[K"  # it leaves the cursor at the start of that line
_RESTORE_CURSOR = "\x1b8"


def is_interactive(stream: TextIO | None) -> bool:
    """Return whether a stream is a terminal outside CI."""
    return stream is not None and stream.isatty() and not os.environ.get("CI")


@contextmanager
def progress() -> Iterator[Callable[[str], None]]:
    """Yield a function that shows its text below the cursor, until the block ends.

    Call it as often as you like: it drops any text that comes too soon, or that has no terminal to go to.
    """
    session = current_session()
    stderr = sys.stderr if is_interactive(sys.stderr) else None
    # In a session, pytest has captured stderr. The session's own handle is None in a worker of xdist, or if
    # nobody is watching.
    terminal = session.terminal if session else stderr
    next_draw = time.monotonic() + _QUIET_SECONDS
    has_drawn = False

    def draw(text: str) -> None:
        assert terminal is not None
        terminal.write(f"{_MAKE_ROOM_BELOW}{_SAVE_CURSOR}{_CLEAR_LINE_BELOW}{text}{_RESTORE_CURSOR}")
        terminal.flush()

    def show(text: str) -> None:
        nonlocal next_draw, has_drawn
        if terminal is not None and time.monotonic() >= next_draw:
            width = shutil.get_terminal_size().columns - 1  # so that the line cannot wrap
            draw(one_line(text)[:width])
            next_draw, has_drawn = time.monotonic() + _REFRESH_SECONDS, True

    try:
        yield show
    finally:
        if has_drawn:
            draw("")
