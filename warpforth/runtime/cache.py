"""The compile cache: kernels' interfaces and machine code, in memory and on disk. All of it is disposable.

An entry is a checksum and then a pickle, in a file named by its key. It appears by a rename, so a reader
sees all of it or none. Whatever goes wrong here costs a compilation, and nothing more.

Listing the folder is slow, so a store only adds to a tally, and lists it when that passes the limit. The tally is the
length of a file, with a byte for each KiB, which processes can append to at once with no lock.
"""

import functools
import hashlib
import math
import os
import pickle
import re
import sys
import tempfile
from collections import OrderedDict
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any, TypeVar

from warpforth import forks
from warpforth.errors import ArgumentError

FOLDER_VARIABLE = "WARPFORTH_CACHE"
SIZE_VARIABLE = "WARPFORTH_CACHE_MB"
_DEFAULT_MEGABYTES = 256
_MOST_BYTES_IN_MEMORY = 32 * 2**20
_SUFFIX = ".wfcode"
_TALLY = "size.wftally"
_TALLY_UNIT = 1024
_SHARE_KEPT = 0.9  # of the limit, so that many stores follow before the next listing
# Only these are ever deleted, whatever else the folder holds. The longer names are unfinished drafts.
_OUR_FILES = re.compile(rf"[0-9a-f]{{64}}(?:-\w+)?\{_SUFFIX}")

# These parts of the package have no say in a kernel's interface or its code.
_NOT_THE_COMPILER = ("cli", "docs", "harness", "ide", "ops")

_Value = TypeVar("_Value")

_recent: OrderedDict[str, bytes] = OrderedDict()
_recent_bytes = 0
_lock = forks.new_lock()


def through(description: str, make: Callable[[], _Value]) -> _Value:
    """The value that `make` gives, from the cache if it can be. `description` must name all that decides it."""
    key = key_of(description)
    value: _Value | None = fetch(key)
    if value is None:
        store(key, value := make())
    return value


def key_of(*facts: object) -> str:
    """The key for whatever this compiler makes from these facts. Each has the same `repr` in every process."""
    return hashlib.sha256(_compiler_digest() + ascii(facts).encode()).hexdigest()


@functools.cache
def _compiler_digest() -> bytes:
    """Stands for the compiler's version, and also tells apart two checkouts that have the same number."""
    import llvmlite  # for its version, which fixes LLVM's

    digest = hashlib.sha256(f"{llvmlite.__version__} {sys.version_info[:2]}".encode())
    for place, folders, files in os.walk(Path(__file__).parents[1]):
        folders[:] = sorted(name for name in folders if name not in (*_NOT_THE_COMPILER, "__pycache__"))
        for name in sorted(files):
            if name.endswith((".py", ".forth")):
                digest.update(Path(place, name).read_bytes())
    return digest.digest()


def folder() -> Path | None:
    """Where the entries are kept, or None if nothing is kept on disk."""
    setting = os.environ.get(FOLDER_VARIABLE)
    if setting == "off":
        return None
    import platformdirs

    try:
        place = Path(setting).expanduser() if setting else platformdirs.user_cache_path("warpforth", appauthor=False)
    except RuntimeError:  # there is no home
        return None
    return place if setting or place.is_absolute() else None


def fetch(key: str) -> Any:
    """The value that was stored under a key, or None."""
    with _lock:
        pickled = _recent.get(key)
    if pickled is None and (place := folder()):
        pickled = _read(place / f"{key}{_SUFFIX}", key)
    if pickled is None:
        return None
    _keep_in_memory(key, pickled)
    return pickle.loads(pickled)


def store(key: str, value: object) -> None:
    pickled = pickle.dumps(value, pickle.HIGHEST_PROTOCOL)
    _keep_in_memory(key, pickled)
    if place := folder():
        most, entry = _most_bytes(), _checksum(key, pickled) + pickled
        with suppress(OSError):
            place.mkdir(mode=0o700, parents=True, exist_ok=True)
            _write(place, key, entry)
        with suppress(OSError):
            if _add_to_tally(place, len(entry)) > most:
                _start_tally(place, _trim(place, most))


def forget_recent() -> None:
    """Empties the part of the cache that is in memory."""
    global _recent_bytes
    with _lock:
        _recent.clear()
        _recent_bytes = 0


def _keep_in_memory(key: str, pickled: bytes) -> None:
    global _recent_bytes
    with _lock:
        _recent_bytes += len(pickled) - len(_recent.pop(key, b""))
        _recent[key] = pickled
        while _recent_bytes > _MOST_BYTES_IN_MEMORY:
            _recent_bytes -= len(_recent.popitem(last=False)[1])


def _checksum(key: str, pickled: bytes) -> bytes:
    return hashlib.sha256(key.encode() + pickled).digest()


def _read(path: Path, key: str) -> bytes | None:
    try:
        # An entry runs code in our process, so another user's will not do.
        if hasattr(os, "getuid") and path.stat().st_uid != os.getuid():
            return None
        entry = path.read_bytes()
    except OSError:
        return None
    size = hashlib.sha256().digest_size
    if entry[:size] != _checksum(key, entry[size:]):
        return None
    with suppress(OSError):
        os.utime(path)  # the least recently used go first
    return entry[size:]


def _write(place: Path, key: str, entry: bytes) -> None:
    handle, name = tempfile.mkstemp(_SUFFIX, f"{key}-", place)
    draft = Path(name)
    try:
        with os.fdopen(handle, "wb") as file:
            file.write(entry)
        draft.replace(place / f"{key}{_SUFFIX}")
    finally:
        draft.unlink(missing_ok=True)


def _most_bytes() -> int:
    setting = os.environ.get(SIZE_VARIABLE) or str(_DEFAULT_MEGABYTES)
    if not re.fullmatch(r"[0-9]{1,9}(\.[0-9]+)?", setting):
        raise ArgumentError(f"{SIZE_VARIABLE} is a number of megabytes, not {setting!r}")
    return int(float(setting) * 1e6)


def _add_to_tally(place: Path, size: int) -> float:
    """Counts a new entry. Gives at least the size of all the entries, or infinity if there is no tally."""
    try:
        handle = os.open(place / _TALLY, os.O_WRONLY | os.O_APPEND | getattr(os, "O_NOFOLLOW", 0))
    except OSError:
        return math.inf
    with os.fdopen(handle, "wb", buffering=0) as file:
        file.write(bytes(math.ceil(size / _TALLY_UNIT)))
        return os.fstat(handle).st_size * _TALLY_UNIT


def _start_tally(place: Path, size: int) -> None:
    (place / _TALLY).unlink(missing_ok=True)
    with (place / _TALLY).open("xb") as file:
        file.truncate(math.ceil(size / _TALLY_UNIT))


def _trim(place: Path, most: int) -> int:
    """Deletes the least recently used entries, and gives the size of those that are left."""
    entries = []
    with os.scandir(place) as listing:
        for entry in listing:
            with suppress(FileNotFoundError):  # another process is trimming too
                if _OUR_FILES.fullmatch(entry.name):
                    entries.append((entry.stat().st_mtime_ns, entry.stat().st_size, entry.path))
    total = sum(size for _, size, _ in entries)
    for _, size, path in sorted(entries) if total > most else ():
        if total <= most * _SHARE_KEPT:
            break
        Path(path).unlink(missing_ok=True)
        total -= size
    return total
