"""Reads a kernel's interface off its checked source and its graph, and refuses a source that is no kernel."""

import dataclasses
from collections.abc import Collection

from warpforth.backends.llvm import shared_memory
from warpforth.diagnostics.sites import describe_site
from warpforth.errors import ArgumentError, CompileError
from warpforth.frontend.header.declarations import words_in
from warpforth.frontend.header.dimension_formulas import DimensionFormula
from warpforth.frontend.header.expressions import Expression
from warpforth.frontend.header.model import Header
from warpforth.frontend.program.analysis import Analysis
from warpforth.frontend.syntax.problems import Problem
from warpforth.frontend.syntax.resolved_tokens import Constant
from warpforth.frontend.syntax.tokens import Chunk, Span
from warpforth.ir import portable
from warpforth.ir.analysis import array_accesses
from warpforth.ir.analysis.assumptions import indexing_params
from warpforth.ir.analysis.scores import score_bounds
from warpforth.ir.evaluate import EvaluationError
from warpforth.ir.nodes import Function
from warpforth.ir.types import Array, Scalar
from warpforth.limits import Dim3
from warpforth.ptx_names import entry_name
from warpforth.runtime.interface import (
    ArrayPattern,
    ArrayUse,
    HostExpression,
    HostFormula,
    KernelInterface,
    Signature,
    VariantFacts,
)


def require_good_defines(analysis: Analysis) -> None:
    # A wrong directive can make its name look unknown, and is the more useful thing to hear about.
    headers = [each.header for each in (analysis, analysis.shared) if each]
    if analysis.header.bad_defines and not any(each.problems for each in headers):
        raise ArgumentError(analysis.header.bad_defines[0])


def require_kernel(analysis: Analysis) -> None:
    require_good_defines(analysis)
    if analysis.has_errors:
        raise CompileError(analysis.diagnostics)
    if analysis.header.kernel is None:
        message = "there is no kernel to compile: with no `kernel` line and no top-level code, the file is a library"
        problem = Problem("bad-header", Span(Chunk(), 0, 0), message, help="start it with `\\! kernel NAME`")
        raise CompileError([analysis.diagnostic(problem), *analysis.diagnostics])


def interface_of(analysis: Analysis, function: Function) -> KernelInterface:
    header, shared = analysis.header, shared_memory.of_kernel(function)
    extents = {name: _host_expression(expression, header) for name, expression in header.extents.items()}
    arrays = (param for param in header.params if isinstance(param, Array))
    site, strides = function.first_position_read, dict(function.stride_uses)
    return KernelInterface(
        signature=signature_of(header, analysis.defines),
        entry_name=entry_name(function.name),
        documentation={each.name: header.declarations[each.name.casefold()].documentation for each in header.params},
        uses={
            each.name: ArrayUse(each in function.written, function.alignments[each], strides.get(each.name))
            for each in arrays
        },
        shared_bytes=shared.size,
        dynamic_shared_bytes=shared.dynamic_size,
        grid=extents.get("grid"),
        block=extents.get("block"),
        constant_block=_constant_block(header),
        has_fixed_block=bool(header.roles) or any(each.is_fixed for each in header.extents.values()),
        assertions=tuple(_host_expression(each, header) for each in header.assertions),
        first_position_read=f"{describe_site(site)} on line {site.own.line}" if site else None,
        diagnostics=tuple(analysis.diagnostics),
        windowed=function.windowed,
        has_paired_panels=any(panel.is_paired for pipe in function.pipes for panel in pipe.panels),
        joinable_records=tuple(sorted(array_accesses.joinable_records(function.params))),
    )


def variant_facts_of(function: Function) -> VariantFacts:
    return VariantFacts(
        indexing_params=tuple(sorted(indexing_params(function.body))),
        score_bounds=score_bounds(function.body),
        joinable=tuple(sorted(array_accesses.joinable_arrays(function))),
        read_only=tuple(sorted(array_accesses.read_only_arrays(function))),
    )


def signature_of(header: Header, overridden: Collection[str]) -> Signature:
    """Reads a header's signature. No array can decide the constants and types that the caller has `overridden`."""

    def declared(key: str) -> str | None:
        return header.declarations[key].arguments[0].text if key in header.declarations else None

    def dimension_keys_of(array: Array) -> list[str]:
        dimensions = header.written_types[array.name.casefold()].dimensions
        return [" ".join(word.key for word in words_in(token)) for token in dimensions or ()]

    def pattern_of(array: Array) -> ArrayPattern:
        element, keys = header.written_types[array.name.casefold()].element, dimension_keys_of(array)
        formulas = tuple(_host_formula(header.dimension_formulas.get(key), header) for key in keys)
        type_name = declared(element.key) if element.key in header.types else None
        return ArrayPattern(array, type_name, tuple(map(declared, keys)), formulas)

    arrays = [param for param in header.params if isinstance(param, Array)]
    patterns = {array.name: pattern_of(array) for array in arrays}
    dimension_keys = {key for array in arrays for key in dimension_keys_of(array)}
    for formula in filter(None, map(header.dimension_formulas.get, list(dimension_keys))):
        # An array decides an expression's constants only if that has no params.
        dimension_keys.update(map(str.casefold, formula.scalars or formula.constants))
    settled = {name.casefold() for name in overridden} | _derived_constants(header, dimension_keys)
    values = {key: str(dtype) for key, dtype in header.types.items()}
    values |= {key: constant.text for key, constant in header.constants.items()}
    inferable = {declared(key) or key: value for key, value in values.items() if key not in settled}
    scalars = (each.name for each in header.params if isinstance(each, Scalar) and each.is_dimension)
    unshown = [name for name in scalars if name.casefold() not in dimension_keys]
    absent_types = (header.written_types[each.name.casefold()] for each in header.absent)
    of_absent = {token.key for each in absent_types for token in each.words}
    return Signature(
        name=header.name,
        precision=header.precision,
        params=tuple(header.params),
        patterns=patterns,
        inferable=inferable,
        overridable=tuple(sorted(header.overridable)),
        optional=tuple(flag.param for key, flag in header.flags.items() if key not in settled),
        absent=tuple(each.name for each in header.absent),
        zero_by_default=tuple(name for name in unshown if name.casefold() in of_absent),
        scratch=tuple(header.scratch),
        scratch_patterns=tuple(map(pattern_of, header.scratch)),
        scratch_dimensions=tuple(name for name in unshown if name.casefold() not in of_absent),
        records=tuple(filter(None, header.records.values())),
    )


def _derived_constants(header: Header, dimensions: set[str]) -> set[str]:
    """The constants that are worked out from a dimension. An array must agree with those, and cannot change them."""
    derived: set[str] = set()
    for key, formula in header.formulas.items():
        if any(name in dimensions or name in derived for name in formula.unit.parse.found):
            derived.add(key)
    return derived


def _constant_block(header: Header) -> Dim3 | None:
    if header.roles:
        return header.only_block
    block = header.extents.get("block")
    try:
        return block.as_dim3() if block and not block.scalars else None
    except EvaluationError:  # which a launch reports
        return None


def _host_formula(formula: DimensionFormula | None, header: Header) -> HostFormula | None:
    if formula is None:
        return None
    expression = _host_expression(formula.expression, header)
    expression = dataclasses.replace(expression, scalars=tuple(formula.scalars), constants=formula.constants)
    return HostFormula(expression, formula.linear_form())


def _host_expression(expression: Expression, header: Header) -> HostExpression:
    names = expression.unit.parse.found.values()
    return HostExpression(
        text=expression.text,
        graph=portable.dump(expression.unit.graph),
        scalars=tuple(each.name for each in expression.scalars if each not in header.absent),
        constants={each.name: each.value for each in names if isinstance(each, Constant)},
        documentation=expression.directive.documentation,
    )
