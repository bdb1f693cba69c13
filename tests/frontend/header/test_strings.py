"""Quoted strings and bit patterns in sample data."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.support import directives
from warpforth.frontend.header import strings
from warpforth.frontend.header.roles import TokenRole, roles_in
from warpforth.frontend.program.checker import analyse
from warpforth.ide.file import File
from warpforth.ide.formatter import formatted
from warpforth.ide.hover import hover


def read(values, type="u8[]"):
    return analyse(directives("kernel k", f"param X {type}", f"input X {values}") + "0 X[]@ DROP")


@pytest.mark.parametrize(
    ("values", "data"),
    [
        ('"abc"', b"abc"),
        ('"a  b" -- the "text', b"a  b"),
        (r'"a -- b \ c ( d ) [e]" \ note', rb"a -- b \ c ( d ) [e]"),
        (r'"\"\\\n\r\t\0\x80\xfF"', b'"\\\n\r\t\0\x80\xff'),
        (r'"a\\" 1', b"a\\\1"),
        ('1 "é→" $80 "" ( a "comment ) "z"', b"\1" + "é→".encode() + b"\x80z"),
        ("""'"' "x" '"'""", b'"x"'),
        ('"..." "arange" ": ;"', b"...arange: ;"),
        ('"\u2028\f "', "\u2028\f ".encode()),
    ],
)
def test_a_string_is_its_bytes(values, data):
    analysis = read(values)
    assert not analysis.has_errors
    assert bytes(analysis.header.inputs["X"].values) == data
    assert formatted(text := analysis.source.text + "\n") == text


def test_signed_elements_take_bits():
    assert read('"é" $FF %10000000 0x7f -$80', "i8[]").header.inputs["X"].values == [-61, -87, -1, -128, 127, -128]


@pytest.mark.parametrize(
    ("values", "type", "message"),
    [
        ('"abc -- d', "u8[]", "not closed"),
        (r'"abc\"', "u8[]", "not closed"),
        ('"a"b"', "u8[]", "runs into a word"),
        (r'"C:\dir"', "u8[]", r"`\d` is not an escape"),
        (r'"\x4"', "u8[]", r"`\x` is not an escape"),
        ('"\udce9"', "u8[]", "not UTF-8"),
        ('"abc"', "i32[]", "`X` holds i32"),
        ('"abé"', "u8[3]", "`X` holds 3 values, but this makes 4"),
        ("$100", "i8[]", "from -128 to 127"),
    ],
)
def test_mistakes(values, type, message):
    (error,) = (each for each in read(values, type).diagnostics if each.severity == "error")
    assert message in error.message


def test_a_string_is_one_word_with_its_own_role():
    directive = read('1 "a ( b" -- doc').header.directives[-1]
    roles = {token.text: role for token, role in roles_in(directive, ()).items()}
    assert (roles["1"], roles['"a ( b"'], directive.documentation) == (TokenRole.DATA, TokenRole.STRING, "doc")


@given(st.binary() | st.text().map(str.encode))
def test_any_bytes_can_be_written(data):
    assert strings.bytes_of(strings.written(data)) == data


def test_hover_counts_the_bytes():
    analysis = read('"né -- x"')
    assert "8 bytes" in hover(File(analysis), analysis.source.text.index("--")).description.explanation
