"""Opening a model file, and checking that it answers here as it did where it was trained."""

import math
from pathlib import Path

from edge.fix import Fix
from edge.model.file import Model, read_model, refusing_damage
from edge.pipeline import Pipeline
from edge.registry import FRONT_ENDS
from firmware_bridge.errors import WavefixError

# Processors round int8 arithmetic differently by a step, which moves a fix by a small part of its radius.
_SELF_TEST_SHARE_OF_RADIUS = 0.5


def load_model(path: Path) -> Model:
    model = read_model(path)
    if model.manifest.frontend not in FRONT_ENDS:
        raise WavefixError(f"{path}: needs the front end {model.manifest.frontend!r}. Upgrade wavefix.")
    with refusing_damage(path):
        fix = locate_samples(model)
        shift_m = math.dist((fix.x_m, fix.y_m), model.sample_xy)
    if not shift_m <= _SELF_TEST_SHARE_OF_RADIUS * fix.radius_m:
        raise WavefixError(
            f"{path}: fails its self-test: its sample packets are placed {shift_m:.2f} m from where they were "
            "in training. The file was altered, or this machine's TFLite runtime computes it wrongly."
        )
    return model


def load_model_for_boards(path: Path) -> Model:
    model = load_model(path)
    if model.manifest.frontend not in ("tags", "csi", "levels") or model.manifest.waveform:
        raise WavefixError(
            f"{path}: boards send the moments of a card's CSI. Train on a survey that they recorded."
        )
    return model


def locate_samples(model: Model) -> Fix:
    """The fix that the model's sample packets give on this machine."""
    if fixes := Pipeline(model, track=False).add(model.samples, flush=True).fixes:
        return fixes[0]
    raise ValueError("its sample packets do not fit it")
