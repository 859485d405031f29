"""The front end for levels alone: WiFi scans, and Bluetooth tags that boards hear.

Levels are [window, link] in dBm throughout, and NaN where a link was not heard. The constants here belong to
model format 4.
"""

from collections.abc import Sequence
from typing import ClassVar

import numpy as np

from edge.arrays import Flags, Floats
from edge.features.csi_moments import CsiMoments, csi_moments
from edge.features.links import Link
from edge.features.moments import Moments
from edge.inference.front_end import (
    ChannelPair,
    Features,
    FrontEnd,
    LinkAmplitudes,
    Prediction,
    Tensors,
    clipped,
)
from edge.model.file import Tables
from firmware_bridge.packets import Layout

# The network's `expected` output is each link's level above silence, in these steps.
SILENT_DBM, EXPECTED_STEP_DB = -100.0, 20.0
_WEAKEST_DBM, _STRONGEST_DBM = -102.5, -25.0  # levels are clipped to these
_POWED_ZERO_DBM, _POWED_STEP_DB = -105.0, 50.0
# These bring the four kinds of input to about the same size, since they share one int8 scale.
_POWED_LENGTH, _RELATIVE_STEP_DB, _HEARD_FLAG = 4.0, 12.0, 0.5
_LOUDEST_RANGE_DBM, _LOUDEST_CENTRE_DBM, _LOUDEST_STEP_DB = (-100.0, -40.0), -70.0, 15.0
_LEAST_EXPECTED = 0.01  # powed; keeps the cosine defined where nothing that was heard is expected


def levels_of(moments: Moments) -> Floats:
    return np.where(moments.heard, moments.means[..., 0], np.float32(np.nan))


def level_inputs(levels: Floats) -> Tensors:
    """The fingerprint [window, 3 * link + 1] of windows that each heard a link.

    It has each link's powed level, with the window's scaled to one length; its level beside the window's mean,
    which a device's offset does not change; and whether it was heard. All three are zero for a link that was not
    heard. The loudest level comes last.
    """
    windows, links = levels.shape
    window, link = np.nonzero(~np.isnan(levels))
    level_dbm = levels[window, link].clip(_WEAKEST_DBM, _STRONGEST_DBM)
    powed = _powed(level_dbm)
    mean_dbm = np.bincount(window, level_dbm, windows) / np.bincount(window, minlength=windows)
    length = np.sqrt(np.bincount(window, powed**2, windows))
    loudest_dbm = np.fmax.reduce(levels, axis=1).clip(*_LOUDEST_RANGE_DBM)
    fingerprint = np.zeros((windows, 3 * links + 1), np.float32)
    fingerprint[window, link] = _POWED_LENGTH * powed / length[window]
    fingerprint[window, links + link] = clipped((level_dbm - mean_dbm[window]) / _RELATIVE_STEP_DB)
    fingerprint[window, 2 * links + link] = _HEARD_FLAG
    fingerprint[:, -1] = (loudest_dbm - _LOUDEST_CENTRE_DBM) / _LOUDEST_STEP_DB
    return {"fingerprint": fingerprint}


def _powed(level_dbm: Floats) -> Floats:
    """The field's "powed" levels, in which strong senders count for far more than faint ones."""
    return np.square((level_dbm - _POWED_ZERO_DBM) / _POWED_STEP_DB)


class LevelsFrontEnd:
    """A window's values are its levels. Nothing is fitted to the site, so there are no tables."""

    name: ClassVar[str] = "levels"

    def __init__(self, links: Sequence[Link], tables: Tables) -> None:
        self.links, self.tables = tuple(links), tables

    @staticmethod
    def moments_for(layout: Layout) -> CsiMoments:
        """Those that boards send. Only the first, the level, is read."""
        return csi_moments(layout)

    def moments_in_use(self, layout: Layout) -> CsiMoments:
        return csi_moments(layout, frozenset({"shape", "energy", "amplitude"}))

    def answerable(self, moments: Moments) -> Flags:
        return np.asarray(moments.heard.any(axis=1))

    def features(self, moments: Moments) -> Features:
        levels = levels_of(moments)
        return Features(moments, levels, level_inputs(levels))

    def prediction(self, features: Features, outputs: Tensors) -> Prediction:
        """Novelty is the cosine distance between the powed levels that were heard and those expected of them."""
        heard, expected = features.moments.heard, outputs["expected"]
        found = features.inputs["fingerprint"][:, : len(self.links)] / _POWED_LENGTH  # of length 1
        wanted = heard * np.square(EXPECTED_STEP_DB / _POWED_STEP_DB * expected.clip(0) + _LEAST_EXPECTED)
        novelty = 1 - (found * wanted).sum(axis=1) / np.linalg.norm(wanted, axis=1)
        return Prediction(outputs["position"], expected, novelty)


class LevelsChannelHead:
    """A channel is the levels as they were heard. A single level has no shape from which to remove noise."""

    unit: ClassVar[str] = "level, dB rms"

    def __init__(self, front_end: FrontEnd) -> None:
        self._links = front_end.links

    def channels(self, features: Features, outputs: Tensors) -> ChannelPair:
        return ChannelPair(features.values, features.values)

    def amplitudes(self, channel: Floats, heard: Flags) -> list[LinkAmplitudes]:
        return [
            (self._links[link].sender, [0], channel[link].reshape(1, 1, 1))
            for link in np.flatnonzero(heard).tolist()
        ]

    def error(self, channels: Floats, truth: Moments) -> Floats:
        return np.nanmean(np.square(channels - levels_of(truth)), axis=1)
