"""The package's exceptions.

The exported ones set ``__module__``, so that tracebacks show their public name. A subclass of ``InputError``
that does not set it is internal: ``_session/entry.py`` raises a plain ``InputError`` in its place.
"""

from __future__ import annotations

from importlib import import_module
from typing import Any


class InputError(ValueError):
    """The data or an argument cannot be used."""

    __module__ = "pytest_modelgate"


class UndefinedMetricError(InputError):
    """The metric has no value on this data, as precision with no predicted positive."""

    __module__ = "pytest_modelgate"


class ConfigError(ValueError):
    """The YAML file cannot be used."""

    __module__ = "pytest_modelgate"


class BrokenGatesError(AssertionError):
    """The base of ``GateFailure``, by which the plugin knows one without importing NumPy."""


class MissingInputError(InputError):
    """The inputs do not suit a metric, mostly as one is missing. Only the gates on that metric fail."""


class MissingSettingError(InputError):
    """A metric needs a setting such as ``pos_label``: an error if it is gated, and else only a note."""


def import_extra(module: str, extra: str) -> Any:
    """Import an optional library, or raise an error that says how to install it."""
    try:
        return import_module(module)
    except ImportError:
        library = module.partition(".")[0]
        raise InputError(
            f"the library {library}, of the extra {extra}, is missing. Install it: pip install {library}"
        ) from None
