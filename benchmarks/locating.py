"""`locate --no-track` beside a plain script that does the same job, and `--help`; each as a whole process."""

import sys
from statistics import median

from benchmarks.bench import Bench
from benchmarks.commands import on_cores, timed, wavefix
from benchmarks.tables import print_header, print_row

_SCRIPT = (sys.executable, "-m", "benchmarks.plain_script")
_RUNS_OF_PACKETS = {6_000: 3, 60_000: 3, 600_000: 1}  # at a card's top rate: 6 seconds, a minute, 10 minutes


def run(bench: Bench) -> None:
    model, neighbours = bench.model("hummingboard"), bench.scratch / "neighbours.pickle"
    timed([*_SCRIPT, "fit", bench.survey("hummingboard"), neighbours])
    print_header(["Packets"], "wavefix", "Memory", "Script", "Memory", "Times faster")
    with on_cores(slice(1)):
        for packets, runs in _RUNS_OF_PACKETS.items():
            capture = bench.long_capture(packets)
            pairs = [
                (
                    wavefix("locate", model, capture, "--no-track"),
                    timed([*_SCRIPT, "locate", neighbours, capture]),
                )
                for _ in range(runs)
            ]
            ours, theirs = (min(side, key=lambda each: each.processor_s) for side in zip(*pairs, strict=True))
            cells = [
                cell
                for each in (ours, theirs)
                for cell in (f"{each.processor_s:.2f} s", f"{each.peak_mib:.0f} MiB")
            ]
            print_row(f"{packets:,}", *cells, f"**{theirs.processor_s / ours.processor_s:.1f}**")
        print(f"\n`wavefix --help` answers in {median(wavefix('--help').seconds for _ in range(9)):.2f} s.")
