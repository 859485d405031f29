"""The payloads on MQTT. `locate` prints the same position message."""

from datetime import UTC, datetime
from importlib.metadata import version
from typing import Literal

from pydantic import BaseModel, ConfigDict, Field

from edge.fix import Fix, Quality
from edge.model.file import Model
from edge.settings import Role, Settings
from edge.stopwatch import Times
from edge.tracking.presence import EventType


def wall_clock() -> str:
    return datetime.now(UTC).isoformat(timespec="milliseconds").replace("+00:00", "Z")


class Message(BaseModel):
    model_config = ConfigDict(
        frozen=True, allow_inf_nan=False, json_schema_serialization_defaults_required=True
    )

    schema_number: Literal[1] = Field(default=1, alias="schema")

    def to_json(self) -> str:
        return self.model_dump_json(by_alias=True)


class Position(Message):
    """target/ID/position. Metres in the survey's frame; `radius_m` is meant to hold the truth 90% of the time."""

    target: str
    node: str
    time: str
    seq: int
    x: float
    y: float
    radius_m: float
    zone: str | None
    floor: int
    quality: Quality
    model: str


def position_of(fix: Fix, model: Model, name: str, seq: int, target: str | None = None) -> Position:
    """name: the node's, which is the target too unless another is given."""
    return Position(
        target=target or name,
        node=name,
        time=wall_clock(),
        seq=seq,
        x=round(fix.x_m, 3),
        y=round(fix.y_m, 3),
        radius_m=round(fix.radius_m, 3),
        zone=fix.zone,
        floor=fix.floor,
        quality=fix.quality,
        model=model.id,
    )


class Summary(Message):
    """target/ID/summary: a slow, rounded position for Home Assistant."""

    x: float
    y: float


class LinkChannel(BaseModel):
    sender: str
    subcarriers: list[int]
    amplitude_db: list[list[list[float]]]  # [rx, tx, subcarrier]


class Channel(Message):
    """target/ID/channel: the channel head's answer. For IQ, also the newest separated channels."""

    target: str
    time: str
    seq: int
    links: list[LinkChannel]
    separated: list[list[tuple[float, float]]] | None  # [transmitter, subcarrier] real and imaginary parts


class State(Message):
    """target/ID/state, retained. It holds while its node is online."""

    target: str
    node: str
    present: bool
    zone: str | None
    floor: int | None
    since: str


class Event(Message):
    """target/ID/event. It may come twice, with the same `id`."""

    type: EventType
    target: str
    zone: str | None
    floor: int | None = None  # of the zone
    time: str
    id: str


class Stats(Message):
    """node/NAME/stats. Rates and times cover the time since the last one; drops, since the start."""

    node: str
    time: str
    uptime_s: float
    packets_per_s: dict[str, float]
    missing_senders: list[str]
    fixes: int
    drops: dict[str, int]
    events_waiting: int
    latency_p50_ms: float | None
    latency_p99_ms: float | None
    stages: dict[str, Times] = {}  # a fix's time in each, as `profile` gives them
    total: Times | None = None
    rss_mib: float | None
    unfamiliar_share: float | None
    clock_synchronised: bool | None
    refused_topics: dict[str, str] | None = None  # up to 20, with the broker's reasons; null under MQTT 3.1.1
    duplicate_name: bool = False  # another node of this name is waiting for it


class RejectedModel(BaseModel):
    """A model that was offered to a node but is not in use. `id` is null if its file could not be read."""

    id: str | None
    reason: str


class Info(Message):
    """node/NAME/info, retained. A board that hears tags has no model, and so no site."""

    node: str
    role: Role
    version: str
    model: str | None = None
    site: str | None = None
    extent: tuple[float, float, float, float] | None = None  # least x, least y, greatest x, greatest y
    floors: list[int] = []
    zones: list[str] = []
    rejected_model: RejectedModel | None = None


def info_of(settings: Settings, model: Model | None, rejected_model: RejectedModel | None = None) -> Info:
    node = Info(
        node=settings.name, role=settings.role, version=version("wavefix"), rejected_model=rejected_model
    )
    if model is None:
        return node
    manifest = model.manifest
    low, high = model.cells.min(axis=0) - manifest.cell_m / 2, model.cells.max(axis=0) + manifest.cell_m / 2
    return node.model_copy(
        update={
            "model": model.id,
            "site": manifest.site,
            "extent": tuple(round(edge, 3) for edge in [*low.tolist(), *high.tolist()]),
            "floors": model.floors,
            "zones": list(dict.fromkeys(zone.name for zone in manifest.zones if zone.name)),
        }
    )
