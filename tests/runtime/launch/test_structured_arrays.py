"""Structured arrays, for params that hold records."""

import ctypes
import pickle
import sys
from types import SimpleNamespace

import numpy as np
import pytest

import warpforth as wf
from benchmarks.harness import python_calls
from tests.runtime.arrays.test_fill import BODY, WIDE, random_bytes
from tests.support import directives
from warpforth import ops

RECORD = "record BODY id i32 pos f64[3] mass f32"
ID, POS, MASS = ("id", "i4"), ("pos", "f8", 3), ("mass", "f4")


def numbering(declared, indices="BID-X", grid="N", *more):
    """Gives each body its number as its id."""
    header = directives("kernel k", RECORD, *more, f"param B {declared}", "param N i32", f"grid {grid}")
    return wf.compile(f"{header}BID-X {indices} B[] BODY.id []!")


@pytest.fixture(scope="module")
def number():
    return numbering("BODY[N] strided")


def raw(array):
    """The elements with their padding, which NumPy's copies of a structured array drop."""
    return array.view(f"V{array.itemsize}", np.ndarray).tobytes()


def numbered(shape, index=...):
    expected = random_bytes(shape, BODY)
    ids = expected["id"][index]
    ids[...] = np.arange(ids.size).reshape(ids.shape)
    return raw(expected)


@pytest.mark.parametrize("index", [np.s_[:], np.s_[::-2], np.s_[::100], np.s_[:0]])
def test_an_array_keeps_its_padding_and_its_gaps(number, device, index):
    bodies = random_bytes(500, BODY)
    resident = wf.to_device(bodies, device)
    number(bodies[index], device=device)
    number(resident[index])
    assert raw(bodies) == raw(resident.numpy()) == numbered(500, index)


def test_sparse_rows_of_records_are_packed_by_whole_records(cuda):
    bodies = random_bytes((4, 300), BODY)
    numbering("BODY[N,3] strided", "BID-X 3 / BID-X 3 MOD", "N 3 *")(bodies[:, ::100], device=cuda)
    assert raw(bodies) == numbered((4, 300), np.s_[:, ::100])


class Body(ctypes.Structure):
    _fields_ = (("id", ctypes.c_int32), ("pos", ctypes.c_double * 3), ("mass", ctypes.c_float))


UPPER = np.dtype([("ID", "i4"), ("Pos", "f8", 3), ("MASS", "f4")], align=True)
SPELT_OUT = np.dtype({"names": BODY.names, "formats": ["i4", "3f8", "f4"], "offsets": [0, 8, 32], "itemsize": 40})
REORDERED = BODY[["mass", "id", "pos"]]  # with the same offsets


@pytest.mark.parametrize(
    "wrap",
    [
        lambda bodies: bodies.view(np.recarray),
        lambda bodies: bodies.view(UPPER),
        lambda bodies: bodies.view(SPELT_OUT),
        lambda bodies: bodies.view(REORDERED),
        lambda bodies: wf.to_device(bodies.view(REORDERED), copy=False),
        memoryview,
        (Body * 6).from_buffer,
        lambda bodies: memoryview((Body * 3 * 2).from_buffer(bodies)),
        lambda bodies: wf.to_device(bodies, copy=False),
    ],
)
def test_any_spelling_of_the_layout_is_taken_in_place(number, wrap):
    number(wrap(bodies := random_bytes(6, BODY)))
    assert raw(bodies) == numbered(6)


@pytest.mark.parametrize("like", ["descr", "numba", "cupy"])
def test_the_cuda_array_interface(number, cuda, like, request):
    bodies = wf.to_device(random_bytes(6, BODY), cuda)
    foreign = SimpleNamespace(__cuda_array_interface__=dict(bodies.__cuda_array_interface__))
    if like == "numba":
        del foreign.__cuda_array_interface__["descr"]
        foreign.dtype, foreign.__dlpack__ = BODY, bodies.__dlpack__
        foreign.__dlpack_device__ = bodies.__dlpack_device__
    if like == "cupy":
        memory = SimpleNamespace(address=0, shape=(6,), gpu=0)
        foreign = request.getfixturevalue("libraries").cupy(memory)
        foreign.dtype, foreign.__cuda_array_interface__ = BODY, bodies.__cuda_array_interface__
    number(foreign)
    assert raw(bodies.numpy()) == numbered(6)


def aligned(*fields):
    return np.dtype(list(fields), align=True)


def test_a_complex_field_serves_for_pairs_of_floats(device):
    header = directives("kernel k", "include complex", "record WAVE n i32 z f64[2] w f32[2,2]", "param X WAVE[1]")
    multiply = wf.compile(f"{header}X WAVE.z Z@  X WAVE.w 2 []+ Z@  Z*  X WAVE.z Z!")
    waves = np.array([(7, 1 + 2j, [9, 3 - 1j])], aligned(("n", "i4"), ("z", "c16"), ("w", "c8", 2)))
    multiply(waves, device=device)
    assert waves["z"] == (1 + 2j) * (3 - 1j)
    with pytest.raises(wf.ArgumentError, match=r"`z` is complex64, and not f64\[2\]"):
        multiply(np.zeros(1, aligned(("n", "i4"), ("z", "c8"), ("w", "c8", 2))))


@pytest.mark.parametrize(
    ("dtype", "difference"),
    [
        (aligned(ID, POS, ("weight", "f4")), "it has no field `mass`, only `id`, `pos`, `weight`"),
        (aligned(ID, POS, MASS, ("charge", "f4")), "it has the extra field `charge`"),
        (aligned(ID, POS, MASS, ("Mass", "f4")), "it has the extra field `Mass`"),
        (aligned(POS, ID, MASS), "another order, with `pos` before `id`"),
        (aligned(("id", "u4"), POS, MASS), "`id` is u32, and not i32"),
        (aligned(ID, ("pos", "f8", 2), MASS), "`pos` is f64[2], and not f64[3]"),
        (aligned(ID, POS, ("mass", ">f4")), "`mass` is >f4, which is not in the machine's byte order"),
        (
            np.dtype([ID, POS, MASS]),
            "without `align=True`, so its field `pos` is at byte 4, and not 8",
        ),
        (np.dtype({"names": BODY.names, "formats": ["i4", "3f8", "f4"], "offsets": [4, 8, 32]}), "byte 4, and not 0"),
        (
            np.dtype({"names": BODY.names, "formats": ["i4", "3f8", "f4"], "offsets": [0, 8, 32]}),
            "of 36 bytes, and",
        ),
        (np.float64, "holds float64, and not `BODY` records"),
        (np.complex64, "holds complex64"),
        ("V40", "holds |V40"),
    ],
)
def test_any_other_gets_its_first_difference_and_the_dtype_to_use(number, dtype, difference):
    with pytest.raises(wf.ArgumentError) as caught:
        number(np.zeros(3, dtype))
    text, python = str(caught.value).split("\n")
    assert text.startswith("`B` is BODY[N], but") and difference in text
    assert eval(python) == BODY


def test_nested_records():
    source = directives("kernel k", RECORD, "record WIDE tag u8 bodies BODY[2] row f32[19]", "param W WIDE[1]")
    kernel = wf.compile(source + "7 0 W[] WIDE.bodies BODY.id []!")
    assert dict(kernel.records) == {"BODY": BODY, "WIDE": WIDE} and kernel.records["wide"].isalignedstruct
    kernel(wide := np.zeros(1, kernel.records["WIDE"]))
    assert wide["bodies"]["id"].tolist() == [[7, 0]]
    other = aligned(("tag", "u1"), ("bodies", aligned(ID, POS, ("mass", "i4")), 2), ("row", "f4", 19))
    with pytest.raises(wf.ArgumentError, match=r"`bodies\.mass` is i32, and not f32") as caught:
        kernel(np.zeros(1, other))
    assert eval(str(caught.value).split("\n")[1]) == WIDE


def test_an_array_decides_which_record_a_type_is():
    header = directives("kernel k", RECORD, "record PAIR a i16 b u8", "type T f32", "param X T[1]", "param Y T[1]")
    kernel = wf.compile(header + directives("param OUT i64[1]") + "X 1 []+ X - OUT !")
    size = np.zeros(1, np.int64)
    for dtype in (BODY, kernel.records["PAIR"], np.dtype("f4")):
        kernel(np.zeros(1, dtype), np.zeros(1, dtype), size)
        assert size[0] == dtype.itemsize
    with pytest.raises(wf.ArgumentError, match="not that of `PAIR`: its field `b` is i8, and not u8"):
        kernel(*np.zeros((2, 1), aligned(("a", "i2"), ("b", "i1"))), size)
    with pytest.raises(wf.ArgumentError, match="holds PAIR, and must be BODY, as `X` is"):
        kernel(np.zeros(1, BODY), np.zeros(1, kernel.records["PAIR"]), size)


def test_other_refusals(number):
    number(masked := np.ma.zeros(2, BODY))
    masked["mass"][1] = np.ma.masked
    with pytest.raises(wf.ArgumentError, match="has masked elements"):
        number(masked)
    with pytest.raises(wf.ArgumentError, match=r"pass a structured array of `kernel.records\['BODY'\]`"):
        number([1, 2])
    with pytest.raises(wf.ArgumentError, match="not a multiple of 8"):
        number(np.zeros(44, np.uint8)[4:].view(BODY))
    with pytest.raises(wf.ArgumentError, match=r"holds \{id i32, pos f64\[3\], mass f32\}: declare the param"):
        wf.compile(directives("kernel k", "param X f32[1]") + "0 0 X[]!")(np.zeros(1, BODY))
    with pytest.raises(wf.ArgumentError, match="mass f32"):
        ops.reduce(wf.zeros(3, BODY), "sum")


def test_a_warm_launch_costs_what_a_plain_arrays_does(number, monkeypatch):
    monkeypatch.delitem(sys.modules, "torch._dynamo", raising=False)
    plain = wf.compile(directives("kernel k", "param X i32[N] strided", "param N i32", "grid N") + "0 BID-X X[]!")
    calls = [(number, np.zeros(2, BODY)), (plain, np.zeros(2, np.int32))]
    for kernel, array in calls:
        kernel(array)
    assert len(python_calls(*calls[0])) <= len(python_calls(*calls[1])) + 1  # one is inside NumPy


@pytest.mark.sampled(one_in=2)
def test_tuning_compares_the_fields(device, tmp_path):
    source = directives("kernel k", RECORD, "const STEP 1", "param B BODY[N] strided", "param N i32", "grid N")
    (path := tmp_path / "k.forth").write_text(source + "BID-X STEP * BID-X B[] BODY.id []!")
    tuned = wf.autotune(path, {"STEP": [1, 2]})
    bodies = np.zeros(8, UPPER)
    with pytest.warns(wf.TuningWarning, match=r"STEP=2 gives different results: `B\[1\]\.id`"):
        tuned(bodies[::2], device=device)
    assert bodies["ID"].tolist() == [0, 0, 1, 0, 2, 0, 3, 0]


@pytest.mark.sampled(one_in=2)
@pytest.mark.parametrize("dtype", [BODY, np.dtype([("a", "u1"), ("b", "i2")]), np.dtype([("a", "f4", 3)])])
def test_a_device_array_copies_whole_elements(device, dtype):
    host = random_bytes((6, 5), dtype)
    x = wf.to_device(host[::-1], device)[::-1]
    assert x.dtype == dtype and raw(x.T[1::2].numpy()) == raw(host.T[1::2])
    x[1:, ::2].copy_from(x[:-1, ::2])
    whole = host.view(f"V{dtype.itemsize}")
    whole[1:, ::2] = whole[:-1, ::2].copy()
    assert raw(pickle.loads(pickle.dumps(x)).numpy()) == raw(host)


@pytest.mark.sampled(one_in=2)
def test_a_field_is_a_view_that_ops_take(device):
    host = np.zeros((4, 3), BODY)
    host["pos"], host["mass"] = np.arange(36).reshape(4, 3, 3), np.arange(12).reshape(4, 3)
    x = wf.to_device(host, device)
    assert (x["pos"].shape, x["pos"].strides) == (host["pos"].shape, host["pos"].strides)
    assert np.array_equal(x[::-2]["POS"][..., 1].numpy(), host[::-2]["pos"][..., 1])
    ops.elementwise("F+", x["mass"], x["mass"], out=x["mass"])
    host["mass"] *= 2
    assert raw(x.numpy()) == raw(host)
    with pytest.raises(wf.ArgumentError, match="has no field `charge`"):
        x["charge"]


def test_what_a_device_array_refuses():
    x = wf.zeros(2, BODY)
    with pytest.raises(wf.ArgumentError, match=r"but was given \{id i32 at 0, .* 32 bytes\}\[2\]"):
        x.copy_from(np.zeros(2, [ID, POS, MASS]))
    with pytest.raises(BufferError, match="DLPack has no structured types"):
        np.from_dlpack(x)
    with pytest.raises(wf.ArgumentError, match="unknown type"):
        wf.zeros(2, [("a", object)])
    with pytest.raises(wf.ArgumentError, match="the field `name` holds <U3"):
        wf.zeros(2, [("name", "U3")])["name"]
