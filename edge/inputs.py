"""A path or a URL to packets, whether it holds a card's CSI, levels alone, or an SDR's samples."""

from pathlib import Path

from edge.separation.iq_packets import IqCapture, open_iq_source
from edge.separation.waveform import Waveform
from firmware_bridge.capture import Capture
from firmware_bridge.errors import WavefixError
from firmware_bridge.live.source import Source
from firmware_bridge.sources import is_iq, open_source

AnyCapture = Capture | IqCapture


def open_capture(path: Path, waveform: Waveform | None) -> AnyCapture:
    """waveform: how to separate IQ samples; None for a model of CSI."""
    return IqCapture(path, _needed(waveform, str(path))) if is_iq(str(path)) else Capture(path)


def open_input(source: str, waveform: Waveform | None, *, speed: float, loop: bool) -> Source:
    if is_iq(source):
        return open_iq_source(source, _needed(waveform, source), speed=speed, loop=loop)
    return open_source(source, speed=speed, loop=loop)


def _needed(waveform: Waveform | None, source: str) -> Waveform:
    if waveform is None:
        raise WavefixError(
            f"{source}: holds IQ samples, but the model was trained on a card's CSI or levels."
        )
    return waveform
