"""Running all of doctor's checks, in the order of a packet's path."""

from collections.abc import Generator, Iterator
from contextlib import closing
from pathlib import Path
from typing import Any

from edge.loading import load_model, load_model_for_boards
from edge.model.file import Model
from edge.mqtt.connection import Connection
from edge.settings import (
    PartialSettings,
    is_broker_url,
    is_espresense_url,
    is_from_boards,
    load_partial_settings,
    load_settings,
)
from edge.wording import counted, some
from firmware_bridge.errors import WavefixError
from wavefix.doctor import service
from wavefix.doctor.boards import check_boards
from wavefix.doctor.broker import check_broker, connect
from wavefix.doctor.clock import check_clock
from wavefix.doctor.devices import check_devices
from wavefix.doctor.discovery import NodeDiscovery
from wavefix.doctor.espresense import check_espresense
from wavefix.doctor.findings import Finding, explained
from wavefix.doctor.receiver import check_receiver

_USUAL_S, _TWO_SCANS_S = 3.0, 12.0
_CORRECT_IT = "Correct that, and run doctor again."


def check_all(config: Path | None, flags: dict[str, Any], seconds: float | None) -> Iterator[Finding]:
    """flags: as `wavefix run` takes them. seconds: how long to listen; None to let the source decide."""
    # The service's password goes to the service's broker only.
    if service.is_the_services(config) and not flags["broker"] and not is_from_boards(flags["source"] or ""):
        yield from service.use_its_credentials()
    try:
        settings = load_partial_settings(config, flags)
    except WavefixError as error:
        yield explained("settings", "failed", error, _CORRECT_IT)
        return
    if config:
        yield from _guarded("settings", _check_config(config, flags, settings))
    source, model = settings.source or "", None
    if settings.model:
        model = yield from _check_model(settings.model, source)
    if is_broker_url(source):
        yield from _guarded("broker", _check_building(settings, model, seconds))
    elif is_espresense_url(source):
        yield from _guarded("broker", check_espresense(settings, model, seconds))
    else:
        if source:
            slowest_s = max(model.manifest.hold_s) if model else 0
            is_scanning = source.lower().startswith("wifi://")
            seconds = seconds or (
                _TWO_SCANS_S if is_scanning else min(max(_USUAL_S, slowest_s), 3 * _USUAL_S)
            )
            yield from _guarded("device", check_receiver(source, settings, model, seconds))
        else:
            yield check_devices()
        if config or flags["broker"]:
            yield from _guarded("broker", check_broker(settings))
    yield check_clock()


def _guarded(check: str, findings: Iterator[Finding]) -> Iterator[Finding]:
    """Turn an error that would stop the daemon into a finding, so that the other checks still run."""
    try:
        yield from findings
    except WavefixError as error:
        yield explained(check, "failed", error, _CORRECT_IT)


def _check_config(config: Path, flags: dict[str, Any], settings: PartialSettings) -> Iterator[Finding]:
    if service.is_the_services(config):
        yield from service.check_its_files(config, settings)
    if is_espresense_url(settings.source or "") and not settings.model:  # nodes are checked before the survey
        yield Finding(
            "settings", "warning", f"{config} names no model yet.", "Survey and train, then set `model`."
        )
        return
    role = load_settings(config, flags).role
    yield Finding("settings", "ok", f"{config} sets up {settings.name} as a {role}.")


def _check_model(path: Path, source: str) -> Generator[Finding, None, Model | None]:
    try:
        model = load_model_for_boards(path) if is_from_boards(source) else load_model(path)
    except WavefixError as error:
        yield explained("model", "failed", error, "Give the file that `wavefix train` wrote.")
        return None
    names = dict.fromkeys(link.sender for link in model.manifest.links)
    is_for_tags = model.manifest.is_for_tags
    if is_for_tags and source and not is_from_boards(source):
        message = (
            f"{path} locates tags from what several boards hear ({some(names)}), so one device cannot use it."
        )
        remedy = "Check this board with --tag MAC=NAME and no model, and the model with --source mqtt://HOST."
        yield Finding("model", "failed", message, remedy)
        return None
    heard = counted(len(names), "board" if is_for_tags else "sender")
    yield Finding(
        "model", "ok", f"{path} passes its self-test: {model.manifest.site}, id {model.id}, {heard}."
    )
    return model


def _check_building(
    settings: PartialSettings, model: Model | None, seconds: float | None
) -> Iterator[Finding]:
    with closing(Connection(settings)) as connection:
        discovery = NodeDiscovery(connection, settings, model)
        yield connect(connection, settings)
        if connection.connected.is_set():
            longest_s = seconds or min(settings.stats_interval_s, 10) + 1
            nodes = discovery.finish(longest_s, or_when_all_have_reported=not seconds)
            yield from check_boards(nodes, settings, model)
