"""A board that locates itself: read, locate, publish."""

import logging
import math
import time
from collections import Counter
from threading import Event

import numpy as np

from edge.daemon.intake import Intake
from edge.daemon.locating_node import LocatingNode
from edge.daemon.model_keeper import ModelKeeper
from edge.fix import Fix
from edge.locator import Locator
from edge.model.file import Model
from edge.mqtt.messages import LinkChannel, Stats
from edge.settings import Settings
from firmware_bridge.live.source import Source
from firmware_bridge.packets import Batch

_NO_FIT_WARNING_S = 5.0
_IDLE_S = 1.0
_MISSED_FIXES = 2  # after which the latest one no longer says which senders are missing

log = logging.getLogger(__name__)


class ReceiverNode(LocatingNode[Locator]):
    def __init__(self, settings: Settings, models: ModelKeeper, source: Source, stop: Event) -> None:
        super().__init__(settings, models, stop)
        self._intake = Intake(settings, source, self._health)
        senders = [*(link.sender for link in models.model.manifest.links), *settings.aliases]
        self._intake.fault_log.names = {sender: sender for sender in senders}
        self._heard_s, self._flush_s = time.monotonic(), math.inf
        self._newest: Batch = []
        self._missing: tuple[str, ...] = ()  # in the latest fix
        self._fixed_s = self._usable_s = -math.inf  # when that fix came, and the latest usable packet
        self._explained = False

    def _new_rival_pipeline(self, model: Model) -> Locator:
        settings = self._settings
        return Locator(model, track=settings.track, interval_s=settings.interval_s, aliases=settings.aliases)

    def _new_pipeline(self, earlier: Locator | None) -> Locator:
        settings, model, self._flush_s = self._settings, self._models.model, math.inf
        if earlier:
            self._health.drops.update(earlier.table.unused)
        locator = Locator(
            model,
            track=settings.track,
            interval_s=settings.interval_s,
            aliases=settings.aliases,
            stopwatch=self._health.stopwatch,
            with_channels=settings.publish_channel,
        )
        for old in set(settings.aliases.values()) - set(locator.table.senders):
            log.warning(
                "aliases: the model has no sender %s; it has %s.", old, ", ".join(locator.table.senders)
            )
        return locator

    def _step(self, longest_wait_s: float) -> bool:
        batch = self._intake.read(self._flush_s, longest_wait_s, self._pipeline.windower.packets_to_go)
        now_s, used = time.monotonic(), self._pipeline.table.used
        fixes = self._pipeline.add(batch) if batch else []
        if usable := self._pipeline.table.used > used:
            self._usable_s = now_s
            self._newest, closes_in_s = batch, self._pipeline.windower.closes_in_s
            is_full = self._intake.has_had_its_last(closes_in_s)
            self._flush_s = now_s if is_full else now_s + self._intake.patience_s(closes_in_s)
        elif now_s >= self._flush_s:
            fixes, self._flush_s = self._pipeline.flush(), math.inf
        if fixes or (usable and not self._pipeline.lacks_senders):
            self._heard_s, self._explained = now_s, False
        self._publish(fixes, now_s)
        self._notice_silence(now_s - self._heard_s, packets_came=bool(batch))
        self._publisher.send_waiting_events()
        self._update_models(fixes, self._rival_pipeline.add(batch) if self._rival_pipeline else [])
        return not self._intake.source.finished

    def _notice_silence(self, silent_s: float, *, packets_came: bool) -> None:
        name, lost_after_s = self._settings.name, self._pipeline.rhythm.lost_after_s
        if silent_s * min(self._intake.pace or 1, 1) > lost_after_s and self._publisher.is_present(name):
            log.warning("Lost: no usable packet for %.0f s.", silent_s)
            self._publisher.send_lost([name])
            self._pipeline.start_afresh()
        if silent_s > _IDLE_S:  # what strangers' packets cost meanwhile is no part of the next fix
            self._health.stopwatch.record(0)
        if packets_came and silent_s > _NO_FIT_WARNING_S and not self._explained:
            self._explained = True
            log.warning("Packets arrive, but do not fit the model: %s.", self._pipeline.why_no_fix(Counter()))

    def _publish(self, fixes: list[Fix], read_s: float) -> None:
        if not fixes:
            return
        self._publisher.send_fixes([(self._settings.name, fix) for fix in fixes])
        self._health.note(fixes, time.monotonic() - read_s)
        self._missing, self._fixed_s = fixes[-1].missing, read_s
        if self._settings.publish_channel:
            self._publish_channel()

    def _publish_channel(self) -> None:
        links = [
            LinkChannel(sender=sender, subcarriers=bins, amplitude_db=values.astype(float).round(2).tolist())
            for sender, bins, values in self._pipeline.fixer.latest_channels()
        ]
        separated = None
        if self._models.model.manifest.waveform:
            csi = self._newest[-1].csi[:, 0, 0]  # a read of IQ gives one block
            separated = np.stack([csi.real, csi.imag], axis=-1).tolist()
        self._publisher.send_channel(links, separated)

    def _stats(self) -> Stats:
        table, missing = self._pipeline.table, self._missing
        counts = table.take_counts()
        usual_gap_s = max(self._settings.interval_s, *self._models.model.manifest.hold_s)
        if time.monotonic() - self._fixed_s > _MISSED_FIXES * usual_gap_s:
            # Without a fix there is no place to say which senders belong to.
            missing = tuple(sender for sender, count in counts.items() if not count)
        if time.monotonic() - self._usable_s > _MISSED_FIXES * usual_gap_s:
            missing = table.senders
        drops = self._intake.source.skipped + table.unused + self._publisher.drops
        return self._health.report(counts, missing, drops, self._publisher.events_waiting)

    def _finish(self) -> None:
        try:
            self._publish(self._pipeline.flush(), time.monotonic())
        finally:
            self._publisher.close()
