"""What planning must know of compensated-sums.forth. It is read as text, so that planning needs no checker."""

import re
from pathlib import Path

from warpforth import limits

_SOURCE = Path(__file__).with_name("compensated-sums.forth").read_text("utf-8")

# The steps of a loop from one carry to the next. A sum of no more steps gains nothing from compensation.
(CARRY_INTERVAL,) = map(int, re.findall(r"^(\d+) CONSTANT CARRY-INTERVAL$", _SOURCE, re.MULTILINE))

LONGEST_UNCOMPENSATED_ROW = 1024 * limits.WARP  # of a dot product that a warp's lanes share
