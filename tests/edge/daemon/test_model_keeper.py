import shutil
from dataclasses import replace
from threading import Event

import pytest

from edge.daemon import model_keeper
from edge.daemon.model_keeper import ModelKeeper
from edge.fix import Fix
from edge.model.file import save_model
from edge.settings import Settings

GOOD = [Fix(0, 0, 0, 0, 1, None, "good", ())] * 30
UNFAMILIAR = [each._replace(quality="unfamiliar") for each in GOOD]


class Trial:
    """A keeper whose first model has worked, and to which a second has just been offered."""

    def __init__(self, model, model_file, folder):
        self.path, self.asked = shutil.copy(model_file, folder / "model"), Event()
        self.settings = Settings(model=self.path, source="intel5300://")
        self.keeper = ModelKeeper(self.settings, self.asked)
        self.keeper.update(GOOD, [])
        save_model(replace(model, manifest=model.manifest.model_copy(update={"site": "new"})), self.path)
        self.read_again()

    def read_again(self):
        self.asked.set()
        self.keeper.update([], [])


@pytest.fixture
def trial(model, model_file, tmp_path):
    return Trial(model, model_file, tmp_path)


def test_a_model_that_finds_the_signal_unfamiliar_is_never_used(trial, model):
    trial.keeper.update(GOOD, UNFAMILIAR)
    assert (trial.keeper.model.id, trial.keeper.rival) == (model.id, None)
    assert "0 trusted fixes" in trial.keeper.rejected.reason


def test_a_rejected_model_gets_a_second_chance_and_its_damaged_file_is_not_kept(trial, model, monkeypatch):
    trial.path.write_bytes(b"half a model")
    trial.read_again()
    trial.keeper.update(GOOD, UNFAMILIAR)
    monkeypatch.setattr(model_keeper, "_SECOND_CHANCE_S", 0)
    trial.keeper.update(UNFAMILIAR, [])
    trial.keeper.update(UNFAMILIAR, GOOD)
    assert trial.keeper.model.manifest.site == "new"
    assert ModelKeeper(trial.settings, Event()).model.id == model.id
