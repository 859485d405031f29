"""The one path from packets to fixes, for files and live devices alike."""

from collections import Counter
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Literal

import numpy as np

from edge.arrays import Flags, Floats
from edge.frontends.base import FrontEnd, LinkAmplitudes
from edge.inputs import open_capture
from edge.model.file import Model
from edge.preprocess.moments import Moments
from edge.preprocess.windows import DEFAULT_INTERVAL_S, IndependentWindower, TrackedWindower, Windows
from edge.tracking.tracker import Tracker
from edge.tracking.zones import ZoneKeeper, ZoneMap
from firmware_bridge.errors import WavefixError
from firmware_bridge.packets import Batch

Quality = Literal["good", "degraded", "unfamiliar"]

_JITTER_PER_RADIUS = 0.35  # the deviation per axis that differs from one fix to the next
# A moving receiver crosses many fades a second, so its track averages out errors that a still one keeps.
_WALKING_GAIN = 0.35
_UNFAMILIAR_DOUBT = 2.0  # the track gives an unfamiliar fix this many times the usual deviation


class NoFitError(WavefixError):
    """A capture holds nothing that the model can locate."""


@dataclass(frozen=True)
class Fix:
    time_s: float  # the capture's clock at the window's end
    x_m: float
    y_m: float
    radius_m: float
    zone: str | None
    quality: Quality
    missing: tuple[str, ...]  # senders that the survey heard around here, and this window did not


class Locator:
    def __init__(
        self,
        model: Model,
        *,
        track: bool = True,
        interval_s: float = DEFAULT_INTERVAL_S,
        aliases: Mapping[str, str] | None = None,
    ) -> None:
        self.model = model
        preprocessor = model.preprocessor(aliases)
        self.table = preprocessor.table
        hold_s = np.array(model.manifest.hold_s)
        self.windower = (
            TrackedWindower(preprocessor, hold_s, interval_s) if track else IndependentWindower(preprocessor)
        )
        self._track = track
        self._estimator = model.estimator()
        self._zone_map = ZoneMap(model.manifest.zones)
        self._links_of_sender = self.table.sender_of_link[:, None] == np.arange(len(self.table.senders))
        self._senders_around = model.covered @ self._links_of_sender
        self._last_s = -np.inf
        self.start_afresh()

    def start_afresh(self) -> None:
        """Forget the track and the zone, as after the target was lost."""
        self._tracker, self._zone_keeper = Tracker(), ZoneKeeper(self._zone_map)

    def add(self, batch: Batch) -> list[Fix]:
        return self._fixes(self.windower.add(batch))

    def flush(self) -> list[Fix]:
        return self._fixes(self.windower.flush())

    def locate(self, path: Path) -> Iterator[Fix]:
        """All of a capture's fixes. It is an error if there is none."""
        capture, located = open_capture(path, self.model.manifest.waveform), False
        for windows in self.windower.cut(capture):
            for fix in self._fixes(windows):
                located = True
                yield fix
        if not located:
            raise NoFitError(f"{path}: does not fit the model: {self.why_no_fix(capture.skipped)}.")

    def why_no_fix(self, skipped: Counter[str]) -> str:
        """skipped: what the input itself left out, by reason."""
        if self.table.used:
            return f"it needs packets from all of {', '.join(self.table.senders)} together"
        if skipped and not self.table.unused.total():
            return f"nothing in it is usable ({skipped.most_common(1)[0][0]})"
        return self.table.why_nothing_fits()

    def latest_channels(self) -> list[LinkAmplitudes]:
        """What the channel head makes of the window of the latest fix."""
        return self._channel_front_end.amplitudes(self._latest[-1:], self.model.network)

    @cached_property
    def _channel_front_end(self) -> FrontEnd:
        return (
            self.model.front_end()
        )  # its own, so that asking for channels draws no noise from the positions'

    def _fixes(self, windows: Windows | None) -> list[Fix]:
        if windows is None:
            return []
        answerable = np.flatnonzero(self._estimator.front_end.answerable(windows.moments))
        if not len(answerable):
            return []
        moments = windows.moments if len(answerable) == len(windows.end_s) else windows.moments[answerable]
        self._latest: Moments = moments
        estimates, calibration = self._estimator(moments), self.model.manifest.calibration
        radius_m = (estimates.spread_m * calibration.radius_per_spread).tolist()
        unfamiliar = (
            ~(
                (estimates.misfit <= calibration.unfamiliar_misfit)
                & (estimates.elsewhere <= calibration.unfamiliar_elsewhere)
            )
        ).tolist()
        missing = self._names(self._senders_around[estimates.cell] & ~(moments.heard @ self._links_of_sender))
        end_s, xy = windows.end_s[answerable].tolist(), estimates.xy
        if self._track:
            zones = []
            for i, age_s in enumerate(windows.age_s[answerable].tolist()):
                xy[i] = self._follow(xy[i], radius_m[i], unfamiliar[i], end_s[i], age_s)
                radius_m[i] *= 1 - _WALKING_GAIN * self._tracker.walking * (not unfamiliar[i])
                zones.append(self._zone_keeper.zone)
        else:
            zones = self._zone_map.names_at(xy)
        return [
            Fix(
                time_s, x, y, radius, None if odd and not self._track else zone, _quality(odd, absent), absent
            )
            for time_s, (x, y), radius, zone, odd, absent in zip(
                end_s, xy.tolist(), radius_m, zones, unfamiliar, missing, strict=True
            )
        ]

    def _follow(self, xy: Floats, radius_m: float, unfamiliar: bool, time_s: float, age_s: float) -> Floats:
        if time_s - self._last_s > self.model.manifest.lost_after_s:
            self.start_afresh()
        self._last_s = time_s
        deviation_m = _JITTER_PER_RADIUS * radius_m * (_UNFAMILIAR_DOUBT if unfamiliar else 1)
        position = self._tracker.update(complex(*xy), deviation_m, time_s, age_s)
        xy = np.array([position.real, position.imag])
        if not unfamiliar:
            self._zone_keeper.update(xy, radius_m, time_s)
        return xy

    def _names(self, senders: Flags) -> list[tuple[str, ...]]:
        """[window, sender] flags to each window's names."""
        return [
            tuple(name for name, flagged in zip(self.table.senders, row, strict=True) if flagged)
            for row in senders.tolist()
        ]


def _quality(unfamiliar: bool, missing: tuple[str, ...]) -> Quality:
    return "unfamiliar" if unfamiliar else "degraded" if missing else "good"
