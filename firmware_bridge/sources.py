"""Opening a SOURCE: a live device's URL, or a capture's path."""

from pathlib import Path
from pkgutil import resolve_name

from firmware_bridge.capture import SMALL_CHUNK_BYTES, Capture
from firmware_bridge.iq.recording import is_recording
from firmware_bridge.live.replay import ReplaySource
from firmware_bridge.live.source import Source
from firmware_bridge.live.urls import parsed_url
from firmware_bridge.registry import LIVE_SOURCES


def is_iq(source: str) -> bool:
    """Whether a path or URL names IQ samples. Only the name is looked at."""
    return source.lower().startswith("iq+") if "://" in source else is_recording(Path(source))


def open_source(source: str, *, speed: float = 1.0, loop: bool = False) -> Source:
    """Open a device's URL, or a capture's path; `speed` and `loop` apply to captures.

    A device need not be there yet. A malformed URL or an unreadable capture raises WavefixError.
    """
    if "://" not in source:
        capture = Capture(Path(source), SMALL_CHUNK_BYTES, warns=False)  # a daemon must not log passers-by
        return ReplaySource(capture, speed=speed, loop=loop)
    with parsed_url(source, {scheme: example for scheme, (example, _) in LIVE_SOURCES.items()}) as url:
        _, opener = LIVE_SOURCES[url.scheme]
        return resolve_name(f"firmware_bridge.live.{opener}")(url)
