"""`map` and `survey` in a real browser, each with a usual load and with ten times that. They need chromium."""

import math
import random
import shutil
import subprocess
import time
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from typing import NamedTuple

from playwright.sync_api import Browser, Page, sync_playwright

from benchmarks.bench import Bench
from benchmarks.commands import memory_mib, processor_s, started
from benchmarks.tables import print_header, print_row
from edge.fix import Fix
from edge.loading import load_model
from edge.mqtt.connection import Connection
from edge.mqtt.messages import position_of
from edge.settings import BrokerSettings
from tests.commands import COMMAND, eventually
from tests.mosquitto import Mosquitto
from tests.running import simulated_esp32

_SECONDS = 5
_RECORDING_S = 0.5


class Opened(NamedTuple):
    page: Page
    pid: int
    after_s: float  # from the command's start until the page had what it shows of the site


@contextmanager
def _opened(browser: Browser, *arguments: object) -> Iterator[Opened]:
    with closing(browser.new_context()) as context:
        page, start_s = context.new_page(), time.perf_counter()
        with started([*COMMAND, *arguments, "--listen", "127.0.0.1:0"], stdout=subprocess.PIPE) as server:
            with page.expect_response("**/api/site") as site:
                page.goto(server.stdout.readline().strip())
            site.value.body()
            yield Opened(page, server.pid, time.perf_counter() - start_s)


def _costs(opened: Opened, meanwhile: Callable[[], object]) -> list[str]:
    """The server's share of a core and its memory, and how busy the page's main thread is."""
    session = opened.page.context.new_cdp_session(opened.page)
    session.send("Performance.enable", {"timeDomain": "threadTicks"})
    before_s, start_s = processor_s(opened.pid), time.perf_counter()
    meanwhile()
    seconds, metrics = time.perf_counter() - start_s, session.send("Performance.getMetrics")["metrics"]
    page_s = next(each["value"] for each in metrics if each["name"] == "TaskDuration")
    server_s = processor_s(opened.pid) - before_s
    return [f"{server_s / seconds:.1%}", f"{memory_mib(opened.pid):.0f} MiB", f"{page_s / seconds:.0%}"]


def _map(bench: Bench, browser: Browser, targets: int) -> None:
    model_file, rng = bench.model("office-a"), random.Random(0)
    model = load_model(model_file)
    places = rng.choices(model.cells.tolist(), k=targets)

    def publish() -> None:
        """Each target circles its place, with a position a second."""
        start_s = time.monotonic()
        for number in range(_SECONDS * targets):
            time.sleep(max(start_s + number / targets - time.monotonic(), 0))
            (x_m, y_m), name, turn = places[number % targets], f"tag{number % targets}", number / targets
            fix = Fix(0, x_m + math.cos(turn), y_m + math.sin(turn), 0, 1, None, "good", ())
            locator.send_fresh(
                f"wavefix/target/{name}/position", position_of(fix, model, "hub", 1, name).to_json()
            )

    with (
        Mosquitto(bench.scratch) as broker,
        closing(Connection(BrokerSettings(broker=broker.url))) as locator,
    ):
        locator.start()
        with _opened(browser, "map", model_file, "--broker", broker.url) as opened:
            costs = _costs(opened, publish)
            eventually(lambda: str(targets) in opened.page.inner_text("#target-count"))
            print_row("`map`", f"{targets:,} targets at 1 Hz", f"{opened.after_s:.1f} s", *costs, "")


def _survey(bench: Bench, browser: Browser, points: int) -> None:
    (site := bench.scratch / f"survey-{points}" / "site").mkdir(parents=True)
    capture = bench.test_captures("office-a")[0]
    for point in range(points):
        shutil.copy(capture, site / f"{point}.npz")
    rows = [f"{point}.npz,{point % 40},{point // 40}\n" for point in range(points)]
    (site / "survey.csv").write_text("file,x,y\n" + "".join(rows))
    with simulated_esp32(site.parent) as device:
        options = ("--source", device.line(), "--out", site, "--seconds", _RECORDING_S)
        with _opened(browser, "survey", *options) as opened:
            costs, start_s = _costs(opened, lambda: time.sleep(_SECONDS)), time.perf_counter()
            opened.page.evaluate(
                "fetch('api/record', {method: 'POST', body: JSON.stringify({places: [[2.5, 2.5]]})})"
            )
            opened.page.wait_for_function(
                "() => document.getElementById('outcome').textContent.includes('Saved')"
            )
            saving_s = time.perf_counter() - start_s - _RECORDING_S
            print_row(
                "`survey`", f"{points:,} points", f"{opened.after_s:.1f} s", *costs, f"{saving_s:.1f} s"
            )


def run(bench: Bench) -> None:
    print_header(
        ["Page", "Load"],
        "Open after",
        "Server's share of a core",
        "Memory",
        "Page's share",
        "A point is saved after",
    )
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"), args=["--disable-gpu"])
        with closing(browser):
            for page, usual in ((_map, 500), (_survey, 200)):
                for size in (usual, 10 * usual):
                    page(bench, browser, size)
