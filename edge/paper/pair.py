"""The front end for two separated channels: what is left of them when order, phase and delay are unknown."""

from collections.abc import Sequence
from functools import lru_cache
from itertools import pairwise
from typing import ClassVar

import numpy as np

from edge.arrays import Complexes, Flags, Floats, averaging
from edge.features.links import Link
from edge.features.moments import Moments
from edge.inference.channel_head import CsiChannelHead
from edge.inference.front_end import INPUT_LIMIT, ChannelPair, Features, Prediction, Tensors
from edge.model.file import Tables
from edge.paper.decay import Decay
from edge.separation.ofdm import phasors
from firmware_bridge.packets import Layout

_MOST_BANDS = 32
_PROFILE_TAPS = np.arange(-4, 8.1, 0.5)  # from the mean delay
_ECHO_TAPS = np.arange(1.0, 9.0)
_FADE = np.float32(0.1)  # of the mean power; in deeper fades the phase counts for less


class ShapeMoments:
    """Per-packet moments of the first chain. Stored models index these columns. `groups` gives:

    level: dB of the channel's power, or the RSSI.
    bands: the amplitude in each band, at unit power.
    turn: how much faster than on average the phase turns from each band to the next.
    profile: the amplitude at fixed delays from the mean delay.
    echoes: how strongly paths that lie one, two... taps apart beat with each other.
    decay: bels above a floor, at each tap from the echoes' middle. Weak, late paths show here, and change
        slowly from place to place.
    amplitude: dB on each subcarrier, relative to the level.
    """

    def __init__(self, layout: Layout) -> None:
        bins = np.array(layout.subcarriers)
        gaps = np.diff(bins)
        gap, tones = np.bincount(gaps).argmax(), len(bins)
        bands = min(_MOST_BANDS, tones // 2)
        self._neighbours, self._bins = (gaps == gap).astype(np.float32), bins / gap
        self._step = tones // bands
        # A step that crosses the null at the centre is longer, so a delay would turn it further.
        self._evenly = bins[self._step :] - bins[: -self._step] == self._step * gap
        self._to_bands = averaging(np.arange(tones) * bands // tones)
        steps = tones - self._step
        self._to_turns = averaging(np.arange(steps) * (bands - 1) // steps)
        angles = 2 * np.pi * bins[:, None] / (bins[-1] - bins[0] + gap)
        self._to_profile, self._to_echoes = (
            phasors(angles * taps) / tones for taps in (_PROFILE_TAPS, _ECHO_TAPS)
        )
        self._decay = Decay(self._bins)
        sizes = {
            "level": 1,
            "bands": bands,
            "turn": bands - 1,
            "profile": len(_PROFILE_TAPS),
            "echoes": len(_ECHO_TAPS),
            "decay": self._decay.taps,
            "amplitude": tones,
        }
        edges = np.cumsum([0, *sizes.values()]).tolist()
        self.groups = {name: slice(*span) for name, span in zip(sizes, pairwise(edges), strict=True)}
        self.width: int = edges[-1]

    def __call__(self, csi: Complexes, rssi_dbm: Floats | None) -> Floats:
        channel = csi[:, 0, 0]
        mean_power = np.mean(np.square(np.abs(channel)), axis=1, keepdims=True) + np.float32(1e-30)
        slope = np.angle((channel[:, 1:] * channel[:, :-1].conj()) @ self._neighbours)
        centred = channel * phasors(-np.outer(slope, self._bins)) / np.sqrt(mean_power)
        power = np.square(np.abs(centred))
        turns = (centred[:, self._step :] * centred[:, : -self._step].conj() * self._evenly) @ self._to_turns
        parts = [
            10 * np.log10(mean_power) if rssi_dbm is None else rssi_dbm[:, None],
            np.sqrt(power @ self._to_bands),
            turns.imag / (np.abs(turns) + _FADE),
            np.abs(centred @ self._to_profile),
            np.abs((power - 1) @ self._to_echoes),
            self._decay(centred),
            10 * np.log10(power + 1e-6),
        ]
        return np.concatenate(parts, axis=1, dtype=np.float32)


@lru_cache(maxsize=16)
def shape_moments(layout: Layout) -> ShapeMoments:
    return ShapeMoments(layout)


class PairFrontEnd:
    """Takes one channel from each of two links, and gives the same answer for either order.

    Tables, each [moment]: `centre` and `scale` standardise both links' moments. In model format 2 they end
    before `decay`.
    """

    name: ClassVar[str] = "pair"

    @staticmethod
    def moments_for(layout: Layout) -> ShapeMoments:
        return shape_moments(layout)

    moments_in_use = moments_for

    def __init__(self, links: Sequence[Link], tables: Tables) -> None:
        self.links, self.tables = tuple(links), tables

    def answerable(self, moments: Moments) -> Flags:
        return moments.count.min(axis=-1) > 0

    def standardised(self, moments: Moments) -> Floats:
        """[window, link, moment]"""
        centre, scale = self.tables["centre"], self.tables["scale"]
        return np.clip((moments.means[..., : len(centre)] - centre) / scale, -INPUT_LIMIT, INPUT_LIMIT)

    def features(self, moments: Moments) -> Features:
        """The network is given all the windows in one order of their links, and then all in the other."""
        values = self.standardised(moments)
        both_orders = np.concatenate([values, values[:, ::-1]]).reshape(2 * len(values), -1)
        return Features(moments, values, {"fingerprint": both_orders})

    def prediction(self, features: Features, outputs: Tensors) -> Prediction:
        windows, expected = len(features.values), outputs["expected"]
        distance = (
            np.square(features.inputs["fingerprint"] - expected).reshape(2, windows, -1).mean(axis=(0, 2))
        )
        logits = outputs["position"].reshape(2, windows, -1).mean(axis=0)
        return Prediction(logits, expected[:windows], np.log(distance + 1e-6))


class PairChannelHead(CsiChannelHead):
    def channels(self, features: Features, outputs: Tensors) -> ChannelPair:
        """Separation has left no noise for a network to remove."""
        given = self._amplitudes_dbm(features.moments)
        return ChannelPair(given, given)

    def _amplitudes_dbm(self, moments: Moments) -> Floats:
        means, groups = moments.means, shape_moments(self._links[0].layout).groups
        return (means[..., groups["level"]] + means[..., groups["amplitude"]]).reshape(len(means), -1)
