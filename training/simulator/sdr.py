"""What a software-defined radio hears when all of a site's senders transmit at once."""

from collections.abc import Iterator

import numpy as np

from edge.arrays import Complexes, Floats
from edge.separation.ofdm import modulate
from edge.separation.waveform import Waveform
from training.simulator.card import PACKETS_PER_S, SENT_DBM, receiver_noise
from training.simulator.site import SimulatedSite

_CARRIER_OFFSET_BINS = 0.2
_WEAKER_DB = 8  # each further sender; equal ones in opposite corners would make opposite places look alike


class Sdr:
    """A radio with one antenna and a fixed gain, which knows neither the symbols' timing nor the carrier exactly."""

    def __init__(self, site: SimulatedSite, rng: np.random.Generator) -> None:
        self._site, self._rng = site, rng
        self.waveform = Waveform(transmitters=len(site.senders_xy))

    def record(self, xy: Floats) -> Iterator[tuple[float, Complexes]]:
        """(time in seconds, a block's samples) at each of xy [block, 2], `PACKETS_PER_S` blocks a second."""
        rng, waveform = self._rng, self.waveform
        offsets_hz = waveform.subcarriers * waveform.assumed_rate_hz / waveform.fft_size
        senders = range(waveform.transmitters)
        channels = np.hstack([self._site.channels(sender, xy, 1, offsets_hz) for sender in senders])
        length = waveform.block_samples + waveform.symbol_samples
        sent_dbm = SENT_DBM - _WEAKER_DB * np.array(senders)[:, None]
        for block, channel in enumerate(channels * 10 ** (sent_dbm / 20)):
            sent = rng.choice(waveform.constellation, (waveform.symbols + 2, *channel.shape))
            samples = modulate((sent * channel).sum(axis=1), waveform)
            samples = samples[rng.integers(waveform.symbol_samples) :][:length]
            offset = rng.uniform(-_CARRIER_OFFSET_BINS, _CARRIER_OFFSET_BINS) / waveform.fft_size
            samples = samples * np.exp(2j * np.pi * (rng.random() + offset * np.arange(length)))
            yield block / PACKETS_PER_S, samples + receiver_noise(samples.shape, rng)
