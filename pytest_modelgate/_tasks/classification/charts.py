"""The charts of a classifier: its confusions and classes, and those of its scores.

With several runs, the slice of all rows comes once for each. The charts draw the first, hence their ``[0]``.
An empty ``Options()`` asks for the model's own way to pick labels, and not for a gate's.
"""

from __future__ import annotations

from collections.abc import Sequence
from contextlib import suppress
from typing import NamedTuple

import numpy as np

from ..._common.errors import InputError
from ..._common.text import counted, number
from ..._data.coded import Array
from ..._estimates.confusion_tables import confusion_tables, with_other_as_wrong_class
from ..._estimates.estimates import CANDIDATE, REFERENCE
from ..._estimates.evaluation import Evaluation
from ..._estimates.request import Request
from ..._estimates.scored_rows import scored_rows
from ..._estimates.setup import Setup
from ..._metrics.base import Options
from ..._records import charts
from ..._spec.labels import NotClass, label_name
from ..._spec.model import ALL_ROWS, MetricQuery
from ..._stats.confusion import MulticlassMatrices, one_table
from ..._stats.counts import ROWS, WEIGHT, add_weight_sums
from ..._stats.decisions import Decision
from ..charts import curves
from ..charts.class_table import MOST_CLASSES, class_table, per_class

_LARGEST_MATRIX = 12  # labels. With more, a table of the worst confusions takes its place
_MOST_CONFUSIONS = 15
_MOST_CUTOFFS = 5  # that are marked on a curve. Each needs its own confusion counts from the pass


def _class_totals(evaluation: Evaluation) -> Array:
    """Return the rows and the weight of each true class in an average run, as [ROWS or WEIGHT, class]."""
    classes, tally = evaluation.classes, evaluation.label_counts
    # The tally's keys are the slice, the cluster, the true label and then each model's label.
    class_of_cell = tally.keys[2].lookup(classes.index.find, np.intp)
    return add_weight_sums(class_of_cell, tally.weight_sums, len(classes)) / len(evaluation.runs)


def truth_summary(evaluation: Evaluation) -> list[float]:
    """Return the sizes of the largest classes, by which a report tells whether two checks had one truth."""
    return list(np.sort(_class_totals(evaluation)[ROWS])[-MOST_CLASSES:].tolist())


class _Confusion(NamedTuple):
    """One model's confusion counts over all rows."""

    table: MulticlassMatrices  # of that model alone, whose labels are `decided[0]` whichever side it is
    names: list[str]  # by position in the table: the classes, and then the predicted labels that are no class
    # Whether a cutoff is on one of many classes. The only two names are then the rest, and that class.
    is_one_against_rest: bool


def _confusion(evaluation: Evaluation, side: int) -> _Confusion:
    tables = confusion_tables(evaluation, ALL_ROWS, evaluation.setup.decisions(Options()))
    table = tables.matrices.by_slice[0]
    assert isinstance(table, MulticlassMatrices)
    names = [label_name(label) for label in (*evaluation.classes.labels, *tables.unknown_labels)]
    if (cut_class := tables.cut_class) is None:
        return _Confusion(table.of_side(side), names, is_one_against_rest=False)
    # [kind of weight sum, pattern], where a pattern is 2 * (the class is true) + (it is predicted).
    weight_sums = table.of_side(side).patterns([cut_class])[:, :, 0, 0]  # the one slice and the one class
    filled = np.flatnonzero(weight_sums[ROWS])
    binary = one_table(truth=filled // 2, decided=(filled % 2,), weight_sums=weight_sums[:, filled], size=2)
    cut_name = names[cut_class]
    return _Confusion(binary, [label_name(NotClass(cut_name)), cut_name], is_one_against_rest=True)


def _baseline_confusion(evaluation: Evaluation) -> MulticlassMatrices | None:
    """Return the baseline's confusion counts, if there is a baseline that gives labels."""
    sides = len(evaluation.setup.decisions(Options()))
    return _confusion(evaluation, REFERENCE).table if sides > 1 else None


def _count(table: MulticlassMatrices, truth: int, predicted: int) -> int:
    """Return how many rows of one true class were given one label."""
    return int(table.weight_sums[ROWS, (table.truth == truth) & (table.decided[0] == predicted)].sum())


def _matrix_cell(
    truth: int, predicted: int, count: int, old_count: int, share: float, positive: int | None
) -> charts.MatrixCell | None:
    """Return one cell of the confusion matrix, or None to leave it blank.

    ``positive`` is the positive class of a binary matrix, which has no blanks. Otherwise it is None.
    """
    if not (count or old_count) and positive is None:
        return None
    notes = [f"{share:.1%}"]
    if old_count != count:
        notes.append(f"was {old_count:,}")
    if positive is not None:
        sign = "positives" if predicted == positive else "negatives"
        notes.append(f"{'true' if truth == predicted else 'false'} {sign}")
    shade = share**0.5  # the root keeps small shares visible
    return charts.matrix_cell(f"{count:,}", notes, shade, is_good=truth == predicted)


def _confusion_matrix(
    table: MulticlassMatrices,
    old: MulticlassMatrices | None,
    labels: dict[int, str],
    class_count: int,
    positive: int | None,
) -> charts.Chart:
    """Return the matrix, with a column for each of ``labels``: the classes, then other predicted labels.

    ``labels`` maps positions in ``table``, in rising order, to their names. ``old`` is the baseline's table.
    """
    columns = list(labels)

    # The table is sparse, with an entry for each pair of labels that occurs. Spread it to [class, column].
    column_of_entry = np.searchsorted(columns, table.decided[0])
    flat_index = table.truth * len(columns) + column_of_entry
    weight_sums = add_weight_sums(flat_index, table.weight_sums, class_count * len(columns))
    counts, weights = weight_sums[:2].reshape(2, class_count, len(columns))  # ROWS and WEIGHT
    shares = np.nan_to_num(weights / weights.sum(axis=1, keepdims=True)).tolist()

    positive = positive if len(columns) == 2 else None  # only then are there "true positives" and the like
    cells: list[list[charts.MatrixCell | None]] = [[] for _ in range(class_count)]
    for truth, row in enumerate(cells):
        for at, predicted in enumerate(columns):
            count = int(counts[truth, at])
            old_count = _count(old, truth, predicted) if old else count
            row.append(_matrix_cell(truth, predicted, count, old_count, shares[truth][at], positive))
    is_weighted = (counts.sum(axis=1) != weights.sum(axis=1)).any()
    caption = f"Rows, and their {'weighted ' if is_weighted else ''}share of each true class."
    if old:
        caption += " Where the baseline had another count, that is given too."
    axes, names = ("Actual", "Predicted"), list(labels.values())
    # Where several checks share a card, it prefers the matrix that has a positive class.
    priority = 0 if positive is None else 1
    return charts.matrix("Confusion matrix", caption, axes, names, cells, priority=priority)


def _worst_confusions(
    table: MulticlassMatrices, old: MulticlassMatrices | None, names: list[str], class_count: int
) -> list[charts.Chart]:
    """Return the table of the mistakes that grew most or, if none did, of the commonest."""
    sizes, caption = table.weight_sums[WEIGHT], "The commonest mistakes"
    is_wrong = table.truth != table.decided[0]
    if old:
        before = dict(zip(zip(old.truth, old.decided[0], strict=True), old.weight_sums[WEIGHT], strict=True))
        growth = sizes - [before.get(pair, 0) for pair in zip(table.truth, table.decided[0], strict=True)]
        growth[growth < 1e-9 * sizes] = 0  # sums of the same weights may differ by rounding
        if growth[is_wrong].any():
            sizes, caption = growth, "The mistakes that grew most"
    wrong = np.flatnonzero(is_wrong & (sizes > 0))
    totals = table.class_totals(WEIGHT)
    rows = []
    for entry in wrong[np.argsort(-sizes[wrong], kind="stable")[:_MOST_CONFUSIONS]]:
        truth, predicted = table.truth[entry], table.decided[0][entry]
        was = f"was {_count(old, truth, predicted):,}" if old else ""
        rows.append(
            [
                charts.cell(names[truth], style="label"),
                charts.cell(names[predicted], style="label"),
                charts.cell(f"{int(table.weight_sums[ROWS, entry]):,}", was),
                charts.cell(f"{table.weight_sums[WEIGHT, entry] / totals[truth]:.1%}"),
            ]
        )
    caption += f" among {counted(class_count, 'class', 'classes')}."
    header: list[str | charts.Cell] = ["Actual", charts.cell("Predicted", style="label"), "Rows", "Of class"]
    return [charts.table("Worst confusions", caption, header, rows)] if rows else []


def _majority_footnote(evaluation: Evaluation) -> list[str]:
    """Return the footnote on always guessing the largest class: a template, and its two values."""
    weights = _class_totals(evaluation)[WEIGHT]
    label = label_name(evaluation.classes.labels[int(weights.argmax())])
    sentence = "Always guessing the largest class, {}, has an accuracy of {}."
    return [sentence, label, f"{weights.max() / weights.sum():.3f}"]


def _label_charts(evaluation: Evaluation) -> list[charts.Chart]:
    """Return the confusion matrix, or the worst confusions if it is too large, and the table of classes."""
    table, names, is_one_against_rest = _confusion(evaluation, CANDIDATE)
    old, classes = _baseline_confusion(evaluation), evaluation.classes
    positive = 1 if is_one_against_rest else classes.positive
    class_count = 2 if is_one_against_rest else len(classes)
    # Every class gets a column, and so does each label that is no class but that the candidate predicts.
    labels = {at: names[at] for at in sorted({*range(class_count), *table.decided[0].tolist()})}
    if len(labels) > _LARGEST_MATRIX:
        confusions = _worst_confusions(table, old, names, len(classes))
    else:
        confusions = [_confusion_matrix(table, old, labels, class_count, positive)]
    counts = table.class_counts()
    old_counts = old.class_counts() if old else None
    # The matrix shows "(other)" as it was predicted. The table must match the gates, which count it as wrong.
    if len(classes) == 2:
        tables = confusion_tables(evaluation, ALL_ROWS, evaluation.setup.decisions(Options()))
        gated = with_other_as_wrong_class(tables, classes).matrices.by_slice[0]
        counts = gated.class_counts(CANDIDATE)
        old_counts = gated.class_counts(REFERENCE) if old else None
    footnote = _majority_footnote(evaluation)
    return confusions + class_table(
        counts, old_counts, table.class_totals(ROWS), names, len(classes), footnote=footnote
    )


def _ways_to_decide(setup: Setup, gated: Sequence[MetricQuery]) -> list[tuple[Decision, ...]]:
    """Return the model's own way to pick a label, and then those of the gates with a cutoff.

    Each has a decision for each side. One that the input cannot serve is left out, as charts are optional.
    """
    ways = []
    with_cutoff = [query.options for query in gated if query.options.cutoff is not None]
    for options in [Options(), *with_cutoff]:
        with suppress(InputError):
            ways.append(setup.decisions(setup.typed_options(options)))
    return list(dict.fromkeys(ways))[:_MOST_CUTOFFS]


def _decision_name(decision: Decision) -> str:
    cutoffs = decision.cutoffs
    if decision.target:
        return f"{decision.target}" + (f", at {number(cutoffs[0])}" if len(cutoffs) == 1 else "")
    return f"cutoff {cutoffs[0]:g}" if cutoffs else "the predicted labels"


def _operating_points(
    evaluation: Evaluation, gated: Sequence[MetricQuery], position: int
) -> dict[str, curves.CurvePoint]:
    """Return where each way to decide lies on the curves of the class at this position, by its name."""
    points = {}
    for decisions in _ways_to_decide(evaluation.setup, gated):
        decision = decisions[CANDIDATE]
        if decision.cutoffs and evaluation.classes.index.find(decision.label) != position:
            continue  # it cuts another class's scores
        counts = confusion_tables(evaluation, ALL_ROWS, decisions).matrices.by_slice[0].class_counts()
        # The point's fields are named after built-in metrics.
        rates = (float(per_class(name, counts)[position]) for name in curves.CurvePoint._fields)
        points[_decision_name(decision)] = curves.CurvePoint(*rates)
    return points


def _score_charts(evaluation: Evaluation, gated: Sequence[MetricQuery]) -> list[charts.Chart]:
    """Return the curves of the positive class, or else of the hardest ones, and the calibration."""
    rows, classes = scored_rows(evaluation, ALL_ROWS)[0], evaluation.classes
    if len(rows.present) < 2:  # a curve needs both positive and negative rows
        return []
    position = classes.positive
    if position is None and (len(classes) == 2 or len(rows.columns[CANDIDATE]) == 1):
        # No class is positive. A single column of scores is drawn for the class that it scores. Between
        # two classes that each have a column, taking the last is arbitrary.
        position = max(rows.columns[CANDIDATE])
    drawn = []
    if position is None:
        drawn = curves.hardest_class_curves(rows)
    elif position in rows.present:
        points, cutoff = {}, None
        with suppress(InputError):  # scores that decide no labels still have curves, with nothing marked
            points = _operating_points(evaluation, gated, position)
            own_cutoffs = evaluation.setup.decisions(Options())[CANDIDATE].cutoffs
            cutoff = own_cutoffs[0] if own_cutoffs else None  # the first run's, if each run has its own
        drawn = curves.class_curves(rows, position, points) + curves.across_cutoffs(rows, position, cutoff)
    return drawn + curves.calibration(rows, position)


def request_statistics(request: Request, gated: Sequence[MetricQuery]) -> None:
    """Ask for the confusion counts of all rows at each cutoff, as a gate may count only a slice."""
    ways = _ways_to_decide(request.setup, gated)
    request.want(request.setup.counts(ALL_ROWS, decisions) for decisions in ways)


def make_charts(evaluation: Evaluation, gated: Sequence[MetricQuery]) -> list[charts.Chart]:
    """Return the charts of the predicted labels and of the scores, for whichever the model has."""
    drawn = []
    with suppress(InputError):  # as for one column of scores with no cutoff, which gives no labels
        drawn += _label_charts(evaluation)
    with suppress(InputError):
        drawn += _score_charts(evaluation, gated)
    return drawn
