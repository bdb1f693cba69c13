"""Compares the outputs of a sweep's configurations with those of the kernel's default configuration.

The default configuration has the header's constants, types, hooks, grid and block. The exception is a define that
changes an array's shape or type: the default configuration takes that too, or the outputs could not be compared.
"""

import operator
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import replace
from typing import Literal, NamedTuple

import numpy as np

from warpforth.errors import ArgumentError, CompileError, KernelFault
from warpforth.harness import tolerances
from warpforth.harness.elements import Data, plain_fields, shortest_numbers
from warpforth.harness.workload import LaunchOptions, Workload
from warpforth.ir.types import Array
from warpforth.runtime.findings import element_name, field_at
from warpforth.text import quoted

Defines = Mapping[str, str]
_ArrayTypes = Mapping[str, tuple[tuple[int, ...], np.dtype[np.generic]]]  # each argument's shape and element type


class Comparison(NamedTuple):
    verdict: Literal["same", "different", "not compared"]
    reason: str | None = None


class _DefaultRun(NamedTuple):
    defines: Defines
    results: Mapping[str, Data]
    error: str | None = None


class DefaultComparer:
    """Runs the default configuration when a comparison needs it, and keeps its latest results."""

    def __init__(
        self, make_workload: Callable[[Defines], Workload], options: LaunchOptions, *, faults_are_fatal: bool
    ) -> None:
        self._make_workload = make_workload
        self._options = options
        self._faults_are_fatal = faults_are_fatal
        self._array_types: dict[frozenset[tuple[str, str]], _ArrayTypes | None] = {}
        self._latest: _DefaultRun | None = None

    def compare(self, defines: Defines, finished: Workload) -> Comparison | None:
        """Judges a workload that has run with `defines`. Returns None if it is the default configuration itself."""
        if not defines and self._options.grid is None and self._options.block is None:
            return None
        default_defines = self._defines_that_shape_arrays(defines, finished)
        if default_defines == defines and self._default_options(finished) == self._options:
            if not defines:
                return None
            return Comparison("not compared", "the default configuration has other arrays, or is not valid")
        if self._latest is None or self._latest.defines != default_defines:
            self._latest = self._run_default(default_defines)
        if self._latest.error is not None:
            return Comparison("not compared", f"the default configuration does not run: {self._latest.error}")
        return _compare_arrays(finished, self._latest.results)

    def _defines_that_shape_arrays(self, defines: Defines, workload: Workload) -> Defines:
        """The defines without which the arrays would have other shapes or types than the workload's."""
        needed, wanted_types = dict(defines), _array_types(workload)
        # Dropping them all is tried first, since some constants are valid only together.
        for dropped in (set(defines), *({name} for name in defines)):
            fewer = {name: value for name, value in needed.items() if name not in dropped}
            if fewer != needed and self._array_types_with(fewer) == wanted_types:
                needed = fewer
        return needed

    def _array_types_with(self, defines: Defines) -> _ArrayTypes | None:
        """The arguments' shapes and types in a configuration, or None if it is not valid."""
        if (key := frozenset(defines.items())) not in self._array_types:
            self._array_types[key] = None
            with suppress(ArgumentError, CompileError):
                self._array_types[key] = _array_types(self._make_workload(defines))
        return self._array_types[key]

    def _default_options(self, workload: Workload) -> LaunchOptions:
        """The options with the header's grid and block. If the header has no grid, the caller's both stay."""
        extents = workload.analysis.header.extents
        if "grid" not in extents:
            return self._options
        return replace(self._options, grid=None, block=None if "block" in extents else self._options.block)

    def _run_default(self, defines: Defines) -> _DefaultRun:
        try:
            workload = self._make_workload(defines).copy()
            workload.run(self._default_options(workload)).require_threads()
        except (ArgumentError, CompileError, KernelFault) as error:
            if isinstance(error, KernelFault) and self._faults_are_fatal:
                raise
            return _DefaultRun(defines, {}, error=str(error).partition("\n")[0])
        return _DefaultRun(defines, workload.args)


def _array_types(workload: Workload) -> _ArrayTypes:
    return {name: (array.shape, array.dtype) for name, array in workload.args.items()}


def _compare_arrays(finished: Workload, default_results: Mapping[str, Data]) -> Comparison:
    header = finished.analysis.header
    for param in (each for each in header.params if isinstance(each, Array) and each.name in finished.args):
        if difference := first_difference(header, param, finished.args[param.name], default_results[param.name]):
            return Comparison("different", difference)
    return Comparison("same")


def first_difference(header: tolerances.HasPrecision, param: Array, actual: Data, expected: Data) -> str | None:
    """Describes how two computed results for a param differ, if they do by more than rounding."""
    dtype, shape = param.dtype, actual.shape
    pairs = zip(plain_fields(actual.ravel(), dtype), plain_fields(expected.ravel(), dtype), strict=True)
    firsts, wrong, compared = list[tuple[int, Data]](), 0, 0  # each field's first difference, by its byte in the array
    for (element_type, offset, found), (_, _, wanted) in pairs:
        compared += found.size
        if np.array_equal(found, wanted):  # which is usual, and many times as quick to see
            continue
        is_wrong = ~tolerances.matches(header, element_type, found, wanted, is_computed=True)
        if is_wrong.any():
            wrong += int(np.count_nonzero(is_wrong))
            place = np.unravel_index(is_wrong.argmax(), found.shape)
            firsts.append((offset + int(np.dot(place, found.strides)), np.array([found[place], wanted[place]])))
    if not firsts:
        return None
    byte, values = min(firsts, key=operator.itemgetter(0))
    name = f"element {byte // dtype.size} of {quoted(param.name)}"
    if field := field_at(dtype, byte):
        name = quoted(element_name(param.name, shape, byte // dtype.size, field))
    first_found, first_wanted = shortest_numbers(values)
    return f"{name} is {first_found}, not {first_wanted}, and {wrong:,} of {compared:,} differ"
