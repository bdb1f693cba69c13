"""The GPU architectures, by the number in `sm_80`."""

import re

from warpforth.errors import ArgumentError

DEFAULT = "sm_80"
FIRST_WITH_TILES = 80

# The first PTX version to know each. A driver refuses PTX that is newer than itself.
PTX_VERSIONS = {75: 63, 80: 70, 86: 71, 87: 74, 89: 78, 90: 78, 100: 86, 103: 88, 110: 90, 120: 87, 121: 88}


def parse(name: str) -> int:
    match = re.fullmatch(r"sm_([0-9]{2,3})", name) if isinstance(name, str) else None
    if match is None or int(match[1]) not in PTX_VERSIONS:
        known = ", ".join(f"sm_{number}" for number in PTX_VERSIONS)
        raise ArgumentError(f"unknown architecture {name!r}: the choices are {known}")
    return int(match[1])
