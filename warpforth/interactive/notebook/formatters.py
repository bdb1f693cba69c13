"""Registers the displays with a shell. It goes by the classes' names, and loads the rest at the first display."""

from typing import Any

# Each class, and whether its plain text is other than its `repr`.
_DISPLAYED = {
    "warpforth.DeviceArray": True,
    "warpforth.diagnostics.diagnostic.Diagnostic": True,
    "warpforth.harness.tuning.kernel.TunedKernel": True,
    "warpforth.runtime.findings.Counts": True,
    "warpforth.runtime.findings.Finding": True,
    "warpforth.runtime.kernel.Kernel": False,
    "warpforth.runtime.results.LaunchResult": True,
}


def register(shell: Any) -> None:
    """Has a shell display WarpForth's values, and lists of them. A formatter that the user has given stays."""
    html, plain = (shell.display_formatter.formatters[each] for each in ("text/html", "text/plain"))
    for name, has_text in _DISPLAYED.items():
        if name not in html:
            html.for_type(name, _as_html)
        if has_text and name not in plain:
            plain.for_type(name, _as_text)
    if not isinstance(earlier := html.for_type(list), _ListFormatter):
        html.for_type(list, _ListFormatter(earlier))


def _as_html(value: object) -> str | None:
    from warpforth.interactive.notebook import displays

    return displays.as_html(value)


def _as_text(value: object, printer: Any, is_cycle: bool) -> None:
    from warpforth.interactive.notebook import displays

    first, *rest = displays.as_text(value).split("\n")
    printer.text(first)
    for line in rest:
        printer.break_()  # which keeps the indent of a list around it
        printer.text(line)


class _ListFormatter:
    """Displays the plain lists that `check`, `findings` and `trials` give, and leaves any other list as it was."""

    def __init__(self, earlier: Any) -> None:
        self._earlier = earlier

    def __call__(self, items: list[object]) -> object:
        from IPython.utils.dir2 import get_real_method

        is_ours = type(items) is list and items and str(type(items[0]).__module__).startswith("warpforth.")
        if is_ours and (html := _as_html(items)):
            return html
        if self._earlier:
            return self._earlier(items)
        # A formatter for a class hides its subclasses' own methods.
        method = get_real_method(items, "_repr_html_")
        return method and method()
