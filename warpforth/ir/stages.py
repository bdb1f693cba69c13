"""The stages of a graph. Each opcode says in which it is legal, and the verifier holds a graph to that."""

from enum import Flag, auto


class Stage(Flag):
    WORD = auto()  # one word, as the checker builds it: it may call others, and its cells have no types
    INLINED = auto()  # the whole kernel, with no calls
    TYPED = auto()  # every value has a type, and a tile is one value. It is the same for every target.
    LOWERED = auto()  # for one target, with tiles expanded into what that has. A back end is given this.
    FLAT = auto()  # the CPU back end's own: an access takes its array's base, its size and an offset for its address


UNTYPED = Stage.WORD | Stage.INLINED
WITH_TYPES = Stage.TYPED | Stage.LOWERED | Stage.FLAT
EVERY_STAGE = UNTYPED | WITH_TYPES
WITH_TILES = UNTYPED | Stage.TYPED
WITH_POINTERS = Stage.TYPED | Stage.LOWERED
WITH_SUMS = UNTYPED | WITH_POINTERS  # each back end expands block tiles itself
FOR_A_TARGET = Stage.LOWERED | Stage.FLAT
