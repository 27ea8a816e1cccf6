"""Rows in groups, and a model that comes out differently with each seed."""

import os

from models import scans

from pytest_modelgate import Predictions, holdout

# The baseline was recorded with RUNS=5. One new training is judged with the spread of those five.
SEEDS = range(int(os.environ.get("RUNS", 1)))


def test_scans(modelgate):
    X, y, image = scans.load()
    train, _, test = holdout(y, validation=0, test=0.3, groups=image)
    forests = [scans.build(seed).fit(X[train], y[train]) for seed in SEEDS]

    runs = [Predictions(y[test], forest.predict(X[test]), ids=test, groups=image[test]) for forest in forests]
    modelgate.check("scans", runs)
