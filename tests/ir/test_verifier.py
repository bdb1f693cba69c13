"""The verifier accepts sound graphs, catches each kind of breakage, and runs after every stage."""

import pytest

import warpforth as wf
from tests.support import directives, python
from warpforth import dtypes
from warpforth.dtypes import ACCUMULATOR, Role, Tile
from warpforth.ir import opcodes
from warpforth.ir.attributes import LANE, Access, Part, TileLoad
from warpforth.ir.nodes import Block, Branch, Call, Const, Exit, Loop, Op, Value
from warpforth.ir.observers import observers
from warpforth.ir.passes import rewrite
from warpforth.ir.stages import Stage
from warpforth.ir.types import Array, Basic, Pointer, Space
from warpforth.ir.verifier import VerificationError, verify
from warpforth.lowering import typer

ONE, HALF, TRUE = Const(1), Const(0.5), Const(True)
X = Array("X", dtypes.I32, (8,), Space.GLOBAL)
S = Array("S", dtypes.F16, (16, 16), Space.SHARED)


def op(opcode, *args, attribute=None, type=None):
    return Op(opcode, args, type or opcode.result, attribute, None)


def lane():
    return op(opcodes.REGISTER, attribute=LANE)


def pointer(array):
    return Pointer(array.space, frozenset({array}))


def address(array):
    return op(opcodes.ADDRESS, attribute=array, type=pointer(array))


def load(start, elements=1, type=Basic.INT):
    return op(opcodes.LOAD, start, attribute=Access(dtypes.I32, elements=elements), type=type)


def part(whole, number):
    return op(opcodes.PART, whole, attribute=Part(number), type=Basic.INT)


def operand(start, role, loaded_as=None):
    return op(opcodes.TILE_LOAD, start, ONE, attribute=TileLoad(loaded_as or role), type=Tile(role, dtypes.F16))


def zeros():
    return op(opcodes.TILE_OF, *[HALF] * 8, type=ACCUMULATOR)


def branch(target, *args, condition=None):
    return Branch(target, list(args), condition, None)


def block(body, *types):
    """`body` takes the block, and gives its nodes."""
    made = Block([Value(type) for type in types])
    made.body = body(made)
    return made


def loop(body, *inits):
    made = Loop([Value(Basic.INT)], list(inits), None)
    made.body = body(made)
    return made


def counted_loop():
    def body(done):
        def iteration(again):
            following = op(opcodes.ADD, again.params[0], ONE)
            is_last = op(opcodes.EQ, following, Const(9))
            return [following, is_last, branch(done, following, condition=is_last), branch(again, following)]

        return [loop(iteration, ONE)]

    done = block(body, Basic.INT)
    return [done, op(opcodes.ABS, done.results[0])]


def product(left=Role.A):
    start, sums = address(S), zeros()
    a, b = operand(start, left), operand(start, Role.B)
    return [start, sums, a, b, op(opcodes.TILE_MMA, sums, a, b, type=ACCUMULATOR)]


def escaping_value():
    inner = lane()
    return [block(lambda end: [inner, branch(end)]), op(opcodes.ABS, inner)]


def test_sound_graphs_pass():
    for stage in (Stage.TYPED, Stage.LOWERED, Stage.FLAT):
        verify(counted_loop(), stage)
    verify(product(), Stage.TYPED)
    verify([Call(None, [given := Value()], [result := Value()], None)], Stage.WORD, [given], [result])


BROKEN = {
    "any_add is not legal": lambda: [op(opcodes.ANY_ADD, ONE, ONE)],
    "pack is not legal": lambda: [op(opcodes.PACK, HALF, HALF, attribute=dtypes.F16)],
    "call is not legal": lambda: [Call(None, [], [], None)],
    "add has 1 operands, and takes 2": lambda: [op(opcodes.ADD, ONE)],
    "add has float as operand 1": lambda: [op(opcodes.ADD, ONE, HALF)],
    "add has the type float": lambda: [op(opcodes.ADD, ONE, ONE, type=Basic.FLOAT)],
    "select has float as operand 2": lambda: [op(opcodes.SELECT, TRUE, ONE, HALF)],
    "load has int as operand 0, and takes an address": lambda: [load(ONE)],
    "load has the type float": lambda: [start := address(X), load(start, type=Basic.FLOAT)],
    "load has no element type": lambda: [start := address(X), op(opcodes.LOAD, start, attribute=Access(None))],
    "store has 2 operands, and takes 3": lambda: [
        start := address(X),
        op(opcodes.STORE, ONE, start, attribute=Access(dtypes.I32, elements=2)),
    ],
    "tile_load has global<X> as operand 0": lambda: [start := address(X), operand(start, Role.A)],
    "tile_load has the type f16.a": lambda: [start := address(S), operand(start, Role.A, loaded_as=Role.B)],
    "tile_mma has f16.b as operand 1": lambda: product(left=Role.B),
    "register has the attribute 'lane'": lambda: [op(opcodes.REGISTER, attribute="lane")],
    "register has the attribute None": lambda: [op(opcodes.REGISTER)],
    "sub has the attribute": lambda: [op(opcodes.SUB, ONE, ONE, attribute=LANE)],
    "part takes result 2 of load": lambda: [start := address(X), whole := load(start, 2), part(whole, 2)],
    "part does not follow": lambda: [start := address(X), whole := load(start, 2), lane(), part(whole, 0)],
    "abs uses an undefined value": lambda: [op(opcodes.ABS, later := lane()), later],
    "abs uses a value outside its block": escaping_value,
    "branch uses an undefined value": lambda: [block(lambda end: [branch(end, *end.results)], Basic.INT)],
    "register defines a value for the second time": lambda: [lane()] * 2,
    "block defines a value of type cell": lambda: [block(lambda end: [Exit(None)], Basic.CELL)],
    "branch is not inside its target": lambda: [done := block(lambda end: [branch(end)]), branch(done)],
    "branch passes 0 values for 1": lambda: [block(lambda end: [branch(end)], Basic.INT)],
    "branch passes float for int": lambda: [block(lambda end: [branch(end, HALF)], Basic.INT)],
    "branch passes global<X> for shared<S>": lambda: [
        start := address(X),
        block(lambda end: [branch(end, start)], pointer(S)),
    ],
    "loop passes float for int": lambda: [loop(lambda again: [branch(again, ONE)], HALF)],
    "branch has a condition of type int": lambda: [block(lambda end: [branch(end, condition=ONE), branch(end)])],
    "block runs off the end": lambda: [block(lambda end: [branch(end, condition=TRUE)])],
    "loop runs off the end": lambda: [loop(lambda again: [lane()], ONE)],
    "branch repeats a loop, but": lambda: [loop(lambda again: [block(lambda end: [branch(again, ONE)])], ONE)],
    "register can never run": lambda: [Exit(None), lane()],
}


@pytest.mark.parametrize("complaint", BROKEN)
def test_a_broken_typed_graph_is_caught(complaint):
    with pytest.raises(VerificationError, match=f"in the TYPED stage, {complaint}"):
        verify(BROKEN[complaint](), Stage.TYPED)


@pytest.mark.parametrize(
    ("stage", "body", "complaint"),
    [
        (Stage.WORD, [op(opcodes.LENGTH, attribute=X)], "length is not legal"),
        (Stage.WORD, [op(opcodes.INDEX, ONE, attribute=S)], "index has 1 operands, and takes 2"),
        (Stage.WORD, [op(opcodes.ADD, TRUE, ONE)], "add has bool as operand 0"),
        (Stage.INLINED, [op(opcodes.REINTERPRET, ONE)], "reinterpret is not legal"),
        (Stage.LOWERED, [zeros()], "tile_of is not legal"),
        (Stage.LOWERED, [block(lambda end: [Exit(None)], ACCUMULATOR)], "block defines a value of type f32.acc"),
        (Stage.FLAT, [address(X)], "address has the type global<X>"),
        (Stage.FLAT, [load(ONE)], "load has 1 operands, and takes 3"),
    ],
)
def test_each_stage_has_its_own_rules(stage, body, complaint):
    with pytest.raises(VerificationError, match=f"in the {stage.name} stage, {complaint}"):
        verify(body, stage)


def test_the_outputs_of_a_word_must_be_defined():
    with pytest.raises(VerificationError, match="an output uses an undefined value"):
        verify([], Stage.WORD, [], [Value()])


def test_a_compilation_shows_each_word_once_and_then_every_stage():
    seen, source = [], directives("kernel k", "precision f32", "private P f32.acc[1]")
    observers.append(lambda body, stage, *_: seen.append(stage))
    try:
        wf.compile(f"{source}: two 1.0 2.0 ;  two two two two FLOATS>TILE 0 P[]!")(device="cpu")
    finally:
        observers.pop()
    assert seen == [Stage.WORD, *Stage]


def test_the_tests_catch_a_pass_that_breaks_a_graph(monkeypatch):
    monkeypatch.setitem(typer._RULES, opcodes.ADVANCE, rewrite.Rewriter.rewrite_op)
    with pytest.raises(VerificationError, match=r"in the TYPED stage, advance \(from `\[\]\+`\) is not legal"):
        wf.compile(directives("kernel k", "param X i64[2]") + "X 1 []+ .").ir()


def test_a_users_compilation_does_not_verify():
    code = "import sys, warpforth; warpforth.compile(sys.argv[1]).ir(); print('warpforth.ir.verifier' in sys.modules)"
    assert python(code, directives("kernel k"), WARPFORTH_CACHE="off").stdout == "False\n"
