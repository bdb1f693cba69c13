"""bool, u64 and the 8-bit floats in sample data, tables, .npy files and results."""

import json
from pathlib import Path

import ml_dtypes
import numpy as np
import pytest

from tests.cli.data.test_bytes_and_hex import write_copy

CASES = [
    ("bool", "true 0 -1 FALSE 1", "1 0 1 0 1", [True, False, True, False, True]),
    ("u64", "18446744073709551615 $8000000000000001 3", f"{2**64 - 1} {2**63 + 1} 3", [2**64 - 1, 2**63 + 1, 3]),
    ("f8e4m3", "448 0.3 -1.0625000000001", "448.0 0.3125 -1.125", [448, 0.3125, -1.125]),
    ("f8e5m2", "57344 0.3 1.125", "57344.0 0.3125 1.0", [57344, 0.3125, 1]),
]


def outputs(shell, options=""):
    status, out, err = shell(f"warpforth run k.forth --json {options}")
    assert status == 0, err
    return json.loads(out)["outputs"]["Y"]


@pytest.mark.parametrize(("type", "written", "shown", "values"), CASES)
def test_values_keep_through_every_format(shell, type, written, shown, values):
    write_copy(type, f"input X {written}", f"expect Y {written}")
    status, out, _ = shell("warpforth run k.forth --save X=x.npy --save Y=y.csv")
    assert (status, out.splitlines()[1]) == (0, f"Y = {shown}")
    write_copy(type)
    for source in ("@x.npy", "@y.csv", written.replace(" ", ",")):
        assert outputs(shell, f"--set X={source}") == values


@pytest.mark.parametrize(("type", "dtype"), [("f8e4m3", ml_dtypes.float8_e4m3fn), ("f8e5m2", ml_dtypes.float8_e5m2)])
def test_numpys_own_files_of_eight_bit_floats(shell, type, dtype):
    np.save("x.npy", np.array([1.5, -3], dtype))
    write_copy(type)
    assert outputs(shell, "--set X=@x.npy --save Y=y.npy") == [1.5, -3]
    assert np.load("y.npy").view(dtype).tolist() == [1.5, -3]
    write_copy("u8")
    assert "`X` is u8" in shell("warpforth run k.forth --set X=@x.npy").err


@pytest.mark.parametrize(
    "table", ["False,True\nTrue,True\n", "false true true true", 'is true;b\r\n"FALSE";TRUE\r\n1;TRUE\r\n']
)
def test_a_table_of_truths(shell, table):
    write_copy("bool")
    Path("x.csv").write_text(table, newline="")
    assert outputs(shell, "--set X=@x.csv") == [False, True, True, True]


def test_a_damaged_first_row_of_truths_is_no_heading(shell):
    write_copy("bool")
    Path("x.csv").write_text("True,maybe\nTrue,False\n")
    assert "x.csv:1: `maybe` is not a number" in shell("warpforth run k.forth --set X=@x.csv").err


@pytest.mark.parametrize(
    ("type", "value"), [("bool", 2), ("u64", -1), ("u64", 2**64), ("f8e4m3", 500), ("f8e4m3", "inf"), ("f8e5m2", 1e5)]
)
def test_a_value_that_does_not_fit_is_refused_with_its_line(shell, type, value):
    write_copy(type)
    Path("x.csv").write_text(f"1\n{value}\n")
    status, _, err = shell("warpforth run k.forth --set X=@x.csv")
    assert (status, "x.csv:2" in err, "does not fit" in err) == (2, True, True)


@pytest.mark.parametrize(
    ("type", "given", "expected", "answer"),
    [
        ("bool", "0", "true", "is false, not true"),
        ("u64", str(2**64 - 1), str(2**64 - 2), f"is {2**64 - 1}, not {2**64 - 2}"),
        ("f8e4m3", "1", "1.125", "is 1.0, not 1.125"),
    ],
)
def test_an_expect_is_exact(shell, type, given, expected, answer):
    write_copy(type, f"input X {given}", f"expect Y {expected}")
    assert answer in shell("warpforth run k.forth").err


def test_patterns_stay_in_range(shell):
    write_copy("f8e4m3", "input N 600", "input X arange")
    assert outputs(shell)[-1] == 448
    write_copy("bool", "input N 600", "input X random")
    assert 250 < sum(outputs(shell)) < 350
