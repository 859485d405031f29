"""The errors that users see."""


class WavefixError(Exception):
    """A fault that the user can put right. The message names the cause and, where it can, the remedy."""

    exit_status = 1


class SettingsError(WavefixError):
    """A fault that restarting cannot cure."""

    exit_status = 78  # EX_CONFIG, on which the systemd unit gives up
