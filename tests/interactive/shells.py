"""An IPython shell in the tests' own process."""

import atexit
import builtins
import re
import sys
from html.parser import HTMLParser

import pytest
from IPython.core.interactiveshell import InteractiveShell
from traitlets.config import Config

import warpforth as wf


def uncoloured(text):
    return re.sub(r"\x1b\[[0-9;]*m", "", text)


@pytest.fixture
def ipython(tmp_path, monkeypatch):
    """A fresh shell with the extension loaded, whose current folder is empty."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.delenv("NO_COLOR", raising=False)
    monkeypatch.setattr(wf.WarpForthError, "_render_traceback_", None, raising=False)  # so that it is removed after
    # The shell replaces `__main__`, and adds to the builtins.
    monkeypatch.setitem(sys.modules, "__main__", sys.modules["__main__"])
    names = set(vars(builtins))
    config = Config(HistoryManager={"enabled": False})
    shell = InteractiveShell.instance(config=config, ipython_dir=str(tmp_path), colors="neutral")
    shell.display_formatter.active_types = ["text/plain", "text/html"]
    shell.run_cell("%load_ext warpforth").raise_error()
    yield shell
    atexit.unregister(shell.atexit_operations)
    InteractiveShell.clear_instance()
    for name in set(vars(builtins)) - names:
        delattr(builtins, name)


class Page(HTMLParser):
    """What a browser would make of some HTML: its text, its elements, and the style of each piece of text."""

    def __init__(self, html):
        super().__init__()
        self.text, self.tags, self.styles, self._open = "", set(), {}, []
        self.feed(html)
        assert not self._open

    def handle_starttag(self, tag, attributes):
        self.tags.add(tag)
        self._open.append((tag, dict(attributes).get("style")))

    def handle_endtag(self, tag):
        assert self._open.pop()[0] == tag
        self.text += {"td": "|", "th": "|", "tr": "\n", "div": "\n", "pre": "\n"}.get(tag, "")

    def handle_data(self, data):
        self.text += data
        self.styles[data] = self._open[-1][1]
