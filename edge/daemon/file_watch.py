"""Noticing that a file has been replaced."""

import time
from pathlib import Path

from firmware_bridge.files import file_stamp

_CHECK_S = 1.0


class FileWatch:
    def __init__(self, path: Path) -> None:
        self._path = path
        self._taken = self._seen = file_stamp(path)
        self._checked_s = time.monotonic()

    @property
    def is_as_taken(self) -> bool:
        return file_stamp(self._path) == self._taken

    def take(self) -> None:
        """Note the file as it is now, before reading it."""
        self._taken = file_stamp(self._path)

    def has_changed(self) -> bool:
        """Since it was last taken. A copy in progress is left alone until it has looked the same twice."""
        if time.monotonic() - self._checked_s < _CHECK_S:
            return False
        self._checked_s = time.monotonic()
        before, self._seen = self._seen, file_stamp(self._path)
        return before == self._seen != self._taken
