"""The user's names, as PTX can spell them."""

import re

# ptxas refuses the first four as a kernel's name. The rest belong to the driver, libdevice and this compiler.
_RESERVED = re.compile(
    r"(?:WARP_SZ|A7|function_name|inlined_at|vprintf|__assertfail|[_$]?)\Z|[0-9]|__(?:nv|cuda|shared|internal)"
)


def identifier(name: str) -> str:
    """The name with `_` for each character that PTX does not allow."""
    return re.sub(r"[^A-Za-z0-9_$]", "_", name)


def entry_name(name: str) -> str:
    """The name of a kernel's entry point, with a prefix if PTX would refuse the name or has another use for it."""
    spelt = identifier(name)
    if not _RESERVED.match(spelt):
        return spelt
    return f"_{spelt}" if spelt[0] != "_" or len(spelt) == 1 else f"k{spelt}"
