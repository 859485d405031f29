import pytest

from edge.inference.belief import Estimate
from edge.inference.quality import QualityCheck


def test_a_trusted_fix_that_may_be_off_the_map_has_a_wider_radius(model):
    check, count = QualityCheck(model, with_zones=False), [3.0] * len(model.manifest.links)
    sure, doubtful = (check(Estimate(5, 5, 0.5, -1, off_map, 0, 0, 1), count, 0) for off_map in (-12, -1))
    assert (sure.quality, doubtful.quality) == ("good", "good")
    assert sure.radius_m == pytest.approx(0.5 * model.manifest.calibration.radius_per_spread, abs=0.01)
    assert doubtful.radius_m > sure.radius_m + 2
