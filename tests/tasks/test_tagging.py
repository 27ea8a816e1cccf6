"""Entities, against seqeval and the published results of WNUT 2017."""

import os
from functools import partial

import numpy as np
import pytest
from seqeval import metrics as seqeval
from seqeval.metrics.sequence_labeling import precision_recall_fscore_support
from seqeval.scheme import BILOU

from pytest_modelgate import InputError, Predictions, evaluate, metrics

f1 = partial(metrics.f1, task="tagging")
NAMES = ["O", "B-PER", "I-PER", "B-LOC", "I-LOC"]
TRUTH = [["B-PER", "I-PER", "O"], ["B-LOC"], [], ["O", "B-LOC"]]
PREDICTED = [["B-PER", "O", "O"], ["B-LOC"], [], ["O", "I-LOC"]]  # TP 2, FP 1, FN 1


@pytest.mark.parametrize(
    ("system", "micro", "macro"),
    [
        ("uh_ritual", 0.418632, 0.315759),
        ("spinningbytes", 0.407777, 0.269844),
        ("drexel_cci", 0.263014, 0.149123),
    ],
)
def test_wnut_submissions_get_their_published_scores(real_data, system, micro, macro):
    of_file = partial(f1, "gold", system, data=real_data / "entities_wnut17.jsonl.gz")
    assert [of_file(), of_file(average="macro")] == pytest.approx([micro, macro], abs=5e-7)


@pytest.mark.parametrize("seed", range(12))
def test_invalid_tag_sequences_score_as_in_seqeval(seed, judge):
    random = np.random.default_rng(seed)
    tags = ["O", "O", *(f"{part}-{kind}" for part in "BIES"[: 2 + 2 * (seed % 2)] for kind in ("a", "b-c"))]
    truth = [random.choice(tags, random.integers(8)).tolist() for _ in range(40)]
    others = [*tags, "B-never", "I"]
    predicted = [
        [tag if random.random() < 0.7 else str(random.choice(others)) for tag in row] for row in truth
    ]
    scores = partial(precision_recall_fscore_support, truth, predicted, zero_division=0)
    for average in ("micro", "macro", "weighted"):
        ours = evaluate(truth, predicted, task="tagging", average=average).metrics
        values = [ours[name].value for name in ("precision", "recall", "f1")]
        assert values == pytest.approx(scores(average=average)[:3])
    assert metrics.fbeta(truth, predicted, task="tagging", beta=2) == pytest.approx(
        scores(average="micro", beta=2)[2]
    )
    report = seqeval.classification_report(truth, predicted, output_dict=True, zero_division=0)
    gates = judge("f1: {min: 0.01, per_class: true}", truth, predicted, model="task: tagging").gates
    assert {gate.label: gate.value for gate in gates} == pytest.approx(
        {name: report[name]["f1-score"] for name in ("a", "b-c")} | {"(other)": 0}
    )
    assert f1(truth, predicted, pos_label="a") == pytest.approx(report["a"]["f1-score"])


def padded(rows, padding):
    """Return rows of tags as an array of their numbers, with padding at both ends."""
    return np.array([[padding, *map(NAMES.index, row), *[padding] * (3 - len(row))] for row in rows])


def test_padded_numbers_meet_a_baseline_of_the_same_tags_as_text(judge, record):
    numbers, settings = (padded(TRUTH, -100), padded(PREDICTED, 1)), {"labels": NAMES, "ignore_label": -100}
    assert f1(*numbers, **settings) == pytest.approx(2 / 3)
    record("f1: {max_regression: 0}", TRUTH, PREDICTED, model="task: tagging")
    (gate,) = judge("f1: {max_regression: 0}", Predictions(*numbers, **settings), model="task: tagging").gates
    assert "is unchanged" in gate.message


def test_sentences_of_one_token_do_not_join_into_one_entity():
    truth, predicted = [["B-PER"], ["I-PER"], ["O"]], [["B-PER"], ["O"], ["O"]]
    batches = [{"y": truth[:2], "p": predicted[:2]}, {"y": truth[2:], "p": predicted[2:]}]
    assert f1(truth, predicted) == f1(np.array(truth), np.array(predicted)) == pytest.approx(2 / 3)
    assert f1("y", "p", data=batches) == pytest.approx(2 / 3)


def test_a_baseline_that_found_no_entity_can_be_stored_and_beaten(judge, record):
    gates, model = "f1: {min_improvement: 0.5}", "task: tagging"
    record(gates, TRUTH, [["O"] * len(row) for row in TRUTH], model=model)
    assert judge(gates, TRUTH, PREDICTED, model=model).gates[0].value == pytest.approx(2 / 3)


def test_with_no_entity_anywhere_f1_is_undefined():
    assert evaluate([["O", "O"]], [["O", "O"]], task="tagging").metrics["f1"].value is None


def test_sentences_without_entities_do_not_narrow_an_interval():
    few = [["B-PER", "O"]] * 5
    lows = [evaluate(rows, rows, task="tagging").metrics["f1"].low for rows in (few, few + [["O"]] * 900)]
    assert lows[0] == pytest.approx(lows[1], abs=0.1)
    assert lows[1] < 0.7


def test_a_baseline_pairs_the_sentences_that_it_shares(judge, record):
    gates, model = "f1: {max_regression: 0}", "task: tagging, min_shared: 0.5"
    record(gates, TRUTH, TRUTH, ids=list("abcd"), model=model)
    new = [*TRUTH, ["B-ORG"]], [*PREDICTED, ["O"]]
    assert judge(gates, *new, ids=list("abcde"), model=model).gates[0].value == pytest.approx(1 / 3)


@pytest.mark.parametrize(
    ("truth", "predicted", "words"),
    [
        ([["O"], ["O", "O"]], [["O"], ["O"]], "y_true has 2 tags but y_pred has 1 at row 1"),
        (["B-PER", "I-PER"], ["B-PER", "O"], "takes a list of tags for each sentence"),
        ([["NOUN", "O"]], [["O", "O"]], "y_true has text at token 0 of row 0 .* no tag"),
        ([["O", "O"]], [["O", "X-PER"]], "y_pred has text at token 1 of row 0"),
        ([["O", "O"]], [["O", float("nan")]], "y_pred has nan"),
        ([["O", "O"], None], [["O", "O"], []], "no list"),
        ([[0, -100]], [[0, 0]], "Name every number's tag in labels"),
        ([["O", "O"]], np.zeros((1, 2, 5)), "argmax"),
    ],
)
def test_bad_tags_are_refused(truth, predicted, words):
    with pytest.raises(InputError, match=words):
        f1(truth, predicted)


def test_bilou_tags_are_read_as_in_seqeval():
    truth = [["B-PER", "I-PER", "L-PER", "U-PER", "U-PER"], ["B-LOC", "L-LOC", "B-LOC", "L-LOC", "O"]]
    predicted = [["B-PER", "I-PER", "L-PER", "B-PER", "L-PER"], ["B-LOC", "L-LOC", "O", "U-LOC", "U-PER"]]
    assert f1(truth, predicted) == pytest.approx(
        seqeval.f1_score(truth, predicted, mode="strict", scheme=BILOU)
    )


PEOPLE, WITH_INVENTED = [["B-PER", "O"]] * 40, [["B-PER", "B-secret"], ["B-PER", "B-hidden"]] * 20


@pytest.mark.parametrize("rule", ["precision: {min: 0.9", "f1: {min: 0.9, min_rows: 30"])
def test_invented_entities_of_a_type_that_the_truth_lacks_break_a_gate_on_each_type(rule, judge, session):
    gates = judge(rule + ", per_class: true}", PEOPLE, WITH_INVENTED, model="task: tagging").gates
    assert [(gate.label, gate.value, gate.outcome) for gate in gates] == [
        ("PER", 1, "passed"),
        ("(other)", 0, "failed"),
    ]
    assert "secret" not in repr(session.recorder.checks[-1])


def test_an_invented_type_has_no_recall_and_keeps_a_name_that_labels_gives(judge):
    assert judge("recall: {min: 0.9, per_class: true}", PEOPLE, WITH_INVENTED, model="task: tagging").passed
    model = "task: tagging, labels: [O, B-PER, B-secret, B-hidden, B-unused]"
    gates = judge(
        "precision: {min: 0.9, per_class: true, min_rows: 10}", PEOPLE, WITH_INVENTED, model=model
    ).gates
    assert {gate.label: gate.outcome for gate in gates} == {
        "PER": "passed",
        "secret": "failed",
        "hidden": "failed",
        "unused": "skipped",
    }


def test_a_baseline_counts_each_invented_type_without_its_name(judge, record):
    gates, model = "f1: {max_regression: 0, average: macro}", "task: tagging"
    summary, content = record(gates, PEOPLE, WITH_INVENTED, model=model)
    assert b"secret" not in summary.encode() + content
    assert "is unchanged" in judge(gates, PEOPLE, WITH_INVENTED, model=model).gates[0].message
    assert judge(gates, PEOPLE, PEOPLE, model=model).gates[0].value == pytest.approx(1 / 3 - 1)
    assert judge("f1: {max_regression: 0, per_class: true}", PEOPLE, PEOPLE, model=model).passed


def test_a_change_has_the_same_interval_whichever_model_invents_the_entities():
    # Rows where only one of the models has a count are evidence about their difference too.
    truth = [["B-PER"]] * 100 + [["O"]] * 100
    inventing = [["B-PER"]] * 160 + [["O"]] * 40
    loss, gain = (
        evaluate(truth, new, baseline=(truth, old), task="tagging").changes["precision"]
        for new, old in [(inventing, truth), (truth, inventing)]
    )
    draws = np.random.default_rng(0).multinomial(200, [0.5, 0.3, 0.2], 4000)
    spread = np.std(draws[:, 0] / (draws[:, 0] + draws[:, 1]))
    assert (loss.value, gain.value) == pytest.approx((-0.375, 0.375))
    assert loss.high - loss.low == pytest.approx(gain.high - gain.low)
    assert loss.high - loss.low == pytest.approx(2 * 1.96 * spread, rel=0.1)


def test_recorded_sentences_are_judged_together(project):
    project.write("modelgate.yaml", "models: {ner: {task: tagging, gates: {f1: {min: 0.5, min_rows: 4}}}}")
    project.write(
        "test_it.py",
        f"""
        import pytest
        @pytest.mark.parametrize("row", {list(zip(TRUTH, PREDICTED, strict=True))})
        def test(modelgate, row): modelgate.record("ner", *row)
        """,
    )
    project.run(status=0)
    assert project.gates[0]["value"] == pytest.approx(2 / 3)


# Written for this test, and labelled by a language model.
SENTENCES = """
Marie/B-PER Curie/I-PER moved from Warsaw/B-LOC to Paris/B-LOC .
Siemens/B-ORG opened a plant near Munich/B-LOC last year .
The train to New/B-LOC York/I-LOC was late again .
Nelson/B-PER Mandela/I-PER spoke at the United/B-ORG Nations/I-ORG .
Nothing happened on that day .
Alan/B-PER Turing/I-PER worked in Manchester/B-LOC .
Toyota/B-ORG sells many cars in Canada/B-LOC and Brazil/B-LOC .
She met Ada/B-PER Lovelace/I-PER in London/B-LOC .
""".strip().splitlines()


@pytest.mark.skipif(not os.environ.get("USES_HUB"), reason="set USES_HUB=1 to download dslim/distilbert-NER")
def test_a_real_model_fails_its_gate_once_its_input_is_lower_cased(judge, record):
    from transformers import AutoModelForTokenClassification, AutoTokenizer

    tokenizer = AutoTokenizer.from_pretrained("dslim/distilbert-NER")
    network = AutoModelForTokenClassification.from_pretrained("dslim/distilbert-NER")
    labels = [network.config.id2label[number] for number in range(network.config.num_labels)]
    words = [[token.partition("/")[0] for token in line.split()] for line in SENTENCES]
    tags = [[token.partition("/")[2] or "O" for token in line.split()] for line in SENTENCES]

    def predictions(change):
        """Return tensors as a trainer has them, and seqeval's F1. Only a word's first piece has its tag."""
        inputs = tokenizer(
            [list(map(change, row)) for row in words],
            is_split_into_words=True,
            padding=True,
            return_tensors="pt",
        )
        predicted = network(**inputs).logits.argmax(-1)
        truth, by_word = predicted.new_full(predicted.shape, -100), []
        for row, own in enumerate(tags):
            starts = [inputs.word_ids(row).index(word) for word in range(len(own))]
            truth[row, starts] = truth.new_tensor(list(map(labels.index, own)))
            by_word.append([labels[number] for number in predicted[row, starts]])
        return Predictions(truth, predicted, labels=labels, ignore_label=-100), seqeval.f1_score(
            tags, by_word
        )

    (cased, old), (lowered, new) = predictions(str), predictions(str.lower)
    gates = "f1: {min: 0.8, max_regression: 0.02}"
    record(gates, cased, model="task: tagging")
    assert judge(gates, cased, model="task: tagging").passed
    level, change = judge(gates, lowered, model="task: tagging").gates
    assert [level.value, change.value] == pytest.approx([new, old - new])
    assert change.outcome == "failed"


@pytest.mark.parametrize(
    ("truth", "predicted", "settings"),
    [
        (["B-PER", "O"], ["B-PER", "B-PER"], {"ignore_label": "O"}),
        ([1, 0], [1, 1], {"ignore_label": 0, "labels": ["O", "B-PER"]}),
    ],
)
def test_ignore_label_cannot_hide_invented_entities(truth, predicted, settings):
    with pytest.raises(InputError, match="is the tag O"):
        metrics.precision([truth] * 2, [predicted] * 2, task="tagging", **settings)


@pytest.mark.parametrize("ignored", [2, "B-MISC"])
@pytest.mark.parametrize("spelling", [[0, 1, 2], ["O", "B-PER", "B-MISC"]])
def test_a_tag_is_ignored_by_its_name_or_by_its_number(ignored, spelling):
    truth, predicted = np.take(spelling, [[[1, 0, 2], [1, 0, 0]], [[1, 0, 1], [1, 0, 0]]]).tolist()
    settings = {"task": "tagging", "labels": ["O", "B-PER", "B-MISC"], "ignore_label": ignored}
    assert metrics.f1(truth, predicted, **settings) == 1
