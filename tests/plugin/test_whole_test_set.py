"""An eval is green only on all of its examples, also where pytest cannot see that some are missing."""

import pytest

from tests.plugin.evals import judged, stored

SAVE, MERGE = "--modelgate-save=parts", "--modelgate-merge=parts"
THROUGH_A_FIXTURE = """
import pytest
@pytest.fixture
def grade(modelgate):
    return lambda is_right: modelgate.record("bot", values={"correct": is_right})
"""
HALF = "import pytest\n{}\n@pytest.mark.parametrize('n', range(20))\ndef test(grade, n): grade({})"
GATHERED = """
def test(modelgate):
    for n in range(5):  # of 40, as the other calls failed unseen
        modelgate.record("bot", n % 2, n % 2, values={"correct": 1}, id=n, slices={"topic": "a"})
"""


def gate(project, gates):
    project.write(
        "modelgate.yaml", f"models:\n  bot:\n    values: {{correct: higher}}\n    gates: {{{gates}}}"
    )


@pytest.mark.parametrize(
    ("gates", "advice"),
    [
        ("correct: 0.7", "add 'min_rows: 5' to the gate correct at modelgate.yaml:4"),
        ("recall: 0.7, correct: 0.7", "add 'min_rows: 5' to the gate correct"),
        ("recall: 0.7", "where N counts the test set's positives"),
        ("correct: {min: 0.7, by: topic, min_rows: 2}", "a new gate without by"),
        ("correct: {min: 0.7, where: {topic: a}, min_rows: 2}", "a new gate without by"),
        ("correct: [{min: 0.7}, {min: 0.8, min_rows: 40, severity: warn}]", "add 'min_rows: 5'"),
        ("correct: {min: 0.7, min_rows: 40}", "5 rows, fewer than min_rows 40"),
    ],
)
def test_swallowed_errors_cannot_shrink_an_eval(project, gates, advice):
    gate(project, gates)
    project.write("test_it.py", GATHERED)
    project.run(status=1)
    assert advice in project.gates[0]["message"]


def test_the_line_that_the_message_gives_is_enough(project):
    gate(project, "correct: {min: 0.7, min_rows: 5}")
    project.write("test_it.py", GATHERED)
    project.run(status=0)


@pytest.fixture
def halves(project):
    """An eval of 20 easy and 20 hard examples, whose declared size would let the easy ones pass."""
    gate(project, "correct: {min: 0.7, min_rows: 20}")
    project.write("conftest.py", THROUGH_A_FIXTURE)
    project.write("test_easy.py", HALF.format("", True))
    project.write("test_hard.py", HALF.format("", False))
    return project


def test_a_skipped_half_that_records_through_a_conftest_fails(halves):
    halves.write("test_hard.py", HALF.format("@pytest.mark.skip", False))
    halves.run(status=1)
    assert "test_hard.py::test[0] was skipped before it recorded" in halves.gates[0]["message"]


@pytest.mark.parametrize("shard", [["test_easy.py"], ["-k", "easy"]], ids=str)
def test_a_missing_shard_that_records_through_a_conftest_fails(halves, shard):
    halves.run(SAVE, *shard, status=0)
    assert "no part ran" in halves.run(MERGE, status=1).text


def test_a_run_that_is_stopped_between_two_functions_judges_nothing(halves):
    halves.write("test_first.py", "import pytest\ndef test(): pytest.exit('stop', 0)")
    halves.run(status=1)
    assert halves.gates == []


# Stands in for the order of a set, which differs from one process to the next.
SHUFFLED = """
import dataclasses, os, pytest
@dataclasses.dataclass(frozen=True)
class Frozen: number: int
class Plain:
    def __init__(self, number): self.number, self.tags = number, set("abc")
def table_row(number): return pandas.Series({"prompt": "word " * 30 + str(number)})
def image(number): return numpy.pad([[number]], 32)
def bound(number): return functools.partial(print, number)
def closure(number): return lambda: number
class Task(Plain):
    def __call__(self): pass
def method(number): return Task(number).__call__
numbers = list(range(8))
if os.environ.get("PYTEST_XDIST_WORKER", os.environ.get("WORKER")) == "gw1":
    numbers.reverse()
@pytest.mark.parametrize("case", [(n, KIND(n))[1:] for n in numbers])
def test(modelgate, case): modelgate.record("bot", values={"correct": 1})
"""


@pytest.mark.parametrize("kind", ["int", "Frozen", "Plain"])
def test_shards_that_give_an_id_to_different_examples_fail(project, monkeypatch, kind):
    gate(project, "correct: {max_regression: 0}")
    project.write("test_it.py", SHUFFLED.replace("KIND", kind))
    project.run(SAVE, "--splits=2", "--group=1", status=0)
    project.run(SAVE, "--splits=2", "--group=2", status=0)
    project.run(MERGE, "--modelgate-update", status=0)
    assert judged(project)[0] == 8
    baseline = stored(project)
    monkeypatch.setenv("WORKER", "gw1")
    project.run(SAVE, "--splits=2", "--group=2", status=0)
    assert "same ids to different parameters of 'test_it.py::test'" in project.run(MERGE, status=1).text
    assert stored(project) == baseline


@pytest.mark.parametrize("kind", ["table_row", "image", "bound", "closure", "Task", "method"])
def test_examples_whose_repr_is_the_same_are_told_apart(project, monkeypatch, kind):
    gate(project, "correct: {min: 0.5, min_rows: 8}")
    project.write("test_it.py", "import functools, numpy, pandas" + SHUFFLED.replace("KIND", kind))
    for worker, status in [("gw0", 0), ("gw1", 1)]:
        for group, name in [(1, "gw0"), (2, worker)]:
            monkeypatch.setenv("WORKER", name)
            project.run(SAVE, "--splits=2", f"--group={group}", status=0)
        project.run(MERGE, status=status)


def test_a_whole_case_cannot_go_missing_once_it_has_a_baseline(project):
    gate(project, "correct: {max_regression: 0}")
    for case in ("easy", "hard"):
        test = f"def test(modelgate): modelgate.record('bot', values={{'correct': 1}}, case='{case}')"
        project.write(f"test_{case}.py", test)
    project.run("--modelgate-update", status=0)
    project.run("test_easy.py", status=0)
    project.write("test_hard.py", "import pytest; pytest.importorskip('absent')")
    assert "bot@hard has a baseline, but no test recorded a row for it" in project.run(status=1).text


def test_a_class_that_only_some_rows_score_is_not_quoted(project):
    gate(project, "accuracy: {min: 0.5, min_rows: 2}")
    row = "modelgate.record('bot', 'yes', y_score={'yes': 0.9, f'SECRET{n}': 0.1}, id=n)"
    project.write("test_it.py", f"def test(modelgate):\n    for n in range(2): {row}")
    output = project.run(status=1).text
    assert "y_score has other classes" in output
    assert "SECRET" not in output + str(project.report)


def test_workers_that_give_an_id_to_different_examples_fail(project):
    gate(project, "correct: {min: 0.5, min_rows: 8}")
    project.write("test_it.py", SHUFFLED.replace("KIND", "Plain"))
    assert "same ids to different parameters" in project.run("-n", "2", status=1).text


RETRIED = """
import os, pytest
def test_gate(modelgate):
    with open("tries", "a") as tries:
        tries.write(".")
    if os.path.getsize("tries") == 2:
        raise KeyboardInterrupt
    modelgate.assert_mae_below([0, 0], [5, 5], 1)
def test_other(): pass
"""


def test_a_broken_gate_whose_rerun_was_interrupted_is_run_again(project):
    project.write("test_it.py", RETRIED)
    project.run(SAVE, "--reruns=1", status=2, in_subprocess=True)
    project.run(SAVE, "--lf", status=1).assert_outcomes(passed=1, failed=1)
    project.run(MERGE, status=1)
