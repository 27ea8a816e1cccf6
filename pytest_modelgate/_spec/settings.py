"""Every key of the YAML file, with its type and help text. Python arguments are parsed by these too.

In a call of ``numbers``, the function checks the value. A keyword such as ``maximum`` is only for the schema.
"""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any, NamedTuple

from .._metrics.catalogue import TASK_NAMES
from . import parsers
from .formats import FORMATS
from .model import IN_YAML
from .parsers import COLUMN, COLUMNS, FLAG, LABEL, SLICES, TEXT, ValueType, choice, numbers, whole_numbers
from .roles import ROLES


class Setting(NamedTuple):
    """The type of a key's value, and its description in the schema."""

    kind: ValueType
    help: str


# The options of a metric, which a model sets for all its gates and a gate for itself.
OPTIONS = {
    "pos_label": Setting(LABEL, "The positive class."),
    "average": Setting(choice(["macro", "weighted", "micro"]), "How the classes' values are averaged."),
    "cutoff": Setting(
        parsers.CUTOFF,
        "A row is positive when its score is at least this. {recall: 0.9} finds it from the data.",
    ),
    "confidence": Setting(
        numbers("a number between 0 and 1, such as 0.95", lambda level: 0 < level < 1, exclusiveMaximum=1),
        "The level of the intervals. The default is 0.95.",
    ),
    "beta": Setting(
        # The upper bound keeps beta squared, which fbeta uses, from overflowing.
        numbers("a number above 0", lambda beta: 0 < beta < 1e100, exclusiveMinimum=0),
        "For fbeta: how many times more recall counts than precision.",
    ),
    "weights": Setting(
        choice(["linear", "quadratic"]), "For kappa: the penalty by distance between classes."
    ),
    "n_features": Setting(whole_numbers(0), "For adjusted_r2: the number of features."),
    "k": Setting(
        whole_numbers(1),
        "How many places of a ranking count or, for boxes, how many detections of a class in an image.",
    ),
    "quantile": Setting(
        numbers("a number between 0 and 1, such as 0.95", lambda share: 0 < share < 1, exclusiveMaximum=1),
        "For pinball: the quantile that is forecast. On a value's gate: the one to judge, and not its mean.",
    ),
    "tokenize": Setting(
        choice(["13a", "intl", "zh", "char", "none"]), "For bleu: sacrebleu's tokeniser. The default is 13a."
    ),
    "iou": Setting(
        numbers("a number between 0 and 1, such as 0.5", lambda iou: 0 < iou < 1, exclusiveMaximum=1),
        "For boxes: the overlap that makes a match. The default is 0.5 or, for map and mar, the mean over "
        "0.5, 0.55, ..., 0.95.",
    ),
    "area": Setting(
        choice(["small", "medium", "large"]), "For boxes: only objects of this size, as in COCO."
    ),
    "if_unsure": Setting(
        choice(["estimate", "pass", "fail"]),
        "What a gate does when its limit lies inside its interval. The default, estimate, goes by the value.",
    ),
}
# The options that only a gate may set, and only on one of the model's `values`.
_VALUE_OPTIONS = {
    "pass_at": Setting(
        whole_numbers(1), "On a value of 0 and 1: the chance that one of so many samples is right."
    ),
    "pass_all": Setting(
        whole_numbers(1), "On a value of 0 and 1: the chance that all of so many samples are."
    ),
}
GATE_OPTIONS = OPTIONS | _VALUE_OPTIONS
# The keys of one gate.
GATE = {
    **{rule.name: Setting(parsers.LIMIT, rule.help) for rule in IN_YAML},
    "metric": Setting(TEXT, "The metric, where the gate's key is a name of your own."),
    "by": Setting(SLICES, "The rule must hold in every slice of this column, or of these columns crossed."),
    "where": Setting(parsers.WHERE, "Only the rows with these values. A list means any of its values."),
    "search": Setting(
        SLICES, "No slice of these columns, or of a pair of them, may be proven to break the rule."
    ),
    "per_class": Setting(FLAG, "The rule must hold for every class."),
    "min_rows": Setting(
        whole_numbers(1),
        "Smaller slices or classes are skipped. The gate fails if nothing is large enough to judge.",
    ),
    "severity": Setting(
        choice(["error", "warn"]), "With `warn`, a broken gate is reported but fails nothing."
    ),
    "waive": Setting(parsers.WAIVERS, "Known breaks that fail nothing, each until a day and with a reason."),
    **GATE_OPTIONS,
}
# The keys of a model, beside "gates" and "data".
MODEL = {
    "description": Setting(TEXT, "Shown under the model's name in the report."),
    "task": Setting(choice(TASK_NAMES), "Needed where the gates' metrics do not tell."),
    "labels": Setting(parsers.LABELS, "Every class, in order."),
    "logits": Setting(FLAG, "Whether the scores are logits, which are then made into probabilities."),
    "ignore_label": Setting(LABEL, "Rows with this truth are left out."),
    "values": Setting(parsers.DIRECTIONS, "Your own numbers for each row, and which way each is better."),
    "min_shared": Setting(
        parsers.SHARE,
        "Baseline gates compare on the shared rows, which must be at least this share of the baseline's.",
    ),
    **OPTIONS,
}
# The keys that say how to open a file.
FILE = {
    "path": Setting(TEXT, "A file, a glob or a folder, relative to this file."),
    "format": Setting(choice(list(FORMATS)), "Overrides the files' ending."),
    "rows": Setting(TEXT, "The dotted path of the array of rows in a JSON document."),
    "sheet": Setting(COLUMN, "The sheet of a workbook, if not the first."),
    "where": Setting(
        parsers.WHERE, "Only the rows with these values are read. A list means any of its values."
    ),
    "encoding": Setting(parsers.ENCODING, "The default is UTF-8."),
    "sep": Setting(parsers.SEPARATOR, "The separator between cells."),
    "decimal": Setting(choice([".", ","]), "The decimal mark. The other mark then groups thousands."),
    "quote": Setting(
        choice(['"', "none"]), "Whether quotes enclose cells, as in CSV, or with `none` are part of the text."
    ),
    "escape": Setting(choice(["\\"]), "A backslash, where it escapes quotes in CSV, as Spark writes it."),
}
# The keys of a model's "data": a file, and its columns.
DATA = {
    **FILE,
    "y_true": Setting(
        COLUMNS, "The column of true values or, for multilabel, a mapping from class to column."
    ),
    "y_pred": Setting(
        COLUMNS, "The column of predictions or, for multilabel, a mapping from class to column."
    ),
    "y_score": Setting(COLUMNS, "The column of scores for `pos_label`, or a mapping from class to column."),
    "values": Setting(
        parsers.VALUE_COLUMNS, "The column of each value. The default is the column of its name."
    ),
    **{
        role.argument: Setting(parsers.ID_COLUMNS if role.may_be_list else COLUMN, role.help)
        for role in ROLES
    },
    "show": Setting(parsers.COLUMN_LIST, "Columns whose cells stand beside each row that a report lists."),
}


def parse_arguments(settings: Mapping[str, Setting], **arguments: Any) -> dict[str, Any]:
    """Return Python arguments parsed as the YAML keys of the same names, without those that are None.

    ``settings`` is a table of this module, such as ``MODEL``, and must have each argument's name.
    """
    return {
        key: settings[key].kind.parse(key, value) for key, value in arguments.items() if value is not None
    }
