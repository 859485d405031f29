"""NYUSIM's indoor hotspot without line of sight, at 28 GHz, made consistent over a floor.

The paths are drawn once for an access point. Each becomes a fixed virtual source, so that its delay and phase
follow the receiver, and each shadowing term becomes a field over the floor. A place therefore has the same
channel whenever it is visited, which NYUSIM's own procedure, following one track, does not give.
"""

import numpy as np

from edge.arrays import Complexes, Floats
from edge.separation.ofdm import phasors

CARRIER_HZ = 28e9
LIGHT_M_PER_S = 299_792_458.0
_LOSS_EXPONENT, _SHADOWING_DB, _SHADOWING_DISTANCE_M = 2.7, 9.8, 6.0
_MORE_CLUSTERS, _CHANCE_OF_SUBPATHS, _MORE_SUBPATHS = 5.1, 0.7, 5.3
_CLUSTER_DELAY_S, _SUBPATH_DELAY_S, _CLUSTER_GAP_S = 10.9e-9, 22.7e-9, 6e-9
_CLUSTER_DECAY_S, _CLUSTER_SHADOWING_DB = 23.6e-9, 10.0
_SUBPATH_DECAY_S, _SUBPATH_SHADOWING_DB = 9.2e-9, 6.0
_PATH_DISTANCE_M = 10.0  # over which clusters and subpaths change, from 3GPP TR 38.901
_MOST_LOBES, _LOBE_ELEVATION_DEG, _SUBPATH_SPREAD_DEG, _STEEPEST_DEG = 3, (5.5, 2.9), (20.3, 15.0), 60.0
_WAVES = 64


class _Fields:
    """Independent fields of unit variance, correlated by exp(-distance / `distance_m`): sums of plane waves."""

    def __init__(self, fields: int, distance_m: float, rng: np.random.Generator) -> None:
        shape = (fields, _WAVES)
        wavenumber = np.sqrt((1 - rng.random(shape)) ** -2 - 1) / distance_m
        heading, self._phase = rng.uniform(0, 2 * np.pi, (2, *shape))
        self._waves = wavenumber * np.stack([np.cos(heading), np.sin(heading)])

    def __call__(self, xy: Floats) -> Floats:
        """[place, field]"""
        angles = (np.tensordot(xy, self._waves, 1) + self._phase).astype(np.float32)
        return np.sqrt(2 / _WAVES) * np.cos(angles).sum(axis=-1)


class HotspotSender:
    def __init__(self, xy: Floats, drawn_at: Floats, rng: np.random.Generator) -> None:
        """drawn_at: the place [2] where the paths are exactly one of NYUSIM's draws."""
        self._xy = xy
        clusters = 1 + rng.poisson(_MORE_CLUSTERS)
        has_more = (rng.random(clusters) < _CHANCE_OF_SUBPATHS) | (clusters == 1)
        subpaths = 1 + has_more * np.rint(rng.exponential(_MORE_SUBPATHS, clusters)).astype(int)
        within_s = [_from_zero(rng.exponential(_SUBPATH_DELAY_S, each)) for each in subpaths]
        gaps_s = _from_zero(rng.exponential(_CLUSTER_DELAY_S, clusters))[1:] + _CLUSTER_GAP_S
        self._cluster_s = np.cumsum([0, *(gaps_s + [delays[-1] for delays in within_s[:-1]])])
        self._cluster, self._subpath_s = np.arange(clusters).repeat(subpaths), np.concatenate(within_s)
        paths = len(self._cluster)
        excess_s = self._cluster_s[self._cluster] + self._subpath_s
        length_m = np.linalg.norm(xy - drawn_at) + LIGHT_M_PER_S * excess_s
        self._sources = np.append(drawn_at, 0) + length_m[:, None] * _arrivals(paths, rng)
        self._phase = rng.uniform(0, 2 * np.pi, paths)
        self._shadowing = _Fields(1, _SHADOWING_DISTANCE_M, rng)
        self._cluster_shadowing = _Fields(clusters, _PATH_DISTANCE_M, rng)
        self._subpath_shadowing = _Fields(paths, _PATH_DISTANCE_M, rng)

    def loss_db(self, xy: Floats) -> Floats:
        """[place]"""
        first_metre = 20 * np.log10(4 * np.pi * CARRIER_HZ / LIGHT_M_PER_S)
        beyond = 10 * _LOSS_EXPONENT * np.log10(np.linalg.norm(xy - self._xy, axis=1))
        return first_metre + beyond + _SHADOWING_DB * self._shadowing(xy)[:, 0]

    def paths(self, xy: Floats) -> tuple[Floats, Floats]:
        """Each path's delay in seconds and power gain, both [place, path]."""
        offsets = self._sources - np.pad(xy, ((0, 0), (0, 1)))[:, None]
        cluster = np.exp(-self._cluster_s / _CLUSTER_DECAY_S)
        cluster = cluster * 10 ** (_CLUSTER_SHADOWING_DB * self._cluster_shadowing(xy) / 10)
        subpath = np.exp(-self._subpath_s / _SUBPATH_DECAY_S)
        subpath = subpath * 10 ** (_SUBPATH_SHADOWING_DB * self._subpath_shadowing(xy) / 10)
        share = subpath / (subpath @ (self._cluster[:, None] == self._cluster))
        share *= (cluster / cluster.sum(axis=1, keepdims=True))[:, self._cluster]
        gain = 10 ** (-self.loss_db(xy) / 10)
        return np.linalg.norm(offsets, axis=2) / LIGHT_M_PER_S, share * gain[:, None]

    def response(self, xy: Floats, offsets_hz: Floats) -> Complexes:
        """[place, subcarrier] at these offsets from the carrier."""
        delay_s, power = self.paths(xy)
        gains = np.sqrt(power) * np.exp(1j * (self._phase - 2 * np.pi * CARRIER_HZ * delay_s))
        return np.einsum("xp,xpk->xk", gains, phasors(-2 * np.pi * delay_s[..., None] * offsets_hz))


def _from_zero(delays: Floats) -> Floats:
    return np.sort(delays) - delays.min()


def _arrivals(paths: int, rng: np.random.Generator) -> Floats:
    """[path, 3] unit vectors towards where each comes from."""
    lobes = rng.integers(1, _MOST_LOBES + 1)
    lobe = rng.integers(lobes, size=paths)
    azimuth = (360 * (np.arange(lobes) + rng.random(lobes)) / lobes)[lobe]
    elevation = rng.normal(*_LOBE_ELEVATION_DEG, lobes)[lobe]
    azimuth, elevation = rng.normal([azimuth, elevation], np.array(_SUBPATH_SPREAD_DEG)[:, None])
    azimuth, elevation = np.radians(azimuth), np.radians(np.clip(elevation, -_STEEPEST_DEG, _STEEPEST_DEG))
    level = np.cos(elevation)
    return np.column_stack([level * np.cos(azimuth), level * np.sin(azimuth), np.sin(elevation)])
