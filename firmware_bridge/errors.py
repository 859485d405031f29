"""The one error that users see."""


class WavefixError(Exception):
    """A fault that the user can put right. The message names the cause and, where it can, the remedy."""

    exit_status = 1
