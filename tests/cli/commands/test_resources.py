"""`warpforth compile --resources`."""

import re
import subprocess

import pytest

from tests.backends.nvptx import test_sums
from tests.support import directives
from warpforth.backends.nvptx import toolkit

REVERSE = "TID-X X[]@ TID-X S[]! BARRIER 127 TID-X - S[]@ TID-X X[]!\n"
STAGED = directives("kernel staged", "param X f64[128]", "shared S f64[4096]", "block 128") + REVERSE
# A block of 1,024 threads leaves each 64 registers, and these values need 128.
CROWDED = directives("kernel crowded", "param X f64[]", "private P f64[64]", "block 1024 fixed") + (
    "64 0 UNROLL DO I TID-X + X[]@ I P[]! LOOP BARRIER 64 0 UNROLL DO I P[]@ 63 I - TID-X + X[]! LOOP\n"
)
SIZED = directives("kernel sized", "param X f64[N]", "param N i32", "block N") + "1.0 TID-X X[]!\n"


@pytest.fixture
def resources(shell):
    return lambda source, options="": shell(f"warpforth compile - --arch sm_80 --resources {options}", stdin=source)


def test_each_kernel_has_the_figures_that_ptxas_gives_for_the_module(resources):
    status, out, err = resources(STAGED + CROWDED, "-o out.ptx")
    assert (status, err) == (0, "")
    command = [toolkit.find("ptxas"), "--verbose", "--gpu-name=sm_80", "out.ptx"]
    log = subprocess.run(command, capture_output=True, text=True, check=True).stderr
    for name, report in zip(["staged", "crowded"], out.replace(",", "").split("\n\n"), strict=True):
        pattern = rf"for {name}\n\D*(\d+) bytes stack frame, (\d+)\D+(\d+).*\n.*Used (\d+)"
        frame, stores, loads, registers = re.search(pattern, log).groups()
        assert (stores != "0") == (name == "crowded")
        assert " ".join(report.split()).startswith(
            f"{name} on sm_80: the general code which suits any launch registers {registers} per thread "
            f"spills {stores} bytes stored {loads} bytes loaded local memory {frame} bytes per thread"
        )
    assert "25%: 4 blocks and 16 of 64 warps on a multiprocessor, limited by shared memory\n" in out
    assert out.endswith("50%: 1 block and 32 of 64 warps on a multiprocessor, limited by registers\n")


@pytest.mark.parametrize(
    ("source", "options", "expected"),
    [
        (STAGED, "--block 16,16", "50%: 4 blocks"),
        (STAGED, "--launched", "staged on sm_80: the code launched on the sample data"),
        (STAGED.replace("\\! block 128\n", ""), "", "unknown without --block, since the header has no `block` line"),
        (SIZED.replace("1.0", "\\! input N 96\n1.0"), "", "96x1x1, which is 96 threads"),
        (SIZED.replace("1.0", "\\! input N 0\n1.0"), "--launched", "the general code, since the samples give no"),
        (SIZED.replace("1.0", "\\! input N 0\n1.0"), "", "the `block` depends on params"),
        (CROWDED.replace("1024 fixed", "32"), "--block 1024", "0%: a block of this size cannot be launched"),
    ],
)
def test_the_block_and_the_variant(resources, source, options, expected):
    status, out, _ = resources(source, options)
    assert status == 0 and expected in out and ".target" not in out


def test_code_on_standard_output_stays_whole(resources, shell):
    _, out, err = resources(STAGED, "--emit ptx")
    assert out == shell("warpforth compile - --arch sm_80", stdin=STAGED).out and "occupancy" in err


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("--block 32", "--block applies only to --resources"),
        ("--resources --block 32", "`crowded` is fixed at 1024x1x1"),
        ("--resources --block 0", "its x must be from 1"),
        ("--resources --block 32 --launched", "takes no --block"),
        ("--resources --arch sm_1", "unknown architecture"),
    ],
)
def test_wrong_options(shell, options, message):
    status, out, err = shell(f"warpforth compile - {options}", stdin=CROWDED)
    assert (status, out) == (2, "") and message in err


def test_an_error_names_its_kernel(shell):
    source = SIZED + STAGED.replace("4096", "16384")
    status, _, err = shell("warpforth compile - --resources --arch sm_75", stdin=source)
    assert status == 2 and "in `staged`: the kernel needs 131,072 bytes" in err


def test_without_ptxas_the_occupancy_is_an_upper_bound(resources, monkeypatch):
    monkeypatch.setattr(toolkit, "find", lambda name: None)
    status, out, err = resources(STAGED)
    assert status == 2 and "unknown without ptxas" in out and "at most 25%" in out and "pip install" in err


def test_serialised_products_draw_a_warning(shell):
    """Printing is a call."""
    source = test_sums.kernel(test_sums.RELEASED_LATE.replace("held RELEASE  s", "I .  held RELEASE  s"))
    status, out, _ = shell("warpforth compile - --arch sm_90 --resources -o out.ptx", stdin=source)
    assert status == 0
    assert re.search(r"\n  warning +wgmma.mma_async instructions are serialized due to .* \(C75\d\d\)\n", out)
