import json

import pytest

from firmware_bridge.errors import WavefixError
from training.survey.site import plans_from_attachments, read_site

PNG, JPEG = b"\x89PNG\r\n\x1a\n ground", b"\xff\xd8\xff\xe0 cellar"


def describe(folder, encoding="utf-8", **site):
    (folder / "site.json").write_text(json.dumps(site), encoding)


def test_a_folder_without_a_site_file_has_no_plans_or_zones(tmp_path):
    site = read_site(tmp_path)
    assert (site.zones_file, site.attachments(), plans_from_attachments({})) == (None, {}, {})


def test_each_floors_plan_comes_back_from_the_attachments(tmp_path):
    (tmp_path / "a.png").write_bytes(PNG)
    (tmp_path / "misnamed.png").write_bytes(JPEG)
    plans = {
        0: {"image": "a.png", "extent": [0, 0, 8, 6]},
        -1: {"image": "misnamed.png", "extent": [-1, 2, 3, 4]},
    }
    describe(tmp_path, "utf-8-sig", plans=plans, zones="rooms.geojson")
    site = read_site(tmp_path)
    assert site.zones_file == tmp_path / "rooms.geojson"
    assert {
        floor: (plan.image, plan.media_type, plan.extent)
        for floor, plan in plans_from_attachments(site.attachments()).items()
    } == {0: (PNG, "image/png", (0, 0, 8, 6)), -1: (JPEG, "image/jpeg", (-1, 2, 3, 4))}


@pytest.mark.parametrize(
    ("plan", "cause"),
    [
        ({"image": "gone.png", "extent": [0, 0, 1, 1]}, "gone.png, named in site.json: cannot be read"),
        ({"image": "site.json", "extent": [0, 0, 1, 1]}, "not a PNG or JPEG"),
        ({"image": "a.png", "extent": [0, 5, 1, 1]}, "plans.0.extent: must be least x"),
    ],
)
def test_a_faulty_plan_is_named(tmp_path, plan, cause):
    describe(tmp_path, plans={0: plan})
    with pytest.raises(WavefixError, match=cause):
        read_site(tmp_path).attachments()
