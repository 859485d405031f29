"""Transports that bring a live device's bytes to its decoder."""
