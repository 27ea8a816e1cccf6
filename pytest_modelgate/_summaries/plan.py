"""Everything that one pass over the rows must collect."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Generic, TypeAlias, TypeVar

import numpy as np

from .._data.batch import Batch
from .._data.coded import Array, Coded, cross, rows_by_code
from .._data.column import MAX_CLASSES, MAX_SLICES, PEEK_ROWS, too_many_classes, too_many_slices
from .._spec.labels import Label, LabelIndex
from .._spec.model import Scope
from .decisions import Decision
from .moments import Moments, error_moments
from .tally import Tally, mass_of

S = TypeVar("S")
Key: TypeAlias = tuple[Label, ...]  # a slice's value in each column of `by`
MAX_UNGATED_SCORES = 1_000_000


@dataclass(frozen=True)
class Request(ABC, Generic[S]):
    scope: Scope

    @abstractmethod
    def summarise(self, batch: Batch, groups: Coded) -> S: ...

    @abstractmethod
    def merge(self, parts: Sequence[S]) -> S: ...

    def size(self, summary: S) -> int:
        return 1

    def _limited(self, tally: Tally) -> Tally:
        groups, truth, *decided = tally.keys
        if len(groups.values) > MAX_SLICES:
            raise too_many_slices(self.scope.by)
        for name, key in [("y_true", truth), *(("y_pred", key) for key in decided)]:
            if len(key.values) > MAX_CLASSES:
                raise too_many_classes(name)
        return tally


@dataclass(frozen=True)
class LabelCounts(Request[Tally]):
    decisions: tuple[Decision, ...]

    def summarise(self, batch: Batch, groups: Coded) -> Tally:
        truth = batch.truth.labels
        decided = [
            decision.apply(output) for decision, output in zip(self.decisions, batch.outputs, strict=False)
        ]
        return Tally((groups, truth, *decided), (), mass_of(batch.weights)).compact()

    def merge(self, parts: Sequence[Tally]) -> Tally:
        return self._limited(Tally.merged(parts))

    def size(self, summary: Tally) -> int:
        return len(summary)


@dataclass(frozen=True)
class ScoreCounts(Request[Tally | None]):
    """Scores that no gate needs are given up once they would cost more than a batch's memory."""

    sides: int
    needed: bool

    def summarise(self, batch: Batch, groups: Coded) -> Tally:
        scores = tuple(output.y_score for output in batch.outputs[: self.sides] if output.y_score is not None)
        return Tally((groups, batch.truth.labels), scores, mass_of(batch.weights))

    def merge(self, parts: Sequence[Tally | None]) -> Tally | None:
        tallies = [part for part in parts if part is not None]
        if len(tallies) < len(parts):
            return None
        tally = self._limited(Tally.merged(tallies))
        return tally if self.needed or self.size(tally) <= MAX_UNGATED_SCORES else None

    def size(self, summary: Tally | None) -> int:
        return 0 if summary is None else summary.scores[0].size


@dataclass(frozen=True)
class ErrorSums(Request[dict[Key, Moments]]):
    sides: int
    terms: tuple[str, ...]
    spread: bool

    def summarise(self, batch: Batch, groups: Coded) -> dict[Key, Moments]:
        truth, weights = batch.truth.numbers, batch.weights
        predictions = [output.y_pred.numbers for output in batch.outputs[: self.sides] if output.y_pred]
        return {
            key: error_moments(
                truth[rows],
                [column[rows] for column in predictions],
                None if weights is None else weights[rows],
                self.terms,
                spread=self.spread,
            )
            for key, rows in rows_by_key(groups).items()
        }

    def merge(self, parts: Sequence[dict[Key, Moments]]) -> dict[Key, Moments]:
        keys = dict.fromkeys(key for part in parts for key in part)
        if len(keys) > MAX_SLICES:
            raise too_many_slices(self.scope.by)
        return {key: Moments.merged([part[key] for part in parts if key in part]) for key in keys}


def rows_by_key(groups: Coded) -> dict[Key, Any]:
    if len(groups.values) == 1:
        return {groups.values[0]: slice(None)}
    return {groups.values[code]: rows for code, rows in rows_by_code(groups.codes, len(groups.values))}


def in_scope(batch: Batch, scope: Scope) -> tuple[Batch, Coded] | None:
    """The rows that ``where`` selects and each one's slice, or None if there are none."""
    if any(name not in batch.slices for name in scope.columns):
        return None
    if scope.where:
        matches = np.ones(len(batch), bool)
        for name, value in scope.where:
            code = LabelIndex(batch.slices[name].values).find(value)
            if code is None:
                return None
            matches &= batch.slices[name].codes == code
        if not matches.any():
            return None
        batch = batch[np.flatnonzero(matches)]
    columns = [batch.slices[name] for name in scope.by]
    if not columns:
        return batch, Coded(np.broadcast_to(np.uint8(0), len(batch)), [()])
    if len(columns) == 1:
        return batch, Coded(columns[0].codes, [(value,) for value in columns[0].values])
    if len(batch) > PEEK_ROWS:  # the first rows often show an excess, at a fraction of the cost
        _crossed([column[:PEEK_ROWS] for column in columns], scope)
    codes, example = _crossed(columns, scope)
    keys = zip(*(column[example].lookup(lambda value: value, object) for column in columns), strict=True)
    return batch, Coded(codes, list(keys))


def _crossed(columns: Sequence[Coded], scope: Scope) -> tuple[Array, Array]:
    codes, example = cross(columns)
    if len(example) > MAX_SLICES:
        raise too_many_slices(scope.by)
    return codes, example


Summaries: TypeAlias = dict[Request[Any], Any]


@dataclass(frozen=True)
class Plan:
    """A request whose scope matches no row has no summary."""

    requests: tuple[Request[Any], ...]

    def summarise(self, batch: Batch) -> Summaries:
        scoped = {scope: in_scope(batch, scope) for scope in dict.fromkeys(r.scope for r in self.requests)}
        return {
            request: request.summarise(*rows) for request in self.requests if (rows := scoped[request.scope])
        }

    def merge(self, parts: Sequence[Summaries]) -> Summaries:
        found = {request: [part[request] for part in parts if request in part] for request in self.requests}
        return {request: request.merge(summaries) for request, summaries in found.items() if summaries}

    def size(self, summary: Summaries) -> int:
        return sum(request.size(part) for request, part in summary.items())
