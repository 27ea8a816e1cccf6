"""How a model is broken on purpose, for the audit. Each task's ``faults.py`` has its own wrong answers."""

from __future__ import annotations

from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, fields, replace
from functools import cached_property
from importlib import import_module
from importlib.util import find_spec

import numpy as np

from .._common.errors import InputError
from .._data.batch import Batch, Output, OutputSchema
from .._data.coded import Array
from .._data.column import Column
from .._data.reading import ReadOptions
from .._data.source import Input, MemorySource, Source
from .._estimates.evaluation import Evaluation
from .._spec.labels import Label
from .._spec.model import MetricQuery
from .base import Task

_WORST_VALUES = "gets the worst of each value"


class CannotDamageError(InputError):
    """The predictions cannot be damaged. The message says why, and continues "it is not audited, as"."""


@dataclass(frozen=True)
class Faults:
    """Broken outputs for all rows of one check.

    This base class is for a model that has only *values*: numbers that the user computes for each row, such
    as a latency. A task's subclass adds its *empty answer*, which a row gets where the model fails.
    """

    memory: MemorySource  # with today's predictions as the only output
    evaluation: Evaluation  # of the same rows
    reading: ReadOptions
    given: Input  # the rows before the task read them, for `read_again`
    values_to_damage: Collection[str] = ()  # the values of which a row that fails gets the worst
    gated: Sequence[MetricQuery] = ()  # what the gates measure, to find the constant that does best on them

    @property
    def today(self) -> Output:
        return self.memory.batch.outputs[0]

    def empty_predictions(self) -> Output:
        """Return today's output with the task's empty answer in every row.

        This base class knows no empty answer. It returns today's output, in which the caller can damage only
        the values.
        """
        if self.memory.schemas[0].has_pred and not self.values_to_damage:
            raise CannotDamageError("its task has no empty answer. Set the model's task")
        return self.today

    def constant_predictions(self) -> Iterator[tuple[str, Output]]:
        """Yield the outputs of models that ignore their input, each with words that follow "a model that"."""
        yield self.empty_words, self.empty_predictions()

    @property
    def empty_words(self) -> str:
        """What a row that fails does, as in "predicts 0"."""
        return _WORST_VALUES

    def rows_by_class(self) -> Mapping[Label, int]:
        """Return each class that a model could stop predicting, with the number of rows that have it."""
        return {}

    def without_class(self, label: Label) -> Output:
        """Return the output of a model that never predicts one of ``rows_by_class``."""
        raise NotImplementedError

    def constants(self) -> Iterator[tuple[str, Output]]:
        """Yield ``constant_predictions``, each with the worst of every value in ``values_to_damage``."""
        for words, output in self.constant_predictions():
            # Only the user's code knows what values a constant answer would get. So where values are
            # damaged, the model is described by those values, and not by its answer.
            description = _WORST_VALUES if self.values_to_damage else words
            yield description, self._with_worst_values(output)

    def failing_on(self, fails: Array) -> Output:
        """Return the output of a model that gives the empty answer in the rows of this mask."""
        todays_rows = np.arange(len(fails))
        failed_rows = len(fails) + todays_rows
        return self._today_then_failed[np.where(fails, failed_rows, todays_rows)]

    @cached_property
    def _today_then_failed(self) -> Output:
        """All rows as they are today, and then all of them once more as they fail."""
        return Output.joined([self.today, self._with_worst_values(self.empty_predictions())])

    def _with_worst_values(self, output: Output) -> Output:
        worst = {name: self._worst(name) for name in self.values_to_damage}
        return replace(output, values={**self.today.values, **worst})

    def _worst(self, name: str) -> Array:
        """Return [row]: a value's worst, the same in every row.

        If more is better, that is 0, or today's lowest if it is negative. If less is better, it is 1 where
        all of today's numbers lie from 0 to 1, and otherwise today's highest.
        """
        numbers = self.today.values[name]
        if self._more_is_better(name):
            return np.full_like(numbers, min(0, numbers.min()))
        return np.full_like(numbers, 1 if _are_fractions(numbers) else numbers.max())

    def _more_is_better(self, name: str) -> bool:
        return self.evaluation.setup.model.values[name].greater_is_better

    @property
    def knows_the_worst(self) -> bool:
        """Whether each damaged value has a true worst. A latency or a loss has only the worst so far.

        Without one, a constant model that passes is no miss: a real one might do worse, and be caught.
        """
        return all(map(self._has_true_worst, self.values_to_damage))

    def _has_true_worst(self, name: str) -> bool:
        """Return whether ``_worst`` gives the end of the value's scale, 0 or 1, and not today's extreme."""
        numbers = self.today.values[name]
        if self._more_is_better(name):
            return bool(numbers.min() >= 0)
        return _are_fractions(numbers)

    def with_labels(self, output: Output, y_pred: Column) -> Output:
        """Return an output with another ``y_pred``, and with its named arrays computed anew from it."""
        return self.reading.with_arrays(replace(output, y_pred=y_pred), self.memory.batch.truth)

    def read_again(self, answer: Callable[[Column], Column]) -> Output:
        """Return the output of a model whose predictions are ``answer(truth)``, as a user would give them.

        It is for tasks that keep only counts, which must be counted anew.
        """
        if not self.memory.schemas[0].has_pred:  # there are no predictions to replace
            return self.today
        if isinstance(self.given, Source) and not self.given.is_repeatable:
            raise CannotDamageError("its batches can be read only once")
        settings = {field.name: getattr(self.reading, field.name) for field in fields(ReadOptions)}
        source = self.given.opened(_ReadingWithAnswer(**settings, answer=answer))
        return source.load("the audit").batch.outputs[0]


@dataclass(frozen=True, kw_only=True)
class _ReadingWithAnswer(ReadOptions):
    """Reads rows as usual, but with other predictions."""

    answer: Callable[[Column], Column]

    def apply(self, batch: Batch, schemas: Sequence[OutputSchema]) -> Batch:
        answered = batch.converted(batch.truth, lambda _y_pred: self.answer(batch.truth))
        return super().apply(answered, schemas)


def _are_fractions(numbers: Array) -> bool:
    return bool(0 <= numbers.min() <= numbers.max() <= 1)


def faults_of(task: Task) -> type[Faults]:
    """Return the ``FAULTS`` of the task's own ``faults.py``, or the base class if it has no such file.

    The file is found by its name, so that only an audit imports it.
    """
    module = import_module(type(task).__module__)
    name = f"{module.__name__}.faults"
    is_folder = hasattr(module, "__path__")
    if not (is_folder and find_spec(name)):
        return Faults
    faults: type[Faults] = import_module(name).FAULTS
    return faults
