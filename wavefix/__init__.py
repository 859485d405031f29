"""Indoor positions from radio signals. The names in `__all__` are the Python interface; see docs/python.md."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from wavefix.api import (
        Fix,
        Packets,
        SiteModel,
        WavefixError,
        load_model,
        moments,
        read_capture,
        read_layouts,
    )

__all__ = [
    "Fix",
    "Packets",
    "SiteModel",
    "WavefixError",
    "load_model",
    "moments",
    "read_capture",
    "read_layouts",
]


def __getattr__(name: str) -> Any:
    """They are imported on first use, so that a command which needs no numpy starts at once."""
    if name not in __all__:
        raise AttributeError(f"module 'wavefix' has no attribute {name!r}")
    return getattr(import_module("wavefix.api"), name)
