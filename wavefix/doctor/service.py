"""Checks for the systemd service, which runs as its own user and so has other permissions than doctor."""

import os
import stat
from collections.abc import Iterator
from pathlib import Path

from edge.settings import PartialSettings
from wavefix.doctor.findings import Finding

SETTINGS_FOLDER, CREDENTIALS_FOLDER = Path("/etc/wavefix"), Path("/etc/credstore")
_HIDDEN = ("/home", "/root", "/run/user")  # by the unit's ProtectHome


def is_the_services(config: Path | None) -> bool:
    return config is not None and config.absolute().parent.resolve() == SETTINGS_FOLDER


def use_its_credentials() -> Iterator[Finding]:
    """Read the service's password and key from where systemd would provide them."""
    if os.access(CREDENTIALS_FOLDER, os.X_OK):
        os.environ.setdefault("CREDENTIALS_DIRECTORY", str(CREDENTIALS_FOLDER))
    elif CREDENTIALS_FOLDER.exists():
        message = f"The service's password and key, if it has any, are in {CREDENTIALS_FOLDER}, closed to this user."
        yield Finding("settings", "warning", message, "Run doctor with sudo.")


def check_its_files(config: Path, settings: PartialSettings) -> Iterator[Finding]:
    """Check the files' permissions. Opening them would prove nothing, since doctor may run as root."""
    secrets = [path for path in (settings.password_file, settings.key_file) if path]
    secrets = [path for path in secrets if path.parent != CREDENTIALS_FOLDER]
    for path in [config, settings.model, settings.ca_file, settings.cert_file, *secrets]:
        if path and os.access(path, os.F_OK) and not _is_public(path.resolve()):
            remedy = (
                f"Move it to {CREDENTIALS_FOLDER}, as mqtt-password or mqtt-key, and remove its setting."
                if path in secrets
                else f"Keep it in {SETTINGS_FOLDER}, readable by all (`sudo chmod a+r`)."
            )
            yield Finding("settings", "failed", f"The service has no permission to read {path}.", remedy)


def _is_public(path: Path) -> bool:
    return (
        bool(path.stat().st_mode & stat.S_IROTH)
        and all(folder.stat().st_mode & stat.S_IXOTH for folder in path.parents)
        and not any(map(path.is_relative_to, _HIDDEN))
    )
