"""Turns the options into a model for each candidate, as a YAML file with ``data`` would describe it."""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path, PurePath
from typing import Any, NamedTuple

from .._common.errors import InputError
from .._common.files import FILE_NAMES
from .._common.text import listed, one_line
from .._data.readers.data_file import FileTable
from .._data.readers.location import Location
from .._data.readers.read import read_files
from .._metrics.catalogue import find_metric
from .._spec.config import OTHER_TABLES, config_from_mapping, load_config
from .._spec.formats import default_columns, format_of
from .._spec.model import Model
from .._spec.roles import CellType
from .._spec.settings import FILE, parse_arguments
from .._spec.yaml_tree import read_tree
from .options import CommandLine, option_name

_OUTPUTS = ("y_pred", "y_score")
_USUAL_COLUMNS = ("y_true", *_OUTPUTS)
_DIALECT = ("format", "sep", "decimal", "escape", "quote")  # the keys that say how a table is written


def candidate_models(options: CommandLine) -> list[Model]:
    """Return a model for each candidate, whose ``data`` is that file with the baseline's beside it.

    Its gates are those of ``--config``. Otherwise it has a stand-in gate for each ``--metric``, which only
    serves to settle the task and what is read.
    """
    name, configured = _configured_model(options)
    data = configured.get("data", {}) | dict(options.data)
    settings = configured | dict(options.settings)
    if options.truth:
        data["truth"] = _truth_table(options, data)
    _check_truth(options, data)
    with _hint_at_lines(options, data):
        data = _default_columns(options, data, has_values="values" in settings) | data
    for metric in options.metrics:
        is_users_value = metric in settings.get("values", ())
        if not is_users_value:
            # Refuses an unknown metric now, as the YAML reader's error would speak of a gate's name.
            find_metric(metric)
    if options.metrics:
        settings["gates"] = {metric: {"max_regression": 0} for metric in options.metrics}

    # A report names its cards by their models, so each of several candidates needs a name of its own.
    model_names = [name] if name and len(options.candidates) == 1 else _model_names(options)
    models = []
    for path, model_name in zip(options.candidates, model_names, strict=True):
        if Path(path).resolve() == Path(options.baseline).resolve():
            raise InputError(f"{one_line(path)} is both the baseline and a candidate. Name it once.")
        tables = data | {"path": path, "baseline": {"path": options.baseline}}
        content = {"models": {model_name: settings | {"data": tables}}}
        # No file has this content, so errors name none. With neither --config nor --metric there is no gate.
        config = config_from_mapping(content, shown_name="", needs_gates=False)
        models.append(config.models[model_name])
    return models


def _configured_model(options: CommandLine) -> tuple[str | None, dict[str, Any]]:
    """Return the name and the keys of the model of ``--config``, without its files of predictions."""
    if not options.has_own_gates:
        return None, {}
    if options.metrics:
        raise InputError("--metric chooses gates, and so does a model of the YAML file. Leave one out.")
    path = options.config or Path(FILE_NAMES[0])
    config = load_config(path.absolute(), one_line(path))
    if not options.model and len(config.models) > 1:
        raise InputError(f"{config.shown} has the models {listed(config.models)}. Name one with --model.")
    model = config.model(options.model or next(iter(config.models)))
    keys = read_tree(config.path, config.shown).plain()["models"][model.name]
    # The files to compare come from the command line, so `path`, `baseline` and `train` are dropped.
    data = {key: value for key, value in keys.get("data", {}).items() if key not in ("path", *OTHER_TABLES)}
    if "truth" in data:
        # The YAML file gives this path from its own folder, but the command reads from the current one.
        data["truth"]["path"] = config.path.parent / data["truth"]["path"]
    return model.name, keys | {"data": data}


def _truth_table(options: CommandLine, data: Mapping[str, Any]) -> dict[str, Any]:
    """Return the keys of ``data.truth`` for ``--truth``.

    That file shares the predictions' encoding and, if the file endings are the same, their dialect too.
    """
    assert options.truth
    is_alike = PurePath(options.truth).suffix == PurePath(options.baseline).suffix
    shared_keys = ("encoding", *_DIALECT) if is_alike else ("encoding",)
    return {"path": options.truth} | {key: data[key] for key in shared_keys if key in data}


def _check_truth(options: CommandLine, data: Mapping[str, Any]) -> None:
    """Refuse a truth that is missing, or that cannot be matched, in the words of the command line."""
    file_format = format_of(options.baseline, data.get("format"))
    if file_format and file_format.truth_reader and "truth" not in data:
        raise InputError(f"--format {data['format']} has its truth in another file. Name it with --truth.")
    has_ids = "ids" in data or (file_format and "ids" in file_format.columns)
    if "truth" in data and not has_ids:
        raise InputError(
            "the rows of --truth match the predictions by ids. Name their column with --ids or, for files "
            "with one text a line, add --format lines."
        )


@contextmanager
def _hint_at_lines(options: CommandLine, data: Mapping[str, Any]) -> Iterator[None]:
    """Suggest ``--format lines`` in an error from the block, if the baseline may be a file of plain text."""
    try:
        yield
    except InputError as error:
        # A .txt file is read as CSV by default, but may as well be plain text.
        is_table = PurePath(options.baseline).suffix != ".txt" and format_of(options.baseline) is not None
        if is_table or "format" in data or not Path(options.baseline).is_file():
            raise
        raise InputError(f"{error} For files with one text a line, add --format lines and --truth.") from None


def _default_columns(options: CommandLine, data: Mapping[str, Any], *, has_values: bool) -> dict[str, str]:
    """Return {key: column} for y_true, y_pred and y_score, where the files have columns of those names.

    Refuse files that have too few columns to be compared. The caller lets the keys of ``data`` win.
    """
    names_outputs = not data.keys().isdisjoint(_OUTPUTS)
    # A format such as COCO names its own columns. The log of an LLM eval, such as Inspect's, names neither
    # a truth nor an output.
    if of_format := default_columns(options.baseline, data.get("format")):
        format_has_outputs = not of_format.keys().isdisjoint(_OUTPUTS)
        if not (has_values or names_outputs or format_has_outputs):
            raise InputError("name a score of the logs, and which way it is better: --value NAME=higher.")
        # Outputs that the user names in an eval log need a truth as well.
        needs_truth = names_outputs and "y_true" not in of_format
        return {"y_true": "y_true"} if needs_truth else {}
    headers = {path: _header(path, data) for path in [options.baseline, *options.candidates]}
    shared = set.intersection(*(header.usual_columns for header in headers.values()))
    if not names_outputs:
        _check_same_outputs(headers, options.baseline)
    has_truth = "y_true" in shared or "y_true" in data or "truth" in data
    has_outputs = names_outputs or not shared.isdisjoint(_OUTPUTS)
    if has_truth and has_outputs:
        return {key: key for key in ("y_true", *shared)}  # y_true may be in the truth's file alone
    of_baseline = headers[options.baseline].usual_columns
    baseline_has_predictions = "y_true" in of_baseline and not of_baseline.isdisjoint(_OUTPUTS)
    # Values need no truth. But a candidate may not drop the predictions that its baseline has.
    if has_values and data.keys().isdisjoint(_USUAL_COLUMNS) and not baseline_has_predictions:
        return {}
    missing = "y_pred" if has_truth else "y_true"
    path = next(path for path, header in headers.items() if missing not in header.usual_columns)
    advice = [] if has_truth else ["the truth with --y-true"]
    advice += [] if has_outputs else ["the predictions with --y-pred or --y-score"]
    columns = f" Its columns are {listed(headers[path].names, limit=40)}." if headers[path].names else ""
    other_way = "" if has_values else " Or name a number of your own with --value."
    raise InputError(
        f"{one_line(path)} has no column {missing}.{columns} Name {', and '.join(advice)}.{other_way}"
    )


def _check_same_outputs(headers: Mapping[str, _Header], baseline: str) -> None:
    """Refuse a candidate that lacks the baseline's y_pred or y_score, whose metrics would go unjudged."""
    outputs = [column for column in _OUTPUTS if column in headers[baseline].usual_columns]
    for path, header in headers.items():
        present = [column for column in outputs if column in header.usual_columns]
        if present and present != outputs:  # `_default_columns` deals with a file that has neither
            (missing,) = set(outputs) - set(present)
            raise InputError(
                f"{one_line(path)} has no column {missing}, which the baseline has. Add it or, to compare "
                f"without it, give {option_name(present[0])} {present[0]}."
            )


class _Header(NamedTuple):
    """What a file's first rows show of its columns."""

    usual_columns: set[str]  # those of y_true, y_pred and y_score that it has
    names: Sequence[str]  # those that a message may list


def _header(path: str, data: Mapping[str, Any]) -> _Header:
    """Return what the first table of a file shows of its columns."""
    # `where` is left out, as any row shows the columns.
    how_to_read = {key: data[key] for key in FILE if key in data and key != "where"}
    file_keys = parse_arguments(FILE, **how_to_read, path=path)
    location = Location.of(Path.cwd(), file_keys)

    def first_table(required: Mapping[str, CellType]) -> FileTable | None:
        return next(read_files(location, required, optional=_USUAL_COLUMNS, absent={}), None)

    # A title may stand above the header. A reader finds the header by a required column, so one is named:
    # that of the ids if the truth is in another file, and else that of the truth.
    known_key = "ids" if "truth" in data else "y_true"
    known_column = data.get(known_key, "y_true")
    is_one_column = isinstance(known_column, str)  # a multilabel truth has several
    try:
        table = first_table({known_column: "key"} if is_one_column else {})
    except InputError:
        table = first_table({})  # this raises again, unless only that column is missing
    if table is None:
        raise InputError(f"{one_line(path)} has no rows. Check that its job has run.")
    return _Header(set(_USUAL_COLUMNS).intersection(table.columns), table.file.known_names)


def _model_names(options: CommandLine) -> list[str]:
    """Return a distinct name for each candidate, for its card and its files in the report."""
    names: list[str] = []
    for number, path in enumerate(options.candidates, 1):
        # The name goes into the names of files, so it must be short and have only safe characters.
        safe_path = re.sub(r"[^\w.-]+", "-", path).strip("._-")
        name = safe_path[-100:].lstrip("._-") or "candidate"
        while name.casefold() in map(str.casefold, names):
            name += f"-{number}"
        names.append(name)
    return names
