"""Gives a regular file new contents, and keeps the rest of it: its owner, mode, extended attributes and other names.

The new contents are first written whole to a temporary file, which is then renamed over the old one. Where the renamed
file would differ from the old one in anything but its contents, the old one is overwritten instead, under a backup.
"""

import errno
import os
import shutil
import signal
import stat
import threading
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from types import FrameType
from typing import BinaryIO

from warpforth.text import printable

_ENDING_SIGNALS = [getattr(signal, name) for name in ("SIGTERM", "SIGHUP", "SIGQUIT") if hasattr(signal, name)]


def replace_contents(target: Path, write: Callable[[BinaryIO], object]) -> None:
    """Calls `write` with a stream for the new contents of `target`, which is no symbolic link and need not exist.

    Raises `OSError`, and the file is then as it was.
    """
    exists = target.exists()
    with _temporary_beside(target) as temporary, _create(temporary, is_private=exists) as new:
        write(new)
        new.flush()
        can_be_renamed = not exists or _copy_metadata(target, new.fileno())
        os.fsync(new.fileno())  # or a power cut could leave the new name with no content
        if not (can_be_renamed and _rename(temporary, new, target)):
            _overwrite(target, new)


def _create(path: Path, *, is_private: bool) -> BinaryIO:
    """Makes a new file. One that will hold an existing file's data is private, since that file may be."""
    mode = 0o600 if is_private else 0o666
    return open(path, "x+b", opener=lambda name, flags: os.open(name, flags, mode))


def _copy_metadata(target: Path, new: int) -> bool:
    """Makes the open file `new` like the target in all but its contents. Returns False if that is not possible."""
    old, current = target.stat(), os.fstat(new)
    if old.st_nlink > 1 or not hasattr(os, "listxattr"):  # Python reads attributes and access lists only on Linux
        return False
    try:
        if (current.st_uid, current.st_gid) != (old.st_uid, old.st_gid):
            os.fchown(new, old.st_uid, old.st_gid)  # first, since it clears the set-ID bits and the capabilities
        wanted, inherited = _attributes(target), _attributes(new)
        for name in inherited.keys() - wanted.keys():  # such as the folder's default access list
            os.removexattr(new, name)
        for name, value in wanted.items() - inherited.items():
            os.setxattr(new, name, value)
        os.fchmod(new, stat.S_IMODE(old.st_mode))
    except OSError:
        return False
    current = os.fstat(new)  # some file systems accept a change, and ignore it
    return (current.st_uid, current.st_gid, current.st_mode) == (old.st_uid, old.st_gid, old.st_mode)


def _attributes(file: Path | int) -> dict[str, bytes]:
    """The extended attributes of a file, among which is its access control list."""
    try:
        return {name: os.getxattr(file, name) for name in os.listxattr(file)}
    except OSError as error:
        if error.errno != errno.ENOTSUP:
            raise
        return {}


def _rename(temporary: Path, new: BinaryIO, target: Path) -> bool:
    """Renames the new file over the target. Returns False if the target is a mount point, as in a container."""
    if os.name == "nt":  # where an open file cannot be renamed
        new.close()
    try:
        temporary.replace(target)
    except OSError as error:
        if error.errno not in (errno.EBUSY, errno.EXDEV):
            raise
        return False
    return True


def _overwrite(target: Path, new: BinaryIO) -> None:
    """Copies `new` into the target itself. If that fails, puts the old contents back, or else says where they are."""
    backup, is_damaged, mode = _unused_name_beside(target), False, target.stat().st_mode
    with _signals_deferred():
        try:
            with _create(backup, is_private=True) as old:
                with target.open("rb") as file:
                    shutil.copyfileobj(file, old)
                old.flush()
                os.fsync(old.fileno())
                try:
                    _copy_into(target, new)
                except OSError:
                    is_damaged = True
                    _copy_into(target, old)
                    is_damaged = False
                    raise
        except OSError as error:
            if is_damaged:
                error.strerror = f"{error.strerror}; its old contents are in {printable(str(backup))}"
            raise
        finally:
            if not is_damaged:
                backup.unlink(missing_ok=True)
            with suppress(OSError):
                if target.stat().st_mode != mode:  # a write clears the set-ID bits
                    target.chmod(mode)


def _copy_into(target: Path, contents: BinaryIO) -> None:
    """Overwrites a file, and only then shortens it, so that its old blocks are still there to be written again."""
    contents.seek(0)
    with target.open("r+b") as file:
        shutil.copyfileobj(contents, file)
        file.truncate()
        os.fsync(file.fileno())


def _unused_name_beside(target: Path) -> Path:
    return target.with_name(f".warpforth-{os.urandom(8).hex()}")


@contextmanager
def _temporary_beside(target: Path) -> Iterator[Path]:
    """A path in the target's folder, whose file is removed afterwards even if a signal ends the process."""
    temporary = _unused_name_beside(target)

    def remove_and_die(number: int, frame: FrameType | None) -> None:
        with suppress(OSError):
            temporary.unlink()
        signal.signal(number, signal.SIG_DFL)
        signal.raise_signal(number)

    with _handling((each for each in _ENDING_SIGNALS if signal.getsignal(each) is signal.SIG_DFL), remove_and_die):
        try:
            yield temporary
        finally:
            temporary.unlink(missing_ok=True)


@contextmanager
def _signals_deferred() -> Iterator[None]:
    """Holds back Ctrl-C and the signals that end the process. A mask would hold them back for this thread alone."""
    pending: list[int] = []
    ours = (each for each in (signal.SIGINT, *_ENDING_SIGNALS) if signal.getsignal(each) is not None)
    try:
        with _handling(ours, lambda number, _: pending.append(number)):
            yield
    finally:
        for number in pending:
            signal.raise_signal(number)


@contextmanager
def _handling(numbers: Iterable[int], handler: Callable[[int, FrameType | None], None]) -> Iterator[None]:
    may_handle = threading.current_thread() is threading.main_thread()
    previous = {number: signal.signal(number, handler) for number in numbers if may_handle}
    try:
        yield
    finally:
        for number, earlier in previous.items():
            signal.signal(number, earlier)
