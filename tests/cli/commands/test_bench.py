"""`bench` compares each configuration's whole outputs with those of the default configuration."""

import json
import os
from pathlib import Path

import pytest

from tests.support import directives
from warpforth.harness import timing

# It covers the array only if a block has WIDTH threads and WIDTH divides N.
FILL = directives("kernel fill", "const N 64", "const WIDTH 8", "const BY 3.0", "param X f32[N]", "input X ones")
FILL += directives("grid N WIDTH /", "block WIDTH", "expect X 3 3", "shared S f32[WIDTH]")
FILL += "GLOBAL-ID X[]@ TID-X S[]! TID-X S[]@ BY F* GLOBAL-ID X[]!"


@pytest.fixture
def bench(shell, monkeypatch):
    monkeypatch.setattr(timing, "BENCH", timing.BENCH._replace(warm_up=0))
    return lambda options, source=FILL: shell(f"warpforth bench - --runs 1 {options}", stdin=source)


@pytest.mark.parametrize(
    ("options", "verdicts"),
    [
        ("", [None]),
        ("-D WIDTH=4,6", ["same", "different"]),
        ("-D WIDTH=6 --set X=random", ["different"]),
        ("-D N=48,64 -D WIDTH=6", ["same", "different"]),
        ("-D N=32", ["not compared"]),
        ("-D BY=3.00001,3.01 --set X=arange", ["same", "different"]),
        ("--block 4", ["different"]),
        ("--grid 16 --block 4", ["same"]),
    ],
)
def test_a_configuration_that_passes_expect_may_still_be_wrong(bench, options, verdicts):
    status, out, _ = bench(f"--json {options}")
    rows = json.loads(out)["results"]
    assert [row["outputs"] for row in rows] == verdicts
    assert (status, any(row["expect"] == "failed" for row in rows)) == ("different" in verdicts, False)


def test_the_table_says_what_differs(bench, device):
    *_, wrong, right = bench(f"-D WIDTH=6,4 --device {device}").out.splitlines()
    assert wrong.endswith("element 60 of `X` is 1.0, not 3.0, and 4 of 64 differ")
    assert right.endswith("fastest")


def test_an_empty_grid_is_not_timed(bench):
    status, _, err = bench("", directives("kernel k", "param N i64", "grid N"))
    assert (status, err) == (2, "error: the grid is empty, so no thread ran. Does a scalar lack its `input`?\n")


def test_a_default_that_faults_is_not_compared_with(bench):
    status, out, _ = bench("-D WIDTH=4", FILL + " BDIM-X 8 <> ASSERT")
    assert (status, "outputs not compared: the default configuration does not run" in out) == (0, True)


@pytest.mark.skipif(not Path("/dev/fd").is_dir(), reason="it needs a name for a pipe")
def test_every_configuration_starts_from_the_data_of_a_pipe(bench):
    reader, writer = os.pipe()
    os.write(writer, b"x\n" + b"2\n" * 64), os.close(writer)
    status, out, err = bench(f"--json -D WIDTH=2,4 --set X=@/dev/fd/{reader}", FILL + " GLOBAL-ID X[]@ 6.0 F= ASSERT")
    os.close(reader)
    assert (status, err.count("heading")) == (0, 1)
    assert [row["outputs"] for row in json.loads(out)["results"]] == ["same", "same"]
