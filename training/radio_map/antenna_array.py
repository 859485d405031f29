"""Fitting the receiver's antennas and the senders' places, so that bearings can be read at any heading.

Neither is given. A survey at one heading reveals both, if its first arrivals behave as plane waves from fixed
places. If they do not, as when the surveyor turned, there is no fit and the model does without bearings.
"""

from collections import Counter
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.optimize import least_squares

from edge.arrays import Complexes, Floats
from edge.features.csi_moments import csi_moments
from edge.inference.bearings import FEWEST_SENDERS, antenna_signals, directions, first_arrival_phasors
from training.radio_map.gaussian_process import SENDER_HEIGHT_M, place_by_level
from training.survey.visits import Visits

_FEWEST_VISITS, _MOST_VISITS = 20, 200  # of one sender
_SPACINGS_RAD = np.linspace(-4 * np.pi, 4 * np.pi, 81)  # antennas up to two wavelengths apart
_MOST_MISFIT = 0.15  # median, at the visits; a wave from a random direction has about 1
_OUTLIER = 0.3
_LEAST_TOLERANCE = 0.02  # for the size of a cell, and for days other than the survey's


@dataclass(frozen=True)
class _SenderVisits:
    """Those on the floor where it is loudest."""

    link: int
    floor: int
    xy: Floats  # [visit, 2]
    phasors: Complexes  # [visit, antenna pair]
    run_phasors: Complexes  # [visit, run, antenna pair]
    rough_xyz: Floats  # its place, by its level alone


def fit_antenna_array(visits: Visits) -> dict[str, NDArray[Any]]:
    """The tables that `edge.inference.bearings` reads; none if bearings cannot be used."""
    layouts = Counter(link.layout for link in visits.links if csi_moments(link.layout).rx_pairs)
    if not layouts:
        return {}
    layout = layouts.most_common(1)[0][0]
    found = (_visits_of(visits, index) for index, link in enumerate(visits.links) if link.layout == layout)
    if len(senders := [each for each in found if each]) < FEWEST_SENDERS:
        return {}
    pairs = np.transpose(csi_moments(layout).rx_pairs)
    antennas = _rough_antennas(senders, pairs, layout.rx)
    # Senders and antennas are refined in turn, so that the cost grows only with the number of senders.
    places = [sender.rough_xyz for sender in senders]
    for _ in range(4):
        places = [
            _refined_place(sender, xyz, antennas, pairs) for sender, xyz in zip(senders, places, strict=True)
        ]
        antennas = _refined_antennas(senders, places, antennas, pairs)
    waves = [_waves(sender.xy, xyz, antennas, pairs) for sender, xyz in zip(senders, places, strict=True)]
    kept = [i for i, each in enumerate(senders) if _median_misfit(each.phasors, waves[i]) < _MOST_MISFIT]
    if len(kept) < FEWEST_SENDERS:
        return {}
    tolerance = [_median_misfit(senders[i].run_phasors, waves[i][:, None]) + _LEAST_TOLERANCE for i in kept]
    return {
        "antennas": antennas,
        "bearing_link": np.array([senders[i].link for i in kept]),
        "bearing_floor": np.array([senders[i].floor for i in kept]),
        "bearing_xyz": np.array([places[i] for i in kept]),
        "bearing_tolerance": np.array(tolerance, np.float32),
    }


def _visits_of(visits: Visits, index: int) -> _SenderVisits | None:
    heard, link = visits.of_link[index], visits.links[index]
    if not len(heard.visit):
        return None
    floor = visits.floor[heard.visit]
    rows = np.flatnonzero(floor == floor[heard.mean[:, 0].argmax()])
    if len(rows) < _FEWEST_VISITS:
        return None
    rows = rows[:: -(-len(rows) // _MOST_VISITS)]
    xy = visits.xy[heard.visit[rows]]
    phasors, run_phasors = (first_arrival_phasors(link, each[rows]) for each in (heard.mean, heard.runs))
    rough_xyz = np.append(place_by_level(xy, heard.mean[rows, 0]), SENDER_HEIGHT_M)
    return _SenderVisits(index, int(floor[rows[0]]), xy, phasors, run_phasors, rough_xyz)


def _waves(xy: Floats, sender_xyz: Floats, antennas: Floats, pairs: Floats) -> Complexes:
    """[visit, antenna pair]: the phasors of a plane wave from the sender."""
    signals = antenna_signals(directions(xy, sender_xyz), antennas)
    return signals[:, pairs[0]] * signals[:, pairs[1]].conj()


def _median_misfit(phasors: Complexes, waves: Complexes) -> float:
    return float(np.median(1 - (phasors * waves.conj()).real.mean(axis=-1)))


def _rough_antennas(senders: list[_SenderVisits], pairs: Floats, count: int) -> Floats:
    """Each antenna from the one before it, by a search over every offset between the two."""
    direction = np.concatenate([directions(sender.xy, sender.rough_xyz) for sender in senders])
    phasors = np.concatenate([sender.phasors for sender in senders])
    along_x, along_y = (
        np.exp(1j * np.outer(part, _SPACINGS_RAD)) for part in (direction.real, direction.imag)
    )
    antennas = np.zeros((count, 3))
    for pair in np.flatnonzero(pairs[1] == pairs[0] + 1):
        coherence = (along_x * phasors[:, pair, None]).T @ along_y
        x, y = np.unravel_index(np.abs(coherence).argmax(), coherence.shape)
        step = _SPACINGS_RAD[x], _SPACINGS_RAD[y], -np.angle(coherence[x, y])
        antennas[pairs[1, pair]] = antennas[pairs[0, pair]] + step
    return antennas


def _errors(sender: _SenderVisits, xyz: Floats, antennas: Floats, pairs: Floats) -> Floats:
    return np.angle(sender.phasors * _waves(sender.xy, xyz, antennas, pairs).conj()).ravel()


def _refined_place(sender: _SenderVisits, start: Floats, antennas: Floats, pairs: Floats) -> Floats:
    """The fit is for a step from `start`, since map coordinates are too large for its tolerances."""
    fit = least_squares(
        lambda step: _errors(sender, start + step, antennas, pairs),
        np.zeros(3),
        loss="cauchy",
        f_scale=_OUTLIER,
    )
    return start + fit.x


def _refined_antennas(
    senders: list[_SenderVisits], places: list[Floats], start: Floats, pairs: Floats
) -> Floats:
    def with_first(others: Floats) -> Floats:
        return np.vstack([start[:1], others.reshape(-1, 3)])

    def errors(others: Floats) -> Floats:
        antennas = with_first(others)
        return np.concatenate([_errors(*each, antennas, pairs) for each in zip(senders, places, strict=True)])

    return with_first(least_squares(errors, start[1:].ravel(), loss="cauchy", f_scale=_OUTLIER).x)
