"""YAML as a tree of text with line numbers.

The tree is built from the parser's events, so that no scalar is retyped (``no``, ``010``) and the limits
on size apply before an alias is expanded.
"""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from datetime import date
from pathlib import Path, PurePath
from typing import Any

import yaml

from .._common.errors import ConfigError
from .._common.text import one_line, quoted
from .labels import UntypedText
from .parsers import YamlNull

# Without these limits, a few nested aliases could expand to billions of nodes, or overflow Python's stack.
MAX_BYTES = 1_000_000
MAX_DEPTH = 20
MAX_NODES = 100_000
# None is no tag at all, and "!" is YAML's tag that names no type.
_PLAIN_TAGS = {None, "!", *(f"tag:yaml.org,2002:{name}" for name in ("str", "int", "float", "bool"))}


@dataclass(frozen=True)
class Node:
    """A scalar, a list or a mapping of the YAML file."""

    value: UntypedText | list[Node] | dict[str, Node]
    line: int  # where it starts or, in a mapping, where its key is. 0 if it is from no file
    size: int = 1  # how many nodes it has once aliases are expanded
    depth: int = 0  # how many levels lie below it

    def plain(self) -> Any:
        """Return the value as plain text, lists and dicts."""
        if isinstance(self.value, dict):
            return {key: node.plain() for key, node in self.value.items()}
        return [node.plain() for node in self.value] if isinstance(self.value, list) else self.value


def config_error(file: str, line: int, message: object) -> ConfigError:
    """Return an error that starts with as much as there is of the file and the line."""
    origin = f"{file}:{line}" if line else file
    return ConfigError(f"{origin}: {message}" if origin else str(message))


def tree_of(value: object, shown_name: str, depth: int = 0) -> Node:
    """Return Python's mappings, lists and scalars as the tree that their YAML would give.

    Errors start with ``shown_name``, in place of a file's name. It may be empty.
    """
    if depth > MAX_DEPTH:
        raise config_error(shown_name, 0, f"nested over {MAX_DEPTH} deep. No setting needs that.")
    if hasattr(value, "tolist"):  # an array or a number of NumPy, as in labels=model.classes_
        value = value.tolist()
    if isinstance(value, Mapping):
        return Node({str(key): tree_of(item, shown_name, depth + 1) for key, item in value.items()}, line=0)
    if isinstance(value, (list, tuple, range)):
        return Node([tree_of(item, shown_name, depth + 1) for item in value], line=0)
    if value is None or isinstance(value, YamlNull):  # a YamlNull comes from `Node.plain`
        return Node(YamlNull(value or "null"), line=0)  # and keeps its spelling, such as ~
    if not isinstance(value, (str, int, float, date, PurePath)):
        problem = (
            f"a setting cannot be of type {type(value).__name__}. Use text, numbers, lists and mappings."
        )
        raise config_error(shown_name, 0, problem)
    return Node(UntypedText(value), line=0)


def read_tree(path: Path, shown_path: str) -> Node:
    """Return the root node of a YAML file, which errors call ``shown_path``."""
    try:
        with path.open("rb") as file:
            content = file.read(MAX_BYTES + 1)
    except OSError as error:
        raise ConfigError(f"{shown_path} cannot be read: {error.strerror}. Check the path.") from None
    if len(content) > MAX_BYTES:
        raise ConfigError(f"{shown_path} is over 1 MB. Share settings with anchors, or split the project.")
    loader = getattr(yaml, "CSafeLoader", yaml.SafeLoader)  # PyYAML may be built without its C parser
    try:
        return _TreeBuilder(yaml.parse(content, loader), shown_path).document()
    except yaml.MarkedYAMLError as error:
        raise _syntax_error(error, content, shown_path) from None
    except yaml.reader.ReaderError as error:
        line = content.count(b"\n", 0, error.position) + 1
        raise config_error(
            shown_path, line, f"not UTF-8 text ({error.reason}). Save the file as UTF-8."
        ) from None


def _syntax_error(error: yaml.MarkedYAMLError, content: bytes, shown_path: str) -> ConfigError:
    """Return PyYAML's error in plain words. Point out a tab or a no-break space, as editors hide both."""
    line = error.problem_mark.line + 1 if error.problem_mark else 1  # PyYAML counts from 0
    text_of_line = b"".join(content.splitlines()[line - 1 : line])
    if b"\t" in text_of_line:
        return config_error(shown_path, line, "this line has a tab. Indent with spaces.")
    # An unclosed bracket or quote is noticed only further down.
    first_line = error.context_mark.line + 1 if error.context_mark else line
    context = f" ({error.context}, from line {first_line})" if first_line != line else ""
    problem = f"not valid YAML: {one_line(error.problem)}{context}."
    position = content.find("\N{NO-BREAK SPACE}".encode())
    if position >= 0:
        line_of_space = len(content[: position + 1].splitlines())
        problem += f" Line {line_of_space} has a no-break space: type a plain one."
    return config_error(shown_path, line, problem)


class _TreeBuilder:
    """Builds nodes from PyYAML's events, and resolves anchors and merge keys."""

    def __init__(self, events: Iterator[Any], shown_path: str) -> None:
        self._events = events
        self._shown_path = shown_path
        self._anchors: dict[str, Node] = {}
        self._node_count = 0  # so far, with aliases expanded

    def document(self) -> Node:
        """Return the root of the first document. A later one must be empty, as after a last ``---``."""
        root = None
        for event in self._events:
            if isinstance(event, yaml.DocumentStartEvent):
                node = self._node(next(self._events), depth=0)
                if root is None:
                    root = node
                elif node.value:
                    raise self._error(node.line, "a second document. Remove the '---' above.")
        return Node(UntypedText(), line=1) if root is None else root

    def _error(self, line: int, problem: str) -> ConfigError:
        return config_error(self._shown_path, line, problem)

    def _node(self, event: Any, depth: int) -> Node:
        """Return the node that starts at this event, and consume the events of its children."""
        line, nodes_before = event.start_mark.line + 1, self._node_count
        if isinstance(event, yaml.AliasEvent):
            if event.anchor not in self._anchors:
                raise self._error(line, f"*{event.anchor} needs a complete anchor above it.")
            node = self._anchors[event.anchor]
            self._count_nodes(node.size, depth + node.depth, line)
            return node
        if event.tag not in _PLAIN_TAGS:
            raise self._error(line, f"the tag {quoted(event.tag)} is not allowed. Remove it.")
        if isinstance(event, yaml.ScalarEvent):
            self._count_nodes(1, depth, line)
            is_unquoted = not event.style
            is_null = is_unquoted and event.value in ("~", "null", "Null", "NULL")
            node = Node((YamlNull if is_null else UntypedText)(event.value), line)
        else:
            self._count_nodes(1, depth + 1, line)  # a list or a mapping opens a level, even if it is empty
            children = []
            while not isinstance(child := next(self._events), yaml.CollectionEndEvent):
                children.append(self._node(child, depth + 1))
            value = self._mapping(children) if isinstance(event, yaml.MappingStartEvent) else children
            levels_below = 1 + max((c.depth for c in children), default=0)
            node = Node(value, line, size=self._node_count - nodes_before, depth=levels_below)
        if event.anchor:
            self._anchors[event.anchor] = node
        return node

    def _count_nodes(self, nodes: int, depth: int, line: int) -> None:
        """Add to the count of nodes, and refuse a file that is too large or too deep."""
        self._node_count += nodes
        if depth > MAX_DEPTH:
            raise self._error(line, f"nested over {MAX_DEPTH} deep. No setting needs that.")
        if self._node_count > MAX_NODES:
            raise self._error(line, f"more than {MAX_NODES:,} nodes once aliases are expanded. Use fewer.")

    def _mapping(self, children: list[Node]) -> dict[str, Node]:
        """Return the mapping whose ``children`` are key, value, key, value and so on.

        The mappings under YAML's merge key ``<<`` fill in the keys that it lacks, and the first of them wins.
        """
        written: dict[str, Node] = {}
        for key, node in zip(children[::2], children[1::2], strict=True):
            if not isinstance(key.value, str):
                raise self._error(key.line, "a key must be a word, not a list or a mapping.")
            if key.value in written:
                raise self._error(
                    key.line,
                    f"duplicate key {quoted(key.value)}, first on line {written[key.value].line}. "
                    "Keep one; several rules on one metric go in a list.",
                )
            written[str(key.value)] = Node(node.value, key.line, node.size, node.depth)
        merged: dict[str, Node] = {}
        if merge := written.pop("<<", None):
            sources = merge.value if isinstance(merge.value, list) else [merge]
            for source in sources:
                if not isinstance(source.value, dict):
                    raise self._error(merge.line, "<< takes a mapping, or a list of them.")
                merged.update({key: node for key, node in source.value.items() if key not in merged})
        return {**merged, **written}
