"""`wavefix doctor`."""

import json
import logging
import sys
from dataclasses import asdict
from pathlib import Path
from typing import Annotated

import typer

from firmware_bridge.errors import WavefixError
from wavefix.commands import options


def doctor(
    source: Annotated[
        str | None,
        typer.Option(
            help="A device, a capture, the boards' broker, or espresense://HOST. [default: list likely devices]"
        ),
    ] = None,
    model: Annotated[Path | None, typer.Option(help="Check that what is heard fits this model.")] = None,
    broker: Annotated[
        str | None, typer.Option(metavar="URL", help="Check that this broker connects.")
    ] = None,
    config: options.Config = None,
    name: options.NodeName = None,
    tag: Annotated[
        list[str] | None,
        typer.Option(metavar="ID=NAME", help="A tag that should be heard. May be repeated."),
    ] = None,
    seconds: Annotated[
        float | None,
        typer.Option(min=0.1, max=60, help="How long to listen. [default: 3; for boards and scans up to 12]"),
    ] = None,
    as_json: options.AsJson = False,
) -> None:
    """Say why nothing arrives, and what to do about it.

    It checks the device, the packets, the model, the broker and the clock, and disturbs no running service.

    Example: wavefix doctor --source esp32:///dev/ttyUSB0 --model site.wavefix --broker mqtt://hub
    """
    if sys.platform != "linux":
        raise WavefixError("`doctor` needs Linux, as live sources do. Run it on the board.")
    from rich.console import Console

    from wavefix.doctor.checkup import check_all
    from wavefix.doctor.findings import conclusion, show

    logging.disable(logging.WARNING)  # the findings say the same, with more of the remedy
    flags = {"source": source, "model": model, "broker": broker, "name": name, "tags": tag or None}
    findings, console = [], Console()
    for finding in check_all(config, flags, seconds):
        findings.append(finding)
        if not as_json:
            show(finding, console)
    is_ok = all(finding.status != "failed" for finding in findings)
    checks = [asdict(finding) for finding in findings]
    print(json.dumps({"ok": is_ok, "checks": checks}, indent=2) if as_json else f"\n{conclusion(findings)}")
    raise typer.Exit(0 if is_ok else 1)
