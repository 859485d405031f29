"""Bearings of a receiver that may face any way.

The first arrival's antenna covariance gives each sender's direction as the receiver sees it. The heading is one
unknown that all senders share, so three or more directions fix both the heading and the place.
"""

from typing import NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from edge.arrays import Complexes, Floats, Indices
from edge.features.csi_moments import csi_moments
from edge.features.links import Link
from edge.features.moments import Moments
from edge.model.file import Tables
from edge.model.grid import Grid

HEADINGS = 120  # steps in a full turn; step 0 is the survey's heading
FEWEST_SENDERS = 3
_SLOPES = 16  # steps in the cosine of a sender's elevation
_LIKELY_CELLS = 96
_DOUBT = 0.3  # the share of the belief that ignores the bearings, whose errors last from window to window
_TAIL = 1.5  # of the likelihood: a blocked direct path gives a bearing that is far off


class BearingFit(NamedTuple):
    logits: Floats  # [cell + 1], with the bearings' evidence added; the last means nothing
    headings: Floats  # [heading], their chances
    offsets: Complexes  # [link, antenna]: what turns each link's signal back to the survey's heading
    senders: int  # that gave a bearing
    surprise: float  # log odds by which even the best place and heading fall short of a perfect fit


def first_arrival_phasors(link: Link, means: Floats) -> Complexes:
    """[..., antenna pair], of magnitude 1, from one link's mean moments [..., moment]."""
    of_link = csi_moments(link.layout)
    views = np.ascontiguousarray(means[..., of_link.groups["covariance"]], np.float32).view(np.complex64)
    arrival = views.reshape(*means.shape[:-1], -1, len(of_link.rx_pairs))[..., 1:, :].sum(axis=-2)
    return arrival / (np.abs(arrival) + 1e-9)


def directions(xy: Floats, sender_xyz: Floats) -> Complexes:
    """The horizontal part, as x + iy, of the unit vector from each place [..., 2] to its sender [..., 3]."""
    offset = sender_xyz[..., 0] - xy[..., 0] + 1j * (sender_xyz[..., 1] - xy[..., 1])
    return np.asarray(offset / np.hypot(np.abs(offset), sender_xyz[..., 2]), complex)


def antenna_signals(direction: Complexes, antennas: Floats) -> Complexes:
    """[..., antenna] of a plane wave. antennas: [antenna, 3], each one's x, y and phase offset, all in radians."""
    x, y, offset = antennas.T
    return np.exp(1j * (direction.real[..., None] * x + direction.imag[..., None] * y + offset))


class Bearings:
    """Training fits its tables. `bearing_link` [sender] are the links that a plane wave explains, `bearing_floor`
    and `bearing_xyz` [sender, 3] their senders' places, and `bearing_tolerance` [sender] each one's usual misfit.
    `antennas` is as `antenna_signals` takes it.
    """

    def __init__(self, links: tuple[Link, ...], tables: Tables, grid: Grid) -> None:
        self._links, self._antennas = links, tables["antennas"]
        self._link, self._tolerance = tables["bearing_link"], tables["bearing_tolerance"][:, None]
        self._layout_link = links[self._link[0]]
        self._direction = directions(grid.cells[:, None], tables["bearing_xyz"])  # [cell, sender]
        self._on_floor = grid.cell_floor[:, None] == tables["bearing_floor"]
        self._slope = np.rint(np.abs(self._direction) * _SLOPES).astype(np.intp)
        self._angle = np.rint(-np.angle(self._direction) / (2 * np.pi) * HEADINGS).astype(np.intp) % HEADINGS
        # Every direction in the receiver's own frame, clockwise, so that a step in heading is a step in this table.
        self._clockwise = np.exp(-2j * np.pi * np.arange(HEADINGS) / HEADINGS)
        signals = antenna_signals(
            np.outer(np.linspace(0, 1, _SLOPES + 1, dtype=complex), self._clockwise).ravel(), self._antennas
        )
        first, second = np.transpose(csi_moments(self._layout_link.layout).rx_pairs)
        self._steering = ((signals[:, first].conj() * signals[:, second]).T / len(first)).astype(np.complex64)

    def fit(self, window: Moments, logits: Floats, prior: Floats) -> BearingFit | None:
        """None if too few senders were heard.

        window: [link]. logits: [cell + 1], from the network without the covariance. prior: [heading].
        """
        cells = np.argsort(logits[:-1])[-_LIKELY_CELLS:]
        senders = np.flatnonzero(window.heard[self._link] & self._on_floor[cells[-1]])
        if len(senders) < FEWEST_SENDERS:
            return None
        cells = cells[self._on_floor[cells, senders[0]]]
        odds = np.exp(logits[cells] - logits[cells[-1]], dtype=np.float64)
        likelihood = np.exp(self._log_likelihood(window, cells, senders)) * odds[:, None]
        surprise = -float(np.log(likelihood.max() + 1e-300))
        joint = likelihood * prior + 1e-300
        joint /= joint.sum()
        fused = np.full_like(logits, logits.min())
        fused[cells] = logits[cells[-1]] + np.log(
            (1 - _DOUBT) * joint.sum(axis=1) * odds.sum() + _DOUBT * odds
        )
        cell, heading = np.unravel_index(joint.argmax(), joint.shape)
        direction = self._direction[cells[cell]]
        offsets = np.ones((len(self._links), len(self._antennas)), np.complex64)
        offsets[self._link] = antenna_signals(direction, self._antennas) / antenna_signals(
            direction * self._clockwise[heading], self._antennas
        )
        return BearingFit(fused, joint.sum(axis=0), offsets, len(senders), surprise)

    def _log_likelihood(self, window: Moments, cells: Indices, senders: Indices) -> Floats:
        """[cell, heading]"""
        phasors = first_arrival_phasors(self._layout_link, window.means[self._link[senders]])
        misfit = 1 - phasors.dot(self._steering).real  # [sender, direction], from 0 to 2
        of_direction = -_TAIL * np.log1p(np.maximum(misfit, 0) / self._tolerance[senders])
        of_direction = of_direction.reshape(len(senders), _SLOPES + 1, HEADINGS)
        by_heading = sliding_window_view(np.tile(of_direction, 2), HEADINGS, axis=2)
        at = np.ix_(cells, senders)
        return by_heading[np.arange(len(senders)), self._slope[at], self._angle[at]].sum(axis=1)
