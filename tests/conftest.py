from pathlib import Path

import pytest
from hypothesis import settings

from edge.model.file import load_model
from tests.commands import wavefix
from tests.mosquitto import Mosquitto

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=60, database=None)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def shared():
    """The folder of other people's captures and surveys, which may not be redistributed."""
    folder = Path(__file__).resolve().parents[2] / "shared"
    if not folder.is_dir():
        pytest.skip("needs the real captures and surveys in ../shared")
    return folder


def pytest_addoption(parser):
    parser.addoption("--no-skips", action="store_true", help="fail where a test would be skipped")


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(item):
    report = yield
    if report.skipped and item.config.getoption("--no-skips"):
        report.outcome, report.longrepr = "failed", f"skipped under --no-skips: {report.longrepr}"
    return report


@pytest.fixture(scope="session")
def site(tmp_path_factory):
    """A simulated survey of four rooms, in an Intel 5300's own bytes."""
    folder = tmp_path_factory.mktemp("site")
    wavefix("simulate", "-o", folder, "--format", "intel5300", "--width", 10, "--depth", 10)
    return folder


@pytest.fixture(scope="session")
def model_file(site, tmp_path_factory):
    path = tmp_path_factory.mktemp("model") / "site.wavefix"
    wavefix("train", site / "survey.csv", "-o", path, "--zones", site / "zones.geojson", "--epochs", 8)
    return path


@pytest.fixture(scope="session")
def model(model_file):
    return load_model(model_file)


@pytest.fixture(scope="session")
def hummingboard_model(shared, tmp_path_factory):
    path = tmp_path_factory.mktemp("hummingboard") / "site.wavefix"
    wavefix("train", shared / "surveys/hummingboard/survey.csv", "-o", path, "--epochs", 6)
    return path


@pytest.fixture(autouse=True)
def state_folder(tmp_path_factory, monkeypatch):
    """No daemon finds another test's events, or leaves any in the developer's home."""
    monkeypatch.setenv("STATE_DIRECTORY", str(folder := tmp_path_factory.mktemp("state")))
    return folder


@pytest.fixture
def broker(tmp_path):
    with Mosquitto(tmp_path) as running:
        yield running
