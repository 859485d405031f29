"""A real broker on loopback, and its own subscriber."""

import getpass
import json
import os
import shutil
import signal
import socket
import subprocess
import threading
from contextlib import ExitStack, suppress

import pytest

from tests.commands import eventually

_PATH = os.pathsep.join([os.environ["PATH"], "/usr/sbin", "/usr/local/sbin", "/opt/homebrew/sbin"])


def program(name):
    return shutil.which(name, path=_PATH) or pytest.skip(
        f"needs {name}: install Mosquitto, its clients and OpenSSL"
    )


def free_port(kind=socket.SOCK_STREAM):
    with socket.socket(type=kind) as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


class Mosquitto(ExitStack):
    def __init__(self, folder, more_settings=""):
        super().__init__()
        self.port = free_port()
        self.url = f"mqtt://127.0.0.1:{self.port}"
        self._settings = folder / "mosquitto.conf"
        self._settings.write_text(
            f"user {getpass.getuser()}\nper_listener_settings true\n"
            f"listener {self.port} 127.0.0.1\nallow_anonymous true\n{more_settings}"
        )
        self.start()
        self.callback(self.kill)

    def start(self):
        self._process = subprocess.Popen(
            [program("mosquitto"), "-c", self._settings], stderr=subprocess.DEVNULL
        )
        eventually(self._answers)

    @property
    def pid(self):
        return self._process.pid

    def kill(self, how=signal.SIGKILL):
        self._process.send_signal(how)
        self._process.wait()

    def _answers(self):
        with suppress(OSError), socket.create_connection(("127.0.0.1", self.port)):
            return True

    def publish(self, topic, payload, *options):
        address = ["-h", "127.0.0.1", "-p", str(self.port)]
        subprocess.run([program("mosquitto_pub"), *address, "-t", topic, "-m", payload, *options], check=True)

    def subscribe(self, *options):
        """Everything that is published from now on, and all that is retained."""
        subscriber = self.enter_context(Subscriber(self.port, options))
        eventually(lambda: self.publish("probe", "1") or subscriber.texts("probe"))
        return subscriber


class GuardedMosquitto(Mosquitto):
    """Its second port wants a login, and applies these access rules. Every user's password is `secret`."""

    def __init__(self, folder, rules, users):
        self.guarded_port, self._rules = free_port(), folder / "rules.acl"
        self.guarded_url = f"mqtt://127.0.0.1:{self.guarded_port}"
        self._rules.write_text(rules)
        self.password_file, logins = folder / "password", folder / "users"
        self.password_file.write_text("secret")
        logins.write_text("".join(f"{user}:secret\n" for user in users))
        subprocess.run([program("mosquitto_passwd"), "-U", logins], check=True)
        listener = f"listener {self.guarded_port} 127.0.0.1\npassword_file {logins}\nacl_file {self._rules}\n"
        super().__init__(folder, listener)

    def login(self, user):
        """As wavefix's settings."""
        return {"broker": self.guarded_url, "username": user, "password_file": self.password_file}

    def change_rules(self, rules):
        self._rules.write_text(rules)
        self._process.send_signal(signal.SIGHUP)


class Subscriber:
    def __init__(self, port, options):
        self.messages = []
        command = [
            program("mosquitto_sub"),
            "-h",
            "127.0.0.1",
            "-p",
            str(port),
            "-q",
            "1",
            "-t",
            "#",
            "-F",
            "%j",
        ]
        self._process = subprocess.Popen([*command, *options], stdout=subprocess.PIPE, text=True)
        self._reader = threading.Thread(target=self._read)
        self._reader.start()

    def _read(self):
        for line in self._process.stdout:
            self.messages.append(json.loads(line))

    def texts(self, topic):
        return [message["payload"] for message in list(self.messages) if message["topic"] == topic]

    def payloads(self, topic):
        return [json.loads(text) for text in self.texts(topic)]

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self._process.kill()
        self._reader.join()
        self._process.communicate()
