from pathlib import Path

import pytest

from edge.daemon.settings import SettingsError, load_settings

NEEDED = 'model = "site.wavefix"\nsource = "intel5300://"\n'


def load(folder, text, **flags):
    (folder / "wavefix.toml").write_text(text, encoding="utf-8")
    return load_settings(folder / "wavefix.toml", flags)


def test_flags_override_the_file_and_its_paths_are_relative_to_it(tmp_path):
    settings = load(tmp_path, "\ufeff" + NEEDED + 'name = "a"\ninterval_s = 1', name="b", speed=None)
    assert (settings.name, settings.interval_s, settings.speed) == ("b", 1, 1)
    assert (settings.model, settings.source) == (tmp_path / "site.wavefix", "intel5300://")


def test_the_example_is_valid_with_every_line_uncommented(tmp_path):
    example = (Path(__file__).parents[3] / "systemd/wavefix.toml").read_text()
    lines = [line.removeprefix("# ") for line in example.splitlines() if " = " in line]
    assert load(tmp_path, "\n".join(lines)).name == "cart7"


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
