"""modelgate.record: the rows that it takes, and the one check that they make."""

import os
import re
from xml.etree import ElementTree

import numpy as np
import pandas as pd
import pytest
from sklearn import metrics

from pytest_modelgate import InputError
from tests.plugin.evals import FLOOR, GATES, judged, stored

SHUFFLE = "import random\ndef pytest_collection_modifyitems(items): random.Random(1).shuffle(items)"
CHECK = "modelgate.yaml::bot::recorded"


def test_the_rows_make_one_check(project, bot):
    project.run("--modelgate-strict", "--junitxml=out.xml", status=0).assert_outcomes(passed=11)
    assert judged(project) == (10, 0.8)
    (case,) = ElementTree.parse(project.path / "out.xml").findall(".//testcase[@name='recorded']")
    assert case.find("*/property").attrib == {"name": "modelgate:bot:correct:min", "value": "0.8"}


@pytest.mark.parametrize("flags", [[], ["-n", "2"]])
def test_a_broken_gate_shows_everywhere(project, bot, monkeypatch, flags):
    monkeypatch.setenv("WRONG", "4")
    monkeypatch.setenv("GITHUB_ACTIONS", "true")
    result = project.run("--junitxml=out.xml", *flags, status=1)
    result.assert_outcomes(passed=11, failed=1)
    words = "correct 0.600 is below the minimum 0.700"
    result.stdout.fnmatch_lines([f"::error file=modelgate.yaml,line=1,*{words}*", f"FAILED {CHECK}*"])
    suite = ElementTree.parse(project.path / "out.xml").find("testsuite")
    assert (suite.get("tests"), suite.get("failures")) == ("12", "1")
    assert words in suite.find("testcase/failure").text
    assert all(words in project.read(name) for name in ("summary.md", "report.json"))
    assert "Do not merge" in project.read("report.html")


def test_workers_and_order_change_nothing(project, bot):
    bot(GATES)
    project.run("--modelgate-update", status=0)
    checks, baseline = project.report["checks"], stored(project)
    for name in baseline:
        (project.path / "modelgate-baselines" / name).unlink()
    project.write("conftest.py", SHUFFLE)
    project.run("--modelgate-update", "-n", "2", status=0)
    assert (project.report["checks"], stored(project), len(baseline)) == (checks, baseline, 2)


def test_a_stored_baseline_names_the_tests_that_got_worse(project, bot, monkeypatch):
    bot(GATES)
    project.run(status=1)
    project.run("--modelgate-update", status=0)
    baseline = stored(project)
    commit = (
        "git init -qb main && git add . && git -c user.name=t -c user.email=t@example.org commit -qm start"
    )
    assert project.pytester.run("bash", "-c", commit).ret == 0
    monkeypatch.setenv("WRONG", "3")
    assert "0.100 worse than the baseline" in project.run("--modelgate-update", status=1).text
    assert project.report["checks"][0]["broken"]["ids"] == ["test_bot.py::test_answer[2]"]
    assert stored(project) == baseline
    project.run("--modelgate-accept=bot", status=0)
    project.run(status=0)
    assert "0.100 worse than the baseline" in project.run("--modelgate-against=main", status=1).text
    project.run("--modelgate-against=main", "--modelgate-approved", status=0)


def test_recording_tests_cannot_run_on_every_worker(project, bot):
    assert "cannot take --dist=each" in project.run("-n", "2", "--dist=each", status=1).text


def test_leaving_with_status_0_hides_no_broken_gate(project, bot, monkeypatch):
    monkeypatch.setenv("WRONG", "4")
    project.write("test_last.py", "import pytest\ndef test(): pytest.exit('done', 0)")
    project.run(status=1)


def test_cases_are_judged_apart(project):
    project.write("modelgate.yaml", GATES)
    project.write(
        "test_it.py",
        """
        import pytest
        @pytest.mark.parametrize("case", ["de", "en"])
        @pytest.mark.parametrize("n", range(4))
        def test(modelgate, case, n):
            modelgate.record("bot", values={"correct": case == "en" or n > 0}, id=n, case=case)
            if case == "de" and n == 0:
                pytest.xfail()
        """,
    )
    project.run("--modelgate-update", status=0)
    found = [(check["case"], check["gates"][0]["value"]) for check in project.report["checks"]]
    assert found == [("de", 0.75), ("en", 1)]
    assert {"bot@de.json", "bot@en.json"} < set(stored(project))


def _with_size(gate):
    rule = "max" if gate[1] in ("mae", "log_loss") else "min"
    return f"gates: {{{gate[1]}: {{{rule}: {gate[2]}, min_rows: 1}}"


def through_record(project, model, rows, status=0):
    """Run a project that calls ``record`` once for each row, given as the source of a dict of keywords."""
    model = re.sub(r"gates: \{(\w+): ([\d.]+)", _with_size, model)
    project.write("modelgate.yaml", f"models: {{m: {model}}}")
    project.write(
        "test_it.py",
        f"""
        import pytest
        from numpy import array, float32, int64
        @pytest.mark.parametrize("row", [{", ".join(rows)}])
        def test(modelgate, row):
            modelgate.record("m", **row)
        """,
    )
    return project.run(status=status)


TRUTH, MARKS = [[1, 0, 1], [0, 1, 1], [1, 1, 0]], [[1, 0, 0], [0, 1, 1], [0, 1, 1]]
SCORES = [[0.5, 0.25, 0.25], [0.125, 0.75, 0.125], [0.5, 0.125, 0.375]]


@pytest.mark.parametrize(
    ("model", "rows", "expected"),
    [
        (
            "{gates: {mae: 9}}",
            ["dict(y_true=float32(1.5), y_pred=array([2]))", "dict(y_true=3, y_pred=4.5)"],
            1,
        ),
        ("{gates: {accuracy: 0.1}}", ["dict(y_true='a', y_pred=b'a')", "dict(y_true='b', y_pred='')"], 0.5),
        (
            "{gates: {log_loss: 9}}",
            [f"dict(y_true=int64({n}), y_score=array([{row}]))" for n, row in enumerate(SCORES)],
            metrics.log_loss([0, 1, 2], SCORES),
        ),
        (
            "{gates: {log_loss: 9}}",
            [f"dict(y_true={'zyx'[n]!r}, y_score=dict(zip('zyx', {row})))" for n, row in enumerate(SCORES)],
            metrics.log_loss([0, 1, 2], SCORES),
        ),
        (
            "{gates: {f1: 0.1}}",
            [f"dict(y_true={y}, y_pred=array({p}))" for y, p in zip(TRUTH, MARKS, strict=True)],
            metrics.f1_score(TRUTH, MARKS, average="macro"),
        ),
        (
            "{task: multilabel, gates: {f1: 0.1}}",
            [
                f"dict(y_true=dict(zip('abc', {y})), y_pred=dict(zip('cba', {p[::-1]})))"
                for y, p in zip(TRUTH, MARKS, strict=True)
            ],
            metrics.f1_score(TRUTH, MARKS, average="macro"),
        ),
        (
            "{gates: {mrr: 0.1}}",
            ["dict(y_true={1, 7}, y_pred=[3, 1])", "dict(y_true={2: 3}, y_pred={2: 0.9, 5: 0.1})"],
            0.75,
        ),
        ("{gates: {mrr: 0.1}}", ["dict(y_true={'a'}, y_pred=['a'])", "dict(y_true=['b'], y_pred=[])"], 0.5),
    ],
)
def test_every_kind_of_row_gives_the_reference_value(project, model, rows, expected):
    through_record(project, model, rows)
    assert project.gates[0]["value"] == pytest.approx(expected)


@pytest.mark.parametrize(
    ("second", "words"),
    [
        ("y_true=1, y_pred=1, id='a'", "test[row0] and test_it.py::test[row1] both recorded the same id"),
        ("y_true=1, y_pred=1, group=2", "test[row1] recorded 'group', but test_it.py::test[row0] did not"),
        ("y_true=1, y_pred=0.5", "fractional label, 0.5 at test_it.py::test[row1]"),
        ("y_true=1, y_pred=[1, 0]", "y_pred is a list of 2 in test_it.py::test[row1], but one value"),
    ],
)
def test_rows_that_do_not_fit_together_are_refused_by_test(project, second, words):
    through_record(
        project, "{gates: {accuracy: 0.1}}", ["dict(y_true=0, y_pred=0, id='a')", f"dict({second})"], 1
    )
    assert words in project.report["errors"][0]["message"]


@pytest.mark.parametrize(
    ("row", "words"),
    [
        ({"values": {"correct": np.nan}}, "the value 'correct' is nan"),
        ({"values": {"correct": None}}, "the value 'correct' is None"),
        ({"values": {"correct": pd.NA}}, "the value 'correct' is <NA>"),
        ({"values": {"correct": np.float32("inf")}}, "is inf"),
        ({"values": {"correct": "yes"}}, "is text. Give a finite number"),
        ({"values": {"correct": [1, 0]}}, "record takes one row"),
        ({"values": {"corect": 1}}, "needs values={'correct': ...}, but the row has 'corect'"),
        ({"values": [1]}, "values must be a mapping"),
        ({"values": {"correct": 1, "accuracy": 1}}, "accuracy"),
        ({"values": None}, "no prediction"),
        ({"slices": None}, "needs slices={'topic': ...}"),
        ({"y_true": 1}, "no prediction"),
        ({"y_pred": 1}, "no y_true"),
        ({"y_true": 1, "y_pred": object()}, "y_pred is a object"),
        ({"y_true": 1, "y_score": [0.5, np.nan]}, "y_score is nan"),
        ({"id": object()}, "changes with each run"),
        ({"id": "taken"}, "already recorded that id"),
        ({"group": np.nan}, "group is nan"),
        ({"group": np.datetime64("NaT", "D")}, "group is NaT"),
        ({"y_true": {0}, "y_pred": pd.Series([50, 40])}, "Pass its .tolist()"),
        ({"case": "../up"}, "case"),
        ({"model": "bto"}, "Did you mean 'bot'?"),
    ],
)
def test_a_bad_row_fails_at_once(configure, session, modelgate, row, words):
    configure("models: {bot: {values: {correct: higher}, gates: {correct: {min: 0.5, by: topic}}}}")
    session.recorder.test, good = (
        "test",
        {"model": "bot", "values": {"correct": 1}, "slices": {"topic": None}},
    )
    modelgate.record(**good, id="taken")
    with pytest.raises(InputError) as caught:
        modelgate.record(**good | row)
    assert words in str(caught.value)


def test_a_row_that_would_be_lost_or_shared_is_refused(project, configure, session, modelgate):
    configure(FLOOR)
    session.recorder.process = os.getpid() + 1
    with pytest.raises(InputError, match="outside a test's process"):
        modelgate.record("bot", values={"correct": 1})
    project.write(
        "test_it.py",
        """
        import pytest
        @pytest.fixture(scope="module")
        def shared(modelgate): modelgate.record("bot", values={"correct": 1})
        def test(shared): pass
        """,
    )
    project.write("modelgate.yaml", FLOOR)
    assert "a fixture that several tests share" in project.run(status=1).text


def test_recording_imports_nothing_heavy(project, bot):
    bot(after="import sys; assert not {'numpy', 'pandas', 'scipy', 'pyarrow', 'jinja2'} & set(sys.modules)")
    project.run(status=0, in_subprocess=True)


def test_repoqa_gives_the_published_rates_and_cluster_robust_intervals(project, real_data, monkeypatch):
    """The published pass rates, and statsmodels' cluster-robust intervals."""
    project.write("modelgate.yaml", GATES.replace("0.7", "0.5"))
    project.write(
        "test_it.py",
        f"""
        import csv, os, pathlib, pytest
        FILE = pathlib.Path({str(real_data)!r}, "repoqa.csv")
        ITEMS = list(csv.DictReader(FILE.read_text().splitlines()))
        @pytest.mark.parametrize("item", ITEMS, ids=lambda item: item["id"])
        def test(modelgate, item):
            passed = item["passed_" + os.environ["LLM"]] == "1"
            modelgate.record("bot", values={{"correct": passed}}, group=item["repo"])
        """,
    )
    found = []
    for llm, status in [("a", 0), ("b", 1)]:
        monkeypatch.setenv("LLM", llm)
        project.run("--modelgate-update", status=status)
        found += [[gate[key] for key in ("value", "low", "high")] for gate in project.gates]
    expected = np.array([[0.822, 0.7712, 0.8728], [0.678, 0.6166, 0.7394], [0.144, 0.0751, 0.2129]])
    found = np.array([found[0], *found[2:]])
    assert found[:, 0] == pytest.approx(expected[:, 0])
    assert found == pytest.approx(expected, abs=0.008)  # a share's interval is not symmetric


def test_a_ranking_may_be_pairs_of_item_and_score(project):
    project.write(
        "modelgate.yaml", "models: {search: {task: ranking, gates: {mrr: {min: 0.5, min_rows: 1}}}}"
    )
    project.write(
        "test_it.py", "def test(modelgate): modelgate.record('search', ['a'], [('a', 1), ('b', 9)])"
    )
    project.run(status=0)
    assert judged(project) == (1, 0.5)
