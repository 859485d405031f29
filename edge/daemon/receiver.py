"""A board that locates itself: read, locate, publish."""

import logging
import math
import time
from collections import Counter
from threading import Event

import numpy as np

from edge.channels import ChannelEstimator
from edge.daemon.intake import Intake
from edge.daemon.locating_node import LocatingNode
from edge.daemon.model_keeper import ModelKeeper
from edge.locating import PacketTally
from edge.model.file import Model
from edge.mqtt.messages import LinkChannel, Stats
from edge.pipeline import Outcome, Pipeline
from edge.settings import Settings
from edge.stopwatch import Timed, untimed
from edge.wording import some
from firmware_bridge.live.source import Source
from firmware_bridge.packets import Batch

_NO_FIT_WARNING_S = 5.0
_IDLE_S = 1.0
_MOST_SENDERS_IN_STATS = 32  # of a model of levels alone
_MISSED_FIXES = 2  # after which the latest one no longer says which senders are missing

log = logging.getLogger(__name__)


class ReceiverNode(LocatingNode[Pipeline]):
    def __init__(self, settings: Settings, models: ModelKeeper, source: Source, stop: Event) -> None:
        self._separate_scans = source.separate_scans
        super().__init__(settings, models, stop)
        self._intake = Intake(settings, source, self._health)
        self._intake.fault_log.names = {
            sender: sender for sender in [*self._tally.senders, *settings.aliases]
        }
        self._heard_s = time.monotonic()  # when a packet last came that could lead to a fix
        self._fixed_s = self._usable_s = -math.inf  # when the latest fix came, and the latest usable packet
        self._missing: tuple[str, ...] = ()  # in that fix
        self._newest: Batch = []
        self._explained = False

    def _pipeline_for(self, model: Model, timed: Timed = untimed) -> Pipeline:
        settings = self._settings
        return Pipeline(
            model,
            track=settings.track,
            separate_scans=self._separate_scans,
            interval_s=settings.interval_s,
            aliases=settings.aliases,
            all_moments=settings.publish_channel,
            timed=timed,
        )

    def _new_pipeline(self, earlier: Pipeline | None) -> Pipeline:
        model, self._flush_s = self._models.model, math.inf
        if earlier:
            self._health.drops.update(self._tally.unused)
        self._tally: PacketTally = PacketTally(model)
        self._channels = ChannelEstimator(model) if self._settings.publish_channel else None
        for old in set(self._settings.aliases.values()) - set(self._tally.senders):
            log.warning(
                "aliases: the model has no sender %s; it has %s.",
                old,
                some(self._tally.senders, _MOST_SENDERS_IN_STATS),
            )
        pipeline = self._pipeline_for(model, self._health.stopwatch.timed)
        if earlier:
            pipeline.rhythm.take_sleeps_of(earlier.rhythm)
        return pipeline

    def _step(self, longest_wait_s: float) -> bool:
        batch = self._intake.read(self._flush_s, longest_wait_s)
        now_s, outcome = time.monotonic(), self._pipeline.add(batch)
        if usable := bool(outcome.selection.groups):
            self._usable_s, self._newest = now_s, batch
            self._flush_s = now_s + self._intake.patience_s(outcome.closes_in_s)
        elif now_s >= self._flush_s:
            self._tally.add(outcome)
            outcome, self._flush_s = self._pipeline.add([], flush=True), math.inf
        self._tally.add(outcome)
        if outcome.fixes or (usable and not self._tally.lacks_senders):
            self._heard_s, self._explained = now_s, False
        self._publish(outcome, now_s)
        self._notice_silence(now_s - self._heard_s, packets_came=bool(batch))
        self._publisher.send_waiting_events()
        self._update_models(
            outcome.fixes, self._rival_pipeline.add(batch).fixes if self._rival_pipeline else []
        )
        return not self._intake.source.finished

    def _notice_silence(self, silent_s: float, *, packets_came: bool) -> None:
        name, lost_after_s = self._settings.name, self._pipeline.rhythm.lost_after_s
        # A slow replay stretches its silences. A fast one is given the same real time, since reads take time too.
        if silent_s * min(self._intake.pace or 1, 1) > lost_after_s and self._publisher.is_present(name):
            log.warning("Lost: no usable packet for %.0f s.", silent_s)
            self._publisher.send_lost([name])
            self._pipeline.restart()
        if silent_s > _IDLE_S:  # what strangers' packets cost meanwhile is no part of the next fix
            self._health.stopwatch.record(0)
        if packets_came and silent_s > _NO_FIT_WARNING_S and not self._explained:
            self._explained = True
            log.warning("Packets arrive, but do not fit the model: %s.", self._tally.why_no_fix(Counter()))

    def _publish(self, outcome: Outcome, read_s: float) -> None:
        if not (outcome.fixes and outcome.windows):
            return
        self._send_fixes([(self._settings.name, fix) for fix in outcome.fixes])
        self._health.note(outcome.fixes, time.monotonic() - read_s)
        self._missing, self._fixed_s = outcome.fixes[-1].missing, read_s
        if not self._channels:
            return
        window = outcome.windows.moments[outcome.windows.end_s == outcome.fixes[-1].time_s][-1:]
        links = [
            LinkChannel(sender=sender, subcarriers=bins, amplitude_db=values.astype(float).round(2).tolist())
            for sender, bins, values in self._channels.amplitudes(window)
        ]
        separated = None
        if self._models.model.manifest.waveform:
            csi = self._newest[-1].csi[:, 0, 0]  # a read of IQ gives one block
            separated = np.stack([csi.real, csi.imag], axis=-1).tolist()
        self._publisher.send_channel(links, separated)

    def _stats(self) -> Stats:
        counts = self._tally.take_counts()
        if self._models.model.manifest.has_levels_alone:
            counts, missing = self._most_heard_and_missing(counts)
        else:
            missing = self._missing_senders(counts)
        drops = self._intake.source.skipped + self._tally.unused + self._publisher.drops
        return self._health.report(counts, missing, drops, self._publisher.events_waiting)

    def _most_heard_and_missing(self, counts: dict[str, int]) -> tuple[dict[str, int], tuple[str, ...]]:
        """For levels alone, where a model may know a thousand senders, and every scan misses some by chance."""
        most_heard = (+Counter(counts)).most_common(_MOST_SENDERS_IN_STATS)
        is_lost = time.monotonic() - self._usable_s > self._pipeline.rhythm.lost_after_s
        missing = tuple(sender for sender in (counts if is_lost else self._missing) if not counts.get(sender))
        # Between two scans nothing is heard, and nothing can be called missing.
        return dict(most_heard), missing[:_MOST_SENDERS_IN_STATS] if most_heard or is_lost else ()

    def _missing_senders(self, counts: dict[str, int]) -> tuple[str, ...]:
        recently_s = time.monotonic() - _MISSED_FIXES * max(
            self._settings.interval_s, *self._models.model.manifest.hold_s
        )
        if self._usable_s < recently_s:
            return tuple(counts)
        if self._fixed_s < recently_s:  # without a fix there is no place to say which senders belong to
            return tuple(sender for sender, count in counts.items() if not count)
        return self._missing

    def _finish(self) -> None:
        try:
            self._publish(self._pipeline.add([], flush=True), time.monotonic())
        finally:
            self._publisher.close()
