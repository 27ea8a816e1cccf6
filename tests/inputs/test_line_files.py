"""The formats ``lines`` and ``conll``."""

import gzip

import jiwer
import pytest
import sacrebleu

from pytest_modelgate import ConfigError, InputError, evaluate

REFERENCES = ["the cat sat on the mat", '"Hello" he said', "#N/A", "1e3", "a, b; c d", "good bye"]
OUTPUTS = ["the cat sat on a mat", "Hello he said", "#N/A", "1000", "", "good bye"]
LINES = "path: new.txt, format: lines, truth: {path: ref.txt}"


def lines(texts, ending="\n"):
    return "".join(text + ending for text in texts)


@pytest.mark.parametrize(
    "saved",
    [
        lines,
        "\n".join,
        lambda texts: "\ufeff" + lines(texts, " \r\n"),
        lambda texts: lines(texts, "\r"),
    ],
    ids=["clean", "no last ending", "windows", "old mac"],
)
def test_lines_give_the_values_of_sacrebleu_and_jiwer(save, gate_files, saved):
    save(lines(REFERENCES), "ref.txt")
    save(saved(OUTPUTS), "new.txt")
    result = gate_files(LINES, "chrf: 2, wer: 0.9")
    assert result.rows == 6
    assert result.gates[0].value == pytest.approx(sacrebleu.corpus_chrf(OUTPUTS, [REFERENCES]).score)
    assert result.gates[1].value == pytest.approx(jiwer.wer(REFERENCES, OUTPUTS))


def test_only_a_line_feed_ends_a_line(save, gate_files):
    save("a\rb\nc d\ne\n", "ref.txt")
    save(gzip.compress("a b\nc\u2028d\ne\n".encode()), "new.txt.gz")
    result = gate_files(LINES.replace("new.txt", "new.txt.gz"), "chrf: 2")
    assert (result.rows, result.gates[0].value) == (3, 100)


@pytest.mark.parametrize(
    ("role", "outputs", "message"),
    [
        ("new", OUTPUTS[:5], r"new.txt has 5 lines, but its truth \S*ref.txt has 6\. .* nothing\.$"),
        ("new", [*OUTPUTS, ""], "has 7 lines, .* ends in an empty line"),
        ("new", [], "new.txt has 0 lines"),
        ("old", OUTPUTS[:1], "old.txt has 1 line, but its truth"),
    ],
)
def test_files_of_unequal_length_are_refused(save, gate_files, role, outputs, message):
    for name, texts in {"ref": REFERENCES, "new": OUTPUTS, "old": OUTPUTS, role: outputs}.items():
        save(lines(texts), f"{name}.txt")
    with pytest.raises(InputError, match=message):
        gate_files(LINES + ", baseline: {path: old.txt}", "chrf: {max_regression: 0}")


def test_a_baseline_of_lines_is_judged_by_the_same_truth(save, gate_files):
    for name, texts in {"ref.txt": REFERENCES, "new.txt": OUTPUTS, "old.hyp": REFERENCES}.items():
        save(lines(texts), name)
    (gate,) = gate_files(LINES + ", baseline: {path: old.hyp}", "chrf: {max_regression: 0}").gates
    assert gate.value == pytest.approx(100 - sacrebleu.corpus_chrf(OUTPUTS, [REFERENCES]).score)


def test_lines_may_be_labels_or_numbers(save, gate_files):
    save("1\n0\n1\n1\n", "ref.txt")
    save("1\n1\n0\n1\n", "new.txt")
    assert gate_files(LINES, "recall: 0.1").gates[0].value == pytest.approx(2 / 3)
    assert gate_files(LINES, "mae: 9").gates[0].value == 0.5


def test_lines_need_one_file_on_each_side(save, gate_files):
    for name in ("ref.txt", "ref2.txt", "new.txt"):
        save("a\n", name)
    with pytest.raises(ConfigError, match="format lines has its truth in another file"):
        gate_files("path: new.txt, format: lines", "chrf: 2")
    with pytest.raises(InputError, match="matches several files, but format lines takes one"):
        gate_files("path: new.txt, format: lines, truth: {path: 'ref*.txt'}", "chrf: 2")


# Of the true entities Ann Lee, Oslo and Acme, it finds the first. It also invents two.
CONLL = """\
-DOCSTART- -X- O O

Ann NNP B-PER B-PER
Lee NNP I-PER I-PER
# SYM O O
Oslo NNP B-LOC B-ORG


Acme NNP B-ORG O
-X- -X- O O
\xa0 SYM O I-ORG
"""


@pytest.mark.parametrize(
    "text",
    [CONLL, CONLL.replace(" ", "\t"), "\ufeff" + CONLL.replace("\n", " \r\n"), CONLL.strip("\n")],
    ids=["spaces", "tabs", "windows", "no last ending"],
)
def test_conll_counts_whole_entities(save, text):
    result = evaluate(data=save(text, "tags.conll"))
    assert result.rows == 3
    assert [result.metrics[name].value for name in ("precision", "recall")] == pytest.approx([1 / 3, 1 / 3])


def test_a_conll_token_may_hold_spaces_between_tabs(save, gate_files):
    save("in\tO\tO\nNew York\tB-LOC\tB-LOC\n", "tags.txt")
    with pytest.raises(InputError, match=r"tags.txt:2: this line has 4 fields, .* set 'sep: tab'"):
        gate_files("path: tags.txt, format: conll", "f1: 0.1")
    data = "path: tags.txt, format: conll, sep: tab, show: [tokens]"
    assert gate_files(data, "f1: 0.1").gates[0].value == 1


def test_the_start_of_a_document_is_no_token_whatever_the_separator(save, gate_files):
    save("-DOCSTART-;O;O\n\nAnn;B-PER;B-PER\n", "tags.txt")
    assert gate_files("path: tags.txt, format: conll, sep: ';'", "f1: 0.1").rows == 1


def test_a_conll_line_without_its_prediction_is_refused(save):
    with pytest.raises(
        InputError, match=r"tags.conll:2: this line has 3 fields, but the first token's has 4"
    ):
        evaluate(
            "true_tags",
            "predicted_tags",
            data=save("Ann B-NP B-PER B-PER\nLee I-NP I-PER\n", "tags.conll"),
            task="tagging",
        )


def test_conll_files_of_unequal_length_are_refused(save, gate_files):
    save(CONLL, "new.conll")
    save(CONLL + "\nBob NNP B-PER O\n", "old.conll")
    with pytest.raises(InputError, match=r"4 rows.* 3|3 rows.* 4"):
        gate_files("path: new.conll, baseline: {path: old.conll}", "f1: {max_regression: 0}")
