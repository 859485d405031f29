"""What boards send, and where. A board writes only below its own node's topic."""

import zlib
from functools import lru_cache
from typing import Annotated, Self

import numpy as np
from pydantic import ConfigDict, Field, ValidationError, model_validator

from edge.features.csi_moments import csi_moments
from edge.mqtt.messages import Message
from edge.settings import SHARDS, BrokerSettings
from firmware_bridge.packets import Layout

MAX_MOMENTS_BYTES = 2**14
MAX_PACKETS_BYTES = 2**20
MOMENT_TYPE = np.dtype("<f2")  # resolves a level to 0.06 dB or better
_BINARY = ConfigDict(ser_json_bytes="base64", val_json_bytes="base64")
_Seconds = Annotated[float, Field(ge=-1e10, le=1e10)]


class MomentsMessage(Message):
    """node/BOARD/moments/SHARD/TAG: one window of a tag's packets.

    `means` holds little-endian float16. `clock_s` is the window's end: on the board's monotonic clock, or in a
    replay since the capture began. `boot` changes whenever that clock may have.
    """

    model_config = _BINARY

    boot: int
    clock_s: _Seconds
    replayed: bool = False
    interval_s: float = Field(ge=0.01, le=60)
    age_s: float = Field(ge=-60, le=120)
    packets: float = Field(ge=1, le=1e7)
    layout: str = Field(max_length=32)
    rssi: bool
    carrier_hz: float | None
    means: bytes


class PacketsMessage(Message):
    """node/BOARD/packets/TAG: a tag's whole packets, while a survey asks for them.

    `csi` holds little-endian complex64 [packet, rx, tx, subcarrier], or float32 without phase. `clock_s` is when
    the message was sent, on the board's monotonic clock.
    """

    model_config = _BINARY

    boot: int
    clock_s: _Seconds
    age_s: list[Annotated[float, Field(ge=0, le=1e6)]] = Field(min_length=1)
    rssi_dbm: list[Annotated[float, Field(ge=-1000, le=1000)] | None]
    rx: int = Field(ge=1, le=64)
    tx: int = Field(ge=1, le=64)
    subcarriers: list[Annotated[int, Field(ge=-(2**20), le=2**20)]] = Field(min_length=1)
    spacing_hz: float = Field(gt=0)
    has_phase: bool
    carrier_hz: float | None = Field(gt=0)
    csi: bytes

    @property
    def layout(self) -> Layout:
        return Layout(self.rx, self.tx, tuple(self.subcarriers), self.spacing_hz, self.has_phase)

    @model_validator(mode="after")
    def _parts_agree(self) -> Self:
        size = len(self.age_s) * self.rx * self.tx * len(self.subcarriers) * csi_type(self.has_phase).itemsize
        if (
            len(self.csi) != size
            or len(self.rssi_dbm) != len(self.age_s)
            or (np.diff(self.subcarriers) <= 0).any()
        ):
            raise ValueError("its parts disagree")
        return self


class SurveyMessage(Message):
    """survey/TAG: asks every board for that tag's whole packets, for the next few seconds."""


def csi_type(has_phase: bool) -> np.dtype:
    return np.dtype("<c8" if has_phase else "<f4")


def why_invalid(error: ValidationError) -> str:
    return "another version" if any(fault["loc"] == ("schema",) for fault in error.errors()) else "malformed"


@lru_cache(maxsize=64)
def layout_name(layout: Layout) -> str:
    """Short, yet different for layouts whose moments cannot be compared."""
    details = f"{list(layout.subcarriers)} {layout.spacing_hz:.0f} {layout.has_phase}"
    return "x".join(map(str, layout.shape)) + f"-{zlib.crc32(details.encode()):08x}"


def sent_moments(layout: Layout) -> int:
    """How many a board sends. The rest, each subcarrier's amplitude, never reach the position head."""
    return csi_moments(layout).groups["amplitude"].start


def shard_of(tag: str) -> int:
    return zlib.crc32(tag.encode()) % SHARDS


def moments_topic(settings: BrokerSettings, board: str = "+", shard: int | str = "+", tag: str = "+") -> str:
    return f"{settings.base_topic}/node/{board}/moments/{shard}/{tag}"


def board_and_tag(moments_topic: str) -> tuple[str, str]:
    _, board, _, _, tag = moments_topic.rsplit("/", 4)
    return board, tag


def packets_topic(settings: BrokerSettings, board: str, tag: str) -> str:
    return f"{settings.base_topic}/node/{board}/packets/{tag}"


def survey_topic(settings: BrokerSettings, tag: str) -> str:
    return f"{settings.base_topic}/survey/{tag}"
