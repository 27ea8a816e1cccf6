"""Fits a user's estimator on some rows and predicts others, by scikit-learn's conventions."""

from __future__ import annotations

import copy
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from .._common.errors import InputError
from .._common.text import counted, one_line
from .._data.coded import Array
from .._data.column import Column
from .._data.containers import check_indexes, count_rows, pandas_index, take_rows, to_array
from .._data.predictions import Predictions
from .._data.source import Input
from .._spec.labels import Label, label_order, plain_label
from .grouped import read_groups


def check_estimator(estimator: Any, name: str) -> None:
    """Refuse what is not an instance with ``fit`` and ``predict``. Errors call it ``name``."""
    if isinstance(estimator, type):
        raise InputError(
            f"{name} is the class {estimator.__name__}. Pass an instance: {estimator.__name__}()."
        )
    if not (hasattr(estimator, "fit") and hasattr(estimator, "predict")):
        raise InputError(
            f"{name} must have fit and predict methods, and a {type(estimator).__name__} has not."
        )


@contextmanager
def errors_named(what: str) -> Iterator[None]:
    """Turn any error in the block into an ``InputError`` that starts with ``what``.

    An error of the estimator stays as the cause, with a traceback that starts in the user's code.
    """
    try:
        yield
    except InputError as error:
        raise InputError(f"{what}: {error}") from None
    except Exception as error:
        frames = error.__traceback__
        while frames and frames.tb_next and _is_package_frame(frames.tb_frame):
            frames = frames.tb_next
        error.__traceback__ = frames
        raise InputError(f"{what}: the estimator raised {type(error).__name__}: {one_line(error)}") from error


def _is_package_frame(frame: Any) -> bool:
    return str(frame.f_globals.get("__name__")).startswith("pytest_modelgate.")


def score_method(estimator: Any) -> str | None:
    """Return the name of the estimator's method that gives scores, or None."""
    return next((name for name in ("predict_proba", "decision_function") if hasattr(estimator, name)), None)


def _is_one_vs_one(estimator: Any) -> bool:
    """Return whether it is an SVM with a score for each pair of classes.

    Three classes make three pairs, so the number of columns cannot tell such scores from one for each class.
    """
    if hasattr(estimator, "best_estimator_"):  # a search, whose own parameters are only its starting point
        return _is_one_vs_one(estimator.best_estimator_)
    if hasattr(estimator, "steps"):  # a pipeline, whose last step gives the scores
        _name, last_step = estimator.steps[-1]
        return _is_one_vs_one(last_step)
    parameters = estimator.get_params() if hasattr(estimator, "get_params") else {}
    # In a wrapper such as bagging, the parameter's name has a prefix.
    return any(
        key.endswith("decision_function_shape") and value == "ovo" for key, value in parameters.items()
    )


def _first_class_scores(second: Array, method: str, logits: bool | None) -> Array:
    """Return the scores of the first of two classes, where an estimator gives only those of the second.

    ``method`` is the name of the estimator's method that gave them.
    """
    if method == "predict_proba":
        return 1 - second
    # A logit x is paired with 0, as the softmax of (0, x) gives its sigmoid. Any other margin is negated.
    return 0 * second if logits else -second


class FoldPredictions(NamedTuple):
    """An estimator's outputs on one fold's rows. ``y_score`` has an array [row] for each class."""

    truth: Any
    y_pred: Any
    y_score: dict[Label, Array] | None
    logits: bool | None  # whether y_score holds logits, or None if that was not declared

    def as_input(self, *, has_scores: bool, has_cutoff: bool) -> Input:
        """Return them as checked rows. With a cutoff, the scores decide the labels, and not ``y_pred``.

        Without ``has_scores``, any scores are left out: they are used only if every fold has them.
        """
        y_score = self.y_score if has_scores else None
        y_pred = None if has_cutoff and y_score else self.y_pred
        logits = self.logits if y_score else None
        given = Predictions(self.truth, y_pred, y_score=y_score, logits=logits)._input
        # `is_fitted` tells the task that the two columns of a binary model stand for a single score.
        given.schemas = (replace(given.schemas[0], is_fitted=True),)
        return given


class Dataset:
    """The features, the truth and the groups that are to be split into folds."""

    def __init__(self, X: Any, y: Any, groups: Any = None) -> None:
        self.rows = count_rows(X, "X")
        self.truth = Column.of(y, "y")
        if len(self.truth) != self.rows or not self.rows:
            raise InputError(
                f"X has {counted(self.rows, 'row')} and y has {len(self.truth):,}. Pass the same rows."
            )
        self.truth.require_complete()
        check_indexes({"X": pandas_index(X), "y": pandas_index(y)})
        self._X, self._y = X, y
        self._group_codes = None if groups is None else read_groups(groups, y).codes
        # What a splitter gets. It takes only one column, so several are replaced by their codes.
        self.groups: Any = self._group_codes if np.ndim(groups) > 1 else groups

    def classes(self, rows: Array | slice = slice(None)) -> list[Label]:
        """Return the sorted classes of these rows."""
        return sorted(self.truth.labels[rows].without_unused().values, key=label_order)

    def fit(self, estimator: Any, rows: Array) -> Any:
        """Return a copy of the estimator, fitted on these rows.

        scikit-learn's clone is preferred, since it forgets an earlier fit and a deep copy does not.
        """
        fresh = (
            estimator.__sklearn_clone__()
            if hasattr(estimator, "__sklearn_clone__")
            else copy.deepcopy(estimator)
        )
        fresh.fit(take_rows(self._X, rows), take_rows(self._y, rows))
        return fresh

    def predict(
        self, fitted: Any, rows: Array, trained_on: Array, classes: list[Label] | None, *, logits: bool | None
    ) -> FoldPredictions:
        """Return the predictions for ``rows``, with scores if there are ``classes`` (None in a regression).

        ``classes`` are those of the whole dataset. ``trained_on`` are the rows of the fit, which give the
        estimator's own classes if it has no ``classes_``.
        """
        # The model's setting `logits` is about decision_function. predict_proba never gives logits.
        logits = logits if score_method(fitted) == "decision_function" else False
        y_score = None if classes is None else self._scores(fitted, rows, trained_on, classes, logits)
        y_pred = fitted.predict(take_rows(self._X, rows))
        return FoldPredictions(truth=self.truth[rows].data, y_pred=y_pred, y_score=y_score, logits=logits)

    def _scores(
        self, fitted: Any, rows: Array, trained_on: Array, classes: list[Label], logits: bool | None
    ) -> dict[Label, Array] | None:
        """Return each class's scores as [row], or None if the estimator cannot give one for every class."""
        method = score_method(fitted)
        has_score_per_pair = method == "decision_function" and len(classes) > 2 and _is_one_vs_one(fitted)
        if method is None or has_score_per_pair:
            return None
        if hasattr(fitted, "classes_"):
            known = list(map(plain_label, fitted.classes_))
        else:
            known = self.classes(trained_on)  # by scikit-learn's convention, the columns are in sorted order
        output = getattr(fitted, method)(take_rows(self._X, rows))
        scores = to_array(output, method)
        scores = scores.reshape(len(scores), -1)  # [row, known class]
        if scores.shape[1] == 1 and len(known) == 2:
            scores = np.hstack([_first_class_scores(scores, method, logits), scores])
        # A class that the fold's training rows lack gets the probability 0. No value of decision_function
        # means the same, so then there are no scores.
        unseen = [label for label in classes if label not in known]
        if scores.shape[1] != len(known) or (unseen and method != "predict_proba"):
            return None
        by_class = dict(zip(known, scores.T, strict=True)) | dict.fromkeys(unseen, np.zeros(len(scores)))
        return {label: by_class[label] for label in sorted(by_class, key=label_order)}

    def splits(self, cv: Any) -> list[tuple[Array, Array]]:
        """Return the checked (train, test) row positions of a splitter, or of the user's own list."""
        if isinstance(cv, (int, str)) or not (hasattr(cv, "split") or hasattr(cv, "__iter__")):
            raise InputError(
                "cv must be a splitter or (train, test) pairs. For a number of folds, pass folds=."
            )
        # A splitter of the user's own may have no parameter for groups.
        groups_if_any = [] if self.groups is None else [self.groups]
        try:
            pairs = list(cv.split(self._X, self._y, *groups_if_any) if hasattr(cv, "split") else cv)
        except (TypeError, ValueError) as error:
            raise InputError(
                f"cv could not split the rows: {one_line(error)} If it needs groups, pass them as groups=."
            ) from error
        if not pairs:
            raise InputError("cv gives no folds. If it is a generator, it was used up: make it a list.")
        return [self._checked_pair(pair, f"fold {number} of cv") for number, pair in enumerate(pairs, 1)]

    def _checked_pair(self, pair: Any, name: str) -> tuple[Array, Array]:
        """Return (train, test) as row positions, or refuse them if they share a row or a group."""
        try:
            parts = [np.asarray(part) for part in pair]
        except (TypeError, ValueError):
            parts = []  # refused below
        # A mask over all rows stands for the positions where it is true.
        parts = [
            np.flatnonzero(part) if part.dtype == bool and part.shape == (self.rows,) else part
            for part in parts
        ]
        if len(parts) != 2 or not all(map(self._are_positions, parts)):
            raise InputError(
                f"{name} must be (train, test): "
                f"row positions from 0 to {self.rows - 1:,}, with neither empty."
            )
        train, test = parts
        if shared := len(np.intersect1d(train, test)):
            raise InputError(f"{name} has {counted(shared, 'row')} in both train and test. Keep them apart.")
        codes = self._group_codes
        if codes is not None and (shared := len(np.intersect1d(codes[train], codes[test]))):
            raise InputError(
                f"{name} has {counted(shared, 'group')} in both train and test. Leave cv out, or mend it."
            )
        return train, test

    def _are_positions(self, part: Array) -> bool:
        """Return whether an array holds positions of rows, and at least one."""
        is_integer_list = part.ndim == 1 and len(part) > 0 and part.dtype.kind in "iu"
        return is_integer_list and bool(0 <= part.min() <= part.max() < self.rows)
