"""Writes the VS Code extension's types for the language server's commands, from the server's own."""

import json
import textwrap
import types
import typing
from pathlib import Path
from typing import Any

from warpforth_lsp import command_types

PATH = Path(__file__).resolve().parents[1] / "vscode-extension/src/commandTypes.ts"
_PRIMITIVES = {
    bool: "boolean",
    int: "number",
    float: "number",
    str: "string",
    object: "unknown",
    types.NoneType: "null",
}
_WIDTH = 120


def typescript() -> str:
    """The text of the file."""
    records = [each for each in vars(command_types).values() if typing.is_typeddict(each)]
    commands = [
        f"  {json.dumps(name)}: {{ argument: {argument.__name__}; result: {result.__name__} }};\n"
        for name, (argument, result) in command_types.COMMANDS.items()
    ]
    declarations = [
        "/** Made by scripts/command_types.py, from lsp/warpforth_lsp/command_types.py. */\n",
        f"export type Value = {_union(command_types.Value)};\n",
        *map(_declaration, records),
        f"export interface Commands {{\n{''.join(commands)}}}\n",
    ]
    return "\n".join(declarations)


def _declaration(record: Any) -> str:
    comment = ""
    if record.__doc__:
        lines = textwrap.wrap(" ".join(record.__doc__.split()), _WIDTH - len("/**  */"))
        comment = "/** " + "\n * ".join(lines) + " */\n"
    fields = [
        f"  {name}{'' if name in record.__required_keys__ else '?'}: {_spelling(hint)};\n"
        for name, hint in typing.get_type_hints(record).items()
    ]
    if not fields:
        return f"{comment}export type {record.__name__} = Record<string, never>;\n"
    return f"{comment}export interface {record.__name__} {{\n{''.join(fields)}}}\n"


def _spelling(hint: Any) -> str:
    origin, arguments = typing.get_origin(hint), typing.get_args(hint)
    if hint == command_types.Value:
        return "Value"
    if origin in (typing.Union, types.UnionType):
        return _union(hint)
    if origin is typing.Literal:
        return " | ".join(map(json.dumps, arguments))
    if origin is list:
        element = _spelling(arguments[0])
        return f"({element})[]" if " | " in element else f"{element}[]"
    if origin is dict:
        return f"Record<{', '.join(map(_spelling, arguments))}>"
    return str(hint.__name__) if typing.is_typeddict(hint) else _PRIMITIVES[hint]


def _union(hint: Any) -> str:
    return " | ".join(dict.fromkeys(map(_spelling, typing.get_args(hint))))


if __name__ == "__main__":
    PATH.write_text(typescript(), encoding="utf-8")
