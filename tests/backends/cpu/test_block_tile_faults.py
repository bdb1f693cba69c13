"""What is wrong on a card, though the checker cannot see it, is a fault or a finding on the CPU."""

import numpy as np
import pytest

import warpforth as wf
from tests.support import BLOCK_TILED, compile_leniently, directives

RECEIVING = "P RECEIVE { r }  r LEFT r RIGHT MULTIPLY SETTLE  r RELEASE  0 0 0 Y[]STORE"
LOADS = "0 0 0 s LEFT X[]LOAD  0 0 0 s RIGHT X[]LOAD"
LATE_LOAD = " I 2 = late !  late @ IF  0 0 0 s RIGHT X[]LOAD  THEN"  # the checker does not follow a variable


def kernel(filling=LOADS, receiving=RECEIVING, *, laps=1, modifier=""):
    """ZERO is 0, which the checker cannot know."""
    lines = [
        *("kernel test", "precision f32", "param X f32[2,64,16]", "param Y f32[2,64,16]", "param ZERO i64"),
        *("role LOADER 1", "role WORKER 1", "pipe P 2 LOADER WORKER"),
        *("panel LEFT f32[64,16]", f"panel RIGHT f32[16,16] {modifier}"),
    ]
    code = f"VARIABLE late  {laps} 0 DO LOADER IF  P RESERVE {{ s }}\n{filling}\ns SEND ELSE\n{receiving}\nTHEN LOOP"
    return compile_leniently(directives(*lines) + code)


def arguments():
    return [np.arange(2 * 64 * 16, dtype=np.float32).reshape(2, 64, 16) % 5, np.zeros((2, 64, 16), np.float32), 0]


def fault_of(kernel, **options):
    with pytest.raises(wf.KernelFault) as caught:
        kernel.launch(arguments(), device="cpu", **options)
    return caught.value


def stores(condition="TRUE"):
    """Each of the loader's threads stores two elements of RIGHT."""
    return f"""0 0 0 s LEFT X[]LOAD
        256 TID-X DO  {condition} IF  I S>F  I 16 /MOD SWAP  s RIGHT PANEL!  THEN  128 +LOOP"""


@pytest.mark.sampled(one_in=4)
@pytest.mark.parametrize(
    ("code", "message", "thread"),
    [
        ("TID-X 133 <> IF  0 0 0 Y[]STORE  ELSE  DROP  THEN", "a thread skips this `Y[]STORE`", 133),
        ("TID-X 160 >= IF  0 0 0 Y[]STORE  ELSE  DROP  THEN", "a thread skips this `Y[]STORE`", 128),
        ("TID-X 224 < IF  0 0 0 Y[]STORE  ELSE  DROP  THEN", "a thread skips this `Y[]STORE`", 224),
        ("0 TID-X 135 = 0 Y[]STORE", "the threads of the role `WORKER` give this `Y[]STORE` different operands", 135),
        ("0 0 TID-X 192 >= Y[]STORE", "the threads of the role `WORKER` give this `Y[]STORE` different operands", 192),
        ("DROP TID-X 160 < S>F 64 16 SUM-FILL DROP", "give this `SUM-FILL` different operands", 160),
        ("TID-X 160 < IF  ROW-MAX  ELSE  ROW-SUM  THEN DROP", "this `ROW-SUM` where another of the role `WORKER`", 160),
    ],
)
def test_a_role_that_is_not_together(code, message, thread):
    code = code.replace("TID-X", "0 0 0 X[]@ F>S TID-X +")  # or the checker would refuse it
    fault = fault_of(kernel(receiving=f"P RECEIVE RELEASE  0.0 64 16 SUM-FILL  {code}"))
    assert (fault.code, fault.thread) == ("divergent-barrier", (thread, 0, 0))
    assert message in fault.message


@pytest.mark.sweep
def test_a_disagreement_is_found_in_a_warp_that_is_far_behind():
    code = "P RECEIVE RELEASE  999 0 DO  I 5 = 0 0 0 X[]@ F>S TID-X + 160 < AND 64 1 SUM-FILL DROP  LOOP"
    assert fault_of(kernel(receiving=code)).code == "divergent-barrier"


@pytest.mark.sampled(one_in=3)
@pytest.mark.parametrize(
    ("filling", "message"),
    [
        (stores("I 37 <> J 2 < OR"), "`SEND` sends a stage in which nothing has stored `RIGHT[2,5]`"),
        (stores("J 2 <"), "`SEND` sends a stage whose `RIGHT` has not been filled"),
        (stores() + LATE_LOAD, "whose `RIGHT` has been both loaded and stored to"),
        (LOADS + LATE_LOAD, "fills `RIGHT` for the second time"),
    ],
    ids=["an element", "nothing", "both ways", "twice"],
)
def test_a_panel_that_is_not_filled_once_in_a_later_lap(filling, message):
    fault = fault_of(kernel(filling, laps=3))
    assert (fault.code, fault.array) == ("unfilled-panel", "RIGHT")
    assert message in fault.message


@pytest.mark.sampled(one_in=3)
@pytest.mark.parametrize(
    ("filling", "receiving", "array"),
    [
        (LOADS.replace("0 0 0 s RIGHT", "ZERO 2 + 0 0 s RIGHT"), RECEIVING, "X"),
        (LOADS, RECEIVING.replace("0 0 0 Y", "ZERO 1- 0 0 Y"), "Y"),
        (LOADS, "P RECEIVE { r }  0 ZERO 16 + r RIGHT PANEL@ DROP  r RELEASE", "RIGHT"),
    ],
    ids=["load", "store", "element"],
)
def test_an_index_outside_its_dimension(filling, receiving, array):
    fault = fault_of(kernel(filling, receiving))
    assert (fault.code, fault.array) == ("out-of-bounds", array)


@pytest.mark.sampled(one_in=2)
@pytest.mark.parametrize("threads", [2, 1])
def test_the_blocks_of_a_pair_must_load_the_same(monkeypatch, threads):
    monkeypatch.setenv("WARPFORTH_THREADS", str(threads))
    filling = "0 BID-X 0 s LEFT X[]LOAD  0  BID-X 2 /  BID-X 5 = I 1 = AND  s RIGHT X[]LOAD"
    paired = kernel(filling, "P RECEIVE RELEASE", laps=3, modifier="paired")
    for grid in (4, 7, (4, 3)):
        paired.launch(arguments(), device="cpu", grid=grid)
    for grid in (6, 40):
        fault = fault_of(paired, grid=grid)
        assert (fault.code, fault.block[0] // 2) == ("unpaired-loads", 2)
        assert "into `RIGHT`, up to this `X[]LOAD`" in fault.message


@pytest.mark.sweep
def test_products_count_towards_the_timeout():
    lines = "kernel test", "precision f32", "param X f16[64,1024]", "role R 1", "pipe P 1 R R", "panel A f16[64,1024]"
    code = """P RESERVE { s }  0 0 s A X[]LOAD  s SEND  P RECEIVE { r }
        0.0 64 64 SUM-FILL  2000 0 DO  r A  r A TRANSPOSED  MULTIPLY-ADD  LOOP  SETTLE DROP  r RELEASE"""
    with pytest.raises(wf.KernelFault, match="still running in this loop"):
        wf.compile(directives(*lines) + code)(np.ones((64, 1024), np.float16), device="cpu", timeout=0.002)


def sanitized(kernel, *args, **options):
    return kernel.launch(list(args) or arguments(), sanitize=True, **options)


def test_the_sanitizer_counts_the_elements_of_each_window_that_are_inside():
    a, b, c = np.ones((130, 70), np.float16), np.ones((70, 40), np.float16), np.zeros((130, 40), np.float16)
    result = wf.compile(BLOCK_TILED)(a, b, c, sanitize=True)
    arrays = result.counts.arrays
    assert not result.findings and (c == 70).all()
    assert (arrays["A"].loads, arrays["B"].bytes_read, arrays["C"].stores) == (a.size, 2 * b.nbytes, c.size)
    assert (arrays["C"].writes == 1).all()


def test_the_sanitizer_takes_stored_panels_in_every_lap():
    x, y, zero = arguments()
    receiving = """P RECEIVE { r }  3 4 r LEFT PANEL@ DROP  r LEFT r RIGHT MULTIPLY SETTLE  r RELEASE
        I 2 = IF  0 0 0 Y[]STORE  ELSE  DROP  THEN"""
    result = sanitized(kernel(stores(), receiving, laps=5), x, y, zero)
    assert not result.findings
    assert np.array_equal(y[0], x[0] @ np.arange(256).reshape(16, 16))
    assert (result.counts.arrays["RIGHT"].stores, result.counts.arrays["LEFT"].loads) == (5 * 256, 5 * 128)


@pytest.mark.sampled(one_in=3)
@pytest.mark.parametrize(
    ("filling", "grid", "array"),
    [
        (LOADS, 2, "Y"),
        (LOADS + " TID-X 77 = IF  1.0 0 0 0 X[]!  THEN", 1, "X"),
        (stores() + " TID-X 77 = IF  1.0 0 0 s RIGHT PANEL!  THEN", 1, "RIGHT"),
    ],
    ids=["two blocks store", "a store beside a load", "two threads store an element"],
)
def test_the_sanitizer_finds_a_race(filling, grid, array):
    findings = sanitized(kernel(filling), grid=grid).findings
    assert [(each.code, each.array) for each in findings] == [("data-race", array)]


@pytest.mark.sweep
def test_the_sanitizer_finds_a_load_of_unwritten_memory():
    findings = sanitized(kernel(), wf.empty((2, 64, 16), "f32", device="cpu"), *arguments()[1:]).findings
    assert [(each.code, each.array) for each in findings] == [("uninitialized-read", "X")] * 2
