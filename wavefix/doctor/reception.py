"""Whether enough packets arrive, and from whom."""

from collections.abc import Iterator

from edge.features.links import ENOUGH_SENDERS
from edge.features.windows import DEFAULT_INTERVAL_S
from edge.wording import counted
from firmware_bridge.packets import UNNAMED_SENDER
from wavefix.doctor.activity import SenderActivity, SourceActivity
from wavefix.doctor.findings import Finding

_MOST_SENDERS_SHOWN = 12
_MOST_DAMAGED_SHARE = 0.2
_ARMING = "Arm the card (`sudo systemctl restart wavefix-radio`, after setting /etc/wavefix/radio.conf)"
_REMEDY_FOR_SILENCE = {
    "intel5300": f"{_ARMING}. It measures 802.11n frames only: join an open access point and set `ping`.",
    "atheros": "The sender must run the Atheros CSI Tool too. Join it as an access point, and set `ping`.",
    "nexmon": f"{_ARMING}, on the senders' channel. Listen on 0.0.0.0, and let the firewall pass the UDP port.",
    "feitcsi": "Check that `feitcsi --udp-socket` runs there, on the senders' frequency, width and format.",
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
    details = [_line(name, sender, activity) for name, sender in senders[:_MOST_SENDERS_SHOWN]]
    if len(senders) > len(details):
        details.append(f"and {len(senders) - len(details)} more, which --json lists")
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
