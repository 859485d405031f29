"""`wavefix survey`."""

import logging
import re
import shlex
import sys
from contextlib import ExitStack, closing
from datetime import datetime
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

import typer

from firmware_bridge.errors import WavefixError
from wavefix.commands import options
from wavefix.terminal import require_extra

if TYPE_CHECKING:
    from edge.settings import PartialSettings
    from firmware_bridge.live.source import Source
    from training.recorder.folder import SurveyFolder

log = logging.getLogger(__name__)


def survey(
    output: Annotated[
        Path, typer.Option("--out", "--output", "-o", metavar="DIR", help="A new survey, or one to add to.")
    ],
    source: Annotated[
        str | None,
        typer.Option(help="A device, or mqtt://HOST for boards. Without it, the page edits plans and zones."),
    ] = None,
    tag: Annotated[
        str | None, typer.Option(metavar="NAME", help="With boards: the tag that you carry.")
    ] = None,
    web: Annotated[bool, typer.Option("--web", help="Use a page, and not the terminal.")] = False,
    listen: Annotated[
        str | None,
        typer.Option(
            metavar="HOST:PORT", help="Implies --web; 0.0.0.0:8080 for a phone. [default: 127.0.0.1:8080]"
        ),
    ] = None,
    seconds: Annotated[float, typer.Option(min=0.1, max=600, help="At each point.")] = 3,
    floor: Annotated[
        int | None, typer.Option(min=-999, max=999, help="To start on. [default: the latest recording's]")
    ] = None,
    split: Annotated[
        Literal["train", "test"] | None,
        typer.Option(help="What to record for. [default: `train` holds out a fifth of the points]"),
    ] = None,
    session: Annotated[
        datetime | None,
        typer.Option(
            formats=["%Y-%m-%d"], metavar="DATE", help="For a board with no clock. [default: today]"
        ),
    ] = None,
    ping: Annotated[
        str | None, typer.Option(metavar="HOST", help="An access point to draw packets from.")
    ] = None,
    config: options.Config = None,
) -> None:
    """Record points and walks into a folder that `train` takes as it is.

    Example: wavefix survey --source esp32:///dev/ttyUSB0 --out site --listen 0.0.0.0:8080
    """
    from edge.settings import load_partial_settings
    from firmware_bridge.live.ping import Pinger
    from training.recorder.folder import SurveyFolder
    from training.recorder.recorder import Recorder
    from training.recorder.saving import Labels
    from wavefix.survey_terminal import TerminalSurvey

    settings = load_partial_settings(config, {"source": source, "ping": ping})
    labels = Labels((session or datetime.now()).date().isoformat(), split or "")
    with ExitStack() as stack:
        listener = None
        if web or listen or not settings.source:
            require_extra("web", "survey" if web or listen else "survey without --source")
            from wavefix.web.server import Listener

            listener = stack.enter_context(closing(Listener(listen or "127.0.0.1:8080")))
        packets = stack.enter_context(closing(_open(settings, tag))) if settings.source else None
        if packets and settings.ping:
            stack.enter_context(closing(Pinger(settings.ping, settings.ping_hz))).start()
        folder = stack.enter_context(closing(SurveyFolder(output)))
        recorder = None
        if packets:
            recorder = stack.enter_context(closing(Recorder(packets, folder, seconds, settings.aliases)))
        if entries := folder.entries():
            log.info("%s has %s. New ones are of %s.", output, _contents(folder), labels.session)
            _warn_of_a_respelt_date(entries[-1]["session"])
        floor = floor if floor is not None else entries[-1].floor if entries else 0
        mistakes = 0
        if listener:
            from wavefix.web.survey_page import SurveyPage

            listener.serve("survey", "Survey", SurveyPage(folder, recorder, labels, floor).routes())
        elif recorder:
            mistakes = TerminalSurvey(recorder, folder, labels, floor).run()
        if folder.entries():
            log.info("%s has %s. Next: %s", output, _contents(folder), _train_command(folder))
    if mistakes and not sys.stdin.isatty():
        raise WavefixError(f"{mistakes} line(s) or recording(s) failed, as said above. The rest is saved.")


def _open(settings: "PartialSettings", tag: str | None) -> "Source":
    from edge.building.survey_source import BoardsSource
    from edge.settings import is_broker_url
    from firmware_bridge.sources import is_iq, open_source

    source = settings.source or ""
    if is_broker_url(source) != bool(tag):
        raise WavefixError(
            "a survey by boards needs both --source mqtt://HOST and --tag NAME; others, neither."
        )
    if is_iq(source):
        raise WavefixError(
            f"{source}: `survey` records a card's CSI, not IQ samples. Record those with the radio's own tools, "
            "and list the files in a CSV of file,x,y."
        )
    packets = BoardsSource(settings, tag) if tag else open_source(source, loop=True)
    if "://" not in source:
        log.warning("%s is a file, played in a loop: it gives the same signal wherever you stand.", source)
    return packets


def _warn_of_a_respelt_date(session: str) -> None:
    """Warn of a date in a spreadsheet's local spelling. It is not parsed, since 01/02 is ambiguous."""
    if re.fullmatch(r"\d+[./]\d+[./]\d+|\d+[ -][a-zA-Z]+[ -]\d+|[a-zA-Z]+ \d+, \d+|[4-6]\d{4}", session):
        log.warning(
            "The session %r counts as another day, so no recording of it will be replaced. If it is today, save "
            "the table with dates as YYYY-MM-DD.",
            session,
        )


def _train_command(folder: "SurveyFolder") -> str:
    from training.recorder.site_editor import USUAL_ZONES_FILE
    from training.survey.site import read_site

    words = ["wavefix", "train", str(folder.table_file), "-o", "site.wavefix"]
    # The page shows these zones, but `train` finds them only through the site's file.
    if (zones := folder.path / USUAL_ZONES_FILE).exists() and not read_site(folder.path).zones_file:
        words += ["--zones", str(zones)]
    return shlex.join(words)


def _contents(folder: "SurveyFolder") -> str:
    entries = folder.entries()
    poor = sum(bool(entry["warning"]) for entry in entries)
    return f"{len(entries)} recording(s)" + (f", {poor} of them poor" if poor else "")
