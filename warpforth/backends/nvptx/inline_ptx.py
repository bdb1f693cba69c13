"""Emits a definition's PTX text as inline assembly, once ptxas has accepted it.

The text gets registers of its own, in a scope of its own. So it may change an input, set an output early, and use a
label in a word that is inlined twice. ptxas removes the copies.
"""

import functools
import re
from collections.abc import Sequence
from pathlib import PurePath

from warpforth.backends.llvm.text import I1, I32, I64, Code, Operand, Type, integer
from warpforth.backends.nvptx import architectures, toolkit
from warpforth.backends.nvptx.elements import Elements, stored
from warpforth.backends.nvptx.inline_asm import call_with_outputs, constraint, escaped
from warpforth.dtypes import BOOL
from warpforth.errors import ToolError
from warpforth.ir.inline_ptx import REGISTER_PREFIX, InlinePtx, PtxLine, PtxOperand, RefusedPtxError
from warpforth.ir.nodes import Op
from warpforth.ir.types import Space
from warpforth.text import clipped, printable

_LEAST_VERSION = 70  # whatever the kernel's precision, so that a text means the same in every kernel
_COMPLAINT = re.compile(r"line (\d+); (?:error|fatal)\s*: (.*)")
_LATER_ONLY = "the first line may name the least architecture and version of PTX, as `\\! ptx sm_90 8.0` does"


class PtxBodies:
    """Emits one kernel's inline PTX. `version` is the least version of PTX that all of it needs."""

    def __init__(self, code: Code, float_type: Type, architecture: int, file: str) -> None:
        self.version = 0
        self._code = code
        self._elements = Elements(float_type, architecture)
        self._architecture = architecture
        self._file = file

    def emit(self, op: Op, args: Sequence[Operand]) -> list[Operand]:
        """Returns the outputs. Raises `RefusedPtxError`."""
        code, ptx = self._code, op.attribute_as(InlinePtx)
        version = max(ptx.version, _LEAST_VERSION, architectures.PTX_VERSIONS[self._architecture])
        self.version = max(self.version, version)
        if not ptx.is_standard and (refusal := _refusal(ptx, self._architecture, version)):
            line, reason = refusal
            note = _LATER_ONLY if re.search(r"\.target|\.version|PTX ISA", reason) else ""
            raise RefusedPtxError(line.site(op.site), f"ptxas refuses this for sm_{self._architecture}: {reason}", note)
        inputs = [self._to_register(*pair) for pair in zip(args, ptx.inputs, strict=True)]
        types = list(map(_register_type, ptx.outputs))
        constraints = [*(f"={constraint(each)}" for each in types), *(constraint(each.type) for each in inputs)]
        constraints += ["~{memory}"] if ptx.touches_memory else []
        # Even text that only computes may read a clock, so LLVM never merges or drops it. ptxas still may.
        call = f'asm sideeffect "{self._template(op)}", "{",".join(constraints)}"'
        call += f"({', '.join(map(str, inputs))}) nounwind{' convergent' if ptx.is_collective else ''}"
        call += "" if ptx.touches_memory else " willreturn memory(inaccessiblemem: readwrite)"
        outputs = call_with_outputs(code, types, call)
        return [self._from_register(*pair) for pair in zip(outputs, ptx.outputs, strict=True)]

    def _template(self, op: Op) -> str:
        """The assembly's text, spelt for a string of LLVM's. Each of the user's lines ends with its place."""
        ptx = op.attribute_as(InlinePtx)
        file = re.sub(r"[^A-Za-z0-9_.+-]", "_", PurePath(op.site.file or self._file).name.strip("<>"))
        moves = [(f"mov{_suffix(each)}", each.register, f"${n}") for n, each in enumerate((*ptx.outputs, *ptx.inputs))]
        lines = [
            "{",
            *_declarations(ptx),
            *(f"{move} {own}, {given};" for move, own, given in moves[len(ptx.outputs) :]),
            "{",
            *(escaped(f"{line.code} // {file}:{line.site(op.site).line}") for line in ptx.lines),
            "}",
            *(f"{move} {given}, {own};" for move, own, given in moves[: len(ptx.outputs)]),
            "}",
        ]
        return escaped("\n\t").join(lines)

    def _to_register(self, value: Operand, operand: PtxOperand) -> Operand:
        code, type = self._code, _register_type(operand)
        if isinstance(operand.type, Space):
            return code.cast("ptrtoint", value, type)
        if operand.type == BOOL:
            return code.compare("ne", value, 0)
        return code.cast("bitcast", self._elements.narrow(code, [value], operand.type)[0], type)

    def _from_register(self, bits: Operand, operand: PtxOperand) -> Operand:
        code, dtype = self._code, operand.type
        assert not isinstance(dtype, Space)
        if dtype == BOOL:
            return code.cast("sext", bits, I64)
        return self._elements.widen(code, [code.cast("bitcast", bits, stored(dtype))], dtype)[0]


def _register_type(operand: PtxOperand) -> Type:
    if isinstance(operand.type, Space):
        return I32 if operand.type is Space.SHARED else I64
    return I1 if operand.type == BOOL else integer(operand.type.size)


def _suffix(operand: PtxOperand) -> str:
    """The type of an operand's register. Untyped bits serve every instruction of their width."""
    type = _register_type(operand)
    return ".pred" if type == I1 else f".b{type.element[1:]}"


def _declarations(ptx: InlinePtx) -> list[str]:
    return [f".reg {_suffix(each)} {each.register};" for each in dict.fromkeys((*ptx.inputs, *ptx.outputs))]


@functools.lru_cache(256)
def _refusal(ptx: InlinePtx, architecture: int, version: int) -> tuple[PtxLine, str] | None:
    """Assembles the text alone, and returns the line that ptxas refuses, with its reason. With no ptxas it passes."""
    if not toolkit.find("ptxas"):
        return None
    heading = f".version {version // 10}.{version % 10} .target sm_{architecture} .address_size 64"
    start = " ".join([heading, ".visible .entry probe() {", *_declarations(ptx), "{"])
    try:
        toolkit.assemble("\n".join([start, *(line.code for line in ptx.lines), "} }", ""]), f"sm_{architecture}")
    except ToolError as error:
        if found := _COMPLAINT.search(str(error)):
            number, reason = int(found[1]) - 2, found[2]
        elif found := re.search(r"(?:error|fatal)\s*: (.*)", str(error)):
            number, reason = 0, found[1]
        else:
            raise
        line = ptx.lines[min(max(number, 0), len(ptx.lines) - 1)]
        return line, clipped(printable(reason.replace(REGISTER_PREFIX, "%")))
    return None
