"""The store: a folder or an fsspec URL that holds baselines' predictions, so that git need not.

Each *object* in it is one file of predictions, named by its SHA-256 digest.
"""

from __future__ import annotations

import hashlib
import os
import re
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from .._common.errors import InputError, import_extra
from .._common.files import write_atomically
from .._common.text import one_line
from .._session import shown_path
from .._spec.model import Store

# How long after its download an object may be removed from the local cache. That costs only another download.
_CACHE_SECONDS = 30 * 24 * 3600


class StoreError(InputError):
    """The store cannot be used, or an object is missing or damaged. The message names the store."""


def digest_of(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()


def read_object(store: Store, digest: str) -> bytes:
    """Return the object with this digest, once its content is checked against it."""
    name = f"{digest}.npz"
    with _as_store_error(store, "read"):
        try:
            content = (store / name).read_bytes() if isinstance(store, Path) else _download(store, digest)
        except FileNotFoundError:
            raise StoreError(
                f"the store {shown_store(store)} lacks {name}. Check 'store', or copy that object into it."
            ) from None
    if digest_of(content) != digest:
        raise StoreError(
            f"{name} in the store {shown_store(store)} does not match its digest. Restore it from a backup."
        )
    return content


def write_object(store: Store, content: bytes) -> None:
    """Put an object in the store unless it is there, and return only once it can be read back whole."""
    digest = digest_of(content)
    with suppress(StoreError):
        read_object(store, digest)
        return  # the store has it already
    # The object is missing, or a killed upload left a part of it. It is safe to overwrite, as any two
    # writers of one name write the same bytes.
    with _as_store_error(store, "written to"):
        if isinstance(store, Path):
            store.mkdir(parents=True, exist_ok=True)
            write_atomically(store / f"{digest}.npz", content)
        else:
            filesystem, path = _locate(store, digest)
            filesystem.pipe_file(path, content)
    read_object(store, digest)  # raises unless the object arrived whole


def shown_store(store: Store) -> str:
    """Return the store as a message may give it."""
    return shown_path(store) if isinstance(store, Path) else one_line(_without_credentials(store))


def _locate(url: str, digest: str) -> tuple[Any, str]:
    """Return fsspec's file system for the store at ``url``, and an object's path in it."""
    folder, mark, query = url.partition("?")  # the object's name goes before any query, such as a token
    object_url = f"{folder.rstrip('/')}/{digest}.npz{mark}{query}"
    # fsspec reuses its file systems, and one shared with the user's code could answer from stale listings.
    filesystem, path = import_extra("fsspec.core", "store").url_to_fs(object_url, skip_instance_cache=True)
    return filesystem, path


def _download(url: str, digest: str) -> bytes:
    """Return an object from the cache, or else from the store at ``url``.

    The store is asked for the object's metadata even if the cache has it. Otherwise an object that is gone
    from the store would pass on a machine with a cache, and fail on all others.
    """
    filesystem, path = _locate(url, digest)
    # The cache is keyed by the object's metadata too (size, time or ETag), which change if the object does.
    metadata = sorted(filesystem.info(path).items())
    version = digest_of(repr(metadata).encode())[:16]
    name = f"{digest}.{version}.npz"
    with suppress(OSError, RuntimeError):  # Path.home raises RuntimeError if there is no home folder
        cached = (_cache_folder() / name).read_bytes()
        if digest_of(cached) == digest:
            return cached
    content: bytes = filesystem.cat_file(path)
    with suppress(OSError, RuntimeError):  # the cache only saves time, so it need not be writable
        _add_to_cache(name, content)
    return content


def _cache_folder() -> Path:
    return Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "pytest-modelgate"


def _add_to_cache(name: str, content: bytes) -> None:
    """Write a file to the cache, and remove the old ones. They would pile up with each update."""
    cache = _cache_folder()
    cache.mkdir(mode=0o700, parents=True, exist_ok=True)
    write_atomically(cache / name, content)
    for file in cache.glob("*.npz"):
        if time.time() - file.stat().st_mtime > _CACHE_SECONDS:
            file.unlink()


@contextmanager
def _as_store_error(store: Store, verb: str) -> Iterator[None]:
    """Turn any error in the block into a ``StoreError``, as each back end has classes of its own."""
    try:
        yield
    except StoreError:
        raise
    except Exception as error:
        cause = _cause(store, error).removesuffix(".")
        # `from None` keeps the error's own text, which may have credentials, out of the traceback.
        raise StoreError(f"the store {shown_store(store)} cannot be {verb}: {one_line(cause)}.") from None


def _cause(store: Store, error: Exception) -> str:
    """Return what went wrong, with no credentials in it."""
    if isinstance(error, InputError | ImportError):  # it names the library to install
        return str(error)
    # A failed DNS look-up has a negative code, for which os.strerror has no words.
    if isinstance(error, OSError) and error.errno and error.errno > 0:
        return os.strerror(error.errno)
    url_has_credentials = isinstance(store, str) and _without_credentials(store) != store
    if url_has_credentials:
        return type(error).__name__  # the error's text may have any part of the URL, in any encoding
    # The text may still quote another URL with credentials, such as an endpoint in the back end's settings.
    text = re.sub(r"\w+://[^\s'\"]+", lambda url: _without_credentials(url[0]), str(error))
    return text or type(error).__name__


def _without_credentials(url: str) -> str:
    """Return a URL without its user, password and query."""
    scheme, separator, rest = url.partition("://")
    address, _, query = rest.partition("?")
    if "@" in query:  # the "?" may be part of a password, so no part of the address is safe to show
        return f"{scheme}{separator}..."
    return scheme + separator + address.rpartition("@")[2]
