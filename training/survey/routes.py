"""Real windows along the routes that a survey's walks passed more than once.

The signal changes within a few centimetres, in ways that no radio map can predict. A cart or a robot that keeps to
its track meets the same changes on every pass, so there they identify the place.
"""

from dataclasses import dataclass, replace

import numpy as np

from edge.arrays import Flags, Floats, Indices
from edge.features.moments import Moments


@dataclass(frozen=True)
class Routes:
    """Each array is [window], unless it says otherwise."""

    moments: Moments  # [window, link]
    xy: Floats  # [window, 2], metres
    floor: Indices
    walk: Indices
    along_m: Floats  # from the start of its walk
    visit: Indices  # of the survey's visits, the one that it lies in
    other_passes: Indices  # [window, few]: their windows at the same place, padded with -1

    def __len__(self) -> int:
        return len(self.walk)

    def __getitem__(self, keep: Flags) -> "Routes":
        kept = Routes(**{name: rows[keep] for name, rows in vars(self).items()})
        renumbered = np.append(np.where(keep, np.cumsum(keep) - 1, -1), -1)  # the last is for the padding
        return replace(kept, other_passes=renumbered[kept.other_passes])

    def on_other_passes(self, link: int) -> tuple[Floats, Floats]:
        """At each window's place, the link's mean [window, moment] on other passes, and of how many windows."""
        own = self.moments[:, link]
        means, heard = own.means, own.heard
        total, count = np.zeros_like(means), np.zeros(len(self), np.float32)
        for other in self.other_passes.T:
            has_one = (other >= 0) & heard[other]
            total[has_one] += means[other[has_one]]
            count += has_one
        return total / np.maximum(count, 1)[:, None], count
