"""The CPU's code differs with the processor. It runs with features switched off, and is generated for the others."""

import ctypes
import mmap
import operator
import re
import sys

import numpy as np
import pytest

import warpforth as wf
from tests.kernels.test_random_programs import contents, reference
from tests.oracle.generator import generate
from tests.support import EXAMPLES, ROOT, compile_leniently, header
from warpforth.backends.cpu import compiler, jit, thread_pool
from warpforth.backends.cpu import processor as processors
from warpforth.backends.cpu.abi.thread_pool import WORKER_LOOP
from warpforth.backends.cpu.options import Options
from warpforth.backends.cpu.processor import Processor
from warpforth.backends.llvm import toolchain
from warpforth.frontend.program.checker import analyse
from warpforth.lowering import lower

FOREIGN = {
    "arm": Processor("generic", "+neon,+fp-armv8", "aarch64-unknown-linux-gnu"),
    "apple": Processor("apple-m1", "", "arm64-apple-macosx14.0.0"),
    "avx512": Processor("x86-64-v4", "+avx2,+f16c,+avx512f,+avx512bw", "x86_64-unknown-linux-gnu"),
}


@pytest.mark.sampled(one_in=5)
@pytest.mark.parametrize("seed", range(100, 104))
def test_random_programs_agree_with_the_reference(processor, seed):
    program = generate(seed)
    compile_leniently(program.source, fma=False).launch(program.args, device="cpu")
    assert contents(program.args) == reference(seed)


def between_guard_pages(values):
    """A page of them, so that touching an idle lane's element beyond either end crashes."""
    pages = np.frombuffer(mmap.mmap(-1, 3 * mmap.PAGESIZE), values.dtype).reshape(3, -1)
    for guard in pages[::2]:
        assert ctypes.CDLL(None).mprotect(ctypes.c_void_p(guard.ctypes.data), mmap.PAGESIZE, 0) == 0
    pages[1] = np.resize(values, pages.shape[1])
    return pages[1]


PATTERNS = {
    "contiguous": ("TID-Y 16 * TID-X +", lambda y, x: 16 * y + x),
    "one for each row": ("TID-Y 9 *", lambda y, x: 9 * y),
    "strided": ("TID-Y 16 * TID-X + -3 *", lambda y, x: -3 * (16 * y + x)),
    "scattered": ("TID-Y 16 * TID-X + 5 XOR", lambda y, x: (16 * y + x) ^ 5),
}


@pytest.mark.sampled(one_in=2)
@pytest.mark.skipif(sys.platform == "win32", reason="needs mprotect")
@pytest.mark.parametrize("pattern", PATTERNS)
@pytest.mark.parametrize(("element", "dtype"), [("u8", np.uint8), ("i32", np.int32)])
@pytest.mark.parametrize("address", ["X SWAP []+", "X[]"])
def test_at_an_arrays_edge_only_active_lanes_move_or_fault(processor, pattern, element, dtype, address):
    code, step = PATTERNS[pattern]
    kernel = wf.compile(f"""\\! kernel edge
        \\! param X {element}[N]
        \\! param OUT i64[4,16]
        \\! param N i64
        \\! param START i64
        \\! param LOW i64
        \\! param HIGH i64
        \\! block 16 4
        {code} START + {{ i }}
        i LOW >=  i HIGH < AND IF  i {address} DUP []@ TID-Y TID-X OUT[]!  0 SWAP []!  THEN""")
    x = between_guard_pages(np.arange(1, 252, dtype=dtype))
    n, before, steps = len(x), x.copy(), step(*np.indices((4, 16)))
    for start in (-21, -9, -1, 0, 20, n - 27, n - 9, n - 1, n + 9):
        index, out, x[:] = steps + start, np.full((4, 16), -1), before
        is_inside = (index >= 0) & (index < n)
        kernel(x, out, n, start, 0, n)
        assert np.array_equal(out, np.where(is_inside, before.astype(int)[index % n], -1))
        assert np.array_equal(np.flatnonzero(x == 0), np.unique(index[is_inside]))
        if (is_wrong := (index == -1) | (index == n)).any():
            with pytest.raises(wf.KernelFault) as caught:
                kernel(x, out, n, start, -1, n + 1)
            row, column = np.argwhere(is_wrong)[0]
            assert (caught.value.thread, caught.value.index) == ((column, row, 0), index[row, column])


@pytest.mark.parametrize(("block", "stride"), [((32, 1), 1), ((8, 4), -3), ((16, 2), 1000), ((20, 1), 1)])
def test_comparing_a_threads_index_with_any_scalar(processor, block, stride):
    tests = {"<": operator.lt, "<=": operator.le, ">": operator.gt, ">=": operator.ge, "=": operator.eq}
    args = {"OUT": np.zeros((len(tests), *block[::-1]), np.int64), "AT": 0}
    place = "BDIM-Y * TID-Y + BDIM-X * TID-X + CELLS OUT + !"
    code = (f"TID-X {stride} * TID-Y 7 * + AT {word} {n} {place}" for n, word in enumerate(tests))
    kernel = wf.compile(header(args) + "\n".join(code))
    y, x = np.indices(block[::-1])
    for at in (-(2**63), -(2**32), -22, -1, 0, 1, 7, 31, 32, 256, 15_007, 2**32, 2**61, 2**63 - 1):
        kernel.launch(args | {"AT": at}, block=block)
        assert np.array_equal(-args["OUT"], [test(stride * x + 7 * y, at) for test in tests.values()]), at


@pytest.mark.parametrize(("word", "oracle"), [("FEXP", np.exp), ("FEXP2", np.exp2)])
@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_exponentials_over_the_whole_range(processor, word, oracle, dtype):
    info, random = np.finfo(dtype), np.random.default_rng(0)
    reach = 1.1 * (info.maxexp + info.nmant)
    edges = [0, -0.0, np.inf, -np.inf, np.nan, info.max, info.min, info.smallest_subnormal]
    x = np.concatenate([random.uniform(-reach, reach, 2**17), random.normal(size=2**15), edges * 32]).astype(dtype)
    args = {"X": x.copy()}
    source = header(args, f"precision f{info.bits}") + f"X GLOBAL-ID []+ DUP []@ {word} SWAP []!"
    wf.compile(source).launch(args, grid=len(x) // 256, block=256)
    with np.errstate(all="ignore"):
        expected = oracle(x.astype(np.longdouble)).astype(dtype)
    is_finite = np.isfinite(expected)
    np.testing.assert_array_max_ulp(args["X"][is_finite], expected[is_finite], 2)
    np.testing.assert_array_equal(args["X"][~is_finite], expected[~is_finite])


def assembly(module, processor):
    machine = jit.target_machine(processor, 2)
    with toolchain.parsed(str(module), machine) as (parsed, _):
        toolchain.optimise(parsed, machine, 2)
        text = machine.emit_assembly(parsed)
    # A helper of the compiler's runtime, such as `__truncsfbf2`, may be absent from the process.
    assert re.findall(r"\b___?(?!literal)[a-z]+[0-9]\b", text) == []
    return text


def assembly_of(source, block, processor):
    emitted = compiler.emit(lower(analyse(source).leniently()), Options("kernel.forth", block, processor))
    return assembly(emitted.module, processor)


@pytest.mark.sweep
@pytest.mark.parametrize(("name", "fused"), [("arm", "fmla"), ("apple", "fmla"), ("avx512", "vfmadd")])
def test_code_is_generated_for_other_processors(name, fused):
    processor = FOREIGN[name]
    assert fused in assembly_of((ROOT / "examples/matmul.forth").read_text(), (16, 16, 1), processor)
    assert WORKER_LOOP in assembly(thread_pool.build(processor.triple), processor)
    for program in map(generate, (101, 102)):
        assembly_of(program.source, program.block, processor)


@pytest.mark.sampled(one_in=2)
@pytest.mark.parametrize("example", EXAMPLES, ids=lambda path: path.stem)
def test_the_examples_use_arms_vectors(example):
    block = lower(analyse(example.read_text())).block or (32, 2, 1)
    assert re.search(r"\b(v\d+\.\d+[bhsd]|q\d+)\b", assembly_of(example.read_text(), block, FOREIGN["arm"]))


@pytest.mark.parametrize(
    ("setting", "features", "expected"),
    [
        ("", "+avx2,+avx512f", "+avx512f"),
        (" AVX2", "+avx2,+avx512f", "+fma"),
        ("avx2", "+sse2,-avx2", "is avx2, which this processor does not have"),
        ("sse9", "+avx2", "is native or avx2, not 'sse9'"),
    ],
)
def test_the_environment_may_hold_the_code_to_avx2(monkeypatch, setting, features, expected):
    monkeypatch.setenv("WARPFORTH_SIMD", setting)
    monkeypatch.setattr(processors, "native", lambda: Processor("some", features))
    if expected.startswith("+"):
        found = processors.host.__wrapped__().features.split(",")
        assert expected in found and ("+avx512f" in found) == (not setting)
    else:
        with pytest.raises(wf.ArgumentError, match=f"WARPFORTH_SIMD {expected}"):
            processors.host.__wrapped__()


@pytest.mark.sampled(one_in=3)
def test_an_idle_lanes_wild_index_into_a_large_array_is_not_followed(processor):
    x, y = between_guard_pages(np.arange(1000, dtype=np.float32)), np.zeros(40, np.float32)
    indices = np.where(np.arange(40) % 3, np.arange(40) * 25, -(2**40))
    source = """
        \\! kernel lookup
        \\! param X f32[]
        \\! param INDICES i64[]
        \\! param Y f32[]
        \\! block 40
        TID-X INDICES[]@ { index }  index 0 >= IF index X[]@ TID-X Y[]! THEN
    """
    kernel = compile_leniently(source)
    kernel(x, indices, y, device="cpu")
    np.testing.assert_array_equal(y, np.maximum(indices, 0))
    indices[35] = x.size
    with pytest.raises(wf.KernelFault, match=r"thread \(35, 0, 0\)"):
        kernel(x, indices, y, device="cpu")


@pytest.mark.sampled(one_in=3)
@pytest.mark.parametrize(("precision", "dtype"), [("f32", np.float32), ("f64", np.float64)])
def test_extremes_order_the_zeros_and_keep_nans(processor, precision, dtype):
    ordered = np.array([-np.inf, -1, -0.0, 0.0, 1e-40, 2, np.inf, np.nan], dtype)
    left, right = np.indices((8, 8)).reshape(2, -1)
    args = {"A": ordered[left], "B": ordered[right], "LOW": np.zeros(64, dtype), "HIGH": np.zeros(64, dtype)}
    code = "TID-X A[]@ TID-X B[]@  2DUP FMIN TID-X LOW[]!  FMAX TID-X HIGH[]!"
    compile_leniently(header(args, f"precision {precision}", "block 64") + code).launch(args, device="cpu")
    highest = np.maximum(left, right)
    assert args["HIGH"].tobytes() == ordered[highest].tobytes()
    assert args["LOW"].tobytes() == ordered[np.where(highest == 7, 7, np.minimum(left, right))].tobytes()
