"""The front ends and networks that can be trained. This is the only way from `train` to the paper's experiments.

Classes are given by name, so that only those in use are imported. `wavefix train` offers the keys as its choices.
"""

from typing import Literal, NamedTuple

from firmware_bridge.errors import WavefixError

DEFAULT_FRONT_END, DEFAULT_NETWORK = "csi", "dense"
FRONT_END_FOR_BOARDS = "tags"  # replaces the default when several boards heard a tag
FRONT_END_FOR_LEVELS = "levels"  # replaces both when the survey holds no CSI


class ExampleKind(NamedTuple):
    source: str  # an `ExampleSource` class
    epochs: int = 18  # the default, for a small site
    cells_for_epochs: int = 1000  # a larger grid gets more epochs, in proportion
    most_cells: int = 8192  # on all floors together; a larger site gets larger cells
    false_alarms_off_map: float = (
        0.03  # the share of held-out windows that may be taken for being off the map
    )
    format_version: Literal[2, 3, 4] = 2  # the oldest model format that has this front end


class NetworkKind(NamedTuple):
    trainer: str  # makes a `Trainer` from an example source, a grid and a random generator
    only_front_end: str | None = None
    gives_floor: bool = True
    most_novelty: float | None = None  # replaces the calibrated threshold for `unfamiliar`
    warning: str | None = None  # printed after training


EXAMPLES = {
    "csi": ExampleKind("training.examples.csi:CsiExamples"),
    "tags": ExampleKind("training.examples.tags:TagsExamples"),
    "levels": ExampleKind(
        "training.examples.levels:LevelExamples",
        epochs=40,
        cells_for_epochs=8000,
        most_cells=32_768,
        false_alarms_off_map=0.01,
        format_version=4,
    ),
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


def choose_front_end(network: str, asked: str | None) -> str | None:
    """None if the survey is to decide."""
    needed = NETWORKS[network].only_front_end
    if needed and asked not in (None, needed):
        raise WavefixError(
            f"--network {network} reads only one kind of input, so it needs --frontend {needed}."
        )
    return asked or needed
