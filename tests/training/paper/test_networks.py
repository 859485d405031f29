import numpy as np
import pytest

from converter.tensorflow_import import keras, tf
from training.paper import ipos
from training.paper.fitting import History, fit
from training.paper.loss import joint_loss
from training.paper.network import build, run_fused

ROOTS = np.random.default_rng(0).normal(size=(3, 4, 4)).astype(np.float32)


@pytest.mark.parametrize(
    ("name", "heads"),
    [("lstm", {"channel", "position"}), ("lstm-position", {"position"}), ("dense", {"position"})],
)
def test_the_fused_network_has_the_answers_and_gradients_of_keras(name, heads):
    model, sides = build(name, 4, 0), []
    for run in (model, lambda roots: run_fused(model, roots)):
        with tf.GradientTape() as tape:
            outputs = run(tf.constant(ROOTS))
            loss = sum(tf.reduce_sum(tf.square(each - 1)) for each in outputs.values())
        assert set(outputs) == heads
        sides.append(tf.nest.flatten([outputs, tape.gradient(loss, model.trainable_variables)]))
    for stock, fused in zip(*sides, strict=True):
        assert np.abs(stock - fused).max() <= 1e-4 * np.abs(stock).max()


def test_the_multi_task_network_has_the_papers_layers_and_loss():
    def lstm(inputs):
        return 4 * 32 * (inputs + 32 + 1)

    model = build("lstm", 4, 0)
    recurrent = 2 * lstm(4) + 6 * lstm(64) + lstm(64) + 3 * lstm(32)
    assert model.count_params() == recurrent + 33 * 4 + 33 * 128 + 129 * 64 + 65 * 2
    outputs = run_fused(model, ROOTS)
    swapped = np.array(outputs["channel"])[..., [2, 3, 0, 1]]
    batch = {"roots": ROOTS, "channel": swapped + 0.001, "position": outputs["position"] + 0.002}
    assert float(joint_loss(model, batch, None)) == pytest.approx(0.9 * 0.001**2 + 0.1 * 0.002**2, rel=0.01)
    assert float(joint_loss(model, batch, tf.constant(1))) > 1e-4  # dropout is on


def test_training_that_was_stopped_ends_as_if_it_had_not_been(tmp_path):
    examples = {"amplitudes": np.random.default_rng(0).normal(size=(128, 8)).astype(np.float32)}

    def trained(file, epochs):
        model = ipos.build_autoencoder(8, 0)
        settings = {"epochs": epochs, "stop_when_level": True, "seed": 0}
        history = fit(model, ipos.denoising_loss, examples, examples, tmp_path / file, **settings)
        return history.validation_losses, model.get_weights()

    trained("stopped.npz", 2)
    resumed, straight = trained("stopped.npz", 4), trained("straight.npz", 4)
    assert len(resumed[0]) == 4
    np.testing.assert_equal(resumed, straight)


def test_training_stops_once_level_and_keeps_the_best_weights(tmp_path):
    def loss(model, batch, seed):
        return tf.reduce_mean(tf.square(model(batch["x"]) - batch["y"]))

    ones = np.ones((64, 1), np.float32)
    model = keras.Sequential([keras.Input((1,)), keras.layers.Dense(1, kernel_initializer="zeros")])
    # Each step takes the answer 0.002 towards 1, so it passes the validation target in the third.
    train, validation = {"x": ones, "y": ones}, {"x": ones, "y": 0.006 * ones}
    history = fit(
        model, loss, train, validation, tmp_path / "fit.npz", epochs=50, stop_when_level=True, seed=0
    )
    assert history.steps == 3 + 5
    assert float(model(ones)[0, 0]) == pytest.approx(0.006, abs=1e-4)
    assert not History([1, 0.9, 0.8, 0.7, 0.6, 0.5, 0.4], 7, 0.0).levelled_off
