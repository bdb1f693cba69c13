"""Works out each array's shape for a run on the sample data, where the header leaves it open."""

import math
from collections.abc import Mapping

from warpforth.frontend.header.model import Header
from warpforth.ir.types import Array, Scalar

# Of a `[]` array, if nothing in the header suggests a length.
_DEFAULT_LENGTH = 1024


def dimensions(header: Header, given: Mapping[str, int]) -> dict[str, int]:
    """Returns a value for each scalar param that is a dimension.

    That is the value in `given`, or else the param's `input`, or else just enough for the values that the samples list,
    or else 0.
    """
    names = [param.name for param in header.params if isinstance(param, Scalar) and param.is_dimension]
    known = {
        name: int(header.inputs[name].values[0])
        for name in names
        if name in header.inputs and header.inputs[name].values
    }
    known |= given
    # An `input` lists all of an array more often than an `expect` does.
    for samples in (header.inputs, header.expects):
        whole = {name: len(sample.values) for name, sample in samples.items() if sample.ellipsis is None}
        listed = [(param, whole[param.name]) for param in header.params if param.name in whole]
        for param, count in sorted(listed, key=lambda pair: (len(getattr(pair[0], "shape", ())), -pair[1])):
            if isinstance(param, Array) and (count or samples[param.name].has_string):
                extents = [known.get(each.name, each) if isinstance(each, Scalar) else each for each in param.shape]
                unknown = [each for each in extents if isinstance(each, Scalar)]
                if len(unknown) == 1 and (rest := math.prod(each for each in extents if isinstance(each, int))):
                    known[unknown[0].name] = -(-count // rest)
    return {name: known.get(name, 0) for name in names}


def shape(header: Header, array: Array, known: Mapping[str, int]) -> tuple[int, ...]:
    """Returns an array's shape. `known` is the result of `dimensions`."""
    if array.shape != (None,):
        return tuple(known[each.name] if isinstance(each, Scalar) else each or 0 for each in array.shape)
    counts = [
        (name, len(sample.values))
        for samples in (header.inputs, header.expects)
        for name, sample in samples.items()
        if sample.ellipsis is None
    ]
    arrays = {each.name for each in header.arrays}
    own, any_other = (max((n for name, n in counts if name in names), default=0) for names in ({array.name}, arrays))
    is_empty_string = not own and array.name in header.inputs and header.inputs[array.name].has_string
    return (0 if is_empty_string else own or any_other or _DEFAULT_LENGTH,)
