"""The statistic of mAP and mAR: every image's matches, since a curve ranks the detections of all images."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ..._data.coded import Array, Coded, concatenate
from ..._data.row_array import RowArray
from ..._stats.clusters import shared_clusters
from ..._stats.statistic import RowIndex, Statistic


@dataclass(frozen=True)
class Images:
    """Each image's slice, cluster and weight, and each model's matches."""

    slices: Coded
    clusters: Coded
    weights: Array
    # Each model's named arrays, with a row for each image, as `Detection` makes them. Among them are the
    # *matches*: whether each detection found a true box, at each IoU threshold.
    sides: Sequence[Mapping[str, RowArray]]

    @cached_property
    def by_score(self) -> list[Array]:
        """For each side, the positions of its detections from the highest score down.

        A model without ``y_pred`` has no arrays and is left out. That can only be the reference, which comes
        last, so the list is still indexed by side. A position counts through the detections of all images.
        """
        return [np.argsort(-arrays["scores"].numbers, kind="stable") for arrays in self.sides if arrays]


@dataclass(frozen=True)
class ImageMatches(Statistic[Images]):
    """Keeps every image's matches, in the order of the rows, which breaks ties between scores."""

    def collect(self, index: RowIndex) -> Images:
        batch = index.batch
        weights = np.ones(len(batch), np.int64) if batch.weights is None else batch.weights
        return Images(index.slices, index.row_clusters, weights, [output.arrays for output in batch.outputs])

    def merge(self, parts: Sequence[Images]) -> Images:
        # Batches may have cut time or hashed groups differently, so their clusters first get common names.
        names = shared_clusters([part.clusters.values for part in parts])
        clusters = [Coded(part.clusters.codes, shared) for part, shared in zip(parts, names, strict=True)]
        sides = [
            {name: RowArray.joined([part.sides[side][name] for part in parts]) for name in arrays}
            for side, arrays in enumerate(parts[0].sides)
        ]
        return Images(
            slices=concatenate([part.slices for part in parts]),
            clusters=concatenate(clusters).sorted(),  # stretches of time are cut in this order
            weights=np.concatenate([part.weights for part in parts]),
            sides=sides,
        )

    def size(self, state: Images) -> int:
        image_count = len(state.weights)
        candidates_detections = len(state.sides[0]["scores"].numbers)
        return image_count + candidates_detections
