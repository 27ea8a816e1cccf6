"""The decorator that every public function has, which handles the errors that leave it."""

from __future__ import annotations

from collections.abc import Callable
from functools import wraps
from typing import ParamSpec, TypeVar

from .._common.errors import BrokenGatesError, InputError
from .raised import note_raised

P = ParamSpec("P")
R = TypeVar("R")


def public_function(function: Callable[P, R]) -> Callable[P, R]:
    """Wrap a function so that its errors are reported to the plugin, and have a short traceback.

    The plugin must hear of an error, since a thread or an asyncio task may swallow it. The internal
    subclasses of ``InputError`` leave as a plain ``InputError``.
    """

    @wraps(function)
    def wrapper(*args: P.args, **kwargs: P.kwargs) -> R:
        __tracebackhide__ = True
        try:
            return function(*args, **kwargs)
        except (BrokenGatesError, InputError) as caught:  # a GateFailure, or bad input
            # Our frames are dropped: pytest would print their arguments, which hold the user's rows.
            error: Exception = caught.with_traceback(None)
            # The public error classes give the package itself as their module, and the internal ones do not.
            if isinstance(caught, InputError) and type(caught).__module__ != InputError.__module__:
                error = InputError(*caught.args)
        except Exception as caught:  # any other error keeps its whole traceback
            note_raised(caught)
            raise
        note_raised(error)
        # `from` keeps a stated cause, and hides any other error that was being handled when this one arose.
        raise error from error.__cause__

    return wrapper
