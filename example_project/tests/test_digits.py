"""Gates from modelgate.yaml, one of them against the stored baseline."""

from models import digits

from pytest_modelgate import holdout


def test_digits(modelgate):
    X, y = digits.load()
    train, _, test = holdout(y, validation=0, test=0.4, stratify=True)
    model = digits.build().fit(X[train], y[train])

    modelgate.check("digits", y[test], model.predict(X[test]), y_score=model.predict_proba(X[test]), ids=test)
