"""`wavefix run`."""

import signal
from pathlib import Path
from threading import Event
from typing import Annotated

import typer


def run(
    model: Annotated[
        Path | None, typer.Argument(metavar="MODEL", help="The file that `train` wrote.")
    ] = None,
    source: Annotated[
        str | None,
        typer.Option(help="A capture's path, a device such as intel5300://, or the boards' broker."),
    ] = None,
    broker: Annotated[
        str | None, typer.Option(metavar="URL", help="[default: mqtt://127.0.0.1:1883]")
    ] = None,
    name: Annotated[str | None, typer.Option(help="This board in topics. [default: its host name]")] = None,
    config: Annotated[
        Path | None, typer.Option(metavar="FILE.toml", help="Settings; flags override them.")
    ] = None,
    tag: Annotated[
        list[str] | None, typer.Option(metavar="MAC=NAME", help="Hear this tag, for a locator. Repeatable.")
    ] = None,
    share: Annotated[
        str | None, typer.Option(metavar="K/N", help="This locator is the Kth of N that divide the tags.")
    ] = None,
    speed: Annotated[float | None, typer.Option(help="A capture's pace; 0 is flat out. [default: 1]")] = None,
    loop: Annotated[bool | None, typer.Option(help="Play a capture over and over.")] = None,
    track: Annotated[
        bool | None, typer.Option(help="Follow the target from fix to fix. [default: on]")
    ] = None,
) -> None:
    """Locate this board or the tags that boards hear, and publish positions on MQTT.

    Example: wavefix run site.wavefix --source intel5300:// --broker mqtt://hub --name cart7

    A board: wavefix run --source esp32:///dev/ttyUSB0 --broker mqtt://hub --tag 24:0a:c4:00:00:01=trolley

    Their locator: wavefix run site.wavefix --source mqtt://hub --name locator
    """
    stop, reload = Event(), Event()
    signal.signal(signal.SIGHUP, lambda *_: reload.set())
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, lambda *_: stop.set())

    from edge.daemon.roles import run_node
    from edge.settings import load_settings

    flags = {
        "model": model,
        "source": source,
        "broker": broker,
        "name": name,
        "tags": tag or None,
        "share": share,
    }
    run_node(load_settings(config, flags | {"speed": speed, "loop": loop, "track": track}), stop, reload)
