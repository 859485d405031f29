"""The signal that two senders with known channels would make together, as the paper builds it."""

from typing import Any

import numpy as np

from edge.arrays import Complexes, Floats, Indices

SYMBOLS = 250
QPSK = np.exp(1j * np.pi * (0.25 + 0.5 * np.arange(4))).astype(np.complex64)


def mix(channels: Complexes, snr_db: float | Floats, rng: "np.random.Generator") -> Complexes:
    """Send random QPSK through channels [..., 2, subcarrier]; returns [..., symbol, subcarrier].

    snr_db: one figure or [...], total received power over noise.
    """
    return mix_and_tell(channels, snr_db, rng)[0]


def mix_and_tell(
    channels: Complexes, snr_db: float | Floats, rng: "np.random.Generator"
) -> tuple[Complexes, list[Indices]]:
    """As `mix`, and also what each sender sent: indices [..., symbol, subcarrier] into `QPSK`."""
    shape = (*channels.shape[:-2], SYMBOLS, channels.shape[-1])
    power = 2 * np.mean(np.abs(channels) ** 2, axis=(-2, -1))
    deviation = np.asarray(np.sqrt(power * 10 ** (-np.asarray(snr_db) / 10) / 2), np.float32)
    received = rng.standard_normal((*shape, 2), np.float32).view(np.complex64)[..., 0]
    received *= deviation[..., None, None]
    sent: list[Any] = [rng.integers(4, size=shape, dtype=np.uint8) for _ in range(2)]
    for sender, symbols in enumerate(sent):
        received += channels[..., sender, None, :] * QPSK[symbols]
    return received, sent
