"""A part counts only beside the working tree and the data that it was made from."""

import subprocess

import pytest

from tests.plugin.evals import stored

SAVE, MERGE = "--modelgate-save=parts", "--modelgate-merge=parts"
GATES = """
models:
  bot: {values: {correct: higher}, gates: {correct: {max_regression: 0}}}
  file:
    data: {path: results, y_true: y, y_pred: p, ids: id, truth: {path: results.truth.csv}}
    gates: {accuracy: 0.5}
"""
EVAL = """
import pathlib, pytest
@pytest.mark.parametrize("n", range(4))
def test(modelgate, n):
    with open("calls.log", "a") as log:
        print(n, file=log)
    modelgate.record("bot", values={"correct": "good" in pathlib.Path("prompt.txt").read_text()})
"""


def git(command):
    subprocess.run(
        ["git", "-c", "user.name=t", "-c", "user.email=t@example.org", *command.split()], check=True
    )


@pytest.fixture(params=["git", "no git"])
def saved(project, request, monkeypatch):
    """A project whose two shards are saved. In a repository, its data is ignored."""
    monkeypatch.setenv("GIT_CEILING_DIRECTORIES", str(project.path.parent))
    project.write("modelgate.yaml", GATES)
    project.write("test_bot.py", EVAL)
    project.write("prompt.txt", "good")
    project.write("model.py", "")
    project.write("results/p.csv", "id,p\na,1\nb,0\n")
    project.write("results.truth.csv", "id,y\na,1\nb,0\n")
    if request.param == "git":
        project.write(".gitignore", "results*")
        for command in ("init -q", "add .", "commit -qm start"):
            git(command)
    for group in (1, 2):
        project.run(SAVE, "--splits=2", f"--group={group}", f"--junitxml={group}.xml", status=0)
    return project


in_git = pytest.mark.parametrize("saved", ["git"], indirect=True)


@pytest.mark.parametrize(
    ("file", "text", "cause"),
    [
        ("prompt.txt", "bad", "another working tree, which differs in 'prompt.txt'"),
        ("new.py", "x = 1", "another working tree, which differs in 'new.py'"),
        ("results/p.csv", "id,p\na,0\nb,1\n", "other data for file, in 'results/p.csv'"),
        ("results/q.csv", "id,p\nc,0\n", "other data for file, in 'results/q.csv'"),
        ("results.truth.csv", "id,y\na,0\nb,1\n", "other data for file, in 'results.truth.csv'"),
    ],
)
def test_an_edit_after_the_shards_fails_the_merge(saved, file, text, cause):
    saved.write(file, text)
    assert cause in saved.run(MERGE, "--modelgate-update", status=1).text
    assert not stored(saved)


@in_git
def test_data_behind_a_linked_folder_counts(saved):
    (saved.path / "results.v1").mkdir()
    (saved.path / "results/p.csv").rename(saved.path / "results.v1/p.csv")
    (saved.path / "results/latest").symlink_to("../results.v1")
    for group in (1, 2):
        saved.run("--modelgate-save=linked", "--splits=2", f"--group={group}", status=0)
    saved.write("results.v1/p.csv", "id,p\na,0\nb,1\n")
    assert (
        "other data for file, in 'results/latest/p.csv'"
        in saved.run("--modelgate-merge=linked", status=1).text
    )


def test_what_the_runs_wrote_and_line_endings_are_no_edit(saved):
    (saved.path / "test_bot.py").write_bytes(
        (saved.path / "test_bot.py").read_bytes().replace(b"\n", b"\r\n")
    )
    if (saved.path / ".git").exists():
        git("config core.autocrlf true")
    saved.run(MERGE, "--modelgate-update", status=0)
    saved.run(MERGE, status=0)


@in_git
def test_a_resumed_eval_cannot_make_a_baseline_of_two_models(saved):
    saved.write("prompt.txt", "good, and longer")
    saved.run(SAVE, "-k", "3", status=0)
    saved.run(MERGE, "--modelgate-update", status=1)
    assert not stored(saved)


@in_git
def test_an_edit_that_git_was_told_to_overlook_fails_the_merge(saved):
    git("update-index --assume-unchanged prompt.txt")
    saved.run(MERGE, "--modelgate-update", status=0)
    saved.write("prompt.txt", "bad")
    assert "differs in 'prompt.txt'" in saved.run(MERGE, status=1).text


@in_git
def test_a_stray_file_stops_counting_once_git_ignores_it(saved):
    saved.write("notes.txt", "one")
    saved.run(SAVE, status=0)
    saved.write("notes.txt", "two")
    assert "differs in 'notes.txt'" in saved.run(MERGE, "--modelgate-update", status=1).text
    saved.write(".gitignore", "results*\nnotes.txt")
    saved.run(MERGE, "--modelgate-update", status=0)


@in_git
def test_the_folder_of_parts_keeps_itself_out_of_git(saved):
    listing = subprocess.run(["git", "status", "--porcelain", "-uall"], capture_output=True, text=True).stdout
    assert "calls.log" in listing
    assert "parts" not in listing


def test_a_link_to_another_folder_fails_the_merge(saved):
    link = saved.path / "model"
    for version in ("v1", "v2"):
        saved.write(f"{version}/weights.txt", version)
    link.symlink_to("v1")
    for group in (1, 2):
        saved.run(SAVE, "--splits=2", f"--group={group}", status=0)
    link.unlink()
    link.symlink_to("v2")
    assert "differs in 'model'" in saved.run(MERGE, status=1).text
