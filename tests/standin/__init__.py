"""The stand-in CUDA driver, as tests use it. See docs/stand-in.md."""

from tests.standin.capture import Capture, capturing
from tests.standin.library import build, cuda_header, install
from tests.standin.watching import activity, driver_calls, held, launches_on, live_resources

__all__ = [
    "DEVICE_NAME",
    "Capture",
    "activity",
    "build",
    "capturing",
    "cuda_header",
    "driver_calls",
    "held",
    "install",
    "launches_on",
    "live_resources",
]

DEVICE_NAME = "WarpForth stand-in (not a GPU)"
