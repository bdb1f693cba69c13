"""Prints the folder for `LD_LIBRARY_PATH=$(python -m tests.standin) ...`."""

from tests.standin import build

print(build())
