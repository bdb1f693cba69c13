"""A device array's slices and transposes, against NumPy's."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra import numpy as shapes

import warpforth as wf
from warpforth.runtime.views import layouts


@st.composite
def chains(draw):
    """An array, and functions that each take a view of what the one before gives."""
    shape = draw(shapes.array_shapes(min_dims=0, max_dims=4, max_side=5))
    view = whole = np.arange(np.prod(shape, dtype=int)).astype(draw(st.sampled_from(["i2", "c16"]))).reshape(shape)
    steps = []
    for _ in range(draw(st.integers(1, 3))):
        if draw(st.booleans()):
            axes = draw(st.permutations(range(view.ndim)))
            steps.append(lambda x, axes=axes: x.transpose(axes))
        else:
            index = draw(shapes.basic_indices(view.shape, allow_newaxis=True, max_dims=5))
            index = index if isinstance(index, tuple) else (index,)
            steps.append(lambda x, index=index: x[index if ... in index else (*index, ...)])  # never NumPy's scalar
        view = steps[-1](view)
    return whole, steps


def through(steps, array):
    for step in steps:
        array = step(array)
    return array


def test_views_read_and_write_as_numpys_do(device):
    @settings(max_examples=80 if device == "cpu" else 25)
    @given(chains())
    def check(chain):
        whole, steps = chain[0].copy(), chain[1]
        own = wf.to_device(whole, device)
        view, expected = through(steps, own), through(steps, whole)
        np.testing.assert_array_equal(view.numpy(), expected, strict=True)
        if device == "cpu":
            np.testing.assert_array_equal(np.from_dlpack(view), expected, strict=True)
        view.copy_from(new := np.asarray(-1 - expected).copy(order="F"))
        expected[...] = new
        np.testing.assert_array_equal(own.numpy(), whole)

    check()


@settings(max_examples=60)
@given(chains(), st.data())
def test_a_view_is_reshaped_where_numpy_needs_no_copy(chain, data):
    whole, steps = chain
    view, expected = through(steps, wf.to_device(whole)), through(steps, whole)
    first = data.draw(st.sampled_from([n for n in range(1, expected.size + 2) if not expected.size % n]))
    reshaped = expected.reshape(shape := (first, 1, expected.size // first))
    if np.shares_memory(reshaped, whole) or not reshaped.size:
        np.testing.assert_array_equal(view.reshape(shape).numpy(), reshaped)
    else:
        with pytest.raises(wf.ArgumentError, match="no view of it"):
            view.reshape(shape)


@settings(max_examples=100)
@given(st.lists(st.tuples(st.integers(1, 4), st.integers(-7, 7)), min_size=1, max_size=3))
def test_an_offset_leads_back_to_its_indices(axes):
    shape, strides = zip(*axes, strict=True)
    offsets = {int(np.dot(indices, strides)) for indices in np.ndindex(shape)}
    for offset in range(min(offsets) - 2, max(offsets) + 3):
        found = layouts.indices_at(shape, strides, offset)
        assert np.dot(found, strides) == offset if offset in offsets else found is None


def test_a_copy_between_overlapping_views_reads_before_it_writes(device):
    square = wf.to_device(expected := np.arange(36, dtype=np.int16).reshape(6, 6), device)
    for target, source in [(np.s_[::-1], np.s_[:]), (np.s_[0, ::2], np.s_[0, 1:4]), (np.s_[:, 1], np.s_[2])]:
        square[target].copy_from(square[source])
        expected[target] = expected[source].copy()
    square.copy_from(square.T)
    np.testing.assert_array_equal(square.numpy(), expected.T)


def test_a_view_may_have_more_axes_than_a_param(device):
    expected = np.arange(2**9, dtype=np.int16).reshape((2,) * 9)
    np.testing.assert_array_equal(wf.to_device(expected, device).T.numpy(), expected.T)


def test_a_recording_repeats_a_strided_copy(device):
    source, target = np.ones((3, 2), np.int16), wf.to_device(np.zeros((2, 6), np.int16), device)
    with wf.record() as recording:
        target[:, ::2].T.copy_from(source)
    source[:] = [[1, 2], [3, 4], [5, 6]]
    recording.replay()
    assert target.numpy().tolist() == [[1, 0, 3, 0, 5, 0], [2, 0, 4, 0, 6, 0]]


def test_a_view_on_a_gpu_is_lent_with_its_strides(cuda):
    class Lent:
        def __init__(self, array, *names):
            vars(self).update({name: getattr(array, name) for name in names})

    view = wf.to_device(expected := np.arange(12, dtype=np.int16).reshape(3, 4), cuda)[::-1, 1::2].T
    assert view.strides == expected[::-1, 1::2].T.strides
    for lent in Lent(view, "__dlpack__", "__dlpack_device__"), Lent(view, "__cuda_array_interface__"):
        np.testing.assert_array_equal(wf.to_device(lent).numpy(), expected[::-1, 1::2].T)


def test_an_op_takes_a_view(device):
    table = wf.to_device(np.arange(6, dtype=np.float32).reshape(2, 3), device)
    assert wf.ops.residual_add(table.T, table.T).numpy().tolist() == [[0, 6], [2, 8], [4, 10]]


@pytest.mark.parametrize("index", [(0, 4), (0, -5), (0, 0, 0), (..., ...)])
def test_an_index_that_selects_nothing_is_an_index_error(index):
    with pytest.raises(IndexError):
        wf.empty((3, 4))[index]
