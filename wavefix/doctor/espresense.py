"""Checks that ESPresense nodes are online, hear the listed tags, and are those of the model."""

import time
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from contextlib import closing
from statistics import median

from edge.building.espresense import REPORT_INTERVAL_S, EspresenseFeed, NodeReport
from edge.building.report_epochs import HOLD_S
from edge.features.links import ENOUGH_SENDERS
from edge.model.file import Model
from edge.mqtt.connection import Connection
from edge.settings import PartialSettings
from edge.wording import counted, some
from wavefix.doctor.broker import check_broker, connect
from wavefix.doctor.findings import Finding, alias_hint, at_most

_MOST_NODES_SHOWN = 20
# Nodes make these ids from the kind of advertisement alone, so every device of that kind gets the same one.
_SHARED_IDS = ("apple:", "msft:", "md:", "ad:", "sd:")
_FINDING_THE_ID = "docs/devices/espresense.md says how to find a tag's id."


def check_espresense(
    settings: PartialSettings, model: Model | None, seconds: float | None
) -> Iterator[Finding]:
    seconds, drops, reports = seconds or HOLD_S, Counter[str](), []
    with closing(Connection(settings.nodes_broker)) as connection:
        feed = EspresenseFeed(connection, settings.tags, drops)
        yield connect(connection, settings.nodes_broker)
        if not connection.connected.is_set():
            return
        deadline_s = time.monotonic() + (seconds if settings.tags else min(seconds, 1))
        while (left_s := deadline_s - time.monotonic()) > 0:
            reports += feed.take(left_s)
    is_online = dict(sorted((feed.is_online | {each.node: True for each in reports}).items()))
    yield from _nodes(is_online, reports)
    if model:
        yield from _against_model(is_online, settings.aliases, model)
    yield from _tags(settings.tags, reports, seconds)
    if drops.total() > len(reports):
        skipped = ", ".join(f"{reason} ({count})" for reason, count in drops.items())
        remedy = (
            "Update the nodes' firmware, and check that nothing else publishes under espresense/devices/."
        )
        yield Finding("packets", "warning", f"Most reports are skipped: {skipped}.", remedy)
    if settings.nodes_broker is not settings:
        yield from check_broker(settings)


def _nodes(is_online: Mapping[str, bool], reports: Sequence[NodeReport]) -> Iterator[Finding]:
    levels_dbm: dict[str, dict[str, list[float]]] = {node: {} for node in is_online}  # by node, then tag
    for each in reports:
        levels_dbm[each.node].setdefault(each.tag, []).append(each.rssi_dbm)
    rows, lines, width = [], [], max(map(len, is_online), default=0)
    for node, own in levels_dbm.items():
        rows.append({"board": node, "online": is_online[node], "tags": sorted(own)})
        heard = some([f"{tag} at {median(own[tag]):.0f} dBm" for tag in sorted(own)]) or "no listed tag"
        lines.append(f"{node:<{width}}  " + (f"online, hears {heard}" if is_online[node] else "offline"))
    details, data = at_most(lines, _MOST_NODES_SHOWN), {"boards": rows}
    if not any(is_online.values()):
        remedy = "Give each node this broker on its own web page, and let this user read espresense/rooms/+/status."
        yield Finding("boards", "failed", "No ESPresense node is online.", remedy, details, data)
        return
    message = f"{sum(is_online.values())} of {counted(len(is_online), 'node')} online:"
    if all(is_online.values()):
        yield Finding("boards", "ok", message, None, details, data)
    else:
        yield Finding("boards", "warning", message, "Check the others' power and WiFi.", details, data)


def _against_model(
    is_online: Mapping[str, bool], aliases: Mapping[str, str], model: Model
) -> Iterator[Finding]:
    expected = dict.fromkeys(link.sender for link in model.manifest.links)
    online = {aliases.get(node, node) for node in is_online if is_online[node]}
    missing, unknown = [node for node in expected if node not in online], sorted(online - set(expected))
    if missing:
        message = f"The model expects {counted(len(expected), 'node')}, but lacks {some(missing)}."
        remedy = "Check their power, their WiFi and their room names." + alias_hint(unknown, missing)
        yield Finding("fit", "failed", message, remedy, data={"missing": missing})
    else:
        yield Finding("fit", "ok", f"Every node that the model expects is online: {some(expected)}.")
    if unknown:
        message = f"Online, but unknown to the model, and so unused: {some(unknown)}."
        yield Finding("fit", "warning", message, "Survey again with them running.", data={"unknown": unknown})


def _tags(tags: Mapping[str, str], reports: Sequence[NodeReport], seconds: float) -> Iterator[Finding]:
    if not tags:
        remedy = f"Add --tag ID=NAME. {_FINDING_THE_ID}"
        yield Finding("tags", "warning", "No tag is listed, so none was listened for.", remedy)
        return
    if shared := [name for device, name in tags.items() if device.startswith(_SHARED_IDS)]:
        message = f"Other devices of the same kind have the id of {some(shared)}, and would be followed too."
        yield Finding(
            "tags", "warning", message, "Use an iBeacon, or enroll the phone to get an id of its own."
        )
    hearers = Counter(tag for tag, _ in {(each.tag, each.node) for each in reports})
    remedy = f"Switch it on near a node. Nodes report every {REPORT_INTERVAL_S:.0f} s. {_FINDING_THE_ID}"
    if silent := sorted(set(tags.values()) - set(hearers)):
        message = f"No node reported {some(silent)} in {seconds:.0f} s."
        yield Finding("tags", "warning" if hearers else "failed", message, remedy, data={"silent": silent})
    if hearers:
        heard = some(f"{tag} by {counted(count, 'node')}" for tag, count in sorted(hearers.items()))
        message = f"{counted(len(hearers), 'tag')} heard: {heard}."
        yield Finding("tags", "ok", message, data={"boards": dict(hearers)})
    if faint := sorted(tag for tag, count in hearers.items() if count < ENOUGH_SENDERS):
        message = f"Heard by too few nodes for a good position: {some(faint)}."
        yield Finding("tags", "warning", message, "Set the nodes' `max_dist` to 0, or add a node there.")
