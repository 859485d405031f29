from dataclasses import replace

import numpy as np
import pytest

from edge.separation import separator as module
from edge.separation.reliability import Doubt
from edge.separation.separator import Separator
from edge.separation.waveform import Waveform
from tests.edge.separation.air import GUARDED, PLAIN, bound_db, error_db, gaussian, multipath, transmit

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")


def first_blocks(rng, count, delays, snr_db, waveform=PLAIN, levels_db=0):
    """The errors in dB, which blocks were called reliable, and the last signal."""
    separator, rows = Separator(waveform, aligned=True), []
    for _ in range(count):
        truth = multipath(rng, delays, waveform, levels_db)
        air = transmit(rng, truth, snr_db, waveform)
        separator.forget()
        separation = separator.separate(air.samples)
        rows.append((error_db(separation.channels, truth), separation.reliable))
    errors, reliable = zip(*rows, strict=True)
    return np.array(errors), np.array(reliable), air


@pytest.mark.slow
@pytest.mark.parametrize("taps", [1, 3, 10, 30])
def test_comes_within_two_decibels_of_knowing_every_symbol(rng, taps):
    errors, reliable, air = first_blocks(rng, 11, range(taps), 25)
    assert np.median(errors) < bound_db(air, taps) + 2
    assert errors[reliable].max() < -30
    assert reliable.sum() >= 10


@pytest.mark.slow
def test_paths_between_taps_and_guard_bands(rng):
    errors, reliable, _ = first_blocks(rng, 5, [0.4, 1.7, 2.2, 5.6], 25, GUARDED)
    assert reliable.all()
    assert errors.max() < -50


@pytest.mark.slow
def test_a_much_weaker_transmitter(rng):
    errors, reliable, _ = first_blocks(rng, 6, range(10), 25, levels_db=[0, -10])
    assert reliable.all()
    assert np.median(errors) < -49


@pytest.mark.slow
def test_in_strong_noise_most_blocks_are_right_and_none_is_wrongly_trusted(rng):
    errors, reliable, _ = first_blocks(rng, 5, range(10), 10)
    assert np.sum(errors < -20) >= 4
    assert errors[reliable].max() < -15


@pytest.mark.slow
def test_hopeless_blocks_are_not_trusted(rng):
    errors, reliable, _ = first_blocks(rng, 2, range(20), 3)
    assert errors.min() > -15
    assert not reliable.any()


@pytest.mark.slow
@pytest.mark.parametrize(
    ("transmitters", "modulation"), [(2, "16qam"), (1, "64qam"), (3, "qpsk"), (1, "qpsk")]
)
def test_further_mixtures(rng, transmitters, modulation):
    errors, reliable, air = first_blocks(rng, 2, range(3), 35, Waveform(transmitters, modulation))
    assert reliable.all()
    assert errors.max() < bound_db(air, 3) + 6


@pytest.mark.parametrize(
    "waveform",
    [
        Waveform(fft_size=64, cp=16, occupied="-26:-1,1:26"),
        Waveform(fft_size=256, cp=18, symbols=100, occupied="-100:100"),
        Waveform(fft_size=75, cp=9),
        Waveform(symbols=60),
        Waveform(occupied="5:40"),
    ],
)
def test_other_numerologies_unsynchronised(rng, waveform):
    truth = multipath(rng, [0.5, 1.2, 2.6], waveform)
    air = transmit(rng, truth, 28, waveform, start=37, offset_bins=-0.21)
    separation = Separator(waveform).separate(air.samples)
    assert separation.reliable
    assert error_db(separation.channels, truth, waveform) < -40


@pytest.mark.slow
@pytest.mark.parametrize(
    ("sent", "assumed"),
    [
        ((2, "16qam"), (2, "qpsk")),
        ((3, "qpsk"), (2, "qpsk")),
        ((1, "qpsk"), (2, "qpsk")),
        ((1, "16qam"), (2, "qpsk")),
        ((2, "qpsk"), (1, "16qam")),
        ((2, "qpsk"), (3, "qpsk")),
        ((1, "qpsk"), (1, "64qam")),
    ],
)
def test_the_wrong_waveform_is_not_trusted(rng, sent, assumed):
    air = transmit(rng, multipath(rng, range(3), Waveform(*sent)), 25, Waveform(*sent))
    assert not Separator(Waveform(*assumed), aligned=True).separate(air.samples).reliable


@pytest.mark.slow
@pytest.mark.parametrize("aligned", [True, False])
def test_what_is_no_signal_is_not_trusted_and_does_no_harm(rng, aligned):
    separator, truth = Separator(PLAIN, aligned=aligned), multipath(rng, range(3))
    good = transmit(rng, truth, 25).samples
    ticks = np.arange(len(good))
    assert separator.separate(good).reliable
    for samples in (
        gaussian(rng, len(good)),
        0 * good,
        np.ones_like(good),
        np.exp(0.3j * ticks),
        np.where(ticks == 999, np.nan, good),
        np.where(ticks == 999, np.inf, good),
        np.where(ticks < 20_000, good, 0),
        ticks == 5000,
    ):
        separation = separator.separate(samples.astype(np.complex64))
        assert not separation.reliable
        assert np.isfinite(separation.channels).all()
    assert error_db(separator.separate(good).channels, truth, PLAIN) < -50


@pytest.mark.parametrize("scale", [1e-7, 3e4])
def test_channels_and_noise_keep_the_received_scale(rng, scale):
    truth = scale * multipath(rng, range(3))
    air = transmit(rng, truth, 25)
    separation = Separator(PLAIN).separate(air.samples)
    assert error_db(separation.channels, truth, PLAIN) < -50
    assert separation.noise_power == pytest.approx(air.noise_power, rel=0.1)


def test_decided_symbols_are_those_sent_but_for_order_and_turn(rng):
    truth = multipath(rng, [2], levels_db=[0, -8])  # flat, so that no fade hides a symbol
    air, separator = transmit(rng, truth, 35), Separator(PLAIN, aligned=True)
    decided = PLAIN.constellation[separator.decide(separator.separate(air.samples))]
    agreement = abs(np.einsum("tnk,unk->tu", decided, air.sent.conj())) / air.sent[0].size
    assert (agreement.max(axis=0) > 0.99).all()


@pytest.fixture
def searches(monkeypatch):
    started, search = [], module.Search
    monkeypatch.setattr(module, "Search", lambda *arguments: started.append(1) or search(*arguments))
    return started


@pytest.mark.slow
@pytest.mark.parametrize(("aligned", "snr_db"), [(True, 25), (False, 25), (True, 15)])
def test_a_stream_is_followed_without_searching_and_keeps_its_order(rng, searches, aligned, snr_db):
    separator, truth, errors = Separator(PLAIN, aligned=aligned), multipath(rng, range(10)), []
    for number in range(20):
        truth = (truth + 0.03 * multipath(rng, range(10))) * np.exp(1j * rng.normal(0, 0.2))
        air = transmit(rng, truth, snr_db, **{} if aligned else {"start": 1 + 7 * number, "offset_bins": 0.1})
        separation = separator.separate(air.samples)
        if number == 0 and error_db(separation.channels, truth, PLAIN, any_order=False) > -15:
            truth = truth[::-1]
        assert separation.reliable
        errors.append(error_db(separation.channels, truth, None if aligned else PLAIN, any_order=False))
    assert len(searches) == 1
    assert max(errors) < -28
    assert np.median(errors) < bound_db(air, 10) + (2 if (aligned, snr_db) == (True, 25) else 4)


def test_a_new_path_widens_the_window_at_once(rng):
    separator, truth = Separator(PLAIN, aligned=True), multipath(rng, range(3))
    separator.separate(transmit(rng, truth, 25).samples)
    truth = truth + 0.02 * multipath(rng, [9])
    assert error_db(separator.separate(transmit(rng, truth, 25).samples).channels, truth) < -50


def test_after_a_jump_the_search_keeps_the_order(rng, searches):
    separator, truth = Separator(PLAIN, aligned=True), multipath(rng, range(5))
    channels = separator.separate(transmit(rng, truth, 25).samples).channels
    for _ in range(5):
        truth = 0.9 * channels + 0.4 * multipath(rng, range(5))
        channels = separator.separate(transmit(rng, truth, 25).samples).channels
        assert error_db(channels, truth, any_order=False) < -50
    assert len(searches) > 3


@pytest.mark.slow
def test_the_papers_method_is_trusted_only_where_it_is_right(rng):
    separator = Separator(replace(PLAIN, symbols=2000), aligned=True)
    waveform = replace(PLAIN, symbols=2000)
    easy, hard = multipath(rng, [0], levels_db=[0, -2]), multipath(rng, range(20))
    right, wrong = (
        separator.separate_by_moments(transmit(rng, each, 30, waveform).samples) for each in (easy, hard)
    )
    assert right.reliable
    assert -45 < error_db(right.channels, easy) < -20
    assert wrong.doubt is Doubt.FAR
    assert error_db(wrong.channels, hard) > -10
