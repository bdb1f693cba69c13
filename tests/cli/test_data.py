"""What `--set` reads, and what `--save` and `fmt` write."""

import errno
import json
import os
import pickle
from pathlib import Path

import numpy as np
import pytest


@pytest.fixture
def load(shell):
    """Gives a param's values, or the error."""

    def load(content, declared="f64[N]", name="in.csv"):
        if content is not None:
            Path(name).write_bytes(content.encode() if isinstance(content, str) else content)
        sizes = "".join(f"\\! param {each} i64\n" for each in "MN" if each in declared)
        source = f"\\! kernel k\n\\! param X {declared}\n{sizes}"
        status, _, err = shell(f"warpforth run - --json --set x=@{name} --save X=saved", stdin=source)
        assert status in (0, 2)
        return err if status else np.load("saved").tolist()

    return load


@pytest.mark.parametrize(
    "content",
    [
        "1.5,-2,3000,0.25",
        "1.5\r\n-2\r\n\r\n3e3\r\n.25\r\n\r\n",
        "1.5\r-2\r3000\r0.25",
        '\ufeff"1.5", "-2"\n,,\n3000,0.25,\n',
        "1.5\t\N{MINUS SIGN}2\t3000\t0.25",
        "1.5,-2,3000,0.25".encode("utf-16"),
        "x,y\n1.5,-2\n3000,0.25",
        "Run 7; of 2026, by hand,\n\nx,y\n1.5,-2\n3000,0.25",
        "Größe;Maß\n1,5;-2\n3000;0,25\n;\n".encode("cp1252"),
        "sep=;\n1,5;-2;\n3,0E+03;0,25;\n",
        'weight (kg)\n"1,5"\n-2\n3000\n"0,25"',
        "a\tb\n1,5\t-2\n3000\t0,25",
        ",,\n,a,b\n,1.5,-2\n,3000,0.25",
        '"two\nlines",y\n1.5,-2\n3000,0.25',
        "# 2 rows; x, y\n1.500000000000000000e+00  -2.0e+00\n3.0e+03 2.5e-01\n# the end",
    ],
)
def test_tables_as_people_save_them(load, content):
    assert load(content) == [1.5, -2, 3000, 0.25]


@pytest.mark.parametrize(
    ("content", "text"),
    [
        ("1\n2,,3", "in.csv:2: a value is missing"),
        ("1,\n2,3", "in.csv:1: a value is missing"),
        ("1,5\n3\n2,25", "in.csv:1: `1,5` may be one number or two"),
        ("weight\n1,5\n2,25", "in.csv:2: `1,5` may be one number or two"),
        ('"1,234",5', "`1,234` may be 1.234 or 1234"),
        ("1.234;567", "`1.234` may be 1.234 or 1234"),
        ("1.234;5,5", "use one decimal mark"),
        ("1.234,5;2", "nothing between thousands"),
        ("1 000,2", "`1 000` is not a number"),
        ("1\N{NO-BREAK SPACE}000\n2", "nothing between thousands"),
        ("$12\n$13", "`$12` is not a number"),
        ("5%\n6", "`5%` is not a number"),
        ("N/A\n6", "in.csv:1: `N/A` is not a number"),
        ("NA 1 2\n3 4 5", "in.csv:1: `NA` is not a number"),
        ("#DIV/0!\n6", "in.csv:1: `#DIV/0!` is not a number"),
        ("a,1\nb,2", "in.csv:1: `a` is not a number"),
        ("1\n2\nTotal\n3", "in.csv:3: `Total` is not a number"),
        (",a,b\n0,1.5,2.5", "index=False"),
        (",0,1\n0,1.5,2.5", "index=False"),
        ("0,1,2\n1.0,2.0,3.0", "header=False"),
        ("0,1\n0.5,1e-05\ninf,2.0", "header=False"),
        ("0,1\n3,0.5\n4,1.0", "header=False"),
        ("0;1\n0,5;1,5", "header=False"),
        ('x\n1.5\n""\n2.5', "in.csv:3: a value is missing"),
        ("a,b\n1.5,2.5\n3.5,\n4.5,", "in.csv:3: a value is missing"),
        ("a,b\n1,2.5,3.5", "the heading has 2 names, but line 2 has 3 values"),
        ('1,"2', "not a table of numbers"),
        ("PK\3\4\24\0", "save it as CSV"),
        ("x,y\n", "no values"),
        ("", "no values"),
    ],
)
def test_doubtful_tables_are_refused(load, content, text):
    assert text in load(content)


@pytest.mark.parametrize(
    ("content", "declared", "outcome"),
    [
        ("1,2\n3,4", "f64[4]", [1, 2, 3, 4]),
        ("x,y\n1,2\n3,4", "f64[N]", [1, 2, 3, 4]),
        ("1,2\n3", "i32[4]", [1, 2, 3, 0]),
        ("0\n0.5\n1", "f64[N]", [0, 0.5, 1]),
        ("0,1\n7.0,8.0", "i32[M,N]", "header=False"),
        ("1,2,3\n4,5,6", "f32[M,N]", [[1, 2, 3], [4, 5, 6]]),
        ("1,2,3,4", "f32[2,2]", [[1, 2], [3, 4]]),
        ("1,2,3\n4,5,6", "f32[3,2]", "(2, 3)"),
        ("1,2,3\n4,5", "f32[2,3]", "in.csv:2: this row of `X` has 2 values, but line 1 has 3"),
        ("1,2,3,4,5", "i64[4]", "holds 4 values, but was given 5"),
        ("2.5", "i64[4]", "not an exact integer"),
        ("1e17", "i64[4]", "not an exact integer"),
        ("1e39", "f32[1]", "does not fit in f32"),
        ("70000", "f16[1]", "does not fit in f16"),
        ("65510,inf", "f16[2]", [65504, np.inf]),
    ],
)
def test_a_table_must_suit_its_array(load, content, declared, outcome):
    result = load(content, declared)
    assert outcome in result if isinstance(outcome, str) else result == outcome


def test_a_skipped_heading_is_mentioned(shell):
    Path("in.csv").write_text("x\n1")
    status, out, err = shell("warpforth run double.forth --set in=@in.csv")
    assert (status, err) == (0, "note: in.csv:1 is taken as a heading\n")
    assert "expect: skipped" in out


@pytest.mark.parametrize(("content", "is_mentioned"), [("0,1\n7,8", True), ("0,1\n2,3", False), ("1,2\n7,8", False)])
def test_integers_that_may_be_a_frames_heading_are_mentioned(shell, content, is_mentioned):
    Path("in.csv").write_text(content)
    status, _, err = shell("warpforth run double.forth --set in=@in.csv")
    assert (status, "in.csv:1 is taken as values" in err) == (0, is_mentioned)


def test_patterns(shell):
    def outputs(setting):
        return json.loads(shell(f"warpforth run double.forth --json --set IN={setting}").out)["outputs"]["OUT"]

    assert outputs("arange") == [0, 2, 4, 6]
    assert outputs("random") == outputs("random") != outputs("ones") == [2] * 4


@pytest.mark.parametrize("order", "CF")
@pytest.mark.parametrize("dtype", ["<f4", ">f4"])
def test_npy_in_any_order(load, order, dtype):
    np.save("in.npy", np.array([[1, 2, 3], [4, 5, 6]], dtype, order=order))
    assert load(None, "f32[M,N]", "in.npy") == [[1, 2, 3], [4, 5, 6]]
    assert load(None, "f32[6]", "in.npy") == [1, 2, 3, 4, 5, 6]
    assert "in.npy" in load(Path("in.npy").read_bytes()[:-3], "f32[6]", "in.npy")


class Trap:
    def __reduce__(self):
        return os.mkdir, ("unpickled",)


def test_nothing_is_unpickled(load):
    np.save("in.npy", np.array([Trap()]))
    assert "cannot read in.npy" in load(None, name="in.npy")
    assert "cannot read in.npy" in load(pickle.dumps(Trap()), name="in.npy")
    assert not Path("unpickled").exists()


@pytest.mark.parametrize("line", ["run double.forth --save OUT=old.forth", "fmt old.forth"])
def test_a_failed_write_leaves_the_old_file(shell, monkeypatch, line):
    def full(descriptor):
        raise OSError(errno.ENOSPC, "No space left on device")

    Path("old.forth").write_text(before := ": f\nDUP ;")
    monkeypatch.setattr(os, "fsync", full)
    status, _, err = shell(f"warpforth {line}")
    assert (status, "cannot write old.forth: No space" in err) == (2, True)
    assert (Path("old.forth").read_text(), sorted(os.listdir())) == (before, ["double.forth", "old.forth"])  # noqa: PTH208
