"""Works out each array's shape for a run on the sample data, where the header leaves it open."""

import math
from collections.abc import Collection, Iterable, Mapping

from warpforth import limits
from warpforth.frontend.header.model import Header
from warpforth.frontend.header.samples import Sample
from warpforth.ir.evaluate import EvaluationError
from warpforth.ir.solving import least_reaching
from warpforth.ir.types import Array, Dimension, Scalar, ScalarKind

# Of a `[]` array, if nothing in the header suggests a length.
_DEFAULT_LENGTH = 1024


def dimensions(header: Header, given: Mapping[str, int], *, by_expects: bool = True) -> dict[str, int]:
    """Returns a value for each scalar param that is a dimension.

    That is the value in `given`, or else the param's `input`, or else just enough for the values that the samples list,
    or else 0. Without `by_expects`, only the lists of the `input` lines count.
    """
    names = [param.name for param in header.params if isinstance(param, Scalar) and param.is_dimension]
    known = {
        name: int(header.inputs[name].values[0])
        for name in names
        if name in header.inputs and header.inputs[name].values
    }
    known |= given
    arrays = [param for param in header.params if isinstance(param, Array)]
    # An `input` lists all of an array more often than an `expect` does.
    for samples in (header.inputs, header.expects if by_expects else {}):
        whole = _listed_lengths(samples.values())
        listed = [(each, whole[each.name]) for each in arrays if whole.get(each.name)]
        # An expression may round, and so shows its names less exactly than a plain dimension does.
        listed.sort(key=lambda pair: (len(pair[0].shape), any(map(_is_formula, pair[0].shape)), -pair[1]))
        for array, count in listed:
            if len(unknown := unknown_names(header, array, known)) == 1:
                value = least_to_hold(header, array, known, unknown[0], count)
                known |= {} if value is None else {unknown[0]: value}
    return {name: known.get(name, 0) for name in names}


def unknown_names(header: Header, array: Array, known: Collection[str]) -> list[str]:
    """Returns the scalar params that an array's dimensions read and that are not `known`, once for each dimension."""
    scalars = (each for each in array.shape if isinstance(each, Scalar))
    groups = (header.formula_of(each).scalars if _is_formula(each) else [each.name] for each in scalars)
    return [name for names in groups for name in names if name not in known]


def least_to_hold(header: Header, array: Array, known: Mapping[str, int], name: str, count: int) -> int | None:
    """Returns the least value of the scalar `name` that gives an array room for `count` elements, if there is one."""
    if any(map(_is_formula, array.shape)):
        return least_reaching(lambda value: math.prod(shape(header, array, {**known, name: value})), count)
    row = math.prod(shape(header, array, {**known, name: 1}))
    return -(-count // row) if row else None


def shape(
    header: Header, array: Array, known: Mapping[str, int], lengths: Mapping[str, int] | None = None
) -> tuple[int, ...]:
    """Returns an array's shape. `known` is the result of `dimensions`, and `lengths` are those of some `[]` arrays."""
    if array.shape != (None,):
        return tuple(_extent(header, each, known) for each in array.shape)
    return (lengths[array.name] if lengths and array.name in lengths else any_lengths(header, {})[array.name],)


def any_lengths(header: Header, in_files: Mapping[str, int]) -> dict[str, int]:
    """Returns the length of each `[]` array. `in_files` are the lengths of the arrays whose samples are files."""
    listed = _listed_lengths([*header.inputs.values(), *header.expects.values()])
    own = {each.name: max(listed.get(each.name, 0), in_files.get(each.name, 0)) for each in header.arrays}
    otherwise = max(own.values(), default=0) or _DEFAULT_LENGTH
    return {each.name: own[each.name] or otherwise for each in header.arrays if each.shape == (None,)}


def _listed_lengths(samples: Iterable[Sample]) -> dict[str, int]:
    """How many elements of each param its longest list reaches. One with a `...` shows no length."""
    lengths: dict[str, int] = {}
    for sample in (each for each in samples if each.ellipsis is None):
        name = sample.target.param.name
        lengths[name] = max(sample.target.length_of(len(sample.values)), lengths.get(name, 0))
    return lengths


def _is_formula(dimension: Dimension) -> bool:
    return isinstance(dimension, Scalar) and dimension.kind is ScalarKind.EXTENT


def _extent(header: Header, dimension: Dimension, known: Mapping[str, int]) -> int:
    """Returns a dimension's value. An expression that has none within a dimension's range is left to the launch."""
    if not isinstance(dimension, Scalar):
        return dimension or 0
    if not _is_formula(dimension):
        return known[dimension.name]
    try:
        return min(max(header.formula_of(dimension).value(known), 0), limits.DIMENSION + 1)
    except EvaluationError:
        return 0
