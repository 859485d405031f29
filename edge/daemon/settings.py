"""The daemon's settings: one TOML file, with flags on top."""

import os
import re
import socket
import tomllib
from difflib import get_close_matches
from pathlib import Path
from typing import Annotated, Any
from urllib.parse import urlsplit

from pydantic import AfterValidator, BaseModel, ConfigDict, Field, ValidationError

from edge.preprocess.windows import DEFAULT_INTERVAL_S
from firmware_bridge.errors import WavefixError

_PATH_KEYS = ("model", "source", "ca_file", "cert_file", "key_file", "password_file", "state_dir")


class SettingsError(WavefixError):
    """A fault that restarting cannot cure."""

    exit_status = 78  # EX_CONFIG, on which the systemd unit gives up


def _topic_level(text: str) -> str:
    if not text or len(text) > 64 or not text.isprintable() or set(text) & set("/+#") or text[0] == "$":
        raise ValueError("must be 1 to 64 printable characters, without / + # or a leading $")
    return text


def _topic_prefix(text: str) -> str:
    for level in text.split("/"):
        try:
            _topic_level(level)
        except ValueError as error:
            raise ValueError(f"each level {error}") from error
    return text


def _broker_url(text: str) -> str:
    url = urlsplit(text)
    if "@" in text:
        raise ValueError("must hold no user name or password; set `username` and `password_file`")
    if url.scheme not in ("mqtt", "mqtts") or not url.hostname or url.path.strip("/") or url.port == 0:
        raise ValueError("must be mqtt://HOST:PORT or mqtts://HOST:PORT")
    url.hostname.encode("idna")  # raises for a name that could never be looked up
    return text


def default_name() -> str:
    return socket.gethostname().partition(".")[0]


def _credential(name: str) -> Path | None:
    """A file that systemd has handed over with LoadCredential=."""
    folder = os.environ.get("CREDENTIALS_DIRECTORY")
    return Path(folder, name) if folder and Path(folder, name).exists() else None


def _by_address(aliases: dict[str, str]) -> dict[str, str]:
    """MAC addresses as captures spell them, however they were typed."""

    def spelt(name: str) -> str:
        digits = re.sub("[:.-]", "", name)
        return bytes.fromhex(digits).hex(":") if re.fullmatch("[0-9a-fA-F]{12}", digits) else name

    return {spelt(new): spelt(old) for new, old in aliases.items()}


_TopicLevel = Annotated[str, AfterValidator(_topic_level)]
_TopicPrefix = Annotated[str, AfterValidator(_topic_prefix)]


class Settings(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)

    model: Path
    source: str = Field(min_length=1)
    broker: Annotated[str, AfterValidator(_broker_url)] = "mqtt://127.0.0.1:1883"
    name: _TopicLevel = Field(default_factory=default_name)
    base_topic: _TopicPrefix = "wavefix"
    interval_s: float = Field(DEFAULT_INTERVAL_S, ge=0.01, le=60)
    track: bool = True
    speed: float = Field(1.0, ge=0)
    loop: bool = False
    ping: str | None = None
    ping_hz: float = 20.0
    aliases: Annotated[dict[str, str], AfterValidator(_by_address)] = {}
    username: str | None = None
    password_file: Path | None = Field(default_factory=lambda: _credential("mqtt-password"))
    ca_file: Path | None = None
    cert_file: Path | None = None
    key_file: Path | None = Field(default_factory=lambda: _credential("mqtt-key"))
    state_dir: Path | None = None
    stats_interval_s: float = Field(10.0, ge=0.1)
    publish_channel: bool = False
    home_assistant: bool = False
    home_assistant_prefix: _TopicPrefix = "homeassistant"
    omlox_zone: str | None = None
    omlox_provider: _TopicLevel | None = None

    @property
    def node_topic(self) -> str:
        return f"{self.base_topic}/node/{self.name}"

    @property
    def target_topic(self) -> str:
        return f"{self.base_topic}/target/{self.name}"

    @property
    def is_replay(self) -> bool:
        return "://" not in self.source


def load_settings(config: Path | None, flags: dict[str, Any]) -> Settings:
    """Flags that are not None override the file. Paths in the file are relative to it."""
    from_file = _read_toml(config) if config else {}
    given = {key: value for key, value in flags.items() if value is not None}
    try:
        return Settings.model_validate(from_file | given)
    except ValidationError as error:
        # A misspelt key also leaves the right one missing; the spelling is the cause.
        fault = min(error.errors(), key=lambda each: each["type"] != "extra_forbidden")
        key = str(fault["loc"][0])
        if fault["type"] == "missing":
            flag = "MODEL" if key == "model" else f"--{key}"
            raise SettingsError(
                f"no {key} is given. Pass {flag}, or set `{key}` in the --config file."
            ) from None
        where = f"--{key.replace('_', '-')}" if key in given else f"{config}: {key}"
        if fault["type"] == "extra_forbidden":
            nearest = get_close_matches(key.lower(), Settings.model_fields, n=1, cutoff=0)[0]
            raise SettingsError(f"{where}: no such setting. Did you mean `{nearest}`?") from None
        raise SettingsError(f"{where}: {fault['msg'].removeprefix('Value error, ')}.") from None


def _read_toml(path: Path) -> dict[str, Any]:
    try:
        values = tomllib.loads(path.read_text("utf-8-sig"))
    except OSError as error:
        raise SettingsError(f"{path}: cannot be read: {error.strerror}.") from error
    except ValueError as error:
        raise SettingsError(f"{path}: not valid TOML in UTF-8: {error}.") from error
    for key in _PATH_KEYS:
        if isinstance(value := values.get(key), str) and "://" not in value:
            values[key] = str(path.parent / value)
    return values
