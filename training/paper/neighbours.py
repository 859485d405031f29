"""Weighted nearest neighbours."""

import numpy as np
from sklearn.neighbors import KNeighborsRegressor

from edge.arrays import Floats

_CHOICES = (1, 3, 5, 10, 20, 50)


def fit_neighbours(
    train: Floats, train_xy: Floats, validation: Floats, validation_xy: Floats
) -> KNeighborsRegressor:
    """Fingerprints are [block, n]. Weights are inverse distances; validation chooses how many neighbours."""
    fitted = [
        KNeighborsRegressor(k, weights="distance").fit(train, train_xy) for k in _CHOICES if k <= len(train)
    ]
    return min(
        fitted, key=lambda each: np.linalg.norm(each.predict(validation) - validation_xy, axis=1).mean()
    )
