"""The whole chain on a simulated site, with nothing else installed."""
