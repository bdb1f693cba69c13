"""Reads lines from a terminal, with editing, history and completion."""

import threading
from collections.abc import Callable, Iterator
from contextlib import suppress
from pathlib import Path

import platformdirs
from prompt_toolkit import PromptSession
from prompt_toolkit.completion import CompleteEvent, Completer, Completion, PathCompleter
from prompt_toolkit.document import Document
from prompt_toolkit.history import FileHistory, History, InMemoryHistory
from prompt_toolkit.output import create_output
from prompt_toolkit.output.vt100 import Vt100_Output

from warpforth.frontend.program import includes
from warpforth.interactive.repl import descriptions
from warpforth.interactive.repl.session import Session


class WordCompleter(Completer):
    """Completes a word, with each candidate's effect beside it, or a file after `INCLUDE`."""

    def __init__(self, session: Session) -> None:
        self._session = session

    def get_completions(self, document: Document, complete_event: CompleteEvent) -> Iterator[Completion]:
        start = document.get_word_before_cursor(WORD=True)
        if document.text_before_cursor.removesuffix(start).casefold().split()[-1:] == ["include"]:
            for name in includes.standard_names():
                if name.startswith(start.casefold()):
                    yield Completion(name, -len(start), display_meta="standard library")
            yield from PathCompleter().get_completions(Document(start.removeprefix('"')), complete_event)
        else:
            for name, effect in descriptions.candidates(self._session.dictionary, start):
                yield Completion(name, -len(start), display_meta=effect)


def line_reader(session: Session) -> Callable[[], str]:
    """Makes the function that prompts for a line, and raises `EOFError` at Ctrl-D or `KeyboardInterrupt` at Ctrl-C."""
    output = create_output()
    if isinstance(output, Vt100_Output):
        output.enable_cpr = False  # where a terminal does not say where its cursor is, each line would wait a second
    prompts: PromptSession[str] = PromptSession(
        history=_history(), completer=WordCompleter(session), complete_while_typing=False, output=output
    )

    # Loading LLVM takes several times as long as any line, so it is done while the user types the first.
    threading.Thread(target=Session().enter, args=["1e FSIN"]).start()

    def read() -> str:
        prompt = f"{session.lanes} lanes> " if session.lanes > 1 else "> "
        return prompts.prompt("| ".rjust(len(prompt)) if session.is_continuing else prompt)

    return read


def _history() -> History:
    """The lines of earlier sessions too, if there is somewhere to keep them."""
    path = Path(platformdirs.user_state_dir("warpforth", appauthor=False), "history")
    with suppress(OSError):
        path.parent.mkdir(parents=True, exist_ok=True)
        path.open("ab").close()
        return FileHistory(path)
    return InMemoryHistory()
