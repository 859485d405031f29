"""One run of `wavefix survey`: opening its source and folder, and handing them to the page or the prompt."""

import logging
import re
import shlex
import sys
from contextlib import ExitStack, closing
from pathlib import Path

from edge.building.survey_source import BoardsSource, EspresenseSource
from edge.settings import PartialSettings, is_broker_url, is_espresense_url
from firmware_bridge.errors import WavefixError
from firmware_bridge.live.ping import Pinger
from firmware_bridge.live.source import Source
from firmware_bridge.sources import is_iq, open_source
from training.recorder.folder import SurveyFolder
from training.recorder.recorder import Recorder
from training.recorder.saving import Labels
from training.recorder.site_editor import USUAL_ZONES_FILE
from training.survey.site import read_site
from wavefix.survey_terminal import TerminalSurvey
from wavefix.terminal import require_extra

DEFAULT_ADDRESS = "127.0.0.1:8080"

log = logging.getLogger(__name__)


def run_survey(
    output: Path,
    settings: PartialSettings,
    labels: Labels,
    *,
    tag: str | None,
    listen: str | None,
    seconds: float,
    floor: int | None,
) -> None:
    """listen: the page's address, or None for the prompt. Without a source, only the page is of use."""
    with ExitStack() as stack:
        listener = None
        if listen or not settings.source:
            require_extra("web", "survey" if listen else "survey without --source")
            from wavefix.web.server import Listener

            listener = stack.enter_context(closing(Listener(listen or DEFAULT_ADDRESS)))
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


def _open(settings: PartialSettings, tag: str | None) -> Source:
    source = settings.source or ""
    if is_espresense_url(source):
        return EspresenseSource(settings.nodes_broker, _carried_device(settings, tag))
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


def _carried_device(settings: PartialSettings, tag: str | None) -> str:
    """The ESPresense id of the tag that the surveyor carries. tag: its name, which a list of one can do without."""
    devices = [device for device, name in settings.tags.items() if tag in (None, name)]
    if len(devices) != 1:
        raise WavefixError(
            "say which tag you carry, with --tag ID=NAME, or with --tag NAME if the --config file lists it. "
            "docs/devices/espresense.md says how to find its id."
        )
    return devices[0]


def _warn_of_a_respelt_date(session: str) -> None:
    """Warn of a date in a spreadsheet's local spelling. It is not parsed, since 01/02 is ambiguous."""
    if re.fullmatch(r"\d+[./]\d+[./]\d+|\d+[ -][a-zA-Z]+[ -]\d+|[a-zA-Z]+ \d+, \d+|[4-6]\d{4}", session):
        log.warning(
            "The session %r counts as another day, so no recording of it will be replaced. If it is today, save "
            "the table with dates as YYYY-MM-DD.",
            session,
        )


def _train_command(folder: SurveyFolder) -> str:
    words = ["wavefix", "train", str(folder.table_file), "-o", "site.wavefix"]
    # The page shows these zones, but `train` finds them only through the site's file.
    if (zones := folder.path / USUAL_ZONES_FILE).exists() and not read_site(folder.path).zones_file:
        words += ["--zones", str(zones)]
    return shlex.join(words)


def _contents(folder: SurveyFolder) -> str:
    entries = folder.entries()
    poor = sum(bool(entry["warning"]) for entry in entries)
    return f"{len(entries)} recording(s)" + (f", {poor} of them poor" if poor else "")
