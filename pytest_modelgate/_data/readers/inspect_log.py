"""A log of Inspect, as one JSON document or as the zip archive that ends in .eval. A row is a sample."""

from __future__ import annotations

import io
import re
import struct
import sys
import zlib
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

from ..._common.errors import InputError
from ..._common.text import counted, described
from ..._spec.formats import FORMATS
from ..._spec.model import allowed_values
from ..column import RowLocator
from .data_file import DataFile, folded
from .json_document import LARGEST_DOCUMENT, parse_json, read_document, values_at
from .json_records import Record, records_table
from .typed_table import TypedTable

if sys.version_info >= (3, 14):
    import zipfile

    from compression.zstd import ZstdError, ZstdFile
else:  # newer logs are packed with Zstandard
    from backports.zstd import ZstdError, ZstdFile, zipfile

LARGEST_LOG = 4_000_000_000  # bytes, unpacked; one sample is in memory at a time
# The name of a sample's member in the archive. A large sample has a folder, which holds sample.json.
_SAMPLE = re.compile(r"samples/.*_epoch_\d+(/sample)?\.json", re.DOTALL)
# A zip member's header, which ends in the lengths of its name and its extra field (APPNOTE.TXT, 4.3.7).
_LOCAL_HEADER = struct.Struct("<26x2H")
_KEYS = ("id", "epoch")  # which every sample must have. Inspect runs each sample once in each epoch
_SORT_DIGITS = 20  # enough for any whole number of 64 bits
_STATUSES = ("started", "cancelled", "error")  # a message quotes only these, and no other text of a log
# The bulky fields of a sample, which do not become columns.
_TRANSCRIPT = ("messages", "events", "events_data", "timelines", "attachments")
_GRADES = {"C": 1.0, "P": 0.5, "I": 0.0, "N": 0.0}  # correct, partial, incorrect, no answer
_WORDS = {"yes": 1.0, "true": 1.0, "no": 0.0, "false": 0.0}


def read_inspect(file: DataFile) -> Iterator[TypedTable]:
    """Yield a log's samples as a single table, unless ``where`` asks for another task or model."""
    log = file.parsed_once(_read_log)
    task = _value_at(log, "eval.task")  # Inspect's name for an eval, and none of the plugin's tasks
    of_log = {"task": task, "model": _value_at(log, "eval.model")}  # columns that all of its rows share
    # Another task's log has other scorers, so its rows are not even looked at. A name that differs only in
    # letter case is let through here, so that `RowFilter` can refuse it as a likely typo.
    for name, wanted in file.location.where:
        value = of_log.get(name)
        if isinstance(value, str) and folded(value) not in map(folded, allowed_values(wanted)):
            return
    samples = _samples(log, file)
    _note_limit(log, samples, file)
    rows = [of_log | sample for sample in samples]
    if _is_one_of_a_set(file):
        for row in rows:
            row["id"] = f"{task}/{row['id']}"
    yield records_table(rows, _locator(file), file)


def _value_at(log: Record, path: str) -> Any:
    """Return what the log has at a dotted path, or None."""
    (value,) = values_at([log], path)
    return value


def _is_one_of_a_set(file: DataFile) -> bool:
    """Return whether the log is one of several in the folder of an eval set, which Inspect runs together.

    Each of those logs numbers its samples anew, so an id is unique only with its task. A set is known by
    its manifest files.
    """
    named = file.location.folder / file.location.path
    folder = named if named.is_dir() else file.path.parent
    has_manifest = any((folder / name).is_file() for name in FORMATS["inspect"].companions)
    return has_manifest and len(file.location.files()) > 1


def _locator(file: DataFile) -> RowLocator:
    return RowLocator(lambda row: f"{file.name}, sample {row:,} (counting from 0)")


def _read_log(file: DataFile) -> Record:
    """Return a log in the form of its JSON document, whichever way it is stored."""
    with file.path.open("rb") as stream:
        is_archive = stream.read(2) == b"PK"  # as every zip archive starts
    log = _read_archive(file) if is_archive else read_document(file)
    if not isinstance(log, dict) or not {"status", "eval"} <= log.keys():
        raise InputError(f"{file.name} is not a log of Inspect. Check the path, or leave out 'format'.")
    return log


def _samples(log: Record, file: DataFile) -> list[Record]:
    """Return the samples of a log that has all of them, in an order that is the same in every run."""
    if log["status"] != "success":
        raise InputError(
            f"{file.name} did not finish: its status is {described(log['status'], _STATUSES)}, so samples "
            "may be missing. Complete it with inspect eval-retry."
        )
    logged = log.get("samples") or []
    planned = _value_at(log, "results.total_samples")
    if not isinstance(logged, list) or not isinstance(planned, (int, type(None))):
        raise _damaged(file)
    samples = [_row(sample, position, file) for position, sample in enumerate(logged)]
    if not samples or len(samples) < (planned or 0):
        raise InputError(
            f"{file.name} holds {counted(len(samples), 'sample')} of {planned or 'those planned'}. "
            "Run the eval to its end, and without --no-log-samples."
        )
    # Padded with zeros, whole numbers sort by size although they are compared as text.
    return sorted(samples, key=lambda sample: [str(sample[key]).zfill(_SORT_DIGITS) for key in _KEYS])


def _note_limit(log: Record, samples: list[Record], file: DataFile) -> None:
    """Note in the location's ``why_cut`` if the eval ran on only part of its dataset.

    That is no error here. A gate fails on it later, unless something checks the number of rows.
    """
    in_dataset = _value_at(log, "eval.dataset.samples")
    if not isinstance(in_dataset, (int, type(None))):
        raise _damaged(file)
    logged = len({sample["id"] for sample in samples})  # each counts once, however many epochs ran
    if in_dataset and logged < in_dataset:
        share = f"{logged:,} of its dataset's {in_dataset:,} samples"
        file.location.why_cut[file.path] = f"{file.name} holds {share}, as under --limit"
    elif in_dataset is None and _value_at(log, "eval.config.limit") is not None:
        file.location.why_cut[file.path] = f"{file.name} was written under --limit"


def _damaged(file: DataFile) -> InputError:
    return InputError(f"{file.name} cannot be read as a log: it is damaged. Copy it again.")


def _read_archive(file: DataFile) -> Any:
    """Return a .eval file in the form of a JSON log without transcripts, or None if it is no log."""
    try:
        with zipfile.ZipFile(file.path) as archive:
            # A sample that was run again stands twice, and the later one counts.
            sizes = {member.filename: member.file_size for member in archive.infolist()}
            if sum(sizes.values()) > LARGEST_LOG or max(sizes.values(), default=0) > LARGEST_DOCUMENT:
                raise InputError(
                    f"{file.name} unpacks to over {LARGEST_LOG / 1e6:,g} MB, or one sample to over "
                    f"{LARGEST_DOCUMENT / 1e6:,g} MB, which is the limit. Export its scores with "
                    "inspect_ai.analysis.samples_df, and gate that table."
                )

            def load(name: str) -> Any:
                return parse_json(_unpacked(archive, name))

            if "header.json" not in sizes:  # which is written last
                has_started = "_journal/start.json" in sizes
                unfinished_log = {"status": "started", "eval": {}}  # which `_samples` refuses
                return unfinished_log if has_started else None
            samples = []
            for name in filter(_SAMPLE.fullmatch, sizes):
                sample = _without_transcript(load(name))
                # A sample that has a folder keeps its metadata there, in a file of its own.
                metadata_name = name.removesuffix("sample.json") + "metadata.json"
                if metadata_name in sizes:
                    sample["metadata"] = load(metadata_name)
                samples.append(sample)
            return {**load("header.json"), "samples": samples}
    except InputError:  # which is a ValueError, but keeps its own message
        raise
    except (zipfile.BadZipFile, ZstdError, struct.error, ValueError, TypeError, RuntimeError):
        raise _damaged(file) from None  # their messages name the member, and so a sample's id


def _unpacked(archive: zipfile.ZipFile, name: str) -> bytes:
    """Return a member of the archive. Inspect packs a large one in several frames of Zstandard."""
    member = archive.getinfo(name)
    if member.compress_type != zipfile.ZIP_ZSTANDARD:
        with archive.open(member) as unpacking:
            return unpacking.read(member.file_size)
    # zipfile stops after the first frame. The frames follow the member's header, name and extra field.
    stream = archive.fp
    assert stream is not None
    stream.seek(member.header_offset)
    name_length, extra_length = _LOCAL_HEADER.unpack(stream.read(_LOCAL_HEADER.size))
    stream.seek(name_length + extra_length, io.SEEK_CUR)
    with ZstdFile(io.BytesIO(stream.read(member.compress_size))) as frames:
        data: bytes = frames.read(member.file_size)
    if zlib.crc32(data) != member.CRC:
        raise zipfile.BadZipFile
    return data


def _without_transcript(sample: Record) -> Record:
    # If the sample is no object, dict() raises an error that `_read_archive` reports as damage.
    return {key: value for key, value in dict(sample).items() if key not in _TRANSCRIPT}


def _row(sample: Any, position: int, file: DataFile) -> Record:
    """Return a sample with each scorer's value as a number under the scorer's name.

    Where a scorer has the name of one of the sample's own keys, that key is kept. ``position`` is the
    sample's place in the log, for a message.
    """
    if not isinstance(sample, dict) or not all(isinstance(sample.get(key), (int, str)) for key in _KEYS):
        raise InputError(f"{file.name} has a sample with no id or epoch. Is it a log of Inspect?")
    if sample.get("error") or sample.get("invalidation"):
        problem = "ended in an error" if sample.get("error") else "was invalidated"
        raise InputError(
            f"{_locator(file).describe(position)}: this sample {problem}. "
            "No row is dropped for you: run it again."
        )
    scores = sample["scores"] if isinstance(sample.get("scores"), dict) else {}
    numbers = map(_as_number, values_at(list(scores.values()), "value"))
    return dict(zip(scores, numbers, strict=True)) | _without_transcript(sample)


def _as_number(value: Any) -> Any:
    """Return a score as Inspect's value_to_float reads it. Unknown text stays text, and is not 0."""
    if isinstance(value, dict):
        return {key: _as_number(part) for key, part in value.items()}
    if isinstance(value, (str, bool)):
        text = str(value)
        if text in _GRADES:
            return _GRADES[text]
        if text.lower() in _WORDS:
            return _WORDS[text.lower()]
        with suppress(ValueError):
            return float(text)
    return value
