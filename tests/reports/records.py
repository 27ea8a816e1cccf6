"""Reports made straight from records, for what is slow or roundabout to bring about in a run."""

import json
from pathlib import Path

from pytest_modelgate._reports.report import Report

_FACTS = {
    **{"metric": "recall", "meaning": "", "unit": "", "greater_is_better": True, "is_absolute": False},
    **dict.fromkeys(["average", "options", "where", "cutoff", "target", "train", "against_baseline"]),
}
METRICS = {"recall": {"value": 0.9, "low": 0.85, "high": 0.95, "note": ""}}
METRIC_DETAIL = {"task": "classification", "confidence": 0.95, "metrics": {"recall": _FACTS}}
AUDIT = [
    {"fault": "constant", "caught": True, "has_miss": False, "message": "A constant model fails."},
    {"fault": "time", "caught": None, "has_miss": False, "message": "Its batches are read once."},
    {
        "fault": "slice",
        "caught": False,
        "has_miss": True,
        "message": "A model that fails on shop=3 passes. Add a gate by shop.",
    },
]


def gate(outcome="passed", message="recall 0.9 meets the minimum 0.8", detail=(), **fields):
    """Return the record of a gate on recall, with any of its fields replaced."""
    facts = {"title": "recall", "unit": "", "greater_is_better": True, "by": [], **dict(detail)}
    return {
        **{"name": "recall", "metric": "recall", "rule": "min", "limit": 0.8, "slice": None, "label": None},
        **{"value": 0.9, "low": 0.85, "high": 0.95, "unsure": False, "rows": 400, "positives": 35},
        "weak": False,
        **{"outcome": outcome, "message": message, "file": "modelgate.yaml", "line": 4, "detail": facts},
        **fields,
    }


def dip(detail=(), **fields):
    """Return the record of a baseline gate that lost a little, which ``if_unsure: pass`` excuses."""
    numbers = {"rule": "max_regression", "limit": 0.0, "value": 0.01, "low": -0.01, "high": 0.03}
    facts = {"is_within_noise": True, "compared": [0.9, 0.89], **dict(detail)}
    return gate("warned", "recall is 0.01 worse", facts, **numbers | {"unsure": True} | fields)


def weak(loss, title="recall", by=(), **fields):
    """Return the record of a dip that leaves this large a loss open."""
    detail = {"title": title, "by": list(by), "left_open": f"could be up to {loss} worse"}
    return dip(detail, name=title, weak=True, high=loss, **fields)


def check(model, *gates, **fields):
    """Return the record of a check with these gates."""
    passed = all(record["outcome"] != "failed" for record in gates)
    return {
        **{"model": model, "case": None, "rows": 400, "passed": passed, "metrics": {}, "gates": list(gates)},
        **{"broken": None, "fixed": None, "detail": {}, "recording": None, "warnings": [], "audit": []},
        **{"test": f"test_it.py::test_{model}", "test_outcome": "passed" if passed else "failed"},
        **fields,
    }


def report(*checks, not_checked=(), **fields):
    """Return the report of a run that made these checks."""
    failed = [record["test"] for record in checks if not record["passed"]]
    return Report(Path("shop"), int(bool(failed)), list(checks), [], [], list(not_checked), failed, **fields)


def report_of_session(session):
    """Return the report of the checks that this test has made, as they would reach the controller."""
    checks = json.loads(json.dumps(session.recorder.checks), parse_constant=lambda _: None)
    return report(*(check(record["model"], *record["gates"]) | record for record in checks))
