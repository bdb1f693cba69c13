"""Builds a counted loop, for code that no source spells out."""

from collections.abc import Callable

from warpforth.ir import opcodes
from warpforth.ir.builder import Builder
from warpforth.ir.nodes import Block, Branch, Const, Loop, Value


def for_each_offset(build: Builder, end: Value, step: int, emit_body: Callable[[Value], object]) -> None:
    """Appends what `end 0 +DO .. step +LOOP` would. `emit_body` is given the index."""
    outer, block, offset = build.body, Block(), Value()
    loop = Loop([offset], [Const(0)], build.site, starts_below_limit=True)
    is_empty = build.op(opcodes.GE, 0, end)
    block.body = [Branch(block, [], is_empty, build.site), loop]
    build.body = loop.body
    emit_body(offset)
    is_last = build.op(opcodes.CROSSES_LIMIT, offset, end, step)
    loop.body.append(Branch(block, [], is_last, build.site))
    following = build.op(opcodes.ADD, offset, step)
    loop.body.append(Branch(loop, [following], None, build.site))
    build.body = outer
    outer.append(block)
