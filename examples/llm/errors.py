"""The one error that the example raises on purpose."""


class UserError(Exception):
    """What the user asked for cannot be done. The message says why, and is shown without a traceback."""
