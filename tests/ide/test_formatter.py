import random
import re
import textwrap

import pytest

from tests.frontend.support import TOKENS
from tests.oracle.generator import generate
from tests.support import EXAMPLES
from warpforth.frontend.program.checker import check_file
from warpforth.frontend.program.includes import STANDARD_FOLDER
from warpforth.ide.formatter import NotFormattableError, formatted

TIDY = textwrap.dedent("""\
    \\! kernel k

    : search ( n -- n )
      \\ Two loops that open on one line indent once.
      4 0 DO  4 0 DO
        DUP I = IF
          1 +   ( phrasing   stays )
        ELSE 2 +
        THEN
      LOOP LOOP
    ;
    : UNTIL  DROP ;
    : clip DUP 9 > IF
        DROP 9
      THEN ;

    0 BEGIN
      DUP 9 <
    WHILE
      DUP 4 <> WHILE
      1 +
    REPEAT
      1 UNTIL
    THEN DROP
""")


def format(text):
    try:
        return formatted(text)
    except NotFormattableError:
        return None


@pytest.mark.parametrize("indent", ["", "\t", "     "])
def test_indentation_follows_control_flow(indent):
    assert format("\n".join(indent + line.strip() + indent for line in TIDY.splitlines())) == TIDY


def test_hooks_types_constants_and_paths_stay_as_they_are():
    tidy = textwrap.dedent("""\
        \\! kernel k
        \\! include "two  spaces -- .forth"
        \\! hook ACT ( f -- f )  DUP F0< IF  FNEGATE  THEN
        \\! hook OPEN IF
        \\! param X f32[ 4,  4 ]
        2  2 * CONSTANT FOUR
        FOUR 0 UNROLL +DO
          I CASE
            0 OF
              I I X[]@ ACT .
            ENDOF
          ENDCASE
        LOOP
    """)
    assert format("\n".join(f"   {line.strip()} " for line in tidy.splitlines())) == tidy


def test_a_comment_that_goes_on_moves_with_its_first_line():
    assert format(": f\n1  \\ one\n   \\ two\n;\n") == ": f\n  1  \\ one\n     \\ two\n;\n"


def test_a_structure_that_opens_after_another_closes():
    assert format("1 IF\n2 DROP THEN 1 IF\n3 DROP\nTHEN\n") == "1 IF\n  2 DROP THEN 1 IF\n  3 DROP\nTHEN\n"


@pytest.mark.parametrize(
    ("line", "ends_the_loop"),
    [
        ("BDIM-X +LOOP", True),
        ("BDIM-X GDIM-X * +loop  \\ a comment", True),
        ("I 1+ ( doubling ) +LOOP", True),
        ("by twice +LOOP", True),
        ("DUP +LOOP", False),
        ("1+ 2 +LOOP", False),
        ("1 2 +LOOP", False),
        ("I . 2 +LOOP", False),
        ("BARRIER 2 +LOOP", False),
        ("1 2 TO by +LOOP", False),
        ("by IF 1 ELSE 2 THEN +LOOP", False),
        ("2 +LOOP 1+", False),
        ("unknown +LOOP", False),
    ],
)
def test_a_line_that_only_steps_a_loop_stands_at_its_level(line, ends_the_loop):
    indent = "  " if ends_the_loop else "    "
    tidy = f": twice 2 * ;\n: f {{ by }}\n  0  9 1 DO\n    I +\n{indent}{line}\n;\n"
    assert format(re.sub("(?m)^ +", "", tidy)) == tidy


@pytest.mark.parametrize(
    ("line", "ends_the_loop"),
    [
        ("STRIDE +LOOP", True),
        ("2 STRIDE * +LOOP", True),
        ("I 2 scaled +LOOP", True),
        ("I process 2 +LOOP", False),
        ("I process STRIDE +LOOP", False),
        ("I declared +LOOP", False),
    ],
)
def test_a_step_may_use_words_of_a_library_that_is_not_there(line, ends_the_loop):
    start = '\\! include "absent.forth"\n: declared ( n -- ) DROP ;\nK value DO\n'
    assert format(start + line) == f"{start}{'' if ends_the_loop else '  '}{line}\n"


def test_a_line_that_also_ends_a_definition_is_part_of_the_body():
    assert format(": f\n9 0 DO\n2 +LOOP ;\n") == ": f\n  9 0 DO\n    2 +LOOP ;\n"


def test_each_kernel_has_its_own_names_and_structures():
    tidy = textwrap.dedent("""\
        : BEGIN ;
        \\! kernel a
        \\! const IF 1
        IF BEGIN
        DROP
        \\! kernel b
        1 IF
          BEGIN
        THEN
    """)
    assert format(re.sub("(?m)^ *(?=.)", " ", tidy)) == tidy
    assert format("\\! kernel a\n1 IF\n\\! kernel b\nTHEN") is None


def test_a_stray_zero_width_space_does_not_become_a_byte_order_mark():
    assert format(" \ufeffword\n") == " \ufeffword\n"


def test_utf_16_that_was_read_as_bytes_is_not_formatted():
    assert format(" 1 DROP\n".encode("utf-16-le").decode()) is None


def test_the_inside_of_a_comment_is_left_alone():
    assert format(": f\n( a  \n      b ) 1\nDROP ;\n") == ": f\n  ( a  \n      b ) 1\n  DROP ;\n"


@pytest.mark.parametrize("text", [": f\n  1", "1 IF\n    2", "1 IF\n  2 THNE", "  ( open"])
def test_open_structures_are_not_formatted(text):
    assert format(text) is None


@pytest.mark.parametrize("path", [*EXAMPLES, *sorted(STANDARD_FOLDER.glob("*.forth"))], ids=lambda path: path.stem)
def test_the_examples_and_the_standard_library_are_formatted(path):
    assert format(path.read_text()) == path.read_text()


@pytest.mark.sampled(one_in=4)
@pytest.mark.parametrize("seed", range(30))
def test_formatting_is_idempotent_and_moves_no_token(seed):
    def tokens(text):
        analysis = check_file(text).parts[0]
        return [
            (t.kind, t.text.rstrip(" \t"), analysis.position(t)[0]) for c in analysis.layout.chunks for t in c.tokens
        ]

    rng = random.Random(seed)
    spaces = [" ", " ", " ", "\n", "\r\n", "\r", " \t\n\t ", "\f", "\n\u00a0", " ( a\n b ) ", " \\ note \n"]
    header, _, code = generate(seed).source.partition("\n\n")
    texts = [f"{header}\n" + re.sub(" ", lambda _: rng.choice(spaces), re.sub(r"\(.*?\)|\{.*?\}", "", code))]
    texts += ["".join(token + rng.choice(spaces) for token in rng.choices(TOKENS, k=8)) for _ in range(40)]
    assert format(texts[0]) is not None
    for text in texts:
        if (once := format(text)) is not None:
            assert tokens(once) == tokens(text)
            assert format(once) == once
