"""The commands that take no input of their own, from start to end."""

from benchmarks.bench import Bench
from benchmarks.commands import wavefix
from benchmarks.tables import print_header, print_row


def run(bench: Bench) -> None:
    print_header(["Command"], "Elapsed", "Processor time", "Memory")
    for words, more in ((["demo"], []), (["study", "--quick"], ["-o", bench.scratch / "study"])):
        cost = wavefix(*words, *more)
        print_row(
            f"`{' '.join(words)}`",
            f"{cost.seconds:.0f} s",
            f"{cost.processor_s:.0f} s",
            f"{cost.peak_mib:.0f} MiB",
        )
