"""The paper's joint loss, and the scale of its targets."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from converter.tensorflow_import import keras, tf
from edge.arrays import Floats
from training.paper.network import run_fused

_WEIGHTS = {"channel": 0.9, "position": 0.1}
# Of a coordinate. A channel's values have a mean square of a half, so the two weighted losses start level.
_POSITION_DEVIATION = 2.0


@dataclass(frozen=True)
class PositionScale:
    """Between metres and the network's position output."""

    centre: Floats  # [2]
    unit_m: float

    @classmethod
    def of(cls, xy: Floats) -> Self:
        return cls(xy.mean(axis=0), float(np.sqrt(xy.var(axis=0).mean())) / _POSITION_DEVIATION)

    def to_output(self, xy: Floats) -> Floats:
        return ((xy - self.centre) / self.unit_m).astype(np.float32)

    def to_metres(self, output: Floats) -> Floats:
        return self.centre + self.unit_m * output


def joint_loss(model: keras.Model, batch: dict[str, Any], dropout_seed: Any) -> Any:
    """batch: `roots`, and the true `channel` and `position`. A network with one head gets that head's error."""
    outputs = run_fused(model, batch["roots"], dropout_seed)
    errors = {}
    if "position" in outputs:
        errors["position"] = tf.reduce_mean(tf.square(outputs["position"] - batch["position"]))
    if "channel" in outputs:
        # Nothing in the samples says which sender is H, so either order is right.
        orders = batch["channel"], tf.roll(batch["channel"], 2, axis=2)
        each = [tf.reduce_mean(tf.square(outputs["channel"] - order), axis=(1, 2)) for order in orders]
        errors["channel"] = tf.reduce_mean(tf.minimum(*each))
    total_weight = sum(_WEIGHTS[name] for name in errors)
    return sum(_WEIGHTS[name] * error for name, error in errors.items()) / total_weight
