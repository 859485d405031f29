"""Checks that the broker accepts this board's login and its messages."""

import time
from collections.abc import Iterator
from contextlib import closing, suppress

from edge.mqtt.connection import Connection
from edge.mqtt.messages import Stats
from edge.settings import BrokerSettings, PartialSettings
from edge.wording import counted, some
from wavefix.doctor.findings import Finding
from wavefix.doctor.holders import running_daemons
from wavefix.polling import wait_until

_TIMEOUT_S = 6.0  # just over paho's own for a host that never answers
_RETAINED_S = 0.5
_LONGEST_STATS_WAIT_S = 11.0
_MEND_THE_RULES = (
    "Let this user write there in the broker's access rules, as docs/examples/mosquitto.acl does. "
    "Under that example, `username` must equal `name`."
)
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


def connect(connection: Connection, settings: BrokerSettings) -> Finding:
    connection.start()
    wait_until(lambda: connection.connected.is_set() or connection.complaint, _TIMEOUT_S)
    if not connection.connected.is_set():
        complaint = connection.complaint or f"gave no answer in {_TIMEOUT_S:.0f} s"
        remedy = next(remedy for sign, remedy in _REMEDIES.items() if sign in complaint)
        return Finding("broker", "failed", f"The broker at {settings.broker} {complaint}.", remedy)
    user = f" as {settings.username}" if settings.username else ""
    return Finding("broker", "ok", f"Connected to {settings.broker}{user}.")


def check_broker(settings: PartialSettings) -> Iterator[Finding]:
    with closing(Connection(settings)) as connection:
        yield from _check_connection(connection, settings)


def _check_connection(connection: Connection, settings: PartialSettings) -> Iterator[Finding]:
    latest: dict[str, bytes] = {}
    status_topic, stats_topic = f"{settings.node_topic}/status", f"{settings.node_topic}/stats"
    connection.listen([status_topic, stats_topic], lambda topic, payload, _: latest.update({topic: payload}))
    yield connect(connection, settings)
    if not connection.connected.is_set():
        return
    time.sleep(_RETAINED_S)
    stats = None
    if latest.get(status_topic) == b"online":
        if running_daemons():
            yield Finding("broker", "ok", f"The node {settings.name} is online there.")
            wait_until(
                lambda: stats_topic in latest, min(settings.stats_interval_s + 1, _LONGEST_STATS_WAIT_S)
            )
            with suppress(KeyError, ValueError):
                stats = Stats.model_validate_json(latest[stats_topic])
        else:
            yield Finding(
                "broker",
                "warning",
                f"A node called {settings.name} is online there, but wavefix is not running on this machine.",
                "If that is another board, give this one its own `name`: only the first of a name publishes.",
            )
    if stats:
        yield from check_stats(stats)
    elif settings.source and (settings.username or settings.cert_file):  # access rules go by the login
        yield from _try_writing(connection, settings)


def check_stats(stats: Stats) -> Iterator[Finding]:
    """The broker faults that a running node reports: refused topics, and a duplicate name."""
    if stats.refused_topics:
        topics = some(f"{topic} ({reason})" for topic, reason in stats.refused_topics.items())
        kept = f" It is keeping {counted(stats.events_waiting, 'event')}." if stats.events_waiting else ""
        message = f"The broker refuses {stats.node} these topics: {topics}.{kept}"
        yield Finding(
            "broker", "failed", message, _MEND_THE_RULES, data={"refused": list(stats.refused_topics)}
        )
    if stats.duplicate_name:
        message = f"Two nodes are called {stats.node}, and the second publishes nothing."
        yield Finding("broker", "failed", message, "Give each its own `name`.")


def _try_writing(connection: Connection, settings: PartialSettings) -> Iterator[Finding]:
    """Test the access rules with empty messages, on topics that no subscriber will take for the node's own."""
    if not connection.reports_refusals:
        message = (
            "This broker speaks only MQTT 3.1.1, so it does not say if its access rules discard a message."
        )
        yield Finding("broker", "warning", message, "Check with a subscriber that this node's events arrive.")
        return
    topics = [f"{settings.node_topic}/doctor"]
    if not settings.tags:  # a board that hears tags has no target of its own
        topics.append(f"{settings.topic_of_target(settings.name)}/doctor")
        if settings.home_assistant:
            topics.append(f"{settings.home_assistant_prefix}/device/wavefix_doctor/config")
    for topic in topics:
        if (trial := connection.send_surely(topic, "")) is not None:
            connection.wait_for(trial, _TIMEOUT_S)
    reasons = connection.refusals.listed()
    if refused := [topic for topic in topics if topic in reasons]:
        places = some(f"{topic} ({reasons[topic]})" for topic in refused)
        message = (
            f"The broker refused a trial message on {places}, so it will refuse this node's messages there."
        )
        yield Finding("broker", "failed", message, _MEND_THE_RULES, data={"refused": refused})
