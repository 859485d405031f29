"""Home Assistant's MQTT device discovery."""

import hashlib
import json
import re
from typing import Any

from edge.settings import Settings

SUMMARY_INTERVAL_S = 30.0  # every change of state is a row in Home Assistant's database


def _device_id(settings: Settings, target: str) -> str:
    """Only letters, digits, _ and - may be used; the digest keeps names apart that differ in others."""
    plain = re.sub("[^A-Za-z0-9_-]", "_", target)
    return f"wavefix_{plain}_{hashlib.sha256(settings.topic_of_target(target).encode()).hexdigest()[:6]}"


def discovery_topic(settings: Settings, target: str) -> str:
    return f"{settings.home_assistant_prefix}/device/{_device_id(settings, target)}/config"


def discovery_payload(settings: Settings, target: str, version: str) -> str:
    device = _device_id(settings, target)
    components: dict[str, dict[str, Any]] = {
        "zone": {
            "platform": "sensor",
            "state_topic": f"{settings.topic_of_target(target)}/state",
            "value_template": "{{ value_json.zone or ('no zone' if value_json.present else 'away') }}",
            "icon": "mdi:floor-plan",
        },
        "presence": {
            "platform": "binary_sensor",
            "device_class": "presence",
            "state_topic": f"{settings.topic_of_target(target)}/state",
            "value_template": "{{ 'ON' if value_json.present else 'OFF' }}",
        },
    }
    for axis in "xy":
        components[axis] = {
            "platform": "sensor",
            "state_topic": f"{settings.topic_of_target(target)}/summary",
            "value_template": f"{{{{ value_json.{axis} }}}}",
            "unit_of_measurement": "m",
            "expire_after": round(3 * SUMMARY_INTERVAL_S),
            "enabled_by_default": False,
        }
    return json.dumps(
        {
            "device": {
                "identifiers": [device],
                "name": target,
                "model": "wavefix",
                "sw_version": version,
            },
            "origin": {"name": "wavefix", "sw_version": version},
            "availability_topic": f"{settings.node_topic}/status",
            "components": {
                key: component | {"name": key.capitalize(), "unique_id": f"{device}_{key}"}
                for key, component in components.items()
            },
        }
    )
