"""`Packets` to a `Fix` on MQTT. Everything here runs on the board."""
