"""Undoing a packet's unknown timing."""

from functools import lru_cache

import numpy as np

from edge.arrays import Complexes, Floats, constant
from firmware_bridge.packets import Layout

STEPS_PER_TAP = 8  # a tap is the delay that the bandwidth resolves: 28 ns at 40 MHz
_MOST_TONES = 128  # more tones only repeat what their neighbours say about indoor delays
_ROWS_AT_ONCE = 64  # a whole table in double precision would leave the heap megabytes larger


class DelayAxis:
    """Delays on a grid of `STEPS_PER_TAP` steps a tap, for one layout."""

    def __init__(self, layout: Layout) -> None:
        self.tones = slice(None, None, -(-len(layout.subcarriers) // _MOST_TONES))
        self.bins = np.array(layout.subcarriers[self.tones])
        gaps = np.diff(self.bins)
        gap = int(np.bincount(gaps).argmax())
        # [chain x tone]: whether the next tone is the usual gap away
        self._regular = np.tile([*(gaps == gap), False], layout.rx * layout.tx).astype(np.complex64)
        self._span = int(self.bins[-1] - self.bins[0])
        self.tap_s = 1 / (self._span * layout.spacing_hz)
        reach = STEPS_PER_TAP * (min(self._span // gap, 2 * _MOST_TONES) // 2 + 1)
        self._ramps = self.ramps(np.arange(-reach, reach + 1) / STEPS_PER_TAP)
        self._steps_per_radian = constant(STEPS_PER_TAP * self._span / (2 * np.pi * gap))
        self._middle = constant(reach + 0.5)  # with the half that makes truncation round

    def steering(self, taps: Floats) -> Complexes:
        """[tone, delay]: `channel @ steering` is the impulse response at these delays."""
        return np.exp(2j * np.pi * np.outer(self.bins, taps) / self._span)

    def ramps(self, taps: Floats) -> Complexes:
        """[delay, 1, tone]: a packet's channel times one of them has that delay moved to zero.

        A table, since a complex exponential per packet and tone would cost more than all the rest.
        """
        table = np.empty((len(taps), 1, len(self.bins)), np.complex64)
        for first in range(0, len(taps), _ROWS_AT_ONCE):
            rows = slice(first, first + _ROWS_AT_ONCE)
            table[rows, 0] = self.steering(taps[rows]).T
        return table

    def centring(self, csi: Complexes) -> Complexes:
        """The ramps [packet, 1, tone] that move the mean delay of each of csi [packet, chain, tone] to zero."""
        tones = csi.ravel()
        products = tones.conj()
        products[:-1] *= tones[1:]
        turn = products.reshape(len(csi), -1).dot(self._regular[: len(tones) // len(csi)])
        step = self._middle - np.arctan2(turn.imag, turn.real) * self._steps_per_radian
        return self._ramps.take(step.astype(np.intp), 0, mode="clip")


@lru_cache(maxsize=16)
def delay_axis(layout: Layout) -> DelayAxis:
    return DelayAxis(layout)
