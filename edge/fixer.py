"""Windows to fixes that stand alone: the estimator's answers, judged by the model's calibration."""

from functools import cached_property
from itertools import compress

import numpy as np

from edge.arrays import Floats, Indices
from edge.fix import Fix
from edge.frontends.base import FrontEnd, LinkAmplitudes
from edge.model.file import Model
from edge.preprocess.moments import Moments

_SURE_OF_FLOOR = 0.75


class Fixer:
    def __init__(self, model: Model) -> None:
        self._model, self._estimator = model, model.estimator()
        senders = [link.sender for link in model.manifest.links]
        self._senders = list(dict.fromkeys(senders))
        self._links_of_sender = np.array(senders)[:, None] == np.array(self._senders)
        self._senders_around = model.covered @ self._links_of_sender

    def __call__(self, moments: Moments, end_s: Floats, *, with_zones: bool) -> tuple[Indices, list[Fix]]:
        """Which of the windows [window, link] can be answered, and their fixes."""
        answerable = np.flatnonzero(self._estimator.front_end.answerable(moments))
        if not len(answerable):
            return answerable, []
        if len(answerable) < len(end_s):
            moments, end_s = moments[answerable], end_s[answerable]
        self._latest = moments
        estimates, calibration = self._estimator(moments), self._model.manifest.calibration
        familiar = (
            (estimates.misfit <= calibration.unfamiliar_misfit)
            & (estimates.elsewhere <= calibration.unfamiliar_elsewhere)
            & (estimates.floor_chance >= _SURE_OF_FLOOR)
        )
        absent = self._senders_around[estimates.cell] & ~(moments.heard @ self._links_of_sender)
        zones = (
            self._model.zones.names_at(estimates.xy, estimates.floor) if with_zones else [None] * len(end_s)
        )
        radius_m = estimates.spread_m * calibration.radius_per_spread
        columns = (end_s, estimates.xy, estimates.floor, radius_m, familiar, absent)
        fixes = []
        for zone, time_s, (x, y), floor, radius, usual, flags in zip(
            zones, *(column.tolist() for column in columns), strict=True
        ):
            missing = tuple(compress(self._senders, flags))
            if usual:
                fixes.append(
                    Fix(time_s, x, y, floor, radius, zone, "degraded" if missing else "good", missing)
                )
            else:
                fixes.append(Fix(time_s, x, y, floor, radius, None, "unfamiliar", missing))
        return answerable, fixes

    def latest_channels(self) -> list[LinkAmplitudes]:
        """What the channel head makes of the window of the latest fix."""
        return self._channel_front_end.amplitudes(self._latest[-1:], self._model.network)

    @cached_property
    def _channel_front_end(self) -> FrontEnd:
        """Its own, so that asking for channels draws no noise from the positions'."""
        return self._model.front_end()
