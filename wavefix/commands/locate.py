"""`wavefix locate`."""

import json
import sys
from pathlib import Path
from typing import Annotated

import typer


def locate(
    model: Annotated[Path, typer.Argument(metavar="MODEL", help="The file that `train` wrote.")],
    files: Annotated[list[Path], typer.Argument(metavar="FILE", help="Captures in any format.")],
    track: Annotated[bool, typer.Option(help="Follow the target; without, each window stands alone.")] = True,
) -> None:
    """Print a line of JSON for each position in some captures.

    Example: wavefix locate site.wavefix walk.dat
    """
    import logging

    from edge.daemon.messages import position_of
    from edge.daemon.settings import default_name
    from edge.locator import Locator
    from edge.model.file import load_model
    from firmware_bridge.errors import WavefixError

    loaded, name = load_model(model), default_name()
    failed, output = False, sys.stdout.buffer
    for file in files:
        named = json.dumps(str(file))
        try:
            for seq, fix in enumerate(Locator(loaded, track=track).locate(file), 1):
                fields = position_of(fix, loaded, name, seq).to_json()[1:-1]
                output.write(f'{{{fields},"file":{named},"time_s":{round(fix.time_s, 6)}}}\n'.encode())
        except WavefixError as error:  # one bad file must not cost the others their positions
            logging.getLogger(__name__).error("wavefix: %s", error)
            failed = True
    raise typer.Exit(int(failed))
