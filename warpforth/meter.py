"""Counts work against a limit, so that a short source cannot cost without bound."""


class ExhaustedError(Exception):
    pass


class Meter:
    def __init__(self, most: float) -> None:
        self.most = most
        self.spent = 0
        self.credit = 0  # work that is free, and is used first

    @property
    def is_exhausted(self) -> bool:
        return self.spent > self.most

    def add(self, amount: int) -> None:
        self.credit -= amount
        if self.credit < 0:
            self.spent -= self.credit
            self.credit = 0

    def spend(self, amount: int) -> None:
        """Adds work that is under way, and stops it by `ExhaustedError` past the limit."""
        self.add(amount)
        if self.spent > self.most:
            raise ExhaustedError
