"""The table of file formats that predictions can be read from."""

from __future__ import annotations

import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import PurePath
from typing import Any

# .gz or .gzip after any ending, or one of Parquet's codecs after Parquet's ending, as in .parquet.snappy.
_COMPRESSION_ENDING = re.compile(r"\.gz(ip)?$|(?:(?<=\.parquet)|(?<=\.pq))\.(snappy|zstd?|br|brotli|lz4)$")


@dataclass(frozen=True)
class Format:
    """How to read one file format, and what it implies about the columns."""

    reader: str  # "module.function" in _data/readers/, imported only when a file is read
    endings: tuple[str, ...] = ()  # with none, the user must name the format
    columns: Mapping[str, Any] = field(default_factory=dict)  # the defaults of keys under `data`
    part_key: str | None = None  # the key under `data` that picks one of a file's tables, such as "sheet"
    companions: tuple[str, ...] = ()  # files that its tool writes into the same folder, and that hold no rows
    task: str | None = None  # the task of its rows, unless the model or its metrics need another
    is_flat: bool = False  # no cell can hold a list, as in CSV
    is_sheet: bool = False  # a spreadsheet may have saved it, so #N/A is refused even as free text
    truth_reader: str | None = None  # set if the truth is always in a second file, with its own reader
    # A row that the truth lacks, such as a TREC query with no judgments, is left out and counted. Other
    # formats refuse it.
    skips_unjudged: bool = False


FORMATS = {
    "csv": Format(
        "delimited.read_delimited", (".csv", ".tsv", ".tab", ".psv", ".txt"), is_flat=True, is_sheet=True
    ),
    "jsonl": Format("json_records.read_json", (".jsonl", ".ndjson")),
    "json": Format("json_records.read_json", (".json",), part_key="rows"),
    "parquet": Format("parquet.read_parquet", (".parquet", ".pq")),
    "xlsx": Format("excel.read_excel", (".xlsx",), part_key="sheet", is_flat=True, is_sheet=True),
    "inspect": Format(
        "inspect_log.read_inspect",
        (".eval",),
        columns={"ids": ("id", "epoch"), "groups": "id"},
        companions=("logs.json", "eval-set.json", "listing.json"),
    ),
    "trec": Format(
        "trec.read_run",
        columns={"ids": "query", "y_true": "relevant", "y_pred": "ranked"},
        truth_reader="trec.read_qrels",
        skips_unjudged=True,
    ),
    "coco": Format(
        "coco.read_results",
        columns={"ids": "id", "y_true": "annotations", "y_pred": "detections"},
        truth_reader="coco.read_instances",
        task="detection",
    ),
    "lines": Format(
        "lines.read_predictions",
        columns={"ids": "line", "y_true": "reference", "y_pred": "prediction"},
        truth_reader="lines.read_references",
        task="text",
        is_flat=True,
    ),
    "conll": Format(
        "conll.read_conll",
        (".conll",),
        columns={"y_true": "true_tags", "y_pred": "predicted_tags"},
        task="tagging",
    ),
}


def ending_of(path: str) -> str:
    """Return a path's ending in lower case and without that of compression, as ".csv" for "a.CSV.gz"."""
    return PurePath(_COMPRESSION_ENDING.sub("", path.lower())).suffix


def format_of(path: str, named: str | None = None) -> Format | None:
    """Return the format that is named or else that of the path's ending, if it has a known one."""
    if named:
        return FORMATS[named]
    ending = ending_of(path)
    return next((file_format for file_format in FORMATS.values() if ending in file_format.endings), None)


def default_columns(path: str, named: str | None = None) -> dict[str, Any]:
    """Return the columns that a file's format gives, by their keys under ``data``."""
    file_format = format_of(path, named)
    return dict(file_format.columns) if file_format else {}
