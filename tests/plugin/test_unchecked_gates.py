"""A gate that no test checked, and a file of gates that was not read, fail a whole run."""

import pytest

STRICT = "--modelgate-strict"
YAML = "models:\n  spam:\n    gates:\n      accuracy: 0.5\n      recall: 0.5\n"
CHECK = "def test_spam(modelgate): modelgate.check('spam', [0, 1], [0, 1])"
DESELECT = """
def pytest_collection_modifyitems(config, items):
    config.hook.pytest_deselected(items=[items.pop()])
"""


@pytest.fixture
def skipped(project):
    """A project whose only check is skipped."""
    project.write("pytest.ini", "[pytest]\ntestpaths = unit model*s")
    project.write("modelgate.yaml", YAML)
    project.write("unit/test_unit.py", "def test_unit(): pass")
    project.write("models/test_spam.py", f"import pytest\n@pytest.mark.skip\n{CHECK}")
    return project


@pytest.mark.parametrize(
    "arguments",
    [
        [],
        ["."],
        ["models", "unit/"],
        ["--ff"],
        ["-x"],
        ["-n", "1"],
        ["-o", "addopts=--ignore=models"],
        ["-o", "addopts=--ignore=day=1"],
    ],
    ids=str,
)
def test_a_whole_run_fails_for_a_gate_that_was_not_checked(arguments, skipped):
    assert "2 gates were not checked, of 'spam'" in skipped.run(*arguments, status=1).text
    assert not skipped.report["passed"]


@pytest.mark.parametrize(
    "arguments",
    [
        ["-k", "test"],
        ["-m", "not modelgate"],
        ["--lf"],
        ["--deselect=models/test_spam.py"],
        ["--ignore=models"],
        ["-o", "addopts=--confcutdir=models", "--ignore=models"],
        ["unit"],
        ["unit", "models/test_spam.py::test_spam"],
    ],
    ids=str,
)
def test_a_run_that_selects_fails_for_an_unchecked_gate_only_if_strict(arguments, skipped):
    assert "2 not checked" in skipped.run(*arguments, status=0).text
    skipped.run(*arguments, STRICT, status=1)


@pytest.mark.parametrize("workers", [[], ["-n", "1"]])
def test_a_run_in_which_a_plugin_deselects_tests_counts_as_a_selection(workers, skipped):
    skipped.write("conftest.py", DESELECT)
    skipped.run(*workers, status=0)


def test_a_run_from_a_subfolder_counts_as_a_selection_of_tests(skipped, monkeypatch):
    monkeypatch.chdir("unit")
    skipped.run(status=0)


@pytest.mark.parametrize("test", ["", "import pytest\ndef test(): pytest.exit('done', 0)"])
def test_a_run_with_no_tests_or_an_early_exit_fails(test, project):
    project.write("modelgate.yaml", YAML)
    project.write("test_it.py", test)
    assert "2 gates were not checked" in project.run(status=1).text


def test_a_helper_checks_only_its_own_metric(project):
    project.write("modelgate.yaml", YAML)
    project.write(
        "test_it.py", "def test(modelgate): modelgate.assert_recall_at_least([0, 1], [0, 1], model='spam')"
    )
    assert "not checked: spam: accuracy" in project.run(status=1).text
    assert project.report["not_checked"] == [
        {"model": "spam", "name": "accuracy", "file": "modelgate.yaml", "line": 4}
    ]
    project.run(STRICT, "--collect-only", status=0)


@pytest.mark.parametrize(
    "name",
    [
        "modelgates.yaml",
        "Modelgate.yaml",
        "model_gate.yml",
        "modlegate.yaml",
        ".modelgate.yaml",
        "modelgate.yaml.txt",
    ],
)
def test_a_misnamed_file_of_gates_fails_any_run(name, project):
    project.write("test_it.py", "def test(): pass")
    project.write(name, YAML)
    assert f"{name} is not read. Rename it" in project.run("test_it.py", status=1).text


def test_a_misnamed_file_beside_the_real_one_fails_until_one_is_named(project):
    project.write("test_it.py", CHECK)
    for name in ("modelgate.yaml", "modelgate.yaml.orig"):
        project.write(name, YAML)
    project.run(status=0)
    project.write("modelgates.yaml", YAML)
    assert "modelgates.yaml is not read. Move its models" in project.run(status=1).text
    project.run("--modelgate-config=modelgate.yaml", status=0)


@pytest.mark.parametrize("workers", [[], ["-n", "1"]])
def test_the_unchecked_gates_of_a_collected_folder_fail_a_whole_run(workers, project):
    project.write("test_it.py", "def test(): pass")
    project.write("ml/modelgate.yml", YAML).write_text(YAML, encoding="utf-16")
    assert project.run(*workers, status=1).text.count("2 gates were not checked, of 'spam'") == 1
    assert "2 not checked" in project.run("-k", "test", status=0).text


def test_other_yaml_files_are_not_taken_for_gates(project):
    project.write("test_it.py", "def test(): pass")
    for file in ("models.yaml", ".tox/modelgate.yaml"):
        project.write(file, YAML)
    project.write("ci/modelgate.yml", "name: Gate the models\n# models:\njobs: {}")
    assert "modelgate" not in project.run("-q", status=0).text


def test_strict_fails_when_no_gate_ran(project):
    project.write("test_it.py", "def test(): pass")
    assert "no gate ran" in project.run("--modelgate-strict", status=1).text


@pytest.mark.parametrize(
    "body",
    [
        "def test(modelgate):\n    with pytest.raises(GateFailure): CHECK",
        "def test(modelgate):\n    try: CHECK\n    except AssertionError: pass",
        "@pytest.mark.xfail\ndef test(modelgate): CHECK",
    ],
)
def test_a_gate_that_can_fail_nothing_is_not_checked(body, project, write):
    project.write("modelgate.yaml", YAML)
    write(body.replace("CHECK", "modelgate.check('spam', [0, 1], [1, 0])"))
    assert "does not count" in project.run(STRICT, status=1).text
    assert [gate["name"] for gate in project.report["not_checked"]] == ["accuracy", "recall"]
    project.write("test_real.py", "def test(modelgate): modelgate.check('spam', [0, 1], [0, 1])")
    project.run(STRICT, status=0)
