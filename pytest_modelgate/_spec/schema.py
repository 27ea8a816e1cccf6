"""The JSON Schema of the YAML file, made from the definitions that validate it."""

from __future__ import annotations

import json
from collections.abc import Mapping
from typing import Any

from .._metrics.catalogue import BUILT_IN
from .config import OTHER_TABLES, STORE_HELP, TRUTH_HELP
from .model import IN_YAML
from .parsers import LIMIT
from .settings import DATA, FILE, GATE, MODEL, Setting


def _object(settings: Mapping[str, Setting], required: list[str], **nested: Any) -> dict[str, Any]:
    """Return the schema of a mapping that has only these settings and the ``nested`` keys."""
    properties = {key: {"description": text, **kind.schema} for key, (kind, text) in settings.items()}
    return {
        "type": "object",
        "properties": {**properties, **nested},
        "required": required,
        "additionalProperties": False,
    }


def _ref(name: str, description: str) -> dict[str, Any]:
    """Return a reference to one of the schema's definitions, with a description."""
    # Draft 7 ignores every key beside a "$ref", so the reference stands apart in "allOf".
    return {"description": description, "allOf": [{"$ref": f"#/definitions/{name}"}]}


def schema() -> dict[str, Any]:
    """Return the whole schema, which ``make schema`` writes to ``modelgate.schema.json``."""
    names = {name: metric for metric in BUILT_IN.values() for name in (metric.name, *metric.aliases)}
    # A gate needs at least one rule, such as min.
    rules: dict[str, Any] = _object(GATE, []) | {"anyOf": [{"required": [rule.name]} for rule in IN_YAML]}
    # Examples and not an enum, as a user's own metrics and values may have any name.
    rules["properties"]["metric"]["examples"] = list(names)
    one_gate = [LIMIT.schema, {"$ref": "#/definitions/rules"}]  # a bare limit, or a mapping of rules
    gates = {
        "description": "The gates, each under a metric's name or a name of your own.",
        "type": "object",
        "minProperties": 1,
        "properties": {name: _ref("gate", f"{metric.meaning}.") for name, metric in names.items()},
        "additionalProperties": {"$ref": "#/definitions/gate"},
    }
    truth = _ref("file", TRUTH_HELP)
    tables = {key: _ref("table", text) for key, text in OTHER_TABLES.items()}
    data = _object(DATA, ["path"], truth=truth, **tables)
    data["description"] = "A predictions file to gate with no Python."
    models = {
        "description": "The models, by name.",
        "type": "object",
        "minProperties": 1,
        "additionalProperties": _object(MODEL, ["gates"], gates=gates, data=data),
    }
    store = {"description": STORE_HELP, "type": "string", "minLength": 1}
    return {
        "$schema": "http://json-schema.org/draft-07/schema#",
        "title": "modelgate.yaml",
        **_object({}, ["models"], models=models, store=store),
        "definitions": {
            "rules": rules,
            "gate": {"anyOf": [*one_gate, {"type": "array", "minItems": 1, "items": {"anyOf": one_gate}}]},
            # For data.baseline and data.train, which need no path, as they inherit that of `data`.
            "table": _object(DATA, [], truth=truth),
            "file": _object(FILE, ["path"]),  # for `truth`
        },
    }


if __name__ == "__main__":
    print(json.dumps(schema(), indent=2))
