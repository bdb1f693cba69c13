"""Where a warp keeps its values: in registers, in variables where paths meet, and in its frame."""

from collections.abc import Sequence

from warpforth.backends.cpu.abi.table import CACHE_LINE, WORD
from warpforth.backends.cpu.analysis.regions import CONSTANT_FOR_A_THREAD
from warpforth.backends.cpu.analysis.shapes import Shapes
from warpforth.backends.cpu.emit.calling import FRAME
from warpforth.backends.cpu.emit.inputs import Inputs
from warpforth.backends.cpu.emit.narrowing import Narrowing
from warpforth.backends.cpu.emit.warp import Form, Lanes, Rows, Warp
from warpforth.backends.llvm.arithmetic import Arithmetic
from warpforth.backends.llvm.shared_memory import round_up
from warpforth.backends.llvm.text import I32, I64, Operand, Type, Variable, constant
from warpforth.ir.nodes import Const, Op, Value

_MAX_STACK_BYTES = 32 * 1024


def _parts(form: Form) -> Sequence[Operand]:
    if isinstance(form, Operand):
        return [form]
    return form.firsts if isinstance(form, Rows) else [part for part in form if part]


def _rebuilt(form: Form, parts: Sequence[Operand]) -> Form:
    if isinstance(form, Operand):
        return parts[0]
    return Rows(tuple(parts), form.stride) if isinstance(form, Rows) else Lanes(*parts)


class Storage:
    """Holds the form of each value of the graph, and saves in the frame those that are used after a barrier."""

    def __init__(
        self,
        warp: Warp,
        shapes: Shapes,
        arithmetic: Arithmetic,
        narrowing: Narrowing,
        inputs: Inputs,
        saved: set[Value],
        header_size: int,
    ) -> None:
        self.frame_size = header_size
        self.saved_vectors: list[tuple[int, Type]] = []  # where in the frame each lies
        self._type_of = arithmetic.type_of
        self._warp = warp
        self._code = warp.code
        self._shapes = shapes
        self._narrowing = narrowing
        self._inputs = inputs
        self._saved = saved
        self._forms: dict[Value, Form] = {}
        self._slots: dict[Value, list[int]] = {}
        self._variables: dict[Value, list[Variable]] = {}
        self._spills: dict[Variable, int] = {}

    def reserve(self, size: int, *, outlasts_barriers: bool) -> Operand:
        """Returns the address of `size` new bytes: on the stack if possible, where LLVM is freer, or in the frame."""
        if not outlasts_barriers and size <= _MAX_STACK_BYTES:
            return self._code.variable(Type(f"[{size} x i8]")).address
        start = round_up(self.frame_size, min(size or WORD, CACHE_LINE))
        self.frame_size = start + size if size else self.frame_size
        return self._code.offset(FRAME, start)

    def define(self, value: Value, form: Form) -> None:
        """Records a value's form, and saves the value in the frame if it outlasts a barrier."""
        if self._shapes.varying_loads and isinstance(form, Operand) and not self._shapes.is_uniform(value):
            form = Lanes(self._warp.vector(form))  # the warp's other tasks may have other values
        self._forms[value] = form
        if value in self._saved:
            self._slots[value] = [self._save(part) for part in _parts(form)]
            slots = zip(self._slots[value], _parts(form), strict=True)
            self.saved_vectors += [(offset, part.type) for offset, part in slots if part.type.lanes]

    def _save(self, part: Operand) -> int:
        """Stores an operand in a new part of the frame, and returns its offset."""
        size = WORD * max(part.type.lanes, 1)
        offset = round_up(self.frame_size, min(size, CACHE_LINE))
        self.frame_size = offset + size
        self._code.store(part, self._code.offset(FRAME, offset))
        return offset

    def read(self, value: Value) -> Form:
        if isinstance(value, Const):
            return constant(self._type_of(value.type), value.value)
        if isinstance(value, Op) and value.opcode in CONSTANT_FOR_A_THREAD:
            return self._inputs.read(value)
        code, form = self._code, self._forms[value]
        if value not in self._slots:
            return form
        # LLVM forwards the store where no barrier intervenes.
        slots = zip(_parts(form), self._slots[value], strict=True)
        return _rebuilt(form, [code.load(part.type, code.offset(FRAME, offset)) for part, offset in slots])

    def variables_of(self, values: Sequence[Value]) -> list[Variable]:
        return [variable for value in values for variable in self._variables[value]]

    def spill(self, variables: Sequence[Variable]) -> None:
        """Copies variables to the frame, from where `restore` takes them after the warp function has returned."""
        code = self._code
        for variable in variables:
            if variable in self._spills:
                code.store(code.get(variable), code.offset(FRAME, self._spills[variable]))
            else:
                self._spills[variable] = self._save(code.get(variable))

    def restore(self, variables: Sequence[Variable]) -> None:
        code = self._code
        for variable in variables:
            code.set(variable, code.load(variable.type, code.offset(FRAME, self._spills[variable])))

    def declare(self, values: Sequence[Value]) -> None:
        """Makes the variables through which edges pass these values."""
        layout = self._warp.layout
        for value in values:
            if self._shapes.is_uniform(value):
                types = [self._type_of(value.type)]
            elif self._shapes.stride(value) is None:
                element = I32 if self._narrowing.widths.is_narrow(value) else self._type_of(value.type)
                types = [element.times(layout.lanes)]
            else:
                types = [I64] * layout.rows
            # The zeros tell the optimiser that no value is live before this point.
            initial = None if self._warp.omits_fast_paths else 0
            self._variables[value] = [self._code.variable(type, initial) for type in types]

    def send(self, values: Sequence[Value], args: Sequence[Value], only: Operand | None = None) -> None:
        """Passes `args` along an edge. Lanes outside the mask `only` keep what an earlier edge brought."""
        code, warp = self._code, self._warp
        for value, arg in zip(values, args, strict=True):
            form, variables = self.read(arg), self._variables[value]
            if variables[0].type.lanes:
                vector = warp.vector(form)
                vector = self._narrowing.narrow(vector) if self._narrowing.widths.is_narrow(value) else vector
                code.set(variables[0], code.select(only, vector, code.get(variables[0])) if only else vector)
            else:
                for variable, first in zip(variables, warp.firsts(form), strict=False):
                    code.set(variable, first)

    def receive(self, values: Sequence[Value]) -> None:
        """Defines the values that edges have sent, at the place where those edges meet."""
        for value in values:
            parts = [self._code.get(variable) for variable in self._variables[value]]
            if self._shapes.is_uniform(value):
                self.define(value, parts[0])
            elif (stride := self._shapes.stride(value)) is not None:
                self.define(value, Rows(tuple(parts), stride))
            else:
                is_narrow = self._narrowing.widths.is_narrow(value)
                self.define(value, Lanes(self._narrowing.widen(value, parts[0]) if is_narrow else parts[0]))
