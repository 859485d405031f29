"""Each way in which a device fails, on real pseudo-terminals and sockets."""

import grp
import json
import os
import select
import socket
import subprocess
import sys
import time
from contextlib import closing, contextmanager

import pytest

from firmware_bridge.sources import open_source
from tests.commands import COMMAND, daemon, eventually, wavefix
from tests.firmware_bridge.samples import esp32_line
from tests.mosquitto import free_port
from tests.wavefix.doctor.bench import SENDERS, csi_lines, esp32, examine, failure, said, through_uart
from wavefix.doctor import clock
from wavefix.doctor.devices import check_devices


@pytest.fixture
def path(tmp_path):
    return tmp_path / "port"


@contextmanager
def other_program(code):
    script = f"{code}\nprint(flush=True)\ninput()"
    with subprocess.Popen(
        [sys.executable, "-c", script], stdin=subprocess.PIPE, stdout=subprocess.PIPE
    ) as process:
        try:
            process.stdout.readline()
            yield process
        finally:
            process.kill()


@pytest.mark.slow
def test_a_working_device_passes_with_its_senders_listed(path):
    with esp32(path) as source:
        report = json.loads(wavefix("doctor", "--source", source, "--seconds", 1, "--json").stdout)
    checks = {check["check"]: check for check in report["checks"]}
    assert report["ok"]
    assert list(checks) == ["device", "packets", "senders", "clock"]
    assert {(row["sender"], row["level_dbm"]) for row in checks["senders"]["data"]["senders"]} == {
        (sender, -55) for sender in SENDERS
    }


def test_no_such_port(path):
    done = wavefix("doctor", "--source", f"esp32://{path}", check=False)
    assert (done.returncode, done.stderr) == (1, "")
    assert f"No such port: {path}" in done.stdout
    assert "What to do: Check that the board is plugged in" in done.stdout


def test_no_permission(path):
    with esp32(path) as source:
        if os.geteuid():
            path.chmod(0o060)
            launcher = []
        else:  # another's port, and a root without the right to override that
            os.chown(path, 65534, grp.getgrnam("dialout").gr_gid)
            path.chmod(0o660)
            launcher = ["setpriv", "--bounding-set=-dac_override", "--inh-caps=-all", "--clear-groups"]
        done = subprocess.run(
            [*launcher, *COMMAND, "doctor", "--source", source], capture_output=True, text=True
        )
        assert done.returncode == 1
        assert f"No permission to open {path}" in done.stdout
        assert f"usermod -aG {path.group()} " in done.stdout


@pytest.mark.parametrize("scheme", ["esp32", "atheros"])
def test_a_port_that_another_program_merely_has_open_is_not_touched(path, scheme):
    board, port = os.openpty()
    path.symlink_to(os.ttyname(port))
    os.write(board, b"for the other program\n")
    with other_program(f"import os; os.open({str(path)!r}, os.O_RDONLY | os.O_NOCTTY)") as other:
        assert f"(process {other.pid})" in failure(examine(source=f"{scheme}://{path}"))
    assert select.select([port], [], [], 5)[0]
    assert os.read(port, 100) == b"for the other program\n"
    os.close(board)
    os.close(port)


def test_the_running_service_is_named_and_not_disturbed(path, broker):
    heard = broker.subscribe()
    options = ("--broker", broker.url, "--name", "hall", "--tag", f"{SENDERS[0]}=trolley")
    with esp32(path) as source, daemon("--source", source, *options) as service:
        eventually(lambda: any("/moments/" in message["topic"] for message in heard.messages))
        findings = examine(source=source, broker=broker.url, name="hall")
        before = len(heard.messages)
        eventually(lambda: len(heard.messages) > before + 2)
    assert f"in use by the running wavefix service (`wavefix run`, process {service.pid})" in failure(
        findings
    )
    assert "The node hall is online there. " in said(findings, "ok")
    assert heard.texts("wavefix/node/hall/status")[:2] in (["online"], ["online", "offline"])
    assert [message["payload"] for message in heard.messages[:before]].count("offline") == 0
    assert {message["topic"].split("/")[3] for message in heard.messages if message["topic"] != "probe"} <= {
        "status",
        "info",
        "moments",
        "stats",
    }


def test_a_program_that_asks_for_no_lock_cannot_open_the_port_either(path):
    launcher = [] if os.geteuid() else ["setpriv", "--bounding-set=-sys_admin", "--inh-caps=-all"]
    command = [*launcher, "head", "-c0", path]
    with esp32(path) as source:
        with closing(open_source(source)):
            assert subprocess.run(command, capture_output=True).returncode
        subprocess.run(command, check=True)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("board_baud", "given_baud"), [(115_200, 921_600), (921_600, 115_200), (921_600, 460_800)]
)
def test_a_wrong_baud_rate_is_named_with_the_right_one(path, board_baud, given_baud):
    with esp32(path, baud=board_baud) as source:
        text = failure(examine(source=f"{source}?baud={given_baud}"))
    assert text.startswith(f"Wrong baud rate: at {given_baud} baud")
    assert f"'{source}?baud={board_baud}'" in text


def test_the_stand_in_uart_is_faithful_at_the_right_rate():
    assert through_uart(csi_lines(0), 9600, 9600) == csi_lines(0)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("prints", "cause"),
    [
        (b"", "The device is silent"),
        (b"\x1b[0;32mI (312) app: Hello world!\x1b[0m\r\n", "no CSI lines. Flash firmware"),
        (b"rst:0x1 (POWERON_RESET),boot:0x3\r\nwaiting for download\r\n", "reset button"),
        (esp32_line(0)[:150] + b"\n", "none of it is usable: torn line"),
    ],
)
def test_a_board_that_gives_no_packets_is_explained_by_what_it_prints(path, prints, cause):
    with esp32(path, lambda _: prints) as source:
        assert cause in failure(examine(source=source))


def test_a_bare_device_path_is_not_read_as_a_capture(path):
    with esp32(path) as source:
        assert f"--source {source}" in failure(examine(source=str(path)))


def test_a_udp_port_in_use_and_then_silent():
    port = free_port(socket.SOCK_DGRAM)
    source = f"nexmon://127.0.0.1:{port}"
    bind = f"import socket; s = socket.socket(type=socket.SOCK_DGRAM); s.bind(('127.0.0.1', {port}))"
    with other_program(bind) as other:
        assert f"(process {other.pid})" in failure(examine(source=source))
    assert "silent" in failure(examine(source=source, seconds=0.1))


def test_a_feitcsi_server_that_has_a_client_is_sent_no_command():
    with socket.socket(type=socket.SOCK_DGRAM) as server:
        server.bind(("127.0.0.1", 0))
        address = server.getsockname()
        with other_program(f"import socket; s = socket.socket(type=socket.SOCK_DGRAM); s.connect({address})"):
            assert "is in use" in failure(examine(source=f"feitcsi://127.0.0.1:{address[1]}"))
        assert not select.select([server], [], [], 0)[0]


def test_devices_are_listed_by_their_stable_names(tmp_path):
    assert check_devices(tmp_path).status == "warning"
    links = {"by-id/usb-Espressif_USB_JTAG_24:0A-if00": "ttyACM0", "by-path/usb-0:1.1": "ttyACM0"}
    for link, port in (links | {"by-path/usb-0:1.2": "ttyUSB0"}).items():
        (tmp_path / "dev/serial" / link).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / "dev/serial" / link).symlink_to(f"../../{port}")
        (tmp_path / "dev" / port).touch()
    for slot, device in enumerate(["4235", "1533"]):
        (card := tmp_path / f"sys/bus/pci/devices/{slot}").mkdir(parents=True)
        (card / "modalias").write_text(f"pci:v00008086d0000{device}sv00008086sd00001001bc02sc80i00\n")
    assert [device["source"] for device in check_devices(tmp_path).data["devices"]] == [
        f"esp32://{tmp_path}/dev/serial/by-id/usb-Espressif_USB_JTAG_24:0A-if00",
        f"esp32://{tmp_path}/dev/serial/by-path/usb-0:1.2",
        "intel5300://",
    ]


@pytest.mark.parametrize(
    ("in_1970", "synchronised", "status"),
    [(True, False, "failed"), (False, False, "warning"), (False, True, "ok")],
)
def test_the_clock(monkeypatch, in_1970, synchronised, status):
    monkeypatch.setattr(clock, "is_synchronised", lambda: synchronised)
    if in_1970:
        monkeypatch.setattr(time, "time", lambda: 1000.0)
    assert clock.check_clock().status == status
