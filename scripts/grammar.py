"""Writes the VS Code extension's TextMate grammar from the vocabulary."""

import json
import re
from collections.abc import Iterable
from pathlib import Path

from warpforth import dtypes
from warpforth.frontend.directives import SYNTAX
from warpforth.frontend.samples import PATTERNS
from warpforth.words import GROUPS

PATH = Path(__file__).resolve().parents[1] / "vscode-extension/syntaxes/warpforth.tmLanguage.json"
_SCOPES = {"control": "keyword.control", "definitions": "storage.type"}
_NUMBER = r"[+-]?(?:(?:\$|0x)-?\h+|%-?[01]+|#-?\d+|(?:\d+\.?\d*|\.\d+)(?:e[+-]?\d*)?)|'\S'"

Rule = dict[str, object]


def _word(pattern: str) -> str:
    return rf"(?<!\S)(?i:{pattern})(?!\S)"


def _one_of(names: Iterable[str]) -> str:
    return "|".join(map(re.escape, names))


def _named(scope: str, **fields: object) -> Rule:
    return {"name": f"{scope}.warpforth", **fields}


def _captures(*scopes: str) -> Rule:
    return {str(number): _named(scope) for number, scope in enumerate(scopes, 1)}


def grammar() -> str:
    line_comment = _named("comment.line.backslash", match=r"(?<!\S)\\(?!\S).*")
    comment = _named("comment.block", begin=_word(r"\("), end=r"\)")
    words = [
        _named("constant.numeric", match=_word(_NUMBER)),
        *(
            _named(_SCOPES.get(group, f"keyword.other.{group}"), match=_word(_one_of(word.name for word in members)))
            for group, members in GROUPS.items()
        ),
    ]

    def directive(keywords: Iterable[str], name_scope: str | None, *arguments: Rule) -> Rule:
        name = r"(?:\s+(?!(?:--|\\)(?!\S))(\S+))?" if name_scope else ""
        return _named(
            "meta.directive",
            begin=rf"(?<!\S)(\\!\s*(?i:{_one_of(keywords)})(?!\S)){name}",
            beginCaptures=_captures("keyword.control.directive", *filter(None, [name_scope])),
            end="$",
            patterns=[_named("comment.line.documentation", match=r"(?<=\s)(?:--|\\)(?!\S).*"), *arguments],
        )

    named = [key for key, syntax in SYNTAX.items() if syntax.arguments[0] == "NAME" and key != "kernel"]
    rules = [
        directive(["kernel"], "entity.name.namespace"),
        directive(
            named,
            "variable.other.constant",
            _named("support.type", match=rf"(?<!\S)(?i:{_one_of(dtypes.ELEMENTS)})\b"),
            _named("constant.numeric", match=r"(?<=\[)\d+(?=\])"),
            _named("keyword.control", match=_word(_one_of(PATTERNS))),
            words[0],
        ),
        directive(
            [key for key in SYNTAX if key not in ("kernel", *named)],
            None,
            _named("keyword.control", match=_word("fixed")),
            *words,
        ),
        line_comment,
        comment,
        {"match": r"(?<!\S)(:)\s*(?![(}])(\S+)", "captures": _captures("storage.type", "entity.name.function")},
        {
            "begin": _word(r"\{:?"),
            "end": _word(r":?\}") + "|$",
            "captures": {"0": _named("storage.type")},
            "patterns": [
                line_comment,
                comment,
                _named("comment.block", match=_word("--") + r".*?(?=\s:?\}|$)"),
                _named("variable.other.local", match=r"\S+"),
            ],
        },
        *words,
    ]
    heading = {"comment": "Made by scripts/grammar.py", "name": "WarpForth", "scopeName": "source.warpforth"}
    return json.dumps({**heading, "patterns": rules}, indent=2) + "\n"


if __name__ == "__main__":
    PATH.write_text(grammar(), encoding="utf-8")
