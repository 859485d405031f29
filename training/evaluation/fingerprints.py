"""A recording's windows as plain levels and amplitudes, with no model's choices in them."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from edge.arrays import Floats
from edge.features.csi_moments import csi_moments
from edge.features.preprocessor import Preprocessor
from edge.features.windows import IndependentWindower, ScanWindower, TrackedWindower, Windower
from edge.model.manifest import Manifest
from firmware_bridge.live.replay import Playable
from training.survey.survey import Recording, Walk
from training.survey.visits import stays

ABSENT_DB = -100.0


class Fingerprints(NamedTuple):
    xy: Floats  # [window, 2], the truth
    level: Floats  # [window, link], dB
    amplitude: Floats  # [window, n], dB, of each link, antenna and subcarrier; empty for levels alone

    def every(self, step: int, start: int = 0) -> "Fingerprints":
        """Every nth window, copied so that the others can be freed."""
        return Fingerprints(*(column[start::step].copy() for column in self))


def concatenate(parts: Iterable[Fingerprints]) -> Fingerprints:
    return Fingerprints(*map(np.concatenate, zip(*parts, strict=True)))


@dataclass(frozen=True)
class Reception:
    """What one stay heard: a still recording, or a small square of a walk."""

    floor: int
    xy: Floats  # [2], metres
    is_test: bool
    level_db: Floats  # [sender], NaN if it was not heard


class Fingerprinter:
    """Notes in `receptions` what each recording heard."""

    def __init__(self, manifest: Manifest) -> None:
        self._manifest = manifest
        self._preprocessor = Preprocessor(manifest.links, csi_moments)
        with_csi = [] if manifest.has_levels_alone else manifest.links
        self._amplitudes = [csi_moments(link.layout).groups["amplitude"] for link in with_csi]
        self.senders = tuple(dict.fromkeys(link.sender for link in manifest.links))
        self._sender_of_link = np.array([self.senders.index(link.sender) for link in manifest.links])
        self.receptions: list[Reception] = []

    def read(self, recording: Recording, capture: Playable) -> Iterator[Fingerprints]:
        """A stretch of the recording at a time."""
        times_s, levels_db = [], []
        for windows in self._windower(recording, capture).windows_of(capture):
            kept, true_xy = recording.truth(windows.end_s)
            moments = windows.moments[kept]
            means = moments.means
            times_s.append(windows.end_s[kept])
            levels_db.append(np.where(moments.heard, means[..., 0], np.nan))
            level = np.nan_to_num(levels_db[-1], nan=ABSENT_DB)
            amplitudes = [
                level[:, link, None] + means[:, link, own] for link, own in enumerate(self._amplitudes)
            ]
            yield Fingerprints(true_xy, level, np.hstack([level[:, :0], *amplitudes]))
        if any(map(len, times_s)):
            level_db = np.concatenate(levels_db)
            for _, xy, rows in stays(recording, np.concatenate(times_s)):
                self._note(recording, xy, level_db[rows])
        elif not isinstance(recording.place, Walk):
            self._note(recording, np.array(recording.place), np.empty((0, len(self._sender_of_link))))

    def _windower(self, recording: Recording, capture: Playable) -> Windower:
        if capture.separate_scans:
            return ScanWindower(self._preprocessor)
        if isinstance(recording.place, Walk):
            return TrackedWindower(self._preprocessor, np.array(self._manifest.hold_s))
        return IndependentWindower(self._preprocessor)

    def _note(self, recording: Recording, xy: Floats, level_db: Floats) -> None:
        """level_db: [window, link]"""
        sender = self._sender_of_link
        windows = np.bincount(sender, np.isfinite(level_db).sum(axis=0))
        mean_db = np.bincount(sender, np.nansum(level_db, axis=0)) / np.where(windows, windows, np.nan)
        self.receptions.append(Reception(recording.floor, xy, recording.is_test, mean_db))
