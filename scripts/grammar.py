"""Writes the VS Code extension's TextMate grammar from the vocabulary and the directives' syntax."""

import json
import re
from collections.abc import Iterable, Sequence
from pathlib import Path

from warpforth.frontend.header.syntax import SYNTAX, Form, Syntax
from warpforth.words import GROUPS, arrays, data

PATH = Path(__file__).resolve().parents[1] / "vscode-extension/syntaxes/warpforth.tmLanguage.json"
_SCOPES = {"control": "keyword.control", "definitions": "storage.type"}
_NAME_SCOPES = {
    Form.BLOCK_TILE_NAME: "variable.other.constant",
    Form.KERNEL_NAME: "entity.name.namespace",
    **dict.fromkeys((Form.TYPE_NAME, Form.RECORD_NAME), "entity.name.type"),
    Form.WORD_NAME: "entity.name.function",
    **dict.fromkeys((Form.CONSTANT_NAME, Form.STORAGE_NAME, Form.PARAM, Form.ARRAY_PARAM), "variable.other.constant"),
}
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
        _named("string.quoted.double", match=r'(?<!\S)(?:[sS.]|(?i:assert))" [^"]*"'),
        number,
        {
            "match": rf"({_word(_one_of(word.name for word in data.DEFINERS.values()))})\s+(?!\(|\\[!\s]|\\$)(\S+)",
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
        {
            "match": _word(r"([a-z_][^\s.]*)\.([a-z_][^\s.]*)"),
            "captures": _captures("entity.name.type", "variable.other.property"),
        },
    ]
    # In a directive, a `(` comment ends with its line.
    inline_comment = _named("comment.block", match=_word(r"\(") + r"[^)]*\)?")
    code: list[Rule] = [inline_comment, {"include": "#words"}]
    element_type = _named("support.type", match=r"(?<!\S)[^\s\[\]]+")
    integer_words = (word.name for word in GROUPS["integer"])
    dimensions: Rule = {
        "begin": r"\[",
        "end": r"\]|$|(?=\s(?:--|\\)(?!\S))",
        "patterns": [
            _named("keyword.operator", match=r"(?<=\[)\*(?=[^\s,\]])"),
            _named("constant.numeric", match=rf"(?i:{_NUMBER})(?![^\s,\]])"),
            _named("keyword.other.integer", match=rf"(?<=\s)(?i:{_one_of(integer_words)})(?![^\s,\]])"),
            _named("variable.other.constant", match=r"[^\s,\]]+"),
        ],
    }

    field: Rule = {
        "match": r"([^\s\[]+)\s+(?!(?:--|\\|\()(?!\S))([^\s\[\]]+)",
        "captures": _captures("variable.other.property", "support.type"),
    }
    path = _named("string.quoted.double", match=r'"[^"]*"?')
    override: Rule = {
        "match": r'(?<=\s)([^\s="]+)(=)("[^"]*"?|[^\s"]*)',
        "captures": _captures("variable.other.constant", "keyword.operator") | {"3": {"patterns": code}},
    }
    string = _named(
        "string.quoted.double",
        begin=r'(?<!\S)"',
        end=r'"|$',
        patterns=[_named("constant.character.escape", match=r'\\(?:x\h\h|[\\"nrt0])')],
    )
    file = _named("string.other.path", match=r'(?<!\S)@(?:"[^"]*"?|\S*)')
    documentation = _named("comment.line.documentation", match=r"(?<=\s)(?:--|\\)(?!\S).*")
    # The rules within an argument that takes the rest of its line.
    rules_by_form: dict[Form, list[Rule]] = {
        Form.ELEMENT_TYPE: [inline_comment, element_type],
        Form.TYPE: [inline_comment, dimensions, element_type],
        Form.FIELDS: [inline_comment, dimensions, field, _named("variable.other.property", match=r"[^\s\[]+")],
        Form.CONSTANT_EXPRESSION: code,
        Form.EXPRESSION: code,
        Form.ROLES: [inline_comment, number, _named("variable.other.constant", match=r"\S+")],
        Form.CODE: [{"include": "#locals"}, *code],
        Form.LIBRARY: [override, path, _named("entity.name.namespace", match=r"\S+")],
        Form.VALUES: [inline_comment, file, string, number],
    }

    def keywords(names: Sequence[str]) -> list[Rule]:
        return [_named("keyword.control", match=_word(_one_of(names)))] if names else []

    def directive(key: str, syntax: Syntax) -> Rule:
        """The rule for a `\\!` line. The names that start its arguments are matched with its keyword."""
        scopes = [_NAME_SCOPES[each.form] for each in syntax.arguments if each.form in _NAME_SCOPES]
        last = syntax.arguments[-1]
        rest = [] if last.form in _NAME_SCOPES else [*rules_by_form[last.form], *keywords(last.keywords)]
        return _named(
            "meta.directive",
            begin=rf"(?<!\S)(\\!\s*(?i:{re.escape(key)})(?!\S))" + r"(?:\s+(?!(?:--|\\)(?!\S))(\S+))?" * len(scopes),
            beginCaptures=_captures("keyword.control.directive", *scopes),
            end="$",
            patterns=[documentation, *keywords(syntax.modifiers), *rest],
        )

    ptx = _named(
        "meta.inline-ptx",
        begin=r"(?<!\S)\\!\s*(?i:ptx(?:\s+sm_\S*)?)(?:\s+\d+\.\d+)?(?!\S)",
        beginCaptures={"0": _named("keyword.control.directive")},
        end="$",
        contentName="string.unquoted.ptx.warpforth",
        patterns=[line_comment, _named("comment.line", match="//.*"), _named("variable.other", match=r"%[\w$]+")],
    )
    rules = [
        ptx,
        *(directive(key, syntax) for key, syntax in SYNTAX.items()),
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
