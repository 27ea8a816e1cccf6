"""--modelgate-save and --modelgate-merge."""

import gzip
import json
import shutil

import pytest

SAVE, MERGE, UPDATE = "--modelgate-save=parts", "--modelgate-merge=parts", "--modelgate-update"
GATES = """
models:
  bot: {values: {correct: higher}, gates: {correct: {min: 0.7, min_rows: 8%s}}}
  file:
    data: {path: p.csv, y_true: y, y_pred: p}
    gates: {accuracy: {min: 0.5%s}, recall: 0.5}
"""
EVAL = """
import os, pytest

@pytest.mark.parametrize("n", range(%d, %d))
def test_answer(modelgate, n):
    with open("calls", "a") as log:
        print(n, file=log)
    if os.environ.get("TIMEOUT") == str(n):
        raise TimeoutError
    if os.environ.get("INTERRUPT") == str(n):
        pytest.exit("stop")
    modelgate.record("bot", values={"correct": n < int(os.environ.get("RIGHT", 7))})
"""
HELPER = """
import os, pytest
from pytest_modelgate import assert_mae_below

def test_price():
    if os.environ.get("SKIP"):
        pytest.skip()
    assert_mae_below([1, 2, 3], [1, 2, 4], float(os.environ.get("LIMIT", 1)))
"""
FOLDERS = [["a"], ["b"], ["c"], ["modelgate.yaml"]]
GROUPS = [["--splits=3", f"--group={group}"] for group in (1, 2, 3)]


@pytest.fixture
def suite(project):
    """An eval over two folders, of which 7 of 8 answers are right, a helper and YAML tests."""
    project.write("modelgate.yaml", GATES % ("", ""))
    project.write("p.csv", "y,p\n1,1\n1,1\n0,0\n0,1\n")
    project.write("a/test_a.py", EVAL % (0, 4))
    project.write("b/test_b.py", EVAL % (4, 8))
    project.write("c/test_c.py", HELPER)
    return project


def save(project, shards, *flags):
    """Run each shard with --modelgate-save, and return the saved parts, oldest first."""
    for shard in shards:
        run = project.pytester.runpytest_subprocess if "-n" in shard else project.pytester.runpytest
        run(SAVE, *shard, *flags)
    return sorted(project.path.glob("parts/*.gz"), key=lambda path: path.stat().st_mtime_ns)


def report_of(project):
    """Return the report without its time, so that two runs can be compared."""
    return project.report | {"time": None}


def baselines_of(project):
    """Return the bytes of each baseline file, by name."""
    return {path.name: path.read_bytes() for path in project.path.glob("modelgate-baselines/*")}


def with_baseline_gates(project):
    """Rewrite the YAML file so that its gates have ``max_regression`` too."""
    project.write("modelgate.yaml", GATES % (", max_regression: 0", ", max_regression: 0"))


@pytest.mark.parametrize("shards", [FOLDERS, GROUPS], ids=["folders", "pytest-split"])
@pytest.mark.parametrize(
    ("setting", "status"), [("RIGHT=7", 0), ("RIGHT=2", 1), ("LIMIT=0.1", 1), ("TIMEOUT=5", 1)]
)
def test_a_merged_run_gives_the_report_of_a_whole_run(suite, monkeypatch, shards, setting, status):
    monkeypatch.setenv(*setting.split("="))
    monkeypatch.setenv("CI", "true")
    suite.run(status=status)
    whole, plots = report_of(suite), suite.read("report.html").count("<svg")
    save(suite, shards, "--modelgate-no-report")
    (suite.path / "calls").unlink()
    suite.run(MERGE, status=status)
    assert (report_of(suite), suite.read("report.html").count("<svg")) == (whole, plots)
    assert not (suite.path / "calls").exists()


def test_xdist_may_run_a_shard_and_stand_in_the_flags_of_the_merge(suite):
    suite.run(status=0)
    whole = report_of(suite)
    save(suite, [[*GROUPS[0], "-n", "2"], *GROUPS[1:]])
    (suite.path / "calls").unlink()
    suite.run(MERGE, "-n", "2", status=0)
    assert report_of(suite) == whole
    assert not (suite.path / "calls").exists()


def test_a_part_gives_no_verdict_on_its_share_of_the_rows(suite, monkeypatch):
    monkeypatch.setenv("CI", "true")
    suite.run(status=0)
    monkeypatch.setenv("RIGHT", "4")
    assert "This run is one part" in suite.run(SAVE, "b", "--modelgate-strict", status=0).text
    assert not (suite.path / "modelgate-report/report.json").exists()


@pytest.mark.parametrize("shards", [FOLDERS, GROUPS], ids=["folders", "pytest-split"])
def test_any_missing_part_fails_the_merge(suite, shards):
    for path in save(suite, shards):
        hidden = path.rename(path.with_suffix(".away"))
        suite.run(MERGE, status=1)
        assert not suite.report["passed"]
        hidden.rename(path)
    suite.run(MERGE, status=0)


def test_a_missing_group_of_pytest_split_fails_the_merge_whatever_its_tests(project):
    project.write("test_it.py", "def test_a(): pass\ndef test_b(): pass")
    project.run(SAVE, "--splits=2", "--group=1", status=0)
    assert "no part ran some tests of 'test_it.py::test_b'" in project.run(MERGE, status=1).text


def test_deselected_tests_without_gates_need_no_part(suite):
    suite.write("c/test_plain.py", "def test_plain(): pass")
    suite.write("c/test_support.py", "import pytest_modelgate")
    suite.write("c/test_gpu.py", "import pytest, pytest_modelgate\npytest.importorskip('no_such_module')")
    suite.run(SAVE, "-k", "not plain and not price", status=0)
    assert "no part ran some tests of 'c/test_c.py::test_price'." in suite.run(MERGE, status=1).text
    suite.run(SAVE, "-k", "price", status=0)
    suite.run(MERGE, status=0)


def test_a_file_that_no_part_opened_must_be_left_out_of_the_merge_too(suite):
    suite.write("d/test_plain.py", "def test_plain(): pass")
    suite.write("e/conftest.py", "collect_ignore = ['test_old.py']")
    suite.write("e/test_old.py", "")
    save(suite, FOLDERS)
    assert "no part ran the tests of 'd/test_plain.py'." in suite.run(MERGE, status=1).text
    suite.run(MERGE, "--ignore=d", status=0)
    suite.run(MERGE, "a", "b", "c", status=0)


def test_a_rerun_of_other_files_does_not_make_up_for_one_that_failed_to_import(suite):
    suite.write("d/test_broken.py", "import absent")
    suite.run(SAVE, "--continue-on-collection-errors", status=1)
    save(suite, FOLDERS)
    assert "no part ran the tests of 'd/test_broken.py'." in suite.run(MERGE, status=1).text


def test_a_folder_without_parts_fails_the_merge(project):
    assert "there is no part in parts" in project.run(MERGE, status=1).text
    assert not project.report["passed"]


@pytest.mark.parametrize(
    "damage",
    [
        lambda content: b"",
        lambda content: content[:-20],
        lambda content: content[:200] + bytes([content[200] ^ 1]) + content[201:],
        lambda content: gzip.compress(b"[]"),
        lambda content: gzip.compress(gzip.decompress(content).replace(b'"attempts"', b'"tries"')),
        lambda content: gzip.compress(gzip.decompress(content).replace(b'"correct": 0.0', b'"correct": 1.0')),
        lambda content: gzip.compress(b"[" * 100_000),
    ],
    ids=["empty", "cut", "one bit", "other JSON", "a field is gone", "another value", "deep"],
)
def test_a_damaged_part_fails_the_merge_though_another_has_its_tests(suite, damage):
    first, _ = save(suite, [[], []])
    first.write_bytes(damage(first.read_bytes()))
    assert f"{first.name} is damaged" in suite.run(MERGE, status=1).text


def test_a_part_of_another_yaml_file_fails_the_merge_but_line_endings_do_not(suite):
    save(suite, [[]])
    file = suite.path / "modelgate.yaml"
    file.write_bytes(file.read_bytes().replace(b"\n", b"\r\n"))
    suite.run(MERGE, status=0)
    file.write_bytes(file.read_bytes().replace(b"recall: 0.5", b"recall: 0.4"))
    assert "was saved with another YAML file" in suite.run(MERGE, status=1).text


def test_a_merge_does_not_vouch_for_a_file_that_its_parts_did_not_read(suite):
    save(suite, [[]])
    text = suite.run(MERGE, "--modelgate-data=file=other.csv", status=1).text
    assert "was saved with another --modelgate-data" in text


def test_the_merge_alone_can_record_a_baseline_of_recorded_rows(suite):
    suite.write("modelgate.yaml", GATES % (", max_regression: 0", ""))
    save(suite, GROUPS)
    suite.run(MERGE, status=1)
    suite.run(MERGE, UPDATE, status=0)
    suite.run(status=0)


def test_a_rootdir_that_a_flag_has_misled_is_named(suite, tmp_path):
    suite.run("--modelgate-save", tmp_path, status=0)
    assert "a flag's DIR has no = before it" in suite.run(f"--modelgate-merge={tmp_path}", status=1).text


def test_a_copied_part_counts_once_in_any_subfolder(suite):
    first, *_ = save(suite, FOLDERS)
    (suite.path / "parts/again").mkdir()
    shutil.copy(first, suite.path / "parts/again")
    suite.run(MERGE, status=0)
    assert [check["rows"] for check in suite.report["checks"] if check["model"] == "bot"] == [8]
    assert "a/test_a.py::test_answer[0]" in json.loads(gzip.decompress(first.read_bytes()))["log"]["attempts"]


def test_the_later_run_of_a_test_counts_unless_it_skipped(suite, monkeypatch):
    save(suite, [[]])
    monkeypatch.setenv("LIMIT", "0.1")
    save(suite, [["c"]])
    monkeypatch.setenv("SKIP", "1")
    save(suite, [["c"]])
    assert "FAILED c/test_c.py::test_price" in suite.run(MERGE, status=1).text


@pytest.mark.parametrize(
    ("fault", "flags", "rerun"), [("TIMEOUT", [], "5"), ("TIMEOUT", ["-x"], "567"), ("INTERRUPT", [], "567")]
)
def test_last_failed_resumes_an_eval_without_repeating_a_call(suite, monkeypatch, fault, flags, rerun):
    monkeypatch.setenv(fault, "5")
    save(suite, [flags])
    suite.run(MERGE, status=1)
    monkeypatch.delenv(fault)
    (suite.path / "calls").unlink()
    suite.run(SAVE, "--lf", status=0)
    assert (suite.path / "calls").read_text().split() == list(rerun)
    suite.run(MERGE, status=0)


@pytest.mark.parametrize(
    ("file", "source"),
    [
        ("conftest.py", "def pytest_sessionfinish(session): session.exitstatus = 1"),
        ("test_plain.py", "import no_such_module"),
        ("test_plain.py", "def test_plain(): assert False"),
        ("test_plain.py", "import pytest\ndef test_plain(): pytest.exit('stop', 0)"),
    ],
    ids=["status", "collection", "plain test", "exit"],
)
def test_a_part_that_failed_for_another_reason_than_a_gate_fails_the_merge(suite, monkeypatch, file, source):
    suite.write(file, f"import os\nif 'BREAK' in os.environ: exec({source!r})")
    save(suite, [[]])
    suite.run(MERGE, status=0)
    monkeypatch.setenv("BREAK", "1")
    save(suite, [[]])
    monkeypatch.delenv("BREAK")
    suite.run(MERGE, status=1)


def test_a_rerun_of_only_some_tests_does_not_make_up_for_a_failed_shard(suite, monkeypatch):
    suite.write(
        "conftest.py",
        "import os\ndef pytest_sessionfinish(session): session.exitstatus = int(os.environ['END'])",
    )
    monkeypatch.setenv("END", "3")
    save(suite, [[]])
    monkeypatch.setenv("END", "0")
    save(suite, FOLDERS[:-1])
    assert "ended with exit status 3" in suite.run(MERGE, status=1).text
    save(suite, FOLDERS[-1:])
    suite.run(MERGE, status=0)


@pytest.mark.parametrize("shard", [["-k", "nothing"], ["--splits=40", "--group=40"]], ids=str)
def test_a_shard_that_gets_no_test_passes_and_saves_a_part(suite, shard):
    suite.run(SAVE, *shard, status=0)
    suite.run(MERGE, status=1)
    assert len(save(suite, [[]])) == 2
    suite.run(MERGE, status=0)


def test_shards_that_each_collect_other_examples_are_refused(suite, monkeypatch):
    suite.write("a/test_a.py", (EVAL % (0, 4)).replace("0, 4", "*eval(os.environ.get('RANGE', '0, 4'))"))
    save(suite, [[]])
    monkeypatch.setenv("RANGE", "-4, 0")
    save(suite, [["a"]])
    assert (
        "the parts collected different tests of 'a/test_a.py::test_answer'" in suite.run(MERGE, status=1).text
    )


def test_the_merge_records_the_baselines_of_a_whole_run_and_a_part_records_none(suite):
    with_baseline_gates(suite)
    suite.run(UPDATE, status=0)
    whole = baselines_of(suite)
    shutil.rmtree(suite.path / "modelgate-baselines")
    save(suite, GROUPS, UPDATE)
    assert "differs from this run in --modelgate-update" in suite.run(MERGE, status=1).text
    assert baselines_of(suite) == {}
    suite.run(MERGE, UPDATE, status=0)
    assert (len(whole), baselines_of(suite)) == (4, whole)


def test_a_merge_that_lacks_a_part_records_nothing(suite):
    with_baseline_gates(suite)
    save(suite, [["a", "b"], ["modelgate.yaml"]], UPDATE)
    suite.run(MERGE, UPDATE, status=1)
    assert baselines_of(suite) == {}


def test_a_part_that_was_held_to_an_older_baseline_fails_the_merge(suite):
    with_baseline_gates(suite)
    suite.run(UPDATE, status=0)
    save(suite, [[]])
    data = (suite.path / "p.csv").read_text()
    suite.write("p.csv", "y,p\n1,1\n1,1\n0,0\n0,0\n")
    suite.run(UPDATE, status=0)
    suite.write("p.csv", data)
    assert "differs from this run in the checkout's baseline" in suite.run(MERGE, status=1).text


def test_a_part_that_cannot_be_saved_fails_its_run(suite):
    suite.write("parts", "a file")
    assert "the part could not be saved" in suite.run(SAVE, status=1).text


@pytest.mark.parametrize(
    "flags", [(SAVE, MERGE), (SAVE, "--modelgate-suggest"), (MERGE, "--modelgate-suggest")]
)
def test_flags_that_cannot_go_together_are_refused_by_name(suite, flags):
    assert "cannot be used together" in suite.run(*flags, status=4).text
