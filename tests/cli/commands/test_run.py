"""`warpforth run`."""

import json

import pytest

from tests.cli.conftest import DOUBLE, MAIN
from tests.support import WITHOUT_DRIVER, python


def test_run_prints_the_device_and_what_was_written(shell, device):
    status, out, _ = shell(f"warpforth run double.forth --device {device}")
    first, *rest = out.splitlines()
    assert status == 0
    assert first.startswith(f"ran double on {device}")
    assert rest == ["OUT = 20 40 60 80", "expect: passed (4 values)"]


def test_run_in_json(shell):
    source = "\\! kernel k\n\\! param X f64[4]\n\\! param K f64\n\\! input X nan inf 3\nK X 16 + F!"
    status, out, _ = shell("warpforth run - --json --set k=-inf --grid 2,1 --block 1", stdin=source)
    result = json.loads(out)
    assert (status, result["device"], result["grid"], result["block"]) == (0, "cpu", [2, 1, 1], [1, 1, 1])
    assert result["outputs"] == {"X": ["NaN", "Infinity", "-Infinity", 0.0]}


@pytest.mark.parametrize(("expected", "status"), [("0.3 nan 0", 0), ("0.30001 nan 0", 1), ("0.3 0 0", 1)])
def test_floats_are_expected_to_a_tolerance(shell, expected, status):
    source = f"\\! kernel k\n\\! param X f64[3]\n\\! input X 0.1 nan 1e-17\n\\! expect X {expected}\nX F@ 0.2 F+ X F!"
    assert shell("warpforth run -", stdin=source).status == status


def test_a_missing_driver_is_the_environments_fault():
    done = python(f"{WITHOUT_DRIVER}{MAIN}main()", "run", "-", "--device", "cuda", stdin=DOUBLE)
    assert (done.returncode, done.stdout) == (2, "")
    assert done.stderr.startswith("error: no NVIDIA driver was found")
