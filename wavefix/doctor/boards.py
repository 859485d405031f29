"""Checks that a building's boards are online, hear tags, and fit the model."""

from collections import Counter
from collections.abc import Iterator, Mapping

from edge.features.links import ENOUGH_SENDERS, OTHER_SETUP
from edge.model.file import Model
from edge.settings import PartialSettings
from edge.wording import counted, some
from firmware_bridge.screening import FAULT_MEANINGS, FROZEN
from wavefix.doctor.broker import check_stats
from wavefix.doctor.discovery import DiscoveredNode
from wavefix.doctor.findings import Finding, alias_hint, at_most

_Nodes = Mapping[str, DiscoveredNode]  # by name

_MOST_BOARDS_SHOWN = 20
_CLOCK_SLACK_S = 2.0
_ON_THE_BOARD = "`sudo wavefix doctor --config /etc/wavefix/wavefix.toml`"
_REMEDIES = {  # by the locator's reason for refusing a window
    "another version": "Install the same version of wavefix on the boards and here.",
    OTHER_SETUP: "Set up those boards and the tags as in the survey, or survey again.",
    "late": "Their messages take seconds to arrive. Check their network, and the broker's load.",
}
_FOREIGN_REMEDY = "Restart wavefix on them, and check that nothing else publishes under their topics."


def check_boards(nodes: _Nodes, settings: PartialSettings, model: Model | None) -> Iterator[Finding]:
    boards = {name: node for name, node in nodes.items() if node.is_board}
    online = {name: node for name, node in boards.items() if node.is_online}
    yield _roster(boards, online, settings)
    if model:
        yield from _against_model(boards, settings.aliases, model)
    elif offline := boards.keys() - online.keys():
        yield Finding(
            "boards", "warning", f"Offline: {some(sorted(offline))}.", "Check their power and network."
        )
    if online:
        yield from _refusals(online)
        yield from _faults(online)
        yield from _tags(online, settings.tags)
        yield _clocks(online)
    yield _locators(nodes, settings, model)
    for node in nodes.values():
        if node.stats:
            yield from check_stats(node.stats)


def _roster(boards: _Nodes, online: _Nodes, settings: PartialSettings) -> Finding:
    rows = [
        {"board": name, "online": node.is_online, "version": node.version, "tags": sorted(node.tags)}
        | {"windows": node.windows, "refused": dict(node.refused), "clock_ahead_s": node.clock_ahead_s}
        for name, node in boards.items()
    ]
    width = max(map(len, boards), default=0)
    details = [
        f"{name:<{width}}  "
        + (f"online, hears {some(sorted(node.tags)) or 'no tag'}" if node.is_online else "offline")
        for name, node in boards.items()
    ]
    details = at_most(details, _MOST_BOARDS_SHOWN)
    if online:
        message = f"{len(online)} of {counted(len(boards), 'board')} online:"
        return Finding("boards", "ok", message, details=details, data={"boards": rows})
    remedy = (
        "Start each with `wavefix run --name NAME --source DEVICE --tag MAC=NAME` and this broker. If they are "
        "running, compare `base_topic`, and check that the broker lets this user read their topics."
    )
    message = f"No board is online under {settings.base_topic}/node/."
    return Finding("boards", "failed", message, remedy, details, {"boards": rows})


def _against_model(boards: _Nodes, aliases: Mapping[str, str], model: Model) -> Iterator[Finding]:
    expected = dict.fromkeys(link.sender for link in model.manifest.links)
    online = {aliases.get(name, name) for name, node in boards.items() if node.is_online}
    missing, strangers = [name for name in expected if name not in online], sorted(online - set(expected))
    if missing:
        states = (f"{name} ({'offline' if name in boards else 'never seen'})" for name in missing)
        remedy = f"Check their power and network, and run {_ON_THE_BOARD} on them."
        remedy += alias_hint(strangers, missing)
        message = f"The model expects {counted(len(expected), 'board')}, but lacks {some(states)}."
        yield Finding("fit", "failed", message, remedy, data={"missing": missing})
    else:
        yield Finding("fit", "ok", f"Every board that the model expects is online: {some(expected)}.")
    if strangers:
        message = f"Online, but unknown to the model, and so unused: {some(strangers)}."
        remedy = "Survey again with them running, unless they belong to another site."
        yield Finding("fit", "warning", message, remedy, data={"unknown": strangers})


def _refusals(online: _Nodes) -> Iterator[Finding]:
    for reason in sorted({reason for node in online.values() for reason in node.refused}):
        # A tag may switch bandwidth now and then, and a message may be held up.
        if names := [name for name, node in online.items() if 2 * node.refused[reason] > node.windows]:
            message = f"The locator skips what comes from {some(names)}: {reason}."
            remedy = _REMEDIES.get(reason, _FOREIGN_REMEDY)
            yield Finding("fit", "failed", message, remedy, data={"incompatible": names})


def _faults(online: _Nodes) -> Iterator[Finding]:
    """Faulty CSI. A board's counts run from its start, so stray faults matter only if it hears no tag."""
    for reason, meaning in FAULT_MEANINGS.items():
        affected = [name for name, node in online.items() if node.stats and node.stats.drops.get(reason)]
        if names := [name for name in affected if reason == FROZEN or not online[name].tags]:
            message = f"Packets have been left out by {some(names)} ({reason}): {meaning}."
            remedy = f"The board's log names the tags. To see whether it lasts, run {_ON_THE_BOARD} on it."
            yield Finding("signal", "warning", message, remedy, data={"reason": reason, "boards": names})


def _tags(online: _Nodes, listed: Mapping[str, str]) -> Iterator[Finding]:
    hearers = Counter(tag for node in online.values() for tag in node.tags)
    remedy = (
        f"Switch a tag on nearby. If it stays so, check the board's `tags`, and run {_ON_THE_BOARD} on it."
    )
    if not hearers:
        yield Finding("tags", "failed", "No board hears any tag.", remedy)
        return
    heard = some(f"{tag} by {counted(count, 'board')}" for tag, count in sorted(hearers.items()))
    yield Finding(
        "tags", "ok", f"{counted(len(hearers), 'tag')} heard: {heard}.", data={"boards": dict(hearers)}
    )
    if deaf := [name for name, node in online.items() if not node.tags]:
        yield Finding("tags", "warning", f"No tag is heard by {some(deaf)}.", remedy)
    if silent := sorted(set(listed.values()) - set(hearers)):
        remedy = "Check their batteries, and that every board's `tags` lists them."
        yield Finding("tags", "warning", f"Listed, but heard by no board: {some(silent)}.", remedy)
    if faint := sorted(tag for tag, count in hearers.items() if count < min(ENOUGH_SENDERS, len(online))):
        message = f"Heard by too few boards for a good position: {some(faint)}."
        yield Finding(
            "tags", "warning", message, "Check that every board's `tags` lists them, or add a board there."
        )


def _clocks(online: _Nodes) -> Finding:
    ahead_s = {name: node.clock_ahead_s for name, node in online.items() if node.clock_ahead_s is not None}
    if wrong := [
        f"{name} is {abs(by_s):,.0f} s {'ahead' if by_s > 0 else 'behind'}"
        for name, by_s in ahead_s.items()
        if abs(by_s) > _CLOCK_SLACK_S
    ]:
        message = (
            f"Against this machine's clock, {some(wrong)}. Positions do not suffer, but logs and TLS may."
        )
        return Finding(
            "clocks", "warning", message, "Run `sudo timedatectl set-ntp true` on whichever is wrong."
        )
    if unknown := [name for name in online if name not in ahead_s]:
        remedy = "Listen for longer than their `stats_interval_s`, with --seconds."
        return Finding("clocks", "warning", f"No stats, and so no time, came from {some(unknown)}.", remedy)
    return Finding("clocks", "ok", f"The boards' clocks are within {_CLOCK_SLACK_S:.0f} s of this machine's.")


def _locators(nodes: _Nodes, settings: PartialSettings, model: Model | None) -> Finding:
    models = {name: node.model for name, node in nodes.items() if node.role == "locator" and node.is_online}
    if not models:
        remedy = f"Once there is a model: wavefix run MODEL --name locator --source {settings.broker}"
        return Finding("locator", "warning", "No locator is online, so no positions are published.", remedy)
    if model and (others := [f"{name} has {own}" for name, own in models.items() if own != model.id]):
        message = f"This model is {model.id}, but {some(others)}."
        return Finding("locator", "warning", message, "Copy the same model file to every locator.")
    return Finding("locator", "ok", f"Online: {some(models)}.")
