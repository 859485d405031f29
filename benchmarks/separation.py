"""Blind separation: accuracy on simulated cases, speed beside the paper's network, and real 802.11 frames.

Run as `python -m benchmarks.separation [accuracy] [speed] [real]`. The cases are made and scored by a tool that
shares no code with wavefix.
"""

import argparse
import contextlib
import io
import json
import statistics
import subprocess
import sys
from collections import Counter
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, NamedTuple

import numpy as np
from threadpoolctl import threadpool_limits

from benchmarks import paper_network
from benchmarks.paper_network import processor_ms
from edge.arrays import Complexes
from edge.blind.acquisition import acquire, match_prefixes
from edge.blind.delay_windows import DelayAxis
from edge.blind.ofdm import modulate, spectra
from edge.blind.separator import Separator
from edge.blind.waveform import Modulation, Waveform
from firmware_bridge.iq.blocks import BlockShape
from firmware_bridge.iq.recording import Recording
from wavefix.commands.separate import Method, separate

_ALIGNED: dict[str, Any] = {"aligned": True}
_GUARDED = {"occupied": "-58:-2,2:58"}
_OFFICE = "--channels surveys/office-a/clean.npz --guard-bands"
# The name, how it is made, and how it is separated.
CASES: tuple[tuple[str, str, dict[str, Any]], ...] = (
    *((f"{taps} taps", f"--taps {taps}", _ALIGNED) for taps in (3, 10, 30)),
    *((f"{taps} taps, continuous", f"--taps {taps} --continuous", _ALIGNED) for taps in (3, 10, 30)),
    *((f"10 taps, {snr} dB", f"--taps 10 --snr {snr}", _ALIGNED) for snr in (15, 10)),
    ("10 taps, one 10 dB weaker", "--taps 10 --gap-db 10", _ALIGNED),
    ("Office, guard bands", _OFFICE, _ALIGNED | _GUARDED),
    ("Office, guard bands, unsynchronised", f"{_OFFICE} --unsynchronised", _GUARDED),
    ("Two 16-QAM, 3 taps, 35 dB", "--snr 35 --modulation 16qam", _ALIGNED | {"modulation": "16qam"}),
    (
        "One 64-QAM, 3 taps, 35 dB",
        "--snr 35 --modulation 64qam --transmitters 1",
        _ALIGNED | {"modulation": "64qam", "transmitters": 1},
    ),
    ("Three QPSK, 3 taps, 35 dB", "--snr 35 --transmitters 3", _ALIGNED | {"transmitters": 3}),
    *((f"Moments, {taps} taps", f"--taps {taps}", _ALIGNED | {"method": Method.MOMENTS}) for taps in (3, 10)),
)
_ROUND = 10  # blocks, and runs of the network, before the other has its turn


class Cases(NamedTuple):
    shared: Path
    scratch: Path
    blocks: int
    seed: int

    def tool(self, *arguments: object) -> str:
        command = [sys.executable, "tools/blind_cases.py", *map(str, arguments)]
        return subprocess.run(command, cwd=self.shared, check=True, stdout=subprocess.PIPE, text=True).stdout

    def make(self, options: str) -> Path:
        self.tool(
            "make", self.scratch / "case", "--blocks", self.blocks, "--seed", self.seed, *options.split()
        )
        return self.scratch / "case.sigmf-meta"


def _table(*columns: str) -> None:
    print(f"\n| {' | '.join(columns)} |\n|---{'|--:' * (len(columns) - 1)}|")


def _row(*cells: object) -> None:
    print(f"| {' | '.join(map(str, cells))} |", flush=True)


def accuracy(cases: Cases) -> None:
    _table(
        "Case", "Error, dB", "Bound, dB", "Failed", "Reliable", "Failed yet reliable", "SER ratio", "Mean ms"
    )
    for name, options, settings in CASES:
        recording, result = cases.make(options), cases.scratch / "result.npz"
        with contextlib.redirect_stdout(io.StringIO()):
            total_ms = processor_ms(partial(separate, recording, result, **settings))
        score = json.loads(cases.tool("score", recording.with_suffix(""), result))
        _row(
            name,
            *(f"{score[key]:.1f}" if key in score else "" for key in ("median_error_db", "bound_db")),
            *(f"{score[key]:.0%}" for key in ("failed", "called_reliable", "failed_but_called_reliable")),
            f"{score['ser_ratio_unfailed']:.2f}" if score["failed"] < 1 else "",
            f"{total_ms / cases.blocks:.0f}",
        )


def speed(cases: Cases) -> None:
    network, waveform = paper_network.load(), Waveform()
    _table("Block", "Median ms", "Network's ms", "Ratio")
    for aligned in (True, False):
        for follows in (True, False):
            recording = Recording(
                cases.make("--taps 10" + " --continuous" * follows), waveform.assumed_rate_hz
            )
            separator = Separator(waveform, aligned=aligned)
            ours_ms, network_ms = [], []
            for number, block in enumerate(recording.blocks(waveform.block_shape, Counter())):
                if number % _ROUND == 0:
                    network_ms += [processor_ms(network) for _ in range(_ROUND)]
                if not follows:
                    separator.forget()
                ours_ms.append(processor_ms(partial(separator.separate, block.samples)))
            ours, theirs = statistics.median(ours_ms), statistics.median(network_ms)
            name = ("Following another" if follows else "First") + (
                ", aligned" if aligned else ", with acquisition"
            )
            _row(name, f"{ours:.1f}", f"{theirs:.1f}", f"{ours / theirs:.2f}")


class Frames(NamedTuple):
    file: str
    modulation: Modulation  # BPSK uses two of QPSK's points
    # In samples from the start of the long training symbols:
    training: tuple[int, ...]  # the training symbols that are sent as the data is
    data: int


_REAL = (
    Frames("conducted_11a_6mbps.dat", "qpsk", (0, 64), 208),
    Frames("conducted_11a_24mbps.dat", "16qam", (0, 64), 208),
    Frames("radiated_11n_19.5mbps.dat", "qpsk", (464,), 528),
    Frames("radiated_11n_26mbps.dat", "16qam", (464,), 528),
)
_WIFI = Waveform(transmitters=1, fft_size=64, cp=16, occupied="-26:-1,1:26", sample_rate_hz=20e6)
_DATA_TONES = "-26:-22,-20:-8,-6:-1,1:6,8:20,22:26"
_LONG_TRAINING = np.array(
    [int(f"{sign}1") for sign in "++--++-+-++++++--++-+-+++++--++-+-+-----++--+-+-++++"]
)
_BEFORE_TRAINING = 192  # samples of a frame
_FEWEST_SYMBOLS = 10


def _frames(samples: Complexes) -> list[Complexes]:
    """Each from 4 samples before its long training symbols, as a margin for the FFT, until its power falls."""
    training = modulate(_LONG_TRAINING[None], _WIFI)[_WIFI.cp :]
    power = np.convolve(np.abs(samples) ** 2, np.ones(64), "valid")
    match = np.abs(np.correlate(samples, training, "valid")) / np.sqrt(power * np.sum(np.abs(training) ** 2))
    twice = np.minimum(match[:-64], match[64:])
    starts = [
        int(at) for at in np.flatnonzero(twice > 0.5) if twice[at] == twice[max(0, at - 80) : at + 80].max()
    ]
    ends: list[int] = [*(start - _BEFORE_TRAINING for start in starts[1:]), len(samples)]
    frames = []
    for start, end in zip(starts, ends, strict=True):
        faded = np.flatnonzero(power[start : end - 64] < 0.3 * power[start])
        frames.append(samples[start - 4 : start + faded[0] + 32 if len(faded) else end])
    return frames


def _from_preamble_db(frame: Complexes, frames: Frames) -> float | None:
    """How far the blind estimate from the data lies from the preamble's; None if it is not reliable."""
    symbols = (len(frame) - frames.data) // _WIFI.symbol_samples
    waveform = replace(_WIFI, modulation=frames.modulation, symbols=symbols, occupied=_DATA_TONES)
    blind = Separator(waveform).separate(frame[frames.data :][: waveform.block_samples])
    if not blind.reliable:
        return None
    steady = frame * np.exp(-2j * np.pi * blind.offset_bins / 64 * np.arange(len(frame)))
    windows = np.array([steady[start : start + 64] for start in frames.training])
    trained = spectra(windows).mean(axis=0)[waveform.subcarriers]
    trained *= _LONG_TRAINING[np.isin(_WIFI.subcarriers, waveform.subcarriers)]
    # A blind estimate has no reference for phase or delay.
    overlaps = DelayAxis(waveform).ramp(np.arange(-16, 16, 0.005)) @ (blind.channels[0] * trained.conj())
    energy = np.sum(np.abs(trained) ** 2)
    return 10 * np.log10((energy + np.sum(np.abs(blind.channels) ** 2) - 2 * np.abs(overlaps).max()) / energy)


def real(cases: Cases) -> None:
    _table(
        "Recording",
        "Frames",
        "Preambles' offset, kHz",
        "Ours, kHz",
        "Largest gap, kHz",
        "One block, kHz",
        "Long frames",
        "Reliable",
        "From the preamble, dB",
    )
    for frames in _REAL:
        recording = Recording(cases.shared / "iq" / frames.file, _WIFI.assumed_rate_hz, "ci16")
        (whole,) = recording.blocks(BlockShape(recording.longest_segment), Counter())
        spacing_khz = recording.rate_hz / _WIFI.fft_size / 1000
        found = _frames(whole.samples)
        trained_khz = (
            np.angle([np.vdot(frame[:64], frame[64:128]) for frame in found]) / (2 * np.pi) * spacing_khz
        )
        # Only what follows the long training is given, so that the two figures are independent.
        ours_khz = np.array([match_prefixes(frame[128:], _WIFI)[1] for frame in found]) * spacing_khz
        block_khz = acquire(whole.samples[: _WIFI.block_samples], _WIFI).offset_bins * spacing_khz
        long = [
            frame for frame in found if len(frame) >= frames.data + _FEWEST_SYMBOLS * _WIFI.symbol_samples
        ]
        distances = [each for frame in long if (each := _from_preamble_db(frame, frames)) is not None]
        offsets_khz = (
            np.median(trained_khz),
            np.median(ours_khz),
            np.abs(ours_khz - trained_khz).max(),
            block_khz,
        )
        _row(
            frames.file,
            len(found),
            *(f"{each:.1f}" for each in offsets_khz),
            len(long),
            len(distances),
            f"{max(distances):.1f} to {min(distances):.1f}" if distances else "",
        )


def main() -> None:
    parts: dict[str, Callable[[Cases], None]] = {"accuracy": accuracy, "speed": speed, "real": real}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", default=list(parts), help=f"any of {', '.join(parts)}")
    parser.add_argument(
        "--shared", type=Path, default=Path("../shared"), help="holds tools/, surveys/ and iq/"
    )
    parser.add_argument("--blocks", type=int, default=100)
    parser.add_argument("--seed", type=int, default=0)
    arguments = parser.parse_args()
    if not arguments.shared.is_dir() or not set(arguments.parts) <= set(parts):
        parser.error(f"--shared must be a folder, and the parts among {', '.join(parts)}")
    with TemporaryDirectory() as scratch, threadpool_limits(1):
        for name in arguments.parts:
            parts[name](Cases(arguments.shared, Path(scratch), arguments.blocks, arguments.seed))


if __name__ == "__main__":
    main()
