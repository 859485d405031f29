"""Blind separation: accuracy on simulated cases, speed beside the paper's network, and real 802.11 frames.

Run as `python -m benchmarks.separation [accuracy] [speed] [real]`. The cases are made and scored by a tool that
shares no code with wavefix.
"""

import argparse
import contextlib
import io
import json
import statistics
import subprocess
import sys
from collections import Counter
from collections.abc import Callable
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, NamedTuple

from threadpoolctl import threadpool_limits

from benchmarks import paper_network
from benchmarks.tables import print_header, print_row
from benchmarks.wifi_frames import compare_with_preambles
from edge.separation.separator import Separator
from edge.separation.waveform import Waveform
from firmware_bridge.iq.recording import IqRecording
from training.paper.timing import processor_ms
from wavefix.commands.separate import separate

_ALIGNED: dict[str, Any] = {"aligned": True}
_GUARDED = {"occupied": "-58:-2,2:58"}
_OFFICE = "--channels surveys/office-a/clean.npz --guard-bands"
# The name, how it is made, and how it is separated.
CASES: tuple[tuple[str, str, dict[str, Any]], ...] = (
    *((f"{taps} taps", f"--taps {taps}", _ALIGNED) for taps in (3, 10, 30)),
    *((f"{taps} taps, continuous", f"--taps {taps} --continuous", _ALIGNED) for taps in (3, 10, 30)),
    *((f"10 taps, {snr} dB", f"--taps 10 --snr {snr}", _ALIGNED) for snr in (15, 10)),
    ("10 taps, one 10 dB weaker", "--taps 10 --gap-db 10", _ALIGNED),
    ("Office, guard bands", _OFFICE, _ALIGNED | _GUARDED),
    ("Office, guard bands, unsynchronised", f"{_OFFICE} --unsynchronised", _GUARDED),
    ("Two 16-QAM, 3 taps, 35 dB", "--snr 35 --modulation 16qam", _ALIGNED | {"modulation": "16qam"}),
    (
        "One 64-QAM, 3 taps, 35 dB",
        "--snr 35 --modulation 64qam --transmitters 1",
        _ALIGNED | {"modulation": "64qam", "transmitters": 1},
    ),
    ("Three QPSK, 3 taps, 35 dB", "--snr 35 --transmitters 3", _ALIGNED | {"transmitters": 3}),
    *((f"Moments, {taps} taps", f"--taps {taps}", _ALIGNED | {"method": "moments"}) for taps in (3, 10)),
)
_ROUND = 10  # blocks, and runs of the network, before the other has its turn


class Cases(NamedTuple):
    shared: Path
    scratch: Path
    blocks: int
    seed: int

    def tool(self, *arguments: object) -> str:
        command = [sys.executable, "tools/blind_cases.py", *map(str, arguments)]
        return subprocess.run(command, cwd=self.shared, check=True, stdout=subprocess.PIPE, text=True).stdout

    def make(self, options: str) -> Path:
        self.tool(
            "make", self.scratch / "case", "--blocks", self.blocks, "--seed", self.seed, *options.split()
        )
        return self.scratch / "case.sigmf-meta"


def accuracy(cases: Cases) -> None:
    print_header(
        ["Case"],
        "Error, dB",
        "Bound, dB",
        "Failed",
        "Reliable",
        "Failed yet reliable",
        "SER ratio",
        "Mean ms",
    )
    for name, options, settings in CASES:
        recording, result = cases.make(options), cases.scratch / "result.npz"
        with contextlib.redirect_stdout(io.StringIO()):
            total_ms = processor_ms(partial(separate, recording, result, **settings))
        score = json.loads(cases.tool("score", recording.with_suffix(""), result))
        print_row(
            name,
            *(f"{score[key]:.1f}" if key in score else "" for key in ("median_error_db", "bound_db")),
            *(f"{score[key]:.0%}" for key in ("failed", "called_reliable", "failed_but_called_reliable")),
            f"{score['ser_ratio_unfailed']:.2f}" if score["failed"] < 1 else "",
            f"{total_ms / cases.blocks:.0f}",
        )


def speed(cases: Cases) -> None:
    network, waveform = paper_network.load(), Waveform()
    print_header(["Block"], "Median ms", "Network's ms", "Ratio")
    for aligned in (True, False):
        for follows in (True, False):
            timing = "--continuous" if follows else "" if aligned else "--unsynchronised"
            recording = IqRecording(cases.make(f"--taps 10 {timing}"), waveform.assumed_rate_hz)
            separator = Separator(waveform, aligned=aligned)
            ours_ms, network_ms = [], []
            for number, block in enumerate(recording.blocks(waveform.block_shape, Counter())):
                if number % _ROUND == 0:
                    network_ms += [processor_ms(network) for _ in range(_ROUND)]
                if not follows:
                    separator.forget()
                ours_ms.append(processor_ms(partial(separator.separate, block.samples)))
            ours, theirs = statistics.median(ours_ms), statistics.median(network_ms)
            name = ("Following another" if follows else "First") + (
                ", aligned" if aligned else ", with acquisition"
            )
            print_row(name, f"{ours:.1f}", f"{theirs:.1f}", f"{ours / theirs:.2f}")


def main() -> None:
    parts: dict[str, Callable[[Cases], None]] = {
        "accuracy": accuracy,
        "speed": speed,
        "real": lambda cases: compare_with_preambles(cases.shared / "iq"),
    }
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", default=list(parts), help=f"any of {', '.join(parts)}")
    parser.add_argument(
        "--shared", type=Path, default=Path("../shared"), help="holds tools/, surveys/ and iq/"
    )
    parser.add_argument("--blocks", type=int, default=100)
    parser.add_argument("--seed", type=int, default=0)
    arguments = parser.parse_args()
    if not arguments.shared.is_dir() or not set(arguments.parts) <= set(parts):
        parser.error(f"--shared must be a folder, and the parts among {', '.join(parts)}")
    with TemporaryDirectory() as scratch, threadpool_limits(1):
        for name in arguments.parts:
            parts[name](Cases(arguments.shared, Path(scratch), arguments.blocks, arguments.seed))
            print()


if __name__ == "__main__":
    main()
