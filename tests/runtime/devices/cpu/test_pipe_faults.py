"""The faults of pipes that only a run can show, and the order that a pipe gives to the sanitizer."""

import numpy as np
import pytest

import warpforth as wf
from tests.support import compile_leniently, directives
from warpforth.ir import opcodes
from warpforth.ir.nodes import Block, Loop, Op, is_op, walk

HEADER = directives(
    "kernel k",
    "precision f32",
    "param OUT i32[]",
    "param SENT i32",
    "param RECEIVED i32",
    "shared RELAYED i32[2,128]",
    "role MAKER 1",
    "role READER 2",
    "pipe RING 2 MAKER READER",
    "panel P f32[16,16]",
    "grid 3",
)
RELAY = """: fill { n stage -- }  256 TID-X DO  n S>F I 16 / I 16 MOD stage P PANEL!  128 +LOOP ;
: make { n -- }  RING RESERVE { stage }  n stage fill  n TID-X n 1 AND SWAP RELAYED[]!  stage SEND ;
: read { n -- x }
  RING RECEIVE { stage }  15 3 stage P PANEL@ F>S  n 1 AND TID-X 127 AND 1 XOR RELAYED[]@ +  stage RELEASE ;
MAKER IF  SENT 0 +DO  I make  LOOP  ELSE  0  RECEIVED 0 +DO  I read +  LOOP  GLOBAL-ID OUT[]!  THEN
"""


@pytest.fixture(scope="module")
def relay():
    return compile_leniently(HEADER + RELAY)


def run(kernel, sent, received, **options):
    result = kernel(out := np.zeros(3 * 384, np.int32), sent, received, device="cpu", timeout=20, **options)
    return result.findings, out.reshape(3, 384)[:, 128:]


def fault(kernel, sent, received):
    with pytest.raises(wf.KernelFault) as raised:
        run(kernel, sent, received)
    return raised.value


def words(found):
    return [each.word for each in found.trace]


def test_a_pipe_orders_accesses_under_any_schedule(relay):
    for seed in (None, 1, 2):
        findings, totals = run(relay, 7, 7, sanitize=True, schedule_seed=seed)
        assert findings == [] and (totals == 2 * sum(range(7))).all()


@pytest.mark.sampled(one_in=2)
@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("n TID-X n 1 AND SWAP RELAYED[]!  stage SEND", "stage SEND  n TID-X n 1 AND SWAP RELAYED[]!"),
        ("n 1 AND TID-X 127 AND 1 XOR RELAYED[]@ +  stage RELEASE", "stage RELEASE n 1 AND TID-X 127 AND RELAYED[]@ +"),
    ],
)
def test_it_orders_nothing_outside_a_stage(old, new):
    findings, _ = run(compile_leniently(HEADER + RELAY.replace(old, new)), 7, 7, sanitize=True)
    assert {(each.code, each.array) for each in findings} == {("data-race", "RELAYED")}


def test_a_deadlock_shows_where_each_role_stands(relay):
    found = fault(relay, 3, 4)
    assert (found.code, found.block, words(found)) == ("deadlock", (0, 0, 0), ["RECEIVE", "read"])
    assert "`MAKER` has ended; `READER` waits for `MAKER` to send stage 4 of `RING`" in found.message
    found = fault(relay, 9, 3)
    assert (found.code, words(found)) == ("deadlock", ["RESERVE", "make"])
    assert "`MAKER` waits for `READER` to release stage 4 of `RING`; `READER` has ended" in found.message


def test_a_role_at_a_barrier_is_shown_too():
    found = fault(compile_leniently(HEADER + RELAY + ": meet BARRIER ;\nmeet"), 1, 2)
    assert (found.code, words(found)) == ("deadlock", ["RECEIVE", "read"])
    related = [(each.line - found.line, each.message) for each in found.diagnostic.related[1:]]
    assert related == [(2, "`MAKER` waits for the whole block"), (3, "called here by `MAKER`")]


def test_a_stage_that_is_never_received(relay):
    found = fault(relay, 4, 3)
    assert (found.code, words(found)) == ("unbalanced-pipe", ["SEND", "make"])
    (finding,), _ = run(relay, 4, 3, sanitize=True)
    assert (finding.code, finding.count) == ("unbalanced-pipe", 3)


@pytest.mark.sampled(one_in=2)
@pytest.mark.parametrize(
    ("copies", "word", "complaint"), [(0, "RECEIVE", "was never released"), (2, "RELEASE", "does not hold")]
)
def test_what_the_checker_would_refuse_is_a_fault_too(copies, word, complaint):
    kernel = compile_leniently(f"{HEADER}{RELAY}\\ with {copies} of each release")
    for node in walk(kernel._declared.function.body):
        for position, op in enumerate(node.body if isinstance(node, (Block, Loop)) else ()):
            if is_op(op, opcodes.PIPE_ARRIVE) and not op.attribute.is_sending:
                node.body[position : position + 1] = [
                    Op(op.opcode, op.args, op.type, op.attribute, op.site) for _ in range(copies)
                ]
                break
    found = fault(kernel, 1, 1)
    assert (found.code, found.trace[0].word) == ("unbalanced-pipe", word) and complaint in found.message


@pytest.mark.sampled(one_in=2)
@pytest.mark.parametrize(
    "code", ["TID-X 128 SENT * < IF  BARRIER  ELSE  BARRIER  THEN", "READER SENT 0= OR IF  BARRIER  THEN"]
)
def test_roles_must_meet_at_the_same_barrier(code):
    assert fault(compile_leniently(HEADER + RELAY + code), 1, 1).code == "divergent-barrier"


@pytest.mark.sweep
def test_a_role_may_take_a_lock_between_its_stages():
    lock = ": count  BEGIN 0 1 OUT ATOMIC-CAS 0= UNTIL  1 1 OUT[] +!  0 OUT ATOMIC! ;\n"
    kernel = compile_leniently(HEADER + lock + RELAY.replace("I read +", "count I read + count"))
    for options in ({}, {"schedule_seed": 1}, {"sanitize": True, "schedule_seed": 0}):
        result = kernel(out := np.zeros(3 * 384, np.int32), 3, 3, device="cpu", timeout=20, **options)
        assert (result.findings, out[1], out[128]) == ([], 3 * 256 * 3 * 2, 6)
