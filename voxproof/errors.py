"""The one exception that means "the user can mend this"."""


class VoxproofError(Exception):
    """Bad input, a bad setting or a missing tool. The message is one line that names the cause."""
