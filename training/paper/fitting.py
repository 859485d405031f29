"""Training as the paper does, with a checkpoint after each epoch."""

import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from pydantic import computed_field

from converter.tensorflow_import import keras, tf
from edge.inference.front_end import Tensors
from training.paper.array_files import read_arrays, write_arrays

BATCH = 64
_LEARNING_RATE = 1e-3
_PATIENCE_EPOCHS, _LEAST_GAIN = 5, 0.02

Loss = Callable[[keras.Model, dict[str, Any], Any], Any]  # of a batch; the last is dropout's seed, or None


@dataclass(frozen=True)
class History:
    validation_losses: list[float]  # [epoch]
    steps: int
    processor_s: float

    @computed_field  # type: ignore[prop-decorator]
    @property
    def levelled_off(self) -> bool:
        """Whether the last few epochs gained next to nothing on the best before them."""
        before, last = self.validation_losses[:-_PATIENCE_EPOCHS], self.validation_losses[-_PATIENCE_EPOCHS:]
        return bool(before) and min(last) > (1 - _LEAST_GAIN) * min(before)


def adam_step(model: keras.Model, loss: Loss) -> tuple[Any, keras.optimizers.Optimizer]:
    """A function that learns from one batch, and the optimiser that it advances."""
    optimizer, variables = keras.optimizers.Adam(_LEARNING_RATE), model.trainable_variables
    optimizer.build(variables)

    def take_step(batch: dict[str, Any]) -> None:
        with tf.GradientTape() as tape:
            value = loss(model, batch, tf.cast(optimizer.iterations, tf.int32))
        optimizer.apply(tape.gradient(value, variables), variables)

    return tf.function(take_step, autograph=False), optimizer


def fit(
    model: keras.Model,
    loss: Loss,
    train: Tensors,
    validation: Tensors,
    checkpoint: Path,
    *,
    epochs: int,
    stop_when_level: bool,
    seed: int,
    on_epoch: Callable[[History], None] = lambda _: None,
) -> History:
    """Leaves `model` with the weights that validated best. Goes on from `checkpoint` as if never stopped."""
    take_step, optimizer = adam_step(model, loss)
    validate = tf.function(lambda batch: loss(model, batch, None), autograph=False)
    state = [*model.trainable_variables, *optimizer.variables]
    history, best = History([], 0, 0.0), model.get_weights()
    if checkpoint.exists():
        saved = read_arrays(checkpoint)
        for index, variable in enumerate(state):
            variable.assign(saved[f"state_{index}"])
        best = [saved[f"best_{index}"] for index in range(len(best))]
        history = History(saved["losses"].tolist(), int(saved["steps"]), float(saved["processor_s"]))
    while len(history.validation_losses) < epochs and not (stop_when_level and history.levelled_off):
        start_s = time.process_time()
        batches = _batches(train, np.random.default_rng([seed, len(history.validation_losses)]))
        for batch in batches:
            take_step(batch)
        latest = float(np.mean([validate(batch) for batch in _batches(validation, np.random.default_rng(0))]))
        if latest < min(history.validation_losses, default=np.inf):
            best = model.get_weights()
        losses, spent_s = [*history.validation_losses, latest], time.process_time() - start_s
        history = History(losses, history.steps + len(batches), history.processor_s + spent_s)
        arrays = {f"state_{index}": variable.numpy() for index, variable in enumerate(state)}
        arrays |= {f"best_{index}": weights for index, weights in enumerate(best)}
        write_arrays(
            checkpoint, **arrays, losses=losses, steps=history.steps, processor_s=history.processor_s
        )
        on_epoch(history)
    model.set_weights(best)
    return history


def _batches(examples: Tensors, rng: np.random.Generator) -> list[Tensors]:
    order = rng.permutation(len(next(iter(examples.values()))))
    rows = order[: len(order) // BATCH * BATCH].reshape(-1, BATCH)
    return [{name: values[some] for name, values in examples.items()} for some in rows]
