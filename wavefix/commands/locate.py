"""`wavefix locate`."""

import json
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
    failed = False
    for file in files:
        try:
            for seq, fix in enumerate(Locator(loaded, track=track).locate(file), 1):
                message = position_of(fix, loaded, name, seq).model_dump(by_alias=True)
                print(json.dumps(message | {"file": str(file), "time_s": round(fix.time_s, 6)}))
        except WavefixError as error:  # one bad file must not cost the others their positions
            logging.getLogger(__name__).error("wavefix: %s", error)
            failed = True
    raise typer.Exit(int(failed))
