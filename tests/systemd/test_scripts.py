"""The install and radio scripts, with the system's own tools replaced by ones that only keep a record."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

FOLDER = Path(__file__).parents[2] / "systemd"


@pytest.fixture
def run(tmp_path):
    """Runs a script; returns its result and the system commands that it gave."""
    (tools := tmp_path / "tools").mkdir()
    for name in (
        "apt-get",
        "systemctl",
        "modprobe",
        "ip",
        "iw",
        "rfkill",
        "nexutil",
        "makecsiparams",
        "dpkg",
    ):
        answer = {"dpkg": "echo $ARCHITECTURE", "makecsiparams": "echo PARAMETERS"}.get(name, "")
        (tools / name).write_text(f'#!/bin/sh\necho {name} "$@" >> {tmp_path}/calls\n{answer}\n')
        (tools / name).chmod(0o755)
    path = os.pathsep.join([str(tools), str(Path(sys.executable).parent), os.environ["PATH"]])

    def run(script, *arguments, **settings):
        (tmp_path / "calls").write_text("")
        environment = os.environ | {"PATH": path, "DESTDIR": str(tmp_path / "root")} | settings
        done = subprocess.run([FOLDER / script, *arguments], env=environment, capture_output=True, text=True)
        return done, (tmp_path / "calls").read_text().splitlines()

    return run


def test_an_upgrade_keeps_settings_and_model_and_a_failed_one_keeps_everything(
    run, model_file, site, tmp_path
):
    home, settings = tmp_path / "root/opt/wavefix", tmp_path / "root/etc/wavefix"
    done, calls = run("install.sh", model_file, ARCHITECTURE="amd64", EXTRAS="segno")
    assert done.returncode == 0, done.stderr
    assert "systemctl enable wavefix" in calls
    (settings / "wavefix.toml").write_text("mine")
    first = (home / "current").resolve()
    assert "damaged" in run("install.sh", site / "walk.dat", ARCHITECTURE="amd64")[0].stderr
    assert list(home.glob("release.*")) == [first] == [(home / "current").resolve()]
    assert run("install.sh", ARCHITECTURE="amd64")[0].returncode == 0
    assert list(home.glob("release.*")) == [(home / "current").resolve()] != [first]
    assert (settings / "wavefix.toml").read_text() == "mine"
    assert subprocess.run([home / "current/bin/python", "-c", "import segno"]).returncode == 0
    command = [home / "current/bin/wavefix", "locate", settings / "site.wavefix", site / "walk.dat"]
    assert subprocess.run(command, capture_output=True, check=True).stdout.count(b"\n") > 50


def test_the_runtime_follows_the_system_and_not_the_kernel(run):
    armhf, arm64 = (
        run("install.sh", "--requirements", ARCHITECTURE=name)[0].stdout for name in ("armhf", "arm64")
    )
    assert ("tflite-runtime" in armhf, "numpy<2" in armhf, "litert" in armhf) == (True, True, False)
    assert ("tflite-runtime" in arm64, "numpy<2" in arm64, "litert" in arm64) == (False, False, True)
    assert ("pyroute2" in armhf, "pyroute2" in arm64) == (True, True)
    assert "no TFLite runtime for armel" in run("install.sh", ARCHITECTURE="armel")[0].stderr


def test_each_radio_is_armed_as_its_page_says(run):
    assert run("arm-radio.sh")[1] == []
    assert run("arm-radio.sh", RADIO="wifi")[1] == ["rfkill unblock wifi", "ip link set wlan0 up"]
    intel = run("arm-radio.sh", RADIO="intel5300", CHANNEL="64", WIDTH="HT40-")[1]
    assert intel[1] == "modprobe iwlwifi connector_log=0x5"
    assert intel[-1] == "iw dev wlan0 set channel 64 HT40-"
    nexmon = run("arm-radio.sh", RADIO="nexmon", CHANNEL="36")[1]
    assert {"makecsiparams -c 36/20 -C 1 -N 1", "nexutil -Iwlan0 -s500 -b -l34 -vPARAMETERS"} <= set(nexmon)
    assert "must be none" in run("arm-radio.sh", RADIO="intel")[0].stderr
