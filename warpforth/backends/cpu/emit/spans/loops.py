"""Writes the code that runs a planned span: a loop over whole vectors, and the few threads at its ends."""

from collections import defaultdict
from collections.abc import Callable, Sequence

from warpforth.backends.cpu.abi.places import ArrayAccess
from warpforth.backends.cpu.analysis.spans.neighbours import Neighbours, neighbouring_loads
from warpforth.backends.cpu.analysis.spans.steps import FAULTS, Steps
from warpforth.backends.cpu.analysis.warp_layout import WarpLayout
from warpforth.backends.cpu.emit import masking
from warpforth.backends.cpu.emit.elements import Elements
from warpforth.backends.cpu.emit.inputs import Inputs
from warpforth.backends.cpu.emit.narrowing import Narrowing
from warpforth.backends.cpu.emit.operations import Operations
from warpforth.backends.cpu.emit.spans.neighbours import SlidingWindow
from warpforth.backends.cpu.emit.spans.records import RecordLayout, is_launch_input
from warpforth.backends.cpu.emit.tables import NULL
from warpforth.backends.cpu.emit.warp import Form, Lanes, Rows, Warp
from warpforth.backends.cpu.options import Options
from warpforth.backends.llvm.arithmetic import Arithmetic
from warpforth.backends.llvm.text import I32, I64, PTR, Code, Operand, Variable, constant, vector
from warpforth.ir.analysis.ranges import Ranges
from warpforth.ir.attributes import Access
from warpforth.ir.nodes import Block, Branch, Const, Node, Op, Value, passed_along
from warpforth.ir.types import Precision

_BYTES_IN_A_TURN = 64  # of the widest elements
_MOST_LANES = 16
_FEWEST_VECTORS_TO_ALIGN = 12


class _Forms:
    """Tells `Operations` which data are scalars."""

    def __init__(self, is_uniform: Callable[[Value], bool]) -> None:
        self._is_uniform = is_uniform

    def is_uniform(self, value: Value) -> bool:
        return self._is_uniform(value)

    def stride(self, value: Value) -> int | None:
        return None


def _most_worth_aligning(steps: Steps, neighbours: Sequence[Neighbours]) -> Op:
    """An access to the array that moves the most bytes, and if possible one that is not shuffled."""
    by_array: dict[Value, list[Op]] = defaultdict(list)
    behind = {load: 1 + elements for group in neighbours for load, elements in group.items()}
    for op in sorted(steps.accesses, key=lambda op: behind.get(op, 0)):
        by_array[op.args[-3]] += [op] if steps.step(op.args[-1]) else []
    return max(reversed(by_array.values()), key=lambda ops: sum(op.attribute_as(Access).width for op in ops))[0]


class Loops:
    """Writes code that checks nothing, since the planner has."""

    def __init__(
        self,
        code: Code,
        steps: Steps,
        layout: RecordLayout,
        ranges: Ranges,
        precision: Precision,
        inputs: Inputs,
        options: Options,
    ) -> None:
        self._code = code
        self._steps = steps
        self._layout = layout
        self._ranges = ranges
        self._precision = precision
        self._arithmetic = Arithmetic(code, precision, ranges)
        self._inputs = inputs
        self._options = options._replace(bounds_check=False)
        self._firsts: dict[Value, Operand] = {}  # what the record has
        self._forms: dict[Value, Form] = {}
        self._variables: dict[Value, Variable] = {}
        self._labels: dict[Node, str] = {}
        stepping = [(op.attribute_as(ArrayAccess), step) for op in steps.accesses if (step := steps.step(op.args[-1]))]
        self._lanes = min(_BYTES_IN_A_TURN // max(access.dtype.size for access, _ in stepping), _MOST_LANES)
        self._can_mask = all(
            step == access.dtype.size and masking.can_move(options.processor, step) for access, step in stepping
        )
        self._elements = Elements(self._arithmetic.float, options.processor)
        self._neighbours = neighbouring_loads(steps)
        self._shuffled: dict[Op, Operand] = {}  # what the loads of neighbours give, in the loop over vectors
        self._aligned = _most_worth_aligning(steps, self._neighbours)

    def run_all(self, first: Operand, end: Operand) -> None:
        """Runs the spans whose records lie from `first` up to `end`."""
        code = self._code
        next_record, head, done = code.variable(PTR), code.label("span"), code.label("done")
        code.set(next_record, first)
        code.continue_at(head)
        record = code.get(next_record)
        code.jump_if(code.compare("eq", record, end), done)
        self.run(record)
        code.set(next_record, code.offset(record, self._layout.size))
        with code.back_edge(unrolls=False):
            code.jump(head)
        code.place(done)

    def run(self, record: Operand) -> None:
        """Runs one span."""
        code = self._code
        for value in self._layout.slots:
            type = self._arithmetic.type_of(value.type) if self._steps.is_regular(value) else I64
            self._firsts[value] = self._layout.read(code, record, value, type)
        threads = code.load(I64, record)
        if self._can_mask:
            self._emit_with_masks(threads)
            return
        start = code.variable(I64, 0)
        with code.when(code.compare("uge", threads, self._lanes)):
            self._emit_vectors(start, threads)
        whole = code.get(start)
        with code.when(code.compare("ne", whole, threads)), code.counting(whole, threads, unrolls=False) as thread:
            self._emit_threads(thread, 1)

    def _emit_with_masks(self, threads: Operand) -> None:
        """One copy of the masked code serves the threads after the whole vectors, and any before them.

        A long span starts with as many as keep the vectors of one array within cache lines.
        """
        code, lanes = self._code, self._lanes
        start, active = code.variable(I64, 0), code.variable(I64, threads)
        vectors, masked, done = code.label("vectors"), code.label("masked"), code.label("done")
        code.jump_if(code.compare("ult", threads, lanes), masked)
        code.jump_if(code.compare("ult", threads, _FEWEST_VECTORS_TO_ALIGN * lanes), vectors)
        bytes_short = code.binary("sub", constant(I64, 0), self._firsts[self._aligned])
        elements_short = code.binary("udiv", bytes_short, self._aligned.attribute_as(Access).width)
        code.set(active, code.binary("urem", elements_short, lanes))
        code.jump_if(code.compare("ne", code.get(active), 0), masked)
        code.continue_at(vectors)
        self._emit_vectors(start, threads)
        code.set(active, code.binary("sub", threads, code.get(start)))
        code.jump_if(code.compare("eq", code.get(active), 0), done)
        code.continue_at(masked)
        self._emit_threads(code.get(start), lanes, code.get(active))
        code.set(start, code.binary("add", code.get(start), code.get(active)))
        code.jump_if(code.compare("ne", code.get(start), threads), vectors)
        code.continue_at(done)

    def _emit_vectors(self, start: Variable, end: Operand) -> None:
        """Runs the whole vectors of threads from `start` up to `end`, which are one or more, and advances `start`."""
        code, lanes, head = self._code, self._lanes, self._code.label("vector")
        last = code.binary("sub", end, lanes)
        windows = [SlidingWindow(code, loads, self._firsts, code.get(start), lanes) for loads in self._neighbours]
        code.continue_at(head)
        self._shuffled = {load: row for window in windows for load, row in window.advance(code.get(start)).items()}
        self._emit_threads(code.get(start), lanes)
        self._shuffled = {}
        code.set(start, code.binary("add nuw nsw", code.get(start), lanes))
        repeats = code.compare("ule", code.get(start), last)
        with code.back_edge(unrolls=False):
            code.jump_if(repeats, head)

    def _emit_threads(self, start: Operand, lanes: int, active: Operand | None = None) -> None:
        """Runs `lanes` threads of the span from `start` on, or else the first `active` of them."""
        code, arithmetic = self._code, self._arithmetic
        warp = self._warp = Warp(code, WarpLayout((lanes, 1, 1)), index=constant(I64, 0))
        if active:
            warp.set_partial_mask(
                code.compare("slt", vector(I32, range(lanes)), code.splat(code.cast("trunc", active, I32), lanes))
            )
        self._start, self._done = start, code.label("done")
        self._shapes = _Forms(lambda value: lanes == 1 or self._steps.is_uniform(value))
        narrowing = Narrowing(warp, self._steps.body, self._ranges, arithmetic)
        self._operations = Operations(
            warp, self._shapes, self._ranges, arithmetic, narrowing, self._options, self._precision, NULL
        )
        if self._emit_body(self._steps.body):
            code.jump(self._done)
        code.place(self._done)

    def _emit_body(self, body: Sequence[Node]) -> bool:
        """Writes a sequence of nodes, and returns whether control runs off its end."""
        for node in body:
            if isinstance(node, Op):
                self._emit_op(node)
            elif isinstance(node, Block):
                self._emit_block(node)
            elif isinstance(node, Branch) and self._steps.decided.get(node) is False:
                continue
            elif isinstance(node, Branch) and node.condition and node not in self._steps.decided:
                with self._code.leaving_if(self._warp.firsts(self._read(node.condition))[0]):
                    self._take(node)
            elif isinstance(node, Branch):
                self._take(node)
                return False
            else:
                self._code.jump(self._done)
                return False
        return True

    def _emit_op(self, op: Op) -> None:
        if self._steps.is_regular(op) or op.opcode in FAULTS:
            return
        form: Form | None
        if op in self._shuffled:
            form = Lanes(self._elements.widen(self._code, self._shuffled[op], op.attribute_as(Access).element_type))
        elif op in self._steps.accesses:
            zero = constant(I64, 0)
            place = [self._firsts[op], zero, self._stepped(zero, self._steps.step(op.args[-1]))]
            form = self._operations.emit(op, [*map(self._read, op.args[:-3]), *place])
        else:
            form = self._operations.emit(op, list(map(self._read, op.args)))
        if form:
            self._forms[op] = form

    def _emit_block(self, block: Block) -> None:
        code, results = self._code, [result for result in block.results if not self._steps.is_regular(result)]
        self._labels[block] = code.label("end")
        for result in results:
            lanes = 0 if self._shapes.is_uniform(result) else self._warp.layout.lanes
            self._variables[result] = code.variable(self._arithmetic.type_of(result.type).times(lanes))
        self._emit_body(block.body)
        code.place(self._labels[block])
        for result in results:
            merged = code.get(self._variables[result])
            self._forms[result] = Lanes(merged) if merged.type.lanes else merged

    def _take(self, branch: Branch) -> None:
        for result, arg in passed_along(branch):
            if not self._steps.is_regular(result):
                variable, form = self._variables[result], self._read(arg)
                self._code.set(variable, self._warp.vector(form) if variable.type.lanes else self._warp.firsts(form)[0])
        self._code.jump(self._labels[branch.target])

    def _read(self, value: Value) -> Form:
        if isinstance(value, Const):
            return constant(self._arithmetic.type_of(value.type), value.value)
        if isinstance(value, Op) and is_launch_input(value):
            return self._inputs.read(value)
        if self._steps.is_regular(value):
            return self._stepped(self._firsts[value], self._steps.step(value))
        return self._forms[value]

    def _stepped(self, first: Operand, step: int) -> Form:
        """A regular value in the threads that are being run, given that of the span's first."""
        if not step:
            return first
        here = self._code.binary("add", first, self._code.binary("mul", self._start, step))
        return Rows((here,), step) if self._warp.layout.lanes > 1 else here
