"""`wavefix demo`."""

from typing import Annotated

import typer

from wavefix.terminal import require_extra


def demo(
    show_map: Annotated[
        bool, typer.Option("--map", help="Show several targets in a browser, until Ctrl-C.")
    ] = False,
    listen: Annotated[
        str | None, typer.Option(metavar="HOST:PORT", help="Implies --map. [default: 127.0.0.1, any port]")
    ] = None,
) -> None:
    """Simulate a site, train on it, and follow a walk through the real daemon and an embedded broker.

    Example: wavefix demo --map
    """
    require_extra("demo", "demo")
    if show_map or listen:
        from wavefix.demo.live_map import run_map_demo

        run_map_demo(listen or "127.0.0.1:0")
    else:
        from wavefix.demo.terminal_walk import run_demo

        run_demo()
