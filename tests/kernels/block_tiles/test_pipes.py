"""Pipes, and the panels that they carry, against NumPy. The kernels here have no sums."""

import ml_dtypes
import numpy as np
import pytest

import warpforth as wf
from tests.support import assembled, directives, shaped_header

TYPES = {"f16": np.float16, "bf16": ml_dtypes.bfloat16, "f32": np.float32, "i8": np.int8, "u8": np.uint8}
FAR = 2**32


def numbers(shape, type="f16"):
    return np.random.default_rng(1).integers(1, 120, shape).astype(TYPES[type])


def window(matrix, top, left, rows, columns):
    found = np.zeros((rows, columns), matrix.dtype)
    ys = range(max(top, 0), min(top + rows, matrix.shape[0]))
    xs = range(max(left, 0), min(left + columns, matrix.shape[1]))
    if ys and xs:
        found[ys[0] - top : ys.stop - top, xs[0] - left : xs.stop - left] = matrix[ys[0] : ys.stop, xs[0] : xs.stop]
    return found


def copier(
    type="f16", panel=(32, 64), *, rank=2, scale=1, stages=2, loaders=1, array="", modifier="", roles=None, bands=None
):
    """A kernel whose blocks each copy the windows of X at CORNERS to OUT, with each column times `scale`."""
    rows, columns = panel
    extents = [f"E{axis}" for axis in range(rank)]
    indices = " ".join(f"I {axis} CORNERS[]@" for axis in range(rank))
    load = f"{indices} {scale} *  stage P X[]LOAD"
    if bands:  # the loop's limit and start
        top = f"{indices.replace('I ', 'J ')} {scale} *  SWAP I 16 * + SWAP"
        load = f"{bands} DO  {top}  I stage P X[]LOAD-BAND  LOOP"
    return directives(
        "kernel copier",
        "precision f32",
        f"param X {type}[{','.join(extents)}] {array}",
        f"param CORNERS i64[COUNT,{rank}]",
        f"param OUT {type}[BLOCKS,COUNT,{rows},{columns}]",
        *(f"param {name} i32" for name in (*extents, "COUNT", "BLOCKS")),
        f"role READER {roles or 1}",
        f"role LOADER {loaders}",
        f"pipe RING {stages} LOADER READER",
        f"panel P {type}[{rows},{columns}] {modifier}",
        "grid BLOCKS",
    ) + (
        f"""
        COUNT 0 +DO
          LOADER IF
            RING RESERVE {{ stage }}  {load}  stage SEND
          ELSE
            RING RECEIVE {{ stage }}
            {rows * columns} TID-X +DO
              I {columns} /MOD {{ column row }}  row column stage P PANEL@  BID-X J row column OUT[]!
            {128 * (roles or 1)} +LOOP
            stage RELEASE
          THEN
        LOOP"""
    )


@pytest.fixture
def check_copies(launch):
    def check(x, corners, type="f16", panel=(32, 64), *, scale=1, blocks=1, **options):
        out = np.full((blocks, len(corners), *panel), 121, x.dtype)
        source = copier(type, panel, rank=x.ndim, scale=scale, **options)
        launch(source, {"X": x, "CORNERS": np.array(corners, np.int64).reshape(-1, x.ndim), "OUT": out})
        expected = [window(x[tuple(outer)], top, left * scale, *panel) for *outer, top, left in corners]
        for block in out:
            np.testing.assert_array_equal(block.astype(np.float32), np.array(expected, np.float32).reshape(block.shape))

    return check


# With the columns in sixteens, these are inside, over each edge, and outside by as much as would wrap in 32 bits.
CORNERS = [
    (0, 0),
    (3, 1),
    (-5, -1),
    (30, 4),
    (-400, 0),
    (0, 30),
    (FAR, 0),
    (1, FAR // 16),
    (2 - FAR, 1),
    (2**63 - 2, 0),
]


@pytest.mark.sampled(one_in=7)
@pytest.mark.parametrize(
    ("type", "panel"),
    [
        ("f16", (32, 64)),
        ("f16", (16, 16)),
        ("bf16", (48, 96)),
        ("f16", (272, 16)),
        ("f32", (16, 48)),
        ("f32", (32, 64)),
        ("i8", (32, 32)),
        ("u8", (32, 256)),
    ],
)
@pytest.mark.parametrize("width", [80, 75], ids=["aligned", "unaligned"])
def test_a_window_may_lie_over_any_edge(check_copies, type, panel, width):
    check_copies(numbers((41, width), type), CORNERS, type, panel, scale=16)


@pytest.mark.sampled(one_in=4)
@pytest.mark.parametrize("type", ["f16", "f32", "i8"])
def test_a_window_may_start_at_any_column(check_copies, type):
    corners = [(1, left) for left in (0, 1, 16, -3, 4, 8, -16, 79, 2**63 - 16, -(2**63))]
    check_copies(numbers((20, 80), type), corners, type, (32, 32), stages=3)


@pytest.mark.sampled(one_in=4)
@pytest.mark.parametrize(("type", "width"), [("i8", 45), ("f16", 37), ("u8", 3)])
def test_unaligned_rows_may_start_and_end_anywhere_in_a_word(check_copies, type, width):
    check_copies(numbers((35, width), type), [(left % 5, left) for left in range(-1, 19)], type, (32, 32))


VIEWS = {
    "padded rows": lambda x: x[:, :, :75],
    "shifted": lambda x: x[:, :, 1:],
    "every other column": lambda x: x[:, :, ::2],
    "transposed": lambda x: x.transpose(0, 2, 1),
    "axes exchanged": lambda x: x.reshape(24, 3, 80).transpose(1, 0, 2),
    "upside down": lambda x: x[:, ::-1],
    "one matrix for all": lambda x: np.broadcast_to(x[1], x.shape),
    "one row for all": lambda x: np.broadcast_to(x[:, :1], x.shape),
    "one row": lambda x: x[:, :1, :21],
    "overlapping rows": lambda x: np.lib.stride_tricks.as_strided(x, strides=(x.strides[0], 16, 2)),
    "mostly gaps": lambda x: np.tile(x, 9)[:, :, 8:48],
    "no rows": lambda x: x[:, :0],
    "no columns": lambda x: x[:, :, :0],
}


@pytest.mark.sampled(one_in=4)
@pytest.mark.parametrize("view", VIEWS)
def test_an_array_may_have_any_strides(check_copies, view):
    check_copies(VIEWS[view](numbers((3, 24, 80))), [(0, 0, 0), (2, -1, 2), (1, 3, -1)], scale=8, array="strided")


@pytest.mark.sampled(one_in=4)
@pytest.mark.parametrize("rank", [5, 6])
def test_an_array_may_have_more_axes_than_a_tensor_map(check_copies, rank):
    outer = (2, 1, 3, 2)[: rank - 2]
    corners = [(*(extent - 1 for extent in outer), 2, 1), (*[0] * len(outer), -1, 0), (1, *[0] * (rank - 1))]
    check_copies(numbers((*outer, 9, 24)), corners, scale=8)


@pytest.mark.sampled(one_in=5)
@pytest.mark.parametrize(("stages", "count"), [(1, 3), (3, 0), (3, 2), (3, 7), (16, 18)])
def test_a_ring_goes_round(check_copies, stages, count):
    check_copies(numbers((40, 16)), [(n, 0) for n in range(count)], panel=(16, 16), scale=8, stages=stages)


@pytest.mark.sampled(one_in=4)
@pytest.mark.parametrize("width", [64, 61], ids=["aligned", "unaligned"])
def test_roles_may_have_several_warpgroups(check_copies, width):
    check_copies(numbers((70, width)), [(0, 0), (9, 8), (2, 3)], panel=(80, 64), loaders=3, roles=2)


@pytest.mark.sampled(one_in=4)
@pytest.mark.parametrize(
    ("panel", "blocks", "scale"), [((16, 128), 2, 8), ((48, 64), 4, 8), ((32, 48), 2, 1), ((16, 128), 3, 8)]
)
def test_paired_blocks_get_the_same_panels(check_copies, panel, blocks, scale):
    corners = [(0, 0), (-3, 8), (20, 3), (5, -8), (1, 16)]
    check_copies(numbers((50, 136)), corners, panel=panel, scale=scale, blocks=blocks, modifier="paired")


def test_a_stage_may_have_loaded_panels_and_stored_ones(launch):
    source = r"""
        \! kernel mixed
        \! precision f32
        \! param X f32[48,16]
        \! param OUT f32[3,128]
        \! role MAKER 1
        \! role READER 1
        \! pipe RING 2 MAKER READER
        \! panel LOADED f32[16,16]
        \! panel STORED bf16[16,16]
        \! grid 1
        3 0 DO
          MAKER IF
            RING RESERVE { stage }
            I 16 * 0 stage LOADED X[]LOAD
            256 TID-X DO  I J - S>F  I 16 / I 16 MOD stage STORED PANEL!  128 +LOOP
            stage SEND
          ELSE
            RING RECEIVE  TID-X 127 AND { stage n }
            n 8 / n 8 MOD 2* { row column }
            row column stage LOADED PANEL@  row column stage STORED TRANSPOSED PANEL@ F*  I n OUT[]!
            stage RELEASE
          THEN
        LOOP"""
    x, out = numbers((48, 16), "f32"), np.zeros((3, 128), np.float32)
    launch(source, [x, out])
    stored = np.arange(256).reshape(16, 16).T - np.arange(3).reshape(3, 1, 1)
    np.testing.assert_array_equal(out, (x.reshape(3, 16, 16) * stored)[:, :, ::2].reshape(3, 128))


def test_a_role_may_send_to_itself(launch):
    source = r"""
        \! kernel prefetching
        \! precision f32
        \! param X f16[80,16]
        \! param OUT f32[256]
        \! role ALL 2
        \! pipe RING 2 ALL ALL
        \! panel P f16[16,16]
        \! grid 1
        : fetch { n -- }  RING RESERVE { stage }  n 16 * 0 stage P X[]LOAD  stage SEND ;
        0 fetch  0.0
        5 0 DO
          I 4 < IF  I 1+ fetch  THEN
          RING RECEIVE { stage }  TID-X 16 / TID-X 16 MOD stage P PANEL@ F+  stage RELEASE
        LOOP
        TID-X OUT[]!"""
    x, out = numbers((80, 16)), np.zeros(256, np.float32)
    launch(source, [x, out])
    np.testing.assert_array_equal(out, x.astype(np.float32).reshape(5, 256).sum(0))


def test_roles_meet_at_a_barrier_and_may_load_what_another_has_stored(launch):
    source = r"""
        \! kernel relay
        \! precision f32
        \! param OUT f32[128]
        \! scratch BETWEEN f32[16,16]
        \! shared SEEN i32[128]
        \! role WORKER 1
        \! role LOADER 1
        \! pipe RING 1 LOADER WORKER
        \! panel P f32[16,16]
        \! grid 1
        TID-X S>F  TID-X 16 / TID-X 16 MOD BETWEEN[]!
        LOADER IF  TID-X  TID-X 127 AND SEEN[]!  THEN
        BARRIER
        LOADER IF  RING RESERVE { stage }  0 0 stage P BETWEEN[]LOAD  stage SEND  EXIT  THEN
        RING RECEIVE { stage }
        TID-X SEEN[]@ { n }  n 16 / n 16 MOD stage P PANEL@  TID-X OUT[]!
        stage RELEASE"""
    launch(source, [out := np.zeros(128, np.float32)])
    np.testing.assert_array_equal(out, np.arange(128, 256))


def test_a_barrier_does_not_wait_for_a_paired_sender_that_has_ended(launch):
    source = r"""
        \! kernel ended
        \! precision f32
        \! param X f32[16,16]
        \! param OUT f32[2,128]
        \! role WORKER 1
        \! role LOADER 1
        \! pipe RING 1 LOADER WORKER
        \! panel P f32[16,16] paired
        \! grid 2
        LOADER IF  RING RESERVE { stage }  0 0 stage P X[]LOAD  stage SEND  EXIT  THEN
        RING RECEIVE { stage }
        BARRIER  TID-X 16 / TID-X 16 MOD stage P PANEL@  BID-X TID-X OUT[]!
        stage RELEASE"""
    x, out = numbers((16, 16), "f32"), np.zeros((2, 128), np.float32)
    launch(source, [x, out])
    np.testing.assert_array_equal(out, [x[:8].ravel()] * 2)


@pytest.mark.sampled(one_in=5)
@pytest.mark.parametrize("turned", ["", "TRANSPOSED"])
def test_workers_may_need_more_registers_than_they_start_with(device, turned):
    """Four warpgroups start with 128 registers each, in which ptxas cannot fit one `wgmma` of 256 columns."""
    a, b, c = numbers((192, 32)) % 7, numbers((256, 32) if turned else (32, 256)) % 5, np.zeros((192, 256), np.float32)
    lines = "role LOADER 1", "role WORKER 3", "pipe RING 1 LOADER WORKER", "precision f32", "grid 1"
    panels = "panel LEFT f16[192,32]", f"panel RIGHT f16{list(b.shape)}"
    kernel = wf.compile(
        shaped_header({"A": a, "B": b, "C": c}, *lines, *panels)
        + f"""LOADER IF  RING RESERVE {{ sent }}  0 0 sent LEFT A[]LOAD  0 0 sent RIGHT B[]LOAD  sent SEND
        ELSE  RING RECEIVE {{ got }}  got LEFT got RIGHT {turned} MULTIPLY  got RELEASE  SETTLE 0 0 C[]STORE  THEN"""
    )
    kernel(a, b, c, device=device)
    np.testing.assert_array_equal(c, a.astype(np.float32) @ (b.T if turned else b))
    assert assembled(kernel.ptx("sm_90"), "sm_90").registers == 128


@pytest.mark.sampled(one_in=6)
@pytest.mark.parametrize("columns", [80, 77])
@pytest.mark.parametrize(("type", "panel"), [("f16", (48, 128)), ("f16", (32, 16)), ("f32", (32, 48))])
def test_a_panel_is_filled_in_bands(check_copies, type, panel, columns):
    check_copies(numbers((70, columns), type), CORNERS[:-1], type, panel, scale=16, bands=f"{panel[0] // 16} 0")


@pytest.mark.parametrize(("bands", "code"), [("1 0", "unfilled-panel"), ("3 0", "out-of-bounds")])
def test_a_band_that_is_missing_or_past_the_panel_is_a_fault(bands, code):
    arrays = {"X": numbers((70, 80)), "CORNERS": np.zeros((1, 2), np.int64), "OUT": numbers((1, 1, 32, 64))}
    with pytest.raises(wf.KernelFault) as fault:
        wf.compile(copier(bands=bands))(**arrays, device="cpu")
    assert fault.value.code == code


def test_a_pipe_that_no_code_uses_takes_no_memory():
    source = copier()
    spare = source.replace("\\! grid", "\\! pipe SPARE 2 LOADER READER\n\\! panel Q f16[64,64]\n\\! grid")
    assert spare != source and wf.compile(spare).shared_bytes == wf.compile(source).shared_bytes
