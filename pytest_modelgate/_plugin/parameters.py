"""A digest of a function's parameters, by which two processes can tell that an id means one example.

pytest numbers objects by position, as "case0". A set has another order in each process, so two shards or
workers could both run one example, and neither run the next.
"""

from __future__ import annotations

import hashlib
import re
from collections.abc import Mapping, Sequence, Set
from contextlib import suppress
from functools import partial
from pathlib import Path, PurePath
from types import FunctionType, MethodType
from typing import Any

import pytest

_DEEPEST = 6  # levels of nesting that are followed. The first two are the tests and their parameters
_ADDRESS = re.compile(r" at 0x[0-9a-fA-F]+| id='\d+'")  # in the repr of an object, and of a mock


def parameters_digest(tests: Sequence[pytest.Item]) -> str:
    """Return a digest of each test's name with its parameters, whatever the order of the tests.

    ``tests`` are those of one test function, and there is at least one.
    """
    digests = _Digests(tests[0].config.rootpath)
    parameters = {test.name: test.callspec.params for test in tests if hasattr(test, "callspec")}
    return digests.of(parameters, _DEEPEST)


class _Digests:
    """Digests of values that depend on no address, order of a set, or location of the checkout."""

    def __init__(self, root: Path) -> None:
        self._root = str(root)
        # Many tests may share one large parameter, so (value, digest) is cached by (id(value), depth).
        # Holding the value keeps Python from giving its id to another object.
        self._known: dict[tuple[int, int], tuple[object, str]] = {}

    def of(self, value: object, depth: int) -> str:
        """Return the digest of a value, with its parts down to ``depth`` levels."""
        key = id(value), depth
        if key not in self._known:
            text = self._text(value, depth).encode(errors="backslashreplace")
            self._known[key] = value, hashlib.sha256(text).hexdigest()
        _, digest = self._known[key]
        return digest

    def _text(self, value: Any, depth: int) -> str:
        """Return the text that is hashed for a value. Each of its parts appears as its own digest."""
        if isinstance(value, (str, PurePath)):
            return repr(str(value).replace(self._root, ""))
        if value is None or isinstance(value, (bytes, int, float)):
            return repr(value)
        if depth == 0:
            return type(value).__name__
        if callable(value):  # it is known by its name and by what it was given
            name = getattr(value, "__qualname__", type(value).__name__)
            return f"{name} {self.of(_bound_values(value), depth - 1)}"
        if (content := _array_content(value)) is not None:
            return _ADDRESS.sub("", content)
        if isinstance(value, (list, tuple, Set)):
            parts = [self.of(part, depth - 1) for part in value]
            return str(sorted(parts) if isinstance(value, Set) else parts)
        fields = value if isinstance(value, Mapping) else _public_fields(value)
        if not fields:  # only its repr tells it from others, as with a date
            return _ADDRESS.sub("", repr(value))
        pairs = [(self.of(name, depth - 1), self.of(part, depth - 1)) for name, part in fields.items()]
        return str(sorted(pairs))


def _array_content(value: Any) -> str | None:
    """Return the whole content of a table, an array or a tensor, and None for any other value.

    The repr of a large one would not do, as it leaves most of the content out.
    """
    # The classes are known by name, so that none of these libraries is imported.
    library, name = type(value).__module__.partition(".")[0], type(value).__name__
    if library == "pandas" and name in ("DataFrame", "Series"):
        return str(value.to_csv())
    is_array = library == "numpy" and name == "ndarray"
    if is_array and not value.dtype.hasobject:  # the bytes of an array of objects are their addresses
        return str(value.tobytes().hex())
    is_dense_tensor = library == "torch" and name == "Tensor" and str(value.layout) == "torch.strided"
    if is_dense_tensor or is_array:
        return repr(value.tolist())
    return None


def _bound_values(function: object) -> object:
    """Return what a callable holds, which may be all that tells two examples apart."""
    if isinstance(function, partial):
        return [function.func, function.args, function.keywords]
    if isinstance(function, FunctionType):
        return [function.__defaults__, _closure_values(function)]
    owner = function.__self__ if isinstance(function, MethodType) else function
    return [] if isinstance(owner, type) else _public_fields(owner)


def _closure_values(function: FunctionType) -> list[object]:
    values = []
    for variable in function.__closure__ or ():
        with suppress(ValueError):  # it is not assigned yet
            values.append(variable.cell_contents)
    return values


def _public_fields(value: object) -> dict[str, object]:
    """Return an object's attributes. Private ones tend to hold caches and connections."""
    names = [*getattr(value, "__dict__", ()), *getattr(type(value), "__slots__", ())]
    return {name: getattr(value, name, None) for name in names if not name.startswith("_")}
