"""The CPU's packing and microkernels, on each kind of processor. Every product here is exact, and so is compared so."""

import mmap
import re
import sys

import numpy as np
import pytest

import warpforth as wf
from tests.backends.cpu.test_processors import FOREIGN, assembly_of, between_guard_pages
from tests.support import BLOCK_TILED, PANEL_ELEMENTS, assert_same, directives


def kernel(types, left_panel, right_panel, work, fma=True):
    """Loads windows of A and B at TOP and LEFT, and stores the sum that `work` makes of their panels `a` and `b`."""
    arrays = [each.removeprefix("t") for each in types]
    lines = [
        *("kernel test", "precision f32", f"param A {arrays[0]}[AM,AN] strided", f"param B {arrays[1]}[BM,BN] strided"),
        f"param C {'f32' if 'f' in types[0] else 'i32'}[64,N]",
        *(f"param {name} i64" for name in ("TOP", "LEFT", "AM", "AN", "BM", "BN", "N")),
        *("role LOADER 1", "role WORKER 1", "pipe P 1 LOADER WORKER"),
        f"panel PA {types[0]}{list(left_panel)}",
        f"panel PB {types[1]}{list(right_panel)}",
    ]
    code = f"""LOADER IF  P RESERVE {{ s }}  TOP LEFT s PA A[]LOAD  TOP LEFT s PB B[]LOAD  s SEND
        ELSE  P RECEIVE {{ r }}  r PA r PB {{ a b }}  {work}  SETTLE  r RELEASE  0 0 C[]STORE  THEN"""
    return wf.compile(directives(*lines) + code, fma=fma)


def matrix(type, shape, seed=0):
    random = np.random.default_rng(seed)
    if type in ("i8", "u8"):
        return random.integers(0, 256, shape).astype(PANEL_ELEMENTS[type])
    return (random.integers(-7, 8, shape) / 2).astype(PANEL_ELEMENTS[type])


def window(array, top, left, shape):
    rows, columns = np.arange(shape[0]) + top, np.arange(shape[1]) + left
    is_inside = np.outer((rows >= 0) & (rows < len(array)), (columns >= 0) & (columns < array.shape[1]))
    return np.where(is_inside, array.astype(float)[np.ix_(rows % len(array), columns % array.shape[1])], 0)


def run(kernel, a, b, columns, top=0, left=0):
    c = np.zeros((64, columns), np.int32 if a.dtype.kind in "iu" else np.float32)
    kernel(a, b, c, top, left, device="cpu")
    return c


@pytest.mark.sampled(one_in=9)
@pytest.mark.parametrize("columns", [112, 16, 32, 48, 64, 256, 80])
@pytest.mark.parametrize("fma", [True, False])
def test_every_arrangement_of_strips(processor, columns, fma):
    a, b = matrix("f32", (64, 48)), matrix("f32", (48, columns), 1)
    twice = kernel(("f32", "f32"), a.shape, b.shape, "a b MULTIPLY  a b MULTIPLY-ADD", fma=fma)
    assert_same(run(twice, a, b, columns) + 0, 2 * (a @ b) + 0)


@pytest.mark.sampled(one_in=10)
@pytest.mark.parametrize("type", PANEL_ELEMENTS)
def test_windows_of_any_type_at_any_place_and_with_any_strides(processor, type):
    product = kernel((type, type), (64, 160), (64, 160), "a b TRANSPOSED MULTIPLY")
    a, b = matrix(type, (150, 340)), matrix(type, (340, 340), 1)
    for left_view, right_view in [(a[:75, :170], b[:70, :165]), (a[::-2, ::2], b.T[:70, :165])]:
        for top, left in [(0, 0), (3, 5), (-7, -19), (60, 150), (-64, 0), (0, 170), (2**40, 0), (0, -(2**40))]:
            expected = window(left_view, top, left, (64, 160)) @ window(right_view, top, left, (64, 160)).T
            np.testing.assert_array_equal(run(product, left_view, right_view, 64, top, left), expected)


@pytest.mark.sampled(one_in=3)
@pytest.mark.parametrize("transposed", ["", "TRANSPOSED"])
def test_zeros_past_an_edge_still_meet_infinities(processor, transposed):
    """One kernel takes all the shapes, so each finds its panels as the last has left them."""
    work = f"a {transposed} b MULTIPLY SETTLE {{ first }}  first a {transposed} b MULTIPLY-ADD SETTLE"
    four_times = kernel(
        ("f32", "f32"), (64, 64), (64, 64), f"{work}  EACH first ELEMENT F+ ENDEACH  a {transposed} b MULTIPLY-ADD"
    )
    random = np.random.default_rng(0)
    for _ in range(60):
        rows, terms, other_terms, columns = random.choice([1, 7, 17, 40, 64], 4)
        a, b = matrix("f32", (rows, terms)), matrix("f32", (random.choice([terms, other_terms]), columns), 1)
        for each in a, b:
            each.flat[random.integers(each.size)] = random.choice([1, 1, np.inf, np.nan])
        with np.errstate(invalid="ignore"):
            expected = 4 * (window(a, 0, 0, (64, 64))[:, :, None] * window(b, 0, 0, (64, 64))).sum(1)
        np.testing.assert_array_equal(run(four_times, a.T.copy() if transposed else a, b, 64), expected)


@pytest.mark.sweep
def test_one_panel_is_read_in_both_directions():
    a, b = matrix("f16", (64, 64)), matrix("f16", (64, 64), 1)
    work = "a TRANSPOSED b MULTIPLY  a b TRANSPOSED MULTIPLY-ADD  b TRANSPOSED a TRANSPOSED MULTIPLY-ADD"
    x, y = a.astype(float), b.astype(float)
    found = run(kernel(("f16", "f16"), a.shape, b.shape, work), a, b, 64)
    np.testing.assert_array_equal(found, x.T @ y + x @ y.T + y.T @ x.T)


@pytest.mark.skipif(sys.platform == "win32", reason="needs mprotect")
@pytest.mark.sampled(one_in=4)
@pytest.mark.parametrize("type", ["u8", "f32"])
def test_packing_touches_nothing_past_an_edge(processor, type):
    a = between_guard_pages(matrix(type, mmap.PAGESIZE)).reshape(-1, 32)
    product = kernel((type, type), (64, 32), (32, 32), "a b TRANSPOSED MULTIPLY")
    for top, left in [(-3, -5), (len(a) - 9, 7), (len(a) - 1, 31)]:
        expected = window(a, top, left, (64, 32)) @ window(a, top, left, (32, 32)).T
        np.testing.assert_array_equal(run(product, a, a, 32, top, left), expected)


@pytest.mark.sampled(one_in=2)
@pytest.mark.parametrize("types", [("u8", "u8"), ("i8", "u8")], ids=str)
def test_long_products_of_bytes_are_exact_and_wrap(types):
    a, b = matrix(types[0], (64, 800)), matrix(types[1], (800, 32), 1)
    a[0], b[:, 0] = np.array(255).astype(a.dtype), 255
    b[0, 0] = 254
    found = run(kernel(types, a.shape, b.shape, f"{2**31 - 9} 64 32 SUM-FILL  a b MULTIPLY-ADD"), a, b, 32)
    assert_same(found, (a.astype(int) @ b.astype(int) + 2**31 - 9).astype(np.int32))


@pytest.mark.sweep
@pytest.mark.parametrize("type", ["f32", "tf32", "f16", "bf16", "f8e5m2"])
def test_a_left_operand_is_rounded_to_the_panels_type(type):
    a, b = np.zeros((64, 32), PANEL_ELEMENTS[type]), np.eye(32).astype(PANEL_ELEMENTS[type])
    work = """0.0 64 32 SUM-FILL EACH  DROP THIS-ROW 32 * THIS-COLUMN + S>F 7.0 F/  ENDEACH { left }
        left b MULTIPLY SETTLE  EACH  left ELEMENT F-  ENDEACH  a b MULTIPLY-ADD"""
    exact = np.arange(64 * 32, dtype=np.float32).reshape(64, 32) / np.float32(7)
    rounded = (
        (exact.view(np.int32) & -(2**13)).view(np.float32) if type == "tf32" else exact.astype(PANEL_ELEMENTS[type])
    )
    found = run(kernel((type, type), a.shape, b.shape, work), a, b, 32)
    np.testing.assert_array_equal(found, rounded.astype(np.float32) - exact)


@pytest.mark.sweep
def test_tf32_ignores_the_low_bits_in_a_product_but_not_in_a_load():
    a, b = np.random.default_rng(0).normal(size=(64, 16)).astype(np.float32), np.eye(16, dtype=np.float32) * 1.0001
    work = "0.0 64 16 SUM-FILL EACH  DROP THIS-ROW THIS-COLUMN a PANEL@ FNEGATE  ENDEACH  a b MULTIPLY-ADD"
    found = run(kernel(("tf32", "tf32"), a.shape, b.shape, work), a, b, 16)
    np.testing.assert_array_equal(found, (a.view(np.int32) & -(2**13)).view(np.float32) - a)


@pytest.mark.sampled(one_in=3)
@pytest.mark.parametrize(
    ("name", "fused", "least"), [("avx512", r"vfmadd231ps\t%zmm", 24), ("arm", "fmla", 24), ("apple", "fmla", 24)]
)
def test_the_microkernel_keeps_its_sums_in_registers(name, fused, least):
    text = assembly_of(BLOCK_TILED, (384, 1, 1), FOREIGN[name])
    loops = [each for each in re.split(r"\n\.?L\w+:", text) if len(re.findall(fused, each)) >= least]
    assert loops
    assert not any(re.search(r"Spill|Reload|\(%rsp\)|\[sp", re.split(r"\n\t(j|b\.|cbn?z)", each)[0]) for each in loops)
