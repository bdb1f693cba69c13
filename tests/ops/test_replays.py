"""Lengths, indices and numbers that come in arrays, which may be wrong, or change before a replay."""

import numpy as np
import pytest

import warpforth as wf
from tests.ops.conftest import assert_close, random
from tests.ops.flash_attention.test_attention import PATHS, inputs, reference
from tests.support import python
from warpforth import ops


@pytest.mark.parametrize("length", [[9], [-1], [2**32 + 1], 9])
def test_a_length_outside_the_cache_is_refused(device, length):
    with pytest.raises(wf.ArgumentError, match=r"^attention: `kv_len` .*\b8\b"):
        ops.attention(*inputs(1, 1, 1, 8, 4, np.float32), kv_len=np.array(length), device=device)


@pytest.mark.parametrize("path", PATHS)
def test_a_replay_reads_a_length_with_no_dimensions(path):
    dtype, options = PATHS[path]
    arrays, length = inputs(2, 1, 1, 8, 4, dtype, batch=2), np.array(2)
    with wf.record() as step:
        out = ops.attention(*arrays, kv_len=length, **options)
    length[...] = 8
    step.replay()
    assert_close(out, reference(*arrays))
    for length[...] in (9, -1):
        with pytest.raises(wf.KernelFault) as fault:
            step.replay()
        assert fault.value.code == "assertion"


def test_a_wrong_length_on_a_gpu_is_a_fault(cuda):
    done = python("""if True:
        import numpy as np, warpforth as wf
        from warpforth import ops
        x = wf.to_device(np.ones((1, 1, 4, 4), np.float32), "cuda")
        print(ops.attention(x, x, x, kv_len=wf.to_device(np.array(4), "cuda")).numpy().sum())
        try:
            ops.attention(x, x, x, kv_len=wf.to_device(np.array(5), "cuda")).numpy()
        except wf.DeviceError as error:
            print("`kv_len` is outside the cache: 5" in str(error))
    """)
    assert done.stdout.split() == ["16.0", "True"]


@pytest.mark.parametrize(
    ("name", "attempt"),
    [
        ("eps", lambda x: ops.rmsnorm(x, x[0, 0, 0], np.array(0.5))),
        ("scale", lambda x: ops.attention(x, x, x, scale=np.array(0.5))),
        ("theta", lambda x: ops.rope(x[0], np.arange(2), layout="half", theta=np.array(10.0))),
        ("axis", lambda x: ops.reduce(x, "sum", np.array(0))),
        ("stride", lambda x: ops.conv2d(x, x, stride=(1, np.array(1)))),
    ],
)
def test_a_number_that_a_replay_would_not_read_again_is_refused(name, attempt):
    with wf.record(), pytest.raises(wf.ArgumentError, match=f"`{name}` cannot be an array inside `record`"):
        attempt(random(2, 2, 2, 2))


@pytest.mark.parametrize("spoilt", [0, 1])
def test_a_replay_checks_a_sparse_matrix_again(spoilt):
    structure = np.int32([0, 1, 2]), np.int32([0, 1])
    with wf.record() as step:
        y = ops.spmv(*structure, np.float32([2, 3]), np.float32([10, 100]))
    structure[spoilt][1] = 7
    with pytest.raises(wf.KernelFault, match="assertion"):
        step.replay()
    structure[spoilt][1] = 1
    step.replay()
    assert y.tolist() == [20, 300]


@pytest.mark.parametrize("spoilt", [0, 1])
def test_a_sparse_matrix_that_is_wrong_in_a_replay_on_a_gpu_is_a_fault(cuda, spoilt):
    done = python(f"""if True:
        import numpy as np, warpforth as wf
        from warpforth import ops
        arrays = np.int32([0, 1, 2]), np.int32([0, 1]), np.float32([2, 3]), np.float32([10, 100])
        on_gpu = [wf.to_device(each, "cuda") for each in arrays]
        with wf.record() as step:
            y = ops.spmv(*on_gpu)
        print(*y.numpy())
        arrays[{spoilt}][1] = 2**30
        on_gpu[{spoilt}].copy_from(arrays[{spoilt}])
        try:
            step.replay(timeout=60)
        except wf.KernelFault as fault:
            print(fault.code)
    """)
    assert done.stdout.split() == ["20.0", "300.0", "assertion"]
