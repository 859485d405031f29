"""IQ files and streams as packets, like a card's: one per transmitter for each block that separates reliably.

No blind method knows which transmitter is which, so they are named by strength: iq1, iq2, iq3.
"""

from collections import Counter
from collections.abc import Callable, Iterator
from pathlib import Path

import numpy as np

from edge.arrays import Complexes
from edge.separation.separator import Separator
from edge.separation.waveform import Waveform
from firmware_bridge.iq.blocks import SampleBlock
from firmware_bridge.iq.recording import IqRecording
from firmware_bridge.iq.urls import open_stream
from firmware_bridge.live.replay import ReplaySource
from firmware_bridge.live.source import Source
from firmware_bridge.packets import Batch, Layout, Packets


def as_packets(
    channels: Complexes, layout: Layout, time_s: float, carrier_hz: float | None = None
) -> Packets:
    """One packet for each transmitter of a block. channels: [transmitter, subcarrier]."""
    strongest_first = np.argsort(-np.linalg.norm(channels, axis=1))
    csi = channels[strongest_first].astype(np.complex64)[:, None, None]
    senders = np.array([f"iq{rank + 1}" for rank in range(len(csi))])
    return Packets(
        layout, csi, np.full(len(csi), time_s), senders, np.full(len(csi), np.nan, np.float32), carrier_hz
    )


def layout_of(waveform: Waveform, rate_hz: float) -> Layout:
    return Layout(1, 1, tuple(waveform.subcarriers.tolist()), rate_hz / waveform.fft_size)


def _block_separator(
    waveform: Waveform, rate_hz: float, skipped: Counter[str]
) -> Callable[[SampleBlock], Batch]:
    """A function from each block of one stream to its packets. Unreliable blocks are counted in `skipped`."""
    separator, layout = Separator(waveform), layout_of(waveform, rate_hz)

    def separate(block: SampleBlock) -> Batch:
        separation = separator.separate(block.samples)
        if not separation.reliable:
            skipped[f"unreliable: {separation.doubt}"] += 1
            return []
        return [as_packets(separation.channels, layout, block.time_s, block.carrier_hz)]

    return separate


class IqCapture:
    """An IQ recording, separated a block at a time. `skipped` describes the latest pass over the file."""

    separate_scans = False

    def __init__(self, path: Path, waveform: Waveform, *, empty_batches: bool = False) -> None:
        """empty_batches: yield one for each unreliable block, so that many of those do not hold up the reader."""
        self.path, self._waveform, self._empty_batches = path, waveform, empty_batches
        self.skipped: Counter[str] = Counter()
        self._recording = IqRecording(path, waveform.assumed_rate_hz)

    def __iter__(self) -> Iterator[Batch]:
        self.skipped = Counter()
        separate = _block_separator(self._waveform, self._recording.rate_hz, self.skipped)
        batches = map(separate, self._recording.blocks(self._waveform.block_shape, self.skipped))
        return batches if self._empty_batches else filter(None, batches)


def open_iq_source(source: str, waveform: Waveform, *, speed: float = 1.0, loop: bool = False) -> Source:
    """Open an iq+zmq:// or iq+udp:// URL, or a recording's path; `speed` and `loop` apply to recordings."""
    if "://" not in source:
        return ReplaySource(IqCapture(Path(source), waveform, empty_batches=True), speed=speed, loop=loop)
    skipped: Counter[str] = Counter()
    separate = _block_separator(waveform, waveform.assumed_rate_hz, skipped)
    return open_stream(source, waveform.block_shape, waveform.assumed_rate_hz, separate, skipped)
