"""`wavefix train`."""

import logging
import os
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

import typer

from edge.separation import paper_signal
from firmware_bridge.errors import WavefixError
from firmware_bridge.files import refuse_to_overwrite
from wavefix.commands import waveform_options as iq
from wavefix.terminal import progress_bars, require_extra

if TYPE_CHECKING:
    from edge.model.file import Model
    from training.survey.survey import Survey

log = logging.getLogger(__name__)

# The choices are the keys of `training.registry`, which a board should not have to import.
FrontEndOption = Annotated[
    Literal["csi", "levels", "blind", "pair"] | None,
    typer.Option(
        help="blind is the paper's chain; pair recognises places by two separated channels. "
        "[default: csi; levels for a survey without CSI; blind for an LSTM]"
    ),
]
NetworkOption = Annotated[
    Literal["dense", "lstm", "lstm-position", "lstm-channel"],
    typer.Option(help="The LSTMs are the paper's: multi-task, or with only one of its two heads."),
]


def train(
    survey: Annotated[
        Path,
        typer.Argument(
            metavar="SURVEY.csv", help="Captures, and where each was made; or a fingerprint table."
        ),
    ],
    output: Annotated[Path, typer.Option("--output", "-o", metavar="MODEL", help="The model file to write.")],
    frontend: FrontEndOption = None,
    network: NetworkOption = "dense",
    zones: Annotated[Path | None, typer.Option(metavar="FILE", help="GeoJSON polygons in metres.")] = None,
    epochs: Annotated[int | None, typer.Option(min=1, help="[default: chosen by the site's size]")] = None,
    seed: Annotated[int, typer.Option(min=0, help="The same seed gives the same model.")] = 0,
    transmitters: iq.Transmitters = paper_signal.TRANSMITTERS,
    modulation: iq.Modulation = paper_signal.MODULATION,
    fft_size: iq.FftSize = paper_signal.FFT_SIZE,
    cp: iq.CyclicPrefix = paper_signal.CP,
    symbols: iq.Symbols = paper_signal.SYMBOLS,
    occupied: iq.Occupied = None,
    sample_rate: iq.SampleRate = None,
) -> None:
    """Train a model on a survey's `train` rows, convert it to int8, check it and write one file.

    Example: wavefix train survey/survey.csv -o site.wavefix --zones survey/zones.geojson
    """
    require_extra("train", "train")
    from edge.model.file import save_model
    from edge.separation.waveform import Waveform
    from firmware_bridge.sources import is_iq
    from training.registry import choose_front_end
    from training.survey.site import read_site
    from training.survey.survey import read_survey
    from training.survey.zone_frame import ZonesMismatchError
    from training.survey.zones import read_zones

    front_end = choose_front_end(network, frontend)
    surveyed, site = read_survey(survey), read_site(survey.parent)
    zones, plans = zones or site.zones_file, site.attachments()
    has_iq = any(is_iq(str(file)) for file in {recording.file for recording in surveyed.train})
    waveform = (
        Waveform(transmitters, modulation, fft_size, cp, symbols, occupied, sample_rate) if has_iq else None
    )
    outlines = read_zones(zones, surveyed.floors) if zones else None
    _check_output(output, surveyed, zones)
    _note_held_out(surveyed)
    from training.train import train_model

    train_as_asked = partial(train_model, frontend=front_end, network=network, epochs=epochs, seed=seed)
    try:
        with progress_bars() as progress:
            model = train_as_asked(surveyed, progress, zones=outlines, waveform=waveform)
    except ZonesMismatchError as error:
        raise WavefixError(f"{zones}: {error}") from error
    save_model(model, output, plans)
    _describe(model, output)


def _check_output(output: Path, surveyed: "Survey", zones: Path | None) -> None:
    captures = dict.fromkeys(file for each in surveyed.recordings for file in each.files)
    refuse_to_overwrite([output], [surveyed.path, *([zones] if zones else []), *captures])
    if output.is_dir() or not os.access(output.parent, os.W_OK):
        raise WavefixError(f"{output}: cannot be written. Name a file in a folder that you can write to.")


def _note_held_out(surveyed: "Survey") -> None:
    if surveyed.test and not surveyed.has_split:
        log.info(
            "%d of %d %s are held out for `evaluate`. To train on all, give any row the split `train`.",
            len(surveyed.test),
            sum(len(each.scans) or 1 for each in surveyed.recordings),
            "scans" if surveyed.is_table_of_scans else "recordings",
        )


def _describe(model: "Model", output: Path) -> None:
    from training.registry import NETWORKS
    from training.scores import warning_if_behind_neighbours, warning_if_guessing

    manifest, measured = model.manifest, model.manifest.measured
    senders = len({link.sender for link in manifest.links})
    neighbours = f"; nearest neighbours: {measured.neighbours.mean_m:.2f} m" if measured.neighbours else ""
    print(
        f"Wrote {output}: model {model.id}, {output.stat().st_size / 1024:.0f} KiB, "
        f"{senders} {'board' if manifest.is_for_tags else 'sender'}(s), "
        f"{len(model.cells)} cells of {manifest.cell_m:.2f} m.\n"
        f"On {measured.held_out_by} held out of training: mean error {measured.held_out.mean_m:.2f} m, 90% within "
        f"{measured.held_out.p90_m:.2f} m (answering the centre: {measured.centre.mean_m:.2f} m{neighbours})."
    )
    if measured.floor_right is not None:
        print(
            f"Of {len(model.floors)} floors, the right one was given in {measured.floor_right:.1%} of those fixes."
        )
    if (passes := measured.held_out_passes) and measured.neighbours_on_passes:
        print(
            f"Along repeated routes, on passes held out of training: mean error {passes.mean_m:.2f} m, 90% within "
            f"{passes.p90_m:.2f} m (nearest neighbours: {measured.neighbours_on_passes.mean_m:.2f} m)."
        )
    print(f"The converted network's answers lie {measured.int8_shift_m:.3f} m from Keras's, on average.")
    guessing = warning_if_guessing(measured.held_out, measured.centre, manifest)
    if guessing and passes:
        guessing = f"Away from the repeated routes: {guessing}"
    for warning in (NETWORKS[manifest.network].warning or guessing, warning_if_behind_neighbours(measured)):
        if warning:
            log.warning("%s", warning)
