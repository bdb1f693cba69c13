"""A minimal CUDA host for the stand-in's own tests. It uses nothing from warpforth."""

import contextlib
import ctypes
import functools
import os
import sys

import numpy as np
from cuda.bindings import driver as cu
from cuda.bindings import nvrtc

from tests.standin import library

NON_BLOCKING = cu.CUstream_flags.CU_STREAM_NON_BLOCKING


class DriverError(Exception):
    """Its message is the error's name without `CUDA_ERROR_`, and then any log."""


def name_of(result) -> str:
    return result.name.removeprefix("CUDA_").removeprefix("ERROR_")


def status(function, *arguments) -> str:
    return name_of(function(*arguments)[0])


def call(function, *arguments):
    result, *values = function(*arguments)
    if result:
        raise DriverError(name_of(result))
    return values[0] if len(values) == 1 else tuple(values)


def start(device: int = 0) -> None:
    """Makes a device's context current for good, in a test that has a process to itself."""
    call(cu.cuInit, 0)
    call(cu.cuCtxSetCurrent, call(cu.cuDevicePrimaryCtxRetain, device))


def in_child(function, *arguments) -> None:
    """Calls the function in a fork, which may use the driver if this process has not."""
    sys.stdout.flush()
    if not (child := os.fork()):
        try:
            function(*arguments)
        finally:
            sys.stdout.flush()
            os._exit(0)
    os.waitpid(child, 0)


@functools.cache
def compile_cuda(source: str, *options: str, arch: str = "90") -> str:
    program = call(nvrtc.nvrtcCreateProgram, source.encode(), b"test.cu", 0, [], [])
    flags = [flag.encode() for flag in (f"-arch=compute_{arch}", "--minimal", *options)]
    try:
        if nvrtc.nvrtcCompileProgram(program, len(flags), flags)[0]:
            log = bytearray(call(nvrtc.nvrtcGetProgramLogSize, program))
            call(nvrtc.nvrtcGetProgramLog, program, log)
            raise SyntaxError(log.decode())
        ptx = bytearray(call(nvrtc.nvrtcGetPTXSize, program))
        call(nvrtc.nvrtcGetPTX, program, ptx)
        return ptx.rstrip(b"\0").decode()
    finally:
        call(nvrtc.nvrtcDestroyProgram, program)


def ptx_kernel(body: str, *, version: str = "7.8", target: str = "sm_90", directives: str = "") -> str:
    """A kernel `k` whose one parameter is in %rd0 and whose thread index is in %r0. `body` is on line 8."""
    return f""".version {version}
        .target {target}
        .address_size 64
        .visible .entry k(.param .u64 p) {directives} {{
        .reg .pred %p<4>; .reg .b16 %h<4>; .reg .b32 %r<8>; .reg .b64 %rd<4>;
        ld.param.u64 %rd0, [p];
        mov.u32 %r0, %tid.x;
        {body}
        ret;
        }}"""


# Adds the second 32-bit word at its parameter to the first.
ADD_TO_FIRST_WORD = ptx_kernel("ld.global.v2.u32 {%r1, %r2}, [%rd0]; add.u32 %r1, %r1, %r2; st.global.u32 [%rd0], %r1;")


def load(ptx: str):
    log = bytearray(1024)
    options = [
        cu.CUjit_option.CU_JIT_ERROR_LOG_BUFFER,
        cu.CUjit_option.CU_JIT_ERROR_LOG_BUFFER_SIZE_BYTES,
    ]
    result, module = cu.cuModuleLoadDataEx(ptx.encode() + b"\0", 2, options, [log, len(log)])
    if result:
        raise DriverError(f"{name_of(result)}: {log.partition(bytes(1))[0].decode()}")
    return module


@contextlib.contextmanager
def loaded(ptx: str, name: str = "k", shared: int | None = None):
    """With `shared`, the kernel opts in to that many bytes of dynamic shared memory."""
    module = load(ptx)
    try:
        function = call(cu.cuModuleGetFunction, module, name.encode())
        if shared is not None:
            attribute = cu.CUfunction_attribute.CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES
            call(cu.cuFuncSetAttribute, function, attribute, shared)
        yield function
    finally:
        cu.cuModuleUnload(module)


@contextlib.contextmanager
def on_device(array: np.ndarray):
    pointer = int(call(cu.cuMemAlloc, array.nbytes))
    try:
        call(cu.cuMemcpyHtoD, pointer, array.ctypes.data, array.nbytes)
        yield pointer
    finally:
        cu.cuCtxSynchronize()
        cu.cuMemFree(pointer)


@contextlib.contextmanager
def pinned_words(count: int):
    pointer = int(call(cu.cuMemHostAlloc, 4 * count, cu.CU_MEMHOSTALLOC_DEVICEMAP))
    try:
        yield np.ctypeslib.as_array((ctypes.c_uint32 * count).from_address(pointer))
    finally:
        call(cu.cuMemFreeHost, pointer)


@contextlib.contextmanager
def new_stream(flags=0):
    stream = call(cu.cuStreamCreate, flags)
    try:
        yield stream
    finally:
        call(cu.cuStreamDestroy, stream)


@contextlib.contextmanager
def new_event(flags=0):
    event = call(cu.cuEventCreate, flags)
    try:
        yield event
    finally:
        call(cu.cuEventDestroy, event)


def fetch(pointer: int, count: int, dtype) -> np.ndarray:
    array = np.empty(count, dtype)
    call(cu.cuMemcpyDtoH, array.ctypes.data, pointer, array.nbytes)
    return array


def encode_tensor_map(pointer: int, like: np.ndarray, box, swizzle=0, data_type=None, **changes) -> np.ndarray:
    """A tensor map of an array that lies at `pointer` as `like` does on the host. `box` is in NumPy's order.

    `swizzle` and `data_type` are the driver's numbers, and `changes` replace any other of its arguments.
    """
    # The bindings' own CUtensorMap does not promise the alignment that the driver demands.
    room = np.zeros(256, np.uint8)
    encoded = room[-room.ctypes.data % 64 :][:128]
    arguments = {
        "out": encoded,
        "data_type": {1: 0, 2: 1, 4: 2, 8: 4}[like.itemsize] if data_type is None else data_type,
        "rank": like.ndim,
        "address": pointer,
        "lengths": np.uint64(like.shape[::-1]),
        "strides": np.uint64(like.strides[-2::-1]),
        "sides": np.uint32(box[::-1]),
        "steps": np.ones(like.ndim, np.uint32),
        "interleave": 0,
        "swizzle": swizzle,
        "promotion": 0,
        "fill": 0,
    } | changes
    words = [each.ctypes.data if isinstance(each, np.ndarray) else each for each in arguments.values()]
    library.call("cuTensorMapEncodeTiled", *map(ctypes.c_uint64, words))
    return encoded


def launch_config(grid=(1,), block=(1,), shared=0, stream=0, cluster=None):
    config = cu.CUlaunchConfig()
    config.gridDimX, config.gridDimY, config.gridDimZ = (*grid, 1, 1)[:3]
    config.blockDimX, config.blockDimY, config.blockDimZ = (*block, 1, 1)[:3]
    config.sharedMemBytes, config.hStream = shared, stream
    if cluster:
        attribute = cu.CUlaunchAttribute()
        attribute.id = cu.CUlaunchAttributeID.CU_LAUNCH_ATTRIBUTE_CLUSTER_DIMENSION
        sides = attribute.value.clusterDim
        sides.x, sides.y, sides.z = (*cluster, 1, 1)[:3]
        config.attrs, config.numAttrs = [attribute], 1
    return config


def launch(function, *arguments, grid=(1,), block=(1,), shared=0, stream=0, cluster=None) -> None:
    """Each argument is a NumPy scalar, a tensor map, or a Python integer for a pointer."""
    values = [np.array(np.uint64(value) if type(value) is int else value) for value in arguments]
    pointers = np.array([value.ctypes.data for value in values], np.uint64)
    if cluster:
        call(
            cu.cuLaunchKernelEx, launch_config(grid, block, shared, stream, cluster), function, pointers.ctypes.data, 0
        )
    else:
        shape = (*grid, 1, 1)[:3] + (*block, 1, 1)[:3]
        call(cu.cuLaunchKernel, function, *shape, shared, stream, pointers.ctypes.data, 0)


def run(ptx: str, *arguments, name: str = "k", **shape) -> None:
    """Launches a kernel on copies of the arrays among `arguments`, and copies them back."""
    with contextlib.ExitStack() as stack:
        function = stack.enter_context(loaded(ptx, name))
        values = [stack.enter_context(on_device(a)) if isinstance(a, np.ndarray) else a for a in arguments]
        launch(function, *values, **shape)
        for array, pointer in zip(arguments, values, strict=True):
            if isinstance(array, np.ndarray):
                call(cu.cuMemcpyDtoH, array.ctypes.data, pointer, array.nbytes)
