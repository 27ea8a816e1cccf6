"""The chance that one, or all, of k samples of a prompt are right (unbiased, Chen et al. 2021)."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from .._common.errors import InputError, MissingInputError
from .._common.text import counted
from .._data.batch import Batch, Output, no_truth
from .._data.coded import Array, Coded, cross_codes
from .._data.column import Column
from .._metrics.values import value_metric
from .._spec.model import MetricQuery
from .._stats.counts import ROWS, CountTable
from .._stats.rows import RowView
from .._stats.statistic import RowIndex, Statistic
from .._stats.sums import Sums
from .estimator import Estimator, Recipe
from .means import Distribution, Means
from .segments import SegmentIndex
from .setup import Setup

if TYPE_CHECKING:
    from .evaluation import Evaluation


@dataclass(frozen=True)
class SampleCounts(Statistic[CountTable]):
    """Counts the samples by slice, by the hash of their prompt, and by each model's value of 0 or 1."""

    name: str  # of the value
    sides: int  # how many models have that value

    def collect(self, index: RowIndex) -> CountTable:
        batch = index.batch
        assert batch.groups is not None  # each group is a prompt
        outcomes = []
        for output in batch.outputs[: self.sides]:
            values = Column(output.values[self.name], f"the value {self.name}", batch.truth.locator)
            if (is_other := (values.numbers != 0) & (values.numbers != 1)).any():
                values.refuse(
                    is_other,
                    noun="fraction",
                    remedy="pass_at and pass_all need a value of 0 or 1 for each sample.",
                )
            outcomes.append(Coded(values.numbers.astype(np.uint8), range(2)))
        hashes, codes = np.unique(batch.groups.hashes(), return_inverse=True)
        keys = (index.slices, Coded(codes, hashes.tolist()), *outcomes)
        return CountTable(keys, scores=(), weight_sums=None).compact()

    def merge(self, parts: Sequence[CountTable]) -> CountTable:
        return CountTable.merged(parts)

    def size(self, state: CountTable) -> int:
        return len(state)


def pass_at_k_recipe(query: MetricQuery, setup: Setup) -> Recipe:
    """Return the recipe for a value's query, which must set ``pass_at`` or ``pass_all`` to its k."""
    option = "pass_at" if query.options.pass_at else "pass_all"
    k = query.options.pass_at or query.options.pass_all
    assert k is not None
    if "groups" not in setup.source.roles:
        raise MissingInputError(
            f"{option} needs groups, to tell which samples are of one prompt. Pass them, in record as group=."
        )
    for role in ("sample_weight", "time"):
        if role in setup.source.roles:
            raise MissingInputError(f"{option} counts every prompt alike, so it takes no {role}. Remove it.")
    counts = SampleCounts(query.scope, query.metric.name, setup.sides_with(query.metric, query.options))

    def build(evaluation: Evaluation) -> Estimator:
        index = evaluation.index(query.scope)
        prompts = _prompts(evaluation.state(counts), query, index, k)
        # From here on, a prompt is a row, and the metric is the plain mean of the prompts' chances.
        terms = value_metric(query.metric.name, direction=None).terms
        sums = Sums(query.scope, counts.sides, RowView(), has_products=True, terms_by_metric=(terms,))
        distribution = Distribution(noise="fraction", bounds=(0.0, 1.0))
        means = Means(query, index, sums.collect(prompts), counts.sides, distribution)
        means.average = f"pass@{k}" if query.options.pass_at else f"pass^{k}"
        return means

    return Recipe((counts,), build)


def _prompts(counts: CountTable, query: MetricQuery, index: SegmentIndex, k: int) -> RowIndex:
    """Return a row for each prompt in each slice, whose value is its pass@k or pass^k."""
    slices, hashes, *outcomes = counts.keys
    assert counts.weight_sums is not None  # `compact` has filled it
    samples_of_entry = counts.weight_sums[ROWS]  # [entry]: an entry is a distinct combination of the keys
    # A prompt has an entry in the table for each combination of outcomes. Any one of them gives its slice
    # and hash, so `example` holds the position of one, as [prompt].
    prompt_of_entry, example = cross_codes([slices, hashes])
    samples = np.bincount(prompt_of_entry, samples_of_entry)  # [prompt]
    if (samples < k).any():
        raise InputError(
            f"{counted(int((samples < k).sum()), 'prompt has', 'prompts have')} fewer than {k} samples of "
            f"{query.metric.name}, and one has only {samples.min():.0f}. Give each at least {k}, or lower k."
        )
    outputs = []
    for outcome in outcomes:  # one for each side
        # [prompt]: how many of its samples have the value 1.
        right = np.bincount(prompt_of_entry, samples_of_entry * outcome.lookup(float, np.float64))
        if query.options.pass_at:  # not all k are wrong
            chances = 1 - _all_among(samples - right, samples, k)
        else:
            chances = _all_among(right, samples, k)
        outputs.append(Output(y_pred=None, y_score=None, values={query.metric.name: chances}))
    # The check has groups, so the jackknife will ask for these rows' sums by cluster of prompts.
    groups = Column(hashes[example].lookup(int, np.uint64), "groups")
    batch = Batch(no_truth(len(example)), tuple(outputs), groups=groups)
    return RowIndex(batch, Coded(index.slice_of_rows(slices[example]), index.keys))


def _all_among(subset: Array, samples: Array, k: int) -> Array:
    """Return the chance that k samples, drawn without replacement, all come from a subset of them.

    ``subset`` and ``samples`` are numbers of samples, as [prompt].
    """
    chance = np.ones(len(samples))
    for drawn in range(k):
        chance *= np.maximum(subset - drawn, 0) / (samples - drawn)
    return chance
