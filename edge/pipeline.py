"""The one path from packets to fixes: windows of moments, features, network, belief, tracker, fix.

The daemon, `locate`, `evaluate`, `doctor` and `profile` all take it. A locator joins it at the windows, since its
boards have made those. Training uses the part from moments to estimates.
"""

from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

import numpy as np

from edge.arrays import Floats
from edge.features.moments import Moments
from edge.features.preprocessor import Preprocessor, Selection
from edge.features.windows import (
    DEFAULT_INTERVAL_S,
    IndependentWindower,
    ScanWindower,
    TrackedWindower,
    Windower,
    Windows,
)
from edge.fix import Fix
from edge.inference.antenna_state import AntennaState
from edge.inference.belief import Estimate, belief_from, estimates_from
from edge.inference.front_end import DENOISER_TENSORS, Features, FrontEnd, Network, Prediction
from edge.inference.quality import QualityCheck
from edge.model.file import Model
from edge.model.grid import Grid
from edge.registry import antenna_search_for, open_front_end, open_network
from edge.stopwatch import Timed, untimed
from edge.target import Target
from edge.tracking.rhythm import Rhythm
from firmware_bridge.packets import Batch

_MOST_WINDOWS_A_PASS, _MOST_CELLS_A_PASS = 160, 2**16  # these bound the [window, cell] arrays


class Estimator:
    """Windows of moments to positions, before any calibration or tracking."""

    def __init__(self, front_end: FrontEnd, network: Network, grid: Grid, timed: Timed = untimed) -> None:
        self.answerable, self._grid = front_end.answerable, grid
        self._windows_a_pass = min(_MOST_WINDOWS_A_PASS, 1 + _MOST_CELLS_A_PASS // len(grid.cells))
        self._features = timed("front_end", front_end.features)
        self._network = timed("network", network)
        self._prediction = timed("front_end", front_end.prediction)
        self._antenna_search = timed("front_end", antenna_search_for(front_end, self._predict, grid))
        self._belief = timed("position", belief_from)
        self._estimates = timed("position", estimates_from)

    def __call__(self, moments: Moments, antennas: Sequence[AntennaState] = ()) -> list[Estimate]:
        """moments: [window, link], all answerable. antennas: [window], where the windows belong to tracks."""
        return [estimate for estimate, _ in self.with_beliefs(moments, antennas)]

    def with_beliefs(
        self, moments: Moments, antennas: Sequence[AntennaState]
    ) -> Iterator[tuple[Estimate, Floats]]:
        """Each window's estimate, and its odds [cell] on that floor."""
        if len(moments.count) > (step := self._windows_a_pass):
            for start in range(0, len(moments.count), step):
                yield from self.with_beliefs(moments[start : start + step], antennas[start : start + step])
            return
        features = self._features(moments)
        prediction = self._antenna_search(features, self._predict(features), antennas)
        belief = self._belief(prediction.logits, self._grid)
        yield from zip(self._estimates(belief, prediction.novelty, self._grid), belief.cell_odds, strict=True)

    def _predict(self, features: Features) -> Prediction:
        return self._prediction(features, self._network(features.inputs))


class Outcome(NamedTuple):
    """What came of one batch of packets."""

    selection: Selection  # the packets that were used, and those that were not
    windows: Windows | None  # those that the batch closed
    fixes: list[Fix]  # of the windows that heard enough senders
    closes_in_s: float | None  # capture time until the open window ends, if time is what ends it


class Pipeline:
    def __init__(
        self,
        model: Model,
        *,
        track: bool = True,
        separate_scans: bool = False,
        interval_s: float = DEFAULT_INTERVAL_S,
        aliases: Mapping[str, str] | None = None,
        all_moments: bool = False,
        timed: Timed = untimed,
    ) -> None:
        """aliases: for each sender that has replaced one of the model's, the old one's name.

        all_moments: whether the windows must also hold the moments that only the channel head reads.
        separate_scans: as the capture or source says. Each scan is then one window, and nothing is tracked.
        """
        track, self._separate_scans = track and not separate_scans, separate_scans
        self._model, self._track, self._interval_s, self._timed = model, track, interval_s, timed
        front_end = open_front_end(model)
        moments_for = front_end.moments_for if all_moments else front_end.moments_in_use
        self._preprocessor = Preprocessor(model.manifest.links, moments_for, aliases)
        self._select = timed("moments", self._preprocessor.select)
        self._estimator = Estimator(front_end, open_network(model, DENOISER_TENSORS), model.grid, timed)
        self._check = timed("position", QualityCheck(model, with_zones=not track))
        self._follow = (timed if track else untimed)("tracking", Target.follow)
        self.rhythm = Rhythm(model.manifest.lost_after_s, interval_s if track else 0)
        self.restart()

    def restart(self) -> None:
        """Forget the open window and the track, as after the target was lost."""
        self._target = self.new_target(self.rhythm)
        self._windower = self._new_windower()
        self._close_windows = self._timed("moments", self._windower.add)

    def _new_windower(self) -> Windower:
        if self._separate_scans:
            return ScanWindower(self._preprocessor)
        if self._track:
            return TrackedWindower(
                self._preprocessor, np.array(self._model.manifest.hold_s), self._interval_s
            )
        return IndependentWindower(self._preprocessor)

    def new_target(self, rhythm: Rhythm) -> Target:
        return Target(self._model, rhythm, tracked=self._track)

    def add(self, batch: Batch, *, flush: bool = False) -> Outcome:
        """Take one receiver's next packets. flush: close the open window too, since no more will come for it."""
        selection = self._select(batch)
        windows = self._close_windows(selection.groups, flush)
        located = self.locate(windows, [self._target] * len(windows.end_s)) if windows else {}
        return Outcome(selection, windows, list(located.values()), self._windower.closes_in_s)

    def locate(self, windows: Windows, targets: Sequence[Target]) -> dict[int, Fix]:
        """The fix of each window that heard enough senders, by its index. targets: [window]."""
        if not (rows := self._estimator.answerable(windows.moments).nonzero()[0].tolist()):
            return {}
        moments = windows.moments if len(rows) == len(targets) else windows.moments[rows]
        antennas = [targets[row].antennas for row in rows] if self._track else []
        estimates = self._estimator.with_beliefs(moments, antennas)
        fixes = {}
        for row, (estimate, cell_odds), count in zip(rows, estimates, moments.count.tolist(), strict=True):
            fix = self._check(estimate, count, windows.end_s.item(row))
            fixes[row] = self._follow(targets[row], fix, cell_odds, windows.age_s[row])
        return fixes
