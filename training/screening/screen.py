"""From a survey's train rows to the visits that can be trusted."""

import logging
from collections.abc import Mapping
from dataclasses import dataclass, replace

from rich.progress import Progress

from edge.features.preprocessor import MomentsFor, Preprocessor
from edge.separation.waveform import Waveform
from edge.wording import some
from firmware_bridge.errors import WavefixError
from training.examples.base import ExampleSource
from training.screening.arrivals import not_there_yet
from training.screening.census import Census, take_census
from training.screening.contradictions import contradicted, walks_that_jump
from training.survey.decoded_once import SurveyCaptures
from training.survey.scans import averaged_by_stay, read_scan_visits
from training.survey.survey import Recording, Survey
from training.survey.visits import Visits, read_visits

_MOST_ROUNDS = 3  # gross mistakes hide smaller ones, by widening what counts as usual
_FEW_POINTS_SINCE_ARRIVAL = 8
_MOST_NAMED = 50  # senders in one message

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Screened:
    survey: Survey  # without the rows that were left out
    visits: Visits
    sources: list[Recording]  # of each visit
    preprocessor: Preprocessor


def screen_survey(
    survey: Survey,
    captures: SurveyCaptures,
    source_type: type[ExampleSource],
    moments_for: MomentsFor,
    progress: Progress,
    *,
    levels_alone: bool = False,
) -> Screened:
    """Names each row that it leaves out. The result is what the table would give without those rows."""
    survey.name_flagged(is_test=False)
    if not survey.train:
        raise WavefixError(f"{survey.path}: has no train rows.")
    survey = _leave_out(survey, walks_that_jump(survey.train))
    for rounds_left in reversed(range(_MOST_ROUNDS + 1)):
        census = take_census(
            progress.track(survey.train, description="Finding senders"), captures, levels_alone=levels_alone
        )
        preprocessor = Preprocessor(source_type.choose_links(census.links), moments_for)
        if levels_alone:
            visits, sources = read_scan_visits(survey.train, captures, preprocessor)
            preprocessor, judged = Preprocessor(visits.links, moments_for), averaged_by_stay(visits, sources)
        else:
            recordings = progress.track(survey.train, description="Reading captures")
            visits, sources = read_visits(recordings, captures, preprocessor, source_type.kept_moments)
            visits = replace(visits, not_there_yet=not_there_yet(visits, sources))
            judged = visits, sources
        # A row of a fingerprint table is one scan, which is too noisy to be told that it was made elsewhere.
        if not rounds_left or survey.is_table_of_scans or not (reasons := contradicted(*judged)):
            break
        survey = _leave_out(survey, reasons)
    used = set(sources)
    for each in survey.train:
        if each not in used:
            log.warning("%s: left out, as it has no packet from the usual senders.", survey.where(each))
    _name_senders(survey, census, visits, captures.waveform)
    return Screened(survey.without(set(survey.train) - used), visits, sources, preprocessor)


def _leave_out(survey: Survey, reasons: Mapping[Recording, str]) -> Survey:
    for recording, reason in reasons.items():
        log.warning(
            "%s: left out, as %s. Correct the row, or record it again.", survey.where(recording), reason
        )
    kept = survey.without(reasons)
    if not kept.train:
        raise WavefixError(f"{survey.path}: no train row is left. Correct those named above.")
    return kept


def _name_senders(survey: Survey, census: Census, visits: Visits, waveform: Waveform | None) -> None:
    """Say which senders the model goes without, and which it knows from only part of the survey."""
    if census.beyond_limit:
        log.warning(
            "A model takes at most %d links. Left out, as the least heard of those that no point needs: %s. "
            "To use them all, make a survey and a model for each part of the site.",
            len(census.links),
            some((link.sender for link in census.beyond_limit), _MOST_NAMED),
        )
    known = {link.sender.lower() for link in [*census.links, *census.beyond_limit]}
    for name, row in {name: each for each in survey.recordings for name in each.moved - known}.items():
        if not _is_ever_heard(name, survey, waveform):
            raise WavefixError(
                f"{survey.where(row)}: the column `moved` names {name}, which no train row hears. Write a "
                "board's name, or a sender's address as `wavefix inspect` shows it."
            )
        log.warning("%s is left out of the model: it is heard at under three points since it moved.", name)
    late = {link.sender: index for index, link in enumerate(visits.links) if visits.came_late(index)}
    for sender, link in late.items():
        points = len(visits.since_arrival(link).points_xy)
        advice = " A few more, spread over its range, would help." * (points < _FEW_POINTS_SINCE_ARRIVAL)
        log.info("%s was added or moved, and is learnt from the %d points since.%s", sender, points, advice)


def _is_ever_heard(name: str, survey: Survey, waveform: Waveform | None) -> bool:
    return any(
        name in map(str.lower, set(packets.sender.tolist()))
        for each in survey.train
        for batch in replace(each, outdated=frozenset()).open(waveform)
        for packets in batch
    )
