"""Trains a network for a large grid: each step scores only a sample of the cells, which is a sampled softmax."""

from collections.abc import Callable
from operator import itemgetter
from typing import Any

import numpy as np
from scipy.spatial import KDTree

from converter.tensorflow_import import keras, tf
from edge.arrays import Indices
from training.grid import apart_by_floor
from training.trainer import STEPS_PER_CALL, Int8Trainer, keras_lock

_CANDIDATE_CELLS = 1024


class SampledTrainer(Int8Trainer):
    """The network's `position` must be a dense layer."""

    def learn(self, steps: int, on_progress: Callable[[int], None]) -> None:
        calls = max(1, round(steps / STEPS_PER_CALL))
        position = self.model.get_layer("position")
        cells = KDTree(apart_by_floor(self._in_cells(self._grid.cells), self._grid.cell_floor))
        with keras_lock:
            # While it learns, the head has a row for each cell, so that a step can gather the candidates' rows.
            head = keras.Variable(position.kernel.numpy().T), keras.Variable(position.bias.numpy())
            take_step = self._compile_step(calls * STEPS_PER_CALL, *head)
        for _ in range(calls):
            batches = self._draw_arrays()
            _, xy, floor, *_ = batches
            for step, own in enumerate(cells.query(apart_by_floor(xy, floor[..., 0]))[1]):
                take_step(self._candidates(own), *tf.nest.map_structure(itemgetter(step), batches))
            on_progress(STEPS_PER_CALL)
        kernel, bias = (np.array(variable) for variable in head)
        if self._recipe.corrects_off_map:  # it was a candidate in every step, and each cell only in some
            bias[-1] += np.log(max(1, len(self._grid.cells) / _CANDIDATE_CELLS))
        position.set_weights([kernel.T, bias])

    def _candidates(self, own: Indices) -> Indices:
        """The examples' own cells [example], filled up with others at random, and then "off the map".

        Examples fall about evenly on the cells, so each is as likely to be chosen, and no cell needs a correction.
        """
        cells = len(self._grid.cells)
        order, count = self._rng.random(cells), min(_CANDIDATE_CELLS, cells)
        order[own] = -1
        return np.append(np.argpartition(order, count - 1)[:count], cells).astype(np.int32)

    def _compile_step(self, steps: int, kernel: keras.Variable, bias: keras.Variable) -> Any:
        others = {name: tensor for name, tensor in self.model.output.items() if name != "position"}
        body = keras.Model(self.model.input, others | {"encoded": self.model.get_layer("position").input})
        variables = [*body.trainable_variables, kernel, bias]
        optimizer = self._optimizer(steps, variables)
        cells = np.column_stack([self._in_cells(self._grid.cells), self._grid.cell_floor]).astype(np.float32)

        def take_step(candidates: Any, inputs: Any, xy: Any, floor: Any, *wanted: Any) -> None:
            x, y, cell_floor = tf.unstack(tf.gather(cells, candidates[:-1]), axis=1)
            squares = tf.square(xy[:, :1] - x) + tf.square(xy[:, 1:] - y)
            nearness = tf.where(floor == cell_floor, -squares / (2 * self._blur_cells**2), -np.inf)
            with tf.GradientTape() as tape:
                outputs = body(inputs)
                logits = tf.matmul(outputs["encoded"], tf.gather(kernel, candidates), transpose_b=True)
                loss = self._joint_loss(
                    outputs | {"position": logits + tf.gather(bias, candidates)}, nearness, *wanted
                )
            optimizer.apply(list(map(tf.convert_to_tensor, tape.gradient(loss, variables))), variables)

        # XLA fuses the optimizer's many passes over the large head into one.
        compiled = tf.function(take_step, autograph=False, jit_compile=True)
        sample = tf.nest.map_structure(itemgetter(0), self._draw_arrays())
        compiled.get_concrete_function(
            self._candidates(np.zeros(1, np.intp)), *sample
        )  # traced under the lock
        return compiled
