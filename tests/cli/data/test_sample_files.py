"""`\\! input NAME @file` and `\\! expect NAME @file`."""

import json
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

import warpforth as wf
from tests.support import directives

X = np.arange(6, dtype=np.float32).reshape(2, 3) / 16
DOUBLE = "GLOBAL-ID H W * < IF  X GLOBAL-ID []+ []@ 2.0 F*  Y GLOBAL-ID []+ []!  THEN\n"


@pytest.fixture
def write(shell):
    """Writes in/k.forth, which doubles X into Y, with x.npy and y.npy beside it. Commands run in the folder above."""
    Path("in").mkdir()
    np.save("in/x.npy", X)
    np.save("in/y.npy", 2 * X)

    def write(*lines, declared="f32[H,W]"):
        params = f"param X {declared}", f"param Y {declared}", "param H i32", "param W i32"
        launch = "grid H W * 64 CEIL/", "block 64"
        Path("in/k.forth").write_text(directives("kernel k", "precision f32", *params, *launch, *lines) + DOUBLE)

    write("input X @x.npy", "expect Y @y.npy")
    return write


@pytest.mark.parametrize(
    ("command", "shown"),
    [
        ("run", "expect: passed (6 values)"),
        ("test", "1 passed"),
        ("bench --json --runs 1", '"expect": "passed"'),
        pytest.param("compile --resources --launched", "the code launched on the sample data", marks=pytest.mark.sweep),
    ],
)
def test_each_command_reads_the_files_beside_the_source(shell, write, command, shown):
    status, out, err = shell(f"warpforth {command} in/k.forth")
    assert (status, err) == (0, "") and shown in out


def test_python_needs_no_files_and_no_run_remembers_one(shell, write):
    assert shell("warpforth run in/k.forth").status == 0
    np.save("in/x.npy", X + 1)
    assert shell("warpforth run in/k.forth").status == 1
    Path("in/x.npy").unlink()
    y = np.zeros_like(X)
    wf.load("in/k.forth")(X, y)
    assert y.tolist() == (2 * X).tolist()


def test_tables_and_quoted_names(shell, write):
    np.savetxt("in/my x -- (1).csv", X, delimiter=",")
    np.savetxt("in/y.csv", 2 * X.ravel())
    write('input X @"my x -- (1).csv" -- a comment', "expect Y @y.csv")
    assert "expect: passed (6 values)" in shell("warpforth run in/k.forth").out


def test_a_failure_names_the_element_and_the_file(shell, write):
    np.save("in/y.npy", np.float64([[0, 0.125, 0.25 + 1e-5], [0.375, 7, 8]]))
    status, _, err = shell("warpforth run in/k.forth")
    assert status == 1 and "`Y[1,1]` is 0.5, not 7.0 as in y.npy" in err and "wrong: 2 of 6" in err
    assert "k.forth:10:13" in err


@pytest.mark.parametrize("shape", [(3, 2), (6,), (1, 3), (2, 3, 1)])
def test_an_expect_file_has_the_arrays_shape(shell, write, shape):
    np.save("in/y.npy", np.resize(2 * X, shape))
    status, out, err = shell("warpforth run in/k.forth --json")
    assert (status, json.loads(out)["expect"]) == (1, "failed")
    assert f"`Y` has the shape (2, 3), but y.npy has {shape}" in err


def test_files_decide_what_nothing_else_does(shell, write):
    write("input X arange", "input H 2", "expect X 0 1", "expect Y @y.npy")
    assert "`Y[0,1]` is 2.0, not 0.125" in shell("warpforth run in/k.forth").err
    write("input X @x.npy", "input H 2", "input W 3", "expect Y ... 0.625", declared="f32[]")
    assert "expect: passed" in shell("warpforth run in/k.forth").out
    np.save("in/x.npy", X.astype(np.float16))
    write("type T f32", "input X @x.npy", "expect Y 0 0.125 0.25 0.375", declared="T[H,W]")
    assert shell("warpforth run in/k.forth --save Y=out.npy").status == 0
    assert np.load("out.npy").dtype == np.float16


def test_an_input_is_its_own_expect_only_if_the_kernel_leaves_it(shell, write):
    write("input X @x.npy", "input Y @x.npy", "expect X @x.npy", "expect Y @x.npy")
    err = shell("warpforth run in/k.forth").err
    assert "`Y[0,1]` is 0.125" in err and "`X[" not in err


def test_overrides_spare_the_files(shell, write):
    Path("in/x.npy").rename("other.npy")
    Path("in/y.npy").unlink()
    assert "Y = 0.0 0.125 0.25" in shell("warpforth run in/k.forth --set X=@other.npy").out


def test_a_define_that_changes_the_shape_skips_the_file(shell, write):
    np.save("in/y.npy", np.full((2, 3), 2.0))
    write("const R 2", "input X ones", "input H 1", "input W 6", "expect Y @y.npy", declared="f32[R,3]")
    assert "expect: passed" in shell("warpforth run in/k.forth").out
    assert "skipped, because -D changed the shape" in shell("warpforth run in/k.forth -D R=4").out


@pytest.mark.parametrize(
    ("lines", "reason"),
    [
        (["input X @none.npy"], "cannot read none.npy: No such file"),
        (["input X @x.npy", "expect Y @none.npy"], "cannot read none.npy: No such file"),
        (["input X @."], "it is not a regular file"),
        (["input X @a\0b"], "cannot read a"),
        (["input X @k.forth"], "k.forth:4: the heading"),
        (["input X @x.npy", "input H 3"], "`X` has the shape (3, 3), but x.npy has (2, 3)"),
        (["input X @x.npy", "expect Y 0 0 0 0 0 0 7"], "`Y` holds 6 values, but this makes 7"),
        (["input X @x.npy 1"], "a file holds all of `X`"),
        (["input X 1", "input X @x.npy"], "a file holds all of `X`"),
        (["expect X @x.npy", "expect X 1"], "a file holds all of `X`"),
        (["input X @my x.npy"], '`@"my file.npy"`'),
        (['input X @"x.npy'], "does not name a file"),
        (["input X @"], "does not name a file"),
        (["input H @x.npy"], "`H` is a scalar"),
    ],
)
def test_a_mistake_is_an_error_at_its_line(shell, write, lines, reason):
    write(*lines)
    status, _, err = shell("warpforth run in/k.forth")
    assert status == 1 and reason in err and "--> in/k.forth:" in err


@pytest.mark.parametrize(
    ("arguments", "reason"),
    [
        ("run --save Y=in/x.npy", "it is the input of `X`"),
        ("run --save X=in/../in/y.npy", "it is the `expect` of `Y`"),
        ("run --save Y=in/y.npy", "to renew it, delete it first"),
        ("compile -o in/x.npy", "it is the input of `X`"),
    ],
)
def test_no_sample_file_is_overwritten(shell, write, arguments, reason):
    status, _, err = shell(f"warpforth {arguments} in/k.forth")
    assert status == 2 and reason in err
    assert (np.load("in/x.npy") == X).all() and (np.load("in/y.npy") == 2 * X).all()


@pytest.mark.parametrize("name", ["y.png", "y.jpg", "y.gif", "y.csv"])
def test_what_save_makes_passes_as_the_expect(shell, write, name):
    x = np.random.default_rng(0).uniform(-0.1, 0.6, (24, 24)).astype(np.float32)
    x[0, :2] = np.nan, 0.25
    np.save("in/x.npy", x)
    write("input X @x.npy", f"expect Y @{name}")
    assert "skipped, because --save makes its file" in shell(f"warpforth run in/k.forth --save Y=in/{name}").out
    np.save("in/x.npy", x * np.float32(1 - 2e-5))  # as another device may round, which takes 127.5 below the tie
    assert "expect: passed (576 values)" in shell("warpforth run in/k.forth").out
    x[0, 1] += (12 if name == "y.jpg" else 1.1) / 255 / 2
    np.save("in/x.npy", x)
    assert "`Y[0,1]` is 0.5" in shell("warpforth run in/k.forth").err


def test_pictures_are_inputs(shell, write):
    Image.fromarray(np.uint8([[0, 51], [102, 255]])).convert("RGB").save("in/x.bmp")
    write("input X @x.bmp", "expect Y 0 0.4 0.8 2")
    assert "expect: passed" in shell("warpforth run in/k.forth").out


def test_a_complex_file_serves_for_pairs_of_floats(shell, write):
    np.save("in/x.npy", np.complex64([1 + 2j, 3 - 4j]))
    np.save("in/y.npy", np.complex128([2 + 4j, 6 - 8j]))
    write("input X @x.npy", "input W 2", "expect Y @y.npy", declared="f32[H,2]")
    assert "Y = 2.0 4.0 6.0 -8.0\nexpect: passed" in shell("warpforth run in/k.forth").out
    write("input X @x.npy", declared="f32[H]")
    assert "a complex array is for f32 whose last dimension is 2" in shell("warpforth run in/k.forth").err


def test_check_finds_a_missing_file(shell, write):
    assert shell("warpforth check in").status == 0
    Path("in/y.npy").unlink()
    status, out, _ = shell("warpforth check in")
    assert status == 1 and "cannot read y.npy" in out
