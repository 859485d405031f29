"""Where each sender, or each board, is heard, and how strongly."""

import re

import numpy as np
from scipy.spatial import KDTree

from edge.arrays import Floats, Indices
from edge.features.links import ENOUGH_SENDERS
from edge.model.file import Model
from training.evaluation.evaluate import Results
from training.evaluation.fingerprints import Reception
from training.report.floor_map import FloorMap
from training.report.markup import Markup, legend, section, share, tag

_COLOURS = ("#fbe9a6", "#b5dda4", "#5fbcb0", "#2b86b8", "#253a8e")  # weak to strong
_UNHEARD = "#dcdfe4"
_MOST_SQUARES_PER_SIDE = 30
_MOST_CARDS = 128  # a campus may have a thousand senders


def link_noun(model: Model) -> str:
    return "board" if model.manifest.is_for_tags else "sender"


def coverage_section(model: Model, maps: list[FloorMap], results: Results) -> Markup:
    manifest = model.manifest
    noun = link_noun(model)
    xy, floors, level_db = _by_place(results.receptions)
    heard = np.isfinite(level_db)
    unit = "dBm" if all(link.has_rssi for link in manifest.links) else "dB"
    own_floor = floors[np.nan_to_num(level_db, nan=-np.inf).argmax(axis=0)]  # where each is strongest
    bounds_db = _bounds(level_db[heard & (floors[:, None] == own_floor)])
    cards = []
    most_heard = np.argsort(-heard.sum(axis=0), kind="stable")[:_MOST_CARDS].tolist()
    for index in sorted(most_heard, key=lambda index: _in_counting_order(results.senders[index])):
        name, own, floor = results.senders[index], level_db[:, index], own_floor[index]
        floor_map, here = next(each for each in maps if each.floor == floor), floors == floor
        drawing = floor_map.small(
            f"Coverage of {name}", _squares(model, floor_map, xy[here], own[here], bounds_db)
        )
        about = [f"{share(heard[here, index].mean())} of {f'floor {floor}' if len(maps) > 1 else 'places'}"]
        if heard[here, index].any():
            about.append(f"median {np.nanmedian(own[here]):.0f} {unit}")
        if not here.all():
            about.insert(1, f"{share(heard[~here, index].mean())} of other floors")
        cards.append(
            tag("figure", drawing, tag("figcaption", tag("b", name), [tag("small", line) for line in about]))
        )
    labels = [f"under {bounds_db[0]:g}", *(f"from {bound:g}" for bound in bounds_db)]
    entries = [(f"{label} {unit}", "square", colour) for label, colour in zip(labels, _COLOURS, strict=True)]
    explanation = (
        f"{'How strongly each board hears the tag' if noun == 'board' else 'The level of each sender'} across "
        f"the survey{', on the floor where it is strongest' * (len(maps) > 1)}, and the share of places where "
        "there is a signal. "
        + ("The device reports no RSSI, so levels are on its own scale. " if unit == "dB" else "")
        + _conclusion(heard.sum(axis=1), noun)
        + f" These are the {len(cards)} most widely heard of {len(own_floor)}."
        * (len(cards) < len(own_floor))
    )
    return section(
        f"Coverage per {noun}",
        explanation,
        legend(("not heard", "square", _UNHEARD), *entries),
        tag("div", cards, class_="cards many" if len(cards) > 12 else "cards"),
    )


def _in_counting_order(name: str) -> str:
    """board-2 before board-10; addresses stay in their own order."""
    return name if ":" in name else re.sub(r"\d+", lambda digits: digits[0].zfill(12), name)


def _by_place(receptions: list[Reception]) -> tuple[Floats, Indices, Floats]:
    """Positions [place, 2], floors [place], and levels [place, sender] averaged over a place's recordings."""
    places, place = np.unique([(*each.xy, each.floor) for each in receptions], axis=0, return_inverse=True)
    level_db = np.array([each.level_db for each in receptions])
    total_db, count = np.zeros((2, len(places), level_db.shape[1]))
    np.add.at(total_db, place.ravel(), np.nan_to_num(level_db))
    np.add.at(count, place.ravel(), np.isfinite(level_db))
    return places[:, :2], places[:, 2].astype(int), total_db / np.where(count, count, np.nan)


def _conclusion(counts: Indices, noun: str) -> str:
    """counts: [place], how many were heard."""
    if not (thin := float(np.mean(counts < ENOUGH_SENDERS))):
        return f"Every place has at least {counts.min()} {noun}s."
    return f"{share(thin)} of places have fewer than {ENOUGH_SENDERS} {noun}s; more would help there."


def _bounds(level_db: Floats) -> list[float]:
    low, high = np.quantile(level_db, [0.02, 0.98])
    step = next((step for step in (1, 2, 3, 5, 8) if step * len(_COLOURS) >= high - low), 10)
    middle = step * round((low + high) / 2 / step - 0.5)
    return [middle + step * offset for offset in range(-1, len(_COLOURS) - 2)]


def _squares(
    model: Model, floor_map: FloorMap, xy: Floats, level_db: Floats, bounds_db: list[float]
) -> list[Markup]:
    """The surveyed floor in squares, each with the level at the nearest of the places xy [place, 2]."""
    side_m = max(model.manifest.cell_m, floor_map.canvas.size.max() / _MOST_SQUARES_PER_SIDE)
    places = np.vstack([model.cells[model.cell_floor == floor_map.floor], xy])
    centres = places[0] + side_m * np.unique(np.rint((places - places[0]) / side_m), axis=0)
    nearest_db = level_db[KDTree(xy).query(centres)[1]]
    shade = np.where(np.isfinite(nearest_db), 1 + np.searchsorted(bounds_db, nearest_db, "right"), 0)
    return [
        floor_map.canvas.squares(centres[shade == index], side_m, fill=colour)
        for index, colour in enumerate((_UNHEARD, *_COLOURS))
        if index in shade
    ]
