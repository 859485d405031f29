"""The daemon's main loop: read, locate, publish. It keeps monotonic time, since a board's wall clock jumps."""

import logging
import math
import time
from collections import Counter
from threading import Event

import numpy as np

from edge.daemon.backlog import Backlog
from edge.daemon.health import Health
from edge.daemon.messages import LinkChannel
from edge.daemon.model_watch import ModelWatch
from edge.daemon.publisher import Publisher
from edge.daemon.settings import Settings
from edge.daemon.systemd import Watchdog, notify
from edge.fix import Fix
from edge.locator import Locator
from edge.preprocess.windows import TrackedWindower
from firmware_bridge.errors import WavefixError
from firmware_bridge.live.source import Source
from firmware_bridge.packets import Batch

_LONGEST_READ_S = 0.5
_LATE_PACKETS_S = 0.05  # a window that no later packet has closed waits this long past its end
_BROKER_PATIENCE_S = 30.0  # of a replay that ends; anything else waits for ever
_NO_FIT_WARNING_S = 5.0

log = logging.getLogger(__name__)


class Service:
    def __init__(self, settings: Settings, models: ModelWatch, source: Source, stop: Event) -> None:
        self._settings, self._models, self._source, self._stop = settings, models, source, stop
        self._pace = settings.speed if settings.is_replay else 1.0
        self._health, self._watchdog, self._backlog = Health(settings.name), Watchdog(), Backlog()
        self._heard_s, self._flush_s = time.monotonic(), math.inf
        self._newest: Batch = []
        self._explained = False
        self._locator = self._new_locator()
        self._publisher = Publisher(settings, models.model)

    def _new_locator(self) -> Locator:
        settings, model = self._settings, self._models.model
        locator = Locator(
            model, track=settings.track, interval_s=settings.interval_s, aliases=settings.aliases
        )
        for old in set(settings.aliases.values()) - set(locator.table.senders):
            log.warning(
                "aliases: the model has no sender %s; it has %s.", old, ", ".join(locator.table.senders)
            )
        return locator

    def run(self) -> None:
        """Until the source ends or `stop` is set."""
        notify("READY=1")
        try:
            self._await_broker()
            while not self._stop.is_set() and not self._source.finished:
                self._step()
                self._do_chores()
            self._publish(self._locator.flush(), time.monotonic())
        finally:
            notify("STOPPING=1")
            self._publisher.close()

    def _await_broker(self) -> None:
        """A file can wait, so none of its positions need be lost to the first connection."""
        deadline_s = time.monotonic() + _BROKER_PATIENCE_S
        can_wait = self._settings.is_replay and not self._settings.loop
        while not self._publisher.broker.connected.wait(0.5) and can_wait and not self._stop.is_set():
            self._watchdog.feed()
            if time.monotonic() > deadline_s:
                raise WavefixError(
                    f"{self._settings.broker}: no connection within {_BROKER_PATIENCE_S:.0f} s. "
                    "Start the broker, or correct --broker."
                )

    def _step(self) -> None:
        batch = self._read()
        now_s, used = time.monotonic(), self._locator.table.used
        fixes = self._locator.add(batch) if batch else []
        if self._locator.table.used > used:
            self._heard_s, self._explained, self._newest = now_s, False, batch
            self._flush_s = now_s + self._open_window_s() + _LATE_PACKETS_S
        elif now_s >= self._flush_s:
            fixes, self._flush_s = self._locator.flush(), math.inf
        self._publish(fixes, now_s)
        silent_s = now_s - self._heard_s
        lost_after_s = self._models.model.manifest.lost_after_s
        if silent_s * min(self._pace or 1, 1) > lost_after_s and self._publisher.presence.present:
            log.warning("Lost: no usable packet for %.0f s.", silent_s)
            self._publisher.send_lost()
            self._locator.start_afresh()
        if batch and silent_s > _NO_FIT_WARNING_S and not self._explained:
            self._explained = True
            log.warning(
                "Packets arrive, but do not fit the model: %s.", self._locator.table.why_nothing_fits()
            )

    def _read(self) -> Batch:
        started_s, started_work_s = time.monotonic(), time.thread_time()
        batch = self._source.read(
            min(max(self._flush_s - started_s, 0), _LONGEST_READ_S, self._watchdog.period_s)
        )
        if batch and not self._settings.is_replay:
            now_s = time.monotonic()
            waited_s = now_s - started_s - (time.thread_time() - started_work_s)
            if self._backlog.is_stale(max(float(packets.time_s[-1]) for packets in batch), now_s, waited_s):
                self._health.drops["overload"] += sum(map(len, batch))
                return []
        return batch

    def _open_window_s(self) -> float:
        """Real time until the open window ends, if time is what ends it."""
        windower = self._locator.windower
        closes_in_s = windower.closes_in_s if isinstance(windower, TrackedWindower) else None
        return math.inf if closes_in_s is None or not self._pace else closes_in_s / self._pace

    def _publish(self, fixes: list[Fix], read_s: float) -> None:
        for fix in fixes:
            # A replay faster than life skips over silences that the monotonic clock never sees.
            if fix.after_loss:
                self._publisher.send_lost()
            self._publisher.send_fix(fix)
        if fixes:
            self._health.note(fixes, time.monotonic() - read_s)
        if fixes and self._settings.publish_channel:
            self._publish_channel()

    def _publish_channel(self) -> None:
        links = [
            LinkChannel(sender=sender, subcarriers=bins, amplitude_db=values.astype(float).round(2).tolist())
            for sender, bins, values in self._locator.fixer.latest_channels()
        ]
        separated = None
        if self._models.model.manifest.waveform:
            csi = self._newest[-1].csi[:, 0, 0]  # a read of IQ gives one block
            separated = np.stack([csi.real, csi.imag], axis=-1).tolist()
        self._publisher.send_channel(links, separated)

    def _do_chores(self) -> None:
        self._watchdog.feed()
        self._publisher.send_waiting_events()
        if self._models.changed():
            self._health.drops += self._locator.table.unused
            self._locator, self._flush_s = self._new_locator(), math.inf
            self._publisher.use_model(self._models.model)
        if time.monotonic() - self._health.reported_s >= self._settings.stats_interval_s:
            drops: Counter[str] = self._source.skipped + self._publisher.drops
            self._publisher.send_stats(
                self._health.report(self._locator.table, drops, len(self._publisher.store))
            )
