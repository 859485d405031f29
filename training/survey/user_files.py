"""Reading small files that a person may have written or edited."""

from pathlib import Path
from typing import TypeVar

from pydantic import BaseModel, ValidationError

from edge.wording import first_fault
from firmware_bridge.errors import WavefixError
from firmware_bridge.files import open_decompressed, reading

MAX_BYTES = 64 * 2**20
_Shape = TypeVar("_Shape", bound=BaseModel)


def read_limited(path: Path, what: str) -> bytes:
    """The file's content, decompressed. what: the kind of file, for the message if it is too large."""
    with reading(path), open_decompressed(path) as file:
        content = file.read(MAX_BYTES + 1)
    if len(content) > MAX_BYTES:
        raise WavefixError(f"{path}: over {MAX_BYTES // 2**20} MiB, too large to be {what}.")
    return content


def parse_json(shape: type[_Shape], content: bytes, where: object, remedy: str) -> _Shape:
    try:
        return shape.model_validate_json(content.decode("utf-8-sig"))
    except UnicodeDecodeError as error:
        raise WavefixError(f"{where}: must be saved as UTF-8.") from error
    except ValidationError as error:
        raise WavefixError(f"{where}: {first_fault(error)}. {remedy}") from error
