"""The word that each optional param gets: `B?`, which tells whether the caller has passed `B`."""

from dataclasses import dataclass
from functools import lru_cache

from warpforth.ir import opcodes
from warpforth.ir.builder import Builder
from warpforth.ir.nodes import Value
from warpforth.words.word import Primitive

SUFFIX = "?"


@dataclass(eq=False, slots=True, kw_only=True)
class PresenceFlag(Primitive):
    """The flag of the optional param that is named `param`."""

    param: str
    is_present: bool


@lru_cache(maxsize=4096)  # the same word after a header is read again, so its users need no new check
def flag_of(param: str, is_present: bool) -> PresenceFlag:
    def emit(build: Builder) -> Value:
        return build.op(opcodes.PRESENT, -int(is_present), attribute=param)

    description = "True if the caller has passed the param. Each case is compiled by itself, so a test costs nothing."
    return PresenceFlag(param + SUFFIX, "-- flag", description, emit, param=param, is_present=is_present)
