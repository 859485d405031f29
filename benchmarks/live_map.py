"""The map's cost with many targets, each sending a position a second: python -m benchmarks.live_map MODEL

CPU time is given as a share of one core, beside that of the broker, which handles the same messages.
"""

import os
import shutil
import sys
import time
from contextlib import closing
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
from playwright.sync_api import Browser, sync_playwright

from edge.daemon.connection import Connection
from edge.daemon.messages import Position
from edge.daemon.settings import BrokerSettings
from edge.model.file import load_model
from tests.mosquitto import Mosquitto
from tests.running import running

SECONDS = 10


def cpu_s(pid: int) -> float:
    return sum(map(int, Path(f"/proc/{pid}/stat").read_text().split()[13:15])) / os.sysconf("SC_CLK_TCK")


def measure(browser: Browser, model_file: Path, targets: int) -> str:
    model, rng = load_model(model_file), np.random.default_rng(0)
    fixed = {
        "node": "hub",
        "time": "",
        "seq": 1,
        "radius_m": 1,
        "zone": None,
        "quality": "good",
        "model": model.id,
    }
    messages = []
    for index, cell in enumerate(rng.integers(len(model.cells), size=targets)):
        (x, y), floor = (
            model.cells[cell] + rng.uniform(-0.5, 0.5, 2) * model.manifest.cell_m,
            model.cell_floor[cell],
        )
        position = Position(target=f"tag-{index}", x=x, y=y, floor=int(floor), **fixed)
        messages.append((f"wavefix/target/{position.target}/position", position.to_json()))
    with (
        TemporaryDirectory() as scratch,
        Mosquitto(Path(scratch), "max_queued_messages 0\n") as broker,
        running("map", model_file, "--broker", broker.url, "--listen", 0) as server,
        browser.new_page() as page,
        closing(Connection(BrokerSettings(broker=broker.url))) as locator,
    ):
        locator.start()
        page.goto(server.line())
        server.has_said("Connected")
        tools = page.context.new_cdp_session(page)
        tools.send("Performance.enable", {"timeDomain": "threadTicks"})

        def used_s() -> list[float]:
            metrics = {
                each["name"]: each["value"] for each in tools.send("Performance.getMetrics")["metrics"]
            }
            return [cpu_s(broker._process.pid), cpu_s(server.process.pid), metrics["TaskDuration"]]

        before_s = used_s()
        for _ in range(SECONDS):
            started_s = time.monotonic()
            for topic, payload in messages:
                locator.send_fresh(topic, payload, wait=True)
            time.sleep(max(0, started_s + 1 - time.monotonic()))
        shares = " | ".join(f"{share:.1%}" for share in np.subtract(used_s(), before_s) / SECONDS)
        return f"| {targets} | {shares} | {page.inner_text('#target-count')} |"


if __name__ == "__main__":
    print("| Targets | Broker | `map` | The page's main thread | Shown |")
    with sync_playwright() as playwright:
        chromium = playwright.chromium.launch(
            executable_path=shutil.which("chromium"), args=["--disable-gpu"]
        )
        for count in (10, 500, 5000):
            print(measure(chromium, Path(sys.argv[1]), count), flush=True)
