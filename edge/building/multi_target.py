"""All of a locator's tags: boards' messages in, fixes out."""

import math
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

import numpy as np

from edge.building.epochs import Epoch, TagEpochs
from edge.building.inbox import Arrival
from edge.building.messages import board_and_tag, sent_moments, shard_of
from edge.building.report_epochs import LOST_AFTER_S, ReportEpochs
from edge.building.validation import WindowValidator
from edge.features.moments import Moments
from edge.features.windows import Windows
from edge.fix import Fix
from edge.model.file import Model
from edge.names import topic_level
from edge.pipeline import Pipeline
from edge.settings import MAX_TAGS, Settings, is_espresense_url
from edge.stopwatch import Timed, untimed
from edge.target import Target
from edge.tracking.rhythm import Rhythm

_EPOCHS_PER_PASS = 64


@dataclass(frozen=True)
class _Tag:
    epochs: TagEpochs | ReportEpochs
    target: Target


def _widened(fix: Fix, by_m: float) -> Fix:
    return fix._replace(radius_m=math.hypot(fix.radius_m, by_m)) if by_m else fix


class MultiTargetLocator:
    def __init__(self, settings: Settings, model: Model, drops: Counter[str], timed: Timed = untimed) -> None:
        self._settings, self._model = settings, model
        self._pipeline = Pipeline(model, track=settings.track, timed=timed)
        self._validator = WindowValidator(model.manifest.links, settings.aliases, drops)
        self._width = max(sent_moments(link.layout) for link in model.manifest.links)
        self._is_espresense = is_espresense_url(settings.source)
        self._listed = set(settings.tags.values())
        # Longest lost first. Each keeps a retained state on the broker, so they count towards the limit too.
        self._lost: dict[str, Rhythm] = {}
        self._evicted: list[str] = []
        self._tags: dict[str, _Tag] = {}
        self._deadlines_s: dict[str, float] = {}  # of the tags with an open epoch
        self._counts = dict.fromkeys(self._validator.boards, 0)

    @property
    def next_deadline_s(self) -> float:
        return min(self._deadlines_s.values(), default=math.inf)

    def add(self, arrivals: Iterable[Arrival], now_s: float) -> list[tuple[str, Epoch]]:
        """The epochs that these messages close, and those that have waited long enough by `now_s`."""
        closed: list[tuple[str, Epoch]] = []
        for topic, payload, arrived_s in arrivals:
            board, name = board_and_tag(topic)
            if (window := self._validator.window(board, payload, arrived_s)) is None:
                continue
            if reason := self._admit(name) or self._tags[name].epochs.add(window):
                self._validator.refuse(board, reason)
                continue
            self._counts[window.board] += 1
            closed += self._close(name, arrived_s)
        for name in [name for name, deadline_s in self._deadlines_s.items() if deadline_s <= now_s]:
            closed += self._close(name, now_s)
        return closed

    def fixes(self, closed: list[tuple[str, Epoch]]) -> Iterator[list[tuple[str, Fix]]]:
        """The fixes with their tags' names, a few dozen at a time: numpy costs far less for many together."""
        for start in range(0, len(closed), _EPOCHS_PER_PASS):
            names, epochs = zip(*closed[start : start + _EPOCHS_PER_PASS], strict=True)
            windows = Windows(
                self._moments(epochs),
                np.array([each.end_s for each in epochs]),
                [each.age_s for each in epochs],
            )
            fixes = self._pipeline.locate(windows, [self._tags[name].target for name in names])
            yield [(names[row], _widened(fix, epochs[row].trail_m)) for row, fix in fixes.items()]

    @property
    def has_sleeping_tags(self) -> bool:
        return any(tag.target.rhythm.sleeps for tag in self._tags.values())

    def forget_silent(self, now_s: float) -> list[str]:
        """Stop following the tags that have been silent for too long, and return their names."""
        silent = [
            name
            for name, tag in self._tags.items()
            if now_s - tag.epochs.heard_s > tag.target.rhythm.lost_after_s
        ]
        for name in silent:
            self._lost[name] = self._tags.pop(name).target.rhythm
            self._deadlines_s.pop(name, None)
        return silent

    def take_evicted(self) -> list[str]:
        """The lost tags that have had to make room for new ones since the last call."""
        evicted, self._evicted = self._evicted, []
        return evicted

    def take_over(self, earlier: "MultiTargetLocator") -> None:
        """After a change of model: tags that are never heard again must still be lost."""
        self._lost = earlier._lost | {name: tag.target.rhythm for name, tag in earlier._tags.items()}
        for name, tag in earlier._tags.items():
            self._admit(name)
            self._tags[name].epochs.heard_s = tag.epochs.heard_s

    def take_counts(self) -> dict[str, int]:
        """Usable windows from each board since the last call."""
        counts, self._counts = self._counts, dict.fromkeys(self._counts, 0)
        return counts

    def _admit(self, name: str) -> str | None:
        """Start to follow a tag. Returns the reason for ignoring it, or None."""
        if name in self._tags:
            return None
        try:
            topic_level(name)
        except ValueError:
            return "malformed"
        if shard_of(name) not in self._settings.shards:
            return "wrong topic"
        if self._listed and name not in self._listed:
            return "unlisted tag"
        if len(self._tags) >= MAX_TAGS:
            return f"over {MAX_TAGS} tags"
        rhythm = self._lost.pop(name, None) or self._new_rhythm()
        if len(self._tags) + len(self._lost) >= MAX_TAGS:
            self._evicted.append(next(iter(self._lost)))
            del self._lost[self._evicted[-1]]
        self._tags[name] = _Tag(self._new_epochs(), self._pipeline.new_target(rhythm))
        return None

    def _new_epochs(self) -> TagEpochs | ReportEpochs:
        boards, interval_s = len(self._counts), self._settings.interval_s
        if self._is_espresense:
            return ReportEpochs(boards, interval_s)
        return TagEpochs(self._model.manifest.hold_s, boards, interval_s)

    def _new_rhythm(self) -> Rhythm:
        given_s, interval_s = self._settings.lost_after_s, self._settings.interval_s
        # The survey may have been made with faster reports than the nodes send now.
        least_s = max(self._model.manifest.lost_after_s, LOST_AFTER_S if self._is_espresense else 0)
        return Rhythm(given_s or least_s, interval_s, learns=not given_s)

    def _close(self, name: str, now_s: float) -> list[tuple[str, Epoch]]:
        epochs = self._tags[name].epochs
        closed = [(name, each) for each in epochs.close(now_s)]
        if (deadline_s := epochs.deadline_s) < math.inf:
            self._deadlines_s[name] = deadline_s
        else:
            self._deadlines_s.pop(name, None)
        return closed

    def _moments(self, epochs: tuple[Epoch, ...]) -> Moments:
        count = np.zeros((len(epochs), len(self._model.manifest.links)), np.float32)
        means = np.zeros((*count.shape, self._width), np.float32)
        for row, each in enumerate(epochs):
            for window in each.windows:
                count[row, window.link] = window.message.packets
                means[row, window.link, : len(window.means)] = window.means
        return Moments(count, means * count[..., None])
