"""The moments that need a packet's phase: its delay profile, antenna covariances and phase differences."""

from itertools import combinations, pairwise

import numpy as np

from edge.arrays import Complexes, Floats, Indices, averaging, constant
from edge.features.delay import STEPS_PER_TAP, DelayAxis, delay_axis
from firmware_bridge.packets import Layout

BANDS = 6
_PROFILE_TAPS = np.array([-0.4, 0.2, 0.7, 1.3, 1.8, 2.5, 3.4, 4.7])  # after the first arrival
_ARRIVAL_POWER = 0.05  # of the packet's mean power
_LONGEST_LEAD_S = 120e-9  # of the first arrival over the mean delay
_ECHO_DECAY_S = 60e-9
# First-arrival filters: (noise that each allows for, taps after the arrival's leading edge at which it is read).
# The first also finds that edge. The second rejects echoes better and noise worse; training finds out which to trust.
_FIRST_ARRIVAL_FILTERS = ((1e-4, 0.1), (1e-5, -0.08))
FILTERS = len(_FIRST_ARRIVAL_FILTERS)
TAPS = len(_PROFILE_TAPS) + FILTERS
# Of the search's strongest term. An exact search finds another step in about one packet of a thousand.
_SEARCH_PRECISION = 1e-3
_TINY = constant(1e-9)


def antenna_pairs(antennas: int) -> list[tuple[int, int]]:
    return list(combinations(range(antennas), 2) if antennas <= 4 else pairwise(range(antennas)))


def power(values: Complexes) -> Floats:
    return np.square(np.abs(values))


class ArrivalTaps:
    """The impulse response at fixed delays after the first arrival, then that arrival through each filter."""

    def __init__(self, layout: Layout) -> None:
        axis = delay_axis(layout)
        chains, tones = layout.rx * layout.tx, len(axis.bins)
        lead = round(STEPS_PER_TAP * max(5, _LONGEST_LEAD_S / axis.tap_s))
        searched_taps = np.arange(-lead, STEPS_PER_TAP) / STEPS_PER_TAP
        filters = [_first_arrival_filter(axis, noise)[:, None] for noise, _ in _FIRST_ARRIVAL_FILTERS]
        self._to_basis, self._to_steps = _thin_factors(filters[0] * axis.steering(searched_taps))
        self._sum_of_parts = np.ones(2 * chains, np.float32)
        self._ramps = axis.ramps(searched_taps)
        self._arrived = constant(chains * _ARRIVAL_POWER)
        taper = np.sqrt(np.hamming(tones))[:, None]
        readings = [
            weights * axis.steering(np.array([taps]))
            for weights, (_, taps) in zip(filters, _FIRST_ARRIVAL_FILTERS, strict=True)
        ]
        profile = taper / taper.sum() * axis.steering(_PROFILE_TAPS)
        self._to_taps = np.hstack([profile, *readings]).astype(np.complex64)
        self._over_chains = averaging(np.arange(chains * TAPS) % TAPS)

    def __call__(self, unit: Complexes) -> tuple[Complexes, Floats]:
        """Centred packets [packet, chain, tone] to taps [packet, chain x tap] and their power [packet, tap]."""
        packets, chains, tones = unit.shape
        basis = unit.view(np.float32).reshape(-1, 2 * tones).dot(self._to_basis)
        parts = basis.reshape(2 * chains * packets, -1).dot(self._to_steps)
        parts *= parts
        response = self._sum_of_parts @ parts.reshape(packets, 2 * chains, -1)
        # The first step that reaches the threshold, or else the strongest.
        arrival = np.minimum(response, self._arrived).argmax(1)
        aligned = unit * self._ramps.take(arrival, 0)
        taps = aligned.reshape(-1, tones).dot(self._to_taps).reshape(packets, -1)
        return taps, power(taps).dot(self._over_chains)


class AntennaMoments:
    """How pairs of antennas differ, for a layout with more than one chain."""

    def __init__(self, layout: Layout, with_differences: bool) -> None:
        self._with_differences = with_differences
        rx, tx, tones = layout.rx, layout.tx, len(delay_axis(layout).bins)
        chain = np.arange(rx * tx).reshape(rx, tx)
        # For each pair of antennas, [side, other antenna]: the chains that are compared.
        rx_pairs = [chain[list(pair)] for pair in antenna_pairs(rx)]
        pairs = rx_pairs + [chain.T[list(pair)] for pair in antenna_pairs(tx)]
        self._rx_pairs = len(rx_pairs)
        self._chains = tuple(np.hstack(pairs))
        self._to_bands = averaging(np.arange(tones) * BANDS // tones, np.complex64)
        self._pair_of_band = np.arange(len(pairs)).repeat([BANDS * pair.shape[1] for pair in pairs])
        self._over_bands = averaging(self._pair_of_band, np.complex64)
        # The first arrival is compared likewise, as [filter, rx pair, tx].
        filter_taps = np.arange(TAPS - FILTERS, TAPS)
        rx_chains = np.hstack(pairs)[:, None, : len(rx_pairs) * tx]
        self._taps = tuple((rx_chains * TAPS + filter_taps[:, None]).reshape(2, -1))
        self._over_tx = averaging(np.arange(FILTERS * len(rx_pairs)).repeat(tx), np.complex64)
        self._tap_of_covariance = filter_taps.repeat(2 * len(rx_pairs))

    def __call__(self, unit: Complexes, taps: Complexes, tap_power: Floats) -> list[Floats]:
        """The whole band's covariances, the first arrival's, and the phase differences: each [packet, column]."""
        packets, _, tones = unit.shape
        bands = _products(unit, *self._chains).reshape(-1, tones).dot(self._to_bands).reshape(packets, -1)
        mean = bands.dot(self._over_bands)
        early = _products(taps, *self._taps).dot(self._over_tx).view(np.float32)
        parts = [
            mean.view(np.float32)[:, : 2 * self._rx_pairs],
            early / (tap_power.take(self._tap_of_covariance, 1) + _TINY),
        ]
        if self._with_differences:
            bands *= (mean.conj() / (np.abs(mean) + _TINY)).take(self._pair_of_band, 1)
            parts.append(bands.view(np.float32))
        return parts


def _products(values: Complexes, first: Indices, second: Indices) -> Complexes:
    products = values.take(first, axis=1)
    products *= values.conj().take(second, axis=1)
    return products


def _thin_factors(matrix: Complexes) -> tuple[Floats, Floats]:
    """matrix [tone, step] as two real ones, which are thin because the steps overlap.

    They are [tone x part, part x basis] and [basis, step], where the parts are real and imaginary.
    """
    energy, basis = np.linalg.eigh((matrix.conj().T @ matrix).real)
    right = basis.T[energy > energy[-1] * _SEARCH_PRECISION**2]
    left = matrix @ right.T
    of_parts = np.stack([np.hstack([left.real, left.imag]), np.hstack([-left.imag, left.real])], axis=1)
    return of_parts.reshape(2 * len(left), -1).astype(np.float32), right.astype(np.float32)


def _first_arrival_filter(axis: DelayAxis, noise: float) -> Complexes:
    """[tone] weights that pass delay zero and reject everything later.

    Nothing arrives before the first path, so the filter may ring as it likes on that side. That makes its
    other edge several times sharper than the bandwidth alone allows.
    """
    echo_taps = np.arange(0.36, max(15, 6 * _ECHO_DECAY_S / axis.tap_s), 1 / 16)
    echo_power = np.exp(-echo_taps * axis.tap_s / _ECHO_DECAY_S)
    echoes = axis.steering(echo_taps)
    tones = len(echoes)
    interference = (echoes * echo_power / echo_power.sum()) @ echoes.conj().T
    weights = np.linalg.solve(interference + noise * tones * np.eye(tones), np.ones(tones))
    return weights / weights.sum()
