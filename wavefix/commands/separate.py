"""`wavefix separate`."""

import logging
from collections import Counter
from pathlib import Path
from typing import Annotated, Literal

import typer

from edge.separation import paper_signal
from firmware_bridge.errors import WavefixError
from firmware_bridge.files import refuse_to_overwrite, write_whole
from wavefix.commands import waveform_options as iq
from wavefix.terminal import require_extra

_log = logging.getLogger(__name__)


def separate(
    recording: Annotated[Path, typer.Argument(metavar="RECORDING", help="SigMF, or raw IQ samples.")],
    output: Annotated[Path, typer.Option("--output", "-o", metavar="OUT.npz", help="Where the channels go.")],
    method: Annotated[
        Literal["ml", "moments"], typer.Option(help="Maximum likelihood, or the paper's moments.")
    ] = "ml",
    aligned: Annotated[
        bool, typer.Option("--aligned", help="Each segment starts on a symbol, with no carrier offset.")
    ] = False,
    transmitters: iq.Transmitters = paper_signal.TRANSMITTERS,
    modulation: iq.Modulation = paper_signal.MODULATION,
    fft_size: iq.FftSize = paper_signal.FFT_SIZE,
    cp: iq.CyclicPrefix = paper_signal.CP,
    symbols: iq.Symbols = paper_signal.SYMBOLS,
    occupied: iq.Occupied = None,
    sample_type: Annotated[
        str | None, typer.Option("--format", metavar="TYPE", help="Of raw samples: cf32, ci16, ci8, cu8.")
    ] = None,
    sample_rate: iq.SampleRate = None,
    decide: Annotated[bool, typer.Option("--decide", help="Also write the decided symbols.")] = False,
    plot: Annotated[
        Path | None, typer.Option(metavar="OUT.png", help="Draw a block's channels and constellations.")
    ] = None,
) -> None:
    """Find each transmitter's channel in an OFDM recording, without pilots.

    Example: wavefix separate recording.sigmf-meta -o channels.npz
    """
    from edge.separation.result_file import ResultFile
    from edge.separation.separator import Separator
    from edge.separation.waveform import Waveform
    from firmware_bridge.iq.recording import IqRecording

    waveform = Waveform(transmitters, modulation, fft_size, cp, symbols, occupied, sample_rate)
    if method == "moments" and (transmitters, modulation) != (2, "qpsk"):
        raise WavefixError("--method moments is for two QPSK transmitters. Use --method ml.")
    if plot:
        require_extra("plot", "--plot")
    source = IqRecording(recording, waveform.assumed_rate_hz, sample_type)
    refuse_to_overwrite([output, plot], source.files)
    _check_length(recording, source.longest_segment, waveform.block_samples)
    separator = Separator(waveform, aligned=aligned)
    separate_block = separator.separate if method == "ml" else separator.separate_by_moments
    doubts: Counter[str | None] = Counter()
    skipped: Counter[str] = Counter()
    with write_whole(output) as file, ResultFile(file, waveform, source.rate_hz) as results:
        for number, block in enumerate(source.blocks(waveform.block_shape, skipped)):
            separation = separate_block(block.samples)
            results.add(block.time_s, separation, separator.decide(separation) if decide else None)
            if number == 0 or (separation.reliable and not doubts[None]):
                shown = number, separation
            doubts[separation.doubt] += 1
    _report(doubts, skipped)
    _log.info("Wrote %s.", output)
    if plot:
        from wavefix.separation_plot import plot_separation

        with write_whole(plot) as file:
            plot_separation(*shown, separator.decide(shown[1]), waveform, file)
        _log.info("Wrote %s.", plot)


def _check_length(recording: Path, longest_segment: int, block_samples: int) -> None:
    if longest_segment < block_samples:
        raise WavefixError(
            f"{recording}: a block takes {block_samples} samples in a row, and it has at most "
            f"{longest_segment}. Check --fft-size and --cp, or lower --symbols."
        )


def _report(doubts: Counter[str | None], skipped: Counter[str]) -> None:
    """doubts: the blocks by the reason why they are unreliable, which is None for a reliable one."""
    print(f"{doubts[None]} of {doubts.total()} blocks are reliable.")
    for reason, count in (doubts + skipped).most_common():
        if reason:
            _log.warning("%s: %d", reason.capitalize(), count)
