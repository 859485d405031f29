"""The default model's errors on every survey in a folder, and on one of them under faults.

Run as `python -m benchmarks.accuracy [--surveys FOLDER] [--sites FOLDER] [--models FOLDER] [NAME...]`. It reads
test rows, so it is for reporting: choose between methods by the held-out error that `train` prints.
"""

import argparse
import csv
import json
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from benchmarks.commands import train, wavefix
from benchmarks.tables import print_header, print_row
from edge.loading import load_model
from edge.model.file import Model
from edge.pipeline import Pipeline
from firmware_bridge.capture import Capture
from firmware_bridge.packets import Packets
from training.survey.survey import Recording, read_survey

Fault = Callable[[Packets], Packets]


def _print_result(name: str, result: dict) -> None:
    baselines = [
        f"{result['baselines'][key]['mean_m']:.2f}" for key in ("centre", "knn_level", "knn_amplitude")
    ]
    channel = result["channel"]
    print_row(
        f"{name} ({result['fixes']})",
        *baselines,
        f"**{result['mean_m']:.3f}** / {result['median_m']:.2f} / {result['p90_m']:.2f}",
        f"{result['mean_radius_m']:.2f} m, {result['radius_holds']:.1%}",
        f"{result['quality']['unfamiliar']:.0%}",
        f"{channel['input_error']:.2f} to {channel['head_error']:.2f}" if channel else "",
    )


def _write_survey(path: Path, rows: list[tuple[object, ...]]) -> Path:
    with path.open("w", newline="") as file:
        csv.writer(file).writerows([("file", "x", "y", "split", "path", "session"), *rows])
    return path


def _under(model: Model, recordings: list[Recording], fault: Fault) -> list[str]:
    outcomes = []
    for recording in recordings:
        pipeline = Pipeline(model, track=False)
        fixes = [
            fix for batch in Capture(recording.file) for fix in pipeline.add(list(map(fault, batch))).fixes
        ]
        for fix in fixes + pipeline.add([], flush=True).fixes:
            error_m = float(np.linalg.norm(np.subtract((fix.x_m, fix.y_m), recording.place)))
            outcomes.append(
                (error_m, fix.quality == "unfamiliar", fix.quality == "good" and error_m > fix.radius_m)
            )
    error_m, unfamiliar, misleading = np.mean(outcomes, axis=0)
    return [f"{error_m:.2f}", f"{unfamiliar:.0%}", f"{misleading:.0%}"]


def _faults(senders: list[str]) -> dict[str, Fault]:
    rng = np.random.default_rng(0)
    next_sender = dict(zip(senders, np.roll(senders, -1), strict=True))

    def new_phases(packets: Packets) -> Packets:
        turns = np.exp(2j * np.pi * rng.random((packets.layout.rx, 1, 1))).astype(np.complex64)
        return replace(packets, csi=packets.csi * turns)

    return {
        "none": lambda packets: packets,
        **{f"{name} silent": lambda packets, name=name: packets[packets.sender != name] for name in senders},
        **{
            f"levels {db:+} dB": lambda packets, db=db: replace(packets, rssi_dbm=packets.rssi_dbm + db)
            for db in (-4, 4)
        },
        "new antenna phases": new_phases,
        "antennas reversed": lambda packets: replace(packets, csi=packets.csi[:, ::-1]),
        "senders renamed in rotation": lambda packets: replace(
            packets, sender=np.array([next_sender[name] for name in packets.sender])
        ),
    }


def _walk_and_faults(folder: Path, model_file: Path, scratch: Path) -> None:
    survey, model = read_survey(folder / "survey.csv"), load_model(model_file)
    surveyed = [(each.file, *each.place, "train", "") for each in survey.train]
    walk = _write_survey(
        scratch / "walk.csv", [*surveyed, (folder / "walk.npz", "", "", "test", folder / "walk.csv")]
    )
    result = json.loads(wavefix("evaluate", model_file, walk, "--json").output)
    _print_result(f"{folder.name}, walk", result)
    for turning in folder.parents[1].glob(f"sites/{folder.name}-turning/survey.csv"):
        _print_result(
            f"{folder.name}, turning", json.loads(wavefix("evaluate", model_file, turning, "--json").output)
        )
    print(
        f"\nZone changes: {result['moving']['zone_changes']}, real {result['moving']['true_zone_changes']}.\n"
    )
    print_header(["Fault"], "Mean error, m", "Unfamiliar", "Good, yet outside its radius")
    for name, fault in _faults([link.sender for link in model.manifest.links]).items():
        print_row(name, *_under(model, survey.test, fault))
    for room in sorted({each.zone for each in survey.train}):
        rest = [row for row, each in zip(surveyed, survey.train, strict=True) if each.zone != room]
        train(_write_survey(scratch / "rest.csv", rest), scratch / "rest", folder / "zones.geojson")
        there = [each for each in survey.recordings if each.zone == room]
        print_row(f"in {room}, trained without it", *_under(load_model(scratch / "rest"), there, lambda p: p))


def _upkeep(folder: Path, scratch: Path) -> None:
    """What one more day does for a survey of a few days. All come from the training rows."""
    survey = read_survey(folder / "survey.csv")
    days = list(dict.fromkeys(each.session for each in survey.train))
    print()
    print_header([f"{folder.name}, trained on"], "Mean error, m", "p90", "Unfamiliar")
    for chosen in (days[:1], [days[0], days[-1]], days[:3], [*days[:3], days[-1]]):
        rows = [
            (each.file, *each.place, "train", "", each.session)
            for each in survey.train
            if each.session in chosen
        ]
        train(_write_survey(scratch / "days.csv", rows), scratch / "days", folder / "zones.geojson")
        result = json.loads(wavefix("evaluate", scratch / "days", survey.path, "--json").output)
        errors = (f"{result[name]:.2f}" for name in ("mean_m", "p90_m"))
        print_row(", ".join(chosen), *errors, f"{result['quality']['unfamiliar']:.0%}")


def _levels_alone(tables: dict[str, Path], models: Path) -> None:
    print()
    print_header(
        ["Levels alone (fixes)"],
        "Centre",
        "5-NN, level",
        "5-NN, Sørensen",
        "wavefix: mean / median / p90",
        "Floor right",
        "Radius, holds",
        "Degraded, unfamiliar",
        "Training: processor time, memory",
    )
    for name, table in tables.items():
        training = wavefix("train", table, "-o", model := models / f"{name}.wavefix")
        result = json.loads(wavefix("evaluate", model, table, "--json").output)
        print_row(
            f"{name} ({result['fixes']})",
            *(f"{result['baselines'][key]['mean_m']:.2f}" for key in ("centre", "knn_level", "knn_sorensen")),
            f"**{result['mean_m']:.2f}** / {result['median_m']:.2f} / {result['p90_m']:.2f}",
            f"{result['floor_right']:.1%}" if result["floor_right"] is not None else "",
            f"{result['mean_radius_m']:.1f} m, {result['radius_holds']:.0%}",
            f"{result['quality']['degraded']:.0%}, {result['quality']['unfamiliar']:.0%}",
            f"{training.processor_s:.0f} s, {training.peak_mib / 1024:.1f} GiB",
        )


def _level_tables(sites: Path, names: list[str]) -> dict[str, Path]:
    tables = {path.name.partition(".")[0]: path for path in sorted(sites.glob("fingerprints/*.csv.gz"))}
    tables |= {path.parent.name: path for path in sites.glob("ble-office/survey.csv")}
    return {name: table for name, table in tables.items() if name in (names or [name])}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", help="only these surveys")
    parser.add_argument("--surveys", type=Path, default=Path("../shared/surveys"))
    parser.add_argument("--sites", type=Path, default=Path("../shared/sites"), help="those of levels alone")
    parser.add_argument("--models", type=Path, help="keep the models in this folder")
    arguments = parser.parse_args()
    folders = [path.parent.resolve() for path in sorted(arguments.surveys.glob("*/survey.csv"))]
    folders = [folder for folder in folders if folder.name in (arguments.names or [folder.name])]
    print_header(
        ["Survey (fixes)"],
        "Centre",
        "5-NN, level",
        "5-NN, amplitudes",
        "wavefix: mean / median / p90",
        "Radius, holds",
        "Unfamiliar",
        "Channel error, dB",
    )
    with TemporaryDirectory() as scratch:
        models = arguments.models or Path(scratch)
        for folder in folders:
            model = models / f"{folder.name}.wavefix"
            train(folder / "survey.csv", model, folder / "zones.geojson")
            result = json.loads(wavefix("evaluate", model, folder / "survey.csv", "--json").output)
            _print_result(folder.name, result)
        for table in sorted(arguments.surveys.parent.glob("sites/robot-*/survey*.csv")):
            if table.parent.name in (arguments.names or [table.parent.name]):
                model = models / f"{table.parent.name}-{table.stem}.wavefix"
                wavefix("train", table, "-o", model)
                result = json.loads(wavefix("evaluate", model, table, "--json").output)
                _print_result(f"{table.parent.name}, {table.stem}", result)
        for folder in folders:
            if (folder / "walk.npz").exists():
                _walk_and_faults(folder, models / f"{folder.name}.wavefix", Path(scratch))
            if len({each.session for each in read_survey(folder / "survey.csv").train}) > 4:
                _upkeep(folder, Path(scratch))
        if tables := _level_tables(arguments.sites, arguments.names):
            _levels_alone(tables, models)


if __name__ == "__main__":
    main()
