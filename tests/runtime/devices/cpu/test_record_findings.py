"""Faults, findings and counts in arrays of records name the field."""

import numpy as np
import pytest

import warpforth as wf
from tests.support import directives

BODY = np.dtype([("id", "i4"), ("pos", "f8", 3), ("mass", "f4")], align=True)


def kernel(code, *lines, x="BODY[N]"):
    header = ["kernel k", "record BODY id i32 pos f64[3] mass f32", f"param X {x}", "param N i32", "block 4", *lines]
    return wf.compile(directives(*header) + code)


def test_a_race_names_its_field_and_other_fields_do_not_race():
    code = "TID-X 2 < IF  1.0 1 3 X[] BODY.pos 1 []+ []!  THEN  TID-X 2 = IF  1.0 1 3 X[] BODY.pos []!  THEN"
    [race] = kernel(code, x="BODY[N,4] strided")(np.zeros((4, 6), BODY)[:, ::-2].T, sanitize=True).findings
    assert (race.code, race.array, race.index, race.field) == ("data-race", "X", 7, "pos[1]")
    assert "writes `X[1,3].pos[1]`" in race.message


@pytest.mark.parametrize("storage", ["shared S BODY[4]", "scratch S BODY[4]"])
def test_an_unwritten_field_is_named_and_padding_is_never_one(storage):
    fill = "TID-X S[] { s }  1 s BODY.id []!  3 0 DO  0.0 s BODY.pos I []+ []!  LOOP\n"
    with_padding = "s REINTERPRET @  TID-X X[] BODY.id []!\n"
    copy = kernel(fill + with_padding + "s TID-X X[] 1 []MOVE", storage)
    [unwritten] = copy(np.zeros(4, BODY), sanitize=True).findings
    assert (unwritten.code, unwritten.field, unwritten.count) == ("uninitialized-read", "mass", 4)
    assert "`S[0].mass`, which nothing has written" in unwritten.message


def test_writes_are_counted_for_each_number_under_every_schedule():
    code = "1 0 X[] BODY.id ATOMIC+ S>F  TID-X X[] BODY.pos 2 []+ []!"
    bodies = np.zeros(10, BODY)[::-2]
    result = kernel(code, x="BODY[N] strided")(bodies, sanitize=True)
    writes = result.counts.arrays["X"].writes
    assert not result.findings
    assert writes["id"].tolist() == bodies["id"].tolist() == [4, 0, 0, 0, 0]
    assert writes["pos"].tolist() == [[0, 0, 1]] * 4 + [[0, 0, 0]]
    assert not writes["mass"].any()


@pytest.mark.sampled(one_in=2)
@pytest.mark.parametrize(
    ("address", "code", "index", "field", "message"),
    [
        ("X N []+ BODY.pos 1 []+", "out-of-bounds", 4, "pos[1]", "`pos[1]` in element 4 of `X`, which has 4 elements"),
        ("1 X[] BODY.pos N []+", "out-of-bounds", None, "pos", "element 4 of `X.pos`, which has 3 elements"),
        ("1 X[] BODY.pos N +", "misaligned", 1, "pos[0]", "at byte 52 of `X`, in `X[1].pos[0]`"),
        ("1 X[] REINTERPRET N +", "misaligned", 1, None, "at byte 44 of `X`, in the padding of `X[1]`"),
    ],
)
def test_a_fault_names_its_field(address, code, index, field, message):
    with pytest.raises(wf.KernelFault) as caught:
        kernel(f"{address} F@  TID-X X[] BODY.mass []!")(np.zeros(4, BODY), device="cpu")
    fault = caught.value
    assert (fault.code, fault.array, fault.index, fault.field) == (code, "X", index, field)
    assert message in fault.message
