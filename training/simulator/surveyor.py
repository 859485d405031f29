"""Surveying a simulated site, into a folder that `train` and `evaluate` take as it is."""

import csv
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from itertools import product
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, Literal

import numpy as np

from edge.arrays import Floats
from firmware_bridge.devices.intel5300 import SUBCARRIERS_40_MHZ
from firmware_bridge.errors import WavefixError
from firmware_bridge.generic import write_generic
from firmware_bridge.iq.sigmf_files import write_sigmf
from firmware_bridge.packets import Layout, Packets
from training.simulator.card import PACKETS_PER_S, Card, sender_address
from training.simulator.intel5300_bytes import intel5300_bytes
from training.simulator.paths import heading_along, lanes, stops_in_rooms, walk_along
from training.simulator.sdr import Sdr
from training.simulator.site import CARRIER_HZ, SimulatedSite
from training.survey.site import geojson_of

MAX_POINTS = 20_000
TAG_ADDRESS = "02:00:00:01:00:01"
_CLOCKS_APART_S = 100.0  # from one board to the next
_LONGEST_WALK_S = 120
_SWAY_M, _PACKETS_PER_SPOT = 0.03, 3  # whoever holds the receiver does not hold it quite still
_HT40_SUBCARRIERS = (*range(-58, -1), *range(2, 59))
_SUBCARRIERS = {"intel5300": SUBCARRIERS_40_MHZ}
_SUFFIXES = {"npz": ".npz", "intel5300": ".dat", "sigmf": ".sigmf-meta"}

Track = Callable[[Sequence[Any]], Iterable[Any]]


@dataclass(frozen=True)
class SimulationPlan:
    size_m: tuple[float, float] = (15.0, 10.0)
    senders: int = 4
    antennas: int = 3
    spacing_m: float = 1.0
    test_points: int = 40
    packets: int = 20  # per sender and point
    format: Literal["npz", "intel5300", "sigmf"] = "npz"
    seed: int = 0
    floors: int = 1
    boards: bool = False  # in the places of the senders, hearing a tag
    test_power_db: float = 0.0  # of what is sent on the day of the test, beside the survey's
    turning: bool = False  # walks face where they go, and test points face any way
    walked: bool = False  # the survey is two walks, along and across each floor, in place of still points
    body_loss_db: float = 0.0  # of paths from behind


def simulate_survey(folder: Path, plan: SimulationPlan, track: Track = iter) -> Path:
    """Write a survey whole, or not at all; returns its CSV. `track` wraps the long loop, to show progress."""
    if folder.exists() and (not folder.is_dir() or any(folder.iterdir())):
        raise WavefixError(f"{folder}: already exists. Name a new or empty folder.")
    points_per_floor = np.prod(np.rint(np.array(plan.size_m) / plan.spacing_m)) + plan.test_points
    if plan.floors * points_per_floor > MAX_POINTS:
        raise WavefixError(f"that would be over {MAX_POINTS} points. Use a wider spacing or a smaller floor.")
    if plan.format == "sigmf" and (
        plan.floors > 1 or plan.boards or plan.test_power_db or plan.turning or plan.body_loss_db
    ):
        raise WavefixError(
            "--format sigmf simulates one radio on one floor, at one power and heading. Use another format."
        )
    try:
        folder.mkdir(parents=True, exist_ok=True)
        with TemporaryDirectory(dir=folder) as scratch:
            _Surveyor(Path(scratch), plan).survey(track)
            for made in list(Path(scratch).iterdir()):
                made.rename(folder / made.name)
    except OSError as error:
        raise WavefixError(f"{folder}: cannot be written: {error.strerror}.") from error
    return folder / "survey.csv"


def build(plan: SimulationPlan) -> tuple[SimulatedSite, Card, np.random.Generator]:
    """The same plan gives the same building and the same card."""
    rng = np.random.default_rng(plan.seed)
    site = SimulatedSite(plan.size_m, plan.senders, rng, floors=plan.floors)
    layout = Layout(plan.antennas, 1, _SUBCARRIERS.get(plan.format, _HT40_SUBCARRIERS))
    card = Card(site, layout, rng, reverse=plan.boards)
    card.body_loss_db = plan.body_loss_db
    return site, card, rng


def board_name(board: int) -> str:
    return f"board-{board + 1}"


def heard_by(board: int, packets: Packets) -> Packets:
    """One board's share of what a card records in reverse, as packets from the tag."""
    own = packets[packets.sender == sender_address(board)]
    return replace(own, sender=np.full(len(own), TAG_ADDRESS))


class _Surveyor:
    def __init__(self, folder: Path, plan: SimulationPlan) -> None:
        self._folder, self._plan = folder, plan
        self._site, self._card, self._rng = build(plan)
        self._rows: list[dict[str, object]] = []

    def survey(self, track: Track) -> None:
        plan, rng, site, card = self._plan, self._rng, self._site, self._card
        counts = np.maximum(np.rint(site.size_m / plan.spacing_m), 1).astype(int)
        grid = (np.indices(counts).reshape(2, -1).T + 0.5) * site.size_m / counts
        if plan.walked:
            self._walk_through(grid.reshape(*counts, 2), track)
        else:
            self._stand_at(grid.round(3), track)
        card.start_new_day()
        card.sent_dbm += plan.test_power_db
        test_xy = rng.uniform(grid[0], grid[-1], (plan.floors * plan.test_points, 2)).round(3)
        for index, xy in enumerate(test_xy):
            card.floor, spots = index // plan.test_points, np.tile(xy, (plan.packets, 1))
            self._record(f"test/{index:04}", spots, {"x": xy[0], "y": xy[1], "split": "test"})
        for card.floor in range(plan.floors):
            walk = walk_along(stops_in_rooms(site, rng), _LONGEST_WALK_S)
            self._record(f"walk-floor-{card.floor}" if card.floor else "walk", walk, {"split": "test"})
        columns = (
            ["file", "x", "y", "split", "path"] + ["floor"] * (plan.floors > 1) + ["receiver"] * plan.boards
        )
        rows = [[row.get(name, "") for name in columns] for row in self._rows]
        _write_csv(self._folder / "survey.csv", [columns, *rows])
        (self._folder / "zones.geojson").write_bytes(geojson_of(site.zones()))

    def _stand_at(self, points: Floats, track: Track) -> None:
        plan = self._plan
        for index, (self._card.floor, xy) in enumerate(track(list(product(range(plan.floors), points)))):
            spots = xy + self._rng.uniform(-_SWAY_M, _SWAY_M, (-(-plan.packets // _PACKETS_PER_SPOT), 2))
            spots = spots.repeat(_PACKETS_PER_SPOT, axis=0)[: plan.packets]
            self._record(f"train/{index:04}", spots, {"x": xy[0], "y": xy[1], "split": "train"})

    def _walk_through(self, grid: Floats, track: Track) -> None:
        """grid: [column, row, 2]"""
        walks = list(product(range(self._plan.floors), [lanes(grid), lanes(grid.swapaxes(0, 1))]))
        for index, (self._card.floor, xy) in enumerate(track(walks)):
            self._record(f"train/{index:04}", xy, {"split": "train"})

    def _record(self, name: str, xy: Floats, row: dict[str, object]) -> None:
        """Write what is heard at xy [round, 2], in one file or in one for each board."""
        if self._plan.format == "sigmf":
            sdr = Sdr(self._site, self._rng)
            write_sigmf(
                self._add_row(name, xy, row), sdr.record(xy), sdr.waveform.assumed_rate_hz, CARRIER_HZ
            )
        elif not self._plan.boards:
            self._write(self._add_row(name, xy, row), self._card.record(xy, self._heading(xy, row)))
        else:
            packets = self._card.record(xy, self._heading(xy, row))
            for board in range(len(self._site.senders_xy)):
                if len(heard := heard_by(board, packets)):
                    ahead_s = board % 40 * _CLOCKS_APART_S  # an Intel 5300's clock wraps after 4,295 s
                    receiver = board_name(board)
                    path = self._add_row(f"{name}-{receiver}", xy, row | {"receiver": receiver}, ahead_s)
                    self._write(path, replace(heard, time_s=heard.time_s + ahead_s))

    def _heading(self, xy: Floats, row: dict[str, object]) -> Floats | float:
        if not self._plan.turning or ("x" in row and row["split"] == "train"):
            return 0.0
        return self._rng.uniform(0, 2 * np.pi) if "x" in row else heading_along(xy)

    def _add_row(self, name: str, xy: Floats, row: dict[str, object], ahead_s: float = 0.0) -> Path:
        """Returns where to write the capture. A row without x and y gets a path, on a clock that is `ahead_s`."""
        (self._folder / name).parent.mkdir(exist_ok=True)
        file = name + _SUFFIXES[self._plan.format]
        self._rows.append(row := row | {"file": file, "floor": self._card.floor})
        if "x" not in row:
            row["path"] = f"{name}.csv"
            waypoints = np.column_stack([ahead_s + np.arange(len(xy)) / PACKETS_PER_S, xy]).round(3).tolist()
            _write_csv(self._folder / f"{name}.csv", [("time_s", "x", "y"), *waypoints])
        return self._folder / file

    def _write(self, path: Path, packets: Packets) -> None:
        with path.open("wb") as file:
            if self._plan.format == "intel5300":
                file.write(intel5300_bytes(packets, self._rng))
            else:
                write_generic(file, packets)


def _write_csv(path: Path, rows: Iterable[Sequence[object]]) -> None:
    with path.open("w", newline="") as file:
        csv.writer(file, lineterminator="\n").writerows(rows)
