"""The one error that users are meant to see."""


class UsageError(Exception):
    """A bad option, a bad file or an empty selection. The command prints it and exits with 2."""
