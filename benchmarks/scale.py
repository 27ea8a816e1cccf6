"""What a gate costs as rows, slices and classes grow, and what the plugin costs when idle.

Run: python -m benchmarks.scale [overheads | growth | limits]
It needs Linux or macOS.
"""

import re
import resource
import sys
import tempfile
import time
from pathlib import Path

import numpy as np

from pytest_modelgate import GateFailure, Predictions, assert_no_regression, evaluate
from pytest_modelgate._gates.examine import examine
from pytest_modelgate._spec.config import load_config

from .processes import PLUGIN, run
from .speed import classifier
from .timing import best_of, machine, shown, verdict

ROWS = 5_000_000
TIMED = ("-c", "import pytest, time; t = time.perf_counter(); pytest.main(); print(time.perf_counter() - t)")


def row(what, figure, target, is_met):
    print(f"| {what} | {figure} | {target} | {verdict(is_met)} |", flush=True)


def overheads(folder):
    (folder / "test_idle.py").write_text("def test(): pass")
    # Timed from inside, as the start of Python itself varies by more than the plugin costs.
    turns = [
        [float(run(folder, *plugin, program=TIMED).split()[-1]) for plugin in (PLUGIN, [])] for _ in range(60)
    ]
    idle, without = np.min(turns, axis=0)
    row(
        "Idle plugin, added to pytest's start",
        f"{shown(idle - without)}, on {shown(without)}",
        "10 ms",
        idle - without < 0.01,
    )
    for name, second in [("recall_at_least", "y"), ("rmse_below", "y + s"), ("auc_at_least", "s")]:
        (folder / "test_idle.py").write_text(
            f"import numpy as np, pytest, time\nfrom pytest_modelgate import assert_{name}\n"
            "s = np.random.default_rng(0).random(1000)\ny = (s > 0.7) ^ (np.arange(1000) % 9 == 0)\n"
            "@pytest.mark.parametrize('turn', range(21))\ndef test(turn):\n    start = time.perf_counter()\n"
            f"    assert_{name}(y, {second}, 0.7)\n    print('took', time.perf_counter() - start)\n"
        )
        first, *later = map(float, re.findall(r"took (\S+)", run(folder, *PLUGIN, "-s")))
        figure = f"{shown(np.median(later))}; the first call {shown(first)}"
        row(f"`assert_{name}` on 1,000 rows, in a test", figure, "20 ms", np.median(later) < 0.02)


def gated(folder, gates, *columns, **keywords):
    (folder / "modelgate.yaml").write_text(f"models: {{m: {{gates: {{{gates}}}}}}}")
    model = load_config(folder / "modelgate.yaml", "modelgate.yaml").model("m")
    return lambda: examine(model, model.gates, Predictions(*columns, **keywords)).result


def growth(folder):
    y, p, s = classifier(ROWS)
    work = {
        "recall": ("{min: 0, by: s}", (y, p), {}),
        "mcc": ("{min: 0, by: s}", (y, p), {}),
        "rmse": ("{max: 9, by: s}", (y + s, p + s), {}),
        "roc_auc": ("{min: 0, by: s}", (y,), {"y_score": s}),
    }
    thousand = np.random.default_rng(1).integers(1000, size=ROWS)
    for name, (gate, columns, keywords) in work.items():
        calls = [
            gated(folder, f"{name}: {gate}", *columns, **keywords, slices={"s": each})
            for each in (thousand * 0, thousand)
        ]
        (one, many), results = best_of(*calls)
        assert [len(result.gates) for result in results] == [1, 1000]
        row(
            f"`{name}`, 1,000 slices against one, 5M rows",
            f"{many / one:.1f}x ({shown(many)})",
            "5x",
            many <= 5 * one,
        )
    for name, columns in [
        ("labels", {"y_pred": p}),
        ("regression", {"y_pred": s, "y_true": y + s}),
        ("scores", {"y_score": s}),
    ]:
        large = {"y_true": y} | columns
        small = {key: column[: ROWS // 10] for key, column in large.items()}
        (few, many), _ = best_of(lambda small=small: evaluate(**small), lambda large=large: evaluate(**large))
        row(
            f"`evaluate` on {name}, 5M rows against 500k",
            f"{many / few:.1f}x ({shown(many)})",
            "12x",
            many <= 12 * few,
        )

    truth = thousand[:1_000_000]
    old, new = (
        np.where(s[start : start + len(truth)] < 0.7, truth, np.roll(truth, start + 1)) for start in (0, 99)
    )

    def compare():
        try:
            return assert_no_regression((truth, old), (truth, new), metric="f1")
        except GateFailure as failure:
            return failure.result

    (seconds,), _ = best_of(compare, least=1)
    row("1,000 classes with a baseline, 1M rows", shown(seconds), "seconds", seconds < 10)


def limits(folder):
    ids = np.arange(ROWS)
    bomb = "a0: &a0 [x]\n" + "".join(f"a{n + 1}: &a{n + 1} [{f'*a{n},' * 9}]\n" for n in range(15))

    def load(text):
        (folder / "bad.yaml").write_text(text)
        return lambda: load_config(folder / "bad.yaml", "bad.yaml")

    calls = {
        "5M classes": lambda: gated(folder, "accuracy: 0", ids, ids),
        "5M slices": lambda: gated(folder, "mae: {max: 1, by: s}", ids, ids, slices={"s": ids}),
        "5M crossed slices": lambda: gated(
            folder, "mae: {max: 1, by: [a, b]}", ids, ids, slices={"a": ids % 2500, "b": ids // 2500}
        ),
        "YAML of 50 MB": lambda: load("#" * 50_000_000),
        "YAML nested 400,000 deep": lambda: load("[" * 400_000),
        "YAML whose aliases make 9¹⁵ nodes": lambda: load(bomb),
    }
    before = resource.getrlimit(resource.RLIMIT_AS)
    for name, prepare in calls.items():
        call, start = prepare(), time.perf_counter()
        if sys.platform == "linux":
            in_use = int(Path("/proc/self/statm").read_text().split()[0]) * resource.getpagesize()
            resource.setrlimit(resource.RLIMIT_AS, (in_use + 300_000_000, before[1]))
        try:
            call()
        except ValueError:
            seconds = time.perf_counter() - start
            row(f"Refusing {name}, with 300 MB to spare", shown(seconds), "1 s", seconds < 1)
        else:
            sys.exit(f"{name} was not refused")
        finally:
            resource.setrlimit(resource.RLIMIT_AS, before)


def main(*names):
    print(f"{machine()}\n\n| What | Measured | At most | |\n|---|---|---|---|")
    for part in (overheads, growth, limits):
        if part.__name__ in names or not names:
            with tempfile.TemporaryDirectory() as folder:
                part(Path(folder))


if __name__ == "__main__":
    main(*sys.argv[1:])
