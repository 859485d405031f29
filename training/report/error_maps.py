"""The errors on each floor's plan, and the places to survey next."""

import numpy as np

from edge.model.file import Model
from training.evaluation.evaluate import Results
from training.report.floor_map import FloorMap
from training.report.markup import Markup, joined, legend, metres, section, share, table, tag
from training.report.spots import Spot
from training.report.suggestions import Suggestion
from training.survey.survey import Walk

_COLOURS = ("#1769e0", "#8dbdf0", "#f5cf5b", "#ec8326", "#b3202c")
_ROUND_M = np.outer([0.01, 0.1, 1, 10, 100, 1000], [1, 2, 5]).ravel()
_CROWDED = 150  # test points on a floor


def errors_section(
    maps: list[FloorMap], results: Results, spots: list[Spot], suggestions: list[Suggestion]
) -> Markup:
    points = [spot for spot in spots if not spot.on_a_walk]
    # The darkest colour is for errors well beyond most.
    last = int(np.clip(np.searchsorted(_ROUND_M, 1.2 * results.summary.p90_m), 3, len(_ROUND_M) - 1))
    bounds_m = _ROUND_M[last - 3 : last + 1].tolist()
    entries: list[tuple[str, str, str | None]] = []
    if points:
        labels = [f"under {bound:g} m" for bound in bounds_m] + [f"{bounds_m[-1]:g} m or more"]
        entries += [(label, "dot", colour) for label, colour in zip(labels, _COLOURS, strict=True)]
    if any(not each.is_test for each in results.receptions):
        entries.append(("training point", "speck", None))
    if results.summary.moving:
        entries += [("walked", "line walked", None), ("tracked", "line tracked", None)]
    if suggestions:
        entries.append(("survey next", "pin", None))
    figures = []
    for floor_map in maps:
        title = f"Floor {floor_map.floor}" if len(maps) > 1 else None
        marks = [
            _survey(floor_map, results),
            _points(floor_map, points, bounds_m),
            _pins(floor_map, suggestions),
        ]
        drawing = floor_map.large(f"Errors on floor {floor_map.floor}", marks)
        figures.append(tag("figure", title and tag("h3", title), drawing))
    explanation = (
        "Each dot is a test point, coloured by its mean error, with a line to where it was usually placed. "
    )
    return section(
        "Errors on the plan", explanation * bool(points) + "Axes are in metres.", legend(*entries), figures
    )


def _survey(floor_map: FloorMap, results: Results) -> Markup:
    canvas, floor = floor_map.canvas, floor_map.floor
    trained = [each.xy for each in results.receptions if each.floor == floor and not each.is_test]
    walks = [
        each
        for each in results.located
        if each.recording.floor == floor and isinstance(each.recording.place, Walk)
    ]
    return joined(
        [
            canvas.dots(np.unique(np.reshape(trained, (-1, 2)), axis=0), class_="trained"),
            canvas.lines([walk.true_xy for walk in walks], class_="walked"),
            canvas.lines([walk.xy for walk in walks], class_="tracked"),
        ]
    )


def _points(floor_map: FloorMap, points: list[Spot], bounds_m: list[float]) -> Markup:
    canvas = floor_map.canvas
    here = sorted((spot for spot in points if spot.floor == floor_map.floor), key=lambda spot: spot.error_m)
    dots = []
    for spot in here:
        about = f"x {spot.xy[0]:.2f}, y {spot.xy[1]:.2f}: {metres(spot.error_m)} over {spot.fixes} fixes"
        about += f", {share(spot.wrong_floor)} on the wrong floor" * bool(spot.wrong_floor)
        colour = _COLOURS[np.searchsorted(bounds_m, spot.error_m, "right")]
        place = canvas.at(spot.xy, "cx", "cy")
        dots.append(tag("circle", tag("title", about), r=6, fill=colour, class_="point", **place))
    misses = canvas.lines([np.array([spot.xy, spot.answer_xy]) for spot in here], class_="miss")
    return tag("g", misses, dots, class_="crowded" if len(here) > _CROWDED else None)


def _pins(floor_map: FloorMap, suggestions: list[Suggestion]) -> list[Markup]:
    return [
        tag(
            "svg",
            tag("title", suggestion.reason),
            tag("path", d="M0-4l-5-7h-4v-17h18v17h-4z"),
            tag("text", number, y=-15),
            class_="pin",
            **floor_map.canvas.at(suggestion.xy),
        )
        for number, suggestion in enumerate(suggestions, 1)
        if suggestion.floor == floor_map.floor
    ]


def suggestions_section(model: Model, suggestions: list[Suggestion], *, several_floors: bool) -> Markup:
    title = "Where to survey next"
    if not suggestions:
        return section(
            title,
            "No place stands out: errors are even, and no gap was found. More senders, or the same points on "
            "another day, are the next thing to try.",
        )
    rows = []
    for number, suggestion in enumerate(suggestions, 1):
        (zone,) = model.zones.on(suggestion.floor).names_at(suggestion.xy[None])
        within = [f"floor {suggestion.floor}"] * several_floors + [zone] * bool(zone)
        place = tag("b", "x {:.1f}, y {:.1f}".format(*suggestion.xy.round(1) + 0.0))
        rows.append(
            [
                tag("span", number, class_="number"),
                [place, [tag("small", each) for each in within]],
                suggestion.reason,
            ]
        )
    return section(
        title,
        "The most useful first. Record a few training points around each, and train again. These places were "
        "chosen from the test rows, so judge the new model on fresh test points too. If the survey has no "
        "splits, record these with --split train, or they may be held out again.",
        table(["", "Place", "Why"], rows, "advice"),
    )
