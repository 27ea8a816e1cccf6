"""The command line of ``modelgate compare``. Most options are made from the tables of the YAML keys."""

from __future__ import annotations

import argparse
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from .._common.errors import InputError
from .._common.text import quoted, suggestion
from .._spec import parsers
from .._spec.settings import DATA, FILE, MODEL, Setting

_DESCRIPTION = """\
Compare files of predictions on the same rows, and say whether a candidate is
proven worse than the baseline, or only differs from it by noise.

examples:
  modelgate compare old.csv new.csv --y-true label --y-pred predicted --ids id --by language
  modelgate compare base.txt a.txt b.txt --truth reference.txt --format lines --metric chrf
  modelgate compare old.eval new.eval --value match=higher

Columns named y_true, y_pred and y_score need no option. For a list, repeat an
option. For a mapping, repeat it with KEY=VALUE, as in --y-score cat=p_cat.

exit status:
  0  no candidate is proven worse
  1  a candidate is proven worse or, with --config, fails a gate
  2  bad usage or input"""

# The YAML keys that have an option of the same name, under each heading of the help.
_COLUMN_KEYS = {key: setting for key, setting in DATA.items() if key not in FILE}
_FILE_KEYS = {key: setting for key, setting in FILE.items() if key != "path"}  # paths are positional
_MODEL_KEYS = {key: setting for key, setting in MODEL.items() if key != "values"}  # "values" is --value

# The kinds of setting whose option may be repeated. `_yaml_value` says when the texts become a mapping or a
# list. LABELS is always a list.
_MAPPINGS = (parsers.WHERE, parsers.DIRECTIONS, parsers.VALUE_COLUMNS)
_MAY_BE_MAPPINGS = (parsers.COLUMNS, parsers.COLUMN_LIST, parsers.CUTOFF)
_MAY_BE_LISTS = (parsers.ID_COLUMNS, parsers.COLUMN_LIST)


@dataclass(frozen=True)
class CommandLine:
    """What the command line asks for. ``data`` and ``settings`` are as the YAML file would have them."""

    baseline: str
    candidates: Sequence[str]
    data: Mapping[str, Any]  # the keys under a model's `data`: the columns, and how to read the files
    settings: Mapping[str, Any]  # the model's own keys, such as task
    truth: str | None  # the file of --truth
    metrics: Sequence[str]
    by: Sequence[str]
    config: Path | None
    model: str | None
    report: Path | None

    @property
    def has_own_gates(self) -> bool:
        """Whether the gates are those of a YAML file, and not the suggested ones.

        ``--model`` without ``--config`` means the modelgate.yaml of the current folder.
        """
        return bool(self.config or self.model)


def option_name(key: str) -> str:
    return "--" + key.replace("_", "-")


def parse_options(arguments: Sequence[str] | None) -> CommandLine:
    """Return the options, or exit with the help or with argparse's own error."""
    parsed, unknown = _parser().parse_known_args(arguments)  # so that a typo gets a "Did you mean"
    given = vars(parsed)
    if unknown:
        raise InputError(_unknown_argument(unknown[0], given))
    truth_files = parsed.truth or []
    if len(truth_files) > 1:
        raise InputError(
            f"--truth is given {len(truth_files)} times. Keep one. Several references need one table, "
            "with a list of them in each row."
        )
    model_settings = _yaml_values(given, _MODEL_KEYS)
    if parsed.value:
        model_settings["values"] = _yaml_value("--value", MODEL["values"], parsed.value)
    return CommandLine(
        baseline=parsed.baseline,
        candidates=list(dict.fromkeys(parsed.candidates)),
        data=_yaml_values(given, _COLUMN_KEYS | _FILE_KEYS),
        settings=model_settings,
        truth=truth_files[0] if truth_files else None,
        metrics=list(dict.fromkeys(parsed.metric or ())),
        by=list(dict.fromkeys(parsed.by or ())),
        config=parsed.config,
        model=parsed.model,
        report=parsed.report,
    )


def options_named_in(message: str) -> list[str]:
    """Return the option for each YAML key that an error advises, as in "Set task: text" or "Pass ids".

    The command shares its errors with the plugin, so they name YAML keys, where its user needs options.
    """
    keys = "|".join(["truth", *_COLUMN_KEYS, *_FILE_KEYS, *MODEL])
    if "has no column" in message:  # such an error lists a file's columns, which may be named like keys
        return []
    # A key counts as advice if one of these words comes before it, and punctuation, "to", "on" or "if" after.
    before = r"\b(?i:set|pass|add|name|out|in|or|with a|there is no|needs) '?"
    after = r"(?:[:=.,']| to | on | if )"
    advice = f"{before}({keys}){after}"
    return [option_name(key) for key in dict.fromkeys(re.findall(advice, message))]


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(prog="modelgate", description="Tell a worse model from an equal one.")
    compare = parser.add_subparsers(required=True, metavar="compare").add_parser(
        "compare",
        prog="modelgate compare",
        help="compare files of predictions with those of a baseline",
        usage="%(prog)s BASELINE CANDIDATE [CANDIDATE ...] [options]",
        description=_DESCRIPTION,
        formatter_class=argparse.RawDescriptionHelpFormatter,
        allow_abbrev=False,  # or a new setting would break the scripts that abbreviate an old one
    )
    add = compare.add_argument
    add("baseline", metavar="BASELINE", help="The old model's predictions: a file, a glob or a folder.")
    add("candidates", metavar="CANDIDATE", nargs="+", help="A new model's, with the same columns.")
    add(
        "--truth",
        action="append",  # so that a second one can be refused, and does not silently replace the first
        metavar="FILE",
        help="One more file, which has y_true and any slices. Rows match by ids.",
    )
    add(
        "--metric",
        action="append",
        metavar="NAME",
        help="A metric to judge, in place of the task's usual ones.",
    )
    add("--by", action="append", metavar="COLUMN", help="Also look for a loss in each slice of this column.")
    add("--value", action="append", metavar="NAME=higher|lower", help=MODEL["values"].help)
    add(
        "--report", type=Path, metavar="DIR", help="Also write report.html, summary.md and report.json there."
    )
    add("--config", type=Path, metavar="FILE", help="Take the gates and settings from this YAML file.")
    add("--model", metavar="NAME", help="The model of that file, if it has several.")
    for heading, settings in [("columns", _COLUMN_KEYS), ("files", _FILE_KEYS), ("metrics", _MODEL_KEYS)]:
        group = compare.add_argument_group(heading)
        for key, setting in settings.items():
            kind = setting.kind
            text = setting.help.replace("%", "%%")  # argparse takes a help text for a format string
            if kind is parsers.FLAG:
                group.add_argument(option_name(key), action=argparse.BooleanOptionalAction, help=text)
            else:
                group.add_argument(option_name(key), action="append", metavar=_metavar(key, kind), help=text)
    return parser


def _metavar(key: str, kind: parsers.ValueType) -> str:
    """Return what the help shows for an option's value."""
    if kind.choices:
        return "|".join(kind.choices)
    if kind in _MAPPINGS:  # a column for each value, or else the rows to keep, as with --where
        return "NAME=COLUMN" if key in _COLUMN_KEYS else "COLUMN=VALUE"
    if kind in (parsers.LABEL, parsers.LABELS):
        return "LABEL"
    return "COLUMN" if key in _COLUMN_KEYS else key.upper()


def _unknown_argument(argument: str, given: Mapping[str, Any]) -> str:
    """Return the error message for an argument that argparse did not know."""
    if not argument.startswith("-"):
        return (
            f"{quoted(argument)} belongs to no option. Name the files first, and repeat an option for a list."
        )
    name = argument.partition("=")[0]
    hint = suggestion(name, [option_name(key) for key in given if key not in ("baseline", "candidates")])
    has_close_match = hint.endswith("?")  # "Did you mean ...?", and not a list of every option
    return f"unknown option {quoted(name)}. {hint if has_close_match else 'See --help.'}"


def _yaml_values(given: Mapping[str, Any], settings: Mapping[str, Setting]) -> dict[str, Any]:
    """Return the value of each of these settings that was given."""
    return {
        key: _yaml_value(option_name(key), setting, given[key])
        for key, setting in settings.items()
        if given[key] is not None
    }


def _yaml_value(option: str, setting: Setting, texts: list[str] | bool) -> Any:
    """Return an option's texts, one for each time that it was given, as a scalar, a list or a mapping.

    An option that is a switch has a bool in place of texts.
    """
    kind = setting.kind
    if isinstance(texts, bool):
        return texts
    value: Any
    if kind in _MAPPINGS or (kind in _MAY_BE_MAPPINGS and all("=" in text for text in texts)):
        value = _mapping(option, texts)
    elif kind is parsers.LABELS or (kind in _MAY_BE_LISTS and len(texts) > 1):
        value = texts
    elif len(texts) > 1:
        raise InputError(f"{option} is given {len(texts)} times. Keep one.")
    else:
        value = texts[0]
    kind.parse(option, value)  # only validates, so that an error names the option and not the YAML key
    return value


def _mapping(option: str, texts: Sequence[str]) -> dict[str, str | list[str]]:
    """Return texts of the form KEY=VALUE as a mapping.

    A key that recurs has a list, as for ``--where language=en --where language=de``.
    """
    values_by_key: dict[str, list[str]] = {}
    for text in texts:
        key, equals, value = text.partition("=")
        if not (key and equals):
            example = f"{text}=higher or {text}=lower" if option == "--value" else "KEY=VALUE"
            raise InputError(f"{option} {quoted(text)} is only half of a pair. Write {example}.")
        values_by_key.setdefault(key, []).append(value)
    return {key: values if len(values) > 1 else values[0] for key, values in values_by_key.items()}
