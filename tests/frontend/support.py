"""Shared by the front end's and the editors' tests: tokens for random texts, and includes held in memory."""

from tests.support import TYPES, directives
from warpforth.diagnostics.source import Source
from warpforth.frontend.program.checker import check_file
from warpforth.frontend.program.includes import STANDARD, IncludeError, read_from_disk
from warpforth.words import VOCABULARY, control

NAMES = ["DATA", "X", "N", "TMP", "f", "g", "a", "0", "1", "2", "-1", "8", "1.5"]
SYNTAX = [
    ": f",
    ": g",
    ";",
    "{ a }",
    "{: a | g :}",
    "TO a",
    "( a -- b )",
    "(",
    ")",
    "\\",
    "--",
    "\n",
    "\r",
    "\n\\! param g i64\n",
    "\\! grid",
]
TOKENS = [word.name for word in (*VOCABULARY.values(), *control.WORDS * 3)] + NAMES * 8 + SYNTAX * 3


def reader(texts):
    def read(includer, path):
        if includer == STANDARD:
            return read_from_disk(includer, path)
        if path not in texts:
            raise IncludeError("no such file")
        return Source(texts[path], path)

    return read


class Checker:
    """Checks one version of a file after another, as an editor would."""

    def __init__(self, name="<source>", defines=None, read=read_from_disk):
        self.arguments, self.libraries, self.file = (name, defines, read), {}, None

    def check(self, text):
        """The first kernel. `file` has them all."""
        self.file = check_file(text, *self.arguments, previous=self.file, libraries=self.libraries)
        return self.file.programs[0]


# An array of each element type, named after that type, and arrays in the other spaces.
TYPED_HEADER = directives(
    "kernel k", *(f"param {name.upper()} {name}[8]" for name in TYPES), "param N i64", "param D i64"
)
TYPED_HEADER += directives("param ROW f64[D]", "shared CELL i64[8]", "shared REAL f64[8]", "shared HALF f16[8]")
TYPED_HEADER += directives("private OWN i64[8]", "const MASK 0", "const LIMIT 256", "const EMPTY -1")
