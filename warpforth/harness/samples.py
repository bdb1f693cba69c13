"""Makes arguments from a header's `input` lines, and checks results against its `expect` lines."""

import math
from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

import numpy as np

from warpforth import dtypes
from warpforth.diagnostics.diagnostic import Diagnostic, Severity
from warpforth.dtypes import DType, Leaf
from warpforth.frontend.header import sample_shapes, strings
from warpforth.frontend.header.model import Header
from warpforth.frontend.header.sample_targets import SampleTarget, field_of
from warpforth.frontend.header.samples import Sample
from warpforth.frontend.program.analysis import Analysis
from warpforth.harness import notation, tolerances
from warpforth.harness.elements import Data, converted, shortest_numbers
from warpforth.harness.initialisers import Initialiser, make_array, part_of
from warpforth.ir.types import Array, Scalar
from warpforth.runtime.findings import element_name
from warpforth.runtime.views.ndarrays import numpy_type
from warpforth.text import count, printable, quoted

_BYTES_AROUND = 40

Given = Mapping[SampleTarget, Initialiser]


class Difference(NamedTuple):
    """One number that is not as an `expect` line says. Both values are text if the line does not use decimal."""

    name: str
    element: int
    expected: int | float | str
    actual: int | float | str
    field: str | None = None  # of the record at `element`, such as "pos[1]"


class Mismatch(NamedTuple):
    """The numbers that differ from one `expect`, in an array or in one field of its records.

    Each array has an entry for each wrong number, in order.
    """

    sample: Sample
    shape: tuple[int, ...]  # of the param's array
    leaves: Sequence[Leaf]  # the numbers that the field has in one element
    compared: int
    wrong: Data  # its index among all the field's numbers
    positions: Data  # the index of its value in the sample, if that is a list
    expected: Data
    actual: Data
    reason: str | None = None  # why no number could be compared

    @property
    def name(self) -> str:
        return self.sample.target.param.name

    @property
    def elements(self) -> list[int]:
        """The flat index of each wrong number's element."""
        return list((self.wrong // len(self.leaves)).tolist())

    @property
    def fields(self) -> list[str]:
        """The field of each wrong number, such as "pos[1]". It is empty for an array that has no records."""
        paths = [leaf.path for leaf in self.leaves]
        return [paths[each] for each in (self.wrong % len(paths)).tolist()] if paths[0] else []

    def differences(self) -> Iterator[Difference]:
        for entry, index in enumerate(self.wrong):
            element, column = divmod(int(index), len(self.leaves))
            leaf, (actual,) = self.leaves[column], shortest_numbers(self.actual[entry : entry + 1])
            pair: Sequence[int | float | str] = (*shortest_numbers(self.expected[entry : entry + 1]), actual)
            if self.sample.file is None:
                value, token = self.sample.values[self.positions[entry]], self.sample.tokens[self.positions[entry]]
                pair = [notation.as_written(each, leaf.dtype, token.text) for each in (value, actual)]
            yield Difference(self.name, element, pair[0], pair[1], leaf.path or None)


def arguments(
    header: Header,
    given: Given | None = None,
    dimensions: Mapping[str, int] | None = None,
    lengths: Mapping[str, int] | None = None,
    *,
    fills_arrays: bool = True,
) -> dict[str, Data]:
    """Makes every param's argument from its sample data, unless that is `none`.

    `given` replaces some of the sample data, and must replace any that is a file. `dimensions` replaces that of
    scalars that are dimensions, and `lengths` are those of some `[]` arrays. Without `fills_arrays` the arrays hold
    zeros, which take no time or memory until they are read.
    """
    given, known = given or {}, sample_shapes.dimensions(header, dimensions or {})
    declared: dict[str, list[Sample]] = {}
    for sample in header.inputs.values():
        declared.setdefault(sample.target.param.name, []).append(sample)

    def argument(param: Scalar | Array) -> Data:
        if param.name in known:
            return make_array(param.name, dtypes.I64, (), [known[param.name]])
        shape = sample_shapes.shape(header, param, known, lengths) if isinstance(param, Array) else ()
        own = {target: each for target, each in given.items() if target.param.name == param.name}
        kept = (each for each in declared.get(param.name, ()) if not any(new.contains(each.target) for new in own))
        parts = {each.target: _listed(each, math.prod(shape)) for each in kept} | own
        if shape and not fills_arrays:
            parts.clear()
        array = make_array(param.name, param.dtype, shape, parts.pop(SampleTarget(param), ()))
        for target in sorted(parts, key=lambda each: len(each.fields)):
            values = make_array(target.name, target.dtype, shape + target.field_shape, parts[target])
            part_of(array, target)[...] = values.reshape(array.shape + target.field_shape)
        return array

    left_out = header.left_out_of_samples - {target.param.name for target in given}
    return {param.name: argument(param) for param in header.params if param.name not in left_out}


def _listed(sample: Sample, length: int) -> Initialiser:
    """What an `input` gives an array of this length."""
    assert sample.file is None
    return sample.pattern or sample.values[: length * len(sample.target.leaves)]


def mismatches(header: Header, results: Mapping[str, Data]) -> Iterator[Mismatch]:
    """Compares the arguments, after a launch, with a header's `expect` lines, all of which list their values."""
    for sample in expected_of(header, results):
        yield from listed_mismatches(header, sample, results[sample.target.param.name])


def expected_of(header: Header, args: Mapping[str, Data]) -> list[Sample]:
    """The `expect` samples of the params that are passed, in the order of those."""
    order = {name: position for position, name in enumerate(args)}
    passed = (sample for sample in header.expects.values() if sample.target.param.name in args)
    return sorted(passed, key=lambda sample: order[sample.target.param.name])


def leaves_by_field(target: SampleTarget) -> list[list[int]]:
    """For each field of numbers, the positions of its own among the target's leaves."""
    by_field: dict[str, list[int]] = {}
    for position, leaf in enumerate(target.leaves):
        by_field.setdefault(field_of(leaf), []).append(position)
    return list(by_field.values())


def listed_mismatches(header: Header, sample: Sample, array: Data) -> Iterator[Mismatch]:
    """Compares an array with the values that a sample lists. Each field has its own tolerance."""
    assert sample.file is None
    width = len(sample.target.leaves)
    numbers = np.array(sample.indices(array.size * width), np.int64)
    is_inside = (numbers >= 0) & (numbers < array.size * width)
    for own in leaves_by_field(sample.target):
        leaves = [sample.target.leaves[each] for each in own]
        dtype = leaves[0].dtype
        positions = np.flatnonzero(is_inside & np.isin(numbers % width, own))
        elements, columns = numbers[positions] // width, np.searchsorted(own, numbers[positions] % width)
        offsets = elements * array.itemsize + np.array([leaf.offset for leaf in leaves])[columns]
        actual = array.ravel().view(np.uint8).view(numpy_type(dtype))[offsets // dtype.size]
        expected = converted([sample.values[each] for each in positions.tolist()], dtype)
        if (is_wrong := ~tolerances.matches(header, dtype, actual, expected)).any():
            wrong = (elements * len(own) + columns)[is_wrong]
            compared = len(sample.values) if len(own) == width else len(positions)
            found = positions[is_wrong], expected[is_wrong], actual[is_wrong]
            yield Mismatch(sample, array.shape, leaves, compared, wrong, *found)


def diagnose(mismatch: Mismatch, analysis: Analysis) -> Diagnostic:
    """The `expect-failed` error for a mismatch, which marks the first expected value that was not met, or its file."""
    sample, file = mismatch.sample, mismatch.sample.file
    place = analysis.place(file.token if file else sample.span_of(int(mismatch.positions[0])))
    if mismatch.reason:
        return Diagnostic(*place, "expect-failed", Severity.ERROR, mismatch.reason, analysis.source)
    first = next(mismatch.differences())
    indexed = quoted(element_name(first.name, mismatch.shape, first.element, first.field), 300)
    has_indices = first.field or (file and len(mismatch.shape) > 1)
    subject = indexed if has_indices else f"element {first.element} of {quoted(first.name)}"
    return Diagnostic(
        *place,
        "expect-failed",
        Severity.ERROR,
        f"{subject} is {first.actual}, not {first.expected}{f' as in {printable(file.name)}' if file else ''}",
        analysis.source,
        f"wrong: {len(mismatch.wrong):,} of {count(mismatch.compared, 'expected value')}",
        help="" if file else _text_found(mismatch, mismatch.leaves[0].dtype),
    )


def _text_found(mismatch: Mismatch, dtype: DType) -> str:
    """What the array holds in place of the first string that is not met, around the first wrong byte."""
    sample, first = mismatch.sample, int(mismatch.positions[0])
    if not strings.is_string(sample.tokens[first].text):
        return ""
    nearby = range(max(first - _BYTES_AROUND, 0), min(first + _BYTES_AROUND, len(sample.values)))
    wrong = dict(zip(mismatch.positions[: 2 * _BYTES_AROUND].tolist(), mismatch.actual, strict=False))
    values = (wrong.get(n, sample.values[n]) for n in nearby if sample.tokens[n] is sample.tokens[first])
    return f"there the array holds {strings.written(bytes(dtype.bits_of(int(n)) for n in values))}"
