"""Text in files without types reaches a metric as it was written."""

import csv

import pandas as pd
import pytest

from pytest_modelgate import InputError, evaluate, register_metric
from pytest_modelgate._data.readers import delimited

COLUMNS = "y_true: y, y_pred: p"


@pytest.fixture
def seen():
    """Register the metric ``same``, and return the rows that its ``per_row`` gets."""
    rows = set()

    def same_and_one(truth, predicted):
        rows.add((truth, predicted))
        return truth == predicted, 1

    register_metric("same", lambda same, rows: same / rows, per_row=same_and_one, greater_is_better=True)
    return rows


@pytest.mark.parametrize("last", [("1e3", "1000"), ("1000", "1e3"), ("7", ""), ("", "7"), ("TRUE", " a")])
def test_per_row_gets_every_cell_as_written_if_any_is_no_number(last, seen, save, gate_files, monkeypatch):
    monkeypatch.setattr(delimited, "BLOCK_CHARACTERS", 20)
    monkeypatch.setattr(delimited, "HEADER_LINES", 2)
    rows = [("1.0", "1"), ("2", "2")] * 10 + [last]
    save("y,p\n" + "".join(f"{truth},{predicted}\n" for truth, predicted in rows))
    assert gate_files(f"path: p.csv, {COLUMNS}", "same: 0.1").gates[0].value == 10 / 21
    assert seen == set(rows)


def test_per_row_gets_numbers_from_a_file_of_numbers(seen, save, gate_files):
    save("y;p\n1,5;1,50\n2;3\n")
    assert gate_files(f"path: p.csv, {COLUMNS}", "same: 0.1").gates[0].value == 0.5
    assert seen == {(1.5, 1.5), (2, 3)}


def test_a_stored_baseline_of_numbers_matches_once_a_model_answers_in_words(project):
    project.write(
        "conftest.py",
        "from pytest_modelgate import register_metric\n"
        "register_metric('same', lambda a, b: a / b, "
        "per_row=lambda y, p: (y == p, 1), greater_is_better=True)",
    )
    model = f"{{data: {{path: p.csv, {COLUMNS}}}, gates: {{same: {{max_regression: 0}}}}}}"
    project.write("modelgate.yaml", f"models: {{m: {model}}}")
    project.write("p.csv", "y;p\n1,5;1,5\n2;3\n")
    project.run("--modelgate-update", status=0)
    project.write("p.csv", "y;p\n1,5;1,5\n2;no idea\n")
    project.run(status=0)


TSV = f"path: p.tsv, {COLUMNS}"


@pytest.mark.parametrize(
    ("row", "wer"),
    [
        ('x\t"Hello" he said\tHello he said', 1 / 3),
        ('x\tHello he said\t"Hello he said"', 2 / 3),
        ('x\t "Hello he\t"Hello he', 0),
        ('"x"\tHello\t"', 1),
    ],
)
def test_a_quote_at_the_start_of_tab_separated_text_needs_the_setting(row, wer, save, gate_files):
    save(f"source\ty\tp\n{row}\n", "p.tsv")
    with pytest.raises(
        InputError, match=r"p\.tsv:2: the text in column '[yp]' starts with a quote.*quote: none"
    ):
        gate_files(TSV, "wer: 1")
    assert gate_files(TSV + ", quote: none", "wer: 1").gates[0].value == pytest.approx(wer)


@pytest.mark.parametrize(
    ("quoting", "setting"), [(csv.QUOTE_MINIMAL, """, quote: '"'"""), (csv.QUOTE_ALL, "")]
)
def test_quotes_enclose_text_where_the_setting_or_the_header_says_so(quoting, setting, tmp_path, gate_files):
    frame = pd.DataFrame({"y": ['"Hello" he said', "a\nb"], "p": ["Hello he said", "a\nb"]})
    frame.to_csv(tmp_path / "p.tsv", sep="\t", index=False, quoting=quoting)
    assert gate_files(TSV + setting, "accuracy: 0.1", "task: text").gates[0].value == 0.5


def test_quotes_elsewhere_need_no_setting(save, gate_files):
    save('source\ty\tp\n"a\t""b"\tsay "hi"\tsay hi\n', "p.tsv")
    assert gate_files(TSV + ", show: [source]", "wer: 1").gates[0].value == 0.5
    save('y\tp\n"spam"\tspam\n', "p.tsv")
    assert gate_files(TSV, "accuracy: 1").passed


@pytest.mark.parametrize("sep", ",|")
def test_text_after_a_closing_quote_needs_it_with_any_separator(sep, save, gate_files):
    save('y,p\n"a b","a b"\n"Hello" he said,Hello he said\n'.replace(",", sep))
    with pytest.raises(InputError, match=r"p\.csv:3: the text in column 'y' starts with a quote"):
        gate_files(f"path: p.csv, {COLUMNS}", "wer: 1")
    assert gate_files(f"path: p.csv, {COLUMNS}, quote: none", "wer: 1").gates[0].value == 1 / 5


def test_a_stray_quote_in_another_column_names_the_setting(save, gate_files):
    save('source\ty\tp\n"Hi\ta\ta\n\nBye"\tb\tc\n', "p.tsv")
    save('source\ty\tp\n"Hi\ta\ta\nBye\tb\tc\n', "p.tsv")
    with pytest.raises(InputError, match=r"p\.tsv:2: a quote opens.*quote: none"):
        gate_files(TSV, "wer: 1")
    assert gate_files(TSV + ", quote: none", "wer: 1").gates[0].value == 0.5


def test_a_second_header_is_no_row_of_text(tmp_path):
    (path := tmp_path / "p.csv").write_text("truth,pred\nthe cat,the cat\n" * 2)
    with pytest.raises(InputError, match=r"p\.csv:3: the header stands here again"):
        evaluate("truth", "pred", data=path, task="text")
