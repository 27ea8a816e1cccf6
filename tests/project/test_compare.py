"""``modelgate compare``: its verdicts, its table and its errors."""

import gzip
import json
import os
import re
import subprocess
import sys
from itertools import permutations
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import f1_score

from pytest_modelgate._command import compare as comparing
from pytest_modelgate._command.main import main
from pytest_modelgate._command.options import option_name
from pytest_modelgate._spec.settings import DATA, MODEL
from tests.conftest import ROOT

ROWS = 1000
TRUTH = np.arange(ROWS) % 2
LANGUAGE = np.repeat(["en", "de", "fr", "es"], ROWS // 4)


def write(name, error_rate, seed=0):
    """Write a file whose model is wrong at this rate, which may differ by row. Return its frame."""
    is_wrong = np.random.default_rng(seed).random(ROWS) < error_rate
    frame = pd.DataFrame(
        {"id": range(ROWS), "language": LANGUAGE, "y_true": TRUTH, "y_pred": TRUTH ^ is_wrong}
    )
    frame.to_csv(name, index=False)
    return frame


@pytest.fixture
def compare(tmp_path, monkeypatch, capsys):
    """Return a function that runs the command beside old.csv, checks its status, and gives its output."""
    monkeypatch.chdir(tmp_path)
    write("old.csv", 0.1)
    write("equal.csv", 0.1, seed=1)

    def run(arguments, *, status):
        returned, printed = main(["compare", *arguments.split()]), capsys.readouterr()
        assert returned == status, printed
        assert bool(printed.err) == (status == 2)
        return printed.out + printed.err

    return run


def table_row(output, metric):
    """Return the numbers in a metric's first line of the table, and the words after them."""
    line = re.search(rf"(?m)^\S*  +{metric}  +(.*)$", output)[1]
    return [float(number) for number in re.findall(r"[-+]?\d+\.\d+", line)], line.rpartition("  ")[2]


def test_a_worse_model_is_named_with_its_numbers_and_its_slice(compare):
    old, new = write("old.csv", 0.1), write("new.csv", np.where(LANGUAGE == "de", 0.5, 0.1), seed=1)
    new.sample(frac=1, random_state=0).to_csv("new.csv", index=False)
    output = compare("old.csv new.csv --ids id --by language", status=1)
    (before, after, change, low, high), word = table_row(output, "f1")
    expected = [f1_score(TRUTH, frame["y_pred"]) for frame in (old, new)]
    assert [before, after, change] == pytest.approx([*expected, expected[1] - expected[0]], abs=5e-4)
    assert (low < change < high < 0, word) == (True, "worse")
    assert "new.csv is worse than the baseline" in output
    assert "f1 in language=de is" in output
    assert "language=en" not in output


def test_an_equal_model_passes_and_a_better_one_is_called_so(compare):
    assert table_row(compare("old.csv equal.csv", status=0), "f1")[1] == "within noise"
    write("better.csv", 0.02)
    output = compare("old.csv better.csv --metric fpr", status=0)
    assert "better.csv is not proven worse, and is better on fpr" in output
    assert table_row(output, "fpr")[0][4] < 0


def test_several_candidates_are_ranked_and_share_their_false_alarms(compare):
    write("worse.csv", 0.3)
    write("better.csv", 0.02)
    output = compare("old.csv worse.csv equal.csv better.csv --metric accuracy --report out", status=1)
    assert re.findall(r"(?m)^(\w+)\.csv  ", output) == ["better", "equal", "worse"]
    assert "98.4% interval" in output  # 5% in three parts, rounded down
    checks = json.loads(Path("out/report.json").read_text())["checks"]
    verdicts = {check["model"]: check["passed"] for check in checks}
    assert verdicts == {"better.csv": True, "equal.csv": True, "worse.csv": False}
    assert "worse.csv" in Path("out/report.html").read_text(encoding="utf-8")


def test_a_loss_that_one_candidate_would_prove_is_noise_among_ten(compare):
    """60 rows are lost and 36 won. McNemar's one-sided p is 0.007: under 2.5%, and over a tenth of that."""
    for name, wrong in [("old.csv", range(36)), *((f"{n}.csv", range(36, 96)) for n in range(10))]:
        write(name, np.isin(range(ROWS), wrong) | (np.arange(ROWS) >= 800))
    compare("old.csv 0.csv --metric accuracy", status=1)
    compare(f"old.csv {' '.join(f'{n}.csv' for n in range(10))} --metric accuracy", status=0)


def test_verdicts_on_translations_agree_with_sacrebleus_paired_bootstrap(compare, real_data):
    from sacrebleu.metrics import BLEU, CHRF
    from sacrebleu.significance import PairedTest

    with gzip.open(real_data / "translation_ted_ende.jsonl.gz") as file:
        rows = list(map(json.loads, file))
    systems = {name: [row[name] for row in rows] for name in ("Facebook-AI", "Online-W", "UEdin")}
    references = [row["references"][0] for row in rows]
    for name, lines in (systems | {"reference": references}).items():
        Path(f"{name}.txt").write_text("\n".join(lines) + "\n", encoding="utf-8")
    metrics = {"bleu": BLEU(references=[references]), "chrf": CHRF(references=[references])}
    results = PairedTest(list(systems.items()), metrics, None, test_type="bs", n_samples=300)()[1]
    for metric, (baseline, *others) in [("bleu", results["BLEU"]), ("chrf", results["chrF2"])]:
        for name, other in zip(["Online-W", "UEdin"], others, strict=True):
            for (old, before), (new, after) in permutations([("Facebook-AI", baseline), (name, other)]):
                is_worse = other.p_value < 0.025 and after.score < before.score
                options = f"--truth reference.txt --format lines --metric {metric}"
                output = compare(f"{old}.txt {new}.txt {options}", status=int(is_worse))
                assert table_row(output, metric)[0][:2] == pytest.approx(
                    [before.score, after.score], abs=0.005
                )


def test_options_may_be_lists_and_mappings(compare):
    for name, score in [("a.csv", 0.9), ("b.csv", 0.6)]:
        pets = pd.DataFrame(
            {"day": [1, 1, 2, 2] * 10, "n": np.repeat(range(20), 2), "pet": ["cat", "dog"] * 20}
        )
        pets["p_cat"] = np.where(pets["pet"] == "cat", score, 1 - score)
        pets.assign(p_dog=1 - pets["p_cat"], ms=1 / score).to_csv(name, sep=";", decimal=",", index=False)
    columns = "--y-true pet --y-score cat=p_cat --y-score dog=p_dog --ids n --ids pet --where day=1"
    values = "--value latency=lower --values latency=ms --metric log_loss --metric latency"
    output = compare(f"a.csv b.csv --sep ; --decimal , {columns} {values}", status=1)
    assert "on 20 rows" in output
    assert table_row(output, "log_loss")[0][:2] == pytest.approx(-np.log([0.9, 0.6]), abs=5e-4)
    assert table_row(output, "latency")[0][:2] == pytest.approx([1 / 0.9, 1 / 0.6], abs=5e-4)


def test_the_usual_columns_are_found_as_a_spreadsheet_saves_them(compare):
    text = Path("equal.csv").read_text().replace(",", ";").replace("y_pred", "Y_Pred")
    Path("saved.csv").write_text(f"Results of March\n\n{text}", encoding="utf-8-sig", newline="\r\n")
    saved, plain = (compare(f"old.csv {name}", status=0) for name in ("saved.csv", "equal.csv"))
    assert saved == plain.replace("equal.csv", "saved.csv")


def test_values_need_no_truth(compare):
    for name, right in [("a.jsonl", 90), ("b.jsonl", 60)]:
        pd.DataFrame({"match": np.arange(100) < right}).to_json(name, orient="records", lines=True)
    assert table_row(compare("a.jsonl b.jsonl --value match=higher", status=1), "match")[0][:2] == [0.9, 0.6]


def test_a_guess_of_the_positive_class_is_said(compare):
    for name in ("a.csv", "b.csv"):
        Path(name).write_text("y_true,y_pred\n" + "ham,ham\n" * 30 + "spam,spam\n" * 10)
    assert "The positive class is 'spam'" in compare("a.csv b.csv", status=0)


def test_inverted_scores_do_not_choose_the_positive_class(compare):
    scores = 0.3 * TRUTH + 0.7 * np.random.default_rng(0).random(ROWS)
    for name, y_score in [("a.csv", scores), ("b.csv", 1 - scores)]:
        pd.DataFrame({"y_true": np.where(TRUTH, "spam", "ham"), "y_score": y_score}).to_csv(name, index=False)
    assert "The positive class is 'spam'" in compare("a.csv b.csv", status=1)


def test_a_confidence_or_an_if_unsure_that_is_given_applies(compare):
    assert "80% interval" in compare("old.csv equal.csv --metric accuracy --confidence 0.8", status=0)
    assert "asks for proof" in compare("equal.csv old.csv --metric accuracy --if-unsure fail", status=1)


def test_a_yaml_file_gives_the_gates_and_the_columns(compare):
    write("new.csv", 0.2)
    Path("team").mkdir()
    pd.DataFrame({"id": range(ROWS), "label": TRUTH}).to_csv("team/truth.csv", index=False)
    Path("team/gates.yaml").write_text(
        """
        models:
          loose:
            data: &data {path: absent.csv, ids: id, y_true: label, y_pred: y_pred, truth: {path: truth.csv}}
            gates: {accuracy: {max_regression: 0.2, max_overfit: 0}}
          firm: {data: *data, gates: {accuracy: 0.85}}
        """
    )
    files = "old.csv new.csv --config team/gates.yaml"
    output = compare(f"{files} --model loose", status=0)
    assert "new.csv passes its gates" in output
    assert "max_overfit on 'accuracy' was left out" in output
    assert "is below the minimum 0.850" in compare(f"{files} --model firm", status=1)
    assert "Name one with --model" in compare(files, status=2)
    assert "Leave one out" in compare(f"{files} --model firm --metric f1", status=2)


def test_min_shared_compares_on_the_rows_that_both_have(compare):
    write("new.csv", 0.1)[100:].to_csv("new.csv", index=False)
    assert table_row(compare("old.csv new.csv --ids id --min-shared 90%", status=0), "f1")[1] == "the same"


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("old.csv short.csv", "short.csv: the baseline has 1,000 rows and the test set has 900"),
        ("old.csv short.csv --ids id", "100 rows whose ids the test set lacks"),
        ("short.csv old.csv --ids id", "old.csv: this file has 100 rows that the baseline lacks"),
        ("old.csv renamed.csv", "renamed.csv has no column y_true. Its columns are 'label', 'guess'"),
        ("renamed.csv old.csv --y-true label", "Name the predictions with --y-pred or --y-score"),
        ("old.csv absent.csv", "absent.csv does not exist"),
        ("old.csv ./old.csv", "is both the baseline and a candidate"),
        ("old.csv equal.csv --by lang", "Did you mean 'language'?"),
        ("old.csv equal.csv --by language --where language=de", "--by 'language' can prove nothing"),
        ("old.csv equal.csv --metric acuracy", "unknown metric 'acuracy'. Did you mean 'accuracy'?"),
        ("old.csv equal.csv --metric f1 --metric auc", "On the command line, use --y-score."),
        ("old.csv equal.csv --metric fbeta", "On the command line, use --beta."),
        ("old.csv equal.csv --y_true label", "Did you mean '--y-true'?"),
        ("old.csv equal.csv --by language id", "'id' belongs to no option"),
        ("old.csv equal.csv --confidence 95", "--confidence must be a number between 0 and 1"),
        ("old.csv equal.csv --task text --task ranking", "--task is given 2 times"),
        ("old.csv equal.csv --value match", "Write match=higher or match=lower"),
        ("old.csv equal.csv --format lines", "Name it with --truth"),
        ("old.csv equal.csv --truth short.csv", "Name their column with --ids"),
        ("a.eval b.eval", "--value NAME=higher"),
        ("one.txt two.txt", "add --format lines and --truth"),
        ("one.txt two.txt --format lines --truth one.txt", "one.txt"),
        ("old.csv equal.csv --report old.csv", "the report cannot be written to old.csv"),
    ],
)
def test_bad_input_has_the_status_2_and_says_what_to_do(arguments, message, compare):
    write("short.csv", 0.1)[:900].to_csv("short.csv", index=False)
    Path("renamed.csv").write_text("label,guess\n1,1\n")
    Path("one.txt").write_text("a cat\n")
    Path("two.txt").write_text("a cat\na dog\n")
    assert message in compare(arguments, status=2)


def test_a_plain_word_in_an_error_is_not_taken_for_an_option(compare):
    Path("empty.csv").write_text("y_true,y_pred\n")
    assert "--rows" not in compare("old.csv empty.csv", status=2)


def test_a_crash_is_not_taken_for_a_worse_model(compare, monkeypatch):
    monkeypatch.setattr(comparing, "judge_evidence", lambda evidence: 1 / 0)
    assert "ZeroDivisionError" in compare("old.csv equal.csv", status=2)


def test_every_key_of_data_and_of_a_model_is_an_option(capsys):
    with pytest.raises(SystemExit, match="0"):
        main(["compare", "--help"])
    options = re.findall(r"(?m)^  (--[\w-]+)", capsys.readouterr().out)
    assert {option_name(key) for key in {*DATA, *MODEL} - {"path"}} <= set(options)


@pytest.mark.skipif(sys.platform == "win32", reason="it has no pseudo-terminals")
def test_the_program_shows_progress_on_a_terminal_and_never_imports_pytest(compare):
    module, function = re.search(
        r'(?m)^modelgate = "(.+):(.+)"', (ROOT / "pyproject.toml").read_text()
    ).groups()
    script = f"""
import sys
from pytest_modelgate._session import progress
from {module} import {function}
progress._QUIET_SECONDS = 0
sys.exit({function}() or "pytest" in sys.modules)
"""
    screen, terminal = os.openpty()
    command = [sys.executable, "-c", script, "compare", "old.csv", "equal.csv", "--report", "out"]
    done = subprocess.run(command, stdout=subprocess.PIPE, stderr=terminal, env=os.environ | {"CI": ""})
    os.write(terminal, b"end")
    assert (done.returncode, b"read 1,000 rows" in os.read(screen, 10_000)) == (0, True)
    os.close(screen)
    os.close(terminal)


def test_a_file_that_lacks_the_baselines_scores_does_not_spare_the_others(compare):
    for name, scores in [("old.csv", TRUTH), ("inverted.csv", 1 - TRUTH)]:
        write(name, 0.1).assign(y_score=0.2 + 0.6 * scores).to_csv(name, index=False)
    compare("old.csv inverted.csv", status=1)
    assert "equal.csv has no column y_score" in compare("old.csv inverted.csv equal.csv", status=2)
    compare("old.csv equal.csv --y-pred y_pred", status=0)


@pytest.mark.parametrize("candidates", ["silent.csv eager.csv", "eager.csv silent.csv"])
def test_a_candidate_with_no_precision_does_not_spare_the_others_that_gate(candidates, compare):
    write("silent.csv", TRUTH)
    write("eager.csv", np.where(TRUTH, 0, 0.25))
    assert "eager.csv is worse" in compare(f"old.csv {candidates}", status=1)


def test_a_model_that_flags_nothing_is_worse_though_its_precision_is_undefined(compare):
    write("silent.csv", TRUTH)
    assert "silent.csv is worse" in compare("old.csv silent.csv --metric recall --metric precision", status=1)


def test_a_candidate_with_no_value_on_the_first_metric_ranks_last(compare):
    write("silent.csv", TRUTH)
    write("random.csv", 0.5)
    output = compare("old.csv silent.csv random.csv --metric precision --metric accuracy", status=1)
    assert re.findall(r"(?m)^(\w+)\.csv  ", output) == ["random", "silent"]


def test_a_second_truth_is_refused(compare):
    assert "--truth is given 2 times" in compare("old.csv equal.csv --truth a.csv --truth b.csv", status=2)


@pytest.mark.parametrize("column", ["y_true", "y_pred"])
def test_a_value_does_not_excuse_a_candidate_that_lacks_the_baselines_predictions(column, compare):
    rows = pd.read_csv("old.csv").assign(cost=1.5)
    rows.to_csv("old.csv", index=False)
    rows.drop(columns=column).to_csv("new.csv", index=False)
    assert f"new.csv has no column {column}" in compare("old.csv new.csv --value cost=lower", status=2)
