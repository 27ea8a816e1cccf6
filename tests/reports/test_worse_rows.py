"""The CSV files of the rows that got worse."""

import csv
import json
import re

import numpy as np
import pandas as pd
import pytest

from pytest_modelgate import Predictions, assert_metric
from pytest_modelgate._reports.writing import write_reports
from tests.reports.records import of_run


def read(path):
    with path.open(encoding="utf-8-sig", newline="") as file:
        return list(csv.reader(file))


@pytest.fixture
def files(run):
    def written():
        write_reports(of_run(run), folder := run.root / "report")
        return sorted(folder.glob("*.csv"))

    return written


def test_the_worst_come_first_and_no_cell_is_a_formula(judge, files):
    ids = ["=1+1", "@a", "-2+3", " +x", "-7", "\t=x", '서울, "a"\nb', "better"]
    new, old = np.float32([-0.1, -2, -3, -4, -5, -6, -7, 0]), [0] * 7 + [1]
    slices = {"=c": ["=x", None] * 4, "new": [-1.5] * 8}
    judge("mae: {max_regression: 9}", [0] * 8, new, ids=ids, slices=slices, baseline=([0] * 8, old))
    (path,) = files()
    head, *rows = read(path)
    assert head == ["id", "truth", "old", "new", "'=c", "slice new"]
    assert [row[0] for row in rows] == ['서울, "a"\\nb', "\\t=x", "-7", "' +x", "'-2+3", "'@a", "'=1+1"]
    assert rows[-1][1:] == ["0", "0", "-0.1", "'=x", "-1.5"]


def test_labels_from_a_cutoff_are_spelled_as_the_truth(judge, files):
    new, old = (Predictions(["ham", "spam"], y_score=each) for each in ([0.9, 0.1], [0.1, 0.9]))
    judge("accuracy: {max_regression: 1}", new, baseline=old, model="cutoff: 0.5, pos_label: spam")
    assert read(*files()) == [
        ["position", "truth", "old", "new"],
        ["0", "ham", "ham", "spam"],
        ["1", "spam", "spam", "ham"],
    ]


def test_names_are_safe_and_distinct(run, files):
    for truth in ([0, 1] * size for size in range(1, 6)):
        assert_metric("accuracy", truth, truth[::-1], baseline=(truth, truth), min=0)
    report = of_run(run)
    for check, name in zip(report.checks, ["A", "a", "../../con", "한" * 300, "x" * 300], strict=True):
        check["test"] = f"t.py::{name}"
    write_reports(report, run.root / "report")
    names = [path.name for path in (run.root / "report").glob("*.csv")]
    assert len({name.lower() for name in names}) == 5
    assert all(re.fullmatch(r"[a-z0-9_-]{1,90}\.csv", name) for name in names)


def test_a_run_lists_few_rows_once_it_has_listed_many_but_still_all_of_a_failed_check(
    judge, run, files, monkeypatch
):
    monkeypatch.setattr("pytest_modelgate._gates.detail._ROWS_OF_A_RUN", 10_000)
    for rows, limit in [(10_001, 1e9), (300, 1e9), (400, 0)]:
        truth = np.zeros(rows)
        judge(f"mae: {{max_regression: {limit:.0f}}}", truth, np.arange(rows) + 1, baseline=(truth, truth))
    assert sorted(len(read(path)) - 1 for path in files()) == [100, 400, 10_000]
    assert "The worst 100 of the 300 rows" in (run.root / "report" / "report.html").read_text("utf-8")


def test_a_yaml_model_has_one_file_which_lasts_as_long_as_its_report(project):
    gates = "{accuracy: {max_regression: 1}, recall: 0.1, f1: 0.1}"
    data = "{path: rows.csv, y_true: y, y_pred: new, baseline: {y_pred: old}}"
    project.write("modelgate.yaml", f"models: {{spam: {{data: {data}, gates: {gates}}}}}")
    project.write("test_other.py", "def test_good(): pass\ndef test_bad(): assert False")
    project.write("modelgate-report/worse-cases.csv", "the user's own")
    rows = pd.DataFrame({"y": [0, 1, 1], "new": [0, 1, 0], "old": [0, 1, 1]})

    def after(*arguments, status=0):
        project.run(*arguments, status=status)
        return sorted(path.name for path in (project.path / "modelgate-report").glob("*.csv"))

    rows.to_csv(project.path / "rows.csv")
    own, name = after("modelgate.yaml")
    assert f'href="{name}"' in project.read("report.html")
    assert "worse_rows" not in json.dumps(project.report)
    assert after("-k", "test_good") == [own, name]
    assert after("-k", "test_bad", status=1) == [own]
    assert after("modelgate.yaml") == [own, name]
    rows.assign(new=rows.old).to_csv(project.path / "rows.csv")
    assert after("modelgate.yaml") == ["worse-cases.csv"]
