"""The latest state of each target and node, from MQTT. Anyone may publish, so every size is bounded."""

import time
from collections import OrderedDict
from dataclasses import dataclass, replace
from itertools import takewhile
from threading import Lock
from typing import Any

from edge.mqtt.messages import Message, Position, Stats
from edge.names import topic_level
from edge.settings import MAX_TAGS
from edge.wording import counted, some

MAX_NODES = 5000
MAX_MESSAGE_BYTES = 2**20  # a locator's stats name every board
_LONGEST_TEXT = 100
_MOST_NAMES = 3
_SOONEST_STALE_S, _STALE_IN_USUAL_GAPS, _LATEST_STALE_S = 3.0, 3, 60.0
_MUCH_UNFAMILIAR = 0.2
TOPICS = ("target/+/position", "target/+/state", "node/+/status", "node/+/info", "node/+/stats")


class _AnyReleaseState(Message):
    """This and `_AnyReleaseInfo` require only the fields that every release has sent."""

    node: str
    present: bool
    zone: str | None


class _AnyReleaseInfo(Message):
    version: str
    role: str = "receiver"
    model: str | None = None
    site: str | None = None


@dataclass(frozen=True)
class MapTarget:
    """Times are on this machine's monotonic clock, since a board's own may be wrong."""

    node: str = ""
    present: bool = True
    zone: str | None = None
    place: tuple[float, float] | None = None
    floor: int | None = None
    radius_m: float = 0.0
    quality: str = "good"
    heard_s: float | None = None
    stale_after_s: float = _SOONEST_STALE_S  # without a position


@dataclass(frozen=True)
class MapNode:
    status: str | None = None
    role: str = ""
    version: str = ""
    site: str | None = None
    model: str | None = None
    figures: str = ""
    faults: tuple[str, ...] = ()
    heard_s: float | None = None
    stale_after_s: float | None = None  # unknown until it has reported twice


# By name, in the order of their last change: its number, and the item, or None if its topics were cleared.
_Latest = OrderedDict[str, tuple[int, Any]]


@dataclass(frozen=True)
class Changes:
    change: int  # to ask with next time
    now_s: float
    targets: list[tuple[str, MapTarget | None]]
    nodes: list[tuple[str, MapNode | None]]
    skipped: int


class LiveState:
    def __init__(self) -> None:
        self._lock = Lock()
        self._targets, self._nodes = _Latest(), _Latest()
        self._change = self._skipped = 0

    def note(self, topic: str, payload: bytes, retained: bool) -> None:
        kind, name, subject = topic.split("/")[-3:]
        now_s = time.monotonic()
        with self._lock:
            self._change += 1
            try:
                topic_level(name)
                if len(payload) > MAX_MESSAGE_BYTES or (retained and subject in ("position", "stats")):
                    raise ValueError("too large, or of unknown age")
                if kind == "target":
                    before = self._targets.get(name, (0, None))[1] or MapTarget()
                    self._put(self._targets, name, _target_after(before, subject, payload, now_s), MAX_TAGS)
                else:
                    before = self._nodes.get(name, (0, None))[1] or MapNode()
                    self._put(self._nodes, name, _node_after(before, subject, payload, now_s), MAX_NODES)
            except ValueError:
                self._skipped += 1

    def _put(self, latest: _Latest, name: str, item: MapTarget | MapNode | None, most: int) -> None:
        latest[name] = self._change, item
        latest.move_to_end(name)
        if len(latest) > most:
            latest.popitem(last=False)

    def since(self, change: int) -> Changes:
        def newer(latest: _Latest) -> list[tuple[str, Any]]:
            names = takewhile(lambda name: latest[name][0] > change, reversed(latest))
            return [(name, latest[name][1]) for name in names]

        with self._lock:
            return Changes(
                self._change, time.monotonic(), newer(self._targets), newer(self._nodes), self._skipped
            )


def _short(text: str | None) -> str | None:
    return text and text[:_LONGEST_TEXT]


def _target_after(target: MapTarget, subject: str, payload: bytes, now_s: float) -> MapTarget | None:
    if subject == "state":
        if not payload:
            return None
        state = _AnyReleaseState.model_validate_json(payload)
        zone = _short(state.zone) if state.present else target.zone
        return replace(target, node=_short(state.node) or "", present=state.present, zone=zone)
    fix = Position.model_validate_json(payload)
    gap_s = now_s - target.heard_s if target.heard_s and target.present else 0
    # The timeout follows a slow tag's gaps, but at most doubles each time, so one outage adds little.
    stale_after_s = min(
        max(_SOONEST_STALE_S, _STALE_IN_USUAL_GAPS * gap_s), 2 * target.stale_after_s, _LATEST_STALE_S
    )
    node, zone, radius_m = _short(fix.node) or "", _short(fix.zone), abs(fix.radius_m)
    return MapTarget(node, True, zone, (fix.x, fix.y), fix.floor, radius_m, fix.quality, now_s, stale_after_s)


def _node_after(node: MapNode, subject: str, payload: bytes, now_s: float) -> MapNode | None:
    if not payload:
        return None
    if subject == "status":
        if payload not in (b"online", b"offline"):
            raise ValueError("not a status")
        return replace(node, status=payload.decode(), figures="", faults=(), heard_s=None, stale_after_s=None)
    if subject == "info":
        info = _AnyReleaseInfo.model_validate_json(payload)
        texts = {name: _short(getattr(info, name)) for name in ("role", "version", "site", "model")}
        return replace(node, **texts)  # type: ignore[arg-type]
    stats = Stats.model_validate_json(payload)
    stale_after_s = node.heard_s and max(_SOONEST_STALE_S, _STALE_IN_USUAL_GAPS * (now_s - node.heard_s))
    faults = _faults(stats, node.role)
    return replace(
        node, figures=_figures(stats, node.role), faults=faults, heard_s=now_s, stale_after_s=stale_after_s
    )


def _figures(stats: Stats, role: str) -> str:
    heard = sum(rate > 0 for rate in stats.packets_per_s.values())
    unit, sender = {"board": ("packets", "tag"), "locator": ("reports", "board")}.get(
        role, ("packets", "sender")
    )
    figures = [
        f"{sum(stats.packets_per_s.values()):.0f} {unit}/s from {counted(heard, sender)}",
        "" if stats.latency_p99_ms is None else f"{stats.latency_p99_ms:.1f} ms",
        "" if stats.rss_mib is None else f"{stats.rss_mib:.0f} MiB",
    ]
    return " \N{MIDDLE DOT} ".join(filter(None, figures))


def _faults(stats: Stats, role: str) -> tuple[str, ...]:
    missing, unfamiliar = stats.missing_senders, stats.unfamiliar_share or 0
    names = some((name[:_LONGEST_TEXT] for name in missing), _MOST_NAMES)
    is_silent = not any(stats.packets_per_s.values())
    refused = some((topic[:_LONGEST_TEXT] for topic in stats.refused_topics or {}), _MOST_NAMES)
    faults = {
        f"The broker refuses {refused}.": bool(refused),
        "Another node has the same name, and is kept waiting.": stats.duplicate_name,
        "Hears nothing.": is_silent and role != "board",  # a board may have no tag near it
        f"Does not hear {names}.": bool(missing) and not is_silent and role != "board",
        f"{unfamiliar:.0%} of the day's fixes are unfamiliar.": unfamiliar > _MUCH_UNFAMILIAR,
        "Its clock is not synchronised.": stats.clock_synchronised is False,
    }
    return tuple(fault for fault, holds in faults.items() if holds)
