"""Writes the VS Code extension's TextMate grammar from the vocabulary."""

import json
import re
from collections.abc import Iterable
from pathlib import Path

from warpforth import dtypes
from warpforth.frontend.header.directives import SYNTAX
from warpforth.frontend.header.samples import PATTERNS
from warpforth.words import GROUPS, arrays, control

PATH = Path(__file__).resolve().parents[1] / "vscode-extension/syntaxes/warpforth.tmLanguage.json"
_SCOPES = {"control": "keyword.control", "definitions": "storage.type"}
_NUMBER = r"[+-]?(?:(?:\$|0x)-?\h+|%-?[01]+|#-?\d+|(?:\d+\.?\d*|\.\d+)(?:e[+-]?\d*)?)|'\S'"

Rule = dict[str, object]


def _word(pattern: str) -> str:
    """A pattern that matches only a whole Forth word, in any case."""
    return rf"(?<!\S)(?i:{pattern})(?!\S)"


def _one_of(names: Iterable[str]) -> str:
    return "|".join(map(re.escape, names))


def _named(scope: str, **fields: object) -> Rule:
    return {"name": f"{scope}.warpforth", **fields}


def _captures(*scopes: str) -> Rule:
    return {str(number): _named(scope) for number, scope in enumerate(scopes, 1)}


def grammar() -> str:
    """The grammar, as JSON."""
    line_comment = _named("comment.line.backslash", match=r"(?<!\S)\\(?!\S).*")
    comment = _named("comment.block", begin=_word(r"\("), end=r"\)")
    number = _named("constant.numeric", match=_word(_NUMBER))
    local_names: Rule = {
        "begin": _word(r"\{:?"),
        "end": _word(r":?\}") + "|$",
        "captures": {"0": _named("storage.type")},
        "patterns": [
            line_comment,
            comment,
            _named("comment.block", match=_word("--") + r".*?(?=\s:?\}|$)"),
            _named("variable.other.local", match=r"\S+"),
        ],
    }
    words = [
        number,
        {
            "match": rf"({_word(control.CONSTANT.name)})\s+(?!\(|\\[!\s]|\\$)(\S+)",
            "captures": _captures("storage.type", "variable.other.constant"),
        },
        *(
            _named(
                _SCOPES.get(group, f"keyword.other.{group.replace(' ', '-')}"),
                match=_word(_one_of(word.name for word in members)),
            )
            for group, members in GROUPS.items()
        ),
        {
            "match": _word(rf"(\S+?)({_one_of(arrays.SUFFIXES)})"),
            "captures": _captures("variable.other.constant", "keyword.other.typed-arrays"),
        },
    ]
    # In a directive, a `(` comment ends with its line.
    inline_comment = _named("comment.block", match=_word(r"\(") + r"[^)]*\)?")
    code: list[Rule] = [inline_comment, {"include": "#words"}]
    element_type = _named("support.type", match=r"(?<!\S)[^\s\[\]]+")
    dimensions: Rule = {
        "begin": r"\[",
        "end": r"\]|$|(?=\s(?:--|\\)(?!\S))",
        "patterns": [
            _named("constant.numeric", match=rf"(?i:{_NUMBER})(?![^\s,\]])"),
            _named("variable.other.constant", match=r"[^\s,\]]+"),
        ],
    }

    def directive(keywords: Iterable[str], name_scope: str | None, *arguments: Rule) -> Rule:
        """The rule for a `\\!` line. `name_scope` is the scope of the name after the keyword, if it takes one."""
        name = r"(?:\s+(?!(?:--|\\)(?!\S))(\S+))?" if name_scope else ""
        return _named(
            "meta.directive",
            begin=rf"(?<!\S)(\\!\s*(?i:{_one_of(keywords)})(?!\S)){name}",
            beginCaptures=_captures("keyword.control.directive", *filter(None, [name_scope])),
            end="$",
            patterns=[_named("comment.line.documentation", match=r"(?<=\s)(?:--|\\)(?!\S).*"), *arguments],
        )

    def keywords(names: Iterable[str]) -> Rule:
        return _named("keyword.control", match=_word(_one_of(names)))

    name, path = "variable.other.constant", _named("string.quoted.double", match=r'"[^"]*"?')
    forms: dict[tuple[str, ...], tuple[str | None, list[Rule]]] = {
        ("kernel",): ("entity.name.namespace", []),
        ("precision",): (None, [_named("support.type", match=_word(_one_of(dtypes.ELEMENTS))), keywords(["fast"])]),
        ("include",): (None, [path, _named("entity.name.namespace", match=r"\S+")]),
        ("const",): (name, code),
        ("type",): ("entity.name.type", [element_type]),
        ("hook",): ("entity.name.function", [{"include": "#locals"}, *code]),
        ("param", "shared", "private"): (name, [inline_comment, dimensions, element_type]),
        ("assert", "grid", "block"): (None, [keywords(["fixed"]), *code]),
        ("input", "expect"): (name, [keywords(PATTERNS), number]),
    }
    assert {key for keys in forms for key in keys} == SYNTAX.keys(), "every directive needs a form"
    rules = [
        *(directive(keys, name_scope, *arguments) for keys, (name_scope, arguments) in forms.items()),
        line_comment,
        comment,
        {"match": r"(?<!\S)(:)\s*(?![(}])(\S+)", "captures": _captures("storage.type", "entity.name.function")},
        {"include": "#locals"},
        {"include": "#words"},
    ]
    heading = {"comment": "Made by scripts/grammar.py", "name": "WarpForth", "scopeName": "source.warpforth"}
    repository = {"locals": local_names, "words": {"patterns": words}}
    return json.dumps({**heading, "patterns": rules, "repository": repository}, indent=2) + "\n"


if __name__ == "__main__":
    PATH.write_text(grammar(), encoding="utf-8")
