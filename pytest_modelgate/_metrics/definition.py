"""A digest of what a user's function does, by which a baseline notices that the function was edited.

It covers the function's syntax tree, and the user's functions, classes and constants that this refers to.
Comments, docstrings, annotations, layout and the version of Python do not change it. A library's function
or class counts only by its name.
"""

from __future__ import annotations

import ast
import datetime
import dis
import functools
import hashlib
import importlib.util
import inspect
import linecache
import math
import operator
import re
import sys
import sysconfig
from collections import deque
from collections.abc import Iterator, Mapping, Set
from contextlib import suppress
from numbers import Number
from pathlib import Path
from types import CodeType, FunctionType, MethodType, ModuleType, NoneType, SimpleNamespace
from typing import Any, TypeAlias

# Fields of a syntax tree that do not change what the code does.
_INERT_FIELDS = {"annotation", "returns", "type_comment", "type_params", "kind", "ctx"}
_LARGEST_ARRAY = 100_000  # of a larger one, such as a model's weights, only the shape counts
_READS_ATTRIBUTE = ("LOAD_ATTR", "LOAD_METHOD", "IMPORT_FROM")  # names of instructions
_Variable: TypeAlias = tuple[str, str]  # the file of the function that reads it, and its name
_CONTAINERS = (dict, Set, list, tuple)
_FUNCTION_NODES = (ast.FunctionDef, ast.AsyncFunctionDef, ast.Lambda)


class Definition:
    """A function, as it is when its metric is registered and as it is when the metric is used.

    Its data is digested at registration, before any cache has filled up. Its code is digested again at each
    use, since a helper or a constant may be defined further down in the file. That second digest takes
    no values but those of constants, which are the variables with a name in capitals.
    """

    def __init__(self, function: object) -> None:
        describer = _Describer(with_data=True)
        self._function = function
        self._at_registration = describer.short_digest(function)
        self._digested_variables = frozenset(describer.variables)

    def digest(self) -> str:
        """Return hex digits that change when the function is edited."""
        describer = _Describer(with_data=False, digested_variables=self._digested_variables)
        return self._at_registration + describer.short_digest(self._function)


class _Describer:
    """Describes objects in a way that is the same in every process.

    Without ``with_data``, code and constants count, and no other value that the code reads.
    ``digested_variables`` are the ``variables`` of an earlier describer, which has digested their values.
    """

    def __init__(self, *, with_data: bool, digested_variables: Set[_Variable] = frozenset()) -> None:
        self._with_data, self._digested_variables = with_data, digested_variables
        self.variables: set[_Variable] = set()  # those that the described functions read
        # By id: each object, which this keeps alive, and the digest of its description.
        self._known: dict[int, tuple[object, str | None]] = {}

    def short_digest(self, function: object) -> str:
        """Return 16 hex digits, or "" if nothing about the function counts."""
        return (self.describe(function) or "")[:16]

    def describe(self, value: Any) -> str | None:
        """Return a text that stands for the value, or None if nothing about it counts."""
        if value is None or isinstance(value, (str, bytes, Number)):
            return ascii(_plain(value)) if self._with_data else None
        if id(value) not in self._known:
            self._known[id(value)] = value, "itself"  # a placeholder that ends the recursion of a cycle
            description = self._code(value) or (self._data(value) if self._with_data else None)
            digest = hashlib.sha256(ascii(description).encode()).hexdigest()
            self._known[id(value)] = value, None if description is None else digest
        return self._known[id(value)][1]

    def _code(self, value: Any) -> Any:
        """Return the description of a function, a class or one of the user's objects, and else None."""
        if isinstance(value, functools.partial):
            return list(map(self.describe, (value.func, value.args, value.keywords)))
        if isinstance(value, MethodType):
            return [self.describe(value.__func__), self.describe(value.__self__)]
        if isinstance(value, property):
            return self.describe(value.fget)
        if isinstance(value, functools.cached_property):
            return self.describe(value.func)
        if isinstance(value, FunctionType) and _is_users_file(value.__code__.co_filename):
            return self._function(value)
        if isinstance(value, type):
            return self._class(value)
        if _is_users(type(value)):
            description = [self._class(type(value)), self._members(_fields(value))]
            if self._with_data and isinstance(value, _CONTAINERS):  # it has items beside its fields
                description.append(self._data(value))
            return description
        if wrapped := inspect.getattr_static(value, "__wrapped__", None):  # as by functools.cache
            # Where __wrapped__ is a slot, as in staticmethod, getattr_static gives the slot, not its value.
            return self.describe(value.__wrapped__ if inspect.isdatadescriptor(wrapped) else wrapped)
        if inspect.isbuiltin(value) and not isinstance(value.__self__, (ModuleType, type, NoneType)):
            return [value.__name__, self.describe(value.__self__)]  # as with re.compile(...).match
        is_ufunc = type(value).__name__ == "ufunc"  # such as np.abs, which `inspect` takes for no function
        return getattr(value, "__name__", None) if inspect.isroutine(value) or is_ufunc else None

    def _data(self, value: Any) -> Any:
        """Return the description of a value that is no code, such as a constant that a function reads."""
        if isinstance(value, ModuleType):  # `_module_members` picks out the attributes that are used
            return None
        if isinstance(value, re.Pattern):
            return [value.pattern, int(value.flags)]
        if isinstance(value, (slice, range, operator.itemgetter, operator.attrgetter, operator.methodcaller)):
            return re.sub(r" at 0x\w+", "", repr(value))  # these show their arguments in no other way
        if isinstance(value, (datetime.date, datetime.time, datetime.timedelta)):
            return str(value)
        if isinstance(value, SimpleNamespace):
            return self._members(vars(value))
        if isinstance(value, dict):
            return sorted(ascii(self.describe(item)) for item in value.items())
        if isinstance(value, Set):
            return sorted(ascii(self.describe(item)) for item in value)
        if isinstance(value, (list, tuple, deque)):
            return list(map(self.describe, value))
        if hasattr(type(value), "tolist"):  # an array, a series or a tensor
            shape = tuple(getattr(value, "shape", ()))
            return shape if math.prod(shape) > _LARGEST_ARRAY else self.describe(value.tolist())
        # Of a library's object, such as a scorer, only the public numbers count. Its texts may be paths,
        # which differ between machines.
        attributes = getattr(value, "__dict__", {})
        settings = {name: item for name, item in attributes.items() if isinstance(item, (int, float))}
        return sorted(item for item in settings.items() if not item[0].startswith("_"))

    def _members(self, members: Mapping[str, Any]) -> list[Any]:
        """Return the names and descriptions of variables, without those that Python itself adds."""
        described = []
        for name, member in sorted(members.items()):
            # Such as __module__ or an Enum's _member_map_, and the cache of an abstract class.
            is_added = re.fullmatch(r"_\w*_|_abc_impl", name) and not _is_users_method(name, member)
            if not is_added and (description := self.describe(member)) is not None:
                described.append([name, description])
        return described

    def _class(self, kind: type) -> Any:
        """Return the members of the user's classes among a class and its bases, or else just its name."""
        described = []
        for base in filter(_is_users, kind.__mro__):
            members = {name: member for name, member in vars(base).items() if not _is_generated(member)}
            described.append(self._members(members))
        return described or kind.__name__

    def _function(self, function: FunctionType) -> list[Any]:
        """Return a function's syntax, its defaults, and the variables that it reads from outside."""
        instructions = list(_instructions(function.__code__))
        variables = _outer_variables(function, instructions)
        # A digest with data is taken at registration, when it could be circular to import the modules that
        # the function imports in its body. So only the later digest, without data, follows those imports.
        if not self._with_data:
            variables |= _imported_inside(function, instructions)
        attributes = {step.argval for step in instructions if step.opname in _READS_ATTRIBUTE}
        variables |= _module_members(variables, sorted(attributes))
        defaults = self.describe([function.__defaults__, function.__kwdefaults__])
        description = [_body(function.__code__), defaults, self._members(variables)]
        self.variables |= {(function.__code__.co_filename, name) for name in variables}
        if not self._with_data:
            description += self._constants(function.__code__, instructions, variables)
        return description

    def _constants(
        self, code: CodeType, instructions: list[dis.Instruction], variables: Mapping[str, Any]
    ) -> list[Any]:
        """Return the name and description of each of a function's variables that is named in capitals."""
        changed_by_function = {step.argval for step in instructions if step.opname == "STORE_GLOBAL"}
        assignments = _assignments(_source(code))
        constants: list[Any] = []
        for name, value in sorted(variables.items()):
            if not name.rpartition(".")[2].isupper() or name in changed_by_function:
                continue
            if isinstance(value, (str, Number)):
                constants.append([name, ascii(_plain(value))])
            elif name in assignments and (code.co_filename, name) not in self._digested_variables:
                # Its value may be a cache that has filled up by now, so its source stands for it.
                constants.append([name, assignments[name]])
        return constants


def _outer_variables(function: FunctionType, instructions: list[dis.Instruction]) -> dict[str, Any]:
    """Return the variables that a function reads from its module, and from the functions around it."""
    names = {step.argval for step in instructions if step.opname in ("LOAD_GLOBAL", "LOAD_NAME")}
    variables = {name: function.__globals__[name] for name in sorted(names) if name in function.__globals__}
    for name, closure in zip(function.__code__.co_freevars, function.__closure__ or (), strict=True):
        with suppress(ValueError):  # it is not assigned yet
            variables[name] = closure.cell_contents
    return variables


@functools.lru_cache(maxsize=16)
def _assignments(source: str) -> dict[str, list[Any]]:
    """Return the syntax of what a file assigns to each name at its top level."""
    by_name: dict[str, list[Any]] = {}
    with suppress(SyntaxError):
        for statement in ast.parse(source).body:
            if isinstance(statement, (ast.Assign, ast.AnnAssign, ast.AugAssign)):
                targets = statement.targets if isinstance(statement, ast.Assign) else [statement.target]
                for target in targets:
                    by_name.setdefault(ast.unparse(target), []).append(_syntax(statement.value))
    return by_name


def _is_users_method(name: str, member: Any) -> bool:
    """Return whether the user wrote a special method, such as ``__eq__``."""
    if name in ("__call__", "__init__"):  # also where a library's decorator has wrapped it
        return True
    is_for_annotations = name.startswith("__annotate")  # Python 3.14 makes this from the user's file
    is_function = isinstance(member, FunctionType)
    return is_function and not is_for_annotations and _is_users_file(member.__code__.co_filename)


def _fields(instance: Any) -> dict[str, Any]:
    """Return an object's variables, also those of a named tuple or of a class with ``__slots__``."""
    names = list(getattr(type(instance), "_fields", ()))
    for kind in type(instance).__mro__:
        names += [name for name, member in vars(kind).items() if inspect.ismemberdescriptor(member)]
    return {name: getattr(instance, name, None) for name in names} | dict(getattr(instance, "__dict__", {}))


def _imported_inside(function: FunctionType, instructions: list[dis.Instruction]) -> dict[str, ModuleType]:
    """Return the user's modules that a function imports in its body.

    Each is under "import <name>", which is the name of no variable.
    """
    package, modules = function.__globals__.get("__package__"), {}
    for name in {step.argval for step in instructions if step.opname == "IMPORT_NAME"}:
        # The instruction does not say whether the import is relative, so both are tried.
        for full_name in (name, f"{package}.{name}".rstrip(".")):
            # Either the guess is wrong, or the function will meet the same error when it is called.
            with suppress(Exception):
                spec = importlib.util.find_spec(full_name)
                if spec and spec.has_location and _is_users_file(spec.origin):
                    modules[f"import {name}"] = importlib.import_module(full_name)
    return modules


def _module_members(variables: Mapping[str, Any], names: list[str]) -> dict[str, Any]:
    """Return the attributes with these names of the user's modules among ``variables``.

    Each is under its path, such as "helpers.normalise". An attribute that is a module is searched too.
    """
    members: dict[str, Any] = {}
    pending = list(variables.items())
    seen = set()
    while pending:
        path, module = pending.pop()
        if isinstance(module, ModuleType) and module not in seen and _is_users_module(module):
            seen.add(module)
            used = {f"{path}.{name}": vars(module)[name] for name in names if name in vars(module)}
            members |= used
            pending += used.items()
    return members


def _instructions(code: CodeType) -> Iterator[dis.Instruction]:
    """Yield the bytecode of a function and of the functions inside it."""
    yield from dis.get_instructions(code)
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _instructions(constant)


def _plain(scalar: Any) -> Any:
    """Return a NumPy scalar as a Python one, since its text depends on the version of NumPy."""
    return scalar.item() if hasattr(scalar, "item") else scalar


def _source(code: CodeType) -> str:
    """Return the text of the file that some code is from, or "" if there is none."""
    linecache.checkcache(code.co_filename)
    return "".join(linecache.getlines(code.co_filename))


def _body(code: CodeType) -> Any:
    """Return a function's arguments and statements. Of several lambdas on one line, all count."""
    nodes = _functions_by_line(_source(code)).get(code.co_firstlineno)
    if nodes:
        return [_syntax([node.args, node.body]) for node in nodes]
    # With no source, as in a console, only the bytecode is left. It depends on the version of Python.
    constants = [_body(item) if isinstance(item, CodeType) else ascii(item) for item in code.co_consts]
    return [code.co_code, code.co_names, constants]


@functools.lru_cache(maxsize=16)
def _functions_by_line(source: str) -> dict[int, list[Any]]:
    """Return a file's functions by their first line, which is that of a decorator if there is one."""
    by_line: dict[int, list[Any]] = {}
    with suppress(SyntaxError):
        for node in ast.walk(ast.parse(source)):
            if isinstance(node, _FUNCTION_NODES):
                first = min(part.lineno for part in (node, *getattr(node, "decorator_list", ())))
                by_line.setdefault(first, []).append(node)
    return by_line


def _syntax(node: Any) -> Any:
    """Return a syntax tree as nested lists. Empty fields are left out, as new versions of Python add some."""
    if isinstance(node, list):
        return [_syntax(item) for item in node if not _is_docstring(item)]
    if isinstance(node, ast.Constant):
        return ascii(node.value)
    if isinstance(node, ast.JoinedStr):  # Python 3.12 leaves empty texts in some f-strings
        return ["JoinedStr", _syntax([part for part in node.values if getattr(part, "value", None) != ""])]
    if not isinstance(node, ast.AST):
        return node
    fields = [(name, value) for name, value in ast.iter_fields(node) if name not in _INERT_FIELDS]
    return [
        type(node).__name__,
        *([name, _syntax(value)] for name, value in fields if value not in (None, [])),
    ]


def _is_generated(member: Any) -> bool:
    """Return whether a method has no source, as those that ``dataclass`` writes anew in each version."""
    return isinstance(member, FunctionType) and member.__code__.co_filename == "<string>"


def _is_docstring(node: Any) -> bool:
    return isinstance(node, ast.Expr) and isinstance(node.value, ast.Constant)


def _is_users(kind: type) -> bool:
    """Return whether a class was written by the user, and not by a library."""
    module = sys.modules.get(kind.__module__)
    # A library's modules stay registered. One that is not, such as a replaced conftest, is the user's.
    return module is None or _is_users_module(module)


def _is_users_module(module: ModuleType) -> bool:
    file = vars(module).get("__file__")
    return _is_users_file(file) if file else module.__name__ == "__main__"


@functools.cache
def _is_users_file(file: str) -> bool:
    path = Path(file)
    is_installed = not {"site-packages", "dist-packages"}.isdisjoint(path.parts)
    is_of_plugin = path.is_relative_to(Path(__file__).parents[1])  # as under an editable install
    is_standard = path.is_relative_to(sysconfig.get_path("stdlib")) or file.startswith("<frozen")
    return not (is_installed or is_of_plugin or is_standard)
