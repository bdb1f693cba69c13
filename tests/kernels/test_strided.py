"""`strided` params on every device, against NumPy."""

import re

import numpy as np
import pytest
from numpy.lib.stride_tricks import as_strided

import warpforth as wf
from tests.support import directives, flaws, instructions
from warpforth.runtime.devices.cuda.transfers import Transfers


def kernel(*lines, code):
    return wf.compile(directives("kernel k", *lines) + code)


def rows(code, *more, x="i32[M,N]"):
    """A kernel from X to Y with a block for each row."""
    params = [f"param X {x} strided", f"param Y {x} strided", "param M i64", "param N i64"]
    return kernel(*params, *more, "grid M", "block 4", code=code)


def table(*shape):
    return np.arange(np.prod(shape), dtype=np.int32).reshape(shape)


DOUBLE = rows("N TID-X +DO  BID-X I X[]@ 2*  BID-X I Y[]!  4 +LOOP")
# Each gives a view of the shape (3, 8) from an array of the shape (24, 24).
VIEWS = {
    "contiguous": lambda a: a.reshape(-1)[:24].reshape(3, 8),
    "padded": lambda a: a[2:5, 4:12],
    "misaligned rows": lambda a: a.reshape(-1)[1:34].reshape(3, 11)[:, :8],
    "transposed": lambda a: a[1:9, 2:5].T,
    "stepped": lambda a: a[1:7:2, ::3],
    "reversed rows": lambda a: a[9:6:-1, :8],
    "reversed": lambda a: a[::-8, ::-3],
}
WAYS = {
    "indices": DOUBLE,
    "[]+": rows("BID-X 0 X[] BID-X 0 Y[] { x y }  N TID-X +DO  x I []+ []@ 2*  y I []+ []!  4 +LOOP"),
    "bytes": rows("N TID-X +DO  BID-X 0 X[] I 2 LSHIFT + I32@ 2*  BID-X 7 Y[] 7 I - 4 * - I32!  4 +LOOP"),
    "wide": rows(
        "TID-X 2 < IF  BID-X TID-X 4 * X[] []4@ { a b c d }  a 2* b 2* c 2* d 2*  BID-X TID-X 4 * Y[] []4!  THEN"
    ),
    "moves and atomics": rows(
        "TID-X 0= IF  BID-X 0 X[] BID-X 0 Y[] 8 []MOVE  THEN  BARRIER"
        "  N TID-X +DO  BID-X I X[]@ BID-X I Y[] ATOMIC+ DROP  4 +LOOP"
    ),
    "across branches": rows(
        "BID-X 0 X[]  TID-X 1 AND IF 0 ELSE TID-X 9 / THEN []+  N TID-X +DO  DUP I []+ []@ 2* BID-X I Y[]!  4 +LOOP"
    ),
}


@pytest.mark.sampled(one_in=2)
@pytest.mark.parametrize("way", WAYS)
def test_accesses_follow_the_strides_and_leave_the_gaps(device, way):
    for name, view in VIEWS.items():
        source, target, expected = table(24, 24), -table(24, 24), -table(24, 24)
        view(expected)[...] = 2 * view(source)
        WAYS[way](view(source), view(target), device=device)
        np.testing.assert_array_equal(target, expected, name)


def test_views_of_device_arrays_are_used_in_place(device):
    for name, view in VIEWS.items():
        source, target = (wf.to_device(each, device) for each in (table(24, 24), -table(24, 24)))
        view(expected := -table(24, 24))[...] = 2 * view(table(24, 24))
        DOUBLE(view(source), view(target), device=device)
        np.testing.assert_array_equal(target.numpy(), expected, name)


def test_a_zero_stride_repeats_and_dlpack_carries_strides(device):
    class Lent:
        def __init__(self, array):
            self.__dlpack__, self.__dlpack_device__ = array.__dlpack__, array.__dlpack_device__

    out = np.zeros((8, 3), np.int32)
    DOUBLE(np.broadcast_to(table(3, 1), (3, 8)), Lent(out.T[::-1]), device=device)
    assert out.tolist() == [[4, 2, 0]] * 8


def test_interleaved_arrays_are_both_written_back(device):
    swap = kernel(
        "param X i32[] strided", "param Y i32[3] strided", "block 3",
        code="TID-X X[]@ TID-X Y[]@  TID-X X[]! TID-X Y[]!",
    )  # fmt: skip
    swap((data := table(8))[::2], data[::-2], device=device)
    assert data.tolist() == [7, 1, 5, 4, 3, 2, 6, 0]


def test_a_pointer_that_a_loop_carries_follows_one_dimension(device):
    total = kernel(
        "param X i64[N] strided", "param OUT i64[1]", "param N i64",
        code="0 X  N 0 ?DO  TUCK @ + 2* SWAP 1 CELLS +  LOOP DROP  0 OUT[]!",
    )  # fmt: skip
    total(np.arange(9)[::-4], out := np.zeros(1, np.int64), device=device)
    assert out[0] == (8 * 2 + 4) * 2 * 2


@pytest.mark.parametrize("shape", [(0, 8), (3, 0), (1, 1), (1, 5), (5, 1)])
def test_empty_and_single_axes(device, shape):
    source, target = table(9, 9)[: shape[1], : shape[0]].T, np.zeros((9, 18), np.int32)[: shape[0], : 2 * shape[1] : 2]
    DOUBLE(source, target, device=device)
    np.testing.assert_array_equal(target, 2 * source)


def test_leading_axes_are_merged_where_they_can_be(device):
    merging = rows("N TID-X +DO  BID-X I X[]@ 2*  BID-X I Y[]!  4 +LOOP", x="i32[*M,N]")
    for source in (table(4, 3, 10)[::-1, ::-1, ::2], table(10)[::2], table(6, 3, 5).transpose(1, 2, 0)):
        merging(source, target := np.zeros(source.shape, np.int32), device=device)
        np.testing.assert_array_equal(target, 2 * source)
    with pytest.raises(wf.ArgumentError, match=r"`X` is i32\[\*M,N\], but .* its leading axes cannot be merged"):
        merging(table(4, 3, 5)[:, :2], np.zeros((4, 2, 5), np.int32), device=device)


@pytest.mark.parametrize("strides", [(0, 4), (32, 0), (4, 4), (28, 4), (-12, 8)])
def test_a_written_array_whose_elements_overlap_is_refused(strides):
    shape = (4, 8)
    with pytest.raises(wf.ArgumentError, match=r"`Y` is i32\[M,N\], but the array's elements overlap"):
        DOUBLE(table(*shape), as_strided(table(99)[20:], shape, strides))


def test_interlocking_axes_that_do_not_overlap_are_taken():
    DOUBLE(table(3, 2), target := as_strided(table(99), (3, 2), (8, 12)))
    np.testing.assert_array_equal(target, 2 * table(3, 2))


def test_strides_must_be_whole_elements():
    with pytest.raises(wf.ArgumentError, match=r"`X` .* are not multiples of 4 bytes"):
        DOUBLE(np.zeros((3, 8), "i4,i2")["f0"], table(3, 8))


def test_a_plain_param_suggests_strided():
    with pytest.raises(wf.ArgumentError, match=r"not contiguous .* declare it `strided`"):
        kernel("param X i32[4]", code="1 0 X[]!")(table(8)[::2])


@pytest.mark.parametrize(
    ("code", "word"),
    [
        ("X BID-X N * []+ []@", "[]+"),
        ("BID-X 0 X[] N 0 DO 1 []+ LOOP N NEGATE []+ []@", "[]+"),
        ("BID-X 0 X[] DUP BID-X 1 X[] < 1+ []+ []@", "<"),
    ],
)
def test_what_cannot_follow_strides_needs_a_contiguous_array(device, code, word):
    first_column = rows(f"TID-X 0= IF {code} BID-X 0 Y[]! THEN")
    first_column(table(3, 8), out := table(8, 3).T, device=device)
    assert out[:, 0].tolist() == [0, 8, 16]
    assert "// Launch with 'X' contiguous" in first_column.ptx()
    with pytest.raises(wf.ArgumentError, match=f"`X` .* not contiguous, and `{re.escape(word)}` on line 8 cannot"):
        first_column(table(3, 9)[:, :8], out, device=device)


def test_an_asynchronous_copy_needs_aligned_rows_with_a_unit_stride(device):
    code = "TID-X 0= IF BID-X 4 X[] S COPY-ASYNC COPY-COMMIT 0 COPY-WAIT  3 S[]@ BID-X 0 Y[]! THEN"
    staged, out = rows(code, "shared S i32[4]"), table(3, 8)
    staged(table(3, 12)[::-1, :8], out, device=device)
    assert out[:, 0].tolist() == [31, 19, 7]
    with pytest.raises(wf.ArgumentError, match="last stride is 2 elements, and `COPY-ASYNC` on line 9 needs 1"):
        staged(table(3, 16)[:, ::2], out, device=device)
    with pytest.raises(wf.ArgumentError, match="rows do not all start at multiples of 16 bytes"):
        staged(table(3, 9)[:, :8], out, device=device)


@pytest.mark.parametrize("view", ["padded", "reversed"])
@pytest.mark.parametrize("code", ["BID-X N 1- 1+ 1 MAX X[]@", "BID-X 5 X[] 3 []+ []@", "BID-X 6 X[] 2 []+ []2@ +"])
def test_an_access_past_its_row_is_a_fault(view, code):
    with pytest.raises(wf.KernelFault, match="reaches index 8 in dimension 2 of `X`"):
        rows(f"{code} BID-X TID-X Y[]!")(VIEWS[view](table(24, 24)), table(3, 8))


def test_a_carried_pointer_that_leaves_its_array_is_a_fault():
    walk = kernel("param X i64[N] strided", "param N i64", code="X  N 0 ?DO 1 []+ LOOP  1 SWAP []!")
    with pytest.raises(wf.KernelFault, match="reaches element 3 of `X`, which has 3 elements"):
        walk(np.arange(9)[::-4])


@pytest.mark.sampled(one_in=2)
@pytest.mark.parametrize("view", VIEWS)
def test_the_sanitizer_names_elements_by_their_indices(view):
    racing = rows("TID-X BID-X TID-X Y[]!  BID-X 1 = IF TID-X 1 6 Y[]! THEN")
    result = racing(table(3, 8), VIEWS[view](table(24, 24)), sanitize=True)
    (finding,) = result.findings
    assert (finding.code, finding.index) == ("data-race", 14) and "`Y[1,6]`" in finding.message
    expected = np.tile([1, 1, 1, 1, 0, 0, 0, 0], (3, 1))
    expected[1, 6] = 4
    np.testing.assert_array_equal(result.counts.arrays["Y"].writes, expected)


def test_the_sanitizer_sees_races_between_views_of_one_array():
    square = table(4, 4)
    assert [each.code for each in DOUBLE(square.T, square, sanitize=True).findings] == ["data-race"]
    assert not DOUBLE(square[:, ::2], square[:, 1::2], sanitize=True).findings


def test_ptx_takes_the_strides_and_a_unit_stride_keeps_wide_accesses():
    wide = WAYS["wide"]
    assert "arguments: 'X stride 0', 'X stride 1', 'Y stride 0', 'Y stride 1'\n" in wide.ptx()
    assert not flaws(wide.ptx()) and not any(".v4" in each for each in instructions(wide.ptx()))
    padded = VIEWS["padded"](table(24, 24))
    assert sum(".v4" in each for each in instructions(wide.ptx(args=[padded, padded]))) == 2


def test_a_unit_stride_is_compiled_once_for_any_padding():
    fresh = rows("BID-X 0 X[]@ BID-X TID-X Y[]!")
    fresh(table(3, 8), table(3, 8))
    before = fresh.stats.code_bytes
    fresh(table(3, 9)[:, :8], table(6, 8)[::-2])
    assert fresh.stats.code_bytes == before


@pytest.mark.parametrize("way", ["indices", "wide"])
def test_sparse_host_arrays_are_copied_without_their_gaps(cuda, way, monkeypatch):
    sizes, copy_of = [], Transfers._copy_of
    monkeypatch.setattr(Transfers, "_copy_of", lambda self, at, size: sizes.append(size) or copy_of(self, at, size))
    pairs = [
        (lambda a: a[::-1, 8:16], lambda a: a[:, 16:24]),
        (lambda a: a[:, 900:20:-111], lambda a: a[::-1, 1000:3000:250]),
        (lambda a: np.broadcast_to(a[:, :1], (3, 8)), lambda a: a[:, 1:9]),
    ]
    for source, target in pairs:
        target(expected := table(3, 4000))[...] = 2 * source(table(3, 4000))
        WAYS[way](source(whole := table(3, 4000)), target(whole), device=cuda)
        np.testing.assert_array_equal(whole, expected)
    assert max(sizes) == 3 * 8 * 4


def test_sparse_host_arrays_that_overlap_still_do_on_a_gpu(cuda):
    column = (whole := table(3, 4000))[:, :1]
    rows("TID-X 0= IF  5 BID-X 0 X[]!  BID-X 0 Y[]@ 1+ BID-X 0 Y[]!  THEN")(column, column, device=cuda)
    assert whole[:, :2].tolist() == [[6, 1], [6, 4001], [6, 8001]]
