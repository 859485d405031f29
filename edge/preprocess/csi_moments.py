"""What one packet says about where it was heard, whatever its random phase, timing and gain.

Stored models index these columns, so their order and meaning belong to the model format.
"""

from functools import lru_cache
from itertools import combinations, pairwise

import numpy as np

from edge.arrays import Complexes, Floats, Indices
from edge.preprocess.delay import STEPS_PER_TAP, delay_axis
from firmware_bridge.packets import Layout

_POWER_FLOOR = np.float32(1e-3)  # of the packet's mean power; deeper fades are mostly quantisation noise
_DB_PER_LOG = np.float32(10 / np.log(10))
_SHAPE_TERMS = 10
_BANDS = 6
_FEWEST_TONES_FOR_PHASE = 12
_PROFILE_TAPS = np.array([-0.4, 0.2, 0.7, 1.3, 1.8, 2.5, 3.4, 4.7])  # after the first arrival
_ARRIVAL_POWER = 0.05  # of the packet's mean power
_LONGEST_LEAD_S = 120e-9  # of the first arrival over the mean delay
_ECHO_DECAY_S = 60e-9
# First-arrival filters: (noise that each allows for, taps after the arrival's leading edge at which it is read).
# The first also finds that edge. The second rejects echoes better and noise worse; training finds out which to trust.
_FIRST_ARRIVAL_FILTERS = ((1e-4, 0.1), (1e-5, -0.08))


def _decibels(power: Floats) -> Floats:
    return _DB_PER_LOG * np.log(power + _POWER_FLOOR)


def _power(values: Complexes) -> Floats:
    return values.real**2 + values.imag**2


def _real_columns(values: Complexes) -> Floats:
    """[packet, ...] complex to [packet, n] with real and imaginary parts alternating."""
    return np.ascontiguousarray(values).reshape(len(values), -1).view(np.float32)


def _antenna_pairs(antennas: int) -> list[tuple[int, int]]:
    return list(combinations(range(antennas), 2) if antennas <= 4 else pairwise(range(antennas)))


class CsiMoments:
    """Per-packet moments of one layout. `groups` gives the columns of each kind:

    level: the received level, dBm (dB of the raw CSI where the device reports none).
    shape: [chain, term], the first cosine terms of each chain's amplitude response, dB.
    delay: the power at fixed delays after the first arrival, and of that arrival itself, dB.
    bearing: [view, rx pair], complex; the antenna covariance over the whole band, then of the first arrival.
    twist: [pair, other antenna, band], complex; how the phase between two antennas varies about its mean.
        Unlike the bearing, it survives the phase offsets that a card picks at each reset.
    energy: the sum of the shape terms' squares, from which follows how much a window's packets differ.
    amplitude: [chain, subcarrier], dB relative to the level.
    """

    def __init__(self, layout: Layout) -> None:
        self._layout = layout
        rx, tx, tones = layout.shape
        terms = np.arange(min(_SHAPE_TERMS, tones))
        cosines = np.cos(np.pi * np.outer(terms, np.arange(tones) + 0.5) / tones)
        # [term, subcarrier], each row of unit mean square, so that a term is in dB too.
        self.shape_basis = (cosines / np.sqrt(np.mean(cosines**2, axis=1, keepdims=True))).astype(np.float32)
        self._to_shape = self.shape_basis.T / np.float32(tones)
        self._uses_phase = layout.has_phase and tones >= _FEWEST_TONES_FOR_PHASE
        self.rx_pairs = _antenna_pairs(rx) if self._uses_phase else []
        self._tx_pairs = _antenna_pairs(tx) if self._uses_phase else []
        filters = len(_FIRST_ARRIVAL_FILTERS)
        sizes = {
            "level": 1,
            "shape": rx * tx * len(terms),
            "delay": (len(_PROFILE_TAPS) + filters) * self._uses_phase,
            "bearing": 2 * (1 + filters) * len(self.rx_pairs),
            "twist": 2 * _BANDS * (len(self.rx_pairs) * tx + len(self._tx_pairs) * rx),
            "energy": 1,
            "amplitude": rx * tx * tones,
        }
        edges = np.cumsum([0, *sizes.values()]).tolist()
        self.groups = {name: slice(*span) for name, span in zip(sizes, pairwise(edges), strict=True)}
        self.width: int = edges[-1]
        if self._uses_phase:
            self._prepare_phase_tables()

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
        reorder(self.groups["bearing"].start, (1 + len(_FIRST_ARRIVAL_FILTERS), pairs, 2), mirrored, True)
        tx_twist = reorder(self.groups["twist"].start, (1, pairs, 2 * tx * _BANDS), mirrored, True)
        reorder(tx_twist, (len(self._tx_pairs), rx, 2 * _BANDS), backwards)
        return column, sign

    def _prepare_phase_tables(self) -> None:
        self._axis = axis = delay_axis(self._layout)
        tones = len(axis.bins)
        lead = round(STEPS_PER_TAP * max(5, _LONGEST_LEAD_S / axis.tap_s))
        self._search_steps = np.arange(-lead, STEPS_PER_TAP)
        filters = [self._first_arrival_filter(noise)[:, None] for noise, _ in _FIRST_ARRIVAL_FILTERS]
        self._search = (filters[0] * axis.steering(self._search_steps / STEPS_PER_TAP)).astype(np.complex64)
        taper = np.sqrt(np.hamming(tones))[:, None]
        readings = [
            weights * axis.steering(np.array([taps]))
            for weights, (_, taps) in zip(filters, _FIRST_ARRIVAL_FILTERS, strict=True)
        ]
        profile = taper / taper.sum() * axis.steering(_PROFILE_TAPS)
        self._to_taps = np.hstack([profile, *readings]).astype(np.complex64)
        bands = np.arange(tones)[:, None] * _BANDS // tones == np.arange(_BANDS)
        self._to_bands = (bands / bands.sum(axis=0)).astype(np.complex64)
        self._rx_sides = np.array(self.rx_pairs, np.intp).reshape(-1, 2).T
        self._tx_sides = np.array(self._tx_pairs, np.intp).reshape(-1, 2).T

    def _first_arrival_filter(self, noise: float) -> Complexes:
        """[tone] weights that pass delay zero and reject everything later.

        Nothing arrives before the first path, so the filter may ring as it likes on that side. That makes its
        other edge several times sharper than the bandwidth alone allows.
        """
        echo_taps = np.arange(0.36, max(15, 6 * _ECHO_DECAY_S / self._axis.tap_s), 1 / 16)
        echo_power = np.exp(-echo_taps * self._axis.tap_s / _ECHO_DECAY_S)
        echoes = self._axis.steering(echo_taps)
        tones = len(echoes)
        interference = (echoes * echo_power / echo_power.sum()) @ echoes.conj().T
        weights = np.linalg.solve(interference + noise * tones * np.eye(tones), np.ones(tones))
        return weights / weights.sum()

    def __call__(self, csi: Complexes, rssi_dbm: Floats | None) -> Floats:
        """csi [packet, rx, tx, subcarrier], none of them all zero, to [packet, moment]."""
        packets, tones = len(csi), csi.shape[-1]
        power = _power(csi).reshape(packets, -1)
        mean_power = power.mean(axis=1, keepdims=True)
        level = _DB_PER_LOG * np.log(mean_power) if rssi_dbm is None else rssi_dbm[:, None]
        amplitude = _decibels(power / mean_power)
        shape = (amplitude.reshape(-1, tones) @ self._to_shape).reshape(packets, -1)
        parts = [level, shape]
        if self._uses_phase:
            unit = csi[..., self._axis.tones] * (mean_power**-0.5)[..., None, None]
            parts += self._phase_moments(unit)
        return np.concatenate([*parts, np.square(shape).sum(axis=1, keepdims=True), amplitude], axis=1)

    def _phase_moments(self, unit: Complexes) -> list[Floats]:
        packets, rx, tx, tones = unit.shape
        taps = self._taps_from_first_arrival(unit.reshape(packets, rx * tx, tones))
        tap_power = _power(taps).mean(axis=1)
        parts = [_decibels(tap_power)]
        if self.rx_pairs:
            first, second = self._rx_sides
            bands = self._band_means(unit[:, first] * unit[:, second].conj())
            whole_band = bands.mean(axis=(2, 3))
            arrival = taps[..., len(_PROFILE_TAPS) :].reshape(packets, rx, tx, -1)
            early = (arrival[:, first] * arrival[:, second].conj()).mean(axis=2)
            early /= tap_power[:, None, len(_PROFILE_TAPS) :] + np.float32(1e-9)
            parts += [_real_columns(whole_band), _real_columns(early.transpose(0, 2, 1))]
            parts.append(_without_mean_phase(bands, whole_band))
        if self._tx_pairs:
            first, second = self._tx_sides
            bands = self._band_means((unit[:, :, first] * unit[:, :, second].conj()).transpose(0, 2, 1, 3))
            parts.append(_without_mean_phase(bands, bands.mean(axis=(2, 3))))
        return parts

    def _taps_from_first_arrival(self, unit: Complexes) -> Complexes:
        """[packet, chain, tone] to [packet, chain, tap]: the delay profile, then the first-arrival filters."""
        packets, chains, tones = unit.shape
        centred = self._axis.centred(unit)
        response = _power(centred.reshape(-1, tones) @ self._search).reshape(packets, chains, -1).sum(axis=1)
        threshold = np.minimum(response.max(axis=1, keepdims=True), chains * _ARRIVAL_POWER)
        aligned = self._axis.advanced(centred, self._search_steps[np.argmax(response >= threshold, axis=1)])
        return (aligned.reshape(-1, tones) @ self._to_taps).reshape(packets, chains, -1)

    def _band_means(self, products: Complexes) -> Complexes:
        return (products.reshape(-1, products.shape[-1]) @ self._to_bands).reshape(*products.shape[:-1], -1)


def _without_mean_phase(bands: Complexes, mean: Complexes) -> Floats:
    """bands: [packet, pair, other antenna, band]; mean: [packet, pair]."""
    return _real_columns(bands * (mean.conj() / (np.abs(mean) + np.float32(1e-9)))[..., None, None])


@lru_cache(maxsize=16)
def csi_moments(layout: Layout) -> CsiMoments:
    return CsiMoments(layout)
