"""Removes the code that needs an optional param which the caller has left out.

The checker has proved that such code cannot be reached. The same analysis, now with every word inlined, finds the
conditions that say so, and the rewriter drops the branches that they decide.
"""

from collections.abc import Sequence

from warpforth.ir import opcodes
from warpforth.ir.analysis.hypotheses import Excluded, HypothesisAnalysis
from warpforth.ir.nodes import Call, Const, Node, Op, Value
from warpforth.ir.passes.rewrite import Rewriter
from warpforth.ir.stages import Stage
from warpforth.ir.types import Precision

_AS_LAUNCHED = "as launched"  # the one hypothesis, which is true


def without_absent_params(body: Sequence[Node], precision: Precision) -> list[Node]:
    """The inlined graph, with each flag that is false replaced by its value."""
    analysis = _FalseFlags([_AS_LAUNCHED])
    analysis.analyse(body)
    return _Folder(analysis, precision).rewrite(body)


class _FalseFlags(HypothesisAnalysis):
    def visit(self, node: Op | Call, excluded: Excluded) -> None:
        if isinstance(node, Op) and node.opcode is opcodes.PRESENT:
            self.known[node] = {_AS_LAUNCHED: 0}


class _Folder(Rewriter):
    stage = Stage.INLINED

    def __init__(self, analysis: _FalseFlags, precision: Precision) -> None:
        super().__init__(precision)
        self._analysis = analysis

    def rewrite_op(self, old: Op) -> Value:
        number = self._analysis.number(old, _AS_LAUNCHED)
        return super().rewrite_op(old) if number is None else Const(number)
