"""All that a kernel is made from, so that a variant, or a copy in another process, reads no file again."""

from collections.abc import Mapping
from typing import NamedTuple

from warpforth import dtypes
from warpforth.diagnostics.diagnostic import worth_showing
from warpforth.diagnostics.source import Source
from warpforth.errors import ArgumentError, CompileError
from warpforth.frontend.program.analysis import Analysis
from warpforth.frontend.program.checker import analyse
from warpforth.frontend.syntax.problems import Problem
from warpforth.frontend.syntax.tokens import Chunk, Span
from warpforth.ir.types import Array
from warpforth.runtime.launch.inference import Reading
from warpforth.text import quoted


class Recipe(NamedTuple):
    text: str
    name: str
    defines: Mapping[str, str]
    included: Mapping[tuple[str, str], Source]

    @classmethod
    def of(cls, analysis: Analysis) -> "Recipe":
        return cls(analysis.source.text, analysis.source.name, analysis.defines, analysis.included_files)

    def analyse(self, more: Mapping[str, str]) -> Analysis:
        return analyse(self.text, self.name, {**self.defines, **more}, lambda *place: self.included[place])


def require_good_defines(analysis: Analysis) -> None:
    # A wrong directive can make its name look unknown, and is the more useful thing to hear about.
    if analysis.header.bad_defines and not analysis.header.problems:
        raise ArgumentError(analysis.header.bad_defines[0])


def require_kernel(analysis: Analysis) -> None:
    require_good_defines(analysis)
    if analysis.has_errors:
        raise CompileError(analysis.diagnostics)
    if analysis.header.kernel is None:
        message = "there is no kernel to compile: with no `kernel` line and no top-level code, the file is a library"
        problem = Problem("bad-header", Span(Chunk(), 0, 0), message, help="start it with `\\! kernel NAME`")
        raise CompileError([analysis.diagnostic(problem), *analysis.diagnostics])


def require_variant(analysis: Analysis, base: Analysis) -> None:
    """`analysis` is of the same source as `base`, with the constants and types that a call's arrays have decided."""
    require_kernel(analysis)
    declared = _rounded(base)
    for name, element in _rounded(analysis).items():
        if name not in declared:
            raise ArgumentError(
                f"{quoted(name)} holds float64, but the kernel's precision is f32, which would round its values: "
                f"write {quoted(f'precision {element}')} in the header"
            )


def _rounded(analysis: Analysis) -> dict[str, str]:
    """The arrays whose `type` is wider than the precision, each with that type's name."""
    header = analysis.header
    if not header.precision.is_single:
        return {}
    arrays = (param for param in header.params if isinstance(param, Array) and param.dtype == dtypes.F64)
    elements = {array.name: header.spelt_types[array.name.casefold()][0] for array in arrays}
    return {name: element.text for name, element in elements.items() if element.key in header.types}


def unsuited(reading: Reading, error: CompileError) -> ArgumentError:
    """The source is sound as it stands, so a variant's errors are the arrays' fault."""
    causes = (
        f"{quoted(reading.origins[name])} makes {quoted(name)} {value}" for name, value in reading.defines.items()
    )
    blamed = [each for each in error.diagnostics if each.severity == "error"]
    details = map(str, worth_showing(blamed))
    return ArgumentError("\n\n".join([f"{', '.join(causes)}, which the kernel is not written for", *details]))
