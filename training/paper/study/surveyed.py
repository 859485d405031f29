"""The paper's WiFi scenario, from any survey with phase."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from edge.arrays import Complexes, Flags, Indices
from edge.features.links import Link, LinkTable
from firmware_bridge.errors import WavefixError
from firmware_bridge.live.replay import Playable
from firmware_bridge.sources import is_iq
from training.paper.blind_examples import two_channels
from training.paper.study.scenario import ChannelPairs, Scenario, Split, shorten
from training.screening.census import take_census
from training.survey.decoded_once import SurveyCaptures
from training.survey.recency import session_ranks
from training.survey.survey import Walk, read_survey

_FFT_SIZES = (32, 64, 128)
_MOST_PACKETS = 100_000  # of the whole survey; more would never be drawn
_FEWEST_POINTS = 4
_WITHHELD_ONE_IN, _VALIDATED_ONE_IN = 4, 6


def name_of(survey: Path) -> str:
    return survey.resolve().parent.name if survey.stem == "survey" else survey.stem


def from_survey(path: Path, taps: int, seed: int) -> Scenario:
    survey = read_survey(path)
    has_iq = any(is_iq(str(each.file)) for each in survey.recordings)
    if survey.has_boards or len(survey.floors) > 1 or has_iq:
        raise WavefixError(f"{path}: the study needs a survey of one floor, by one receiver of CSI.")
    still = [each for each in survey.recordings if not isinstance(each.place, Walk) and not each.warning]
    if len({each.place for each in still if not each.is_test}) < _FEWEST_POINTS:
        raise WavefixError(
            f"{path}: the study needs still captures at {_FEWEST_POINTS} train points or more."
        )
    captures = SurveyCaptures(None)
    census = take_census([each for each in still if not each.is_test], captures)
    if not (links := two_channels(census.links)):
        raise WavefixError(f"{path}: the study needs two channels with phase: two antennas, or two senders.")
    pairs = [_pairs(captures.open(each), links, -(-_MOST_PACKETS // len(still))) for each in still]
    recording = np.arange(len(still)).repeat([len(each) for each in pairs])
    bins = np.array(links[0].layout.subcarriers)
    subcarriers = next((size for size in _FFT_SIZES if size >= len(bins)), _FFT_SIZES[-1])
    by_sender = np.split(np.concatenate(pairs), len(links), axis=1)
    everything = ChannelPairs(
        np.concatenate([shorten(each, bins, taps, subcarriers) for each in by_sender], axis=1),
        np.array([each.place for each in still])[recording],
        session_ranks([each.session for each in still])[recording],
    )
    is_test = np.array([each.is_test for each in still])[recording]
    rng = np.random.default_rng(seed)
    rows, notes = _split(everything, is_test, recording, rng)
    if empty := [split for split, chosen in rows.items() if not chosen.any()]:
        raise WavefixError(f"{path}: too few packets hear both channels to fill the study's {empty[0]} set.")
    senders = " and ".join(link.sender for link in links) if len(links) > 1 else "two antennas of one link"
    splits = {split: everything[rng.permutation(np.flatnonzero(chosen))] for split, chosen in rows.items()}
    return Scenario(name_of(path), taps, f"Channels of {senders}. {notes}", splits)


def _pairs(capture: Playable, links: Sequence[Link], most: int) -> Complexes:
    """[measurement, 2, tone]. Two senders' packets are paired in the order of arrival."""
    table, chains = LinkTable(links), 2 // len(links)
    heard = [[np.empty((0, chains, len(link.layout.subcarriers)), np.complex64)] for link in links]
    for batch in capture:
        for packets, link, _ in map(table.match, batch):
            for index in np.unique(link):
                csi = packets.csi[np.equal(link, index)]
                heard[index].append(csi.reshape(len(csi), -1, csi.shape[-1])[:, :chains])
    joined = [np.concatenate(parts) for parts in heard]
    pairs = np.concatenate([each[: min(map(len, joined))] for each in joined], axis=1)
    pairs = pairs[np.abs(pairs).max(axis=2).min(axis=1) > 0]
    return pairs[:: max(1, -(-len(pairs) // most))]


def _split(
    measurements: ChannelPairs, is_test: Flags, recording: Indices, rng: np.random.Generator
) -> tuple[dict[Split, Flags], str]:
    """Test rows are used only for testing. A kind of test that they do not cover is taken from the train rows."""
    point = np.unique(measurements.xy[:, ::-1], axis=0, return_inverse=True)[1].ravel()
    trained_points, notes = np.unique(point[~is_test]), []
    if np.isin(point, trained_points).all():
        withheld = trained_points[1::_WITHHELD_ONE_IN]
        notes.append(
            f"{len(withheld)} of the {len(trained_points)} points are withheld, to be the unseen ones."
        )
        trained_points = np.setdiff1d(trained_points, withheld)
    at_trained = np.isin(point, trained_points)
    train, trained = at_trained & ~is_test, at_trained & is_test
    # Each capture's packets are dealt out at random, so that every capture gives its share.
    turn = np.empty(len(point), np.intp)
    turn[np.lexsort((rng.random(len(point)), recording))] = np.arange(len(point)) % _VALIDATED_ONE_IN
    if not trained.any():
        trained = train & (turn == 1)
        notes.append("Trained points are tested on packets held back from the training captures.")
    sessions = np.unique(measurements.session[train])
    if len(sessions) >= _VALIDATED_ONE_IN:
        validation = np.isin(measurements.session, sessions[-(len(sessions) // _VALIDATED_ONE_IN) :])
    else:
        validation = turn == 0
    train &= ~trained
    unseen = ~at_trained & is_test if (~at_trained & is_test).any() else ~at_trained
    train, validation = train & ~validation, train & validation
    return {"train": train, "validation": validation, "trained": trained, "unseen": unseen}, " ".join(notes)
