"""Plans the transform of a length with a large prime factor, by Bluestein's algorithm.

As 2nk is n² + k² - (k - n)², the transform is a convolution between two multiplications by the chirp exp(-iπ n² / N).
The convolution is done by transforms of a smooth length, which padding with zeros leaves free to choose.
"""

from warpforth.ops.common.sizing import blocks_to_saturate, ceil_div
from warpforth.ops.common.strided_rows import LEADING_AXES, strided_rows
from warpforth.ops.fourier import factors, signals
from warpforth.ops.fourier.passes import Passes
from warpforth.ops.plan import Argument, ArrayRef, PlanBuilder
from warpforth.target import Target

_BLOCK = 128
_MOST_SIGNALS_FOR_A_THREAD = 32
# The signals go through one scratch array in batches, which keeps it small and in a processor's caches.
_BATCH_BYTES = 2**22  # for each multiprocessor
_MOST_BATCHES = 64  # since each takes launches of its own


def transform(plan: PlanBuilder, target: Target, x: ArrayRef, y: ArrayRef, *, inverse: bool) -> None:
    """Adds the launches that transform `x` into `y`, which may be the same array."""
    length, passes = x.shape[-1], Passes(plan, target, shares_kernels=True)
    padded = factors.convolution_length(length)
    batches = _batches(x, y, ceil_div(_BATCH_BYTES * target.multiprocessors, padded * y.itemsize))
    count = batches[0][0].length // length
    blocks = count * ceil_div(padded, _BLOCK)
    signals_each = min(ceil_div(blocks, 2 * blocks_to_saturate(target)), _MOST_SIGNALS_FOR_A_THREAD)
    precision = {"T": str(signals.component_type(y))}
    # The filter is the last row, so the launches that transform the first batch do it too.
    scratch = plan.scratch((count + 1, padded), y.dtype)
    filter_row = {"FILTER": signals.with_axis_of_parts(scratch.sliced(0, count, count + 1).reshaped(padded))}

    def chirp(source: ArrayRef, result: ArrayRef, *, conjugates: bool, makes_filter: bool = False) -> None:
        for rows in strided_rows({"X": source, "Y": result}):
            arguments: dict[str, Argument] = {
                **filter_row,
                **{param: signals.interleaved(each) for param, each in rows.arrays.items()},
                "LENGTH": length,
                "SIGNALS": rows.rows,
                "SIGNALS-EACH": signals_each,
                "CONJUGATES": conjugates,
                "INVERSE": inverse,
                "MAKES-FILTER": makes_filter,
                "SCALE": 1 / (padded * length if inverse else padded),
            }
            plan.launch("fourier/chirp", {**signals.reading(source, result), "AXES": rows.axes}, arguments)

    for n, (source, result) in enumerate(batches):
        points = scratch.sliced(0, 0, source.length // length)
        chirp(source, points.reshaped(*source.shape[:-1], padded), conjugates=False, makes_filter=not n)
        forward = points if n else scratch
        passes.transform(forward, forward, may_alias=True)
        spectra = signals.with_axis_of_parts(points)
        plan.launch("fourier/apply-filter", precision, {**filter_row, "SPECTRA": spectra, "SIGNALS-EACH": signals_each})
        passes.transform(points, points, may_alias=True)
        chirp(points.reshaped(*source.shape[:-1], padded), result, conjugates=True)


def _batches(x: ArrayRef, y: ArrayRef, wanted: int) -> list[tuple[ArrayRef, ...]]:
    """Divides `x` and `y` alike, into batches of about `wanted` signals. The largest comes first."""
    found = []
    for rows in strided_rows({"X": x, "Y": y}):
        axis = LEADING_AXES - rows.axes
        extent = rows.arrays["X"].shape[axis]
        step = ceil_div(extent, min(ceil_div(rows.rows, wanted), _MOST_BATCHES))
        for start in range(0, extent, step):
            found.append(tuple(each.sliced(axis, start, min(start + step, extent)) for each in rows.arrays.values()))
    return sorted(found, key=lambda batch: -batch[0].length)
