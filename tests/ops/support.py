"""Plans for a target that is not at hand, and other helpers of the ops' tests."""

from contextlib import contextmanager
from unittest import mock

import numpy as np

from warpforth import ops
from warpforth.backends.nvptx import architectures
from warpforth.ops import executor, numpy_shortcuts
from warpforth.ops.definition import Op
from warpforth.runtime.bounded_table import BoundedTable

H100 = architectures.target("sm_90")._replace(multiprocessors=132)


@contextmanager
def planning_for(target, *, launches=True):
    """Inside this, ops plan for `target`, whichever device runs them. The list gains each new plan."""
    plans, planner_of = [], Op.plan.__get__

    def plan(op, _, operands, options):
        plans.append(planner_of(op)(target, operands, options))
        return plans[-1] if launches else plans[-1]._replace(launches=())

    with (
        mock.patch.object(Op, "plan", plan),
        mock.patch.object(executor, "_plans", BoundedTable(1024)),
        mock.patch.object(numpy_shortcuts, "_shortcuts", BoundedTable(1024)),
    ):
        yield plans


def plan_of(target, operation, *args, **options):
    """The plan that `target` would get for this call. Nothing is compiled or launched."""
    with planning_for(target, launches=False) as plans:
        operation(*args, **options)
    return plans[0]


def sanitized_as_for_a_gpu(operation, *args, multiprocessors=H100.multiprocessors, **options):
    """Runs the GPU's variants on the CPU, where the sanitizer must find nothing. Gives the result and the launches."""
    with planning_for(H100._replace(multiprocessors=multiprocessors)), ops.sanitized() as launches:
        result = operation(*args, **options)
    assert [str(finding) for launch in launches for finding in launch.findings] == []
    return result, launches


def misaligned(array):
    """A copy that starts one element past a multiple of 16 bytes."""
    memory = np.empty(array.size + 32, array.dtype)
    start = -memory.ctypes.data % 16 // array.itemsize + 1
    copy = memory[start : start + array.size].reshape(array.shape)
    copy[...] = array
    return copy


def assert_same_bits(actual, expected):
    assert (actual.dtype, actual.shape) == (expected.dtype, expected.shape)
    assert actual.tobytes() == expected.tobytes()


def strided(array, rng, *, has_unit_stride=True):
    """The same values in a layout drawn from `rng`: axes reordered, reversed, and with gaps that hold NaNs or -77."""
    rank, kept = array.ndim, int(has_unit_stride and array.ndim > 0)
    order = [*rng.permutation(rank - kept), *range(rank - kept, rank)]
    steps = [*rng.choice([1, 1, 2, -1], rank - kept), *[1] * kept]
    starts = rng.choice([0, 0, 1, 8], rank) if rank else []
    spans = [start + abs(step) * extent for start, step, extent in zip(starts, steps, array.shape, strict=True)]
    memory = np.full([spans[axis] for axis in order], -77 if array.dtype.kind in "iub" else np.nan).astype(array.dtype)
    view = memory.transpose(np.argsort(order) if rank else ())[..., *(slice(start, None) for start in starts)]
    view = view[..., *(slice(None, None, step) for step in steps)]
    view[...] = array
    return view
