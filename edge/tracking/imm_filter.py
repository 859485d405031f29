"""A causal track through noisy positions.

No single filter both holds a still target still and keeps up with a walker, so two Kalman filters run side
by side, one for each, and are mixed by how well they predict (an interacting multiple model filter).
Positions and velocities are complex numbers, x + iy; both axes share one covariance.
"""

import math
from dataclasses import dataclass

FRESH_START_AFTER_S = 5.0
_MEAN_STAY_S = (20.0, 30.0)  # still, walking
_STILL_DRIFT = 0.002  # m^2/s
_WALK_ACCELERATION = 0.25  # m^2/s^3
_WALK_SPEED_VARIANCE = 0.5  # (m/s)^2 per axis, of someone who has just set off
_TAIL = 4.0  # degrees of freedom of a fix's error: a wild fix is believed less
_LEAST_LIKELIHOOD = 1e-300


@dataclass(slots=True)
class _Motion:
    position: complex
    velocity: complex
    position_variance: float
    covariance: float
    velocity_variance: float


class ImmFilter:
    def __init__(self) -> None:
        self._time_s = -math.inf
        self._states: list[_Motion] = []  # still, walking
        self._chances = [0.5, 0.5]

    @property
    def walking(self) -> float:
        """By how much walking is likelier than standing: 0 where it is not, at most 1."""
        return max(self._chances[1] - self._chances[0], 0.0)

    def update(self, position: complex, deviation_m: float, time_s: float, age_s: float = 0.0) -> complex:
        """Take a fix that was true `age_s` before `time_s`; return where the target is at `time_s`."""
        step_s = max(time_s - age_s - self._time_s, 0.0)
        self._time_s = max(time_s - age_s, self._time_s)
        variance = deviation_m**2
        if step_s > FRESH_START_AFTER_S:
            self._states = [_Motion(position, 0, variance, 0, speed) for speed in (0, _WALK_SPEED_VARIANCE)]
            self._chances = [0.5, 0.5]
            return position
        (still, walking), (was_still, was_walking) = self._states, self._chances
        sets_off, stops = (-math.expm1(-step_s / stay_s) / 2 for stay_s in _MEAN_STAY_S)
        ready = _Motion(still.position, 0, still.position_variance, 0, _WALK_SPEED_VARIANCE)
        origins = [
            (_stay, [(still, was_still * (1 - sets_off)), (walking, was_walking * stops)]),
            (_walk, [(ready, was_still * sets_off), (walking, was_walking * (1 - stops))]),
        ]
        weights = []
        for mode, (move, sources) in enumerate(origins):
            self._states[mode], likelihood = _correct(move(_blend(sources), step_s), position, variance)
            weights.append(max(likelihood * sum(chance for _, chance in sources), _LEAST_LIKELIHOOD))
        self._chances = [max(weight / sum(weights), 1e-6) for weight in weights]
        now = _blend(list(zip(self._states, self._chances, strict=True)))
        return now.position + now.velocity * age_s


def _blend(sources: list[tuple[_Motion, float]]) -> _Motion:
    (first, first_chance), (second, second_chance) = sources
    share = second_chance / (first_chance + second_chance)
    apart, faster = second.position - first.position, second.velocity - first.velocity
    doubt = share * (1 - share) / 2  # halved, as each axis takes half of a squared distance
    return _Motion(
        first.position + share * apart,
        first.velocity + share * faster,
        (1 - share) * first.position_variance + share * second.position_variance + doubt * abs(apart) ** 2,
        (1 - share) * first.covariance
        + share * second.covariance
        + doubt * (apart * faster.conjugate()).real,
        (1 - share) * first.velocity_variance + share * second.velocity_variance + doubt * abs(faster) ** 2,
    )


def _stay(state: _Motion, step_s: float) -> _Motion:
    return _Motion(state.position, 0, state.position_variance + _STILL_DRIFT * step_s, 0, 0)


def _walk(state: _Motion, step_s: float) -> _Motion:
    carried = state.velocity_variance * step_s
    return _Motion(
        state.position + state.velocity * step_s,
        state.velocity,
        state.position_variance
        + (2 * state.covariance + carried) * step_s
        + _WALK_ACCELERATION * step_s**3 / 3,
        state.covariance + carried + _WALK_ACCELERATION * step_s**2 / 2,
        state.velocity_variance + _WALK_ACCELERATION * step_s,
    )


def _correct(state: _Motion, position: complex, variance: float) -> tuple[_Motion, float]:
    """The state after a fix, and how likely the fix was."""
    surprise = position - state.position
    expected = state.position_variance + variance
    squared = abs(surprise) ** 2 / expected
    likelihood = (1 + squared / _TAIL) ** (-_TAIL / 2 - 1) / expected
    total = state.position_variance + variance * max(1.0, (_TAIL + squared) / (_TAIL + 2))
    position_gain, velocity_gain = state.position_variance / total, state.covariance / total
    corrected = _Motion(
        state.position + position_gain * surprise,
        state.velocity + velocity_gain * surprise,
        state.position_variance * (1 - position_gain),
        state.covariance * (1 - position_gain),
        state.velocity_variance - velocity_gain * state.covariance,
    )
    return corrected, likelihood
