"""The manual's examples run, and its tables are complete."""

import re

import pytest

import warpforth as wf
from tests.support import ROOT, python
from warpforth.frontend.problems import SEVERITIES
from warpforth.runtime import samples

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def snippets(language):
    pattern = re.compile(rf"^```{language}\n(.*?)^```", re.MULTILINE | re.DOTALL)
    found = [(code, page.name) for page in PAGES for code in pattern.findall(page.read_text())]
    return [pytest.param(code, id=name, marks=[pytest.mark.torch] * ("import torch" in code)) for code, name in found]


@pytest.mark.parametrize("code", snippets("forth"))
def test_forth_snippets_meet_their_expectations(code):
    kernel = wf.compile(code)
    args = samples.arguments(kernel.header)
    kernel.launch(args)
    assert kernel.diagnostics == list(samples.mismatches(kernel.header, args)) == []


@pytest.mark.parametrize("code", snippets("python"))
def test_python_snippets_run(code):
    if "import torch" in code:
        pytest.importorskip("torch")
    assert python(code).stderr == ""


def test_every_diagnostic_is_described():
    text = (ROOT / "docs/diagnostics.md").read_text()
    assert [code for code in SEVERITIES if f"| `{code}` |" not in text] == []


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    targets = re.findall(r"\]\((?!https:)([^)#\s]+)[)#]", page.read_text())
    assert [target for target in targets if not (page.parent / target).exists()] == []
