from pathlib import Path

import pytest

from edge.settings import SHARDS, load_settings
from firmware_bridge.errors import SettingsError

NEEDED = 'model = "site.wavefix"\nsource = "intel5300://"\n'


def load(folder, text, **flags):
    (folder / "wavefix.toml").write_text(text, encoding="utf-8")
    return load_settings(folder / "wavefix.toml", flags)


def test_flags_override_the_file_and_its_paths_are_relative_to_it(tmp_path):
    settings = load(tmp_path, "\ufeff" + NEEDED + 'name = "a"\ninterval_s = 1', name="b", speed=None)
    assert (settings.name, settings.interval_s, settings.speed) == ("b", 1, 1)
    assert (settings.model, settings.source) == (tmp_path / "site.wavefix", "intel5300://")


def test_the_example_is_valid_with_every_line_uncommented(tmp_path):
    example = (Path(__file__).parents[2] / "systemd/wavefix.toml").read_text()
    lines = [line.removeprefix("# ") for line in example.splitlines() if " = " in line]
    for without, role in (("tags", "receiver"), ("model", "board")):
        settings = load(tmp_path, "\n".join(line for line in lines if not line.startswith(without)))
        assert (settings.name, settings.role) == ("cart7", role)


def test_tags_are_listed_however_their_addresses_are_typed(tmp_path):
    from_flags = load(tmp_path, 'source = "intel5300://"', tags=["24-0A-C4-00-00-01 = Trolley 1"])
    from_file = load(tmp_path, 'source = "intel5300://"\n[tags]\n"240a.c400.0001" = "Trolley 1"')
    assert from_flags.tags == from_file.tags == {"24:0a:c4:00:00:01": "Trolley 1"}


def test_a_locator_publishes_to_its_source_and_locators_divide_the_shards(tmp_path):
    locators = [load(tmp_path, 'model = "m"\nsource = "mqtt://hub"', share=f"{k}/7") for k in range(1, 8)]
    assert {(each.role, each.broker) for each in locators} == {("locator", "mqtt://hub")}
    assert sorted(shard for each in locators for shard in each.shards) == list(range(SHARDS))


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (NEEDED + 'brocker = "mqtt://hub"', "brocker: no such setting. Did you mean `broker`"),
        ('modle = "m"\nsource = "s"', "Did you mean `model`"),
        ('model = "m"', "no source is given"),
        (NEEDED + 'name = "a/#"', "name: must be"),
        (NEEDED + 'base_topic = "a/+"', "base_topic: each level"),
        (NEEDED + 'broker = "hub:1883"', "mqtt://HOST:PORT"),
        (NEEDED + 'broker = "mqtt://hub:port"', "broker"),
        ('source = "s"', "no model is given"),
        (NEEDED + 'tags = {a = "b"}', "takes no model"),
        ('source = "s"\ntags = {"24:0a:c4:00:01" = "b"}', "no MAC address"),
        ('source = "s"\ntags = {a = "b/#"}', "the name of a must be"),
        ('source = "s"\ntags = {240ac4000001 = "a", 240AC4000001 = "b"}', "both a and b"),
        ('source = "s"\ntags = {240ac4000001 = "a", 240ac4000002 = "a"}', "two addresses are named a"),
        ('source = "s"\ntags = {trolley = "24:0a:c4:00:00:01"}', "names are published"),
        ('source = "s"\ntags = {240ac400001 = "b"}', "no MAC address"),
        ('model = "m"\nsource = "mqtts://a:1"\nbroker = "mqtt://a:1"', "the same broker"),
        (NEEDED + 'share = "1/2"', "for a locator"),
        (NEEDED + 'share = "3/2"', "like 2/3"),
        ('model = "m"\nsource = "mqtt://a"\nbroker = "mqtt://b"', "the same broker"),
        (NEEDED + "interval_s = 0", "interval_s"),
        (NEEDED + "name = cart7", "line 3"),
    ],
)
def test_a_mistake_is_named(tmp_path, text, message):
    with pytest.raises(SettingsError, match=message):
        load(tmp_path, text)


def test_a_password_in_the_url_is_refused_without_being_repeated(tmp_path):
    with pytest.raises(SettingsError) as raised:
        load(tmp_path, NEEDED, broker="mqtt://me:secret@hub")
    assert "secret" not in str(raised.value)
