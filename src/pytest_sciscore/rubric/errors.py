"""The error that is the user's to mend."""


class UserError(Exception):
    """Bad input. The text names the file, the cause and the remedy, and needs no traceback."""
