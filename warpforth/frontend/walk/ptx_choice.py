"""Gives the graph of a definition with inline PTX its two paths, the PTX and the Forth, for lowering to choose from.

Both paths meet in one block's results, so no analysis takes a result's value or range from the Forth alone.
"""

from collections.abc import Sequence

from warpforth.dtypes import BOOL, DType
from warpforth.frontend.syntax.ptx_lines import PtxBody
from warpforth.frontend.syntax.tokens import Token
from warpforth.frontend.walk.graph import UnitGraph, Use
from warpforth.ir import opcodes
from warpforth.ir.attributes import Part
from warpforth.ir.builder import Builder
from warpforth.ir.inline_ptx import PtxOperand
from warpforth.ir.nodes import Block, Branch, Loop, Value
from warpforth.ir.types import Space
from warpforth.words.word import Need, Primitive

NESTING = 2  # the blocks that it adds
_ADDRESSES = {Space.GLOBAL: Need.GLOBAL_ADDRESS, Space.SHARED: Need.SHARED_ADDRESS}


def add_ptx(graph: UnitGraph, ptx: PtxBody) -> None:
    """Changes a walked graph in place. One whose effect is not the declared one is left as it is."""
    code, build = ptx.code, Builder()
    if not graph.effect_is_known or (len(graph.inputs), len(graph.outputs)) != (len(code.inputs), len(code.outputs)):
        return
    build.site = ptx.token
    inputs, to_forth, to_end = [Value() for _ in code.inputs], Block(graph.inputs), Block()
    to_end.results = [Value() for _ in code.outputs]
    args = [_wrapped(build, _of_kind(build, *pair), pair[1]) for pair in zip(inputs, code.inputs, strict=True)]
    body = build.body
    body.append(to_end)

    build.body = to_forth.body
    build.body.append(Branch(to_forth, args, build.op(opcodes.LACKS_PTX, attribute=code), ptx.token))
    run = build.op(opcodes.PTX, *args, attribute=code)
    results = [
        build.op(opcodes.PTX_FLOAT if output.is_float else opcodes.PTX_INTEGER, run, attribute=Part(number))
        for number, output in enumerate(code.outputs)
    ]
    build.body.append(Branch(to_end, results, None, ptx.token))

    build.body = to_end.body = [to_forth, *graph.body]
    if not isinstance(build.body[-1], Loop):  # which would never end
        results = [_of_kind(build, *pair) for pair in zip(graph.outputs, code.outputs, strict=True)]
        build.body.append(Branch(to_end, results, None, ptx.token))

    build.body = body
    graph.uses_and_merges[:0] = _uses(ptx.inputs, code.inputs, inputs)
    graph.uses_and_merges += _uses(ptx.outputs, code.outputs, graph.outputs)
    graph.names.update((new, slot.text) for new, slot in zip(inputs, ptx.inputs, strict=True))
    graph.outputs = [_wrapped(build, *pair) for pair in zip(to_end.results, code.outputs, strict=True)]
    graph.body, graph.inputs, graph.ptx = body, inputs, ptx


def _uses(slots: Sequence[Token], operands: Sequence[PtxOperand], values: Sequence[Value]) -> list[Use]:
    """Makes each slot of the stack comment a word that takes its value, so that the value's kind is checked."""

    def word(slot: Token, operand: PtxOperand) -> Primitive:
        number = Need.FLOAT if operand.is_float else Need.INTEGER
        need = _ADDRESSES[operand.type] if isinstance(operand.type, Space) else number
        return Primitive(slot.text, "x --", "The stack comment gives the type.", lambda build, value: (), [need])

    rows = zip(slots, operands, values, strict=True)
    return [Use(slot, word(slot, operand), [value], ()) for slot, operand, value in rows]


def _of_kind(build: Builder, value: Value, operand: PtxOperand) -> Value:
    """Makes an untyped cell the integer or the float that the operand is."""
    if isinstance(operand.type, Space):
        return value
    return build.op(opcodes.CAST_LIKE, value, 1.0 if operand.is_float else 1)


def _wrapped(build: Builder, value: Value, operand: PtxOperand) -> Value:
    """Keeps as much of an integer as the operand's register holds, so that both paths see the same."""
    dtype = operand.type
    if not isinstance(dtype, DType) or dtype.is_float or dtype.size == 8:
        return value
    if dtype == BOOL:
        return build.op(opcodes.FLAG, build.op(opcodes.NE, value, 0))
    mask = 2 ** (8 * dtype.size) - 1
    if dtype.is_unsigned:
        return build.op(opcodes.AND, value, mask)
    spare = 64 - mask.bit_length()
    return build.op(opcodes.ASHR, build.op(opcodes.SHL, value, spare), spare)
