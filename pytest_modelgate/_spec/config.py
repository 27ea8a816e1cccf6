"""The YAML file, checked and turned into models."""

from __future__ import annotations

import glob
import os
from collections.abc import Collection, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any

from .._errors import ConfigError, InputError
from .._files import is_hidden
from .._text import quoted, suggestion
from .gates import SettingError, build_gates, natural_rule, options_from
from .model import Config, Gate, Model
from .registry import Metric, find_metric, known_metric
from .settings import DATA, GATE, MODEL, NAME, Setting
from .yaml_tree import Node, config_error, read_tree

OTHER_TABLES = {
    "baseline": "The old model's predictions: other columns of this table, or another path.",
    "train": "The predictions on the training rows, for max_overfit.",
}
_OUTPUTS = ("y_pred", "y_score")


def load_config(path: Path, shown: str) -> Config:
    return Config(path, shown, _Reader(path.parent, shown).models(read_tree(path, shown)))


class _Reader:
    def __init__(self, folder: Path, shown: str) -> None:
        self._folder, self._shown = folder, shown

    def models(self, root: Node) -> dict[str, Model]:
        top = self._mapping(root, "the file", ["models"], "Start it with 'models:'.")
        models: dict[str, Model] = {}
        folded: dict[str, str] = {}
        for name, node in self._mapping(top["models"], "models", None, "Add a model by its name.").items():
            with self._blame(node):
                NAME.parse("a model's name", name)
                if folded.setdefault(name.casefold(), name) != name:
                    raise InputError(
                        f"models {quoted(folded[name.casefold()])} and {quoted(name)} differ only in "
                        "letter case, so their baselines could share a file. Rename one."
                    )
            models[name] = self._model(name, node)
        return models

    def _model(self, name: str, node: Node) -> Model:
        remedy = "Add 'gates:' with a limit such as 'accuracy: 0.9'."
        keys = self._mapping(node, f"model {quoted(name)}", [*MODEL, "gates", "data"], remedy)
        if "gates" not in keys:
            raise self._error(node, f"model {quoted(name)} has no gates. {remedy}")
        settings = self._settings(keys, MODEL)
        model = Model(
            name,
            options=options_from(settings),
            task=settings.get("task"),
            labels=settings.get("labels"),
            description=settings.get("description"),
            data=self._data(keys["data"]) if "data" in keys else {},
            file=self._shown,
            settings=settings,
        )
        gates = []
        for key, entry in self._mapping(keys["gates"], "gates", None, "Add one, as 'accuracy: 0.9'.").items():
            for item in entry.value if entry.value and isinstance(entry.value, list) else [entry]:
                gates += self._gates(key, item, entry, model)
        return replace(model, gates=tuple(gates))

    def _gates(self, name: str, node: Node, named_at: Node, model: Model) -> list[Gate]:
        keys = {}
        if not isinstance(node.value, str) or not node.value:
            keys = self._mapping(node, f"gate {quoted(name)}", GATE, "Give it a limit, or remove it.")
        with self._blame(keys.get("metric", named_at)):
            metric = self._metric(name, keys)
        keys = keys or {natural_rule(metric): node}
        settings = self._settings(keys, GATE)
        lines = {key: child.line for key, child in keys.items()}
        try:
            gates = build_gates(name, metric, settings, model.options, model.task, lines)
        except SettingError as error:
            raise self._error(keys.get(error.key, node), error) from None
        return [replace(gate, settings=settings) for gate in gates]

    def _metric(self, name: str, keys: Mapping[str, Node]) -> Metric:
        if "metric" not in keys:
            try:
                return find_metric(name)
            except InputError as error:
                raise InputError(f"{error} A gate with a name of your own needs 'metric:'.") from None
        metric = find_metric(keys["metric"].plain())
        if known_metric(name) not in (None, metric):
            raise InputError(f"a gate named {name} cannot measure {metric.name}. Give it another name.")
        if not name.isprintable() or not name or "::" in name:
            raise InputError(f"{quoted(name)} cannot be part of a test's name. Use a plain word.")
        return metric

    def _data(self, node: Node) -> dict[str, dict[str, Any]]:
        remedy = "Give it path, y_true and y_pred."
        keys = self._mapping(node, "data", [*DATA, *OTHER_TABLES], remedy)
        test = self._settings(keys, DATA)
        for needed in (["path"], ["y_true"], _OUTPUTS):
            if not test.keys() & needed:
                raise self._error(node, f"data has no {' or '.join(needed)}. {remedy}")
        if test["y_true"] in (test.get("y_pred"), test.get("y_score")):
            raise self._error(node, "the truth and the predictions are the same column. Name another.")
        tables = {"test": test}
        for role in OTHER_TABLES.keys() & keys:
            own = self._settings(self._mapping(keys[role], role, DATA, "Give it a path or a y_pred."), DATA)
            # Naming one output drops both, or the model's own scores would pose as the baseline's.
            dropped = [
                *(_OUTPUTS if own.keys() & _OUTPUTS else ()),
                "ids" if role == "train" else "sample_weight",
            ]
            table = tables[role] = {
                **{key: value for key, value in test.items() if key not in dropped},
                **own,
            }
            shares_a_column = any(key in table and table[key] == test.get(key) for key in _OUTPUTS)
            if shares_a_column and self._files(table["path"]) & self._files(test["path"]):
                raise self._error(
                    keys[role],
                    f"{role} would compare the predictions with themselves. Give another path or column.",
                )
        return tables

    def _files(self, path: str) -> set[str]:
        """What a path, a glob or a folder stands for, however it is spelled."""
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

    def _mapping(self, node: Node, what: str, valid: Collection[str] | None, remedy: str) -> dict[str, Node]:
        if not node.value:
            raise self._error(node, f"{what} is empty. {remedy}")
        if not isinstance(node.value, dict):
            raise self._error(node, f"{what} must be a mapping of 'key: value' lines. {remedy}")
        for key, child in node.value.items():
            if valid is not None and key not in valid:
                raise self._error(child, f"unknown key {quoted(key)} in {what}. {_key_hint(key, valid)}")
        return node.value

    def _settings(self, keys: Mapping[str, Node], settings: Mapping[str, Setting]) -> dict[str, Any]:
        parsed = {}
        for key, node in keys.items():
            if key in settings:
                with self._blame(node):
                    parsed[key] = settings[key].kind.parse(key, node.plain())
        return parsed

    @contextmanager
    def _blame(self, node: Node) -> Iterator[None]:
        try:
            yield
        except InputError as error:
            raise self._error(node, error) from None

    def _error(self, node: Node, message: object) -> ConfigError:
        return config_error(self._shown, node.line, message)


def _key_hint(key: str, valid: Collection[str]) -> str:
    if key.rstrip("%").isdigit():
        return "Is it half of a number? Write a decimal point, and no commas."
    if ":" in key:
        return "Put a space after the colon."
    if "gates" in valid and known_metric(key):
        return "Indent it under 'gates:'."
    return suggestion(key, valid)
