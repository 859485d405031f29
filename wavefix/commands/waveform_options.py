"""The options that describe an IQ signal, for the commands that separate one."""

from typing import Annotated, Literal

import typer

Transmitters = Annotated[int, typer.Option(help="IQ: how many send at once.")]
Modulation = Annotated[Literal["qpsk", "16qam", "64qam"], typer.Option(help="IQ: of every transmitter.")]
FftSize = Annotated[int, typer.Option(help="IQ: samples in a symbol, without its prefix.")]
CyclicPrefix = Annotated[int, typer.Option(help="IQ: samples in the cyclic prefix.")]
Symbols = Annotated[int, typer.Option(help="IQ: symbols in a block.")]
Occupied = Annotated[
    str | None,
    typer.Option(metavar="RANGES", help="IQ: the bins in use, as in --occupied=-58:-2,2:58. [default: all]"),
]
SampleRate = Annotated[
    float | None,
    typer.Option(metavar="HZ", help="IQ: if the recording gives none. [default: 312.5 kHz a bin]"),
]
