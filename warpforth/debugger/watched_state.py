"""Gives a watch's phrase the state of a step: its values, the thread's position, the params and memory."""

import math
import re
from collections import ChainMap
from collections.abc import Mapping, Sequence

import numpy as np

from warpforth import limits
from warpforth.debugger.arrays import arrays_of
from warpforth.debugger.phrases.cells import Address, Cell, Emitter, address_in, input_named
from warpforth.debugger.phrases.checking import Phrase
from warpforth.debugger.phrases.code import Code, arrays_in
from warpforth.debugger.replays import Words
from warpforth.debugger.steps import Kind, Step, Value
from warpforth.debugger.trace import LikeSteps, Trace
from warpforth.debugger.traced_kernel import TracedKernel
from warpforth.debugger.values import StepReader, float_value, integer_value
from warpforth.dtypes import F64, I64, to_f32
from warpforth.harness.elements import Data
from warpforth.ir import nodes, opcodes
from warpforth.ir.attributes import Access, Register, RegisterKind
from warpforth.ir.block_tiles import BlockRole
from warpforth.ir.builder import Builder
from warpforth.ir.nodes import Const, Node, Op, walk
from warpforth.ir.passes.rewrite import Rewriter
from warpforth.ir.stages import Stage
from warpforth.ir.types import Array, Precision, Scalar, Space
from warpforth.lowering.variables import promote_variables
from warpforth.runtime.views.layouts import row_major

_THREAD = "thread"  # the input that holds the thread's number
_UNREADABLE = "unreadable "  # starts the name of an input that has no number
_FIELD_NAME = re.compile(r"\.([^.\[\s+]+)")
_REFUSALS = [
    (opcodes.ATOMICS, "is an atomic"),
    (opcodes.WRITES | {opcodes.MOVE, opcodes.COPY_ASYNC}, "stores"),
    ({opcodes.BARRIER, opcodes.FENCE, opcodes.COPY_COMMIT, opcodes.COPY_WAIT}, "synchronises"),
    (opcodes.WARP_WIDE, "needs the whole warp"),
]


class WatchedArrays:
    """A kernel's arrays as a phrase sees them: each is a contiguous param, whose shape is known."""

    def __init__(self, kernel: TracedKernel) -> None:
        self._traced, self._launch = kernel.launch, kernel.launch.placed({})
        self._reader = StepReader(self._traced, self._launch)
        self._analysis = self._traced.call.specialization.analysis
        # A table's bytes are in the phrase's own code, as they are in the kernel's.
        self._tables = set(map(_as_declared, self._traced.layout.tables))
        self._in_memory = {name: _as_declared(each) for name, each in arrays_of(self._traced).items()}
        self._unwritten: dict[str, Data] = {}

    def param_for(self, array: Array) -> Array | None:
        """The param that stands for an array, or None if the run has nothing in it that its declaration lacks."""
        if array in self._tables or self._in_memory.get(array.name) != array:
            return None
        return Array(array.name, array.dtype, self._launch.shape_of(array), Space.GLOBAL)

    def is_hidden(self, array: Array) -> bool:
        """Whether the run has the array, but a trace cannot show it."""
        in_the_run = (*self._traced.code.shared, *self._traced.layout.private)
        return array in in_the_run and self._in_memory.get(array.name) != array

    def may_change(self, name: str) -> bool:
        array = self._in_memory[name]
        return array in self._traced.code.written or array not in self._analysis.header.params

    def contents(self, name: str, trace: Trace, step: Step) -> Data:
        """Only an array that the kernel may write needs a run to the step."""
        if self.may_change(name):
            return np.ascontiguousarray(trace.view(step.number, name))
        if name not in self._unwritten:
            self._unwritten[name] = np.ascontiguousarray(self._traced.inputs.args[name])
        return self._unwritten[name]

    def array_of(self, address: Value) -> Array | None:
        """The array that an address is in, or the field if it is in one."""
        name = address.array or ""
        found = self._in_memory.get(name) or ChainMap(*self._analysis.scopes).get(name.casefold())
        if not isinstance(found, Array):
            return None
        for part in _FIELD_NAME.findall(address.text.removeprefix(name)) if found.dtype.is_record else ():
            if field := next((each for each in found.dtype.fields if each.name == part), None):
                found = found.field(field)
        return found

    def offset_of(self, address: Value) -> int:
        """An address's offset in its array's contiguous copy."""
        assert isinstance(address.number, int)
        array = self._in_memory.get(address.array or "")
        if array is None or not array.is_strided:
            return address.number
        position, rest = divmod(address.number, array.dtype.size)
        element = self._launch.element_at(array, position + self._launch.origin_of(array))
        return (-1 if element is None else element) * array.dtype.size + rest

    def value_of(self, address: Address) -> Value:
        array, offset = self._in_memory.get(address.array.whole.name, address.array.whole), address.offset
        if array.is_strided:
            shape, strides = self._launch.shape_of(array), self._launch.strides_of(array)
            element, offset = divmod(offset, array.dtype.size)
            for contiguous, stride in zip(row_major(shape), strides, strict=True):
                index, element = divmod(element, contiguous or 1)
                offset += index * stride * array.dtype.size
        depth, field = 0, address.array
        while field.within:
            depth, field = depth + 1, field.within[0]
        return self._reader.address(array, offset, depth)


def _as_declared(array: Array) -> Array:
    """Lowering moves data that nothing writes to global memory."""
    return array._replace(space=Space.PRIVATE) if array.is_data else array


class WatchedState:
    """Binds one compilation of a phrase to the values that it is given, which it knows by their numbers."""

    def __init__(self, kernel: TracedKernel, arrays: WatchedArrays) -> None:
        self._kernel, self._arrays = kernel, arrays
        self._header = kernel.launch.call.specialization.analysis.header
        self._precision = self._header.precision

    def emitter(self, number: int, sample: Value) -> Emitter:
        """Emits a given value, which is of the same kind as `sample` at every step."""
        if array := sample.kind is Kind.ADDRESS and self._arrays.array_of(sample):
            return lambda build: address_in(build, array, input_named(build, str(number)))
        if sample.number is None or sample.array:
            return lambda build: input_named(build, _UNREADABLE + sample.text)
        if sample.kind is Kind.FLAG:
            return lambda build: build.op(opcodes.FLAG, build.op(opcodes.NE, input_named(build, str(number)), 0))
        return lambda build: input_named(build, str(number), is_float=sample.kind is Kind.FLOAT)

    def bound(self, phrase: Phrase, variables: Mapping[str, tuple[Value, Emitter]]) -> list[Node]:
        """The phrase's body, reading all that it needs from inputs and params. Raises `CompileError`."""
        for op in (node for node in walk(phrase.body) if isinstance(node, Op)):
            if complaint := self._complaint_about(op):
                raise phrase.surroundings.refusal(op.site, "bad-control-flow", complaint)
        start, loaded = Builder(self._precision), set[Array]()
        start.site = phrase.site
        # A variable may hold an address in another.
        while pending := [each for each in arrays_in([*start.body, *phrase.body]) if each not in loaded]:
            loaded.update(pending)
            for array in pending:
                if array.is_data and array.name in variables and not self._arrays.param_for(array):
                    (sample, emit), address = variables[array.name], start.op(opcodes.ADDRESS, attribute=array)
                    access = Access(F64 if sample.kind is Kind.FLOAT else I64)
                    start.op(opcodes.STORE, emit(start), address, attribute=access)
        body = _Binder(self._kernel, self._arrays, self._precision).rewrite([*start.body, *phrase.body])
        return promote_variables(body, self._precision)

    def _complaint_about(self, op: Op) -> str | None:
        subject, header = op.attribute, self._header
        for refused, what in _REFUSALS:
            if op.opcode in refused:
                return f"{what}, and a watch can only read what one thread sees"
        if isinstance(subject, Scalar) and subject.name.startswith(_UNREADABLE):
            return f"is in a phrase that uses {subject.name.removeprefix(_UNREADABLE)}, which a watch cannot read"
        if isinstance(subject, (Scalar, Array)) and subject in header.absent:
            return "uses an optional param that this launch leaves out"
        if isinstance(subject, Array) and self._arrays.is_hidden(subject):
            return "uses an array that a trace cannot show"
        return None

    def inputs(self, code: Code, given: Sequence[Value], thread: int) -> list[int | float]:
        return [thread if name == _THREAD else self._number(given[int(name)]) for name in code.inputs]

    def rows_of_inputs(self, code: Code, given: Sequence[Value], steps: LikeSteps) -> Words | None:
        """The bits of `inputs` at each of some steps, or None if one is an address that may vary."""
        rows = np.empty((len(steps.positions), len(code.inputs)), np.int64)
        for column, name in zip(rows.T, code.inputs, strict=True):
            if name == _THREAD:
                column[:] = steps.first.thread
            elif (bits := steps.bits.get(id(value := given[int(name)]))) is None:
                column.view(np.float64 if value.kind is Kind.FLOAT else np.int64)[:] = self._number(value)
            elif value.kind is Kind.ADDRESS:
                return None
            else:
                column[:] = bits
        return rows

    def _number(self, value: Value) -> int | float:
        assert value.number is not None
        return self._arrays.offset_of(value) if value.array else value.number

    def memory(self, code: Code, trace: Trace, step: Step) -> dict[Array, Data]:
        return {array: self._arrays.contents(array.name, trace, step) for array in code.loaded}

    def value_of(self, cell: Cell, is_flag: bool = False) -> Value:
        if isinstance(cell, Address):
            return self._arrays.value_of(cell)
        return float_value(cell, self._precision) if isinstance(cell, float) else integer_value(cell, is_flag=is_flag)


class _Binder(Rewriter):
    """Puts the launch's scalars and extents in as constants, and works out the thread's position from its number."""

    stage = Stage.INLINED

    def __init__(self, kernel: TracedKernel, arrays: WatchedArrays, precision: Precision) -> None:
        super().__init__(precision)
        self._kernel, self._arrays = kernel, arrays

    def rewrite_op(self, old: Op) -> nodes.Value:
        subject = old.attribute
        if type(subject) is Scalar:
            number = self._kernel.scalars[subject.name]
            if subject.dtype.is_float:
                return Const(float(number) if subject.dtype == F64 else to_f32(number))
            return Const(subject.dtype.cell_of(int(number)))
        if isinstance(subject, Array) and (param := self._arrays.param_for(subject)):
            return self.op(old.opcode, *map(self.value, old.args), attribute=param)
        if isinstance(subject, Register):
            return self._register(*subject)
        if isinstance(subject, BlockRole):
            threads = subject.threads
            place = self.op(opcodes.SUB, self._register(RegisterKind.TID, 0), threads.start)
            return self.op(opcodes.FLAG, self.op(opcodes.ULT, place, len(threads)))
        return super().rewrite_op(old)

    def _register(self, kind: RegisterKind, axis: int) -> nodes.Value:
        block, grid = self._kernel.block, self._kernel.grid
        if kind in (RegisterKind.BDIM, RegisterKind.GDIM):
            return Const((block if kind is RegisterKind.BDIM else grid)[axis])
        number = input_named(self, _THREAD)
        if kind is RegisterKind.BID:
            return self.op(opcodes.UREM, self.op(opcodes.UDIV, number, math.prod((*block, *grid[:axis]))), grid[axis])
        number = self.op(opcodes.UREM, number, math.prod(block))
        if kind is RegisterKind.TID:
            return self.op(opcodes.UREM, self.op(opcodes.UDIV, number, math.prod(block[:axis])), block[axis])
        return self.op(opcodes.UREM if kind is RegisterKind.LANE else opcodes.UDIV, number, limits.WARP)
