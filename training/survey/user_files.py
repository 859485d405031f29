"""Reading small files that a person may have written or edited."""

from typing import TypeVar

from pydantic import BaseModel, ValidationError

from edge.wording import first_fault
from firmware_bridge.errors import WavefixError

_Shape = TypeVar("_Shape", bound=BaseModel)


def parse_json(shape: type[_Shape], content: bytes, where: object, remedy: str) -> _Shape:
    try:
        return shape.model_validate_json(content.decode("utf-8-sig"))
    except UnicodeDecodeError as error:
        raise WavefixError(f"{where}: must be saved as UTF-8.") from error
    except ValidationError as error:
        raise WavefixError(f"{where}: {first_fault(error)}. {remedy}") from error
