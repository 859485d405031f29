"""The one path from packets to fixes, for files and live devices alike."""

from collections import Counter
from collections.abc import Iterator, Mapping
from pathlib import Path

import numpy as np

from edge.features.links import UNKNOWN_SENDER
from edge.features.windows import DEFAULT_INTERVAL_S, IndependentWindower, TrackedWindower, Windows
from edge.fix import Fix
from edge.fixer import Fixer
from edge.inputs import open_capture
from edge.model.file import Model
from edge.stopwatch import Stopwatch
from edge.tracking.rhythm import Rhythm
from edge.tracking.target_tracker import TargetTracker
from firmware_bridge.errors import WavefixError
from firmware_bridge.live.replay import Playable
from firmware_bridge.packets import Batch


class NoFitError(WavefixError):
    """A capture holds nothing that the model can locate."""


class Locator:
    def __init__(
        self,
        model: Model,
        *,
        track: bool = True,
        interval_s: float = DEFAULT_INTERVAL_S,
        aliases: Mapping[str, str] | None = None,
        stopwatch: Stopwatch | None = None,
        with_channels: bool = False,
    ) -> None:
        """with_channels: whether `fixer.latest_channels` will be asked."""
        self._model, self._track, self._interval_s = model, track, interval_s
        self._preprocessor = model.preprocessor(aliases, for_channels=with_channels)
        self.table, self.fixer = self._preprocessor.table, Fixer(model, stopwatch)
        self.rhythm = Rhythm(model.manifest.lost_after_s, interval_s if track else 0)
        self.lacks_senders = False  # whether the latest window heard too few of them for any fix
        self.start_afresh()

    def start_afresh(self) -> None:
        """Forget the open window, the track and the zone, as after the target was lost."""
        self.windower = (
            TrackedWindower(self._preprocessor, np.array(self._model.manifest.hold_s), self._interval_s)
            if self._track
            else IndependentWindower(self._preprocessor)
        )
        self._follower = TargetTracker(self._model.zones, self.rhythm)

    def add(self, batch: Batch) -> list[Fix]:
        return self._fixes(self.windower.add(batch))

    def flush(self) -> list[Fix]:
        return self._fixes(self.windower.flush())

    def locate(self, path: Path) -> Iterator[Fix]:
        return self.locate_capture(open_capture(path, self._model.manifest.waveform), path)

    def locate_capture(self, capture: Playable, path: Path) -> Iterator[Fix]:
        """All of a capture's fixes. It is an error, which names `path`, if there is none."""
        located = False
        for windows in self.windower.cut(capture):
            for fix in self._fixes(windows):
                located = True
                yield fix
        if not located:
            raise self._no_fit(capture, path)

    def check_fit(self, path: Path) -> None:
        """Raise what `locate` would, reading only as far as the first window that gives a fix."""
        next(self.locate(path))

    def _no_fit(self, capture: Playable, path: Path) -> NoFitError:
        return NoFitError(f"{path}: does not fit the model: {self.why_no_fix(capture.skipped)}.")

    def why_no_fix(self, skipped: Counter[str]) -> str:
        """skipped: what the input itself left out, by reason."""
        if self.lacks_senders:
            return f"it needs packets from all of {', '.join(self.table.senders)} together"
        if self._model.manifest.frontend == "tags" and self.table.unused.keys() == {UNKNOWN_SENDER}:
            return "the model is for tags that boards hear. Run each board with --tag, and the model on their broker"
        if skipped and not self.table.unused.total():
            return f"nothing in it is usable ({skipped.most_common(1)[0][0]})"
        return self.table.why_nothing_fits()

    def _fixes(self, windows: Windows | None) -> list[Fix]:
        self.fixer.stopwatch.lap("moments")
        if windows is None:
            return []
        answered, fixes = self.fixer(windows.moments, windows.end_s, with_zones=not self._track)
        self.lacks_senders = not fixes
        if not self._track:
            for fix in fixes:
                self.rhythm.note(fix.time_s)
            return fixes
        followed = [
            self._follower.follow(fix, windows.age_s[window])
            for window, fix in zip(answered, fixes, strict=True)
        ]
        self.fixer.stopwatch.lap("tracking")
        return followed
