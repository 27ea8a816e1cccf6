"""Reads the merge base and the history of files from git, without touching the checkout.

Every command goes through ``_run``, which keeps the user's settings and variables from changing its answer.
"""

from __future__ import annotations

import io
import os
import posixpath
import re
import subprocess
from collections import Counter
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from .._baselines.folder import LFS_POINTER
from .._common.errors import ConfigError
from .._common.text import one_line, quoted
from .._session import shown_path

_DEEPEN = "Run git fetch --unshallow, or check out with fetch-depth: 0 on GitHub or GIT_DEPTH: 0 on GitLab."
_USE_A_CHECKOUT = "Run pytest in a git checkout that git can read."

# Environment variables named GIT_* are dropped, unless they start with one of these. These say where git
# and its settings are, or how to reach a server.
_KEPT_VARIABLES = (
    *("GIT_EXEC_PATH", "GIT_CONFIG_", "GIT_CEILING_DIRECTORIES", "GIT_DISCOVERY_ACROSS_FILESYSTEM"),
    *("GIT_SSH", "GIT_SSL_", "GIT_HTTP_", "GIT_PROXY_", "GIT_ASKPASS", "GIT_TERMINAL_PROMPT"),
    *("GIT_ALLOW_PROTOCOL", "GIT_PROTOCOL_FROM_USER"),
)
_FIXED_VARIABLES = {
    "GIT_NO_REPLACE_OBJECTS": "1",  # replacements and grafts would show another history than the one pushed
    "GIT_GRAFT_FILE": os.devnull,
    "GIT_OPTIONAL_LOCKS": "0",  # so that nothing writes to the index
}
# The user's git config cannot be dropped, as it holds credentials and safe.directory. Most of it has no
# effect here, as the commands are plumbing or spell out their options. These override the rest.
_FIXED_SETTINGS = (
    *("i18n.logOutputEncoding=UTF-8", "core.useReplaceRefs=false"),
    "core.fileMode=false",  # a file that only became executable has not changed
    # git status must look at the files themselves, and at all that could show an edit.
    *("core.fsmonitor=false", "core.untrackedCache=false", "core.trustCtime=true", "core.checkStat=default"),
    # LFS must give a file's content or fail, and never leave its pointer in its place.
    *("lfs.fetchInclude=", "lfs.fetchExclude=", "lfs.skipDownloadErrors=false"),
)


@dataclass(frozen=True)
class Commit:
    """A commit to read files from. Its paths are git's own: from the top, with forward slashes."""

    id: str
    folder: Path  # where git is run
    prefix: str  # that folder's path in the repository

    def __str__(self) -> str:
        return f"commit {self.id[:7]}"

    def path_of(self, file: Path) -> str | None:
        """Return a file's path in the repository, or None if it lies outside."""
        path = posixpath.normpath(self.prefix + Path(os.path.relpath(file, self.folder)).as_posix())
        return None if path.split("/")[0] == ".." else path

    def read(self, path: str) -> bytes | None:
        """Return a file's content, fetched from Git LFS if need be, or None if there is no such file."""
        if (blob := self._object(path, b"blob")) is None:
            return None
        content = _git(self.folder, "cat-file", "blob", blob)
        if content.startswith(LFS_POINTER):
            remedy = f"Install Git LFS, and run git lfs fetch origin {self.id}."
            content = _git(self.folder, "lfs", "smudge", "--", path, stdin=content, remedy=remedy)
        return content

    def names_in(self, path: str) -> list[str]:
        """Return the names in one of the commit's folders, or none if it has no such folder."""
        tree = self._object(path, b"tree")
        return _names(_git(self.folder, "ls-tree", "-z", "--name-only", "--full-tree", tree)) if tree else []

    def files_below(self, path: str) -> list[str]:
        """Return the paths of the commit's files in one of its folders, at any depth."""
        options = "-r", "-z", "--name-only", "--full-tree"
        return _names(_git(self.folder, "ls-tree", *options, self.id, "--", f":(literal){path}"))

    def yaml_files_gone(self) -> list[str]:
        """Return the YAML files that this commit has and the checkout has not, to find deleted gates."""
        options = "-z", "--name-only", "--diff-filter=D"
        return _names(_git(self.folder, "diff-index", *options, self.id, "--", ":/*.yaml", ":/*.yml"))

    def _object(self, path: str, kind: bytes) -> str | None:
        """Return the id of the "blob" or "tree" at a path, following links, or None if there is none.

        Anything else at that path raises a ConfigError, so that an unreadable file does not pass for new.
        """
        name = f"{self.id}:{'' if path == '.' else path}"
        answer = _git(
            self.folder, "cat-file", "--batch-check", "--follow-symlinks", stdin=os.fsencode(f"{name}\n")
        )
        # The answer is "ID KIND SIZE" if git found the object.
        if answer.split()[1] == kind:
            return answer.split()[0].decode()
        is_in_commit = _try_git(self.folder, "rev-parse", "--verify", name)
        if is_in_commit:
            raise ConfigError(
                f"git cannot read {one_line(path)} in {self}: it was not fetched, or is a submodule or "
                "a link out of the repository. Commit the files themselves, and use a full clone."
            )
        return None


def require_in_repository(folder: Path, files: Sequence[Path]) -> None:
    """Raise a ConfigError for a file that the history of the repository at ``folder`` cannot hold.

    Such a file would always look new, so any change to it would pass.
    """
    top = _git(folder, "rev-parse", "--show-toplevel", remedy=_USE_A_CHECKOUT)
    files = [file.resolve() for file in files]
    # Git is asked once for each folder. A first baseline's folder may not exist yet, so the nearest counts.
    one_in_each_folder: dict[Path, Path] = {}
    for file in files:
        nearest_folder = next(parent for parent in file.parents if parent.is_dir())
        one_in_each_folder.setdefault(nearest_folder, file)
    for parent, file in one_in_each_folder.items():
        if _try_git(parent, "rev-parse", "--show-superproject-working-tree"):
            where = "inside a submodule"
        elif _run(parent, ("rev-parse", "--show-toplevel")).stdout != top:
            where = "outside the repository"
        else:
            continue
        raise ConfigError(
            f"{shown_path(file, folder.resolve())} is {where}, so a change to it would go unseen. "
            "Commit it to the repository that is under review."
        )
    paths = b"".join(os.fsencode(file) + b"\0" for file in files)
    if ignored := _names(_run(folder, ("check-ignore", "-z", "--stdin"), paths).stdout):
        raise ConfigError(
            f"git ignores {shown_path(Path(ignored[0]), folder.resolve())}, so a change to it would go "
            "unseen. Take it out of .gitignore, and commit it."
        )


def merge_base(folder: Path, ref: str) -> Commit:
    """Return the commit at which HEAD left ``ref``, or raise a ConfigError if the clone cannot tell."""
    prefix = _git(folder, "rev-parse", "--show-prefix", remedy=_USE_A_CHECKOUT)
    is_shallow = _try_git(folder, "rev-parse", "--is-shallow-repository") == "true"
    if not (target := _resolve(folder, ref)):
        remedy = f"This clone is shallow. {_DEEPEN}" if is_shallow else "Check its spelling, or fetch it."
        raise ConfigError(f"git knows no branch or commit {quoted(ref)}. {remedy}")
    base = _try_git(folder, "merge-base", "HEAD", target)
    # A shallow clone may hide a later merge base. Its history is cut at commits that seem to have no
    # parents, so rev-list looks for such a commit that is no ancestor of the base.
    may_hide_later_base = is_shallow and base != target  # no merge base is later than the target itself
    if may_hide_later_base and (
        not base or _git(folder, "rev-list", "--max-parents=0", "HEAD", target, f"^{base}")
    ):
        raise ConfigError(f"this clone is too shallow to tell where HEAD left {quoted(ref)}. {_DEEPEN}")
    if not base:
        raise ConfigError(
            f"HEAD and {quoted(ref)} share no history. Name the branch that this is to be merged into."
        )
    return Commit(base, folder, prefix=os.fsdecode(prefix.rstrip(b"\r\n")))


def file_versions(folder: Path, names: Collection[str], most: int) -> list[tuple[str, str, str, bytes]]:
    """Return the last ``most`` versions of each named file in the folder, newest first.

    Each is the file's name, a commit, its time and the content. A merged branch counts as its merge commit.
    A version that a partial clone has not fetched is left out.
    """
    changes = []
    count_by_name: Counter[str] = Counter()
    for change in _changes_in(folder):
        if change.name in names and count_by_name[change.name] < most:
            count_by_name[change.name] += 1
            changes.append(change)

    # Each answer is the line "ID blob SIZE", the content and a line break, or else the line "ID missing".
    blobs = "".join(f"{change.blob}\n" for change in changes).encode()
    answers = io.BytesIO(_git(folder, "cat-file", "--batch", "--buffer", stdin=blobs, may_fetch=False))
    versions = []
    for change in changes:
        size = answers.readline().split()[-1]
        if size.isdigit():
            content = answers.read(int(size) + 1)[:-1]
            versions.append((change.name, change.commit, change.time, content))
    return versions


class _FileChange(NamedTuple):
    """A file that a commit added or changed."""

    name: str
    commit: str
    time: str
    blob: str  # the id of its new content


def _changes_in(folder: Path) -> Iterator[_FileChange]:
    """Yield each change to a file in the folder, along HEAD's first parents and newest first."""
    commits = _git(folder, "rev-list", "--first-parent", "HEAD", "--", ".")
    options = "--stdin --root -r -z --raw --no-abbrev --no-renames --relative --diff-merges=first-parent"
    log = _git(folder, "diff-tree", *options.split(), "--format=%H %cI", "--", ".", stdin=commits)
    # The fields are "COMMIT TIME", and then for each file ":MODE MODE OLD NEW STATUS" and its name.
    fields = iter(_names(log))
    commit = time = ""
    for field in fields:
        if not field.lstrip().startswith(":"):  # a line break comes before a commit's first file
            commit, time = field.split()
            continue
        *_, blob, status = field.split()
        name = next(fields)
        if status != "D":
            yield _FileChange(name, commit, time, blob)


def uncommitted_files(folder: Path) -> dict[Path, bool] | None:
    """Return each file of the repository that may differ from HEAD, with whether git tracks it.

    A shard's part digests these files, to tell whether all shards ran on the same working tree.
    Submodules are included, and ignored files are not. It is None where git does not hold ``folder``.
    """
    try:
        way_up = os.fsdecode(_git(folder, "rev-parse", "--show-cdup").strip())
        is_ignored_subfolder = way_up and _try_git(folder, "check-ignore", ".")
        if is_ignored_subfolder:
            return None
        return _uncommitted_files(Path(os.path.normpath(folder / way_up)))
    except ConfigError:
        return None


def _uncommitted_files(top: Path) -> dict[Path, bool]:
    # Each entry is two letters for its state, a space and its path.
    options = "--porcelain=v1 -z --untracked-files=all --no-renames --ignore-submodules=none --no-branch"
    entries = _names(_git(top, "status", *options.split()))
    untracked = [top / entry[3:] for entry in entries if entry.startswith("??")]
    suspects = [entry[3:] for entry in entries if not entry.startswith("??")]
    files = dict.fromkeys(untracked, False)
    # A deleted file or a submodule has no content to compare with HEAD's. The other suspects are compared,
    # since git status also lists an edit that was staged and then undone in the file.
    files |= {top / name: True for name in suspects if not (top / name).is_file()}

    # Each entry here is a tag of one letter, a space and a path. A tag other than "H" marks a file that
    # git status has been told not to look at, as by --assume-unchanged.
    suspects += [entry[2:] for entry in _names(_git(top, "ls-files", "-z", "-v")) if entry[0] != "H"]
    files |= dict.fromkeys(_edited(top, [name for name in suspects if (top / name).is_file()]), True)

    # A submodule may be at another commit, so all of its files count.
    for inner in [path for path in files if (path / ".git").exists()]:
        files |= {inner / name: True for name in _names(_git(inner, "ls-files", "-z"))}
        files |= _uncommitted_files(inner)
    return files


def _edited(top: Path, names: Sequence[str]) -> list[Path]:
    """Return those of these files whose content is not what HEAD has."""
    if not names:
        return []
    paths = b"".join(os.fsencode(name) + b"\n" for name in names)
    in_head = b"".join(b"HEAD:" + line for line in paths.splitlines(keepends=True))
    now = _git(top, "hash-object", "--stdin-paths", stdin=paths).splitlines()
    then = _git(top, "cat-file", "--batch-check=%(objectname)", stdin=in_head).splitlines()
    # Not strict: a name with a line break in it would give further lines.
    return [top / name for name, new, old in zip(names, now, then, strict=False) if new != old]


def _resolve(folder: Path, ref: str) -> str | None:
    """Return a ref's commit id, or None. A branch beats a tag of its name, which anyone may have pushed."""
    name = re.split(r"[~^]", ref)[0]  # "main" for "main~2"
    # In turn: a remote's branch such as "origin/main", a local one, and origin's where no local one exists.
    # HEAD is not looked up as a branch, or it would be taken for origin/HEAD.
    namespaces = () if name == "HEAD" else ("refs/remotes/", "refs/heads/", "refs/remotes/origin/")
    for namespace in namespaces:
        if _try_git(folder, "show-ref", "--verify", namespace + name):
            ref = namespace + ref
            break
    return _try_git(folder, "rev-parse", "--verify", "--end-of-options", f"{ref}^{{commit}}")


def _names(listing: bytes) -> list[str]:
    """Return the entries of git's output under -z, which ends each with a NUL."""
    return [os.fsdecode(name) for name in listing.split(b"\0") if name]


def _try_git(folder: Path, *arguments: str) -> str | None:
    """Return git's output as text, or None if git fails."""
    done = _run(folder, arguments)
    return None if done.returncode else done.stdout.decode(errors="replace").strip()


def _git(
    folder: Path,
    *arguments: str,
    stdin: bytes = b"",
    remedy: str = "Mend that, and run this again.",
    may_fetch: bool = True,
) -> bytes:
    """Return git's output, or raise a ConfigError that ends in ``remedy``."""
    done = _run(folder, arguments, stdin, may_fetch)
    if done.returncode:
        message = " ".join(done.stderr.decode(errors="replace").split())
        raise ConfigError(f"git {arguments[0]} failed ({one_line(message[:500])}). {remedy}")
    return done.stdout


def _run(
    folder: Path, arguments: tuple[str, ...], stdin: bytes = b"", may_fetch: bool = True
) -> subprocess.CompletedProcess[bytes]:
    environment = {
        name: value
        for name, value in os.environ.items()
        if not name.startswith("GIT_") or name.startswith(_KEPT_VARIABLES)
    }
    environment |= _FIXED_VARIABLES
    settings = [part for setting in _FIXED_SETTINGS for part in ("-c", setting)]
    if not may_fetch:  # a partial clone would ask its server for each file in turn
        environment["GIT_NO_LAZY_FETCH"] = "1"
    try:
        return subprocess.run(
            ["git", *settings, *arguments], cwd=folder, input=stdin, capture_output=True, env=environment
        )
    except OSError as error:
        raise ConfigError(
            f"git cannot be run ({error.strerror}). Install it, and put it on the PATH."
        ) from None
