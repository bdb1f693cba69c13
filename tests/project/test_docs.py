"""The manual's examples run and print what it shows, its links lead somewhere, and its tables are complete."""

import doctest
import re
import shlex
import sys

import click
import pytest

import warpforth as wf
from tests.cli.conftest import PROGRAMS
from tests.project.manual import PAGES, anchors, blocks, codes_when_checked, codes_when_run, prose
from tests.support import ROOT, python
from warpforth.cli import main
from warpforth.cli.commands import warpforth_runner, warpforthc


def snippets(*languages, keep=lambda block: True):
    return [
        pytest.param(block, id=f"{page.name}:{block.line}", marks=[pytest.mark.torch] * ("import torch" in block.text))
        for page in PAGES
        for block in blocks(page.read_text("utf-8"))
        if block.language in languages and keep(block)
    ]


def commands(block):
    """Our own programs' lines, each with the output that follows it in a `console` block."""
    text = block.text.replace("\\\n", "")
    if block.language == "console":
        found = re.findall(r"^\$ (.*)\n((?:(?!\$ ).*\n)*)", text, re.MULTILINE)
    else:
        found = [(line, None) for line in text.splitlines() if line.partition(" ")[0] in PROGRAMS]
    return [(shlex.split(line, comments=True), shown) for line, shown in found]


def plain(output):
    """Without the names of PTX's registers and the types of its accesses, which vary with the version of LLVM."""
    return re.sub(r"%[rf]d?\d+|(?<=global\.)[bf]", "", output.expandtabs().strip())


@pytest.fixture
def folder(block, tmp_path):
    (tmp_path / "examples").symlink_to(ROOT / "examples")
    for name, text in block.files.items():
        (tmp_path / name).write_text(text, "utf-8")
    return tmp_path


@pytest.mark.sampled(one_in=2)
@pytest.mark.parametrize("block", snippets("forth", "diff", keep=lambda block: not block.is_wrong))
def test_kernels_are_clean_and_meet_their_expectations(block):
    assert codes_when_checked(block.text) == codes_when_run(block.text) == []


@pytest.mark.sampled(one_in=6)
@pytest.mark.parametrize("block", snippets("python"))
def test_python_snippets_run(block, folder):
    if "import torch" in block.text:
        pytest.importorskip("torch")
    done = python(block.text, cwd=folder)
    assert (done.returncode, done.stderr) == (0, "")


@pytest.mark.parametrize("block", snippets("sh", "console", keep=commands))
def test_commands_work_and_print_what_is_shown(block, shell, folder, monkeypatch):
    for (program, *arguments), shown in commands(block):
        if program == "warpforth-runner" and sys.platform != "linux":
            pytest.skip("PTX runs on the stand-in driver, which needs Linux")
        monkeypatch.setenv("WARPFORTH_DEVICE", "auto" if program == "warpforth-runner" else "cpu")
        status, out, err = shell(program, *arguments)
        assert status == (1 if shown and "error[" in shown else 0), out + err
        if shown is not None:
            assert doctest.OutputChecker().check_output(plain(shown), plain(out + err), doctest.ELLIPSIS), out + err


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for path, anchor in re.findall(r"\]\((?!https:)([^)#\s]*)#?([^)\s]*)\)", prose(page.read_text("utf-8"))):
        target = page.parent / path if path else page
        assert target.exists()
        assert not anchor or anchor in anchors(target.read_text("utf-8")), f"{path}#{anchor}"


def test_the_readme_lists_every_page():
    text = PAGES[0].read_text("utf-8")
    assert [page.name for page in PAGES[1:] if f"](docs/{page.name})" not in text] == []


def test_the_command_line_page_has_every_command_and_flag_and_no_other():
    text = (ROOT / "docs/command-line.md").read_text("utf-8")
    context = click.Context(main.commands, **main.commands.context_settings)
    names = main.commands.list_commands(context)
    assert sorted(re.findall(r"^\| `warpforth (\w+)", text, re.MULTILINE)) == names
    originals = [warpforthc.compiler, warpforth_runner.runner]
    flags = {
        flag
        for command in (main.commands, *(main.commands.get_command(context, name) for name in names), *originals)
        for param in command.get_params(context)
        if isinstance(param, click.Option) and not param.hidden
        for flag in (*param.opts, *param.secondary_opts)
    }
    assert set(re.findall(r"(?<=[ `])--?[A-Za-z][A-Za-z-]*", text)) == flags


def test_the_python_page_has_every_public_name():
    text = (ROOT / "docs/python.md").read_text("utf-8")
    assert [name for name in wf.__all__ if not re.search(rf"`(wf\.)?{name}[`(]", text)] == []
