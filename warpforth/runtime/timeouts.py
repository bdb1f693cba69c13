"""The `timeout` of a launch or a replay."""

import numbers
import sys
from typing import Any

from warpforth.errors import ArgumentError
from warpforth.text import quoted


def check_timeout(timeout: Any) -> None:
    is_number = isinstance(timeout, numbers.Real) and not isinstance(timeout, bool)
    if timeout is not None and not (is_number and 0 < timeout <= sys.float_info.max):
        raise ArgumentError(f"the timeout is a finite number of seconds above 0, not {quoted(repr(timeout))}")
