"""Each of the paper's methods, trained on one scenario."""

from collections.abc import Callable
from functools import cached_property, partial

import numpy as np
from sklearn.metrics.pairwise import euclidean_distances
from sklearn.neighbors import KNeighborsRegressor

from converter.tensorflow_import import keras, tf
from edge.arrays import Complexes, Floats
from edge.inference.front_end import Tensors
from edge.paper.blind import as_sequence, decode, encode, from_sequence
from edge.separation.roots import fourth_root
from training.paper import ipos
from training.paper.fitting import History, Loss, fit
from training.paper.loss import PositionScale, joint_loss
from training.paper.network import build, run_fused
from training.paper.study.blocks import Blocks
from training.paper.study.plan import FULL_EPOCHS, Plan
from training.paper.study.scenario import Scenario
from training.paper.study.workspace import Workspace

Locate = Callable[[Complexes], Floats]  # sorted roots [block, 2, subcarrier] to metres [block, 2]

_NEIGHBOUR_COUNTS = (1, 3, 5, 10, 20, 50)
_SMALL_NETWORK_EPOCHS = 10  # for each of an LSTM's, which costs far more


class TrainedNetwork:
    def __init__(self, model: keras.Model, scale: PositionScale) -> None:
        self._scale = scale
        roots = tf.TensorSpec(model.input_shape)
        self.run = tf.function(lambda values: run_fused(model, values), [roots], autograph=False)

    def locate(self, roots: Complexes) -> Floats:
        return self._scale.to_metres(np.array(self.run(as_sequence(encode(roots)))["position"]))

    def channels(self, roots: Complexes) -> Complexes:
        """H and G [block, 2, subcarrier]."""
        return fourth_root(decode(from_sequence(np.array(self.run(as_sequence(encode(roots)))["channel"]))))


class Methods:
    """`histories` holds the training of every network that has been asked for."""

    def __init__(
        self, scenario: Scenario, plan: Plan, work: Workspace, report: Callable[[str], None]
    ) -> None:
        self._scenario, self._plan, self._work, self._report = scenario, plan, work, report
        self._scale = PositionScale.of(scenario.splits["train"].xy)
        self.train = Blocks(scenario, "train", plan.train_blocks, None, plan.seed)
        self._validation = Blocks(scenario, "validation", plan.validation_blocks, None, plan.seed)
        self.histories: dict[str, History] = {}

    @cached_property
    def _roots(self) -> tuple[Complexes, Complexes]:
        roots = self._work.once(
            "roots", lambda: {"train": self.train.roots(), "validation": self._validation.roots()}
        )
        return roots["train"], roots["validation"]

    def network(self, name: str) -> TrainedNetwork:
        train, validation = (
            {
                "roots": as_sequence(encode(roots)),
                "channel": as_sequence(encode(blocks.measurements.channels**4)),
                "position": self._scale.to_output(blocks.xy),
            }
            for roots, blocks in zip(self._roots, (self.train, self._validation), strict=True)
        )
        model = build(name, self._scenario.subcarriers, self._plan.seed)
        self._fit(name, model, joint_loss, train, validation)
        return TrainedNetwork(model, self._scale)

    def neighbours(self) -> Locate:
        train, validation = map(encode, self._roots)
        counts = [count for count in _NEIGHBOUR_COUNTS if count <= len(train)]
        choices = [
            KNeighborsRegressor(count, weights="distance").fit(train, self.train.xy) for count in counts
        ]
        fitted = min(choices, key=lambda each: self._validation_error_m(each.predict(validation)))
        return lambda roots: fitted.predict(encode(roots))

    def ipos(self) -> Locate:
        train, validation = map(ipos.clean, self._roots)
        kept = ipos.typical(train, self.train.xy)
        model = ipos.build_autoencoder(train.shape[1], self._plan.seed)
        self._fit("ipos", model, ipos.denoising_loss, {"amplitudes": train[kept]}, {"amplitudes": validation})

        def codes(amplitudes: Floats) -> Floats:
            return np.array(model(amplitudes)["code"])

        known, known_xy = codes(train[kept]), self.train.xy[kept]
        distances = partial(euclidean_distances, Y=known, squared=True)
        validated = partial(ipos.rbf_positions, distances(codes(validation)), known_xy)
        widths = (ipos.RBF_WIDTHS * known.var(axis=0).sum()).tolist()
        width = min(widths, key=lambda each: self._validation_error_m(validated(each)))
        return lambda roots: ipos.rbf_positions(distances(codes(ipos.clean(roots))), known_xy, width)

    def _validation_error_m(self, xy: Floats) -> float:
        return np.linalg.norm(xy - self._validation.xy, axis=1).mean()

    def _fit(self, name: str, model: keras.Model, loss: Loss, train: Tensors, validation: Tensors) -> None:
        plan, title = self._plan, f"{self._scenario.name}, {self._scenario.taps} taps, {name}"
        epochs = (
            plan.epochs if name.startswith("lstm") else min(FULL_EPOCHS, _SMALL_NETWORK_EPOCHS * plan.epochs)
        )
        self._report(title)
        self.histories[name] = fit(
            model,
            loss,
            train,
            validation,
            self._work.path(name),
            epochs=epochs,
            stop_when_level=plan.stop_when_level,
            seed=plan.seed,
            on_epoch=lambda now: self._report(
                f"{title}: step {now.steps}, loss {now.validation_losses[-1]:.4f}"
            ),
        )
