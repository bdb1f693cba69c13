"""Adds to a kernel's module the function that runs a strip of blocks as spans."""

from warpforth.backends.cpu.abi.table import CACHE_LINE, align
from warpforth.backends.cpu.analysis.spans.checks import cannot_fail, only_first_span_can_fault
from warpforth.backends.cpu.analysis.spans.steps import Steps
from warpforth.backends.cpu.analysis.warp_layout import WarpLayout
from warpforth.backends.cpu.emit.calling import BLOCK, LAUNCH, BlockState
from warpforth.backends.cpu.emit.inputs import Inputs
from warpforth.backends.cpu.emit.narrowing import FlatRanges
from warpforth.backends.cpu.emit.spans.loops import Loops
from warpforth.backends.cpu.emit.spans.planner import BLOCKS, Planner
from warpforth.backends.cpu.emit.spans.records import MOST_SPANS, RecordLayout
from warpforth.backends.cpu.emit.warp import Warp
from warpforth.backends.cpu.emit.warp_function import WarpFunction
from warpforth.backends.cpu.options import Options
from warpforth.backends.llvm.arithmetic import Arithmetic
from warpforth.backends.llvm.text import I1, I64, PTR, Code, Module, Operand, constant
from warpforth.ir.nodes import Function

_NAME = "run_spans"
_RECORDS = Operand(PTR, "%records")
_WIDEST_STRIP, _NARROWEST_GRID = 4096, 64  # in threads along x


class Spans:
    """A *strip* is at most `most_blocks` neighbours along x. Its spans' records need `scratch_size` bytes.

    Spans do not pay in a grid that has fewer than `fewest_blocks` along x.
    """

    def __init__(self, module: Module, function: Function, warp: WarpFunction, steps: Steps, options: Options) -> None:
        self.most_blocks = _WIDEST_STRIP // options.block[0]
        self.fewest_blocks = -(-_NARROWEST_GRID // options.block[0])
        tables = (LAUNCH, warp.arguments.launch_size), (BLOCK, BlockState.SIZE)
        params = ", ".join(f"ptr noalias readonly align 8 dereferenceable({size}) {each.name}" for each, size in tables)
        code = Code(module, _NAME, f"internal i64 @{_NAME}({params}, {BLOCKS}, {_RECORDS}) noinline nounwind")
        layout, ranges = RecordLayout(steps), FlatRanges(steps.body, options.block)
        arithmetic = Arithmetic(code, function.precision, ranges)
        thread = Warp(code, WarpLayout((1, 1, 1)), index=constant(I64, 0))
        inputs = Inputs(thread, warp.arguments, warp.memory_layout, arithmetic.float, function.tables)
        needless = cannot_fail(steps.body, ranges, checks_bounds=options.bounds_check)
        planner = Planner(code, steps, layout, ranges, arithmetic, inputs, needless, options)
        loops = Loops(code, steps, layout, ranges, function.precision, inputs, options)
        if only_first_span_can_fault(steps.body, needless):
            self.scratch_size = 0
            code.do(f"ret {planner.plan_and_run_each(loops.run)}")
        else:
            self.scratch_size = align((MOST_SPANS + 1) * layout.size, CACHE_LINE)
            loops.run_all(_RECORDS, planner.plan_all(_RECORDS))
            code.do(f"ret {BLOCKS}")

    def run(self, code: Code, block: Operand, blocks: Operand, records: Operand) -> tuple[Operand, Operand]:
        """Runs some or all of the strip of `blocks` that starts at this `BlockState`.

        It returns how many blocks have run, and whether spans are worth trying again.
        """
        result = code.call(I64, _NAME, LAUNCH, block, blocks, records)
        return code.intrinsic("abs", result, constant(I1, False)), code.compare("sgt", result, 0)
