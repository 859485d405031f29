"""Summaries of position errors, and what they mean for the user."""

import numpy as np

from edge.arrays import Floats
from edge.model.manifest import Errors, Manifest, Measurements

_LITTLE_BETTER_THAN_GUESSING = 0.7  # of the error of answering the centre
_BEHIND_NEIGHBOURS = 1.1  # of their error; the networks that are compared with them train only briefly


def summarise(errors_m: Floats) -> Errors:
    median_m, p90_m = np.quantile(errors_m, [0.5, 0.9])
    return Errors(fixes=len(errors_m), mean_m=errors_m.mean(), median_m=median_m, p90_m=p90_m)


def warning_if_behind_neighbours(measured: Measurements) -> str | None:
    for held_out, model, neighbours in (
        (measured.held_out_by, measured.held_out, measured.neighbours),
        ("passes", measured.held_out_passes, measured.neighbours_on_passes),
    ):
        if model and neighbours and model.mean_m > _BEHIND_NEIGHBOURS * neighbours.mean_m:
            return (
                f"On {held_out} held out of training, plain nearest neighbours do better than this model: "
                f"{neighbours.mean_m:.2f} m against {model.mean_m:.2f} m. Train again with more --epochs. "
                "If the same spots were surveyed on several days, give each day a `session`."
            )
    return None


def warning_if_guessing(model: Errors, centre: Errors, manifest: Manifest) -> str | None:
    if model.mean_m < _LITTLE_BETTER_THAN_GUESSING * centre.mean_m:
        return None
    links, is_card = manifest.links, manifest.waveform is None
    senders = len({link.sender for link in links})
    remedies = {
        f"more senders (it hears {senders}; put three or more around the area)": senders < 3,
        "senders that differ clearly in power": not is_card,
        "a receiver that reports RSSI": is_card and not all(link.has_rssi for link in links),
        "a receiver with several antennas and phase": is_card
        and not manifest.has_levels_alone
        and all(link.layout.rx == 1 or not link.layout.has_phase for link in links),
        "more survey points, closer together, with their coordinates checked": True,
    }
    return (
        f"This model is little better than guessing: its mean error is {model.mean_m:.2f} m, and always "
        f"answering the centre gives {centre.mean_m:.2f} m. What would help: "
        + "; ".join(remedy for remedy, applies in remedies.items() if applies)
        + "."
    )
