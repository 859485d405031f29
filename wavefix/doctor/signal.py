"""Whether what arrives is a measurement: not empty, noise or frozen, and with a clock that runs."""

from collections.abc import Iterator

from firmware_bridge.screening import FAULT_REMEDIES, FROZEN, STUCK_CLOCK, describe_fault
from wavefix.doctor.activity import SourceActivity
from wavefix.doctor.findings import Finding, Status


def check_signal(activity: SourceActivity) -> Iterator[Finding]:
    """Says nothing where all is well."""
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
