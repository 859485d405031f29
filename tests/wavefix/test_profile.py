import json
import socket
from contextlib import closing
from pathlib import Path
from threading import Event, Thread

import pytest

from edge.profiling.profile import read_profile
from edge.profiling.profiler import take_profile
from edge.settings import PartialSettings
from edge.stopwatch import STAGES
from firmware_bridge.errors import WavefixError
from firmware_bridge.live import netlink
from tests.commands import eventually, refusal, wavefix
from tests.edge.daemon.running import STATS, netlink_datagrams, on_a_socket

STORED = Path(__file__).parents[1] / "edge/model/format_1"
CSI, BLIND, CAPTURE = (STORED / name for name in ("csi.wavefix", "blind.wavefix", "capture.dat"))


@pytest.fixture(scope="module")
def saved(tmp_path_factory):
    path = tmp_path_factory.mktemp("profile") / "run.json"
    path.write_text(wavefix("profile", CSI, "--json", "--seconds", 0.2).stdout)
    return path


def profiled(seconds=0.1, **settings):
    return take_profile(PartialSettings(**settings), CSI, seconds, Event())


def test_a_model_alone_is_timed_on_its_own_samples(saved):
    run = json.loads(saved.read_text())
    assert list(run["stages"]) == [stage for stage in STAGES if stage != "decoding"]
    for times in [*run["stages"].values(), run["to_position"]]:
        assert 0 < times["p50_ms"] <= times["p99_ms"] <= times["worst_ms"] <= run["total"]["worst_ms"]
    assert 20 < run["rss_mib"] < 200
    assert run["startup_s"] > 0
    assert run["max_packets_per_s"] > 0
    assert run["runtime"]["tflite"].startswith("ai-edge-litert")


def test_a_file_adds_decoding_and_the_daemons_state_is_left_alone(state_folder, tmp_path):
    run = profiled(source=str(CAPTURE), state_dir=tmp_path, password_file=tmp_path / "unreadable")
    assert list(run.stages) == list(STAGES)
    assert not [*state_folder.iterdir(), *tmp_path.iterdir()]


def test_without_tracking_a_window_is_ten_packets_of_its_busiest_sender():
    run, senders = profiled(track=False), 2
    assert "tracking" not in run.stages
    assert 10 <= run.packets_per_fix <= 10 * senders


@pytest.mark.slow
def test_a_live_source_is_timed_until_it_is_stopped(monkeypatch):
    driver, connector = socket.socketpair(type=socket.SOCK_DGRAM)
    monkeypatch.setattr(netlink, "open_connector", lambda _: connector)
    stop = Event()

    def send():
        for datagram in netlink_datagrams(CAPTURE.read_bytes() * 20):
            driver.send(datagram)  # it blocks once the socket is full, so by the end most have been read
        stop.set()

    with closing(driver):
        Thread(target=send).start()
        run = take_profile(PartialSettings(source="intel5300://"), CSI, 60, stop)
    assert run.fixes > 1
    assert "decoding" in run.stages


def test_a_saved_run_is_compared_with_a_model(saved):
    lines = wavefix("profile", saved, BLIND, "--seconds", 0.1).stdout.splitlines()
    _, *cells = next(line for line in lines if line.startswith("total")).split()
    assert float(cells[0]) == pytest.approx(read_profile(saved).total.p50_ms, abs=1e-3)
    assert float(cells[-1]) == pytest.approx(float(cells[3]) / float(cells[0]), rel=0.05)


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_run_saved_on_windows_opens(saved, tmp_path, encoding):
    (tmp_path / "run.json").write_text(saved.read_text(), encoding, newline="\r\n")
    assert read_profile(tmp_path / "run.json") == read_profile(saved)


@pytest.mark.slow
def test_mistakes_get_one_message(saved, tmp_path):
    (tmp_path / "cut.json").write_text(saved.read_text()[:200])
    assert "cut.json: not a saved profile" in refusal("profile", CSI, tmp_path / "cut.json")
    assert "gone.wavefix: cannot be read" in refusal("profile", saved, tmp_path / "gone.wavefix")
    with pytest.raises(WavefixError, match="`stats` topic"):
        profiled(source="mqtt://127.0.0.1")
    with pytest.raises(WavefixError, match="no packet came"):
        profiled(source=f"esp32://{tmp_path}/unplugged")


def test_the_daemons_stats_carry_the_same_stages(broker):
    heard = broker.subscribe()
    with on_a_socket(CSI, broker, stats_interval_s=0.1) as driver:
        for datagram in netlink_datagrams(CAPTURE.read_bytes()):
            driver.send(datagram)
        stats = eventually(lambda: next((each for each in heard.payloads(STATS) if each["total"]), None))
    assert list(stats["stages"]) == list(STAGES)
    assert stats["total"]["worst_ms"] >= stats["stages"]["moments"]["worst_ms"] > 0
