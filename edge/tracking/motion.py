"""The ways in which a target may move, from parked to driven, and what each does to a track in a given time.

In each mode the velocity drifts at random, and forgets its past in the mode's own time (an Ornstein-Uhlenbeck
process). Positions and velocities are complex numbers, x + iy, and both axes share one covariance.
"""

import math
from functools import lru_cache
from typing import NamedTuple

_STEP_RATIO = (
    1.04  # time steps are rounded to its powers, so that a few hundred `MotionStep`s serve all tracks
)
_SHORTEST_STEP_S = 0.005
_LEAP_ODDS = 0.1  # of a change of mode that skips a speed. A target may park or set off at any speed

# Position (m), velocity (m/s), and for each axis: the position's variance, the covariance, the velocity's variance.
# It is a plain tuple because a locator makes over ten thousand a second.
MotionState = tuple[complex, complex, float, float, float]


class MotionMode(NamedTuple):
    speed_m_per_s: float  # root mean square, along each axis
    steady_s: float  # how long a velocity lasts
    stay_s: float  # how long the mode lasts
    odds: float  # of a track's starting in this mode, or changing to it
    scatter: float  # of the fixes beyond what their beliefs say, per axis and in radii
    radius_share: float  # how much of a single fix's radius the track keeps, as movement averages fading out


# Fitted to simulated paths at 0 to 3 m/s, with 0.2 to 50 packets a second.
MODES = (
    MotionMode(0.008, steady_s=0.5, stay_s=50, odds=2.6, scatter=0.17, radius_share=1.0),  # parked
    MotionMode(0.22, steady_s=13, stay_s=200, odds=0.9, scatter=0.13, radius_share=0.4),  # creeping
    MotionMode(0.73, steady_s=1.2, stay_s=200, odds=1.8, scatter=0.07, radius_share=0.55),  # walking
    MotionMode(1.5, steady_s=0.65, stay_s=70, odds=0.9, scatter=0.08, radius_share=0.8),  # driven
)


class MotionStep(NamedTuple):
    """What one step of time does in one mode."""

    arrivals: list[float]  # [mode before]: the chance of changing from that mode to this one
    travel_s: float  # times the velocity, gives the distance covered
    kept: float  # the share of the velocity that is left
    # What the step adds to the state's variances and covariance.
    position_noise: float
    shared_noise: float
    velocity_noise: float


def motion_steps(step_s: float) -> list[MotionStep]:
    """[mode]"""
    return _rounded_steps(round(math.log(max(step_s, _SHORTEST_STEP_S), _STEP_RATIO)))


@lru_cache(maxsize=256)
def _rounded_steps(power: int) -> list[MotionStep]:
    step_s, steps = _STEP_RATIO**power, []
    for index, mode in enumerate(MODES):
        variance, steady_s = mode.speed_m_per_s**2, mode.steady_s
        lost = -math.expm1(-step_s / steady_s)
        steps.append(
            MotionStep(
                arrivals=[_chance_of_change(before, index, step_s) for before in range(len(MODES))],
                travel_s=steady_s * lost,
                kept=1 - lost,
                position_noise=variance * steady_s * (2 * step_s - steady_s * lost * (2 + lost)),
                shared_noise=variance * steady_s * lost**2,
                velocity_noise=variance * lost * (2 - lost),
            )
        )
    return steps


def _chance_of_change(before: int, after: int, step_s: float) -> float:
    leaves = -math.expm1(-step_s / MODES[before].stay_s)
    if after == before:
        return 1 - leaves
    odds = {
        other: mode.odds * (_LEAP_ODDS if before and other and abs(other - before) > 1 else 1)
        for other, mode in enumerate(MODES)
        if other != before
    }
    return leaves * odds[after] / sum(odds.values())


def advanced(state: MotionState, step: MotionStep) -> MotionState:
    position, velocity, position_variance, covariance, velocity_variance = state
    _, travel_s, kept, position_noise, shared_noise, velocity_noise = step
    carried = velocity_variance * travel_s
    return (
        position + velocity * travel_s,
        velocity * kept,
        position_variance + (2.0 * covariance + carried) * travel_s + position_noise,
        (covariance + carried) * kept + shared_noise,
        velocity_variance * kept * kept + velocity_noise,
    )
