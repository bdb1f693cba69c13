"""Atomic updates, fences and spinning."""

import numpy as np
import pytest
from ml_dtypes import bfloat16

from tests.standin.harness import compile_cuda, ptx_kernel, run
from tests.standin.samples import assert_same, floats, integers
from tests.standin.test_llvm import DTYPES, to_ptx

pytestmark = [pytest.mark.standin, pytest.mark.usefixtures("context")]


def unsigned(x):
    return x.view(f"u{x.itemsize}")


INTEGER_UPDATES = {
    "add": np.add,
    "sub": np.subtract,
    "and": np.bitwise_and,
    "or": np.bitwise_or,
    "xor": np.bitwise_xor,
    "min": np.minimum,
    "max": np.maximum,
    "xchg": lambda a, b: b,
    "umin": lambda a, b: np.where(unsigned(a) < unsigned(b), a, b),
    "umax": lambda a, b: np.where(unsigned(a) > unsigned(b), a, b),
    "uinc_wrap": lambda a, b: np.where(unsigned(a) >= unsigned(b), 0, a + 1),
    "udec_wrap": lambda a, b: np.where((a == 0) | (unsigned(a) > unsigned(b)), b, a - 1),
}


def all_pairs(values):
    return (grid.flatten() for grid in np.meshgrid(values, values))


def update(instruction: str, t: str, a, b, space: str = "global", target: str = "sm_90") -> np.ndarray:
    """Applies LLVM's `instruction`, on CELL and %b, to each element of `a`. It must yield the old value."""
    cell = {
        "global": "ptr addrspace(1) %global",
        "shared": "ptr addrspace(3) %shared",
        "generic": "ptr %generic",
    }[space]
    ir = f"""@tile = internal addrspace(3) global [1024 x {t}] undef, align 8
    define ptx_kernel void @k(ptr %a.all, ptr %b.all, i1 %is.shared) {{
        %i = call i32 @llvm.nvvm.read.ptx.sreg.tid.x()
        %a.at = getelementptr {t}, ptr %a.all, i32 %i
        %b.at = getelementptr {t}, ptr %b.all, i32 %i
        %global = addrspacecast ptr %a.at to ptr addrspace(1)
        %shared = getelementptr {t}, ptr addrspace(3) @tile, i32 %i
        %window = addrspacecast ptr addrspace(3) %shared to ptr
        %generic = select i1 %is.shared, ptr %window, ptr %a.at
        %a = load {t}, ptr %a.at
        %b = load {t}, ptr %b.at
        store {t} %a, {cell}
        {instruction.replace("CELL", cell)}
        %new = load {t}, {cell}
        store {t} %new, ptr %a.at
        store {t} %old, ptr %b.at
        ret void
    }}"""
    padding = -len(a) % 4  # LLVM updates a narrow element through the whole word that holds it
    new, old = (np.concatenate([x, x[:padding]])[:1024] for x in (a, b))
    run(to_ptx(ir, target), new, old, np.uint8(1), block=(len(new),))
    assert_same(old[: len(a)], a, instruction)
    return new[: len(a)]


@pytest.mark.parametrize("space", ["global", "shared", "generic"])
@pytest.mark.parametrize("t", ["i8", "i16", "i32", "i64"])
def test_integer_updates(t, space):
    a, b = all_pairs(integers(DTYPES[t])[::2])
    for name, function in INTEGER_UPDATES.items():
        assert_same(update(f"%old = atomicrmw {name} CELL, {t} %b monotonic", t, a, b, space), function(a, b), name)


@pytest.mark.parametrize("target", ["sm_75", "sm_90"])
@pytest.mark.parametrize("t", ["half", "bfloat", "float", "double"])
def test_float_updates(t, target):
    a, b = all_pairs(floats(DTYPES[t])[1::2])
    with np.errstate(all="ignore"):
        for name, expected in [("fadd", a + b), ("fmax", np.fmax(a, b))]:
            instruction = f"%old = atomicrmw {name} CELL, {t} %b seq_cst"
            assert_same(update(instruction, t, a, b, "shared", target), expected, name)


@pytest.mark.parametrize("ordering", ["monotonic", "acquire", "release", "acq_rel", "seq_cst"])
@pytest.mark.parametrize("scope", ["", 'syncscope("block")', 'syncscope("cluster")', 'syncscope("device")'])
def test_compare_and_swap_and_fences_in_every_ordering_and_scope(ordering, scope):
    a, b = all_pairs(np.int32([0, 1, -1]))
    loading = {"release": "monotonic", "acq_rel": "acquire"}.get(ordering, ordering)
    storing = {"acquire": "monotonic", "acq_rel": "release"}.get(ordering, ordering)
    code = f"""%seen = load atomic i32, CELL {scope} {loading}, align 4
        store atomic i32 %seen, CELL {scope} {storing}, align 4
        {"" if ordering == "monotonic" else f"fence {scope} {ordering}"}
        %pair = cmpxchg CELL, i32 %b, i32 7 {scope} {ordering} monotonic
        %old = extractvalue {{i32, i1}} %pair, 0"""
    assert_same(update(code, "i32", a, b), np.where(a == b, 7, a))


@pytest.mark.parametrize(("name", "dtype"), [("f16x2", np.float16), ("bf16x2", bfloat16)])
def test_pairs_of_halves(name, dtype):
    cells = np.array([1, -2, 0.5, 0.25], dtype)
    run(ptx_kernel(f"ld.b32 %r1, [%rd0+4]; red.global.add.noftz.{name} [%rd0], %r1;"), cells, block=(10,))
    assert cells.tolist() == [6, 0.5, 0.5, 0.25]


def test_only_global_memory_flushes_subnormal_sums():
    source = """extern "C" __global__ void k(float* out, int one) {
        __shared__ float cell;
        cell = 0;
        float* places[] = {out, &cell, out + 1};
        for (int i = 0; i < 3; i++) atomicAdd(places[i * one], 1e-40f);
        out[2] = cell;
    }"""
    out = np.float32([0, 1e-39, 0])
    run(compile_cuda(source), out, np.int32(1))
    assert_same(out, np.float32([0, 0, 1e-40]))


def test_every_thread_draws_its_own_ticket():
    source = """extern "C" __global__ void k(int* next, int* owners) {
        owners[atomicAdd(next, 1)] = blockIdx.x * blockDim.x + threadIdx.x;
        __threadfence_block(), __threadfence(), __threadfence_system();
    }"""
    drawn, owners = np.zeros(1, np.int32), np.zeros(300, np.int32)
    run(compile_cuda(source), drawn, owners, grid=(3,), block=(100,))
    assert sorted(owners) == list(range(drawn[0])) != owners.tolist()


def test_a_compare_and_swap_can_lose_a_race():
    source = """extern "C" __global__ void k(int* out) {
        for (int seen = out[0], old; (old = atomicCAS(out, seen, seen + 1)) != seen; seen = old) atomicAdd(out + 1, 1);
    }"""
    out = np.zeros(2, np.int32)
    run(compile_cuda(source), out, block=(64,))
    assert out[0] == 64
    assert out[1] > 0


@pytest.mark.parametrize(
    "read", ["*(volatile int*)&turn", "atomicAdd(&turn, 0)", "atomicCAS(&turn, -1, -1)", "acquire(&turn)"]
)
def test_threads_that_spin_take_turns(read):
    source = f"""__device__ int acquire(int* at) {{
        int value;
        asm volatile("ld.acquire.cta.b32 %0, [%1];" : "=r"(value) : "l"(at) : "memory");
        return value;
    }}
    extern "C" __global__ void k(volatile int* order) {{
        __shared__ int turn;
        turn = 0;
        __syncthreads();
        int mine = threadIdx.x * 37 % 128;
        while ({read} != mine) {{}}
        order[order[128]++] = mine;
        atomicExch(&turn, mine + 1);
    }}"""
    order = np.zeros(129, np.int32)
    run(compile_cuda(source), order, block=(128,))
    assert order.tolist() == list(range(129))
