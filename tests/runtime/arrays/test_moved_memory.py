"""Recordings and shared arrays keep addresses, which the arrays' libraries can take away."""

import numpy as np
import pytest

import warpforth as wf
from tests.runtime.producers import DeviceMemory, Interface
from warpforth import ops

SEVEN = "\\! kernel seven\n\\! param X f32[]\n7.0 X []!"
STORAGE_MOVES = {
    "share_memory_": lambda x: x.share_memory_(),
    "resize_": lambda x: x.resize_(100_000),
    "freed": lambda x: x.untyped_storage().resize_(0),
}
TENSOR_MOVES = {
    "set_": lambda x: x.set_(x.clone()),
    "data": lambda x: setattr(x, "data", x.clone()),
    "shrunk": lambda x: x.resize_(1),
}
USES = {
    "launch": lambda seven, x: seven(x),
    "view": lambda seven, x: seven(x[1:]),
    "operation": lambda seven, x: ops.softmax(x),
    "copy": lambda seven, x: wf.to_device(x),
}


@pytest.fixture(scope="module")
def seven():
    return wf.compile(SEVEN)


def assert_replay_is_refused(use, move):
    untouched = wf.to_device(np.zeros(1, np.float32))
    with wf.record() as recording:
        untouched.copy_from(np.ones(1, np.float32))
        use()
    recording.replay()
    untouched.copy_from(np.zeros(1, np.float32))
    move()
    with pytest.raises(wf.ArgumentError, match="has moved since it was recorded"):
        recording.replay()
    assert untouched.numpy()[0] == 0


@pytest.mark.torch
@pytest.mark.parametrize("move", STORAGE_MOVES | TENSOR_MOVES)
@pytest.mark.parametrize("use", USES)
def test_a_replay_notices_that_a_tensor_has_moved(seven, use, move):
    x = pytest.importorskip("torch").zeros(8)
    assert_replay_is_refused(lambda: USES[use](seven, x), lambda: (STORAGE_MOVES | TENSOR_MOVES)[move](x))


@pytest.mark.torch
def test_a_replay_notices_that_a_module_has_been_converted():
    layer = pytest.importorskip("torch").nn.Linear(4, 4)
    assert_replay_is_refused(lambda: wf.to_device(layer.weight), layer.double)


@pytest.mark.torch
@pytest.mark.parametrize("wrap", [lambda x: x.numpy(), lambda x: wf.to_device(x, copy=False)])
def test_a_replay_notices_that_the_tensor_under_an_array_has_moved(seven, wrap):
    x = pytest.importorskip("torch").zeros(8)
    assert_replay_is_refused(lambda: seven(wrap(x)), x.share_memory_)


@pytest.mark.parametrize("size", [1, 100_000])
@pytest.mark.parametrize("use", USES)
def test_a_replay_notices_that_numpy_has_resized_an_array(seven, use, size):
    x = np.zeros(8, np.float32)
    assert_replay_is_refused(lambda: USES[use](seven, x), lambda: x.resize(size, refcheck=False))


def test_a_replay_names_an_interface_that_shows_other_memory(seven, cuda):
    array = Interface(DeviceMemory([0]), typestr="<f4")
    with wf.record() as recording:
        seven(array)
    array.__cuda_array_interface__["data"] = DeviceMemory([0]).address, False
    with pytest.raises(wf.ArgumentError, match="`X` of `seven` has moved"):
        recording.replay()


def assert_every_use_is_refused(seven, shared):
    values = np.zeros(shared.shape, np.float32)
    for use in (seven, ops.softmax, wf.to_device, np.from_dlpack, wf.DeviceArray.numpy, lambda x: x.copy_from(values)):
        with pytest.raises(wf.ArgumentError, match="memory that the array shares has moved"):
            use(shared[:])
    assert repr(shared) == "<DeviceArray f32[8] on cpu>"


def test_a_shared_array_notices_that_numpy_has_resized_it(seven):
    x = np.zeros(8, np.float32)
    shared = wf.to_device(x, copy=False)
    x.resize(100_000, refcheck=False)
    assert_every_use_is_refused(seven, shared)


@pytest.mark.torch
@pytest.mark.parametrize("move", STORAGE_MOVES)
def test_a_shared_array_notices_that_its_storage_has_moved(seven, move):
    x = pytest.importorskip("torch").zeros(8)
    shared = wf.to_device(x, copy=False)
    STORAGE_MOVES[move](x)
    assert_every_use_is_refused(seven, shared)


@pytest.mark.torch
@pytest.mark.parametrize("move", TENSOR_MOVES)
def test_a_shared_array_keeps_the_storage_that_its_tensor_gives_up(move):
    x = pytest.importorskip("torch").arange(8.0)
    shared = wf.to_device(x, copy=False)
    TENSOR_MOVES[move](x)
    assert shared.numpy().tolist() == list(range(8))
