"""One link's moments anywhere on the floor: a Gaussian process per moment.

Most of what a link shows changes with the bearing and the log of the distance to its sender: quickly near it
and slowly far away. So besides plain distance on the floor, each moment may choose a kernel in those
coordinates. The sender's place is not given; it is whatever explains the moments best.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial

import numpy as np
from scipy.optimize import minimize
from scipy.spatial.distance import cdist
from scipy.special import logsumexp, softmax

from edge.arrays import Floats, Indices

_MOST_INDUCING_POINTS = 256  # up to here the processes are exact; beyond, the cost grows only linearly
_MOST_POINTS_TO_PLACE_SENDER = 170
_FEWEST_POINTS_TO_PLACE_SENDER = 20
_FEWEST_POINTS = 4
_EVIDENCE_FOR_A_SENDER = 10.0  # log likelihood; a search for a place gains less than this by chance
_NEGLIGIBLE = 1e-7
SENDER_HEIGHT_M = 2.0  # above the receiver; keeps the bearing smooth underneath it
_NOISE_RATIOS = np.geomspace(0.003, 30, 14)

Kernel = Callable[[Floats, Floats], Floats]


@dataclass(frozen=True)
class RadioMap:
    values: Floats  # [place, moment]
    left_out: Floats  # [point, moment], each point's value as the other points predict it


def fit_radio_map(points: Floats, values: Floats, places: Floats, spacing_m: float) -> RadioMap:
    """values: [point, moment], the level first.

    Each moment averages the kernels and noise ratios by their likelihood. Picking the best one would fit a
    small survey's accidents, and make its left-out points look easier than new ones are.
    """
    mean = values.mean(axis=0)
    centred = (values - mean).astype(np.float64)
    if len(points) < _FEWEST_POINTS:
        return RadioMap(np.tile(mean, (len(places), 1)), np.tile(mean, (len(points), 1)))
    processes = [_Process(kernel, points, centred) for kernel in _floor_kernels(spacing_m)]
    if len(points) >= _FEWEST_POINTS_TO_PLACE_SENDER:
        kernels = _sender_kernels(_place_sender(points, centred), spacing_m)
        with_sender = processes + [_Process(kernel, points, centred) for kernel in kernels]
        if _evidence(with_sender) > _evidence(processes) + _EVIDENCE_FOR_A_SENDER:
            processes = with_sender
    weights = softmax([process.log_likelihood for process in processes], axis=(0, 1))
    mapped = sum(process.predict(places, weight) for process, weight in zip(processes, weights, strict=True))
    totals = np.zeros((2, *centred.shape))
    for process, weight in zip(processes, weights, strict=True):
        totals += process.left_out_errors(weight)
    return RadioMap((mean + mapped).astype(np.float32), (values - totals[0] / totals[1]).astype(np.float32))


class _Process:
    """One kernel at every noise ratio, in the kernel's eigenbasis (Nystrom's, past the inducing points)."""

    def __init__(self, kernel: Kernel, points: Floats, values: Floats) -> None:
        self._kernel, self._values = kernel, values
        self._inducing = points[_some_of(len(points), _MOST_INDUCING_POINTS)]
        spectrum, basis = _eigen(kernel(self._inducing, self._inducing))
        self._to_basis = basis / spectrum
        if len(self._inducing) < len(points):
            whitening = basis / np.sqrt(spectrum)
            features = kernel(points, self._inducing) @ whitening
            spectrum, rotation = _eigen(features.T @ features)
            rotation /= np.sqrt(spectrum)
            basis, self._to_basis = features @ rotation, whitening @ rotation
        self._basis, self._rotated = basis, basis.T @ values
        outside = np.maximum(np.sum(values**2, axis=0) - np.sum(self._rotated**2, axis=0), 1e-12)
        variances = spectrum + _NOISE_RATIOS[:, None]  # [ratio, direction]
        self._gain = spectrum / variances
        self._residual = (1 / variances) @ self._rotated**2 + outside / _NOISE_RATIOS[:, None]
        volume = np.log(variances).sum(axis=1) + (len(points) - len(spectrum)) * np.log(_NOISE_RATIOS)
        # [ratio, moment], with each moment's own scale integrated out
        self.log_likelihood = -(len(points) * np.log(self._residual) + volume[:, None]) / 2

    def predict(self, places: Floats, weight: Floats) -> Floats:
        """[place, moment], summed over the noise ratios with weight [ratio, moment]."""
        coefficients = self._to_basis @ ((self._gain.T @ weight) * self._rotated)
        return self._kernel(places, self._inducing) @ coefficients

    def left_out_errors(self, weight: Floats) -> Floats:
        """[2, point, moment]: weighted sums of each point's error when it is left out, and the weights' sums.

        A point must not vote on the kernel that predicts it, so its own likelihood is divided out of the weight.
        """
        totals = np.zeros((2, *self._values.shape))
        for ratio, gain in enumerate(self._gain):
            moments = np.flatnonzero(weight[ratio] > _NEGLIGIBLE)
            if not len(moments):
                continue
            precision = (1 - self._basis**2 @ gain)[:, None] / _NOISE_RATIOS[ratio]
            fitted = self._basis @ (gain[:, None] * self._rotated[:, moments])
            error = (self._values[:, moments] - fitted) / (precision * _NOISE_RATIOS[ratio])
            residual = self._residual[ratio, moments]
            remaining = np.maximum(1 - error**2 * precision / residual, 1e-6)
            without = -(len(error) - 1) / 2 * np.log(remaining) + np.log(residual / precision) / 2
            own_weight = weight[ratio, moments] * np.exp(np.minimum(without, 500))
            totals[:, :, moments] += [own_weight * error, own_weight]
        return totals


def _evidence(processes: list[_Process]) -> float:
    per_moment = logsumexp([process.log_likelihood for process in processes], axis=(0, 1))
    return float(np.sum(per_moment - np.log(len(processes))))


def _eigen(matrix: Floats) -> tuple[Floats, Floats]:
    spectrum, basis = np.linalg.eigh(matrix)
    kept = spectrum > 1e-9 * spectrum[-1]
    return spectrum[kept], basis[:, kept]


def _some_of(count: int, most: int) -> Indices:
    return np.sort(np.random.default_rng(0).permutation(count)[:most])


def _matern(first: Floats, second: Floats, length: float) -> Floats:
    scaled = np.sqrt(3) / length * cdist(first, second)
    return (1 + scaled) * np.exp(-scaled)


def _rough(first: Floats, second: Floats, length: float) -> Floats:
    """For what changes in steps, as shadowing does at walls."""
    return np.exp(-cdist(first, second) / length)


def _around_sender(first: Floats, second: Floats, sender: Floats, radial: float, length: float) -> Floats:
    def polar(xy: Floats) -> Floats:
        offset = xy - sender
        distance = np.sqrt(np.sum(offset**2, axis=1, keepdims=True) + SENDER_HEIGHT_M**2)
        return np.hstack([offset / distance, radial * np.log(distance)])

    return _matern(polar(first), polar(second), length)


def _with_local_detail(first: Floats, second: Floats, broad: Kernel, spacing_m: float) -> Floats:
    return broad(first, second) + 0.08 * _matern(first, second, 2 * spacing_m)


def _floor_kernels(spacing_m: float) -> list[Kernel]:
    smooth = [partial(_matern, length=spacings * spacing_m) for spacings in (1.3, 2.4, 4.5, 9)]
    return [*smooth, *(partial(_rough, length=spacings * spacing_m) for spacings in (5, 15))]


def _sender_kernels(sender: Floats, spacing_m: float) -> Iterator[Kernel]:
    for radial in (0.25, 1.0):
        for length in (0.35, 0.9, 2.2):
            broad = partial(_around_sender, sender=sender, radial=radial, length=length)
            yield broad
            if length > 0.5:
                yield partial(_with_local_detail, broad=broad, spacing_m=spacing_m)


def place_by_level(points: Floats, level_db: Floats) -> Floats:
    """The sender's place [2] at which a law of distance fits the levels [point] best."""
    low, size = points.min(axis=0), np.ptp(points, axis=0).max()
    grid = low + np.stack(np.meshgrid(*[np.linspace(-0.15, 1.15, 40) * size] * 2), axis=-1).reshape(-1, 2)
    log_distance = np.log(cdist(grid, points, "sqeuclidean") + SENDER_HEIGHT_M**2)
    log_distance -= log_distance.mean(axis=1, keepdims=True)
    return grid[np.argmin(log_distance @ level_db / np.linalg.norm(log_distance, axis=1))]


def _place_sender(points: Floats, values: Floats) -> Floats:
    """Start from the level alone, then follow the likelihood of all the moments."""
    start, size = place_by_level(points, values[:, 0]), np.ptp(points, axis=0).max()
    some = _some_of(len(points), _MOST_POINTS_TO_PLACE_SENDER)

    def cost(sender: Floats) -> float:
        kernels = [partial(_around_sender, sender=sender, radial=0.4, length=length) for length in (0.5, 1.5)]
        return -_evidence([_Process(kernel, points[some], values[some]) for kernel in kernels])

    simplex = start + 0.1 * size * np.array([[0, 0], [1, 0], [0, 1]])
    return minimize(cost, start, method="Nelder-Mead", options={"maxfev": 30, "initial_simplex": simplex}).x
