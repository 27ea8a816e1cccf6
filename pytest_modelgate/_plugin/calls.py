"""The calls of ``record`` in a test file's source, which tell of tests that never got as far as one."""

from __future__ import annotations

import ast
from collections.abc import Collection, Iterator
from pathlib import Path
from typing import NamedTuple

UNKNOWN = "?"  # a model or a case that only running the test would tell
_FUNCTIONS = (ast.FunctionDef, ast.AsyncFunctionDef)
_LOOPS = (ast.For, ast.AsyncFor, ast.While, ast.ListComp, ast.SetComp, ast.DictComp, ast.GeneratorExp)


class Call(NamedTuple):
    model: str
    case: str | None
    is_in_loop: bool


def calls_in(file: Path, models: Collection[str]) -> dict[str, set[Call]]:
    """By each function's qualified name, with those of the file's helpers and fixtures that it names."""
    try:
        source = file.read_bytes()
        tree = ast.parse(source if b".record" in source else "")
    except (OSError, SyntaxError, ValueError):  # pytest reports it, if it is to run
        return {}
    constants = {
        target.id: node.value
        for node in tree.body
        if isinstance(node, ast.Assign)
        for target in node.targets
        if isinstance(target, ast.Name)
    }
    functions = dict(_functions(tree, ""))

    def reached(name: str, is_in_loop: bool, seen: set[tuple[str, bool]]) -> Iterator[Call]:
        seen.add((name, is_in_loop))
        called = set()
        for node, is_repeated in _nodes(functions[name], is_in_loop):
            if isinstance(node, ast.Call):
                call = _without_partial(node)
                called.add(call.func)
                if target := _target(call, constants, models):
                    yield Call(*target, is_repeated)
            elif isinstance(node, ast.Attribute) and node not in called and _is_ours(node):
                yield Call(UNKNOWN, UNKNOWN, is_repeated)  # it is handed on, as by a fixture
            if (other := _named(node, name)) in functions and (other, is_repeated) not in seen:
                yield from reached(other, is_repeated, seen)

    return {name: calls for name in functions if (calls := set(reached(name, False, set())))}


def _functions(parent: ast.Module | ast.ClassDef, prefix: str) -> Iterator[tuple[str, ast.AST]]:
    for node in parent.body:
        if isinstance(node, ast.ClassDef):
            yield from _functions(node, f"{prefix}{node.name}.")
        elif isinstance(node, _FUNCTIONS):
            yield prefix + node.name, node


def _nodes(parent: ast.AST, is_in_loop: bool) -> Iterator[tuple[ast.AST, bool]]:
    for node in ast.iter_child_nodes(parent):
        yield node, is_in_loop
        yield from _nodes(node, is_in_loop or isinstance(node, _LOOPS))


def _named(node: ast.AST, inside: str) -> str:
    match node:
        case ast.Name(id=name) | ast.arg(arg=name):
            return name
        case ast.Attribute(value=ast.Name(id="self"), attr=name):
            return f"{inside.rpartition('.')[0]}.{name}"
    return ""


def _without_partial(call: ast.Call) -> ast.Call:
    if call.args and ast.unparse(call.func) in ("partial", "functools.partial"):
        rest = ast.keyword(None, ast.Name("rest"))  # as **rest, since any other argument may follow
        return ast.Call(call.args[0], call.args[1:], [*call.keywords, rest])
    return call


def _is_ours(method: ast.Attribute) -> bool:
    return method.attr == "record" and ast.unparse(method.value).endswith("modelgate")


def _target(
    call: ast.Call, constants: dict[str, ast.expr], models: Collection[str]
) -> tuple[str, str | None] | None:
    def text(node: ast.expr | None) -> str | None:
        node = constants.get(node.id, node) if isinstance(node, ast.Name) else node
        if node is None or (isinstance(node, ast.Constant) and node.value is None):
            return None
        return str(node.value) if isinstance(node, ast.Constant) else UNKNOWN

    if not (isinstance(call.func, ast.Attribute) and call.func.attr == "record"):
        return None
    keywords = {keyword.arg: keyword.value for keyword in call.keywords}
    model = text(call.args[0] if call.args else keywords.get("model", keywords.get(None)))
    is_ours = model in models or (model == UNKNOWN and _is_ours(call.func))
    return (model, text(keywords.get("case", keywords.get(None)))) if model and is_ours else None
