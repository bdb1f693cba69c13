"""The checks of a call, which are made once for all the calls that have its key."""

import math
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from warpforth.errors import ArgumentError
from warpforth.ir.analysis.assumptions import Assumptions
from warpforth.ir.types import Array, Scalar
from warpforth.limits import ARRAY_ELEMENTS, WIDEST_ACCESS, Dim3
from warpforth.runtime.compile.specialization import Specialization
from warpforth.runtime.devices.base import check_limits
from warpforth.runtime.launch import geometry, overlaps, scalars, variants
from warpforth.runtime.launch.array_checks import check_array, computed_extents
from warpforth.runtime.launch.assertions import check_assertions
from warpforth.runtime.launch.inference import InferredArguments, solve_dimensions
from warpforth.runtime.launch.strided_arrays import StridedLayout, layout_of
from warpforth.runtime.launch.windowed_arrays import ArrayShape
from warpforth.runtime.views.layouts import row_major
from warpforth.runtime.views.view import ArrayView
from warpforth.target import LaunchLimits
from warpforth.text import quoted


class CheckedCall(NamedTuple):
    """What the checks have settled. The tables are by the params' names."""

    specialization: Specialization
    scalars: Mapping[str, int | float]  # the hidden ones too
    lengths: Mapping[str, int]  # the elements of each array that the kernel may reach, with a strided one's gaps
    grid: Dim3
    block: Dim3
    layouts: Mapping[str, StridedLayout]  # of the `strided` arrays
    windowed: Mapping[str, ArrayShape]  # of the interface's arrays of that name
    aligned_rows: frozenset[str]  # those of them that have such rows
    spans: Mapping[str, overlaps.Span]  # of each array param
    addresses: Mapping[str, int]  # of the same. Other calls with its key have them only modulo 16

    def possible_overlaps(self) -> tuple[overlaps.PossibleOverlap, ...]:
        """The pairs of arrays whose distance decides the variant."""
        read_only = self.specialization.variant_facts.read_only
        return overlaps.possible_overlaps(self.spans, self.aligned_rows.union(read_only))

    def overlapping(self) -> frozenset[str]:
        """The arrays that an overlap affects at this call's own addresses."""
        at = list(self.addresses.values())
        met = (each for each in self.possible_overlaps() if at[each.second] - at[each.first] in each.distances)
        return frozenset(name for each in met for name in each.affected)

    def assumptions(self, changed: Mapping[str, int | float], overlapping: frozenset[str]) -> Assumptions:
        """What the code may assume of a call like this one, in which these scalars differ and these arrays overlap."""
        interface, facts = self.specialization.interface, self.specialization.variant_facts
        usual_block = self.block if self.block == interface.constant_block else None
        values = {**self.scalars, **changed}
        sizes = variants.assumptions_for(
            facts.indexing_params, self.lengths.values(), values, self.grid, usual_block, facts.score_bounds
        )
        misaligned = {name for name, address in self.addresses.items() if address % WIDEST_ACCESS}
        # All or none, so that slices which start anywhere need only one more variant.
        joined = facts.joinable if misaligned.isdisjoint(facts.joinable) else ()
        return sizes._replace(
            aligned_rows=self.aligned_rows - overlapping,
            has_even_grid=interface.has_paired_panels and self.grid[0] % 2 == 0,
            aligned=frozenset((*joined, *interface.joinable_records)) - misaligned,
            read_only=frozenset(facts.read_only) - overlapping,
            most_threads=None if sizes.block else variants.most_threads(self.block, interface.constant_block),
        )


def check_call(
    specialization: Specialization,
    inferred: InferredArguments,
    given_scalars: Mapping[str, Any],
    views: Sequence[ArrayView],
    grid: Dim3 | None,
    block: Dim3 | None,
    limits: LaunchLimits,
) -> CheckedCall:
    """Checks the scalars, the arrays, the header's assertions and the launch's size, in that order."""
    interface = specialization.interface
    signature, arrays = interface.signature, dict(zip(interface.signature.patterns, views, strict=True))
    values: dict[str, int | float] = dict.fromkeys(signature.zero_by_default, 0)
    for param in signature.params:
        if isinstance(param, Scalar) and param.name in given_scalars:
            values[param.name] = scalars.checked(param, given_scalars[param.name])
    solve_dimensions(signature, arrays, values, inferred)
    values |= inferred.dimensions
    values |= computed_extents(signature, values)
    lengths, layouts, spans = {}, {}, {}
    for name, view in arrays.items():
        pattern, use = signature.patterns[name], interface.uses[name]
        shape = check_array(pattern, use, view, values, inferred)
        lengths[name] = math.prod(shape)
        if use.strides:
            layout = layouts[name] = layout_of(pattern.array, use, view, shape)
            lengths[name] = len(layout.reach)
            values |= layout.hidden_scalars(pattern.array)
        reach, size = layouts[name].reach if use.strides else range(lengths[name]), pattern.array.dtype.size
        spans[name] = overlaps.Span(range(reach.start * size, reach.stop * size), use.is_written)
    check_assertions(interface, values)
    lengths |= {array.name: _scratch_length(array, values) for array in interface.signature.scratch}
    grid, block = geometry.resolve(interface, values, grid, block)
    check_limits(grid, block, interface.shared_bytes, limits)
    unit_strides = tuple(name for name, layout in layouts.items() if layout.has_unit_stride)
    windowed = {array.name: _shape_in_call(array, values, layouts) for array in interface.windowed}
    addresses = {name: view.address for name, view in arrays.items()}  # scratch arrays are always aligned
    aligned = frozenset(
        array.name
        for array in interface.windowed
        if windowed[array.name].has_aligned_rows(addresses.get(array.name, 0), array.dtype.size)
    )
    specialization = specialization.with_unit_strides(unit_strides)
    return CheckedCall(specialization, values, lengths, grid, block, layouts, windowed, aligned, spans, addresses)


def _shape_in_call(array: Array, values: Mapping[str, int | float], layouts: Mapping[str, StridedLayout]) -> ArrayShape:
    shape = _extents(array, values)
    return ArrayShape(shape, layouts[array.name].strides if array.is_strided else row_major(shape))


def _extents(array: Array, values: Mapping[str, int | float]) -> tuple[int, ...]:
    return tuple(int(values[each.name]) if isinstance(each, Scalar) else each or 0 for each in array.shape)


def _scratch_length(array: Array, values: Mapping[str, int | float]) -> int:
    if (length := math.prod(_extents(array, values))) > ARRAY_ELEMENTS:
        what = f"the scratch array {quoted(array.name)} is {array.written_type}"
        raise ArgumentError(f"{what}, which makes {length:,} elements: an array has at most 2^56")
    return length
