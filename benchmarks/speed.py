"""Our time beside the peers', in one run, with a check that the answers agree.

Run: python -m benchmarks.speed [words in the names of the cases to run]
"""

import sys
import tempfile
from pathlib import Path

import numpy as np
import pytest
import rapidstats
from scipy.special import expit
from sklearn import metrics as sk

from pytest_modelgate import evaluate, metrics

from .timing import best_of, machine, shown, verdict

ROWS = 5_000_000
LABEL_METRICS = {
    "accuracy": sk.accuracy_score,
    "precision": sk.precision_score,
    "recall": sk.recall_score,
    "f1": sk.f1_score,
    "kappa": sk.cohen_kappa_score,
    "mcc": sk.matthews_corrcoef,
}
SCORE_METRICS = {
    "roc_auc": sk.roc_auc_score,
    "average_precision": sk.average_precision_score,
    "log_loss": sk.log_loss,
    "brier": sk.brier_score_loss,
}
REGRESSION_METRICS = {
    "mse": sk.mean_squared_error,
    "rmsle": sk.root_mean_squared_log_error,
    "mae": sk.mean_absolute_error,
    "mape": lambda y, p: 100 * sk.mean_absolute_percentage_error(y, p),
    "r2": sk.r2_score,
    "max_error": sk.max_error,
}


def classifier(rows):
    random = np.random.default_rng(0)
    truth = (random.random(rows) < 0.3).astype(np.int64)
    scores = expit(random.normal(size=rows) + 2 * truth - 1.4)
    return truth, (scores >= 0.5).astype(np.int64), scores


def values(result, names):
    return [result.metrics[name].value for name in names]


def each_of(functions, *columns):
    return [function(*columns) for function in functions.values()]


def pytest_run(folder, truth, predicted, scores):
    """A whole pytest session in this process, from reading the YAML file to writing the three reports."""
    names = [*LABEL_METRICS, *SCORE_METRICS]
    gates = ", ".join(f"{name}: {0.9 if name in ('log_loss', 'brier') else 0.1}" for name in names)
    (folder / "modelgate.yaml").write_text(f"models: {{m: {{gates: {{{gates}}}}}}}")
    (folder / "test_it.py").write_text("def test(modelgate, check): check(modelgate)")
    found = []

    class Columns:
        @pytest.fixture
        def check(self):
            return lambda gate: found.extend(values(gate.check("m", truth, predicted, y_score=scores), names))

    options = ["--disable-plugin-autoload", "-p", "pytest_modelgate._plugin.hooks", "-p", "no:terminal"]
    assert pytest.main([str(folder), *options], [Columns()]) == 0
    assert (folder / "modelgate-report" / "report.html").exists()
    return found


def cases(folder):
    """The work, our call, and each peer's name, call and target."""
    y, p, s = classifier(ROWS)
    yield (
        "`recall`, 5M integer labels",
        lambda: metrics.recall(y, p),
        ("scikit-learn", lambda: sk.recall_score(y, p), 25),
        ("rapidstats", lambda: rapidstats.metrics.confusion_matrix(y, p).tpr, 1),
    )
    for kind, dtype in [("Python strings", object), ("a NumPy text array", str)]:
        texts = [np.array(["ham", "spam"], dtype)[column[:500_000]] for column in (y, p)]
        yield (
            f"`recall`, 500k text labels, as {kind}",
            lambda texts=texts: metrics.recall(*texts, pos_label="spam"),
            ("scikit-learn", lambda texts=texts: sk.recall_score(*texts, pos_label="spam"), 25),
        )
    yield (
        "`evaluate` with intervals, 5M labels",
        lambda: values(evaluate(y, p), LABEL_METRICS),
        ("six scikit-learn metrics", lambda: each_of(LABEL_METRICS, y, p), 100),
    )
    yield (
        "`roc_auc`, 5M scores",
        lambda: metrics.roc_auc(y, s),
        ("scikit-learn", lambda: sk.roc_auc_score(y, s), 5),
        ("rapidstats", lambda: rapidstats.metrics.roc_auc(y, s), 0.9),
    )
    actual = np.random.default_rng(1).gamma(3, 10, ROWS)
    guess = actual * (0.6 + s)
    yield (
        "`rmse`, 5M rows",
        lambda: metrics.rmse(actual, guess),
        ("scikit-learn", lambda: sk.root_mean_squared_error(actual, guess), 1),
    )
    yield (
        "`evaluate` with intervals, 5M regression rows",
        lambda: values(evaluate(actual, guess), REGRESSION_METRICS),
        ("six scikit-learn metrics", lambda: each_of(REGRESSION_METRICS, actual, guess), 0.33),
    )

    def bootstrap():
        low, _, high = rapidstats.Bootstrap(1000, seed=0).confusion_matrix(y[:100_000], p[:100_000]).mcc
        return pytest.approx([low, high], abs=1e-3)  # two sets of random draws agree no closer

    def intervals():
        mcc = evaluate(y[:100_000], p[:100_000]).metrics["mcc"]
        return [mcc.low, mcc.high]

    yield (
        "Intervals of all label metrics, 100k rows",
        intervals,
        ("rapidstats, 1,000 resamples", bootstrap, 100),
    )
    y1, p1, s1 = (column[:1_000_000] for column in (y, p, s))
    yield (
        "A pytest run on 1M scored rows: ten gates, intervals, reports",
        lambda: pytest_run(folder, y1, p1, s1),
        (
            "scikit-learn, the ten values",
            lambda: each_of(LABEL_METRICS, y1, p1) + each_of(SCORE_METRICS, y1, s1),
            3,
        ),
    )


def main(*words):
    print(machine())
    print("\n| Work | Ours | Peer | Its time | Ratio | Target | |\n|---|--:|---|--:|--:|--:|---|")
    with tempfile.TemporaryDirectory() as folder:
        for work, ours, *peers in cases(Path(folder)):
            if not all(word in work for word in words):
                continue
            for peer, call, target in peers:
                (mine, theirs), (answer, expected) = best_of(ours, call)
                expected = (
                    pytest.approx(expected, rel=1e-9) if isinstance(expected, (float, list)) else expected
                )
                assert answer == expected, f"{work}: we give {answer}, and {peer} gives {expected}"
                ratio = theirs / mine
                cells = [
                    work,
                    shown(mine),
                    peer,
                    shown(theirs),
                    f"{ratio:,.{int(ratio < 20)}f}x",
                    f"{target}x",
                ]
                print(f"| {' | '.join(cells)} | {verdict(ratio >= target)} |", flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
