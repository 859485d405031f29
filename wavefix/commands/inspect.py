"""`wavefix inspect`."""

import json
import logging
from pathlib import Path
from typing import Annotated

import typer

from firmware_bridge.errors import WavefixError
from firmware_bridge.files import refuse_to_overwrite, write_whole
from wavefix.commands import options
from wavefix.terminal import require_extra

_log = logging.getLogger(__name__)


def inspect(
    file: Annotated[Path, typer.Argument(metavar="FILE", help="A capture in any format.")],
    as_json: options.AsJson = False,
    export: Annotated[
        Path | None,
        typer.Option(
            metavar="OUT.npz", help="Save the packets of the most common shape as a generic capture."
        ),
    ] = None,
    plot: Annotated[
        Path | None,
        typer.Option(metavar="OUT.png", help="Draw the channel, the levels and the packet rates."),
    ] = None,
) -> None:
    """Describe a capture: its format, senders, rates, shapes, levels and skipped records.

    Example: wavefix inspect point.dat --plot point.png
    """
    import rich

    from firmware_bridge.capture import Capture
    from firmware_bridge.generic import write_generic_parts
    from wavefix.capture_summary import CaptureSummary

    if plot:
        require_extra("plot", "--plot")
    capture = Capture(file, warns=False)  # the summary says the same
    refuse_to_overwrite([export, plot], [file])
    summary = CaptureSummary(capture)
    if as_json:
        print(json.dumps(summary.to_json(), indent=2))
    else:
        rich.print(summary)
    if not summary.layouts:
        lacking = "level" if capture.is_table else "CSI"
        raise WavefixError(
            f"{file}: it looks like a capture of format {capture.format}, but holds no usable {lacking}."
        )
    if export:
        layout, count = summary.layouts.most_common(1)[0]
        with write_whole(export) as opened:
            alike = (packets for batch in capture for packets in batch if packets.layout == layout)
            write_generic_parts(opened, layout, count, alike, separate_scans=capture.separate_scans)
        _log.info("Wrote %s: %d of %d packets, %s.", export, count, summary.time_s.count, layout)
    if plot:
        from wavefix.capture_plot import plot_capture

        with write_whole(plot) as opened:
            plot_capture(summary, opened)
        _log.info("Wrote %s.", plot)
