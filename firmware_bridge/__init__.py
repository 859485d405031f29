"""Bytes from a device or a file to `Packets` or IQ samples."""
