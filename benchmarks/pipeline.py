"""Time from bytes to a position, stage by stage, beside the paper's network; and `locate` as a whole.

Run as `python -m benchmarks.pipeline [MODEL CAPTURE]...`. Without arguments it simulates a site and trains a model
for each front end. The capture must be a device's own file or an .npz; it is repeated to make the large input.
"""

import argparse
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
from threadpoolctl import threadpool_limits

from benchmarks import paper_network
from benchmarks.commands import wavefix
from benchmarks.timing import processor_seconds
from edge.frontends.base import Tensors
from edge.locator import Locator
from edge.model.file import Model, load_model
from edge.preprocess.windows import IndependentWindower
from firmware_bridge.capture import Capture
from firmware_bridge.generic import write_generic_parts
from firmware_bridge.packets import Batch

_LARGE_PACKETS = 100_000


def _simulated(folder: Path) -> list[Path]:
    wavefix("simulate", "-o", folder / "site", "--format", "intel5300", "--seed", 7)
    for frontend in ("csi", "blind"):
        wavefix(
            "train",
            folder / "site/survey.csv",
            "-o",
            folder / frontend,
            "--frontend",
            frontend,
            "--epochs",
            5,
        )
    return [folder / "csi", folder / "site/test/0000.dat", folder / "blind", folder / "site/test/0000.dat"]


def _repeated(capture: Path, folder: Path) -> Path:
    read = Capture(capture)
    packets = max((packets for batch in read for packets in batch), key=len)
    large = folder / f"large{capture.suffix}"
    if read.format != "npz":
        large.write_bytes(capture.read_bytes() * (_LARGE_PACKETS // read.records))
        return large
    copies, period_s = _LARGE_PACKETS // len(packets), np.ptp(packets.time_s) + 0.1
    parts = (replace(packets, time_s=packets.time_s + copy * period_s) for copy in range(copies))
    with large.open("wb") as file:
        write_generic_parts(file, packets.layout, copies * len(packets), parts)
    return large


def _first_window(model: Model, capture: Path) -> Batch:
    batch = next(iter(Capture(capture)))
    end_s = next(IndependentWindower(model.preprocessor()).cut([batch])).end_s[0]
    return [early for packets in batch if len(early := packets[packets.time_s <= end_s])]


def _stages(model: Model, batches: list[Batch], repeats: int) -> list[float]:
    """Seconds per window: moments, front end, inference, and the whole path from packets to a fix."""
    windower, front_end, locator = (
        IndependentWindower(model.preprocessor()),
        model.front_end(),
        Locator(model, track=False),
    )
    windows = [each.moments for each in windower.cut(batches)]
    calls: list[tuple[Tensors, Tensors]] = []

    def recorded(inputs: Tensors) -> Tensors:
        calls.append((inputs, model.network(inputs)))
        return calls[-1][1]

    for moments in windows:
        front_end.read(moments, recorded)
    works = [
        lambda: [windower.add(batch) for batch in batches],
        lambda: [front_end.read(moments, model.network) for moments in windows],
        lambda: [model.network(inputs) for inputs, _ in calls],
        lambda: [locator.add(batch) for batch in batches],
    ]
    total = sum(len(moments.count) for moments in windows)
    moments_s, reading_s, inference_s, whole_s = (processor_seconds(work, repeats) / total for work in works)
    return [moments_s, reading_s - inference_s, inference_s, whole_s]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("files", nargs="*", type=Path, metavar="MODEL CAPTURE")
    paper_s = processor_seconds(paper_network.load(), 10)
    print(f"The paper's network: {paper_s * 1e3:.1f} ms. Stages are in microseconds per window.\n")
    print(
        "| Model | Input | Decoding | Moments | Front end | Inference | Packets to fix | Times faster than the paper "
        "| `locate --no-track` |\n" + "|---" * 9 + "|"
    )
    with TemporaryDirectory() as scratch, threadpool_limits(1):
        files = parser.parse_args().files or _simulated(Path(scratch))
        for model_file, small in zip(files[::2], files[1::2], strict=True):
            model, large = load_model(model_file), _repeated(small, Path(scratch))
            for size, capture in (("one window", small), (f"{_LARGE_PACKETS:,} packets", large)):
                run = wavefix("locate", model_file, capture, "--no-track")
                decoding_s = processor_seconds(lambda capture=capture: sum(1 for _ in Capture(capture)))
                if capture is small:
                    stages_s = _stages(model, [_first_window(model, capture)], 100)
                else:
                    stages_s = _stages(model, list(Capture(capture)), 1)
                cells = [
                    f"{seconds * 1e6:.0f}" for seconds in (decoding_s / run.output.count("\n"), *stages_s)
                ]
                print(
                    f"| {model_file.stem} | {size} | {' | '.join(cells)} | {paper_s / stages_s[-1]:.0f} "
                    f"| {run.seconds:.2f} s, {run.peak_mib:.0f} MiB |",
                    flush=True,
                )


if __name__ == "__main__":
    main()
