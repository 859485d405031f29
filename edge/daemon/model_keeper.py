"""Which model a node uses: the one in its file, unless the last one that worked does better.

A new model is tried beside the one in use, on the same signal. Its fixes are published once it has passed, or
meanwhile if the old one has none to give. A copy of the last model that worked is kept with the node's state, for
a start at which the file is damaged or wrong.
"""

import hashlib
import logging
import os
import shutil
import time
from collections import Counter
from collections.abc import Callable, Sequence
from pathlib import Path
from threading import Event

from edge.daemon.file_watch import FileWatch
from edge.fix import Fix
from edge.loading import load_model
from edge.model.file import Model
from edge.mqtt.event_store import store_path
from edge.mqtt.messages import RejectedModel
from edge.settings import Settings
from firmware_bridge.errors import WavefixError
from firmware_bridge.files import write_whole

_FIXES_TO_PASS = 5  # trusted ones, and at least half as many as the old model gave meanwhile
_FIXES_TO_FAIL = (
    25  # trusted ones from the old model, or only `_FIXES_TO_PASS` if the new one gives no fix at all
)
_QUIET_S = 1.5  # without a trusted fix from the old model, there is nothing to lose by taking the new one
_SECOND_CHANCE_S = 10.0  # without one for this long, a rejected model is tried again

log = logging.getLogger(__name__)


class ModelKeeper:
    """`model` is in use. `rival`, during a trial, is to be given the same signal and its fixes not published."""

    def __init__(self, settings: Settings, asked: Event, load: Callable[[Path], Model] = load_model) -> None:
        """asked: set, as by SIGHUP, to read the file whether or not it looks changed."""
        assert settings.model
        self._path, self._asked, self._load = settings.model, asked, load
        self._watch, self._copy = FileWatch(self._path), _path_of_copy(settings, self._path)
        self.rejected: RejectedModel | None = None
        self._proven = self._load_copy()  # the last model that worked
        self._file_is_damaged = False
        self._offered: Model | None = None  # the file's, until it is proven
        try:
            self.model = load(self._path)
        except WavefixError as error:
            if not self._proven:
                raise
            self.model = self._proven
            self._reject(None, str(error))
        if self._proven and self._proven.manifest.waveform != self.model.manifest.waveform:
            self._proven = None
        self._offer(self.model)

    @property
    def rival(self) -> Model | None:
        if self.model is self._offered:
            return self._proven
        return self._offered if self._on_trial else None

    def update(self, fixes: Sequence[Fix], rivals_fixes: Sequence[Fix]) -> None:
        """Take what `model` and `rival` have made of the latest signal, and look at the file."""
        if self._offered:
            new, old = (fixes, rivals_fixes) if self.model is self._offered else (rivals_fixes, fixes)
            self._judge(self._offered, new, old)
        if self._asked.is_set() or self._watch.has_changed():
            self._asked.clear()
            self._read_again()

    def _read_again(self) -> None:
        self._watch.take()
        try:
            model = self._load(self._path)
            if model.manifest.waveform != self.model.manifest.waveform:
                raise WavefixError(f"{self._path}: takes another kind of signal, which needs a restart.")
        except WavefixError as error:
            self._reject(None, str(error))
            return
        self.rejected, self._file_is_damaged = None, False
        if self.model is self._offered and model.digest == self.model.digest:
            return
        self._proven = self._proven or self.model  # at least it has been running
        self.model = self._proven
        self._offer(model)

    def _offer(self, model: Model) -> None:
        """Begin a trial, unless this is the model that is proven already."""
        self._score: Counter[str] = Counter()
        self._old_trusted_s = time.monotonic()
        if self._proven and self._proven.digest == model.digest:
            self.model, self._offered, self._on_trial = self._proven, None, False
        else:
            self._offered, self._on_trial = model, True

    def _judge(self, offered: Model, new: Sequence[Fix], old: Sequence[Fix]) -> None:
        """Count the fixes of both models, and end the trial if that decides it."""
        now_s, score = time.monotonic(), self._score
        if _trusted(old):
            self._old_trusted_s = now_s
        if not self._on_trial:
            if now_s - self._old_trusted_s > _SECOND_CHANCE_S:
                self._offer(offered)
            return
        score.update(new=len(new), new_trusted=_trusted(new), old_trusted=_trusted(old))
        if score["new_trusted"] >= max(_FIXES_TO_PASS, score["old_trusted"] / 2):
            self.model = self._proven = offered
            self._offered, self._on_trial = None, False
            log.info("Model %s works.", offered.id)
            if not self._file_is_damaged:
                self.rejected = None
                self._keep_copy()
        elif self._proven and score["old_trusted"] >= (_FIXES_TO_FAIL if score["new"] else _FIXES_TO_PASS):
            self.model, self._on_trial = self._proven, False
            self._reject(
                offered.id,
                f"{self._path}: cannot use what is being heard. It gave {score['new_trusted']} trusted fixes where "
                f"model {self._proven.id} gave {score['old_trusted']}. Is it for another site?",
            )
        elif not (score["old_trusted"] or self.rejected) and now_s - self._old_trusted_s > _QUIET_S:
            self.model = offered

    def _reject(self, model_id: str | None, reason: str) -> None:
        """model_id: None if the file could not be used at all."""
        self._file_is_damaged |= model_id is None
        log.error("Keeping model %s: %s", self.model.id, reason)
        self.rejected = RejectedModel(id=model_id, reason=reason)

    def _load_copy(self) -> Model | None:
        try:
            return self._load(self._copy) if os.path.exists(self._copy) else None  # noqa: PTH110  it never raises
        except WavefixError as error:
            log.warning("The copy of the last model that worked is of no use: %s", error)
            return None

    def _keep_copy(self) -> None:
        try:
            self._copy.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
            with write_whole(self._copy) as copy, self._path.open("rb") as original:
                shutil.copyfileobj(original, copy)
                if not self._watch.is_as_taken:
                    raise WavefixError(f"{self._path} has been replaced meanwhile.")
        except (OSError, WavefixError) as error:
            log.warning("No copy of model %s is kept for the next start: %s", self.model.id, error)


def _trusted(fixes: Sequence[Fix]) -> int:
    return sum(fix.quality != "unfamiliar" for fix in fixes)


def _path_of_copy(settings: Settings, model_file: Path) -> Path:
    """One for each node and model file, so that a node which is given another file by name never falls back."""
    key = f"{settings.node_topic} {model_file.absolute()}".encode(errors="replace")
    return store_path(settings).with_name(f"model-{hashlib.sha256(key).hexdigest()[:12]}.wavefix")
