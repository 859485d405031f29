"""Checks of what a source gives: enough packets, sound CSI, enough senders, and the listed tags."""

from collections.abc import Iterator, Mapping

from edge.features.links import ENOUGH_SENDERS
from edge.features.windows import DEFAULT_INTERVAL_S
from edge.wording import counted, some
from firmware_bridge.packets import UNNAMED_SENDER
from firmware_bridge.screening import FAULT_REMEDIES, FROZEN, STUCK_CLOCK, describe_fault
from wavefix.doctor.activity import SenderActivity, SourceActivity
from wavefix.doctor.findings import Finding, Status, at_most

_MOST_SENDERS_SHOWN = 12
_MOST_DAMAGED_SHARE = 0.2
_SLOW_SCANS_S = 8.0
_ARMING = "Arm the card (`sudo systemctl restart wavefix-radio`, after setting /etc/wavefix/radio.conf)"
_REMEDY_FOR_SILENCE = {
    "intel5300": f"{_ARMING}. It measures 802.11n frames only: join an open access point and set `ping`.",
    "atheros": "The sender must run the Atheros CSI Tool too. Join it as an access point, and set `ping`.",
    "nexmon": f"{_ARMING}, on the senders' channel. Listen on 0.0.0.0, and let the firewall pass the UDP port.",
    "feitcsi": "Check that `feitcsi --udp-socket` runs there, on the senders' frequency, width and format.",
    "wifi": "Check the antenna, and that `sudo iw dev INTERFACE scan` finds access points, with levels in dBm.",
    "iq+udp": "Start the flowgraph, and point its UDP sink at this machine and port.",
    "iq+zmq": "Start the flowgraph, and check the address of its ZMQ PUB sink.",
}
_MORE_PACKETS = "Have the senders send more often, or set `ping` to an access point to draw packets from it."


def explain_silence(source: str, activity: SourceActivity) -> Finding:
    if activity.skipped:
        return Finding(
            "packets",
            "failed",
            f"Data arrives, but none of it is usable: {_losses(activity)}.",
            "Check that the source names the right kind of device, and that its firmware is one that its page "
            "under docs/devices lists.",
        )
    return Finding(
        "packets",
        "failed",
        f"The device is silent: no packet came in {activity.seconds:.0f} s.",
        _REMEDY_FOR_SILENCE.get(
            source.partition("://")[0].lower(), "Record again, with a sender switched on."
        ),
    )


def check_packets(activity: SourceActivity) -> Iterator[Finding]:
    rate_hz = activity.rate_hz(activity.packets)
    message = f"{counted(activity.packets, 'packet')} in {activity.seconds:.1f} s, {rate_hz:.1f} a second."
    data = {
        "packets": activity.packets,
        "packets_per_s": round(rate_hz, 2),
        "skipped": dict(activity.skipped),
    }
    if rate_hz < 1 / DEFAULT_INTERVAL_S:
        message += " That is too few to follow someone walking."
        yield Finding("packets", "warning", message, _MORE_PACKETS, data=data)
    else:
        yield Finding("packets", "ok", message, data=data)
    damaged = sum(count for reason, count in activity.skipped.items() if reason not in activity.faults)
    # Opening a port in the middle of a line tears one.
    if damaged > 1 + _MOST_DAMAGED_SHARE * (activity.packets + activity.skipped.total()):
        yield Finding(
            "packets",
            "warning",
            f"Much of what arrives is skipped: {_losses(activity)}.",
            "If it is torn or lost, try another cable, fewer packets a second, and no other reader of the device.",
        )


def check_scans(activity: SourceActivity, interval_s: float) -> Finding:
    message = f"{counted(activity.packets, 'reading')}, from a scan every {interval_s:.1f} s."
    data = {"packets": activity.packets, "scan_interval_s": interval_s, "skipped": dict(activity.skipped)}
    if interval_s > _SLOW_SCANS_S:
        remedy = "For fresher positions, scan fewer channels, as in wifi://wlan0?mhz=2412,2437,2462."
        return Finding("packets", "warning", message, remedy, data=data)
    return Finding("packets", "ok", message, data=data)


def check_signal(activity: SourceActivity) -> Iterator[Finding]:
    """Empty, noisy or frozen CSI, and a stuck clock. A sound signal gives no finding."""
    for reason, counts in activity.faults.items():
        status: Status = "ok"  # stray packets, from senders that are mostly sound
        if reason in (FROZEN, STUCK_CLOCK) or not activity.packets:
            status = "failed"
        elif counts.keys() - activity.senders.keys():
            status = "warning"
        remedy = None if status == "ok" else FAULT_REMEDIES[reason]
        data = {"reason": reason, "senders": counts}
        yield Finding("signal", status, describe_fault(reason, counts), remedy, data=data)
    if activity.is_timed_by_host:
        message = "The device's clock is stuck, so packets are timed as they arrive, which is less exact."
        yield Finding("signal", "warning", message, "Restart the receiver, or reload its driver.")


def check_tags(activity: SourceActivity, tags: Mapping[str, str]) -> Finding:
    """tags: address to name. No board hears every tag of a building, so one is enough."""
    rates = {
        name: round(activity.rate_hz(activity.senders[address].packets), 2)
        for address, name in tags.items()
        if address in activity.senders
    }
    if not rates:
        return Finding(
            "tags",
            "failed",
            f"No listed tag is heard. The list has {some(tags)}, but the senders are {some(activity.senders)}.",
            "Hold a tag near this board, switched on and on its channel, and compare its address with the list.",
        )
    silent = [name for name in dict.fromkeys(tags.values()) if name not in rates]
    details = [f"heard: {some(f'{name} ({rate:.1f}/s)' for name, rate in rates.items())}"]
    details += [f"not heard: {some(silent)}"] * bool(silent)
    message = f"{len(rates)} of {counted(len(rates) + len(silent), 'listed tag')} heard."
    return Finding("tags", "ok", message, details=details, data={"packets_per_s": rates, "silent": silent})


def check_senders(activity: SourceActivity, *, needs_several: bool) -> Finding:
    """needs_several: whether these senders are all that a position will be found from."""
    senders = sorted(activity.senders.items(), key=lambda entry: -entry[1].packets)
    rows = [
        {
            "sender": name,
            "packets_per_s": round(activity.rate_hz(sender.packets), 2),
            "level_dbm": sender.level_dbm,
            "layouts": [str(layout) for layout, _ in sender.layouts.most_common()],
        }
        for name, sender in senders
    ]
    details = at_most([_line(name, sender, activity) for name, sender in senders], _MOST_SENDERS_SHOWN)
    message, remedy = f"{counted(len(senders), 'sender')} heard:", None
    if needs_several and len(senders) < ENOUGH_SENDERS:
        message = f"Only {counted(len(senders), 'sender')} heard, which gives rough positions at best:"
        remedy = f"Put {ENOUGH_SENDERS} or more around the area, on one channel, each with its own address."
        if UNNAMED_SENDER in activity.senders:
            remedy += " An Intel 5300 tells them apart only if its driver is loaded with connector_log=0x5."
    return Finding("senders", "warning" if remedy else "ok", message, remedy, details, {"senders": rows})


def _line(name: str, sender: SenderActivity, activity: SourceActivity) -> str:
    level = "no level" if sender.level_dbm is None else f"{sender.level_dbm:.0f} dBm"
    shape = "x".join(map(str, sender.layouts.most_common(1)[0][0].shape))
    return f"{name:<17} {activity.rate_hz(sender.packets):>6.1f}/s  {level:>8}  {shape}"


def _losses(activity: SourceActivity) -> str:
    return ", ".join(f"{reason} ({count})" for reason, count in activity.skipped.most_common(3))
