"""The syntax of every directive, declared once.

`directives` divides a line by this table, and `roles` gives each of its words a role. The reader, the editor features
and VS Code's grammar all follow from those. So a new modifier is a word here, and a new directive is an entry here and
a stage in `reader` that gives it its meaning.
"""

from enum import Enum, auto
from typing import NamedTuple

from warpforth.ir.types import Space

PATTERNS = ("arange", "ones", "random")
ABSENT = "none"  # as the sample data of an optional param


class Form(Enum):
    """What an argument of a directive is. The last argument takes the rest of the line, and any other one word."""

    KERNEL_NAME = auto()
    # The name that the directive declares.
    CONSTANT_NAME = auto()
    TYPE_NAME = auto()
    RECORD_NAME = auto()
    WORD_NAME = auto()
    STORAGE_NAME = auto()  # of a param or an array
    BLOCK_TILE_NAME = auto()  # of a role, a pipe or a panel
    # A name that another directive declares.
    PARAM = auto()
    ARRAY_PARAM = auto()
    ROLES = auto()
    ELEMENT_TYPE = auto()  # `f32`, or a `type`
    TYPE = auto()  # an element type, with or without dimensions
    FIELDS = auto()  # pairs of a name and such a type
    CONSTANT_EXPRESSION = auto()  # evaluated when compiling
    EXPRESSION = auto()  # evaluated before a launch
    CODE = auto()  # a word's body
    LIBRARY = auto()  # a standard library's name, or a quoted path
    VALUES = auto()


OVERRIDABLE_NAMES = (Form.CONSTANT_NAME, Form.TYPE_NAME, Form.WORD_NAME)
NEW_NAMES = (*OVERRIDABLE_NAMES, Form.RECORD_NAME, Form.STORAGE_NAME, Form.BLOCK_TILE_NAME)


class Argument(NamedTuple):
    """One argument of a directive. `label` stands for it in a synopsis."""

    label: str
    form: Form
    keywords: tuple[str, ...] = ()  # the fixed words that it may be


class Syntax(NamedTuple):
    """What a directive takes, where it may stand, and what it does."""

    arguments: tuple[Argument, ...]
    description: str
    modifiers: tuple[str, ...] = ()  # the fixed words that may follow the arguments, in any order
    comment: str = ""  # the label of the text after ` -- `, if that is more than documentation
    space: Space | None = None  # of the array that it declares
    is_unique: bool = False  # whether a header has at most one
    is_shareable: bool = False  # whether it may stand above a file's first kernel

    @property
    def labels(self) -> list[str]:
        """The parts of the synopsis after the keyword."""
        comment = [f"-- {self.comment}"] if self.comment else []
        return [*(each.label for each in self.arguments), *(f"[{each}]" for each in self.modifiers), *comment]


_INPUTS = (*PATTERNS, ABSENT)
_STORAGE = Argument("NAME", Form.STORAGE_NAME)
_BLOCK_TILE = Argument("NAME", Form.BLOCK_TILE_NAME)
_ARRAY_TYPE = Argument("DTYPE[DIMS]", Form.TYPE)
_FIELDS = Argument("FIELD DTYPE|DTYPE[DIMS] ..", Form.FIELDS)
_EXTENTS = Argument("X [Y [Z]]", Form.EXPRESSION)

SYNTAX = {
    "kernel": Syntax(
        (Argument("NAME", Form.KERNEL_NAME),),
        "Begins a kernel, and names it. A file may hold several.",
        is_unique=True,
    ),
    "precision": Syntax(
        (Argument("f32|f64", Form.ELEMENT_TYPE, ("f32", "f64")),),
        "The width of every float on the stack, which a `type` may decide. `f32 fast` allows a GPU's approximations.",
        modifiers=("fast",),
        is_unique=True,
        is_shareable=True,
    ),
    "include": Syntax(
        (Argument('NAME|"PATH" [NAME=VALUE ..]', Form.LIBRARY),),
        "Brings in a standard library, or a file beside this one, and may override its constants, types and hooks.",
        is_shareable=True,
    ),
    "const": Syntax(
        (Argument("NAME", Form.CONSTANT_NAME), Argument("EXPR", Form.CONSTANT_EXPRESSION)),
        "A number that is known when compiling. A caller may override it.",
        is_shareable=True,
    ),
    "type": Syntax(
        (Argument("NAME", Form.TYPE_NAME), Argument("DTYPE", Form.ELEMENT_TYPE)),
        "An element type that a caller may override, or that the arrays passed decide.",
        is_shareable=True,
    ),
    "record": Syntax(
        (Argument("NAME", Form.RECORD_NAME), _FIELDS),
        "An element type with fields, laid out as in C. `NAME.FIELD ( addr -- addr )` gives a field's typed address.",
        is_shareable=True,
    ),
    "field": Syntax(
        (_FIELDS,), "Adds to the `record` straight above, which is too long for one line.", is_shareable=True
    ),
    "hook": Syntax(
        (Argument("NAME", Form.WORD_NAME), Argument("CODE", Form.CODE)),
        "A word that a caller may replace by Forth of the same effect.",
    ),
    "param": Syntax(
        (_STORAGE, Argument("DTYPE|DTYPE[DIMS]", Form.TYPE)),
        "Declares a scalar, or an array in global memory. A caller may leave out an `optional` one, as `NAME?` tells. "
        "A `strided` array takes any strides, with no copy.",
        modifiers=("optional", "strided"),
        space=Space.GLOBAL,
    ),
    "scratch": Syntax(
        (_STORAGE, _ARRAY_TYPE),
        "Declares an array in global memory that each launch gets for itself. It starts undefined, unless `zeroed`.",
        modifiers=("zeroed",),
        space=Space.GLOBAL,
    ),
    "shared": Syntax((_STORAGE, _ARRAY_TYPE), "Declares an array in the block's shared memory.", space=Space.SHARED),
    "private": Syntax(
        (_STORAGE, _ARRAY_TYPE), "Declares an array for each thread, which starts as zeros.", space=Space.PRIVATE
    ),
    "role": Syntax(
        (_BLOCK_TILE, Argument("GROUPS", Form.CONSTANT_EXPRESSION)),
        "Names the block's next warpgroups, of 128 threads each. With `turns`, they take turns to start products.",
        modifiers=("turns",),
    ),
    "pipe": Syntax(
        (_BLOCK_TILE, Argument("STAGES", Form.CONSTANT_EXPRESSION), Argument("FROM TO", Form.ROLES)),
        "Declares a ring of stages in shared memory, which one role fills and another reads.",
    ),
    "panel": Syntax(
        (_BLOCK_TILE, Argument("DTYPE[ROWS,COLUMNS]", Form.TYPE)),
        "Adds a matrix to each stage of the pipe above. Two neighbouring blocks load the same into a `paired` one.",
        modifiers=("paired",),
    ),
    "assert": Syntax(
        (Argument("EXPR", Form.EXPRESSION),),
        "A condition on constants and scalar params, checked before a launch.",
        comment="MESSAGE",
    ),
    "grid": Syntax(
        (_EXTENTS,), "The default number of blocks, from constants, scalar params and `BDIM-X`.", is_unique=True
    ),
    "block": Syntax(
        (_EXTENTS,),
        "The default threads in a block. With `fixed`, no caller may change them.",
        modifiers=("fixed",),
        is_unique=True,
    ),
    "input": Syntax(
        (Argument("NAME", Form.PARAM), Argument("|".join(["VALUES", "@FILE", *_INPUTS]), Form.VALUES, _INPUTS)),
        "Sample data for a param, or for a field as `NAME.FIELD`: numbers or, for bytes, quoted strings. The rest is "
        "zero. `@FILE` is a whole array from beside this file, and `none` leaves the param out.",
    ),
    "expect": Syntax(
        (Argument("NAME", Form.ARRAY_PARAM), Argument("VALUES|@FILE", Form.VALUES)),
        "The array's first values after a sample run and, after `...`, its last. `@FILE` holds all of them.",
    ),
}


def usage(key: str) -> str:
    """Returns a directive's synopsis, such as `\\! const NAME EXPR`."""
    return " ".join(["\\!", key, *SYNTAX[key].labels])


def keys_taking(*forms: Form) -> list[str]:
    """Returns the keyword of each directive that has an argument of one of these forms."""
    return [key for key, syntax in SYNTAX.items() if any(each.form in forms for each in syntax.arguments)]
