"""Every metric as a function of ``(y_true, y_pred_or_score)`` that returns a float."""

from ._api.functions import confusion_matrix, precision_recall_curve, roc_curve
from ._api.functions import metric_function as _function

mse = _function("mse")
rmse = _function("rmse")
rmsle = _function("rmsle")
mae = _function("mae")
mape = _function("mape")
smape = _function("smape")
wape = _function("wape")
r2 = _function("r2")
adjusted_r2 = _function("adjusted_r2")
bias = _function("bias")
max_error = _function("max_error")

accuracy = _function("accuracy")
balanced_accuracy = _function("balanced_accuracy")
precision = _function("precision")
recall = _function("recall")
sensitivity = _function("sensitivity")
tpr = _function("tpr")
specificity = _function("specificity")
tnr = _function("tnr")
fpr = _function("fpr")
fnr = _function("fnr")
npv = _function("npv")
f1 = _function("f1")
fbeta = _function("fbeta")
kappa = _function("kappa")
mcc = _function("mcc")

roc_auc = _function("roc_auc")
auc = _function("auc")
average_precision = _function("average_precision")
log_loss = _function("log_loss")
brier = _function("brier")

__all__ = [
    "accuracy",
    "adjusted_r2",
    "auc",
    "average_precision",
    "balanced_accuracy",
    "bias",
    "brier",
    "confusion_matrix",
    "f1",
    "fbeta",
    "fnr",
    "fpr",
    "kappa",
    "log_loss",
    "mae",
    "mape",
    "max_error",
    "mcc",
    "mse",
    "npv",
    "precision",
    "precision_recall_curve",
    "r2",
    "recall",
    "rmse",
    "rmsle",
    "roc_auc",
    "roc_curve",
    "sensitivity",
    "smape",
    "specificity",
    "tnr",
    "tpr",
    "wape",
]
