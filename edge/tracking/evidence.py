"""How much a model's windows tell a track. That depends on how much of their error is new in each."""

import math
from typing import NamedTuple

from edge.model.manifest import GAUSSIAN_RADIUS_PER_SPREAD, Calibration
from edge.tracking.motion import MODES


class Evidence(NamedTuple):
    belief_power: float  # a track multiplies by each belief raised to this power
    # Cells lose this much log likelihood for each square radius from the window's own fix. Without that, a track
    # could settle on a lesser peak of the belief, and stay there.
    pull: float
    radius_shares: list[float]  # [mode]: how much of a single fix's radius the track keeps


def evidence_for(calibration: Calibration, *, levels_alone: bool) -> Evidence:
    """The figures were fitted to simulated paths, and for levels to walks made up from a survey's still points.

    Neighbouring windows of CSI share much of their error. A level's noise is new in each reading, so a
    moving track averages out more of it, and one reading's own fix is too noisy to be pulled toward.
    """
    power, pull, moving_scale = (0.6, 0.1, 0.6) if levels_alone else (0.52, 1.5, 1.0)
    overconfidence = calibration.radius_per_spread / GAUSSIAN_RADIUS_PER_SPREAD
    least_share = math.sqrt(calibration.shared_error)
    parked, *moving = (max(mode.radius_share, least_share) for mode in MODES)
    # The nearer the shared error comes to the whole, the less is left for levels to average out.
    scale = moving_scale + (1 - moving_scale) * calibration.shared_error**2
    return Evidence(power / overconfidence**2, pull, [parked, *(scale * share for share in moving)])
