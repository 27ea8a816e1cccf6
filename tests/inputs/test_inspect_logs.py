"""Logs of Inspect, in each of the forms that it writes."""

import json
import sys
from functools import partial, reduce
from operator import getitem

import pytest

from pytest_modelgate import GateFailure, InputError, assert_metric, evaluate
from pytest_modelgate._data.readers import inspect_log
from pytest_modelgate._data.readers.inspect_log import zipfile

if sys.version_info >= (3, 14):
    from compression import zstd
else:
    from backports import zstd

FORMS = ["json", "deflate", "zstd", "chunked"]


def sample(name, value="C", epoch=1, **fields):
    """Return a sample of an Inspect log, with two scorers."""
    scores = {"match": {"value": value}, "rubric": {"value": {"safe": "P"}}}
    return {"id": name, "epoch": epoch, "scores": scores, "metadata": {"topic": f"t{name}"}, **fields}


@pytest.fixture(params=FORMS)
def log(request, tmp_path):
    """Return a function that writes samples as a log. The test runs once for each format of log."""

    def write(samples, name="new.eval", **header):
        header = {"status": "success", "eval": {}, "results": {"total_samples": len(samples)}, **header}
        if request.param == "json":
            (tmp_path / name).write_text(json.dumps({**header, "samples": samples}, indent=2))
            return tmp_path / name
        packing = zipfile.ZIP_DEFLATED if request.param == "deflate" else zipfile.ZIP_ZSTANDARD
        with zipfile.ZipFile(tmp_path / name, "w", packing) as archive:
            archive.writestr("_journal/start.json", "{}")
            for fields in map(dict, samples):
                member = f"samples/{fields['id']}_epoch_{fields['epoch']}"
                if request.param == "chunked":
                    archive.writestr(f"{member}/metadata.json", json.dumps(fields.pop("metadata")))
                    archive.writestr(f"{member}/events/0.json", "[]")
                    member += "/sample"
                archive.writestr(f"{member}.json", json.dumps(fields))
            if header["status"] != "started":
                archive.writestr("header.json", json.dumps(header))
        return tmp_path / name

    return write


@pytest.fixture
def gate(gate_files):
    """Return ``gate_files`` for a model with the value ``match``."""
    return partial(gate_files, model="values: {match: higher}")


def test_scores_are_the_numbers_that_inspect_makes_of_them(log, gate):
    scores = ["C", "P", "I", "N", "Yes", "false", True, 0.25, "0.75"]
    log([sample(at, score) for at, score in enumerate(scores)])
    result = gate("path: new.eval", "match: {min: 0, by: metadata.topic}")
    assert [gate.value for gate in result.gates] == [1, 0.5, 0, 0, 1, 0, 1, 0.25, 0.75]


def test_a_log_is_read_from_python_with_its_samples_as_groups(log):
    scores = {(name, epoch): "CI"[name < 3] for name in range(10) for epoch in (1, 2, 3)}
    path = log([sample(name, score, epoch) for (name, epoch), score in scores.items()])
    ours = evaluate(values={"match": "match", "safe": "rubric.safe"}, data=path).metrics
    plain = evaluate(
        values={"match": [score == "C" for score in scores.values()]}, groups=[name for name, _ in scores]
    )
    assert (ours["match"].low, ours["safe"].value) == (pytest.approx(plain.metrics["match"].low), 0.5)


def test_two_logs_pair_by_id_and_epoch(log, gate):
    keys = [(name, epoch) for name in ("a", "b/c") for epoch in (1, 2)]
    log([sample(name, "C", epoch) for name, epoch in reversed(keys)], "old.eval")
    log([sample(name, "I" if (name, epoch) == ("a", 2) else "C", epoch) for name, epoch in keys], "new.json")
    result = gate("path: new.json, format: inspect, baseline: {path: old.eval}", "match: {max_regression: 0}")
    assert (result.passed, list(result.broken.ids)) == (False, ["a|2"])


@pytest.mark.parametrize(
    ("second", "header", "message"),
    [
        (sample(2), {"status": "cancelled"}, "did not finish: its status is 'cancelled'"),
        (sample(2), {"status": "started"}, "did not finish"),
        (sample(2), {"results": {"total_samples": 3}}, "holds 2 samples of 3"),
        (sample(2, error={"message": "boom"}), {}, "sample 1 .*: .* an error. No row"),
        (sample(2, invalidation={"author": "x"}), {}, "invalidated"),
        (sample(2, scores=None), {}, "missing value, at new.eval, sample 1 "),
        (sample(2, float("nan")), {}, "missing value, at new.eval, sample 1 "),
        (sample(2, "good"), {}, "non-numeric value, at new.eval, sample 1 "),
    ],
)
def test_a_log_that_lacks_a_score_is_refused(second, header, message, log, gate):
    log([sample(1), second], **header)
    with pytest.raises(InputError, match=message):
        gate("path: new.eval", "match: 0")


def test_a_log_that_was_cut_short_is_refused(log, gate):
    path = log([sample(1)])
    path.write_bytes(path.read_bytes()[:-30])
    with pytest.raises(InputError, match=r"cannot be read as a log|not one JSON document"):
        gate("path: new.eval", "match: 0")


@pytest.mark.parametrize("log", ["json"], indirect=True)
class TestLimit:
    @pytest.fixture(autouse=True)
    def cut(self, log):
        for name in ("new.eval", "old.eval"):
            samples = [sample(number, epoch=epoch) for number in range(10) for epoch in (1, 2, 3, 4)]
            log(samples, name, eval={"dataset": {"samples": 40}, "config": {"limit": 10}})

    @pytest.mark.parametrize("gates", ["match: 0.5", "match: {min: 0.5, by: metadata.topic, min_rows: 4}"])
    def test_a_log_that_a_limit_cut_fails_and_gives_the_line_to_add(self, gates, gate):
        result = gate("path: new.eval", gates)
        assert not result.passed
        assert "new.eval holds 10 of its dataset's 40 samples" in result.gates[0].message
        assert "'min_rows: 40'" in result.gates[0].message

    def test_it_fails_a_helper_too(self, tmp_path):
        with pytest.raises(GateFailure, match="10 of its dataset's 40 samples"):
            assert_metric("match", values={"match": "match"}, data=tmp_path / "new.eval", min=0.5)

    def test_min_rows_or_a_baseline_declares_its_size(self, gate):
        assert gate("path: new.eval", "match: {min: 0.5, min_rows: 40}").passed
        assert not gate("path: new.eval", "match: {min: 0.5, min_rows: 160}").passed
        assert gate("path: new.eval, baseline: {path: old.eval}", "match: {max_regression: 0}").passed

    def test_a_limit_that_cuts_nothing_needs_neither(self, log, gate):
        log([sample(1), sample(2)], eval={"dataset": {"samples": 2}, "config": {"limit": 10}})
        assert gate("path: new.eval", "match: 0.5").passed


def test_a_key_may_have_dots(log):
    usage = {
        "qwen2": {"total_tokens": 1},
        "ollama/qwen2.5": {"total_tokens": 2},
        "qwen2.5": {"total_tokens": 3},
    }
    columns = {f"tokens_{at}": f"model_usage.{model}.total_tokens" for at, model in enumerate(usage)}
    metrics = evaluate(values=columns, data=log([sample(1, model_usage=usage)])).metrics
    assert [metrics[name].value for name in columns] == [1, 2, 3]


def test_half_of_an_emoji_does_no_harm(log, gate):
    log([sample(1, output={"completion": "cut \ud83d"})])
    assert gate("path: new.eval", "match: 1").passed


@pytest.mark.parametrize("damage", [None, 7, 1.5, "SECRET", [], [["SECRET"]], {"SECRET": 1}])
@pytest.mark.parametrize("log", ["json"], indirect=True)
def test_a_damaged_log_that_is_still_json_gives_a_result_or_an_error(damage, log, gate):
    path = log([sample(1), sample(2)], eval={"task": "t", "dataset": {"samples": 2}})
    whole = path.read_text()
    paths = ["status", "eval", "eval.task", "eval.dataset", "eval.dataset.samples", "results", "samples"]
    paths += ["results.total_samples", "samples.0"]
    paths += [f"samples.0.{key}" for key in ("id", "epoch", "scores", "scores.match", "scores.match.value")]
    outcomes = {}
    for dotted in paths:
        *parents, last = (int(key) if key.isdigit() else key for key in dotted.split("."))
        document = json.loads(whole)
        reduce(getitem, parents, document)[last] = damage
        path.write_text(json.dumps(document))
        try:
            outcomes[dotted] = gate("path: new.eval", "match: 0").rows
        except InputError as error:
            outcomes[dotted] = str(error)
    assert all(outcome == 2 or "new.eval" in outcome for outcome in outcomes.values())
    assert "SECRET" not in str(outcomes)


@pytest.mark.parametrize("log", ["zstd"], indirect=True)
class TestArchive:
    @pytest.mark.parametrize("limit", ["LARGEST_LOG", "LARGEST_DOCUMENT"])
    def test_a_log_that_unpacks_beyond_a_limit_is_refused(self, limit, log, gate, monkeypatch):
        monkeypatch.setattr(inspect_log, limit, 10_000)
        log([sample(1, events=["x" * 10_000])])
        with pytest.raises(InputError, match="which is the limit"):
            gate("path: new.eval", "match: 0")

    @pytest.mark.filterwarnings("ignore:Duplicate name")
    def test_the_later_record_of_a_sample_counts(self, log, gate):
        log([sample(1, "I", error={"message": "boom"}), sample(1, "C")], results={"total_samples": 1})
        assert gate("path: new.eval", "match: 0").gates[0].value == 1

    def test_a_sample_may_be_packed_in_several_frames(self, log, gate, monkeypatch):
        class FrameForEachByte:
            def compress(self, data):
                return b"".join(zstd.compress(bytes([byte])) for byte in data)

            def flush(self):
                return b""

        monkeypatch.setattr(zipfile, "_get_compressor", lambda *_: FrameForEachByte())
        path = log([sample(1), sample(2, "I")])
        assert gate("path: new.eval", "match: 0").gates[0].value == 0.5
        path.write_bytes(path.read_bytes().replace(zstd.compress(b"I"), zstd.compress(b"C")))
        with pytest.raises(InputError, match="it is damaged"):
            gate("path: new.eval", "match: 0")

    def test_the_folder_of_an_eval_set_is_read_whole_or_by_task(self, log, gate, save):
        for name in ("logs.json", "eval-set.json", ".eval-set-id"):
            save("{}", f"logs/{name}")
        data = "path: logs, format: inspect"
        log([sample(1), sample(2)], "logs/a.eval", eval={"task": "add", "model": "m"})
        assert gate(data, "match: 0").rows == 2
        log([sample(1, "I")], "logs/b.eval", eval={"task": "multiply", "model": "m"})
        assert [each.value for each in gate(data, "match: {min: 0, by: task}").gates] == [1, 0]
        assert gate("path: logs/*.eval", "match: 0").rows == 3
        log([sample(1, scores={"judge": {"value": 1}})], "logs/c.eval", eval={"task": "write", "model": "m"})
        assert gate(data + ", where: {task: [add, multiply]}", "match: 0").rows == 3
        with pytest.raises(InputError, match=r"no row of logs has task=ad, "):
            gate(data + ", where: {task: ad}", "match: 0")

    def test_a_folder_of_logs_must_name_its_format_or_epochs_would_count_as_samples(
        self, log, gate, tmp_path
    ):
        (tmp_path / "logs").mkdir()
        log([sample(1)], "logs/a.eval")
        with pytest.raises(InputError, match="Name the format"):
            gate("path: logs", "match: 0")
        assert gate("path: logs, format: inspect", "match: 0").rows == 1


@pytest.mark.parametrize(
    ("name", "scorer", "rows", "accuracy"),
    [("popularity.eval", "match", 10, 0.8), ("security_guide.json.gz", "model_graded_fact", 3, 1)],
)
def test_real_logs_give_the_accuracy_that_they_state(name, scorer, rows, accuracy, real_data, gate):
    result = gate(
        f"path: '{real_data}/inspect_{name}', format: inspect, values: {{match: {scorer}}}",
        f"match: {{min: 0, min_rows: {rows}}}",
    )
    assert (result.rows, result.gates[0].value) == (rows, pytest.approx(accuracy))
