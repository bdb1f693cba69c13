"""Counts work against a limit, so that a short source cannot take unbounded time to check."""


class ExhaustedError(Exception):
    """A `Meter` has passed its limit."""


class Meter:
    """A running total of work, with a limit."""

    def __init__(self, limit: float) -> None:
        self.limit = limit
        self.spent = 0
        self.credit = 0  # work that may still be done without counting

    @property
    def is_exhausted(self) -> bool:
        return self.spent > self.limit

    def add(self, amount: int) -> None:
        """Records work that is already done. The caller tests `is_exhausted`."""
        self.credit -= amount
        if self.credit < 0:
            self.spent -= self.credit
            self.credit = 0

    def spend(self, amount: int) -> None:
        """Records work that is under way, and raises `ExhaustedError` to stop it once the limit is passed."""
        self.add(amount)
        if self.spent > self.limit:
            raise ExhaustedError
