"""One profile, or two side by side, for people."""

from collections.abc import Callable, Sequence

from rich.console import Console
from rich.table import Column, Table

from edge.profiling.profile import Profile
from edge.stopwatch import STAGES, Times

_FACTS: dict[str, Callable[[Profile], str]] = {
    "Model": lambda run: f"{run.model} ({run.model_id})",
    "Packets": lambda run: run.source or "the model's samples, which need no decoding",
    "Timed": lambda run: f"{run.fixes:,} fixes of {run.packets_per_fix:g} packets",
    "Sustains": lambda run: (
        f"{run.max_packets_per_s:,} packets a second" + ("" if run.source else ", without decoding")
    ),
    "Start-up": lambda run: "unknown" if run.startup_s is None else f"{run.startup_s:.2f} s",
    "Memory": lambda run: "unknown" if run.rss_mib is None else f"{run.rss_mib:.0f} MiB",
    "Machine": lambda run: "{name}, {architecture}, {cores} cores, {system}".format_map(vars(run.machine)),
    "Runtime": lambda run: "wavefix {wavefix}, Python {python}, numpy {numpy}, {tflite}".format_map(
        vars(run.runtime)
    ),
}


def show(runs: Sequence[Profile]) -> None:
    console = Console(markup=False, emoji=False, highlight=False)
    console.print(_stages(runs), "", _facts(runs))


def _stages(runs: Sequence[Profile]) -> Table:
    labels = ["A ", "B "] if len(runs) > 1 else [""]
    headers = [f"{label}{figure}" for label in labels for figure in ("p50", "p99", "worst")]
    headers += ["B/A p50"] * (len(runs) > 1)
    table = Table(
        "ms a fix", *(Column(header, justify="right") for header in headers), box=None, pad_edge=False
    )
    for stage in STAGES:
        if any(stage in run.stages for run in runs):
            table.add_row(stage, *_cells([run.stages.get(stage) for run in runs]))
    table.add_row("total", *_cells([run.total for run in runs]), style="bold")
    table.add_row("packets to position", *_cells([run.to_position for run in runs]))
    return table


def _cells(times: Sequence[Times | None]) -> list[str]:
    cells = [
        cell
        for each in times
        for cell in ([f"{ms:.3f}" for ms in vars(each).values()] if each else ["-"] * 3)
    ]
    if len(times) > 1:
        first, second = times
        cells.append(f"{second.p50_ms / first.p50_ms:.2f}" if first and second and first.p50_ms else "-")
    return cells


def _facts(runs: Sequence[Profile]) -> Table:
    table = Table.grid(Column(no_wrap=True), Column(overflow="fold"), padding=(0, 2))
    for name, fact in _FACTS.items():
        texts = [fact(run) for run in runs]
        table.add_row(name, texts[0] if len(set(texts)) == 1 else "A: {}\nB: {}".format(*texts))
    return table
