"""The OFDM waveform: the parameters that blind separation must be told."""

import math
import re
from dataclasses import dataclass
from typing import Literal

import numpy as np

from edge.arrays import Complexes, Indices
from edge.separation import paper_signal
from firmware_bridge.errors import WavefixError
from firmware_bridge.iq.blocks import BlockShape
from firmware_bridge.packets import WIFI_SPACING_HZ

Modulation = Literal["qpsk", "16qam", "64qam"]

_LEVELS = {"qpsk": 2, "16qam": 4, "64qam": 8}  # on each axis
_MOST_TRANSMITTERS = {"qpsk": 3, "16qam": 2, "64qam": 1}
_FFT_SIZES, _SYMBOLS = (32, 512), (8, 2000)
_LONGEST_CP = 64
_FEWEST_SUBCARRIERS = 16
_RANGE = re.compile(r"\s*([+-]?[0-9]{1,6})\s*(?::\s*([+-]?[0-9]{1,6})\s*)?")


class WaveformError(WavefixError, ValueError):
    """Also a ValueError, so that pydantic reports it with the setting's place."""


def _check_range(name: str, value: int, least: int, most: int) -> None:
    if not least <= value <= most:
        raise WaveformError(f"{name} must be from {least} to {most}, not {value}.")


@dataclass(frozen=True)
class Waveform:
    """OFDM with random symbols from each transmitter, all on one clock."""

    transmitters: int = paper_signal.TRANSMITTERS
    modulation: Modulation = paper_signal.MODULATION
    fft_size: int = paper_signal.FFT_SIZE
    cp: int = paper_signal.CP  # samples of cyclic prefix
    symbols: int = paper_signal.SYMBOLS  # in a block, over which the channels hold still
    occupied: str | None = None  # inclusive ranges of signed bins, as in "-58:-2,2:58"; None is all
    sample_rate_hz: float | None = None  # for samples that come without one; None is WiFi's spacing

    def __post_init__(self) -> None:
        if self.modulation not in _LEVELS:
            raise WaveformError(f"modulation must be one of {', '.join(_LEVELS)}, not {self.modulation!r}.")
        most_transmitters = _MOST_TRANSMITTERS[self.modulation]
        _check_range(f"transmitters of {self.modulation}", self.transmitters, 1, most_transmitters)
        _check_range("the FFT size", self.fft_size, *_FFT_SIZES)
        _check_range("cp", self.cp, 4, min(_LONGEST_CP, self.fft_size // 2))
        _check_range("symbols", self.symbols, *_SYMBOLS)
        if self.sample_rate_hz is not None and not 1 <= self.sample_rate_hz < math.inf:
            raise WaveformError(f"the sample rate must be at least 1 Hz, not {self.sample_rate_hz:g}.")
        if len(self.subcarriers) < _FEWEST_SUBCARRIERS:
            raise WaveformError(f"occupied must name at least {_FEWEST_SUBCARRIERS} subcarriers.")

    @property
    def subcarriers(self) -> Indices:
        """The occupied bins, signed and ascending."""
        lowest, highest = -(self.fft_size // 2), (self.fft_size - 1) // 2
        if self.occupied is None:
            return np.arange(lowest, highest + 1)
        bins: set[int] = set()
        for part in self.occupied.split(","):
            match = _RANGE.fullmatch(part)
            if not match or not lowest <= int(match[1]) <= int(match[2] or match[1]) <= highest:
                raise WaveformError(
                    f"occupied: {part!r} is not a rising range within {lowest}:{highest}. "
                    "Give ranges such as -58:-2,2:58."
                )
            bins.update(range(int(match[1]), int(match[2] or match[1]) + 1))
        return np.array(sorted(bins))

    @property
    def constellation(self) -> Complexes:
        """[point] at unit mean power, ordered by real part and then by imaginary part."""
        levels = np.arange(_LEVELS[self.modulation]) - (_LEVELS[self.modulation] - 1) / 2
        return np.add.outer(levels, 1j * levels).ravel() / np.sqrt(2 * np.mean(levels**2))

    @property
    def symbol_samples(self) -> int:
        return self.fft_size + self.cp

    @property
    def block_samples(self) -> int:
        return self.symbols * self.symbol_samples

    @property
    def block_shape(self) -> BlockShape:
        """A block may start anywhere in a symbol, so it needs a symbol's samples to spare."""
        return BlockShape(self.block_samples, spare=self.symbol_samples)

    @property
    def assumed_rate_hz(self) -> float:
        return self.sample_rate_hz or self.fft_size * WIFI_SPACING_HZ
