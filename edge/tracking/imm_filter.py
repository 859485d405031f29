"""A causal track through the beliefs of successive windows, which finds the target's speed by itself.

No single filter both holds a parked target still and keeps up with a vehicle. So a Kalman filter runs for each
motion mode, and they are mixed by how well they predict (an interacting multiple model filter). Each filter
multiplies its prediction by the belief, cell by cell, and keeps the mean and variance of the product (assumed
density filtering). That uses the belief's shape, which a position and a radius leave out.
"""

from operator import mul

from edge.tracking.motion import MODES, MotionState, advanced, motion_steps
from edge.tracking.sighting import Gaussian, Sighting

_MODE_EVIDENCE_POWER = 0.5  # under 1, since neighbouring windows share their errors
_EXTRA_LEAD_S = (
    0.17  # modes expect a velocity to die away, so their tracks trail a steady mover by about this
)
_FIRST_VARIANCE = 0.15  # per axis, in square radii


class ImmFilter:
    def __init__(self, position: complex, radius_m: float, time_s: float) -> None:
        """Start a track at a fix, as x + iy, which was true at `time_s`."""
        self._time_s = time_s
        variance, all_odds = _FIRST_VARIANCE * radius_m**2, sum(mode.odds for mode in MODES)
        self._states: list[MotionState] = [
            (position, 0j, variance, 0.0, mode.speed_m_per_s**2) for mode in MODES
        ]
        self.chances = [mode.odds / all_odds for mode in MODES]

    def position_after(self, lead_s: float) -> Gaussian:
        """Where the target is `lead_s` after the last sighting."""
        lead_s += _EXTRA_LEAD_S
        position, velocity, variance, covariance, velocity_variance = _blend(self._states, self.chances)[0]
        return position + velocity * lead_s, variance + lead_s * (2 * covariance + lead_s * velocity_variance)

    def update(self, sighting: Sighting, time_s: float) -> None:
        """Take a sighting that was true at `time_s`."""
        steps, self._time_s = motion_steps(time_s - self._time_s), max(time_s, self._time_s)
        predicted, chances, expected = [], [], []
        for mode, step in zip(MODES, steps, strict=True):
            mixed, chance = _blend(self._states, list(map(mul, self.chances, step.arrivals)))
            predicted.append(state := advanced(mixed, step))
            chances.append(chance)
            scatter_m2 = (mode.scatter * sighting.radius_m) ** 2 + sighting.least_scatter_m2
            expected.append((state[0], state[2] + scatter_m2))
        for index, (found, likelihood) in enumerate(sighting.weigh(expected)):
            self._states[index] = _corrected(predicted[index], expected[index][1], found)
            chances[index] *= likelihood**_MODE_EVIDENCE_POWER
        total = sum(chances)
        self.chances = [chance / total for chance in chances]


def _blend(states: list[MotionState], weights: list[float]) -> tuple[MotionState, float]:
    """One state with the mean and covariance of a mixture, and the sum of the weights."""
    total = weights[0]
    position, velocity, variance, covariance, velocity_variance = states[0]
    for index in range(1, len(states)):
        total += weights[index]
        share = weights[index] / total
        other = states[index]
        apart, faster = other[0] - position, other[1] - velocity
        doubt = 0.5 - 0.5 * share  # halved, as each axis takes half of a squared distance
        position += share * apart
        velocity += share * faster
        mirrored = apart.conjugate()
        variance += share * (other[2] - variance + doubt * (apart * mirrored).real)
        covariance += share * (other[3] - covariance + doubt * (faster * mirrored).real)
        velocity_variance += share * (other[4] - velocity_variance + doubt * abs(faster) ** 2)
    return (position, velocity, variance, covariance, velocity_variance), total


def _corrected(state: MotionState, expected_variance: float, found: Gaussian) -> MotionState:
    """The state after a sighting has narrowed the place where it was expected to `found`."""
    position, velocity, variance, covariance, velocity_variance = state
    surprise, change = found[0] - position, found[1] - expected_variance
    position_gain, velocity_gain = variance / expected_variance, covariance / expected_variance
    return (
        position + position_gain * surprise,
        velocity + velocity_gain * surprise,
        variance + position_gain * position_gain * change,
        covariance + position_gain * velocity_gain * change,
        velocity_variance + velocity_gain * velocity_gain * change,
    )
