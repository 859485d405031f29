import shlex
import shutil
import subprocess
import sys
from configparser import ConfigParser
from pathlib import Path

import pytest

from tests.commands import eventually

FOLDER = Path(__file__).parents[2] / "systemd"


@pytest.fixture
def unit(tmp_path):
    """The units, pointing at this environment and at a scratch /etc/wavefix."""
    text = (FOLDER / "wavefix.service").read_text()
    path = tmp_path / "wavefix.service"
    path.write_text(text.replace("/opt/wavefix/current", sys.prefix).replace("/etc/wavefix", str(tmp_path)))
    radio = (FOLDER / "wavefix-radio.service").read_text()
    path.with_name("wavefix-radio.service").write_text(radio.replace("/opt/wavefix/current", str(FOLDER)))
    return path


def test_systemd_accepts_the_unit(unit):
    analyse = shutil.which("systemd-analyze") or pytest.skip("needs systemd-analyze")
    done = subprocess.run(
        [analyse, "verify", "--recursive-errors=no", *unit.parent.glob("*.service")],
        capture_output=True,
        text=True,
    )
    assert (done.returncode, done.stderr) == (0, "")


def test_it_is_hardened():
    analyse = shutil.which("systemd-analyze") or pytest.skip("needs systemd-analyze")
    command = [analyse, "security", "--offline=true", "--threshold=25", FOLDER / "wavefix.service"]
    assert subprocess.run(command, capture_output=True).returncode == 0


def test_its_command_publishes_with_the_example_settings(unit, model_file, site, broker, tmp_path):
    shutil.copy(model_file, tmp_path / "site.wavefix")
    settings = (FOLDER / "wavefix.toml").read_text().replace("# name", "name")
    settings = settings.replace("intel5300://", str(site / "walk.dat")).replace(
        "mqtt://127.0.0.1:1883", broker.url
    )
    (tmp_path / "wavefix.toml").write_text(settings)
    (parser := ConfigParser(strict=False, interpolation=None)).read(unit)
    heard = broker.subscribe()
    with subprocess.Popen(shlex.split(parser["Service"]["ExecStart"]), cwd="/") as service:
        try:
            eventually(lambda: heard.texts("wavefix/target/cart7/position"))
        finally:
            service.terminate()
    assert service.returncode == 0
