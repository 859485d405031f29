"""A batch of training examples, and the interface of a front end's source of them."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Protocol

import numpy as np

from edge.arrays import Flags, Floats, Indices
from edge.features.links import Link
from edge.inference.front_end import FrontEnd, Tensors
from training.grid import SurveyGrid
from training.survey.visits import Visits


@dataclass(frozen=True)
class Examples:
    inputs: Tensors
    xy: Floats  # [example, 2], metres
    floor: Indices  # [example]
    off_map: Flags  # [example], true for places off the surveyed floor
    targets: Tensors  # for the channel head's outputs
    weights: Tensors  # of each target value in the loss; zero where there is nothing to learn


class ExampleSource(Protocol):
    @property
    def front_end(self) -> FrontEnd: ...

    @staticmethod
    def choose_links(heard: Sequence[Link]) -> list[Link]:
        """Which of the survey's links, most heard first, the front end will use."""

    @staticmethod
    def kept_moments(link: Link) -> int:
        """How many of the link's moments, from the first, to keep of each visit."""

    def __init__(self, visits: Visits, grid: SurveyGrid, rng: np.random.Generator) -> None: ...

    def draw(self, count: int) -> Examples: ...
