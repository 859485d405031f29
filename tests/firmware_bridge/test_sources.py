import pytest

from firmware_bridge.errors import WavefixError
from firmware_bridge.registry import DEVICES
from firmware_bridge.sources import open_source


@pytest.mark.parametrize(
    ("source", "message"),
    [
        ("missing.dat", "cannot be read"),
        ("zigbee://", "unknown kind of source"),
        ("intel5300://?group=x", "group must be a positive whole number"),
        ("intel5300://wlan0", "no host or path"),
        ("esp32://", "three slashes"),
        ("esp32://dev/none", "three slashes"),
        ("esp32:///none?baud=0", "baud must be"),
        ("esp32:///none?speed=9600", "unknown option 'speed'; this source takes baud"),
        ("atheros:///none%00", "device's path"),
        ("nexmon://127.0.0.1:99999", "out of range"),
        ("nexmon://127.0.0.1:port", "integer"),
        ("nexmon://[::1", "IPv6"),
        ("nexmon://a..b:1", "HOST:PORT"),
        ("feitcsi://127.0.0.1:0", "HOST:PORT"),
        ("feitcsi://127.0.0.1:0?format=HT --mode inject", "format must be NOHT, HT, VHT or HESU"),
    ],
)
def test_a_malformed_source_is_refused_with_its_cause(source, message):
    with pytest.raises(WavefixError, match=message) as refusal:
        open_source(source)
    assert str(refusal.value).startswith(source)


@pytest.mark.parametrize("example", [device.example_url for device in DEVICES if device.live_source])
def test_each_registered_example_reaches_its_live_source(example):
    """Only the source itself knows its options, and it checks them before it opens anything."""
    with pytest.raises(WavefixError, match="unknown option 'colour'") as refusal:
        open_source(example + ("&" if "?" in example else "?") + "colour=red")
    assert str(refusal.value).endswith(f"For example: {example}")
