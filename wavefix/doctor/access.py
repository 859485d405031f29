"""Checks that a device exists, is free, and may be opened by this user."""

import errno
import getpass
import grp
import os
import stat
from contextlib import suppress
from pathlib import Path
from urllib.parse import unquote, urlsplit

from firmware_bridge.live import atheros_node, feitcsi_udp
from firmware_bridge.live.device import DeviceSource, Fault
from wavefix.doctor.devices import likely_devices, serial_source, stable_name
from wavefix.doctor.findings import Finding
from wavefix.doctor.holders import RunningProcess, holders_of_device, holders_of_udp_port


def device_path(source: str) -> Path | None:
    scheme, _, rest = source.partition("://")
    path = unquote(rest.partition("?")[0])
    if scheme.lower() == "atheros":
        path = path or atheros_node.DEFAULT_PATH
    is_named = scheme.lower() in ("esp32", "atheros") and path.startswith("/") and "\0" not in path
    return Path(path) if is_named else None


def reason_not_to_open(source: str) -> Finding | None:
    """A failure if the source must be left alone. Opening a device in use can spoil another's recording."""
    if "://" not in source and os.access(source, os.F_OK) and Path(source).is_char_device():
        return Finding(
            "device",
            "failed",
            f"{source} is a device, and a bare path means a capture file.",
            f"Say what kind it is. For an ESP32: --source {serial_source(stable_name(Path(source)))}",
        )
    if (path := device_path(source)) and (holders := holders_of_device(path)):
        return _in_use(str(path), holders)
    if source.lower().startswith("feitcsi://"):
        with suppress(ValueError):  # opening it explains a malformed URL
            port = urlsplit(source).port or feitcsi_udp.DEFAULT_PORT
            if (clients := holders_of_udp_port(port, as_client=True)) is not None:
                return _in_use("The FeitCSI server", clients)
    return None


def explain_fault(source: str, device: DeviceSource, fault: Fault) -> Finding:
    path, code = device_path(source), fault.error.errno
    if code == errno.EADDRINUSE and (port := urlsplit(device.name).port):
        return _in_use(f"UDP port {port}", holders_of_udp_port(port, as_client=False) or [])
    if path and code in (errno.EAGAIN, errno.EBUSY):
        return _in_use(str(path), holders_of_device(path))
    message, remedy, details = f"{device.name}: {fault.cause}.", f"{fault.remedy}.", []
    if path and code == errno.ENOENT:
        message = f"No such port: {path} does not exist."
        details = [f"Found instead: {other}" for other in likely_devices()]
    elif path and code == errno.EACCES:
        message, remedy = f"No permission to open {path}.", _how_to_get_access(path, fault)
    elif code == errno.EPERM:
        message = f"No permission to read {device.name}."
    elif path and path.exists() and not (path.is_char_device() or path.is_fifo()):
        message = f"{path} is not a device."
        remedy = "Give the device's path. To check a capture, give its path alone, with nothing before it."
    return Finding("device", "failed", message, remedy, details)


def opened(source: str, device: DeviceSource) -> Finding:
    path = device_path(source)
    if path and path.name.startswith("tty") and (stable := stable_name(path)) != path:
        return Finding(
            "device",
            "warning",
            f"{path} is open, but may get another number when it is plugged in again.",
            f"Use its stable name: {serial_source(stable)}{''.join(source.partition('?')[1:])}",
        )
    return Finding("device", "ok", f"{device.name} is open.")


def _in_use(what: str, holders: list[RunningProcess]) -> Finding:
    names = " and ".join(map(str, holders)) or "another user's program (with sudo, doctor can name it)"
    if any(holder.is_service for holder in holders):
        remedy = (
            "That is as it should be while the service works; `journalctl -u wavefix` shows its log. To check "
            "the device itself: `sudo systemctl stop wavefix`, run doctor again, and start the service."
        )
    elif any("ModemManager" in holder.command[0] for holder in holders):
        remedy = "It takes the port for a modem. Without one: `sudo systemctl disable --now ModemManager`."
    else:
        remedy = "Stop that program, and run doctor again. Only one program can read it at a time."
    data = {"pids": [holder.pid for holder in holders]}
    return Finding("device", "failed", f"{what} is in use by {names}, and was left alone.", remedy, data=data)


def _how_to_get_access(path: Path, fault: Fault) -> str:
    with suppress(OSError, KeyError):  # a folder that is closed too, or a group with no name
        node = path.stat()
        group, user = grp.getgrgid(node.st_gid), getpass.getuser()
        if not node.st_gid or not node.st_mode & stat.S_IRGRP:
            return (
                f"Only its owner may. Open it to the group dialout (`sudo chgrp dialout {path}; sudo chmod g+rw "
                f"{path}`, or for good with a udev rule), and be in that group."
            )
        if user in group.gr_mem and node.st_gid not in os.getgroups():
            return f"{user} has joined the group {group.gr_name} since logging in. Log out and in again."
        return f"Join the port's group: `sudo usermod -aG {group.gr_name} {user}`, then log out and in again."
    return f"{fault.remedy}."
