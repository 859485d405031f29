"""How IQ samples are stored: the types that SigMF names, and where a recording's samples lie in its file."""

import re
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

Samples = NDArray[np.complex64]

SAMPLE_TYPES = r"c([iu]8|(f64|f32|[iu]32|[iu]16)(_le|_be)?)"
SAMPLE_TYPES_IN_WORDS = "a complex SigMF type such as cf32, ci16, ci16_be, ci8 or cu8"


class SampleType:
    """Little-endian unless the name says otherwise. Integers are centred, and their full scale becomes 1."""

    def __init__(self, name: str) -> None:
        if not re.fullmatch(SAMPLE_TYPES, name):
            raise ValueError(f"the sample type must be {SAMPLE_TYPES_IN_WORDS}, not {name!r}")
        bits = int(name[2:].partition("_")[0])
        self._part = np.dtype(f"{'>' if name.endswith('_be') else '<'}{name[1]}{bits // 8}")
        self._full_scale = 2.0 ** (bits - 1)
        self.size = 2 * self._part.itemsize  # bytes

    def decode(self, data: bytes | bytearray) -> Samples:
        """[sample], from a whole number of them."""
        with np.errstate(over="ignore", invalid="ignore"):  # the receiver refuses what is not finite
            parts = np.frombuffer(data, self._part).astype(np.float32, copy=False)
        if self._part.kind == "u":
            parts -= self._full_scale - 0.5
        if self._part.kind != "f":
            parts /= self._full_scale
        return parts.view(np.complex64)


@dataclass(frozen=True)
class CaptureSegment:
    """Samples that were taken without a break."""

    first_byte: int
    samples: int
    time_s: float = 0.0
    carrier_hz: float | None = None


@dataclass(frozen=True)
class Dataset:
    file: Path
    sample_type: SampleType
    rate_hz: float
    segments: list[CaptureSegment]
    channels: int = 1  # interleaved
