"""The GPU back end beside nvcc on the same algorithms: registers anywhere, and times where there is a GPU."""

import struct
import subprocess
import tempfile
from pathlib import Path

import click

from benchmarks.harness import MATMULS, PEERS, TILE, Matmul, interleaved, print_table
from warpforth.backends.nvptx import architectures, toolkit
from warpforth.runtime import devices
from warpforth.runtime.arguments import Argument, HostArray
from warpforth.runtime.cuda import launcher
from warpforth.runtime.cuda.device import Device


def compile_peer(name: str, arch: str) -> str:
    nvcc = toolkit.find("nvcc")
    if nvcc is None:
        raise SystemExit("nvcc was not found: install the CUDA toolkit, or the package nvidia-cuda-nvcc")
    with tempfile.TemporaryDirectory() as folder:
        ptx = Path(folder, "peer.ptx")
        subprocess.run([nvcc, "--ptx", f"-arch={arch}", "-o", ptx, PEERS / f"matmul-{name}.cu"], check=True)
        return ptx.read_text()


def measure(name: str, problem: Matmul, gpu: Device | None, rounds: int) -> list[object]:
    arch = gpu.architecture if gpu else architectures.DEFAULT
    kernel, peer = problem.kernel(name), compile_peer(name, arch)
    row: list[object] = [name, *(toolkit.assemble(ptx, arch).registers for ptx in (kernel.ptx(arch), peer))]
    if gpu is None:
        return [*row, "-", "-", "-"]
    n, ours, theirs = len(problem.a), problem.poisoned_output(), problem.poisoned_output()
    values: list[Argument] = [HostArray.of(each, each.nbytes, is_written=each is theirs) for each in (*problem, theirs)]
    values.append(struct.pack("=i", n))
    entry, grid = gpu.load(peer, name, 0), (n // TILE, n // TILE, 1)
    sides = {
        "ours": lambda: kernel(*problem, ours, n, device=gpu.label).seconds,
        "peer": lambda: launcher.run(gpu, entry, values, grid, (TILE, TILE, 1)),
    }
    times = interleaved(sides, rounds)
    problem.verify(ours, theirs)
    return [*row, *(f"{seconds * 1e3:.3f}" for seconds in times.values()), f"{times['peer'] / times['ours']:.2f}x"]


@click.command(help=__doc__)
@click.option("--size", default=2048, show_default=True)
@click.option("--rounds", default=15, show_default=True)
def main(size: int, rounds: int) -> None:
    gpu, problem = devices.choose("auto"), Matmul.of_size(size)
    where = f"on {gpu.name} ({gpu.architecture})" if gpu else f"for {architectures.DEFAULT}; no GPU, so no times"
    print(f"f64 matmul, {size}^3, {where}\n")
    heading = ["kernel", "registers", "nvcc's registers", "WarpForth, ms", "nvcc, ms", "speed-up"]
    print_table(heading, [measure(name, problem, gpu, rounds) for name in MATMULS])


if __name__ == "__main__":
    main()
