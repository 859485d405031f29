"""Windows to fixes that stand alone: the estimator's answers, judged by the model's calibration."""

from functools import cached_property

from edge.arrays import Floats, Indices
from edge.estimator import Estimate
from edge.features.moments import Moments
from edge.fix import Fix
from edge.inference.front_end import FrontEnd, LinkAmplitudes
from edge.model.file import Model
from edge.stopwatch import Stopwatch

_SURE_OF_FLOOR = 0.75


class Fixer:
    def __init__(self, model: Model, stopwatch: Stopwatch | None = None) -> None:
        self._model, self._estimator = model, model.estimator()
        self.stopwatch = self._estimator.stopwatch = stopwatch or Stopwatch()
        self._links_of_sender: dict[str, list[int]] = {}
        for index, link in enumerate(model.manifest.links):
            self._links_of_sender.setdefault(link.sender, []).append(index)

    def __call__(self, moments: Moments, end_s: Floats, *, with_zones: bool) -> tuple[Indices, list[Fix]]:
        """Which of the windows [window, link] can be answered, and their fixes."""
        (answerable,) = self._estimator.front_end.answerable(moments).nonzero()
        if not len(answerable):
            return answerable, []
        if len(answerable) < len(end_s):
            moments, end_s = moments[answerable], end_s[answerable]
        self._latest = moments
        windows = zip(self._estimator.each(moments), end_s.tolist(), moments.count.tolist(), strict=True)
        fixes = [self._fix(*window, with_zones) for window in windows]
        self.stopwatch.lap("position")
        return answerable, fixes

    def _fix(self, estimate: Estimate, time_s: float, count: list[float], with_zone: bool) -> Fix:
        x_m, y_m, spread_m, misfit, elsewhere, cell, floor, floor_chance = estimate
        calibration = self._model.manifest.calibration
        radius_m = spread_m * calibration.radius_per_spread
        missing = () if all(count) else self._missing(self._model.covered[cell].tolist(), count)
        if not (
            misfit <= calibration.unfamiliar_misfit
            and elsewhere <= calibration.unfamiliar_elsewhere
            and floor_chance >= _SURE_OF_FLOOR
        ):
            return Fix(time_s, x_m, y_m, floor, radius_m, None, "unfamiliar", missing)
        zone = self._model.zones.on(floor).name_at(x_m, y_m) if with_zone else None
        return Fix(time_s, x_m, y_m, floor, radius_m, zone, "degraded" if missing else "good", missing)

    def _missing(self, covered: list[bool], count: list[float]) -> tuple[str, ...]:
        """The senders that the survey heard here, by covered [link], and this window did not, by count [link]."""
        return tuple(
            sender
            for sender, links in self._links_of_sender.items()
            if any(map(covered.__getitem__, links)) and not any(map(count.__getitem__, links))
        )

    def latest_channels(self) -> list[LinkAmplitudes]:
        """What the channel head makes of the window of the latest fix."""
        return self._channel_front_end.amplitudes(self._latest[-1:], self._model.network)

    @cached_property
    def _channel_front_end(self) -> FrontEnd:
        """Its own, so that asking for channels draws no noise from the positions'."""
        return self._model.front_end()
