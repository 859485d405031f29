"""Each command's processor time and peak memory on a small input, and on one ten times its size."""

from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path

from benchmarks.bench import Bench
from benchmarks.commands import Run, wavefix
from benchmarks.tables import print_header, print_row
from tests.mosquitto import Mosquitto

Runs = Iterator[tuple[str, str, Run]]  # the command, the size of its input, and what it cost

_SITES_M = {1: (10, 8), 10: (32, 25)}


def _on_a_site(_: Bench, folder: Path, scale: int) -> Runs:
    (width_m, depth_m), survey, model = _SITES_M[scale], folder / "site/survey.csv", folder / "site.wavefix"
    size = f"{width_m * depth_m} points"
    shape = (
        "--width",
        width_m,
        "--depth",
        depth_m,
        "--test-points",
        20 * scale,
        "--packets",
        12,
        "--seed",
        2028,
    )
    yield "simulate", size, wavefix("simulate", "-o", survey.parent, *shape)
    zones = survey.with_name("zones.geojson")
    yield "train --epochs 2", size, wavefix("train", survey, "-o", model, "--zones", zones, "--epochs", 2)
    yield "evaluate", size, wavefix("evaluate", model, survey)
    yield "evaluate --report", size, wavefix("evaluate", model, survey, "--report", folder / "report.html")
    yield "profile --seconds 0.2", size, wavefix("profile", model, "--seconds", 0.2)
    captures = sorted((survey.parent / "test").iterdir())
    yield "locate FILE...", f"{len(captures)} files", wavefix("locate", model, *captures)


def _on_a_capture(bench: Bench, folder: Path, scale: int) -> Runs:
    capture, model, size = (
        bench.long_capture(12_000 * scale),
        bench.model("hummingboard"),
        f"{12_000 * scale:,} packets",
    )
    yield "locate", size, wavefix("locate", model, capture)
    yield "inspect", size, wavefix("inspect", capture)
    yield "inspect --export", size, wavefix("inspect", capture, "--export", folder / "capture.npz")
    yield "inspect --plot", size, wavefix("inspect", capture, "--plot", folder / "capture.png")
    yield "locate --no-track NPZ", size, wavefix("locate", model, folder / "capture.npz", "--no-track")
    (folder / "wavefix.toml").write_text('state_dir = "."\n')
    with Mosquitto(folder) as broker:
        given = ("--source", capture, "--broker", broker.url, "--config", folder / "wavefix.toml")
        yield "doctor", size, wavefix("doctor", "--model", model, *given)
        yield "run --speed 0", size, wavefix("run", model, *given, "--speed", 0)


def _on_a_recording(_: Bench, folder: Path, scale: int) -> Runs:
    shape = (
        "--width",
        2,
        "--depth",
        2,
        "--spacing",
        2,
        "--test-points",
        0,
        "--packets",
        20 * scale,
        "--seed",
        2028,
    )
    wavefix("simulate", "-o", folder / "iq", "--format", "sigmf", *shape)
    recording = folder / "iq/train/0000.sigmf-meta"
    yield "separate", f"{20 * scale} blocks", wavefix("separate", recording, "-o", folder / "channels.npz")


def run(bench: Bench) -> None:
    print_header(
        ["Command", "Small input"],
        "Time",
        "Memory",
        "Ten times: time",
        "Memory",
        "Growth in time",
        "In memory",
    )
    for commands in (_on_a_site, _on_a_capture, _on_a_recording):
        runs = defaultdict(list)
        for scale in (1, 10):
            (folder := bench.scratch / f"scale-{scale}").mkdir(exist_ok=True)
            for name, size, cost in commands(bench, folder, scale):
                runs[name].append((size, cost))
        for name, ((size, small), (_, large)) in runs.items():
            costs = [
                cell
                for each in (small, large)
                for cell in (f"{each.processor_s:.1f} s", f"{each.peak_mib:.0f} MiB")
            ]
            growth = (large.processor_s / small.processor_s, large.peak_mib / small.peak_mib)
            print_row(f"`{name}`", size, *costs, *(f"{each:.1f}" for each in growth))
