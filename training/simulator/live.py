"""Simulated ESP32s on pseudo-terminals, so that every command can be tried without hardware."""

import logging
import os
import signal
import time
import tty
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import replace
from itertools import count, takewhile
from pathlib import Path

import numpy as np

from edge.arrays import Floats
from firmware_bridge.devices import tones
from firmware_bridge.errors import WavefixError
from firmware_bridge.files import write_whole
from firmware_bridge.packets import Packets
from training.recorder.route import Route, recording_under_way
from training.simulator.card import PACKETS_PER_S
from training.simulator.drawing import draw_plan
from training.simulator.paths import WALK_M_PER_S, round_trip
from training.simulator.site import SimulatedSite
from training.simulator.surveyor import TAG_ADDRESS, SimulationPlan, build, heard_by

_FFT_SIZE, _RMS_VALUE = 128, 25
_SWAY_M = 0.03

log = logging.getLogger(__name__)


def play_esp32(port: Path, survey_folder: Path, plan: SimulationPlan) -> None:
    """Runs until it is interrupted or terminated. Boards are at `port`-1, `port`-2 and so on."""
    site, card, rng = build(replace(plan, antennas=1))
    numbered = [port.with_name(f"{port.name}-{board + 1}") for board in range(plan.senders)]
    ports = numbered if plan.boards else [port]
    stops: list[int] = []  # not KeyboardInterrupt, which numpy may turn into another error
    for stop in (signal.SIGINT, signal.SIGTERM):
        signal.signal(stop, lambda number, _: stops.append(number))
    with ExitStack() as stack:
        consoles = [stack.enter_context(_pseudo_terminal(each)) for each in ports]
        with write_whole(picture := port.with_name(f"{port.name}.png")) as file:
            file.write(draw_plan(site).image)
        print(*(f"esp32://{each.absolute()}" for each in ports), sep="\n", flush=True)
        what = f"Simulated ESP32s that hear the tag {TAG_ADDRESS}" if plan.boards else "A simulated ESP32"
        log.info("%s on the floor that is drawn in %s. Ctrl-C ends it.", what, picture)
        started_s = time.monotonic()
        for xy in takewhile(lambda _: not stops, _carried(site, survey_folder, rng)):
            elapsed_s, heard = time.monotonic() - started_s, card.record(xy[None])
            for board, console in enumerate(consoles):
                with suppress(BlockingIOError):  # as on a real port, what nobody reads is lost
                    os.write(console, _lines(heard_by(board, heard) if plan.boards else heard, elapsed_s))
            time.sleep((started_s - time.monotonic()) % (1 / PACKETS_PER_S))


@contextmanager
def _pseudo_terminal(port: Path) -> Iterator[int]:
    console, device = os.openpty()
    tty.setraw(device)
    os.set_blocking(console, False)
    name = Path(os.ttyname(device))
    try:
        if port.is_symlink() and (not port.exists() or port.resolve() == name):
            port.unlink()  # left by a simulator that was killed
        port.symlink_to(name)
    except OSError as error:
        raise WavefixError(f"{port}: cannot be made: {error.strerror}. Name a new path.") from error
    try:
        yield console
    finally:
        port.unlink(missing_ok=True)
        os.close(console)
        os.close(device)


def _carried(site: SimulatedSite, survey_folder: Path, rng: np.random.Generator) -> Iterator[Floats]:
    """Where the receiver is [2] in each round: where the survey is recording, or else on a round trip."""
    trip = round_trip(site, rng)
    previous: Route | None = None
    started_s, arrived = 0.0, False
    for round_number in count():
        route = recording_under_way(survey_folder)
        if route != previous:
            previous, started_s, arrived = route, time.monotonic(), False
        if route is None:
            yield trip[round_number % len(trip)]
            continue
        share = min(1.0, WALK_M_PER_S * (time.monotonic() - started_s) / (route.length_m or 1))
        if route.is_walk and share == 1 and not arrived:
            arrived = True
            log.info("Reached (%g, %g).", *route.places[-1])
        xy = np.multiply(route.places[0], 1 - share) + np.multiply(route.places[-1], share)
        yield np.clip(xy + rng.uniform(-_SWAY_M, _SWAY_M, 2), 0, site.size_m)


def _lines(packets: Packets, time_s: float) -> bytes:
    """As esp-csi prints 40 MHz frames on channel 36, with the legacy field switched off."""
    bins, field = packets.layout.subcarriers, np.zeros((len(packets), _FFT_SIZE), complex)
    field[:, bins] = packets.csi[:, 0, 0] / tones.derotation(bins, 40)
    values = np.stack([field.imag, field.real], axis=-1).reshape(len(packets), 2 * _FFT_SIZE) * _RMS_VALUE
    return "".join(
        f"CSI_DATA,0,{sender},{rssi_dbm:.0f},11,1,0,1,1,1,0,0,0,0,-92,0,36,1,"
        f'{round((time_s + offset_s) * 1e6) % 2**32},0,47,0,{len(row)},0,"[{",".join(map(str, row))}]"\n'
        for sender, rssi_dbm, offset_s, row in zip(
            packets.sender,
            packets.rssi_dbm,
            packets.time_s,
            np.clip(np.rint(values), -128, 127).astype(int).tolist(),
            strict=True,
        )
    ).encode()
