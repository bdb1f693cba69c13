"""Small producers for the tests of arrays. They pack their structs by dlpack.h, apart from the code under test."""

import ctypes
import gc
import struct
import threading
from contextlib import ExitStack, contextmanager

import numpy as np

from tests import standin
from warpforth.runtime.devices.cuda.device import open_device
from warpforth.runtime.devices.cuda.driver import call

CPU, CUDA, CUDA_HOST, METAL, CUDA_MANAGED = 1, 2, 3, 8, 13
INT, UINT, FLOAT, BFLOAT, COMPLEX, BOOL = 0, 1, 2, 4, 5, 6
READ_ONLY, IS_COPIED = 1, 2

ADD = """\\! kernel add
\\! param X i64[2]
\\! param Y i64[2]
\\! block 2
TID-X CELLS { at }  at X + @ at Y + @ + at Y + !"""

_new_capsule = ctypes.PYFUNCTYPE(ctypes.py_object, ctypes.c_void_p, ctypes.c_char_p, ctypes.c_void_p)(
    ("PyCapsule_New", ctypes.pythonapi)
)


def on_gpu(function, *args, gpu=0):
    with open_device(gpu).context.current():
        return call(function, *args)


def settled() -> dict[str, int]:
    """What the stand-in holds once all that was dropped has been released, however little that is."""
    gpu = open_device(0)
    for attempt in range(1000):
        if attempt < 2:  # what a graph held is dropped only in the first wait
            gc.collect()
        on_gpu("cuCtxSynchronize")
        gpu.wait()
        with gpu.context.current():
            gpu.resources.releases.collect(may_wait=True)
        if attempt and not gpu.resources.releases.waiting():
            break
    return standin.live_resources()


@contextmanager
def new_stream():
    """One that the default stream does not wait for."""
    stream = int(on_gpu("cuStreamCreate", 1))
    yield stream
    on_gpu("cuStreamSynchronize", stream)
    on_gpu("cuStreamDestroy", stream)


@contextmanager
def held_briefly(stream, seconds=0.3):
    """A copy waits by polling, which does not end a hold as a wait inside the driver does."""
    with ExitStack() as hold:
        hold.enter_context(standin.held(stream))
        release = threading.Timer(seconds, hold.close)
        release.start()
        try:
            yield
        finally:
            release.join()


class DeviceMemory:
    """Holds int64s. It is small, and never freed."""

    def __init__(self, values, gpu=0):
        data = np.array(values, np.int64)
        self.gpu, self.shape = gpu, data.shape
        self.address = int(on_gpu("cuMemAlloc", data.nbytes, gpu=gpu))
        on_gpu("cuMemcpyHtoD", self.address, data, data.nbytes, gpu=gpu)
        on_gpu("cuStreamSynchronize", 0, gpu=gpu)

    def read(self, stream=0):
        """After the work on that stream alone."""
        data = np.empty(self.shape, np.int64)
        on_gpu("cuMemcpyDtoHAsync", data, self.address, data.nbytes, stream, gpu=self.gpu)
        on_gpu("cuStreamSynchronize", stream, gpu=self.gpu)
        return data.tolist()


class Interface:
    def __init__(self, memory, **changes):
        fields = {"version": 3, "data": (memory.address, False), "shape": memory.shape, "typestr": "<i8"}
        self.__cuda_array_interface__ = fields | changes


class Exporter:
    """Its capsules have no destructor, so only a consumer that calls the deleter brings `loans` back to 0."""

    def __init__(self, address, shape, device=(CPU, 0), dtype=(INT, 64, 1), strides=None, offset=0, flags=0, major=1):
        self.device, self.streams, self.loans = device, [], 0
        self._extents = [np.array(each, np.int64) for each in (shape, strides or ())]
        pointers = self._extents[0].ctypes.data, self._extents[1].ctypes.data if strides else 0
        tensor = struct.pack("PiiiBBHPPQ", address, *device, len(shape), *dtype, *pointers, offset)
        self._deleter = ctypes.CFUNCTYPE(None, ctypes.c_void_p)(self._delete)
        deleter = ctypes.cast(self._deleter, ctypes.c_void_p).value
        self._versioned = ctypes.create_string_buffer(struct.pack("IIPPQ", major, 0, 0, deleter, flags) + tensor)
        self._legacy = ctypes.create_string_buffer(tensor + struct.pack("PP", 0, deleter))

    @classmethod
    def of(cls, memory, **options):
        return cls(memory.address, memory.shape, **{"device": (CUDA, memory.gpu)} | options)

    def __dlpack_device__(self):
        return self.device

    def __dlpack__(self, *, stream=None, max_version=None):
        self.streams.append(stream)
        self.loans += 1
        if max_version:
            self.capsule = _new_capsule(ctypes.addressof(self._versioned), b"dltensor_versioned", None)
        else:
            self.capsule = _new_capsule(ctypes.addressof(self._legacy), b"dltensor", None)
        return self.capsule

    def _delete(self, _):
        self.loans -= 1


class LegacyExporter(Exporter):
    def __dlpack__(self, stream=None):
        return super().__dlpack__(stream=stream)


class Foreign:
    """Shows only the DLPack of a NumPy array."""

    def __init__(self, array):
        self.__dlpack__, self.__dlpack_device__ = array.__dlpack__, array.__dlpack_device__
