"""What a track has shown of its receiver's antennas: their heading, and their phase offsets."""

from collections import deque
from functools import cache

import numpy as np

from edge.arrays import Complexes, Floats
from edge.inference.bearings import HEADINGS

# From one window to the next a receiver mostly keeps its heading, sometimes turns, and may have done anything.
_TURNS = ((0.7, 3.0), (0.28, 20.0), (0.02, 1e3))  # the chance of each, and its deviation in degrees
_AS_SURVEYED = np.eye(1, HEADINGS)[0]
_SAME_HEADING_DEGREES, _SMOOTH_TURN_DEGREES, _CLEAR_TURN_DEGREES = 5.0, 25.0, 60.0
_WINDOWS_TO_CONFIRM = 10
_AVERAGED_WINDOWS = 25
_SHARE_OF_NEWEST_PHASES = 0.3
# Where anchors stand in a regular pattern, two that were swapped look much like a receiver that faces another way.
# So such a fit is distrusted, by this much novelty: most in its first window, and less as more windows agree.
_DISTRUST_AT_FIRST, _DISTRUST_OF_A_TRACK = 1.3, 0.3


class AntennaState:
    def __init__(self) -> None:
        self.offsets: Complexes | None = None  # [antenna], of magnitude 1; None while as in the survey
        self.is_reversed = False
        self._headings: Floats | None = None  # [heading], their chances in the last window
        self._degrees: float | None = None  # the likeliest heading; None without bearings
        self._turned_degrees = 0.0  # its change since it last jumped
        self._windows_as_surveyed = self._windows_otherwise = 0
        self._mean_novelty = 0.0
        self._with_phases: deque[float] = deque(
            maxlen=_AVERAGED_WINDOWS
        )  # the latest novelties with new phases
        self._is_confirmed = False  # whether it has faced the survey's way, or been seen to turn

    @property
    def is_turned(self) -> bool:
        return (
            self._windows_otherwise >= _WINDOWS_TO_CONFIRM and abs(self._degrees or 0) > _SAME_HEADING_DEGREES
        )

    def next_headings(self) -> Floats:
        """[heading]: their chances before the next window is seen."""
        return np.full(HEADINGS, 1 / HEADINGS) if self._headings is None else self._headings.dot(_turning())

    def note_as_surveyed(self) -> None:
        self.offsets, self._headings, self._degrees = None, _AS_SURVEYED, 0.0
        self._with_phases.clear()
        self._windows_as_surveyed += 1
        if self._windows_as_surveyed >= _WINDOWS_TO_CONFIRM:
            self._is_confirmed, self._windows_otherwise = True, 0

    def note_headings(self, headings: Floats) -> None:
        degrees = _signed(headings.argmax() * 360 / HEADINGS)
        step = _signed(degrees - (self._degrees or 0))
        is_smooth = self._degrees is not None and abs(step) < _SMOOTH_TURN_DEGREES
        self._turned_degrees = self._turned_degrees + step if is_smooth else 0.0
        self._is_confirmed |= abs(self._turned_degrees) >= _CLEAR_TURN_DEGREES
        self._headings, self._degrees, self._windows_as_surveyed = headings, degrees, 0

    def note_phases(self, offsets: Complexes, is_reversed: bool) -> None:
        if self.offsets is not None and is_reversed == self.is_reversed:
            offsets = np.exp(1j * np.angle(self.offsets + _SHARE_OF_NEWEST_PHASES * (offsets - self.offsets)))
        self.offsets, self.is_reversed, self._degrees = offsets, is_reversed, None

    def note_fit_with_phases(self, novelty: float) -> float:
        """Real offsets fit every window. Those that fit only now and then are hiding another fault."""
        self._with_phases.append(novelty)
        return max(novelty, sum(self._with_phases) / len(self._with_phases))

    def note_fit_at_heading(self, novelty: float) -> float:
        """Take the novelty of a window's fit at another heading. Returns the novelty to report for it."""
        self._windows_otherwise += 1
        self._mean_novelty += (novelty - self._mean_novelty) / min(self._windows_otherwise, _AVERAGED_WINDOWS)
        if self._is_confirmed or (self._degrees is not None and abs(self._degrees) < _CLEAR_TURN_DEGREES / 2):
            return (novelty + self._mean_novelty) / 2
        fading = (_DISTRUST_AT_FIRST - _DISTRUST_OF_A_TRACK) / self._windows_otherwise**2
        return self._mean_novelty + _DISTRUST_OF_A_TRACK + fading


def _signed(degrees: float) -> float:
    return float((degrees + 180) % 360 - 180)


@cache
def _turning() -> Floats:
    """[heading, next heading]"""
    steps = np.arange(HEADINGS)
    degrees = ((steps - steps[:, None]) * 360 / HEADINGS + 180) % 360 - 180
    bells = [(chance, np.exp(-0.5 * (degrees / deviation) ** 2)) for chance, deviation in _TURNS]
    return np.sum([chance * bell / bell.sum(axis=1) for chance, bell in bells], axis=0)
