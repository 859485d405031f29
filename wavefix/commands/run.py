"""`wavefix run`."""

import signal
from typing import Annotated

import typer

from wavefix.commands import options
from wavefix.processes import event_on


def run(
    model: options.OptionalModel = None,
    source: Annotated[
        str | None,
        typer.Option(
            help="A capture, a device such as wifi://wlan0, the boards' broker, or espresense://HOST."
        ),
    ] = None,
    broker: options.Broker = None,
    name: options.NodeName = None,
    config: options.Config = None,
    tag: Annotated[
        list[str] | None,
        typer.Option(
            metavar="ID=NAME", help="A tag's MAC address or ESPresense id, and its name. Repeatable."
        ),
    ] = None,
    share: Annotated[
        str | None, typer.Option(metavar="K/N", help="This locator is the Kth of N that divide the tags.")
    ] = None,
    speed: Annotated[float | None, typer.Option(help="A capture's pace; 0 is flat out. [default: 1]")] = None,
    loop: Annotated[bool | None, typer.Option(help="Play a capture over and over.")] = None,
    track: options.Track = None,
) -> None:
    """Locate this board or the tags that boards hear, and publish positions on MQTT.

    Example: wavefix run site.wavefix --source intel5300:// --broker mqtt://hub --name cart7

    A board: wavefix run --source esp32:///dev/ttyUSB0 --broker mqtt://hub --tag 24:0a:c4:00:00:01=trolley

    Their locator: wavefix run site.wavefix --source mqtt://hub --name locator

    With ESPresense nodes: wavefix run site.wavefix --source espresense://hub --tag iBeacon:UUID-1-2=keys
    """
    stop, reload = event_on(signal.SIGINT, signal.SIGTERM), event_on(signal.SIGHUP)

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
