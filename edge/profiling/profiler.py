"""The daemon itself, with no broker, run for a while and timed."""

import time
from contextlib import ExitStack
from pathlib import Path
from tempfile import TemporaryDirectory
from threading import Event
from typing import NamedTuple

from edge.daemon.health import resident_mib
from edge.daemon.intake import Intake
from edge.daemon.model_keeper import ModelKeeper
from edge.daemon.receiver import ReceiverNode
from edge.daemon.roles import opened_source
from edge.profiling.machine import process_age_s, this_machine, this_runtime
from edge.profiling.profile import Profile
from edge.profiling.replay import TimedReplay, flood, repeated, window_by_window
from edge.settings import PartialSettings, Settings, is_from_boards
from edge.stopwatch import MOST_RECORDS, STAGES, Record, stage_times, times_of
from firmware_bridge.errors import WavefixError
from firmware_bridge.live.source import Source
from firmware_bridge.packets import Batch

# The rest of a daemon's settings concern its broker and its name, which a profile must leave alone.
_PIPELINE_SETTINGS = {"interval_s", "track", "ping", "ping_hz", "aliases"}
_FIXED_SETTINGS = {"name": "profile", "speed": 0, "loop": True, "password_file": None, "key_file": None}
_SAMPLES = "the model's samples"
_DECODING = slice(STAGES.index("moments"))
_TO_POSITION = slice(STAGES.index("moments"), STAGES.index("position") + 1)
_FLOOD_S = 1.0
_LONGEST_WAIT_S = 0.2


class _Run(NamedTuple):
    records: list[Record]
    fixes: int
    packets: int
    rss_mib: float | None

    def packet_s(self, stages: slice = slice(None)) -> float:
        fix_s = sum(sum(record[stages]) for record in self.records) / len(self.records)
        return fix_s * self.fixes / self.packets


class _ReplayIntake(Intake):
    source: TimedReplay

    def read(self, flush_s: float, longest_wait_s: float) -> Batch:
        batch = self.source.read(0)
        self._health.stopwatch.add("decoding", self.source.decoding_s)
        return batch


class _TimedNode(ReceiverNode):
    """It never connects, so each message is made and then dropped."""

    def __init__(self, settings: Settings, models: ModelKeeper, source: Source, stop: Event) -> None:
        super().__init__(settings, models, source, stop)
        if isinstance(source, TimedReplay):
            self._intake = _ReplayIntake(settings, source, self._health)
        self.ready_s = process_age_s()

    def run_for(self, seconds: float) -> _Run:
        """Longer if it takes that to get a fix from stored packets; shorter once the stopwatch is full."""
        end_s, health = time.monotonic() + seconds, self._health
        try:
            while not self._stop.is_set() and health.stopwatch.records < MOST_RECORDS:
                self._step(_LONGEST_WAIT_S)
                if time.monotonic() > end_s and (health.fixes or not self._settings.is_replay):
                    break
            if not health.fixes:
                raise WavefixError(f"{self._settings.source}: gave no fix to time: {self._why_no_fix()}.")
            return _Run(
                health.stopwatch.take_records(), health.fixes, self._tally.used.total(), resident_mib()
            )
        finally:
            self._publisher.close()

    def _why_no_fix(self) -> str:
        tally, skipped = self._tally, self._intake.source.skipped
        if tally.used:
            return "too few packets came. Give more --seconds"
        if tally.unused or skipped:
            return tally.why_no_fix(skipped)
        return "no packet came. `wavefix doctor` says why"


def take_profile(given: PartialSettings, model_file: Path, seconds: float, stop: Event) -> Profile:
    """Setting `stop` ends the measurement early."""
    if is_from_boards(given.source or ""):
        raise WavefixError(
            f"{given.source}: a locator's stage times are in its `stats` topic. Give no source to time its model."
        )
    with TemporaryDirectory() as state_dir:
        own = {"model": model_file, "source": given.source or _SAMPLES, "state_dir": state_dir}
        settings = Settings.model_validate(
            given.model_dump(include=_PIPELINE_SETTINGS) | own | _FIXED_SETTINGS
        )
        models = ModelKeeper(settings, Event())
        model = models.model
        with ExitStack() as opened:
            source: Source = TimedReplay(repeated(model.samples, settings.interval_s))
            if given.source:
                source = opened.enter_context(opened_source(settings, model))
                if settings.is_replay:
                    reads = window_by_window(source, settings.interval_s)
                    source = TimedReplay(reads, separate_scans=source.separate_scans)
            service = _TimedNode(settings, models, source, stop)
            run = service.run_for(seconds)
        flooding = TimedReplay(flood(model.samples, settings.interval_s))
        on_samples = settings.model_copy(update={"source": _SAMPLES})
        flooded = _TimedNode(on_samples, models, flooding, Event()).run_for(min(seconds, _FLOOD_S))
    packets_per_s = 1 / (run.packet_s(_DECODING) + flooded.packet_s())
    return Profile(
        model=str(model_file),
        model_id=model.id,
        source=given.source,
        fixes=run.fixes,
        packets_per_fix=round(run.packets / run.fixes, 1),
        stages=stage_times(run.records),
        to_position=times_of(sum(record[_TO_POSITION]) for record in run.records),
        total=times_of(map(sum, run.records)),
        startup_s=service.ready_s,
        rss_mib=run.rss_mib,
        max_packets_per_s=int(float(f"{packets_per_s:.2g}")),
        machine=this_machine(),
        runtime=this_runtime(),
    )
