"""The calls of ``record`` in a test file's source, which tell of tests that never got as far as one."""

from __future__ import annotations

import ast
from collections.abc import Collection, Iterator
from pathlib import Path
from typing import NamedTuple

UNKNOWN = "?"  # a model or a case that only running the test would tell
_Function = ast.FunctionDef | ast.AsyncFunctionDef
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
    renamed = {node: alias for function in functions.values() for node, alias in _aliases(function)}
    aliases = set(renamed.values())

    def reached(name: str, is_in_loop: bool, seen: set[tuple[str, bool]]) -> Iterator[Call]:
        seen.add((name, is_in_loop))
        explained = set(renamed)
        for node, is_repeated in _nodes(functions[name], is_in_loop):
            if isinstance(node, ast.Call):
                call = _without_partial(node)
                explained.add(call.func)
                if target := _target(call, constants, models, aliases):
                    yield Call(*target, is_repeated)
            elif node not in explained and _is_ours(node, aliases):
                yield Call(UNKNOWN, UNKNOWN, is_repeated)  # it is handed on
            if (other := _named(node, name)) in functions and (other, is_repeated) not in seen:
                yield from reached(other, is_repeated, seen)

    return {name: calls for name in functions if (calls := set(reached(name, False, set())))}


def _functions(parent: ast.Module | ast.ClassDef, prefix: str) -> Iterator[tuple[str, _Function]]:
    for node in parent.body:
        if isinstance(node, ast.ClassDef):
            yield from _functions(node, f"{prefix}{node.name}.")
        elif isinstance(node, _Function):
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


def _is_ours(node: ast.AST, aliases: Collection[str] = ()) -> bool:
    match node:
        case ast.Name(id=name, ctx=ast.Load()):
            return name in aliases
        case ast.Attribute(value=owner, attr="record"):
            return ast.unparse(owner).endswith("modelgate")
    return False


def _aliases(function: _Function) -> Iterator[tuple[ast.AST, str]]:
    """Each place where ``record`` gets another name: that of a variable, or of the fixture that gives it."""
    for statement in function.body:
        match statement:
            case ast.Assign(targets=[ast.Name(id=name)], value=value) if _is_ours(value):
                yield value, name
            case ast.Return(ast.expr() as value) | ast.Expr(ast.Yield(ast.expr() as value)) if _is_ours(
                value
            ):
                yield value, function.name


def _target(
    call: ast.Call, constants: dict[str, ast.expr], models: Collection[str], aliases: Collection[str]
) -> tuple[str, str | None] | None:
    def text(node: ast.expr | None) -> str | None:
        node = constants.get(node.id, node) if isinstance(node, ast.Name) else node
        if node is None or (isinstance(node, ast.Constant) and node.value is None):
            return None
        return str(node.value) if isinstance(node, ast.Constant) else UNKNOWN

    is_certain = _is_ours(call.func, aliases)
    if not (is_certain or (isinstance(call.func, ast.Attribute) and call.func.attr == "record")):
        return None
    keywords = {keyword.arg: keyword.value for keyword in call.keywords}
    model = text(call.args[0] if call.args else keywords.get("model", keywords.get(None)))
    is_ours = model in models or (model == UNKNOWN and is_certain)
    return (model, text(keywords.get("case", keywords.get(None)))) if model and is_ours else None
