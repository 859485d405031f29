import fcntl
from pathlib import Path

import pytest
from hypothesis import settings

from edge.loading import load_model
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


def pytest_collection_modifyitems(items):
    """Training a model, or starting a broker or a browser, makes a test slow. Others are marked by hand."""
    for item in items:
        if {"made_once", "broker", "browser"} & set(item.fixturenames):
            item.add_marker(pytest.mark.slow)


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(item):
    report = yield
    if report.skipped and item.config.getoption("--no-skips"):
        report.outcome, report.longrepr = "failed", f"skipped under --no-skips: {report.longrepr}"
    return report


@pytest.fixture(scope="session")
def made_once(tmp_path_factory, worker_id):
    """Runs a command whose output all the test processes share, and returns that output's path."""
    own = tmp_path_factory.getbasetemp()
    folder = own if worker_id == "master" else own.parent

    def make(name, *command):
        with (folder / f"{name}.lock").open("w") as lock:
            fcntl.flock(lock, fcntl.LOCK_EX)
            (folder / name).mkdir(exist_ok=True)
            output = folder / name / ("site.wavefix" if command[0] == "train" else "site")
            if not output.exists():
                wavefix(*command, "-o", output)
        return output

    return make


@pytest.fixture(scope="session")
def site(made_once):
    """A simulated survey of four rooms, in an Intel 5300's own bytes."""
    return made_once("survey", "simulate", "--format", "intel5300", "--width", 10, "--depth", 10)


@pytest.fixture(scope="session")
def model_file(site, made_once):
    return made_once("model", "train", site / "survey.csv", "--zones", site / "zones.geojson", "--epochs", 8)


@pytest.fixture(scope="session")
def model(model_file):
    return load_model(model_file)


@pytest.fixture(scope="session")
def hummingboard_model(shared, made_once):
    return made_once("hummingboard", "train", shared / "surveys/hummingboard/survey.csv", "--epochs", 6)


@pytest.fixture(autouse=True)
def state_folder(tmp_path_factory, monkeypatch):
    """No daemon finds another test's events, or leaves any in the developer's home."""
    monkeypatch.setenv("STATE_DIRECTORY", str(folder := tmp_path_factory.mktemp("state")))
    return folder


@pytest.fixture
def broker(tmp_path):
    with Mosquitto(tmp_path) as running:
        yield running
