"""What the reference evaluator raises."""


class Fault(Exception):
    """A program that has no defined result. `code` says why, as in `out-of-bounds`."""

    def __init__(self, code: str, detail: str = "") -> None:
        super().__init__(f"{code}: {detail}" if detail else code)
        self.code = code
