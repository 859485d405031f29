"""The signal that two senders with known channels would make together, as the paper builds it."""

import numpy as np

from edge.arrays import Complexes, Floats

SYMBOLS = 250
_QPSK = np.exp(1j * np.pi * (0.25 + 0.5 * np.arange(4))).astype(np.complex64)


def mix(channels: Complexes, snr_db: float | Floats, rng: "np.random.Generator") -> Complexes:
    """Send random QPSK through channels [..., 2, subcarrier]; returns [..., symbol, subcarrier].

    snr_db: one figure or [...], total received power over noise.
    """
    shape = (*channels.shape[:-2], SYMBOLS, channels.shape[-1])
    power = 2 * np.mean(np.abs(channels) ** 2, axis=(-2, -1))
    deviation = np.asarray(np.sqrt(power * 10 ** (-np.asarray(snr_db) / 10) / 2), np.float32)
    received = rng.standard_normal((*shape, 2), np.float32).view(np.complex64)[..., 0]
    received *= deviation[..., None, None]
    for sender in range(2):
        received += channels[..., sender, None, :] * _QPSK[rng.integers(4, size=shape, dtype=np.uint8)]
    return received
