"""Tensor maps and bulk copies, against NumPy."""

import numpy as np
import pytest

from tests.standin.harness import compile_cuda, encode_tensor_map, fetch, launch, loaded, on_device, ptx_kernel, run
from tests.standin.layouts import swizzle

pytestmark = [pytest.mark.standin, pytest.mark.usefixtures("context")]

IMAGE_BYTES = 4096
SWIZZLES = {16: 0, 32: 1, 64: 2, 128: 3}


def kernels_for(rank: int) -> str:
    """`load` and `store` move one box. They take the map from `other` if that is given."""
    corner = ", ".join(f"%{3 + axis}" for axis in range(rank))
    operands = ", ".join(f'"r"(corner.at[{axis}])' for axis in range(rank))
    source = f"""struct alignas(64) Map {{ char bytes[128]; }};
    struct Corner {{ int at[{rank}]; }};
    __shared__ __align__(1024) int4 panel[{IMAGE_BYTES // 16}];
    __shared__ long full;
    #define KERNEL(name) extern "C" __global__ void name(const __grid_constant__ Map own, const Map* other, \\
                                                         int4* image, Corner corner, int bytes)
    #define COPY(text) asm volatile("prefetch.tensormap [%2];" text :: "r"((int)__cvta_generic_to_shared(panel)), \\
        "r"((int)__cvta_generic_to_shared(&full)), "l"(other ? other : &own), {operands}, "r"(bytes) : "memory")
    KERNEL(load) {{
        COPY("mbarrier.init.shared.b64 [%1], 1; mbarrier.arrive.expect_tx.shared.b64 _, [%1], %{3 + rank};"
             "cp.async.bulk.tensor.{rank}d.shared::cluster.global.tile.mbarrier::complete_tx::bytes"
             " [%0], [%2, {{{corner}}}], [%1];"
             "{{ .reg .pred p; again: mbarrier.try_wait.parity.shared.b64 p, [%1], 0; @!p bra again; }}");
        for (int i = 0; i < {IMAGE_BYTES // 16}; i++) image[i] = panel[i];
    }}
    KERNEL(store) {{
        for (int i = 0; i < {IMAGE_BYTES // 16}; i++) panel[i] = image[i];
        COPY("fence.proxy.async; cp.async.bulk.tensor.{rank}d.global.shared::cta.bulk_group [%2, {{{corner}}}], [%0];"
             "cp.async.bulk.commit_group; cp.async.bulk.wait_group.read 0;");
    }}"""
    return compile_cuda(source)


def copy_box(name, storage, tensor, box, corner, image, count=0, in_global=False, **options):
    """`tensor` is a view that starts where `storage` does. Gives both memories as the kernel leaves them."""
    with on_device(storage) as pointer, on_device(image) as shared, loaded(kernels_for(len(box)), name) as function:
        encoded = encode_tensor_map(pointer, tensor, box, **options)
        with on_device(encoded) as copy:
            maps = (0 * encoded, copy) if in_global else (encoded, 0)
            launch(function, *maps, shared, np.int32(corner[::-1]), np.int32(count))
        return fetch(pointer, storage.size, storage.dtype).reshape(storage.shape), fetch(shared, image.size, np.uint8)


def load_box(storage, tensor, box, corner, shape=None, span=16, **options):
    shape = shape or box
    count, image = np.prod(shape) * tensor.itemsize, np.zeros(IMAGE_BYTES, np.uint8)
    _, image = copy_box("load", storage, tensor, box, corner, image, count, swizzle=SWIZZLES[span], **options)
    image = swizzle(image, span)
    assert (image[count:] == 0x7F).all()
    return image[:count].view(tensor.dtype).reshape(shape)


def numbered(shape, dtype):
    """An array with no zeros, and a view of it whose rows are shorter than their stride."""
    storage = (np.arange(np.prod(shape)) % 251 + 1).astype(dtype).reshape(shape)
    return storage, storage[..., :-3]


def box_of(tensor, box, corner):
    padded = np.pad(tensor, [(side + abs(start),) * 2 for side, start in zip(box, corner, strict=True)])
    starts = [side + abs(start) + start for side, start in zip(box, corner, strict=True)]
    return padded[tuple(slice(start, start + side) for start, side in zip(starts, box, strict=True))]


@pytest.mark.parametrize("span", SWIZZLES)
@pytest.mark.parametrize("dtype", [np.uint8, np.uint16, np.uint64])
@pytest.mark.parametrize(("row", "byte"), [(2, 16), (12, 304), (-3, -16), (50, 0)])
def test_a_load_is_swizzled_and_has_zeros_past_the_edges(span, dtype, row, byte):
    size = np.dtype(dtype).itemsize
    storage, tensor = numbered((20, 320 // size), dtype)
    box, corner = (16, span // size), (row, byte // size)
    np.testing.assert_array_equal(load_box(storage, tensor, box, corner, span=span), box_of(tensor, box, corner))


@pytest.mark.parametrize("rank", [1, 3, 4, 5])
def test_ranks(rank):
    storage, tensor = numbered((3, 4, 2, 5, 12)[-rank:], np.uint32)
    box, corner = (2, 3, 2, 4, 8)[-rank:], (1, -1, 1, 2, 4)[-rank:]
    np.testing.assert_array_equal(load_box(storage, tensor, box, corner), box_of(tensor, box, corner))


def test_a_map_in_global_memory_with_steps_and_nans():
    storage, tensor = numbered((6, 8), np.float32)
    options = {"steps": np.uint32([1, 2]), "fill": 1, "data_type": 7, "in_global": True}
    expected = box_of(tensor, (7, 8), (1, 0))[::2]
    actual = load_box(storage, tensor, (7, 8), (1, 0), shape=(4, 8), **options)
    np.testing.assert_array_equal(actual, np.where(expected, expected, np.nan))


def test_a_load_of_tf32_rounds():
    tensor = np.float32([1, 1024.25, 1024.75, -1025.5])
    assert load_box(tensor, tensor, (4,), (0,), data_type=11).tolist() == [1, 1024, 1025, -1026]


@pytest.mark.parametrize("span", SWIZZLES)
@pytest.mark.parametrize("corner", [(2, 8), (12, 152)])
def test_a_store_drops_what_lies_past_the_edges(span, corner):
    storage, tensor = numbered((20, 160), np.uint16)
    values = 1000 + np.arange(IMAGE_BYTES // 2, dtype=np.uint16).reshape(-1, span // 2)
    image = swizzle(values.view(np.uint8), span)
    actual, _ = copy_box("store", storage, tensor, (16, span // 2), corner, image, swizzle=SWIZZLES[span])
    inside = tensor[corner[0] :, corner[1] :][:16, : span // 2]
    inside[:] = values[: len(inside), : inside.shape[1]]
    np.testing.assert_array_equal(actual, storage)


@pytest.mark.parametrize(("wait", "seen"), [("wait_group 0", 1), ("wait_group.read 0", 9)])
def test_bytes_go_in_and_out_and_land_only_at_a_full_wait(wait, seen):
    body = f""".shared .align 16 .b8 tile[32]; .shared .b64 full;
        mbarrier.init.b64 [full], 1; mbarrier.arrive.expect_tx.b64 %rd1, [full], 32;
        cp.async.bulk.shared::cta.global.mbarrier::complete_tx::bytes [tile], [%rd0], 32, [full];
        again: mbarrier.try_wait.b64 %p0, [full], %rd1; @!%p0 bra again;
        cp.async.bulk.global.shared::cta.bulk_group [%rd0+32], [tile], 32;
        cp.async.bulk.commit_group; cp.async.bulk.{wait};
        ld.global.u32 %r1, [%rd0+32]; st.global.u32 [%rd0+64], %r1;"""
    words = np.arange(1, 18, dtype=np.uint32)
    run(ptx_kernel(body, version="8.6"), words)
    assert words.tolist() == [*range(1, 9), *range(1, 9), seen]


@pytest.mark.parametrize(
    "change",
    [
        {"out": 16},
        {"address": 8},
        {"rank": 0},
        {"rank": 6},
        {"data_type": 13},
        {"lengths": np.uint64([0, 8])},
        {"lengths": np.uint64([64, 2**31 + 1])},
        {"strides": np.uint64([136])},
        {"strides": np.uint64([2**40])},
        {"sides": np.uint32([32, 257])},
        {"sides": np.uint32([4, 8])},
        {"steps": np.uint32([1, 9])},
        {"swizzle": 1},
        {"promotion": 4},
        {"fill": 1},
    ],
    ids=str,
)
def test_the_driver_refuses_a_bad_map(change):
    like = np.zeros((8, 64), np.uint16)
    encode_tensor_map(256, like, (8, 32))
    with pytest.raises(RuntimeError, match="INVALID_VALUE"):
        encode_tensor_map(256, like, (8, 32), **change)
