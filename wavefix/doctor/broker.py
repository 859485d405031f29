"""Whether the broker lets this board in. Doctor has a client id of its own, and publishes nothing."""

import time
from collections.abc import Iterator

from edge.daemon.connection import Connection
from edge.daemon.settings import PartialSettings
from wavefix.doctor.findings import Finding
from wavefix.doctor.holders import running_daemons

_PATIENCE_S = 6.0  # just over paho's own for a host that never answers
_RETAINED_S = 0.5
_NO_TLS = "Perhaps that port has no TLS (try mqtt://), or wants a client certificate (set `cert_file`)."
_REMEDIES = {  # by a part of the connection's complaint
    "refused the": "Set `username` and `password_file` in the --config file, or add this user on the broker.",
    "Connection refused": "Start the broker, and check the port. Mosquitto 2 takes connections from other "
    "machines only once its settings have a `listener 1883` line.",
    "SSL": _NO_TLS,
    "EOF": _NO_TLS,
    "reset by peer": _NO_TLS,
    "cannot be reached": "Check the host name, this board's network, and any firewall in between.",
    "has a certificate": "Use the host name on the certificate, set `ca_file` to its CA, and check the clock.",
    "": "Check the scheme and the port: usually mqtt:// on 1883, and mqtts:// on 8883.",
}


def connect(connection: Connection, settings: PartialSettings) -> Finding:
    connection.start()
    deadline_s = time.monotonic() + _PATIENCE_S
    while not connection.connected.wait(0.05):
        if connection.complaint or time.monotonic() > deadline_s:
            complaint = connection.complaint or f"gave no answer in {_PATIENCE_S:.0f} s"
            remedy = next(remedy for sign, remedy in _REMEDIES.items() if sign in complaint)
            return Finding("broker", "failed", f"The broker at {settings.broker} {complaint}.", remedy)
    user = f" as {settings.username}" if settings.username else ""
    return Finding("broker", "ok", f"Connected to {settings.broker}{user}.")


def check_broker(connection: Connection, settings: PartialSettings) -> Iterator[Finding]:
    statuses: list[bytes] = []
    connection.listen([f"{settings.node_topic}/status"], lambda _, payload, __: statuses.append(payload))
    yield connect(connection, settings)
    if not connection.connected.is_set():
        return
    time.sleep(_RETAINED_S)
    if statuses[-1:] != [b"online"]:
        return
    if running_daemons():
        yield Finding("broker", "ok", f"The node {settings.name} is online there.")
    else:
        yield Finding(
            "broker",
            "warning",
            f"A node called {settings.name} is online there, but wavefix is not running on this machine.",
            "If that is another board, give this one its own `name`: two of one name throw each other off.",
        )
