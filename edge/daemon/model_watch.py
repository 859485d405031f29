"""Taking a new model without a restart."""

import logging
import time
from collections.abc import Callable
from pathlib import Path
from threading import Event

from edge.model.file import Model, load_model
from firmware_bridge.errors import WavefixError
from firmware_bridge.files import file_stamp

_CHECK_S = 1.0

log = logging.getLogger(__name__)


class ModelWatch:
    def __init__(self, path: Path, asked: Event, load: Callable[[Path], Model] = load_model) -> None:
        """asked: set, as by SIGHUP, to load the file whether or not it looks changed."""
        self._path, self._asked, self._load = path, asked, load
        self._tried = self._seen = file_stamp(self._path)
        self._checked_s = time.monotonic()
        self.model = load(path)

    def changed(self) -> bool:
        """Whether `model` has just been replaced. A bad file is logged once, and the old model stays."""
        if not self._asked.is_set() and not self._has_settled_anew():
            return False
        self._asked.clear()
        self._tried = file_stamp(self._path)
        try:
            model = self._load(self._path)
            if model.manifest.waveform != self.model.manifest.waveform:
                raise WavefixError(f"{self._path}: takes another kind of signal, which needs a restart.")
        except WavefixError as error:
            log.error("Keeping model %s: %s", self.model.id, error)
            return False
        old, self.model = self.model, model
        log.info("Model %s is loaded.", model.id)
        return model.id != old.id

    def _has_settled_anew(self) -> bool:
        """A copy in progress is left alone until it has looked the same twice."""
        if time.monotonic() - self._checked_s < _CHECK_S:
            return False
        self._checked_s = time.monotonic()
        before, self._seen = self._seen, file_stamp(self._path)
        return before == self._seen != self._tried
