"""TLS and passwords against a real Mosquitto."""

import os
import subprocess

import pytest

from edge.mqtt.connection import Connection
from edge.settings import BrokerSettings
from firmware_bridge.errors import SettingsError
from tests.commands import daemon, eventually, wavefix
from tests.edge.daemon.running import POSITION, configured
from tests.mosquitto import Mosquitto, free_port, program

PASSWORD = "correct horse"


@pytest.fixture(scope="module")
def keys(tmp_path_factory):
    folder = tmp_path_factory.mktemp("keys")

    def certify(name, *options):
        key = ["-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256", "-nodes", "-keyout", f"{name}.key"]
        command = [
            program("openssl"),
            "req",
            "-x509",
            *key,
            "-out",
            f"{name}.crt",
            "-subj",
            f"/CN={name}",
            *options,
        ]
        subprocess.run(command, cwd=folder, check=True, capture_output=True)

    for authority in ("ca", "other"):
        certify(authority, "-addext", "keyUsage=keyCertSign")
    certify("broker", "-CA", "ca.crt", "-CAkey", "ca.key", "-addext", "subjectAltName=IP:127.0.0.1")
    certify("board", "-CA", "ca.crt", "-CAkey", "ca.key")
    subprocess.run([program("mosquitto_passwd"), "-b", "-c", folder / "users", "cart7", PASSWORD], check=True)
    (folder / "mqtt-password").write_text(PASSWORD + "\n")
    (folder / "wrong").write_text("wrong horse")
    return folder


@pytest.fixture
def secure(keys, model_file, site, tmp_path):
    """The broker, and a function that starts a daemon on its secure port."""
    port = free_port()
    listener = (
        f"listener {port} 127.0.0.1\ncafile {keys}/ca.crt\ncertfile {keys}/broker.crt\nkeyfile {keys}/broker.key\n"
        f"require_certificate true\npassword_file {keys}/users\n"
    )

    def start(host="127.0.0.1", **changes):
        files = {"ca_file": "ca.crt", "cert_file": "board.crt", "key_file": "board.key"} | changes
        more = {key: keys / name for key, name in files.items() if name}
        arguments = configured(
            tmp_path, model_file, site / "walk.dat", f"mqtts://{host}:{port}", username="cart7", **more
        )
        return daemon(*arguments, env=os.environ | {"CREDENTIALS_DIRECTORY": str(keys)})

    with Mosquitto(tmp_path, listener) as broker:
        yield broker, start


def test_a_private_ca_a_client_certificate_and_a_systemd_credential_get_in(secure):
    broker, start = secure
    heard = broker.subscribe()
    with start() as process:
        eventually(lambda: heard.texts(POSITION))
        process.terminate()
        assert PASSWORD not in process.stderr.read() + str(heard.messages)


@pytest.mark.parametrize(
    ("mistake", "named"),
    [
        ({"ca_file": "other.crt"}, "no trusted CA"),
        ({"ca_file": None}, "no trusted CA"),
        ({"host": "localhost"}, "another host name"),
        ({"password_file": "wrong"}, "password"),
        ({"cert_file": None}, "cert_file"),
    ],
)
def test_the_log_says_what_was_wrong(secure, mistake, named):
    _, start = secure
    with start(**mistake) as process:
        line = process.stderr.readline()
    assert named in line
    assert "horse" not in line


def test_a_ca_without_tls_is_a_settings_error_on_which_systemd_gives_up(
    keys, model_file, site, broker, tmp_path
):
    arguments = configured(tmp_path, model_file, site / "walk.dat", broker.url, ca_file=keys / "ca.crt")
    done = wavefix("run", *arguments, check=False)
    assert done.returncode == 78
    assert "mqtts://" in done.stderr


def unstarted_connection(keys, url, **more):
    """It is never started, so nothing is looked up or connected to."""
    return Connection(
        BrokerSettings(broker=url, username="cart7", password_file=keys / "mqtt-password", **more)
    )


@pytest.mark.parametrize("host", ["hub.invalid", "192.0.2.1", "[2001:db8::1]", "127.0.0.1.invalid"])
def test_a_password_leaves_this_machine_without_tls_only_if_that_is_allowed(keys, host):
    with pytest.raises(SettingsError, match=r"Use mqtts://.*allow_plaintext_password = true"):
        unstarted_connection(keys, f"mqtt://{host}")
    unstarted_connection(keys, f"mqtt://{host}", allow_plaintext_password=True)
    unstarted_connection(keys, f"mqtts://{host}")
    Connection(BrokerSettings(broker=f"mqtt://{host}", username="cart7"))


@pytest.mark.parametrize("host", ["127.0.0.1", "127.0.1.1", "[::1]", "LocalHost"])
def test_a_password_needs_no_tls_on_loopback(keys, host):
    assert not unstarted_connection(keys, f"mqtt://{host}").complaint
