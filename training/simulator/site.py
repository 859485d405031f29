"""Radio propagation on rectangular floors of equal rooms.

Every path has a fixed origin (the sender, one of its mirror images, or a piece of furniture), so a second visit
to a place finds the same channel, and nearby places find related ones.
"""

from dataclasses import dataclass
from itertools import product

import numpy as np

from edge.arrays import Complexes, Flags, Floats
from edge.model.manifest import Zone

LIGHT_M_PER_S = 299_792_458.0
CARRIER_HZ = 5.2e9
SENDER_ABOVE_RECEIVER_M = 1.5
_WAVELENGTH_M = LIGHT_M_PER_S / CARRIER_HZ
_ROOM_M, _STOREY_M = 5.0, 3.2
_REFLECTIONS = 3
_MOST_PATHS = 40  # the strongest at each place
_PLACES_PER_PASS = 256


@dataclass(frozen=True)
class Materials:
    """Each is a share of the amplitude."""

    outer_wall_reflection: float = 0.5
    partition_reflection: float = 0.3
    partition_transmission: float = 0.63
    furniture_m: float = 0.25  # the share that is scattered, as it arrives one metre on
    slab_transmission: float = 0.25


_USUAL_MATERIALS = Materials()


class SimulatedSite:
    def __init__(
        self,
        size_m: tuple[float, float],
        senders: int,
        rng: np.random.Generator,
        materials: Materials = _USUAL_MATERIALS,
        floors: int = 1,
    ) -> None:
        """senders: on each floor."""
        self.size_m = np.array(size_m)
        self.rooms = np.maximum(np.rint(self.size_m / _ROOM_M), 1).astype(int)
        self.room_m = self.size_m / self.rooms
        self._materials = materials
        ground = self._spread_out(senders, rng)
        self._furniture = rng.random((3 * self.rooms.prod(), 2)) * self.size_m
        self.senders_xy = np.vstack([ground, *(self._spread_out(senders, rng) for _ in range(1, floors))])
        self.floors, self.senders_floor = floors, np.arange(floors).repeat(senders)

    def _spread_out(self, count: int, rng: np.random.Generator) -> Floats:
        """Each next place is the candidate farthest from those already taken."""
        candidates = rng.uniform(0.05, 0.95, (400 + 10 * count, 2)) * self.size_m
        chosen = [candidates[np.argmin(candidates.sum(axis=1))]]
        while len(chosen) < count:
            chosen.append(
                candidates[np.linalg.norm(candidates[:, None] - chosen, axis=2).min(axis=1).argmax()]
            )
        return np.array(chosen)

    def zones(self) -> list[Zone]:
        corners = np.array([(0, 0), (1, 0), (1, 1), (0, 1), (0, 0)])
        return [
            Zone(
                name=f"room-{row + 1}-{column + 1}" + f"-floor-{floor}" * (self.floors > 1),
                floor=floor if self.floors > 1 else None,
                polygons=[[((corners + np.array([column, row])) * self.room_m).tolist()]],
            )
            for floor, row, column in product(range(self.floors), range(self.rooms[1]), range(self.rooms[0]))
        ]

    def channels(
        self,
        sender: int,
        xy: Floats,
        antennas: int,
        offsets_hz: Floats,
        *,
        floor: int = 0,
        reverse: bool = False,
        heading: Floats | float = 0.0,
        body_loss_db: float = 0.0,
    ) -> Complexes:
        """Amplitude gain [place, antenna, tone] to a line of antennas, half a wavelength apart, at xy [place, 2].

        What moves faces `heading` [place], in radians from the x axis, and the line runs across that direction. In
        `reverse` the line is at the sender's place, along y, and hears one antenna at xy. A body or a cart behind
        what moves weakens paths from straight behind by `body_loss_db`, and those from the sides by a quarter of it.
        """
        passes, facing = [], np.broadcast_to(np.exp(1j * heading), len(xy))[:, None]
        for start in range(0, len(xy), _PLACES_PER_PASS):
            some = xy[start : start + _PLACES_PER_PASS]
            gain, length_m, at_mover, at_sender = self._paths(
                self.senders_xy[sender], some, int(self.senders_floor[sender]) - floor
            )
            in_own_frame = at_mover / facing[start : start + _PLACES_PER_PASS]
            gain = gain * 10 ** (-body_loss_db / 20 * np.square((1 - in_own_frame.real) / 2))
            at_antennas = (
                np.pi * (at_sender if reverse else in_own_frame).imag[:, None] * np.arange(antennas)[:, None]
            )
            weights = gain[:, None] * np.exp(
                1j * (at_antennas - 2 * np.pi * length_m[:, None] / _WAVELENGTH_M)
            )
            turn = (-2 * np.pi / LIGHT_M_PER_S * length_m[..., None] * offsets_hz).astype(np.float32)
            passes.append(weights.astype(np.complex64) @ (np.cos(turn) + np.complex64(1j) * np.sin(turn)))
        return np.concatenate(passes)

    def _paths(
        self, sender: Floats, xy: Floats, floors_up: int
    ) -> tuple[Floats, Floats, Complexes, Complexes]:
        """Each [place, path]: gain, length, and the direction as x + iy in which it leaves the place and the sender."""
        origins, gains, lead_m, mirrored = self._origins(sender, xy)
        offset = origins - xy[:, None]
        last_leg_m = np.sqrt(
            np.sum(offset**2, axis=2) + (SENDER_ABOVE_RECEIVER_M + floors_up * _STOREY_M) ** 2
        )
        gain = (
            gains * self._through_partitions(origins, xy[:, None]) * _WAVELENGTH_M / (4 * np.pi * last_leg_m)
        )
        gain *= self._materials.slab_transmission ** abs(floors_up)
        direction = offset / last_leg_m[..., None]
        at_sender, images = direction.copy(), len(mirrored)
        at_sender[:, :images] *= np.where(mirrored, 1, -1)
        at_sender[:, images:] = (origins[images:] - sender) / lead_m[images:, None]
        kept = np.arange(len(xy))[:, None], np.argsort(-np.abs(gain), axis=1)[:, :_MOST_PATHS]
        return gain[kept], (lead_m + last_leg_m)[kept], direction[kept] @ [1, 1j], at_sender[kept] @ [1, 1j]

    def _origins(self, sender: Floats, xy: Floats) -> tuple[Floats, Floats, Floats, Flags]:
        """Where paths seem to start [path, 2], their gain there [place, path], and the way already gone [path].

        The sender's images come before the furniture; last is along which axes each is mirrored [image, 2].
        """
        made_of = self._materials
        origins, gains, mirrored = [], [], []
        # Unfolded at the outer walls, the floor repeats; a reflected path is a straight line to a mirror image.
        # `_through_partitions` will take each wall on that line for a partition, which is undone here.
        bounce = -made_of.outer_wall_reflection / made_of.partition_transmission
        for copy in product(range(-_REFLECTIONS, _REFLECTIONS + 1), repeat=2):
            if (bounces := abs(copy[0]) + abs(copy[1])) <= _REFLECTIONS:
                origins.append(
                    np.multiply(copy, self.size_m) + np.where(np.mod(copy, 2), self.size_m - sender, sender)
                )
                gains.append(np.full(len(xy), bounce**bounces))
                mirrored.append(np.mod(copy, 2) == 1)
        for axis in range(2):
            for wall_m in np.arange(1, self.rooms[axis]) * self.room_m[axis]:
                origins.append(np.where(np.arange(2) == axis, 2 * wall_m - sender, sender))
                mirrored.append(np.arange(2) == axis)
                same_side = (xy[:, axis] < wall_m) == (sender[axis] < wall_m)
                gains.append(same_side * -made_of.partition_reflection / made_of.partition_transmission)
        lead_m = np.sqrt(np.sum((self._furniture - sender) ** 2, axis=1) + SENDER_ABOVE_RECEIVER_M**2)
        scattered = made_of.furniture_m / lead_m * self._through_partitions(self._furniture, sender)
        return (
            np.vstack([origins, self._furniture]),
            np.hstack([np.transpose(gains), np.broadcast_to(scattered, (len(xy), len(scattered)))]),
            np.concatenate([np.zeros(len(origins)), lead_m]),
            np.array(mirrored),
        )

    def _through_partitions(self, start: Floats, end: Floats) -> Floats:
        crossed = np.abs(np.floor(start / self.room_m) - np.floor(end / self.room_m)).sum(axis=-1)
        return self._materials.partition_transmission**crossed
