"""How many blocks of a launch the scheduler keeps resident: as many as any GPU would, and more if they wait."""

import math
from typing import NamedTuple

from warpforth.backends.cpu.code import CpuCode
from warpforth.limits import WARP, Dim3

# A small card, for a kernel that takes all the registers that it may. Each multiprocessor holds at least one block.
_MULTIPROCESSORS = 8
_THREADS_OF_A_MULTIPROCESSOR = 256
_SHARED_BYTES_OF_A_MULTIPROCESSOR = 64 << 10
# Over all workers, for blocks that wait for one another. The memory is only touched as it is needed.
MOST_BLOCKS = 512
_MOST_BYTES = 512 << 20
_MOST_SANITIZED_SHARED_BYTES = 4 << 20  # whose shadow memory is many times as large


class Residents(NamedTuple):
    sure: int  # how many blocks a GPU surely has room for at once
    most: int  # how many one worker has room for


def residents_of(code: CpuCode, grid: Dim3, block: Dim3, workers: int) -> Residents:
    if not (code.has_spins or code.is_seeded):
        return Residents(1, 1)
    threads = -(-math.prod(block) // WARP) * WARP
    shared_bytes = max(sum(array.size for array in code.shared), 1)
    on_each = min(_THREADS_OF_A_MULTIPROCESSOR // threads, _SHARED_BYTES_OF_A_MULTIPROCESSOR // shared_bytes)
    most = sure = _MULTIPROCESSORS * max(on_each, 1)
    if code.has_spins:
        most = min(MOST_BLOCKS, _MOST_SANITIZED_SHARED_BYTES // shared_bytes) if code.is_sanitized else MOST_BLOCKS
    most = min(-(-most // workers), math.prod(grid), _MOST_BYTES // workers // code.scratch_size)
    most = max(most, 1)
    return Residents(min(sure, most), most)
