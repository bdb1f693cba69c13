"""Makes a kernel's arguments from its sample data, the files that this names, and a caller's overrides of it."""

from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from typing import NamedTuple, Protocol

from warpforth import dtypes, limits
from warpforth.dtypes import DType
from warpforth.errors import ArgumentError, CompileError
from warpforth.frontend.header import sample_shapes
from warpforth.frontend.header.model import Header
from warpforth.frontend.header.sample_targets import NoSuchFieldError, SampleTarget, splits
from warpforth.frontend.header.samples import Sample
from warpforth.frontend.header.syntax import ABSENT
from warpforth.frontend.program.analysis import Analysis
from warpforth.frontend.syntax.problems import Problem
from warpforth.harness import absence, input_shapes, samples
from warpforth.harness.data.input_files import DataFile
from warpforth.harness.elements import Data
from warpforth.harness.initialisers import Initialiser, make_array
from warpforth.harness.input_shapes import Values
from warpforth.harness.sample_files import SampleFiles, blaming
from warpforth.ir.types import Array, Scalar
from warpforth.runtime.compile.interfaces import require_kernel, signature_of
from warpforth.runtime.compile.sources import KernelSource
from warpforth.runtime.interface import Signature
from warpforth.runtime.launch import compound_elements, inference
from warpforth.runtime.launch.binding import Binder
from warpforth.runtime.launch.inference import InferredArguments
from warpforth.runtime.views import ndarrays
from warpforth.text import count, quoted


class InputOverride(Protocol):
    """The values that replace the sample data of one param, or of one field of its records."""

    name: str  # in any case
    path: str | None  # the file that holds the values, if any

    @property
    def leaves_out(self) -> bool:
        """Whether the param is to be absent."""

    @property
    def file(self) -> DataFile | None:
        """The file at `path`, which is read when it is first asked for."""

    def parse(self, name: str, dtype: DType) -> Initialiser:
        """Without a file, the pattern or the list, whose text is parsed as `dtype`."""


class _Input(NamedTuple):
    """An override, or else a sample that is a file."""

    target: SampleTarget
    file: DataFile | None
    override: InputOverride | None = None
    sample: Sample | None = None


def param_named(header: Header, name: str) -> Scalar | Array:
    """Finds a param by any spelling that a launch accepts, or raises `ArgumentError`."""
    return header.params[Binder(signature_of(header, ())).position(name)]


def target_named(header: Header, name: str) -> SampleTarget:
    """Finds a param, or a field as in `BODIES.mass`, or raises `ArgumentError`."""
    try:
        return SampleTarget(param_named(header, name))
    except ArgumentError:
        for start, path in splits(name):
            try:
                with suppress(ArgumentError):
                    return SampleTarget(param_named(header, start)).within(path)
            except NoSuchFieldError as error:
                raise ArgumentError(f"{error}: {error.help}") from None
        raise


def apply_overrides(
    analysis: Analysis,
    overrides: Sequence[InputOverride] = (),
    files: SampleFiles | None = None,
    *,
    fills_arrays: bool = True,
) -> tuple[Analysis, dict[str, Data]]:
    """Returns the analysis with the constants and types that the inputs decide, and the kernel's arguments.

    A file decides dimensions and constants as an array does in Python, a typed array decides types too, and a list
    decides a length. An array from a file is not copied, so a launch writes to the `DataFile`'s own array.
    """
    require_kernel(analysis)
    is_as_written = not overrides and not analysis.defines
    declared = analysis = absence.as_sampled(analysis, _absences(analysis.header, overrides))
    header, signature, files = analysis.header, signature_of(analysis.header, analysis.defines), files or SampleFiles()
    inputs = _inputs(analysis, [each for each in overrides if not each.leaves_out], files)

    # Types come first, so that text can be parsed straight into its final type.
    decided = inference.infer(signature, _typed_arrays(signature, inputs)).defines
    given: list[Values] = []
    for each in inputs:
        with blaming(declared, each.sample):
            given.append(_read(each, signature, _element_type(header, each.target, decided)))

    # Then shapes, which decide constants and dimensions.
    dimensions = _stated_dimensions(header, inputs) | {
        each.target.name: _dimension_value(each) for each in given if _is_dimension(each.target.param)
    }
    given = [input_shapes.shaped(header, each, dimensions) for each in given if not _is_dimension(each.target.param)]
    arrays = input_shapes.arrays_shown(given)
    inferred = inference.infer(signature, {**input_shapes.overlong_lists(given), **arrays}, dimensions)
    analysis = _specialize(analysis, inferred)
    header = analysis.header
    given = [each._replace(target=target_named(header, each.target.name)) for each in given]
    dimensions = input_shapes.dimensions(header, given, dimensions, inferred)
    expected = _expected_shapes(analysis, files, dimensions)
    dimensions |= input_shapes.still_open(header, expected, dimensions)
    lengths = input_shapes.lengths(header, given, expected)

    known, initialisers = sample_shapes.dimensions(header, dimensions), dict[SampleTarget, Initialiser]()
    for values, each in zip(given, (each for each in inputs if not _is_dimension(each.target.param)), strict=True):
        param = values.target.param
        shape = sample_shapes.shape(header, param, known, lengths) if isinstance(param, Array) else ()
        with blaming(declared, each.sample):
            initialisers[values.target] = input_shapes.fitted(values, shape)
    args = samples.arguments(header, initialisers, dimensions, lengths, fills_arrays=fills_arrays)
    if is_as_written and (inputs or expected):
        _require_room_for_lists(declared, args)
    return analysis, args


def _require_room_for_lists(analysis: Analysis, args: Mapping[str, Data]) -> None:
    """Refuses a list that is too long for the shape which a sample file decides, and which no check could know."""
    for sample in (*analysis.header.inputs.values(), *analysis.header.expects.values()):
        array = args.get(sample.target.param.name)
        if array is not None and len(sample.values) > (room := array.size * len(sample.target.leaves)):
            holds = f"with the sample files {quoted(sample.target.name)} holds {count(room, 'value')}"
            problem = Problem("bad-header", sample.span_of(room), f"{holds}, but this makes {len(sample.values):,}")
            raise CompileError([analysis.diagnostic(problem)])


def _absences(header: Header, overrides: Sequence[InputOverride]) -> dict[Scalar | Array, bool]:
    """Whether each param that is overridden is to be left out."""
    by_target: dict[SampleTarget, bool] = {}
    for override in overrides:
        if (target := target_named(header, override.name)) in by_target:
            raise ArgumentError(f"{quoted(target.name)} is set twice")
        by_target[target] = override.leaves_out
    for target in (each for each in by_target if each.fields):
        if by_target[target]:
            raise ArgumentError(f"{quoted(target.name)} cannot be `{ABSENT}`: it is a field")
        if by_target.get(SampleTarget(target.param)):
            raise ArgumentError(f"{quoted(target.name)} is set, but {quoted(target.param.name)} is `{ABSENT}`")
    return {target.param: leaves_out for target, leaves_out in by_target.items()}


def _inputs(analysis: Analysis, overrides: Sequence[InputOverride], files: SampleFiles) -> list[_Input]:
    """The overrides, which come first so that they decide, and the sample files that they leave in use."""
    header = analysis.header
    inputs = [_Input(target_named(header, each.name), each.file, override=each) for each in overrides]
    replaced = [each.target for each in inputs]
    for sample in _with_files(header, header.inputs.values()):
        if not any(each.contains(sample.target) for each in replaced):
            inputs.append(_Input(sample.target, files.read(analysis, sample), sample=sample))
    return inputs


def _with_files(header: Header, candidates: Iterable[Sample]) -> list[Sample]:
    return [each for each in candidates if each.file and each.target.param in header.params]


def _typed_arrays(signature: Signature, inputs: Sequence[_Input]) -> dict[str, inference.Shaped]:
    typed: dict[str, inference.Shaped] = {}
    for each in (each for each in inputs if not each.target.fields):
        param = each.target.param
        if each.file and isinstance(param, Array) and (array := each.file.typed_array(param)) is not None:
            with suppress(ArgumentError):  # fitting the values reports it, with the file's name
                typed |= compound_elements.as_declared(signature, {param.name: ndarrays.view_of(array)}, {})
    return typed


def _element_type(header: Header, target: SampleTarget, decided: Mapping[str, str]) -> DType:
    """A target's element type, given the value that the typed arrays have `decided` for each `type`."""
    key = header.written_types[target.param.name.casefold()].element.key
    value = next((value for name, value in decided.items() if name.casefold() == key), None)
    if value is None or target.fields:
        return target.dtype
    element = header.records.get(value.casefold()) or dtypes.ELEMENTS[value]
    return element if isinstance(target.param, Array) else dtypes.scalar_for(element)


def _read(source: _Input, signature: Signature, dtype: DType) -> Values:
    target, file = source.target, source.file
    if file is None:
        assert source.override
        return Values(target, dtype, source.override.parse(target.name, dtype))
    values = file.read(target.as_param, dtype, _channels(signature, target))
    return Values(target, dtype, values, file, is_sample=source.sample is not None)


def _channels(signature: Signature, target: SampleTarget) -> int | None:
    """An array's last dimension, or None if a picture may decide it."""
    if not isinstance(array := target.as_param, Array) or not isinstance(last := array.shape[-1], int):
        return None
    name = signature.patterns[target.param.name].dimension_names[-1]
    return None if name in signature.inferable and not target.field_shape else last


def _stated_dimensions(header: Header, inputs: Sequence[_Input]) -> dict[str, int]:
    """The dimensions that have an `input`, which the sample files must agree with. A caller's array overrules them."""
    overridden = [each.target.param for each in inputs if each.override]
    if len(overridden) == len(inputs) or any(isinstance(each, Array) for each in overridden):
        return {}
    stated = (each for each in header.inputs.values() if _is_dimension(each.target.param) and each.values)
    return {each.target.name: int(each.values[0]) for each in stated}


def _expected_shapes(analysis: Analysis, files: SampleFiles, dimensions: Mapping[str, int]) -> list[Values]:
    """The `expect` files that may give a shape which nothing else does. Comparing reports any that is of no use."""
    header, found = analysis.header, []
    wanted = _with_files(header, header.expects.values())
    unknown = input_shapes.undecided(header, dimensions) if wanted else set()
    has_any_length = any(each.shape == (None,) for each in header.arrays)
    for sample in wanted:
        target, array = sample.target, sample.target.param
        assert isinstance(array, Array)
        if has_any_length or unknown.intersection(sample_shapes.unknown_names(header, array, ())):
            with suppress(ArgumentError, CompileError):
                file, last = files.read(analysis, sample), (*array.shape, *target.field_shape)[-1]
                values = file.read(target.as_param, target.dtype, last if isinstance(last, int) else None)
                found.append(
                    input_shapes.shaped(header, Values(target, target.dtype, values, file, is_sample=True), dimensions)
                )
    return found


def _specialize(base: Analysis, inferred: InferredArguments) -> Analysis:
    """Checks the source again with the constants and types that the arrays decide."""
    if not inferred.defines:
        return base
    analysis = KernelSource.of(base).with_defines(inferred.defines).analyse()
    try:
        require_kernel(analysis)
    except CompileError as error:
        raise inference.unsuited_error(inferred, error) from None
    inference.require_no_new_rounding(signature_of(analysis.header, ()), signature_of(base.header, ()))
    return analysis


def _is_dimension(param: Scalar | Array) -> bool:
    return isinstance(param, Scalar) and param.is_dimension


def _dimension_value(values: Values) -> int:
    name = values.target.name
    value = int(make_array(name, dtypes.I64, (), input_shapes.fitted(values, ())))
    if not 0 <= value <= limits.DIMENSION:
        raise ArgumentError(f"{quoted(name)} is a dimension, and so runs from 0 to 2^31-1")
    return value
