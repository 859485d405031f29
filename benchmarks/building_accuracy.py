"""How well boards locate tags: `python -m benchmarks.building_accuracy [walk] [floors]`. It needs Mosquitto."""

import argparse
import csv
import json
import os
import time
from contextlib import ExitStack, closing
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from benchmarks.commands import wavefix
from benchmarks.tables import print_header, print_row
from edge.mqtt.connection import Connection
from edge.settings import BrokerSettings
from tests.commands import daemon, eventually, json_lines
from tests.edge.building.air import TAG, in_reverse
from tests.mosquitto import Mosquitto
from training.survey.survey import Recording, read_survey, read_walk

_INTERVAL_S = 0.2


def _over_the_broker(model: Path, files: dict[str, Path], folder: Path, kill_after: int | None) -> list[dict]:
    """The positions of a replay in real time. One board is killed after so many of them."""
    heard: list[bytes] = []
    with ExitStack() as stack:
        broker = stack.enter_context(Mosquitto(folder))
        subscriber = stack.enter_context(closing(Connection(BrokerSettings(broker=broker.url))))
        filters = ["wavefix/target/+/position", "wavefix/node/locator/status"]
        subscriber.listen(filters, lambda _topic, payload, _retained: heard.append(payload))
        subscriber.start()
        state = os.environ | {"STATE_DIRECTORY": str(folder / "state")}
        stack.enter_context(daemon(model, "--source", broker.url, "--name", "locator", env=state))
        eventually(lambda: heard, 60)
        boards = [
            stack.enter_context(
                daemon("--name", name, "--source", file, "--broker", broker.url, f"--tag={TAG}=tag")
            )
            for name, file in files.items()
        ]
        if kill_after:
            eventually(lambda: len(heard) > kill_after, 120)
            boards[0].kill()
        for board in boards:
            board.wait()
        time.sleep(5)
        return [json.loads(payload) for payload in heard[1:]]


def _walk(office: Path, folder: Path, model: Path | None) -> None:
    """A survey of fixed senders read in reverse: each sender a board, and the receiver a tag."""
    if not model:
        rows = [("file", "x", "y", "split", "receiver")]
        for index, recording in enumerate(read_survey(office / "survey.csv").train):
            (own := folder / str(index)).mkdir()
            rows += [
                (file, *recording.place, "train", board)
                for board, file in in_reverse(recording.file, own).items()
            ]
        with (folder / "survey.csv").open("w", newline="") as file:
            csv.writer(file).writerows(rows)
        wavefix("train", folder / "survey.csv", "-o", model := folder / "model")
    walk = Recording(office / "walk.npz", read_walk(office / "walk.csv"))
    alone = json_lines(wavefix("locate", model, walk.file).output)
    files = in_reverse(walk.file, folder)
    print_header(["Walk"], "Fixes", "Mean error, m", "Last third: error, m", "degraded", "good")
    for name, fixes in (
        ("`locate`, in one process", alone),
        ("Four boards and a locator", _over_the_broker(model, files, folder, None)),
        ("One board killed halfway", _over_the_broker(model, files, folder, len(alone) // 2)),
    ):
        # Positions carry no capture time, but they come one an interval; a missed one could only add to the error.
        kept, true_xy = walk.truth(alone[0]["time_s"] + _INTERVAL_S * np.arange(len(fixes)))
        errors_m = np.linalg.norm(np.array([(fix["x"], fix["y"]) for fix in fixes])[kept] - true_xy, axis=1)
        last = np.array([fix["quality"] for fix in fixes[-len(fixes) // 3 :]])
        shares = (f"{np.mean(last == quality):.0%}" for quality in ("degraded", "good"))
        print_row(name, len(fixes), f"{errors_m.mean():.3f}", f"{errors_m[-len(last) :].mean():.2f}", *shares)


def _floors(folder: Path) -> None:
    building = ("--floors", 3, "--boards", "--format", "intel5300", "--spacing", 1.25, "--seed", 1)
    print_header(
        ["Tag's power beside the survey's"],
        "Fixes",
        "Floor right",
        "Mean error, m",
        "Radius holds",
        "Unfamiliar",
    )
    for power_db in (0, -10, 10):
        survey = folder / f"floors{power_db}/survey.csv"
        wavefix("simulate", "-o", survey.parent, *building, f"--test-power={power_db}")
        if not power_db:
            wavefix("train", survey, "-o", folder / "floors.wavefix")
        result = json.loads(wavefix("evaluate", folder / "floors.wavefix", survey, "--json").output)
        print_row(
            f"{power_db:+} dB",
            result["fixes"],
            f"{result['floor_right']:.1%}",
            f"{result['mean_m']:.2f}",
            f"{result['radius_holds']:.0%}",
            f"{result['quality']['unfamiliar']:.0%}",
        )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", default=["walk", "floors"])
    parser.add_argument("--survey", type=Path, default=Path("../shared/surveys/office-a"))
    parser.add_argument("--model", type=Path, help="for the walk, to save training one")
    arguments = parser.parse_args()
    with TemporaryDirectory() as scratch:
        if "walk" in arguments.parts:
            _walk(arguments.survey.resolve(), Path(scratch), arguments.model)
        if "floors" in arguments.parts:
            _floors(Path(scratch))


if __name__ == "__main__":
    main()
