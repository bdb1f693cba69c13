"""The one error that the example raises on purpose."""


class Refusal(Exception):
    """What the user asked for cannot be done. The message says why, and is all that they see."""
