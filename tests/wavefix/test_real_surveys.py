"""The README's claims, on other people's surveys. `benchmarks.accuracy` gives the full figures."""

import json

import pytest

from edge.loading import load_model
from tests.commands import eventually, wavefix

pytestmark = pytest.mark.slow


def trained(survey, model, *options):
    wavefix("train", survey, "-o", model, *options)
    return json.loads(wavefix("evaluate", model, survey, "--json").stdout)


def best_neighbours_m(result):
    return min(errors["mean_m"] for name, errors in result["baselines"].items() if name.startswith("knn"))


def test_hummingboard_on_later_days(shared, hummingboard_model):
    result = json.loads(
        wavefix("evaluate", hummingboard_model, shared / "surveys/hummingboard/survey.csv", "--json").stdout
    )
    assert result["mean_m"] < 0.8 * best_neighbours_m(result)
    assert result["baselines"]["centre"]["mean_m"] == pytest.approx(0.71, abs=0.01)
    assert result["channel"]["head_error"] < result["channel"]["input_error"]


def test_the_papers_chain_runs_in_the_same_daemon(shared, tmp_path, broker):
    folder = shared / "surveys/hummingboard"
    header, *rows = (folder / "survey.csv").read_text().splitlines()
    (survey := tmp_path / "survey.csv").write_text(
        "\n".join([header, *(f"{folder}/{row}" for row in rows[::5])])
    )
    result = trained(survey, tmp_path / "model", "--frontend", "blind", "--epochs", 4)
    # Months later this chain is no better than guessing; on days next to the surveyed ones it has learnt.
    measured = load_model(tmp_path / "model").manifest.measured
    assert measured.held_out.mean_m < measured.centre.mean_m
    assert "H^4" in result["channel"]["unit"]
    heard = broker.subscribe()
    capture = folder / rows[-1].split(",")[0]
    wavefix(
        "run",
        tmp_path / "model",
        "--source",
        capture,
        "--broker",
        broker.url,
        "--name",
        "cart7",
        "--speed",
        0,
    )
    eventually(lambda: len(heard.payloads("wavefix/target/cart7/position")) > 10)


@pytest.mark.parametrize(("name", "most_m"), [("csu-nexmon", 7.2), ("crisloc-building", 1.55)])
def test_other_devices_beat_nearest_neighbours_from_their_own_files(shared, tmp_path, name, most_m):
    result = trained(shared / "surveys" / name / "survey.csv", tmp_path / "model")
    assert result["mean_m"] < min(most_m, best_neighbours_m(result))
    assert result["radius_holds"] > 0.8


def test_the_office_at_new_points_and_on_a_cart_that_turns(shared, tmp_path):
    still = trained(shared / "surveys/office-a/survey.csv", tmp_path / "model")
    assert still["mean_m"] < min(0.68, 0.5 * best_neighbours_m(still))
    survey = shared / "sites/office-a-turning/survey.csv"
    turning = json.loads(wavefix("evaluate", tmp_path / "model", survey, "--json").stdout)
    assert turning["mean_m"] < 0.7
    assert turning["quality"]["unfamiliar"] < 0.15
    assert min(still["radius_holds"], turning["radius_holds"]) > 0.85
