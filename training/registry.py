"""The front ends and networks that can be trained. This is the only way from `train` to the paper's experiments.

Classes are given by name, so that only those in use are imported. `wavefix train` offers the keys as its choices.
"""

from typing import Literal, NamedTuple

from firmware_bridge.errors import WavefixError

DEFAULT_FRONT_END, DEFAULT_NETWORK = "csi", "dense"
FRONT_END_FOR_BOARDS = "tags"  # replaces the default when several boards heard a tag


class ExampleKind(NamedTuple):
    source: str  # an `ExampleSource` class
    epochs: int = 18  # the default, for a small site
    format_version: Literal[2, 3] = 2  # the oldest model format that has this front end


class NetworkKind(NamedTuple):
    trainer: str  # makes a `Trainer` from an example source, a grid and a random generator
    only_front_end: str | None = None
    gives_floor: bool = True
    most_novelty: float | None = None  # replaces the calibrated threshold for `unfamiliar`
    warning: str | None = None  # printed after training


EXAMPLES = {
    "csi": ExampleKind("training.examples.csi:CsiExamples"),
    "tags": ExampleKind("training.examples.tags:TagsExamples"),
    "blind": ExampleKind("training.paper.blind_examples:BlindExamples"),
    # `pair` learns every fade of every point, which takes longer than learning a smooth map.
    "pair": ExampleKind("training.paper.pair_examples:PairExamples", epochs=54, format_version=3),
}
NETWORKS = {
    "dense": NetworkKind("training.network:dense_trainer"),
    "lstm": NetworkKind("training.paper.lstm_trainer:multi_task", "blind", gives_floor=False),
    # Without a channel head there is no novelty score, so no fix is `unfamiliar`.
    "lstm-position": NetworkKind(
        "training.paper.lstm_trainer:position_only", "blind", gives_floor=False, most_novelty=1e9
    ),
    "lstm-channel": NetworkKind(
        "training.paper.lstm_trainer:channel_only",
        "blind",
        gives_floor=False,
        most_novelty=-1e9,
        warning="This network only cleans channels. Every fix is the middle of the floor, and `unfamiliar`.",
    ),
}


def choose_front_end(network: str, asked: str | None) -> str:
    needed = NETWORKS[network].only_front_end
    if needed and asked not in (None, needed):
        raise WavefixError(
            f"--network {network} reads only one kind of input, so it needs --frontend {needed}."
        )
    return asked or needed or DEFAULT_FRONT_END
