"""Bytes from a device or a file to `Packets`."""
