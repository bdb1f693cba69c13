"""Keeps, of each definition with inline PTX, the PTX or else the Forth: whichever the target runs."""

import re
from collections.abc import Sequence

from warpforth.frontend.program.includes import is_standard
from warpforth.ir import opcodes
from warpforth.ir.inline_ptx import InlinePtx
from warpforth.ir.nodes import Block, Const, Node, Op, Value, opcodes_in, structures_in
from warpforth.ir.passes.rewrite import Rewriter
from warpforth.ir.stages import Stage
from warpforth.ir.types import Space
from warpforth.target import Target

_ON_MEMORY = opcodes.ACCESSES | {
    *(opcodes.FENCE, opcodes.BARRIER, opcodes.WARP_SYNC, opcodes.TILE_LOAD),
    *(opcodes.COPY_ASYNC, opcodes.COPY_COMMIT, opcodes.COPY_WAIT),
}
_COLLECTIVE = opcodes.WARP_WIDE | {opcodes.BARRIER}
_COLLECTIVE_TEXT = re.compile(r"\.sync\b|\.aligned\b|\b(?:activemask|bar|barrier)\b")


def choose_ptx_or_forth(body: list[Node], target: Target) -> list[Node]:
    """Returns `body` itself if it has no inline PTX."""
    if opcodes.PTX not in opcodes_in(body):
        return body
    forth: dict[Op, Sequence[Node]] = {}
    for region in (body, *(each.body for each in structures_in(body))):
        for position, block in enumerate(region, 1):
            for op in block.body if isinstance(block, Block) else ():
                if isinstance(op, Op) and op.opcode is opcodes.PTX:
                    forth[op] = region[position:]  # as `walk/ptx_choice.py` lays them out
    return _Chooser(forth, target.ptx_architecture).rewrite(body) if forth else body


class _Chooser(Rewriter):
    stage = Stage.TYPED

    def __init__(self, forth: dict[Op, Sequence[Node]], architecture: int | None) -> None:
        super().__init__()
        self._forth = forth
        self._architecture = architecture

    def rewrite_op(self, old: Op) -> Value:
        if old.opcode is opcodes.LACKS_PTX:
            return Const(self._architecture is None or self._architecture < old.attribute_as(InlinePtx).architecture)
        if old.opcode is opcodes.PTX:
            code = _with_effects_of(self._forth[old], old.attribute_as(InlinePtx))
            code = code._replace(is_standard=is_standard(old.site.file))
            return self.op(old.opcode, *map(self.value, old.args), attribute=code)
        return super().rewrite_op(old)


def _with_effects_of(forth: Sequence[Node], code: InlinePtx) -> InlinePtx:
    """Infers what the PTX may do from what the Forth does. Text with no output is there only for its effects."""
    used = opcodes_in(forth)
    takes_an_address = any(isinstance(each.type, Space) for each in code.inputs)
    names_a_collective = any(_COLLECTIVE_TEXT.search(line.code) for line in code.lines)
    return code._replace(
        touches_memory=not code.outputs or takes_an_address or not used.isdisjoint(_ON_MEMORY),
        is_collective=not code.outputs or names_a_collective or not used.isdisjoint(_COLLECTIVE),
    )
