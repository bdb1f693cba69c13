"""What a step shows: its stacks, locals, calls and lanes, and each kind of value."""

import numpy as np
import pytest

from tests.debugger.tracing import points_at, stacks_at, steps_at, texts, traced, workload_of
from warpforth.debugger.steps import Kind, Outcome
from warpforth.debugger.traced_kernel import TracedKernel

ONE_WARP = "grid 1 | block 32"


def numbers(named):
    return {name: value.number for name, value in named.items()}


def test_each_word_is_a_step_with_the_state_before_it():
    kernel = traced(ONE_WARP, "4 CONSTANT FOUR\n: twice ( n -- m ) DUP + ;\nFOUR TID-X twice 2DROP")
    with kernel.trace(3) as trace:
        assert trace.ending() == (Outcome.FINISHED, 8, None, None)
        steps = [trace.step(number) for number in range(8)]
        assert trace.step(8) is None and trace.step(-1) is None
    assert [(step.point.place.word, step.point.depth, " ".join(texts(step.stack))) for step in steps] == [
        ("FOUR", 0, ""),
        ("TID-X", 0, "4"),
        ("twice", 0, "4 3"),
        ("DUP", 1, "4 3"),
        ("+", 1, "4 3 3"),
        (";", 1, "4 6"),
        ("2DROP", 0, "4 6"),
        ("2DROP", 0, ""),
    ]
    assert [step.point.is_end for step in steps] == [False] * 7 + [True]
    assert [value.name for value in steps[3].stack] == ["FOUR", "n"]


def test_a_step_has_every_frames_locals_and_indices_and_the_variables():
    kernel = traced(
        ONE_WARP,
        """
        VARIABLE SUM  5 VALUE BASE
        : inner { a } 7 >R  a SUM +!  R> NEGATE DROP ;
        : outer { b | c }  2 0 DO  3 1 DO  b I + TO c  c inner  LOOP LOOP  1 +TO BASE ;
        TID-X { t }  t 1 AND IF  9 { odd } odd DROP  THEN  t >R  t outer  R> ABS DROP
        """,
    )
    last = steps_at(kernel, 5, "R>")[3]
    assert [call.point.definition for call in last.calls] == ["inner", "outer", "test"]
    assert [numbers(call.locals) for call in last.calls] == [{"a": 7}, {"b": 5, "c": 7}, {"t": 5}]
    assert [(each.name, each.number) for each in last.calls[1].indices] == [("J", 1), ("I", 2)]
    assert texts(last.returns) == ["5", "7"]
    assert numbers(last.variables) == {"SUM": 6 + 7 + 6 + 7, "BASE": 5}
    assert numbers(steps_at(kernel, 5, "THEN")[0].locals) == {"t": 5, "odd": 9}
    assert numbers(steps_at(kernel, 5, "ABS")[0].variables) == {"SUM": 26, "BASE": 6}


def test_a_local_ends_with_its_arm_even_if_the_other_arm_exits():
    kernel = traced(ONE_WARP, ": f { a } a 2 < IF 5 EXIT ELSE 6 { b } b THEN a + ;  TID-X f DROP")
    assert [numbers(steps_at(kernel, 2, word)[0].locals) for word in ("THEN", "+")] == [{"a": 2, "b": 6}, {"a": 2}]


def test_lanes_are_those_that_run_the_word_together():
    kernel = traced(ONE_WARP, "0  TID-X 0 ?DO I + LOOP  TID-X 3 MOD 0= IF 10 * NEGATE THEN  ABS DROP")
    with kernel.trace(6) as trace:
        lanes = trace.lanes(trace.find(points_at(kernel, "NEGATE"), 0))
        assert {lane: step.stack[0].number for lane, step in lanes.items()} == {
            lane: 10 * sum(range(lane)) for lane in range(0, 32, 3)
        }
        with trace.of_thread(9) as other:
            assert other.step(lanes[9].number) == lanes[9]
        assert len(trace.lanes(trace.find(points_at(kernel, "ABS"), 0))) == 32


def test_query_dup_makes_no_copy_of_zero_and_exit_ends_the_thread():
    kernel = traced(ONE_WARP, "TID-X ?DUP IF DROP EXIT THEN  1 DROP")
    assert [stacks_at(kernel, thread, "IF") for thread in (0, 2)] == [["0"], ["2 2"]]
    with kernel.trace(2) as trace:
        assert trace.point(trace.ending().steps - 1).place.word == "EXIT"


def test_values_are_shown_by_their_kinds():
    kernel = traced(
        "precision f32 | record BODY id i32 pos f64[3] | param X f32[4,8] | param Y f32[5] | param BODIES BODY[4] "
        f"| shared S f32[2,2] | {ONE_WARP}",
        """
        CREATE TABLE 1 , 2 , 3 ,
        : done DROP ;
        TID-X 0 >  TID-X 9 > AND  0.1  TID-X S>F 0.1 F*
        TID-X 3 AND 4 X[]  TID-X 2 < IF 1 1 X[] ELSE 2 Y[] THEN  1 TID-X 1 AND S[]  TABLE 2 CELLS +
        TID-X 3 AND BODIES[]  DUP BODY.pos 1 []+
        0 done  2DROP 2DROP 2DROP 2DROP DROP
        """,
    )
    stack = steps_at(kernel, 3, "done")[0].stack[:-1]
    product = np.float32(3) * np.float32(0.1)
    addresses = ["X[3,4]", "Y[2]", "S[1,1]", "TABLE[2]", "BODIES[3]", "BODIES[3].pos[1]"]
    assert texts(stack) == ["false", "0.1", str(product), *addresses]
    assert [value.kind for value in stack] == [Kind.FLAG, Kind.FLOAT, Kind.FLOAT, *[Kind.ADDRESS] * 6]
    assert (stack[2].number, stack[3].number, stack[3].array) == (product, (3 * 8 + 4) * 4, "X")
    assert steps_at(kernel, 1, "done")[0].stack[4].text == "X[1,1]"


def test_a_cell_that_is_fetched_from_an_array_of_floats_is_a_float():
    kernel = traced(
        f"param X f64[2] | param Y i64[2] | input X 1.5 2.5 | input Y 3 4 | {ONE_WARP}", "X 8 + @  Y @  2DROP"
    )
    assert stacks_at(kernel, 0, "2DROP") == ["2.5 3"]


def test_a_probe_has_all_the_bits_of_a_value_whose_high_half_nothing_reads():
    kernel = traced(f"param Y u32[32] | {ONE_WARP}", "TID-X DUP * 40 0 DO 3 * 1+ LOOP  TID-X Y[]!")
    expected = 49
    for _ in range(40):
        expected = (expected * 3 + 1 + 2**63) % 2**64 - 2**63
    assert stacks_at(kernel, 7, "Y[]!") == [f"{expected} 7"]


def test_strided_arrays_and_absent_params():
    x = np.arange(48.0).reshape(6, 8)[::-2, 1::2]
    kernel = traced(
        "param X f64[M,N] strided | param B f64[4] optional | param M i32 | param N i32 | grid 1 | block 4",
        "2 TID-X X[]  DUP []@  B? IF 0 B[]@ F+ THEN  2DROP",
        {"X": x},
    )
    assert stacks_at(kernel, 3, "2DROP") == [f"X[2,3] {x[2, 3]}"]
    with kernel.trace(0) as trace:
        assert np.array_equal(trace.memory(0, "x"), x)


def test_calls_go_through_included_files_hooks_and_inline_ptx(tmp_path):
    (tmp_path / "bits.forth").write_text(
        "\\! hook FINISH ( n -- n )\n: ones ( x:u32 -- n:u32 )\n  \\! ptx popc.b32 %n, %x;\n  POPCOUNT FINISH ;\n"
    )
    header, name = f'include "bits.forth" FINISH="100 XOR" | {ONE_WARP}', str(tmp_path / "main.forth")
    kernel = TracedKernel(workload_of(header, "9 TID-X ones 2DROP", name=name))
    (step,) = steps_at(kernel, 7, "XOR")
    assert texts(step.stack) == ["9", "3", "100"]
    assert [place.word for place in step.point.places] == ["XOR", "FINISH", "ones"]
    for place in step.point.places:
        line = kernel.sources[place.file].text.splitlines()[place.line - 1]
        assert line[place.column - 1 :].startswith(place.word)


def test_a_warps_tile_is_opaque():
    kernel = traced(
        f"include tiles | precision f32 | {ONE_WARP}", "TID-X S>F TILE-FILL  TILE>FLOATS  2DROP 2DROP 2DROP NIP DROP"
    )
    assert [value.kind for value in steps_at(kernel, 2, "TILE>FLOATS")[0].stack] == [Kind.TILE]
    assert stacks_at(kernel, 2, "NIP") == ["2.0 2.0"]


@pytest.mark.parametrize("seed", [None, pytest.param(5, marks=pytest.mark.sweep)])
def test_roles_pipes_and_each(seed):
    x = (np.arange(64 * 64).reshape(64, 64) % 7).astype(np.float16)
    kernel = traced(
        "precision f32 | param X f16[64,64] | param Y f32[64,64] | role LOADER 1 | role WORKER 1 "
        "| pipe TILES 1 LOADER WORKER | panel TILE f16[64,64] | grid 2",
        """
        LOADER IF  TILES RESERVE { stage }  0 0 stage TILE X[]LOAD  stage SEND  EXIT THEN
        TILES RECEIVE { stage }  stage TILE DUP MULTIPLY  stage RELEASE  SETTLE
        EACH  { element } element 1.0 F+  ENDEACH  0 0 Y[]STORE
        """,
        {"X": x, "Y": np.zeros((64, 64), np.float32)},
        schedule_seed=seed,
    )
    expected, thread = x.astype(np.float32) @ x.astype(np.float32) + 1, 256 + 128 + 32 + 5
    assert [value.kind for value in steps_at(kernel, 0, "RESERVE")[0].stack] == [Kind.PIPE]
    assert [value.kind for value in steps_at(kernel, thread, "MULTIPLY")[0].stack] == [Kind.PANEL] * 2
    elements = [step.stack[-1].number for step in steps_at(kernel, thread, "ENDEACH")]
    assert elements == expected[16:32, 5::32].ravel().tolist()
    (store,) = steps_at(kernel, thread, "Y[]STORE")
    assert (store.stack[0].kind, {name: each.kind for name, each in store.locals.items()}) == (
        Kind.SUM,
        {"stage": "stage"},
    )
    assert {(each.thread, each.value) for each in kernel.accesses(kernel.watchable("Y[17,37]"))} == {
        (thread, expected[17, 37]),
        (thread - 256, expected[17, 37]),
    }
    assert np.array_equal(kernel.finish().arrays["Y"], expected)
