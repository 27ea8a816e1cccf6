"""Prediction files and folders, as people and programs really write them."""

import csv
import gzip
import sys

import pandas as pd
import pytest

from pytest_modelgate import ConfigError, InputError, evaluate, metrics
from pytest_modelgate._api.evaluation import check_files

CLEAN = "y,p,s,note\n1,1,0.9,a\n0,1,0.625,b\n1,0,0.25,c\n0,0,0.1,d\n1,1,0.75,e\n"
ROW = '{"y": 1, "p": 1, "s": 1}'
SAVED_FILES = {
    "byte-order mark": "\ufeff" + CLEAN,
    "CRLF": CLEAN.replace("\n", "\r\n"),
    "CR": CLEAN.replace("\n", "\r"),
    "no last line end": CLEAN.rstrip(),
    **{f"separator {sep!r}": CLEAN.replace(",", sep) for sep in ";\t|"},
    "decimal commas": CLEAN.replace(",", ";").replace(".", ","),
    "quoted": "".join('"' + line.replace(",", '","') + '"\n' for line in CLEAN.splitlines()),
    "quoted line break": CLEAN.replace(",c", ',"one, two\n""three"""'),
    "a space before a quote": CLEAN.replace(",c", ', "one, two" '),
    "text after a closing quote": CLEAN.replace(",b", ',"Hello" she said'),
    "a backslash before a closing quote": CLEAN.replace(",b", r',"C:\b\"').replace(",d", ',5"'),
    "a title of full width": "Run,2024-05-01,model,7\n" + CLEAN,
    "a long quoted cell": CLEAN.replace(",c", ',"' + "word\n" * 50_000 + '"'),
    "title": "Predictions of March,,,\n\n" + CLEAN,
    "Excel's separator line": "sep=;\n" + CLEAN.replace(",", ";"),
    "empty rows": CLEAN.replace("b\n", "b\n\n,,,\n  \n") + ",,,\n\n",
    "spaces": CLEAN.replace(",", " , "),
    "letter case": CLEAN.replace("y,p,s", "Y,P,S"),
    "index column": "".join(f"{row or ''},{line}\n" for row, line in enumerate(CLEAN.splitlines())),
    "trailing separator": CLEAN.replace("\n", ",\n"),
    "1.0 for 1": CLEAN.replace("\n1,", "\n1.0,"),
    "booleans": CLEAN.replace("\n1,", "\nTRUE,").replace("\n0,", "\nfalse,"),
}


def metrics_of_file(path):
    """Return the metrics of a file with the columns y, p and s."""
    return evaluate("y", "p", y_score="s", data=path).metrics


EXPECTED = evaluate([1, 0, 1, 0, 1], [1, 1, 0, 0, 1], y_score=[0.9, 0.625, 0.25, 0.1, 0.75]).metrics


@pytest.mark.parametrize("quirk", SAVED_FILES)
def test_a_file_as_people_save_it_equals_the_clean_one(quirk, save):
    assert metrics_of_file(save(SAVED_FILES[quirk])) == EXPECTED


def test_parquet_json_lines_and_gzip_give_the_values_of_plain_csv(save, tmp_path):
    table = pd.read_csv(save(CLEAN))
    table.to_parquet(tmp_path / "p.parquet")
    lines = "\ufeff" + table.to_json(orient="records", lines=True).replace("\n", "\r\n\r\n")
    for path in (
        tmp_path / "p.parquet",
        save(lines, "p.jsonl"),
        save(gzip.compress(CLEAN.encode()), "p.csv.gz"),
    ):
        assert metrics_of_file(path) == EXPECTED


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (CLEAN.replace("1,0,0.25", "1,,0.25"), r"column 'p'.* empty cell.* at p\.csv:4"),
        (CLEAN.replace("0.25", ""), r"column 's'.* empty cell.* at p\.csv:4"),
        (CLEAN.replace("0.25", "high"), r"column 's'.* at p\.csv:4"),
        (CLEAN.replace("0.25", "NaN"), r"column 's'.* at p\.csv:4"),
        (CLEAN.replace("0.25", "1_0"), r"column 's'.* at p\.csv:4"),
        (SAVED_FILES["quoted line break"].replace("0.1,", "x,"), r"cell, at p\.csv:6"),
        (SAVED_FILES["title"].replace("0.25", "x"), r"cell, at p\.csv:6"),
        (CLEAN.replace(",c", ""), r"p\.csv:4: this row has 3 cells.*column 'note'"),
        (SAVED_FILES["empty rows"].replace(",d", ""), r"p\.csv:8: this row has 3 cells"),
        (SAVED_FILES["quoted line break"].replace(",d", ""), r"p\.csv:6: this row has 3 cells"),
        (CLEAN.replace(",c", ",c,more"), r"p\.csv:4: this row has 5 cells"),
        ("y,p,s\n1,5,5,1\n2,7,7,1\n", r"p\.csv:2: this row has 4 cells"),
        (CLEAN.replace(",b", ',"b').replace(",d", ',"d'), r"p\.csv:3: a quote opens"),
        (CLEAN.replace(",b", ',"b'), r"p\.csv:3: a quote opens"),
        (CLEAN.replace("y,p,", "y,pred,"), r"p\.csv:1 has no column 'p'"),
        (CLEAN.replace("note", "p"), "columns 2 and 4 are both named 'p'"),
        (CLEAN + CLEAN, r"p\.csv:7: the header stands here again"),
        ("1,1,0.9,a\n" + CLEAN, r"p\.csv:1: this looks like a row"),
        ("1,1,1E-05,a\n" + CLEAN, r"p\.csv:1: this looks like a row"),
        ("1,1,.5,a\n" + CLEAN, r"p\.csv:1: this looks like a row"),
        ("a,b,1\nm,m,1\ny,p,s\nz,z,1\n", r"p\.csv:1: this looks like a row"),
        ('y\tp\ts\tt\n1\t1\t1\t"a\n1\t0\t1\tb\n0\t1\t1\t5"\n', r"p\.csv:2: a quote opens"),
        ('y\tp\ts\tt\n1\t1\t1\t"a\n\n1\t0\t1\tb\n0\t1\t1\t5"\n', r"p\.csv:2: a quote opens"),
        ("y,p,s\nspam,spam,1\nham,Spam,0\n", r"'Spam' at p\.csv:3.*letter case"),
        ("y;p;s\n1;1;1,234\n0;0;5\n", r"'1,234' at p\.csv:2 could be 1234 or 1.234"),
        ("y;p;s\n1;1;0,5\n0;0;0.5\n", "mixes with commas"),
        ("y,p,s\n", "no rows"),
        ("note,y,p,s\n\n", "no rows"),
        (CLEAN.replace(",b", r',"say \"hi\""'), r"p\.csv:3: a quote opens.*escape: '\\'"),
        (CLEAN.replace(",d", r',"5\", wide"'), r"p\.csv:5: this row has 5 cells.*escape: '\\'"),
        (CLEAN.replace(",e", r',"5\""'), r"p\.csv:6: a quote opens.*escape: '\\'"),
        ("", "is empty"),
        (CLEAN.replace(",c", ",é").encode("cp1252"), r"p\.csv:4: this is not UTF-8"),
        (CLEAN.encode("utf-16"), "encoding"),
        (CLEAN.replace(",c", ",\0"), r"p\.csv:4: this is not UTF-8"),
    ],
)
def test_a_faulty_file_is_refused_with_its_place(content, message, save):
    with pytest.raises(InputError, match=message):
        metrics_of_file(save(content))


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("p.jsonl", '{"y": 1, "p": 1, "s": 1}\n{"y": 1, "s": 1}\n', r"column 'p'.* at p\.jsonl:2"),
        ("p.jsonl", '{"y": 1, "p": 1, "s": 1}\n{"y": 1, "p"\n', r"p\.jsonl:2: not a row"),
        ("p.jsonl", '{"y": 1, "p": 1, "p": 0, "s": 1}\n', "stands twice"),
        ("p.jsonl", f'{{"y": 1, "p": 1, "p": 0, "s": 1, "t": "{"long " * 40}"}}', "stands twice"),
        ("p.json", '[{"y": 1, "p": 1, "p": 0, "s": 1}]', "row 0 .*stands twice"),
        ("p.jsonl", '{"y": "a", "p": "A", "s": 1}\n', r"'A' at p\.jsonl:1.*letter case"),
        ("p.jsonl", f"{ROW}\n\n{ROW}{ROW}\n", r"p\.jsonl:3: not a row"),
        ("p.jsonl", f"{ROW}\n" * 40 + f"{ROW}{ROW}\n", r"p\.jsonl:41: not a row"),
        ("p.jsonl", f"{ROW}\n" * 40 + "null\n", r"p\.jsonl:41: .*not an object"),
        ("p.jsonl", f"{ROW}\n" * 40 + '{"y": 1, "p": 1, "p": 0, "s": 1}', r"p\.jsonl:41: .*stands twice"),
        ("p.jsonl", f"{ROW}\n" * 40 + '{"y": 1, "p": 1, "s": "1"}', r"non-numeric.* at p\.jsonl:41"),
        ("p.jsonl", '{"y": "", "p": "a", "s": 1}\n', r"empty label, at p\.jsonl:1"),
        ("p.jsonl", f'{{"y": 1, "p": 1, "s": {10**400}}}', "non-numeric|infinite"),
        ("p.json", f"[{ROW}, {ROW}", r"p\.json, row 1 .*closing"),
        ("p.json", f"[{ROW},]", r"p\.json, row 1 "),
        ("p.json", f"[{ROW}]\n[{ROW}]", r"p\.json, row 0 "),
        ("p.json", f"[{ROW}, [1, 1, 1]]", r"p\.json, row 1 .*not an object"),
        ("p.json", " [ ]\n", "no rows"),
        ("p.parquet", CLEAN, "cannot be read as Parquet"),
        ("p.csv.gz", gzip.compress(CLEAN.encode(), mtime=0)[:-12], "cannot be read"),
        ("p.xlsx", CLEAN, "cannot be read as a workbook"),
        ("p.pickle", CLEAN, "not a kind of file.*format: csv"),
    ],
)
def test_a_faulty_file_in_another_format_than_csv_is_refused(name, content, message, save):
    with pytest.raises(InputError, match=message):
        metrics_of_file(save(content, name))


def test_excel_without_its_extra_says_what_to_install(save, monkeypatch):
    monkeypatch.setitem(sys.modules, "python_calamine", None)
    with pytest.raises(InputError, match=r"pip install python-calamine$"):
        metrics_of_file(save("", "p.xlsx"))


def test_no_label_is_retyped(save):
    assert metrics.accuracy("y", "p", data=save("y,p\nNone,mild\nNA,mild\nmild,mild\n")) == 1 / 3
    assert metrics.accuracy("y", "p", data=save("y,p\n01,1\n1,1\n")) == 0.5
    late = save("y,p\n" + "1,1\n" * 300_000 + "x,x\n")
    assert metrics.recall("y", "p", data=late, pos_label="x") == 1
    with pytest.raises(InputError, match="Set it to one of 1, 'x'"):
        metrics.recall("y", "p", data=late)


def test_accents_match_however_they_are_encoded(save):
    path = save("ve\u0301rite\u0301,p\nne\u0301,n\xe9\nn\xe9,x\nx,x\n")
    for label in ("n\xe9", "ne\u0301"):
        assert metrics.recall("v\xe9rit\xe9", "p", data=path, pos_label=label) == 0.5


def test_a_class_may_be_named_total(save):
    assert metrics.accuracy("y", "p", data=save("kind,y,p\n" + "tax,0,0\n" * 198 + "total,1,0\n" * 2)) == 0.99


def test_a_part_with_only_a_header_adds_no_rows(save, tmp_path):
    save("note,more,y,p,s\n", "a.csv")
    save(CLEAN, "b.csv")
    assert metrics_of_file(tmp_path / "*.csv") == EXPECTED


def test_text_among_quantities_is_named_though_no_task_is_given(save):
    with pytest.raises(InputError, match=r"cell, at p\.csv:3"):
        evaluate("y", "p", data=save("y,p\n1.5,1.25\nn/a,2.5\n"))


def test_a_fault_in_a_late_batch_has_its_own_line(save):
    with pytest.raises(InputError, match=r"p\.csv:200002"):
        metrics.mae("y", "p", data=save("y,p\n" + "1.5,1\n" * 200_000 + "2,oops\n"))


def test_numbers_are_read_to_the_last_digit(save):
    texts = ["0.1234567890123456789", "1e-320", "9007199254740993", "0.30000000000000004", "8.41e21"]
    for text in texts:
        assert metrics.mae("y", "p", data=save(f"y,p\n0,{text}\n")) == float(text)


def test_ids_must_be_unique_across_files(save, tmp_path):
    save("id,y,p\n7,1,1\n", "a.csv")
    save("id,y,p\n8,0,1\n7,0,0\n", "b.csv")
    with pytest.raises(InputError, match=r"repeated id, at b\.csv:3"):
        evaluate("y", "p", ids="id", data=tmp_path / "*.csv")


def test_a_glob_must_match(tmp_path):
    with pytest.raises(InputError, match="matches no file"):
        metrics_of_file(tmp_path / "*.csv")


def test_a_folder_is_read_as_spark_writes_it(save, judge, tmp_path):
    save("y,p\n1,1\n1,0\n", "out/region=north%2Feast/part-0.csv")
    save("p,y\n1,1\n", "out/region=__HIVE_DEFAULT_PARTITION__/part-0.csv")
    for junk in ("_SUCCESS", "region=x/.part-0.csv.crc", "_logs/part-0.csv"):
        save("junk", f"out/{junk}")
    save("", "out/region=x/part-1.csv")
    result = judge("accuracy: {min: 0.9, by: region}", "y", "p", data=tmp_path / "out")
    assert [(gate.slice["region"], gate.value) for gate in result.gates] == [("north/east", 0.5), (None, 1)]


def test_a_sorted_file_loses_no_rows_above_its_header(save):
    with pytest.raises(InputError, match="looks like a row"):
        metrics.accuracy("label", "pred", data=save("ham,ham\nlabel,pred\nspam,spam\n"))
    assert metrics.accuracy("label", "pred", data=save("Results, March\nlabel,pred\nspam,spam\n")) == 1


def test_a_file_may_repeat_its_folder_but_not_contradict_it(save, tmp_path):
    save("y,p\n1.0,1\n1,0\n", "out/y=1/a.csv")
    assert evaluate("y", "p", data=tmp_path / "out").rows == 2
    save("y,p\n0,1\n", "out/y=1/b.csv")
    with pytest.raises(InputError, match=r"b\.csv:2. Its folder says 1"):
        evaluate("y", "p", data=tmp_path / "out")


def test_a_linked_folder_is_refused_but_linked_files_are_read(save, tmp_path):
    cached = save("y,p\n1,1\n")
    for day in "12":
        (tmp_path / f"out/day={day}").mkdir(parents=True)
        (tmp_path / f"out/day={day}/a.csv").symlink_to(cached)
    assert evaluate("y", "p", data=tmp_path / "out").rows == 2
    (tmp_path / "out/latest").symlink_to("day=2")
    with pytest.raises(InputError, match="would count twice"):
        evaluate("y", "p", data=tmp_path / "out")


def test_a_link_back_up_adds_no_rows(save, tmp_path):
    save("y,p\n1,1\n", "out/day=1/a.csv")
    (tmp_path / "out/day=1/all").symlink_to("..")
    assert evaluate("y", "p", data=tmp_path / "out").rows == 1


def test_a_link_to_another_file_of_the_folder_is_refused(save, tmp_path):
    save("y,p\n1,1\n", "out/a.csv")
    (tmp_path / "out/latest.csv").symlink_to("a.csv")
    with pytest.raises(InputError, match=r"latest.csv is a link to .*a.csv, whose rows would count twice"):
        evaluate("y", "p", data=tmp_path / "out")


def test_a_glob_may_spell_out_a_hidden_name(save, tmp_path):
    for run in ("a", "b", "_temporary_copy"):
        save("y,p\n1,1\n", f"runs/{run}/_predictions.csv")
    assert evaluate("y", "p", data=tmp_path / "runs/*/_predictions.csv").rows == 2


def test_weights_too_small_to_square_are_refused(save):
    with pytest.raises(InputError, match="Rescale the weights"):
        evaluate("y", "p", sample_weight="w", data=save("y,p,w\n1,1,1e-200\n0,1,1e-200\n"))


@pytest.mark.parametrize("path", ["./out/p.csv", "out/*.csv", "out"])
def test_a_file_is_not_its_own_baseline_under_another_name(path, save, configure):
    save(CLEAN, "out/p.csv")
    data = f"{{path: out/p.csv, y_true: y, y_pred: p, baseline: {{path: '{path}'}}}}"
    with pytest.raises(ConfigError, match="with themselves"):
        configure(f"models: {{m: {{data: {data}, gates: {{f1: {{max_regression: 0}}}}}}}}")


def test_encoding_separator_and_decimal_can_be_set(save, configure, tmp_path):
    save("é~p\n1.234,5~1.234\n".encode("cp1252"))
    data = "{path: p.csv, y_true: é, y_pred: p, encoding: cp1252, sep: '~', decimal: ','}"
    model = configure(f"models: {{m: {{data: {data}, gates: {{mae: 1}}}}}}").model("m")
    assert check_files(model, tmp_path).result.gates[0].value == 0.5


RESAVINGS = [
    {},
    {"sep": ";", "decimal": ",", "encoding": "utf-8-sig", "lineterminator": "\r\n"},
    {"sep": "\t", "index": True},
    {"sep": "|", "quoting": csv.QUOTE_ALL},
]


@pytest.mark.parametrize("options", RESAVINGS)
def test_real_files_gated_from_yaml_alone(options, real_data, project):
    for name in ("sms_results.csv", "hpc_cv.csv"):
        table = pd.read_csv(real_data / name)
        table.to_csv(project.path / name, **{"index": False} | options)
    project.write(
        "modelgate.yaml",
        """
        models:
          hpc:
            data: {path: hpc_cv.csv, y_true: obs, y_pred: pred, y_score: {VF: VF, F: F, M: M, L: L}}
            gates: {accuracy: 0.7}
          spam:
            pos_label: spam
            data: {path: sms_results.csv, y_true: actual_type, y_pred: predict_type, y_score: prob_spam}
            gates: {recall: 0.8}
        """,
    )
    project.run(status=0)
    compared = 0
    for case in pd.read_json(real_data / "expected.json", precise_float=True).itertuples():
        check = dict(zip(["hpc_cv.csv", "sms_results.csv"], project.report["checks"], strict=True)).get(
            case.file
        )
        if check and case.options in ({"pos_label": "spam"}, {"average": "macro"}, {}):
            for name, expected in case.metrics.items():
                assert check["metrics"][name]["value"] == pytest.approx(expected, rel=1e-9), name
                compared += 1
    assert compared > 20
