"""Occupancy, against NVIDIA's own calculator, and each architecture's limits against ptxas."""

import itertools
import subprocess

import pytest
from cuda import pathfinder

from warpforth.backends.nvptx import architectures, toolkit
from warpforth.backends.nvptx.occupancy import occupancy_of

# The calculator knows the granularities and the most blocks, and is told the rest as a driver would tell it.
CALCULATOR = """
#include <cstdio>
#include <cuda_occupancy.h>
int main() {
  int arch, warps, room, threads, registers, shared;
  while (scanf("%d %d %d %d %d %d", &arch, &warps, &room, &threads, &registers, &shared) == 6) {
    cudaOccDeviceProp device;
    device.computeMajor = arch / 10, device.computeMinor = arch % 10;
    device.maxThreadsPerBlock = 1024, device.maxThreadsPerMultiprocessor = 32 * warps;
    device.regsPerBlock = device.regsPerMultiprocessor = 65536, device.warpSize = 32, device.numSms = 1;
    device.reservedSharedMemPerBlock = arch >= 80 ? 1024 : 0;
    device.sharedMemPerBlock = 49152, device.sharedMemPerMultiprocessor = room;
    device.sharedMemPerBlockOptin = room - device.reservedSharedMemPerBlock;
    cudaOccFuncAttributes kernel;
    kernel.maxThreadsPerBlock = 1024, kernel.numRegs = registers, kernel.numBlockBarriers = 1;
    kernel.shmemLimitConfig = FUNC_SHMEM_LIMIT_OPTIN, kernel.maxDynamicSharedSizeBytes = shared;
    cudaOccDeviceState state;
    cudaOccResult result;
    if (cudaOccMaxActiveBlocksPerMultiprocessor(&result, &device, &kernel, &state, threads, shared)) return 1;
    printf("%d %u\\n", result.activeBlocksPerMultiprocessor, result.limitingFactors & 15);
  }
}
"""
FACTORS = {"warps": 1, "registers": 2, "shared memory": 4, "blocks": 8}


def test_occupancy_is_that_of_nvidias_calculator(tmp_path):
    (tmp_path / "main.cpp").write_text(CALCULATOR)
    headers = pathfinder.find_nvidia_header_directory("cudart")
    subprocess.run(["c++", f"-I{headers}", "main.cpp", "-o", "main"], cwd=tmp_path, check=True)
    cases = [
        (arch, each.warps, each.shared_bytes, *case)
        for arch, each in architectures.MULTIPROCESSORS.items()
        for case in itertools.product(
            [1, 32, 33, 96, 160, 256, 416, 672, 1024],
            [4, 16, 32, 33, 40, 41, 64, 65, 72, 96, 129, 168, 255],
            [0, 1, 3000, 4097, 5700, 15_900, 32_768, 49_152, each.block_shared_bytes],
        )
    ]
    lines = "".join(" ".join(map(str, case)) + "\n" for case in cases)
    answers = subprocess.run([tmp_path / "main"], input=lines, capture_output=True, text=True, check=True).stdout
    for (arch, _, _, *case), answer in zip(cases, answers.splitlines(), strict=True):
        found = occupancy_of(f"sm_{arch}", *case)
        assert f"{found.blocks} {sum(map(FACTORS.get, found.limited_by))}" == answer, (arch, case)


@pytest.mark.parametrize("arch", architectures.PTX_VERSIONS)
def test_ptxas_agrees_on_the_most_warps(arch, tmp_path):
    def is_refused(blocks):
        entry = f".visible .entry k() .maxntid 128 .minnctapersm {blocks} {{ ret; }}"
        (tmp_path / "k.ptx").write_text(f".version 9.0\n.target sm_{arch}\n.address_size 64\n{entry}")
        command = [toolkit.find("ptxas"), f"--gpu-name=sm_{arch}", "k.ptx"]
        return (
            "out of range" in subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, check=True).stderr
        )

    most = architectures.MULTIPROCESSORS[arch].warps // 4
    assert (is_refused(most), is_refused(most + 1)) == (False, True)
