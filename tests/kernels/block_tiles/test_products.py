"""Products against NumPy: every type, transposition and swizzle, and the ways to keep them running."""

import functools

import numpy as np
import pytest

import warpforth as wf
from tests.support import BLOCK_TILED, PANEL_ELEMENTS, assert_same, directives, launch_on, run_gpu_as

TRANSPOSITIONS = pytest.mark.parametrize("transposed", ["", "left", "right", "left right"])


def matrix(shape, type, seed=0):
    """Any bytes, or else whole numbers so small that every type holds them and every sum of them is exact."""
    random, dtype = np.random.default_rng([seed, *shape]), PANEL_ELEMENTS[type]
    if np.issubdtype(dtype, np.integer):
        return random.integers(0, 256, shape).astype(dtype)
    return random.integers(-4, 5, shape).astype(dtype)


def declared(name, array, type):
    return f"param {name} {type.removeprefix('t')}{list(array.shape)}"


def multiply(launch, left, right, types, transposed="", *, left_is_a_sum=False):
    """Twice the product, by `MULTIPLY` and then `MULTIPLY-ADD`. The panels that `transposed` names hold transposes."""
    (rows, depth), result = left.shape, "f32" if "f" in types[1] else "i32"
    sides = {"left": left, "right": right}
    a, b = (np.ascontiguousarray(each.T if side in transposed else each) for side, each in sides.items())
    c = np.zeros((rows, right.shape[1]), np.float32 if result == "f32" else np.int32)
    lines = ["kernel test", "precision f32", declared("A", a, types[0]), declared("B", b, types[1])]
    lines += [declared("C", c, result), "role LOADER 1", f"role WORKER {rows // 64}", "pipe P 1 LOADER WORKER"]
    lines.append(f"panel RIGHT {types[1]}{list(b.shape)}")
    first, second = (f"stage {side.upper()} {'TRANSPOSED' * (side in transposed)}" for side in sides)
    if left_is_a_sum:
        fill, first = "", f"0.0 {rows} {depth} SUM-FILL EACH  DROP THIS-ROW THIS-COLUMN A[]@  ENDEACH"
    else:
        fill = "0 0 stage LEFT A[]LOAD"
        lines.append(f"panel LEFT {types[0]}{list(a.shape)}")
    code = f"""
        : fetch  P RESERVE {{ stage }}  {fill}  0 0 stage RIGHT B[]LOAD  stage SEND ;
        : work
          P RECEIVE {{ stage }}  {first} {second} {{ a b }}
          a b MULTIPLY  a b MULTIPLY-ADD  stage RELEASE  SETTLE  0 0 C[]STORE ;
        LOADER IF  fetch  ELSE  work  THEN"""
    launch(directives(*lines) + code, [a, b, c])
    return c


@pytest.mark.sampled(one_in=2)
@pytest.mark.parametrize("type", ["f16", "bf16"])
def test_an_f32_panel_widens_halves(launch, type):
    a, b = matrix((64, 32), "f32"), matrix((40, 24), type, 1)
    c, copied = np.zeros((64, 40), np.float32), np.zeros(24, np.float32)
    lines = ["kernel test", "precision f32", declared("A", a, "f32"), declared("B", b, type), declared("C", c, "f32")]
    lines += ["param ROW f32[24]", "role LOADER 1", "role WORKER 1", "pipe P 1 LOADER WORKER"]
    code = """
        : fetch  P RESERVE { stage }  0 0 stage LEFT A[]LOAD  0 0 stage RIGHT B[]LOAD  stage SEND ;
        : work
          P RECEIVE { stage }  TID-X 128 - { column }
          column 24 < IF  3 column stage RIGHT PANEL@  column ROW[]!  THEN
          stage LEFT  stage RIGHT TRANSPOSED  MULTIPLY  stage RELEASE  SETTLE  0 0 C[]STORE ;
        LOADER IF  fetch  ELSE  work  THEN"""
    launch(directives(*lines, "panel LEFT f32[64,32]", "panel RIGHT f32[48,32]") + code, [a, b, c, copied])
    np.testing.assert_array_equal(c, a[:, :24] @ b.astype(np.float32).T)
    np.testing.assert_array_equal(copied, b[3].astype(np.float32))


def twice(left, right):
    with np.errstate(invalid="ignore"):
        return 2 * (left.astype(np.float64)[:, :, None] * right.astype(np.float64)).sum(1) + 0.0


def check(launch, types, shape, transposed):
    rows, depth, columns = shape
    left, right = matrix((rows, depth), types[0]), matrix((depth, columns), types[1], 1)
    np.testing.assert_array_equal(multiply(launch, left, right, types, transposed), twice(left, right))


@pytest.mark.sampled(one_in=18)
@TRANSPOSITIONS
@pytest.mark.parametrize("type", PANEL_ELEMENTS)
def test_each_type_multiplies_in_each_transposition(launch, type, transposed):
    if type == "tf32":  # ptxas keeps one product's scalar loads for the other
        launch = functools.partial(launch, excused={"local memory"})
    check(launch, (type, type), (128, 64, 32), transposed)


@pytest.mark.sampled(one_in=26)
@TRANSPOSITIONS
@pytest.mark.parametrize("type", ["f16", "i8", "tf32", "f32"])
@pytest.mark.parametrize("units", [(1, 1, 1), (1, 2, 3), (3, 3, 2), (2, 4, 6), (1, 6, 4), (1, 8, 5), (1, 1, 8)])
def test_panels_of_any_shape_multiply(launch, units, type, transposed):
    """The rows of these panels have each swizzle, with one strip and with several."""
    side = 32 if type == "i8" else 16
    spilling = functools.partial(launch, excused={"local memory"})  # ptxas keeps one product's operands for the other
    check(spilling, (type, type), (64 * units[0], side * units[1], side * units[2]), transposed)


@pytest.mark.sampled(one_in=11)
@pytest.mark.parametrize("result", [np.float32, np.float16, np.float64])
@pytest.mark.parametrize("columns", [16, 64, 96, 192])
@pytest.mark.parametrize("type", ["f16", "f32"])
def test_a_product_keeps_its_places_in_each_and_in_stores(launch, type, columns, result):
    """These widths put one, two and four warps abreast. One store is of vectors, and two cross the array's edges."""
    a, b = matrix((128, 16), type), matrix((16, columns), type, 1)
    c = np.zeros((3, 128, columns), result)
    lines = ["kernel test", "precision f32", declared("A", a, type), declared("B", b, type)]
    lines += [declared("C", c, f"f{8 * c.itemsize}"), "role LOADER 1", "role WORKER 2", "pipe P 1 LOADER WORKER"]
    lines += [f"panel LEFT {type}[128,16]", f"panel RIGHT {type}[16,{columns}]"]
    code = """
        : fetch  P RESERVE { s }  0 0 s LEFT A[]LOAD  0 0 s RIGHT B[]LOAD  s SEND ;
        : work
          P RECEIVE { s }  s LEFT s RIGHT MULTIPLY SETTLE  s RELEASE
          EACH  THIS-ROW 3 * THIS-COLUMN - S>F F+  ENDEACH { sum }
          sum 0 0 0 C[]STORE  3 1 DO  sum I  I 10 * 15 -  21 I 14 * -  C[]STORE  LOOP ;
        LOADER IF  fetch  ELSE  work  THEN"""
    launch(directives(*lines) + code, [a, b, c], excused={"local memory"} if columns > 64 else set())  # on sm_80
    row, column = np.indices((128, columns))
    sum, expected = twice(a, b) / 2 + 3 * row - column, np.zeros(c.shape)
    expected[0], expected[1, :-5, 7:], expected[2, 5:, :-7] = sum, sum[5:, :-7], sum[:-5, 7:]
    np.testing.assert_array_equal(c, expected)


@pytest.mark.sampled(one_in=6)
@pytest.mark.parametrize("transposed", ["", "right"])
@pytest.mark.parametrize(
    "types", [("f8e4m3", "f8e5m2"), ("f8e5m2", "f8e4m3"), ("i8", "u8"), ("u8", "i8")], ids="-".join
)
def test_bytes_of_two_types_multiply(launch, types, transposed):
    check(launch, types, (64, 32, 32), transposed)


@pytest.mark.sampled(one_in=7)
@pytest.mark.parametrize("transposed", ["", "right"])
@pytest.mark.parametrize("type", ["f16", "bf16", "f8e4m3", "f8e5m2", "tf32", "f32"])
def test_a_sum_is_rounded_to_be_a_left_operand(launch, type, transposed):
    """The right operand only moves columns, so the result shows each rounded element."""
    left = np.random.default_rng(2).normal(0, 9, (128, 64)).astype(np.float32)
    right = np.eye(64)[np.random.default_rng(3).permutation(64)].astype(PANEL_ELEMENTS[type])
    rounded = without_low_bits(left) if type == "tf32" else left.astype(PANEL_ELEMENTS[type])
    found = multiply(launch, left, right, ("f32", type), transposed, left_is_a_sum=True)
    np.testing.assert_array_equal(found, twice(rounded, right))


def without_low_bits(floats):
    return (floats.view(np.uint32) >> 13 << 13).view(np.float32)


@pytest.mark.sampled(one_in=3)
@pytest.mark.parametrize("transposed", ["", "right"])
def test_tf32_ignores_the_low_bits_of_both_operands(launch, transposed):
    left = np.random.default_rng(4).normal(size=(64, 16)).astype(np.float32)
    right = np.diag(np.random.default_rng(5).normal(size=16)).astype(np.float32)
    found = multiply(launch, left, right, ("tf32", "tf32"), transposed)
    assert_same(found, twice(without_low_bits(left), without_low_bits(right)))


def check_every_float(launch, type):
    """Each row has one of them, since a NaN or an infinity spoils its row."""
    left, right = np.zeros((256, 32), PANEL_ELEMENTS[type]), np.ones((32, 32), PANEL_ELEMENTS[type])
    left[np.arange(256), np.arange(256) % 32] = np.arange(256, dtype=np.uint8).view(PANEL_ELEMENTS[type])
    np.testing.assert_array_equal(multiply(launch, left, right, (type, type)), twice(left, right))


@pytest.mark.sampled(one_in=3)
@pytest.mark.parametrize("type", ["f8e4m3", "f8e5m2"])
def test_every_8_bit_float_keeps_its_value(launch, type):
    check_every_float(launch, type)


@pytest.mark.standin
@pytest.mark.sampled(one_in=4)
@pytest.mark.parametrize("architecture", ["sm_89"])
@TRANSPOSITIONS
def test_later_cards_multiply_8_bit_floats_themselves(architecture, transposed, monkeypatch):
    run_gpu_as(architecture, monkeypatch)
    check(lambda *args: launch_on("cuda", *args), ("f8e4m3", "f8e5m2"), (64, 64, 32), transposed)


# Each case multiplies slices i of A and B, of which there are N, and leaves two settled sums.
PROTOCOLS = {
    "released at once": (
        "zeros  N 0 +DO  next { s }  s both MULTIPLY-ADD  s RELEASE  LOOP  SETTLE DUP",
        lambda p, a, b: (sum(p), sum(p)),
    ),
    "released late": (
        """next { held }  held both MULTIPLY
        N 1 +DO  next { s }  s both MULTIPLY-ADD  held RELEASE  s TO held  LOOP  held RELEASE  SETTLE DUP""",
        lambda p, a, b: (sum(p), sum(p)),
    ),
    "released under another name": (
        """next DUP { s t }  zeros
        N 1 +DO  s both MULTIPLY-ADD  t RELEASE  next DUP TO s TO t  LOOP
        s both MULTIPLY-ADD  t RELEASE  SETTLE DUP""",
        lambda p, a, b: (sum(p), sum(p)),
    ),
    "two sums swap": (
        "zeros zeros  N 0 +DO  next { s }  s both MULTIPLY-ADD SWAP  s RELEASE  LOOP  SETTLE SWAP SETTLE SWAP",
        lambda p, a, b: (sum(p[::2]), sum(p[1::2])),
    ),
    "the next starts before the last is read": (
        """zeros { total }  next { held }  held both MULTIPLY
        N 1 +DO  next { s }  s both MULTIPLY  SWAP SETTLE  total plus TO total  held RELEASE  s TO held  LOOP
        SETTLE  held RELEASE  total""",
        lambda p, a, b: (p[-1], sum(p[:-1])),
    ),
    "some are skipped": (
        """zeros zeros  N 0 +DO
          next { s }  I 1 AND IF  s both MULTIPLY-ADD  ELSE  I IF  SWAP s both MULTIPLY-ADD SWAP  THEN THEN  s RELEASE
        LOOP  SETTLE SWAP SETTLE SWAP""",
        lambda p, a, b: (sum(p[2::2]), sum(p[1::2])),
    ),
    "the left operand changes": (
        """next { s }  s both MULTIPLY SETTLE { x }  zeros
        N 0 +DO  x EACH I S>F F+ ENDEACH  s RIGHT MULTIPLY-ADD  LOOP  SETTLE  s RELEASE  x
        N 1 +DO  next RELEASE  LOOP""",
        lambda p, a, b: (sum((p[0] + n) @ b[0] for n in range(len(p))), p[0]),
    ),
    "the left operand is carried": (
        """next { s }  zeros  s both MULTIPLY SETTLE
        N 0 +DO  s RIGHT MULTIPLY-ADD  I S>F 128 32 SUM-FILL  LOOP  s RIGHT MULTIPLY-ADD  s RELEASE  SETTLE DUP
        N 1 +DO  next RELEASE  LOOP""",
        lambda p, a, b: [(p[0] + sum(range(len(p)))) @ b[0]] * 2,
    ),
    "a sum is read and added to": (
        """next { s }  s both MULTIPLY SETTLE  s RELEASE  DUP
        N 1 +DO  next { t }  t both MULTIPLY-ADD  t RELEASE  LOOP  SETTLE""",
        lambda p, a, b: (p[0], sum(p)),
    ),
}


@pytest.mark.sampled(one_in=7)
@pytest.mark.parametrize("turns", ["", "turns"])
@pytest.mark.parametrize("protocol", PROTOCOLS)
def test_products_are_awaited_however_they_are_started(launch, protocol, turns):
    (work, expected), slices = PROTOCOLS[protocol], 5
    a, b = matrix((slices, 128, 32), "f16"), matrix((slices, 32, 32), "f16")
    c = np.zeros((2, 128, 32), np.float32)
    lines = ["kernel test", "precision f32", "param A f16[N,128,32]", "param B f16[N,32,32]", "param C f32[2,128,32]"]
    lines += ["param N i32", "role LOADER 1", f"role WORKER 2 {turns}", "pipe P 2 LOADER WORKER"]
    code = f"""
        : zeros ( -- sum )  0.0 128 32 SUM-FILL ;
        : next ( -- stage )  P RECEIVE ;
        : both ( stage -- left right )  DUP LEFT SWAP RIGHT ;
        : plus {{ x y -- sum }}  x EACH  y ELEMENT F+  ENDEACH ;
        : fetch  N 0 +DO  P RESERVE {{ s }}  I 0 0 s LEFT A[]LOAD  I 0 0 s RIGHT B[]LOAD  s SEND  LOOP ;
        : work  {work}  1 0 0 C[]STORE  0 0 0 C[]STORE ;
        LOADER IF  fetch  ELSE  work  THEN"""
    source = directives(*lines, "panel LEFT f16[128,32]", "panel RIGHT f16[32,32]") + code
    launch(source, [a, b, c, slices], ignored=["unused-word"])
    a, b = a.astype(np.float64), b.astype(np.float64)
    np.testing.assert_array_equal(c, expected(a @ b, a, b))


def test_the_manuals_kernel_fits_every_card():
    """sm_86 has the least shared memory of the cards that run block tiles."""
    assert "mma.sync" in wf.compile(BLOCK_TILED).ptx("sm_86")
