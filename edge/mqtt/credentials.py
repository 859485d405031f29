"""The MQTT password and the TLS settings."""

import ssl
from ipaddress import ip_address

from edge.settings import BrokerSettings, broker_address
from firmware_bridge.errors import SettingsError


def _uses_tls(settings: BrokerSettings) -> bool:
    return settings.broker.lower().startswith("mqtts:")


def _is_loopback(settings: BrokerSettings) -> bool:
    """Whether the broker is on this machine. No name is looked up, since the answer could change later."""
    host, _ = broker_address(settings.broker)
    try:
        return ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"


def read_password(settings: BrokerSettings) -> str | None:
    if settings.password_file is None:
        return None
    if settings.username is None:
        raise SettingsError(f"{settings.password_file}: a password needs `username` too.")
    if not (_uses_tls(settings) or _is_loopback(settings) or settings.allow_plaintext_password):
        raise SettingsError(
            f"{settings.broker} has no TLS, so anyone on the network could read the password. Use mqtts://, "
            "or on a network that you trust, set `allow_plaintext_password = true` in the --config file."
        )
    try:
        return settings.password_file.read_text("utf-8-sig").rstrip("\r\n")
    except OSError as error:
        raise SettingsError(f"password_file: {settings.password_file}: {error.strerror}.") from None
    except UnicodeDecodeError:  # whose own text would quote the password
        raise SettingsError(f"password_file: {settings.password_file}: must be UTF-8 text.") from None


def tls_context(settings: BrokerSettings) -> ssl.SSLContext | None:
    """The broker's certificate and host name are always verified. A private CA replaces the system's."""
    if not _uses_tls(settings):
        if settings.ca_file or settings.cert_file:
            raise SettingsError("`ca_file` and `cert_file` need a broker that starts with mqtts://.")
        return None
    try:
        context = ssl.create_default_context(cafile=settings.ca_file)
    except OSError as error:
        raise SettingsError(f"ca_file: {settings.ca_file}: no PEM certificate: {error.strerror}.") from error
    try:
        if settings.cert_file:
            context.load_cert_chain(settings.cert_file, settings.key_file, password="")  # never prompt
    except OSError as error:
        raise SettingsError(
            f"cert_file: {settings.cert_file}: needs a PEM certificate and, in it or in `key_file`, its "
            f"unencrypted key: {error.strerror}."
        ) from error
    return context
