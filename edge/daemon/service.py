"""The daemon's main loop: read, locate, publish."""

import logging
import math
import time
from threading import Event

from edge.daemon.publisher import Publisher
from edge.daemon.settings import Settings
from edge.locator import Fix, Locator
from edge.model.file import Model
from edge.preprocess.windows import TrackedWindower
from firmware_bridge.errors import WavefixError
from firmware_bridge.live.source import Source

_LONGEST_READ_S = 0.5
_LATE_PACKETS_S = 0.05  # a window that no later packet has closed waits this long past its end
_BROKER_PATIENCE_S = 30.0  # of a replay that ends; anything else waits for ever
_NO_FIT_WARNING_S = 5.0

log = logging.getLogger(__name__)


class Service:
    def __init__(self, settings: Settings, model: Model, source: Source, stop: Event) -> None:
        self._settings, self._source, self._stop = settings, source, stop
        self._locator = Locator(model, track=settings.track, interval_s=settings.interval_s)
        self._lost_after_s = model.manifest.lost_after_s
        self._pace = settings.speed if settings.is_replay else 1.0
        self._publisher = Publisher(settings, model)
        # On the monotonic clock, since a board's wall clock jumps.
        self._heard_s = time.monotonic()
        self._flush_s = math.inf
        self._last_fix: Fix | None = None
        self._explained = False

    def run(self) -> None:
        """Until the source ends or `stop` is set."""
        try:
            self._await_broker()
            while not self._stop.is_set() and not self._source.finished:
                self._step()
            self._publish(self._locator.flush())
        finally:
            self._publisher.close()

    def _await_broker(self) -> None:
        """A file can wait, so none of its positions need be lost to the first connection."""
        deadline_s = time.monotonic() + _BROKER_PATIENCE_S
        while self._settings.is_replay and not self._settings.loop and not self._stop.is_set():
            if self._publisher.broker.connected.wait(0.1):
                return
            if time.monotonic() > deadline_s:
                raise WavefixError(
                    f"{self._settings.broker}: no connection within {_BROKER_PATIENCE_S:.0f} s. "
                    "Start the broker, or correct --broker."
                )
        self._publisher.broker.connected.wait(0.2)  # enough for one that is up

    def _step(self) -> None:
        batch = self._source.read(min(max(self._flush_s - time.monotonic(), 0), _LONGEST_READ_S))
        now_s, used = time.monotonic(), self._locator.table.used
        fixes = self._locator.add(batch) if batch else []
        if self._locator.table.used > used:
            self._heard_s, self._explained = now_s, False
            self._flush_s = now_s + self._open_window_s() + _LATE_PACKETS_S
        elif now_s >= self._flush_s:
            fixes, self._flush_s = self._locator.flush(), math.inf
        self._publish(fixes)
        silent_s = now_s - self._heard_s
        if silent_s * min(self._pace or 1, 1) > self._lost_after_s and self._publisher.presence.present:
            log.warning("Lost: no usable packet for %.0f s.", silent_s)
            self._publisher.send_lost()
            self._locator.start_afresh()
        if batch and silent_s > _NO_FIT_WARNING_S and not self._explained:
            self._explained = True
            log.warning(
                "Packets arrive, but do not fit the model: %s.", self._locator.table.why_nothing_fits()
            )

    def _open_window_s(self) -> float:
        """Real time until the open window ends, if time is what ends it."""
        windower = self._locator.windower
        closes_in_s = windower.closes_in_s if isinstance(windower, TrackedWindower) else None
        return math.inf if closes_in_s is None or not self._pace else closes_in_s / self._pace

    def _publish(self, fixes: list[Fix]) -> None:
        for fix in fixes:
            # A replay faster than life skips over silences that the monotonic clock never sees.
            if (
                self._settings.track
                and self._last_fix
                and fix.time_s - self._last_fix.time_s > self._lost_after_s
            ):
                self._publisher.send_lost()
            self._publisher.send_fix(fix)
            self._last_fix = fix
