"""The recorder: it reads a source continuously, and saves the packets of each point or walk."""

import time
from collections import Counter
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import asdict, dataclass, field
from threading import Event, RLock, Thread

import numpy as np

from edge.building.survey_source import HOLD_BACK_S, EspresenseSource, TagSource
from edge.features.links import ENOUGH_SENDERS, carries_signal
from edge.wording import counted
from firmware_bridge.errors import WavefixError
from firmware_bridge.live.device import DeviceSource
from firmware_bridge.live.source import Source
from firmware_bridge.packets import Batch
from firmware_bridge.screening import FAULT_MEANINGS, FAULT_REMEDIES, FROZEN
from training.recorder.activity import LinkActivity, SenderStatus
from training.recorder.aliases import Aliases
from training.recorder.buffer import PacketKinds, RecordingBuffer, by_sender
from training.recorder.folder import SurveyFolder
from training.recorder.level_quality import ENOUGH_READINGS
from training.recorder.newcomers import Newcomers
from training.recorder.quality import (
    ENOUGH_PACKETS,
    FEWEST_PACKETS,
    expected_senders,
    frozen_warnings,
    warnings,
)
from training.recorder.route import Route, note_recording
from training.recorder.saving import Labels, own_receiver, save_recording
from training.recorder.sheet import stays_text

_SETTLE_S = 0.5  # before a point: lets the surveyor's hand come to rest, and older packets arrive
_LONGEST_IN_USUAL_LENGTHS = 4  # how far a point is extended for slow senders
_SILENT_S = 3.0
_READ_S = 0.05
_LAST_PACKETS_S = HOLD_BACK_S + 3 * _READ_S  # how long the boards' packets may take to arrive

_Faults = dict[str, Counter[str]]  # packets that the screen left out, by reason and then by sender


@dataclass(frozen=True)
class RecordingOutcome:
    """The result of recording one point, or one leg of a walk."""

    number: int
    route: Route
    saved: bool
    summary: str
    warnings: list[str]


@dataclass(frozen=True)
class Status:
    senders: list[SenderStatus]
    alarm: str | None  # why nothing can be recorded
    advice: str | None
    route: Route | None  # what is being recorded
    leg: int
    progress: float  # of a point, from 0 to 1
    outcome: RecordingOutcome | None  # the latest


@dataclass
class _Job:
    """The point, or the leg of a walk, that is being recorded."""

    route: Route
    labels: Labels
    buffer: RecordingBuffer
    expected: dict[str, PacketKinds] = field(default_factory=dict)
    own_names: set[str] = field(default_factory=set)  # of the senders heard, before aliases are applied
    faults_at_start: _Faults = field(default_factory=dict)
    leg: int = 0
    next_buffer: RecordingBuffer | None = (
        None  # from the waypoint on, while this leg waits for its last packets
    )


class Recorder:
    """Its methods may be called from any thread. In a survey by boards, the boards count as the senders."""

    def __init__(
        self, source: Source, folder: SurveyFolder, seconds: float, aliases: Mapping[str, str] | None = None
    ) -> None:
        """aliases: for each sender or board that has replaced another, the old one's name."""
        boards = isinstance(source, TagSource)
        self._source, self._folder, self._seconds, self._boards = source, folder, seconds, boards
        self._receiver = own_receiver(folder, boards)
        receivers = {row.get("receiver", "") for entry in folder.entries() for row in entry.rows}
        self._aliases = Aliases(aliases or {}, receivers if boards else ())
        self._newcomers = None if boards else Newcomers(folder, self._aliases.names)
        self._activity = LinkActivity(time.monotonic(), source.reading_interval_s)
        self._lock, self._closing = RLock(), Event()
        self._job: _Job | None = None
        self._counts: Counter[str] = Counter()
        self._outcome: RecordingOutcome | None = None
        self._unreadable = ""
        self._faults_when_heard: _Faults = {}  # as they stood at the latest usable packet
        self._reader = Thread(target=self._read, name="recorder", daemon=True)
        self._reader.start()

    def close(self) -> None:
        self._closing.set()
        self._reader.join()
        self.cancel()
        if self._newcomers:
            self._newcomers.settle(is_last=True)
            self._newcomers.report()

    @contextmanager
    def while_idle(self) -> Iterator[None]:
        with self._lock:
            if self._job:
                raise WavefixError("A recording is under way. Finish or cancel it first.")
            yield

    def start(self, route: Route, labels: Labels) -> None:
        """A point ends by itself. A walk needs `reach_waypoint` at each waypoint after the first."""
        if route.is_walk and any(map(tuple.__eq__, route.places, route.places[1:])):
            raise WavefixError("Two waypoints in a row are the same place. Leave one out.")
        if route.is_walk and isinstance(self._source, EspresenseSource):
            raise WavefixError("ESPresense nodes smooth levels over 15 s, which blurs a walk. Record points.")
        with self.while_idle():
            started_s = time.monotonic() + (0 if route.is_walk else _SETTLE_S + self._source.reading_lag_s)
            self._begin(_Job(route, labels, RecordingBuffer(started_s, self._boards)))

    def reach_waypoint(self, leg: int) -> None:
        """leg: the one that has ended. Naming it makes a repeated request harmless."""
        now_s = time.monotonic()
        with self._lock:
            if not ((job := self._job) and job.route.is_walk and job.leg == leg) or job.next_buffer:
                return
            job.next_buffer = RecordingBuffer(now_s, self._boards)
        try:
            time.sleep(_LAST_PACKETS_S if self._boards else 0)
        finally:  # the leg has ended, so it is kept even if the walk is cancelled meanwhile
            with self._lock:
                goes_on = self._job is job and leg + 2 < len(job.route.places)
                self._finish(job, now_s)
                if goes_on:
                    self._begin(_Job(job.route, job.labels, job.next_buffer, leg=leg + 1))

    def cancel(self) -> None:
        """The legs of a walk that have ended are kept."""
        with self._lock:
            self._job = None
            note_recording(self._folder.path, None)

    def status(self) -> Status:
        with self._lock:
            job, now_s = self._job, time.monotonic()
            senders = self._activity.senders(now_s, self._counts, job.expected if job else ())
            heard = sum(sender.rate_hz > 0 for sender in senders)
            advice = (
                f"Only {self._senders(heard)} heard. Three or more around the area give far better positions."
            )
            return Status(
                senders,
                self._why_silent() if now_s - self._activity.heard_s > self._silent_s else None,
                advice if 0 < heard < ENOUGH_SENDERS else None,
                job.route if job else None,
                job.leg if job else 0,
                self._progress(job, now_s) if job and not job.route.is_walk else 0.0,
                self._outcome,
            )

    @property
    def _silent_s(self) -> float:
        """How long the source may give nothing before something is taken to be wrong."""
        return max(_SILENT_S, 2.5 * self._source.reading_interval_s)

    def _why_silent(self) -> str:
        source = self._source
        if isinstance(source, DeviceSource) and (fault := source.fault):
            return f"{source.name}: {fault.cause}. {fault.remedy}."
        if faults := self._faults_since(self._faults_when_heard):
            reason = max(faults, key=lambda each: faults[each].total())
            return f"Only {reason} is arriving: {FAULT_MEANINGS[reason]}. {FAULT_REMEDIES[reason]}"
        if isinstance(source, TagSource):
            if complaint := source.connection.complaint:
                return f"The broker {complaint}."
            return source.why_unheard
        return self._unreadable or "No packets are arriving. Stop the survey, and ask `wavefix doctor` why."

    def _senders(self, count: int) -> str:
        return counted(count, "board" if self._boards else "sender")

    def _begin(self, job: _Job) -> None:
        leg = job.route.leg(job.leg)
        job.expected = expected_senders(leg, self._folder.entries(), self._folder.path, self._boards)
        job.faults_at_start = self._faults_so_far()
        note_recording(self._folder.path, leg)
        self._job, self._counts = job, job.buffer.counts

    def _read(self) -> None:
        while not self._closing.is_set():
            try:
                as_heard = self._source.read(_READ_S)
            except WavefixError as error:
                as_heard, self._unreadable = [], str(error)
                self._closing.wait(_READ_S)
            batch, now_s = self._usable(self._aliases.apply(as_heard)), time.monotonic()
            with self._lock:
                if batch:
                    self._faults_when_heard = self._faults_so_far()
                self._activity.add(batch, now_s)
                if job := self._job:
                    job.own_names.update(*(packets.sender.tolist() for packets in as_heard))
                    for buffer in filter(None, (job.buffer, job.next_buffer)):
                        buffer.add(batch, now_s)
                    if not job.route.is_walk and self._progress(job, now_s) >= 1:
                        self._finish(job, now_s)

    def _faults_so_far(self) -> _Faults:
        """A baseline for `_faults_since`. A file is screened before it is played, so its baseline is empty."""
        return self._faults_since({}) if isinstance(self._source, DeviceSource) else {}

    def _faults_since(self, baseline: _Faults) -> _Faults:
        faults = self._source.screen.senders_by_fault() if self._source.screen else {}
        added = {reason: Counter(counts) - Counter(baseline.get(reason)) for reason, counts in faults.items()}
        return {reason: counts for reason, counts in added.items() if counts}

    def _usable(self, batch: Batch) -> Batch:
        groups = (packets[carries_signal(packets)] for packets in batch)
        if self._boards:  # their names go into the table
            groups = (each[np.array([stays_text(name) for name in each.sender], bool)] for each in groups)
        return [packets for packets in groups if len(packets)]

    def _progress(self, job: _Job, now_s: float) -> float:
        """A point takes its usual time, and longer while its senders have not yet sent enough."""
        counts, share_of_time = job.buffer.counts, max(0.0, now_s - job.buffer.started_s) / self._seconds
        if now_s - max(self._activity.heard_s, job.buffer.started_s) > max(self._silent_s, self._seconds):
            return 1.0
        if self._source.reading_interval_s:
            return self._progress_of_levels(job, now_s)
        shares = [max(counts.values(), default=0) / ENOUGH_PACKETS]
        shares += [counts[sender] / FEWEST_PACKETS for sender in job.expected if sender in counts]
        longest = max(_LONGEST_IN_USUAL_LENGTHS, _SILENT_S / self._seconds)
        return min(1.0, share_of_time, max(min(shares), share_of_time / longest))

    def _progress_of_levels(self, job: _Job, now_s: float) -> float:
        """A point takes a few rounds of readings. Its progress includes the seconds in which the levels settle."""
        interval_s, lag_s = self._source.reading_interval_s, self._source.reading_lag_s + _SETTLE_S
        usual_s = max(self._seconds, (ENOUGH_READINGS - 1) * interval_s)
        longest_s = max(self._seconds, (ENOUGH_READINGS + 2) * interval_s)
        elapsed_s = max(0.0, now_s - job.buffer.started_s + lag_s)
        if max(job.buffer.counts.values(), default=0) < ENOUGH_READINGS and elapsed_s < lag_s + longest_s:
            return min(elapsed_s / (lag_s + usual_s), 0.95)
        return min(elapsed_s / (lag_s + usual_s), 1.0)

    def _finish(self, job: _Job, now_s: float) -> None:
        leg, buffer = job.route.leg(job.leg), job.buffer
        number = self._outcome.number + 1 if self._outcome else 1
        try:
            self.cancel()
            frozen = self._faults_since(job.faults_at_start).get(FROZEN, Counter())
            faults = list(frozen_warnings(self._aliases.count_by_old_name(frozen), buffer.counts))
            if not buffer.groups:
                raise WavefixError(faults[0] if faults else self._why_silent())
            faults += warnings(
                leg, now_s - buffer.started_s, by_sender(buffer.groups), job.expected, self._boards
            )
            faults += self._aliases.warnings(job.own_names)
            cells = asdict(job.labels) | {"receiver": self._receiver, "warning": " ".join(faults)}
            replaced = save_recording(self._folder, buffer, leg, now_s, cells, self._newcomers)
        except (WavefixError, OSError) as error:
            self._outcome = RecordingOutcome(
                number, leg, False, f"Nothing was saved for {leg}.", [str(error)]
            )
            return
        heard = f"{buffer.counts.total()} packets from {self._senders(len(buffer.counts))}"
        summary = f"{'Replaced' if replaced else 'Saved'} {leg}: {heard}."
        self._outcome = RecordingOutcome(number, leg, True, summary, faults)
