"""Cases that fuzzing found, and their kin."""

import os
from fractions import Fraction
from pathlib import Path

import numpy as np
import pytest

import warpforth as wf
from tests.support import directives

LONG = "x" * 280


@pytest.mark.parametrize(
    ("line", "start"),
    [
        (f"compile double.forth -o {LONG}", f"cannot write {LONG}"),
        (f"run double.forth --save OUT={LONG}/a.npy", f"cannot write {LONG}/a.npy"),
        (f"run double.forth --set IN=@{LONG}.npy", f"cannot read {LONG}.npy"),
        (f"check {LONG} double.forth", f"cannot read {LONG}"),
    ],
    ids=["output", "save", "set", "source"],
)
def test_a_name_that_is_too_long_for_the_file_system(shell, line, start):
    status, _, err = shell(f"warpforth {line}")
    assert (status, err) == (2, f"error: {start}: File name too long\n")


@pytest.mark.skipif(not hasattr(os, "mkfifo"), reason="it needs named pipes")
def test_a_pipe_in_a_folder_is_not_waited_for(shell):
    os.mkfifo("pipe.forth")
    assert shell("warpforth check .") == (0, "checked 1 file: no problems\n", "")


def test_a_terminal_gets_no_control_characters(shell):
    source = directives("kernel k", "param X f32[A\x1b\udcff]")
    assert "const A\ufffd\ufffd VALUE" in str(wf.check(source)[0])
    assert "(a\ufffd)" in shell("warpforth run double.forth", "a\x07").err
    Path("in.csv").write_text('"" 2')
    assert shell("warpforth run double.forth --set IN=@in.csv").err.rstrip().isprintable()


@pytest.mark.parametrize("value", [[10**5000], Fraction(10**400), 10**5000], ids=["list", "fraction", "integer"])
def test_a_define_that_is_too_large_to_print(value):
    with pytest.raises(wf.ArgumentError, match="the value for `C`"):
        wf.check(directives("const C 1.0"), defines={"C": value})


@pytest.mark.parametrize(
    ("saved", "says"), [(3, "X = 7 0 0\n"), (np.nan, "holds float64"), (["a"], "holds <U1"), ([1, 2], "holds 1 value")]
)
def test_a_dimension_from_a_npy_file(shell, saved, says):
    np.save("n.npy", saved)
    source = directives("kernel k", "param X i64[N]", "param N i64") + "7 X !"
    assert says in "".join(shell("warpforth run - --set N=@n.npy", stdin=source)[1:])


def test_a_filename_is_text_or_a_path(tmp_path):
    assert wf.check("what", filename=tmp_path)[0].file == str(tmp_path)
    with pytest.raises(wf.ArgumentError, match="not NoneType"):
        wf.check("what", filename=None)
