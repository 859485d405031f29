"""IQ files and streams as packets, like a card's: one per transmitter for each block that separates reliably.

No blind method knows which transmitter is which, so they are named by strength: iq1, iq2, iq3.
"""

from collections import Counter
from collections.abc import Iterator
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
    """One block's channels [transmitter, subcarrier]."""
    strongest_first = np.argsort(-np.linalg.norm(channels, axis=1))
    csi = channels[strongest_first].astype(np.complex64)[:, None, None]
    senders = np.array([f"iq{rank + 1}" for rank in range(len(csi))])
    return Packets(
        layout, csi, np.full(len(csi), time_s), senders, np.full(len(csi), np.nan, np.float32), carrier_hz
    )


def layout_of(waveform: Waveform, rate_hz: float) -> Layout:
    return Layout(1, 1, tuple(waveform.subcarriers.tolist()), rate_hz / waveform.fft_size)


class _PacketMaker:
    def __init__(self, waveform: Waveform, rate_hz: float, skipped: Counter[str]) -> None:
        self._separator, self._skipped = Separator(waveform), skipped
        self._layout = layout_of(waveform, rate_hz)

    def __call__(self, block: SampleBlock) -> Batch:
        separation = self._separator.separate(block.samples)
        if not separation.reliable:
            self._skipped[f"unreliable: {separation.doubt}"] += 1
            return []
        return [as_packets(separation.channels, self._layout, block.time_s, block.carrier_hz)]


class IqCapture:
    """A recording, read a block at a time. `skipped` counts the latest reading."""

    def __init__(self, path: Path, waveform: Waveform) -> None:
        self.path, self._waveform = path, waveform
        self.skipped: Counter[str] = Counter()
        self._recording = IqRecording(path, waveform.assumed_rate_hz)

    def __iter__(self) -> Iterator[Batch]:
        """An unreliable block gives no batch."""
        return filter(None, self.every_block())

    def every_block(self) -> Iterator[Batch]:
        """An unreliable block gives an empty batch."""
        self.skipped = Counter()
        make_packet = _PacketMaker(self._waveform, self._recording.rate_hz, self.skipped)
        return map(make_packet, self._recording.blocks(self._waveform.block_shape, self.skipped))


class _BlockByBlock:
    """Lets a replay return between blocks, so that a long unreliable stretch does not hold up its reader."""

    def __init__(self, capture: IqCapture) -> None:
        self._capture = capture

    @property
    def skipped(self) -> Counter[str]:
        return self._capture.skipped

    def __iter__(self) -> Iterator[Batch]:
        return self._capture.every_block()


def open_iq_source(source: str, waveform: Waveform, *, speed: float = 1.0, loop: bool = False) -> Source:
    """Open an iq+zmq:// or iq+udp:// URL, or a recording's path; `speed` and `loop` apply to recordings."""
    if "://" not in source:
        return ReplaySource(_BlockByBlock(IqCapture(Path(source), waveform)), speed=speed, loop=loop)
    skipped: Counter[str] = Counter()
    rate_hz = waveform.assumed_rate_hz
    return open_stream(
        source, waveform.block_shape, rate_hz, _PacketMaker(waveform, rate_hz, skipped), skipped
    )
