"""Each code has a section in the manual, whose example draws that code. test_docs.py runs the fixes."""

import inspect
import re
from urllib.parse import urlsplit
from urllib.request import url2pathname

import pytest

from tests.project.manual import anchors, blocks, codes_when_checked, codes_when_run
from tests.support import ROOT
from warpforth import manual
from warpforth.frontend.syntax.problems import SEVERITIES
from warpforth.runtime.devices.cpu import faults
from warpforth.runtime.devices.cuda.faults import STICKY

_ON_THE_CPU = re.findall(r'_Explanation\(\s*"([a-z-]+)"', inspect.getsource(faults))
FAULTS = {*_ON_THE_CPU, *STICKY.values(), "data-race", "uninitialized-read", "expect-failed"}
CODES = sorted({*SEVERITIES, *FAULTS})


def test_the_sections_are_those_of_the_codes():
    assert sorted(manual.explanations()) == CODES


@pytest.mark.parametrize("code", [code for code in CODES if code != "gpu-fault"])  # which no kernel is known to cause
def test_each_example_draws_its_code_alone_and_has_a_fix(code):
    found = list(blocks(manual.explanations()[code]))
    assert [(each.language, each.is_wrong) for each in found] == [("forth", True), ("diff", False)] * (len(found) // 2)
    checked = [codes_when_checked(each.text) for each in found[::2]]
    assert all(codes in ([], [code]) for codes in checked)
    if code in SEVERITIES:
        assert [code] in checked
    if code in FAULTS:
        for example in found[::2]:
            assert set(codes_when_run(example.text, timeout=0.1 if code == "timeout" else 60)) == {code}
    else:
        assert [] not in checked


def test_each_link_leads_to_its_own_heading():
    headings = anchors((ROOT / "docs/diagnostics.md").read_text())
    for code in CODES:
        link = urlsplit(manual.link(code))
        assert (link.scheme, link.fragment, headings.count(code)) == ("file", code, 1)
        assert (ROOT / "docs/diagnostics.md").samefile(url2pathname(link.path))


def test_explain_prints_each_section_with_no_markup_but_its_quotes(shell):
    assert sorted(shell("warpforth explain").out.split()) == CODES
    for code, section in manual.explanations().items():
        status, out, _ = shell(f"warpforth explain {code}")
        assert (status, out.splitlines()[0]) == (0, code)
        assert "```" not in out
        assert "](" not in out
        assert all(line in out for block in blocks(section) for line in block.text.splitlines())


def test_explain_takes_a_code_as_it_was_printed(shell):
    assert shell("warpforth explain Error[bad-header]:") == shell("warpforth explain bad-header")


@pytest.mark.parametrize(
    ("given", "advice"),
    [("race", "`data-race`?"), ("uninitialised-read", "`uninitialized-read`?"), ("E0308", "lists"), ("", "lists")],
)
def test_explain_helps_with_an_unknown_code(shell, given, advice):
    status, out, err = shell("warpforth explain", given)
    assert (status, out) == (2, "")
    assert advice in err
