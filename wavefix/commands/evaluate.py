"""`wavefix evaluate`."""

import logging
from contextlib import ExitStack
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from firmware_bridge.errors import WavefixError
from wavefix.terminal import progress_bars, require_extra

if TYPE_CHECKING:
    from training.evaluation.evaluate import Evaluation


def evaluate(
    model: Annotated[Path, typer.Argument(metavar="MODEL", help="The file that `train` wrote.")],
    survey: Annotated[Path, typer.Argument(metavar="SURVEY.csv", help="A survey with `test` rows.")],
    as_json: Annotated[bool, typer.Option("--json", help="Print JSON in place of a table.")] = False,
    report: Annotated[
        Path | None,
        typer.Option(
            metavar="OUT.html", help="Also write a page with maps, curves and where to survey next."
        ),
    ] = None,
) -> None:
    """Measure a model's errors on a survey's `test` rows, beside baselines.

    Example: wavefix evaluate site.wavefix survey/survey.csv --report report.html
    """
    require_extra("train", "evaluate")
    from edge.loading import load_model
    from edge.model.file import read_attachments
    from firmware_bridge.files import write_whole
    from training.evaluation.evaluate import evaluate_model
    from training.survey.site import plans_from_attachments, read_site
    from training.survey.survey import read_survey

    # Checking the suffix also keeps the report from overwriting the survey or the model.
    if report and report.suffix.lower() not in (".html", ".htm"):
        raise WavefixError(f"{report}: the report is a web page. Give it a name that ends in .html.")
    loaded, surveyed = load_model(model), read_survey(survey)
    with ExitStack() as stack:
        page = report and stack.enter_context(write_whole(report))  # now, so that a bad path costs no wait
        with progress_bars() as progress:
            results = evaluate_model(loaded, surveyed, progress)
        if page:
            from training.report.page import render_report

            # A plan loaded since training is in the survey's folder only.
            attachments = read_attachments(model) or read_site(survey.parent).attachments()
            page.write(render_report(loaded, plans_from_attachments(attachments), surveyed, results))
    result = results.summary
    print(result.model_dump_json(indent=2) if as_json else _as_text(result))
    if report:
        logging.getLogger(__name__).info("Wrote %s.", report)
    if result.warning:
        logging.getLogger(__name__).warning("%s", result.warning)


def _as_text(result: "Evaluation") -> str:
    from training.evaluation.channel import WINDOW_PACKETS
    from training.evaluation.evaluate import BASELINE_NAMES

    parts = [("  still", result.still), ("  moving, tracked", result.moving)]
    baselines = [(name, result.baselines.get(key)) for key, name in BASELINE_NAMES.items()]
    lines = [f"{'Error in metres':<42}{'mean':>7}{'median':>8}{'p90':>7}{'fixes':>8}"]
    lines += [
        f"{name:<42}{errors.mean_m:>7.2f}{errors.median_m:>8.2f}{errors.p90_m:>7.2f}{errors.fixes:>8}"
        for name, errors in [
            ("wavefix", result),
            *(parts if result.still and result.moving else []),
            *baselines,
        ]
        if errors
    ]
    lines += [
        "",
        f"The radius, {result.mean_radius_m:.2f} m on average, holds the truth in {result.radius_holds:.0%} of fixes.",
        "Quality: " + ", ".join(f"{share:.0%} {quality}" for quality, share in result.quality.items()) + ".",
    ]
    if result.floor_right is not None:
        lines.append(f"The floor is right in {result.floor_right:.1%} of fixes.")
    if result.zone_right is not None:
        lines.append(f"The zone is right in {result.zone_right:.0%} of fixes.")
        if walks := result.moving:
            lines.append(
                f"Zone changes on the move: {walks.zone_changes}, for {walks.true_zone_changes} real ones."
            )
    if channel := result.channel:
        lines.append(
            f"Channel error in {WINDOW_PACKETS}-packet windows ({channel.unit}): "
            f"{channel.input_error:.2f} before the channel head, {channel.head_error:.2f} after."
        )
    if result.captures_without_fix:
        lines.append(f"{result.captures_without_fix} test capture(s) gave no fix, and are not counted above.")
    return "\n".join(lines)
