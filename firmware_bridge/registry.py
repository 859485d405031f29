"""The one list of supported devices.

A new device needs a decoder in devices/, a line here and, if it can be read live, a source in live/.
"""

from typing import NamedTuple

from firmware_bridge.devices.atheros import AtherosDecoder
from firmware_bridge.devices.decoder import Decoder
from firmware_bridge.devices.esp32 import Esp32Decoder
from firmware_bridge.devices.feitcsi import FeitCsiDecoder
from firmware_bridge.devices.iax import IaxDecoder
from firmware_bridge.devices.intel5300 import Intel5300Decoder
from firmware_bridge.devices.nexmon import NexmonDecoder
from firmware_bridge.devices.picoscenes import PicoScenesDecoder


class DeviceKind(NamedTuple):
    decoder: type[Decoder]  # its `format` is also the scheme of the device's URL
    example_url: str = ""  # empty if there is no live source
    # What makes a Source from the parsed URL, as "module:name" within live/. It is imported only when used,
    # because live sources need Linux and reading files must not.
    live_source: str = ""


# Files are offered to the decoders in this order: PicoScenes and IAX come before the formats that they embed.
DEVICES = (
    DeviceKind(NexmonDecoder, "nexmon://0.0.0.0:5500", "nexmon_udp:NexmonSource"),
    DeviceKind(PicoScenesDecoder),
    DeviceKind(AtherosDecoder, "atheros:///dev/CSI_dev", "atheros_node:AtherosSource"),
    DeviceKind(Intel5300Decoder, "intel5300://", "netlink:open_netlink"),
    DeviceKind(IaxDecoder),
    DeviceKind(FeitCsiDecoder, "feitcsi://127.0.0.1:8008", "feitcsi_udp:FeitCsiSource"),
    DeviceKind(Esp32Decoder, "esp32:///dev/ttyUSB0?baud=921600", "esp32_serial:Esp32Source"),
)

# The example URL and the opener of each scheme. A card that scans has no format of file, and so no decoder.
LIVE_SOURCES = {
    device.decoder.format: (device.example_url, device.live_source)
    for device in DEVICES
    if device.live_source
} | {"wifi": ("wifi://wlan0", "wifi_scan:open_wifi")}
