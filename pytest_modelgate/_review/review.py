"""Compares the checkout's YAML files and baselines with those of the merge base with another branch."""

from __future__ import annotations

import posixpath
import shutil
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from contextlib import nullcontext, suppress
from dataclasses import dataclass, field
from pathlib import Path

from .._baselines.folder import model_of, names_in, read_summary
from .._common.errors import ConfigError, InputError
from .._common.files import FILE_NAMES
from .._common.text import listed, quoted
from .._records import ChangeRecord, CheckRecord, Gravity, change_record
from .._session import Session
from .._spec.config import load_config
from .._spec.model import Config, Model
from .baselines import changes_to_baselines
from .git import Commit, merge_base, require_in_repository
from .models import changes_to_models, renamed_models


@dataclass
class Review:
    """The other commit's gates and baselines. Model names are unique, so those of all files are pooled."""

    commit: Commit
    baselines: Path  # one folder with a copy of each of the commit's baselines
    is_approved: bool  # --modelgate-approved was given
    new_models: dict[str, Model]  # the checkout's, before --modelgate-data gives any of them other files
    # The commit's models, under today's names. None if the YAML files cannot be read.
    old_models: Mapping[str, Model] | None = None
    old_files: list[Config] = field(default_factory=list)  # the commit's YAML files, parsed
    renamed: Mapping[str, str] = field(default_factory=dict)  # today's name of a model, by its old one
    unreadable: list[ChangeRecord] = field(default_factory=list)  # for each file that cannot be read
    warnings: list[str] = field(default_factory=list)

    def changes(
        self,
        session: Session,
        checks: Sequence[CheckRecord],
        whole_models: Collection[str],
        used: Collection[str | None],
    ) -> list[ChangeRecord]:
        """Return every change, the gravest first.

        ``whole_models`` had all of their tests run, so only their baselines can be shown to be unused.
        ``used`` names each check's stored baseline, as "MODEL" or "MODEL@CASE". It has None for a check
        without one.
        """
        of_whole_models = [name for name in names_in(self.baselines) if model_of(name) in whole_models]
        unused = [name for name in of_whole_models if name not in used]
        changes = (
            []
            if self.old_models is None
            else list(changes_to_models(self.old_models, self.new_models, checks))
        )
        changes += self._baseline_changes(session, checks, unused)
        return [*self.unreadable, *sorted(changes, key=lambda change: change["gravity"])]

    def _baseline_changes(
        self, session: Session, checks: Sequence[CheckRecord], unused: Collection[str]
    ) -> Iterator[ChangeRecord]:
        """Yield the changes to each model's baselines, in the folder that it has today."""
        # A home is a folder of baselines with its store. Each home is compared with all of the old
        # baselines, so those of other homes look deleted there. Only its own models' changes are kept.
        homes = [
            (session.checkout_folder_of(name), model.store) for name, model in session.all_models.items()
        ]
        # A store is set for a whole YAML file, so any of the root file's models shows it.
        root_store = next((model.store for model in session.models.values()), None)
        if _answers_for_leftovers(session):
            homes.append((session.baselines, root_store))
        for folder, store in dict.fromkeys(homes):
            for record in changes_to_baselines(
                self.baselines, folder, self.old_models, checks, session.accept, unused, store
            ):
                model = session.all_models.get(record["model"])
                own_folder = session.checkout_folder_of(record["model"])
                own_store = root_store if model is None else model.store
                if (own_folder, own_store) == (folder, store):
                    yield record


def open_review(
    session: Session,
    ref: str,
    scratch: Path,
    *,
    is_approved: bool,
    other_files: Mapping[Path, Callable[[], Config | None]] | None,
) -> Review:
    """Return the review of the merge base with ``ref``, whose files are copied into ``scratch``.

    ``other_files`` are the project's YAML files that the run has not read, each with a function that reads
    it. ``other_files`` is None where a flag or an ini setting names the run's only YAML file.
    """
    folder = _root_file_folder(session)
    require_in_repository(folder, _files_to_review(session))
    commit = merge_base(folder, ref)
    review = Review(commit, scratch / "baselines", is_approved, dict(session.all_models))
    contents = _old_contents(commit, session, is_single_file=other_files is None)
    try:
        for file, read in (other_files or {}).items():
            # Another team's file is parsed only if it has changed, since it may need their packages.
            old = _content_beside(commit, file)
            if _has_changed(file, old) and (config := read()):
                review.new_models |= config.models
                contents |= old
        review.old_files = _parsed(contents, scratch)
        old_models = {name: model for config in review.old_files for name, model in config.models.items()}
        review.renamed = renamed_models(old_models, review.new_models)
        review.old_models = {review.renamed.get(name, name): model for name, model in old_models.items()}
    except ConfigError as error:
        file_name = session.config.path.name if session.config else FILE_NAMES[0]
        message = f"what changed cannot be told, as the gates here or in {commit} cannot be read: {error}"
        # A change that cannot be seen may be an easier gate, so it counts as one.
        review.unreadable.append(change_record(file_name, file_name, message, Gravity.EASIER))
    if not contents and not other_files:
        review.warnings.append(f"{commit} has no YAML file of gates, so there were none to compare with.")
    _copy_baselines(review, session, list(contents))
    return review


def _root_file_folder(session: Session) -> Path:
    """Return the folder of the run's root YAML file, or the rootdir if it has none."""
    return session.config.path.parent if session.config else session.root


def _answers_for_leftovers(session: Session) -> bool:
    """Return whether the run reviews the leftovers: the rootdir's baselines whose model is gone.

    It does not if it reads only YAML files of other folders, as when one team of many runs its tests.
    """
    return session.config is not None or not session.configs


def _has_baseline_gate(model: Model) -> bool:
    return any(gate.rule.on_baseline for gate in model.gates)


def _files_to_review(session: Session) -> list[Path]:
    """Return the files that git must be able to track, or a change to them would go unseen.

    They are the YAML files and the baselines, with those that this run may record for the first time.
    """
    files = [config.path for config in session.configs]
    for folder in dict.fromkeys([session.baselines, *session.baseline_folders.values()]):
        files += [*folder.glob("*.json"), *folder.glob("*.npz")]
    for name, model in session.all_models.items():
        if (session.update or name in session.accept) and _has_baseline_gate(model):
            files.append(session.checkout_folder_of(name) / f"{name}.json")
    return files


def _old_contents(commit: Commit, session: Session, *, is_single_file: bool) -> dict[str, bytes]:
    """Return the commit's versions of the run's YAML files, and of those that are gone, by their paths.

    ``is_single_file`` says that a flag or an ini setting names the run's only YAML file.
    """
    contents: dict[str, bytes] = {}
    has_new_file = not session.configs
    for config in session.configs:
        old = _content_beside(commit, config.path)
        if is_single_file and not old:  # a named file that is new is compared with the rootdir's old one
            old = _content_beside(commit, session.root / FILE_NAMES[0])
        contents |= old
        has_new_file = has_new_file or not old
    if is_single_file and not has_new_file:
        return contents
    root = commit.path_of(session.root) or "."
    for path in commit.yaml_files_gone():
        is_within_root = root == "." or path.startswith(f"{root}/")
        # A file that looks new may have been moved, so then any deleted file of gates counts as an old one.
        if has_new_file or (is_within_root and posixpath.basename(path) in FILE_NAMES):
            content = commit.read(path) or b""
            text = content.replace(b"\0", b"")  # UTF-16 pads ASCII with these
            looks_like_gate_file = b"models" in text and b"gates" in text
            if looks_like_gate_file:
                contents[path] = content
    return contents


def _content_beside(commit: Commit, file: Path) -> dict[str, bytes]:
    """Return {path: content} of a YAML file in the commit, or {} if the commit has none.

    If the commit lacks ``file``, a file with one of the default names in the same folder stands in for it.
    """
    for candidate in (file, *(file.with_name(name) for name in FILE_NAMES)):
        if (path := commit.path_of(candidate)) and (content := commit.read(path)) is not None:
            return {path: content}
    return {}


def _has_changed(file: Path, old: Mapping[str, bytes]) -> bool:
    """Return whether a file differs from its old content in more than line endings, or had none.

    ``old`` is from ``_content_beside``, so it has one entry or none.
    """
    now = file.read_bytes().splitlines() if file.is_file() else None
    if not old:
        return True
    (content,) = old.values()
    return content.splitlines() != now


def _parsed(contents: Mapping[str, bytes], scratch: Path) -> list[Config]:
    """Return the commit's YAML files, or raise a ConfigError if one is faulty or two name one model."""
    configs = []
    file_of_model: dict[str, str] = {}
    for number, (path, content) in enumerate(contents.items()):
        copy = scratch / f"{number}.yaml"
        copy.write_bytes(content)
        configs.append(load_config(copy, path))
        for name in configs[-1].models:
            if file_of_model.setdefault(name, path) != path:
                raise ConfigError(f"{file_of_model[name]} and {path} both name the model {quoted(name)}.")
    return configs


def _copy_baselines(review: Review, session: Session, old_paths: Sequence[str]) -> None:
    """Copy the commit's baselines into one folder, under the names that their models have now.

    ``old_paths`` are the paths of the commit's YAML files, whether or not they could be parsed.
    """
    review.baselines.mkdir()
    commit = review.commit
    # `_parsed` gave each file its path in the commit as `shown`.
    models_by_path = {config.shown: config.models for config in review.old_files}
    folder_of_model: dict[str, str | None] = {}
    folders = []
    for path in old_paths:
        models = models_by_path.get(path, {})
        old_folder = _old_folder(review, session, path, models)
        folders.append(old_folder)
        folder_of_model |= dict.fromkeys(models, old_folder)
    folders += map(commit.path_of, [session.baselines, *session.baseline_folders.values()])
    home_of_leftovers = commit.path_of(session.baselines) if _answers_for_leftovers(session) else None

    for folder in dict.fromkeys(filter(None, folders)):
        for file_name in commit.names_in(folder):
            name = file_name.removesuffix(".json")
            old_model = model_of(name)
            model = review.renamed.get(old_model, old_model)
            # `new_models` also has models of files that the run has not read, which are thus no leftovers.
            is_leftover = model not in review.new_models and folder == home_of_leftovers
            # A file of the same name in another folder is not the baseline that the model used.
            is_at_home = folder_of_model.get(old_model, folder) == folder
            if file_name.endswith(".json") and is_at_home and (model in session.all_models or is_leftover):
                new_name = model + name.removeprefix(old_model)
                _copy_baseline(review, folder, name, new_name, session.checkout_folder_of(model))


def _copy_baseline(review: Review, folder: str, name: str, new_name: str, checkout: Path) -> None:
    """Copy a baseline's JSON file under its new name, and the predictions that it names.

    ``folder`` holds the baseline in the commit, and ``checkout`` holds that model's baselines now.
    """

    def content(file_name: str) -> bytes | None:
        return review.commit.read(posixpath.normpath(f"{folder}/{file_name}"))

    (review.baselines / f"{new_name}.json").write_bytes(content(f"{name}.json") or b"")
    try:
        file_name = read_summary(review.baselines, new_name)["predictions"]["file"]
    except InputError:  # the gate that needs it says what is wrong with it
        return
    # Once the changes are approved no gate reads the old predictions, so Git LFS may fail to fetch them.
    with suppress(ConfigError) if review.is_approved else nullcontext():
        if (predictions := content(file_name)) is not None:
            (review.baselines / file_name).write_bytes(predictions)
        elif (checkout / file_name).is_file():
            # They were in a store, and have moved back to git. Their digest is checked when they are read.
            shutil.copyfile(checkout / file_name, review.baselines / file_name)


def _old_folder(review: Review, session: Session, file: str, models: Mapping[str, Model]) -> str | None:
    """Return the folder in which the commit keeps the baselines of ``models``, from its YAML file ``file``.

    None means that they lie outside the repository. If several folders could be the one, that is added to
    ``review.unreadable``.
    """
    commit = review.commit
    expected = commit.path_of(session.baselines)
    # Unless a flag has put them elsewhere, baselines lie beside their YAML file, wherever that was.
    if session.baselines.parent == _root_file_folder(session):
        expected = posixpath.join(posixpath.dirname(file), session.baselines.name)
    gated = {name for name, model in models.items() if _has_baseline_gate(model)}

    def is_baseline(path: str) -> bool:
        """Return whether a file is a gated model's baseline, whose JSON always has the key "fingerprint"."""
        name, ending = posixpath.splitext(posixpath.basename(path))
        return (
            ending == ".json" and model_of(name) in gated and b'"fingerprint"' in (commit.read(path) or b"")
        )

    in_expected = [posixpath.join(expected, name) for name in commit.names_in(expected)] if expected else []
    if not gated or any(map(is_baseline, in_expected)):
        return expected

    # The baselines are not where expected, so look for them elsewhere. If they were missed, today's would
    # count as the first ever recorded, and pass. Folders below another YAML file are another project's.
    paths = commit.files_below(commit.path_of(session.root) or ".")
    projects = {posixpath.dirname(path) for path in paths if posixpath.basename(path) in FILE_NAMES}
    foreign = tuple(f"{project}/" for project in projects if project and not file.startswith(f"{project}/"))
    found = [path for path in paths if not path.startswith(foreign) and is_baseline(path)]
    folders = sorted({posixpath.dirname(path) or "." for path in found})
    if len(folders) > 1:
        message = f"the baselines of {commit} could be those in any of {listed(folders)}"
        file_name = posixpath.basename(file)
        review.unreadable.append(change_record(file_name, "baseline", message, Gravity.EASIER))
    return folders[0] if len(folders) == 1 else expected
