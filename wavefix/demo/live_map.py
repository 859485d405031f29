"""The demo in a browser: several targets stroll about until it is stopped."""

import signal
import webbrowser
from contextlib import ExitStack, closing, suppress
from pathlib import Path
from threading import Thread

from edge.settings import BrokerSettings
from training.simulator.intel5300_bytes import intel5300_bytes
from training.simulator.paths import round_trip
from training.simulator.surveyor import build
from wavefix.demo.broker import HOST, embedded_broker
from wavefix.demo.steps import PLAN, start, stop, trained_site
from wavefix.web.map_page import MapPage
from wavefix.web.server import Listener

_STROLLERS = ("cart7", "forklift", "cleaner")
_LEAVER, _LEAVES_AFTER_ROUNDS = "scanner", 100  # shows how a target that has gone looks


def run_map_demo(listen: str) -> None:
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    with suppress(KeyboardInterrupt), ExitStack() as stack:
        listener = stack.enter_context(closing(Listener(listen)))
        folder = stack.enter_context(trained_site())
        _record_strolls(folder)
        broker = f"mqtt://{HOST}:{stack.enter_context(embedded_broker())}"
        page = stack.enter_context(closing(MapPage(folder / "site.wavefix", BrokerSettings(broker=broker))))
        (folder / "demo.toml").write_text(f'broker = "{broker}"\nstate_dir = "."\nstats_interval_s = 2\n')
        for name in (*_STROLLERS, _LEAVER):
            options = f"--source {name}.dat --name {name} --config demo.toml" + " --loop" * (name != _LEAVER)
            stack.callback(stop, start(folder, f"run site.wavefix {options}"))
        print("\n$ wavefix map site.wavefix --config demo.toml", flush=True)
        # A browser in the terminal would hold up the server that it waits for.
        Thread(target=webbrowser.open, args=listener.links[:1], daemon=True).start()
        listener.serve("map", "Live map", page.routes())


def _record_strolls(folder: Path) -> None:
    site, card, rng = build(PLAN)
    card.start_new_day()
    for name in (*_STROLLERS, _LEAVER):
        xy = round_trip(site, rng)[: _LEAVES_AFTER_ROUNDS if name == _LEAVER else None]
        (folder / f"{name}.dat").write_bytes(intel5300_bytes(card.record(xy), rng))
