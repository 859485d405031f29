"""Why nothing arrives: checks from the device to the broker, each with its remedy."""
