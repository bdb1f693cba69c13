"""The tile words and `[]MOVE`."""

import ml_dtypes
import numpy as np
import pytest

import warpforth as wf
from tests.frontend.carets import marked

HEADER = """\\! kernel k
\\! precision f32
\\! include tiles
\\! type T f16
\\! param X T[2,16,24]
\\! param OUT f32[2,16,16]
\\! shared S T[2,16,24]
\\! private SUMS f32.acc[2]
\\! private LEFT T.a[2]
\\! block 64
"""
STAGE = "768 TID-X DO  X I []+ []@  S I []+ []!  64 +LOOP BARRIER\n: p 0 0 8 S[] 24 ;  : q 1 0 0 S[] 24 ;\n"
PRODUCT = "TILE-ZERO p TILE-A@ q TILE-B@ TILE-MMA "
ROWS, COLUMNS = np.indices((16, 16))


@pytest.mark.sampled(one_in=2)
@pytest.mark.parametrize("dtype", [np.float16, ml_dtypes.bfloat16])
@pytest.mark.parametrize(
    ("code", "expected"),
    [
        (PRODUCT, lambda p, q: p @ q),
        ("1.5 TILE-FILL p TILE-A@ q TILE-BT@ TILE-MMA", lambda p, q: 1.5 + p @ q.T),
        ("TILE-ZERO " + PRODUCT + "S TILE>A p TILE-B@ TILE-MMA", lambda p, q: p @ q @ p),
        ("p TILE@ DUP TILE-ROW-MAX TILE-ROW+", lambda p, q: p + p.max(1, keepdims=True)),
        ("p TILE@ q TILE@ TILE-ROW-SUM TILE-ROW*", lambda p, q: p * q.sum(1, keepdims=True)),
        ("p TILE@ TILE>FLOATS 2SWAP FLOATS>TILE", lambda p, q: np.hstack([p[:, :8], np.roll(p[:, 8:], 8, 0)])),
        ("p TILE@ 2.0 TILE-SCALE TILE-EXP2", lambda p, q: 4**p),
        (
            "p TILE@ TILE-ROW 3 - DUP 12 + 9.0 TILE-MASK",
            lambda p, q: np.where(ROWS - 3 + ROWS // 8 * 4 > COLUMNS, p, 9),
        ),
        (
            """p TILE-A@ 0 LEFT[]!  q TILE-A@ 1 LEFT[]!
            5 0 DO  I 1 AND SUMS[] DUP []@  I 1 AND LEFT[]@ q TILE-B@ TILE-MMA  SWAP []! LOOP
            0 SUMS[]@ 1 SUMS[]@ BID-X 0= SELECT""",
            lambda p, q: 3 * p @ q,
        ),
        ("q TILE@ 3 0 DO  BID-X I <> IF p TILE-A@ q TILE-B@ TILE-MMA THEN  LOOP", lambda p, q: q + 2 * p @ q),
    ],
)
def test_words(launch, dtype, code, expected):
    x, out = (
        np.random.default_rng(0).integers(-3, 4, (2, 16, 24)).astype(dtype),
        np.full((2, 16, 16), np.nan, np.float32),
    )
    launch(
        f"{HEADER}{STAGE}{code} WARP-ID 0 0 OUT[] 16 TILE!",
        [x, out],
        excused={"local memory"} if "LEFT" in code else set(),
    )
    p, q = x.astype(np.float64)[0, :, 8:], x.astype(np.float64)[1, :, :16]
    np.testing.assert_allclose(out, np.stack([expected(p, q)] * 2), rtol=1e-6)


def test_a_corner_is_stored_and_nothing_else(launch):
    x, out = np.random.default_rng(1).random((2, 16, 24)).astype(np.float16), np.zeros((2, 16, 16), np.float32)
    launch(HEADER + "WARP-ID IF X 24 TILE@ 1 0 1 OUT[] 16 11 9 TILE-CORNER! THEN", [x, out])
    assert out[1, :11, 1:10].tolist() == x[0, :11, :9].tolist()
    assert np.count_nonzero(out) == 99


@pytest.mark.parametrize(
    ("code", "word"),
    [
        ("TILE-ZERO S 24 TILE-B@ S 24 TILE-A@ TILE-MMA", "TILE-MMA"),
        ("0.0 S 24 TILE-A@ S 24 TILE-B@ TILE-MMA", "TILE-MMA"),
        ("TILE-ZERO S 24 TILE-A@ B 24 TILE-B@ TILE-MMA", "TILE-MMA"),
        ("X 24 TILE-A@", "TILE-A@"),
        ("TILE-ZERO OUT TILE>A", "TILE>A"),
        ("TILE-ZERO 1.0 F+", "F+"),
        ("TILE-ZERO .", "."),
        ("TILE-ZERO OUT []!", "[]!"),
        ("TILE-ZERO 0 LEFT[]!", "LEFT[]!"),
        ("1.0 SUMS []!", "[]!"),
        ("TILE-ZERO SUMS +!", "+!"),
        ("BID-X IF TILE-ZERO ELSE 0 THEN", "THEN"),
        ("0.0 3 0 DO DROP TILE-ZERO LOOP", "LOOP"),
        (": keep OUT REINTERPRET ! ; TILE-ZERO keep", "keep"),
        (": step TILE-MMA ; TILE-ZERO DUP DUP step", "step"),
        ("S 24 TILE-A@ 2.0 TILE-SCALE", "TILE-SCALE"),
    ],
)
def test_a_wrong_operand_is_an_error(code, word):
    assert marked(code, HEADER + "\\! shared B bf16[16,24]\n") == [("tile-mismatch", word)]


def test_other_mistakes():
    assert marked("S 8 TILE-A@ S 8 TILE-B@", "\\! kernel k\n\\! shared S f16[256]\n") == [("tile-mismatch", "TILE-A@")]
    assert marked("LANE IF S 24 TILE-A@ DROP THEN", HEADER) == [("divergent-barrier", "TILE-A@")]
    assert marked("X OUT BID-X []MOVE", HEADER) == [("dynamic-index", "[]MOVE")]
    assert marked("X OUT 65 []MOVE", HEADER) == [("limit-exceeded", "[]MOVE")]
    for declaration in ("shared Q f16.a[2]", "private Q f32.a[2]"):
        assert [each.code for each in wf.check(f"{HEADER}\\! {declaration}\n")] == ["bad-header"]
    with pytest.raises(wf.ArgumentError, match="sm_80"):
        wf.compile(HEADER + STAGE + PRODUCT + "OUT 16 TILE!").ptx("sm_75")


@pytest.mark.parametrize(
    ("before", "block", "thread"),
    [("", 8, 0), ("", 48, 32), ("TID-X 5 = IF EXIT THEN", 32, 5), ("\\! private P f32[32]\n1.0 LANE P[]!", 1, 0)],
)
def test_a_tile_needs_the_whole_warp(before, block, thread):
    kernel = wf.compile(f"{HEADER}{before} S 24 TILE-A@ DROP")
    with pytest.raises(wf.KernelFault, match="all 32 lanes") as caught:
        kernel[1, block](np.zeros((2, 16, 24), np.float16), np.zeros((2, 16, 16), np.float32))
    assert (caught.value.code, caught.value.thread) == ("divergent-barrier", (thread, 0, 0))


def test_the_stack_shows_tiles(capsys):
    wf.compile("\\! kernel k\n\\! precision f32\n\\! include tiles\n1 TILE-ZERO 2.5 .S")()
    assert capsys.readouterr().out.endswith("<3> 1 acc 2.5\n")


@pytest.mark.sampled(one_in=2)
@pytest.mark.parametrize("count", [0, 1, 6, 8, 16, 48])
@pytest.mark.parametrize(("source", "target"), [("u8", "f32"), ("f16", "f16"), ("f64", "i16")])
def test_move(launch, source, target, count):
    types = {"u8": np.uint8, "f16": np.float16, "f32": np.float32, "f64": np.float64, "i16": np.int16}
    x, y = np.arange(5 * 48).astype(types[source]).reshape(5, 48), np.zeros((5, 48), types[target])
    header = f"\\! kernel k\n\\! param X {source}[5,48]\n\\! param Y {target}[5,48]\n"
    header += f"\\! private P {target}[48]\n\\! block 5\n"
    launch(f"{header}TID-X 0 X[] P {count} []MOVE  P TID-X 0 Y[] {count} []MOVE", [x, y])
    assert y.tolist() == np.where(np.arange(48) < count, x, 0).tolist()
