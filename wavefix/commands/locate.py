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

    With a model for boards, the files that several boards recorded together give one answer. Each scan of a
    fingerprint table is located by itself, and its time_s is its number in the table, from 0.

    Example: wavefix locate site.wavefix walk.dat
    """
    import logging

    from edge.loading import load_model
    from edge.mqtt.messages import position_of
    from edge.settings import default_name
    from firmware_bridge.errors import WavefixError
    from training.survey.board_files import file_groups

    loaded, name = load_model(model), default_name()
    failed, output = False, sys.stdout.buffer
    for group in file_groups(files, loaded):
        named = f'"file":{json.dumps(str(group.files[0]))}'
        if group.joined:
            named += f',"files":{json.dumps(list(map(str, group.files)))}'
        try:
            for seq, fix in enumerate(group.fixes(loaded, track=track), 1):
                fields = position_of(fix, loaded, name, seq).to_json()[1:-1]
                output.write(f'{{{fields},{named},"time_s":{round(fix.time_s, 6)}}}\n'.encode())
        except WavefixError as error:  # one bad file must not cost the others their positions
            logging.getLogger(__name__).error("wavefix: %s", error)
            failed = True
    raise typer.Exit(int(failed))
