"""Each word of a directive has a role, and one declaration of the syntax serves the reader and the editors."""

import pytest

from scripts.grammar import grammar
from tests.support import directives
from warpforth.frontend.header.roles import roles_in
from warpforth.frontend.header.syntax import SYNTAX
from warpforth.frontend.program.checker import analyse
from warpforth.ide.completion import complete
from warpforth.ide.file import File
from warpforth.ide.signatures import signature_at


def roles(line):
    header = analyse(directives("kernel k", "type T f16", line)).header
    found = roles_in(header.directives[-1], header.types)
    return " ".join(f"{token.text}={role.name.lower()}" for token, role in list(found.items())[1:])


@pytest.mark.parametrize(
    ("line", "expected"),
    [
        ("precision T fast", "T=element_type fast=keyword"),
        ("precision f32", "f32=keyword"),
        ("private A T.a[2, N]", "A=new_name T=element_type .a=tile_role 2=reference N=reference"),
        ("param A T[N,", "A=new_name T=element_type N=reference"),
        ("block 4 fixed -- why", "4=code fixed=keyword"),
        ("block fixed", "fixed=code"),
        ("grid 4 fixed", "4=code fixed=code"),
        ("hook ( a ) H ( x -- x ) 1+", "H=new_name ( x -- x )=code 1+=code"),
        ('include "a -- b" -- why', '"a -- b"=library'),
        ("input A random", "A=reference random=keyword"),
        ("expect A 1 random", "A=reference 1=data random=data"),
        ("role R N 64 / turns", "R=new_name N=code 64=code /=code turns=keyword"),
        ("pipe P 4 A B", "P=new_name 4=code A=reference B=reference"),
        ("panel P T[N,64] paired", "P=new_name T=element_type N=reference 64=reference paired=keyword"),
        ("unheard of", "of=data"),
    ],
)
def test_roles(line, expected):
    assert roles(line) == expected


def test_a_modifier_is_added_in_one_place(monkeypatch):
    monkeypatch.setitem(SYNTAX, "param", SYNTAX["param"]._replace(modifiers=("strided", "optional")))
    text = "\\! kernel k\n\\! param X f32[2, 3] optional "
    file = File(analyse(text))
    assert (file.analysis.problems, file.header.arrays[0].shape) == ([], (2, 3))
    assert file.header.directives[-1].has("optional")
    assert roles("param X T strided") == "X=new_name T=element_type strided=keyword"
    assert [each.label for each in complete(file, len(text)).candidates] == ["strided"]
    found = signature_at(file, len(text))
    assert found.description.signature[slice(*found.inputs[found.active])] == "[optional]"
    assert "strided|optional" in grammar()
