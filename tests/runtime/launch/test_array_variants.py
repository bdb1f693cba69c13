"""A launch on a GPU joins accesses only in aligned arrays, and has read-only loads only of what nothing writes.

The stand-in faults on a misaligned access, and on `ld.global.nc` of a byte that the launch writes.
"""

import numpy as np
import pytest

import warpforth as wf
from tests import standin
from tests.support import directives, flaws, instructions
from warpforth.backends.nvptx import toolkit
from warpforth.ops import executor
from warpforth.ops.pointwise.binary import RESIDUAL_ADD

HEADER = """\\! kernel runs
\\! precision f32
\\! param X f32[N]
\\! param Y f32[N]
\\! param N i32
\\! grid N 128 CEIL/
\\! block 32
GLOBAL-ID 4 * { first }
"""
RUNS = HEADER + "first 4 + N <= IF  first 4 + first DO  I X[]@ 2.0 F*  I Y[]@ F+  I Y[]!  LOOP  THEN"
THREE_OF_FOUR = HEADER + "first 3 + N <= IF  3 0 DO  first I + X[]@  first I + Y[]!  LOOP  THEN"
WIDE = ["ld.global.nc.v4.b32", "ld.global.v4.b32", "st.global.v4.b32"]


def aligned(length):
    room = np.arange(length + 4, dtype=np.float32)
    return room[-room.ctypes.data % 16 // 4 :][:length]


def global_accesses(ptx):
    return sorted({name for name in instructions(ptx) if name.startswith(("ld.global", "st.global"))})


def test_the_variant_follows_the_arrays_addresses():
    kernel, memory = wf.compile(RUNS), aligned(64)

    def accesses(x, y):
        return global_accesses(kernel.ptx(args={"X": memory[x : x + 16], "Y": memory[y : y + 16]}))

    assert accesses(0, 16) == accesses(16, 0) == WIDE
    assert accesses(1, 20) == accesses(0, 18) == ["ld.global.b32", "ld.global.nc.b32", "st.global.b32"]
    for x, y in (0, 0), (0, 12), (12, 0), (1, 16), (15, 0):
        assert not any(".nc" in name for name in accesses(x, y))
    assert global_accesses(kernel.ptx()) == ["ld.global.b32", "st.global.b32"]


def test_the_machine_code_has_wide_and_read_only_accesses():
    ptx = wf.compile(RUNS).ptx("sm_90", {"X": aligned(16), "Y": aligned(16)})
    words = toolkit.disassemble(toolkit.assemble(ptx, "sm_90").cubin).split()
    accesses = sorted(word for word in words if word.startswith(("LDG", "STG")))
    assert accesses == ["LDG.E.128", "LDG.E.128.CONSTANT", "STG.E.128"]
    assert "// Launch with 'Y' aligned to 16 bytes\n// Launch with 'X' apart from every written array\n" in ptx


@pytest.mark.parametrize("is_on_host", [True, False])
def test_one_kernel_serves_arrays_anywhere(cuda, is_on_host):
    kernel, expected = wf.compile(RUNS), aligned(64)
    memory = aligned(64) if is_on_host else wf.to_device(expected, cuda)
    memory_of = (lambda: memory) if is_on_host else memory.numpy
    if is_on_host:
        memory[:] = expected
    for x, y in (0, 16), (16, 16), (32, 16), (1, 17), (17, 17), (3, 32), (0, 16):
        kernel(memory[x : x + 16], memory[y : y + 16], device=cuda)
        expected[y : y + 16] += 2 * expected[x : x + 16]
        assert memory_of().tolist() == expected.tolist()


def test_a_thread_reads_its_own_store_through_another_param(device):
    kernel = wf.compile(HEADER + "first N < IF  first X[]@ 1.0 F+ first Y[]!  first X[]@ first 1+ Y[]!  THEN")
    x, y = (wf.to_device(np.zeros(4, np.float32), device) for _ in range(2))
    kernel(x, y)
    with wf.record() as step:
        kernel(x, x)
    step.replay()
    assert (y.numpy().tolist(), x.numpy().tolist()) == ([1, 0, 0, 0], [2, 2, 0, 0])


@pytest.mark.standin
def test_a_capture_keeps_the_variant_of_each_launch():
    kernel, x, y = wf.compile(RUNS), *(wf.to_device(np.ones(4, np.float32), "cuda") for _ in range(2))
    with standin.capturing() as graph:
        kernel(x, y, stream=graph.stream)
        kernel(y, y, stream=graph.stream)
    graph.replay()
    assert y.numpy().tolist() == [9] * 4


def test_a_joined_load_uses_no_byte_past_the_end(cuda):
    kernel, x = wf.compile(THREE_OF_FOUR), np.arange(1, 8, dtype=np.float32)
    arrays = [wf.to_device(each, cuda) for each in (x, np.zeros_like(x))]
    assert flaws(kernel.ptx(args={"X": aligned(7), "Y": aligned(7)})) == set()
    kernel(*arrays)
    assert arrays[1].numpy().tolist() == [1, 2, 3, 0, 5, 6, 7]


@pytest.mark.parametrize(
    ("before", "is_read_only"),
    [
        ("1 FLAG ATOMIC+ DROP", True),
        ("BEGIN FLAG ATOMIC@ UNTIL", False),
        ("BEGIN 0 1 FLAG ATOMIC-CAS 0= UNTIL", False),
        ("FENCE", False),
        ("0.0  TID-X IF X ELSE Y THEN  []!", False),
    ],
)
def test_no_load_is_read_only_if_the_array_may_change(before, is_read_only):
    header = HEADER.replace("\\! grid", "\\! param FLAG i32[1]\n\\! grid")
    kernel = wf.compile(f"{header}0 0 FLAG[]!  {before}  first X[]@  first Y[]!")
    ptx = kernel.ptx(args={"X": aligned(16), "Y": aligned(16), "FLAG": np.zeros(1, np.int32)})
    assert ("ld.global.nc" in ptx) == is_read_only


def test_a_written_array_is_read_again_after_a_barrier(cuda):
    source = (
        HEADER + "TID-X X[]@ TID-X Y[]!  BARRIER  TID-X 0= IF 7.0 1 Y[]! THEN  BARRIER  TID-X Y[]@ 1.0 F+ TID-X Y[]!"
    )
    x, y = np.zeros((2, 32), np.float32)
    wf.compile(source)(x, y, device=cuda)
    assert y.tolist() == [1, 8] + [1] * 30


def test_alignment_makes_no_variant_of_a_kernel_with_nothing_to_join():
    kernel, memory = wf.compile(HEADER + "first X[]@  first Y[]@ F+  first Y[]!"), aligned(64)
    assert len({kernel.ptx(args={"X": memory[n : n + 8], "Y": memory[32:40]}) for n in range(4)}) == 1


@pytest.mark.standin
def test_a_prepared_call_in_place_has_code_of_its_own():
    x, y, calls = *(wf.to_device(np.ones(4, np.float32), "cuda") for _ in range(2)), []
    for out in (wf.empty(4, np.float32, device="cuda"), x):
        executor.run(RESIDUAL_ADD, {"a": x, "b": y}, {}, out, None, calls.append)
    apart, in_place = (call.launches[0] for call in calls)
    assert apart.launcher is not in_place.launcher
    in_place.launcher.launch_in_order(in_place.arguments, None)
    assert x.numpy().tolist() == [3] * 4


@pytest.mark.parametrize(("pairs", "is_read_only"), [(16, True), (17, False)])
def test_a_launch_compares_only_so_many_addresses(pairs, is_read_only):
    names = [f"{kind}{n}" for n in range(pairs) for kind in "XY"]
    header = directives("kernel copies", "block 1", *(f"param {name} f64[1]" for name in names))
    kernel = wf.compile(header + " ".join(f"0 X{n}[]@ 0 Y{n}[]!" for n in range(pairs)))
    assert ("ld.global.nc" in kernel.ptx(args=list(np.zeros((2 * pairs, 1))))) == is_read_only
