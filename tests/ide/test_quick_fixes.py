"""A fix is offered only if it mends its problem, and changes the meaning of nothing else."""

import pytest

from tests.ide.editing import HEADER, Open, write
from warpforth.frontend.project.project import Project


def with_include(target, code):
    return HEADER.replace("\n", f'\n\\! include "{target}"\n', 1) + code


@pytest.mark.parametrize(
    ("code", "titles"),
    [
        ("\\! param X i64[|M]\n", ["Add `\\! param M i64`", "Add `\\! const M 1`"]),
        ("\\! param X i64[|M,N]\n", ["Add `\\! param M i64`", "Add `\\! const M 1`"]),
        ("\\! param X i64[|M]\n\\! input X 1 2 3\n", ["Add `\\! param M i64`"]),
        ("\\! param X i64[|I]\n4 0 DO I I O[]! LOOP\n", []),
        ("\\! param X i64[|size]\n: size 3 ;\nsize O !\n", []),
        ("\\! |cnst DUP 3\n1 O !\n", ["Change to `const`"]),
        ("1 |DUPP + O !", ["Change to `DUP`"]),
        ("|DUPP", []),
        ("1 |DUPP + + O !", ["Change to `DUP`"]),  # the underflow was there, but hidden
        ("1 2 |>> O !", ["Change to `RSHIFT`", "Change to `ARSHIFT`"]),
        ("4 0 DO 4 0 DO I O ! |LOPO I O ! LOOP", ["Change to `LOOP`"]),
        (": f { o } o |DUP;\n1 f + O !", ["Change to `DUP ;`"]),
        ("|\\note 1 2\n1 O !", ["Put a space after `\\`"]),
    ],
)
def test_what_is_offered(code, titles):
    assert sorted(Open(HEADER + code).fixes()) == sorted(titles)


def test_an_unknown_word_offers_each_library_that_defines_it(tmp_path):
    for name in ("work/lib/near.forth", "elsewhere/far.forth"):
        write(tmp_path / "real" / name, ": twice 2* ;\n")
    write(tmp_path / "real/work/kernel.forth", f"{HEADER}: twice 2* ;\n")
    write(tmp_path / "real/work/broken.forth", ": twice oops ;\n")
    (tmp_path / "real/link").symlink_to("work/lib")
    fixes = Open(f"{HEADER}1 |twice O !\n", tmp_path / "real", "link/k.forth").fixes()
    assert list(fixes.values()) == [
        with_include(target, "1 twice O !\n") for target in ("near.forth", "../../elsewhere/far.forth")
    ]
    assert all(not Project().check(text, str(tmp_path / "real/link/k.forth")).diagnostics for text in fixes.values())


def test_an_include_that_would_hide_a_word_is_not_offered(tmp_path):
    write(tmp_path / "lib.forth", ": twice 2* ;\n: ABS 0 ;\n")
    assert Open(f"{HEADER}1 |twice O !\n", tmp_path).fixes()
    assert not Open(f"{HEADER}-1 ABS |twice O !\n", tmp_path).fixes()
    assert Open(": four 2 |twice ;\n", tmp_path, "middle.forth").fixes()
    write(tmp_path / "k.forth", with_include("middle.forth", "-1 ABS O !\n"))
    assert not Open(": four 2 |twice ;\n", tmp_path, "middle.forth").fixes()


def test_an_include_makes_no_cycle(tmp_path):
    write(tmp_path / "top.forth", '\\! include "base.forth"\n: twice 2* ;\n')
    assert not Open(": four 2 |twice ;\n", tmp_path, "base.forth").fixes()


def test_many_fixes_share_a_few_checks(monkeypatch):
    file, checks, check = Open(f"{HEADER}«{'1.0 2.0 + DROP ' * 40} 1 DROP DROPP»"), [], Project.check
    monkeypatch.setattr(Project, "check", lambda *given, **more: checks.append(1) or check(*given, **more))
    assert set(file.fixes()) == {"Change to `F+`"}
    assert len(checks) <= 16
