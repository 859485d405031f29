"""Blind estimates on real 802.11 frames, beside what their preambles say."""

from collections import Counter
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import numpy as np

from benchmarks.tables import print_header, print_row
from edge.arrays import Complexes
from edge.separation.acquisition import acquire, match_prefixes
from edge.separation.delay_windows import DelayDomain
from edge.separation.ofdm import modulate, spectra
from edge.separation.separator import Separator
from edge.separation.waveform import Modulation, Waveform
from firmware_bridge.iq.blocks import BlockShape
from firmware_bridge.iq.recording import IqRecording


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
    overlaps = DelayDomain(waveform).ramp(np.arange(-16, 16, 0.005)) @ (blind.channels[0] * trained.conj())
    energy = np.sum(np.abs(trained) ** 2)
    return 10 * np.log10((energy + np.sum(np.abs(blind.channels) ** 2) - 2 * np.abs(overlaps).max()) / energy)


def compare_with_preambles(folder: Path) -> None:
    print_header(
        ["IqRecording"],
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
        recording = IqRecording(folder / frames.file, _WIFI.assumed_rate_hz, "ci16")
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
        print_row(
            frames.file,
            len(found),
            *(f"{each:.1f}" for each in offsets_khz),
            len(long),
            len(distances),
            f"{max(distances):.1f} to {min(distances):.1f}" if distances else "",
        )
