import numpy as np

from pytest_modelgate import register_metric


def harm(y_true, y_pred):
    """Mean harm, where a miss counts as ten false alarms."""
    return np.mean((y_true != y_pred) * np.where(y_true == "malignant", 10, 1))


register_metric("harm", harm, greater_is_better=False)
