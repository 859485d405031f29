"""The arguments and options that several commands share."""

from pathlib import Path
from typing import Annotated

import typer

OptionalModel = Annotated[Path | None, typer.Argument(metavar="MODEL", help="The file that `train` wrote.")]
Broker = Annotated[str | None, typer.Option(metavar="URL", help="[default: mqtt://127.0.0.1:1883]")]
Config = Annotated[
    Path | None, typer.Option(metavar="FILE.toml", help="The daemon's settings; flags override them.")
]
NodeName = Annotated[str | None, typer.Option(help="This board in topics. [default: its host name]")]
Track = Annotated[bool | None, typer.Option(help="Follow the target from fix to fix. [default: on]")]
AsJson = Annotated[bool, typer.Option("--json", help="Print JSON in place of text.")]
