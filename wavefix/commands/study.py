"""`wavefix study`."""

import sys
from dataclasses import replace
from pathlib import Path
from typing import Annotated

import typer

from firmware_bridge.errors import WavefixError
from wavefix.terminal import require_extra


def study(
    output: Annotated[
        Path, typer.Option("--output", "-o", metavar="DIR", help="For figures, results.json and checkpoints.")
    ],
    survey: Annotated[
        list[Path] | None,
        typer.Option(metavar="SURVEY.csv", help="Also a WiFi scenario from this survey. Repeatable."),
    ] = None,
    quick: Annotated[
        bool, typer.Option("--quick", help="Minutes, not hours. The networks barely learn.")
    ] = False,
    full: Annotated[
        bool, typer.Option("--full", help="All of the paper's 500 epochs, which takes days.")
    ] = False,
    epochs: Annotated[
        int | None,
        typer.Option(min=1, help="At most this many for each LSTM. [default: until its loss levels off]"),
    ] = None,
    seed: Annotated[int, typer.Option(min=0, max=10**6, help="The same seed gives the same results.")] = 0,
) -> None:
    """Run the paper's experiments, with wavefix beside its system on the same samples.

    Run again with the same folder, it goes on where it stopped, or trains for more --epochs.

    Example: wavefix study -o study --quick --survey survey/survey.csv
    """
    require_extra("train", "study")
    if full and (quick or epochs):
        raise WavefixError("--full is 500 epochs, so it goes with neither --quick nor --epochs.")
    from training.paper.study.plan import QUICK, Plan
    from training.paper.study.run import run_study
    from training.paper.study.tables import tables

    plan = QUICK if quick else Plan()
    plan = replace(plan, epochs=epochs or plan.epochs, stop_when_level=not full, seed=seed)
    results = run_study(output, survey or [], plan, lambda text: print(text, file=sys.stderr))
    print(*tables(results), sep="\n\n")
    print(f"Wrote results.json and the figures in {output}.", file=sys.stderr)
