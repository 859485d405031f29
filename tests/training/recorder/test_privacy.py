"""Who can read a survey's folder."""

import os
from contextlib import closing
from pathlib import Path

import pytest

from edge.model.manifest import Zone
from tests.training.recorder.test_newcomers import PHONE, heard, surveying
from training.recorder.folder import SurveyFolder
from training.recorder.route import Route, note_recording
from training.recorder.site_editor import SiteEditor
from training.survey.site import FloorPlan


@pytest.fixture(autouse=True)
def open_umask():
    before = os.umask(0)
    yield
    os.umask(before)


def open_to_others(folder):
    paths = [folder, *folder.rglob("*")]
    return {str(path.relative_to(folder)) for path in paths if path.stat().st_mode & 0o077}


def test_every_file_is_private_from_before_it_is_complete(tmp_path, monkeypatch):
    site, exposed, fsync = tmp_path / "site", set(), os.fsync
    monkeypatch.setattr(os, "fsync", lambda file: (exposed.update(open_to_others(site)), fsync(file)))
    with surveying(site) as record:
        record([(0, 0), (2, 0)], heard(PHONE))
    with closing(SurveyFolder(site)) as folder:
        note_recording(site, Route(places=[(1, 1)]))
        SiteEditor(folder).set_plan(0, FloorPlan(b"\x89PNG\r\n\x1a\n", "image/png", (0, 0, 8, 6)))
        SiteEditor(folder).change_zone(None, Zone(name="a", polygons=[[[(0, 0), (1, 0), (1, 1), (0, 0)]]]))
    assert {"captures", "paths", "plans", "waiting", "zones.geojson"} < {each.name for each in site.iterdir()}
    assert exposed | open_to_others(site) == set()


@pytest.fixture
def old_folder(tmp_path):
    (tmp_path / "old/captures").mkdir(parents=True)
    (tmp_path / "old/captures/00001.npz").touch()
    (tmp_path / "old/survey.csv").write_text("file,x,y\ncaptures/00001.npz,0,0\n")
    return tmp_path / "old"


def test_a_folder_that_all_could_read_is_closed_when_it_is_opened(old_folder):
    SurveyFolder(old_folder).close()
    assert open_to_others(old_folder) == set()


def test_what_is_not_the_surveys_keeps_its_permissions(old_folder, tmp_path):
    (old_folder / "notes.txt").touch()
    (tmp_path / "elsewhere").touch()
    (old_folder / "captures/link").symlink_to(tmp_path / "elsewhere")
    SurveyFolder(old_folder).close()
    assert open_to_others(old_folder) == {".", "notes.txt", "captures/link"}


def test_a_disk_without_permissions_is_warned_of(old_folder, monkeypatch, caplog):
    monkeypatch.setattr(Path, "chmod", lambda *_: None)
    SurveyFolder(old_folder).close()
    assert "other users can read this" in caplog.text
