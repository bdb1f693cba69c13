"""Sums against NumPy: filling, storing, element by element, reducing, and keeping several apart."""

import ml_dtypes
import numpy as np
import pytest

from tests.support import assert_same, directives, shaped_header

UNTOUCHED = 77


def source(args, code, groups=1):
    return shaped_header(args, "precision f32", f"role WORKER {groups}") + code


def sum_of(name, rows, columns):
    """Forth for the sum that has an array's elements."""
    return f"0 {rows} {columns} SUM-FILL EACH  DROP THIS-ROW THIS-COLUMN {name}[]@  ENDEACH"


def whole_numbers(shape, dtype=np.float32):
    """So small that every sum of them is exact."""
    return np.random.default_rng(0).integers(-99, 100, shape).astype(dtype)


@pytest.mark.sampled(one_in=6)
@pytest.mark.parametrize(("groups", "columns"), [(1, 1), (1, 16), (2, 48), (3, 64), (1, 256), (2, 1)])
def test_each_element_knows_its_place(launch, groups, columns):
    rows = 64 * groups
    args = {"Y": np.zeros((rows, columns), np.int32)}
    code = f"7 {rows} {columns} SUM-FILL EACH  THIS-ROW 1000 * +  THIS-COLUMN +  ENDEACH  0 0 Y[]STORE"
    launch(source(args, code, groups), args)
    row, column = np.indices((rows, columns))
    assert_same(args["Y"], 7 + 1000 * row + column)


@pytest.mark.sampled(one_in=3)
def test_a_store_past_any_edge_is_dropped(launch):
    far = 2**32 + 3
    corners = [(0, 0), (-5, -7), (30, 9), (-64, 0), (0, -47), (69, 49), (70, 0), (0, far), (-far, 0), (2**63 - 1, 0)]
    args = {"Y": np.full((len(corners), 70, 50), UNTOUCHED, np.int32), "AT": np.array(corners)}
    code = """0 64 48 SUM-FILL EACH  DROP THIS-ROW 1000 * THIS-COLUMN +  ENDEACH
        BID-X  BID-X 0 AT[]@  BID-X 1 AT[]@  Y[]STORE"""
    launch(source(args, code), args, grid=len(corners))
    for stored, (top, left) in zip(args["Y"], corners, strict=True):
        row, column = np.indices((70, 50)).astype(object) - np.array([top, left], object)[:, None, None]
        is_inside = (row >= 0) & (row < 64) & (column >= 0) & (column < 48)
        assert_same(stored, np.where(is_inside, 1000 * row + column, UNTOUCHED).astype(int), f"at {top}, {left}")


@pytest.mark.sampled(one_in=5)
@pytest.mark.parametrize(
    "view",
    [lambda y: y[:60, :30], lambda y: y.T[:60, :30], lambda y: y[59::-1, 89::-3], lambda y: y[1:61, 3:63:2]],
    ids=["rows apart", "transposed", "reversed", "odd"],
)
def test_a_store_follows_strides(launch, view):
    x, whole = whole_numbers((64, 32)), np.full((90, 90), UNTOUCHED, np.float32)
    expected = whole.copy()
    view(expected)[...] = x[:60, :30]
    lines = "kernel test", "precision f32", "param X f32[64,32]", "param Y f32[60,30] strided", "role WORKER 1"
    launch(directives(*lines) + f"{sum_of('X', 64, 32)}  0 0 Y[]STORE", [x, view(whole)])
    assert_same(whole, expected)


@pytest.mark.sampled(one_in=8)
@pytest.mark.parametrize(
    "dtype", [np.float16, ml_dtypes.bfloat16, ml_dtypes.float8_e4m3fn, np.float64, np.int8, np.uint16, np.int64]
)
def test_a_store_rounds_to_the_arrays_type(launch, dtype):
    random = np.random.default_rng(1)
    if np.issubdtype(dtype, np.integer):
        x = random.integers(-(2**31), 2**31, (64, 32), np.int32)
    else:
        x = random.normal(0, 30, (64, 32)).astype(np.float32)
    args = {"X": x, "Y": np.zeros((64, 32), dtype)}
    launch(source(args, f"{sum_of('X', 64, 32)}  0 0 Y[]STORE"), args)
    assert_same(args["Y"], x.astype(dtype))


@pytest.mark.sampled(one_in=5)
@pytest.mark.parametrize("dtype", [np.float32, np.int32])
@pytest.mark.parametrize(("groups", "columns"), [(1, 1), (2, 16), (1, 80), (1, 256)])
def test_rows_are_reduced(launch, dtype, groups, columns):
    rows = 64 * groups
    x = whole_numbers((rows, columns), dtype)
    x[3] = -np.abs(x[3]) - 1  # so that no zero from outside the row can win
    if dtype is np.float32:
        x[5, 0], x[6, -1], x[7], x[8, 0] = np.nan, np.nan, np.nan, -np.inf
    args = {"X": x, "Y": np.zeros((rows, 2), dtype)}
    code = f"{sum_of('X', rows, columns)} {{ x }}  x ROW-MAX 0 0 Y[]STORE  x ROW-SUM 0 1 Y[]STORE"
    launch(source(args, code, groups), args)
    np.testing.assert_array_equal(args["Y"], np.stack([np.fmax.reduce(x, 1), x.sum(1)], 1))


@pytest.mark.sampled(one_in=3)
def test_softmax(launch):
    args = {"X": np.random.default_rng(2).normal(0, 5, (128, 48)).astype(np.float32), "Y": np.zeros((128, 48), "f")}
    code = f"""{sum_of("X", 128, 48)} {{ scores }}
        scores ROW-MAX {{ top }}
        scores EACH  top ELEMENT F-  FEXP  ENDEACH {{ weights }}
        weights ROW-SUM {{ total }}
        weights EACH  total ELEMENT F/  ENDEACH  0 0 Y[]STORE"""
    launch(source(args, code, 2), args)
    weights = np.exp(args["X"].astype(np.float64))
    np.testing.assert_allclose(args["Y"], weights / weights.sum(1, keepdims=True), rtol=1e-5)


@pytest.mark.sampled(one_in=3)
def test_each_may_branch_loop_and_store_and_runs_once_for_an_element(launch):
    x = np.abs(whole_numbers((64, 16), np.int32))
    args = {"X": x, "Y": np.zeros_like(x), "ODD": np.zeros_like(x), "VISITS": np.zeros(1, np.int32)}
    code = f"""{sum_of("X", 64, 16)} {{ x }}
        x EACH
          1 0 VISITS[] ATOMIC+ DROP
          DUP 1 AND IF  DUP THIS-ROW THIS-COLUMN ODD[]!  THEN
          7 AND  0 SWAP 0 ?DO  x ELEMENT +  LOOP
        ENDEACH  0 0 Y[]STORE"""
    launch(source(args, code), args)
    assert_same(args["Y"], x * (x & 7))
    assert_same(args["ODD"], x * (x & 1))
    assert args["VISITS"][0] == x.size


@pytest.mark.sampled(one_in=4)
@pytest.mark.parametrize("columns", [1, 32])
def test_sums_stay_apart_when_they_are_copied_swapped_and_chosen(launch, columns):
    x = whole_numbers((64, columns), np.int32)
    args = {"X": x, "Y": np.zeros((8, 4, 64, columns), np.int32)}
    code = f"""
        : plus {{ a b -- sum }}  a EACH  b ELEMENT +  ENDEACH ;
        {sum_of("X", 64, columns)} {{ first }}
        first first first {{ a b c }}
        BID-X 0 +DO
          I 3 MOD 1 = IF  a c TO a TO c  ELSE  a b plus  b TO a  TO b  THEN
          I 4 = IF  b TO c  THEN
        LOOP
        a BID-X 0 0 0 Y[]STORE  b BID-X 1 0 0 Y[]STORE  c BID-X 2 0 0 Y[]STORE  first BID-X 3 0 0 Y[]STORE"""
    launch(source(args, code), args, grid=8)
    a = b = c = x
    for step, stored in enumerate(args["Y"]):
        assert_same(stored, [a, b, c, x], f"after {step} steps")
        a, b, c = (c, b, a) if step % 3 == 1 else (b, a + b, c)
        c = b if step == 4 else c


@pytest.mark.sampled(one_in=3)
def test_each_role_has_sums_of_its_own_height(launch):
    args = {"Y": np.zeros((192, 16), np.float32), "X": np.float32(1.5)}
    code = """: numbered ( sum -- sum )  EACH  THIS-ROW S>F F+  ENDEACH ;
        FIRST IF  X 64 16 SUM-FILL numbered  0 0 Y[]STORE  ELSE  0.0 128 16 SUM-FILL numbered  64 0 Y[]STORE  THEN"""
    launch(shaped_header(args, "precision f32", "role FIRST 1", "role SECOND 2") + code, args)
    assert_same(args["Y"], np.r_[1.5 + np.arange(64), np.arange(128)][:, None].repeat(16, 1))


@pytest.mark.sampled(one_in=3)
def test_a_sum_outlasts_a_barrier(launch):
    args = {"X": whole_numbers((64, 32)), "Y": np.zeros((64, 32), np.float32)}
    code = f"""{sum_of("X", 64, 32)}  DUP EACH  DUP THIS-ROW THIS-COLUMN MIRROR[]!  ENDEACH DROP
        BARRIER  EACH  63 THIS-ROW - THIS-COLUMN MIRROR[]@ F-  ENDEACH  0 0 Y[]STORE"""
    launch(shaped_header(args, "precision f32", "role WORKER 1", "shared MIRROR f32[64,32]") + code, args)
    assert_same(args["Y"], args["X"] - args["X"][::-1])


@pytest.mark.sampled(one_in=8)
@pytest.mark.parametrize("dtype", [np.float16, np.float32, np.float64, np.int8, ml_dtypes.float8_e5m2])
@pytest.mark.parametrize("columns", [32, 96, 256])
def test_stores_to_aligned_rows_land_in_order(launch, dtype, columns):
    """Each block stores twice over the same rows. Some corners suit a GPU's copy engine, and some do not."""
    corners = np.array([(0, 0, 16), (7, 32, 3), (100, 5, 256), (-9, -16, 0), (0, 288, 2**40), (150, 0, 0)])
    args = {"Y": np.full((len(corners), 150, 288), 8, dtype), "AT": corners}
    number = "" if dtype is np.int8 else "S>F"
    code = f"""
        : put {{ n -- }}
          0 128 {columns} SUM-FILL EACH  THIS-ROW 3 * + THIS-COLUMN + n + 7 MOD {number}  ENDEACH
          BID-X  BID-X 0 AT[]@  BID-X n AT[]@  Y[]STORE ;
        1 put  WARP-SYNC  2 put"""
    expected, (row, column) = args["Y"].copy(), np.indices((150, 288))
    launch(source(args, code, 2), args, grid=len(corners))
    for block, (top, *lefts) in zip(expected, corners, strict=True):
        for n, left in enumerate(lefts, 1):
            is_inside = (row >= top) & (row < top + 128) & (column >= left) & (column < left + columns)
            block[is_inside] = ((3 * (row - top) + column - left + n) % 7)[is_inside]
    assert_same(args["Y"], expected)


def test_each_runs_once_for_an_element_of_a_column(launch):
    args = {"Y": np.zeros((64, 16), np.int32), "VISITS": np.zeros(64, np.int32)}
    code = """5 64 1 SUM-FILL EACH  1 THIS-ROW VISITS[] ATOMIC+ +  THIS-ROW +  ENDEACH { column }
        0 64 16 SUM-FILL EACH  column ELEMENT +  ENDEACH  0 0 Y[]STORE"""
    launch(source(args, code), args)
    assert_same(args["VISITS"], np.ones(64))
    assert_same(args["Y"], 5 + np.indices((64, 16))[0])


def test_a_column_may_update_memory_that_it_has_read(launch):
    args = {"Y": np.zeros((64, 32), np.float32)}
    code = """1.0 64 64 SUM-FILL ROW-SUM EACH  THIS-ROW 0 Y[]@ F+  ENDEACH { totals }
        totals 0 0 Y[]STORE  0.0 64 16 SUM-FILL EACH  totals ELEMENT F+  ENDEACH  0 16 Y[]STORE"""
    launch(source(args, code), args)
    assert_same(args["Y"], np.tile(np.float32([64, *[0] * 15, *[64] * 16]), (64, 1)))


@pytest.mark.sampled(one_in=2)
@pytest.mark.parametrize("second", ["0 0 Y[]STORE", "EACH  DUP THIS-ROW THIS-COLUMN Y[]!  ENDEACH DROP"])
def test_a_narrower_sum_overwrites_a_product(launch, second):
    x = whole_numbers((128, 128), np.float16)
    args = {"X": x, "Y": np.zeros((128, 128), np.float32)}
    code = f"""\\! pipe RING 1 WORKER WORKER
        \\! panel SQUARE f16[128,128]
        RING RESERVE  DUP 0 0 ROT SQUARE X[]LOAD  SEND
        RING RECEIVE  DUP SQUARE DUP MULTIPLY SETTLE  0 0 Y[]STORE  RELEASE
        1.0 128 32 SUM-FILL {second}"""
    launch(source(args, code, groups=2), args)
    assert_same(args["Y"], np.where(np.arange(128) < 32, 1, x.astype(float) @ x.astype(float)).astype(np.float32))
