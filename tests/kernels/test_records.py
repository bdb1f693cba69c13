"""Arrays of records on every device, against NumPy's structured arrays."""

import numpy as np
import pytest

import warpforth as wf
from tests.support import FLOAT_TYPES, INTEGER_TYPES, assert_same, directives, flaws, instructions

BODY_LINE = "record BODY id i32 pos f64[3] mass f32"
BODY = np.dtype([("id", "i4"), ("pos", "f8", 3), ("mass", "f4")], align=True)
PAIR = np.dtype([("tag", "u1"), ("ends", BODY, 2), ("z", "f4", 2)], align=True)
PAIR_LINE = "record PAIR tag u8 ends BODY[2] z f32[2]"
SUM3 = ": sum3 ( addr -- f )  { a }  0.0  3 0 DO  a I []+ []@ F+  LOOP ;\n"


def source(*lines, code):
    return directives("kernel k", BODY_LINE, PAIR_LINE, *lines) + code


def each(code, *more, x="BODY[N]", y="f64[N]"):
    """A kernel from X to Y with a thread for each `t` below N."""
    words, _, main = code.rpartition("\n")
    lines = [f"param X {x}", f"param Y {y}", "param N i32", *more, "grid N 32 CEIL/", "block 32"]
    return source(*lines, code=f"{words}\nGLOBAL-ID N < IF  GLOBAL-ID {{ t }}  {main}  THEN")


def filled(shape, dtype=BODY, seed=0):
    def fill(array):
        for name in array.dtype.names or ():
            fill(array[name])
        if not array.dtype.names:
            array[...] = rng.integers(1, 100, array.shape)

    rng, records = np.random.default_rng(seed), np.zeros(shape, dtype)
    fill(records)
    return records


SUMS = {
    "indices": "t X[] BODY.pos []@  t X[] BODY.pos 1 []+ []@ F+  t X[] BODY.pos 2 []+ []@ F+  t Y[]!",
    "a generic word": SUM3 + "X t []+ BODY.pos sum3  t Y[]!",
    "a word on records": SUM3 + ": total ( addr -- f )  BODY.pos sum3 ;\nt X[] total t Y[]!",
    "a pointer in a loop": "0.0  t X[] BODY.pos  3 0 DO  TUCK []@ F+  SWAP 1 []+  LOOP DROP  t Y[]!",
    "a loop over addresses": "0.0  t X[] BODY.pos 24 BOUNDS DO  I F@ F+  8 +LOOP  t Y[]!",
    "a variable": SUM3 + "VARIABLE at\nt X[] BODY.pos at !  at @ sum3 t Y[]!",
    "a pair, misaligned": "t X[] BODY.pos { a }  a []2@ F+  a 2 []+ []@ F+  t Y[]!",
    "a private copy": SUM3 + "t X[] BODY.pos V 3 []MOVE  V sum3 t Y[]!",
    "a private record": SUM3 + "t X[] P 1 []MOVE  P BODY.pos sum3 t Y[]!",
    "a shared record": SUM3 + "t X[] TID-X S[] 1 []MOVE  TID-X S[] BODY.pos sum3 t Y[]!",
    "a scratch record": SUM3 + "t X[] t W[] 1 []MOVE  t W[] BODY.pos sum3 t Y[]!",
    "past the field": "t X[] BODY.id REINTERPRET { a }  a 8 + F@  a 16 + F@ F+  a 24 + F@ F+  t Y[]!",
}
STORAGE = ("private V f64[3]", "private P BODY", "shared S BODY[32]", "scratch W BODY[N]")


@pytest.mark.sampled(one_in=4)
@pytest.mark.parametrize("way", SUMS)
def test_a_field_is_reached(launch, way):
    bodies, sums = filled(45), np.zeros(45)
    launch(each(SUMS[way], *STORAGE), [bodies, sums, 45])
    assert_same(sums, bodies["pos"].sum(axis=1))


@pytest.mark.sampled(one_in=4)
@pytest.mark.parametrize(
    "way", [way for way in SUMS if way not in ("a loop over addresses", "a variable", "past the field")]
)
def test_strided_records(launch, way):
    bodies, sums = filled(135)[::-3], np.zeros(45)
    launch(each(SUMS[way], *STORAGE, x="BODY[N] strided"), [bodies, sums, 45])
    assert_same(sums, bodies["pos"].sum(axis=1))


def test_a_strided_matrix_of_records_keeps_its_gaps(launch):
    whole = filled((6, 20))
    expected = whole.copy()
    expected[::2, 3:10].T["mass"] += expected[::2, 3:10].T["id"]
    code = "3 0 DO  t 0 X[] I []+ { r }  r BODY.id []@ S>F  r BODY.mass +!  LOOP"
    launch(each(code, x="BODY[N,3] strided"), [whole[::2, 3:10].T, np.zeros(7), 7])
    assert (whole == expected).all()


@pytest.mark.sampled(one_in=2)
@pytest.mark.parametrize("flag", ["t 1 AND", "N 1 AND"])
def test_fields_and_plain_arrays_meet(launch, flag):
    bodies, others, sums = filled(45), filled(45, seed=1), np.zeros(45)
    code = f"t 3 MOD IF  {flag} IF t X[] BODY.pos ELSE t Z[] BODY.pos THEN  ELSE t 0 V[] THEN  sum3 t Y[]!"
    vectors = np.arange(135.0).reshape(45, 3)
    launch(each(SUM3 + code, "param Z BODY[N]", "param V f64[N,3]"), [bodies, sums, 45, others, vectors])
    t = np.arange(45)[:, None]
    chosen = np.where(t & 1 if flag[0] == "t" else 1, bodies["pos"], others["pos"])
    assert_same(sums, np.where(t % 3, chosen, vectors).sum(axis=1))


def test_records_within_records(launch):
    pairs, bodies = filled(45, PAIR), filled(45, seed=1)
    expected, moved = pairs.copy(), pairs["ends"][np.arange(45), np.arange(45) % 2]
    expected["z"] = pairs["z"][:, ::-1]
    expected["ends"]["pos"][:, 1, 2] = pairs["tag"]
    code = """t X[] { r }  r PAIR.ends t 1 AND []+  t Y[]  1 []MOVE  r PAIR.z []2@ SWAP r PAIR.z []2!
        r PAIR.tag []@ S>F  r PAIR.ends 1 []+ BODY.pos 2 []+ []!"""
    launch(each(" ".join(code.split()), x="PAIR[N]", y="BODY[N]"), [pairs, bodies, 45])
    assert (pairs == expected).all() and (bodies == moved).all()


def test_every_type_of_field(launch):
    types = {**INTEGER_TYPES, **FLOAT_TYPES, "u64": np.uint64, "bool": np.bool_}
    dtype = np.dtype([(f"of-{name}", each) for name, each in types.items()], align=True)
    lines = ["record ALL", *(f"field of-{name} {name}" for name in types)]
    before, after, copies = filled(40, dtype), np.zeros(40, dtype), np.zeros(40, dtype)
    code = " ".join(f"t X[] ALL.of-{name} []@  t Y[] ALL.of-{name} []!" for name in types) + " t X[] t Z[] 1 []MOVE"
    launch(each(code, *lines, "param Z ALL[N]", x="ALL[N]", y="ALL[N]"), [before, after, 40, copies])
    assert before.tobytes() == after.tobytes() == copies.tobytes()


@pytest.mark.sampled(one_in=3)
@pytest.mark.parametrize("index", ["0", "N 45 -", "t 1 AND"])
def test_a_private_record_keeps_fields_of_each_size_apart(launch, index):
    pairs = filled(45, PAIR)
    expected = pairs.copy()
    expected["tag"] += 3
    expected["ends"]["pos"][:, 1] += pairs["z"][:, :1]
    code = f"""{index} P[] {{ own }}  t X[] own 1 []MOVE
        3 0 DO  1 own PAIR.tag +!  own PAIR.z []@  own PAIR.ends 1 []+ BODY.pos I []+ +!  LOOP  own t X[] 1 []MOVE"""
    launch(
        each(" ".join(code.split()), "private P PAIR[2]", x="PAIR[N]"),
        [pairs, np.zeros(45), 45],
        excused={"local memory"},
    )
    assert (pairs == expected).all()


def test_atomics_take_the_type_of_their_field(launch):
    dtype = np.dtype([("flags", "u1"), ("count", "u2"), ("most", "i4"), ("total", "f8"), ("least", "f4")], align=True)
    bodies, totals = filled(100), np.zeros(3, dtype)
    totals["least"] = np.inf
    code = """t X[] t 3 MOD Y[] { b s }  1 t 7 AND LSHIFT s SUMS.flags ATOMIC-OR DROP  1 s SUMS.count ATOMIC+ DROP
        b BODY.id []@ s SUMS.most ATOMIC-MAX DROP  b BODY.pos []@ s SUMS.total ATOMIC+ DROP
        b BODY.mass []@ s SUMS.least ATOMIC-MIN DROP"""
    line = "record SUMS flags u8 count u16 most i32 total f64 least f32"
    launch(each(" ".join(code.split()), line, y="SUMS[3]"), [bodies, totals, 100])
    groups = [bodies[n::3] for n in range(3)]
    assert totals.tolist() == [(255, len(g), g["id"].max(), g["pos"][:, 0].sum(), g["mass"].min()) for g in groups]


def test_a_move_of_several_records_may_overlap(launch):
    bodies = filled(4)
    expected = bodies[[0, 0, 1, 2]]
    launch(source("param X BODY[4]", "block 1", code="X 1 X[] 3 []MOVE"), [bodies])
    assert (bodies == expected).all()


def test_a_shuffled_address_may_be_in_another_record(launch):
    bodies, masses = filled(32), np.zeros(32)
    lines = ("param X BODY[32]", "param Y f64[32]", "block 32")
    launch(source(*lines, code="TID-X X[] BODY.mass 1 SHFL-XOR []@ TID-X Y[]!"), [bodies, masses])
    assert_same(masses, bodies["mass"][np.arange(32) ^ 1])


STRAYS = {
    "an index": ("t X[] BODY.pos N []+ []@", "element 3 of `X.pos`"),
    "backwards": ("t X[] BODY.pos 2 N - []+ []@", "element -1 of `X.pos`"),
    "bytes": ("t X[] BODY.pos N CELLS + F@", "element 3 of `X.pos`"),
    "a pair": ("t X[] BODY.pos N 1- []+ []2@ F+", "element 3 of `X.pos`"),
    "a loop": ("t X[] BODY.pos  N 0 DO 1 []+ LOOP  []@", "element 3 of `X.pos`"),
    "a branch": ("t X[] t 1 AND IF BODY.pos ELSE BODY.pos 2 []+ THEN  N 2 - []+ []@", "element 3 of `X.pos`"),
    "one of two": ("t 1 AND IF t X[] BODY.mass ELSE 0 Q[] PAIR.z THEN  N 2 - []+ []@", "element 1 of `X.mass`"),
    "an inner record": ("Q PAIR.ends N 1- []+ BODY.mass []@", "element 2 of `Q.ends`"),
    "an inner record in a loop": ("Q PAIR.ends  N 2 - 0 DO -1 []+ LOOP  BODY.mass []@", "element -1 of `Q.ends`"),
    "the array": ("t X[] N []+ BODY.mass []@", "`X`"),
}


@pytest.mark.sampled(one_in=2)
@pytest.mark.parametrize("stray", STRAYS)
def test_leaving_a_field_is_a_fault(stray):
    code, place = STRAYS[stray]
    with pytest.raises(wf.KernelFault) as caught:
        wf.compile(each(f"{code} t Y[]!", "param Q PAIR[1]"))(filled(3), np.zeros(3), 3, filled(1, PAIR), device="cpu")
    assert caught.value.code == "out-of-bounds" and place in str(caught.value)


@pytest.mark.parametrize("access", ["[]@ DROP", "1.0 SWAP []!"])
def test_a_whole_warp_is_checked_against_the_array(access):
    kernel = wf.compile(source("param X BODY[]", "block 32", code=f"X TID-X []+ BODY.mass {access}"))
    with pytest.raises(wf.KernelFault) as caught:
        kernel(filled(31), device="cpu")
    assert (caught.value.code, caught.value.thread) == ("out-of-bounds", (31, 0, 0))


def test_a_field_costs_what_its_offset_would():
    """The plain kernel reads the same bytes as an array of five f64."""
    fields = wf.compile(each(SUMS["indices"])).ptx("sm_80")
    plain = wf.compile(each("t 1 X[]@  t 2 X[]@ F+  t 3 X[]@ F+  t Y[]!", x="f64[N,5]")).ptx("sm_80")
    assert not flaws(fields) and len(instructions(fields)) <= len(instructions(plain))


PARTICLE = np.dtype([("pos", "f4", 3), ("mass", "f4"), ("vel", "f4", 3), ("id", "i4")], align=True)
COPY = each("t X[] t Y[] 1 []MOVE", "record P pos f32[3] mass f32 vel f32[3] id i32", x="P[N]", y="P[N]")


@pytest.mark.parametrize("start", [0, 4])
def test_records_need_only_their_own_alignment(launch, start):
    room = np.zeros(41 * PARTICLE.itemsize, np.uint8)
    before, after = filled(40, PARTICLE), np.ndarray(40, PARTICLE, room, -room.ctypes.data % 16 + start)
    launch(COPY, [before, after, 40])
    assert (before == after).all()


def test_a_gpu_moves_aligned_records_sixteen_bytes_at_a_time():
    ptx = wf.compile(COPY).ptx("sm_80")
    assert [each.split(".")[2] for each in instructions(ptx) if ".global" in each] == ["v4"] * 4
    assert "// Launch with 'X' aligned to 16 bytes" in ptx
