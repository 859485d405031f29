"""What nodes might send to the map."""

import json

STATS = {
    **dict.fromkeys(
        ("latency_p50_ms", "latency_p99_ms", "rss_mib", "unfamiliar_share", "clock_synchronised")
    ),
    **{"node": "n", "time": "", "uptime_s": 1, "fixes": 0, "drops": {}, "events_waiting": 0},
    **{"packets_per_s": {"ap1": 9.6, "ap2": 0}, "missing_senders": []},
}


def position(**changes):
    fields = {"target": "t", "node": "hub", "time": "", "seq": 1, "x": 2, "y": 3, "radius_m": 1, "zone": None}
    return json.dumps(fields | {"floor": 0, "quality": "good", "model": "m"} | changes)
