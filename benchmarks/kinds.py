"""Coverage and false alarms with groups, and for each kind of model. Seeded.

Run: python -m benchmarks.kinds [runs] [names of tables]
"""

import sys
from concurrent.futures import ProcessPoolExecutor
from functools import cache

import numpy as np

from pytest_modelgate import Predictions, register_metric
from pytest_modelgate._gates.evidence import gather
from pytest_modelgate._gates.inputs import resolve
from pytest_modelgate._metrics.catalogue import find_metric
from pytest_modelgate._metrics.options import Options
from pytest_modelgate._metrics.values import value_metric
from pytest_modelgate._spec.gates import build_gates, natural_rule
from pytest_modelgate._spec.model import Model
from pytest_modelgate._spec.settings import GATE, parse_arguments

from .worlds import TABLES, cost

DECLARED = {
    name: value_metric(name, way)
    for name, way in [("correct", "higher"), ("grade", "higher"), ("latency", "lower")]
}
NO_LOSS = {"max_regression": 0, "if_unsure": "pass"}


def gates_of(name, settings):
    metric = find_metric(settings.get("metric", name), DECLARED)
    return build_gates(name, metric, parse_arguments(GATE, **settings), Options())


def level_gates(name, settings):
    """With a floor or a ceiling, whose result has the metric's own interval."""
    rule = natural_rule(find_metric(settings.get("metric", name), DECLARED))
    return gates_of(name, {rule.name: 0.5, **settings})


def has_failed(results):
    return any(result.outcome == "failed" for result in results)


def verdicts(gates, new, old=None, task=None):
    """Each gate's results, with none of the metrics that a check shows beside them."""
    inputs = resolve(Model(task=task, values=DECLARED), gates, new, old)
    evidence = gather(inputs, None, lambda evaluation: [evaluation.ask(gate.question) for gate in gates])
    return list(map(evidence.verdicts, gates))


@cache
def true_values(table, title, shrink):
    world = TABLES[table][title]
    columns = world.draw(np.random.default_rng(2**31), max(world.population // shrink, 10))[0]
    return [truth(columns) for _, truth in world.gates.values()]


def rates(table, title, size, runs, shrink=1):
    """For each gate, the share of intervals that hold the truth, and of runs in which equal models fail."""
    register_metric("cost", cost, greater_is_better=False)
    world, random, gates = TABLES[table][title], np.random.default_rng(size), []
    for name, (settings, _) in world.gates.items():
        settings = settings(size) if callable(settings) else settings
        gates += level_gates(name, NO_LOSS | settings)
    covered, alarms = np.full((2, runs, len(world.gates)), np.nan)
    for run in range(runs):
        found = verdicts(gates, *(Predictions(**each) for each in world.draw(random, size)), world.task)
        for at, truth in enumerate(true_values(table, title, shrink)):
            (level,), (change,) = found[2 * at : 2 * at + 2]
            covered[run, at] = np.nan if level.low is None else level.low <= truth <= level.high
            alarms[run, at] = change.outcome == "failed"
    return dict(
        zip(world.gates, zip(np.nanmean(covered, axis=0), alarms.mean(axis=0), strict=True), strict=True)
    )


def cell(coverage, alarms):
    first = f"{100 * coverage:.1f}" if 0.92 <= coverage <= 0.98 else f"**{100 * coverage:.1f}**"
    return f"{first} ({100 * alarms:.1f})" if alarms <= 0.04 else f"{first} (**{100 * alarms:.1f}**)"


def main(runs="1000", *tables):
    with ProcessPoolExecutor() as pool:
        started = {
            table: [
                (title, size, pool.submit(rates, table, title, size, int(runs)))
                for title, world in worlds.items()
                for size in world.sizes
            ]
            for table, worlds in TABLES.items()
            if table in tables or not tables
        }
        for rows in started.values():
            names = [name or "Coverage (false alarms)" for name in rows[0][2].result()]
            print(f"| Data | Size | {' | '.join(names)} |\n|---|{'--:|' * (len(names) + 1)}")
            for title, size, found in rows:
                print(
                    f"| {title} | {size:,} | {' | '.join(cell(*each) for each in found.result().values())} |"
                )
            print(flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
