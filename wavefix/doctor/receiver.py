"""The checks of one device or capture, from opening it to a position."""

from collections.abc import Iterator
from contextlib import ExitStack, closing

from edge.inputs import open_input
from edge.model.file import Model
from edge.settings import PartialSettings
from firmware_bridge.live.device import DeviceSource
from firmware_bridge.live.esp32_serial import Esp32Source
from firmware_bridge.live.ping import Pinger
from firmware_bridge.live.source import Source
from firmware_bridge.sources import is_iq
from wavefix.doctor import access
from wavefix.doctor.activity import SourceActivity, listen
from wavefix.doctor.console import check_load, explain_console
from wavefix.doctor.findings import Finding
from wavefix.doctor.fit import Trial
from wavefix.doctor.reception import (
    check_packets,
    check_scans,
    check_senders,
    check_signal,
    check_tags,
    explain_silence,
)


def check_receiver(
    name: str, settings: PartialSettings, model: Model | None, seconds: float
) -> Iterator[Finding]:
    if refusal := access.reason_not_to_open(name):
        yield refusal
        return
    if is_iq(name) and not model:
        message = f"{name} gives IQ samples, and only a model says how to read them."
        yield Finding("device", "failed", message, "Add --model, or try a recording with `wavefix separate`.")
        return
    with ExitStack() as stack:
        source = open_input(name, model.manifest.waveform if model else None, speed=0, loop=False)
        stack.enter_context(closing(source))
        trial = pinger = None
        if model and not settings.tags:
            trial = Trial(model, settings, separate_scans=source.separate_scans)
        if settings.ping and isinstance(source, DeviceSource):
            pinger = stack.enter_context(closing(Pinger(settings.ping, settings.ping_hz)))
            pinger.start()
        activity = listen(source, seconds, trial.add if trial else None)
        if isinstance(source, DeviceSource):
            if source.fault:
                yield access.explain_fault(name, source, source.fault)
                return
            yield access.opened(name, source)
        if pinger and not pinger.replies:
            remedy = "Check `ping` in the settings, and that this board has joined that access point."
            yield Finding("ping", "warning", f"{settings.ping} answers no ping.", remedy)
        yield from _check_flow(name, source, activity)
    if activity.packets:
        yield check_senders(activity, needs_several=not model and not settings.tags)
        if settings.tags:
            yield check_tags(activity, settings.tags)
        if trial:
            yield from trial.findings(activity)


def _check_flow(name: str, source: Source, activity: SourceActivity) -> Iterator[Finding]:
    port = source if isinstance(source, Esp32Source) else None
    if activity.packets and source.reading_interval_s:
        yield check_scans(activity, source.reading_interval_s)
    elif activity.packets:
        yield from check_packets(activity)
        if port and (overload := check_load(port, activity)):
            yield overload
    elif not activity.faults:
        yield (port and explain_console(port, activity)) or explain_silence(name, activity)
    yield from check_signal(activity)
