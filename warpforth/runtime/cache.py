"""Machine code that has been compiled before, in memory and on disk. All of it is disposable.

An entry is a checksum and then the code, in a file named by its key. It appears by a rename, so a reader
sees all of it or none. Whatever goes wrong here costs a compilation, and nothing more.
"""

import functools
import hashlib
import os
import re
import sys
import tempfile
import threading
from collections import OrderedDict
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from warpforth.errors import ArgumentError

FOLDER_VARIABLE = "WARPFORTH_CACHE"
SIZE_VARIABLE = "WARPFORTH_CACHE_MB"
_DEFAULT_MEGABYTES = 256
_MOST_BYTES_IN_MEMORY = 32 * 2**20
_SUFFIX = ".wfcode"
# Only these are ever deleted, whatever else the folder holds. The longer names are unfinished drafts.
_OUR_FILES = re.compile(rf"[0-9a-f]{{64}}(?:-\w+)?\{_SUFFIX}")

_recent: OrderedDict[str, bytes] = OrderedDict()
_lock = threading.Lock()


def through(recipe: str, compile: Callable[[], bytes], on_hit: Callable[[], None] = lambda: None) -> bytes:
    """The code for a recipe, which spells out all that decides it."""
    key = key_of(recipe)
    if (code := fetch(key)) is not None:
        on_hit()
        return code
    store(key, code := compile())
    return code


def key_of(recipe: str) -> str:
    return hashlib.sha256(_compiler_digest() + recipe.encode()).hexdigest()


@functools.cache
def _compiler_digest() -> bytes:
    """Stands for the compiler's version, and also tells apart two checkouts that have the same number."""
    digest = hashlib.sha256()
    for path in sorted((Path(__file__).parents[1] / "backends").rglob("*.py")):
        digest.update(path.read_bytes())
    return digest.digest()


def folder() -> Path | None:
    setting = os.environ.get(FOLDER_VARIABLE)
    if setting:
        return None if setting == "off" else Path(setting)
    base = os.environ.get("LOCALAPPDATA" if sys.platform == "win32" else "XDG_CACHE_HOME", "")
    try:
        return (Path(base) if Path(base).is_absolute() else Path.home() / ".cache") / "warpforth"
    except RuntimeError:  # there is no home
        return None


def fetch(key: str) -> bytes | None:
    with _lock:
        code = _recent.get(key)
    if code is None and (place := folder()):
        code = _read(place / f"{key}{_SUFFIX}", key)
    if code is not None:
        _keep_in_memory(key, code)
    return code


def store(key: str, code: bytes) -> None:
    _keep_in_memory(key, code)
    if place := folder():
        most = _most_bytes()
        with suppress(OSError):
            place.mkdir(mode=0o700, parents=True, exist_ok=True)
            _write(place, key, code)
        with suppress(OSError):
            _trim(place, most)


def forget_recent() -> None:
    """Empties the half that is in memory."""
    with _lock:
        _recent.clear()


def _keep_in_memory(key: str, code: bytes) -> None:
    with _lock:
        _recent[key] = code
        _recent.move_to_end(key)
        excess = sum(map(len, _recent.values())) - _MOST_BYTES_IN_MEMORY
        while excess > 0:
            excess -= len(_recent.popitem(last=False)[1])


def _checksum(key: str, code: bytes) -> bytes:
    return hashlib.sha256(key.encode() + code).digest()


def _read(path: Path, key: str) -> bytes | None:
    try:
        # This code will run in our process, so another user's will not do.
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


def _write(place: Path, key: str, code: bytes) -> None:
    handle, name = tempfile.mkstemp(_SUFFIX, f"{key}-", place)
    draft = Path(name)
    try:
        with os.fdopen(handle, "wb") as file:
            file.write(_checksum(key, code) + code)
        draft.replace(place / f"{key}{_SUFFIX}")
    finally:
        draft.unlink(missing_ok=True)


def _most_bytes() -> int:
    setting = os.environ.get(SIZE_VARIABLE) or str(_DEFAULT_MEGABYTES)
    if not re.fullmatch(r"[0-9]{1,9}(\.[0-9]+)?", setting):
        raise ArgumentError(f"{SIZE_VARIABLE} is a number of megabytes, not {setting!r}")
    return int(float(setting) * 1e6)


def _trim(place: Path, most: int) -> None:
    entries = []
    with os.scandir(place) as listing:
        for entry in listing:
            with suppress(FileNotFoundError):  # another process is trimming too
                if _OUR_FILES.fullmatch(entry.name):
                    entries.append((entry.stat().st_mtime_ns, entry.stat().st_size, entry.path))
    excess = sum(size for _, size, _ in entries) - most
    for _, size, path in sorted(entries):
        if excess <= 0:
            return
        Path(path).unlink(missing_ok=True)
        excess -= size
