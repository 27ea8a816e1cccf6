"""Renders the page with Jinja2, from our templates or from a team's own that extends them."""

from __future__ import annotations

import re
import traceback
from collections.abc import Callable, Iterator, Mapping
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING

import jinja2
from jinja2 import nodes
from markupsafe import Markup

from ..._common.errors import ConfigError
from ..._common.text import one_line, quoted, suggestion
from ..._session import shown_path
from .markup import badges, breakable, icon, with_line_breaks

if TYPE_CHECKING:
    from .document import Page

_FOLDER = Path(__file__).with_name("templates")
_PAGE = "report.html"
_PUBLIC_BLOCKS = ("title", "head", "header", "card_footer", "footer")  # those that a team may fill
# A team's file goes by this prefix and its name, so that it may itself be called report.html.
_OWN = "own"
# In our own assets: a line that is all comment, a line's indentation, or a comment after a statement.
_COMMENT_OR_INDENT = re.compile(r"^ *(//.*|/\*.*\*/)\n|^ +|(?<=;) // .*", re.MULTILINE)
# The spaces and line breaks that CSS does not need around its punctuation.
_SPACE_IN_STYLES = re.compile(r"(?<=[:;,{]) | (?=\{)|; (?=\})|(?<=\})\n")


def render_page(page: Page, report: Mapping[str, object], template: Path | None) -> str:
    """Return ``report.html``, from a team's own ``template`` if there is one.

    Our templates read ``page`` as ``_page``, which is private and may change in any release.
    A team's blocks read ``report``, the fields of ``report.json``.
    """
    if template is None:
        return _our_environment().get_template(_PAGE).render(_page=page, report=report)
    compiled = check_template(template)
    try:
        return compiled.render(_page=page, report=report)
    except Exception as error:
        # Jinja2 gives each template a frame in the traceback. The fault is in the team's innermost one.
        team_frames = [
            (frame.f_code.co_filename, line)
            for frame, line in traceback.walk_tb(error.__traceback__)
            if "__jinja_exception__" in frame.f_globals and Path(frame.f_code.co_filename).parent != _FOLDER
        ]
        if not team_frames:
            raise
        file, line = team_frames[-1]
        raise _error(file, line, f"the template failed: {error}") from None


def check_template(path: Path) -> jinja2.Template:
    """Return a team's template, compiled. Raise ``ConfigError`` for any fault that shows without a report."""
    if not path.is_file():
        raise ConfigError(f"{shown_path(path)}: there is no such template.")
    beside = jinja2.FileSystemLoader(path.parent, encoding="utf-8-sig")
    ours = jinja2.FileSystemLoader(_FOLDER)

    def load_our_page(name: str) -> tuple[str, str | None, Callable[[], bool] | None] | None:
        """Load only our HTML templates, so that our report.css or icons.svg cannot hide a team's own."""
        return ours.get_source(environment, name) if name.endswith(".html") else None

    # The first to know a name wins: our pages, the team's template under its prefix, and files beside it.
    loaders = [jinja2.FunctionLoader(load_our_page), jinja2.PrefixLoader({_OWN: beside}), beside]
    environment = _environment(jinja2.ChoiceLoader(loaders))
    name = f"{_OWN}/{path.name}"
    try:
        trees = _parsed_files(environment, name)
    except jinja2.TemplateSyntaxError as error:
        raise _error(
            error.filename or path, error.lineno, f"the template is not valid: {error.message}"
        ) from None
    except (OSError, UnicodeDecodeError) as error:
        raise ConfigError(
            f"{shown_path(path)}: cannot read the template, or one it names, as UTF-8: {error}"
        ) from None
    _check_blocks(trees, path)
    return environment.get_template(name)


def _parsed_files(environment: jinja2.Environment, first: str) -> dict[str, nodes.Template]:
    """Compile the template ``first`` and the team's files that it names, directly or not.

    Return each one's syntax tree by its file, starting with that of ``first``.
    """
    assert environment.loader is not None
    trees, names = {}, [first]
    for name in names:  # the list grows as further files are named
        environment.get_template(name)  # only to raise for a file that does not compile
        source, file, _ = environment.loader.get_source(environment, name)
        if file is None or Path(file).parent == _FOLDER:
            continue
        trees[file] = environment.parse(source)
        for node in trees[file].find_all((nodes.Extends, nodes.Include, nodes.Import, nodes.FromImport)):
            assert isinstance(node, (nodes.Extends, nodes.Include, nodes.Import, nodes.FromImport))
            # A name that is computed is known only at rendering, and `ignore missing` allows an absent file.
            if not isinstance(node.template, nodes.Const) or getattr(node, "ignore_missing", False):
                continue
            named = str(node.template.value)
            try:
                environment.get_template(named)
            except jinja2.TemplateNotFound:
                raise _error(file, node.lineno, f"there is no template {quoted(named)} beside it.") from None
            if named not in names:
                names.append(named)
    return trees


def _check_blocks(trees: Mapping[str, nodes.Template], path: Path) -> None:
    """Refuse what Jinja2 would pass over in silence: a page with no verdict, or a block that never shows."""
    # In Jinja2's words, a child is a template with {% extends %}, and its parent is the one named there.
    children = {file: tree for file, tree in trees.items() if tree.find(nodes.Extends)}
    parents = [node.template for tree in children.values() for node in tree.find_all(nodes.Extends)]
    # The team's template must extend ours, directly or through their other files.
    main_file = next(iter(trees), None)
    if main_file not in children or nodes.Const(_PAGE) not in parents:
        raise _error(path, 1, f'a template must start with {{% extends "{_PAGE}" %}}.')
    outer = [(file, block) for file, tree in children.items() for block in _outermost_blocks(tree)]
    # A team's shared template may open blocks of its own, inside ours.
    inner = [block.name for _, node in outer for block in node.find_all(nodes.Block)]
    known = [*_PUBLIC_BLOCKS, *inner]
    for file, block in outer:
        if block.name not in known:
            problem = f"the page has no block {quoted(block.name)}. {suggestion(block.name, known)}"
            raise _error(file, block.lineno, problem)


def _outermost_blocks(node: nodes.Node) -> Iterator[nodes.Block]:
    """Yield the blocks that lie in no other block, also those inside an ``if``."""
    for child in node.iter_child_nodes():
        if isinstance(child, nodes.Block):
            yield child
        else:
            yield from _outermost_blocks(child)


def _error(file: str | Path, line: int, problem: str) -> ConfigError:
    return ConfigError(f"{shown_path(Path(file))}:{line}: {one_line(problem)}")


@cache
def _our_environment() -> jinja2.Environment:
    return _environment(jinja2.FileSystemLoader(_FOLDER))


def _environment(loader: jinja2.BaseLoader) -> jinja2.Environment:
    environment = jinja2.Environment(
        loader=loader,
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        finalize=_as_text,
        trim_blocks=True,
        lstrip_blocks=True,
        keep_trailing_newline=True,
        optimized=False,  # a template is compiled for one use, which folding its constants would not repay
    )
    environment.filters.update(
        badges=badges, breakable=breakable, icon=icon, with_line_breaks=with_line_breaks, asset=_asset
    )
    return environment


def _as_text(value: object) -> object:
    """Return what a template prints, with an escape for each character that could hide or reorder text."""
    return value if isinstance(value, Markup) else one_line(value)


def _asset(name: str) -> Markup:
    """Return our styles, script or icons to put inline, without comments and indentation.

    A template calls it as ``{{ "report.css" | asset }}``. Unlike with ``include``, the file is not compiled.
    """
    text = _COMMENT_OR_INDENT.sub("", (_FOLDER / name).read_text(encoding="utf-8"))
    return Markup(_SPACE_IN_STYLES.sub("", text) if name.endswith(".css") else text)
