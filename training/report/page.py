"""The report's page. It has no script, and its policy lets it load nothing."""

from collections.abc import Mapping
from datetime import date
from importlib.resources import files

import numpy as np

from edge.model.file import Model
from training.evaluation.evaluate import Evaluation, Results
from training.report.accuracy import accuracy_section
from training.report.confusion import floors_section, zones_section
from training.report.coverage import coverage_section
from training.report.error_maps import errors_section, suggestions_section
from training.report.floor_map import FloorMap
from training.report.markup import Markup, metres, share, tag
from training.report.spots import gather_spots
from training.report.suggestions import suggest
from training.survey.site import FloorPlan
from training.survey.survey import Survey

_POLICY = "default-src 'none'; img-src data:; style-src 'unsafe-inline'"


def render_report(model: Model, plans: Mapping[int, FloorPlan], survey: Survey, results: Results) -> bytes:
    spots = gather_spots(results.located)
    suggestions = suggest(model, results, spots)
    places = [(each.floor, each.xy) for each in results.receptions]
    places += [(each.floor, each.xy) for each in suggestions]
    maps = [
        FloorMap(
            model, floor, plans.get(floor), np.reshape([xy for on, xy in places if on == floor], (-1, 2))
        )
        for floor in sorted({*model.floors, *(floor for floor, _ in places)})
    ]
    head = tag(
        "head",
        tag("meta", charset="utf-8"),
        tag("meta", http_equiv="Content-Security-Policy", content=_POLICY),
        tag("meta", name="viewport", content="width=device-width, initial-scale=1"),
        tag("title", f"{model.manifest.site}: wavefix accuracy report"),
        tag("style", Markup(files(__package__).joinpath("report.css").read_text("utf-8"))),
    )
    body = tag(
        "main",
        _header(model, survey, results),
        errors_section(maps, results, spots, suggestions),
        suggestions_section(model, suggestions, several_floors=len(maps) > 1),
        accuracy_section(results),
        zones_section(model, results),
        floors_section(model, results),
        coverage_section(model, maps, results),
    )
    return f"<!doctype html>\n{tag('html', head, tag('body', body), lang='en')}\n".encode(errors="replace")


def _header(model: Model, survey: Survey, results: Results) -> Markup:
    summary = results.summary
    about = (
        f"Model {model.id} on the test rows of {survey.path.name}: {summary.fixes:,} fixes from "
        f"{len(results.located):,} of {len(survey.test):,} recordings."
    )
    return tag(
        "header",
        tag("p", f"wavefix accuracy report, {date.today()}", class_="kind"),
        tag("h1", model.manifest.site),
        tag("p", about, class_="note"),
        summary.warning and tag("p", summary.warning, class_="warning"),
        tag("dl", [tag("div", tag("dt", name), tag("dd", value)) for name, value in _headlines(summary)]),
    )


def _headlines(summary: Evaluation) -> list[tuple[str, str]]:
    shares = {
        "Right zone": summary.zone_right,
        "Right floor": summary.floor_right,
        "Radius holds": summary.radius_holds,
        "Unfamiliar": summary.quality["unfamiliar"],
    }
    distances = {"Mean error": summary.mean_m, "Half within": summary.median_m, "90% within": summary.p90_m}
    return [(name, metres(value)) for name, value in distances.items()] + [
        (name, share(value)) for name, value in shares.items() if value is not None
    ]
