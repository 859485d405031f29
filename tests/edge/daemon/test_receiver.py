"""The daemon against a real Mosquitto."""

import shutil
import signal
import threading
from dataclasses import replace

import numpy as np
import pytest

from edge.inference.csi import CsiFrontEnd
from edge.model.file import save_model
from firmware_bridge.live.source import Source
from firmware_bridge.sources import open_source
from tests.commands import daemon, eventually, json_lines, wavefix
from tests.edge.daemon.running import (
    EVENT,
    INFO,
    POSITION,
    STATE,
    STATS,
    STATUS,
    configured,
    in_thread,
    netlink_datagrams,
    on_a_socket,
)
from tests.signals import save
from training.simulator.card import sender_address
from wavefix import read_capture


def changed(model, path, **manifest):
    save_model(replace(model, manifest=model.manifest.model_copy(update=manifest)), path)
    return path


def xy(messages):
    return np.array([(message["x"], message["y"]) for message in messages])


@pytest.fixture(scope="module")
def located(model_file, site):
    return json_lines(wavefix("locate", model_file, site / "walk.dat").stdout)


def test_a_file_reaches_a_subscriber_whole_with_events_that_pair_up(model, model_file, site, broker, located):
    heard = broker.subscribe()
    wavefix(
        "run",
        model_file,
        "--source",
        site / "walk.dat",
        "--broker",
        broker.url,
        "--name",
        "cart7",
        "--speed",
        0,
    )
    eventually(lambda: heard.texts(STATUS) == ["online", "offline"])
    positions = heard.payloads(POSITION)
    assert xy(positions) == pytest.approx(xy(located))
    assert [position["seq"] for position in positions] == list(range(1, len(located) + 1))
    assert set(positions[0]) == set(located[0]) - {"file", "time_s"}
    assert (positions[0]["schema"], positions[0]["target"], positions[0]["model"]) == (1, "cart7", model.id)
    rooms = ["room-1-1", "room-1-2", "room-2-2", "room-2-1"]
    assert [(event["type"], event["zone"]) for event in heard.payloads(EVENT)] == [
        ("found", None),
        *[(kind, room) for room in rooms for kind in ("enter", "leave")],
        ("lost", None),
    ]
    latecomer = broker.subscribe()
    assert latecomer.texts(STATUS) == ["offline"]
    assert latecomer.payloads(STATE)[0]["present"] is False
    assert sorted(latecomer.payloads("wavefix/node/cart7/info")[0]["zones"]) == sorted(rooms)
    assert not latecomer.texts(POSITION)


def test_netlink_datagrams_give_the_files_positions_then_silence_gives_lost(
    model, site, broker, located, tmp_path
):
    heard = broker.subscribe()
    with on_a_socket(changed(model, tmp_path / "impatient", lost_after_s=1.0), broker) as driver:
        eventually(lambda: heard.texts(STATUS))
        for datagram in netlink_datagrams((site / "walk.dat").read_bytes()):
            driver.send(datagram)
        eventually(lambda: [event["type"] for event in heard.payloads(EVENT)][-2:] == ["leave", "lost"])
        assert heard.texts(STATUS) == ["online"]
    assert xy(heard.payloads(POSITION)) == pytest.approx(xy(located), abs=0.01)


@pytest.mark.parametrize(("ending", "exit_code"), [("terminate", 0), ("kill", -9)])
def test_status_goes_offline_however_it_ends(model_file, site, broker, ending, exit_code):
    heard = broker.subscribe()
    with daemon(
        model_file, "--source", site / "walk.dat", "--loop", "--broker", broker.url, "--name", "cart7"
    ) as process:
        eventually(lambda: len(heard.texts(POSITION)) > 2)
        getattr(process, ending)()
        assert process.wait(10) == exit_code
    eventually(lambda: heard.texts(STATUS) == ["online", "offline"])


def test_a_new_model_is_taken_and_a_bad_one_is_not(model, model_file, site, broker, tmp_path):
    heard, path = broker.subscribe(), shutil.copy(model_file, tmp_path / "model")

    def models():
        return list(dict.fromkeys(position["model"] for position in heard.payloads(POSITION)))

    with daemon(*configured(tmp_path, path, site / "walk.dat", broker.url, speed=5)) as process:
        eventually(models)
        path.write_bytes(b"half a model")
        process.send_signal(signal.SIGHUP)
        assert "Keeping model" in next(line for line in process.stderr if "model" in line)
        so_far = len(heard.texts(POSITION))
        eventually(lambda: len(heard.texts(POSITION)) > so_far + 5)
        changed(model, path, zones=[])
        eventually(lambda: len(models()) == 2 and heard.payloads(EVENT)[-1]["type"] == "leave")
    assert list(dict.fromkeys(info["model"] for info in heard.payloads(INFO))) == models()


def of_another_site(model, path):
    links = [replace(link, sender=f"other-{index}") for index, link in enumerate(model.manifest.links)]
    names = {old.sender: new.sender for old, new in zip(model.manifest.links, links, strict=True)}
    samples = [replace(each, sender=np.full(len(each), names[each.sender[0]])) for each in model.samples]
    changed(replace(model, samples=samples), path, links=links)


def truncated(model, path):
    path.write_bytes(path.read_bytes()[:5000])


@pytest.mark.parametrize(("spoil", "reason"), [(of_another_site, "another site"), (truncated, "damaged")])
def test_the_last_model_that_worked_stays_in_use_also_after_a_restart(
    model, model_file, site, broker, tmp_path, state_folder, spoil, reason
):
    heard, path = broker.subscribe(), shutil.copy(model_file, tmp_path / "model")
    arguments = configured(tmp_path, path, site / "walk.dat", broker.url, speed=3)

    def has_rejected_it_and_carries_on():
        eventually(lambda: heard.payloads(INFO) and heard.payloads(INFO)[-1]["rejected_model"])
        so_far = len(heard.texts(POSITION))
        eventually(lambda: len(heard.texts(POSITION)) > so_far + 5)
        info = heard.payloads(INFO)[-1]
        assert (info["model"], reason in info["rejected_model"]["reason"]) == (model.id, True)
        assert {position["model"] for position in heard.payloads(POSITION)} == {model.id}

    with daemon(*arguments) as process:
        eventually(lambda: list(state_folder.glob("*.wavefix")))
        spoil(model, path)
        process.send_signal(signal.SIGHUP)
        has_rejected_it_and_carries_on()
        assert "lost" not in [event["type"] for event in heard.payloads(EVENT)]
    eventually(lambda: heard.texts(STATUS)[-1] == "offline")
    heard.messages.clear()
    with daemon(*arguments):
        has_rejected_it_and_carries_on()


def test_senders_that_all_fall_silent_are_all_missing(model, model_file, site, broker):
    heard, senders = broker.subscribe(), {link.sender for link in model.manifest.links}
    with on_a_socket(model_file, broker, stats_interval_s=4) as driver:
        eventually(lambda: heard.texts(STATUS))
        for datagram in list(netlink_datagrams((site / "walk.dat").read_bytes()))[:80]:
            driver.send(datagram)
        stats = eventually(lambda: heard.payloads(STATS))[0]
    assert stats["fixes"]
    assert set(stats["missing_senders"]) == senders


def test_an_alias_stands_in_for_a_replaced_sender(model_file, site, broker, located, tmp_path):
    packets, heard = read_capture(site / "walk.dat"), broker.subscribe()
    replaced = np.where(packets.sender == sender_address(1), "aa:bb:cc:00:00:09", packets.sender)
    capture = save(tmp_path / "walk.npz", replace(packets, sender=replaced))
    aliases = {"AA-BB-CC-00-00-09": sender_address(1)}
    wavefix(
        "run", *configured(tmp_path, model_file, capture, broker.url, aliases=aliases, loop=False, speed=0)
    )
    eventually(lambda: "offline" in heard.texts(STATUS))
    assert xy(heard.payloads(POSITION)) == pytest.approx(xy(located), abs=0.01)


class Backlogged(Source):
    """Always has the next packet ready, as a full socket has, while its clock falls ever farther behind."""

    def __init__(self, packets):
        self._packets, self._reads = packets, 0

    def read(self, timeout_s):
        self._reads += 1
        return [replace(self._packets[:4], time_s=np.full(4, self._reads * 1e-6))]

    def close(self):
        pass


def test_a_backlog_is_shed_and_counted(model_file, site, broker):
    packets, heard = read_capture(site / "walk.dat"), broker.subscribe()
    with in_thread(model_file, broker, Backlogged(packets), stats_interval_s=0.2):
        eventually(lambda: any(stats["drops"].get("overload") for stats in heard.payloads(STATS)), 60)


def test_a_target_is_lost_when_packets_go_on_but_no_longer_give_a_fix(
    model, site, broker, tmp_path, monkeypatch
):
    heard, source = broker.subscribe(), open_source(str(site / "walk.dat"), loop=True)
    has_died = threading.Event()  # one of a pair of senders
    monkeypatch.setattr(
        CsiFrontEnd, "answerable", lambda _, moments: np.full(len(moments.count), not has_died.is_set())
    )
    with in_thread(changed(model, tmp_path / "impatient", lost_after_s=1.0), broker, source):
        eventually(lambda: heard.texts(EVENT))
        has_died.set()
        eventually(lambda: heard.payloads(EVENT)[-1]["type"] == "lost")
        has_died.clear()
        eventually(lambda: heard.payloads(STATE)[-1]["present"])


@pytest.mark.parametrize("source", ["intel530://", "esp32://dev/ttyUSB0", "/dev/null"])
def test_a_misspelt_source_ends_it_for_good(model_file, broker, source):
    with daemon(model_file, "--source", source, "--broker", broker.url) as process:
        assert process.wait(60) == 78
