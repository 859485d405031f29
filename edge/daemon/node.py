"""The main loop of every kind of node. It keeps monotonic time, since a board's wall clock jumps."""

import time
from abc import ABC, abstractmethod
from threading import Event

from edge.daemon.health import Health
from edge.daemon.systemd import Watchdog, notify
from edge.model.file import Model
from edge.mqtt.broker import Broker
from edge.mqtt.messages import RejectedModel, Stats, info_of
from edge.settings import Settings
from firmware_bridge.errors import WavefixError

_LONGEST_WAIT_S = 0.5
_BROKER_PATIENCE_S = 30.0  # of a replay that ends; anything else waits for ever


class Node(ABC):
    def __init__(self, settings: Settings, model: Model | None, stop: Event) -> None:
        self._settings, self._stop = settings, stop
        self._health, self._watchdog, self._broker = Health(settings.name), Watchdog(), Broker(settings)
        self._send_info(model)

    @abstractmethod
    def _step(self, longest_wait_s: float) -> bool:
        """Wait for input and act on it. False once the source has ended."""

    @abstractmethod
    def _stats(self) -> Stats: ...

    @abstractmethod
    def _finish(self) -> None:
        """Send the last messages."""

    def run(self) -> None:
        """Until the source ends or `stop` is set."""
        self._broker.start()
        notify("READY=1")
        try:
            self._await_broker()
            while not self._stop.is_set() and self._step(min(_LONGEST_WAIT_S, self._watchdog.period_s)):
                self._watchdog.feed()
                if time.monotonic() - self._health.reported_s >= self._settings.stats_interval_s:
                    self._send_stats()
        finally:
            notify("STOPPING=1")
            try:
                self._finish()
            finally:
                self._broker.close()

    def _send_stats(self) -> None:
        broker = self._broker
        about_the_broker = {
            "refused_topics": broker.refusals.listed() if broker.reports_refusals else None,
            "duplicate_name": broker.is_name_wanted,
        }
        stats = self._stats().model_copy(update=about_the_broker)
        broker.send_fresh(
            f"{self._settings.node_topic}/stats", stats.to_json(), wait=self._settings.is_lossless
        )

    def _send_info(self, model: Model | None, rejected_model: RejectedModel | None = None) -> None:
        info = info_of(self._settings, model, rejected_model)
        self._broker.retain(f"{self._settings.node_topic}/info", info.to_json())

    def _await_broker(self) -> None:
        """A file can wait, so none of its positions need be lost to the first connection."""
        deadline_s = time.monotonic() + _BROKER_PATIENCE_S
        can_wait = self._settings.is_replay and not self._settings.loop
        while not self._broker.connected.wait(0.5) and can_wait and not self._stop.is_set():
            self._watchdog.feed()
            if time.monotonic() > deadline_s:
                remedy = (
                    f"A running node is called {self._settings.name} already, so give this one another --name."
                    if self._broker.is_name_taken
                    else "Start the broker, or correct --broker."
                )
                raise WavefixError(
                    f"{self._settings.broker}: no connection within {_BROKER_PATIENCE_S:.0f} s. {remedy}"
                )
