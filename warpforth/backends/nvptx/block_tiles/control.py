"""Builds the branches and loops of the code that block tiles expand into."""

from collections.abc import Callable, Iterator, Sequence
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


def either(build: Builder, condition: Value, if_true: Callable[[], None], if_false: Callable[[], None]) -> None:
    """Appends a choice between the code of two functions."""
    if isinstance(condition, Const):
        return (if_true if condition.value else if_false)()
    build.body.append(whole := Block())
    whole.body.append(first := Block())
    with _into(build, first.body):
        first.body.append(Branch(first, [], build.op(opcodes.NOT, condition), build.site))
        if_true()
        first.body.append(Branch(whole, [], None, build.site))
    with _into(build, whole.body):
        if_false()
    return whole.body.append(Branch(whole, [], None, build.site))


def carry(
    build: Builder, indices: range, inits: Sequence[Value], step: Callable[[Value, list[Value]], list[Value]]
) -> list[Value]:
    """Appends a loop in which `step` takes the index and some values, and gives their next ones. Returns their last."""
    block, index = Block([Value(each.type) for each in inits]), Value(INT)
    params = [Value(each.type) for each in inits]
    block.body.append(
        loop := Loop([index, *params], [Const(indices.start), *inits], build.site, starts_below_limit=True)
    )
    build.body.append(block)
    with _into(build, loop.body):
        carried = step(index, params)
        _repeat(build, block, loop, indices, carried)
    return block.results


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
        _repeat(build, block, loop, indices, [])


def _repeat(build: Builder, block: Block, loop: Loop, indices: range, carried: list[Value]) -> None:
    """Ends the body of a loop whose first param is its index."""
    is_last = build.op(opcodes.CROSSES_LIMIT, loop.params[0], indices.stop, indices.step)
    loop.body.append(Branch(block, list(carried), is_last, build.site))
    following = build.op(opcodes.ADD, loop.params[0], indices.step)
    loop.body.append(Branch(loop, [following, *carried], None, build.site))
