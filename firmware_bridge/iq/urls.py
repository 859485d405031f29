"""Opening a live IQ stream by its URL."""

from collections import Counter
from collections.abc import Callable
from importlib.util import find_spec

from firmware_bridge.errors import WavefixError
from firmware_bridge.iq.blocks import BlockShape, SampleBlock
from firmware_bridge.iq.samples import SAMPLE_TYPES, SAMPLE_TYPES_IN_WORDS, SampleType
from firmware_bridge.iq.stream import StreamDecoder
from firmware_bridge.iq.udp import HEADER_BYTES, UdpSource
from firmware_bridge.live.source import Source
from firmware_bridge.live.urls import parsed_url, url_address, url_options
from firmware_bridge.packets import Batch

_EXAMPLES = {"iq+zmq": "iq+zmq://127.0.0.1:5555", "iq+udp": "iq+udp://0.0.0.0:2000"}
_FORMAT = {"format": (SAMPLE_TYPES, SAMPLE_TYPES_IN_WORDS)}
_HEADER = {"header": ("|".join(HEADER_BYTES), f"one of {', '.join(HEADER_BYTES)}")}


def open_stream(
    source: str, shape: BlockShape, rate_hz: float, use: Callable[[SampleBlock], Batch], skipped: Counter[str]
) -> Source:
    """use: turns the newest block into packets. skipped: where lost samples and blocks are counted."""
    with parsed_url(source, _EXAMPLES) as url:
        is_udp = url.scheme == "iq+udp"
        options = url_options(url, _FORMAT | _HEADER if is_udp else _FORMAT)
        decoder = StreamDecoder(shape, SampleType(options.get("format", "cf32")), rate_hz, use, skipped)
        if is_udp:
            return UdpSource(*url_address(url, "0.0.0.0", 2000), options.get("header", "none"), decoder)
        if not find_spec("zmq"):
            raise WavefixError(f"{source}: this source needs pyzmq. Install wavefix with its `iq` extra.")
        from firmware_bridge.iq.zeromq import ZeroMqSource

        return ZeroMqSource(*url_address(url, "127.0.0.1", 5555), decoder)
