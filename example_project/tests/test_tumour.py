"""The whole way: hold out a test set, select by repeated cross-validation, refit, and gate."""

from models import tumour

from pytest_modelgate import assert_no_leakage, holdout


def test_tumour(modelgate):
    measurements, y = tumour.load()
    X = tumour.features(measurements)
    rows = holdout(y, validation=0, test=0.3, stratify=True)
    X_train, X_test = X.iloc[rows.train], X.iloc[rows.test]
    assert_no_leakage(X_train, X_test, model="tumour")

    best = modelgate.select(tumour.candidates(), X_train, y.iloc[rows.train], metric="roc_auc", repeats=3)

    modelgate.check(
        "tumour",
        y.iloc[rows.test],
        best.estimator.predict(X_test),
        y_score=best.estimator.predict_proba(X_test),
        slices={"size": tumour.size_of(measurements.iloc[rows.test])},
        ids=X_test.index,
    )
