import io
import json
import zipfile
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from edge.features.preprocessor import Preprocessor
from edge.loading import load_model
from edge.locating import locate_capture
from edge.model.file import read_attachments, save_model
from edge.registry import open_front_end, open_network
from firmware_bridge.errors import WavefixError

STORED = Path(__file__).parent / "format_1"


def altered(source, target, name, change):
    with zipfile.ZipFile(source) as old, zipfile.ZipFile(target, "w") as new:
        for member in old.namelist():
            if (content := change(old.read(member)) if member == name else old.read(member)) is not None:
                new.writestr(member, content)
    return target


def npy(array):
    np.save(buffer := io.BytesIO(), array)
    return buffer.getvalue()


def test_saving_what_was_loaded_gives_the_same_file(model, model_file, tmp_path):
    save_model(model, tmp_path / "again")
    assert (tmp_path / "again").read_bytes() == model_file.read_bytes()


def test_the_network_is_int8_throughout(model):
    assert open_network(model).tensor_types == {np.int8, np.int32}


@pytest.mark.parametrize("frontend", ["csi", "blind"])
def test_a_stored_model_of_format_1_still_gives_its_positions(frontend):
    fixes = locate_capture(load_model(STORED / f"{frontend}.wavefix"), STORED / "capture.dat", track=False)
    expected = json.loads((STORED / "positions.json").read_text())[frontend]
    assert np.array([(fix.x_m, fix.y_m) for fix in fixes]) == pytest.approx(np.array(expected), abs=0.1)


@pytest.mark.parametrize(
    ("version", "name"), [(2, "tags"), (2, "pair"), (2, "lstm"), (3, "pair"), (4, "levels")]
)
def test_a_stored_model_of_a_later_format_still_gives_its_positions(version, name):
    folder = STORED.with_name(f"format_{version}")
    model, then = (
        load_model(folder / f"{name}.wavefix"),
        json.loads((folder / "positions.json").read_text())[name],
    )
    fixes = [
        (fix.x_m, fix.y_m, fix.floor) for fix in locate_capture(model, folder / then["capture"], track=False)
    ]
    assert (model.id, np.array(fixes)) == (then["id"], pytest.approx(np.array(then["fixes"]), abs=0.1))


def test_the_moments_of_format_3_keep_their_meaning():
    folder = STORED.with_name("format_3")
    model = load_model(folder / "pair.wavefix")
    preprocessor = Preprocessor(model.manifest.links, open_front_end(model).moments_for)
    moments = preprocessor.packet_moments(preprocessor.select(model.samples).groups)
    assert moments[0] == pytest.approx(np.load(folder / "first_moments.npy"), abs=2e-3)


def test_a_stored_model_of_format_1_keeps_its_id_and_floor(tmp_path):
    assert load_model(STORED / "csi.wavefix").id == "47833895"
    upstairs = altered(
        STORED / "csi.wavefix",
        tmp_path / "m",
        "manifest.json",
        lambda text: text.replace(b'"floor": 0', b'"floor": 4'),
    )
    assert {fix.floor for fix in locate_capture(load_model(upstairs), STORED / "capture.dat")} == {4}


def test_models_that_differ_only_in_a_table_have_different_ids(model, tmp_path):
    save_model(
        replace(model, tables=model.tables | {"weight": model.tables["weight"] * 1.01}), tmp_path / "m"
    )
    assert load_model(tmp_path / "m").id != model.id


def test_attachments_travel_with_a_model_without_changing_it(model, tmp_path):
    save_model(model, tmp_path / "m", {"plans/0.npy": b"no array"})
    assert read_attachments(tmp_path / "m") == {"plans/0.npy": b"no array"}
    assert load_model(tmp_path / "m").id == model.id


@pytest.mark.parametrize(
    ("name", "change", "cause"),
    [
        ("model.tflite", lambda _: None, "lacks 'model.tflite'"),
        ("model.tflite", lambda content: content[: len(content) // 2], "damaged"),
        ("manifest.json", lambda content: content[:-20], "damaged"),
        ("manifest.json", lambda _: b"[]", "damaged"),
        ("manifest.json", lambda content: content.replace(b'"cell_m"', b'"cell"'), "cell_m"),
        ("manifest.json", lambda content: content.replace(b'version": 2', b'version": 5'), "Upgrade wavefix"),
        ("cells.npy", lambda _: npy(np.array([print], object)), "damaged"),
        ("cells.npy", lambda content: npy(np.load(io.BytesIO(content)) + 5), "self-test"),
        ("frontend/link.npy", lambda _: npy(np.array([99])), "damaged"),
    ],
)
def test_an_altered_model_is_refused_with_the_cause(model_file, tmp_path, name, change, cause):
    with pytest.raises(WavefixError, match=cause):
        load_model(altered(model_file, tmp_path / "altered", name, change))


@given(st.floats(0, 0.9999) | st.floats(0.99, 0.9999), st.integers(1, 255))
def test_a_flipped_byte_is_refused_or_harmless(model, model_file, place, flip):
    content = bytearray(model_file.read_bytes())
    content[int(place * len(content))] ^= flip
    (flipped := model_file.with_name("flipped")).write_bytes(content)
    try:
        loaded = load_model(flipped)
    except WavefixError:
        return
    assert loaded.id == model.id
    assert np.array_equal(loaded.cells, model.cells)
