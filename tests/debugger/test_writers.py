import re

import numpy as np
import pytest

from tests.support import BLOCK_TILED, directives
from warpforth.debugger.elements import find_element
from warpforth.debugger.traced_kernel import TracedKernel
from warpforth.debugger.writers import step_of, stores_to
from warpforth.errors import ArgumentError, KernelFault
from warpforth.frontend.program.checker import analyse
from warpforth.harness.workload import Workload


def traced(source):
    return TracedKernel(Workload.prepare(analyse(source)))


def stores(kernel, name, **options):
    return list(stores_to(kernel, find_element(kernel.arrays, name), **options))


def summary(kernel, name, **options):
    return [(each.thread, each.places[0].word, each.value) for each in stores(kernel, name, **options)]


@pytest.fixture(scope="module")
def every_kind():
    header = directives(
        "kernel kinds",
        "record BODY id i32 pos f32[3]",
        "param X i32[8]",
        "param SOURCE i32[4]",
        "param TOTAL i64[1]",
        "param BODIES BODY[2,2]",
        "shared S i32[4]",
        "input SOURCE 5 6 7 8",
        "grid 2",
        "block 3",
    )
    code = """
        : bump ( n -- )  2 X[] +! ;
        GLOBAL-ID 1+ TOTAL ATOMIC+ DROP
        GLOBAL-ID 10 * TID-X S[]!  BARRIER
        GLOBAL-ID 4 = IF
          1 2 3 4 X []4!
          3 0 DO I 10 * bump LOOP
          SOURCE X 4 []MOVE
          -1 X REINTERPRET 11 + I8!
          SOURCE S COPY-ASYNC  COPY-COMMIT 0 COPY-WAIT
          1 0 BODIES[] { body }
          9 body BODY.id []!  0.1 body BODY.pos 1 []+ []!  2.5 body BODY.pos []!
        THEN"""
    return traced(header + code)


def test_every_word_that_reaches_an_element_is_a_store(every_kind):
    words = [("[]4!", 3), ("+!", 3), ("+!", 13), ("+!", 33), ("[]MOVE", 7), ("I8!", 7 - 2**24)]
    assert summary(every_kind, "X[2]") == [(4, *each) for each in words]
    assert summary(every_kind, "X[4]") == []


def test_a_store_has_its_calls_and_its_step(every_kind):
    store = stores(every_kind, "x[2]")[3]
    assert [place.word for place in store.places] == ["+!", "bump"]
    with every_kind.trace(store.thread) as trace:
        step = trace.step(step_of(trace, store))
    assert (step.point.places, [value.text for value in step.stack]) == (store.places, ["20", "X[2]"])


def test_each_atomic_has_the_value_that_it_left(every_kind):
    found = stores(every_kind, "TOTAL")
    assert [(each.thread, each.value) for each in found] == list(enumerate(np.cumsum(range(1, 7))))
    assert all(each.is_atomic for each in found)


def test_a_shared_array_has_an_element_in_each_block(every_kind):
    second = [(5, "S[]!", 50), (4, "COPY-ASYNC", 7)]
    assert summary(every_kind, "S[2]", block=1) == second
    assert summary(every_kind, "S[2]") == [(2, "S[]!", 20), *second]


def test_a_field_has_only_its_own_stores(every_kind):
    assert [(each.value, each.text) for each in stores(every_kind, "BODIES[1,0].POS[1]")] == [(np.float32(0.1), "0.1")]
    assert [each.text for each in stores(every_kind, "BODIES[2].pos")] == ["[0.0, 0.1, 0.0]", "[2.5, 0.1, 0.0]"]
    assert stores(every_kind, "BODIES[1, 0]")[0].value == {"id": 9, "pos": [0, 0, 0]}


@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("Y[0]", "the kernel has no array named `Y`: it has `X`, `SOURCE`"),
        ("X[8]", "the element [8] is out of range for `X`, whose shape is [8]"),
        ("X[-1]", "the element [-1] is out of range"),
        ("X", "has 1 index, not 0"),
        ("BODIES[0,0,0]", "has 2 indices, not 3"),
        ("X[i]", "`X[i]` is not an element"),
        ("X[0]junk", "is not an element"),
        ("", "is not an element"),
        ("X[0].id", "`X[0]` has the type i32, which has no fields"),
        ("BODIES[0,1].size", "`BODIES[0,1]` has no field named `size`: it has `id`, `pos`"),
        ("BODIES[0,1].id[0]", "is not an array"),
        ("BODIES[0,1].pos[3]", "out of range for `BODIES[0,1].pos`"),
        ("BODIES[0,1].pos.x", "needs an index before `.x`"),
    ],
)
def test_a_wrong_element_is_refused(every_kind, name, message):
    with pytest.raises(ArgumentError, match=re.escape(message)):
        find_element(every_kind.arrays, name)


def test_the_stores_before_a_fault_come_first():
    kernel = traced(directives("kernel k", "param X i64[2]", "grid 3") + "BID-X 0 X[]!  1 BID-X X[]!")
    found = []
    with pytest.raises(KernelFault, match="out-of-bounds"):
        found.extend(each.value for each in stores_to(kernel, find_element(kernel.arrays, "X[0]")))
    assert found == [0, 1, 1, 2]


@pytest.mark.sweep
def test_a_tiles_store_is_by_the_lane_that_holds_the_element():
    header = directives("kernel k", "precision f32", "include tiles", "param A f32[16,16]", "param C f32[16,16]")
    kernel = traced(header + directives("block 32", "input A arange") + "A 16 TILE@ 2.0 TILE-SCALE C 16 TILE!")
    (store,) = stores(kernel, "C[9,5]")
    # In `mma.sync`'s layout, a row of each half has four lanes, and each of those has two columns in eight.
    assert (store.thread, store.value, store.places[-1].word) == (4 * (9 - 8) + 5 // 2, 2 * (9 * 16 + 5), "TILE!")


@pytest.mark.sweep
def test_a_sums_store():
    kernel = traced(BLOCK_TILED)
    (store,) = stores(kernel, "C[1,1]")
    assert store.value == 11
    with kernel.trace(store.thread) as trace:
        assert trace.point(step_of(trace, store)).place.word == "C[]STORE"
