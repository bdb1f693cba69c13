"""Writes LLVM IR as text, for scalars and vectors alike.

llvmlite's own builder also ends in text, takes several times as long, and lacks vector intrinsics.
Nothing that the user wrote is ever passed here unless it has been reduced to plain ASCII first.
"""

from __future__ import annotations

import functools
import itertools
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import NamedTuple

from warpforth.dtypes import to_f32
from warpforth.ir.opcodes import float_bits

_FLOAT_SUFFIXES = {"double": "f64", "float": "f32"}
_FLOAT_BITS = {"double": 64, "float": 32, "half": 16, "bfloat": 16}
# An instruction's size is 4, plus 1 for each 256 bits of a vector. LLVM scalarises vectors of 128-bit integers.
_SIZE_OF_AN_INSTRUCTION = 4
_SIZES_OF_EIGHT_LANES = {"i64": 2, "double": 2, "ptr": 2, "i128": 32}  # 1 for any other
# Without AVX-512, each of these intrinsics is a long sequence on a vector.
_SIZES_OF_A_LANE = {"ctlz": 4, "ctpop": 2, "bitreverse": 2}
_SHORT_BLOCK = 100
_FIRST_LOOP_METADATA = 2**30  # above any number that a back end gives its own


class Type(NamedTuple):
    """An LLVM type: a scalar, or a vector of `lanes` elements."""

    element: str
    lanes: int = 0  # 0 for a scalar

    def __str__(self) -> str:
        return f"<{self.lanes} x {self.element}>" if self.lanes else self.element

    def of(self, element: Type) -> Type:
        """The type of the same shape with other elements."""
        return element if element.lanes == self.lanes else Type(element.element, self.lanes)

    def times(self, lanes: int) -> Type:
        """A vector of this element type."""
        return Type(self.element, lanes)

    @property
    def suffix(self) -> str:
        """The type as it is spelt in the name of an intrinsic."""
        return f"{f'v{self.lanes}' if self.lanes else ''}{_FLOAT_SUFFIXES.get(self.element, self.element)}"


VOID, PTR, DOUBLE, FLOAT, HALF, BFLOAT = map(Type, ("void", "ptr", "double", "float", "half", "bfloat"))
I1, I8, I16, I32, I64 = (Type(f"i{bits}") for bits in (1, 8, 16, 32, 64))


class Operand(NamedTuple):
    """An LLVM value with its type. `name` is a register or a constant."""

    type: Type
    name: str

    def __str__(self) -> str:
        type, name = self
        return f"{type if type.lanes else type.element} {name}"


Immediate = Operand | int | float


def constant(type: Type, number: float) -> Operand:
    if type.element in _FLOAT_SUFFIXES:
        number = to_f32(number) if type.element == "float" else number
        text = f"0x{float_bits(float(number)) & (2**64 - 1):016X}"
    else:
        text = str(bool(number)).lower() if type.element == "i1" else str(number)
    return Operand(type, f"splat ({type.element} {text})" if type.lanes else text)


def integer(size: int) -> Type:
    """The integer type of this many bytes."""
    return Type(f"i{8 * size}")


def vector(element: Type, numbers: Sequence[int]) -> Operand:
    return Operand(element.times(len(numbers)), f"<{', '.join(str(constant(element, n)) for n in numbers)}>")


def _like(type: Type, operand: Immediate) -> Operand:
    return operand if isinstance(operand, Operand) else constant(type, operand)


class Module:
    """An LLVM module that is being written. `str` gives its text."""

    def __init__(self) -> None:
        self.declarations: dict[str, str] = {}
        self.functions: dict[str, Code] = {}
        self.globals: list[str] = []

    def loop_without_unrolling(self) -> str:
        """Adds the metadata that keeps LLVM from unrolling one loop, and returns its name."""
        name = f"!{_FIRST_LOOP_METADATA + len(self.globals)}"
        self.globals.append(f'{name} = distinct !{{{name}, !{{!"llvm.loop.unroll.disable"}}}}')
        return name

    def __str__(self) -> str:
        declared = [text for name, text in self.declarations.items() if name not in self.functions]
        return "\n".join([*self.globals, *declared, *map(str, self.functions.values()), ""])


class Variable(NamedTuple):
    """A stack slot, which LLVM turns back into SSA."""

    type: Type
    address: Operand


class Phi:
    """A phi node. Each jump to its block adds an incoming value."""

    def __init__(self, result: Operand) -> None:
        self.result = result
        self.incoming: list[str] = []

    def __str__(self) -> str:
        return f"  {self.result.name} = phi {self.result.type} {', '.join(self.incoming)}"


Passing = Sequence[tuple[Phi, Operand]]  # the value that a jump brings to each phi of its target


Gap = tuple[int, str]  # a line that is left empty, and the metadata for any instruction that fills it


class Code:
    """Builds one LLVM function. `heading` is all that stands between `define` and the opening brace.

    LLVM's instruction selection takes more than linear time in a block's length. `short_blocks` splits long blocks,
    which helps only code that will not be optimised, since the optimiser would join them again.
    """

    def __init__(self, module: Module, name: str, heading: str, *, short_blocks: bool = False) -> None:
        module.functions[name] = self
        self.module = module
        self.annotation = ""  # the metadata that ends each instruction
        self.heading = heading
        self.size = 0  # an estimate of the time that it takes to compile without optimising
        self.size_before_block = 0
        self._allocations: list[str] = []
        self._lines: list[str | Phi] = []
        self._block = "entry"
        self._longest_block = _SHORT_BLOCK if short_blocks else sys.maxsize
        self._block_length = 0
        self._number = itertools.count().__next__

    def __str__(self) -> str:
        return "\n".join([f"define {self.heading} {{", "entry:", *self._allocations, *map(str, self._lines), "}"])

    def do(self, text: str, type: Type = VOID) -> None:
        """Appends an instruction. `type` is what it works on, which decides how much it adds to `size`."""
        if self._block_length >= self._longest_block:
            self._block_length = 0
            self.continue_at(self.label("more"))
        self._lines.append(f"  {text}{self.annotation}")
        self._block_length += 1
        self.size += _SIZE_OF_AN_INSTRUCTION
        if type.lanes:
            self.size += type.lanes * _SIZES_OF_EIGHT_LANES.get(type.element, 1) // 8

    def value(self, type: Type, text: str) -> Operand:
        """Appends an instruction that has a result."""
        name = f"%v{self._number()}"
        self.do(f"{name} = {text}", type)
        return Operand(type, name)

    def leave_gap(self) -> Gap:
        """Leaves room for an instruction that may never be needed."""
        self._lines.append("")
        self._block_length += 1
        self.size += _SIZE_OF_AN_INSTRUCTION
        return len(self._lines) - 1, self.annotation

    def fill_gap(self, gap: Gap, type: Type, text: str) -> Operand:
        (line, annotation), name = gap, f"%v{self._number()}"
        self._lines[line] = f"  {name} = {text}{annotation}"
        return Operand(type, name)

    def binary(self, instruction: str, left: Operand, right: Immediate) -> Operand:
        return self.value(left.type, f"{instruction} {left!s}, {_like(left.type, right).name}")

    def compare(self, test: str, left: Operand, right: Immediate) -> Operand:
        instruction = "fcmp" if left.type.element in _FLOAT_SUFFIXES else "icmp"
        return self.value(left.type.of(I1), f"{instruction} {test} {left}, {_like(left.type, right).name}")

    def select(self, condition: Operand, chosen: Immediate, otherwise: Operand) -> Operand:
        return self.value(otherwise.type, f"select {condition}, {_like(otherwise.type, chosen)}, {otherwise}")

    def cast(self, instruction: str, operand: Operand, element: Type) -> Operand:
        """Converts a scalar, or each lane of a vector, to `element`."""
        type = element if element.lanes == operand.type.lanes else operand.type.of(element)
        return operand if type == operand.type else self.value(type, f"{instruction} {operand!s} to {type!s}")

    def resize_float(self, operand: Operand, element: Type) -> Operand:
        is_wider = _FLOAT_BITS[element.element] > _FLOAT_BITS[operand.type.element]
        return self.cast("fpext" if is_wider else "fptrunc", operand, element)

    def call(self, result: Type, name: str, *args: Operand, attributes: str = "") -> Operand:
        """Declares a function and calls it. Attributes go on the call, as LLVM overrules an intrinsic's own."""
        if name not in self.module.declarations:
            params = ", ".join(str(arg.type) for arg in args)
            self.module.declarations[name] = f"declare {result} @{name}({params})"
        text = f"call {result} @{name}({', '.join(map(str, args))}) {attributes}"
        if result != VOID:
            return self.value(result, text)
        self.do(text)
        return Operand(VOID, "")

    def intrinsic(self, name: str, first: Operand, *rest: Immediate) -> Operand:
        """Calls an intrinsic whose result has the type of its first operand."""
        self.size += first.type.lanes * _SIZES_OF_A_LANE.get(name, 0)
        others = (_like(first.type, each) for each in rest)
        return self.call(first.type, f"llvm.{name}.{first.type.suffix}", first, *others)

    def all_of(self, conditions: Sequence[Operand]) -> Operand:
        return functools.reduce(functools.partial(self.binary, "and"), conditions)

    def any(self, mask: Operand) -> Operand:
        return self.call(I1, f"llvm.vector.reduce.or.{mask.type.suffix}", mask)

    def offset(self, address: Operand, distance: Operand | int) -> Operand:
        return self.value(address.type, f"getelementptr i8, {address}, {_like(I64, distance)}")

    def load(self, type: Type, address: Operand, alignment: int = 8, *, is_invariant: bool = False) -> Operand:
        promise = ", !invariant.load !{}" if is_invariant else ""
        return self.value(type, f"load {type}, {address}, align {alignment}{promise}")

    def store(self, value: Operand, address: Operand, alignment: int = 8) -> None:
        self.do(f"store {value}, {address}, align {alignment}", value.type)

    def fill(self, address: Operand, size: int, byte: int = 0) -> None:
        self.call(VOID, "llvm.memset.p0.i64", address, constant(I8, byte), constant(I64, size), constant(I1, False))

    def copy(self, source: Operand, target: Operand, size: int) -> None:
        self.call(VOID, "llvm.memcpy.p0.p0.i64", target, source, constant(I64, size), constant(I1, False))

    def variable(self, type: Type, initial: Immediate | None = None, alignment: int = 8) -> Variable:
        """Allocates a variable. If it has an initial value, it is zero on any path that does not pass this point."""
        variable = Variable(type, Operand(PTR, f"%v{self._number()}"))
        self._allocations.append(f"  {variable.address.name} = alloca {type}, align {alignment}")
        if initial is not None:
            self._allocations.append(f"  store {type} zeroinitializer, {variable.address}, align 8")
            self.set(variable, initial)
        return variable

    def get(self, variable: Variable) -> Operand:
        return self.load(variable.type, variable.address)

    def set(self, variable: Variable, value: Immediate) -> None:
        self.store(_like(variable.type, value), variable.address)

    def splat(self, scalar: Operand, lanes: int) -> Operand:
        type = scalar.type.times(lanes)
        if not scalar.name.startswith("%"):
            return Operand(type, f"splat ({scalar})")
        first = self.value(type, f"insertelement {type} poison, {scalar}, i32 0")
        return self.value(type, f"shufflevector {first}, {type} poison, {I32.times(lanes)} zeroinitializer")

    def lane(self, operand: Operand, index: Operand | int) -> Operand:
        return self.value(operand.type.times(0), f"extractelement {operand}, {_like(I64, index)}")

    def slice(self, operand: Operand, start: int, lanes: int) -> Operand:
        return self.pick(operand, range(start, start + lanes))

    def pick(self, operand: Operand, indices: Sequence[int]) -> Operand:
        """The vector of these lanes of `operand`."""
        if list(indices) == list(range(operand.type.lanes)):
            return operand
        picking = f"shufflevector {operand}, {operand.type} poison, {vector(I32, indices)}"
        return self.value(operand.type.times(len(indices)), picking)

    def pack(self, scalars: Sequence[Operand]) -> Operand:
        type = scalars[0].type.times(len(scalars))
        packed = Operand(type, "poison")
        for position, scalar in enumerate(scalars):
            packed = self.value(type, f"insertelement {packed}, {scalar}, i32 {position}")
        return packed

    def concatenate(self, parts: Sequence[Operand]) -> Operand:
        """Joins vectors of one length, whose number must be a power of two."""
        if len(parts) == 1:
            return parts[0]
        low, high = self.concatenate(parts[: len(parts) // 2]), self.concatenate(parts[len(parts) // 2 :])
        lanes = 2 * low.type.lanes
        return self.value(low.type.times(lanes), f"shufflevector {low}, {high}, {vector(I32, range(lanes))}")

    def label(self, hint: str) -> str:
        return f"{hint}.{self._number()}"

    def phi(self, type: Type) -> Phi:
        return Phi(Operand(type, f"%v{self._number()}"))

    def place(self, label: str, phis: Sequence[Phi] = ()) -> None:
        """Starts the basic block that has this label."""
        self._lines.append(f"{label}:")
        self._lines += phis
        self._block, self._block_length, self.size_before_block = label, 0, self.size

    def jump(self, label: str, passing: Passing = ()) -> None:
        self.do(f"br label %{label}")
        self._pass(passing)

    def _pass(self, passing: Passing) -> None:
        for phi, operand in passing:
            phi.incoming.append(f"[{operand.name}, %{self._block}]")
        self.size += _SIZE_OF_AN_INSTRUCTION * len(passing)

    def continue_at(self, label: str) -> None:
        self.jump(label)
        self.place(label)

    def jump_if(self, condition: Operand, label: str, passing: Passing = ()) -> None:
        onward = self.label("on")
        self.do(f"br {condition}, label %{label}, label %{onward}")
        self._pass(passing)
        self.place(onward)

    @contextmanager
    def leaving_if(self, condition: Operand, *, expected: bool | None = None) -> Iterator[None]:
        """Emits the code inside under a condition. That code must end with a jump or a return."""
        inside, onward = self.label("then"), self.label("on")
        weights = {True: "i32 2000, i32 1", False: "i32 1, i32 2000"}
        hint = "" if expected is None else f', !prof !{{!"branch_weights", {weights[expected]}}}'
        self.do(f"br {condition}, label %{inside}, label %{onward}{hint}")
        self.place(inside)
        yield
        self.place(onward)

    @contextmanager
    def when(self, condition: Operand, *, expected: bool | None = None) -> Iterator[None]:
        """Emits the code inside under a condition, and rejoins after it."""
        after = self.label("after")
        with self.leaving_if(condition, expected=expected):
            yield
            self.jump(after)
        self.continue_at(after)

    @contextmanager
    def counting(self, start: Operand | int, end: Operand | int, *, unrolls: bool = True) -> Iterator[Operand]:
        """Emits a loop around the code inside, for each index from `start` up to `end`, which must be greater."""
        counter, head = self.variable(I64, start), self.label("count")
        self.continue_at(head)
        index = self.get(counter)
        yield index
        following = self.binary("add nuw nsw", index, 1)
        self.set(counter, following)
        repeats = self.compare("ult", following, end)
        with self.back_edge(unrolls=unrolls):
            self.jump_if(repeats, head)

    @contextmanager
    def back_edge(self, *, unrolls: bool) -> Iterator[None]:
        """The code inside is a loop's back edge, and says whether LLVM may unroll that loop."""
        annotation = self.annotation
        self.annotation += "" if unrolls else f", !llvm.loop {self.module.loop_without_unrolling()}"
        yield
        self.annotation = annotation
