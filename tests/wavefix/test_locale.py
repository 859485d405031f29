"""Names beyond ASCII, where the locale knows nothing else."""

import os
import subprocess

import pytest

from tests.commands import COMMAND, eventually
from tests.edge.daemon.publishing import CAPTURE, MODEL

ASCII_LOCALE = {"LC_ALL": "C", "PYTHONCOERCECLOCALE": "0", "PYTHONUTF8": "0"}
pytestmark = pytest.mark.parametrize("locale", [ASCII_LOCALE, {"PYTHONIOENCODING": "ascii"}])


def output_of(locale, *arguments):
    done = subprocess.run(
        [*COMMAND, *arguments], env=os.environ | locale, capture_output=True, encoding="utf-8"
    )
    assert "Traceback" not in done.stderr
    return done.stdout


def test_doctor_shows_a_name_and_opens_a_path_from_the_settings(locale, broker, tmp_path):
    (tmp_path / "Zoë.wavefix").write_bytes(MODEL.read_bytes())
    settings = f'name = "Zoë"\nmodel = "Zoë.wavefix"\nsource = "{CAPTURE}"\nbroker = "{broker.url}"'
    (tmp_path / "wavefix.toml").write_text(settings, "utf-8")
    output = output_of(locale, "doctor", "--config", tmp_path / "wavefix.toml", "--seconds", "0.1")
    assert "sets up Zoë as a receiver" in output
    assert "Zoë.wavefix passes its self-test" in output


def test_a_name_given_as_a_flag_reaches_the_broker_unchanged(locale, broker):
    heard = broker.subscribe()
    output_of(
        locale, "run", MODEL, "--source", CAPTURE, "--speed", "0", "--broker", broker.url, "--name", "Zoë"
    )
    assert eventually(lambda: heard.payloads("wavefix/target/Zoë/position"))[0]["target"] == "Zoë"
