"""The errors as a distribution beside the baselines, and broken down."""

from collections import defaultdict
from collections.abc import Callable

import numpy as np

from edge.arrays import Floats
from edge.model.manifest import Errors
from training.evaluation.evaluate import BASELINE_NAMES, Located, Results
from training.report.canvas import Canvas
from training.report.markup import Markup, legend, metres, section, table, tag
from training.scores import summarise

_CURVE_STEPS = 400
_HEAD = ("Mean", "Median", "90% within", "Fixes")


def accuracy_section(results: Results) -> Markup:
    summary = results.summary
    baselines = {key: name.capitalize() for key, name in BASELINE_NAMES.items() if key in summary.baselines}
    errors_m = {
        "model": np.concatenate([each.errors_m for each in results.located])
    } | results.baseline_errors_m
    rows = [
        _row("wavefix", summary),
        *(_row(name, summary.baselines[key]) for key, name in baselines.items()),
    ]
    if summary.still and summary.moving:
        rows[1:1] = [
            _row(tag("span", name, class_="part"), errors)
            for name, errors in (("still", summary.still), ("moving, tracked", summary.moving))
        ]
    return section(
        "Against the baselines",
        "The share of fixes within each distance of the truth: higher and further left is better. The baselines "
        "are what a few lines of script make of the same captures.",
        legend(*((name, f"line {key}", None) for key, name in ({"model": "wavefix"} | baselines).items())),
        _curves(errors_m),
        table(["Method", *_HEAD], rows),
        _breakdown("Floor", results.located, lambda each: each.recording.floor),
        _breakdown("Session", results.located, lambda each: each.recording.session or "(none)"),
    )


def _curves(errors_m: dict[str, Floats]) -> Markup:
    # Guessing the centre is off by half the site, which would squeeze the curves that matter into a corner.
    rivals = [errors for key, errors in errors_m.items() if key != "centre"]
    canvas = Canvas(0, 0, max(1.15 * max(float(np.quantile(errors, 0.95)) for errors in rivals), 0.1), 1)
    within_m = np.linspace(0, canvas.right, _CURVE_STEPS)
    curves = []
    for key, errors in reversed(errors_m.items()):
        shares = np.searchsorted(np.sort(errors), within_m, "right") / len(errors)
        curves.append(canvas.lines([np.column_stack([within_m, shares])], class_=f"curve {key}"))
    label = tag("text", "Error in metres", x="50%", y="100%", dy=36, class_="tick across")
    axes = canvas.axes(grid=True, y_format=".0%")
    drawing = tag("svg", axes, curves, label, role="img", aria_label="Cumulative distribution of the errors")
    return tag("figure", drawing, class_="chart")


def _breakdown(name: str, located: list[Located], key: Callable[[Located], int | str]) -> Markup | None:
    groups = defaultdict(list)
    for each in located:
        groups[key(each)].append(each.errors_m)
    rows = [_row(group, summarise(np.concatenate(groups[group]))) for group in sorted(groups)]
    return table([name, *_HEAD], rows) if len(rows) > 1 else None


def _row(name: object, errors: Errors) -> list[object]:
    return [name, *map(metres, (errors.mean_m, errors.median_m, errors.p90_m)), f"{errors.fixes:,}"]
