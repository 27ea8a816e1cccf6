"""Splits that keep each group whole."""

import numpy as np
import pandas as pd
import pytest
from sklearn.dummy import DummyClassifier
from sklearn.model_selection import GroupKFold, cross_val_score
from sklearn.neighbors import KNeighborsClassifier

from pytest_modelgate import InputError, holdout, kfold

GROUPS = np.random.default_rng(0).integers(60, size=400)
Y = GROUPS % 2
X = GROUPS[:, None]  # a neighbour is right only where it is of the same group
NEIGHBOUR = KNeighborsClassifier(1)


@pytest.mark.parametrize("stratify", [False, True])
def test_each_group_is_in_one_part_and_the_parts_have_their_sizes(stratify):
    folds = [test for _, test in kfold(Y, groups=GROUPS, stratify=stratify)]
    for parts, shares in [
        (holdout(Y, groups=GROUPS, stratify=stratify), [0.6, 0.2, 0.2]),
        (folds, [0.2] * 5),
    ]:
        assert sorted(np.concatenate(parts)) == list(range(400))
        assert sum(len(set(GROUPS[part])) for part in parts) == len(set(GROUPS))
        assert [len(part) / 400 for part in parts] == pytest.approx(shares, abs=0.03)


@pytest.mark.parametrize("split", [holdout, kfold])
@pytest.mark.parametrize(
    ("groups", "message"),
    [
        (GROUPS[:5], "groups has 5"),
        (Y, "only 2 groups"),
        (["", *GROUPS[1:].astype(str)], "1 empty name"),
        (pd.Series(GROUPS)[::-1], "different pandas indexes"),
    ],
)
def test_groups_that_do_not_fit_are_refused(split, groups, message):
    with pytest.raises(InputError, match=message):
        split(pd.Series(Y), groups=groups)


@pytest.mark.parametrize("cv", [None, GroupKFold(4)])
def test_cross_validation_lets_no_group_leak(cv, configure, modelgate):
    configure("models: {m: {gates: {accuracy: {min: 0}}}}")
    value = modelgate.cross_validate("m", NEIGHBOUR, X, Y, groups=GROUPS, cv=cv).metrics["accuracy"].value
    splits = cv or kfold(Y, groups=GROUPS, stratify=True)
    assert value == pytest.approx(cross_val_score(NEIGHBOUR, X, Y, groups=GROUPS, cv=splits).mean())
    assert value < 0.5


def test_selection_is_not_won_by_remembering_groups(modelgate):
    candidates = {"memory": NEIGHBOUR, "guess": DummyClassifier()}
    winners = [
        modelgate.select(candidates, X, Y, metric="accuracy", groups=each).name for each in (None, GROUPS)
    ]
    assert winners == ["memory", "guess"]
