from types import SimpleNamespace

import numpy as np
import pytest
from scipy.special import softmax

from training.examples.base import Examples
from training.grid import SurveyGrid
from training.network import dense_trainer
from training.sampled_trainer import SampledTrainer

SIDE = 72


class NoisyPlaces:
    """Each example's input is its own place, with noise. Three in ten are off the map, but look no different."""

    front_end = SimpleNamespace(name="csi")

    def __init__(self):
        self._rng = np.random.default_rng(0)

    def draw(self, count):
        xy = self._rng.uniform(0, SIDE - 1, (count, 2))
        inputs = {"fingerprint": (4 * (xy + self._rng.normal(0, 4, xy.shape)) / SIDE - 2).astype(np.float32)}
        zeros = {"expected": np.zeros((count, 1))}
        return Examples(inputs, xy, np.zeros(count, int), self._rng.random(count) < 0.3, zeros, zeros)


@pytest.mark.slow
def test_a_large_grid_learns_its_places_and_the_true_odds_of_being_off_the_map():
    cells = np.indices((SIDE, SIDE)).reshape(2, -1).T.astype(float)
    source = NoisyPlaces()
    trainer = dense_trainer(
        source, SurveyGrid(cells, np.zeros(len(cells), int), 1, 2.5), np.random.default_rng(0)
    )
    assert isinstance(trainer, SampledTrainer)
    trainer.learn(300, lambda _: None)
    examples = source.draw(200)
    logits = trainer(examples.inputs)["position"]
    errors_m = np.linalg.norm(softmax(logits[:, :-1], axis=1) @ cells - examples.xy, axis=1)
    assert errors_m.mean() < 9  # the noise alone gives 5, and the centre 27
    assert softmax(logits, axis=1)[:, -1].mean() == pytest.approx(0.3, abs=0.07)
