"""Reads the directives that bear on what a kernel computes. The caller of the evaluator gives the launch."""

import re
from dataclasses import dataclass, field

from tests.oracle.elements import ELEMENTS, Element

DIRECTIVE = re.compile(r"^[ \t]*\\![ \t]*(\S+)[ \t]+(\S+)(.*)", re.MULTILINE)
COMMENT = re.compile(r" \( [^)]*\)| (?:--|\\) .*")
TYPE = re.compile(r"([^\[]+)(?:\[(.*)\])?")


@dataclass
class Declaration:
    name: str
    storage: str  # PARAM, SHARED or PRIVATE
    element: Element
    dimensions: list[str] | None  # none for a scalar


@dataclass
class Header:
    declarations: list[Declaration] = field(default_factory=list)
    constants: dict[str, str] = field(default_factory=dict)
    hooks: dict[str, str] = field(default_factory=dict)
    is_single: bool = False  # under `precision f32`


def read_header(text: str) -> Header:
    header, types = Header(), dict(ELEMENTS)
    for directive, name, commented in DIRECTIVE.findall(text):
        rest = COMMENT.sub("", commented).strip()
        match directive:
            case "PRECISION":
                header.is_single = name == "F32"
            case "CONST":
                header.constants[name] = rest
            case "HOOK":
                header.hooks[name] = rest
            case "TYPE":
                types[name] = types[rest]
            case "PARAM" | "SHARED" | "PRIVATE":
                element, listed = TYPE.fullmatch(rest).groups(None if directive == "PARAM" else "1")
                dimensions = None if listed is None else listed.split(",")
                header.declarations.append(Declaration(name, directive, types[element], dimensions))
    return header
