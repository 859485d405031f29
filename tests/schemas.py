"""`python -m tests.schemas FOLDER` writes each message's JSON Schema."""

import json
import sys
from pathlib import Path

from edge.building.messages import MomentsMessage, PacketsMessage, SurveyMessage
from edge.mqtt.messages import Channel, Event, Info, Message, Position, State, Stats, Summary

_PUBLISHED: tuple[type[Message], ...] = (
    *(Position, State, Event, Channel, Summary, Info, Stats),
    *(MomentsMessage, PacketsMessage, SurveyMessage),
)


def schema_files() -> dict[str, str]:
    """File name to content."""
    dialect = {"$schema": "https://json-schema.org/draft/2020-12/schema"}
    schemas = {
        kind.__name__.removesuffix("Message").lower(): kind.model_json_schema(mode="serialization")
        for kind in _PUBLISHED
    }
    schemas["status"] = {
        "title": "Status",
        "description": "node/NAME/status: the bare word.",
        "enum": ["online", "offline"],
    }
    return {f"{name}.json": json.dumps(dialect | schema, indent=2) + "\n" for name, schema in schemas.items()}


if __name__ == "__main__":
    for name, content in schema_files().items():
        Path(sys.argv[1], name).write_text(content)
