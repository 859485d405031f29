"""The moments of one packet: figures that depend on where it was heard, but not on its random phase, timing or gain.

Stored models index these columns, so their order and meaning belong to the model format.
"""

from functools import lru_cache
from itertools import pairwise

import numpy as np

from edge.arrays import Complexes, Floats, Indices, averaging, constant
from edge.features.delay import delay_axis
from edge.features.phase_moments import (
    BANDS,
    FILTERS,
    TAPS,
    AntennaMoments,
    ArrivalTaps,
    antenna_pairs,
    power,
)
from firmware_bridge.packets import Layout

_POWER_FLOOR = constant(1e-3)  # of the packet's mean power; deeper fades are mostly quantisation noise
_DB_PER_LOG = constant(10 / np.log(10))
_SHAPE_TERMS = 10
_FEWEST_TONES_FOR_PHASE = 12


def _decibels(relative_power: Floats) -> Floats:
    decibels = np.log(relative_power + _POWER_FLOOR)
    decibels *= _DB_PER_LOG
    return decibels


class CsiMoments:
    """Per-packet moments of one layout. `groups` gives the columns of each kind:

    level: the received level, dBm (dB of the raw CSI where the device reports none).
    shape: [chain, term], the first cosine terms of each chain's amplitude response, dB.
    delay: the power at fixed delays after the first arrival, and of that arrival itself, dB.
    covariance: [view, rx pair], complex; the antenna covariance over the whole band, then of the first arrival.
    phase_difference: [pair, other antenna, band], complex; how the phase between two antennas varies about its mean.
        Unlike the covariance, it survives the phase offsets that a card picks at each reset.
    energy: the sum of the shape terms' squares, from which follows how much a window's packets differ.
    amplitude: [chain, subcarrier], dB relative to the level.

    The groups named in `unused` may be left zero, or left off the end, which saves up to a third of the time.
    """

    def __init__(self, layout: Layout, unused: frozenset[str] = frozenset()) -> None:
        self._layout = layout
        rx, tx, tones = layout.shape
        terms = np.arange(min(_SHAPE_TERMS, tones))
        cosines = np.cos(np.pi * np.outer(terms, np.arange(tones) + 0.5) / tones)
        # [term, subcarrier], each row of unit mean square, so that a term is in dB too.
        self.shape_basis = (cosines / np.sqrt(np.mean(cosines**2, axis=1, keepdims=True))).astype(np.float32)
        self._to_shape = np.ascontiguousarray(self.shape_basis.T / np.float32(tones))
        self._over_all_tones = averaging(np.zeros(rx * tx * tones))
        self._uses_phase = layout.has_phase and tones >= _FEWEST_TONES_FOR_PHASE
        self.rx_pairs = antenna_pairs(rx) if self._uses_phase else []
        self._tx_pairs = antenna_pairs(tx) if self._uses_phase else []
        sizes = {
            "level": 1,
            "shape": rx * tx * len(terms),
            "delay": TAPS * self._uses_phase,
            "covariance": 2 * (1 + FILTERS) * len(self.rx_pairs),
            "phase_difference": 2 * BANDS * (len(self.rx_pairs) * tx + len(self._tx_pairs) * rx),
            "energy": 1,
            "amplitude": rx * tx * tones,
        }
        edges = np.cumsum([0, *sizes.values()]).tolist()
        self.groups = {name: slice(*span) for name, span in zip(sizes, pairwise(edges), strict=True)}
        self._with_amplitude = not {"energy", "amplitude"} <= unused
        self._with_shape = self._with_amplitude or "shape" not in unused
        with_differences = self._with_amplitude or "phase_difference" not in unused
        last = (
            "amplitude" if self._with_amplitude else "phase_difference" if with_differences else "covariance"
        )
        self.width: int = self.groups[last].stop
        if self._uses_phase:
            self._axis = delay_axis(layout)
            self._arrival_taps = ArrivalTaps(layout)
            self._antenna_moments = AntennaMoments(layout, with_differences) if rx * tx > 1 else None

    def scatter(self, means: Floats, packets: Floats | Indices) -> Floats:
        """[...] variance of the shape between a window's packets, dB^2, from its means [..., moment]."""
        of_mean = np.square(means[..., self.groups["shape"]]).sum(axis=-1)
        spread = np.maximum(means[..., self.groups["energy"].start] - of_mean, 0)
        return spread * (packets > 1) * packets / np.maximum(packets - 1, 1)

    def reversed_antennas(self) -> tuple[Indices, Floats]:
        """`moments[column] * sign`, both [moment], are the moments with the receive antennas in reverse order."""
        rx, tx, _ = self._layout.shape
        column, sign = np.arange(self.width), np.ones(self.width, np.float32)

        def reorder(
            start: int, shape: tuple[int, int, int], order: list[int], conjugate: bool = False
        ) -> int:
            block = slice(start, start + int(np.prod(shape)))
            column[block] = column[block].reshape(shape)[:, order].ravel()
            sign[block][1::2] = -1 if conjugate else 1
            return block.stop

        backwards, pairs = list(range(rx))[::-1], len(self.rx_pairs)
        mirrored = [self.rx_pairs.index((rx - 1 - second, rx - 1 - first)) for first, second in self.rx_pairs]
        for group in (self.groups["shape"], self.groups["amplitude"]):
            reorder(group.start, (1, rx, (group.stop - group.start) // rx), backwards)
        reorder(self.groups["covariance"].start, (1 + FILTERS, pairs, 2), mirrored, True)
        tx_differences = reorder(
            self.groups["phase_difference"].start, (1, pairs, 2 * tx * BANDS), mirrored, True
        )
        reorder(tx_differences, (len(self._tx_pairs), rx, 2 * BANDS), backwards)
        return column, sign

    def __call__(self, csi: Complexes, rssi_dbm: Floats | None) -> Floats:
        """csi [packet, rx, tx, subcarrier], none of them all zero, to [packet, moment]."""
        packets, rx, tx, tones = csi.shape
        values = csi.reshape(packets, -1)
        tone_power = power(values)
        mean_power = tone_power.dot(self._over_all_tones)
        level = _DB_PER_LOG * np.log(mean_power) if rssi_dbm is None else rssi_dbm[:, None]
        if self._with_shape:
            amplitude = _decibels(tone_power / mean_power)
            shape = amplitude.reshape(-1, tones).dot(self._to_shape).reshape(packets, -1)
        else:
            shape = np.zeros((packets, rx * tx * len(self.shape_basis)), np.float32)
        parts = [level, shape]
        if self._uses_phase:
            chains = values.reshape(packets, rx * tx, tones)[..., self._axis.tones]
            ramps = self._axis.centring(chains).view(np.float32) / np.sqrt(mean_power)[..., None]
            unit = np.multiply(chains, ramps.view(np.complex64), order="C")
            taps, tap_power = self._arrival_taps(unit)
            parts.append(_decibels(tap_power))
            if self._antenna_moments:
                parts += self._antenna_moments(unit, taps, tap_power)
        if self._with_amplitude:
            parts += [np.square(shape).sum(axis=1, keepdims=True), amplitude]
        return np.concatenate(parts, axis=1)


@lru_cache(maxsize=16)
def csi_moments(layout: Layout, unused: frozenset[str] = frozenset()) -> CsiMoments:
    return CsiMoments(layout, unused)
