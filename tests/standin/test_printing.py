"""printf and assert in a kernel, and the module's variables."""

import time

import numpy as np
import pytest

from tests.standin.harness import call, compile_cuda, cu, fetch, launch, load, loaded, run, start, status
from tests.standin.test_llvm import to_ptx

pytestmark = pytest.mark.standin


@pytest.mark.usefixtures("context")
def test_formats(capfd):
    pattern = "%d|%5u|%-4x|%+lld|%c|%s|%.3s|%f|%10.3e|%g|%.17g|%*d|%.*f|%#o|100%%"
    values = (-7, 8, 255, 2**40, "A", "text", "longer", 1.5, -12345.678, 1e-7, 0.1, 6, 42, 2, 3.14159)
    source = f"""extern "C" __global__ void k(int* count) {{
        *count = printf("{pattern}\\n", -7, 8u, 255, 1ll << 40, 'A', "text", "longer", 1.5f, -12345.678, 1e-7, 0.1,
                        6, 42, 2, 3.14159, 8);
        printf("no arguments\\n");
    }}"""
    count = np.zeros(1, np.int32)
    run(compile_cuda(source), count)
    assert capfd.readouterr().out == pattern.replace("%#o", "010").replace("lld", "d") % values + "\nno arguments\n"
    assert count[0] == 16


@pytest.mark.usefixtures("context")
@pytest.mark.parametrize("space", [1, 4])
def test_llvm_prints_from_global_and_constant_formats_at_the_next_wait(capfd, space):
    ir = f"""@format = private addrspace({space}) constant [7 x i8] c"%d %g\\0A\\00"
    declare i32 @vprintf(ptr, ptr)
    define ptx_kernel void @k() {{
        %buffer = alloca {{i32, double}}
        %i = call i32 @llvm.nvvm.read.ptx.sreg.tid.x()
        %pair = insertvalue {{i32, double}} {{i32 0, double 2.5}}, i32 %i, 0
        store {{i32, double}} %pair, ptr %buffer
        call i32 @vprintf(ptr addrspacecast (ptr addrspace({space}) @format to ptr), ptr %buffer)
        ret void
    }}"""
    with loaded(to_ptx(ir)) as function:
        launch(function, block=(3,))
        while status(cu.cuStreamQuery, 0) == "NOT_READY":
            time.sleep(0.001)
        assert capfd.readouterr().out == ""
        call(cu.cuStreamSynchronize, 0)
        assert sorted(capfd.readouterr().out.splitlines()) == ["0 2.5", "1 2.5", "2 2.5"]


def fail_an_assertion():
    start()
    source = """extern "C" __global__ void k() {
        if (blockIdx.y + threadIdx.x == 0) printf("before\\n");
        if (blockIdx.y + threadIdx.x == 3) __assertfail("n < 3", "sum.cu", 12, "k", 1);
    }"""
    launch(call(cu.cuModuleGetFunction, load(compile_cuda(source)), b"k"), grid=(1, 2), block=(3,))
    print(status(cu.cuCtxSynchronize), status(cu.cuMemAlloc, 8))


def test_a_failed_assertion_is_printed_and_stays(isolated):
    assert isolated(fail_an_assertion).splitlines() == [
        "before",
        "sum.cu:12: k: block: [0,1,0], thread: [2,0,0] Assertion `n < 3` failed.",
        "ASSERT ASSERT",
    ]


@pytest.mark.usefixtures("context")
def test_the_host_reaches_a_modules_variables():
    source = """__constant__ int steps[2] = {1, 2};
    __device__ int totals[3] = {10, 20};
    __device__ int* places[2] = {totals + 1, steps + 1};
    extern "C" __global__ void k() { *places[0] += *places[1]; }"""
    module = load(compile_cuda(source))
    totals, size = call(cu.cuModuleGetGlobal, module, b"totals")
    call(cu.cuMemsetD32, int(call(cu.cuModuleGetGlobal, module, b"steps")[0]) + 4, 5, 1)
    launch(call(cu.cuModuleGetFunction, module, b"k"))
    assert fetch(totals, size // 4, np.int32).tolist() == [10, 25, 0]
    assert status(cu.cuModuleGetGlobal, module, b"k") == "NOT_FOUND"
    call(cu.cuModuleUnload, module)
