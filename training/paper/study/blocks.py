"""Blocks of received symbols. They are made again from their seeds, so every method gets the same ones."""

import zlib
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.signal import fftconvolve

from edge.arrays import Complexes, Floats, Indices
from edge.paper.mixing import QPSK, mix_and_tell
from edge.separation.ofdm import modulate
from edge.separation.roots import moment_roots, sort_roots
from edge.separation.waveform import Waveform
from training.paper.study.plan import SNRS_DB
from training.paper.study.scenario import ChannelPairs, Scenario, Split


@dataclass(frozen=True)
class Block:
    channels: Complexes  # [2, subcarrier]
    sent: Indices  # [2, symbol, subcarrier], into QPSK
    received: Complexes  # [symbol, subcarrier]
    noise_power: float

    @classmethod
    def mixed(cls, channels: Complexes, snr_db: int, rng: np.random.Generator) -> Self:
        received, sent = mix_and_tell(channels, snr_db, rng)
        return cls(channels, np.array(sent), received, 2 * 10 ** (-snr_db / 10))

    def samples(self, waveform: Waveform, rng: np.random.Generator) -> Complexes:
        """The block in time, as a radio hears it. The symbols are exactly `received`. Their prefixes, which the
        paper drops, have their own noise and the echoes of the symbol before."""
        taps = np.fft.ifft(np.fft.ifftshift(self.channels, axes=1))[:, : waveform.cp]
        on_air = sum(
            fftconvolve(modulate(QPSK[symbols], waveform), echoes)[: waveform.block_samples]
            for symbols, echoes in zip(self.sent, taps, strict=True)
        )
        prefixes = np.reshape(on_air, (waveform.symbols, -1))[:, : waveform.cp]
        noise = rng.normal(0, np.sqrt(self.noise_power / 2), (*prefixes.shape, 2)).view(complex)[..., 0]
        samples = modulate(self.received, waveform).reshape(waveform.symbols, -1)
        samples[:, : waveform.cp] = prefixes + noise
        return samples.ravel()


class Blocks:
    """`count` blocks of a split. Measurements are used again, with new symbols and noise, if they are too few.

    snr_db: None for the training mixture, of all of `SNRS_DB`.
    """

    def __init__(self, scenario: Scenario, split: Split, count: int, snr_db: int | None, seed: int) -> None:
        measurements = scenario.splits[split]
        self.measurements: ChannelPairs = measurements[np.arange(count) % len(measurements)]
        self._snr_db, self._seed = snr_db, [seed, zlib.crc32(split.encode())]

    def __iter__(self) -> Iterator[Block]:
        for index, channels in enumerate(self.measurements.channels):
            rng = np.random.default_rng([*self._seed, index])
            yield Block.mixed(channels, self._snr_db or rng.choice(SNRS_DB), rng)

    @property
    def xy(self) -> Floats:
        return self.measurements.xy

    def roots(self) -> Complexes:
        """[block, 2, subcarrier] from Algorithms 1 and 2."""
        return sort_roots(np.stack([moment_roots(block.received) for block in self]))
