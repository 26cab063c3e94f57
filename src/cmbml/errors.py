"""The error that users can act on."""


class InputError(ValueError):
    """A file, array or setting cannot be used. The message is one line, and names the cause."""
