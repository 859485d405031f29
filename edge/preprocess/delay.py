"""Undoing a packet's unknown timing."""

from functools import lru_cache

import numpy as np

from edge.arrays import Complexes, Floats, Indices
from firmware_bridge.packets import Layout

STEPS_PER_TAP = 8  # a tap is the delay that the bandwidth resolves: 28 ns at 40 MHz
_MOST_TONES = 128  # more tones only repeat what their neighbours say about indoor delays


class DelayAxis:
    """Delays on a grid of `STEPS_PER_TAP` steps a tap, for one layout."""

    def __init__(self, layout: Layout) -> None:
        self.tones = slice(None, None, -(-len(layout.subcarriers) // _MOST_TONES))
        self.bins = np.array(layout.subcarriers[self.tones])
        gaps = np.diff(self.bins)
        self._gap = int(np.bincount(gaps).argmax())
        self._regular = (gaps == self._gap).astype(np.float32)
        self._span = int(self.bins[-1] - self.bins[0])
        self.tap_s = 1 / (self._span * layout.spacing_hz)
        # A table, since a complex exponential per packet and tone would cost more than all the rest.
        self._reach = STEPS_PER_TAP * (min(self._span // self._gap, 2 * _MOST_TONES) // 2 + 1)
        steps = np.arange(-self._reach, self._reach + 1)
        self._ramps = np.ascontiguousarray(self.steering(steps / STEPS_PER_TAP).T, np.complex64)

    def steering(self, taps: Floats) -> Complexes:
        """[tone, delay]: `channel @ steering` is the impulse response at these delays."""
        return np.exp(2j * np.pi * np.outer(self.bins, taps) / self._span)

    def advanced(self, csi: Complexes, steps: Indices) -> Complexes:
        """csi [packet, chain, tone], with each packet's delay of `steps` [packet] moved to zero."""
        return csi * self._ramps.take(steps + self._reach, axis=0, mode="clip")[:, None]

    def centred(self, csi: Complexes) -> Complexes:
        """csi [packet, chain, tone], with each packet's mean delay moved to zero."""
        turn = np.angle((csi[..., 1:].conj() * csi[..., :-1]).sum(axis=1) @ self._regular)
        steps = turn * (STEPS_PER_TAP * self._span / (2 * np.pi * self._gap))
        return self.advanced(csi, np.rint(steps).astype(np.intp))


@lru_cache(maxsize=16)
def delay_axis(layout: Layout) -> DelayAxis:
    return DelayAxis(layout)
