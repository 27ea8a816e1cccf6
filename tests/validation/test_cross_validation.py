"""cross_validate and select, with scikit-learn estimators."""

import traceback

import numpy as np
import pandas as pd
import pytest
from scipy import sparse, stats
from sklearn import datasets, model_selection
from sklearn.dummy import DummyClassifier, DummyRegressor
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.linear_model import LinearRegression, LogisticRegression, RidgeClassifier
from sklearn.metrics import roc_auc_score
from sklearn.naive_bayes import GaussianNB, MultinomialNB
from sklearn.pipeline import make_pipeline
from sklearn.svm import SVC
from sklearn.tree import DecisionTreeRegressor

from pytest_modelgate import GateFailure, InputError, kfold, register_metric

DIABETES = datasets.load_diabetes(return_X_y=True)
CANCER = datasets.load_breast_cancer(return_X_y=True)
IRIS = datasets.load_iris(return_X_y=True)


@pytest.fixture
def validate(configure, modelgate):
    """Return a function that cross-validates the model "m" under gates in YAML's flow style."""

    def run(gates, *arguments, **keywords):
        configure(f"models: {{m: {{gates: {{{gates}}}}}}}")
        return modelgate.cross_validate("m", *arguments, **keywords)

    return run


@pytest.mark.parametrize(
    ("estimator", "data", "scorers"),
    [
        (LinearRegression(), DIABETES, {"r2": "r2", "mae": "neg_mean_absolute_error"}),
        (GaussianNB(), CANCER, {"recall": "recall", "roc_auc": "roc_auc", "brier": "neg_brier_score"}),
        (RidgeClassifier(), CANCER, {"f1": "f1", "roc_auc": "roc_auc"}),
        (
            GaussianNB(),
            (IRIS[0], np.array(list("zam"))[IRIS[1]]),
            {"f1": "f1_macro", "roc_auc": "roc_auc_ovr"},
        ),
    ],
)
def test_fold_values_equal_scikit_learns(estimator, data, scorers, validate):
    first = next(iter(scorers))
    result = validate(f"{first}: 0.1", estimator, *data, folds=4, repeats=2, seed=3)
    pairs = kfold(data[1], folds=4, repeats=2, seed=3, stratify=first != "r2")
    expected = model_selection.cross_validate(estimator, *data, cv=pairs, scoring=scorers)
    for name in scorers:
        assert [fold.metrics[name].value for fold in result.folds] == pytest.approx(
            abs(expected[f"test_{name}"])
        )
    values = expected[f"test_{first}"]
    nadeau_bengio = stats.t.interval(0.95, 7, values.mean(), values.std(ddof=1) * (1 / 8 + 1 / 3) ** 0.5)
    assert (result.gates[0].low, result.gates[0].high) == pytest.approx(np.minimum(nadeau_bengio, 1))
    assert not hasattr(estimator, "n_features_in_")


def test_an_unpruned_tree_overfits_where_a_linear_model_does_not(validate):
    assert validate("r2: {max_overfit: 0.1}", LinearRegression(), *DIABETES).passed
    with pytest.raises(GateFailure, match="worse on test than on train"):
        validate("r2: {max_overfit: 0.1}", DecisionTreeRegressor(random_state=0), *DIABETES)


def test_features_may_be_arrays_frames_sparse_matrices_or_text(validate):
    X, y = IRIS
    index = np.random.default_rng(0).permutation(150) * 7
    forms = [
        (X, y),
        (pd.DataFrame(X, index), pd.Series(y, index)),
        (sparse.coo_matrix(X), y),
        (X.tolist(), list(y)),
    ]
    assert len({validate("accuracy: 0.5", MultinomialNB(), *form).gates[0].value for form in forms}) == 1
    texts = make_pipeline(CountVectorizer(), LogisticRegression())
    assert validate("accuracy: 1", texts, ["buy now", "see you"] * 10, ["spam", "ham"] * 10).passed


class Memoriser:
    """An estimator that is right on the rows that it was fitted on, and predicts 0 for any other."""

    def __init__(self):
        self.seen = {}

    def fit(self, X, y):
        self.seen.update(zip(X, y, strict=True))

    def predict(self, X):
        return [self.seen.get(row, 0) for row in X]


def test_no_fold_sees_anothers_fit(validate):
    estimator = Memoriser()
    assert validate("mae: 9", estimator, list(range(20)), [3] * 20).gates[0].value == 3
    assert not estimator.seen


def test_a_splitter_gives_no_interval(validate):
    splitter = model_selection.TimeSeriesSplit(3)
    (gate,) = validate("r2: 0", LinearRegression(), *DIABETES, cv=splitter).gates
    assert gate.value == pytest.approx(
        model_selection.cross_val_score(LinearRegression(), *DIABETES, cv=splitter).mean()
    )
    assert gate.low is None


@pytest.mark.parametrize(
    ("gates", "message"),
    [
        ("f1: {max_regression: 1}", "not supported"),
        ("f1: {min: 0, by: a}", "not supported"),
        ("precision: {min: 0, pos_label: 0}", "in fold 1, precision is undefined"),
    ],
)
def test_a_gate_that_folds_cannot_answer_fails(gates, message, validate):
    with pytest.raises(GateFailure, match=message):
        validate(gates, DummyClassifier(), *CANCER)


def test_an_estimators_error_names_its_fold_and_keeps_its_traceback(validate):
    class Fragile(Memoriser):
        def fit(self, X, y):
            raise KeyError("no such column")

    with pytest.raises(InputError, match="fold 1 of 5: the estimator raised KeyError") as caught:
        validate("mae: 1", Fragile(), range(10), range(10))
    assert traceback.extract_tb(caught.value.__cause__.__traceback__)[-1].filename == __file__


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"estimator": GaussianNB}, "Pass an instance"),
        ({"y": IRIS[1][1:]}, "X has 150 rows and y has 149"),
        ({"folds": 51}, "too few for 51 folds"),
        ({"cv": [([0, 1], [1, 2])]}, "in both train and test"),
        ({"cv": []}, "no folds"),
        ({"cv": model_selection.GroupKFold()}, "groups"),
    ],
)
def test_cross_validate_refuses_bad_arguments(change, message, validate):
    with pytest.raises(InputError, match=message):
        validate("accuracy: 0", **{"estimator": GaussianNB(), "X": IRIS[0], "y": IRIS[1]} | change)


@pytest.mark.parametrize("metric", ["r2", "rmse"])
def test_select_ranks_and_refits(metric, modelgate, session):
    candidates = {
        "mean": DummyRegressor(),
        "line": LinearRegression(),
        "tree": DecisionTreeRegressor(max_depth=2),
    }
    best = modelgate.select(candidates, *DIABETES, metric=metric, repeats=2)
    assert (best.name, [each.name for each in best.ranking]) == ("line", ["line", "tree", "mean"])
    np.testing.assert_allclose(best.estimator.coef_, LinearRegression().fit(*DIABETES).coef_)
    assert not hasattr(candidates["line"], "coef_")
    assert not session.recorder.checks


def test_a_models_cutoff_applies_in_every_fold(configure, modelgate):
    configure("models: {m: {cutoff: 0.999, gates: {recall: 0}}}")
    (X, y), rows = CANCER, np.arange(len(CANCER[1]))
    train, test = rows[::2], rows[1::2]
    is_flagged = GaussianNB().fit(X[train], y[train]).predict_proba(X[test])[:, 1] >= 0.999
    result = modelgate.cross_validate("m", GaussianNB(), X, y, cv=[(train, test)])
    assert result.gates[0].value == pytest.approx(is_flagged[y[test] == 1].mean())


def test_a_custom_metric_gets_the_positive_class_of_two(validate):
    register_metric("mine", roc_auc_score, greater_is_better=True, uses="y_score")
    result = validate("mine: 0.9", GaussianNB(), *CANCER)
    assert result.metrics["mine"].value == pytest.approx(result.metrics["roc_auc"].value)


def test_an_estimator_with_a_decision_function_is_a_classifier(validate):
    register_metric("mine", lambda y, p: np.mean(y == p), greater_is_better=True)
    assert "accuracy" in validate("mine: 0.5", RidgeClassifier(), *IRIS).metrics


ONE_VS_ONE_SEARCH = model_selection.GridSearchCV(SVC(), {"decision_function_shape": ["ovo"]}, cv=2)


@pytest.mark.parametrize(
    "estimator", [SVC(decision_function_shape="ovo"), ONE_VS_ONE_SEARCH, make_pipeline(ONE_VS_ONE_SEARCH)]
)
def test_one_vs_one_scores_are_not_taken_for_those_of_classes(estimator, validate):
    with pytest.raises(GateFailure, match="gives no score for each class"):
        validate("auc: 0.1", estimator, *IRIS)
