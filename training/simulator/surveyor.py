"""Surveying a simulated site, into a folder that `train` and `evaluate` take as it is."""

import csv
import json
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, Literal

import numpy as np

from edge.arrays import Floats
from firmware_bridge.devices.intel5300 import SUBCARRIERS_40_MHZ
from firmware_bridge.errors import WavefixError
from firmware_bridge.generic import write_generic
from firmware_bridge.iq.sigmf_files import write_sigmf
from firmware_bridge.packets import Layout
from training.simulator.card import PACKETS_PER_S, Card
from training.simulator.intel5300_bytes import intel5300_bytes
from training.simulator.sdr import Sdr
from training.simulator.site import CARRIER_HZ, Site

MAX_POINTS = 20_000
_WALK_M_PER_S, _LONGEST_WALK_S = 1.0, 120
_SWAY_M, _PACKETS_PER_SPOT = 0.03, 3  # whoever holds the receiver does not hold it quite still
_HT40_SUBCARRIERS = (*range(-58, -1), *range(2, 59))
_SUBCARRIERS = {"intel5300": SUBCARRIERS_40_MHZ}
_SUFFIXES = {"npz": ".npz", "intel5300": ".dat", "sigmf": ".sigmf-meta"}

Track = Callable[[Sequence[Any]], Iterable[Any]]


@dataclass(frozen=True)
class Plan:
    size_m: tuple[float, float] = (15.0, 10.0)
    senders: int = 4
    antennas: int = 3
    spacing_m: float = 1.0
    test_points: int = 40
    packets: int = 20  # per sender and point
    format: Literal["npz", "intel5300", "sigmf"] = "npz"
    seed: int = 0


def simulate_survey(folder: Path, plan: Plan, track: Track = iter) -> Path:
    """Write a survey whole, or not at all; returns its CSV. `track` wraps the long loop, to show progress."""
    if folder.exists() and (not folder.is_dir() or any(folder.iterdir())):
        raise WavefixError(f"{folder}: already exists. Name a new or empty folder.")
    if np.prod(np.rint(np.array(plan.size_m) / plan.spacing_m)) + plan.test_points > MAX_POINTS:
        raise WavefixError(f"that would be over {MAX_POINTS} points. Use a wider spacing or a smaller floor.")
    try:
        folder.mkdir(parents=True, exist_ok=True)
        with TemporaryDirectory(dir=folder) as scratch:
            _write_survey(Path(scratch), plan, track)
            for made in list(Path(scratch).iterdir()):
                made.rename(folder / made.name)
    except OSError as error:
        raise WavefixError(f"{folder}: cannot be written: {error.strerror}.") from error
    return folder / "survey.csv"


def _write_survey(folder: Path, plan: Plan, track: Track) -> None:
    rng = np.random.default_rng(plan.seed)
    site = Site(plan.size_m, plan.senders, rng)
    card = Card(site, Layout(plan.antennas, 1, _SUBCARRIERS.get(plan.format, _HT40_SUBCARRIERS)), rng)

    def record(name: str, xy: Floats) -> str:
        path = folder / f"{name}{_SUFFIXES[plan.format]}"
        path.parent.mkdir(exist_ok=True)
        if plan.format == "sigmf":
            sdr = Sdr(site, rng)
            write_sigmf(path, sdr.record(xy), sdr.waveform.assumed_rate_hz, CARRIER_HZ)
        elif plan.format == "intel5300":
            path.write_bytes(intel5300_bytes(card.record(xy), rng))
        else:
            with path.open("wb") as file:
                write_generic(file, card.record(xy))
        return path.relative_to(folder).as_posix()

    counts = np.maximum(np.rint(site.size_m / plan.spacing_m), 1).astype(int)
    grid = (np.indices(counts).reshape(2, -1).T + 0.5) * site.size_m / counts
    rows: list[Sequence[object]] = [("file", "x", "y", "split", "path")]
    for index, xy in enumerate(track(list(grid.round(3)))):
        spots = xy + rng.uniform(-_SWAY_M, _SWAY_M, (-(-plan.packets // _PACKETS_PER_SPOT), 2))
        rows.append(
            (
                record(f"train/{index:04}", spots.repeat(_PACKETS_PER_SPOT, axis=0)[: plan.packets]),
                *xy,
                "train",
                "",
            )
        )
    card.start_new_day()
    for index, xy in enumerate(rng.uniform(grid[0], grid[-1], (plan.test_points, 2)).round(3)):
        rows.append((record(f"test/{index:04}", np.tile(xy, (plan.packets, 1))), *xy, "test", ""))
    time_s, path = _walk_through_rooms(site, rng)
    rows.append((record("walk", path), "", "", "test", "walk.csv"))
    _write_csv(
        folder / "walk.csv", [("time_s", "x", "y"), *np.column_stack([time_s, path]).round(3).tolist()]
    )
    _write_csv(folder / "survey.csv", rows)
    features = [
        {
            "type": "Feature",
            "properties": {"name": zone.name},
            "geometry": {"type": "Polygon", "coordinates": zone.polygons[0]},
        }
        for zone in site.zones()
    ]
    (folder / "zones.geojson").write_text(json.dumps({"type": "FeatureCollection", "features": features}))


def _walk_through_rooms(site: Site, rng: np.random.Generator) -> tuple[Floats, Floats]:
    """Time [round] and position [round, 2]: along each row of rooms and back along the next."""
    columns, rows = site.rooms
    rooms = [(column, row) for row in range(rows) for column in range(columns)[:: -1 if row % 2 else 1]]
    corners = (np.array([rooms[0], *rooms]) + rng.uniform(0.25, 0.75, (len(rooms) + 1, 2))) * site.room_m
    reached_s = np.cumsum([0, *np.linalg.norm(np.diff(corners, axis=0), axis=1)]) / _WALK_M_PER_S
    time_s = np.arange(0, np.clip(reached_s[-1], 2, _LONGEST_WALK_S), 1 / PACKETS_PER_S)
    return time_s, np.column_stack([np.interp(time_s, reached_s, axis) for axis in corners.T])


def _write_csv(path: Path, rows: Iterable[Sequence[object]]) -> None:
    with path.open("w", newline="") as file:
        csv.writer(file, lineterminator="\n").writerows(rows)
