"""iPos-5G, as the paper describes it: cleaned amplitudes, a denoising autoencoder, and RBF similarity."""

from itertools import count
from typing import Any

import numpy as np
import pywt
from numpy.lib.stride_tricks import sliding_window_view
from scipy.special import softmax

from converter.tensorflow_import import keras, tf
from edge.arrays import Complexes, Flags, Floats
from training.paper.network import dense

_MAD_TO_DEVIATION = 1.4826
_HAMPEL_WINDOW, _HAMPEL_DEVIATIONS = 7, 3.0
_WAVELET, _WAVELET_LEVELS = "db4", 2
_DROPPED_SHARE = 0.05
_HIDDEN_UNITS, _CODE_UNITS, _CORRUPTION = 128, 32, 0.1
RBF_WIDTHS = np.geomspace(1e-3, 1, 13)  # squared, as shares of the codes' variance


def clean(roots: Complexes) -> Floats:
    """Fourth powers [block, 2, subcarrier] to denoised amplitudes [block, n], about zero."""
    amplitudes = np.abs(roots) ** 0.25
    smooth, *details = pywt.wavedec(amplitudes, _WAVELET, level=_WAVELET_LEVELS)
    noise = _MAD_TO_DEVIATION * np.median(np.abs(details[-1]), axis=-1, keepdims=True)
    threshold = noise * np.sqrt(2 * np.log(roots.shape[-1]))
    shrunk = [np.sign(each) * np.maximum(np.abs(each) - threshold, 0) for each in details]
    return hampel(pywt.waverec([smooth, *shrunk], _WAVELET)).reshape(len(roots), -1).astype(np.float32) - 1


def hampel(values: Floats) -> Floats:
    """Replace outliers along the last axis with the median around them."""
    padded = np.pad(values, [(0, 0)] * (values.ndim - 1) + [(_HAMPEL_WINDOW // 2,) * 2], "edge")
    windows = sliding_window_view(padded, _HAMPEL_WINDOW, axis=-1)
    median = np.median(windows, axis=-1)
    deviation = _MAD_TO_DEVIATION * np.median(np.abs(windows - median[..., None]), axis=-1)
    return np.where(np.abs(values - median) > _HAMPEL_DEVIATIONS * deviation, median, values)


def typical(amplitudes: Floats, xy: Floats) -> Flags:
    """[block]: false for the few at each point that correlate least with the others there."""
    unit = amplitudes - amplitudes.mean(axis=1, keepdims=True)
    unit /= np.linalg.norm(unit, axis=1, keepdims=True) + 1e-9
    point, kept = np.unique(xy, axis=0, return_inverse=True)[1].ravel(), np.ones(len(xy), bool)
    for rows in (np.flatnonzero(point == each) for each in np.unique(point)):
        least_alike_first = rows[np.argsort(unit[rows] @ unit[rows].mean(axis=0))]
        kept[least_alike_first[: int(_DROPPED_SHARE * len(rows))]] = False
    return kept


def build_autoencoder(width: int, seed: int) -> keras.Model:
    seeds, amplitudes = count(1000 * seed), keras.Input((width,))
    code = dense(_CODE_UNITS, "code", seeds)(dense(_HIDDEN_UNITS, "encoder", seeds, "relu")(amplitudes))
    restored = dense(width, "restored", seeds)(dense(_HIDDEN_UNITS, "decoder", seeds, "relu")(code))
    return keras.Model(amplitudes, {"code": code, "restored": restored})


def denoising_loss(autoencoder: keras.Model, batch: dict[str, Any], seed: Any) -> Any:
    given = wanted = batch["amplitudes"]
    if seed is not None:
        given += tf.random.stateless_normal(tf.shape(wanted), tf.stack([seed, 0]), stddev=_CORRUPTION)
    return tf.reduce_mean(tf.square(autoencoder(given)["restored"] - wanted))


def rbf_positions(squared_distances: Floats, known_xy: Floats, width: float) -> Floats:
    """[block, 2]: the mean of the known places, weighted by the similarity of their codes [block, known]."""
    return softmax(-squared_distances / width, axis=1) @ known_xy
