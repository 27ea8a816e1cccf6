"""Reading the YAML file, and its JSON Schema."""

import json

import jsonschema
import pytest
import yaml

from pytest_modelgate import ConfigError
from pytest_modelgate._spec.schema import schema
from tests.conftest import ROOT

HEAD = "models:\n  m:\n    gates:\n      "


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (HEAD + "recal: 0.9", ":4: unknown metric 'recal'. Did you mean 'recall'"),
        (HEAD + "recall@5: 0.9", ":4: unknown metric 'recall@5'. Give k as an option"),
        (HEAD + "recall: {k: 5, min: 0.9}", ":4: k has no effect on recall. For a ranking, use recall_at_k"),
        (HEAD + "bleu: {min: 100%}", ":4: bleu runs from 0 to 100.*Did you mean 100?"),
        (HEAD + "f1: {k: 5, min: 0.9}", ":4: k has no effect on f1. Remove it"),
        (HEAD + "recall:\n        mni: 0.9", ":5: unknown key 'mni'.*Did you mean 'min'"),
        (HEAD + "recall:\n        min:", ":5: min has no value"),
        (HEAD + "recall: 0.9\n      recall: 0.1", ":5: duplicate key 'recall', first on line 4"),
        (HEAD + "recall: {min: 0,9}", ":4: .*decimal point"),
        (HEAD + "recall: {min: no}", ":4: min must be a finite number"),
        (HEAD + "recall: .nan", ":4: min must be a finite number"),
        (HEAD + "rmse: 1e999", ":4: max must be a finite number"),
        (HEAD + "recall:\xa00.9\n      f1: 0.9", "Line 4 has a no-break space"),
        (HEAD + "recall: 0.9\n\tf1: 0.9", ":5: this line has a tab"),
        (HEAD + "recall:", ":4: gate 'recall' is empty"),
        (HEAD + "recall: []", ":4: gate 'recall' is empty"),
        (HEAD + "recall: {by: region}", ":4: recall has no rule"),
        (HEAD + "recall: 90", ":4: 90 is out of range.*0.9"),
        (HEAD + "accuracy: {max_regression: 2}", ":4: 2 is out of range"),
        (HEAD + "rmse: {min: 3}", ":4: .*Did you mean max"),
        (HEAD + "recall: {min: 0.9, max: 0.1}", "nothing can pass"),
        (HEAD + "recall: {max_disparity: 0.1}", "with by"),
        (HEAD + "accuracy: {min: 0.1, per_class: true}", "no value for a single class"),
        (HEAD + "recall: {metric: f1, min: 0.5}", "cannot measure f1"),
        (HEAD + "hit_rate: {metric: recall, min: 0.5}", "cannot measure recall"),
        (HEAD + "recall: !!python/name:os.system x", "tag"),
        (HEAD, ":3: gates is empty"),
        ("models:\n  m:\n", ":2: model 'm' is empty"),
        ("models:\n  m:\n    recall: 0.9", "under 'gates:'"),
        ("# nothing", ":1: the file is empty"),
        ("model: {}", "Did you mean 'models'"),
        ("models: {../m: {gates: {f1: 1}}}", "a model's name"),
        ("models: {m: {gates: {f1: 1}}, M: {gates: {f1: 1}}}", "letter case"),
        (HEAD + "f1: 1\n---\nmodels: {n: 1}", "second document"),
        ("models: {m: {gates: {f1: 1}, data: {path: a, y_true: y, y_pred: y}}}", "same column"),
        (
            "models: {m: {gates: {f1: 1}, data: {path: a, y_true: y, y_pred: p, baseline: {path: a}}}}",
            "themselves",
        ),
        (b"models: caf\xe9", "UTF-8"),
        pytest.param("#" * 1_000_001, "over 1 MB", id="large"),
        pytest.param("a: " + "[" * 21 + "]" * 21, "nested over 20", id="deep"),
        pytest.param("a: " + "[" * 50_000, "nest", id="deeper"),
        pytest.param(
            "a0: &a0 [x]\n" + "".join(f"a{n + 1}: &a{n + 1} [{f'*a{n},' * 9}]\n" for n in range(12)),
            "100,000 nodes",
            id="aliases",
        ),
        ("a: &a [*a]", "complete anchor"),
    ],
)
def test_a_bad_file_is_refused(text, message, configure):
    with pytest.raises(ConfigError, match=message):
        configure(text)


def test_values_are_read_as_people_mean_them(configure):
    text = HEAD + "mse: {max: 1e-3, min_rows: 010}\n      mape: 5%\n      f1: {min: 7%, pos_label: no}"
    mse, mape, f1 = configure(b"\xef\xbb\xbf" + text.replace("\n", "\r\n").encode()).model("m").gates
    assert (mse.limit.amount, mse.min_rows, mape.limit.amount, f1.limit.amount) == (0.001, 10, 5, 0.07)
    assert (f1.query.options.pos_label, f1.line) == ("no", 6)


def test_yaml_anchors_and_merge_keys_are_resolved(configure):
    models = configure(
        "models:\n  a: {gates: &g {f1: 0.5, mcc: 0.1}}\n  b: {gates: {<<: *g, f1: 0.7}}"
    ).models
    assert {gate.name: gate.limit.amount for gate in models["b"].gates} == {"f1": 0.7, "mcc": 0.1}


def test_the_schema_file_is_current():
    assert json.loads((ROOT / "modelgate.schema.json").read_text()) == schema(), "run: make schema"


def test_the_schema_takes_the_example_and_refuses_typos():
    jsonschema.Draft7Validator.check_schema(schema())
    jsonschema.validate(yaml.safe_load((ROOT / "example_project" / "modelgate.yaml").read_text()), schema())
    for gate in ("{mni: 0.9}", "{by: region}", "{min: high}", "{min: 1, if_unsure: maybe}"):
        with pytest.raises(jsonschema.ValidationError):
            jsonschema.validate(yaml.safe_load(f"{HEAD}recall: {gate}"), schema())


def test_a_models_quantile_that_only_a_value_could_have_meant_is_refused(configure):
    model = "models:\n  m:\n    quantile: 0.95\n    values: {ms: lower}\n    gates: {ms: %s}"
    with pytest.raises(ConfigError, match=r"modelgate\.yaml:3: .*ms would be judged by its mean"):
        configure(model % "800")
    (gate,) = configure(model % "{max: 800, quantile: 0.5}").model("m").gates
    assert gate.query.options.quantile == 0.5


@pytest.mark.parametrize(
    ("new", "old", "key"), [("new.xlsx", "OLD.XLSX", "sheet"), ("new.json", "old.json.gz", "rows")]
)
def test_a_baseline_file_of_the_same_kind_is_read_at_the_same_place(new, old, key, configure):
    data = f"{{path: {new}, {key}: test, y_true: y, y_pred: p, baseline: {{path: {old}}}}}"
    tables = configure(f"{HEAD}mae: {{max_regression: 0}}\n    data: {data}").model("m").data
    assert tables["baseline"][key] == tables["test"][key]
