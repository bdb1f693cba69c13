"""What the commands write, and what they must never write over."""

import errno
import io
import json
import os
import signal
import sys
import tracemalloc
from pathlib import Path

import ml_dtypes
import numpy as np
import pytest

from tests.support import directives, python
from warpforth.frontend.program.includes import STANDARD_FOLDER

posix_only = pytest.mark.skipif(sys.platform == "win32", reason="it needs pipes, links or signals")
PAIR = directives("kernel k", 'include "outer.forth"', "include activations", "param X f64[2]", "param Y f64[2]")
PAIR += "seven 0 X[]! seven 1 Y[]!"


@pytest.fixture(autouse=True)
def _files(shell):
    Path("k.forth").write_text(PAIR)
    Path("outer.forth").write_text(directives('include "inner.forth"'))
    Path("inner.forth").write_text(": seven 7.0 ;")
    Path("x.csv").write_text("1.5\n2.5\n")


def contents():
    return {path.name: path.read_bytes() for path in Path().iterdir() if path.is_file()}


@posix_only
@pytest.mark.parametrize(
    "call", ["warpforthc k.forth -o ", "warpforth compile k.forth -o ", "warpforth run k.forth --save X="]
)
@pytest.mark.parametrize(("victim", "says"), [("k.forth", "the source file"), ("inner.forth", "an included source")])
def test_no_output_replaces_a_source(shell, call, victim, says):
    Path("soft.npy").symlink_to(victim)
    Path("hard.npy").hardlink_to(victim)
    before = contents()
    for name in (victim, f"../{Path.cwd().name}/{victim}", "soft.npy", "hard.npy"):
        assert shell(call + name) == (2, "", f"error: cannot write {name}: it is {says}\n")
    assert contents() == before


def test_no_output_replaces_the_standard_library(shell, monkeypatch):
    monkeypatch.setattr("warpforth.cli.outputs.write_file", lambda *_: pytest.fail("it would be written"))
    status, _, err = shell("warpforthc k.forth -o", str(STANDARD_FOLDER / "activations.forth"))
    assert (status, "part of the standard library" in err) == (2, True)


@posix_only
def test_no_output_replaces_the_file_behind_standard_input():
    code = "import os; os.dup2(os.open('{0}', os.O_RDONLY), 0)\nfrom warpforth.cli.main import main; main()"
    source = str(Path("double.forth").absolute())
    assert "it is the source file" in python(code.format(source), "compile", "-", "-o", source).stderr


@pytest.mark.parametrize(
    ("options", "says"),
    [
        ("--set X=@x.csv --save Y=./x.csv", "it is the input of `X`"),
        ("--save X=a.npy --save Y=./a.npy", "cannot both go to"),
        ("--save X=a.npy --save Y=a.txt", ".npy, .csv or .bin"),
        ("--save X=a", ".npy, .csv or .bin"),
        ("--save X=a.npy/", "it is a folder"),
    ],
)
def test_a_wrong_target_is_refused_before_the_run(shell, options, says):
    Path("k.forth").write_text(PAIR + " 77 .")
    before = contents()
    status, out, err = shell(f"warpforth run k.forth {options}")
    assert (status, out, says in err, contents()) == (2, "", True, before)


def test_an_array_may_replace_its_own_input(shell):
    assert shell("warpforth run k.forth --set X=@x.csv --save x=./x.csv --save X=x.csv --save Y=Y.CSV").status == 0
    assert (Path("x.csv").read_text(), Path("Y.CSV").read_text()) == ("7.0\n2.5\n", "0.0\n7.0\n")


def test_a_run_with_findings_saves_nothing(shell):
    assert shell("warpforth run k.forth --block 2 --sanitize --set X=@x.csv --save X=x.csv").status == 1
    assert Path("x.csv").read_text() == "1.5\n2.5\n"


def every(dtype):
    values = np.arange(2**16, dtype=np.uint16).view(dtype)
    return values[~np.isnan(values.astype(np.float32))].reshape(-1, 2)


def any_bits(dtype):
    values = np.frombuffer(np.random.default_rng(0).bytes(24_000), dtype)
    return np.where(values == values, values, dtype(0)).reshape(-1, 3)


@pytest.mark.parametrize(
    ("element", "array"),
    [
        ("f16", every(np.float16)),
        ("bf16", every(ml_dtypes.bfloat16)),
        ("f32", any_bits(np.float32)),
        ("f32", np.uint32([[0x15AE43FD, 0x15AE43FE]]).view(np.float32)),  # whose shortest digits round twice
        ("f64", any_bits(np.float64)),
        ("f64", np.array([[0, 1], [np.nan, -0.0]])),
        ("f64", np.array([[0], [1.5], [1.25]])),
        ("i64", any_bits(np.int64)),
        ("i64", np.array([[0, 1, 2], [7, 8, 9]])),
        ("u8", np.uint8([[1, 200], [3, 100]])),
    ],
)
def test_a_saved_table_gives_back_every_bit(shell, element, array):
    np.save("in.npy", array)
    source = directives("kernel k", f"param X {element}[R,C]", "param R i64", "param C i64")
    assert shell("warpforth run - --set X=@in.npy --save X=a.csv", stdin=source).status == 0
    assert shell("warpforth run - --set X=@a.csv --save X=b.npy", stdin=source)[::2] == (0, "")
    wide = np.int64 if array.dtype.kind in "iu" else np.float64
    for found in (np.load("b.npy"), np.loadtxt("a.csv", wide, delimiter=",", ndmin=2).astype(array.dtype)):
        assert (found.shape, found.tobytes()) == (array.shape, array.tobytes())


@posix_only
def test_saving_to_a_pipe(shell):
    os.mkfifo("pipe.npy")
    with os.fdopen(os.open("pipe.npy", os.O_RDONLY | os.O_NONBLOCK), "rb") as pipe:
        assert shell("warpforth run k.forth --save Y=pipe.npy").status == 0
        assert np.load(io.BytesIO(pipe.read())).tolist() == [0, 7]


@posix_only
def test_a_descriptors_file_is_written_to_and_not_replaced(shell):
    with Path("log").open("a") as log:
        print("kept", file=log, flush=True)
        assert shell(f"warpforth compile double.forth --emit ir -o /dev/fd/{log.fileno()}").status == 0
    assert Path("log").read_text() == "kept\n" + shell("warpforth compile double.forth --emit ir").out


@pytest.mark.parametrize(("line", "name"), [("run double.forth --save OUT=", "old.npy"), ("fmt ", "old.forth")])
def test_a_failed_write_leaves_the_old_file(shell, monkeypatch, line, name):
    def full(descriptor):
        raise OSError(errno.ENOSPC, "No space left on device")

    Path(name).write_text(": f\nDUP ;")
    before = contents()
    monkeypatch.setattr(os, "fsync", full)
    status, _, err = shell(f"warpforth {line}{name}")
    assert (status, f"cannot write {name}: No space" in err, contents()) == (2, True, before)


@posix_only
@pytest.mark.parametrize("name", ["SIGTERM", "SIGHUP"])
def test_a_signal_leaves_the_old_file_and_no_temporary_file(name):
    Path("old.forth").write_text(": f\nDUP ;")
    before = contents()
    code = f"import os, signal\nsignal.signal(signal.{name}, signal.SIG_DFL)\n"
    code += f"os.fsync = lambda _: signal.raise_signal(signal.{name})\nfrom warpforth.cli.main import main; main()"
    assert python(code, "fmt", str(Path("old.forth").absolute())).returncode == -getattr(signal, name)
    assert contents() == before


def test_json_takes_little_more_memory_than_the_array(shell, monkeypatch):
    monkeypatch.setattr("warpforth.harness.elements._CHUNK_ELEMENTS", 1000)
    monkeypatch.setattr("warpforth.limits.FILE_BYTES", 1000)  # for which reading a source reserves room
    source = directives("kernel k", "param X f64[100001]", "param NaN i32[1]", "input X arange")
    shell("warpforth run -", stdin=source)  # which imports what it needs
    with Path("out.json").open("w") as out, monkeypatch.context() as patch:
        patch.setattr(sys, "stdout", out)
        tracemalloc.start()
        shell("warpforth run - --json", stdin=source)
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
    assert json.loads(Path("out.json").read_text())["outputs"] == {"X": list(range(100_001)), "NaN": [0]}
    assert peak < 3 * 800_000
