"""Each metric as a function of ``(y_true, y_pred_or_score)``, and the confusion matrix and two curves."""

from typing import TYPE_CHECKING

from ._api import functions as _functions
from ._api.functions import confusion_matrix as confusion_matrix
from ._api.functions import precision_recall_curve as precision_recall_curve
from ._api.functions import roc_curve as roc_curve
from ._metrics import catalogue as _catalogue

# The functions are made from the catalogue, which a type checker cannot follow. So it is told that any
# attribute of this module is such a function.
if TYPE_CHECKING:

    def __getattr__(name: str) -> _functions.MetricFunction: ...

else:
    _NAMES = [*_catalogue.BUILT_IN, *_catalogue.ALIASES]
    globals().update({name: _functions.metric_function(name) for name in _NAMES})
    __all__ = sorted([*_NAMES, "confusion_matrix", "precision_recall_curve", "roc_curve"])
