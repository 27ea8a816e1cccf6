"""How far will diabetes have progressed in a year? A regressor."""

from sklearn.datasets import load_diabetes
from sklearn.linear_model import Ridge


def load():
    return load_diabetes(return_X_y=True)


def build():
    return Ridge(alpha=0.1)
