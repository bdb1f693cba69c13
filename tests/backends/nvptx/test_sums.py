"""The PTX and the machine code of sums and products."""

import re

import numpy as np
import pytest

import warpforth as wf
from tests.support import assembled, directives, instructions, launch_on, run_gpu_as
from warpforth.backends.nvptx import optimisation_levels, toolkit

WORDS = """
: zeros ( -- sum )  0.0 128 64 SUM-FILL ;
: next ( -- stage )  P RECEIVE ;
: both ( stage -- left right )  DUP LEFT SWAP RIGHT ;
: fetch  N 0 +DO  P RESERVE { s }  I 0 0 s LEFT A[]LOAD  I 0 0 s RIGHT B[]LOAD  s SEND  LOOP ;
"""
RELEASED_AT_ONCE = "zeros  N 0 +DO  next { s }  s both MULTIPLY-ADD  s RELEASE  LOOP  SETTLE"
RELEASED_LATE = """next { held }  held both MULTIPLY
    N 1 +DO  next { s }  s both MULTIPLY-ADD  held RELEASE  s TO held  LOOP  held RELEASE  SETTLE"""
# The exponentials of one product's elements may run during the other product.
OVERLAPPED = """zeros zeros { weights total }
    N 0 +DO
      next { s }  s both MULTIPLY  total weights s RIGHT MULTIPLY-ADD
      SWAP SETTLE EACH FEXP2 ENDEACH TO weights  SETTLE TO total  s RELEASE
    LOOP  total"""


def kernel(work, *lines, worker="WORKER 2", precision="f32 fast", after=""):
    """`work` leaves a sum, which is stored."""
    work = work if "next" in work else f"N 0 +DO  next RELEASE  LOOP  {work}"
    header = ["kernel test", f"precision {precision}", "param A f16[N,128,64]", "param B f16[N,64,64]"]
    header += [
        "param C f16[128,64]",
        "param N i32",
        *lines,
        "role LOADER 1",
        f"role {worker}",
        "pipe P 3 LOADER WORKER",
    ]
    header += ["panel LEFT f16[128,64]", "panel RIGHT f16[64,64]"]
    return directives(*header) + f"{WORDS}: work  {work}  0 0 C[]STORE {after} ;\nLOADER IF fetch ELSE work THEN"


def ptx_of(work, *lines, arch="sm_90", **options):
    return wf.compile(kernel(work, *lines, **options)).ptx(arch)


def events(ptx):
    """The commits, the waits, the turns and the releases, in order."""
    pattern = r"wgmma\.(commit)|wgmma\.(wait)_group\S* (\d+)|bar\.(sync|arrive) \S+, 256|@\S+ mbarrier\.(arrive)\."
    names = ("commit", "wait ", "{}", "turn.{}", "release")
    found = re.findall(pattern, ptx)
    return ["".join(name.format(part) for name, part in zip(names, each, strict=True) if part) for each in found]


def clean_sass(ptx):
    assembly = assembled(ptx, "sm_90")
    assert (assembly.wgmma_warnings, assembly.local_bytes) == ((), 0)
    return toolkit.disassemble(assembly.cubin)


def test_a_release_waits_only_for_the_products_that_read_its_stage():
    found = events(ptx_of(RELEASED_LATE))
    assert sorted(found) == ["commit", "commit", "release", "release", "wait 0", "wait 1"]
    assert found[found.index("wait 1") - 1 :][:3] == ["commit", "wait 1", "release"]


def test_each_sum_waits_for_no_later_product():
    work = """next { s }  s both MULTIPLY  s both MULTIPLY  s both MULTIPLY { a b c }
        a SETTLE  c SETTLE  b SETTLE  s RELEASE { x z y }  x EACH  y ELEMENT F+  z ELEMENT F+  ENDEACH"""
    assert events(ptx_of(work)) == [*["commit"] * 3, "wait 2", "wait 0", "release"]


def test_a_sum_that_a_loop_carries_is_read_after_a_full_wait():
    work = """next { s }  s both MULTIPLY  s both MULTIPLY  zeros { a b total }
        N 0 +DO
          a SETTLE EACH  total ELEMENT F+  ENDEACH TO total
          s both MULTIPLY TO a  b s both MULTIPLY-ADD TO b
        LOOP
        a SETTLE DROP  b SETTLE  s RELEASE  EACH  total ELEMENT F+  ENDEACH"""
    assert "HGMMA" in clean_sass(ptx_of(work))


def test_a_turn_covers_a_run_of_products():
    found = " ".join(events(ptx_of(OVERLAPPED, worker="WORKER 2 turns")))
    assert "turn.sync commit commit turn.arrive wait 1" in found


def test_the_first_product_needs_no_zeros():
    """Only the way past a loop that never runs writes them."""
    sass = clean_sass(ptx_of(RELEASED_AT_ONCE))
    assert len(re.findall(r"HGMMA.*, RZ, !UPT", sass)) == 1


@pytest.mark.sampled(one_in=2)
@pytest.mark.parametrize("precision", ["f32 fast", "f32"])
def test_arithmetic_stays_between_its_waits(precision):
    sass = clean_sass(ptx_of(OVERLAPPED, precision=precision))
    between = re.findall(r"DEPBAR\.LE gsb0, 0x1(.*?)DEPBAR\.LE gsb0, 0x0", sass, re.DOTALL)
    assert between and all(each.count("MUFU.EX2") == 32 for each in between)


def test_descriptors_stay_in_uniform_registers():
    """Neither a loop whose length is loaded nor one thread's store to shared memory may hide that lanes agree."""
    start = "TID-X 128 = IF  N COUNT []!  THEN"
    work = RELEASED_LATE.replace("N 1 +DO", "COUNT []@ 1 +DO")
    sass = clean_sass(ptx_of(f"{start}  {work}", "shared COUNT i32"))
    loop = sass.partition("DEPBAR.LE gsb0, 0x1")[0].rpartition("TRYWAIT")[2]
    assert loop.count("HGMMA") == 4 and "R2UR" not in loop


@pytest.mark.parametrize(
    ("lines", "after", "is_staged"),
    [
        ((), "", True),
        ((), "0 0 C[]@ 0 0 0 A[]!", False),
        (("param DONE i32[1]",), "1 0 DONE[] ATOMIC+ DROP", False),
        (("shared FULL u8[155000]",), "0 TID-X FULL[]!", False),
    ],
    ids=["plainly", "read again", "published", "with no room"],
)
def test_the_copy_engine_stores_a_sum_unless_its_lateness_could_show(lines, after, is_staged):
    ptx = ptx_of("zeros", *lines, after=after)
    assert ("stmatrix" in ptx) == (".global.shared::cta.bulk_group" in ptx) == is_staged
    assert ("st.global.b32" in ptx) != is_staged  # which is a pair


def test_each_computes_once_what_elements_share():
    work = """zeros  0.0 128 1 SUM-FILL EACH  THIS-ROW S>F F+  ENDEACH { rows }
        EACH  rows ELEMENT FSIN F+  THIS-COLUMN S>F FCOS F+
        N S>F FTANH F+  THIS-ROW THIS-COLUMN + S>F FEXP2 F+  ENDEACH"""
    names = [name.partition(".")[0] for name in instructions(ptx_of(work, arch="sm_80"))]
    assert [names.count(name) for name in ("tanh", "sin", "cos", "ex2")] == [1, 2, 16, 32]


@pytest.mark.parametrize(("after", "loads"), [("", 16), ("DUP ROW-MAX { top }  EACH  top ELEMENT F-  ENDEACH", 20)])
def test_warps_take_squarer_parts_unless_the_role_works_along_rows(after, loads):
    """Each of four steps loads the blocks of 32 rows and 32 columns, or of 16 and 64."""
    names = instructions(ptx_of(f"next {{ s }}  s both MULTIPLY SETTLE  s RELEASE  {after}", arch="sm_80"))
    assert [sum(name.startswith(each) for name in names) for each in ("ldmatrix", "mma")] == [loads, 32]


def small_product():
    random = np.random.default_rng(0)
    a, b = (random.integers(-2, 3, shape).astype(np.float16) for shape in ((4, 128, 64), (4, 64, 64)))
    return [a, b, np.zeros((128, 64), np.float16), 4], (a.astype(np.float64) @ b.astype(np.float64)).sum(0)


def test_a_long_each_becomes_a_loop(cuda):
    steps = " ".join(f"DUP {n}.0 F> IF  THIS-ROW {n} MOD S>F F-  THEN" for n in range(20, 1, -1))
    work = f"""{RELEASED_LATE}  DUP ROW-MAX {{ sum top }}
        sum EACH FABS ENDEACH  EACH  {steps}  sum ELEMENT F+  top ELEMENT F+  THIS-COLUMN S>F F+  ENDEACH"""
    (args, product), (row, column) = small_product(), np.indices((128, 64))
    launch_on(cuda, kernel(work), args, ignored=["unused-word"])
    expected = np.abs(product)
    for n in range(20, 1, -1):
        expected -= (expected > n) * (row % n)
    np.testing.assert_array_equal(args[2], expected + product + product.max(1, keepdims=True) + column)
    assert len(re.findall(r"0f41A00000", ptx_of(work))) <= 4  # the first step's 20.0, for each element in the loop


def test_a_long_each_loops_over_a_squarer_part(cuda, monkeypatch):
    run_gpu_as("sm_80", monkeypatch)
    monkeypatch.setattr("warpforth.backends.nvptx.block_tiles.sums.each._MOST_UNROLLED_COST", 0)
    (args, product), (row, column) = small_product(), np.indices((128, 64))
    work = f"{RELEASED_AT_ONCE}  EACH  THIS-ROW 3 * THIS-COLUMN - S>F F+  ENDEACH"
    launch_on(cuda, kernel(work), args, ignored=["unused-word"])
    np.testing.assert_array_equal(args[2], product + 3 * row - column)


def test_unoptimised_code_moves_no_pending_sum(cuda, monkeypatch):
    monkeypatch.setattr(optimisation_levels, "MAX_COST", 0)
    args, product = small_product()
    wf.compile(kernel(RELEASED_LATE)).launch(args, device=cuda)
    np.testing.assert_array_equal(args[2], product)
