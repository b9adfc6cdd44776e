"""The error for anything a user can put right."""


class BadInput(ValueError):
    """A scenario, option or file is wrong. The message names the file, the key and the fix."""
