"""Reads the YAML file into models and gates, and refuses a mistake with its file and line."""

from __future__ import annotations

import glob
import os
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any

from .._common.errors import ConfigError, InputError
from .._common.files import FILE_NAMES, is_hidden
from .._common.text import quoted, suggestion
from .._metrics.base import Metric
from .._metrics.catalogue import find_metric, known_metric
from .._metrics.values import value_metric
from .formats import FORMATS, default_columns, ending_of
from .gates import SettingError, build_gates, default_rule, options_from
from .labels import LabelIndex
from .model import Config, Gate, Model, Store, allowed_values
from .parsers import NAME, YamlNull
from .roles import ROLES
from .settings import DATA, FILE, GATE, MODEL, Setting
from .yaml_tree import Node, config_error, read_tree, tree_of

# The keys under `data` that hold further tables. These texts and the next two are the JSON schema's help.
OTHER_TABLES = {
    "baseline": "The old model's predictions: other columns of this table, or another path.",
    "train": "The predictions on the training rows, for max_overfit.",
}
TRUTH_HELP = "Another file, which has y_true and any slices. Rows match by ids."
STORE_HELP = "Keeps baselines' predictions outside git: an fsspec URL, or a folder relative to this file."
_OUTPUTS = ("y_pred", "y_score", "values")
_PART_KEYS = ("sheet", "rows")  # each picks one table out of a workbook or a JSON document


def load_config(path: Path, shown_path: str, *, needs_gates: bool = True) -> Config:
    """Read the YAML file. Errors call it ``shown_path``. Without ``needs_gates``, a model may have none."""
    reader = _ConfigReader(path.parent, shown_path, needs_gates)
    return Config(path, shown_path, reader.models(read_tree(path, shown_path)))


def config_from_mapping(content: Mapping[str, Any], shown_name: str, *, needs_gates: bool = True) -> Config:
    """Read a mapping as if it were the content of a YAML file in the current folder."""
    reader = _ConfigReader(Path.cwd(), shown_name, needs_gates)
    return Config(Path.cwd() / FILE_NAMES[0], shown_name, reader.models(tree_of(content, shown_name)))


class _ConfigReader:
    """Turns the YAML tree into models. A "table" is the keys under ``data``, ``baseline`` or ``train``.

    A ``table_name`` is "baseline" or "train". A ``remedy`` is the advice with which an error ends.
    """

    def __init__(self, folder: Path, shown_path: str, needs_gates: bool) -> None:
        self._folder, self._shown_path, self._needs_gates = folder, shown_path, needs_gates

    def models(self, root: Node) -> dict[str, Model]:
        top = self._mapping_or_empty(root, "the file", ["models", "store"], "Start it with 'models:'.")
        if top and "models" not in top and self._needs_gates:
            raise self._error(root, "the file has no models. Add 'models:'.")
        store = self._store(top["store"]) if "store" in top else None
        models: dict[str, Model] = {}
        by_folded_name: dict[str, str] = {}  # the first model with each name, regardless of letter case
        nodes = self._mapping_or_empty(top.get("models"), "models", None, "Add a model by its name.")
        for name, node in nodes.items():
            with self._errors_at(node):
                NAME.parse("a model's name", name)
                if by_folded_name.setdefault(name.casefold(), name) != name:
                    raise InputError(
                        f"models {quoted(by_folded_name[name.casefold()])} and {quoted(name)} differ only in "
                        "letter case, so their baselines could share a file. Rename one."
                    )
            models[name] = replace(self._model(name, node), store=store)
        return models

    def _store(self, node: Node) -> Store:
        """Return the store's folder or URL. No error quotes the value, as a URL may hold a password."""
        if not isinstance(node.value, str) or isinstance(node.value, YamlNull) or not node.value.strip():
            raise self._error(node, "store must be one folder or URL, such as s3://bucket/modelgate.")
        text = node.value.strip()
        if "${" in text:
            raise self._error(node, "store does not expand variables. Write the folder or URL itself.")
        if text.startswith("memory://"):
            raise self._error(node, "a store in memory would lose the predictions. Name a folder or URL.")
        if text.startswith("file://"):
            text = text.removeprefix("file://").partition("?")[0]  # a query is no part of the folder's name
        if "://" in text:
            return text
        return Path(os.path.normpath(self._folder / os.path.expanduser(text)))

    def _model(self, name: str, node: Node) -> Model:
        remedy = "Add 'gates:' with a limit such as 'accuracy: 0.9', or run pytest --modelgate-suggest."
        keys = self._mapping_or_empty(node, f"model {quoted(name)}", [*MODEL, "gates", "data"], remedy)
        if "gates" not in keys and self._needs_gates:
            raise self._error(node, f"model {quoted(name)} has no gates. {remedy}")
        settings = self._settings(keys, MODEL)
        directions = settings.get("values", {})  # whether higher or lower is better, by the value's name
        model = Model(
            name,
            options=options_from(settings),
            values={value: value_metric(value, direction) for value, direction in directions.items()},
            description=settings.get("description"),
            data=self._data(keys["data"], directions.keys()) if "data" in keys else {},
            file=self._shown_path,
            settings=settings,
        ).with_settings(settings)
        gates = []
        entries = self._mapping_or_empty(keys.get("gates"), "gates", None, "Add one, as 'accuracy: 0.9'.")
        for key, entry in entries.items():
            # A key has one item or a list of them. An empty list counts as one item, which _gates refuses.
            items = entry.value if entry.value and isinstance(entry.value, list) else [entry]
            for item in items:
                gates += self._gates(key, item, named_at=entry, model=model)
        if "quantile" in keys:
            with self._errors_at(keys["quantile"]):
                _check_quantile_is_used(gates)
        return replace(model, gates=tuple(gates))

    def _gates(self, name: str, node: Node, named_at: Node, model: Model) -> list[Gate]:
        """Return the gates of a limit or a mapping of rules. ``named_at`` is the node of their key."""
        keys = {}
        is_plain_limit = isinstance(node.value, str) and node.value != ""  # as in `accuracy: 0.9`
        if not is_plain_limit:
            keys = self._mapping(node, f"gate {quoted(name)}", GATE, "Give it a limit, or remove it.")
        with self._errors_at(keys.get("metric", named_at)):
            metric = self._metric(name, keys, model)
        if is_plain_limit:
            keys = {default_rule(metric).name: node}
        settings = self._settings(keys, GATE)
        lines = {key: child.line for key, child in keys.items() if child.line}
        try:
            return build_gates(name, metric, settings, model.options, model.task, lines)
        except SettingError as error:
            raise self._error(keys.get(error.key, node), error) from None

    def _metric(self, name: str, keys: Mapping[str, Node], model: Model) -> Metric:
        """Return the metric that a gate measures: that of ``metric:``, or else that of its name."""
        metric_name = keys["metric"].plain() if "metric" in keys else name
        try:
            metric = find_metric(metric_name, model.values)
        except InputError as error:
            hint = "" if "metric" in keys else " A gate with a name of your own needs 'metric:'."
            raise InputError(f"{error}{hint} Declare a number of your own under 'values:'.") from None
        metric_of_that_name = model.values.get(name) or known_metric(name)
        if metric_of_that_name not in (None, metric):
            raise InputError(f"a gate named {name} cannot measure {metric.name}. Give it another name.")
        if not name.isprintable() or not name or "::" in name:
            raise InputError(f"{quoted(name)} cannot be part of a test's name. Use a plain word.")
        return metric

    def _data(self, node: Node, declared: Collection[str]) -> dict[str, dict[str, Any]]:
        """Return the tables "test", "baseline" and "train". ``declared`` names the model's values."""
        remedy = "Give it path, y_true and y_pred."
        keys = self._mapping(node, "data", [*DATA, "truth", *OTHER_TABLES], remedy)
        given = self._table(keys)
        if "path" not in given:
            raise self._error(node, f"data has no path. {remedy}")
        if declared:  # a value is read from the column of its name, unless `values` names another
            given["values"] = {name: name for name in declared} | given.get("values", {})
        test = self._with_format_defaults(given, node)
        has_only_values = "values" in test and not test.keys() & {"y_true", "y_pred", "y_score"}
        if not has_only_values:
            if "y_true" not in test:
                raise self._error(node, f"data has no y_true. {remedy}")
            if not test.keys() & {"y_pred", "y_score"}:
                raise self._error(node, f"data has no y_pred or y_score. {remedy}")
        tables = {"test": test}
        for table_name in sorted(OTHER_TABLES.keys() & keys):
            tables[table_name] = self._other_table(table_name, keys[table_name], given, test, declared)
        return tables

    def _other_table(
        self,
        table_name: str,
        node: Node,
        given: Mapping[str, Any],
        test: Mapping[str, Any],
        declared: Collection[str],
    ) -> dict[str, Any]:
        """Return the table of ``baseline`` or ``train``, whichever ``table_name`` is.

        ``given`` is the table of ``data`` itself, and ``test`` is the same with its format's default columns.
        """
        keys = self._mapping(node, table_name, [*DATA, "truth"], "Give it a path or a y_pred.")
        written = self._table(keys)
        table = _inherited(given, written, table_name) | written
        shares_rows = self._share_rows(table, test)
        # A table that names an output inherits no values, so each is read from the column of its name.
        # Not so on the candidate's own rows, where that column would hold the candidate's value.
        names_an_output = not written.keys().isdisjoint(_OUTPUTS)
        if declared and names_an_output and not shares_rows:
            table["values"] = {name: name for name in declared} | written.get("values", {})
        if table_name == "baseline" and "truth" in test:  # it predicts the test rows, which train does not
            table.setdefault("truth", test["truth"])
        table = self._with_format_defaults(table, node)
        if shares_rows and share_an_output(table, test):
            raise self._error(
                node,
                f"{table_name} would compare the predictions with themselves. Give another path or column.",
            )
        return table

    def _table(self, keys: Mapping[str, Node]) -> dict[str, Any]:
        """Return the settings of ``data``, ``baseline`` or ``train``, as they were written."""
        table = self._settings(keys, DATA)
        if node := keys.get("truth"):
            remedy = "Write it as 'truth: {path: labels.csv}'."
            table["truth"] = self._settings(self._mapping(node, "truth", FILE, remedy), FILE)
            if "path" not in table["truth"]:
                raise self._error(node, f"truth has no path. {remedy}")
        return table

    def _with_format_defaults(self, given: Mapping[str, Any], node: Node) -> dict[str, Any]:
        """Return a table with its format's default columns, and check where its truth comes from."""
        format_name = given.get("format")
        table = default_columns(given["path"], format_name) | dict(given)
        if format_name and FORMATS[format_name].truth_reader:
            if "truth" not in table:
                raise self._error(
                    node, f"format {format_name} has its truth in another file. Add 'truth: {{path: ...}}'."
                )
            table["truth"] = {"format": format_name} | table["truth"]
        if "truth" in table and "ids" not in table:
            raise self._error(node, "truth needs ids, by which its rows match the predictions. Add 'ids:'.")
        in_truth_and_output = _columns(table, ["y_true"]) & _columns(table, ["y_pred", "y_score"])
        truth_table = table.get("truth", table)  # in another file, a column of the same name does no harm
        if in_truth_and_output and self._share_rows(table, truth_table):
            raise self._error(node, "the truth and the predictions are the same column. Name another.")
        return table

    def _share_rows(self, one: Mapping[str, Any], other: Mapping[str, Any]) -> bool:
        """Return whether two tables may have a row of some file in common."""
        if any(key in one and key in other and one[key] != other[key] for key in _PART_KEYS):
            return False
        # No row passes both filters if they allow one column no value in common.
        allowed = {name: LabelIndex(allowed_values(values)) for name, values in one.get("where", ())}
        for name, values in other.get("where", ()):
            if name in allowed and all(allowed[name].find(value) is None for value in allowed_values(values)):
                return False
        return bool(self._files(one["path"]) & self._files(other["path"]))

    def _files(self, path: str) -> set[str]:
        """Return the real paths of all that a path, a glob or a folder stands for."""
        # The path itself is included, as the glob finds neither a missing file nor a name with brackets.
        matches = [
            self._folder / name for name in (path, *glob.glob(path, root_dir=self._folder, recursive=True))
        ]
        inside = (
            file
            for match in matches
            for file in match.rglob("*")
            if not any(map(is_hidden, file.relative_to(match).parts))
        )
        return set(map(os.path.realpath, (*matches, *inside)))

    def _mapping_or_empty(
        self, node: Node | None, what: str, valid: Collection[str] | None, remedy: str
    ) -> dict[str, Node]:
        """As ``_mapping``, but a missing node gives {}, and so does an empty one if no gates are needed."""
        return self._mapping(node, what, valid, remedy) if node and (node.value or self._needs_gates) else {}

    def _mapping(self, node: Node, what: str, valid: Collection[str] | None, remedy: str) -> dict[str, Node]:
        """Return a node's children by key. Refuse an empty node, another type, or a key not in ``valid``.

        With ``valid`` None, any key will do. Errors call the node ``what``, and ``remedy`` is their advice.
        """
        if not node.value:
            raise self._error(node, f"{what} is empty. {remedy}")
        if not isinstance(node.value, dict):
            raise self._error(node, f"{what} must be a mapping of 'key: value' lines. {remedy}")
        for key, child in node.value.items():
            if valid is not None and key not in valid:
                raise self._error(child, f"unknown key {quoted(key)} in {what}. {_key_hint(key, valid)}")
        return node.value

    def _settings(self, keys: Mapping[str, Node], settings: Mapping[str, Setting]) -> dict[str, Any]:
        """Return the parsed value of each key that is one of ``settings``."""
        parsed = {}
        for key, node in keys.items():
            if key in settings:
                with self._errors_at(node):
                    parsed[key] = settings[key].kind.parse(key, node.plain())
        return parsed

    @contextmanager
    def _errors_at(self, node: Node) -> Iterator[None]:
        """Turn an ``InputError`` in the block into a ``ConfigError`` at this node's line."""
        try:
            yield
        except InputError as error:
            raise self._error(node, error) from None

    def _error(self, node: Node, message: object) -> ConfigError:
        return config_error(self._shown_path, node.line, message)


def _inherited(parent: Mapping[str, Any], child: Mapping[str, Any], table_name: str) -> dict[str, Any]:
    """Return the keys that the table "baseline" or "train" takes from ``parent``, which is ``data``.

    ``child`` holds the keys that were written under ``table_name`` itself.
    """
    dropped = {"show", "truth", *(role.argument for role in ROLES if table_name not in role.inherited_by)}
    if "truth" in child:  # its rows are matched to that file by ids
        dropped.discard("ids")
    # Naming one output drops the others, or the model's own would pose as the baseline's.
    if child.keys() & _OUTPUTS:
        dropped.update(_OUTPUTS)
    has_other_ending = ending_of(child.get("path", "")) not in ("", ending_of(parent["path"]))
    if has_other_ending:
        dropped.update(_PART_KEYS)
        # The new ending decides the format, unless the parent's format names its own columns, as trec does.
        # The table relies on those names, which a file of another format would not have.
        names_its_columns = bool(default_columns(parent["path"], parent.get("format")))
        if not names_its_columns:
            dropped.add("format")
    return {key: value for key, value in parent.items() if key not in dropped}


def share_an_output(table: Mapping[str, Any], other: Mapping[str, Any]) -> bool:
    """Return whether two tables have a column of predictions, scores or values in common."""
    return bool(_columns(table, _OUTPUTS) & _columns(other, _OUTPUTS))


def _columns(table: Mapping[str, Any], keys: Collection[str]) -> set[str]:
    """Return the names of the columns that a table gives under these keys."""
    columns: set[str] = set()
    for key in table.keys() & keys:
        if isinstance(table[key], dict):  # a column for each class, or for each value
            columns.update(table[key].values())
        else:
            columns.add(table[key])
    return columns


def _key_hint(key: str, valid: Collection[str]) -> str:
    """Return advice on an unknown key."""
    if key.rstrip("%").isdigit():  # YAML reads {min: 0,9} as the two keys "min" and "9"
        return "Is it half of a number? Write a decimal point, and no commas."
    if ":" in key:
        return "Put a space after the colon."
    if "gates" in valid and known_metric(key):
        return "Indent it under 'gates:'."
    return suggestion(key, valid)


def _check_quantile_is_used(gates: Sequence[Gate]) -> None:
    """Refuse a model's quantile if no gate uses it, and it seems to be meant for a gate on a value.

    Such a gate does not inherit the model's quantile, and so would silently judge the value's mean.
    """
    if any("quantile" in gate.query.metric.needs for gate in gates):
        return
    for gate in gates:
        if gate.query.metric.uses == "values" and gate.query.options.quantile is None:
            raise InputError(
                f"a model's quantile applies to pinball alone, so {gate.name} would be judged by its mean. "
                "Move quantile to that gate, or remove it."
            )
