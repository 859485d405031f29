"""Positions as omlox location objects."""

import json

from edge.mqtt.messages import Position
from edge.settings import Settings


def omlox_message(settings: Settings, position: Position) -> tuple[str, str]:
    """The topic on which a hub takes this provider's updates, and the payload."""
    provider = settings.omlox_provider or position.target
    location = {
        "position": {"type": "Point", "coordinates": [position.x, position.y]},
        "source": settings.omlox_zone,
        "provider_type": "wifi",
        "provider_id": provider,
        "timestamp_generated": position.time,
        "crs": "local",
        "accuracy": position.radius_m,
        "floor": position.floor,
        "properties": {"zone": position.zone, "quality": position.quality},
    }
    return f"/omlox/json/location_updates/pub/{provider}", json.dumps(location)
