"""The paper's three LSTM networks, and its dense baseline.

Each takes `roots` [block, subcarrier, 4], and gives `channel` of the same shape, `position` [block, 2], or both.
"""

from collections.abc import Iterator
from itertools import count
from typing import Any

from converter.tensorflow_import import keras, tf

UNITS, LAYERS, DROPOUT = 32, 4, 0.2
_POSITION_UNITS = (128, 64)
_DENSE_UNITS = (512, 256)
# Of the LSTMs' first input weights over Glorot's. Without it the gates start linear, and learning takes twice as long.
_FIRST_GAIN, _GAIN = 8.0, 2.0


def build(architecture: str, subcarriers: int, seed: int, *, unroll: bool = False) -> keras.Model:
    """Without dropout, which `run_fused` adds. unroll: TFLite runs that fastest, but it takes minutes to convert."""
    seeds = count(1000 * seed)
    roots = keras.Input((subcarriers, 4), name="roots")
    outputs = {}
    if architecture == "dense":
        summary = keras.layers.Flatten(name="flat")(roots)
        for layer, units in enumerate(_DENSE_UNITS):
            summary = dense(units, f"hidden_{layer}", seeds, "relu")(summary)
    else:
        hidden = roots
        for layer in range(LAYERS):
            gain = _GAIN if layer else _FIRST_GAIN
            forward, backward = (_lstm(way, gain, seeds, unroll) for way in ("forward", "backward"))
            hidden = keras.layers.Bidirectional(forward, backward_layer=backward, name=f"encoder_{layer}")(
                hidden
            )
        if architecture == "lstm-position":  # each direction's final state
            summary = keras.ops.concatenate([hidden[:, -1, :UNITS], hidden[:, 0, UNITS:]], axis=1)
        else:
            for layer in range(LAYERS):
                hidden = _lstm(f"decoder_{layer}", _GAIN, seeds, unroll)(hidden)
            outputs["channel"], summary = dense(4, "channel", seeds)(hidden), hidden[:, -1]
    if architecture != "lstm-channel":
        for layer, units in enumerate(_POSITION_UNITS):
            summary = dense(units, f"position_{layer}", seeds, "relu")(summary)
        outputs["position"] = dense(2, "position", seeds)(summary)
    return keras.Model(roots, outputs, name=architecture)


def dense(units: int, name: str, seeds: Iterator[int], activation: str | None = None) -> keras.Layer:
    initializer = keras.initializers.GlorotUniform(next(seeds))
    return keras.layers.Dense(units, activation, kernel_initializer=initializer, name=name)


def _lstm(name: str, gain: float, seeds: Iterator[int], unroll: bool) -> keras.Layer:
    return keras.layers.LSTM(
        UNITS,
        kernel_initializer=keras.initializers.VarianceScaling(gain**2, "fan_avg", "uniform", next(seeds)),
        recurrent_initializer=keras.initializers.Orthogonal(seed=next(seeds)),
        return_sequences=True,
        go_backwards=name == "backward",
        unroll=unroll,
        name=name,
    )


def run_fused(model: keras.Model, roots: Any, dropout_seed: Any = None) -> dict[str, Any]:
    """What `model(roots)` gives, with each LSTM as one fused operation: several times quicker on a processor.

    dropout_seed: an integer tensor while training. The same seed drops the same values.
    """
    layers = {layer.name: layer for layer in model.layers}
    draws = count()

    def dropped(values: Any) -> Any:
        if dropout_seed is None:
            return values
        return tf.nn.experimental.stateless_dropout(values, DROPOUT, tf.stack([dropout_seed, next(draws)]))

    outputs = {}
    if model.name == "dense":
        summary = layers["flat"](roots)
        for layer in range(len(_DENSE_UNITS)):
            summary = dropped(layers[f"hidden_{layer}"](summary))
    else:
        hidden = tf.transpose(roots, (1, 0, 2))  # [subcarrier, block, value]
        for layer in range(LAYERS):
            both = layers[f"encoder_{layer}"]
            backward = tf.reverse(_fused(both.backward_layer, tf.reverse(hidden, [0])), [0])
            hidden = dropped(tf.concat([_fused(both.forward_layer, hidden), backward], axis=2))
        if model.name == "lstm-position":
            summary = tf.concat([hidden[-1, :, :UNITS], hidden[0, :, UNITS:]], axis=1)
        else:
            for layer in range(LAYERS):
                hidden = _fused(layers[f"decoder_{layer}"], dropped(hidden) if layer else hidden)
            outputs["channel"], summary = tf.transpose(layers["channel"](hidden), (1, 0, 2)), hidden[-1]
    if "position" in layers:
        for layer in range(len(_POSITION_UNITS)):
            summary = layers[f"position_{layer}"](summary)
        outputs["position"] = layers["position"](summary)
    return outputs


def _fused(lstm: keras.Layer, inputs: Any) -> Any:
    """BlockLSTMV2 would take Keras's order of gates, but TensorFlow 2.22 gets its gradient wrong."""

    def reordered(weights: Any) -> Any:
        admit, forget, candidate, emit = tf.split(weights, 4, axis=-1)
        return tf.concat([admit, candidate, forget, emit], axis=-1)

    cell, unused = lstm.cell, tf.zeros(UNITS)
    start = tf.zeros((tf.shape(inputs)[1], UNITS))
    return tf.raw_ops.BlockLSTM(
        seq_len_max=tf.constant(inputs.shape[0], tf.int64),
        x=inputs,
        cs_prev=start,
        h_prev=start,
        w=reordered(tf.concat([cell.kernel, cell.recurrent_kernel], axis=0)),
        wci=unused,
        wcf=unused,
        wco=unused,
        b=reordered(cell.bias),
        forget_bias=0.0,
        cell_clip=-1.0,
    ).h
