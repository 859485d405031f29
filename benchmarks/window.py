"""From one full window's packets to a fix, beside the paper's network alone."""

import time
from collections.abc import Callable
from functools import partial
from itertools import pairwise
from pathlib import Path

import numpy as np

from benchmarks import paper_network
from benchmarks.bench import Bench
from benchmarks.commands import on_cores
from benchmarks.tables import print_header, print_row
from edge.arrays import Floats
from edge.loading import load_model
from edge.model.file import Model
from edge.pipeline import Pipeline
from firmware_bridge.capture import Capture
from firmware_bridge.packets import Batch

_MODELS = (("hummingboard", "csi"), ("office-a", "csi"), ("hummingboard", "blind"))
_MOST_WINDOWS = 300
_ROUNDS = 21
_PAPER_RUNS = 5


def _windows(model: Model, captures: list[Path]) -> list[Batch]:
    """Each full window's packets as they were decoded, strays included; spread evenly over the captures."""
    windows = []
    for capture in captures:
        batch = next(iter(Capture(capture)))
        if closed := Pipeline(model, track=False).add(batch).windows:
            for start_s, end_s in pairwise([-np.inf, *closed.end_s]):
                cut = [packets[(packets.time_s > start_s) & (packets.time_s <= end_s)] for packets in batch]
                windows.append(list(filter(len, cut)))
    return windows[:: -(-len(windows) // _MOST_WINDOWS)]


def _seconds(calls: list[Callable[[], object]]) -> list[float]:
    marks_s = [time.thread_time()]
    for call in calls:
        call()
        marks_s.append(time.thread_time())
    return np.diff(marks_s).tolist()


def _measure(model: Model, windows: list[Batch], paper: Callable[[], None]) -> tuple[Floats, Floats]:
    """Seconds [round, call] of the paper's network, and of a fix."""
    pipeline = Pipeline(model, track=False)

    def to_fix(window: Batch) -> None:
        (_,) = pipeline.add(window).fixes

    works = [[paper] * _PAPER_RUNS, [partial(to_fix, each) for each in windows]]
    rounds = [[_seconds(calls) for calls in works] for _ in range(_ROUNDS)]
    return tuple(map(np.array, zip(*rounds, strict=True)))


def run(bench: Bench) -> None:
    print_header(
        ["Model"],
        "Windows",
        "Paper's network",
        "A fix: mean",
        "p50",
        "p99",
        "Times faster",
    )
    paper = paper_network.load()
    for name, frontend in _MODELS:
        model = load_model(bench.model(name, frontend))
        windows = _windows(model, bench.test_captures(name))
        with on_cores(slice(1)):
            paper_s, fix_s = _measure(model, windows, paper)
        # Each round is a ratio of its own, so that both sides meet the same moods of the machine.
        ratio = np.median(np.median(paper_s, axis=1) / fix_s.mean(axis=1))
        print_row(
            name + f", `{frontend}`" * (frontend != "csi"),
            len(windows),
            f"{np.median(paper_s) * 1e3:.1f} ms",
            *(
                f"{each * 1e3:.3f} ms"
                for each in (np.median(fix_s.mean(axis=1)), *np.quantile(fix_s, [0.5, 0.99]))
            ),
            f"**{ratio:.1f}**",
        )
