"""Is a breast tumour malignant? A classifier, chosen among candidates."""

import numpy as np
from sklearn.datasets import load_breast_cancer
from sklearn.linear_model import LogisticRegression
from sklearn.naive_bayes import GaussianNB
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.tree import DecisionTreeClassifier

from . import WORSE_MODEL


def load():
    data = load_breast_cancer(as_frame=True)
    return data.data, data.target.map(dict(enumerate(data.target_names)))


def features(measurements):
    if WORSE_MODEL:  # a careless change drops every measure of size
        return measurements.filter(regex="texture|smoothness|symmetry|compactness")
    return measurements


def size_of(measurements):
    return np.where(measurements["mean radius"] < 15, "small", "large")


def candidates():
    return {
        "logistic regression": make_pipeline(StandardScaler(), LogisticRegression(tol=1e-8, max_iter=1000)),
        "naive Bayes": GaussianNB(),
        "decision tree": DecisionTreeClassifier(max_depth=3, random_state=0),
    }
