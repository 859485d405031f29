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
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, NamedTuple

import numpy as np
from threadpoolctl import threadpool_limits

from benchmarks import paper_network
from benchmarks.paper_network import processor_ms
from edge.arrays import Complexes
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
    preamble: int  # samples from the first long training symbol to the data


_REAL = (
    Frames("conducted_11a_6mbps.dat", "qpsk", 208),
    Frames("conducted_11a_24mbps.dat", "16qam", 208),
    Frames("radiated_11n_19.5mbps.dat", "qpsk", 528),
    Frames("radiated_11n_26mbps.dat", "16qam", 528),
)
_WIFI: dict[str, Any] = {"transmitters": 1, "fft_size": 64, "cp": 16, "sample_rate_hz": 20e6}
_ALL_TONES = Waveform(**_WIFI, occupied="-26:-1,1:26")
_DATA_TONES = "-26:-22,-20:-8,-6:-1,1:6,8:20,22:26"
_LONG_TRAINING = np.array(
    [int(f"{sign}1") for sign in "++--++-+-++++++--++-+-+++++--++-+-+-----++--+-+-++++"]
)
_FEWEST_SYMBOLS = 12


def _long_frames(samples: Complexes, preamble: int) -> Iterator[tuple[int, int]]:
    """Where each frame's long training starts, and how many data symbols follow while its power lasts."""
    training = modulate(_LONG_TRAINING[None], _ALL_TONES)[16:]
    power = np.convolve(np.abs(samples) ** 2, np.ones(64), "valid")
    match = np.abs(np.correlate(samples, training, "valid")) / np.sqrt(
        power * np.vdot(training, training).real + 1e-12
    )
    twice = np.minimum(match[:-64], match[64:])
    starts = [at for at in np.flatnonzero(twice > 0.5) if twice[at] == twice[max(0, at - 80) : at + 80].max()]
    for start, following in zip(starts, [*starts[1:], len(samples) + 192], strict=True):
        levels = power[start + preamble + 8 : following - 192 - 72 : 80]
        symbols = int(np.argmin(np.append(levels, 0) > 0.3 * power[start]))
        if symbols >= _FEWEST_SYMBOLS:
            yield int(start), symbols


def _against_preamble(
    samples: Complexes, start: int, symbols: int, frames: Frames
) -> tuple[bool, float, float]:
    """Whether the blind estimate is reliable, and in dB its distance from the preamble's and that one's noise."""
    waveform = Waveform(**_WIFI, modulation=frames.modulation, symbols=symbols, occupied=_DATA_TONES)
    data = samples[start + frames.preamble :][: waveform.block_samples]
    blind = Separator(waveform).separate(data)
    turns = np.exp(-2j * np.pi * blind.offset_bins / 64 * np.arange(128))
    pair = spectra((samples[start - 4 : start + 124] * turns).reshape(2, 64))[:, waveform.subcarriers]
    pair *= _LONG_TRAINING[np.isin(_ALL_TONES.subcarriers, waveform.subcarriers)]
    trained = pair.mean(axis=0)
    energy = np.vdot(trained, trained).real
    # Gain, phase and delay are free: 802.11n sets the gain again after this preamble.
    overlap = np.abs(
        DelayAxis(waveform).ramp(np.arange(-16, 16, 0.005)) @ (blind.channels[0] * trained.conj())
    ).max()
    distance = 1 - overlap**2 / (energy * np.vdot(blind.channels, blind.channels).real + 1e-30)
    noise = np.sum(np.abs(pair[0] - trained) ** 2) / energy
    return blind.reliable, 10 * np.log10(distance), 10 * np.log10(noise)


def real(cases: Cases) -> None:
    _table(
        "Recording",
        "Offset, kHz",
        "Frames",
        "Symbols",
        "Reliable",
        "From the preamble, dB",
        "Worst reliable, dB",
        "Preamble's noise, dB",
    )
    for frames in _REAL:
        recording = Recording(cases.shared / "iq" / frames.file, _ALL_TONES.assumed_rate_hz, "ci16")
        (whole,) = recording.blocks(BlockShape(recording.longest_segment), Counter())
        offset_bins = Separator(_ALL_TONES).separate(whole.samples[: _ALL_TONES.block_samples]).offset_bins
        found = list(_long_frames(whole.samples, frames.preamble))
        reliable, distances, noises = np.array(
            [_against_preamble(whole.samples, *each, frames) for each in found]
        ).T
        lengths = [symbols for _, symbols in found]
        _row(
            frames.file,
            f"{offset_bins * recording.rate_hz / 64e3:.1f}",
            len(found),
            f"{min(lengths)} to {max(lengths)}",
            int(reliable.sum()),
            f"{np.median(distances):.1f}",
            f"{distances[reliable > 0].max():.1f}" if reliable.any() else "",
            f"{np.median(noises):.1f}",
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
