"""Frozen CSI, noise and stuck clocks, as each command shows them."""

import json
import threading
from contextlib import contextmanager
from dataclasses import replace
from itertools import cycle

import numpy as np
import pytest

from edge.model.file import save_model
from firmware_bridge.screening import EMPTY, FROZEN, NOISE, STUCK_CLOCK
from tests.commands import daemon, eventually, json_lines, wavefix
from tests.edge.daemon.running import EVENT, POSITION, STATE, STATS, netlink_datagrams, on_a_socket
from tests.faults import frozen, noise, with_stuck_clock
from tests.firmware_bridge.samples import esp32_line, time_us
from tests.running import running
from tests.signals import save
from tests.wavefix.doctor.bench import SENDERS, csi_lines, esp32, examine, failure, said
from training.simulator.card import sender_address
from training.simulator.intel5300_bytes import intel5300_bytes
from wavefix import read_capture

COLD = sender_address(1)


@pytest.fixture(scope="module")
def walk(site):
    return read_capture(site / "walk.dat")


def test_inspect_says_that_a_real_capture_is_empty(shared):
    done = wavefix("inspect", shared / "captures/hard/nexmon_all_zero.pcap", "--json", check=False)
    described = json.loads(done.stdout)
    assert (described["records"], described["packets"], described["skipped"]) == (30, 0, {EMPTY: 30})
    assert "all zero" in described["notes"][0]
    assert "no usable CSI" in done.stderr


def test_inspect_names_faulty_senders_and_exports_the_rest(walk, tmp_path):
    packets, noisy = frozen(walk, [COLD]), walk.sender == sender_address(2)
    packets.csi[noisy] = noise(packets.csi[noisy].shape)
    capture = save(tmp_path / "walk.npz", packets)
    described = json.loads(wavefix("inspect", capture, "--json", "--export", tmp_path / "out.npz").stdout)
    assert described["faulty_senders"].keys() == {FROZEN, NOISE}
    assert described["faulty_senders"][NOISE] == {sender_address(2): noisy.sum()}
    assert any(f"from {COLD} (frozen CSI)" in note for note in described["notes"])
    assert described["records"] == len(walk) == described["packets"] + sum(described["skipped"].values())
    assert len(np.load(tmp_path / "out.npz")["csi"]) == described["packets"]


def test_locate_takes_a_frozen_sender_for_a_silent_one(walk, model_file, tmp_path):
    done = wavefix("locate", model_file, save(tmp_path / "frozen.npz", frozen(walk, [COLD], after_s=3)))
    is_gone = (walk.sender == COLD) & (walk.time_s > walk.time_s[0] + 3)
    silent = json_lines(wavefix("locate", model_file, save(tmp_path / "silent.npz", walk[~is_gone])).stdout)
    fixes = json_lines(done.stdout)
    assert f"from {COLD} (frozen CSI)" in done.stderr
    assert len(fixes) == len(silent) > 60
    for fix, expected in zip(fixes[40:], silent[40:], strict=True):
        assert (fix["x"], fix["y"]) == pytest.approx((expected["x"], expected["y"]), abs=0.1)
        assert fix["quality"] == expected["quality"]


def test_locate_refuses_a_file_whose_clock_is_stuck(walk, model_file, tmp_path):
    done = wavefix("locate", model_file, save(tmp_path / "stuck.npz", with_stuck_clock(walk)), check=False)
    assert (done.returncode, done.stdout) == (1, "")
    assert "the timestamps stand still" in done.stderr


def test_doctor_fails_on_a_frozen_sender_and_on_a_stuck_file(walk, model_file, tmp_path):
    findings = examine(
        source=str(save(tmp_path / "one.npz", frozen(walk, [COLD]))), model=model_file, seconds=20
    )
    assert f"from {COLD} (frozen CSI)" in failure(findings)
    assert "4 of the model's" not in str(findings)
    findings = examine(source=str(save(tmp_path / "all.npz", frozen(walk))), model=model_file, seconds=20)
    assert [(each.check, each.status) for each in findings] == [("model", "ok"), ("signal", "failed")]
    assert STUCK_CLOCK in failure(examine(source=str(save(tmp_path / "stuck.npz", with_stuck_clock(walk)))))


@pytest.mark.parametrize(("every", "status"), [(1, "warning"), (50, "ok")])
def test_doctor_tells_a_noisy_sender_from_stray_noise(walk, tmp_path, every, status):
    csi, rows = walk.csi.copy(), np.flatnonzero(walk.sender == COLD)[::every]
    csi[rows] = noise(csi[rows].shape)
    findings = examine(source=str(save(tmp_path / "noisy.npz", replace(walk, csi=csi))), seconds=20)
    (signal,) = [each for each in findings if each.check == "signal"]
    assert (signal.status, list(signal.data["senders"]), signal.data["reason"]) == (status, [COLD], NOISE)
    assert "another cable" not in str(findings)


@pytest.mark.slow
def test_doctor_on_a_port_that_repeats_one_line_or_whose_clock_is_stuck(tmp_path):
    with esp32(tmp_path / "one", lambda _: csi_lines(0)) as source:
        assert f"from {SENDERS[0]} (frozen CSI)" in failure(examine(source=source, seconds=3))
    with esp32(tmp_path / "stuck", lambda n: csi_lines(n).replace(b"%d" % time_us(n), b"7")) as source:
        (warning,) = said(examine(source=source, seconds=2), "warning")
    assert "clock is stuck" in warning


@contextmanager
def card_sending(driver, packets):
    """Sends the packets over and over, about 80 a second, as an Intel 5300's driver would."""
    content = intel5300_bytes(replace(packets, csi=packets.csi / 30), np.random.default_rng(0))
    done = threading.Event()

    def send():
        for datagram in cycle(list(netlink_datagrams(content))):
            if done.wait(0.006):
                return
            driver.send(datagram)

    (thread := threading.Thread(target=send)).start()
    try:
        yield
    finally:
        done.set()
        thread.join()


@pytest.fixture
def impatient_model(model, tmp_path):
    manifest = model.manifest.model_copy(update={"lost_after_s": 1.0})
    save_model(replace(model, manifest=manifest), path := tmp_path / "impatient")
    return path


@pytest.mark.parametrize("fault", [frozen, lambda walk: walk[:1]], ids=["frozen", "one packet for ever"])
def test_the_daemon_loses_a_frozen_target_and_finds_it_again(walk, impatient_model, broker, caplog, fault):
    heard = broker.subscribe()
    with on_a_socket(impatient_model, broker, stats_interval_s=0.2) as driver:
        with card_sending(driver, walk):
            eventually(lambda: heard.texts(POSITION))
        with card_sending(driver, fault(walk)):
            eventually(lambda: any(stats["drops"].get(FROZEN) for stats in heard.payloads(STATS)))
            eventually(lambda: [event["type"] for event in heard.payloads(EVENT)][-1:] == ["lost"])
            eventually(lambda: walk.sender[0] in heard.payloads(STATS)[-1]["missing_senders"])
            eventually(lambda: not heard.payloads(STATE)[-1]["present"])
        with card_sending(driver, walk[200:]):
            eventually(lambda: heard.payloads(STATE)[-1]["present"])
    assert "(frozen CSI)" in caplog.text


def test_the_daemon_goes_on_locating_while_the_clock_is_stuck(walk, model_file, broker, caplog):
    heard = broker.subscribe()
    with on_a_socket(model_file, broker) as driver, card_sending(driver, with_stuck_clock(walk)):
        eventually(lambda: len(heard.texts(POSITION)) > 8)
        assert "lost" not in [event["type"] for event in heard.payloads(EVENT)]
    assert caplog.text.count("clock is stuck") == 1


def test_a_board_with_a_stuck_clock_reports_its_sound_tag_and_names_no_passer_by(broker, tmp_path):
    sound, cold, passer_by = SENDERS

    def prints(packet):
        lines = [esp32_line(packet, sender=sound).replace(b"%d" % time_us(packet), b"%d" % time_us(0))]
        return b"".join([*lines, esp32_line(0, sender=cold), esp32_line(0, sender=passer_by)])

    def windows(tag):
        return sum(each["topic"].endswith(f"/{tag}") for each in list(heard.messages))

    heard = broker.subscribe()
    (config := tmp_path / "board.toml").write_text("stats_interval_s = 0.2")
    options = ("--config", config, "--broker", broker.url, f"--tag={sound}=bed", f"--tag={cold}=trolley")
    with (
        esp32(tmp_path / "port", prints) as source,
        daemon(*options, "--name=hall", "--source", source) as board,
    ):
        eventually(lambda: windows("bed") > 12, 60)
        warnings = said(examine(source=broker.url, seconds=1), "warning")
        board.terminate()
        log = board.stderr.read()
    assert windows("trolley") <= 2
    assert heard.payloads("wavefix/node/hall/stats")[-1]["drops"][FROZEN]
    assert any("left out by hall (frozen CSI)" in warning for warning in warnings)
    assert "from trolley (frozen CSI)" in log
    assert passer_by not in log + json.dumps(heard.messages)


@pytest.mark.slow
def test_survey_saves_no_point_from_a_frozen_device(tmp_path):
    def prints(packet):
        return esp32_line(0).replace(b"%d" % time_us(0), b"%d" % time_us(10 * packet))

    with (
        esp32(tmp_path / "port", prints) as source,
        running("survey", "--source", source, "--out", tmp_path / "site", "--seconds", 1) as survey,
    ):
        survey.type("1 1")
        survey.process.stdin.close()
        assert survey.process.wait(60) == 1
    assert "Nothing was saved" in "".join(survey.out + survey.err)
    assert not list((tmp_path / "site").rglob("*.npz"))
