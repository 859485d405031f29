"""From a stream's URL to a source."""

from collections import Counter
from collections.abc import Callable
from importlib.util import find_spec
from urllib.parse import SplitResult

from firmware_bridge.errors import WavefixError
from firmware_bridge.iq.blocks import BlockShape, SampleBlock
from firmware_bridge.iq.samples import SAMPLE_TYPES, SAMPLE_TYPES_IN_WORDS, SampleType
from firmware_bridge.iq.stream import StreamDecoder
from firmware_bridge.iq.udp import HEADER_BYTES, UdpSource
from firmware_bridge.live.source import Source
from firmware_bridge.live.urls import open_url, url_address, url_options
from firmware_bridge.packets import Batch

_FORMAT = {"format": (SAMPLE_TYPES, SAMPLE_TYPES_IN_WORDS)}
_HEADER = {"header": ("|".join(HEADER_BYTES), f"one of {', '.join(HEADER_BYTES)}")}


def open_stream(
    source: str, shape: BlockShape, rate_hz: float, use: Callable[[SampleBlock], Batch], skipped: Counter[str]
) -> Source:
    """The source gives what `use` makes of the newest block, and counts in `skipped` what it loses."""

    def decoder(options: dict[str, str]) -> StreamDecoder:
        return StreamDecoder(shape, SampleType(options.get("format", "cf32")), rate_hz, use, skipped)

    def zeromq(url: SplitResult) -> Source:
        if not find_spec("zmq"):
            raise WavefixError(f"{source}: this source needs pyzmq. Install wavefix with its `iq` extra.")
        from firmware_bridge.iq.zeromq import ZeroMqSource

        return ZeroMqSource(*url_address(url, "127.0.0.1", 5555), decoder(url_options(url, _FORMAT)))

    def udp(url: SplitResult) -> Source:
        options = url_options(url, _FORMAT | _HEADER)
        return UdpSource(*url_address(url, "0.0.0.0", 2000), options.get("header", "none"), decoder(options))

    return open_url(
        source, {"iq+zmq": (zeromq, "iq+zmq://127.0.0.1:5555"), "iq+udp": (udp, "iq+udp://0.0.0.0:2000")}
    )
