"""The error for anything a user can put right."""


class BadInput(ValueError):
    """A scenario, option or file is wrong. The message names the file, the key and the fix."""


def printable(text: str) -> str:
    """A user's text, cut short and with control characters escaped, for use in a message."""
    return repr(text[:200])[1:-1]
