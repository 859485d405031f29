"""The devices on this machine that might give CSI or levels. None is opened."""

from contextlib import suppress
from dataclasses import asdict, dataclass
from pathlib import Path
from urllib.parse import quote

from edge.wording import counted
from firmware_bridge.live.atheros_node import DEFAULT_PATH
from wavefix.doctor.findings import Finding
from wavefix.doctor.holders import holders_of_device

_CARDS = {  # by the start of the kernel's modalias
    "pci:v00008086d00004235": ("intel5300://", "Intel 5300; needs the CSI Tool's driver"),
    "pci:v00008086d00004236": ("intel5300://", "Intel 5300; needs the CSI Tool's driver"),
    "pci:v00008086d00002723": ("feitcsi://127.0.0.1:8008", "Intel AX200; needs FeitCSI"),
    "pci:v00008086d00002725": ("feitcsi://127.0.0.1:8008", "Intel AX210; needs FeitCSI"),
    "sdio:c00v02D0dA9A6": ("nexmon://0.0.0.0:5500", "Broadcom WiFi; needs Nexmon CSI and a BCM43455"),
    "sdio:c00v02D0d4345": ("nexmon://0.0.0.0:5500", "Broadcom WiFi; needs Nexmon CSI and a BCM43455"),
}


@dataclass(frozen=True)
class Device:
    source: str
    description: str

    def __str__(self) -> str:
        return f"{self.source}  ({self.description})"


def stable_name(port: Path, root: Path = Path("/")) -> Path:
    """The name that a serial port keeps when it is plugged in again, if it has one."""
    # Adapters without a serial number share one name under by-id, so the others go by their socket.
    links = [link for kind in ("by-id", "by-path") for link in sorted(root.glob(f"dev/serial/{kind}/*"))]
    return next((link for link in links if link.resolve() == port.resolve()), port)


def serial_source(port: Path | str) -> str:
    return f"esp32://{quote(str(port), safe='/:+=@,')}"


def likely_devices(root: Path = Path("/")) -> list[Device]:
    devices = [
        Device(serial_source(stable_name(port, root)), f"USB serial port {port.name}{_use_of(port)}")
        for port in sorted([*root.glob("dev/ttyUSB*"), *root.glob("dev/ttyACM*")])
    ]
    if (node := root / DEFAULT_PATH.lstrip("/")).exists():
        devices.append(Device(f"atheros://{node}", f"Atheros CSI Tool{_use_of(node)}"))
    for bus in ("pci", "sdio"):
        for file in sorted(root.glob(f"sys/bus/{bus}/devices/*/modalias")):
            with suppress(OSError):
                alias = file.read_text()
                devices += [Device(*card) for start, card in _CARDS.items() if alias.startswith(start)]
    for radio in sorted(root.glob("sys/class/net/*/phy80211")):
        devices.append(Device(f"wifi://{radio.parent.name}", "WiFi card; its scans give levels"))
    return list(dict.fromkeys(devices))


def _use_of(path: Path) -> str:
    return "".join(f", in use by {holder}" for holder in holders_of_device(path))


def check_devices(root: Path = Path("/")) -> Finding:
    devices = likely_devices(root)
    data = {"devices": [asdict(device) for device in devices]}
    if not devices:
        return Finding(
            "device",
            "warning",
            "No likely device: no /dev/ttyUSB* or /dev/ttyACM*, and no WiFi card.",
            "Plug the receiver in with a data cable (some only charge), or name it with --source.",
            data=data,
        )
    return Finding(
        "device",
        "ok",
        f"Found {counted(len(devices), 'likely device')}:",
        f"Check one with: wavefix doctor --source {devices[0].source}",
        [str(device) for device in devices],
        data,
    )
