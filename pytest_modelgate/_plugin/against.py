"""``--modelgate-against``: opens the review of another commit, and shares its files with workers.

A *review* says whether the checkout makes the gates easier than they are in that commit.
"""

from __future__ import annotations

import json
import tempfile
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypedDict

import pytest

from .._common.errors import ConfigError
from .._session import OtherCommit, Session
from .options import named_config

if TYPE_CHECKING:
    from .._review.review import Review
    from .._spec.model import Model

_WORKER_INPUT = "modelgate_other_commit"


class _Copies(TypedDict):
    """Where the controller has put the other commit's files."""

    baselines: str
    yaml_files: dict[str, str]  # each copy, by its path in the commit
    renamed: dict[str, str]  # today's name of a model, by its old one


def start_review(session: pytest.Session, gate_session: Session) -> Review | None:
    """Return the review, and make the session's gates read the other commit's baselines.

    Under --modelgate-approved they still read the checkout's own.
    Only the controller asks git, so an xdist worker gets the files and no review.
    """
    config = session.config
    review = None
    if hasattr(config, "workerinput"):  # an xdist worker
        if copies_as_json := config.workerinput.get(_WORKER_INPUT):
            gate_session.other_commit = _other_commit(json.loads(copies_as_json))
    elif review := _open_review(session, gate_session):
        gate_session.other_commit = OtherCommit(review.baselines, review.old_models or {})
        config.pluginmanager.register(_CopiesForWorkers(review), "modelgate-against")
    if gate_session.other_commit and not config.getoption("modelgate_approved"):
        gate_session.baselines_to_meet = gate_session.other_commit.baselines
    return review


def _open_review(session: pytest.Session, gate_session: Session) -> Review | None:
    """Return the review that the flags ask for, if they ask for one."""
    config = session.config
    ref, is_approved = config.getoption("modelgate_against"), config.getoption("modelgate_approved")
    if ref is None and not is_approved:
        return None
    if not ref:  # --modelgate-approved came alone, or the ref is ""
        cause = "--modelgate-approved needs" if ref is None else "The ref is empty in"
        raise pytest.UsageError(
            f"{cause} --modelgate-against=REF. Name the target branch, as in origin/main."
        )
    from .._review.review import open_review
    from .other_files import check_names_are_free, files_left_out, other_files

    scratch = tempfile.TemporaryDirectory(prefix="modelgate-")
    config.add_cleanup(scratch.cleanup)
    try:
        # A run that was given one YAML file by name reviews no others.
        others = None if named_config(config) else other_files(session, gate_session)
        check_names_are_free(gate_session, others or {})
        review = open_review(
            gate_session, ref, Path(scratch.name), is_approved=is_approved, other_files=others
        )
        review.unreadable += files_left_out(session, gate_session, review.commit)
        return review
    except ConfigError as error:
        raise pytest.UsageError(f"--modelgate-against: {error}") from None


def _other_commit(copies: _Copies) -> OtherCommit:
    """Return the other commit's baselines and models, from the controller's copies."""
    from .._spec.config import load_config

    models: dict[str, Model] = {}
    for shown, copy in copies["yaml_files"].items():
        # A file outside this run's paths may name custom metrics, whose conftest.py a worker never loads.
        with suppress(ConfigError):
            models |= load_config(Path(copy), shown).models
    by_todays_name = {copies["renamed"].get(name, name): model for name, model in models.items()}
    return OtherCommit(Path(copies["baselines"]), by_todays_name)


class _CopiesForWorkers:
    """Tells each xdist worker where the copies of the other commit's files are."""

    def __init__(self, review: Review) -> None:
        self._copies: _Copies = {
            "baselines": str(review.baselines),
            "yaml_files": {config.shown: str(config.path) for config in review.old_files},
            "renamed": dict(review.renamed),
        }

    @pytest.hookimpl(optionalhook=True)
    def pytest_configure_node(self, node: Any) -> None:
        node.workerinput[_WORKER_INPUT] = json.dumps(self._copies)
