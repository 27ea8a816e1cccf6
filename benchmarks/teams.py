"""How often gates fail under retraining, over many updates, by slice in groups, and in a search. Seeded.

Run: python -m benchmarks.teams [runs] [words in the names of the cases to run]
"""

import base64
import sys
import tempfile
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from pathlib import Path

import numpy as np

from pytest_modelgate import Predictions
from pytest_modelgate._baselines.folder import write_baseline
from pytest_modelgate._data.predictions import as_predictions
from pytest_modelgate._gates.examine import examine
from pytest_modelgate._run import Run
from pytest_modelgate._spec.model import Model

from .kinds import NO_LOSS, gates_of, has_failed, verdicts
from .worlds import grouped_classes

ROWS = 20_000
SEED_SPREAD = 1 / 300
COLUMNS = [f"c{number}" for number in range(10)]


def sliced_groups(random, within):
    new, old = grouped_classes(random, 50)
    slices = {"slice": random.integers(5, size=len(new["groups"])) if within else new["groups"] % 5}
    gates = gates_of("accuracy", NO_LOSS | {"by": "slice"})
    return has_failed(*verdicts(gates, Predictions(**new, slices=slices), Predictions(**old)))


def recipe(random):
    """Trains on one test set. Rows are surely right, surely wrong, or, in 12%, as the seed has it."""
    truth, kinds = random.integers(2, size=ROWS), random.choice([0.0, 0.5, 1.0], ROWS, p=[0.84, 0.12, 0.04])
    # The rows' own luck moves accuracy by 0.12 of a point, and the seed's by the rest.
    spread = (SEED_SPREAD**2 - 0.12 * 0.25 / ROWS) ** 0.5

    def train(runs, drop=0.0):
        chances = (
            np.where(kinds == 0.5, 0.5 + random.normal(drop, spread) / 0.12, kinds) for _ in range(runs)
        )
        trained = [Predictions(truth, truth ^ (random.random(ROWS) < each)) for each in chances]
        return as_predictions(trained, "runs", as_scores=False)

    return train


def retrained(random, stored, drop=0.0, new=1):
    train = recipe(random)
    return has_failed(*verdicts(gates_of("accuracy", NO_LOSS), train(new, drop), train(stored)))


def updated(random, updates):
    """The share of ten new trainings that fail, after so many updates with five runs each."""
    train, gates = recipe(random), gates_of("accuracy", NO_LOSS)
    with tempfile.TemporaryDirectory() as name:

        def check(runs, update):
            run = Run(Path(name), None, Path(name), update, frozenset(), None, False)
            return examine(Model("m", tuple(gates)), gates, train(runs), run=run)

        for _ in range(1 + updates):
            if (wish := check(5, update=True).recording)["action"] == "write":
                write_baseline(Path(name), "m", wish["summary"], base64.b64decode(wish["predictions"]))
        return np.mean([not check(1, update=False).result.passed for _ in range(10)])


def searched(random, drop=0.0, is_grouped=False, first=False):
    """Ten columns of five values.

    The models disagree on 6% of the rows, and the drop is in one pair's slice.
    """
    groups = random.integers(400, size=ROWS)
    slices = {name: random.integers(5, size=ROWS) for name in COLUMNS}
    lean = np.zeros(ROWS)
    if is_grouped:  # half of the columns describe the group, and each group favours one model
        slices |= {name: random.integers(5, size=400)[groups] for name in COLUMNS[:5]}
        lean = random.uniform(-0.03, 0.03, 400)[groups]
    truth, luck = random.integers(2, size=ROWS), random.random(ROWS)
    is_hurt = (slices["c2"] == 1) & (slices["c7"] == 3)
    old = (luck < 0.07) | (luck > 0.97 + lean)
    new = luck < 0.1 + lean + drop * is_hurt
    test = Predictions(truth, truth ^ new, slices=slices, groups=groups if is_grouped else None)
    gates = gates_of("accuracy", {"max_regression": 0, "search": COLUMNS, "min_rows": 50})
    (results,) = verdicts(gates, test, Predictions(truth, truth ^ old))
    if not drop:
        return has_failed(results)
    return {"c2": 1, "c7": 3} in [result.slice for result in results[: 1 if first else None]]


# Each with what one run gives, and how many times fewer runs it gets, as it is slow.
CASES = {
    "Equal models, 5 slices of 10 groups each: runs that fail": (partial(sliced_groups, within=False), 1),
    "Equal models, 5 slices that cut across 50 groups: runs that fail": (
        partial(sliced_groups, within=True),
        1,
    ),
    "Retrained, against one stored run: runs that fail": (partial(retrained, stored=1), 1),
    "Retrained, against five stored runs: runs that fail": (partial(retrained, stored=5), 1),
    "The same, with a true drop of two points: runs that fail": (partial(retrained, stored=5, drop=0.02), 1),
    "Retrained three times, against three: runs that fail": (partial(retrained, stored=3, new=3), 1),
    "Retrained five times, against five: runs that fail": (partial(retrained, stored=5, new=5), 1),
    "Retrained, after the first recording of five runs: runs that fail": (partial(updated, updates=0), 8),
    "Retrained, after twenty more updates: runs that fail": (partial(updated, updates=20), 8),
    "A search, equal models: runs that fail": (searched, 4),
    "A search, equal models in 400 groups: runs that fail": (partial(searched, is_grouped=True), 4),
    "A search, a drop of ten points: named first": (partial(searched, drop=0.1, first=True), 8),
    "A search, a drop of six points: found": (partial(searched, drop=0.06), 4),
}


def rate(name, runs):
    random = np.random.default_rng(0)
    return float(np.mean([CASES[name][0](random) for _ in range(runs)]))


def main(runs="1000", *words):
    counts = {
        name: int(runs) // fewer for name, (_, fewer) in CASES.items() if all(word in name for word in words)
    }
    print("| Case | Runs | Share |\n|---|--:|--:|")
    with ProcessPoolExecutor() as pool:
        for name, share in zip(counts, pool.map(rate, counts, counts.values()), strict=True):
            print(f"| {name} | {counts[name]:,} | {share:.1%} |", flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
