import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from edge.features.csi_moments import csi_moments
from firmware_bridge.packets import Layout
from tests.signals import HT40, paths

LAYOUT = Layout(3, 2, HT40)
ROOM = paths(LAYOUT, (1, 0, 0.9), (0.7j, 45, -2.0), (-0.4, 110, 0.2))


def moments_of(csi, layout=LAYOUT, level_dbm=-50.0):
    moments = csi_moments(layout)
    row = moments(csi[None].astype(np.complex64), np.array([level_dbm], np.float32))[0]
    return {name: row[columns] for name, columns in moments.groups.items()}


def test_one_path_has_closed_form_moments():
    groups = moments_of(paths(LAYOUT, (3, 20, 0.9)))
    assert groups["level"] == -50
    assert groups["amplitude"] == pytest.approx(0, abs=0.01)
    expected = np.exp(-0.9j * np.array([1, 2, 1]))  # pairs 0-1, 0-2 and 1-2
    assert groups["covariance"].view(np.complex64).reshape(3, 3) == pytest.approx(
        np.tile(expected, (3, 1)), abs=1e-3
    )
    assert groups["phase_difference"].view(np.complex64) == pytest.approx(1, abs=1e-3)


def test_the_first_arrival_keeps_its_bearing_beside_a_stronger_echo():
    bearings = (
        moments_of(paths(LAYOUT, (1, 0, 0.9), (1.5, 30, -2.0)))["covariance"].view(np.complex64).reshape(3, 3)
    )
    whole_band, _, first_arrival = np.abs(np.angle(bearings[:, 0] * np.exp(0.9j)))
    assert first_arrival < 0.25
    assert whole_band > 1.5


@given(st.floats(0, 6.28), st.floats(-300, 300), st.floats(1e-3, 1e3))
def test_a_packets_phase_timing_and_gain_change_nothing(phase, delay_ns, gain):
    disturbed = moments_of(ROOM * gain * np.exp(1j * phase) * paths(LAYOUT, (1, delay_ns, 0)))
    for name, values in moments_of(ROOM).items():
        if name == "delay":  # the arrival is found to an eighth of a tap, which matters on a steep flank
            assert np.median(np.abs(disturbed[name] - values)) < 1.5
        else:
            assert disturbed[name] == pytest.approx(values, abs=0.2 if name == "covariance" else 0.01)


def test_phase_differences_survive_new_antenna_phases():
    offsets = np.exp(1j * (np.array([0.3, 2.0, -1.1])[:, None, None] + np.array([0, 2.5])[:, None]))
    assert moments_of(ROOM * offsets)["phase_difference"] == pytest.approx(
        moments_of(ROOM)["phase_difference"], abs=1e-3
    )


@pytest.mark.parametrize(("rx", "tx"), [(1, 1), (2, 1), (3, 2), (4, 3), (6, 1)])
def test_reversing_moments_is_reversing_antennas(rx, tx):
    layout = Layout(rx, tx, HT40)
    csi = paths(layout, (1, 0, 0.9), (0.7j, 45, -2.0), (-0.4, 110, 0.2))[None]
    moments = csi_moments(layout)
    column, sign = moments.reversed_antennas()
    assert moments(csi, None)[0, column] * sign == pytest.approx(moments(csi[:, ::-1], None)[0], abs=2e-3)


def test_without_rssi_the_level_is_the_raw_power():
    layout = Layout(1, 1, (1, 2, 3), has_phase=False)
    assert csi_moments(layout)(np.full((1, 1, 1, 3), 10, np.float32), None)[0, 0] == pytest.approx(20)


def test_the_widest_channel_has_finite_moments():
    layout = Layout(2, 1, (*range(-1012, -11), *range(12, 1013)), 78_125.0)
    assert all(
        np.isfinite(values).all()
        for values in moments_of(paths(layout, (1, 9, 1), (1, 60, 2)), layout).values()
    )


@pytest.mark.parametrize(
    "unused", [{"energy", "amplitude"}, {"shape", "phase_difference", "energy", "amplitude"}]
)
def test_leaving_out_moments_changes_none_of_the_others(unused):
    fewer = csi_moments(LAYOUT, frozenset(unused))
    (row,) = fewer(ROOM[None].astype(np.complex64), np.array([-50], np.float32))
    assert len(row) == fewer.width < csi_moments(LAYOUT).width
    for name in fewer.groups.keys() - unused:
        assert row[fewer.groups[name]].tolist() == moments_of(ROOM)[name].tolist()
