"""The user's names, as PTX can spell them."""

import re

# ptxas refuses the first four as a kernel's name. The rest belong to the driver, libdevice and this compiler.
_TAKEN = re.compile(
    r"(?:WARP_SZ|A7|function_name|inlined_at|vprintf|__assertfail|[_$]?)\Z|[0-9]|__(?:nv|cuda|shared|internal)"
)


def plain(name: str) -> str:
    return re.sub(r"[^A-Za-z0-9_$]", "_", name)


def entry_name(name: str) -> str:
    spelt = plain(name)
    if not _TAKEN.match(spelt):
        return spelt
    return f"_{spelt}" if spelt[0] != "_" or len(spelt) == 1 else f"k{spelt}"
