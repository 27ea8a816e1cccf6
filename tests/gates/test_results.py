"""Result objects outside a test: their changes, data frames, notebook view and pickling."""

import pickle

import numpy as np
import pandas as pd
import pytest

import pytest_modelgate
from pytest_modelgate import GateFailure, InputError, evaluate
from tests.support import right_in

HOURS = np.arange(96) // 4


def test_check_reads_a_stored_baseline_and_writes_none(record, session):
    session.baselines = session.root / "modelgate-baselines"
    record("accuracy: {max_regression: 0}", *right_in(8, 10))
    before, session.update, config = set(session.baselines.iterdir()), True, session.root / "modelgate.yaml"
    assert pytest_modelgate.check("m", *right_in(9, 10), config=config).gates[0].value == pytest.approx(-0.1)
    assert session.recorder.checks[-1]["recording"] is None
    with pytest.raises(GateFailure, match=r"0\.100 worse"):
        pytest_modelgate.check("m", *right_in(7, 10), config=config)
    assert set(session.baselines.iterdir()) == before


def test_a_change_is_candidate_minus_baseline_whichever_direction_is_better():
    changes = evaluate([1.5, 2, 4], [0.5, 1, 3], baseline=([1.5, 2, 4], [4.5, 5, 7])).changes
    assert [changes[name].value for name in ("mae", "bias")] == [1 - 3, -1 - 3]


@pytest.mark.parametrize("way", ["frame", "file", "batches"])
def test_a_frame_has_a_row_for_each_metric_and_slice(way, tmp_path):
    rows = pd.DataFrame({"v": np.arange(96.0), "hour": HOURS})
    rows.to_csv(path := tmp_path / "p.csv")
    data = {"frame": rows, "file": path, "batches": iter([rows[:50], rows[50:]])}[way]
    frame = evaluate(values="v", slices="hour", data=data).to_frame()
    assert list(frame) == ["metric", "slice", "value", "low", "high", "rows"]
    assert frame["slice"].tolist() == [None, *(f"hour={hour}" for hour in range(24))]
    assert frame["value"].tolist() == [47.5, *rows.groupby("hour")["v"].mean()]
    assert frame["rows"].tolist() == [96, *[4] * 24]


def test_a_notebook_shows_text_as_text(judge):
    page = judge("accuracy: {min: 0.1, by: s}", *right_in(8, 10), slices={"s": ["<b>"] * 10})._repr_html_()
    assert ("s=&lt;b&gt;" in page, ">0.800</td>" in page, "<b>" in page) == (True, True, False)


def test_a_result_can_be_pickled(judge):
    truth = np.arange(200_000) % 2  # so many scores that AUC is worked out only when it is read
    result = judge("accuracy: 0.5", truth, truth, y_score=truth * 0.5, slices={"s": truth})
    copy = pickle.loads(pickle.dumps(result))
    assert (copy, copy.metrics["auc"].value) == (result, 1)


def test_the_frame_names_the_rows_of_a_gate_with_where(judge):
    regions = ["north", "north", "south", "south", "south"]
    gates = "in_north: {metric: accuracy, min: 0.1, where: {region: north}}"
    frame = judge(gates, [0, 1, 1, 0, 1], [0, 0, 1, 0, 1], slices={"region": regions}).to_frame()
    rows = frame.query("metric == 'in_north'")[["slice", "value", "rows"]].drop_duplicates()
    assert rows.to_numpy().tolist() == [["region=north", 0.5, 2]]


def test_a_frame_is_refused_once_a_slices_array_is_overwritten(judge):
    shops = np.array([1, 1, 2, 2])
    result = judge("accuracy: 0.1", [0, 1, 1, 0], [0, 0, 1, 0], slices={"shop": shops})
    shops[:] = [1, 2, 1, 2]
    with pytest.raises(InputError, match="were changed after it"):
        result.to_frame()
