"""One tag as all the boards, or all the ESPresense nodes, hear it, for a survey."""

import math
import time
from collections import Counter, deque

import numpy as np
from pydantic import ValidationError

from edge.building.espresense import REPORT_INTERVAL_S, SMOOTHING_LAG_S, EspresenseFeed
from edge.building.inbox import Inbox
from edge.building.messages import (
    MAX_PACKETS_BYTES,
    PacketsMessage,
    SurveyMessage,
    csi_type,
    packets_topic,
    survey_topic,
    why_invalid,
)
from edge.building.survey_relay import LEASE_S
from edge.clocks import BoardClocks
from edge.mqtt.connection import Connection
from edge.names import topic_level
from edge.settings import BrokerSettings
from firmware_bridge.errors import SettingsError
from firmware_bridge.live.source import Source
from firmware_bridge.packets import Batch, Packets, level_packets, split_batch

HOLD_BACK_S = 0.4  # boards' messages overlap in time, and must be put in order
_RELEASE_S = 0.05
_RECENT_MESSAGES = 4096


class TagSource(Source):
    """Each packet's sender is the board that heard it, and its time is this machine's monotonic clock."""

    connection: Connection
    why_unheard: str
    _skipped: Counter[str]

    @property
    def skipped(self) -> Counter[str]:
        return self._skipped

    def close(self) -> None:
        self.connection.close()


class EspresenseSource(TagSource):
    why_unheard = "No node reports the tag. Check that it is on, and its id, with `wavefix doctor`."
    reading_interval_s, reading_lag_s = REPORT_INTERVAL_S, SMOOTHING_LAG_S

    def __init__(self, settings: BrokerSettings, device: str) -> None:
        """device: the tag's id."""
        self.connection, self._skipped = Connection(settings), Counter()
        self._feed = EspresenseFeed(self.connection, {device: "tag"}, self._skipped)
        self.connection.start()

    def read(self, timeout_s: float) -> Batch:
        if not (reports := self._feed.take(timeout_s)):
            return []
        nodes, _, levels_dbm, times_s = zip(*reports, strict=True)
        return [level_packets(times_s, nodes, levels_dbm)]


class BoardsSource(TagSource):
    why_unheard = "No board hears the tag. Check that it is on, and that the boards list it under this name."

    def __init__(self, settings: BrokerSettings, tag: str) -> None:
        """tag: its name in the boards' lists."""
        try:
            self._request_topic = survey_topic(settings, topic_level(tag))
        except ValueError as error:
            raise SettingsError(f"--tag: is the tag's name on the boards, so it {error}.") from error
        self._skipped = Counter()
        self._inbox, self._clocks = Inbox(MAX_PACKETS_BYTES, self._skipped), BoardClocks()
        self._recent: deque[tuple[str, int, float]] = deque(maxlen=_RECENT_MESSAGES)
        self._waiting: Batch = []
        self._asked_s = self._released_s = -math.inf
        self.connection = Connection(settings)
        self.connection.listen([packets_topic(settings, "+", tag)], self._inbox.put)
        self.connection.start()

    def read(self, timeout_s: float) -> Batch:
        deadline_s = time.monotonic() + timeout_s
        while True:
            now_s = time.monotonic()
            is_due = now_s - self._asked_s > LEASE_S / 5
            if is_due and self.connection.send_fresh(self._request_topic, SurveyMessage().to_json()):
                self._asked_s = now_s
            for topic, payload, arrived_s in self._inbox.take(min(deadline_s - now_s, _RELEASE_S)):
                board = topic.rsplit("/", 3)[1]
                if reason := self._accept(board, payload, arrived_s):
                    self._skipped[reason] += 1
            self._released_s = now_s - HOLD_BACK_S
            batch, self._waiting = split_batch(self._waiting, self._released_s)
            if batch or time.monotonic() >= deadline_s:
                return batch

    def _accept(self, board: str, payload: bytes | None, arrived_s: float) -> str | None:
        """Why not, if not."""
        if payload is None:
            return "oversized"
        try:
            topic_level(board)
            message = PacketsMessage.model_validate_json(payload)
        except ValueError as error:
            return why_invalid(error) if isinstance(error, ValidationError) else "malformed"
        if (identity := (board, message.boot, message.clock_s)) in self._recent:
            return "sent twice"
        self._recent.append(identity)
        sent_s = arrived_s - self._clocks.lag_s(*identity, arrived_s)
        csi = np.frombuffer(message.csi, csi_type(message.has_phase)).reshape(-1, *message.layout.shape)
        if not np.isfinite(csi).all():
            return "malformed"
        time_s = np.maximum.accumulate(sent_s - np.array(message.age_s))
        rssi_dbm = np.array(message.rssi_dbm, np.float32)
        packets = Packets(message.layout, csi, time_s, np.full(len(csi), board), rssi_dbm, message.carrier_hz)
        if len(timely := packets[time_s > self._released_s]):
            self._waiting.append(timely)
        return "late" if len(timely) < len(packets) else None
