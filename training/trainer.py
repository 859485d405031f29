"""Trains a network on fresh examples, with one loss for its position head and its channel head."""

from collections.abc import Callable, Iterator, Mapping
from threading import Lock
from typing import Any, NamedTuple, Protocol

import numpy as np

from converter.int8 import to_int8
from converter.tensorflow_import import keras, tf
from edge.arrays import Floats
from edge.inference.front_end import Tensors
from training.examples.base import Examples, ExampleSource
from training.grid import SurveyGrid

BATCH = 256
_EXAMPLES_FOR_RANGES = 512  # that set each tensor's range in int8
_LEARNING_RATE = 4e-3
_LABEL_BLUR_CELLS = 0.45  # spreads a position over its nearest cells, so that answers fall between them too
STEPS_PER_CALL = 20

keras_lock = Lock()  # networks train side by side, but Keras builds them through global state


class Trainer(Protocol):
    """A network that is being trained. Calling it runs the network in Keras."""

    def __call__(self, inputs: Tensors) -> Tensors: ...

    def learn(self, steps: int, on_progress: Callable[[int], None]) -> None: ...

    def to_tflite(self) -> bytes: ...


class Recipe(NamedTuple):
    """A network, and how to train it."""

    # From sample examples, the number of cells, and seeds.
    build: Callable[[Examples, int, Iterator[int]], keras.Model]
    weight_decay: float
    loss_weights: Mapping[str, float]  # by output, beside 1 for the position
    # The least blur of a position, where a signal cannot tell a survey's neighbouring points apart.
    label_blur_spacings: float = 0.0
    # Whether a sampled softmax's odds of being off the map are scaled up to those that a full one would give.
    corrects_off_map: bool = True


class Int8Trainer:
    """Trains any network with a logit for each cell."""

    def __init__(
        self, recipe: Recipe, source: ExampleSource, grid: SurveyGrid, rng: np.random.Generator
    ) -> None:
        self._recipe, self._source, self._grid, self._rng = recipe, source, grid, rng
        self._blur_cells = max(_LABEL_BLUR_CELLS, recipe.label_blur_spacings * grid.spacing_m / grid.cell_m)
        self._origin = grid.cells.mean(axis=0)
        sample = source.draw(BATCH)
        with keras_lock:
            self.model = recipe.build(sample, len(grid.cells), iter(rng.integers(2**31, size=16).tolist()))

    def __call__(self, inputs: Tensors) -> Tensors:
        with keras_lock:
            return {name: np.array(values) for name, values in self.model(inputs).items()}

    def learn(self, steps: int, on_progress: Callable[[int], None]) -> None:
        """Take about `steps` steps, each on fresh examples."""
        calls = max(1, round(steps / STEPS_PER_CALL))
        batches = self._draw_batches()
        with keras_lock:
            take_steps = self._compile(calls * STEPS_PER_CALL).get_concrete_function(*batches)
        for _ in range(calls):
            take_steps(*self._draw_batches())
            on_progress(STEPS_PER_CALL)

    def to_tflite(self) -> bytes:
        return to_int8(self.model, self._source.draw(_EXAMPLES_FOR_RANGES).inputs)

    def _draw_batches(self) -> Any:
        return tf.nest.map_structure(tf.constant, self._draw_arrays())

    def _draw_arrays(self) -> Any:
        """Inputs, positions in cell widths, floors, off-map flags, targets and weights, each [step, example, n]."""
        drawn = self._source.draw(STEPS_PER_CALL * BATCH)
        parts = (
            drawn.inputs,
            self._in_cells(drawn.xy),
            drawn.floor,
            drawn.off_map,
            drawn.targets,
            drawn.weights,
        )
        shape = (STEPS_PER_CALL, BATCH, -1)
        return tf.nest.map_structure(lambda part: np.asarray(part, np.float32).reshape(shape), parts)

    def _in_cells(self, xy: Floats) -> Floats:
        return ((xy - self._origin) / self._grid.cell_m).astype(np.float32)

    def _optimizer(self, steps: int, variables: list[keras.Variable]) -> keras.Optimizer:
        warm_up = steps // 25
        schedule = keras.optimizers.schedules.CosineDecay(
            _LEARNING_RATE / 10, steps - warm_up, warmup_target=_LEARNING_RATE, warmup_steps=max(warm_up, 1)
        )
        optimizer = keras.optimizers.AdamW(schedule, weight_decay=self._recipe.weight_decay, beta_2=0.99)
        optimizer.build(variables)
        return optimizer

    def _joint_loss(self, outputs: Any, nearness: Any, off_map: Any, targets: Any, weights: Any) -> Any:
        """nearness: [example, cell], the logarithm of each cell's share of the label."""
        labels = tf.concat([tf.nn.softmax(nearness) * (1 - off_map), off_map], axis=1)
        loss = tf.reduce_mean(tf.nn.softmax_cross_entropy_with_logits(labels, outputs["position"]))
        for name, target in targets.items():
            error = tf.reduce_mean(weights[name] * tf.square(outputs[name] - target))
            loss += self._recipe.loss_weights[name] * error
        return loss

    def _compile(self, steps: int) -> Any:
        variables = self.model.trainable_variables
        optimizer = self._optimizer(steps, variables)
        cells, cell_floor = self._in_cells(self._grid.cells), self._grid.cell_floor.astype(np.float32)
        # -|xy - cell|^2 / 2 blur^2, less the part that is the same for every cell
        towards = cells.T / self._blur_cells**2
        offset = np.sum(cells**2, axis=1) / (2 * self._blur_cells**2)

        def take_step(inputs: Any, xy: Any, floor: Any, *wanted: Any) -> None:
            with tf.GradientTape() as tape:
                outputs = self.model(inputs)
                nearness = tf.where(floor == cell_floor, xy @ towards - offset, -np.inf)
                loss = self._joint_loss(outputs, nearness, *wanted)
            optimizer.apply(tape.gradient(loss, variables), variables)

        def take_steps(*batches: Any) -> None:
            def body(step: Any) -> Any:
                take_step(*tf.nest.map_structure(lambda values: values[step], batches))
                return (step + 1,)

            tf.while_loop(lambda step: step < STEPS_PER_CALL, body, (0,), parallel_iterations=1)

        return tf.function(take_steps, autograph=False)
