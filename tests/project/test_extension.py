"""What the VS Code extension takes from the language. `make test-editor` tests the extension itself."""

import json
import re

import warpforth as wf
from scripts import command_types, grammar
from tests.support import ROOT


def test_the_grammar_is_not_stale():
    assert grammar.PATH.read_text() == grammar.grammar(), "run `python scripts/grammar.py`"


def test_the_types_of_the_commands_are_not_stale():
    assert command_types.PATH.read_text() == command_types.typescript(), "run `python scripts/command_types.py`"


def test_the_snippets_are_correct_programs():
    def expanded(name):
        text = "\n".join(snippets[name]["body"]).replace("\\\\", "\\")
        defaults = dict(re.findall(r"\$\{(\d):(.*?)\}", text))
        return re.sub(r"\$\{(\d):.*?\}|\$(\d)", lambda match: defaults.get(match[1] or match[2], ""), text)

    snippets = json.loads((ROOT / "vscode-extension/snippets.json").read_text())
    for name in snippets:
        assert (
            wf.check(
                ("" if snippets[name].get("isFileTemplate") else "\\! kernel k\n\\! param N i64\n") + expanded(name)
            )
            == []
        )
