"""Strings, `.bin` files and hex on the command line."""

import json
from pathlib import Path

import pytest

from tests.support import directives


def write_copy(type, *lines):
    head = directives("kernel copy", f"param X {type}[N]", f"param Y {type}[N]", "param N i64", "block 1", *lines)
    Path("k.forth").write_text(head + "N 0 ?DO I X[]@ I Y[]! LOOP", "utf-8")


@pytest.mark.parametrize("type", ["u8", "i8"])
@pytest.mark.parametrize("data", [b"", b"1,2\r\n", bytes(range(256)), b"\x93NUMPY\1\0", b"\xef\xbb\xbf\0"])
def test_a_bin_file_is_raw_bytes(shell, type, data):
    write_copy(type)
    Path("in.BIN").write_bytes(data)
    assert shell("warpforth run k.forth --set X=@in.BIN --save Y=out.bin").status == 0
    assert Path("out.bin").read_bytes() == data


@pytest.mark.parametrize("option", ["--set X=@in.bin", "--save X=in.bin", '--set X="abcd"'])
def test_bytes_are_not_for_other_types(shell, option):
    write_copy("f32")
    Path("in.bin").write_bytes(b"abcd")
    status, _, err = shell(f"warpforth run k.forth {option}")
    assert (status, Path("in.bin").read_bytes()) == (2, b"abcd")
    assert "`X` is f32" in err


def test_a_string_may_be_set(shell):
    write_copy("u8")
    assert "Y = 97 44 32 10\n" in shell("warpforth run k.forth --set", r'X="a, \n"').out


def test_a_string_that_lost_its_quotes_is_explained(shell):
    write_copy("u8")
    assert """as in --set 'X="text"'""" in shell("warpforth run k.forth --set X=abc").err
    assert "quotes" not in shell("warpforth run k.forth --set X=256").err


def test_an_empty_string_gives_an_empty_array(shell):
    write_copy("u8", 'input X ""')
    assert json.loads(shell("warpforth run k.forth --json").out)["outputs"] == {"X": [], "Y": []}


@pytest.mark.parametrize(
    ("type", "values", "shown"),
    [("u8", '"a" 10', "0x61 0x0a"), ("i16", "-1 255", "0xffff 0x00ff"), ("i64", "-2", "0xfffffffffffffffe")],
)
def test_hex_shows_bits_that_can_be_read_back(shell, type, values, shown):
    write_copy(type, f"input X {values}", f"expect Y {shown}")
    status, out, _ = shell("warpforth run k.forth --hex")
    assert (status, out.splitlines()[1]) == (0, f"Y = {shown}")
    assert json.loads(shell("warpforth run k.forth --hex --json").out)["outputs"]["Y"] == shown.split()


def test_hex_leaves_floats_alone(shell):
    write_copy("f32", "input X 1.5")
    assert "Y = 1.5\n" in shell("warpforth run k.forth --hex").out


@pytest.mark.parametrize(
    ("type", "given", "expected", "answer"),
    [
        ("u32", "$BA7816BF", "$0A7816BF", "is $BA7816BF, not $0A7816BF"),
        ("i32", "-2", "0xffffffff", "is 0xfffffffe, not 0xffffffff"),
        ("i32", "-26", "-$1B", "is -$1A, not -$1B"),
        ("u8", "2", "%0101", "is %0010, not %0101"),
        ("u8", "66 7", "'A' $07", "is 'B', not 'A'"),
        ("u8", "1 17", "$01 16", "is 17, not 16"),
        ("i8", '"é\\nb"', '"é\\ta"', 'element 2 of `Y` is "\\n", not "\\t"'),
    ],
)
def test_a_failed_expect_answers_as_it_was_written(shell, type, given, expected, answer):
    write_copy(type, f"input X {given}", f"expect Y {expected}")
    status, _, err = shell("warpforth run k.forth")
    assert status == 1
    assert answer in err


def test_a_wrong_string_is_marked_at_its_character(shell):
    write_copy("u8", 'input X 0 "né abd"', 'expect Y 0 "né" ... " abc"')
    err = shell("warpforth run k.forth").err
    assert "k.forth:7:28" in err
    assert 'there the array holds " abd"' in err
