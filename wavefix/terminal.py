"""What several commands have in common: optional packages, and progress bars."""

from importlib.util import find_spec
from typing import TYPE_CHECKING

from firmware_bridge.errors import WavefixError

if TYPE_CHECKING:
    from rich.progress import Progress

_MODULES_OF_EXTRA = {
    "plot": ("matplotlib",),
    "web": ("aiohttp", "ifaddr", "segno"),
    "train": ("scipy", "tensorflow"),
    "demo": ("scipy", "tensorflow", "amqtt"),
}


def require_extra(extra: str, command: str) -> None:
    if not all(map(find_spec, _MODULES_OF_EXTRA[extra])):
        remedy = f"In the checkout: pip install '.[{extra}]'"
        if extra in ("plot", "web"):
            remedy += (
                f', or on a board: sudo EXTRAS="{" ".join(_MODULES_OF_EXTRA[extra])}" systemd/install.sh'
            )
        raise WavefixError(f"`{command}` needs the `{extra}` extra. {remedy}")


def progress_bars() -> "Progress":
    """Progress bars on standard error, so that results can be piped."""
    from rich.console import Console
    from rich.progress import Progress, TimeElapsedColumn

    columns = (*Progress.get_default_columns()[:-1], TimeElapsedColumn())
    return Progress(*columns, console=Console(stderr=True), redirect_stdout=False)
