"""What the arrays of a call decide, and each way in which a call can disagree with the header."""

import ml_dtypes
import numpy as np
import pytest

import warpforth as wf
from tests.support import FLOAT_TYPES, INTEGER_TYPES, TYPES, assert_same, directives

SCALE = directives("kernel scale", "type T f32", "const C 4", "param X T[R,C]", "param R i32", "param W T[C]")
SCALE += directives("param Y T[R,C]", "param BIAS T", "shared COPY T[C]", "grid R", "block C fixed")
SCALE += "TID-X W[]@ TID-X COPY[]!  BID-X TID-X X[]@ TID-X COPY[]@ F* BIAS F+  BID-X TID-X Y[]!"
KERNEL = wf.compile(SCALE)


def arrays(rows=3, columns=4, dtype=np.float32):
    x, w = np.arange(rows * columns).reshape(rows, columns) % 9, np.arange(columns) % 5
    return {"X": x.astype(dtype), "W": w.astype(dtype), "Y": np.zeros(x.shape, dtype), "BIAS": 0.5}


def assert_scaled(args):
    x, w, y = (args[name].astype(np.float64) for name in "XWY")
    assert_same(y.ravel(), (x.reshape(-1, len(w)) * w + 0.5).ravel())


@pytest.mark.parametrize(("name", "columns"), list(zip(FLOAT_TYPES, [7, 1, 4, 40], strict=True)))
def test_arrays_decide_dimensions_constants_and_types(device, name, columns):
    args = arrays(5, columns, TYPES[name])
    result = KERNEL.launch(args, device=device)
    assert_scaled(args)
    assert (result.grid, result.block) == ((5, 1, 1), (columns, 1, 1))
    assert (KERNEL.params[0].dtype, KERNEL.params[0].shape, KERNEL.shared_bytes) == ("f32", ("R", 4), 16)


@pytest.mark.parametrize(
    "call",
    [
        lambda x, w, y: KERNEL(x, w, y, 0.5),
        lambda x, w, y: KERNEL(x, 3, w, y, 0.5),
        lambda x, w, y: KERNEL(x, np.int64(3), w, y, bias=0.5),
        lambda x, w, y: KERNEL(x, w, y, r=3, bias=np.float32(0.5)),
        lambda x, w, y: KERNEL(x.ravel(), w, y, 0.5),
        lambda x, w, y: KERNEL(x.ravel(), 3, w, y.ravel(), 0.5),
        lambda x, w, y: KERNEL(x, w.reshape(2, 3), y, 0.5),
        lambda x, w, y: KERNEL[3, 6](x, w, y, 0.5),
    ],
)
def test_ways_to_call(call):
    args = arrays(3, 6)
    call(args["X"], args["W"], args["Y"])
    assert_scaled(args)


def test_an_integer_in_a_dimensions_place_is_the_dimension():
    kernel = wf.compile(directives("kernel k", "param X i64[N]", "param N i64", "param STEP i64") + "N STEP + X !")
    x = np.zeros(3, np.int64)
    with pytest.raises(wf.ArgumentError, match="missing `STEP`"):
        kernel(x, 3)
    kernel(x, step=10)
    assert x[0] == 13


def zeros(*shape, dtype=np.float32):
    return np.zeros(shape, dtype)


@pytest.mark.parametrize(
    ("changes", "parts"),
    [
        ({"Y": zeros(2, 4)}, ["`Y`", "(2, 4)", "`R` is 3 (from `X`)"]),
        ({"Y": zeros(4, 3)}, ["`Y`", "(4, 3)"]),
        ({"Y": zeros(3, 2, 2)}, ["`Y`", "(3, 2, 2)"]),
        ({"Y": zeros(13)}, ["`Y`", "13 elements"]),
        ({"W": zeros(5)}, ["`W`", "`C` is 4 (from `X`)"]),
        ({"R": 2}, ["`X`", "`R` is 2"]),
        ({"R": -1}, ["`R`", "dimension"]),
        ({"R": 2**31}, ["`R`", "2^31-1"]),
        ({"R": 3.0}, ["`R`", "float"]),
        ({"X": zeros(12), "Y": zeros(12)}, ["`X`", "pass `R`"]),
        ({"W": zeros(4, dtype=np.float16)}, ["`W`", "float16", "as `X` is"]),
        ({"X": zeros(3, 4, dtype=np.complex64)}, ["`X`", "complex64"]),
        ({"X": zeros(3, 4, dtype=">f4")}, ["`X`"]),
        ({"X": zeros(4, 3).T}, ["`X`", "contiguous"]),
        ({"X": zeros(2**31, 0)}, ["`X`", "2^31-1"]),
        ({"BIAS": 1e39}, ["`BIAS`", "too large"]),
        ({"BIAS": 2**24 + 1}, ["`BIAS`", "exactly"]),
        ({"C": 4}, ["`C`", "defines"]),
        ({"T": "f32"}, ["`T`", "defines"]),
        (arrays(dtype=np.int32), ["`X` makes `T` i32", "type-mismatch"]),
        (arrays(1, 1025), ["1,02"]),
        (arrays(1, 60000), ["`X` makes `C` 60000", "limit-exceeded"]),
    ],
)
def test_a_wrong_call_is_refused_before_anything_runs(changes, parts):
    args = arrays() | changes
    with pytest.raises(wf.ArgumentError) as caught:
        KERNEL.launch(args)
    assert [part for part in parts if part not in str(caught.value)] == [], caught.value
    assert not args["Y"].any()


def test_a_fixed_block_cannot_be_overridden():
    with pytest.raises(wf.ArgumentError, match="fixed"):
        KERNEL.launch(arrays(), block=8)


@pytest.mark.parametrize(("defines", "args"), [({"c": 4}, arrays(3, 5)), ({"t": "f32"}, arrays(dtype=np.float64))])
def test_arrays_must_agree_with_defines(defines, args):
    with pytest.raises(wf.ArgumentError, match="`X`"):
        wf.compile(SCALE, defines).launch(args)


def test_a_constant_worked_out_from_a_dimension_follows_it():
    lines = ["kernel k", "const N 2", "const TWICE N 2*", "param OUT i64[TWICE]", "param X i64[N]"]
    kernel, out = wf.compile(directives(*lines) + "TWICE OUT !"), np.zeros(6, np.int64)
    kernel(out, np.zeros(3, np.int64))
    assert out[0] == 6
    with pytest.raises(wf.ArgumentError, match="`TWICE` is 8"):
        kernel(out, np.zeros(4, np.int64))


def test_one_name_twice_in_a_shape():
    kernel = wf.compile(directives("kernel k", "param X f32[N,N]", "param N i64"))
    with pytest.raises(wf.ArgumentError, match=r"`X`.*\(2, 3\)"):
        kernel(zeros(2, 3))


def test_no_rows_is_a_launch_that_does_nothing(device):
    assert KERNEL.launch(arrays(0), device=device).grid == (0, 1, 1)


@pytest.mark.parametrize(
    ("value", "fits"), [(2**31 - 1, True), (-(2**31), True), (2**31, False), (-(2**31) - 1, False)]
)
def test_an_i32_is_never_cut_short(value, fits):
    kernel, out = (
        wf.compile(directives("kernel k", "param OUT i64[1]", "param N i32") + "N OUT !"),
        np.zeros(1, np.int64),
    )
    if fits:
        kernel(out, value)
    else:
        with pytest.raises(wf.ArgumentError, match="`N`"):
            kernel(out, value)
    assert out[0] == value * fits


@pytest.mark.parametrize(
    ("code", "alignment"),
    [
        ("X []2@ 2DROP", 4),
        (": f []4@ 2DROP 2DROP ; X Y GDIM-X SELECT f", 8),
        ("0 0 0 0 X U32X4!", 16),
        ("X S COPY-ASYNC", 16),
        ("X REINTERPRET @ Y REINTERPRET !", 8),
    ],
)
def test_a_param_is_aligned_for_its_widest_access(device, code, alignment):
    kernel = wf.compile(directives("kernel k", "param X f16[8]", "param Y f16[8]", "shared S f16[8]") + code)
    room = np.zeros(64, np.float16)
    room = room[-room.ctypes.data % 32 // 2 :]
    kernel(room[alignment // 2 :], room[16:], device=device)
    with pytest.raises(wf.ArgumentError, match=f"`X`.*multiple of {alignment}"):
        kernel(room[alignment // 4 :], room[16:], device=device)


@pytest.mark.parametrize("code", ["1 X ATOMIC+ DROP", "1 X +!", "1 2 X []2!", "1 2 X ATOMIC-CAS DROP", "1 0 X[]!"])
def test_every_kind_of_store_counts_as_writing(code):
    kernel = wf.compile(directives("kernel k", "param X i32[2]", "param Y i32[2]") + f"Y []@ DROP {code}")
    assert [param.is_written for param in kernel.params] == [True, False]


@pytest.mark.parametrize("name", ["float32", "bfloat16", "float16"])
@pytest.mark.torch
def test_tensors_decide_types(device, name):
    torch = pytest.importorskip("torch")
    dtype = getattr(torch, name)
    x, w, y = torch.arange(10).reshape(2, 5).to(dtype), torch.arange(5).to(dtype), torch.zeros(2, 5, dtype=dtype)
    KERNEL(x.requires_grad_(), w, y, 0.5, device=device)
    assert torch.equal(y, x.detach() * w + 0.5)
    assert wf.compile(SCALE, {"T": dtype}).params[0].dtype == name.replace("loat", "")


DIFFERENCE = r"""\! kernel k
\! type T {}
\! type U f64
\! precision {}
\! param X T[2]
\! param Y U[1]
0 X[]@ 1 X[]@ F- 0 Y[]!"""


@pytest.mark.parametrize(
    ("default", "precision", "dtype", "blamed"), [("f32", "f32", np.float64, "X"), ("f64", "T", np.float32, "Y")]
)
def test_an_inferred_type_is_not_wider_than_the_precision(default, precision, dtype, blamed):
    with pytest.raises(wf.ArgumentError, match=f"`{blamed}` holds float64, but the kernel's precision is f32"):
        wf.compile(DIFFERENCE.format(default, precision))(np.ones(2, dtype), np.zeros(1))


@pytest.mark.parametrize(("precision", "defines", "difference"), [("T", None, 1), ("f32", {"T": "f64"}, 0)])
def test_a_precision_may_follow_the_type_or_be_chosen_narrower(precision, defines, difference):
    wf.compile(DIFFERENCE.format("f32", precision), defines)(np.array([1e8 + 1, 1e8]), y := np.full(1, 9.0))
    assert y[0] == difference


def advice(dtype, array, code=""):
    with pytest.raises(wf.ArgumentError) as caught:
        wf.compile(f"\\! kernel k\n\\! param X {dtype}[]\n{code}")(array)
    return str(caught.value)


@pytest.mark.parametrize("wanted", TYPES)
def test_a_conversion_is_advised_only_if_it_keeps_every_value(wanted):
    for held in TYPES.keys() - {wanted}:
        if held in INTEGER_TYPES:
            limits = np.iinfo(TYPES[held])
            edges = np.array([limits.min, limits.max], TYPES[held])
        else:
            limits = ml_dtypes.finfo(TYPES[held])
            edges = np.array([limits.max, limits.smallest_subnormal, 1 + float(limits.eps)], TYPES[held])
        with np.errstate(all="ignore"):
            is_exact = edges.astype(TYPES[wanted]).tolist() == edges.tolist()
        assert ("convert" in advice(wanted, edges)) == is_exact, held


@pytest.mark.parametrize(
    ("dtype", "held", "text"),
    [
        ("f32", "complex64", "`array.view('float32')`"),
        ("f32", "complex128", "declare it as `f64["),
        ("i64", "object", "no param takes that type"),
        ("f32", ">f8", "byte order"),
    ],
)
def test_advice_for_a_type_that_no_param_takes(dtype, held, text):
    assert text in (message := advice(dtype, np.zeros(2, held))) and "convert" not in message


@pytest.mark.parametrize(
    "array", [np.zeros(2, np.int32), np.zeros(4, np.int64)[::2], np.zeros(17, np.uint8)[1:].view(np.int64)]
)
def test_advice_to_copy_an_output_says_where_the_results_go(array):
    assert ["results" in advice("i64", array, code) for code in ("X @ DROP", "1 X !")] == [False, True]
