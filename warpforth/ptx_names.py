"""The user's names, as PTX can spell them."""

import re

# ptxas refuses the first four as a kernel's name. The rest belong to the driver, libdevice and this compiler.
_RESERVED = re.compile(
    r"(?:WARP_SZ|A7|function_name|inlined_at|vprintf|__assertfail|[_$]?)\Z|[0-9]|__(?:nv|cuda|shared|internal)"
)
# LLVM's names for the params of calls. ptxas crashes if one function uses such a name and another entry has it.
_USED_IN_CALLS = re.compile(r"(?:param|retval|func_retval)[0-9]+")


def identifier(name: str) -> str:
    """The name with `_` for each character that PTX does not allow."""
    return re.sub(r"[^A-Za-z0-9_$]", "_", name)


def entry_name(name: str) -> str:
    """The name of a kernel's entry point, with a prefix if PTX would refuse the name or has another use for it."""
    spelt = identifier(name)
    if not _RESERVED.match(spelt):
        return spelt
    return f"_{spelt}" if spelt[0] != "_" or len(spelt) == 1 else f"k{spelt}"


def must_stand_alone(entry: str) -> bool:
    """Whether an entry's name is safe only in a module that has no other entry."""
    return bool(_USED_IN_CALLS.fullmatch(entry))
