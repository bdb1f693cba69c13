"""What depends on the thread, and the `divergent-barrier` warning."""

from collections.abc import Sequence

from warpforth.frontend.events import Trace
from warpforth.frontend.linear import LinearForms
from warpforth.frontend.problems import Label, Problem
from warpforth.frontend.source import quoted
from warpforth.frontend.summary import THREAD, input_bit
from warpforth.ir import opcodes
from warpforth.ir.nodes import Branch, Call, Op, Value
from warpforth.ir.types import Register
from warpforth.ir.uniformity import Uniformity

_HELP = "every thread of the block must reach it: move it out, or end the other threads by a top-level `EXIT`"


class Divergence(Uniformity):
    def __init__(self, trace: Trace, forms: LinearForms) -> None:
        super().__init__()
        self._forms = forms
        self.problems: list[Problem] = []
        self.barrier: int | None = None  # as in a summary
        for depth, value in enumerate(reversed(trace.inputs)):
            self.varies[value] = input_bit(depth)
        self.analyse(trace.body)
        self._check_barriers()

    def of_register(self, register: Register) -> int:
        return THREAD if register.name == "tid" else 0

    def refine(self, op: Op, sources: int) -> int:
        """`GLOBAL-ID TID-X -` is the same for the whole block, and so is the trip count of `TID-X 4 + TID-X DO`."""
        if op.opcode not in (opcodes.SUB, opcodes.CROSSED) or not sources & THREAD:
            return sources
        left, right, *step = op.args
        remaining = self.varies[step[0]] if step else 0
        for term in self._forms.of(left).plus(self._forms.of(right), -1).terms:
            if isinstance(term, (Register, Value)):
                remaining |= self.of_register(term) if isinstance(term, Register) else self.varies[term]
        return remaining

    def visit_call(self, call: Call) -> None:
        for result, output in zip(call.results, call.callee.summary.outputs, strict=True):
            self.varies[result] = self._seen_by_caller(output.varies, call.args)

    def _seen_by_caller(self, sources: int, args: Sequence[Value]) -> int:
        seen = sources & THREAD
        for depth, arg in enumerate(reversed(args)):
            if sources & input_bit(depth):
                seen |= self.varies[arg]
        return seen

    def _check_barriers(self) -> None:
        blamed: set[Branch] = set()
        for node, bypasses in self.bypasses.items():
            inside = 0
            if isinstance(node, Call):
                if node.callee.summary.barrier is None:
                    continue
                inside = self._seen_by_caller(node.callee.summary.barrier, node.args)
            name = quoted(node.site.text)
            subject = f"the barrier in {name}" if isinstance(node, Call) else f"this {name}"
            culprits = [branch for branch, sources in bypasses.items() if sources & THREAD]
            if culprits and blamed.isdisjoint(culprits):
                blamed.update(culprits)
                related = [Label(culprits[0].site, "threads of one block can part here")]
                message = f"only some of the block's threads may reach {subject}"
                self.problems.append(Problem("divergent-barrier", node.site, message, "", related, _HELP))
            elif not culprits and inside & THREAD:
                message = f"an input that depends on the thread decides who reaches {subject}"
                self.problems.append(Problem("divergent-barrier", node.site, message, help=_HELP))
            self.barrier = self.barrier or 0
            if not culprits and not inside & THREAD:
                self.barrier |= inside
                for sources in bypasses.values():
                    self.barrier |= sources
