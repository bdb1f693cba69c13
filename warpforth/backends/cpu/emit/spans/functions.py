"""Adds a kernel's two functions for spans to its module, and writes the calls to them."""

from warpforth.backends.cpu.abi.table import CACHE_LINE, align
from warpforth.backends.cpu.analysis.spans.steps import Steps
from warpforth.backends.cpu.analysis.warp_layout import WarpLayout
from warpforth.backends.cpu.emit.calling import BLOCK, LAUNCH, BlockState
from warpforth.backends.cpu.emit.inputs import Inputs
from warpforth.backends.cpu.emit.narrowing import FlatRanges
from warpforth.backends.cpu.emit.spans.loops import END, Loops
from warpforth.backends.cpu.emit.spans.planner import BLOCKS, Planner
from warpforth.backends.cpu.emit.spans.records import MOST_SPANS, RECORDS, RecordLayout
from warpforth.backends.cpu.emit.tables import is_not_null
from warpforth.backends.cpu.emit.warp import Warp
from warpforth.backends.cpu.emit.warp_function import WarpFunction
from warpforth.backends.cpu.options import Options
from warpforth.backends.llvm.arithmetic import Arithmetic
from warpforth.backends.llvm.text import I64, PTR, VOID, Code, Module, Operand, constant
from warpforth.ir.nodes import Function

_PLAN, _RUN = "plan_spans", "run_spans"
_WIDEST_STRIP, _NARROWEST_GRID = 4096, 64  # in threads along x


class Spans:
    """A *strip* is at most `most_blocks` neighbours along x. Its spans' records need `scratch_size` bytes.

    Spans do not pay in a grid that has fewer than `fewest_blocks` along x.
    """

    def __init__(self, module: Module, function: Function, warp: WarpFunction, steps: Steps, options: Options) -> None:
        layout, ranges = RecordLayout(steps), FlatRanges(steps.body, options.block)
        self.most_blocks = _WIDEST_STRIP // options.block[0]
        self.fewest_blocks = -(-_NARROWEST_GRID // options.block[0])
        self.scratch_size = align(MOST_SPANS * layout.size, CACHE_LINE)
        launch = f"ptr noalias readonly align 8 dereferenceable({warp.arguments.launch_size}) {LAUNCH.name}"

        def start(result: str, name: str, params: str) -> tuple[Code, Arithmetic, Inputs]:
            heading = f"internal {result} @{name}({launch}, ptr noalias {RECORDS.name}, {params}) noinline nounwind"
            code = Code(module, name, heading)
            arithmetic = Arithmetic(code, function.precision, ranges)
            thread = Warp(code, WarpLayout((1, 1, 1)), index=constant(I64, 0))
            return (
                code,
                arithmetic,
                Inputs(thread, warp.arguments, warp.memory_layout, arithmetic.float, function.tables),
            )

        block = f"ptr noalias readonly align 8 dereferenceable({BlockState.SIZE}) {BLOCK.name}"
        code, arithmetic, inputs = start("ptr", _PLAN, f"{block}, {BLOCKS}")
        Planner(code, steps, layout, ranges, arithmetic, inputs, options)
        code, _, inputs = start("void", _RUN, str(END))
        Loops(code, steps, layout, ranges, function.precision, inputs, options)

    def run(self, code: Code, block: Operand, blocks: Operand, records: Operand) -> Operand:
        """Tries to run the strip of `blocks` that starts at this `BlockState`, and returns whether it has."""
        end = code.call(PTR, _PLAN, LAUNCH, records, block, blocks)
        with code.when(is_planned := is_not_null(code, end)):
            code.call(VOID, _RUN, LAUNCH, records, end)
        return is_planned
