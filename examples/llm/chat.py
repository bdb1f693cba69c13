"""Applies a model's chat template. The template is untrusted code, so it runs in Jinja's sandbox."""

import json
import re
import time
from collections.abc import Mapping
from typing import NoReturn

from jinja2 import TemplateError
from jinja2.sandbox import ImmutableSandboxedEnvironment

from errors import UserError

# Transformers' own tag, which marks the answers for training and changes no text.
_GENERATION_TAG = re.compile(r"(\{%[-+]?\s*(?:end)?)generation(?=\s*[-+]?%\})")


def wrap(prompt: str, template: str | None, named_tokens: Mapping[str, str]) -> str:
    """The text of a conversation in which the user has said `prompt`, and the answer is about to start."""
    if not template:
        raise UserError("--chat needs a chat template, and this tokenizer has none: name another with --tokenizer")
    environment = ImmutableSandboxedEnvironment(
        trim_blocks=True, lstrip_blocks=True, extensions=["jinja2.ext.loopcontrols"]
    )
    environment.globals.update(raise_exception=_fail, strftime_now=time.strftime)
    environment.filters["tojson"] = lambda value, **options: json.dumps(value, **{"ensure_ascii": False, **options})
    try:
        return environment.from_string(_GENERATION_TAG.sub(r"\1with", template)).render(
            messages=[{"role": "user", "content": prompt}],
            add_generation_prompt=True,
            tools=None,
            documents=None,
            **named_tokens,
        )
    except Exception as error:  # a template can raise whatever an expression can
        raise UserError(f"the model's chat template failed: {error}") from None


def _fail(message: str) -> NoReturn:
    raise TemplateError(message)
