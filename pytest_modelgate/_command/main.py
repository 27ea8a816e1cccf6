"""The entry point of ``modelgate``: what it prints, and its exit status."""

from __future__ import annotations

import gc
import sys
import traceback
from collections.abc import Sequence

from .._common.errors import ConfigError, InputError
from .options import CommandLine, options_named_in, parse_options

_NOT_WORSE, _WORSE, _ERROR, _INTERRUPTED = 0, 1, 2, 130


def program() -> int:
    """Run the command in a process of its own, and return its exit status."""
    # Importing the libraries makes many objects and no garbage. The garbage collector's passes over them
    # would take a fifth of a small comparison's time. A high threshold makes those passes rare, and
    # freezing the objects spares them the last pass, at the exit.
    gc.set_threshold(100_000)
    status = main()
    gc.freeze()
    return status


def main(arguments: Sequence[str] | None = None) -> int:
    """Run the command, and return its exit status."""
    try:
        return _compare(parse_options(arguments))
    except (InputError, ConfigError) as error:
        _print_error(str(error))
    except KeyboardInterrupt:
        return _INTERRUPTED
    except Exception:
        # Left uncaught, it would give the status 1, which says that a candidate is worse.
        traceback.print_exc()
    return _ERROR


def _compare(options: CommandLine) -> int:
    # These need NumPy, for which --help should not wait.
    from .compare import compare_files
    from .table import comparison_text

    candidates = compare_files(options)
    _print(comparison_text(options, candidates))
    if options.report:
        from .._gates.standalone import write_report

        try:
            write_report([candidate.check for candidate in candidates], options.report)
        except OSError as error:
            raise InputError(f"the report cannot be written to {options.report}: {error.strerror}.") from None
        _print(f"\nThe report is {options.report / 'report.html'}")
    return _NOT_WORSE if all(candidate.check.result.passed for candidate in candidates) else _WORSE


def _print(text: str) -> None:
    """Print text, with an escape for each character that the output's encoding lacks."""
    encoding = sys.stdout.encoding or "utf-8"
    print(text.encode(encoding, "backslashreplace").decode(encoding))


def _print_error(message: str) -> None:
    print(f"modelgate compare: error: {message}", file=sys.stderr)
    # The message may be one that pytest gives too, in the words of the YAML file.
    unmentioned = [option for option in options_named_in(message) if option not in message]
    if unmentioned:
        print(f"On the command line, use {' or '.join(unmentioned)}.", file=sys.stderr)
