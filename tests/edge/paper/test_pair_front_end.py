import numpy as np
import pytest

from edge.features.links import Link
from edge.features.moments import Moments
from edge.paper.pair import PairFrontEnd, ShapeMoments
from firmware_bridge.packets import Layout
from tests.signals import HT40, paths

GUARDED = Layout(1, 1, (*range(-58, -1), *range(2, 59)))


@pytest.mark.parametrize("layout", [GUARDED, Layout(1, 1, HT40)])
def test_only_the_level_changes_with_phase_timing_and_gain(layout):
    csi = paths(layout, (1, 0, 0), (0.4j, 45, 0))
    plain, disturbed = ShapeMoments(layout)(np.array([csi, csi * paths(layout, (10j, 83, 0))]), None)
    assert disturbed[0] - plain[0] == pytest.approx(20, abs=1e-3)
    assert disturbed[1:] == pytest.approx(plain[1:], abs=1e-3)


def test_an_echo_shows_at_its_delay_and_before_is_not_after():
    moments, tap_ns = ShapeMoments(GUARDED), 1e9 / (117 * 312_500)
    after, before = (paths(GUARDED, (1, 0, 0), (0.5, side * 3 * tap_ns, 0)) for side in (1, -1))
    late, early = moments(np.array([after, before]), None)
    assert late[moments.groups["echoes"]] == pytest.approx(0.5 / 1.25 * (np.arange(1, 9) == 3), abs=0.04)
    assert late[moments.groups["bands"]] == pytest.approx(early[moments.groups["bands"]], abs=1e-4)
    assert np.abs(late - early)[moments.groups["profile"]].max() > 0.3


def test_either_order_of_the_channels_gives_the_same_prediction():
    rng = np.random.default_rng(0)
    links = [Link(name, GUARDED, False) for name in ("iq1", "iq2")]
    front_end = PairFrontEnd(links, {"centre": np.zeros(5), "scale": np.ones(5)})
    weights, sums = rng.normal(size=(10, 10)), rng.normal(size=(2, 9))

    def network(inputs):
        return dict.fromkeys(["position", "expected"], np.tanh(inputs["fingerprint"] @ weights))

    features = front_end.features(Moments(np.ones((3, 2)), np.array([sums, sums[::-1], 2 * sums])))
    prediction = front_end.prediction(features, network(features.inputs))
    assert prediction.logits[0] == pytest.approx(prediction.logits[1])
    assert prediction.novelty[0] == pytest.approx(prediction.novelty[1])
    assert prediction.logits[0] != pytest.approx(prediction.logits[2])
