"""The sanitizer's reports of reads of global memory that nothing has written."""

import numpy as np
import pytest

import warpforth as wf
from tests.support import directives
from warpforth import ops

HEADER = directives("kernel k", "type T f32", "param X T[]", "param FIRST i64", "param N i64", "grid N 32 CEIL/")
HEADER += directives("block 32")
READ = wf.compile(HEADER + "GLOBAL-ID N < IF GLOBAL-ID FIRST + X[]@ DROP THEN")
WRITE = wf.compile(HEADER + "GLOBAL-ID N < IF 0 GLOBAL-ID FIRST + X[]! THEN")


def unwritten(array):
    """How many of an array's elements the sanitizer takes to be unwritten, and the first of them."""
    findings = READ(array, 0, array.size, sanitize=True).findings
    assert all(each.code == "uninitialized-read" and "`wf.empty`" in str(each) for each in findings)
    return (findings[0].count, findings[0].index) if findings else None


@pytest.mark.parametrize("dtype", ["f32", "u8"])
def test_a_sanitized_launch_marks_just_what_it_writes(dtype):
    x = wf.empty(200, dtype)
    assert unwritten(x) == unwritten(x) == (200, 0)
    assert not WRITE(x, 0, 70, sanitize=True).findings
    assert (unwritten(x), unwritten(x[:70]), unwritten(x[60:80])) == ((130, 70), None, (10, 10))
    WRITE(x[100:], 3, 97, sanitize=True)
    assert unwritten(x.reshape(2, 100)) == (33, 70)


@pytest.mark.parametrize(
    "write",
    [
        lambda part: WRITE(part, 0, part.size),
        lambda part: part.copy_from(np.ones(part.shape, np.float32)),
        lambda part: ops.softmax(np.ones(part.shape, np.float32), out=part),
        lambda part: np.from_dlpack(part).fill(1),
        lambda part: WRITE(wf.to_device(part, copy=False), 0, part.size),
    ],
)
def test_any_other_writer_covers_its_view(write):
    x = wf.empty((3, 40))
    write(x[1])
    assert (unwritten(x[1]), unwritten(x[1:]), unwritten(x)) == (None, (40, 40), (80, 0))
    write(x)
    assert unwritten(x) is None


def test_a_strided_view_marks_its_own_elements():
    write = wf.compile(directives("kernel k", "param X f32[4] strided", "grid 4") + "1e BID-X X[]!")
    x = wf.empty(8)
    write(x[::-2], sanitize=True)
    assert (unwritten(x), unwritten(x[1:2]), unwritten(x[7:])) == ((4, 0), None, None)
    write(x[6::-2])
    assert unwritten(x) is None


def test_reading_marks_nothing_and_other_arrays_count_as_written():
    x = wf.empty(8)
    READ(x, 0, 8)
    x.numpy()
    assert (unwritten(x), unwritten(wf.to_device(x)), unwritten(np.empty(8, np.float32))) == ((8, 0), None, None)


def test_very_many_written_views_are_not_all_kept():
    x = wf.empty(5000)
    for row in range(4500):
        x[row : row + 1].__dlpack__()
    assert unwritten(x) is None


def test_overlapping_params_see_each_others_writes():
    kernel = wf.compile(directives("kernel k", "param A i32[2]", "param B i32[2]") + "7 1 A[]!  0 B[]@ 1 B[]@ + 0 A[]!")
    x = wf.empty(3, "i32")
    assert [(each.array, each.index) for each in kernel(x[:2], x[1:], sanitize=True).findings] == [("B", 1)]


@pytest.mark.parametrize(
    ("modifier", "code", "expected"),
    [
        ("", "1 S[]@ DROP", [1]),
        ("zeroed", "1 S[]@ DROP", []),
        ("", "5 1 S[]!  1 S[]@ 2 S[]@ 2DROP", [2]),
        ("", "1 3 S[] ATOMIC+ DROP  3 S[]@ DROP", [3]),
        ("", "1 0 S[]!  S []2@ 2DROP", [1]),
    ],
)
def test_scratch_memory_is_undefined_in_every_launch(modifier, code, expected):
    kernel = wf.compile(directives("kernel k", f"scratch S i32[4] {modifier}") + code)
    for _ in range(2):
        findings = kernel(sanitize=True).findings
        assert [(each.code, each.index) for each in findings] == [("uninitialized-read", each) for each in expected]
        assert all("declare it `zeroed`" in str(each) for each in findings)


def test_a_read_that_races_with_its_write_is_only_a_race():
    kernel = wf.compile(directives("kernel k", "scratch S i32", "grid 2") + "BID-X IF 1 S []! ELSE S []@ DROP THEN")
    assert [each.code for each in kernel(sanitize=True).findings] == ["data-race"]
