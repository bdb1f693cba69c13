"""Arrays that know their element type, their space and their dimensions."""

import mmap

import numpy as np
import pytest

import warpforth as wf
from tests.kernels.elements import INTEGERS, awkward_floats, small, stored
from tests.support import FLOAT_TYPES, TYPES, assert_same, directives, flaws, instructions, shaped_header


@pytest.mark.sampled(one_in=2)
@pytest.mark.parametrize("precision", ["f64", "f32"])
@pytest.mark.parametrize("name", TYPES)
def test_stores_round_once_and_loads_widen_in_every_space(launch, name, precision):
    values = awkward_floats() if name in FLOAT_TYPES else np.array(INTEGERS)
    n = len(values)
    args = {"V": values, "G": np.zeros(n, TYPES[name]), "OUT": np.zeros((3, n), values.dtype)}
    head = shaped_header(args, f"precision {precision}", f"shared S {name}[{n}]", f"private P {name}[3]")
    code = f"""TID-X V[]@ {{ x }}  x TID-X G[]!  x TID-X S[]!  x 1 P[]!  BARRIER
        {n - 1} TID-X - {{ other }}  other G[]@ 0 other OUT[]!  other S[]@ 1 other OUT[]!  1 P[]@ 2 TID-X OUT[]!"""
    launch(head + code, args, block=n)
    expected = stored(stored(values, precision) if name in FLOAT_TYPES else values, name)
    assert_same(args["G"], expected)
    assert_same(args["OUT"], [expected] * 3)


@pytest.mark.sampled(one_in=2)
@pytest.mark.parametrize("precision", ["f64", "f32"])
@pytest.mark.parametrize("name", ["f16", "bf16", "f32"])
def test_constants_are_stored_as_run_time_values_are(launch, name, precision):
    values = stored(awkward_floats(), precision)
    values = values[np.isfinite(values)].astype(np.float64)
    args = {"G": np.zeros(len(values), TYPES[name])}
    code = "\n".join(f"{value!r} {n} G[]!" for n, value in enumerate(values.tolist()))
    launch(shaped_header(args, f"precision {precision}") + code, args)
    assert_same(args["G"], stored(values, name))


@pytest.mark.parametrize("precision", ["f64", "f32"])
def test_one_word_serves_every_array(launch, precision):
    args = {f"X{name}": small(name, 10) for name in TYPES}
    before = {key: array.astype(np.int64) for key, array in args.items()}
    spaces = [f"{space} {space[0]}{name} {name}[{n}]" for name in TYPES for space, n in (("shared", 5), ("private", 2))]
    code = """: copy ( from to -- )  SWAP []@ SWAP []! ;
        : double ( addr -- )  DUP []@ SWAP +! ;
        : relay { global near own -- }
          global TID-X []+  near TID-X []+  copy   near TID-X []+ double
          near TID-X []+  own 2 []+ -1 []+  copy   own 1 []+ double
          own 1 []+ []@  global 10 []+ TID-X 5 - []+  +! ;
    """
    code += "\n".join(f"X{name} s{name} p{name} relay" for name in TYPES)
    launch(shaped_header(args, f"precision {precision}", *spaces) + code, args, block=5)
    for name in TYPES:
        low, high = np.split(before[f"X{name}"], 2)
        assert_same(args[f"X{name}"], stored([*low, *(high + 4 * low)], name), name)


@pytest.mark.sampled(one_in=2)
@pytest.mark.parametrize("name", ["u8", "i32", "f16", "f64"])
@pytest.mark.parametrize("space", ["param", "shared"])
def test_two_buffers_swap_in_a_loop(launch, name, space):
    args = {"X": small(name, 40), "STEPS": 3}
    expected = np.roll(args["X"], -3)
    head = shaped_header(args, f"{space} A {name}[40]", f"{space} B {name}[40]")
    code = """TID-X X[]@ TID-X A[]!
        A B  STEPS 0 DO  BARRIER  OVER TID-X 1+ 40 MOD []+ []@  OVER TID-X []+ []!  SWAP  LOOP
        DROP TID-X []+ []@ TID-X X[]!"""
    launch(head + code, args | ({"A": small(name, 40), "B": small(name, 40)} if space == "param" else {}), block=40)
    assert_same(args["X"], expected)


SPELLINGS = {
    "i8": "I8! I8@ SI8! SI8@",
    "i16": "I16! I16@ SI16! SI16@",
    "i32": "I32! I32@ SI32! SI32@",
    "i64": "! @ S! S@",
    "f16": "HF! HF@ SHF! SHF@",
    "bf16": "BF! BF@ SBF! SBF@",
    "f32": "F32! F32@ SF32! SF32@",
    "f64": "F! F@ SF! SF@",
}


@pytest.mark.parametrize("name", SPELLINGS)
def test_spelt_accesses_convert_under_single_precision(launch, name):
    store, load, shared_store, shared_load = SPELLINGS[name].split()
    values = stored(awkward_floats(), "f32") if name in FLOAT_TYPES else np.array(INTEGERS)
    n = len(values)
    args = {"V": values, "G": np.zeros(n, TYPES[name]), "OUT": np.zeros((3, n), values.dtype)}
    head = shaped_header(args, "precision f32", f"shared S {name}[{n}]", f"private P {name}")
    code = f"""TID-X V[]@ {{ x }}  x TID-X G[] {store}  x TID-X S[] {shared_store}  x P {store}  BARRIER
        TID-X G[] {load} 0 TID-X OUT[]!  TID-X S[] {shared_load} 1 TID-X OUT[]!  P {load} 2 TID-X OUT[]!"""
    launch(head + code, args, block=n)
    assert_same(args["OUT"], [stored(values, name)] * 3)


@pytest.mark.parametrize("precision", ["f64", "f32"])
def test_scalars_of_every_type(launch, precision):
    args = {"A": np.int32(-(2**31)), "F": np.float32(0.1), "B": 2**40, "D": 0.1, "C": np.int32(2**31 - 1)}
    args |= {"INTS": np.zeros(4, np.int64), "FLOATS": np.zeros(2)}
    code = "A 1- 0 INTS[]!  B 1 INTS[]!  C 1+ 2 INTS[]!  A C * 3 INTS[]!  F 0 FLOATS[]!  D 1 FLOATS[]!"
    launch(shaped_header(args, f"precision {precision}") + code, args)
    assert args["INTS"].tolist() == [-(2**31) - 1, 2**40, 2**31, -(2**31) * (2**31 - 1)]
    assert args["FLOATS"].tolist() == [float(np.float32(0.1)), float(TYPES[precision](0.1))]


@pytest.mark.parametrize("scalar", ["i32", "i64"])
def test_dimensions_are_row_major(launch, scalar):
    x, y = small("i16", (3, 5, 7)), np.zeros((7, 3, 5), np.int16)
    head = directives("kernel k", "const B 5", "param X i16[A,B,C]", "param Y i16[C,A,B]", f"param A {scalar}")
    head += directives(f"param C {scalar}", "grid A", "block C B")
    launch(head + "BID-X TID-Y TID-X X[]@  TID-X BID-X TID-Y Y[]!", [x, y])
    assert_same(y, x.transpose(2, 0, 1))


def test_eight_dimensions(launch):
    args = {"X": np.arange(2**8).reshape((2,) * 8), "Y": np.zeros(256, np.int64)}
    launch(
        shaped_header(args) + " ".join(f"TID-X {n} RSHIFT 1 AND" for n in range(8)) + " X[]@ TID-X Y[]!",
        args,
        block=256,
    )
    assert_same(args["Y"], args["X"].T.ravel())


@pytest.mark.parametrize("length", [0, 1, 70])
def test_any_length_and_none(launch, length):
    head = directives("kernel k", "const M 1", "param X i32[N]", "param Y i32[]", "param Z f32[M,N]", "param N i32")
    head += directives("shared S i32[M]", "private P i32[M]", "block 32")
    x, y = small("i32", length), np.zeros(length, np.int32)
    code = "N TID-X +DO  I X[]@ N + I Y[]!  BDIM-X +LOOP  M 0 +DO  I P[]@ I S[]!  LOOP"
    launch(head + code, [x, y, np.zeros((0, length), np.float32)])
    assert_same(y, x + length)


def test_indices_past_two_to_the_31():
    """Only the pages that are touched cost memory. A copy to a GPU would touch them all."""
    rows, columns = 5, 2**30 + 3
    big = np.frombuffer(mmap.mmap(-1, rows * columns), np.uint8)
    wf.compile(HUGE).launch([big.reshape(rows, columns), big], device="cpu")
    places = np.arange(1, rows + 1) * columns - 1
    assert (big[places].tolist(), big[places - 1].tolist()) == ([1, 2, 3, 4, 5], [11, 12, 13, 14, 15])


HUGE = directives("kernel k", "param X u8[R,C]", "param FLAT u8[]", "param R i32", "param C i32", "block R")
HUGE += "TID-X 1+  TID-X C 1- X[]!   TID-X 1+ C * 1- { last }  last FLAT[]@ 10 +  last 1- FLAT[]!"


def test_indices_past_two_to_the_31_on_a_gpu(cuda):
    from cuda.bindings import driver

    def done(outcome):
        assert outcome[0] == driver.CUresult.CUDA_SUCCESS
        return outcome[-1]

    class OnDevice:
        def __init__(self, *shape):
            self.__cuda_array_interface__ = {"version": 3, "typestr": "|u1", "shape": shape, "data": (start, False)}

    rows, columns, found = 5, 2**30 + 3, np.zeros((5, 2), np.uint8)
    done(driver.cuInit(0))
    done(driver.cuCtxPushCurrent(done(driver.cuDevicePrimaryCtxRetain(0))))
    start = int(done(driver.cuMemAlloc(rows * columns)))
    try:
        wf.compile(HUGE).launch([OnDevice(rows, columns), OnDevice(rows * columns)], device=cuda, timeout=60)
        for row in range(rows):
            done(driver.cuMemcpyDtoH(found[row].ctypes.data, start + (row + 1) * columns - 2, 2))
    finally:
        driver.cuMemFree(start)
        driver.cuCtxPopCurrent()
        driver.cuDevicePrimaryCtxRelease(0)
    assert found.T.tolist() == [[11, 12, 13, 14, 15], [1, 2, 3, 4, 5]]


@pytest.mark.parametrize("indices", ["0 N", "N 2 - -1", "N 1- 0", "0 N 1 32 LSHIFT + 1-", "N 63 LSHIFT 0"])
def test_the_cpu_checks_each_index_even_if_nothing_is_loaded(indices):
    kernel = wf.compile(
        directives("kernel k", "param X f32[M,N]", "param M i64", "param N i64") + f": at X[] ;  {indices} at DROP"
    )
    with pytest.raises(wf.KernelFault) as caught:
        kernel(np.zeros((2, 3), np.float32))
    assert (caught.value.code, caught.value.array, caught.value.line) == ("out-of-bounds", "X", 5)


WIDE = [(name, n) for name in TYPES for n in (2, 4, 8) if n * np.dtype(TYPES[name]).itemsize <= 16]


@pytest.mark.sampled(one_in=2)
@pytest.mark.parametrize(("name", "n"), WIDE)
def test_wide_access_is_one_instruction(launch, name, n):
    load, store = {2: ("[]2@", "[]2!"), 4: ("[]4@", "[]4!"), 8: ("[]8@", "[]8!")}[n]
    args = {
        "X": small(name, (37, n)),
        "Y": small(name, (37, n), 1),
        "TOP": np.zeros(37, np.float64 if name in FLOAT_TYPES else np.int64),
    }
    precision = "f32" if n > 2 else "f64"
    head = shaped_header(
        args, f"precision {precision}", "shared ODD u8[3]", f"shared S {name}[37,{n}]", f"private P {name}[2,{n}]"
    )
    code = f"""1 ODD C!  TID-X 0 X[] {load}  DUP TID-X TOP[]!  {n - 1} ROLL  TID-X 0 S[] {store}  BARRIER
        36 TID-X - 0 S[] {load}  1 0 P[] {store}  1 0 P[] {load}
        TID-X 35 < IF  TID-X 0 Y[] {store}  EXIT THEN
        {"DROP " * n}"""
    expected = np.concatenate([np.roll(args["X"], -1, axis=1)[::-1][:35], args["Y"][35:]])
    launch(head + code, args, block=37)
    assert_same(args["Y"], expected)
    assert_same(args["TOP"], args["X"][:, -1])
    moves = [".".join(each.split(".")[:2]) for each in instructions(wf.compile(head + code).ptx())]
    assert (moves.count("ld.global"), moves.count("ld.shared"), moves.count("st.global")) == (1, 1, 2)
    assert moves.count("st.shared") in (1, 2)  # nothing reads ODD


def test_raw_words_from_any_array(launch):
    bits = np.random.default_rng(0).integers(2**31, 2**32, (5, 4)).astype(np.uint32)
    args = {"X": bits.view(np.float16), "Y": np.zeros((5, 16), np.int8), "TOP": np.zeros(5, np.int64)}
    code = "TID-X 0 X[] U32X4@  DUP TID-X TOP[]!  SWAP  TID-X 0 Y[] U32X4!"
    launch(shaped_header(args) + code, args, block=5)
    assert_same(args["Y"].view(np.uint32), bits[:, [0, 1, 3, 2]])
    assert_same(args["TOP"], bits[:, 3])


@pytest.mark.parametrize("array", ["X", "S", "P"])
@pytest.mark.parametrize(("index", "code"), [(2, "misaligned"), (4, "out-of-bounds"), (-4, "out-of-bounds")])
@pytest.mark.parametrize("access", ["{} []4@ 2DROP 2DROP", "1 2 3 4 {} []4!"])
def test_the_cpu_checks_the_whole_width(array, index, code, access):
    args = {"X": np.zeros(6, np.int32), "N": index}
    kernel = wf.compile(shaped_header(args, "shared S i32[6]", "private P i32[6]") + access.format(f"{array} N []+"))
    with pytest.raises(wf.KernelFault) as caught:
        kernel.launch(args)
    assert (caught.value.code, caught.value.array) == (code, array)
    assert not args["X"].any()


def test_private_arrays_start_as_zeros_and_take_any_index(launch):
    args = {"KEYS": np.random.default_rng(0).integers(0, 7, (40 * 35, 9)), "OUT": np.ones((40 * 35, 7), np.int16)}
    code = "9 0 DO  GLOBAL-ID 1+  GLOBAL-ID I KEYS[]@ COUNTS[] +!  LOOP  7 0 DO  I COUNTS[]@ GLOBAL-ID I OUT[]!  LOOP"
    launch(shaped_header(args, "private COUNTS i16[7]") + code, args, grid=40, block=35, excused={"local memory"})
    assert_same(args["OUT"], [np.bincount(keys, minlength=7) * n for n, keys in enumerate(args["KEYS"], 1)])


@pytest.mark.parametrize("zero", ["0", "TID-X 1 AND 16 *"])
def test_private_bytes_are_the_same_at_every_width(launch, zero):
    args = {"X": np.random.default_rng(0).integers(-(2**62), 2**62, (33, 2)), "OUT": np.zeros((33, 5), np.int64)}
    code = f"""P REINTERPRET {zero} + {{ at }}  TID-X 0 X[] []2@  at 8 + !  at !  255 at 5 + C!
        at 3 + I8@  at 6 + U16@  at 4 + I32@  at U32X4@ NIP NIP NIP  at @ """
    code += " ".join(f"TID-X {n} OUT[]!" for n in (4, 3, 2, 1, 0))
    excused = set() if zero == "0" else {"local memory"}
    launch(shaped_header(args, "private P u16[16]") + code, args, block=33, excused=excused)
    raw = args["X"].copy()
    raw.view(np.uint8)[:, 5] = 255
    views = [(np.int8, 3), (np.uint16, 3), (np.int32, 1), (np.uint32, 3), (np.int64, 0)]
    assert_same(args["OUT"].T, [raw.view(dtype)[:, n] for dtype, n in views])


def test_a_tile_of_accumulators_stays_in_registers(launch):
    args = {"A": small("f32", (6, 8)), "B": small("f32", (6, 8), 1), "C": np.zeros((8, 8), np.float32), "DEPTH": 6}
    code = """: each-pair { d -- }  8 0 UNROLL DO  8 0 UNROLL DO  d J A[]@ d I B[]@ F*  J I SUMS[] +!  LOOP LOOP ;
        DEPTH 0 +DO  I each-pair  LOOP
        8 0 UNROLL DO  8 0 UNROLL DO  J I SUMS[] []4@ J I C[] []4!  4 +LOOP LOOP"""
    launch(shaped_header(args, "precision f32", "private SUMS f32[8,8]") + code, args)
    assert_same(args["C"], args["A"].T @ args["B"])


@pytest.mark.parametrize("cells", [6142, 6143, 29054])
def test_shared_memory_past_48_kib(launch, cells):
    args = {"OUT": np.zeros(64, np.int64)}
    source = shaped_header(args, "shared SMALL u8[16]", f"shared BIG i64[{cells}]")
    source += f"""{cells} TID-X +DO  I I BIG[]!  64 +LOOP  TID-X 16 < IF  TID-X TID-X SMALL[]!  THEN  BARRIER
        {cells - 1} TID-X - BIG[]@  TID-X 15 AND SMALL[]@ 1000000 * +  TID-X OUT[]!"""
    launch(source, args, block=64)
    assert_same(args["OUT"], cells - 1 - np.arange(64) + np.arange(64) % 16 * 1000000)
    kernel, size = wf.compile(source), 16 + 8 * cells
    assert size <= kernel.shared_bytes < size + 16
    assert kernel.dynamic_shared_bytes == kernel.shared_bytes * (size > 48 * 1024)
    assert (str(kernel.shared_bytes) in kernel.ptx().partition(".version")[0]) or size <= 48 * 1024


PIPELINE = directives(
    "kernel k", "precision f32", "param X f32[TILES,132]", "param Y f32[TILES,132]", "param TILES i32"
)
PIPELINE += directives("param LAG i32", "shared STAGES f32[2,132]", "block 33 fixed")
PIPELINE += """: fetch { n -- }
      n TILES < IF  n TID-X 4 * X[]  n 1 AND TID-X 4 * STAGES[]  COPY-ASYNC  THEN  COPY-COMMIT ;
    0 fetch
    TILES 0 +DO
      I 1+ fetch  1 COPY-WAIT  BARRIER
      I 1 AND  32 TID-X - 4 * STAGES[] []4@  I TID-X 4 * Y[] []4!  BARRIER
    LOOP"""


@pytest.mark.parametrize("pending", ["1", "0", "LAG"])
def test_asynchronous_copies_through_two_stages(launch, pending):
    x, y = small("f32", (5, 132)), np.zeros((5, 132), np.float32)
    launch(PIPELINE.replace("1 COPY-WAIT", f"{pending} COPY-WAIT"), {"X": x, "Y": y, "LAG": 1})
    assert_same(y, x.reshape(5, 33, 4)[:, ::-1].reshape(5, 132))


def test_copies_are_asynchronous_from_sm_80():
    old, new = (wf.compile(PIPELINE).ptx(arch) for arch in ("sm_75", "sm_80"))
    assert (flaws(old, "sm_75"), "cp.async" in old) == (set(), False)
    assert {"cp.async.cg.shared.global", "cp.async.commit_group", "cp.async.wait_group"} <= set(instructions(new))
    assert not [each for each in instructions(new) if each.startswith(("ld.global", "st.shared"))]
