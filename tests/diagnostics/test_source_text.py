import pytest

import warpforth as wf

SOURCE = "\\! kernel k\n\\ café\n( a\n b ) 1\tnaïve"


@pytest.mark.parametrize("line_end", ["\n", "\r\n", "\r"])
@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", None])
def test_encodings_and_line_ends_give_the_same_places(line_end, encoding):
    text = SOURCE.replace("\n", line_end)
    (found,) = wf.check(text.encode(encoding) if encoding else "\ufeff" + text)
    assert (found.code, found.line, found.column, found.end_column) == ("unknown-word", 4, 8, 13)


def test_stray_bytes_are_tolerated_only_in_comments():
    assert wf.check(b"\\! kernel k -- caf\xe9\n\\ caf\xe9\n( \xff ) 1 DROP") == []
    (found,) = wf.check(b"\\! kernel k\ncaf\xe9")
    assert "not UTF-8" in str(found)
    assert "\ufffd" in str(found).encode().decode()


@pytest.mark.parametrize("space", ["\u00a0", "\u2003", "\u3000", "\f", "\v", "\u2028", "\x85"])
def test_any_white_space_separates_but_only_line_ends_count_lines(space):
    (found,) = wf.check(f"\\! kernel k\n1{space}DROP{space}DROP")
    assert (found.code, found.line, found.column) == ("stack-underflow", 2, 8)


def test_a_report_holds_no_control_characters():
    (found,) = wf.check("\\! kernel k\n\x1b[2J\x07", filename="a\x1b.forth")
    assert str(found).replace("\n", "").isprintable()


def test_carets_allow_for_wide_characters():
    (found,) = wf.check("\\! kernel k\n( 漢字 ) oops")
    assert str(found).split("\n")[4] == "  |          ^^^^"
