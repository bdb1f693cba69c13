"""Builds the branches and loops of the code that block tiles expand into."""

from collections.abc import Iterator
from contextlib import contextmanager

from warpforth.ir import opcodes
from warpforth.ir.builder import Builder
from warpforth.ir.nodes import Block, Branch, Const, Loop, Node, Value
from warpforth.ir.opcodes import BOOL, INT, Opcode
from warpforth.ir.stages import WITH_POINTERS

# Gives its operand, and tells LLVM that this is nearly always true.
LIKELY = Opcode("likely", (BOOL,), BOOL, stages=WITH_POINTERS)


@contextmanager
def _into(build: Builder, body: list[Node]) -> Iterator[None]:
    outer, build.body = build.body, body
    yield
    build.body = outer


@contextmanager
def unless(build: Builder, condition: Value) -> Iterator[None]:
    """Appends the code inside, to run where a condition is false."""
    if isinstance(condition, Const):
        with _into(build, [] if condition.value else build.body):
            yield
        return
    build.body.append(block := Block())
    block.body.append(Branch(block, [], condition, build.site))
    with _into(build, block.body):
        yield
    block.body.append(Branch(block, [], None, build.site))


@contextmanager
def when(build: Builder, condition: Value) -> Iterator[None]:
    with unless(build, build.op(opcodes.NOT, condition)):
        yield


@contextmanager
def for_each(build: Builder, indices: range) -> Iterator[Value]:
    """Appends a loop around the code inside, and gives its index. The range counts up, and is not empty."""
    if len(indices) == 1:
        yield Const(indices.start)
        return
    block, index = Block(), Value(INT)
    block.body.append(loop := Loop([index], [Const(indices.start)], build.site, starts_below_limit=True))
    build.body.append(block)
    with _into(build, loop.body):
        yield index
        is_last = build.op(opcodes.CROSSES_LIMIT, index, indices.stop, indices.step)
        loop.body.append(Branch(block, [], is_last, build.site))
        following = build.op(opcodes.ADD, index, indices.step)
        loop.body.append(Branch(loop, [following], None, build.site))
