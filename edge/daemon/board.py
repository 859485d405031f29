"""A board with no model: it hears tags, and publishes their moments for a locator."""

import logging
import math
import random
import time
from collections import Counter
from collections.abc import Iterable
from threading import Event

import numpy as np

from edge.building.messages import (
    MOMENT_TYPE,
    MomentsMessage,
    layout_name,
    moments_topic,
    sent_moments,
    shard_of,
)
from edge.building.survey_relay import SurveyRelay
from edge.building.tag_windows import TagWindows, allowed_packets
from edge.daemon.intake import LATE_PACKETS_S, Intake
from edge.daemon.node import Node
from edge.features.links import Link
from edge.features.windows import Windows
from edge.mqtt.messages import Stats
from edge.settings import Settings
from firmware_bridge.errors import WavefixError
from firmware_bridge.live.source import Source
from firmware_bridge.packets import first_time_s, last_time_s

_NO_TAG_WARNING_S = 30.0
_LARGEST_MOMENT = float(np.finfo(MOMENT_TYPE).max)

log = logging.getLogger(__name__)


class BoardNode(Node):
    def __init__(self, settings: Settings, source: Source, stop: Event) -> None:
        super().__init__(settings, None, stop)
        if settings.home_assistant or settings.omlox_zone or settings.aliases:
            log.warning(
                "`home_assistant`, `omlox_zone` and `aliases` do nothing here. Set them on the locator."
            )
        self._intake = Intake(settings, source, self._health)
        self._windows = TagWindows(settings.interval_s)
        self._boot = random.getrandbits(31)
        self._relay = SurveyRelay(settings, self._broker, self._boot)
        self._counts: Counter[str] = Counter()
        self._first_s = self._newest_s = math.nan  # on the capture's clock
        self._read_s, self._flush_s = time.monotonic(), math.inf
        self._heard_a_tag, self._warn_s = False, self._read_s + _NO_TAG_WARNING_S

    def _step(self, longest_wait_s: float) -> bool:
        batch = self._intake.read(self._flush_s, min(self._relay.due_s - time.monotonic(), longest_wait_s))
        now_s = time.monotonic()
        if batch:
            if math.isnan(self._first_s):
                self._first_s = first_time_s(batch)
            self._newest_s, self._read_s = last_time_s(batch), now_s
        for tag, packets in allowed_packets(batch, self._settings.tags):
            self._counts[tag] += len(packets)
            self._heard_a_tag = True
            self._send(self._windows.add(tag, packets))
            self._relay.add(
                tag, packets, now_s - (self._newest_s - packets.time_s) / (self._intake.pace or 1)
            )
        self._send(self._windows.close_before(self._capture_time_s(now_s - LATE_PACKETS_S)))
        end_s = self._windows.next_end_s
        self._flush_s = self._read_s + self._intake.patience_s(
            end_s - self._newest_s if end_s < math.inf else None
        )
        self._relay.send_due(now_s)
        if not self._heard_a_tag and batch and now_s > self._warn_s:
            log.warning("Packets arrive, but none from a listed tag. `wavefix doctor` shows their senders.")
            self._warn_s = math.inf
        if self._intake.source.finished and not self._heard_a_tag:
            raise WavefixError(
                f"{self._settings.source}: holds no packet of a listed tag. See `wavefix inspect`."
            )
        return not self._intake.source.finished

    def _capture_time_s(self, monotonic_s: float) -> float:
        return self._newest_s + (monotonic_s - self._read_s) * self._intake.pace

    def _send(self, closed: Iterable[tuple[str, Link, Windows]]) -> None:
        settings = self._settings
        for tag, link, windows in closed:
            topic = moments_topic(settings, settings.name, shard_of(tag), tag)
            means = windows.moments.means[:, 0, : sent_moments(link.layout)].clip(
                -_LARGEST_MOMENT, _LARGEST_MOMENT
            )
            origin_s = self._first_s if settings.is_replay else self._newest_s - self._read_s
            for index, end_s in enumerate(windows.end_s.tolist()):
                message = MomentsMessage(
                    boot=self._boot,
                    clock_s=round(end_s - origin_s, 3),
                    replayed=settings.is_replay,
                    interval_s=settings.interval_s,
                    age_s=round(windows.age_s[index], 3),
                    packets=round(float(windows.moments.count[index, 0]), 2),
                    layout=layout_name(link.layout),
                    rssi=link.has_rssi,
                    carrier_hz=link.carriers_hz[0] if link.carriers_hz else None,
                    means=means[index].astype(MOMENT_TYPE).tobytes(),
                )
                if not self._broker.send_fresh(topic, message.to_json(), wait=settings.is_lossless):
                    self._health.drops["window while the broker was away"] += 1

    def _stats(self) -> Stats:
        """Only listed tags have rates. Damaged and shed records are counted whoever sent them."""
        counts, self._counts = self._counts, Counter()
        return self._health.report(counts, [], self._intake.source.skipped, 0)

    def _finish(self) -> None:
        self._send(self._windows.close_before(math.inf))
        self._relay.send_due(math.inf)
