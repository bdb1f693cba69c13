"""A rewritten file keeps all but its contents, and a failed write loses nothing."""

import errno
import os
import signal
import struct
import sys
from pathlib import Path

import pytest

from tests.support import python

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="it needs owners, links and extended attributes")
OLD, NEW = ": f\nDUP ;", ": f\n  DUP ;\n"
COMMANDS = [("fmt ", "old.forth"), ("run double.forth --save OUT=", "old.csv"), ("compile double.forth -o ", "old.ptx")]


def metadata(name):
    status = Path(name).stat()
    attributes = {each: os.getxattr(name, each) for each in os.listxattr(name)}
    return status.st_uid, status.st_gid, status.st_mode, status.st_nlink, attributes


def contents():
    return {path.name: path.read_text() for path in Path().iterdir() if path.name != "double.forth"}


def set_attribute(path, name, value):
    try:
        os.setxattr(path, name, value)
    except OSError as error:
        pytest.skip(f"the file system refuses {name}: {error}")


def raising(number):
    def fail(*_):
        raise OSError(number, os.strerror(number))

    return fail


@pytest.fixture
def linked(shell):
    Path("old.forth").write_text(OLD)
    Path("hard").hardlink_to("old.forth")


@pytest.mark.parametrize(("line", "name"), COMMANDS)
@pytest.mark.parametrize("is_linked", [False, True])
@pytest.mark.parametrize("old", [OLD, OLD + " " * 100_000], ids=["grows", "shrinks"])
def test_only_the_contents_change(shell, line, name, is_linked, old):
    for each in (name, f"plain-{name}"):
        Path(each).write_text(old)
    Path(f"soft-{name}").symlink_to(name)
    if is_linked:
        Path("hard").hardlink_to(name)
    if os.geteuid() == 0:
        os.chown(name, 1234, 4321)
    Path(name).chmod(0o2750)
    set_attribute(name, "user.origin", b"\0\xff")
    before, names = metadata(name), contents().keys()
    assert shell(f"warpforth {line}soft-{name}").status == shell(f"warpforth {line}plain-{name}").status == 0
    assert (metadata(name), contents().keys(), Path(f"soft-{name}").is_symlink()) == (before, names, True)
    assert set(contents().values()) == {Path(f"plain-{name}").read_text()} != {old}


def test_the_folders_default_access_list_is_not_inherited(shell):
    Path("old.forth").write_text(OLD)
    entries = [(1, 7, -1), (2, 7, 1234), (4, 5, -1), (16, 7, -1), (32, 5, -1)]  # user 1234 may do anything
    set_attribute(".", "system.posix_acl_default", b"\2\0\0\0" + b"".join(struct.pack("<HHi", *e) for e in entries))
    before = metadata("old.forth")
    assert (shell("warpforth fmt old.forth").status, metadata("old.forth")) == (0, before)


@pytest.mark.parametrize(("call", "number"), [("fchmod", errno.EPERM), ("replace", errno.EBUSY)])
def test_a_file_that_cannot_be_replaced_by_its_like_is_overwritten(shell, monkeypatch, call, number):
    Path("old.forth").write_text(OLD)
    inode = Path("old.forth").stat().st_ino
    monkeypatch.setattr(Path if call == "replace" else os, call, raising(number))
    assert shell("warpforth fmt old.forth").status == 0
    assert (contents(), Path("old.forth").stat().st_ino) == ({"old.forth": NEW}, inode)


def test_a_private_files_text_is_never_in_a_public_one(shell, linked, monkeypatch):
    modes = []
    Path("old.forth").chmod(0o600)
    monkeypatch.setattr(os, "fsync", lambda descriptor: modes.append(os.fstat(descriptor).st_mode & 0o777))
    assert (shell("warpforth fmt old.forth").status, set(modes)) == (0, {0o600})


@pytest.mark.parametrize("failing", [0, 1, 2], ids=["the new contents", "the backup", "the file"])
def test_a_failed_overwrite_leaves_the_old_contents(shell, linked, monkeypatch, failing):
    calls = iter([os.fsync] * failing + [raising(errno.ENOSPC), os.fsync])
    monkeypatch.setattr(os, "fsync", lambda descriptor: next(calls)(descriptor))
    status, _, err = shell("warpforth fmt old.forth")
    assert (status, "No space" in err, contents()) == (2, True, {"old.forth": OLD, "hard": OLD})


def test_old_contents_that_cannot_be_put_back_are_kept(shell, linked, monkeypatch):
    calls = iter([os.fsync] * 2)
    monkeypatch.setattr(os, "fsync", lambda descriptor: next(calls, raising(errno.EIO))(descriptor))
    status, _, err = shell("warpforth fmt old.forth")
    assert (status, Path(err.partition("its old contents are in ")[2].strip()).read_text()) == (2, OLD)


@pytest.mark.parametrize("name", ["SIGTERM", "SIGINT"])
def test_a_signal_waits_for_an_overwrite(linked, name):
    code = f"""import shutil, signal
signal.signal(signal.SIGINT, signal.default_int_handler)
def bytewise(source, target):
    while byte := source.read(1):
        target.write(byte), target.flush(), signal.raise_signal(signal.{name})
shutil.copyfileobj = bytewise
from warpforth.cli.main import main; main()"""
    number = getattr(signal, name)
    assert python(code, "fmt", Path("old.forth").absolute()).returncode in (-number, 128 + number)
    assert contents() == {"old.forth": NEW, "hard": NEW}
