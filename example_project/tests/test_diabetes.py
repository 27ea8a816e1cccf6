"""Plain helpers, which need no YAML, and cross-validation."""

from models import diabetes

from pytest_modelgate import assert_mae_below, assert_no_overfit, assert_rmse_below, holdout


def test_diabetes_on_held_out_rows():
    X, y = diabetes.load()
    train, _, test = holdout(y, validation=0, test=0.3)
    model = diabetes.build().fit(X[train], y[train])
    predicted = model.predict(X[test])

    assert_rmse_below(y[test], predicted, 65, model="diabetes")
    assert_mae_below(y[test], predicted, 52, model="diabetes")
    assert_no_overfit(
        (y[train], model.predict(X[train])), (y[test], predicted), 0.2, metric="r2", model="diabetes"
    )


def test_diabetes_across_folds(modelgate):
    modelgate.cross_validate("diabetes", diabetes.build(), *diabetes.load(), folds=5, repeats=3)
