"""What the commands that run on a laptop have in common."""

from importlib.util import find_spec
from typing import TYPE_CHECKING

from firmware_bridge.errors import WavefixError

if TYPE_CHECKING:
    from rich.progress import Progress

_MODULES_OF_EXTRA = {
    "web": ("aiohttp", "ifaddr", "segno"),
    "train": ("scipy", "tensorflow"),
    "demo": ("scipy", "tensorflow", "amqtt"),
}


def require_extra(extra: str, command: str) -> None:
    if not all(map(find_spec, _MODULES_OF_EXTRA[extra])):
        raise WavefixError(
            f"`{command}` needs the `{extra}` extra. In the checkout: pip install '.[{extra}]'"
        )


def progress_bars() -> "Progress":
    """On standard error, so that results can be piped."""
    from rich.console import Console
    from rich.progress import Progress, TimeElapsedColumn

    columns = (*Progress.get_default_columns()[:-1], TimeElapsedColumn())
    return Progress(*columns, console=Console(stderr=True), redirect_stdout=False)
