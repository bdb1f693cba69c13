"""Every limit on a program or a launch. docs/language.md lists them for users."""

from typing import NamedTuple

Dim3 = tuple[int, int, int]

SOURCE_CHARACTERS = 16_000_000
STACK_DEPTH = 1024
NESTING = 256  # control structures, after inlining
EXPANSION = 500_000  # words, after inlining
PARAMS = 512  # 4 KiB of kernel parameters, which every driver takes
DIMENSION = 2**31 - 1
RANK = 8
PRIVATE_BYTES = 64 * 1024  # for each thread
WIDEST_ACCESS = 16
LONGEST_MOVE = 64  # elements
WARP = 32
EXPRESSION_STEPS = 100_000  # of what the host evaluates
INCLUDE_DEPTH = 32


class LaunchLimits(NamedTuple):
    grid: Dim3
    block: Dim3
    threads: int
    shared_bytes: int


SM_90 = LaunchLimits(grid=(2**31 - 1, 65535, 65535), block=(1024, 1024, 64), threads=1024, shared_bytes=227 * 1024)
