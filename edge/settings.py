"""The daemon's settings: one TOML file, with flags on top."""

import os
import re
import socket
import tomllib
from collections import Counter
from contextlib import suppress
from difflib import get_close_matches
from pathlib import Path
from typing import Annotated, Any, Literal, Self, TypeVar
from urllib.parse import urlsplit

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    ValidationError,
    ValidationInfo,
    model_validator,
)

from edge.features.windows import DEFAULT_INTERVAL_S
from edge.names import espresense_id, topic_level
from firmware_bridge.errors import SettingsError
from firmware_bridge.files import reading
from firmware_bridge.packets import sender_spelling

MAX_TAGS = 20_000
SHARDS = 120  # of the tags' topics; most small numbers of locators divide it evenly
_ADDRESS = re.compile("([0-9a-f]{2}:){5}[0-9a-f]{2}")
# Captures may name their senders otherwise, so only what was clearly meant for an address must be one.
_NEARLY_AN_ADDRESS = re.compile("[0-9a-fA-F.-]{10,}|.*:.*")
_PATH_KEYS = ("model", "source", "ca_file", "cert_file", "key_file", "password_file", "state_dir")


def _topic_prefix(text: str) -> str:
    for level in text.split("/"):
        try:
            topic_level(level)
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
    return {sender_spelling(new): sender_spelling(old) for new, old in aliases.items()}


def _tag_address(typed: str) -> str:
    address = sender_spelling(typed)
    if not address or (_NEARLY_AN_ADDRESS.fullmatch(address) and not _ADDRESS.fullmatch(address)):
        raise ValueError(f"{typed!r} is no MAC address")
    return address


def _allow_list(tags: object, info: ValidationInfo) -> dict[str, str]:
    """The tags' names by address or ESPresense id, from the file's table or from flags of the form ADDRESS=NAME."""
    spelling = espresense_id if is_espresense_url(info.data.get("source") or "") else _tag_address
    if isinstance(tags, list) and all(isinstance(each, str) and "=" in each for each in tags):
        pairs = [tuple(part.strip() for part in each.split("=", 1)) for each in tags]
    elif isinstance(tags, dict) and all(isinstance(name, str) for name in tags.values()):
        pairs = list(tags.items())
    else:
        raise ValueError("must give each tag's address and name, as in 24:0a:c4:00:00:01=trolley")
    if len(pairs) > MAX_TAGS:
        raise ValueError(f"lists over {MAX_TAGS} tags")
    names: dict[str, str] = {}
    for typed, name in pairs:
        address = spelling(typed.strip())
        is_an_id = name.lower().startswith(("irk:", "ibeacon:"))
        if "=" in name or is_an_id or _ADDRESS.search(sender_spelling(name).lower().replace("-", ":")):
            raise ValueError(
                f"{name!r} is no name for a tag, since names are published. Give one address, then one name"
            )
        try:
            topic_level(name)
        except ValueError as error:
            raise ValueError(f"the name of {typed} {error}") from error
        if names.setdefault(address, name) != name:
            raise ValueError(f"{typed} is listed as both {names[address]} and {name}")
    if shared := [name for name, count in Counter(names.values()).items() if count > 1]:
        raise ValueError(f"two addresses are named {shared[0]}, and would be taken for one tag")
    return names


def _share(text: str) -> str:
    parts = re.fullmatch(r"(\d{1,3})/(\d{1,3})", text)
    if not parts or not 1 <= int(parts[1]) <= int(parts[2]) <= SHARDS:
        raise ValueError(f"must be like 2/3, for the second of three locators; at most {SHARDS}")
    return text


def is_broker_url(source: str) -> bool:
    return source.lower().startswith(("mqtt://", "mqtts://"))


def is_espresense_url(source: str) -> bool:
    return source.lower().startswith("espresense://")


def is_from_boards(source: str) -> bool:
    """Whether the source is fixed boards that hear tags: wavefix's own, or ESPresense nodes."""
    return is_broker_url(source) or is_espresense_url(source)


def _espresense_broker(source: str) -> str:
    if "@" in source:
        raise ValueError("must hold no user name or password; set `username` and `password_file`")
    try:
        return _broker_url("mqtt://" + source.partition("://")[2])
    except ValueError:
        raise ValueError("must be espresense://HOST:PORT, the broker that the nodes publish to") from None


def _source(text: str) -> str:
    if is_espresense_url(text):
        _espresense_broker(text)
    return text


def broker_address(url: str) -> tuple[str, int]:
    parts = urlsplit(url)
    return parts.hostname or "", parts.port or (8883 if parts.scheme == "mqtts" else 1883)


def _endpoint(url: str) -> tuple[str, str, int]:
    return urlsplit(url).scheme, *broker_address(url)


# A receiver locates itself. A board hears tags, and a locator finds them from what the boards heard.
Role = Literal["receiver", "board", "locator"]
_TopicLevel = Annotated[str, AfterValidator(topic_level)]
_TopicPrefix = Annotated[str, AfterValidator(_topic_prefix)]


class BrokerSettings(BaseModel):
    """The settings that every MQTT client needs."""

    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)

    broker: Annotated[str, AfterValidator(_broker_url)] = "mqtt://127.0.0.1:1883"
    base_topic: _TopicPrefix = "wavefix"
    username: str | None = None
    password_file: Path | None = Field(default_factory=lambda: _credential("mqtt-password"))
    allow_plaintext_password: bool = False
    ca_file: Path | None = None
    cert_file: Path | None = None
    key_file: Path | None = Field(default_factory=lambda: _credential("mqtt-key"))

    def topic_of_target(self, target: str) -> str:
        return f"{self.base_topic}/target/{target}"


def _anonymous(broker: str) -> BrokerSettings:
    return BrokerSettings(broker=broker, password_file=None, key_file=None)


class PartialSettings(BrokerSettings):
    """A daemon's file, as read by the commands that need neither its model nor its source."""

    model: Path | None = None
    source: Annotated[str, Field(min_length=1), AfterValidator(_source)] | None = None
    name: _TopicLevel = Field(default_factory=default_name)
    tags: Annotated[dict[str, str], BeforeValidator(_allow_list)] = {}  # address to name
    share: Annotated[str, AfterValidator(_share)] = "1/1"
    interval_s: float = Field(DEFAULT_INTERVAL_S, ge=0.01, le=60)
    track: bool = True
    lost_after_s: float | None = Field(None, ge=1)
    speed: float = Field(1.0, ge=0)
    loop: bool = False
    ping: str | None = None
    ping_hz: float = 20.0
    aliases: Annotated[dict[str, str], AfterValidator(_by_address)] = {}
    state_dir: Path | None = None
    stats_interval_s: float = Field(10.0, ge=0.1)
    publish_channel: bool = False
    home_assistant: bool = False
    home_assistant_prefix: _TopicPrefix = "homeassistant"
    omlox_zone: str | None = None
    omlox_provider: _TopicLevel | None = None

    @model_validator(mode="before")
    @classmethod
    def _source_is_the_broker_too(cls, values: dict[str, Any]) -> dict[str, Any]:
        source = values.get("source")
        if isinstance(source, str) and is_espresense_url(source):
            with suppress(ValueError):  # the check of `source` will say what is wrong
                return {"broker": _espresense_broker(source)} | values
        return {"broker": source} | values if isinstance(source, str) and is_broker_url(source) else values

    @model_validator(mode="after")
    def _one_broker(self) -> Self:
        source = self.source or ""
        if is_broker_url(source) and _endpoint(_broker_url(source)) != _endpoint(self.broker):
            raise ValueError(f"the source {source} and the broker {self.broker} must be the same broker")
        return self

    @property
    def nodes_broker(self) -> BrokerSettings:
        """The broker of the ESPresense nodes. The login and TLS are `broker`'s, and are used with no other."""
        url = _espresense_broker(self.source or "")
        (host, port), given = broker_address(self.broker), urlsplit(url)
        return self if given.hostname == host and given.port in (None, port) else _anonymous(url)

    @property
    def node_topic(self) -> str:
        return f"{self.base_topic}/node/{self.name}"


class Settings(PartialSettings):
    source: Annotated[str, Field(min_length=1), AfterValidator(_source)]

    @model_validator(mode="after")
    def _fits_its_role(self) -> Self:
        if self.role == "board" and self.model:
            raise ValueError(
                "a board that hears tags takes no model. Give that to the locator, whose source is the broker"
            )
        if is_espresense_url(self.source) and not self.tags:
            raise ValueError(
                "no tag is listed, and the nodes also report strangers' phones. Name each of yours with "
                "--tag ID=NAME; docs/devices/espresense.md says how to find its id"
            )
        if self.role != "board" and not self.model:
            raise ValueError(
                "no model is given. Pass MODEL, or set `model` in the --config file"
                + ("" if self.tags else ". A board that hears tags takes --tag")
            )
        if self.role != "locator" and (self.share != "1/1" or self.lost_after_s):
            raise ValueError("`share` and `lost_after_s` are for a locator, whose source is the broker")
        if self.role != "receiver" and (self.publish_channel or self.omlox_provider):
            raise ValueError("`publish_channel` and `omlox_provider` are for a board that locates itself")
        return self

    @property
    def role(self) -> Role:
        return "locator" if is_from_boards(self.source) else "board" if self.tags else "receiver"

    @property
    def is_replay(self) -> bool:
        return "://" not in self.source

    @property
    def is_lossless(self) -> bool:
        """A replay at full speed waits for the broker, where anything else would drop messages."""
        return self.is_replay and self.speed == 0

    @property
    def shards(self) -> range:
        own, locators = map(int, self.share.split("/"))
        return range(own - 1, SHARDS, locators)


_Kind = TypeVar("_Kind", bound=PartialSettings)


def load_settings(config: Path | None, flags: dict[str, Any]) -> Settings:
    """Flags that are not None override the file. Paths in the file are relative to it."""
    return _load(Settings, config, flags)


def load_partial_settings(config: Path | None, flags: dict[str, Any]) -> PartialSettings:
    return _load(PartialSettings, config, flags)


def _load(kind: type[_Kind], config: Path | None, flags: dict[str, Any]) -> _Kind:
    from_file = _read_toml(config) if config else {}
    given = {key: value for key, value in flags.items() if value is not None}
    try:
        return kind.model_validate(from_file | given)
    except ValidationError as error:
        # A misspelt key also leaves the right one missing; the spelling is the cause.
        fault = min(error.errors(), key=lambda each: each["type"] != "extra_forbidden")
        cause = fault["msg"].removeprefix("Value error, ")
        if not fault["loc"]:
            raise SettingsError(f"{cause}.") from None
        key = str(fault["loc"][0])
        if key == "broker" and key not in from_file | given:
            key = "source"
        if fault["type"] == "missing":
            raise SettingsError(
                f"no {key} is given. Pass --{key}, or set `{key}` in the --config file."
            ) from None
        flag = "--tag" if key == "tags" else f"--{key.replace('_', '-')}"
        where = flag if key in given else f"{config}: {key}"
        if fault["type"] == "extra_forbidden":
            nearest = get_close_matches(key.lower(), kind.model_fields, n=1, cutoff=0)[0]
            raise SettingsError(f"{where}: no such setting. Did you mean `{nearest}`?") from None
        raise SettingsError(f"{where}: {cause}.") from None


def _read_toml(path: Path) -> dict[str, Any]:
    try:
        with reading(path, SettingsError):
            values = tomllib.loads(path.read_text("utf-8-sig"))
    except ValueError as error:
        raise SettingsError(f"{path}: not valid TOML in UTF-8: {error}.") from error
    for key in _PATH_KEYS:
        if isinstance(value := values.get(key), str) and "://" not in value:
            values[key] = str(path.parent / value)
    return values
