"""Where a recording's samples lie."""

from dataclasses import dataclass
from pathlib import Path

from firmware_bridge.iq.samples import SampleType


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
