"""The model, the settings and a real Mosquitto."""

import os
import shutil
import subprocess
from dataclasses import replace

import numpy as np
import pytest
from rich.console import Console

from tests.mosquitto import Mosquitto, free_port, program
from tests.signals import save
from tests.wavefix.doctor.bench import SENDERS, esp32, examine, failure, said
from wavefix import read_capture
from wavefix.doctor import service
from wavefix.doctor.findings import Finding, show


@pytest.fixture
def point(site):
    return min((site / "test").iterdir())


def test_a_capture_of_the_site_fits(point, model_file):
    findings = examine(source=str(point), model=model_file, seconds=20)
    assert {finding.status for finding in findings} == {"ok"}
    assert findings[-1].message.startswith("4 of the model's 4 senders heard. The position is x ")


def test_unknown_senders_are_named_beside_the_expected_ones(tmp_path, model_file, model):
    with esp32(tmp_path / "port") as source:
        text = failure(examine(source=source, model=model_file))
    assert "no known sender" in text
    assert SENDERS[0] in text
    assert model.manifest.links[0].sender in text


def test_a_replaced_sender_gets_an_alias_that_cures_it(point, model_file, tmp_path):
    packets = read_capture(point)
    old, new = str(packets.sender[0]), SENDERS[0]
    save(
        capture := tmp_path / "new.npz",
        replace(packets, sender=np.where(packets.sender == old, new, packets.sender)),
    )
    (warning,) = [
        text for text in said(examine(source=str(capture), model=model_file), "warning") if old in text
    ]
    assert f'aliases = {{ "{new}" = "{old}" }}' in warning
    findings = examine(source=str(capture), model=model_file, aliases={new: old}, seconds=20)
    assert {finding.status for finding in findings} == {"ok"}


def test_a_board_says_which_of_its_tags_it_hears(tmp_path):
    with esp32(tmp_path / "port") as source:
        tags = examine(source=source, tags=[f"{SENDERS[0].upper()}=trolley", "02:00:00:00:00:09=bed"])[-1]
        assert (tags.status, list(tags.data["packets_per_s"]), tags.data["silent"]) == (
            "ok",
            ["trolley"],
            ["bed"],
        )
        assert "No listed tag is heard" in failure(examine(source=source, tags=["02:00:00:00:00:09=bed"]))


def test_one_failure_does_not_hide_the_next(tmp_path):
    (tmp_path / "model").write_text("not a model")
    findings = examine(
        source="esp32://dev/none", model=tmp_path / "model", broker=f"mqtt://127.0.0.1:{free_port()}"
    )
    model, source, broker = said(findings, "failed")
    assert "not a wavefix model" in model
    assert "three slashes" in source
    assert "Connection refused. Start the broker" in broker


def test_a_misspelt_setting_is_a_finding(tmp_path):
    (config := tmp_path / "wavefix.toml").write_text('brokr = "mqtt://127.0.0.1:1"')
    assert "Did you mean `broker`?" in failure(examine(config))


@pytest.fixture
def guarded(tmp_path, point, model_file):
    """Settings for a broker that wants a password, with that password in a folder of credentials."""
    port, users = free_port(), tmp_path / "users"
    subprocess.run([program("mosquitto_passwd"), "-b", "-c", users, "cart7", "correct horse"], check=True)
    (tmp_path / "mqtt-password").write_text("correct horse\n")
    shutil.copy(model_file, tmp_path / "site.wavefix")
    (config := tmp_path / "wavefix.toml").write_text(
        f'model = "site.wavefix"\nsource = "{point}"\nbroker = "mqtt://127.0.0.1:{port}"\nusername = "cart7"\n'
    )
    with Mosquitto(tmp_path, f"listener {port} 127.0.0.1\npassword_file {users}\n"):
        yield config


def test_a_refused_login_and_an_accepted_one(guarded, tmp_path):
    assert "refused the connection: Not authorized" in failure(examine(guarded))
    findings = examine(guarded, password_file=tmp_path / "mqtt-password")
    assert not said(findings, "failed")
    assert findings[-1].message.endswith("as cart7.")


def test_the_services_own_settings_are_checked_as_the_service_meets_them(guarded, tmp_path, monkeypatch):
    monkeypatch.setattr(service, "SETTINGS_FOLDER", tmp_path)
    monkeypatch.setattr(service, "CREDENTIALS_FOLDER", tmp_path)
    monkeypatch.setattr(os, "environ", dict(os.environ))
    findings = examine(guarded)
    assert findings[-1].message.endswith("as cart7.")
    # pytest's folders are closed to other users.
    assert any(f"no permission to read {tmp_path}/site.wavefix" in text for text in said(findings, "failed"))


def test_tls_to_a_plain_port(broker):
    assert "try mqtt://" in failure(examine(broker=broker.url.replace("mqtt", "mqtts")))


def test_another_board_of_this_name_is_a_warning(broker, monkeypatch):
    monkeypatch.setattr("wavefix.doctor.broker.running_daemons", list)  # other tests run daemons meanwhile
    broker.publish("wavefix/node/cart7/status", "online", "-r")
    assert "its own `name`" in said(examine(broker=broker.url, name="cart7"), "warning")[-1]


def test_names_cannot_steer_the_terminal(capsys):
    show(Finding("boards", "ok", "[bold]a\x1b[2J", details=["b\rc"]), Console())
    assert capsys.readouterr().out.split() == ["OK", "boards", r"[bold]a\x1b[2J", r"b\rc"]
