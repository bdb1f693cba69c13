"""`warpforth repl`, through a pipe and through a terminal."""

import os
import shutil
import subprocess
import sys

import pytest

from tests.cli.conftest import MAIN


def test_a_pipe_gets_plain_answers(shell):
    lines = "1 2\n: sum\r\n  + ;\n.S\n3 . nothing\nsum .\n5 . BYE\n6 ."
    status, out, err = shell("warpforth repl", stdin=lines)
    assert (status, out) == (0, " ok <2> 1 2\n compiled\n ok <2> 1 2\n<2> 1 2  ok\n3  ok\n5 \n")
    assert err.startswith("error[unknown-word]: unknown word `nothing`\n --> <line 5>:1:5\n")


def test_the_input_may_not_end_inside_a_definition(shell):
    assert "`open` has no `;`" in shell("warpforth repl", stdin=": open 1").err


def test_a_redefinition_is_noted_apart_from_the_answer(shell):
    assert shell("warpforth repl", stdin=": w ; VARIABLE W") == (0, " ok\n", "redefined W\n")


def test_options(shell, tmp_path):
    (tmp_path / "far").mkdir()
    (tmp_path / "far" / "third.forth").write_text(": third 3e F/ ;")
    lines = "INCLUDE third.forth LANE S>F third\nBEGIN AGAIN"
    _, out, err = shell("warpforth repl --precision f32 --lanes 2 -I far --timeout 0.05", stdin=lines)
    assert out == " ok <1> [0. 0.3333333]\n"
    assert err.startswith("error[timeout]")
    assert shell("warpforth repl --timeout -1").status == shell("warpforth repl --lanes 33").status == 2


@pytest.mark.skipif(not shutil.which("gforth"), reason="needs gforth")
def test_the_answers_are_gforths(shell):
    lines = ["1 2 3 .s", "+ * .", ": table", "3 0 DO I 4 .R LOOP ;", "table", "VARIABLE x 5 x !", 'x ? ." y" 2.5e F.']
    text = "\n".join([*lines, "BYE", ""])
    echoed = subprocess.run(["gforth"], input=text, capture_output=True, text=True, timeout=20).stdout
    answers = echoed.splitlines()[-1 - len(lines) : -1]
    wanted = [answer.removeprefix(f"{line} ") for line, answer in zip(lines, answers, strict=True)]
    assert shell("warpforth repl", stdin=text).out.splitlines() == wanted


@pytest.mark.skipif(sys.platform == "win32", reason="needs a pseudo-terminal")
def test_a_terminal_has_completion_history_and_ctrl_c(tmp_path):
    import pexpect

    def start():
        own = {"TERM": "xterm", "XDG_STATE_HOME": str(tmp_path), "HOME": str(tmp_path)}
        arguments = ["-c", f"{MAIN}main()", "repl"]
        return pexpect.spawn(sys.executable, arguments, env=os.environ | own, encoding="utf-8", timeout=60)

    def type_at_prompt(keys, *expected):
        child.expect_exact("\x1b[?2004h")  # which the editor sends as it starts to read a line
        child.send(keys)
        for each in expected:
            child.expect_exact(each)

    with start() as child:
        type_at_prompt(": quadruple ( few -- many ) 4 * ;  : quarter 4 / ;  VARIABLE x\r", " ok")
        type_at_prompt("5 qua\t", "( few -- many )")
        child.send("d\t")
        child.expect_exact("ruple")
        child.send("\r")
        child.expect_exact(" ok <1> 20")
        type_at_prompt("\x1b[A", "5 quadruple")
        child.send("\r")
        child.expect_exact(" ok <2> 20 20")
        type_at_prompt(": abandoned\r")
        type_at_prompt("", "|")
        child.sendintr()
        type_at_prompt("DROP 1 x !  BEGIN AGAIN\r", "\x1b[?2004l")
        assert child.expect([" ok", "error", pexpect.TIMEOUT], timeout=0.5) == 2
        child.sendintr()
        child.expect_exact("interrupted")
        type_at_prompt("x @ 1e FSIN F0>\r", " ok <4> 20 20 0 -1")
        type_at_prompt("\x04", pexpect.EOF)
    assert child.exitstatus == 0
    with start() as child:
        type_at_prompt("\x12quadruple (", "few -- many")
