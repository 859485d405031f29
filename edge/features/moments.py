"""Sums and a count per link."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from edge.arrays import Flags, Floats, Indices


@dataclass(slots=True)
class Moments:
    """Each link's packet count and summed moments. They add and scale, so a fading window is cheap.

    count: [..., link], packets, fractional once faded.
    sums: [..., link, moment]; a link with fewer moments than the widest is padded with zeros.
    """

    count: Floats
    sums: Floats

    def __add__(self, other: Self) -> "Moments":
        return Moments(self.count + other.count, self.sums + other.sums)

    def __getitem__(
        self, windows: int | slice | list[int] | Indices | Flags | tuple[slice, int]
    ) -> "Moments":
        return Moments(self.count[windows], self.sums[windows])

    def weighted(self, weight: Floats) -> "Moments":
        """weight: [..., link]"""
        return Moments(self.count * weight, self.sums * weight[..., None])

    @property
    def heard(self) -> Flags:
        return self.count > 0

    @property
    def means(self) -> Floats:
        """[..., link, moment], zero for a link that was not heard."""
        return self.sums / np.maximum(self.count, np.float32(1e-30))[..., None]
