"""The paper's LSTM networks as `wavefix train --network` makes them, behind the `blind` front end."""

from collections.abc import Callable
from functools import partial

import numpy as np

from converter.tensorflow_import import keras, tf
from converter.tflite import to_float
from edge.inference.front_end import Tensors
from edge.paper.blind import as_sequence
from training.examples.base import ExampleSource
from training.grid import SurveyGrid
from training.paper.fitting import BATCH, adam_step
from training.paper.loss import PositionScale, joint_loss
from training.paper.network import build
from training.trainer import keras_lock

_BLUR_CELLS = 0.7
_NEVER = -1e9  # a logit


class LstmTrainer:
    """`model` has the inputs and outputs of wavefix's own network, so that the rest of the path is the same."""

    def __init__(
        self, architecture: str, source: ExampleSource, grid: SurveyGrid, rng: np.random.Generator
    ) -> None:
        self._source, self._scale = source, PositionScale.of(grid.cells)
        subcarriers = self._draw_batch()["roots"].shape[1]
        with keras_lock:
            self._lstm = build(architecture, subcarriers, int(rng.integers(2**20)))
            self.model = self._wrapped(subcarriers, grid)
            windows = {"fingerprint": tf.TensorSpec((None, 4 * subcarriers))}
            self._answer = tf.function(self.model, autograph=False).get_concrete_function(windows)

    def __call__(self, inputs: Tensors) -> Tensors:
        answer = self._answer(tf.nest.map_structure(tf.constant, inputs))
        return {name: np.array(values) for name, values in answer.items()}

    def learn(self, steps: int, on_progress: Callable[[int], None]) -> None:
        with keras_lock:
            take_step = adam_step(self._lstm, joint_loss)[0]
            take_step.get_concrete_function(self._draw_batch())
        for _ in range(steps):
            take_step(self._draw_batch())
            on_progress(1)

    def to_tflite(self) -> bytes:
        return to_float(self.model)

    def _draw_batch(self) -> Tensors:
        examples = self._source.draw(BATCH)
        return {
            "roots": as_sequence(examples.inputs["fingerprint"]),
            "channel": as_sequence(examples.targets["expected"]),
            "position": self._scale.to_output(examples.xy),
        }

    def _wrapped(self, subcarriers: int, grid: SurveyGrid) -> keras.Model:
        """The position becomes a bump of belief over the cells. Without one, all cells are alike.

        Without a channel head, the roots come back as they were given.
        """
        layers, fingerprint = keras.layers, keras.Input((4 * subcarriers,), name="fingerprint")
        swap = layers.Permute((2, 1, 3))
        roots = layers.Reshape((subcarriers, 4))(swap(layers.Reshape((2, subcarriers, 2))(fingerprint)))
        heads = self._lstm(roots)
        expected = layers.Flatten()(swap(layers.Reshape((subcarriers, 2, 2))(heads.get("channel", roots))))
        to_logits = layers.Dense(len(grid.cells) + 1, trainable=False)
        logits = to_logits(heads.get("position", fingerprint[:, :2]))
        # -|position - cell|^2 / 2 blur^2, less the part that is the same for every cell
        cells = self._scale.to_output(grid.cells)
        sharpness = ("position" in heads) * (self._scale.unit_m / (_BLUR_CELLS * grid.cell_m)) ** 2
        offsets = np.append(-sharpness * np.sum(cells**2, axis=1) / 2, _NEVER)
        to_logits.set_weights([np.pad(sharpness * cells.T, ((0, 0), (0, 1))), offsets])
        return keras.Model({"fingerprint": fingerprint}, {"position": logits, "expected": expected})


multi_task = partial(LstmTrainer, "lstm")
position_only = partial(LstmTrainer, "lstm-position")
channel_only = partial(LstmTrainer, "lstm-channel")
