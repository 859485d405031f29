"""`wavefix run`."""

import signal
from contextlib import ExitStack, closing
from pathlib import Path
from threading import Event
from typing import Annotated

import typer


def run(
    model: Annotated[
        Path | None, typer.Argument(metavar="[MODEL]", help="The file that `train` wrote.")
    ] = None,
    source: Annotated[
        str | None, typer.Option(help="A capture's path, or a device such as intel5300://.")
    ] = None,
    broker: Annotated[
        str | None, typer.Option(metavar="URL", help="[default: mqtt://127.0.0.1:1883]")
    ] = None,
    name: Annotated[str | None, typer.Option(help="This board in topics. [default: its host name]")] = None,
    config: Annotated[
        Path | None, typer.Option(metavar="FILE.toml", help="Settings; flags override them.")
    ] = None,
    speed: Annotated[float | None, typer.Option(help="A capture's pace; 0 is flat out. [default: 1]")] = None,
    loop: Annotated[bool | None, typer.Option(help="Play a capture over and over.")] = None,
    track: Annotated[
        bool | None, typer.Option(help="Follow the target from fix to fix. [default: on]")
    ] = None,
) -> None:
    """Locate this board, and publish its position on MQTT.

    Example: wavefix run site.wavefix --source intel5300:// --broker mqtt://hub --name cart7
    """
    stop, reload = Event(), Event()
    signal.signal(signal.SIGHUP, lambda *_: reload.set())
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, lambda *_: stop.set())

    from edge.daemon.model_watch import ModelWatch
    from edge.daemon.service import Service
    from edge.daemon.settings import load_settings
    from edge.inputs import open_input
    from edge.locator import Locator
    from firmware_bridge.live.ping import Pinger

    flags = {"model": model, "source": source, "broker": broker, "name": name}
    settings = load_settings(config, flags | {"speed": speed, "loop": loop, "track": track})
    models = ModelWatch(settings.model, reload)
    if settings.is_replay:  # a capture that does not fit is refused now, not after playing it
        next(Locator(models.model, aliases=settings.aliases).locate(Path(settings.source)))
    with ExitStack() as stack:
        packets = stack.enter_context(
            closing(
                open_input(
                    settings.source, models.model.manifest.waveform, speed=settings.speed, loop=settings.loop
                )
            )
        )
        if settings.ping:
            stack.enter_context(closing(Pinger(settings.ping, settings.ping_hz))).start()
        Service(settings, models, packets, stop).run()
