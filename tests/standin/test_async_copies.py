"""cp.async delivers at the wait, and no sooner."""

import numpy as np
import pytest

from tests.standin.harness import ptx_kernel, run

pytestmark = [pytest.mark.standin, pytest.mark.usefixtures("context")]

SOURCE = list(range(1, 49))
GARBAGE = [0x7F]
COMMIT = "cp.async.commit_group;"


def copy(row: int) -> str:
    return f"cp.async.cg.shared.global [tile+{16 * row}], [%rd0+{16 * row}], 16;"


def tile_after(code: str) -> list[int]:
    """Runs `code` on 48 bytes of SOURCE and a shared tile that is full of 0xFF."""
    offsets = range(0, 48, 8)
    before = "".join(f"st.shared.u64 [tile+{at}], -1;" for at in offsets)
    after = "".join(f"ld.shared.u64 %rd1, [tile+{at}]; st.global.u64 [%rd0+{at}], %rd1;" for at in offsets)
    data = np.uint8(SOURCE)
    run(ptx_kernel(f".shared .align 16 .b8 tile[48]; {before} {code} {after}"), data)
    return data.tolist()


@pytest.mark.parametrize(
    ("wait", "rows"),
    [
        ("", 0),
        ("cp.async.wait_group 2;", 0),
        ("cp.async.wait_group 1;", 1),
        ("cp.async.wait_group 0;", 2),  # the last copy is in no group
        (f"{COMMIT} {COMMIT} cp.async.wait_group 1;", 3),  # an empty group counts
        ("cp.async.wait_all;", 3),
        ("bar.sync 0;", 0),
    ],
)
def test_a_wait_delivers_only_its_groups(wait, rows):
    actual = tile_after(f"{copy(0)} {COMMIT} {copy(1)} {COMMIT} {copy(2)} {wait}")
    assert actual == SOURCE[: 16 * rows] + GARBAGE * (48 - 16 * rows)


@pytest.mark.parametrize(
    ("operands", "size", "read"),
    [("4", 4, 4), ("8", 8, 8), ("16", 16, 16), ("16, 5", 16, 5), ("8, %r0", 8, 0), ("8, %p0", 8, 0), ("8, %p1", 8, 8)],
)
def test_sizes_and_zero_filling(operands, size, read):
    code = f"""setp.eq.u32 %p0|%p1, %r0, 0;
        cp.async.ca.shared.global [tile], [%rd0+16], {operands}; cp.async.wait_all;"""
    assert tile_after(code) == SOURCE[16 : 16 + read] + [0] * (size - read) + [0xFF] * (48 - size)


def test_a_source_that_is_not_read_may_lie_anywhere():
    assert tile_after("cp.async.cg.shared.global [tile], [%rd0+4096], 16, 0; cp.async.wait_all;")[:16] == [0] * 16
