"""The classes of a classification problem, which of them a metric is about, and checks of the labels."""

from __future__ import annotations

from collections.abc import Callable, Collection, Sequence

from .._common.errors import InputError, MissingSettingError
from .._common.text import described_all, listed, nearest, quoted, suggestion
from .._metrics.base import Options
from .._spec.labels import (
    OTHER,
    Label,
    LabelIndex,
    NotClass,
    UntypedText,
    label_from_text,
    label_order,
    marks_missing,
    nameable,
)

_USUAL_PADDING = -100  # the default ignore_index of PyTorch's cross-entropy


class Classes:
    """The classes in order, from ``labels`` or else from the whole truth, and which one is positive.

    ``truth`` and ``predicted`` are the distinct labels, not one for each row.
    ``order`` has the categories of an ordered truth, and ``scored`` the classes that name columns of scores.
    Either may have classes that no row's truth has. ``are_exclusive`` is False for multilabel.
    """

    def __init__(
        self,
        truth: Sequence[Label],
        predicted: Sequence[Label] = (),
        labels: Sequence[Label] | None = None,
        pos_label: Label | None = None,
        *,
        order: Sequence[Label] = (),
        scored: Sequence[Label] = (),
        are_exclusive: bool = True,
    ) -> None:
        self.are_exclusive = are_exclusive
        # The order that the user has stated, which weighted kappa needs. It is empty if they stated none.
        self.order = tuple(labels or order)
        self.labels = _completed(truth, predicted, pos_label) if labels is None else _declared(truth, labels)
        self.index = LabelIndex(self.labels)
        # Text that `order` or `scored` names is a real label even if no row's truth has it, not free text.
        self._named_elsewhere = {*self.order, *scored}
        # `other` stands for any predicted text that is no class. It gets more brackets while a class has that
        # name, or free text would be right on that class's rows.
        self.other = OTHER
        while self.index.find(self.other) is not None:
            self.other = f"({self.other})"
        _check_kinds(self.labels, predicted)
        plain = _as_numbers(self.labels)
        # `default_positive` and `positive` are positions in `labels`. Only the classes 0 and 1, or -1 and 1,
        # have a positive one by default.
        has_default_positive = are_exclusive and set(plain) in ({0, 1}, {-1, 1})
        self.default_positive = plain.index(1) if has_default_positive else None
        self.positive = self.default_positive if pos_label is None else self.position(pos_label)

    def __len__(self) -> int:
        return len(self.labels)

    def of_prediction(self, predicted: Label) -> Label:
        """Return a predicted label as it is counted, stored and reported.

        A class is spelt as the truth has it. Text that names no known label becomes "(other)", since a model
        may write anything. A score below a class's cutoff predicts that class's ``NotClass``, which with two
        classes is just the other one.
        """
        if isinstance(predicted, NotClass):
            position = self.position(predicted.label)
            return self.labels[1 - position] if len(self) == 2 else NotClass(self.labels[position])
        if (found := self.index.find(predicted)) is not None:
            return self.labels[found]
        is_free_text = isinstance(predicted, str) and predicted not in self._named_elsewhere
        return self.other if is_free_text else predicted

    def position(self, pos_label: Label) -> int:
        """Return the position of ``pos_label`` among the classes, or refuse it."""
        position = self.index.find(pos_label)
        if position is None:
            # Of many labels, only a close match of what the user typed is named.
            choices: Collection[object] = nameable(self.labels)
            if not choices and (near := nearest(pos_label, self.labels)):
                choices = [near]
            hint = suggestion(pos_label, choices) if choices else f"It has {len(self):,} others."
            raise InputError(
                f"pos_label {quoted(pos_label)} is not a class of y_true. {hint} "
                "If this truth lacks the class, name every class in labels."
            )
        return position

    def target(self, options: Options, default: Callable[[], int | str] | None = None) -> int | str:
        """Return what a per-class metric is to give: one class's position, or the name of an average.

        ``default`` gives a task's own choice where the options make none. It is called last, as it may raise.
        """
        # This comes first so that a pos_label that is no class is refused even beside an average.
        position = None if options.pos_label is None else self.position(options.pos_label)
        if options.average is not None:
            return options.average
        if position is not None:
            return position
        if default is not None:
            return default()
        if len(self) > 2 or not self.are_exclusive:
            return "macro"
        if self.default_positive is None:
            raise self.needs_pos_label("to know which class is positive")
        return self.default_positive

    def needs_pos_label(self, purpose: str) -> MissingSettingError:
        """Return the error that asks for ``pos_label``."""
        return MissingSettingError(f"pos_label is needed {purpose}. Set it to one of {listed(self.labels)}.")


def check_truth(truth: Sequence[Label], predicted: Sequence[Label]) -> None:
    """Refuse true labels that look like missing values or padding. Callers skip it if ``labels`` is set."""
    # Each label with what its text spells, so that "1" counts as a number and "NA" as a word.
    spelled = {label: label_from_text(label.strip()) if isinstance(label, str) else label for label in truth}
    words = [label for label, plain in spelled.items() if isinstance(plain, str)]
    remedy = "Mend those rows or, if it is a class, name every class in labels."
    if any(not word.strip() for word in words):
        raise InputError(f"y_true has an empty label. {remedy}")
    has_words_among_numbers = 0 < len(words) < len(truth)
    if has_words_among_numbers and all(map(marks_missing, words)):
        raise InputError(f"y_true holds {listed(words)} among numbers, which marks a missing value. {remedy}")
    # A truth of only "NA" is taken for a class, such as a region, if the model predicts some other word.
    if truth and all(map(marks_missing, (*truth, *predicted))):
        raise InputError(f"y_true holds nothing but {listed(words)}, which marks a missing value. {remedy}")
    negative = [plain for plain in spelled.values() if isinstance(plain, int) and plain < 0]
    is_only_negative_label = negative == [_USUAL_PADDING]
    if is_only_negative_label and _USUAL_PADDING not in predicted:
        raise InputError(
            f"y_true holds {_USUAL_PADDING}, which is never predicted and marks padding. Set ignore_label to "
            f"{_USUAL_PADDING} to leave those rows out or, if it is a class, name every class in labels."
        )


def check_classes_left(truth: Sequence[Label], ignore_label: Label | None) -> None:
    """Refuse an ``ignore_label`` that leaves one class, as always predicting that one would be perfect."""
    if ignore_label is None or len(truth) != 1:
        return
    is_padding = _as_numbers([ignore_label]) == [_USUAL_PADDING]  # so no real class was left out
    if not is_padding:
        raise InputError(
            f"ignore_label {quoted(ignore_label)} leaves only one class, so a model that predicts it "
            "everywhere would be perfect. Remove ignore_label: the metrics of one class already give no "
            "credit for the background."
        )


def check_sorted(columns: Sequence[Label]) -> None:
    """Refuse unsorted one-hot columns, as unnamed scores could follow them or be in sorted order."""
    plain = _as_numbers(columns)
    if plain != sorted(plain, key=label_order):
        raise InputError(
            f"y_true's columns {listed(columns)} are not sorted, so y_score's could follow them or sorted "
            "order, as predict_proba does. Pass labels= with the class of each column of y_score."
        )


def check_predicted(
    classes: Classes, predicted: Sequence[Label], name: str, columns: Sequence[Label] | None
) -> None:
    """Refuse predictions of which none is a class, since no class would then have a false positive.

    ``name`` is what the message calls the predictions. ``columns`` names a one-hot truth's columns, if any.
    """
    known = columns or classes.labels
    index = LabelIndex(known)
    if not predicted or any(index.find(label) is not None for label in predicted):
        return
    remedy = "If they are other classes, name every class in labels."
    raise InputError(
        f"no predicted label is a class: y_true has {described_all(known, nameable(known), limit=3)}, "
        f"and {name} has {described_all(predicted, limit=3)} instead. Spell them alike. "
        + ("The names of y_true's columns are its classes." if columns else remedy)
    )


def _as_numbers(labels: Sequence[Label]) -> list[Label]:
    """Return the labels, with text from a file that spells a number as that number."""
    return [label_from_text(label) if isinstance(label, UntypedText) else label for label in labels]


def _declared(truth: Sequence[Label], labels: Sequence[Label]) -> list[Label]:
    """Return the classes in the order of ``labels``, spelled as the truth has them."""
    index = LabelIndex(truth)
    positions = [index.find(label) for label in labels]
    unlisted_positions = set(range(len(truth))) - set(positions)
    if unlisted_positions:
        lacking = sorted((truth[at] for at in unlisted_positions), key=label_order)
        unlisted = described_all(lacking, nameable(lacking))
        raise InputError(f"y_true holds {unlisted}, which labels lacks. List every class in labels.")
    classes = [label if at is None else truth[at] for label, at in zip(labels, positions, strict=True)]
    if len(set(classes)) < len(classes):
        raise InputError(f"labels names one class twice: {listed(labels)}. List each once.")
    return classes


def _completed(truth: Sequence[Label], predicted: Sequence[Label], pos_label: Label | None) -> list[Label]:
    """Return the truth's classes, sorted, with a second one added to a truth of one class where possible.

    A test set may happen to hold only negatives, and the positive class must exist all the same.
    The second is ``pos_label`` if the model predicts it, and else the opposite of a class 0, 1 or -1.
    """
    classes = list(truth)
    if len(classes) == 1:
        (only,) = classes
        positive_at = None if pos_label is None else LabelIndex(predicted).find(pos_label)
        if positive_at is not None and predicted[positive_at] != only:
            classes.append(predicted[positive_at])
        elif only in (0, 1, -1):
            other = 1
            if only == 1:  # its opposite is 0, unless the model writes -1
                other = -1 if -1 in predicted else 0
            classes.append(type(only)(other))  # of the truth's type, so that True gets False
    return sorted(classes, key=label_order)


def _check_kinds(classes: Sequence[Label], predicted: Sequence[Label]) -> None:
    """Refuse a truth and predictions of which one is text and the other numbers."""
    typed = [label for label in classes if not isinstance(label, UntypedText)]
    # If no class has a type, as with the names of columns, each counts both as text and as what it spells.
    spelled = typed or [*classes, *map(label_from_text, classes)]
    # A kind is True for text, and False for a number.
    kinds = {isinstance(label, str) for label in spelled}
    predicted_kinds = {isinstance(label, str) for label in predicted}
    everything = {*typed, *predicted}
    # A whole number that also stands as text, as 1 beside "1".
    twins = [label for label in everything if isinstance(label, int) and str(label) in everything]
    if twins or (predicted and kinds.isdisjoint(predicted_kinds)):
        true_words = described_all(typed or classes, nameable(classes), limit=3)
        predicted_words = described_all(predicted, nameable(classes), limit=3)
        raise InputError(
            f"y_true holds {true_words} and y_pred holds {predicted_words}: "
            "text never equals a number. Convert both to the same type."
        )
